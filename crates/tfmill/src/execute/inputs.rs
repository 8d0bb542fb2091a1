//! Named arrays as the inputs of a signature.

use crate::samples::Pictures;
use crate::{Arrays, Error, Signature};
use tfmill_ir::{DType, Tensor, Type};
use tfmill_tensor::Span;

pub struct Inputs {
    /// What messages call them, such as the name of their file.
    label: String,
    arrays: Vec<(String, Tensor)>,
    /// In place of arrays, since only the input tells their size.
    pictures: Option<Pictures>,
}

/// Samples, cut into the inputs of one run after another.
pub struct Batches {
    pub count: usize,
    /// How many samples stand a second time at the end of the last batch, to fill it.
    pub repeated: usize,
    /// For each input, an array whose first axis counts the runs, and the type to give it.
    columns: Vec<(Tensor, Type)>,
}

impl Batches {
    /// One run, on real numbers.
    pub fn single(inputs: Vec<Tensor>) -> Batches {
        let column = |input: Tensor| {
            let runs = input.reshape(&[&[1], input.shape()].concat());
            (runs.unwrap_or_else(|_| input.clone()), Type::of(&input))
        };
        Batches { count: 1, repeated: 0, columns: inputs.into_iter().map(column).collect() }
    }

    /// Whether there are several samples that are all the same, or only one that has no variety.
    pub fn are_alike(all: &[&Batches]) -> bool {
        const SAME: f64 = 1e-5;
        let mut runs =
            all.iter().flat_map(|it| (0..it.count).map(|index| it.get(index).unwrap_or_default()));
        let Some(first) = runs.next().filter(|inputs| !inputs.is_empty()) else { return false };
        let is_same = |a: &Tensor, b: &Tensor| super::distance::distance(a, b).max <= SAME;
        let mut runs = runs.peekable();
        if runs.peek().is_some() {
            return runs
                .take_while(|_| !crate::job::is_cancelled())
                .all(|inputs| inputs.iter().zip(&first).all(|(a, b)| is_same(a, b)));
        }
        let repeats_one_row = |input: &Tensor| {
            let row =
                input.slice_axis(0, Span::new(0, 1)).and_then(|it| it.broadcast_to(input.shape()));
            input.shape().first() > Some(&1) && row.is_ok_and(|row| is_same(&row, input))
        };
        first
            .iter()
            .all(|input| repeats_one_row(input) || input.iter().all(|it| it == input.get(0)))
    }

    pub fn get(&self, index: usize) -> Result<Vec<Tensor>, Error> {
        let input = |(array, ty): &(Tensor, Type)| {
            let sample = array.slice_axis(0, Span::new(index, 1))?.reshape(&array.shape()[1..])?;
            // The sample before it has been consumed.
            array.release();
            as_real(&sample, *ty)
        };
        self.columns.iter().map(input).collect::<Result<_, _>>().map_err(Error::new)
    }
}

/// A graph's first output of a node goes by the node's name too.
pub fn is_same_name(a: &str, b: &str) -> bool {
    a.strip_suffix(":0").unwrap_or(a) == b.strip_suffix(":0").unwrap_or(b)
}

impl Inputs {
    pub fn new(label: &str, arrays: Arrays) -> Inputs {
        let arrays = arrays.0.into_iter().map(|(name, array)| (name, array.0)).collect();
        Inputs { label: label.into(), arrays, pictures: None }
    }

    pub fn of_pictures(label: &str, pictures: Pictures) -> Inputs {
        Inputs { label: label.into(), arrays: Vec::new(), pictures: Some(pictures) }
    }

    /// The array for each input: by its name, or else by position if the file has just as many
    /// arrays under the names that `numpy.savez` gives to unnamed ones.
    fn bind_by_name(&self, signature: &Signature) -> Vec<Option<&Tensor>> {
        let find = |name: &str| {
            self.arrays.iter().find(|(own, _)| is_same_name(own, name)).map(|(_, array)| array)
        };
        let named: Vec<_> = signature.inputs.iter().map(|input| find(&input.name)).collect();
        let placed: Vec<_> = (0..named.len()).map(|at| find(&format!("arr_{at}"))).collect();
        let is_positional = named.iter().any(Option::is_none)
            && placed.len() == self.arrays.len()
            && placed.iter().all(Option::is_some);
        if is_positional { placed } else { named }
    }

