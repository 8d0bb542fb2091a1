//! Unique names for the tensors of a subgraph.

use rustc_hash::FxHashMap;
use tfmill_ir::{Attrs, Ir, Op, Origin, Value};

#[derive(Default)]
pub struct Names {
    /// Each name in use, with the last suffix that was tried on it.
    taken: FxHashMap<String, usize>,
}

impl Names {
    /// `wanted` if it is free, else the first free one of `wanted_1`, `wanted_2`...
    pub fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_string();
        while self.taken.contains_key(&name) {
            let suffix = self.taken.entry(wanted.to_string()).or_default();
            *suffix += 1;
            name = format!("{wanted}_{suffix}");
        }
        self.taken.insert(name.clone(), 0);
        name
    }
}

/// The names that `tf.entry_function` lists as a function's `inputs` or `outputs`.
pub fn at_boundary(ir: &Ir, function: Op, side: &str, count: usize) -> Vec<String> {
    let entry: Attrs = ir.get(function, "tf.entry_function").unwrap_or_default();
    let list = entry.get(side).and_then(|list| list.as_str()).unwrap_or_default();
    let names: Vec<_> = list.split(',').filter(|name| !name.is_empty()).map(String::from).collect();
    if names.len() == count { names } else { Vec::new() }
}

/// The name of the node that a value comes from, or else of the op that computes it.
pub fn of_value(ir: &Ir, value: Value) -> String {
    let Origin::Result(op, _) = ir.origin(value) else {
        return format!("arg{}", ir.position(value));
    };
    let node = ir.loc(op).node_name().filter(|name| !name.is_empty()).unwrap_or(ir.name(op));
    match ir.position(value) {
        0 => node.to_string(),
        position => format!("{node}:{position}"),
    }
}
