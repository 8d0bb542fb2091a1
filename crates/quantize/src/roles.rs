//! What each op's integer kernel asks of the scales around it.

use crate::keep_float::is_kept;
use tfmill_ir::{Grid, Ir, Op, QuantType, Type, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Multiplies an input by symmetric weights and adds a bias, whose scale follows from theirs.
    Layer(Layer),
    /// Picks or moves elements, so its operands and results share one grid.
    Picks,
    /// Averages elements, and needs one grid all the same.
    Blends,
    /// Its result has this grid when it is a signed byte.
    Fixed(Grid),
    /// Takes and gives any grids.
    Rescales,
    /// The same, but its constants are symmetric.
    Multiplies,
}

/// Operands by position.
#[derive(Clone, Copy, PartialEq)]
pub struct Layer {
    pub input: usize,
    pub bias: usize,
    /// The axis of the weights along which the output channels lie.
    pub axis: usize,
}

/// On a division whose divisor stays so far from zero that it cannot round to that.
pub const SAFE_DIVISOR: &str = "_tfl_safe_divisor";

/// Every layer has its weights here.
pub const WEIGHTS: usize = 1;

/// `None` for an op that stays in float.
pub fn role(ir: &Ir, op: Op) -> Option<Role> {
    tfmill_ir::require!(!is_kept(ir, op));
    Some(match ir.name(op).strip_prefix("tfl.")? {
        "conv_2d" | "fully_connected" => Role::Layer(Layer { input: 0, bias: 2, axis: 0 }),
        "depthwise_conv_2d" => Role::Layer(Layer { input: 0, bias: 2, axis: 3 }),
        "transpose_conv" => Role::Layer(Layer { input: 2, bias: 3, axis: 0 }),
        "batch_to_space_nd" | "broadcast_to" | "concatenation" | "depth_to_space" => Role::Picks,
        "dynamic_update_slice" | "expand_dims" | "fill" | "gather" | "gather_nd" => Role::Picks,
        "max_pool_2d" | "maximum" | "minimum" | "mirror_pad" | "pack" | "pad" => Role::Picks,
        "padv2" | "reduce_max" | "reduce_min" | "reshape" | "reverse_v2" => Role::Picks,
        "resize_nearest_neighbor" | "select" | "select_v2" | "slice" | "split" => Role::Picks,
        "space_to_batch_nd" | "space_to_depth" | "split_v" | "squeeze" | "tile" => Role::Picks,
        "strided_slice" | "transpose" | "unpack" => Role::Picks,
        "average_pool_2d" | "resize_bilinear" | "topk_v2" => Role::Blends,
        "logistic" | "softmax" => Role::Fixed((1.0 / 256.0, -128)),
        "l2_normalization" | "tanh" => Role::Fixed((1.0 / 128.0, 0)),
        "log_softmax" => Role::Fixed((1.0 / 16.0, 127)),
        "abs" | "add" | "elu" | "exp" | "gelu" | "hard_swish" | "leaky_relu" => Role::Rescales,
        "log" | "mean" | "mul" | "relu" | "relu6" | "relu_0_to_1" => Role::Rescales,
        "relu_n1_to_1" | "rsqrt" | "sqrt" | "squared_difference" | "sub" | "sum" => Role::Rescales,
        "arg_max" | "arg_min" | "equal" | "greater" | "greater_equal" | "less" => Role::Rescales,
        "less_equal" | "not_equal" | "rank" | "shape" => Role::Rescales,
        "div" if ir.flag(op, SAFE_DIVISOR) => Role::Rescales,
        "batch_matmul" | "prelu" => Role::Multiplies,
        "custom_tf" if ir.str_attr(op, "_tfl_quant_trait") == Some("fully_quantizable") => {
            Role::Rescales
        }
        _ => return None,
    })
}

impl Role {
    pub fn keeps_grid(self) -> bool {
        matches!(self, Role::Picks | Role::Blends)
    }
}

/// The type that a [`Role::Fixed`] op gives for an input stored as `like` is.
pub fn fixed_type((scale, zero_point): Grid, like: &QuantType) -> QuantType {
    let grid = match (like.bits, like.signed) {
        (16, _) => (1.0 / 32768.0, 0),
        (_, true) => (scale, zero_point),
        (_, false) => (scale, zero_point + 128),
    };
    QuantType::storage(like.signed, like.bits, false).with_grids(None, &[grid])
}

pub fn is_real(ir: &Ir, value: Value) -> bool {
    ir.element(value) == Type::F32
}

/// The operands that hold real numbers, with their positions.
pub fn real_operands(ir: &Ir, op: Op) -> Vec<(usize, Value)> {
    ir.operands(op).iter().copied().enumerate().filter(|&(_, value)| is_real(ir, value)).collect()
}

pub fn real_results(ir: &Ir, op: Op) -> Vec<Value> {
    ir.results(op).iter().copied().filter(|&value| is_real(ir, value)).collect()
}
