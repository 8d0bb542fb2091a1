//! Moving blocks of space into the batch and back, one axis at a time, so that neither the rank
//! nor open sizes matter.

use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};
use tfmill_tf::formulas;

pub static RULES: &[Rule] = formulas![
    "tf.SpaceToBatchND" => space_to_batch,
    "tf.BatchToSpaceND" => batch_to_space,
    "tf.SpaceToBatch" => |op| with_square_blocks(op, "tf.SpaceToBatchND"),
    "tf.BatchToSpace" => |op| with_square_blocks(op, "tf.BatchToSpaceND"),
];

fn with_square_blocks<'g>(op: Site<'g>, general: &'static str) -> Option<Expr<'g>> {
    let [x, margins] = op.inputs()?;
    Some(x.apply(general, &[op.graph.ints(&[op.get("block_size")?; 2]), margins]))
}

/// The input, the size of a block along each axis after the first, and margins for all axes.
fn operands(op: Site) -> Option<(Expr, Vec<i64>, Expr)> {
    let [x, blocks, margins] = op.inputs()?;
    let blocks = blocks.as_ints().filter(|blocks| blocks.iter().all(|&block| block > 0))?;
    let after = x.rank()?.checked_sub(blocks.len() + 1)? as i64;
    require!(margins.static_shape()? == [blocks.len() as i64, 2]);
    let margins = match margins.as_ints() {
        Some(known) => {
            let all = [vec![0; 2], known, vec![0; 2 * after as usize]].concat();
            op.graph.ints(&all).reshape(&[-1, 2])
        }
        None => margins.cast(Type::I32).pad(&[(1, after), (0, 0)], 0.0),
    };
    Some((x, blocks, margins))
}

fn divided(size: Size, divisor: i64) -> Size {
    match size {
        Size::Known(size) => Size::Known(size / divisor),
        Size::Computed(size) => Size::Computed(size.floor_div(divisor as f64)),
    }
}

fn space_to_batch(op: Site) -> Option<Expr> {
    let ((x, blocks, margins), graph) = (operands(op)?, op.graph);
    let mut x = x.apply("tf.Pad", &[margins]);
    let mut sizes = x.sizes()?;
    for (axis, &block) in (1..blocks.len() + 1).zip(&blocks).rev() {
        let [before, after] = [&sizes[..axis], &sizes[axis + 1..]].map(|it| graph.product(it));
        sizes[axis] = divided(sizes[axis], block);
        x = x
            .reshape_to(&[before, sizes[axis], Size::Known(block), after])
            .transpose(&[2, 0, 1, 3]);
        sizes[0] = graph.product(&[sizes[0], Size::Known(block)]);
    }
    Some(x.reshape_to(&sizes))
}

fn batch_to_space(op: Site) -> Option<Expr> {
    let ((mut x, blocks, margins), graph) = (operands(op)?, op.graph);
    let mut sizes = x.sizes()?;
    for (axis, block) in (1..).zip(blocks) {
        sizes[0] = divided(sizes[0], block);
        let [before, after] = [&sizes[..axis], &sizes[axis + 1..]].map(|it| graph.product(it));
        x = x
            .reshape_to(&[Size::Known(block), before, sizes[axis], after])
            .transpose(&[1, 2, 0, 3]);
        sizes[axis] = graph.product(&[sizes[axis], Size::Known(block)]);
    }
    let kept = graph.sizes(&sizes) - margins.sum(1);
    Some(x.reshape_to(&sizes).op("tf.Slice", &[margins.at(1, 0), kept]).emit_as(op.ty()))
}
