//! One call of a layer or a function, as its formula sees it.

mod options;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;

use tfmill_ir::{DType, Tensor, Type};
use tfmill_keras_files::{Value, Version};
use tfmill_tf::expr::{Expr, Graph};

use crate::place::Place;
use crate::row::{self, Row};
use crate::walk::Importer;
use crate::{Result, constants};

/// A tensor between layers.
#[derive(Clone, Copy)]
pub struct Flow<'g> {
    pub value: Expr<'g>,
    /// Which of its steps are not padding. Keras passes this along beside the edges.
    pub mask: Option<Expr<'g>>,
}

impl<'g> From<Expr<'g>> for Flow<'g> {
    fn from(value: Expr<'g>) -> Self {
        Flow { value, mask: None }
    }
}

pub type Item<'g> = Value<Flow<'g>>;
pub type Keywords<'g> = BTreeMap<String, Item<'g>>;

/// In the shape that a weight must have: any size.
pub const ANY: i64 = -1;

/// What every layer may have, and what only says how to train it or to store its weights.
const INERT: &str = "trainable autocast seed rng_type force_generator batch_input_shape batch_shape \
                     build_input_shape input_shape input_dim input_length lora_rank lora_alpha";

#[derive(Clone)]
pub struct Call<'g>(Rc<Parts<'g>>);

pub struct Parts<'g> {
    pub importer: Rc<Importer<'g>>,
    pub graph: Graph<'g>,
    pub version: Version,
    pub layer: Place,
    /// The type of float that it computes in.
    pub float: Type,
    /// The layer's config and the call's arguments, and whether each has been asked for.
    options: BTreeMap<String, (Item<'g>, Cell<bool>)>,
    weights: Vec<Tensor>,
    weights_taken: Cell<usize>,
}

impl<'g> Deref for Call<'g> {
    type Target = Parts<'g>;

    fn deref(&self) -> &Parts<'g> {
        &self.0
    }
}

impl<'g> Call<'g> {
    pub fn new(importer: &Rc<Importer<'g>>, layer: &Place, keywords: Keywords<'g>) -> Result<Self> {
        let config = layer.config.iter();
        let mut options: Keywords =
            config.filter_map(|(key, it)| Some((key.clone(), it.map(&mut |_| None)?))).collect();
        // Among an operation's options, `dtype` is that of its result.
        let is_operation = row::function_name(layer) == Some(&layer.class);
        let has_policy =
            !is_operation || options.get("dtype").is_some_and(|it| it.text().is_none());
        let policy = has_policy.then(|| options.remove("dtype")).flatten();
        let float = float_type(importer, policy.as_ref().and_then(constants::policy_name))?;
        options.extend(keywords);
        Ok(Call::of(importer, layer, float, options, layer.weights.clone()))
    }

    fn of(
        importer: &Rc<Importer<'g>>,
        layer: &Place,
        float: Type,
        options: Keywords<'g>,
        weights: Vec<Tensor>,
    ) -> Self {
        Call(Rc::new(Parts {
            importer: importer.clone(),
            graph: importer.graph,
            version: importer.version,
            layer: layer.clone(),
            float,
            options: options.into_iter().map(|(key, it)| (key, (it, Cell::new(false)))).collect(),
            weights,
            weights_taken: Cell::new(0),
        }))
    }

    /// A call of a layer without weights, which one of the options describes.
    pub fn with_options(&self, mut options: Keywords<'g>) -> Self {
        options.remove("dtype");
        Call::of(&self.importer, &self.layer, self.float, options, Vec::new())
    }

