//! From a file's bytes to a [`Model`], within limits.

use std::rc::Rc;

use bytes::Bytes;
use prost::Message;
use prost::encoding::{DecodeContext, decode_key, skip_field};
use tfmill_input::{Input, Result};

use crate::external::Files;
use crate::{Attribute, Declared, Element, Function, Graph, Model, Node, Opsets, Port};
use crate::{proto, tensor};

/// The nodes of a file, and also of a model whose functions are inlined.
pub const MOST_NODES: usize = 1 << 20;
/// Its nodes, attributes, constants and declared values together.
const MOST_PARTS: usize = 1 << 22;
/// Subgraphs and calls within each other.
pub const MOST_NESTED: usize = 32;
pub const MOST_AXES: usize = 32;

/// A model opens with its version, and after a few short fields comes its graph.
pub fn detect(mut content: &[u8]) -> bool {
    const GRAPH: u32 = 7;
    let has_version = content.first() == Some(&0x08);
    while let Some((field, kind)) = decode_key(&mut content).ok().filter(|_| has_version) {
        if field == GRAPH {
            return true;
        }
        if skip_field(kind, field, &mut content, DecodeContext::default()).is_err() {
            break;
        }
    }
    false
}

pub fn read(input: &Input) -> Result<Model> {
    let mut reader = Reader { files: Files::beside(input), parts: 0, nodes: 0, depth: 0 };
    let model: proto::Model = reader.decode(input.content.clone())?;
    let graph = reader.graph(model.graph.ok_or("it has no graph")?)?;
    let functions = model.functions.into_iter().map(|function| reader.function(function));
    let functions = functions.collect::<Result<_>>()?;
    Ok(Model { graph, opsets: opsets(model.opsets), functions, files: reader.files.paths() })
}

fn opsets(listed: Vec<proto::Opset>) -> Rc<Opsets> {
    Rc::new(listed.into_iter().map(|it| (plain_domain(it.domain), it.version)).collect())
}

fn plain_domain(domain: String) -> String {
    if domain == "ai.onnx" { String::new() } else { domain }
}

fn qualified(domain: &str, name: String) -> String {
    if domain.is_empty() { name } else { format!("{domain}.{name}") }
}

struct Reader<'a> {
    files: Files<'a>,
    parts: usize,
    nodes: usize,
    depth: usize,
}

