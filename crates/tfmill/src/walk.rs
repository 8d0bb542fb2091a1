//! Looking at the ops of a module.

use crate::Module;
use tfmill_ir::Ir;

/// Whether an op is visited before or after the ops that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Before.
    Pre,
    /// After.
    Post,
}

/// How a walk goes on after visiting an op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visit {
    /// To the next op.
    Advance,
    /// Past the ops nested in this one. In post-order they have been seen already.
    Skip,
    /// Not at all.
    Interrupt,
}

/// One op of a [`Module`]. Types and attributes are given in MLIR's syntax.
#[derive(Clone, Copy)]
pub struct Op<'a> {
    ir: &'a Ir,
    op: tfmill_ir::Op,
}

impl<'a> Op<'a> {
    /// Such as `tf.Conv2D`.
    pub fn name(self) -> &'a str {
        self.ir.name(self.op)
    }

    /// The graph node that the op came from.
    pub fn node(self) -> Option<&'a str> {
        self.ir.loc(self.op).node_name()
    }

    /// The value of an attribute, or its default.
    pub fn attribute(self, name: &str) -> Option<String> {
        self.ir.attr(self.op, name).map(ToString::to_string)
    }

    /// The type of each operand.
    pub fn operand_types(self) -> Vec<String> {
        self.ir.operand_types(self.op).iter().map(ToString::to_string).collect()
    }

    /// The type of each result.
    pub fn result_types(self) -> Vec<String> {
        self.ir.result_types(self.op).iter().map(ToString::to_string).collect()
    }

    /// The op whose region holds this one.
    pub fn parent(self) -> Option<Op<'a>> {
        Some(Op { op: self.ir.parent(self.op)?, ..self })
    }
}

impl Module {
    /// Visits the module and every op in it. Returns `false` if the walk was interrupted.
    pub fn walk<'a>(&'a self, order: Order, mut visit: impl FnMut(Op<'a>) -> Visit) -> bool {
        let order =
            if order == Order::Pre { tfmill_ir::Order::Pre } else { tfmill_ir::Order::Post };
        self.ir.walk(self.ir.module(), order, &mut |op| match visit(Op { ir: &self.ir, op }) {
            Visit::Advance => tfmill_ir::Visit::Advance,
            Visit::Skip => tfmill_ir::Visit::Skip,
            Visit::Interrupt => tfmill_ir::Visit::Interrupt,
        })
    }
}
