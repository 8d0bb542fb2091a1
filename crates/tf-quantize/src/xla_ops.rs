//! `quant-convert-tf-xla-op-to-tf-op`: XLA's own ops as the ones that TensorFlow's kernels run, and
//! that lifting knows.

use tfmill_ir::{Tensor, Type, require};
use tfmill_rewrite::Pass;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;
use tfmill_tf::xla::{DotDimensions, GatherDimensions, dimension_numbers};

pub static CONVERT_XLA_OPS: Pass = Pass::rules(
    "quant-convert-tf-xla-op-to-tf-op",
    "Writes XlaDotV2 as Einsum, and an XlaGather of one slice as Slice",
    &[formulas!["tf.XlaDot" | "tf.XlaDotV2" => dot_as_einsum, "tf.XlaGather" => gather_as_slice]],
);

fn dot_as_einsum(dot: Site) -> Option<Expr> {
    let ([lhs, rhs], element) = (dot.inputs()?, dot.ty().element());
    let axes: DotDimensions = dot.read(dimension_numbers)?;
    require!(lhs.element() == element && rhs.element() == element);
    let mut letters = ('a'..='z').chain('A'..='Z');
    let left: Vec<char> = (0..lhs.rank()?).map(|_| letters.next()).collect::<Option<_>>()?;
    let of_left = |axis: &i64| left.get(usize::try_from(*axis).ok()?).copied();
    let shared_left = [&axes.lhs_batch[..], &axes.lhs_contracting].concat();
    let shared_right = [&axes.rhs_batch[..], &axes.rhs_contracting].concat();
    let letter = |axis: i64| match shared_right.iter().position(|&it| it == axis) {
        Some(at) => of_left(shared_left.get(at)?),
        None => letters.next(),
    };
    let right: Vec<char> = (0..rhs.rank()? as i64).map(letter).collect::<Option<_>>()?;
    let mut output: String = axes.lhs_batch.iter().map(of_left).collect::<Option<_>>()?;
    output.extend(left.iter().filter(|it| !right.contains(it)));
    output.extend(right.iter().filter(|it| !left.contains(it)));
    let equation = format!("{},{}->{output}", String::from_iter(left), String::from_iter(right));
    Some(lhs.op("tf.Einsum", &[rhs]).attr("equation", equation).emit_as(dot.ty()))
}

/// A slice that is out of range is moved back into it, as XLA does.
fn gather_as_slice(gather: Site) -> Option<Expr> {
    let ([operand, start, sizes], graph) = (gather.inputs()?, gather.graph);
    let axes: GatherDimensions = gather.read(dimension_numbers)?;
    require!(
        start.rank()? == 1 && axes.index_vector_dim == 0 && axes.operand_batching_dims.is_empty()
    );
    let (rank, count) = (operand.rank()?, axes.start_index_map.len());
    let zeros = graph.longs(&vec![0; rank]);
    let places = graph.constant(Tensor::from_vec(&[count, 1], axes.start_index_map.clone()));
    let wanted = zeros.apply("tf.TensorScatterUpdate", &[places, start.cast(Type::I64)]);
    let sizes = sizes.cast(Type::I64);
    let begin = wanted.min(operand.measure(Type::I64) - sizes).max(0.0);
    let kept: Vec<i64> =
        (0..rank as i64).filter(|it| !axes.collapsed_slice_dims.contains(it)).collect();
    let shape = sizes.gather(graph.longs(&kept), 0);
    Some(operand.apply("tf.Slice", &[begin, sizes]).op("tf.Reshape", &[shape]).emit_as(gather.ty()))
}
