//! Making tensors and reading their elements.

use std::fmt;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use smallvec::SmallVec;

use crate::recipe::Recipe;
use crate::{DType, Element, Error, Scalar, ensure};

/// Up to this many elements, a tensor is computed at once and compared by its contents.
pub(crate) const SMALL: usize = 4096;
/// A recipe of more steps is computed, which bounds both recursion and repeated work.
const MAX_COST: usize = 64;

/// An immutable tensor, cheap to clone.
#[derive(Clone)]
pub struct Tensor(pub(crate) Arc<Node>);

pub(crate) struct Node {
    pub dtype: DType,
    pub shape: SmallVec<[usize; 4]>,
    pub len: usize,
    pub recipe: Recipe,
    /// What the elements of a string tensor index.
    pub strings: Option<Arc<[Bytes]>>,
    /// Every pass that merges constants asks for it.
    pub hash: OnceLock<u64>,
    /// Of each position of the first axis. Choosing how to quantize and doing so both ask for them.
    pub row_extremes: OnceLock<Box<[(f32, f32)]>>,
}

/// The number of elements in `shape`, if a tensor of any type could address them.
pub fn element_count(shape: &[usize]) -> Result<usize, Error> {
    let volume = shape.iter().try_fold(1, |count: usize, &size| count.checked_mul(size.max(1)));
    let fits = volume.is_some_and(|volume| volume <= isize::MAX as usize / 32);
    ensure!(fits, "a tensor of shape {shape:?} is too large");
    Ok(shape.iter().product())
}

struct Elements<T>(Vec<T>);

impl<T: Element> AsRef<[u8]> for Elements<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

impl Tensor {
    /// `shape` must have passed [`element_count`].
    pub(crate) fn new(
        dtype: DType,
        shape: &[usize],
        mut recipe: Recipe,
        strings: Option<Arc<[Bytes]>>,
    ) -> Self {
        let len = shape.iter().product();
        if len == 0 {
            recipe = Recipe::dense(Bytes::new(), 0);
        } else if len <= SMALL || recipe.cost() > MAX_COST {
            recipe = Recipe::dense(recipe.evaluate(dtype, len), len);
        }
        Self(Arc::new(Node {
            dtype,
            shape: shape.into(),
            len,
            recipe,
            strings,
            hash: OnceLock::new(),
            row_extremes: OnceLock::new(),
        }))
    }

