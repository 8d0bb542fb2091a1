//! Ops that order elements.

use super::prelude::*;

pub static OPS: &[Op] = rows![
    "TopK" Compares(0..1) => top_k,
    "Unique" Compares(0..1) => unique,
];

/// Turns the order of numbers around, and back again. No integer overflows.
fn mirrored(x: Expr) -> Expr {
    if x.ty().is_float() { -x } else { (x.scalar(0.0) - x.scalar(1.0)) - x }
}

/// The first `count` along the last axis, and their `i32` positions. Equal ones keep their order.
fn first<'g>(x: Expr<'g>, count: Size<'g>, descends: bool) -> (Expr<'g>, Expr<'g>) {
    let keyed = |x| if descends { x } else { mirrored(x) };
    let mut shape = x.shape().unwrap_or_default().to_vec();
    shape.last_mut().into_iter().for_each(|last| *last = count.or_open());
    let types = [x.element(), Type::I32].map(|element| Type::tensor(&shape, element));
    let found = keyed(x).op("tf.TopKV2", &[x.graph.size(count)]).emit_all(&types);
    (keyed(found[0]), found[1])
}

fn top_k<'g>(node: &Node<'g>) -> Result<[Expr<'g>; 2]> {
    let x = node.input(0)?;
    let (axis, last) = (node.axis(x, -1)?, x.ranked()? - 1);
    let count = node.get("k")?.map_or_else(|| node.input(1), |count| Ok(node.graph.long(count)))?;
    let [count] = node.sizes(count, 0)?[..] else { bail!("its 'k' is not one number") };
    let (values, indices) = first(x.moved(axis, last), count, node.or("largest", true)?);
    Ok([values.moved(last, axis), indices.moved(last, axis).cast(Type::I64)])
}

/// The distinct elements or slices, where each is first found, which one each is, and their counts.
fn unique<'g>(node: &Node<'g>) -> Result<[Expr<'g>; 4]> {
    let (input, graph) = (node.input(0)?, node.graph);
    let axis = node.get("axis")?.map(|axis| input.axis(axis)).transpose()?;
    let (x, keys) = match axis {
        Some(axis) => (input, ranks(super::shaping::as_matrix(input.moved(axis, 0), 1)?)),
        None => (input.flat(), input.flat()),
    };
    let types = [Type::tensor(&[-1], keys.element()), keys.ty().with_element(Type::I32)];
    let found = keys.op("tf.Unique", &[]).emit_all(&types);
    let (count, mut groups) = (found[0].size(0), found[1]);
    if node.or("sorted", true)? {
        let order = first(found[0], count, false).1;
        groups = first(order, count, false).1.gather(groups, 0);
    }
    let by_group = |name, values: Expr<'g>| values.apply(name, &[groups, graph.size(count)]);
    let firsts = by_group("tf.UnsortedSegmentMin", graph.iota(keys.size(0)));
    let counts = by_group("tf.UnsortedSegmentSum", graph.int(1).broadcast_to(&[keys.size(0)]));
    let [long_firsts, groups, counts] = [firsts, groups, counts].map(|it| it.cast(Type::I64));
    Ok([x.gather(firsts, axis.unwrap_or(0)), long_firsts, groups, counts])
}

/// For each row of a matrix, how many come before it in a dictionary.
fn ranks(rows: Expr) -> Expr {
    let (a, b) = (rows.expand_dims(1), rows.expand_dims(0));
    let first_difference = a.not_equal(b).cast(Type::I32).arg_max(2).expand_dims(2);
    let decides = first_difference.equal(rows.graph.iota(rows.size(1)));
    (a.greater(b) & decides).cast(Type::I32).across("tf.Sum", &[1, 2])
}
