//! Which blocks lie on every path to another, in regions of several blocks.

use crate::{Block, Ir, Region};
use rustc_hash::{FxHashMap, FxHashSet};

/// Works out each region's tree when it is first asked about.
#[derive(Default)]
pub(crate) struct Dominance(FxHashMap<Region, Tree>);

struct Tree {
    /// The reachable blocks in reverse post-order, where a dominator comes first.
    numbers: FxHashMap<Block, usize>,
    /// By number, each block's nearest dominator.
    parents: Vec<usize>,
}

impl Dominance {
    /// Whether every path from the entry to `block` passes through `gate`.
    pub(crate) fn holds(&mut self, ir: &Ir, gate: Block, block: Block) -> bool {
        let Some(region) = ir.block_region(block) else { return false };
        let tree = self.0.entry(region).or_insert_with(|| Tree::of(ir, region));
        match (tree.numbers.get(&gate), tree.numbers.get(&block)) {
            (_, None) | (Some(0), _) => true,
            (Some(&gate), Some(&block)) => tree.meet(gate, block) == gate,
            (None, _) => false,
        }
    }
}

fn successors(ir: &Ir, block: Block) -> &[Block] {
    ir.last(block).map_or(&[], |last| ir.successors(last))
}

fn reverse_post_order(ir: &Ir, region: Region) -> Vec<Block> {
    let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
    let mut pending: Vec<_> = ir.entry(region).map(|entry| (entry, false)).into_iter().collect();
    while let Some((block, is_leaving)) = pending.pop() {
        if is_leaving {
            order.push(block);
        } else if seen.insert(block) {
            pending.push((block, true));
            pending.extend(successors(ir, block).iter().map(|&next| (next, false)));
        }
    }
    order.reverse();
    order
}

impl Tree {
    fn of(ir: &Ir, region: Region) -> Tree {
        const UNSEEN: usize = usize::MAX;
        let order = reverse_post_order(ir, region);
        let numbers = order.iter().copied().zip(0..).collect();
        let mut tree = Tree { numbers, parents: vec![UNSEEN; order.len()] };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (from, &block) in order.iter().enumerate() {
                for to in successors(ir, block).iter().map(|next| tree.numbers[next]) {
                    let old = tree.parents[to];
                    let new = if old == UNSEEN { from } else { tree.meet(old, from) };
                    changed |= new != old;
                    tree.parents[to] = new;
                }
            }
        }
        tree
    }

    /// The nearest block that dominates both.
    fn meet(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            (a, b) = (self.parents[a.max(b)], a.min(b));
        }
        a
    }
}