    /// A lone array serves a lone input under any name.
    fn bind(&self, signature: &Signature) -> Vec<Option<&Tensor>> {
        match (&self.arrays[..], signature.inputs.len()) {
            ([(_, only)], 1) => vec![Some(only)],
            _ => self.bind_by_name(signature),
        }
    }

    /// Whether they say that they are for this signature.
    pub fn has_all(&self, signature: &Signature) -> bool {
        self.bind_by_name(signature).iter().all(Option::is_some)
    }

    pub fn holds_stored_integers(&self, signature: &Signature, types: &[Type]) -> bool {
        let mut inputs = self.bind(signature).into_iter().zip(types);
        inputs
            .any(|(array, ty)| ty.quant().is_some() && array.is_some_and(|it| it.dtype().is_int()))
    }

    /// What `fit` makes of each input's array. Its complaint follows the array's name.
    fn each<T>(
        &self,
        signature: &Signature,
        types: &[Type],
        fit: impl Fn(&Tensor, Type) -> Result<T, String>,
    ) -> Result<Vec<T>, Error> {
        let input = |((name, array), &ty): ((&String, Option<&Tensor>), &Type)| {
            let Some(array) = array else {
                let names: Vec<_> =
                    self.arrays.iter().map(|(name, _)| format!("'{name}'")).collect();
                let held = if names.is_empty() { "none".into() } else { names.join(", ") };
                return Err(format!(
                    "{} has no array for the input '{name}'; it holds {held}",
                    self.label
                ));
            };
            let fitted = check_elements(array, ty).and_then(|()| fit(array, ty));
            fitted.map_err(|fault| format!("{}: the array '{name}' {fault}", self.label))
        };
        let names = signature.inputs.iter().map(|input| &input.name);
        names
            .zip(self.bind(signature))
            .zip(types)
            .map(input)
            .collect::<Result<_, _>>()
            .map_err(Error::new)
    }

    /// The inputs of a single run.
    fn inputs(&self, signature: &Signature, types: &[Type]) -> Result<Vec<Tensor>, Error> {
        self.each(signature, types, |array, ty| match ty.has_compatible_shape(Type::of(array)) {
            true => as_real(array, ty).map_err(|error| error.to_string()),
            false => Err(format!(
                "has the shape {:?}, but the input has {:?}",
                array.shape(),
                ty.shape().unwrap_or_default()
            )),
        })
    }

    /// The inputs of a single run if the arrays are that, or else samples.
    pub fn runs(&self, signature: &Signature, types: &[Type]) -> Result<Batches, Error> {
        if self.pictures.is_some() {
            return self.samples(signature, types);
        }
        let single = self.inputs(signature, types).map(Batches::single);
        single.or_else(|error| self.samples(signature, types).map_err(|_| error))
    }

