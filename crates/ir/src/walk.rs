//! Walks over nested ops.

use crate::{Block, Ir, Op, Region, Value};
use rustc_hash::FxHashSet;

/// Whether an op is visited before or after the ops it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Pre,
    Post,
}

/// How a walk goes on after visiting an op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visit {
    Advance,
    /// Leaves out the ops nested in this one. In post-order they have been seen already.
    Skip,
    Interrupt,
}

impl Ir {
    /// The ops directly inside the regions of `op`.
    pub fn children(&self, op: Op) -> impl Iterator<Item = Op> {
        let blocks = self.regions(op).iter().flat_map(|&region| self.blocks(region));
        blocks.flat_map(|&block| self.ops(block))
    }

    /// `op`, its parent, and so on up to the module.
    pub fn ancestors(&self, op: Op) -> impl Iterator<Item = Op> {
        std::iter::successors(Some(op), |&op| self.parent(op))
    }

    /// Whether `inner` is `outer` or is nested in it.
    pub fn contains(&self, outer: Op, inner: Op) -> bool {
        self.ancestors(inner).any(|op| op == outer)
    }

    /// The op of `block` that is `op` or holds it.
    pub fn ancestor_in(&self, block: Block, op: Op) -> Option<Op> {
        self.ancestors(op).find(|&op| self.block(op) == Some(block))
    }

    /// Visits `root` and all that it holds. Returns `false` if interrupted.
    pub fn walk(&self, root: Op, order: Order, visit: &mut dyn FnMut(Op) -> Visit) -> bool {
        if order == Order::Pre {
            match visit(root) {
                Visit::Advance => {}
                stop => return stop == Visit::Skip,
            }
        }
        (self.regions(root).is_empty() || self.children(root).all(|op| self.walk(op, order, visit)))
            && (order == Order::Pre || visit(root) != Visit::Interrupt)
    }

    /// The ops nested in `root`, parents first. A snapshot, so the IR may change meanwhile; ask
    /// [`Ir::is_erased`] if it does.
    pub fn descendants(&self, root: Op) -> Vec<Op> {
        self.collect(root, Order::Pre)
    }

    /// As [`Ir::descendants`], with parents last.
    pub fn descendants_post_order(&self, root: Op) -> Vec<Op> {
        self.collect(root, Order::Post)
    }

    /// The ops nested in `root` that are called `name`, parents first.
    pub fn find_all(&self, root: Op, name: &str) -> Vec<Op> {
        self.descendants(root).into_iter().filter(|&op| self.is(op, name)).collect()
    }

    fn collect(&self, root: Op, order: Order) -> Vec<Op> {
        let mut ops = Vec::new();
        self.walk(root, order, &mut |op| {
            if op != root {
                ops.push(op);
            }
            Visit::Advance
        });
        ops
    }

    /// Whether `value` is defined in `region`, at any depth.
    pub fn is_defined_in(&self, value: Value, region: Region) -> bool {
        let outer = |&block: &Block| self.block(self.block_owner(block)?);
        std::iter::successors(self.defining_block(value), outer)
            .any(|block| self.block_region(block) == Some(region))
    }

    /// The values that `regions` use and do not define, in the order of their first use.
    pub fn captures(&self, regions: &[Region]) -> Vec<Value> {
        let mut seen = FxHashSet::default();
        let mut captured = Vec::new();
        for &region in regions {
            for op in self.blocks(region).iter().flat_map(|&block| self.ops(block)) {
                self.walk(op, Order::Post, &mut |op| {
                    let operands = self.operands(op).iter().copied();
                    let outside = operands.filter(|&value| !self.is_defined_in(value, region));
                    captured.extend(outside.filter(|&value| seen.insert(value)));
                    Visit::Advance
                });
            }
        }
        captured
    }
}
