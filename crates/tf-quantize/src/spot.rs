//! The groups of ops that are quantized as one.

use tfmill_ir::{Attr, Ir, Name, Op, OpState, Type, Value};

/// Marks a function that holds one spot in float.
pub const COMPOSITE: &str = "tf_quant.composite_function";
/// On a function of the library: the ops that it stands for.
pub const QUANTIZED_OPS: &str = "tf_quant.quantized_ops";
/// On a layer's op: the attributes that its quantized version takes over, numbered.
pub const ATTR_MAP: &str = "attr_map";
pub const QUANT_TRAIT: &str = "_tfl_quant_trait";

pub struct Layer {
    pub op: Name,
    /// What functions are named after.
    pub stem: &'static str,
    /// What the summary calls it.
    pub title: &'static str,
    pub attrs: &'static [Name],
}

pub static LAYERS: &[Layer] = &[
    Layer {
        op: "tf.Conv2D",
        stem: "conv2d",
        title: "Conv2D",
        attrs: &["strides", "use_cudnn_on_gpu", "padding", "explicit_paddings", "dilations"],
    },
    Layer {
        op: "tf.DepthwiseConv2dNative",
        stem: "depthwise_conv2d",
        title: "DepthwiseConv2D",
        attrs: &["strides", "padding", "explicit_paddings", "dilations"],
    },
    Layer {
        op: "tf.MatMul",
        stem: "matmul",
        title: "MatMul",
        attrs: &["transpose_a", "transpose_b"],
    },
    Layer {
        op: "tf.Conv3D",
        stem: "conv3d",
        title: "Conv3D",
        attrs: &["strides", "padding", "dilations"],
    },
    Layer {
        op: "tf.BatchMatMulV2",
        stem: "batch_matmul",
        title: "BatchMatMul",
        attrs: &["adj_x", "adj_y"],
    },
    Layer { op: "tf.Einsum", stem: "einsum", title: "Einsum", attrs: &["equation"] },
];

impl Layer {
    pub fn of(ir: &Ir, op: Op) -> Option<&'static Layer> {
        LAYERS.iter().find(|layer| ir.is(op, layer.op))
    }

    pub fn attr_map(&self) -> String {
        let entries = self.attrs.iter().enumerate().map(|(index, name)| format!("{index}:{name}"));
        entries.collect::<Vec<_>>().join(",")
    }
}

pub const ACTIVATIONS: [Name; 2] = ["tf.Relu", "tf.Relu6"];

/// A layer and what follows it.
#[derive(Clone, Copy)]
pub struct Spot {
    pub layer: &'static Layer,
    pub reshape: bool,
    pub bias: bool,
    pub activation: Option<Name>,
}

impl Spot {
    /// The longest spot that ends at `last`, and its ops in order.
    pub fn ending_at(ir: &Ir, last: Op) -> Option<(Spot, Vec<Op>)> {
        let is_plain = |op: Op| ir.str_attr(op, "data_format").is_none_or(|it| it.ends_with('C'));
        let mut ops = vec![last];
        let mut step_over = |names: &[Name]| {
            let op = *ops.last()?;
            let input = ir.operand(op, 0).filter(|&input| ir.has_one_use(input))?;
            tfmill_ir::require!(names.contains(&ir.name(op)) && is_plain(op));
            ops.push(ir.defining_op(input).filter(|&inner| ir.block(inner) == ir.block(last))?);
            Some(ir.name(op))
        };
        let activation = step_over(&ACTIVATIONS);
        let bias = step_over(&["tf.BiasAdd"]).is_some();
        let reshape = bias && step_over(&["tf.Reshape"]).is_some();
        ops.reverse();
        let layer = Layer::of(ir, ops[0]).filter(|layer| !reshape || layer.op == "tf.MatMul")?;
        let is_real = ir.inputs::<2>(ops[0])?.iter().all(|&it| ir.element(it) == Type::F32);
        (is_real && is_plain(ops[0])).then_some((Spot { layer, reshape, bias, activation }, ops))
    }

    /// Such as `conv2d_with_bias_and_relu`.
    pub fn name(self) -> String {
        let activation = self.activation.map(|name| name["tf.".len()..].to_lowercase());
        let parts =
            [self.reshape.then_some("reshape"), self.bias.then_some("bias"), activation.as_deref()];
        name_of(self.layer.stem, &parts)
    }
}

/// The name of a spot, from its layer and whichever of `followers` it has.
pub fn name_of(layer: &str, followers: &[Option<&str>]) -> String {
    match followers.iter().copied().flatten().collect::<Vec<_>>().join("_and_") {
        parts if parts.is_empty() => layer.into(),
        parts => format!("{layer}_with_{parts}"),
    }
}

pub fn call(function: Name, operands: &[Value]) -> OpState {
    let state = OpState::of("tf.PartitionedCall", operands).attr("f", Attr::Symbol(function));
    state.attr("config", "").attr("config_proto", "").attr("executor_type", "")
}
