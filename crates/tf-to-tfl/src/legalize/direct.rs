//! The ops whose builtin takes the same operands in the same order. Where nothing else differs
//! either, the builtin says so itself, in `from_tf`.

use super::{like_root, narrow};
use tfmill_ir::{Attr, AttrDef, Name, Op, OpState, Value, View};
use tfmill_rewrite::Rewriter;
use tfmill_tfl::{self as tfl, ACTIVATION, Activation};

/// What must be done besides changing the name.
enum Step {
    /// The operand at this position becomes 32-bit.
    Narrow(usize),
    /// The attribute is kept as it is.
    Copy(Name),
    /// The integer attribute becomes 32-bit, under a second name.
    Int(Name, Name),
    /// This attribute counts the operands.
    Operands(Name),
    /// This attribute counts the results.
    Results(Name),
    /// All of the builtin's attributes are kept as they are. A fused activation is none.
    CopyAll,
    /// Only this value of a string attribute is supported.
    Only(Name, &'static str),
    /// The second operand has an entry for each axis between the first and the last.
    EverySpatialAxis,
}

use Step::*;

const REDUCTION: &[Step] = &[Narrow(1), Copy("keep_dims")];
const SEGMENTS: &[Step] = &[Narrow(1), Narrow(2)];
const BLOCKS: &[Step] = &[Only("data_format", "NHWC"), Int("block_size", "block_size")];
const BATCH_BLOCKS: &[Step] = &[EverySpatialAxis, Narrow(1), Narrow(2)];
const RESIZE: &[Step] = &[Copy("align_corners"), Copy("half_pixel_centers")];
const RANDOM: &[Step] = &[Narrow(0), Copy("seed"), Copy("seed2")];

fn builtin(name: &str) -> Option<(Name, &'static [Step])> {
    if let Some(builtin) = tfmill_tfl::from_tf(name) {
        return Some((builtin.name, &[CopyAll]));
    }
    Some(match name.strip_prefix("tf.")? {
        "All" => (tfl::ReduceAll::NAME, REDUCTION),
        "Any" => (tfl::ReduceAny::NAME, REDUCTION),
        "ArgMax" => (tfl::ArgMax::NAME, &[]),
        "ArgMin" => (tfl::ArgMin::NAME, &[]),
        "BatchToSpaceND" => (tfl::BatchToSpaceNd::NAME, BATCH_BLOCKS),
        "BroadcastArgs" => (tfl::BroadcastArgs::NAME, &[]),
        "BroadcastTo" => (tfl::BroadcastTo::NAME, &[]),
        "Cumsum" => (tfl::Cumsum::NAME, &[Narrow(1), Copy("exclusive"), Copy("reverse")]),
        "DepthToSpace" => (tfl::DepthToSpace::NAME, BLOCKS),
        "ExpandDims" => (tfl::ExpandDims::NAME, &[]),
        "Fill" => (tfl::Fill::NAME, &[]),
        "GatherNd" => (tfl::GatherNd::NAME, &[]),
        "LRN" => (
            tfl::LocalResponseNormalization::NAME,
            &[Int("depth_radius", "radius"), Copy("bias"), Copy("alpha"), Copy("beta")],
        ),
        "LogSoftmax" => (tfl::LogSoftmax::NAME, &[]),
        "MatrixDiag" => (tfl::MatrixDiag::NAME, &[]),
        "MatrixSetDiag" => (tfl::MatrixSetDiag::NAME, &[]),
        "Max" => (tfl::ReduceMax::NAME, REDUCTION),
        "Mean" => (tfl::Mean::NAME, REDUCTION),
        "Min" => (tfl::ReduceMin::NAME, REDUCTION),
        "Multinomial" => (tfl::Multinomial::NAME, &[Copy("seed"), Copy("seed2")]),
        "OneHot" => (tfl::OneHot::NAME, &[Int("axis", "axis")]),
        "Pack" => (tfl::Pack::NAME, &[Int("axis", "axis"), Operands("values_count")]),
        "Pad" => (tfl::Pad::NAME, &[]),
        "PadV2" => (tfl::PadV2::NAME, &[]),
        "Prod" => (tfl::ReduceProd::NAME, REDUCTION),
        "RandomStandardNormal" => (tfl::RandomStandardNormal::NAME, RANDOM),
        "RandomUniform" => (tfl::RandomUniform::NAME, RANDOM),
        "Range" => (tfl::Range::NAME, &[]),
        "Rank" => (tfl::RankOf::NAME, &[]),
        "Reshape" => (tfl::Reshape::NAME, &[Narrow(1)]),
        "ResizeBilinear" => (tfl::ResizeBilinear::NAME, RESIZE),
        "ResizeNearestNeighbor" => (tfl::ResizeNearestNeighbor::NAME, RESIZE),
        "ReverseSequence" => (
            tfl::ReverseSequence::NAME,
            &[Int("seq_dim", "seq_dim"), Int("batch_dim", "batch_dim")],
        ),
        "ReverseV2" => (tfl::ReverseV2::NAME, &[Narrow(1)]),
        "ScatterNd" => (tfl::ScatterNd::NAME, &[Narrow(0), Narrow(2)]),
        "SegmentSum" => (tfl::SegmentSum::NAME, &[Narrow(1)]),
        "Shape" => (tfl::Shape::NAME, &[]),
        "Slice" => (tfl::Slice::NAME, &[]),
        "SpaceToBatchND" => (tfl::SpaceToBatchNd::NAME, BATCH_BLOCKS),
        "SpaceToDepth" => (tfl::SpaceToDepth::NAME, BLOCKS),
        "SparseToDense" => (tfl::SparseToDense::NAME, &[]),
        "Split" => (tfl::Split::NAME, &[Results("num_splits")]),
        "SplitV" => (tfl::SplitV::NAME, &[Narrow(1), Results("num_splits")]),
        "Squeeze" => (tfl::Squeeze::NAME, &[Copy("squeeze_dims")]),
        "Sum" => (tfl::Sum::NAME, REDUCTION),
        "Tile" => (tfl::Tile::NAME, &[]),
        "TopKV2" => (tfl::TopKV2::NAME, &[Narrow(1)]),
        "Transpose" => (tfl::Transpose::NAME, &[Narrow(1)]),
        "Unique" => (tfl::Unique::NAME, &[]),
        "Unpack" => (tfl::Unpack::NAME, &[Int("axis", "axis"), Results("num")]),
        "UnsortedSegmentMax" => (tfl::UnsortedSegmentMax::NAME, SEGMENTS),
        "UnsortedSegmentMin" => (tfl::UnsortedSegmentMin::NAME, SEGMENTS),
        "UnsortedSegmentProd" => (tfl::UnsortedSegmentProd::NAME, SEGMENTS),
        "UnsortedSegmentSum" => (tfl::UnsortedSegmentSum::NAME, SEGMENTS),
        "Where" => (tfl::Where::NAME, &[]),
        "XlaDynamicUpdateSlice" => (tfl::DynamicUpdateSlice::NAME, &[]),
        _ => return None,
    })
}

pub(crate) fn name_of_builtin(name: &str) -> Option<Name> {
    builtin(name).map(|entry| entry.0)
}

pub(super) fn lower(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    lower_with(rw, op, rw.operands(op).to_vec())
}

/// The builtin for `op`, on other operands.
pub(super) fn lower_with(rw: &mut Rewriter, op: Op, operands: Vec<Value>) -> Option<Vec<Value>> {
    let (name, steps) = builtin(rw.name(op))?;
    tfmill_ir::require!(!compares_clashing_shapes(rw, op));
    let mut state = OpState::of(name, &operands);
    for step in steps {
        let (name, value): (Name, Attr) = match *step {
            Narrow(index) => {
                state.operands[index] = narrow(rw, *operands.get(index)?);
                continue;
            }
            Only(name, value) if rw.str_attr(op, name) == Some(value) => continue,
            Only(..) => return None,
            EverySpatialAxis => {
                let counts = rw.rank(*operands.first()?).zip(rw.ty(*operands.get(1)?).dim(0));
                tfmill_ir::require!(counts.is_none_or(|(rank, blocks)| rank as i64 == blocks + 2));
                continue;
            }
            CopyAll => {
                for &AttrDef { name, .. } in rw.lookup_def(state.name).attrs {
                    let unfused = (name == ACTIVATION).then(|| Activation::None.into());
                    state.attrs.set(name, unfused.or_else(|| rw.attr(op, name).cloned())?);
                }
                continue;
            }
            Copy(name) => (name, rw.attr(op, name)?.clone()),
            Int(from, to) => (to, rw.get::<i32>(op, from)?.into()),
            Operands(name) => (name, (operands.len() as i32).into()),
            Results(name) => (name, (rw.results(op).len() as i32).into()),
        };
        state.attrs.set(name, value);
    }
    like_root(rw, state)
}

/// A comparison can be told to answer "unequal" for shapes that do not broadcast; a builtin fails.
/// Python's `==` always asks for that, so only shapes that are known to clash count.
fn compares_clashing_shapes(rw: &Rewriter, op: Op) -> bool {
    let shapes = rw.inputs(op).and_then(|[x, y]| rw.shape(x).zip(rw.shape(y)));
    rw.get(op, "incompatible_shape_error") == Some(false)
        && shapes.is_some_and(|(x, y)| tfmill_kernels::shape::broadcast(x, y).is_err())
}
