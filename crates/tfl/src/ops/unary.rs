//! Functions of one element.

use super::prelude::*;
use Family::Elementwise;

const CASTABLE: Elements =
    F16 | BF16 | F32 | F64 | BOOL | I2 | I4 | U4 | I8 | U8 | QU8 | I16 | U16 | U32 | INDEX | C64;
const COMPLEX: Elements = C64 | C128;
const RESCALED: IntegerLimit = Reach(Operand0, SHIFTED);
/// The kernel multiplies a code by 12288 times its scale, in 32 bits.
const SIGMOID_TABLE: &[IntegerLimit] = &[For(QI16, &[Scale(power(-40), 5.33)])];

tfl_ops! {
    "tfl.abs" Abs(x) -> (y) {}
    [traits: PURE, infer: infer::same, eval: |q| eval::unary(q, Unary::Abs)]
    [builtin: (101, "1.13"), family: Elementwise, requires: &[SameShape],
     takes: &[F32 | I16 | I32 | QI8 | QI16],
     versions: &[on(5, "2.12", I32), on(4, "2.6", I16), on(3, "2.5", QI16), on(2, "2.4", Q8)],
     quant: Role::Rescales, integer_limits: &[RESCALED], from_tf: &["tf.Abs"]];

    "tfl.neg" Neg(x) -> (y) {}
    [traits: PURE, infer: infer::same, eval: |q| eval::unary(q, Unary::Neg)]
    [builtin: (59, "1.9"), options: 42, family: Elementwise, requires: &[SameShape],
     takes: &[F32 | INDEX], limits: &[Like(0)], from_tf: &["tf.Neg"]];

    "tfl.sign" Sign(x) -> (output) {}
    [traits: PURE, infer: infer::same, eval: |q| eval::unary(q, Unary::Sign)]
    [builtin: (158, "2.11"), family: Elementwise, requires: &[SameShape, Like(0)],
     takes: &[F32 | F64 | I32], versions: &[on(2, "2.12", I32)], from_tf: &["tf.Sign"]];

    "tfl.ceil" Ceil(x) -> (y) {}
    [traits: PURE, infer: infer::same, eval: |q| eval::unary(q, Unary::Ceil)]
    [builtin: (104, "1.14"), family: Elementwise, requires: &[SameShape], takes: &[F32],
     from_tf: &["tf.Ceil"], is: &[Property::GivesWholeNumbers]];

    "tfl.floor" Floor(x) -> (y) {}
    [traits: PURE, infer: infer::same, eval: |q| eval::unary(q, Unary::Floor)]
    [builtin: (8, "1.9"), family: Elementwise, requires: &[SameShape], takes: &[F32],
     from_tf: &["tf.Floor"], is: &[Property::GivesWholeNumbers]];

    /// Halves go to the even neighbour.
    "tfl.round" Round(x) -> (y) {}
    [traits: PURE, infer: infer::same, eval: |q| eval::unary(q, Unary::Round)]
    [builtin: (116, "1.14"), family: Elementwise, requires: &[SameShape], takes: &[F32],
     from_tf: &["tf.Rint", "tf.Round"], is: &[Property::GivesWholeNumbers]];

    "tfl.sin" Sin(x) -> (y) {}
    [traits: PURE, infer: infer::same, eval: |q| eval::unary(q, Unary::Sin)]
    [builtin: (66, "1.9"), family: Elementwise, requires: &[SameShape], takes: &[F32],
     from_tf: &["tf.Sin"]];

    "tfl.cos" Cos(x) -> (y) {}
    [traits: PURE, infer: infer::same, eval: |q| eval::unary(q, Unary::Cos)]
    [builtin: (108, "1.14"), family: Elementwise, requires: &[SameShape], takes: &[F32],
     from_tf: &["tf.Cos"]];

    "tfl.exp" Exp(x) -> (y) {}
    [traits: PURE, infer: infer::same, eval: |q| eval::unary(q, Unary::Exp)]
    [builtin: (47, "1.7"), options: 33, family: Elementwise, requires: &[Like(0)],
     takes: &[F32 | QI8 | QI16], versions: &[on(2, "2.12", QI8 | QI16)],
     quant: Role::Rescales, integer_limits: &[Reach(Exponential, SHIFTED)], from_tf: &["tf.Exp"],
     is: &[Property::Exponentiates]];

    "tfl.log" Log(x) -> (y) {}
    [traits: PURE, infer: infer::same, eval: |q| eval::unary(q, Unary::Log)]
    [builtin: (73, "1.14"), family: Elementwise, requires: &[Like(0)],
     takes: &[F32 | QI8], versions: &[on(2, "2.15", QI8 | QI16)],
     quant: Role::Rescales, integer_limits: &[Reach(Logarithm, SHIFTED)], from_tf: &["tf.Log"],
     pole: 0];

    "tfl.sqrt" Sqrt(x) -> (y) {}
    [traits: PURE, infer: infer::same, eval: |q| eval::unary(q, Unary::Sqrt)]
    [builtin: (75, "1.10"), family: Elementwise, requires: &[SameShape, Like(0)],
     takes: &[F32 | QI8 | QI16], versions: &[on(2, "2.21", QI8 | QI16)],
     quant: Role::Rescales, integer_limits: &[Reach(Root, SHIFTED)], from_tf: &["tf.Sqrt"]];

    "tfl.rsqrt" Rsqrt(x) -> (y) {}
    [traits: PURE, infer: infer::same, eval: |q| eval::unary(q, Unary::Rsqrt)]
    [builtin: (76, "1.10"), family: Elementwise, requires: &[SameShape, Like(0)],
     takes: &[F32 | QI8 | QI16], versions: &[int16_is_3("2.15"), on(2, "2.5", INT8)],
     quant: Role::Rescales, integer_limits: &[
        For(Q8, &[Gain(InverseRoot, power(-12), SHIFTED)]),
        For(QI16, &[Demands(rules::stays_off_the_pole)]),
     ],
     from_tf: &["tf.Rsqrt"], pole: 0];

    "tfl.square" Square(x) -> (y) {}
    [traits: PURE, infer: infer::same, eval: |q| eval::unary(q, Unary::Square)]
    [builtin: (92, "1.12"), options: 66, family: Elementwise, requires: &[SameShape], takes: &[F32],
     from_tf: &["tf.Square"], is: &[Property::GivesSquares]];

    "tfl.logical_not" LogicalNot(lhs) -> (output) {}
    [traits: PURE, infer: infer::same, eval: |q| eval::unary(q, Unary::Not)]
    [builtin: (87, "1.11"), family: Elementwise, requires: &[SameShape, Like(0)], takes: &[BOOL],
     from_tf: &["tf.LogicalNot"]];

    "tfl.zeros_like" ZerosLike(input) -> (output) {}
    [traits: PURE, infer: infer::same, eval: eval::zeros_like]
    [builtin: (93, "1.12"), options: 67, family: Elementwise, requires: &[SameShape, Like(0)],
     takes: &[F32 | INDEX], from_tf: &["tf.ZerosLike"]];

    "tfl.relu" Relu(x) -> (y) {}
    [traits: PURE, infer: infer::same, eval: eval::clamp]
    [builtin: (19, "1.5"), family: Elementwise, requires: &[SameShape, Like(0)],
     takes: &[F32 | QUANTIZED], versions: &[int16_is_3("2.5"), on(2, "2.1", Q8)],
     quant: Role::Rescales, integer_limits: &[RESCALED], from_tf: &["tf.Relu"],
     clamps: (0.0, f64::INFINITY), varies: |_| (0.0, f32::INFINITY),
     is: &[Property::PassesFactors]];

    "tfl.relu6" Relu6(x) -> (y) {}
    [traits: PURE, infer: infer::same, eval: eval::clamp]
    [builtin: (21, "1.5"), family: Elementwise, requires: &[SameShape, Like(0)],
     takes: &[F32 | QUANTIZED], versions: &[int16_is_3("2.5"), INT8_IS_2],
     quant: Role::Rescales,
     integer_limits: &[RESCALED, ResultScale(|_| rules::bound_in_steps(6.0))],
     from_tf: &["tf.Relu6"], clamps: (0.0, 6.0), varies: |_| (0.0, 6.0)];

    "tfl.relu_0_to_1" Relu0To1(x) -> (y) {}
    [traits: PURE, infer: infer::same, eval: eval::clamp]
    [builtin: (152, "2.10"), family: Elementwise, requires: &[SameShape, Like(0)],
     takes: &[F32 | Q8],
     quant: Role::Rescales,
     integer_limits: &[RESCALED, ResultScale(|_| rules::bound_in_steps(1.0))], clamps: (0.0, 1.0)];

    "tfl.relu_n1_to_1" ReluN1To1(x) -> (y) {}
    [traits: PURE, infer: infer::same, eval: eval::clamp]
    [builtin: (20, "1.5"), family: Elementwise, requires: &[SameShape, Like(0)],
     takes: &[F32 | Q8],
     quant: Role::Rescales,
     integer_limits: &[RESCALED, ResultScale(|_| rules::bound_in_steps(1.0))], clamps: (-1.0, 1.0)];

    "tfl.leaky_relu" LeakyRelu(input) -> (output) { alpha: f32 => 0 }
    [traits: PURE, infer: infer::same, eval: |q| {
        let alpha: f64 = q.get("alpha")?;
        eval::map(q, |x| if x < 0.0 { alpha * x } else { x })
    }]
    [builtin: (98, "1.13.1"), options: 75, family: Elementwise, requires: &[SameShape, Like(0)],
     takes: &[F32 | QUANTIZED], versions: &[on(2, "2.3", INT16)],
     quant: Role::Rescales, integer_limits: &[RESCALED], from_tf: &["tf.LeakyRelu"],
     is: &[Property::PassesFactors]];

    "tfl.elu" Elu(x) -> (y) {}
    [traits: PURE, infer: infer::same, eval: |q| eval::unary(q, Unary::Elu)]
    [builtin: (111, "1.14"), family: Elementwise, requires: &[SameShape, Like(0)],
     takes: &[F32 | INT8], quant: Role::Rescales, integer_limits: &[RESCALED],
     from_tf: &["tf.Elu"]];

    "tfl.gelu" Gelu(input) -> (output) { approximate: bool = false => 0 }
    [traits: PURE, infer: infer::same]
    [builtin: (150, "2.9"), options: 116, family: Elementwise, requires: &[SameShape, Like(0)],
     takes: &[F32 | Q8], versions: &[on(2, "2.9", Q8)],
     quant: Role::Rescales, integer_limits: &[RESCALED], varies: |_| (-4.5, f32::INFINITY)];

    /// `x * relu6(x + 3) / 6`
    "tfl.hard_swish" HardSwish(input) -> (output) {}
    [traits: PURE, infer: infer::same]
    [builtin: (117, "1.15"), family: Elementwise, requires: &[SameShape, Like(0)],
     takes: &[F32 | Q8], quant: Role::Rescales, integer_limits: &[Gain(Operand0, 0.0, power(7))],
     varies: |_| (-3.0, f32::INFINITY)];

    "tfl.logistic" Logistic(x) -> (y) {}
    [traits: PURE, infer: infer::same, eval: |q| eval::unary(q, Unary::Sigmoid)]
    [builtin: (14, "1.14"), family: Elementwise, requires: &[SameShape, Like(0)],
     takes: &[F32 | QUANTIZED], versions: &[int16_is_3("2.3"), INT8_IS_2],
     quant: Role::Fixed((1.0 / 256.0, -128)), integer_limits: SIGMOID_TABLE,
     from_tf: &["tf.Sigmoid"], cost: Cost::EXPONENTIAL, varies: |faint| (-faint, faint)];

    "tfl.tanh" Tanh(input) -> (output) {}
    [traits: PURE, infer: infer::same, eval: |q| eval::unary(q, Unary::Tanh)]
    [builtin: (28, "1.14"), family: Elementwise, requires: &[SameShape, Like(0)],
     takes: &[F32 | QUANTIZED], versions: &[int16_is_3("2.3"), INT8_IS_2],
     quant: Role::Fixed((1.0 / 128.0, 0)), integer_limits: SIGMOID_TABLE, from_tf: &["tf.Tanh"],
     cost: Cost::EXPONENTIAL, varies: |faint| (-faint / 2.0, faint / 2.0)];

    "tfl.real" Real(input) -> (output) {}
    [traits: PURE, infer: infer::part_of_complex, eval: |q| eval::unary(q, Unary::Real)]
    [builtin: (134, "2.5"), family: Elementwise, requires: &[SameShape],
     takes: &[COMPLEX], gives: &[F32 | F64], from_tf: &["tf.Real"]];

    "tfl.imag" Imag(input) -> (output) {}
    [traits: PURE, infer: infer::part_of_complex, eval: |q| eval::unary(q, Unary::Imag)]
    [builtin: (133, "2.5"), family: Elementwise, requires: &[SameShape],
     takes: &[COMPLEX], gives: &[F32 | F64], from_tf: &["tf.Imag"]];

    "tfl.complex_abs" ComplexAbs(input) -> (output) {}
    [traits: PURE, infer: infer::part_of_complex, eval: |q| eval::unary(q, Unary::Abs)]
    [builtin: (135, "2.5"), family: Elementwise, requires: &[SameShape],
     takes: &[COMPLEX], gives: &[F32 | F64], from_tf: &["tf.ComplexAbs"]];

    "tfl.bucketize" Bucketize(input) -> (output) { boundaries: Vec<f32> => 0 }
    [traits: PURE, infer: |q| infer::one(q, q.shape(0), Type::I32)]
    [builtin: (147, "2.8"), options: 115, family: Elementwise, requires: &[SameShape],
     takes: &[F32 | F64 | INDEX], gives: &[I32], from_tf: &["tf.Bucketize"]];

    "tfl.cast" Cast(input) -> (output) {}
    [traits: PURE, infer: infer::same, eval: eval::cast, fold: fold::same_type]
    [builtin: (53, "1.5"), family: Elementwise, requires: &[SameShape],
     takes: &[CASTABLE], gives: &[CASTABLE],
     versions: &[
        when(8, "2.21", EitherSide(I2 | U4)),
        when(7, "2.17", EitherSide(BF16)),
        on(6, "2.15", I4),
        when(5, "2.12", EitherSide(F16 | F64)),
        when(4, "2.9", EitherSide(U16)),
        when(3, "2.8", EitherSide(I8)),
        when(2, "2.7", EitherSide(U32)),
     ],
     from_tf: &["tf.Cast"]];

    "tfl.bitcast" Bitcast(input) -> (output) {}
    [traits: PURE, infer: infer::bitcast, eval: eval::bitcast, fold: fold::same_type]
    [builtin: (159, "2.13"), requires: &[Inferred], from_tf: &["tf.Bitcast"]];

    /// Quantizes floats, or changes the scale of quantized values.
    "tfl.quantize" Quantize(input) -> (output) { qtype: Type }
    [traits: PURE, infer: |q| infer::one(q, q.shape(0), q.get::<Type>("qtype")?.element())]
    [builtin: (114, "1.14"), requires: &[SameShape],
     takes: &[F32 | QI4 | QU4 | QUANTIZED], gives: &[QI4 | QU4 | QUANTIZED],
     since: &[since("2.22", All(&[Operand(0, QI8), Output(0, QI16)]))],
     versions: &[
        when(5, "2.21", EitherSide(UINT4)),
        when(4, "2.21", EitherSide(INT4)),
        when(3, "2.7", Holds(|ir, op| ir.result_type(op).is_some_and(is_per_axis))),
        when(2, "1.15", Output(0, INT16)),
     ],
     integer_limits: &[RESCALED, For(QI16, &[Demands(rules::requantizes)])],
     is: &[Property::ChangesGrid], axes: Axes::Alike];

    "tfl.dequantize" Dequantize(input) -> (output) {}
    [traits: PURE, infer: |q| infer::one(q, q.shape(0), Type::F32)]
    [builtin: (6, "1.13.1"), takes: &[QI2 | QI4 | QU4 | QUANTIZED | F16], gives: &[F32],
     versions: &[
        on(8, "2.22", UINT4),
        on(7, "2.21", INT2),
        on(6, "2.18", INT4),
        on(3, "1.15", INT16 | F16),
        when(5, "2.7", All(&[Operand(0, INT8), PerAxis(0)])),
        INT8_IS_2,
     ],
     is: &[Property::ChangesGrid], axes: Axes::Alike];

    /// Rounds floats to the values that quantization would leave.
    "tfl.fake_quant" FakeQuant(input) -> (output) {
        min: f32 => 0, max: f32 => 1, num_bits: i32 => 2, narrow_range: bool => 3,
    }
    [traits: PURE, infer: infer::same]
    [builtin: (80, "1.5"), options: 58, requires: &[Positive("num_bits")], takes: &[F32],
     versions: &[when(2, "1.10", Set("narrow_range"))], axes: Axes::Alike];

    "tfl.densify" Densify(input) -> (output) {}
    [traits: PURE, infer: infer::same]
    [builtin: (124, "2.2"), requires: &[Like(0)], takes: &[F32 | F16 | INT8]];

    /// Compares a quantized tensor with its float original. A file holds it as a custom operator.
    "tfl.NumericVerify" NumericVerify(input, reference) -> (output) {
        tolerance: f32 = 0.1, log_if_failed: bool = false,
    }
    [infer: |q| infer::one(q, q.shape(0), Type::F32)]
    [takes: &[QUANTIZED | F16, F32], gives: &[F32]];
}
