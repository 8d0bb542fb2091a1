//! TFLite Micro's reference kernels. docs/targets.md says where each fact comes from.

use crate::table::Limit::{self, *};
use crate::table::{FIXED_SIZES, Target, kernel, tensors};
use tfmill_ir::{Ir, Op, Type};
use tfmill_tfl::element::*;

const REAL8: Elements = F32 | QI8;
const REAL: Elements = REAL8 | QI16;
const MOVED8: Elements = F32 | INT8;
const MOVED: Elements = MOVED8 | INT16;
const STORED: Elements = MOVED | UINT8 | INDEX | U32 | BOOL;

pub const MOST_CONCATENATED: usize = 10;
pub const DETECTOR: &str = "TFLite_Detection_PostProcess";

pub static MICRO: Target = Target {
    name: "micro",
    title: "TFLite Micro",
    falls_back: false,
    limits: &[FIXED_SIZES, NOTHING_EMPTY],
    avoids,
    kernels: &[
        kernel("conv_2d depthwise_conv_2d", REAL, &[NOT_HYBRID]),
        kernel("fully_connected", REAL, &[NOT_HYBRID, Operand(1, REAL8 | QI4), KEEPS_STORAGE]),
        kernel("transpose_conv", REAL, &[NOT_HYBRID]),
        kernel("batch_matmul", REAL, &[NOT_HYBRID, KEEPS_STORAGE]),
        kernel("svdf", REAL8, &[NOT_HYBRID]),
        kernel("unidirectional_sequence_lstm", REAL, &[NOT_HYBRID, MinRank(3), PLAIN_LSTM]),
        kernel("average_pool_2d max_pool_2d mean sum", REAL, &[]),
        kernel("reduce_max reduce_min", MOVED8, &[]),
        kernel("arg_max arg_min", MOVED8, &[Operand(1, I32), Gives(I32)]),
        kernel("reduce_all logical_and logical_or logical_not", BOOL, &[]),
        kernel("l2_pool_2d cumsum add_n floor_div floor_mod", F32, &[]),
        kernel("ceil cos exp floor log neg round sin sqrt square", F32, &[]),
        kernel("abs leaky_relu logistic relu tanh", REAL, &[]),
        kernel("softmax", REAL, &[COARSE_ENOUGH]),
        kernel("elu hard_swish l2_normalization log_softmax prelu rsqrt", REAL8, &[]),
        kernel("relu6", REAL, &[KEEPS_GRID]),
        kernel("add", REAL | I32, &[CLAMPS_NO_INTEGERS, SCALES_DOWN]),
        kernel("sub", REAL | I32, &[SCALES_DOWN]),
        kernel("mul", REAL | I32, &[]),
        kernel("div squared_difference", REAL8 | I32, &[]),
        kernel("maximum minimum", MOVED | INDEX, &[]),
        kernel("equal not_equal", REAL8 | INDEX | BOOL, &[FINE_ENOUGH]),
        kernel("greater greater_equal less less_equal", REAL8 | INDEX, &[FINE_ENOUGH]),
        kernel("select_v2", MOVED, &[]),
        kernel("zeros_like", F32 | INDEX, &[]),
        kernel(
            "cast",
            F32 | I8 | I16 | I32 | U32 | BOOL,
            &[Gives(F32 | I8 | I16 | I32 | U32 | BOOL)],
        ),
        kernel("quantize", F32 | QUANTIZED, &[REQUANTIZES]),
        kernel("dequantize", QUANTIZED, &[Holds(has_one_scale, "has it only for one scale")]),
        kernel("reshape squeeze shape reverse_v2", STORED, &[]),
        kernel("broadcast_args", INDEX, &[]),
        kernel("broadcast_to", STORED, &[Constant(1), MaxRank(5)]),
        kernel("expand_dims", MOVED, &[Constant(1), Operand(1, I32)]),
        kernel("transpose", MOVED, &[Constant(1), MaxRank(5), COUNTS_AXES_FORWARD]),
        kernel("concatenation", MOVED | INDEX | BOOL, &[MaxRank(6), FEW_PARTS]),
        kernel("pack", MOVED | INDEX, &[]),
        kernel("unpack dynamic_update_slice", MOVED | I32, &[]),
        kernel("split", MOVED | I32, &[Constant(0)]),
        kernel("split_v", MOVED | I32, &[Constant(2)]),
        kernel("slice", MOVED | I32 | BOOL, &[]),
        kernel(
            "strided_slice",
            MOVED | I32 | BOOL,
            &[Constant(1), Constant(2), Constant(3), MaxRank(4), NAMES_EACH_AXIS],
        ),
        kernel("pad padv2", MOVED | I32, &[Constant(1), Operand(1, I32)]),
        kernel("mirror_pad batch_to_space_nd depth_to_space space_to_depth", MOVED8, &[]),
        kernel("space_to_batch_nd", MOVED8, &[PADS_WITH_ZEROS]),
        kernel("gather gather_nd", MOVED8, &[Operand(1, I32)]),
        kernel("embedding_lookup", MOVED8, &[KEEPS_STORAGE]),
        kernel("fill", MOVED8 | I32, &[Constant(0)]),
        kernel("resize_bilinear", REAL8, &[Constant(1)]),
        kernel("resize_nearest_neighbor", REAL, &[Constant(1)]),
        kernel("if while call_once var_handle read_variable", ANY, &[]),
        kernel("assign_variable", STORED, &[]),
        kernel("custom", ANY, &[Holds(is_not_flex, "cannot run Select TF ops")]),
    ],
};

