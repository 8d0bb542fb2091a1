//! Building the nodes of a graph, of its subgraphs, and of the functions that it calls.
//!
//! A node that fails is noted, and leaves its outputs without a value. The nodes that do not depend
//! on it are still built, so that one run finds all faults.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tfmill_ir::{Loc, Value};
use tfmill_onnx_files::{
    self as file, Attribute, Constant, MOST_NESTED, MOST_NODES, Model, Opsets,
};
use tfmill_tf::expr::Graph;

use crate::fault::{Fault, Result, bail, ensure};
use crate::item::Item;
use crate::node::Node;
use crate::refusal::Refusal;
use crate::sizes::Entry;
use crate::{LAST_OPSET, narrowing, ops, schedule};

/// What all scopes of a model share.
pub struct Importer<'g> {
    pub graph: Graph<'g>,
    pub model: Rc<Model>,
    /// The elements of the values that hold sizes.
    pub entries: RefCell<FxHashMap<Value, Vec<Entry<'g>>>>,
    pub refusal: RefCell<Refusal>,
    built: Cell<usize>,
}

/// The model's own graph, or one call of a function.
struct Frame {
    opsets: Rc<Opsets>,
    /// The call's attributes, after the function's defaults.
    arguments: Vec<(String, Attribute)>,
    /// Goes before the names of nodes.
    path: String,
}

#[derive(Clone)]
enum Binding<'g> {
    Built(Item<'g>),
    /// Each reader gets an op of its own, in its own block.
    Stored(Constant),
    Failed,
}

pub struct Scope<'g> {
    pub importer: Rc<Importer<'g>>,
    frame: Rc<Frame>,
    outer: Option<Rc<Scope<'g>>>,
    depth: usize,
    bindings: RefCell<FxHashMap<String, Binding<'g>>>,
}

/// The error of what depends on a node whose fault is noted already.
fn noted() -> Fault {
    String::new().into()
}

impl<'g> Scope<'g> {
    pub fn of_model(graph: Graph<'g>, model: Rc<Model>) -> Rc<Scope<'g>> {
        let frame = Frame { opsets: model.opsets.clone(), arguments: vec![], path: String::new() };
        let (entries, refusal, built) = Default::default();
        let importer = Rc::new(Importer { graph, model, entries, refusal, built });
        let (frame, bindings) = (Rc::new(frame), RefCell::default());
        Rc::new(Scope { importer, frame, outer: None, depth: 0, bindings })
    }

    fn within(&self, frame: Rc<Frame>, outer: Option<Rc<Scope<'g>>>) -> Result<Rc<Scope<'g>>> {
        ensure!(self.depth < MOST_NESTED, "calls and subgraphs nest more than {MOST_NESTED} deep");
        let (importer, bindings) = (self.importer.clone(), RefCell::default());
        Ok(Rc::new(Scope { importer, frame, outer, depth: self.depth + 1, bindings }))
    }

    /// The outputs of a subgraph, which sees the values of this scope.
    pub fn enter(
        self: &Rc<Self>,
        body: &file::Graph,
        inputs: Vec<Item<'g>>,
    ) -> Result<Vec<Item<'g>>> {
        let is_fed = |port: &&file::Port| !body.initializers.contains_key(&port.name);
        let (wanted, given) = (body.inputs.iter().filter(is_fed).count(), inputs.len());
        ensure!(wanted == given, "its subgraph takes {wanted} inputs, and is given {given}");
        self.within(self.frame.clone(), Some(self.clone()))?.run_whole(body, inputs)
    }

    fn run_whole(
        self: &Rc<Self>,
        body: &file::Graph,
        inputs: Vec<Item<'g>>,
    ) -> Result<Vec<Item<'g>>> {
        let names = body.inputs.iter().map(|port| port.name.as_str());
        let given: Vec<_> = names.zip(inputs).collect();
        let wanted: Vec<_> = body.outputs.iter().map(|port| port.name.as_str()).collect();
        let loc = self.importer.graph.edit(|builder| builder.loc.clone());
        let outputs = self.run(body, given, &wanted);
        self.importer.graph.locate(loc);
        outputs
    }

    /// Builds the `wanted` values of a graph from the `given` ones.
    pub fn run(
        self: &Rc<Self>,
        body: &file::Graph,
        given: Vec<(&str, Item<'g>)>,
        wanted: &[&str],
    ) -> Result<Vec<Item<'g>>> {
        let cut: Vec<&str> = given.iter().map(|(name, _)| *name).collect();
        let stored = body.initializers.iter();
        let stored = stored.map(|(name, it)| (name.clone(), Binding::Stored(it.clone())));
        let given = given.into_iter().map(|(name, it)| (name.to_string(), Binding::Built(it)));
        self.bindings.borrow_mut().extend(stored.chain(given));
        self.spend(1 + body.nodes.len())?;
        for node in schedule::needed(body, &cut, wanted)? {
            let mut outputs =
                self.build(node).map(Vec::into_iter).map_err(|why| self.note(node, why));
            for name in &node.outputs {
                let item = outputs.as_mut().map(|items| items.next().unwrap_or(Item::Absent));
                let binding = item.map_or(Binding::Failed, Binding::Built);
                self.bindings.borrow_mut().entry(name.clone()).or_insert(binding);
            }
        }
        wanted.iter().map(|name| self.item(name)).collect()
    }

