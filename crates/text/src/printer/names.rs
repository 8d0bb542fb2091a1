//! Gives values the names that MLIR would.

use crate::ResultNames;
use rustc_hash::FxHashSet;
use std::rc::Rc;
use tfmill_ir::{Ir, Op, Region};

/// A value's group of results, its place in it, and the size of the group.
#[derive(Clone)]
pub(super) struct ValueName {
    pub group: Rc<str>,
    pub index: usize,
    pub count: usize,
}

/// Each region goes on from where its parent ended, so that siblings reuse the same names.
#[derive(Clone, Copy, Default)]
struct Counters {
    value: usize,
    argument: usize,
    conflict: usize,
}

struct Namer<'a> {
    ir: &'a Ir,
    names: Vec<Option<ValueName>>,
    taken: FxHashSet<Rc<str>>,
}

/// The names of all values within `root`, by value index.
pub(super) fn assign(ir: &Ir, root: Op) -> Vec<Option<ValueName>> {
    let mut namer =
        Namer { ir, names: vec![None; ir.value_capacity()], taken: FxHashSet::default() };
    let mut counters = Counters::default();
    namer.results(root, &mut counters, &mut Vec::new());
    ir.regions(root).iter().for_each(|&region| namer.region(region, counters));
    namer.names
}

impl Namer<'_> {
    fn region(&mut self, region: Region, mut counters: Counters) {
        let ir = self.ir;
        let mut own = Vec::new();
        for (position, &block) in ir.blocks(region).iter().enumerate() {
            for arg in ir.args(block) {
                let hint = (position == 0)
                    .then(|| format!("arg{}", post_increment(&mut counters.argument)));
                let group = self.fresh(hint, &mut counters, &mut own);
                self.names[arg.index()] = Some(ValueName { group, index: 0, count: 1 });
            }
            ir.ops(block).for_each(|op| self.results(op, &mut counters, &mut own));
        }
        let ops = ir.blocks(region).iter().flat_map(|&block| ir.ops(block));
        ops.flat_map(|op| ir.regions(op)).for_each(|&nested| self.region(nested, counters));
        for name in own {
            self.taken.remove(&name);
        }
    }

    fn results(&mut self, op: Op, counters: &mut Counters, own: &mut Vec<Rc<str>>) {
        let results = self.ir.results(op);
        let mut hints = hints(self.ir, op);
        let mut start = 0;
        while start < results.len() {
            let count = 1 + hints[start + 1..].iter().take_while(|hint| hint.is_none()).count();
            let group = self.fresh(hints[start].take(), counters, own);
            for (index, result) in results[start..start + count].iter().enumerate() {
                self.names[result.index()] = Some(ValueName { group: group.clone(), index, count });
            }
            start += count;
        }
    }

    fn fresh(
        &mut self,
        hint: Option<String>,
        counters: &mut Counters,
        own: &mut Vec<Rc<str>>,
    ) -> Rc<str> {
        let Some(hint) = hint else {
            return post_increment(&mut counters.value).to_string().into();
        };
        let mut name: Rc<str> = hint.as_str().into();
        while !self.taken.insert(name.clone()) {
            name = format!("{hint}_{}", post_increment(&mut counters.conflict)).into();
        }
        own.push(name.clone());
        name
    }
}

fn post_increment(counter: &mut usize) -> usize {
    *counter += 1;
    *counter - 1
}

fn hints(ir: &Ir, op: Op) -> Vec<Option<String>> {
    let (def, count) = (ir.def(op), ir.results(op).len());
    if let Some(ResultNames(hint)) = def.interface() {
        return (0..count).map(|index| hint(ir, op, index)).collect();
    }
    let mut hints = vec![None; count];
    if def.results.len() > 1 {
        for (port, range) in def.results.iter().zip(ir.result_ranges(op).unwrap_or_default()) {
            if !range.is_empty() {
                hints[range.start] = Some(port.name.to_string());
            }
        }
    }
    hints
}