    /// Wraps dense little-endian elements, without reading them.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: Bytes) -> Result<Self, Error> {
        ensure!(dtype != DType::String, "a string tensor cannot be made from raw bytes");
        let len = element_count(shape)?;
        let (expected, found) = (len * dtype.size(), bytes.len());
        ensure!(
            expected == found,
            "a {dtype:?} tensor of shape {shape:?} takes {expected} bytes, not {found}"
        );
        Ok(Self::new(dtype, shape, Recipe::dense(bytes, len), None))
    }

    /// Converts each scalar as [`Scalar::cast`] does. Strings and numbers do not mix.
    pub fn from_scalars(dtype: DType, shape: &[usize], scalars: &[Scalar]) -> Result<Self, Error> {
        let (len, found) = (element_count(shape)?, scalars.len());
        ensure!(len == found, "a tensor of shape {shape:?} has {len} elements, not {found}");
        Self::from_fn(dtype, shape, &mut |index| Ok(scalars[index].clone()))
    }

    /// Asks `element` for each flat index in order, and converts as [`Tensor::from_scalars`] does.
    pub fn from_fn(
        dtype: DType,
        shape: &[usize],
        element: &mut dyn FnMut(usize) -> Result<Scalar, Error>,
    ) -> Result<Self, Error> {
        let len = element_count(shape)?;
        let mut bytes = Vec::new();
        let reserved = bytes.try_reserve_exact(len * dtype.size());
        ensure!(reserved.is_ok(), "a tensor of shape {shape:?} does not fit in memory");
        bytes.resize(len * dtype.size(), 0);
        let mut strings = Vec::new();
        for (index, out) in bytes.chunks_exact_mut(dtype.size()).enumerate() {
            let scalar = element(index)?;
            let is_string = matches!(scalar, Scalar::String(_));
            ensure!(
                is_string == (dtype == DType::String),
                "a {dtype:?} tensor cannot hold {scalar:?}"
            );
            if let Scalar::String(text) = scalar {
                strings.push(text);
                out.copy_from_slice(&(index as u64).to_le_bytes());
            } else {
                scalar.encode(dtype, out);
            }
        }
        let strings = (dtype == DType::String).then(|| strings.into());
        Ok(Self::new(dtype, shape, Recipe::dense(bytes.into(), len), strings))
    }

    /// One value repeated, which takes no memory whatever the shape.
    pub fn splat(dtype: DType, shape: &[usize], value: Scalar) -> Result<Self, Error> {
        Self::from_scalars(dtype, &[], &[value])?.broadcast_to(shape)
    }

    /// # Panics
    /// If `shape` does not have as many elements as `elements`.
    pub fn from_vec<T: Element>(shape: &[usize], elements: Vec<T>) -> Self {
        let len = elements.len();
        assert_eq!(element_count(shape), Ok(len), "elements do not fill the shape {shape:?}");
        Self::new(T::DTYPE, shape, Recipe::dense(Bytes::from_owner(Elements(elements)), len), None)
    }

    pub fn scalar<T: Element>(value: T) -> Self {
        Self::from_vec(&[], vec![value])
    }

    pub fn vector<T: Element>(elements: Vec<T>) -> Self {
        Self::from_vec(&[elements.len()], elements)
    }

    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    /// The shape as types and shape arithmetic spell it.
    pub fn dims(&self) -> Vec<i64> {
        self.shape().iter().map(|&size| size as i64).collect()
    }

    pub fn rank(&self) -> usize {
        self.0.shape.len()
    }

    pub fn len(&self) -> usize {
        self.0.len
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The length of [`Tensor::bytes`]. Only strings are read to find it.
    pub fn byte_len(&self) -> usize {
        match self.dtype() {
            DType::String => self.texts().map(|text| text.len()).sum(),
            dtype => self.len() * dtype.size(),
        }
    }

    /// # Panics
    /// If `index` is not below [`Tensor::len`].
    pub fn get(&self, index: usize) -> Scalar {
        assert!(index < self.len(), "element {index} of a tensor of {}", self.len());
        let element = &mut [0; 16][..self.dtype().size()];
        self.0.recipe.fill(self.dtype(), index, element);
        self.decode(element)
    }

    fn decode(&self, element: &[u8]) -> Scalar {
        match (Scalar::decode(self.dtype(), element), &self.0.strings) {
            (Scalar::UInt(index), Some(strings)) => Scalar::String(strings[index as usize].clone()),
            (scalar, _) => scalar,
        }
    }

    /// Every element in order. The tensor is computed first.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Scalar> + '_ {
        let (bytes, size) = (self.0.recipe.evaluate(self.dtype(), self.len()), self.dtype().size());
        (0..self.len()).map(move |index| self.decode(&bytes[index * size..][..size]))
    }

    fn texts(&self) -> impl Iterator<Item = Bytes> + '_ {
        self.iter().filter_map(|it| if let Scalar::String(text) = it { Some(text) } else { None })
    }

    /// The one value that every element has, bit for bit. An empty tensor has none.
    pub fn as_splat(&self) -> Option<Scalar> {
        let first = (!self.is_empty()).then(|| self.get(0))?;
        if self.len() == 1 || self.0.recipe.is_constant() {
            return Some(first);
        }
        if self.dtype() == DType::String {
            return self.iter().all(|it| it == first).then_some(first);
        }
        let size = self.dtype().size();
        let expected = &mut [0; 16][..size];
        self.0.recipe.fill(self.dtype(), 0, expected);
        let mut buffer = Vec::new();
        let mut runs = growing_runs(self.len());
        let uniform = runs.all(|run| {
            let bytes = self.read(run, &mut buffer);
            bytes.starts_with(expected) && bytes.starts_with(&bytes[size..])
        });
        uniform.then_some(first)
    }

    /// Computes a range of the elements into `buffer`.
    pub(crate) fn read<'a>(
        &self,
        run: std::ops::Range<usize>,
        buffer: &'a mut Vec<u8>,
    ) -> &'a [u8] {
        buffer.resize(run.len() * self.dtype().size(), 0);
        self.0.recipe.fill(self.dtype(), run.start, buffer);
        buffer
    }

    /// Dense little-endian elements, shared if they are stored so. Strings are joined.
    pub fn bytes(&self) -> Bytes {
        match self.dtype() {
            DType::String => self.texts().flatten().collect(),
            dtype => self.0.recipe.evaluate(dtype, self.len()),
        }
    }

    /// An equal tensor that is computed now, for one that will be read many times.
    pub fn evaluated(&self) -> Self {
        let bytes = self.0.recipe.evaluate(self.dtype(), self.len());
        self.derive(self.shape(), Recipe::dense(bytes, self.len()))
    }

    pub(crate) fn derive(&self, shape: &[usize], recipe: Recipe) -> Self {
        Self::new(self.dtype(), shape, recipe, self.0.strings.clone())
    }

    /// The elements, cast to `T` if they have another type. Strings give nothing.
    pub fn to_vec<T: Element>(&self) -> Vec<T> {
        self.cast(T::DTYPE).map(|it| T::read_all(&it.bytes())).unwrap_or_default()
    }

    /// The elements of an integer or boolean tensor, if they all fit.
    pub fn to_i64s(&self) -> Option<Vec<i64>> {
        let integral = self.dtype().is_int() || self.dtype() == DType::Bool;
        integral.then(|| self.iter().map(|it| it.as_i64()).collect())?
    }

    /// The elements of a tensor of real numbers.
    pub fn to_f64s(&self) -> Option<Vec<f64>> {
        let real = !self.dtype().is_complex() && self.dtype() != DType::String;
        real.then(|| self.iter().map(|it| it.parts().0).collect())
    }
}

/// Covers `0..len` with runs that start short, for scans that usually stop at once.
pub(crate) fn growing_runs(len: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    std::iter::successors(Some(0..len.min(4)), move |run| {
        (run.end < len).then(|| run.end..len.min(run.end + (run.end * 3).min(1 << 18)))
    })
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}{:?}", self.dtype(), self.shape())?;
        if self.len() <= 32 {
            f.debug_set().entries(self.iter()).finish()?;
        }
        Ok(())
    }
}