    /// A few functions that call each other twice would have no end of nodes.
    fn spend(&self, nodes: usize) -> Result {
        self.importer.built.update(|built| built + nodes);
        ensure!(
            self.importer.built.get() <= MOST_NODES,
            "with its functions inlined, the model has more than {MOST_NODES} nodes"
        );
        Ok(())
    }

    fn binding(&self, name: &str) -> Option<Binding<'g>> {
        let mut scopes = std::iter::successors(Some(self), |scope| scope.outer.as_deref());
        scopes.find_map(|scope| scope.bindings.borrow().get(name).cloned())
    }

    /// The initializer of this name.
    pub fn stored(&self, name: &str) -> Option<Constant> {
        if let Binding::Stored(constant) = self.binding(name)? { Some(constant) } else { None }
    }

    fn item(&self, name: &str) -> Result<Item<'g>> {
        match self.binding(name) {
            _ if name.is_empty() => Ok(Item::Absent),
            Some(Binding::Built(item)) => Ok(item),
            Some(Binding::Stored(constant)) => {
                self.importer.graph.locate(Loc::named(name));
                Ok(Item::Tensor(self.importer.graph.constant(constant.tensor?)))
            }
            Some(Binding::Failed) => Err(noted()),
            None => bail!("nothing gives the value '{name}'"),
        }
    }

    fn opset(&self, node: &file::Node) -> i64 {
        self.frame.opsets.get(&node.domain).copied().unwrap_or(1)
    }

    fn function(&self, node: &file::Node) -> Option<&file::Function> {
        self.importer.model.functions.get(&(node.op.clone(), node.overload.clone()))
    }

    fn note(&self, node: &file::Node, why: Fault) {
        if !why.message.is_empty() {
            self.importer.refusal.borrow_mut().add(node, self.opset(node), why.message);
        }
        // What lies within it may not have been reached.
        let bodies = node.subgraphs().chain(self.function(node).map(|function| &function.body));
        let mut pending: Vec<&file::Graph> = bodies.collect();
        while let Some(body) = pending.pop().filter(|it| self.spend(it.nodes.len()).is_ok()) {
            for inner in body.nodes.iter().filter(|inner| self.function(inner).is_none()) {
                pending.extend(inner.subgraphs());
                if let Err(why) = ops::find(&inner.op) {
                    self.importer.refusal.borrow_mut().add(inner, self.opset(inner), why.message);
                }
            }
        }
    }

    fn build(self: &Rc<Self>, stored: &Rc<file::Node>) -> Result<Vec<Item<'g>>> {
        let inputs =
            || stored.inputs.iter().map(|name| self.item(name)).collect::<Result<Vec<_>>>();
        let path = format!("{}{}", self.frame.path, stored.name);
        let attributes = stored.attributes.iter().filter_map(|it| self.resolved(it));
        // A function may be there for the runtimes that lack an op of ONNX's own.
        let is_standard = || stored.domain.is_empty() && ops::find(&stored.op).is_ok();
        if let Some(function) = self.function(stored).filter(|_| !is_standard()) {
            let arguments = function.defaults.iter().cloned().chain(attributes).collect();
            let frame = Frame { opsets: function.opsets.clone(), arguments, path: path + "/" };
            let mut inputs = inputs()?;
            inputs.resize(function.body.inputs.len(), Item::Absent);
            return self.within(Rc::new(frame), None)?.run_whole(&function.body, inputs);
        }
        let (op, opset, graph) = (ops::find(&stored.op)?, self.opset(stored), self.importer.graph);
        if stored.domain.is_empty() {
            ensure!(self.frame.opsets.contains_key(""), "the model does not state its opset");
            ensure!(opset <= LAST_OPSET, "tfmill knows ONNX up to opset {LAST_OPSET}");
        }
        let (inputs, attributes) = (inputs()?, attributes.collect());
        let node =
            Node { graph, opset, inputs, attributes, stored: stored.clone(), scope: self.clone() };
        graph.locate(Loc::named(path));
        let outputs = narrowing::lower(op, &node)?;
        let lacking = stored.outputs.iter().skip(outputs.len()).find(|name| !name.is_empty());
        lacking.map_or(Ok(outputs), |name| bail!("its output '{name}' does not convert"))
    }

    /// `None` if it refers to an attribute that the call leaves out.
    fn resolved(&self, (name, value): &(String, Attribute)) -> Option<(String, Attribute)> {
        let value = match value {
            Attribute::Reference(to) => &self.frame.arguments.iter().rfind(|it| it.0 == *to)?.1,
            value => value,
        };
        Some((name.clone(), value.clone()))
    }
}
