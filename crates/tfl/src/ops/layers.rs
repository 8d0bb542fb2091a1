//! The layers of neural networks. Images are NHWC.

use super::prelude::*;

const ACTIVATIONS: Elements = F32 | QUANTIZED;
const WEIGHTS: Elements = F32 | QI4 | Q8;
/// Float activations with integer weights.
const HYBRID: When = Weighted(F32, INT8);
const WINDOW: &[crate::Constraint] = &[Rank(0, 4), Positive("stride_h"), Positive("stride_w")];
/// XNNPACK refuses the whole file for a larger gain.
const NARROW_LAYER: IntegerLimit =
    For(Q8, &[Accumulates(Dot, 32), Gain(Dot, 0.0, 256.0), Reach(Dot, SHIFTED)]);
const WIDE_LAYER: IntegerLimit = For(
    QI16,
    &[
        Demands(rules::wide_sums),
        Demands(rules::keeps_faint_channels),
        Gain(Dot, 0.0, 128.0),
        Reach(Dot, SHIFTED),
    ],
);
const HYBRID_LAYER: IntegerLimit =
    For(F32, &[Accumulates(Dot, 32), Demands(rules::hybrid_row_sums)]);
/// Older releases of XNNPACK take such a padding for a huge one, and give the bias alone.
const NEGATIVE_PADDING: Since = since("2.22", Holds(may_pad_negatively));
const STATES_BIAS_TYPE: When = Holds(crate::options::states_bias_type);
/// The reference kernels abort on a scale of 2^-26 or less.
const SOFTMAX_STEP: f64 = power(-26) * 1.001;