fn avoids(ir: &Ir, op: Op, is_to_be_quantized: bool) -> bool {
    match ir.name(op) {
        // Vela leaves it on the CPU.
        "tfl.broadcast_to" => true,
        // On integers it may round one step away from LiteRT's kernel, which a recurrence would
        // amplify. Convolutions agree to the bit.
        "tfl.fully_connected" if is_to_be_quantized => {
            ir.ancestors(op).any(|outer| ir.is(outer, "tfl.while"))
        }
        _ => false,
    }
}

const NOTHING_EMPTY: Limit = Holds(
    |ir, op| {
        let data = crate::table::data(ir, op).map(|value| ir.ty(value));
        let parts = ir.operand_types(op).into_iter().filter(|_| ir.is(op, "tfl.concatenation"));
        let mut types = ir.result_types(op).into_iter().chain(data).chain(parts);
        types.all(|ty| ty.num_elements() != Some(0))
    },
    "takes no empty tensor",
);

// The kernels abort on multipliers that their fixed-point arithmetic cannot hold.
const SCALES_DOWN: Limit = Holds(
    |ir, op| {
        let is_wide = ir.result_type(op).is_some_and(|ty| is_in(ty, QI16));
        let room = f64::from(if is_wide { 1 << 14 } else { 1 << 19 }) * 0.999;
        match scales(ir, op)[..] {
            [lhs, rhs, result] => lhs.max(rhs) < room * result,
            _ => true,
        }
    },
    "cannot give a result so much finer than its operands",
);
const FINE_ENOUGH: Limit = Holds(
    |ir, op| scales(ir, op).iter().all(|&scale| (scale as f32) < 1.0),
    "compares only at scales below 1",
);
const COARSE_ENOUGH: Limit = Holds(
    |ir, op| {
        let beta = ir.get::<f64>(op, "beta").unwrap_or(1.0);
        scales(ir, op).first().is_none_or(|scale| scale * beta * f64::from(1 << 25) > 1.0)
    },
    "cannot take so fine a scale in it",
);

const NOT_HYBRID: Limit = Holds(
    |ir, op| {
        let is_float = |ty: Option<Type>| ty.is_some_and(Type::is_float);
        !is_float(ir.result_type(op)) || tensors(ir, op).all(|ty| ty.quant().is_none())
    },
    "has no kernel for integer weights on float inputs",
);

const KEEPS_STORAGE: Limit = Holds(
    |ir, op| {
        let input = crate::table::data(ir, op).map(|value| classify(ir.ty(value)));
        input == ir.result_type(op).map(classify)
    },
    "gives only the type that it takes",
);

