//! Functions of two or three elements, whose operands broadcast.

use super::prelude::*;
use Family::Elementwise;

const ORDERED: Elements = F32 | INDEX | Q8;
const BITS: Elements = I8 | U8 | I16 | U16 | I32 | U32;
const SELECTABLE: Elements = F32 | BOOL | I8 | I16 | INDEX | U32 | QUANTIZED;
const EXTREME_VERSIONS: &[Version] =
    &[on(4, "2.3", INT16), when(3, "2.3", BROADCASTS_PAST_4D), INT8_IS_2];
const WIDE_ADDITION: IntegerLimit =
    For(QI16, &[Gain(Addition, 0.0, power(14)), Demands(rules::shifts_one_operand)]);
/// Comparisons round to multiples of 1/256, which here is four steps at most.
const COMPARED: IntegerLimit = Scale(power(-10), 1.0);
const NO_WIDE_KERNEL: IntegerLimit = For(QI16, &[Demands(rules::has_no_wide_kernel)]);

/// Older kernels abort on an operand whose steps are one or more.
const COARSE_COMPARISON: Since = since(
    "2.9",
    Holds(|ir, op| {
        let grids =
            ir.operands(op).iter().filter_map(|&it| ir.ty(it).quant()).flat_map(|it| it.grids());
        grids.into_iter().any(|(scale, _)| scale >= 1.0)
    }),
);

