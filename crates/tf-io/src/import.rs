//! What every importer shares: nodes become ops, and the functions that they call follow.

mod attrs;
mod body;
mod function;
mod graph;
mod kind;
mod lone;
mod node;
mod results;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Attrs, Ir, Loc, Name, Op, Position, intern};
use tfmill_tf_files::proto::{GraphDef, OpList, Versions};
use tfmill_tf_files::{Bytes, bail};

pub(crate) use attrs::element_type;
pub(crate) use body::{Body, Built};
pub(crate) use graph::{Endpoint, Graph};
pub(crate) use kind::call_defaults;
pub use lone::lone_op;

use crate::Result;
use crate::library::Library;

/// Deeper chains of calls are refused.
const MAX_CALL_DEPTH: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    /// As TensorFlow's own importer: an island for each node, and every attribute.
    Verbatim,
    /// For compiling: only the nodes and attributes that matter, checked more strictly, and in
    /// one island unless the graph has TensorFlow 1 control flow.
    Lean,
}

pub(crate) struct Importer<'a> {
    pub ir: &'a mut Ir,
    pub library: Library<'a>,
    pub style: Style,
    /// Whether the `_output_shapes` that TensorFlow has noted on nodes become their types.
    pub trusts_noted_shapes: bool,
    /// Whether a resource without a shared name gets its node's.
    pub names_resources: bool,
    /// Whether functions record the names that they had in the library.
    pub notes_function_names: bool,
    /// An encoded `OpList` that describes custom ops.
    pub op_list: Bytes,
    decoded_op_list: Option<OpList>,
    producer: i32,
    kinds: FxHashMap<Name, Rc<kind::Kind>>,
    /// Library functions in the order of their first mention.
    callees: Vec<Callee>,
    callee_by_name: FxHashMap<Name, usize>,
    symbols: FxHashSet<Name>,
    /// The entry of `callees` whose body is being imported.
    current: Option<usize>,
    /// How many of `callees` have been imported.
    imported: usize,
}

struct Callee {
    name: Name,
    symbol: Name,
    calls: Vec<usize>,
    /// The length of the shortest chain of calls that reaches it.
    depth: usize,
}

impl<'a> Importer<'a> {
    pub fn new(ir: &'a mut Ir, graph: &'a GraphDef, style: Style) -> Self {
        let Versions { producer, min_consumer, bad_consumers } =
            graph.versions.clone().unwrap_or_default();
        let versions = Attrs::new()
            .with("producer", producer)
            .with("min_consumer", min_consumer)
            .with("bad_consumers", bad_consumers);
        ir.set_attr(ir.module(), "tf.versions", versions);
        Self {
            ir,
            library: Library::new(&graph.library),
            style,
            trusts_noted_shapes: false,
            names_resources: style == Style::Lean,
            notes_function_names: false,
            op_list: Bytes::new(),
            decoded_op_list: None,
            producer,
            kinds: FxHashMap::default(),
            callees: Vec::new(),
            callee_by_name: FxHashMap::default(),
            symbols: FxHashSet::default(),
            current: None,
            imported: 0,
        }
    }

    /// `base`, or `base` with the first number that makes a name which nothing else has or will.
    pub fn fresh_symbol(&mut self, base: &str) -> Name {
        let (mut name, mut number) = (base.to_string(), 0);
        while self.library.contains(&name) || self.symbols.contains(name.as_str()) {
            name = format!("{base}{number}");
            number += 1;
        }
        let name = intern(&name);
        self.symbols.insert(name);
        name
    }

    /// Appends an empty function without arguments to the module.
    pub fn add_function(&mut self, symbol: Name, is_public: bool) -> Op {
        let function = self.ir.new_function(symbol, &[], &[], Loc::Unknown);
        self.ir.set_public(function, is_public);
        self.append(function);
        function
    }

    pub fn append(&mut self, op: Op) {
        if let Some(body) = self.ir.body(self.ir.module()) {
            self.ir.place(op, Position::End(body));
        }
    }

    /// The symbol of a library function, which [`Importer::import_callees`] will define.
    pub fn mention(&mut self, name: &str) -> Result<Name> {
        if !self.library.contains(name) {
            return Err(Library::missing(name));
        }
        let index = self.callee_by_name.get(name).copied().unwrap_or(self.callees.len());
        if index == self.callees.len() {
            let depth = self.current.map_or(1, |caller| self.callees[caller].depth + 1);
            if depth > MAX_CALL_DEPTH && self.style == Style::Lean {
                bail!("calls are nested more than {MAX_CALL_DEPTH} deep");
            }
            let name = intern(name);
            let symbol = if self.style == Style::Lean { name } else { self.fresh_symbol(name) };
            self.callee_by_name.insert(name, index);
            self.callees.push(Callee { name, symbol, calls: Vec::new(), depth });
        }
        if let Some(caller) = self.current {
            self.callees[caller].calls.push(index);
        }
        Ok(self.callees[index].symbol)
    }

    /// Imports every function that has been mentioned, and those that they mention.
    pub fn import_callees(&mut self) -> Result<()> {
        while let Some(&Callee { name, symbol, .. }) = self.callees.get(self.imported) {
            self.current = Some(self.imported);
            let definition = self.library.decode(name)?;
            self.import_function(symbol, &definition)
                .map_err(|error| error.within(format_args!("function '{name}'")))?;
            self.imported += 1;
        }
        self.current = None;
        if self.style == Style::Lean { self.check_calls() } else { Ok(()) }
    }

    /// Refuses recursion, which no back end can express.
    fn check_calls(&self) -> Result<()> {
        let mut callers = vec![0; self.callees.len()];
        self.callees.iter().flat_map(|callee| &callee.calls).for_each(|&index| callers[index] += 1);
        let mut ready: Vec<_> = (0..callers.len()).filter(|&index| callers[index] == 0).collect();
        while let Some(index) = ready.pop() {
            for &callee in &self.callees[index].calls {
                callers[callee] -= 1;
                ready.extend((callers[callee] == 0).then_some(callee));
            }
        }
        // What is left is called from a cycle, so going from callee to caller leads into one.
        let mut caller_of = vec![None; callers.len()];
        for (index, callee) in self.callees.iter().enumerate().filter(|(at, _)| callers[*at] > 0) {
            callee.calls.iter().for_each(|&called| caller_of[called] = Some(index));
        }
        let stuck = callers.iter().position(|&count| count > 0);
        match std::iter::successors(stuck, |&index| caller_of[index]).nth(callers.len()) {
            Some(index) => {
                bail!("function '{}' is recursive: it calls itself", self.callees[index].name)
            }
            None => Ok(()),
        }
    }
}
