//! `quant-insert-quantized-functions`: an integer version of every kind of spot.
//!
//! Each takes the spot's operands, and then a scale and a zero point for each that is quantized: the
//! input, the weights, the bias and the result, in this order.

use crate::choices::{Method, Opset};
use crate::spot::{ACTIVATIONS, ATTR_MAP, DEPTHWISE, LAYERS, Layer, QUANTIZED_OPS, Spot};
use tfmill_ir::{Attrs, Builder, Ir, Loc, Op, OpState, Result, Type};
use tfmill_rewrite::{Pass, Run, options};
use tfmill_tf::expr::{Expr, Site};

options! {
    pub struct LibraryOptions {
        /// ptq, drq or weight_only
        quantization_method: Method = Method::Static,
        /// No effect: XLA takes the same functions
        target_opset: Opset = Opset::Tf,
    }
}

pub static INSERT_LIBRARY: Pass<LibraryOptions> = Pass::on_module(
    "quant-insert-quantized-functions",
    "Adds the library of functions that compute layers on bytes",
    insert,
);

pub const QUANTIZE: &str = "quantize_i8";
pub const DEQUANTIZE: &str = "dequantize_i8";

/// What a function of [`Method::Static`] gives.
#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    Bytes,
    /// Floats within the range of a grid, but not rounded onto it.
    Clamped,
    /// Floats, for a result that has no grid.
    Exact,
}

pub fn function_name(spot: Spot, output: Output) -> String {
    let ending = match output {
        _ if spot.layer.looks_up() => "_hybrid",
        Output::Bytes => "",
        Output::Clamped => "_float_output",
        Output::Exact => "_exact_output",
    };
    format!("quantized_{}{ending}_fn", spot.name())
}

/// Of the other methods, whose functions take floats and give floats.
pub fn hybrid_name(layer: &Layer) -> String {
    format!("quantized_{}_fn", layer.stem)
}

const GRID: [Type; 2] = [Type::F32, Type::I32];

fn insert(ir: &mut Ir, module: Op, run: &mut Run<LibraryOptions>) -> Result {
    let method = run.options.quantization_method;
    if method == Method::Static {
        insert_static(ir, module);
        return Ok(());
    }
    let mut layers: Vec<_> = LAYERS.iter().filter(|it| it.op != "tf.Einsum").collect();
    layers.sort_by_key(|it| (it.op != "tf.MatMul", it.looks_up()));
    for layer in layers {
        define_hybrid(ir, module, &hybrid_name(layer), layer, method);
    }
    Ok(())
}

fn insert_static(ir: &mut Ir, module: Op) {
    for layer in LAYERS {
        let bare = Spot { layer, reshape: false, bias: false, activation: None };
        if layer.looks_up() {
            let name = function_name(bare, Output::Exact);
            define_hybrid(ir, module, &name, layer, Method::WeightOnly);
            continue;
        }
        for output in [Output::Bytes, Output::Clamped, Output::Exact] {
            let reshapes = [(true, true)].into_iter().filter(|_| layer.op == "tf.MatMul");
            for (reshape, bias) in [(false, true), (false, false)].into_iter().chain(reshapes) {
                for activation in [None].into_iter().chain(ACTIVATIONS.map(Some)) {
                    define_spot(ir, module, Spot { layer, reshape, bias, activation }, output);
                }
            }
        }
    }
    define(ir, module, QUANTIZE, &[Type::F32, Type::F32, Type::I32], &|args| {
        quantize(args[0], args[1], args[2].cast(Type::F32))
    });
    define(ir, module, DEQUANTIZE, &[Type::I8, Type::F32, Type::I32], &|args| {
        centred(args[0], args[2]).cast(Type::F32) * args[1]
    });
}

pub type Formula<'a> = &'a dyn for<'g> Fn(&[Expr<'g>]) -> Expr<'g>;

/// Adds a function of tensors of any shape, unless the module has it already.
pub fn define(
    ir: &mut Ir,
    module: Op,
    name: &str,
    elements: &[Type],
    formula: Formula,
) -> Option<Op> {
    tfmill_ir::require!(ir.lookup(module, name).is_none());
    let types: Vec<_> = elements.iter().map(|&element| Type::unranked(element)).collect();
    let function = ir.new_function(name, &types, &[], Loc::Unknown);
    let (body, args) = (ir.body(function)?, ir.function_args(function).to_vec());
    let end = Builder::at_end(ir, body).build(OpState::of("func.return", &args).results(&[]));
    let result = Site::at(ir, end, |site| formula(&site.operands()).value);
    ir.set_operands(end, &[result]);
    ir.sync_signature(function);
    ir.add_symbol(module, function);
    Some(function)
}

/// The elements of a layer's operands, when its input has these.
fn operand_elements(layer: &Layer, input: Type) -> Vec<Type> {
    let mut elements = vec![Type::I32; layer.count];
    elements[layer.input] = if layer.looks_up() { Type::I32 } else { input };
    elements[layer.weights] = Type::I8;
    elements
}