    pub fn run(self, row: &Row) -> Result<Vec<Flow<'g>>> {
        let mut results = (row.formula)(self.clone())?;
        if let Some(first) = results.first_mut().filter(|_| row.keeps_mask) {
            first.mask = self.mask()?;
        }
        self.finish(row.inert).map(|()| results)
    }

    /// Refuses the options and the weights that nothing has asked for.
    pub fn finish(&self, inert: &str) -> Result<()> {
        // From Keras 3.0 to 3.15, predicting overrules what a call has recorded.
        if self.option("training").flag() == Some(true)
            && !((3, 0)..(3, 16)).contains(&self.version)
        {
            return Err(
                "it is called with `training=True`, so it never acts as at inference".into()
            );
        }
        let is_inert = |key: &str| {
            let mut keys = inert.split(' ').chain(INERT.split(' ')).chain(["name", "function"]);
            keys.any(|it| it == key || it == "*")
        };
        let mut unread = self.options.iter().filter(|(_, (it, read))| !read.get() && !it.is_none());
        if let Some((key, _)) = unread.find(|(key, _)| !is_inert(key)) {
            return Err(format!("tfmill does not take its option `{}`", key.escape_debug()));
        }
        match (self.weights.len(), self.weights_taken.get()) {
            (held, taken) if held > taken => Err(format!("it has {held} weights, not {taken}")),
            _ => Ok(()),
        }
    }

    pub fn is_keras_2(&self) -> bool {
        self.version.0 == 2
    }

    /// The number of spatial axes, which the class's name tells.
    pub fn spatial_rank(&self) -> usize {
        ["1D", "2D"].iter().position(|it| self.layer.class.contains(it)).map_or(3, |at| at + 1)
    }

    /// The one tensor under `key`. A float is cast to the type that the layer computes in.
    pub fn flow(&self, key: &str) -> Result<Flow<'g>> {
        match self.flows(key)[..] {
            [flow] => Ok(flow),
            _ => Err(format!("it needs one tensor as `{key}`")),
        }
    }

    pub fn flows(&self, key: &str) -> Vec<Flow<'g>> {
        let cast = |flow: &Flow<'g>| match flow.value.ty().is_float() {
            true => Flow { value: flow.value.cast(self.float), ..*flow },
            false => *flow,
        };
        self.option(key).tensors().into_iter().map(cast).collect()
    }

    /// For a layer that only moves its input's elements, whatever their type.
    pub fn elements(&self) -> Result<Expr<'g>> {
        Ok(self.flow("inputs")?.value)
    }

    /// For a layer that computes in floats.
    pub fn input(&self) -> Result<Expr<'g>> {
        Ok(self.elements()?.cast(self.float))
    }

    /// The mask that is given as an argument, or else the input's own.
    pub fn mask(&self) -> Result<Option<Expr<'g>>> {
        let own = self.option("inputs").tensors().first().and_then(|flow| flow.mask);
        Ok(self.given_mask()?.or(own))
    }

    pub fn given_mask(&self) -> Result<Option<Expr<'g>>> {
        match self.option("mask") {
            Value::List(masks) if masks.iter().all(Value::is_none) => Ok(None),
            masks @ Value::List(_) if !masks.tensors().is_empty() => {
                Ok(masks.tensors().first().map(|mask| mask.value))
            }
            _ => self.maybe_tensor("mask"),
        }
    }

    /// The next weight as it is stored, which must have this shape.
    pub fn stored(&self, shape: &[i64]) -> Result<Tensor> {
        let at = self.weights_taken.replace(self.weights_taken.get() + 1);
        let weight = self.weights.get(at).ok_or("the file lacks some of its weights")?;
        let (found, mut wanted) = (weight.dims(), shape.iter());
        let mut fits = |size: &i64| wanted.next().is_some_and(|it| [ANY, *size].contains(it));
        if found.len() != shape.len() || !found.iter().all(&mut fits) {
            return Err(format!("its weight {at} has the shape {found:?}, where {shape:?} fits"));
        }
        Ok(weight.clone())
    }

    /// The shape of the next weight, if there is one.
    pub fn next_shape(&self) -> Option<Vec<i64>> {
        self.weights.get(self.weights_taken.get()).map(Tensor::dims)
    }

    pub fn weight(&self, shape: &[i64]) -> Result<Expr<'g>> {
        match self.stored(shape)? {
            weight if weight.dtype().is_float() => self.floats(&weight),
            _ => Err("its weights are quantized: convert the model that they came from".into()),
        }
    }

    /// The next weight, unless the option `key` turns it off.
    pub fn weight_if(&self, key: &str, shape: &[i64]) -> Result<Option<Expr<'g>>> {
        self.flag(key, true)?.then(|| self.weight(shape)).transpose()
    }

    /// A constant of the type that the layer computes in.
    pub fn floats(&self, tensor: &Tensor) -> Result<Expr<'g>> {
        let cast = tensor.cast(self.float.dtype().unwrap_or(DType::F32));
        Ok(self.graph.constant(cast.map_err(|error| error.to_string())?))
    }

    /// The layer that this one wraps, or the second such.
    pub fn child(&self, at: usize) -> Result<Place> {
        self.layer.child(at).ok_or_else(|| "it holds no layer".into())
    }
}

fn float_type(importer: &Importer, policy: Option<&str>) -> Result<Type> {
    match policy.unwrap_or_default() {
        "float64" => Ok(Type::F64),
        name if name.contains("_from_") => {
            Err("Keras has quantized it: convert the model that it came from".into())
        }
        name => {
            if name.ends_with("float16") {
                let note = "layers that computed in 16-bit floats now compute in float32";
                importer.notes.borrow_mut().insert(note);
            }
            Ok(Type::F32)
        }
    }
}
