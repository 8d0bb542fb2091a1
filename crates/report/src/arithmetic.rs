//! The multiply-adds of convolutions, matrix products and recurrent layers.

use tfmill_hlo::dimensions::{Convolution, Dot, pick};
use tfmill_ir::{Ir, Op};
use tfmill_tfl::cost::{self, volume};

/// Zero for any other op, and `None` if a rank that it depends on is not known.
pub fn multiply_adds(ir: &Ir, op: Op) -> Option<u64> {
    let operand = |index| ir.shape(ir.operand(op, index)?);
    let result = || ir.shape(ir.result(op)?);
    let from_end =
        |index, back: usize| operand(index)?.iter().rev().nth(back).map(|it| volume(&[*it]));
    let but_last = |index| Some(volume(operand(index)?.split_last()?.1));
    // The elements of one tensor, and how many products each of them takes part in.
    let (elements, products) = match tfmill_hlo::mnemonic(ir, op) {
        "tf.Conv2D" | "tf.Conv3D" | "tf._FusedConv2D" => (result()?, but_last(1)?),
        "tf.DepthwiseConv2dNative" => (result()?, volume(operand(1)?.get(..2)?)),
        "tf.Conv2DBackpropInput" | "tf.Conv3DBackpropInputV2" => (operand(2)?, but_last(1)?),
        "tf.BatchMatMul" | "tf.BatchMatMulV2" | "tf.BatchMatMulV3" | "tf.MatMul"
        | "tf._FusedMatMul" | "dot" => {
            let is_transposed = ir.flag(op, "adj_x") || ir.flag(op, "transpose_a");
            (result()?, from_end(0, is_transposed.into())?)
        }
        "tf.Einsum" if ir.operands(op).len() == 2 => {
            (result()?, summed_by_einsum(ir.str_attr(op, "equation")?, operand(0)?)?)
        }
        "convolution" | "dynamic_conv" => {
            let kernel = pick(operand(1)?, &Convolution::of(ir, op)?.kernel)?;
            (result()?, volume(kernel.split_last()?.1))
        }
        "dot_general" => {
            (result()?, volume(&pick(operand(0)?, &Dot::of(ir, op)?.lhs_contracting_dimensions)?))
        }
        _ => return cost::multiply_adds(ir, op),
    };
    Some(volume(elements).saturating_mul(products))
}

/// The number of terms in each sum: the sizes of the first operand that the result lacks.
fn summed_by_einsum(equation: &str, sizes: &[i64]) -> Option<u64> {
    let (inputs, output) = equation.split_once("->")?;
    let labels = inputs.split(',').next()?.trim();
    let (head, tail) = labels.split_once("...").unwrap_or((labels, ""));
    let labelled = head.chars().zip(sizes).chain(tail.chars().rev().zip(sizes.iter().rev()));
    let summed = labelled.filter(|(label, _)| !output.contains(*label));
    Some(volume(&summed.map(|(_, &size)| size).collect::<Vec<_>>()))
}
