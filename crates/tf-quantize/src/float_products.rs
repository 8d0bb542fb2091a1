//! `quant-multiply-integers-in-float`: for the interpreter, whose layers all compute in float.
//!
//! A float holds a sum to 24 bits, which is far finer than the next rounding to a byte.

use tfmill_ir::{Type, require};
use tfmill_rewrite::Pass;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub static MULTIPLY_IN_FLOAT: Pass = Pass::rules(
    "quant-multiply-integers-in-float",
    "Computes the layers that take bytes in float, which keeps 24 bits of their sums",
    &[formulas![
        "tf.BatchMatMulV2" | "tf.BatchMatMulV3" | "tf.Conv2D" | "tf.Conv3D" | "tf.DepthwiseConv2dNative"
        | "tf.Einsum" | "tf.MatMul" | "tf.XlaConvV2" | "tf.XlaDotV2" => |site| in_float(site, 0),
        "tf.Conv2DBackpropInput" => |site| in_float(site, 1),
    ]],
);

/// The two factors are the operands from `first` on.
fn in_float(site: Site, first: usize) -> Option<Expr> {
    let mut operands = site.operands();
    let factors = operands.get_mut(first..first + 2)?;
    require!(site.ty().element() == Type::I32 && factors.iter().all(|&it| is_from_bytes(it)));
    factors.iter_mut().for_each(|it| *it = it.cast(Type::F32));
    let sums = site.redo(site.name(), &operands).emit_as(site.ty().with_element(Type::F32));
    Some(sums.cast(Type::I32))
}

fn is_from_bytes<'g>(factor: Expr<'g>) -> bool {
    let steps = ["tf.Cast", "tf.Reshape", "tf.ReverseV2", "tf.Sub", "tf.Transpose"];
    let earlier = |it: &Expr<'g>| it.producer().filter(|it| steps.contains(&it.name()))?.operand(0);
    std::iter::successors(Some(factor), earlier).any(|it| it.element() == Type::I8)
}
