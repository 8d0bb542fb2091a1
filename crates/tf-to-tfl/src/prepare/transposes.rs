//! Merging transposes, as TensorFlow's pass does. A conversion leaves that to `tfl-layout`.

use tfmill_ir::require;
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub(super) static RULES: &[Rule] = formulas!["tf.Transpose" | "tf.Reshape" => round_afterwards, "tf.Transpose" => merge_transposes, "tf.Reshape" => reshape_into_transpose];

/// The input and the order of the transpose that gives `x`.
fn transposed(x: Expr) -> Option<(Expr, Vec<usize>)> {
    let [input, order] = x.made_by("tf.Transpose")?;
    let order = order.as_ints()?;
    Some((input, shape::permutation(&order, order.len()).ok()?))
}

fn transpose<'g>(input: Expr<'g>, order: impl Iterator<Item = usize>) -> Expr<'g> {
    let order = tfmill_ir::Tensor::vector(order.map(|axis| axis as i32).collect());
    input.apply("tf.Transpose", &[input.graph.constant_in("arith", order)])
}

/// Rearranges before a round trip through integers, where the op can fold into weights.
fn round_afterwards(site: Site) -> Option<Expr> {
    let [rounded, how] = site.inputs()?;
    let [stored] = rounded.made_by("tfl.dequantize").filter(|_| rounded.has_one_use())?;
    let [real] = stored.made_by("tfl.quantize").filter(|_| stored.has_one_use())?;
    require!(stored.ty().quant()?.axis().is_none() && real.ty().is_float());
    let qtype = site.ty().with_element(stored.element());
    let moved = site.copy(&[real, how]).emit_as(site.ty().with_element(real.element()));
    let stored = moved.op("tfl.quantize", &[]).attr("qtype", qtype).emit_as(qtype);
    Some(stored.op("tfl.dequantize", &[]).emit_as(site.ty()))
}

fn merge_transposes(site: Site) -> Option<Expr> {
    let (middle, outer) = transposed(site.results()[0])?;
    let (input, inner) = transposed(middle).filter(|(_, inner)| inner.len() == outer.len())?;
    Some(transpose(input, outer.into_iter().map(|axis| inner[axis])))
}

/// A reshape that only moves axes of size 1 is itself a transpose.
fn reshape_into_transpose(site: Site) -> Option<Expr> {
    let [middle, _] = site.inputs()?;
    let (input, order) = transposed(middle).filter(|_| middle.has_one_use())?;
    let (before, after) = (middle.static_shape()?, site.results()[0].static_shape()?);
    let long_axes =
        |sizes: &[i64]| sizes.iter().copied().filter(|&size| size != 1).collect::<Vec<_>>();
    require!(
        before.len() == after.len()
            && before.len() == order.len()
            && long_axes(before) == long_axes(after)
    );
    let sources =
        |is_unit: bool| order.iter().zip(before).filter(move |(_, size)| (**size == 1) == is_unit);
    let (mut units, mut others) = (sources(true), sources(false));
    let merged =
        after.iter().filter_map(|&size| if size == 1 { units.next() } else { others.next() });
    Some(transpose(input, merged.map(|(&axis, _)| axis)))
}