fn define_spot(ir: &mut Ir, module: Op, spot: Spot, output: Output) -> Option<()> {
    let layer = spot.layer;
    let mut elements = operand_elements(layer, Type::I8);
    elements.extend(vec![Type::I32; usize::from(spot.bias) + usize::from(spot.reshape)]);
    let count = elements.len();
    elements.extend(GRID.repeat(2 + usize::from(spot.bias) + usize::from(output != Output::Exact)));
    let function = define(ir, module, &function_name(spot, output), &elements, &|args| {
        let (operands, grids) = args.split_at(count);
        let weights = centred(shielded(operands[layer.weights]), grids[3]);
        let mut sums =
            in_integers(layer, operands, centred(operands[layer.input], grids[1]), weights);
        if spot.reshape {
            sums = sums.apply("tf.Reshape", &[operands[layer.count + 1]]);
        }
        if spot.bias {
            sums = sums + operands[layer.count];
        }
        let real = sums.cast(Type::F32) * (grids[0] * grids[2]);
        let real = spot.activation.map_or(real, |name| real.apply(name, &[]));
        let (scale, zero_point) =
            (grids[grids.len() - 2], || grids[grids.len() - 1].cast(Type::F32));
        match output {
            Output::Bytes => quantize(real, scale, zero_point()),
            Output::Clamped => {
                let zero_point = zero_point();
                real.max((-128.0 - zero_point) * scale).min((127.0 - zero_point) * scale)
            }
            Output::Exact => real,
        }
    })?;
    let followers =
        [spot.reshape.then_some("tf.Reshape"), spot.bias.then_some("tf.BiasAdd"), spot.activation];
    let titles = followers.into_iter().flatten().map(|name| &name["tf.".len()..]);
    ir.set_attr(
        function,
        QUANTIZED_OPS,
        [layer.title].into_iter().chain(titles).collect::<Vec<_>>(),
    );
    Some(())
}

/// Weights that multiply must be symmetric, so that their scale can wait for the result.
fn define_hybrid(ir: &mut Ir, module: Op, name: &str, layer: &Layer, method: Method) -> Option<()> {
    let elements = [&operand_elements(layer, Type::F32)[..], &GRID].concat();
    let function = define(ir, module, name, &elements, &|args| {
        let (input, weights) = (args[layer.input], shielded(args[layer.weights]));
        let steps = match method {
            _ if layer.looks_up() => {
                centred(apply(layer, args, input, weights), args[layer.count + 1]).cast(Type::F32)
            }
            Method::Dynamic => {
                let (integers, scale) = on_own_grids(layer, input);
                in_integers(layer, args, integers, weights.cast(Type::I32)).cast(Type::F32) * scale
            }
            _ => apply(layer, args, input, weights.cast(Type::F32)),
        };
        steps * args[layer.count]
    })?;
    ir.set_attr(function, QUANTIZED_OPS, vec![layer.title]);
    Some(())
}

/// Rounds each row, or each image, onto the grid that spans it, so that no result depends on the
/// rest of the batch. Gives the steps from the zero points, and the scales.
fn on_own_grids<'g>(layer: &Layer, real: Expr<'g>) -> (Expr<'g>, Expr<'g>) {
    let axes = real.graph.ints(match layer.op {
        "tf.Conv3D" => &[1, 2, 3, 4],
        _ if layer.is_convolution() => &[1, 2, 3],
        _ => &[-1],
    });
    let low = real.reduce("tf.Min", axes, true).min(0.0);
    let high = real.reduce("tf.Max", axes, true).max(0.0);
    let scale = ((high - low) / 255.0).max(f64::from(f32::MIN_POSITIVE));
    let zero_point = (-128.0 - low / scale).apply("tf.Round", &[]);
    let bytes = quantize(real, scale, zero_point);
    (centred(bytes, zero_point.cast(Type::I8).cast(Type::I32)), scale)
}

/// The identity keeps constant bytes from being folded into something wider.
pub fn shielded(bytes: Expr) -> Expr {
    bytes.apply("tf.Identity", &[])
}

fn centred<'g>(bytes: Expr<'g>, zero_point: Expr<'g>) -> Expr<'g> {
    bytes.cast(Type::I32) - zero_point
}

fn quantize<'g>(real: Expr<'g>, scale: Expr<'g>, zero_point: Expr<'g>) -> Expr<'g> {
    (real / scale + zero_point).max(-128.0).min(127.0).apply("tf.Round", &[]).cast(Type::I8)
}

/// TensorFlow has some of the kernels only in float.
fn in_integers<'g>(
    layer: &Layer,
    operands: &[Expr<'g>],
    input: Expr<'g>,
    weights: Expr<'g>,
) -> Expr<'g> {
    let element = if matches!(layer.op, DEPTHWISE | "tf.Conv3D") { Type::F32 } else { Type::I32 };
    apply(layer, operands, input.cast(element), weights.cast(element)).cast(Type::I32)
}

/// The layer's op, with `operands` for all but its input and its weights. The attributes are
/// stand-ins, until those of a spot replace them.
fn apply<'g>(layer: &Layer, operands: &[Expr<'g>], input: Expr<'g>, weights: Expr<'g>) -> Expr<'g> {
    let window = |rank| Attrs::new().with("strides", vec![1i64; rank]).with("padding", "VALID");
    let attrs = match layer.op {
        "tf.Conv3D" => window(5),
        "tf.Einsum" => Attrs::new().with("equation", "...ab,bc->...ac"),
        _ if layer.is_convolution() => window(4),
        _ => Attrs::new(),
    };
    let mut operands = operands[..layer.count].to_vec();
    (operands[layer.input], operands[layer.weights]) = (input, weights);
    let op = input.graph.op(layer.op, &operands).terse().attrs(attrs);
    op.attr(ATTR_MAP, layer.attr_map()).emit_as(Type::unranked(weights.element()))
}
