//! The groups of ops that are quantized as one.

use tfmill_ir::{Attr, Ir, Name, Op, OpState, Tensor, Type, Value, require};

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
    /// The position of its input among its operands.
    pub input: usize,
    pub weights: usize,
    /// Of operands. Any others are integers.
    pub count: usize,
}

const PLAIN: Layer =
    Layer { op: "", stem: "", title: "", attrs: &[], input: 0, weights: 1, count: 2 };
const GATHER: Name = "tf.GatherV2";
pub const DEPTHWISE: Name = "tf.DepthwiseConv2dNative";

pub static LAYERS: &[Layer] = &[
    Layer {
        op: GATHER,
        stem: "gather",
        title: "Gather",
        attrs: &["batch_dims"],
        input: 1,
        weights: 0,
        count: 3,
    },
    Layer {
        op: "tf.Conv2D",
        stem: "conv2d",
        title: "Conv2D",
        attrs: &["strides", "use_cudnn_on_gpu", "padding", "explicit_paddings", "dilations"],
        ..PLAIN
    },
    Layer {
        op: DEPTHWISE,
        stem: "depthwise_conv2d",
        title: "DepthwiseConv2D",
        attrs: &["strides", "padding", "explicit_paddings", "dilations"],
        ..PLAIN
    },
    Layer {
        op: "tf.MatMul",
        stem: "matmul",
        title: "MatMul",
        attrs: &["transpose_a", "transpose_b"],
        ..PLAIN
    },
    Layer {
        op: "tf.Conv3D",
        stem: "conv3d",
        title: "Conv3D",
        attrs: &["strides", "padding", "dilations"],
        ..PLAIN
    },
    Layer {
        op: "tf.BatchMatMulV2",
        stem: "batch_matmul",
        title: "BatchMatMul",
        attrs: &["adj_x", "adj_y"],
        ..PLAIN
    },
    Layer { op: "tf.Einsum", stem: "einsum", title: "Einsum", attrs: &["equation"], ..PLAIN },
    Layer {
        op: "tf.Conv2DBackpropInput",
        stem: "transposed_conv2d",
        title: "TransposedConv2D",
        attrs: &["strides", "padding", "explicit_paddings", "dilations"],
        input: 2,
        weights: 1,
        count: 3,
    },
];

impl Layer {
    pub fn of(ir: &Ir, op: Op) -> Option<&'static Layer> {
        LAYERS.iter().find(|layer| ir.is(op, layer.op))
    }

    /// Whether it picks among its weights, and multiplies nothing.
    pub fn looks_up(&self) -> bool {
        self.op == GATHER
    }

    pub fn is_convolution(&self) -> bool {
        self.op.contains("Conv")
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
            require!(names.contains(&ir.name(op)) && is_plain(op));
            ops.push(ir.defining_op(input).filter(|&inner| ir.block(inner) == ir.block(last))?);
            Some(ir.name(op))
        };
        let activation = step_over(&ACTIVATIONS);
        let bias = step_over(&["tf.BiasAdd"]).is_some();
        let reshape = bias && step_over(&["tf.Reshape"]).is_some();
        ops.reverse();
        let layer = Layer::of(ir, ops[0]).filter(|layer| !reshape || layer.op == "tf.MatMul")?;
        require!(ir.operands(ops[0]).len() == layer.count && (ops.len() == 1 || !layer.looks_up()));
        let is_real = ir.element(ir.operand(ops[0], layer.weights)?) == Type::F32;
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

/// The call of a composite function. Its operands are the layer's, then the bias, then the shape.
#[derive(Clone, Copy)]
pub struct Lifted {
    pub call: Op,
    pub spot: Spot,
    /// The layer's op within the function.
    pub layer: Op,
}

impl Lifted {
    /// Whether or not the call is to be quantized.
    pub fn any(ir: &Ir, call: Op) -> Option<Lifted> {
        let composite = ir.callee(call).filter(|&it| is_composite(ir, it))?;
        let (spot, ops) = Spot::ending_at(ir, ir.defining_op(*ir.returned(composite).first()?)?)?;
        let count = spot.layer.count + usize::from(spot.bias) + usize::from(spot.reshape);
        let takes_arguments = ir.function_args(composite).starts_with(ir.operands(ops[0]));
        require!(takes_arguments && ir.operands(call).len() == count);
        Some(Lifted { call, spot, layer: ops[0] })
    }

    pub fn of(ir: &Ir, call: Op) -> Option<Lifted> {
        Lifted::any(ir, call).filter(|_| is_quantizable(ir, call))
    }

    pub fn input(self, ir: &Ir) -> Value {
        ir.operands(self.call)[self.spot.layer.input]
    }

    pub fn weights(self, ir: &Ir) -> Value {
        ir.operands(self.call)[self.spot.layer.weights]
    }

    pub fn bias(self, ir: &Ir) -> Option<Value> {
        ir.operand(self.call, self.spot.layer.count).filter(|_| self.spot.bias)
    }

    /// The axis of weights of this shape that has one position for each channel of the result.
    pub fn channel_axis(self, ir: &Ir, weights: &[i64]) -> Option<usize> {
        let from_end = match self.spot.layer.op {
            _ if self.spot.reshape => return None,
            GATHER | "tf.Einsum" => return None,
            DEPTHWISE if weights.get(2) == Some(&1) => 1,
            DEPTHWISE => (weights.last() == Some(&1)).then_some(2)?,
            "tf.Conv2DBackpropInput" => 2,
            _ if ir.flag(self.layer, "transpose_b") || ir.flag(self.layer, "adj_y") => 2,
            _ => 1,
        };
        weights.len().checked_sub(from_end)
    }
}

/// A function that has been through a GraphDef has `tf.` before its attributes.
pub fn is_composite(ir: &Ir, function: Op) -> bool {
    ir.flag(function, COMPOSITE) || ir.flag(function, &format!("tf.{COMPOSITE}"))
}

pub fn is_quantizable(ir: &Ir, call: Op) -> bool {
    ir.str_attr(call, QUANT_TRAIT) == Some("fully_quantizable")
}

/// The constant that a value is, or that it is rounded from or stored as.
pub fn constant_behind(ir: &Ir, value: Value) -> Option<Tensor> {
    let casts = ["quantization.dcast", "quantization.qcast", "quantization.scast"];
    let uncast =
        |&it: &Value| ir.operand(ir.defining_op(it).filter(|&op| casts.contains(&ir.name(op)))?, 0);
    ir.const_tensor(std::iter::successors(Some(value), uncast).last()?)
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