tfl_ops! {
    /// The filter is OHWI. It has fewer input channels than the input if that is in groups.
    "tfl.conv_2d" Conv2d(input, filter, bias: Option<Value>) -> (output) {
        padding: Padding => 0,
        stride_w: i32 => 1,
        stride_h: i32 => 2,
        fused_activation_function: Activation => 3,
        dilation_w_factor: i32 = 1 => 4,
        dilation_h_factor: i32 = 1 => 5,
    }
    [traits: PURE, infer: |q| infer::convolution(q, 0)]
    [builtin: (3, "1.5"), options: 1, requires: &[Rank(0, 4), Rank(1, 4)],
     takes: &[ACTIVATIONS, WEIGHTS, BIAS], gives: &[ACTIVATIONS],
     limits: &[Rank(2, 1), Positive("stride_h"), Positive("stride_w")],
     versions: &[
        when(8, "2.15", STATES_BIAS_TYPE),
        when(6, "2.9", Holds(is_grouped)),
        on(4, "2.3", INT16),
        when(7, "2.11", Operand(1, INT4)),
        on(3, "1.14", INT8),
        when(5, "2.4", All(&[HYBRID, PerAxis(1)])),
        when(2, "1.14", HYBRID),
     ],
     quantized_layer: Layer::convolution(0), implied: bias_type(6),
     integer_limits: &[
        NARROW_LAYER,
        WIDE_LAYER,
        HYBRID_LAYER,
        For(F32, &[Demands(rules::hybrid_groups)]),
     ],
     since: &[NEGATIVE_PADDING], is: &[Property::Activates], axes: Axes::Depends(convolved_axes)];

    /// The filter is 1HWO, with `depth_multiplier` outputs for each input channel.
    "tfl.depthwise_conv_2d" DepthwiseConv2d(input, filter, bias: Option<Value>) -> (output) {
        padding: Padding => 0,
        stride_w: i32 => 1,
        stride_h: i32 => 2,
        depth_multiplier: i32 => 3,
        fused_activation_function: Activation => 4,
        dilation_w_factor: i32 = 1 => 5,
        dilation_h_factor: i32 = 1 => 6,
    }
    [traits: PURE, infer: |q| infer::convolution(q, 3)]
    [builtin: (4, "1.5"), options: 2,
     takes: &[ACTIVATIONS, WEIGHTS, BIAS], gives: &[ACTIVATIONS],
     limits: &[Rank(0, 4), Rank(1, 4), Rank(2, 1), Positive("stride_h"), Positive("stride_w")],
     versions: &[
        on(5, "2.3", INT16),
        when(7, "2.11", Operand(1, INT4)),
        when(6, "2.3", All(&[HYBRID, PerAxis(1)])),
        when(4, "2.2", HYBRID),
        on(3, "1.14", INT8),
        when(2, "1.12", Holds(is_dilated)),
     ],
     quantized_layer: Layer::DEPTHWISE,
     integer_limits: &[
        NARROW_LAYER,
        WIDE_LAYER,
        For(QI16, &[Demands(rules::wide_depthwise)]),
        For(F32, &[Demands(rules::hybrid_depthwise)]),
     ],
     since: &[NEGATIVE_PADDING], is: &[Property::Activates]];

    /// The weights are OHWI.
    "tfl.transpose_conv" TransposeConv(output_shape, weights, input, bias: Option<Value>) -> (output) {
        padding: Padding => 0,
        stride_w: i32 => 1,
        stride_h: i32 => 2,
        fused_activation_function: Activation => 3,
    }
    [traits: PURE, infer: |q| infer::transposed_convolution(q, 0)]
    [builtin: (67, "1.9"), options: 49,
     requires: &[Like(2), Positive("stride_h"), Positive("stride_w")],
     takes: &[I32, F32 | Q8, ACTIVATIONS, BIAS],
     limits: &[Rank(0, 1), Rank(1, 4), Rank(2, 4), Check(verify::shape_from_operand)],
     versions: &[
        when(5, "2.15", STATES_BIAS_TYPE),
        when(4, "2.13", Set("fused_activation_function")),
        when(3, "2.3", Given(3)),
        when(2, "2.2", Operand(1, INT8)),
     ],
     quantized_layer: Layer::transposed(0), implied: bias_type(4),
     integer_limits: &[NARROW_LAYER, WIDE_LAYER],
     since: &[since("2.18", All(&[Operand(2, F32), Operand(1, INT8)]))],
     is: &[Property::Activates]];

    /// The input is NDHWC and the filter DHWIO.
    "tfl.conv_3d" Conv3d(input, filter, bias: Option<Value>) -> (output) {
        padding: Padding => 0,
        stride_d: i32 => 1,
        stride_w: i32 => 2,
        stride_h: i32 => 3,
        fused_activation_function: Activation => 4,
        dilation_d_factor: i32 = 1 => 5,
        dilation_w_factor: i32 = 1 => 6,
        dilation_h_factor: i32 = 1 => 7,
    }
    [traits: PURE, infer: |q| infer::convolution(q, 4)]
    [builtin: (132, "2.5"), options: 106, layer: Layer::convolution(4),
     requires: &[Like(0), Like(2)], takes: &[F32, F32, F32],
     limits: &[Rank(0, 5), Rank(1, 5), SameSize((0, 4), (1, 3)), SameSize((2, -1), (1, 4))],
     is: &[Property::Activates]];

    /// The input is NDHWC and the filter DHWOI.
    "tfl.conv_3d_transpose" Conv3dTranspose(output_shape, filter, input, bias: Option<Value>) -> (output) {
        padding: Padding => 0,
        stride_d: i32 => 1,
        stride_w: i32 => 2,
        stride_h: i32 => 3,
        fused_activation_function: Activation => 4,
        dilation_d_factor: i32 = 1 => 5,
        dilation_w_factor: i32 = 1 => 6,
        dilation_h_factor: i32 = 1 => 7,
    }
    [traits: PURE, infer: |q| infer::transposed_convolution(q, 3)]
    [builtin: (141, "2.6"), options: 106, layer: Layer::transposed(3),
     requires: &[Like(2), Like(3)],
     takes: &[I32, F32, F32, F32],
     limits: &[
        Rank(0, 1), Rank(1, 5), Rank(2, 5), SameSize((2, 4), (1, 4)), SameSize((3, -1), (1, 3)),
        Check(verify::shape_from_operand),
     ]];

    /// Multiplies by the transpose of `filter`. Unless `keep_num_dims`, the input is first seen as
    /// a matrix with as many columns as the filter.
    "tfl.fully_connected" FullyConnected(input, filter, bias: Option<Value>) -> (output: Vec<Value>) {
        fused_activation_function: Activation => 0,
        weights_format: WeightsFormat => 1,
        keep_num_dims: bool => 2,
        asymmetric_quantize_inputs: Option<bool> => 3,
    }
    [traits: PURE, infer: infer::fully_connected, eval: eval::fully_connected]
    [builtin: (9, "1.5"), options: 8, requires: &[Check(verify::whole_rows)],
     takes: &[ACTIVATIONS | QU16, WEIGHTS | QI2 | QI16, BIAS], gives: &[ACTIVATIONS | QU16],
     limits: &[Rank(1, 2), DELEGATED_RANK, Check(verify::fully_connected)],
     versions: &[
        when(14, "2.21", Operand(1, INT2)),
        when(13, "2.18", Weighted(INT16, INT4)),
        when(12, "2.17", All(&[Weighted(F32, INT8 | INT4), PerAxis(1)])),
        when(12, "2.17", Weighted(F32, INT4)),
        when(11, "2.15", STATES_BIAS_TYPE),
        when(10, "2.11", Operand(1, INT4)),
        when(9, "2.3", All(&[HYBRID, Set("asymmetric_quantize_inputs")])),
        when(8, "2.3", Holds(has_sparse_filter)),
        on(7, "2.3", INT16),
        when(5, "2.0", Set("keep_num_dims")),
        on(4, "1.14", INT8),
        when(3, "1.14", HYBRID),
        when(2, "1.10", Set("weights_format")),
     ],
     quantized_layer: Layer::DENSE, implied: bias_type(4),
     integer_limits: &[NARROW_LAYER, WIDE_LAYER, HYBRID_LAYER, For(QU8, &[Converts])],
     since: &[
        since("2.8", All(&[Operand(0, INT16), RankAbove(0, 2), Set("keep_num_dims")])),
     ],
     is: &[Property::Activates], axes: Axes::Depends(dense_axes)]
    [canonicalize::FULLY_CONNECTED];

    "tfl.batch_matmul" BatchMatMul(x, y) -> (output) {
        adj_x: bool = false => 0,
        adj_y: bool = false => 1,
        asymmetric_quantize_inputs: Option<bool> => 2,
    }
    [traits: PURE, infer: infer::batch_matmul, eval: eval::batch_matmul]
    [builtin: (126, "2.3"), options: 101,
     takes: &[F32 | INT8 | QI16, F32 | INT8 | QI16], gives: &[F32 | QI8 | QI16 | I32],
     limits: &[MinRank(0, 2), MinRank(1, 2), MaxRank(0, 5), MaxRank(1, 5), Inferred],
     versions: &[
        int16_is_3("2.4"),
        on(2, "2.3", INT8),
        when(4, "2.5", All(&[HYBRID, Set("asymmetric_quantize_inputs")])),
     ],
     quant: Role::Multiplies, integer_weights: IntegerWeights::hybrid(&[1]),
     integer_limits: &[
        NARROW_LAYER,
        WIDE_LAYER,
        HYBRID_LAYER,
        For(F32, &[Demands(rules::hybrid_batches)]),
     ],
     since: &[since("2.10", RankAbove(0, 4)), since("2.10", RankAbove(1, 4))],
     cost: Cost::MatrixProduct];

    /// Padding does not count towards the average.
    "tfl.average_pool_2d" AveragePool2d(input) -> (output) {
        padding: Padding => 0,
        stride_w: i32 => 1,
        stride_h: i32 => 2,
        filter_width: i32 => 3,
        filter_height: i32 => 4,
        fused_activation_function: Activation => 5,
    }
    [traits: PURE, infer: infer::pool]
    [builtin: (1, "1.5"), options: 5, takes: &[ACTIVATIONS], limits: WINDOW,
     versions: &[int16_is_3("2.3"), INT8_IS_2],
     quant: Role::Blends, integer_limits: &[Accumulates(WindowTotal, 32)], cost: Cost::Window,
     is: &[Property::Activates, Property::PassesFactors]];

    "tfl.max_pool_2d" MaxPool2d(input) -> (output) {
        padding: Padding => 0,
        stride_w: i32 => 1,
        stride_h: i32 => 2,
        filter_width: i32 => 3,
        filter_height: i32 => 4,
        fused_activation_function: Activation => 5,
    }
    [traits: PURE, infer: infer::pool]
    [builtin: (17, "1.5"), options: 5, requires: &[Like(0)], takes: &[ACTIVATIONS], limits: WINDOW,
     versions: &[int16_is_3("2.3"), INT8_IS_2], quant: Role::Picks, cost: Cost::Window,
     is: &[Property::Activates, Property::TakesExtreme, Property::PassesFactors]];

    "tfl.l2_pool_2d" L2Pool2d(input) -> (output) {
        padding: Padding => 0,
        stride_w: i32 => 1,
        stride_h: i32 => 2,
        filter_width: i32 => 3,
        filter_height: i32 => 4,
        fused_activation_function: Activation => 5,
    }
    [traits: PURE, infer: infer::pool]
    [builtin: (12, "1.5"), options: 5, requires: &[Like(0)], takes: &[F32], limits: WINDOW];

    /// Along the last axis.
    "tfl.softmax" Softmax(input) -> (output) { beta: f32 => 0 }
    [traits: PURE, infer: infer::same]
    [builtin: (25, "1.5"), options: 9, requires: &[SameShape], takes: &[ACTIVATIONS],
     gives: &[ACTIVATIONS], limits: &[MinRank(0, 1), DELEGATED_RANK],
     versions: &[int16_is_3("2.3"), INT8_IS_2],
     quant: Role::Fixed((1.0 / 256.0, -128)),
     integer_limits: &[
        Converts,
        For(Q8, &[Scale(SOFTMAX_STEP, f64::INFINITY)]),
        For(QI16, &[Scale(0.0, 2.5), Demands(rules::row_is_at_most::<65536>)]),
     ],
     since: &[since("2.22", All(&[Operand(0, INT16), RankAbove(0, 4)]))], cost: Cost::EXPONENTIAL,
     is: &[Property::Exponentiates], axes: Axes::Last];

    /// Along the last axis.
    "tfl.log_softmax" LogSoftmax(input) -> (output) {}
    [traits: PURE, infer: infer::same]
    [builtin: (50, "1.14"), options: 36, requires: &[SameShape, Like(0)], takes: &[F32 | Q8],
     limits: &[MinRank(0, 1)], versions: &[INT8_IS_2],
     quant: Role::Fixed((1.0 / 16.0, 127)),
     integer_limits: &[Scale(SOFTMAX_STEP, power(14)), Demands(rules::row_is_at_most::<4095>)],
     cost: Cost::EXPONENTIAL, is: &[Property::Exponentiates], axes: Axes::Last];

    /// Divides by the norm along the last axis, or by 1e-6 if that is larger.
    "tfl.l2_normalization" L2Normalization(input) -> (output) {
        fused_activation_function: Activation => 0,
    }
    [traits: PURE, infer: infer::same]
    [builtin: (11, "1.5"), options: 12, takes: &[F32 | Q8 | I8],
     limits: &[MaxRank(0, 4)], versions: &[INT8_IS_2],
     quant: Role::Fixed((1.0 / 128.0, 0)), integer_limits: &[Accumulates(SquaredNorm, 32)],
     cost: Cost::PerResult(3), axes: Axes::Last];

    "tfl.local_response_normalization" LocalResponseNormalization(input) -> (output) {
        radius: i32 => 0, bias: f32 => 1, alpha: f32 => 2, beta: f32 => 3,
    }
    [traits: PURE, infer: infer::same]
    [builtin: (13, "1.5"), options: 13, requires: &[SameShape], takes: &[F32],
     limits: &[Rank(0, 4)], axes: Axes::Last];

    "tfl.resize_bilinear" ResizeBilinear(input, size) -> (output) {
        align_corners: bool => 2, half_pixel_centers: bool = false => 3,
    }
    [traits: PURE, infer: infer::resize]
    [builtin: (23, "1.7"), options: 15, requires: &[Like(0)], takes: &[ACTIVATIONS, I32],
     limits: &[Rank(0, 4), Rank(1, 1), SameScale],
     versions: &[on(4, "2.5", INT16), when(3, "2.2", Set("half_pixel_centers")), INT8_IS_2],
     quant: Role::Blends,
     is: &[Property::PassesFactors]];

    "tfl.resize_nearest_neighbor" ResizeNearestNeighbor(input, size) -> (output) {
        align_corners: bool => 0, half_pixel_centers: bool = false => 1,
    }
    [traits: PURE, infer: infer::resize]
    [builtin: (97, "1.13.1"), options: 74, requires: &[Like(0)], takes: &[ACTIVATIONS | U8, I32],
     limits: &[Rank(0, 4), Rank(1, 1), SameScale],
     versions: &[
        on(4, "2.4", INT16),
        when(3, "2.3", Set("half_pixel_centers")),
        when(3, "2.3", Set("align_corners")),
        INT8_IS_2,
     ],
     quant: Role::Picks,
     is: &[Property::PassesFactors]];

    /// The transform of the last two axes, cropped or padded to `fft_length`.
    "tfl.rfft2d" Rfft2d(input, fft_length) -> (output) {}
    [traits: PURE, infer: infer::rfft2d]
    [builtin: (131, "2.5"), takes: &[F32, I32], gives: &[C64], limits: &[MinRank(0, 2)]];

    /// `selected_indices` is padded to `max_output_size`.
    "tfl.non_max_suppression_v4" NonMaxSuppressionV4(
        boxes, scores, max_output_size, iou_threshold, score_threshold,
    ) -> (selected_indices, valid_outputs) {}
    [traits: PURE, infer: |q| infer::suppression(q, &[Type::I32])]
    [builtin: (120, "2.1"), takes: &[F32, F32, I32, F32, F32], gives: &[I32, I32],
     limits: &[Check(verify::boxes), Rank(0, 2), Rank(1, 1), Rank(2, 0), Rank(3, 0), Rank(4, 0)]];

    "tfl.non_max_suppression_v5" NonMaxSuppressionV5(
        boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma,
    ) -> (selected_indices, selected_scores, valid_outputs) {}
    [traits: PURE, infer: |q| infer::suppression(q, &[Type::I32, Type::F32])]
    [builtin: (121, "2.1"), takes: &[F32, F32, I32, F32, F32, F32], gives: &[I32, F32, I32],
     limits: &[
        Check(verify::boxes), Rank(0, 2), Rank(1, 1), Rank(2, 0), Rank(3, 0), Rank(4, 0), Rank(5, 0),
     ]];
}

