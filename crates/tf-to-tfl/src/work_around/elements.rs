//! Computing in a wider element type, for which there is a kernel.

use tfmill_ir::{Op, OpState, Traits, Type, Value, View, require};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl as tfl;

pub(crate) static RULES: &[Rule] = rules![
    // The results are exact, or wrap around as they would have.
    "tf.Abs" | "tf.Add" | "tf.AddN" | "tf.AddV2" | "tf.ArgMax" | "tf.ArgMin" | "tf.BatchToSpaceND"
        | "tf.BroadcastTo" | "tf.ConcatV2" | "tf.Cumsum" | "tf.DepthToSpace" | "tf.Div" | "tf.Equal"
        | "tf.Fill" | "tf.FloorDiv" | "tf.FloorMod" | "tf.Gather" | "tf.GatherNd" | "tf.GatherV2"
        | "tf.Greater" | "tf.GreaterEqual" | "tf.Less" | "tf.LessEqual" | "tf.MatrixDiag"
        | "tf.MatrixSetDiag" | "tf.Max" | "tf.Maximum" | "tf.Mean" | "tf.Min" | "tf.Minimum" | "tf.MirrorPad"
        | "tf.Mul" | "tf.Neg" | "tf.NotEqual" | "tf.OneHot" | "tf.Pad" | "tf.PadV2"
        | "tf.Pow" | "tf.Prod" | "tf.ReverseSequence" | "tf.ReverseV2" | "tf.ScatterNd"
        | "tf.SegmentSum" | "tf.Select" | "tf.SelectV2" | "tf.Sign" | "tf.Slice"
        | "tf.SpaceToBatchND" | "tf.SpaceToDepth" | "tf.Split" | "tf.SplitV" | "tf.Square"
        | "tf.SquaredDifference" | "tf.StridedSlice" | "tf.Sub" | "tf.Sum" | "tf.Tile" | "tf.TopKV2"
        | "tf.Transpose" | "tf.Unique" | "tf.Unpack" | "tf.Where" | "tf.XlaDynamicUpdateSlice"
        | "tf.ZerosLike"
        => wider_integers,
    "tf.MaxPool" | "tf.ResizeNearestNeighbor" => |rw, op| widen(rw, op, SHORT_INTEGERS, Type::F32),
    "tf.ResizeBilinear" => resize_floats,
    _ => half_floats,
];

/// These kernels take every byte for a quantized number, and abort if it has no scale.
pub(super) static FAULTS: &[Rule] = rules![
    "tf.Equal" | "tf.NotEqual" | "tf.Less" | "tf.LessEqual" | "tf.Greater" | "tf.GreaterEqual" | "tf.Mean"
        => |rw, op| widen(rw, op, &[Type::I8, Type::U8], Type::I32),
    // Older kernels lack it.
    "tf.ScatterNd" => |rw, op| widen(rw, op, &[Type::BOOL], Type::I32),
];

const SHORT_INTEGERS: &[Type] = &[Type::BOOL, Type::I8, Type::U8, Type::I16, Type::U16];

fn wider_integers(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    widen(rw, op, SHORT_INTEGERS, Type::I32).or_else(|| widen(rw, op, &[Type::U32], Type::I64))
}

/// Its result is float32 whatever its input is.
fn resize_floats(rw: &mut Rewriter, op: Op) -> Option<()> {
    let input = rw.operand(op, 0).filter(|&input| rw.ty(input).is_int())?;
    let input = cast(rw, input, Type::F32);
    rw.set_operand(op, 0, input);
    Some(())
}

/// The kernels for 16-bit floats are few, and mostly widen anyway.
fn half_floats(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    require!(rw.dialect_name(op) == "tf" && rw.has(op, Traits::PURE) && rw.regions(op).is_empty());
    require!(!rw.is(op, "tf.Cast") && !rw.is(op, "tf.Bitcast") && !rw.has(op, Traits::TERMINATOR));
    require!(
        rw.symbol_uses(op).is_empty() && rw.operand_types(op).iter().all(|ty| ty.dtype().is_some())
    );
    require!(rw.result_types(op).iter().all(|ty| ty.dtype().is_some()));
    widen(rw, op, &[Type::F16, Type::BF16], Type::F32)
}

/// Repeats `op` with `wide` in place of the `narrow` types, and casts its results back.
fn widen(rw: &mut Rewriter, op: Op, narrow: &[Type], wide: Type) -> Option<Vec<Value>> {
    let is_select = rw.name(op).starts_with("tf.Select");
    let mut state =
        OpState::of(rw.name(op), rw.operands(op)).attrs(rw.attrs(op).filtered(|name| name != "T"));
    for operand in state.operands.iter_mut().skip(is_select.into()) {
        if narrow.contains(&rw.element(*operand)) {
            *operand = cast(rw, *operand, wide);
        }
    }
    require!(state.operands != rw.operands(op));
    let compares = ["Equal", "Less", "Greater"].iter().any(|part| rw.name(op).contains(part));
    let types = rw.result_types(op);
    let widened = |ty: &Type| {
        if narrow.contains(&ty.element()) && !compares { ty.with_element(wide) } else { *ty }
    };
    let copy = rw.build(state.results(&types.iter().map(widened).collect::<Vec<_>>()));
    Some(
        rw.results(copy)
            .to_vec()
            .into_iter()
            .zip(types)
            .map(|(value, ty)| cast(rw, value, ty.element()))
            .collect(),
    )
}

fn cast(rw: &mut Rewriter, value: Value, element: Type) -> Value {
    let producer =
        rw.defining_op(value).filter(|&op| rw.is(op, "tf.Cast") || rw.is(op, tfl::Cast::NAME));
    match producer.and_then(|cast| rw.operand(cast, 0)) {
        _ if rw.element(value) == element => value,
        // Between two ops that both compute in float32, rounding would only lose precision.
        Some(source)
            if rw.element(source) == element && rw.ty(value).is_float() && element == Type::F32 =>
        {
            source
        }
        _ => rw.emit_as(rw.ty(value).with_element(element), OpState::of("tf.Cast", &[value])),
    }
}
