//! `quant-insert-quantized-functions`: an integer version of every kind of spot.
//!
//! Each takes the spot's operands, then a scale and a zero point for the input, the weights, the
//! bias if there is one, and the result unless that is in float.

use crate::spot::{ACTIVATIONS, ATTR_MAP, LAYERS, Layer, QUANTIZED_OPS, Spot};
use tfmill_ir::{Attrs, Builder, Ir, Loc, Op, OpState, Result, Type};
use tfmill_rewrite::{Pass, Run};
use tfmill_tf::expr::{Expr, Site};

pub static INSERT_LIBRARY: Pass = Pass::on_module(
    "quant-insert-quantized-functions",
    "Adds the library of functions that compute layers on bytes",
    insert,
);

pub const QUANTIZE: &str = "quantize_i8";
pub const DEQUANTIZE: &str = "dequantize_i8";

pub fn function_name(spot: Spot, float_output: bool) -> String {
    format!("quantized_{}{}_fn", spot.name(), if float_output { "_float_output" } else { "" })
}

const GRID: [Type; 2] = [Type::F32, Type::I32];

fn insert(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    for layer in LAYERS {
        for float_output in [false, true] {
            let reshapes = [(true, true)].into_iter().filter(|_| layer.op == "tf.MatMul");
            for (reshape, bias) in [(false, true), (false, false)].into_iter().chain(reshapes) {
                for activation in [None].into_iter().chain(ACTIVATIONS.map(Some)) {
                    define_spot(
                        ir,
                        module,
                        Spot { layer, reshape, bias, activation },
                        float_output,
                    );
                }
            }
        }
    }
    define(ir, module, QUANTIZE, &[Type::F32, Type::F32, Type::I32], &|args| {
        quantize(args[0], &args[1..])
    });
    define(ir, module, DEQUANTIZE, &[Type::I8, Type::F32, Type::I32], &|args| {
        centred(args[0], args[2]).cast(Type::F32) * args[1]
    });
    Ok(())
}

type Formula<'a> = &'a dyn for<'g> Fn(&[Expr<'g>]) -> Expr<'g>;

/// Adds a function of tensors of any shape, unless the module has it already.
fn define(ir: &mut Ir, module: Op, name: &str, elements: &[Type], formula: Formula) -> Option<Op> {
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

fn define_spot(ir: &mut Ir, module: Op, spot: Spot, float_output: bool) -> Option<()> {
    let operands = 2 + usize::from(spot.bias) + usize::from(spot.reshape);
    let grids = GRID.repeat(2 + usize::from(spot.bias) + usize::from(!float_output));
    let elements = [&[Type::I8, Type::I8, Type::I32, Type::I32][..operands], &grids].concat();
    let function = define(ir, module, &function_name(spot, float_output), &elements, &|args| {
        let (operands, grids) = args.split_at(operands);
        // The identity keeps the weights from being folded into wider integers.
        let weights = centred(operands[1].apply("tf.Identity", &[]), grids[3]);
        let mut sums = multiply(spot.layer, centred(operands[0], grids[1]), weights);
        if spot.reshape {
            sums = sums.apply("tf.Reshape", &[operands[3]]);
        }
        if spot.bias {
            sums = sums + operands[2];
        }
        let real = sums.cast(Type::F32) * (grids[0] * grids[2]);
        let real = spot.activation.map_or(real, |name| real.apply(name, &[]));
        if float_output { real } else { quantize(real, &grids[grids.len() - 2..]) }
    })?;
    let followers =
        [spot.reshape.then_some("tf.Reshape"), spot.bias.then_some("tf.BiasAdd"), spot.activation];
    let titles = followers.into_iter().flatten().map(|name| &name["tf.".len()..]);
    ir.set_attr(
        function,
        QUANTIZED_OPS,
        [spot.layer.title].into_iter().chain(titles).collect::<Vec<_>>(),
    );
    Some(())
}

fn centred<'g>(bytes: Expr<'g>, zero_point: Expr<'g>) -> Expr<'g> {
    bytes.cast(Type::I32) - zero_point
}

fn quantize<'g>(real: Expr<'g>, grid: &[Expr<'g>]) -> Expr<'g> {
    let steps = real / grid[0] + grid[1].cast(Type::F32);
    steps.max(-128.0).min(127.0).apply("tf.Round", &[]).cast(Type::I8)
}

/// The attributes are stand-ins, until those of a spot replace them.
fn multiply<'g>(layer: &Layer, input: Expr<'g>, weights: Expr<'g>) -> Expr<'g> {
    let window = |rank| Attrs::new().with("strides", vec![1i64; rank]).with("padding", "VALID");
    // TensorFlow has some of the kernels only in float.
    let (attrs, element) = match layer.op {
        "tf.Conv2D" => (window(4), Type::I32),
        "tf.DepthwiseConv2dNative" => (window(4), Type::F32),
        "tf.Conv3D" => (window(5), Type::F32),
        "tf.Einsum" => (Attrs::new().with("equation", "...ab,bc->...ac"), Type::I32),
        _ => (Attrs::new(), Type::I32),
    };
    let op = input.cast(element).op(layer.op, &[weights.cast(element)]).terse().attrs(attrs);
    let sums = op.attr(ATTR_MAP, layer.attr_map()).emit_as(Type::unranked(element));
    sums.cast(Type::I32)
}