fn is_grouped(ir: &tfmill_ir::Ir, op: tfmill_ir::Op) -> bool {
    let channels = |index| ir.ty(ir.operand(op, index)?).dim(3);
    channels(0).zip(channels(1)).is_some_and(|(input, filter)| input != filter)
}

fn is_dilated(ir: &tfmill_ir::Ir, op: tfmill_ir::Op) -> bool {
    ir.view(op).is_some_and(|conv: DepthwiseConv2d| {
        (conv.dilation_h_factor, conv.dilation_w_factor) != (1, 1)
    })
}

/// Whether `SAME` may leave the end of an axis unread, with a filter of more than one pixel.
fn may_pad_negatively(ir: &tfmill_ir::Ir, op: tfmill_ir::Op) -> bool {
    let q = tfmill_ir::Query::new(ir, op);
    let windows = infer::conv_windows(&q).filter(|_| q.get("padding") == Some(Padding::Same));
    let windows = windows.unwrap_or_default();
    let last_step = |axis, stride: i64| {
        let size = q.ty(0).and_then(|input| input.dim(axis));
        size.and_then(|size| (size - 1).checked_rem(stride)).map_or(stride, |rest| rest + 1)
    };
    windows.iter().any(|window| window.size > 1)
        && (1..).zip(&windows).any(|(axis, it)| it.extent() < last_step(axis, it.stride))
}

fn has_sparse_filter(ir: &tfmill_ir::Ir, op: tfmill_ir::Op) -> bool {
    let filter = ir.operand(op, 1).and_then(|filter| ir.defining_op(filter));
    filter.is_some_and(|constant| ir.attrs(constant).contains("s_param"))
}

fn dense_axes(ir: &tfmill_ir::Ir, op: tfmill_ir::Op) -> Axes {
    if ir.view(op).is_some_and(|it: FullyConnected| it.keep_num_dims) {
        Axes::Last
    } else {
        Axes::Fixed
    }
}

/// A filter of one pixel that skips none does not tell rows from columns.
fn convolved_axes(ir: &tfmill_ir::Ir, op: tfmill_ir::Op) -> Axes {
    let is_pointwise = |conv: Conv2d| {
        matches!(ir.shape(conv.filter), Some([_, 1, 1, _]))
            && (conv.stride_h, conv.stride_w) == (1, 1)
    };
    if ir.view(op).is_some_and(is_pointwise) { Axes::Last } else { Axes::Fixed }
}
