//! A model as it was read.

use std::path::PathBuf;
use std::rc::Rc;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use tfmill_input::Result;
use tfmill_tensor::Tensor;

use crate::Element;

/// The version of each domain. ONNX's own is called "".
pub type Opsets = FxHashMap<String, i64>;

pub struct Model {
    pub graph: Graph,
    pub opsets: Rc<Opsets>,
    /// By the [`Node::op`] and the overload that call them.
    pub functions: FxHashMap<(String, String), Function>,
    /// The files that hold its external data.
    pub files: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Rc<Node>>,
    /// Old files list their initializers here too.
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// What the file claims of inner values, which may be wrong.
    pub claims: Vec<Port>,
    pub initializers: FxHashMap<String, Constant>,
}

pub struct Function {
    /// Its ports have no types.
    pub body: Graph,
    pub opsets: Rc<Opsets>,
    pub defaults: Vec<(String, Attribute)>,
}

pub struct Port {
    pub name: String,
    /// `None` for a sequence, a map or an optional, and where the file does not say.
    pub tensor: Option<Declared>,
}

pub struct Declared {
    pub element: Element,
    /// An open size is -1.
    pub shape: Option<Vec<i64>>,
}

pub struct Node {
    /// Its own name, or else that of its first output.
    pub name: String,
    /// The type, after its domain unless that is ONNX's own: `Conv`, `com.microsoft.Gelu`.
    pub op: String,
    pub domain: String,
    pub overload: String,
    /// One that is left out has an empty name.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub attributes: Vec<(String, Attribute)>,
}

#[derive(Clone)]
pub enum Attribute {
    Float(f32),
    Int(i64),
    String(Bytes),
    Tensor(Constant),
    Graph(Rc<Graph>),
    Floats(Rc<[f32]>),
    Ints(Rc<[i64]>),
    Strings(Rc<[Bytes]>),
    /// In a function's body, the name of one of the call's attributes.
    Reference(String),
    /// Of a kind that no op of ours reads.
    Other,
}

#[derive(Clone)]
pub struct Constant {
    pub element: Element,
    /// A type that we lack is a fault only of the nodes that read it.
    pub tensor: Result<Tensor>,
}

impl Node {
    pub fn subgraphs(&self) -> impl Iterator<Item = &Graph> {
        self.attributes.iter().filter_map(|(_, attribute)| match attribute {
            Attribute::Graph(graph) => Some(&**graph),
            _ => None,
        })
    }
}