const PLAIN_LSTM: Limit = Holds(
    |ir, op| {
        let is_given = |at: usize| ir.operand(op, at).is_some_and(|it| ir.ty(it).is_tensor());
        is_given(1) && !(9..12).chain(16..18).chain(20..24).any(is_given)
    },
    "has it only with four gates, and without peepholes, projection or normalization",
);

/// The kernel ignores the scale of its result.
const KEEPS_GRID: Limit = Holds(
    |ir, op| ir.operand(op, 0).map(|input| ir.ty(input)) == ir.result_type(op),
    "cannot change the scale in it",
);

/// The kernel ignores the activation.
const CLAMPS_NO_INTEGERS: Limit = Holds(
    |ir, op| {
        ir.str_attr(op, "fused_activation_function") == Some("NONE")
            || !ir.result_type(op).is_some_and(|ty| is_in(ty, I32))
    },
    "cannot fuse an activation into it for i32",
);

/// The kernel pads with the integer 0, not with the zero point.
const PADS_WITH_ZEROS: Limit = Holds(
    |ir, op| {
        ir.result_type(op).is_some_and(|ty| ty.quant().is_none())
            || ir.operand(op, 2).and_then(|paddings| ir.const_splat(paddings)) == Some(0.0)
    },
    "cannot pad quantized values in it",
);

const REQUANTIZES: Limit = Holds(
    |ir, op| {
        let ends: Vec<_> = tensors(ir, op).map(classify).collect();
        matches!(ends[..], [F32 | QI8 | QI16, QI8 | QI16] | [QU8, QI8] | [QI8, QU8])
            && has_one_scale(ir, op)
    },
    "lacks it for this pair of types",
);

const FEW_PARTS: Limit =
    Holds(|ir, op| ir.operands(op).len() <= MOST_CONCATENATED, "joins at most 10 tensors");

const COUNTS_AXES_FORWARD: Limit = Holds(
    |ir, op| {
        let order = ir.operand(op, 1).and_then(|order| ir.const_ints(order));
        order.is_some_and(|order| order.iter().all(|&axis| axis >= 0))
    },
    "takes no negative axis in it",
);

const NAMES_EACH_AXIS: Limit = Holds(
    |ir, op| {
        let entries = ir.operand(op, 1).and_then(|begin| ir.ty(begin).dim(0));
        let rank = ir.operand(op, 0).and_then(|input| ir.rank(input));
        entries == rank.map(|rank| rank as i64)
            && ["ellipsis_mask", "new_axis_mask"].iter().all(|mask| ir.get(op, mask) == Some(0))
    },
    "needs one entry in it for each axis",
);

/// Of the quantized operands, then of the results.
fn scales(ir: &Ir, op: Op) -> Vec<f64> {
    tensors(ir, op).filter_map(|ty| Some(ty.quant()?.grids().first()?.0)).collect()
}

fn has_one_scale(ir: &Ir, op: Op) -> bool {
    !tensors(ir, op).any(tfmill_tfl::is_per_axis)
}

fn is_not_flex(ir: &Ir, op: Op) -> bool {
    !ir.str_attr(op, "custom_code").is_some_and(|code| code.starts_with("Flex"))
}

/// The method of `MicroMutableOpResolver` that registers the kernel for `op`, if there is one.
pub fn resolver_method(ir: &Ir, op: Op) -> Option<String> {
    MICRO.kernel(ir.name(op))?;
    let name = match ir.name(op).split_once('.')?.1 {
        "custom" if ir.str_attr(op, "custom_code") == Some(DETECTOR) => "detection_postprocess",
        "custom" => return None,
        "batch_matmul" => "batch_mat_mul",
        "cumsum" => "cum_sum",
        "padv2" => "pad_v2",
        name => name,
    };
    let capitalized = |word: &str| match word {
        "2d" | "lstm" => word.to_uppercase(),
        _ => word[..1].to_uppercase() + &word[1..],
    };
    Some(format!("Add{}", name.split('_').map(capitalized).collect::<String>()))
}