    pub fn samples(&self, signature: &Signature, types: &[Type]) -> Result<Batches, Error> {
        if let Some(pictures) = &self.pictures {
            return Inputs::new(&self.label, pictures.stack(signature, types)?)
                .samples(signature, types);
        }
        let columns = self.each(signature, types, |array, ty| {
            // A sample may have no elements, as a decoder's first cache has none.
            if array.shape().first() == Some(&0) || (array.is_empty() && ty.is_static()) {
                return Err("is empty".into());
            }
            let is_finite = |ends: Vec<(f32, f32)>| {
                ends.iter().all(|(min, max)| min.is_finite() && max.is_finite())
            };
            let has_floats = array.dtype().is_float() && !array.is_empty();
            if has_floats && !array.extremes(None).is_ok_and(is_finite) {
                return Err("holds NaN or infinity, but samples must be finite".into());
            }
            let wanted = ty.shape().unwrap_or_default();
            let misfit = || {
                format!(
                    "has the shape {:?}, but needs a number of samples and then {wanted:?}",
                    array.shape()
                )
            };
            Ok((by_runs(array, ty).ok_or_else(misfit)?, ty))
        })?;
        let counts: Vec<_> = columns.iter().map(|(array, _)| array.shape()[0]).collect();
        if let Some(odd) = counts.iter().position(|&count| count != counts[0]) {
            let [first, other] =
                [0, odd].map(|at| format!("{} for '{}'", counts[at], signature.inputs[at].name));
            return Err(Error::new(format!(
                "{} has unequal numbers of samples: {first}, {other}",
                self.label
            )));
        }
        let given = self.bind(signature).into_iter().flatten().zip(&columns);
        let repeated = given.map(|(array, (runs, _))| repeated_samples(array, runs)).max();
        let count = counts.first().map_or(1, |&count| count);
        Ok(Batches { count, repeated: repeated.unwrap_or(0), columns })
    }
}

/// The array with a first axis that counts runs. Samples without a batch axis, or with one of
/// another size, are put in batches, of which the first samples fill up the last.
fn by_runs(array: &Tensor, ty: Type) -> Option<Tensor> {
    let (&count, sample) = array.shape().split_first()?;
    let fits = |shape: &[usize]| {
        ty.has_compatible_shape(
            ty.with_shape(&shape.iter().map(|&it| it as i64).collect::<Vec<_>>()),
        )
    };
    if fits(sample) {
        return Some(array.clone());
    }
    let batch = ty.dim(0).unwrap_or(1) as usize;
    let batched = |count: usize, item: &[usize]| {
        tfmill_ir::require!(batch > 0 && fits(&[&[batch], item].concat()));
        let runs = count.div_ceil(batch);
        let mut items = array.reshape(&[&[count], item].concat()).ok()?;
        if runs * batch > count {
            let rounds = (runs * batch).div_ceil(count);
            items = items.broadcast_to(&[&[rounds], items.shape()].concat()).ok()?;
            items = items.reshape(&[&[rounds * count], item].concat()).ok()?;
            items = items.slice_axis(0, Span::new(0, runs * batch)).ok()?;
        }
        items.reshape(&[&[runs, batch], item].concat()).ok()
    };
    batched(count, sample).or_else(|| {
        let (&items, item) = sample.split_first()?;
        batched(count.checked_mul(items)?, item)
    })
}

fn repeated_samples(array: &Tensor, runs: &Tensor) -> usize {
    let sample_len: usize = runs.shape().iter().skip(2).product();
    runs.len().saturating_sub(array.len()) / sample_len.max(1)
}

/// Numbers may come in a wider type, as long as nothing is cut off.
fn check_elements(array: &Tensor, ty: Type) -> Result<(), String> {
    let (given, wanted) = (array.dtype(), ty.dtype().unwrap_or(array.dtype()));
    let is_number = given != DType::String && !given.is_complex();
    let survives = || {
        let back = array.cast(wanted).and_then(|narrowed| narrowed.cast(given));
        back.is_ok_and(|back| back.same_contents(array))
    };
    let fits = match wanted {
        _ if given == wanted => true,
        _ if ty.quant().is_some() && given.is_float() => true,
        _ if wanted.is_complex() => given != DType::String,
        _ => is_number && (wanted.is_float() || survives()),
    };
    if fits {
        Ok(())
    } else {
        Err(format!("holds {}, which does not fit {}", Type::from_dtype(given), ty.element()))
    }
}

/// The array as the interpreter takes it: for a quantized input, as real numbers.
fn as_real(array: &Tensor, ty: Type) -> Result<Tensor, tfmill_tensor::Error> {
    match ty.quant() {
        Some(quant) if array.dtype().is_int() => quant
            .dequantize(array)
            .ok_or_else(|| tfmill_tensor::Error::new("does not fit the input's scales")),
        Some(_) => array.cast(DType::F32),
        None => array.cast(ty.dtype().unwrap_or(array.dtype())),
    }
}
