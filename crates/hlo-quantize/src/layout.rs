//! Putting the channels of images last, where the quantizer and LiteRT expect them.
//!
//! A convolution is put between transposes. The one after it then moves down past the ops that
//! follow, until it cancels the one before the next convolution.

use tfmill_hlo::attrs::{ints, padding};
use tfmill_hlo::dimensions::{Convolution, pick};
use tfmill_hlo::window;
use tfmill_hlo_passes::build::{DIALECT, HloExpr, list};
use tfmill_ir::{Builder, Ir, Op, OpState, Type, Value, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, rules};
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub static NCHW_TO_NHWC: Pass = Pass::on_functions(
    "tf-stablehlo-nchw-convolution-to-nhwc",
    "Turns each NCHW convolution into an NHWC one between transposes",
    |ir, function, _| Greedy::conversion(&[CONVOLUTIONS]).run(ir, function),
);

pub static DEFER_TRANSPOSES: Pass = Pass::on_functions(
    "tf-stablehlo-defer-activation-transpose",
    "Moves transposes from NHWC to NCHW past biases, activations and unpadded pooling",
    |ir, function, _| Greedy::conversion(&[ELEMENTWISE, UNPADDED_WINDOWS]).run(ir, function),
);

pub static FOLD_TRANSPOSES: Pass = Pass::on_functions(
    "tf-stablehlo-fold-constant-transpose",
    "Transposes float constants, and merges transposes that follow each other",
    |ir, function, _| Greedy::conversion(&[CONSTANTS, CHAINS]).run(ir, function),
);

pub static PROCESS_NCHW: Pass = Pass::on_functions(
    "stablehlo-process-nchw-tensor",
    "Makes NCHW convolutions and the ops between them work on NHWC",
    |ir, function, _| {
        Greedy::conversion(&[CONVOLUTIONS, CONSTANTS, CHAINS, ELEMENTWISE, WINDOWS])
            .run(ir, function)
    },
);

const CONVOLUTIONS: &[Rule] = formulas!["stablehlo.convolution" => convolve_channels_last];
const ELEMENTWISE: &[Rule] = formulas![
    "stablehlo.add" | "stablehlo.clamp" | "stablehlo.divide" | "stablehlo.logistic"
    | "stablehlo.maximum" | "stablehlo.minimum" | "stablehlo.multiply" | "stablehlo.subtract"
    | "stablehlo.tanh" => defer_past_elementwise,
];
const WINDOWS: &[Rule] = rules!["stablehlo.reduce_window" => defer_past_window];
const UNPADDED_WINDOWS: &[Rule] = rules!["stablehlo.reduce_window" => defer_past_unpadded_window];
const CONSTANTS: &[Rule] = rules!["stablehlo.transpose" => transpose_constant];
const CHAINS: &[Rule] = formulas!["stablehlo.transpose" => merge_transposes];

const TO_NHWC: [i64; 4] = [0, 2, 3, 1];
const TO_NCHW: [i64; 4] = [0, 3, 1, 2];
const TO_HWIO: [i64; 4] = [2, 3, 1, 0];

/// A quantized type may name an axis, which these rules do not move.
fn is_plain(ir: &Ir, op: Op) -> bool {
    let mut types = ir.operands(op).iter().chain(ir.results(op)).map(|&value| ir.ty(value));
    types.all(|ty| ty.quant().is_none() && ty.rank().is_some())
}

fn in_nhwc(ty: Type) -> Option<Type> {
    Some(ty.with_shape(&pick(ty.shape()?, &TO_NHWC)?))
}

/// The operand and the permutation of the transpose that makes `value`.
pub fn transposed(ir: &Ir, value: Value) -> Option<(Value, Vec<i64>)> {
    let op = ir.defined_by(value, "stablehlo.transpose").filter(|&op| is_plain(ir, op))?;
    Some((ir.operand(op, 0)?, ints(ir, op, "permutation")?))
}

/// The NHWC image that `value` is the NCHW form of.
fn nhwc_source(ir: &Ir, value: Value) -> Option<Value> {
    transposed(ir, value).filter(|(_, order)| *order == TO_NCHW).map(|(source, _)| source)
}