tfl_ops! {
    "tfl.add" Add(lhs, rhs) -> (output) { fused_activation_function: Activation => 0 }
    [traits: COMMUTATIVE, infer: infer::broadcast, eval: |q| eval::binary(q, Binary::Add),
     fold: |ir, op| fold::neutral(ir, op, 0.0)]
    [builtin: (0, "1.5"), options: 11, family: Elementwise, requires: &[Broadcasts],
     takes: &[F32 | F16 | I16 | INDEX | QUANTIZED], limits: &[Alike(0, 1), Like(0), BroadcastRank(6)],
     versions: &[
        on(6, "2.23", F16), on(5, "2.13", I16), on(4, "2.6", I64), int16_is_3("2.4"), INT8_IS_2,
     ],
     quant: Role::Rescales, implied: POWER_OF_TWO_PATH,
     integer_limits: &[For(Q8, &[Reach(Addition, NARROWED)]), WIDE_ADDITION],
     since: &[
        since("2.18", All(&[Operand(0, I16), RankAbove(0, 6)])),
        since("2.13", BROADCASTS_SLOWLY_PAST_4D),
     ],
     from_tf: &["tf.Add", "tf.AddV2"], cost: Cost::PerResult(1), is: &[Property::Activates]]
    [syntax::SHORT];

    "tfl.sub" Sub(lhs, rhs) -> (output) { fused_activation_function: Activation => 0 }
    [traits: PURE, infer: infer::broadcast, eval: |q| eval::binary(q, Binary::Sub),
     fold: |ir, op| fold::neutral(ir, op, 0.0)]
    [builtin: (41, "1.6"), options: 28, family: Elementwise, requires: &[Broadcasts, Alike(0, 1)],
     takes: &[F32 | INDEX | QUANTIZED], limits: &[BroadcastRank(6)],
     versions: &[
        on(5, "2.4", INT16), on(4, "2.4", I64), when(3, "2.3", BROADCASTS_PAST_4D), INT8_IS_2,
     ],
     quant: Role::Rescales, implied: POWER_OF_TWO_PATH,
     integer_limits: &[For(Q8, &[Gain(Addition, 0.0, power(19))]), WIDE_ADDITION],
     since: &[
        since("2.18", Holds(broadcasts_past::<5>)),
        since("2.8", All(&[Operand(0, QUANTIZED), Holds(broadcasts_past::<4>)])),
     ],
     from_tf: &["tf.Sub"], cost: Cost::PerResult(1), is: &[Property::Activates]]
    [syntax::SHORT];

    "tfl.mul" Mul(lhs, rhs) -> (output) { fused_activation_function: Activation => 0 }
    [traits: COMMUTATIVE, infer: infer::broadcast, eval: |q| eval::binary(q, Binary::Mul),
     fold: fold::mul]
    [builtin: (18, "1.5"), options: 21, family: Elementwise, requires: &[Broadcasts, Alike(0, 1)],
     takes: &[F32 | F16 | I16 | INDEX | U32 | C64 | QUANTIZED],
     limits: &[BroadcastRank(6), Check(verify::keeps_signedness)],
     versions: &[
        on(8, "2.23", F16),
        on(7, "2.13", I16 | U32),
        on(6, "2.11", C64),
        on(5, "2.6", I64),
        on(4, "2.3", QI16),
        when(3, "1.15", Holds(product_is_scaled_up)),
        INT8_IS_2,
     ],
     quant: Role::Rescales,
     integer_limits: &[
        Converts,
        Accumulates(Product, 32),
        For(Q8, &[Reach(Product, NARROWED)]),
        For(QI16, &[Reach(Product, SHIFTED * 2.0)]),
     ],
     since: &[since("2.18", BROADCASTS_SLOWLY_PAST_4D)], from_tf: &["tf.Mul"],
     cost: Cost::PerResult(1), is: &[Property::Activates]]
    [syntax::SHORT];

    /// Integers divide towards zero.
    "tfl.div" Div(lhs, rhs) -> (output) { fused_activation_function: Activation => 0 }
    [traits: PURE, infer: infer::broadcast, eval: |q| eval::binary(q, Binary::Div),
     fold: |ir, op| fold::neutral(ir, op, 1.0)]
    [builtin: (42, "1.6"), options: 29, family: Elementwise, requires: &[Broadcasts, Alike(0, 1)],
     takes: &[F32 | I32 | QUANTIZED], limits: &[BroadcastRank(5)],
     versions: &[when(2, "2.3", BROADCASTS_PAST_4D)],
     quant: Role::Rescales,
     integer_limits: &[ResultScale(rules::least_quotient), Reach(Quotient, SHIFTED)],
     since: &[since("2.22", Operand(0, QI16)), since("2.21", Operand(0, QI8))],
     from_tf: &["tf.Div", "tf.RealDiv"], cost: Cost::PerResult(1), pole: 1,
     is: &[Property::Activates]]
    [syntax::SHORT];

    "tfl.floor_div" FloorDiv(lhs, rhs) -> (output) {}
    [traits: PURE, infer: infer::broadcast, eval: |q| eval::binary(q, Binary::FloorDiv)]
    [builtin: (90, "1.14"), family: Elementwise, requires: &[Broadcasts, Alike(0, 1), Like(0)],
     takes: &[F32 | I8 | I16 | I32], limits: &[BroadcastRank(4)],
     versions: &[on(3, "2.13", I8 | I16), on(2, "1.14", F32)], from_tf: &["tf.FloorDiv"],
     is: &[Property::GivesWholeNumbers]]
    [syntax::SHORT];

    "tfl.floor_mod" FloorMod(lhs, rhs) -> (output) {}
    [traits: PURE, infer: infer::broadcast, eval: |q| eval::binary(q, Binary::FloorMod)]
    [builtin: (95, "1.13"), family: Elementwise, requires: &[Broadcasts, Alike(0, 1), Like(0)],
     takes: &[F32 | I8 | I16 | INDEX], limits: &[BroadcastRank(4)],
     versions: &[on(2, "2.13", I8 | I16)], from_tf: &["tf.FloorMod"]];

    "tfl.pow" Pow(lhs, rhs) -> (output) {}
    [traits: PURE, infer: infer::broadcast, eval: |q| eval::binary(q, Binary::Pow)]
    [builtin: (78, "1.10"), family: Elementwise, requires: &[Broadcasts],
     takes: &[F32 | I32], limits: &[Alike(0, 1), BroadcastRank(4)], from_tf: &["tf.Pow"]]
    [syntax::SHORT];

    "tfl.squared_difference" SquaredDifference(lhs, rhs) -> (output) {}
    [traits: PURE, infer: infer::broadcast, eval: |q| eval::binary(q, Binary::SquaredDifference)]
    [builtin: (99, "1.13.1"), family: Elementwise, requires: &[Broadcasts, Alike(0, 1), Like(0)],
     takes: &[F32 | I32 | QI8], limits: &[BroadcastRank(4)], versions: &[on(2, "2.5", INT8)],
     quant: Role::Rescales, integer_limits: &[Gain(SquaredDistance, 0.0, power(12))],
     from_tf: &["tf.SquaredDifference"], is: &[Property::GivesSquares]]
    [syntax::SHORT];

    "tfl.maximum" Maximum(lhs, rhs) -> (max) {}
    [traits: COMMUTATIVE, infer: infer::broadcast, eval: |q| eval::binary(q, Binary::Max),
     fold: |ir, op| fold::neutral(ir, op, f64::NEG_INFINITY)]
    [builtin: (55, "1.14"), family: Elementwise, requires: &[Broadcasts],
     takes: &[F32 | INDEX | QUANTIZED], limits: &[Alike(0, 1), BroadcastRank(5), SameScale],
     versions: EXTREME_VERSIONS, quant: Role::Picks, from_tf: &["tf.Maximum"],
     is: &[Property::TakesExtremeOperand]];

    "tfl.minimum" Minimum(lhs, rhs) -> (min) {}
    [traits: COMMUTATIVE, infer: infer::broadcast, eval: |q| eval::binary(q, Binary::Min),
     fold: |ir, op| fold::neutral(ir, op, f64::INFINITY)]
    [builtin: (57, "1.14"), family: Elementwise, requires: &[Broadcasts],
     takes: &[F32 | INDEX | QUANTIZED], limits: &[Alike(0, 1), BroadcastRank(5), SameScale],
     versions: EXTREME_VERSIONS, quant: Role::Picks, from_tf: &["tf.Minimum"],
     is: &[Property::TakesExtremeOperand]];

    /// The kernel does not broadcast.
    "tfl.atan2" Atan2(y, x) -> (output) {}
    [traits: PURE, infer: infer::broadcast, eval: |q| eval::binary(q, Binary::Atan2)]
    [builtin: (156, "2.10"), requires: &[Broadcasts, Alike(0, 1)],
     takes: &[F32 | F64], limits: &[Check(verify::equal_shapes)], from_tf: &["tf.Atan2"],
     axes: Axes::AlikeAtOneRank];

    "tfl.add_n" AddN(inputs: Vec<Value>) -> (sum) {}
    [traits: COMMUTATIVE, infer: infer::broadcast, eval: |q| eval::binary(q, Binary::Add)]
    [builtin: (106, "1.14"), takes: &[F32 | I32], limits: &[Like(0), Check(verify::equal_shapes)],
     from_tf: &["tf.AddN"], cost: Cost::PerOperand, axes: Axes::AlikeAtOneRank];

    /// `x` where it is not negative, else `alpha * x`.
    "tfl.prelu" Prelu(input, alpha) -> (output) {}
    [traits: PURE, infer: infer::broadcast]
    [builtin: (54, "1.8"), requires: &[Broadcasts, Alike(0, 1), Like(0)],
     takes: &[F32 | Q8], limits: &[BroadcastRank(4), Check(verify::prelu)],
     quant: Role::Multiplies,
     integer_limits: &[Reach(Operand0, SHIFTED), Reach(Product, SHIFTED), NO_WIDE_KERNEL],
     axes: Axes::AlikeInBatch,
     is: &[Property::PassesFactors]];

    "tfl.bitwise_xor" BitwiseXor(lhs, rhs) -> (output) {}
    [traits: COMMUTATIVE, infer: infer::broadcast, eval: |q| eval::binary(q, Binary::Xor)]
    [builtin: (160, "2.13"), family: Elementwise, requires: &[Broadcasts, Alike(0, 1), Like(0)],
     takes: &[BITS], limits: &[BroadcastRank(4)], from_tf: &["tf.BitwiseXor"]];

    "tfl.right_shift" RightShift(lhs, rhs) -> (output) {}
    [traits: PURE, infer: infer::broadcast, eval: |q| eval::binary(q, Binary::ShiftRight)]
    [builtin: (161, "2.13"), family: Elementwise, requires: &[Alike(0, 1), Like(0)],
     takes: &[BITS], limits: &[BroadcastRank(4)], from_tf: &["tf.RightShift"]];

    "tfl.logical_and" LogicalAnd(lhs, rhs) -> (output) {}
    [traits: PURE, infer: infer::broadcast, eval: |q| eval::binary(q, Binary::Min),
     fold: |ir, op| fold::logical(ir, op, true)]
    [builtin: (86, "1.11"), family: Elementwise, requires: &[Broadcasts],
     takes: &[BOOL, BOOL], limits: &[BroadcastRank(4)], from_tf: &["tf.LogicalAnd"]]
    [syntax::SHORT];

    "tfl.logical_or" LogicalOr(lhs, rhs) -> (output) {}
    [traits: PURE, infer: infer::broadcast, eval: |q| eval::binary(q, Binary::Max),
     fold: |ir, op| fold::logical(ir, op, false)]
    [builtin: (84, "1.11"), family: Elementwise, requires: &[Broadcasts],
     takes: &[BOOL, BOOL], limits: &[BroadcastRank(4)], from_tf: &["tf.LogicalOr"]]
    [syntax::SHORT];

    "tfl.equal" Equal(x, y) -> (output) {}
    [traits: COMMUTATIVE, infer: infer::comparison, eval: |q| eval::compare(q, Comparison::Equal)]
    [builtin: (71, "1.14"), family: Elementwise, requires: &[Alike(0, 1)],
     takes: &[ORDERED | BOOL | U8 | INT16 | STRING], gives: &[BOOL], limits: &[Broadcasts, BroadcastRank(4)],
     versions: &[on(5, "2.21", QI16), on(4, "2.13", I16), on(3, "2.3", STRING), INT8_IS_2],
     quant: Role::Rescales, integer_limits: &[COMPARED],
     since: &[COARSE_COMPARISON], from_tf: &["tf.Equal"]];

    "tfl.not_equal" NotEqual(lhs, rhs) -> (output) {}
    [traits: COMMUTATIVE, infer: infer::comparison,
     eval: |q| eval::compare(q, Comparison::NotEqual)]
    [builtin: (72, "1.14"), family: Elementwise, requires: &[Broadcasts, Alike(0, 1)],
     takes: &[ORDERED | BOOL | QI16 | STRING], gives: &[BOOL], limits: &[BroadcastRank(4)],
     versions: &[on(4, "2.21", INT16), on(3, "2.3", STRING), INT8_IS_2],
     quant: Role::Rescales, integer_limits: &[COMPARED],
     since: &[COARSE_COMPARISON], from_tf: &["tf.NotEqual"]]
    [syntax::SHORT];

    "tfl.less" Less(lhs, rhs) -> (output) {}
    [traits: PURE, infer: infer::comparison, eval: |q| eval::compare(q, Comparison::Less)]
    [builtin: (58, "1.14"), family: Elementwise, requires: &[Broadcasts, Alike(0, 1)],
     takes: &[ORDERED | I16], gives: &[BOOL], limits: &[BroadcastRank(4)],
     versions: &[int16_is_3("2.13"), INT8_IS_2],
     quant: Role::Rescales, integer_limits: &[COMPARED, NO_WIDE_KERNEL],
     since: &[COARSE_COMPARISON], from_tf: &["tf.Less"]]
    [syntax::SHORT];

    "tfl.less_equal" LessEqual(lhs, rhs) -> (output) {}
    [traits: PURE, infer: infer::comparison, eval: |q| eval::compare(q, Comparison::LessEqual)]
    [builtin: (63, "1.14"), family: Elementwise, requires: &[Broadcasts, Alike(0, 1)],
     takes: &[ORDERED], gives: &[BOOL], limits: &[BroadcastRank(4)], versions: &[INT8_IS_2],
     quant: Role::Rescales, integer_limits: &[COMPARED, NO_WIDE_KERNEL],
     since: &[COARSE_COMPARISON], from_tf: &["tf.LessEqual"]]
    [syntax::SHORT];

    "tfl.greater" Greater(lhs, rhs) -> (output) {}
    [traits: PURE, infer: infer::comparison, eval: |q| eval::compare(q, Comparison::Greater)]
    [builtin: (61, "1.14"), family: Elementwise, requires: &[Broadcasts, Alike(0, 1)],
     takes: &[ORDERED], gives: &[BOOL], limits: &[BroadcastRank(4)], versions: &[INT8_IS_2],
     quant: Role::Rescales, integer_limits: &[COMPARED, NO_WIDE_KERNEL],
     since: &[COARSE_COMPARISON], from_tf: &["tf.Greater"]]
    [syntax::SHORT];

    "tfl.greater_equal" GreaterEqual(lhs, rhs) -> (output) {}
    [traits: PURE, infer: infer::comparison, eval: |q| eval::compare(q, Comparison::GreaterEqual)]
    [builtin: (62, "1.14"), family: Elementwise, requires: &[Broadcasts, Alike(0, 1)],
     takes: &[ORDERED | I16], gives: &[BOOL], limits: &[BroadcastRank(4)],
     versions: &[int16_is_3("2.13"), INT8_IS_2],
     quant: Role::Rescales, integer_limits: &[COMPARED, NO_WIDE_KERNEL],
     since: &[COARSE_COMPARISON], from_tf: &["tf.GreaterEqual"]]
    [syntax::SHORT];

    /// The condition has the shape of `x` and `y`, or is a scalar, or picks along their first axis.
    "tfl.select" Select(condition, x, y) -> (output) {}
    [traits: PURE, infer: infer::select, eval: eval::select]
    [builtin: (64, "1.14"), options: 47, requires: &[Alike(1, 2), Like(1)],
     takes: &[BOOL, SELECTABLE], limits: &[SameScale],
     versions: &[
        when(4, "2.12", Operand(1, U32)),
        when(3, "2.12", RankAbove(1, 4)),
        when(2, "1.14", Operand(1, INT8)),
     ],
     quant: Role::Picks, from_tf: &["tf.Select"], data: 1, is: &[Property::Selects],
     axes: Axes::AlikeAtOneRank];

    "tfl.select_v2" SelectV2(condition, x, y) -> (output) {}
    [traits: PURE, infer: infer::broadcast, eval: eval::select]
    [builtin: (123, "2.2"), options: 98, family: Elementwise,
     requires: &[Broadcasts, Alike(1, 2), Like(1)],
     takes: &[BOOL, SELECTABLE], limits: &[BroadcastRank(5), SameScale],
     versions: &[when(2, "2.12", Operand(1, U32))], quant: Role::Picks,
     since: &[since("2.10", Holds(broadcasts_past::<4>))], from_tf: &["tf.SelectV2"], data: 1,
     is: &[Property::Selects]];
}

/// Whether a quantized product's multiplier is one or more.
fn product_is_scaled_up(ir: &tfmill_ir::Ir, op: tfmill_ir::Op) -> bool {
    let scale = |value: &Value| match ir.ty(*value).quant()?.params {
        tfmill_ir::QuantParams::PerTensor { scale, .. } => Some(scale.0),
        _ => None,
    };
    let product = ir.operands(op).iter().map(scale).product::<Option<f64>>();
    product.zip(ir.results(op).first().and_then(scale)).is_some_and(|(input, out)| input >= out)
}
