//! A layer, an operation or a model, as a file describes it.

use std::collections::BTreeMap;

use tfmill_tensor::Tensor;

use crate::Value;

#[derive(Default)]
pub struct Layer {
    pub name: String,
    pub class: String,
    /// Where the class is defined. An `.h5` file does not say.
    pub module: Option<String>,
    /// Without its name, its children, and what only says how to train its weights.
    pub config: BTreeMap<String, Value<Edge>>,
    /// A model's layers; what a wrapper wraps, forward before backward; a recurrent layer's cells.
    pub children: Vec<Layer>,
    /// In the functional model that it belongs to.
    pub calls: Vec<Call>,
    /// Only a functional model has this.
    pub wiring: Option<Wiring>,
    /// Its own, in the order in which Keras creates them.
    pub weights: Vec<Tensor>,
    /// The lines that an adapted lookup has stored.
    pub vocabulary: Option<Vec<String>>,
    /// Marks a layer that several models share.
    pub(crate) identity: Option<u64>,
}

impl Layer {
    pub fn is_model(&self) -> bool {
        ["Functional", "Model", "Sequential"].contains(&&*self.class)
    }

    /// Whether the class is Keras' own, as far as the file tells.
    pub fn is_built_in(&self) -> bool {
        let package = self.module.as_deref().and_then(|module| module.split('.').next());
        package.is_none_or(|package| ["keras", "tf_keras"].contains(&package))
    }

    pub(crate) fn flag(&self, key: &str, default: bool) -> bool {
        self.config.get(key).and_then(Value::flag).unwrap_or(default)
    }
}

pub struct Call {
    pub arguments: Vec<Value<Edge>>,
    pub keywords: BTreeMap<String, Value<Edge>>,
}

impl Call {
    pub fn edges(&self) -> impl Iterator<Item = &Edge> {
        self.arguments.iter().chain(self.keywords.values()).flat_map(Value::tensors)
    }
}

/// A result of a call of a layer.
#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub layer: String,
    pub call: usize,
    pub output: usize,
}

/// The ends of a functional model: each a tensor, or lists and dicts of such. Calls count from zero.
pub struct Wiring {
    pub inputs: Value<Edge>,
    pub outputs: Value<Edge>,
}