fn convolve_channels_last(site: Site) -> Option<Expr> {
    let ([image, kernel], layout) = (site.inputs()?, site.read(Convolution::of)?);
    require!(layout.input == TO_NHWC && layout.kernel == TO_HWIO && layout.output == TO_NHWC);
    require!(site.read(is_plain));
    let order = vec![0, 1, 2, 3];
    let layout = Convolution { input: order.clone(), kernel: order.clone(), output: order };
    let draft = site.copy(&[image.permuted(&TO_NHWC), kernel.permuted(&TO_HWIO)]);
    let result = draft.attr(Convolution::ATTR, layout.attr(DIALECT)).emit_as(in_nhwc(site.ty())?);
    Some(result.permuted(&TO_NCHW))
}

/// op(transpose(x), c)  =>  transpose(op(x, transpose(c))), if that leaves no more to transpose when
/// the model runs: each operand is such a transpose, a scalar, or a constant, perhaps broadcast.
fn defer_past_elementwise(site: Site) -> Option<Expr> {
    let source = |x: Expr| nhwc_source(&site.graph.ir(), x.value);
    require!(site.read(is_plain) && site.operands().into_iter().any(|x| source(x).is_some()));
    let operands = site.operands().into_iter().map(|x| match source(x) {
        Some(source) => Some(site.expr(source)),
        None if x.rank() == Some(0) => Some(x),
        None => {
            x.made_by("stablehlo.broadcast_in_dim").map_or(x, |[source]| source).as_tensor()?;
            Some(x.permuted(&TO_NHWC))
        }
    });
    let operands: Vec<Expr> = operands.collect::<Option<_>>()?;
    Some(site.copy(&operands).emit_as(in_nhwc(site.ty())?).permuted(&TO_NCHW))
}

fn defer_past_unpadded_window(rw: &mut Rewriter, op: Op) -> Option<()> {
    require!(window::of_reduction(rw, op)?.iter().all(|axis| axis.padding == (0, 0)));
    defer_past_window(rw, op)
}

fn defer_past_window(rw: &mut Rewriter, op: Op) -> Option<()> {
    let ([image, _], result) = (rw.inputs(op)?, rw.result(op)?);
    let axes = pick(&window::of_reduction(rw, op)?, &TO_NHWC).filter(|_| is_plain(rw, op))?;
    let (source, ty, moved) = (nhwc_source(rw, image)?, rw.ty(result), in_nhwc(rw.ty(result))?);
    for name in ["base_dilations", "window_dilations", "window_dimensions", "window_strides"] {
        if let Some(steps) = ints(rw, op, name).and_then(|steps| pick(&steps, &TO_NHWC)) {
            rw.set_attr(op, name, list(&steps));
        }
    }
    if rw.attrs(op).contains("padding") {
        rw.set_attr(op, "padding", padding(&Vec::from_iter(axes.iter().map(|axis| axis.padding))));
    }
    let uses = rw.uses(result).to_vec();
    rw.set_operand(op, 0, source);
    rw.set_type(result, moved);
    let back = OpState::of("stablehlo.transpose", &[result]).attr("permutation", list(&TO_NCHW));
    let back = Builder::after(rw, op).emit(back.result(ty));
    uses.into_iter().for_each(|used| rw.set_operand(used.op, used.index(), back));
    Some(())
}

fn transpose_constant(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (source, order) = transposed(rw, rw.result(op)?)?;
    require!(rw.ty(source).is_float() && rw.root_type().is_static());
    let order: Vec<usize> = order.into_iter().map(|axis| axis as usize).collect();
    let (tensor, original) =
        (rw.const_tensor(source)?.transpose(&order).ok()?, rw.defining_op(source)?);
    Some(Builder::before(rw, original).constant_in(DIALECT, tensor))
}

fn merge_transposes(site: Site) -> Option<Expr> {
    let (inner, second) = site.read(|ir, op| transposed(ir, ir.result(op)?))?;
    let (source, first) = site.read(|ir, _| transposed(ir, inner))?;
    Some(site.expr(source).permuted(&pick(&first, &second)?)).filter(|it| it.ty() == site.ty())
}
