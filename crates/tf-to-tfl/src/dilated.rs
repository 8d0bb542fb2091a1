//! `tfl-identify-dilated-conv`: TensorFlow spells a dilated convolution as a plain one between
//! `SpaceToBatchND` and `BatchToSpaceND`. This puts it back together.

use crate::legalize::window::Window;
use tfmill_ir::{Ir, Op, Query, Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Greedy, Pass, Rewriter, rules};
use tfmill_tfl::Padding;

pub static IDENTIFY_DILATED_CONV: Pass = Pass::on_any_op(
    "tfl-identify-dilated-conv",
    "Turns a convolution between SpaceToBatchND and BatchToSpaceND into a dilated one",
    |ir, root, _| Greedy::new(&[rules!["tf.BatchToSpaceND" => dilate]]).run(ir, root),
);

/// The ops between the two rearrangements, each the only user of the one before.
struct Chain {
    to_batch: Op,
    /// A one-dimensional convolution gains an axis on the way in, and loses it on the way out.
    expand: Option<Op>,
    conv: Op,
    squeeze: Option<Op>,
    bias: Option<Op>,
}

impl Chain {
    fn ending_in(ir: &Ir, mut value: Value) -> Option<Chain> {
        let mut step = |names: &[&str]| {
            let op = ir.defining_op(value).filter(|&op| names.contains(&ir.name(op)))?;
            // Several convolutions may share one rearranged input.
            require!(ir.has_one_use(value) || ir.is(op, "tf.SpaceToBatchND"));
            value = ir.operand(op, 0)?;
            Some(op)
        };
        let (bias, squeeze) = (step(&["tf.BiasAdd"]), step(&["tf.Squeeze"]));
        let conv = step(&["tf.Conv2D", "tf.Conv3D", "tf.DepthwiseConv2dNative"])?;
        let (expand, to_batch) = (step(&["tf.ExpandDims"]), step(&["tf.SpaceToBatchND"])?);
        Some(Chain { to_batch, expand, conv, squeeze, bias })
    }

    /// The axes of the convolution's input that the first `count` spatial axes of the chain's become.
    fn blocked_axes(&self, ir: &Ir, rank: usize, count: usize) -> Option<Vec<usize>> {
        let added = match (self.expand, self.squeeze) {
            (None, None) => rank,
            (Some(expand), Some(squeeze)) => {
                let added = shape::axis(ir.const_int(ir.operand(expand, 1)?)?, rank).ok()?;
                require!(
                    shape::axes(&ir.get::<Vec<i64>>(squeeze, "squeeze_dims")?, rank).ok()?
                        == [added]
                );
                added
            }
            _ => return None,
        };
        // A bias varies along the last axis, which must then be the channels.
        require!(
            added != 0
                && self
                    .bias
                    .is_none_or(|bias| added != rank - 1
                        && ir.str_attr(bias, "data_format") == Some("NHWC"))
        );
        let axes: Vec<usize> = (1..rank - 1).filter(|&axis| axis != added).take(count).collect();
        (axes.len() == count).then_some(axes)
    }
}

/// The input of a `Pad` that adds nothing and has one user, or else `value`.
fn unpadded(ir: &Ir, value: Value) -> Value {
    let pad = ir.defined_by(value, "tf.Pad").filter(|_| ir.has_one_use(value));
    match pad.and_then(|pad| ir.inputs(pad)) {
        Some([input, margins]) if ir.const_splat(margins) == Some(0.0) => input,
        _ => value,
    }
}

fn dilate(rw: &mut Rewriter, to_space: Op) -> Option<()> {
    let [last, blocks, crops] = rw.inputs(to_space)?;
    let last = unpadded(rw, last);
    let chain = Chain::ending_in(rw, last)?;
    let [input, same_blocks, paddings] = rw.inputs(chain.to_batch)?;
    let (blocks, paddings, crops) =
        (rw.const_ints(blocks)?, rw.const_ints(paddings)?, rw.const_ints(crops)?);
    let window = Window::of(rw, chain.conv)?;
    require!(
        rw.const_ints(same_blocks)? == blocks
            && paddings.len() == 2 * blocks.len()
            && crops.len() == paddings.len()
    );
    require!(
        !window.channels_first && !window.is_dilated() && window.strides.iter().all(|&it| it == 1)
    );
    require!(window.padding == Padding::Valid && window.margins.is_empty());

    let rank = window.strides.len() + 2;
    let (mut dilations, mut margins) = (vec![1i64; rank], vec![0i64; 2 * rank]);
    for (index, axis) in chain.blocked_axes(rw, rank, blocks.len())?.into_iter().enumerate() {
        dilations[axis] = blocks[index];
        for side in 0..2 {
            let margin = paddings[2 * index + side].checked_sub(crops[2 * index + side]);
            margins[2 * axis + side] = margin.filter(|&margin| margin >= 0)?;
        }
    }
    let filter = rw.ty(rw.operand(chain.conv, 1)?);
    let is_centred = |axis: usize| {
        let reach = filter.dim(axis as i64 - 1).map(|size| shape::mul(size - 1, dilations[axis]));
        reach.is_some_and(|reach| margins[2 * axis..][..2] == [reach / 2, reach - reach / 2])
    };
    if margins.iter().any(|&margin| margin != 0) {
        let is_same = (1..rank - 1).all(is_centred);
        require!(is_same || !rw.is(chain.conv, "tf.Conv3D"));
        rw.set_attr(chain.conv, "padding", if is_same { "SAME" } else { "EXPLICIT" });
        if !is_same {
            rw.set_attr(chain.conv, "explicit_paddings", margins);
        }
    }
    rw.set_attr(chain.conv, "dilations", dilations);
    rw.set_operand(chain.expand.unwrap_or(chain.conv), 0, input);
    for op in [chain.expand, Some(chain.conv), chain.squeeze, chain.bias].into_iter().flatten() {
        let (result, inferred) = (rw.results(op)[0], Query::new(rw, op).infer());
        let unknown = tfmill_ir::Type::unranked(rw.element(result));
        rw.set_type(result, inferred.map_or(unknown, |types| types[0]));
    }
    let ty = rw.root_type();
    rw.set_type(last, ty);
    rw.replace(to_space, &[last]);
    Some(())
}
