//! `quant-duplicate-shape-determining-constants`: XLA must know sizes and axes when it compiles. A
//! constant that other ops use too may end up outside the cluster, and so unknown.

use rustc_hash::FxHashSet;
use tfmill_ir::{Builder, Ir, Mapping, Op, Result};
use tfmill_rewrite::{Pass, Run};

pub static DUPLICATE_SHAPE_CONSTANTS: Pass = Pass::on_functions(
    "quant-duplicate-shape-determining-constants",
    "Gives each op its own copy of the constants that decide its shape",
    duplicate_all,
);

/// What TensorFlow calls the inputs of that kind, in whichever op.
#[rustfmt::skip]
const DECIDING: &[&str] = &[
    "axis", "begin", "block_shape", "concat_dim", "crops", "delta", "depth", "dim", "dimension", "dims",
    "end", "feature_group_count", "fft_length", "filter_sizes", "input_sizes", "k", "ksize",
    "lhs_dilation", "limit", "multiples", "num_samples", "num_segments", "padding", "paddings", "perm",
    "reduction_indices", "rhs_dilation", "shape", "size", "size_splits", "slice_sizes", "split_dim",
    "start", "strides", "window_dimensions", "window_strides",
];

/// The positions of those operands. After a list of tensors, they count from the end.
fn deciding_operands(ir: &Ir, op: Op) -> Vec<usize> {
    let Some(signature) = tfmill_tf::signature_of(ir, op) else { return Vec::new() };
    let (inputs, count) = (&signature.inputs, ir.operands(op).len());
    let position = |at: usize| match at == 0 {
        true => Some(0).filter(|_| count > 0),
        false => (count + at).checked_sub(inputs.len()),
    };
    (0..inputs.len())
        .filter(|&at| DECIDING.contains(&inputs[at].name))
        .filter_map(position)
        .collect()
}

fn duplicate_all(ir: &mut Ir, function: Op, run: &mut Run) -> Result {
    let mut seen = FxHashSet::default();
    for root in ir.descendants(function) {
        let mut pending: Vec<_> =
            deciding_operands(ir, root).into_iter().map(|at| (root, at)).collect();
        while let Some((op, index)) = pending.pop() {
            let value = ir.operands(op)[index];
            match ir.defining_op(value) {
                None => run.report(ir.warning(
                    op,
                    format!("has an argument for its operand {index}, which decides a shape"),
                )),
                // The sizes of a tensor are known whatever it holds.
                Some(origin)
                    if matches!(
                        ir.name(origin),
                        "tf.Rank" | "tf.Shape" | "tf.ShapeN" | "tf.Size"
                    ) => {}
                Some(origin) if ir.constant_attr(value).is_none() => {
                    let count = if seen.insert(origin) { ir.operands(origin).len() } else { 0 };
                    pending.extend((0..count).map(|at| (origin, at)));
                }
                Some(_) if ir.has_one_use(value) => {}
                Some(constant) => {
                    let copy =
                        Builder::after(ir, constant).insert_copy(constant, &mut Mapping::default());
                    ir.set_operand(op, index, ir.results(copy)[0]);
                }
            }
        }
    }
    Ok(())
}
