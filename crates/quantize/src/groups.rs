//! Disjoint sets of values.

use rustc_hash::FxHashMap;
use tfmill_ir::Value;

/// Each value points towards the root of its set.
#[derive(Default)]
pub struct Groups(FxHashMap<Value, Value>);

impl Groups {
    pub fn root(&mut self, value: Value) -> Value {
        let path: Vec<_> =
            std::iter::successors(Some(value), |it| self.0.get(it).copied()).collect();
        let (&root, below) = path.split_last().unwrap_or((&value, &[]));
        self.0.extend(below.iter().map(|&member| (member, root)));
        root
    }

    pub fn join(&mut self, mut members: impl Iterator<Item = Value>) {
        let Some(root) = members.next().map(|first| self.root(first)) else { return };
        for member in members {
            let own = self.root(member);
            self.0.extend((own != root).then_some((own, root)));
        }
    }
}