impl Reader<'_> {
    fn decode<T: Message + Default>(&mut self, bytes: Bytes) -> Result<T> {
        self.parts += 1;
        if self.parts > MOST_PARTS {
            return Err(format!("it has more than {MOST_PARTS} nodes, attributes and values"));
        }
        T::decode(bytes).map_err(|why| format!("this ONNX model is cut short or damaged: {why}"))
    }

    fn each<T>(
        &mut self,
        parts: Vec<Bytes>,
        read: fn(&mut Self, Bytes) -> Result<T>,
    ) -> Result<Vec<T>> {
        parts.into_iter().map(|part| read(self, part)).collect()
    }

    fn graph(&mut self, bytes: Bytes) -> Result<Graph> {
        self.depth += 1;
        if self.depth > MOST_NESTED {
            return Err(format!("its subgraphs are nested more than {MOST_NESTED} deep"));
        }
        let stored: proto::Graph = self.decode(bytes)?;
        let mut graph = Graph {
            nodes: self.nodes(stored.nodes)?,
            inputs: self.each(stored.inputs, Self::port)?,
            outputs: self.each(stored.outputs, Self::port)?,
            claims: self.each(stored.value_infos, Self::port)?,
            ..Graph::default()
        };
        for bytes in stored.initializers {
            let stored: proto::Tensor = self.decode(bytes)?;
            graph.initializers.insert(stored.name.clone(), tensor::dense(stored, &mut self.files)?);
        }
        for bytes in stored.sparse_initializers {
            let stored: proto::SparseTensor = self.decode(bytes)?;
            let name = stored.values.name.clone();
            graph.initializers.insert(name, tensor::sparse(stored, &mut self.files)?);
        }
        self.depth -= 1;
        Ok(graph)
    }

    fn function(&mut self, bytes: Bytes) -> Result<((String, String), Function)> {
        let stored: proto::Function = self.decode(bytes)?;
        let ports = |names: Vec<String>| {
            names.into_iter().map(|name| Port { name, tensor: None }).collect()
        };
        let body = Graph {
            nodes: self.nodes(stored.nodes)?,
            inputs: ports(stored.inputs),
            outputs: ports(stored.outputs),
            ..Graph::default()
        };
        let defaults = self.each(stored.defaults, Self::attribute)?;
        let key = (qualified(&plain_domain(stored.domain), stored.name), stored.overload);
        Ok((key, Function { body, opsets: opsets(stored.opsets), defaults }))
    }

    fn port(&mut self, bytes: Bytes) -> Result<Port> {
        let proto::ValueInfo { name, ty } = self.decode(bytes)?;
        let size = |dim: &proto::Dimension| dim.size.unwrap_or(-1).max(-1);
        let tensor = ty.and_then(|ty| ty.tensor).map(|tensor| Declared {
            element: Element(tensor.element.into()),
            shape: tensor.shape.map(|shape| shape.dims.iter().map(size).collect()),
        });
        Ok(Port { name, tensor })
    }

    fn nodes(&mut self, nodes: Vec<Bytes>) -> Result<Vec<Rc<Node>>> {
        self.nodes += nodes.len();
        if self.nodes > MOST_NODES {
            return Err(format!("it has more than {MOST_NODES} nodes"));
        }
        self.each(nodes, Self::node)
    }

    fn node(&mut self, bytes: Bytes) -> Result<Rc<Node>> {
        let stored: proto::Node = self.decode(bytes)?;
        let domain = plain_domain(stored.domain);
        let name = std::iter::once(&stored.name).chain(&stored.outputs).find(|it| !it.is_empty());
        Ok(Rc::new(Node {
            name: name.cloned().unwrap_or_default(),
            op: qualified(&domain, stored.op_type),
            domain,
            overload: stored.overload,
            inputs: stored.inputs,
            outputs: stored.outputs,
            attributes: self.each(stored.attributes, Self::attribute)?,
        }))
    }

    fn attribute(&mut self, bytes: Bytes) -> Result<(String, Attribute)> {
        let it: proto::Attribute = self.decode(bytes)?;
        let attribute = if !it.reference.is_empty() {
            Attribute::Reference(it.reference)
        } else if let Some(bytes) = it.tensor {
            Attribute::Tensor(tensor::dense(self.decode(bytes)?, &mut self.files)?)
        } else if let Some(bytes) = it.sparse_tensor {
            Attribute::Tensor(tensor::sparse(self.decode(bytes)?, &mut self.files)?)
        } else if let Some(bytes) = it.graph {
            Attribute::Graph(Rc::new(self.graph(bytes)?))
        } else {
            // The oldest files state no kind.
            let is = |kind, is_written: bool| it.kind == kind || (it.kind == 0 && is_written);
            match () {
                _ if is(1, it.float.is_some()) => Attribute::Float(it.float.unwrap_or_default()),
                _ if is(2, it.int.is_some()) => Attribute::Int(it.int.unwrap_or_default()),
                _ if is(3, it.string.is_some()) => Attribute::String(it.string.unwrap_or_default()),
                _ if is(6, !it.floats.is_empty()) => Attribute::Floats(it.floats.into()),
                _ if is(7, !it.ints.is_empty()) => Attribute::Ints(it.ints.into()),
                _ if is(8, !it.strings.is_empty()) => Attribute::Strings(it.strings.into()),
                _ => Attribute::Other,
            }
        };
        Ok((it.name, attribute))
    }
}
