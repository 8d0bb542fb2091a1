//! TensorFlow's `UniformQuantized` ops. They take their grids as operands, and HLO has them in types.

use crate::tf_types::{TO_INTEGERS, decode_constants, is_qint};
use prost::Message;
use tfmill_hlo::attrs::padding;
use tfmill_hlo::dimensions::{Convolution, pick};
use tfmill_hlo_passes::build::{DIALECT, HloExpr, list, op};
use tfmill_ir::{Attrs, Ir, Name, Op, QuantType, Result, Type, require};
use tfmill_rewrite::{Greedy, Pass, Rule, Run};
use tfmill_tf::expr::{Draft, Expr, Site};
use tfmill_tf::formulas;

pub static TF_OPS_TO_MHLO: Pass = Pass::on_functions(
    "quant-convert-tf-quant-ops-to-mhlo",
    "Turns TensorFlow's UniformQuantized ops into MHLO on quantized types",
    lower,
);

const RULES: &[Rule] = formulas![
    "tf.UniformQuantize" => quantize,
    "tf.UniformDequantize" => dequantize,
    "tf.UniformRequantize" => requantize,
    "tf.UniformQuantizedAdd" => add,
    "tf.UniformQuantizedClipByValue" => clip,
    "tf.UniformQuantizedDot" => |site| product(site, dot),
    "tf.UniformQuantizedConvolution" => |site| product(site, convolution),
    "tf.UniformQuantizedDotHybrid" => |site| hybrid(site, dot),
    "tf.UniformQuantizedConvolutionHybrid" => |site| hybrid(site, convolution),
];

fn lower(ir: &mut Ir, function: Op, _: &mut Run) -> Result {
    decode_constants(ir, function)?;
    let first_new = ir.op_capacity();
    Greedy::conversion(&[RULES]).run(ir, function)?;
    for op in ir.descendants(function) {
        if RULES.iter().any(|rule| rule.applies_to(ir.name(op))) {
            let needs = "needs constant scales and zero points that fit its operands, known ranks, \
                         and known sizes for SAME padding";
            return Err(ir.error(op, needs));
        }
        let types = || [ir.operand_types(op), ir.result_types(op)].concat();
        if ir.is(op, "tf.Cast") && types().into_iter().any(is_qint) {
            ir.edit_attrs(op, |attrs| *attrs = Attrs::new());
            ir.rename(op, "mhlo.convert");
        } else if op.index() >= first_new {
            tfmill_hlo::change_dialect(ir, op, "mhlo");
        }
    }
    TO_INTEGERS.apply(ir, function)
}

/// The quantized version of `ty`. Its scales are the operand `at`, its zero points the next one, and
/// the names of its attributes begin with `role`.
fn grid(site: Site, ty: Type, role: &str, at: usize) -> Option<QuantType> {
    let get = |name: &str| site.get::<i64>(&format!("{role}quantization_{name}"));
    let axis = usize::try_from(get("axis").unwrap_or(-1)).ok();
    let scales = site.operand(at)?.as_tensor()?.to_f64s()?;
    let zero_points = site.operand(at + 1)?.as_tensor()?.to_i64s()?;
    let count = axis.map_or(Some(1), |axis| ty.shape()?.get(axis).copied())?;
    require!(scales.len() == zero_points.len() && (count < 0 || count == scales.len() as i64));
    require!(!scales.is_empty() && scales.iter().all(|&scale| scale > 0.0 && scale.is_finite()));
    let dtype = ty.dtype().filter(|_| ty.rank().is_some())?;
    let storage = QuantType::storage(!dtype.is_unsigned(), 8 * dtype.size() as u32, false);
    let (range, (low, high)) = ((get("min_val")?, get("max_val")?), storage.range);
    require!(low <= range.0 && range.0 < range.1 && range.1 <= high);
    let grids: Vec<_> = scales.into_iter().zip(zero_points).collect();
    Some(QuantType { range, ..storage.with_grids(axis, &grids) })
}

/// The integers `x`, seen as `quant`.
fn typed<'g>(x: Expr<'g>, quant: &QuantType) -> Expr<'g> {
    let ty = x.ty().with_element(quant.clone().ty());
    let source = x.made_by("tf.Cast").map_or(x, |[source]| source);
    match source.as_tensor().filter(|codes| Some(codes.dtype()) == ty.dtype()) {
        Some(codes) => {
            let ty = ty.with_shape(&codes.dims());
            op(x.graph, "constant", &[]).attr("value", codes).emit_as(ty)
        }
        None => x.hlo("bitcast_convert", &[]).emit_as(ty),
    }
}

fn operand<'g>(site: Site<'g>, index: usize, role: &str, at: usize) -> Option<Expr<'g>> {
    let x = site.operand(index)?;
    Some(typed(x, &grid(site, x.ty(), role, at)?))
}

fn result_type(site: Site, role: &str, at: usize) -> Option<Type> {
    Some(site.ty().with_element(grid(site, site.ty(), role, at)?.ty()))
}

/// Makes the op with a quantized result, and gives its integers.
fn finish<'g>(site: Site<'g>, draft: Draft<'g>, ty: Type) -> Expr<'g> {
    draft.emit_as(ty).hlo("bitcast_convert", &[]).emit_as(site.ty())
}

fn quantize(site: Site) -> Option<Expr> {
    Some(finish(site, site.operand(0)?.hlo("uniform_quantize", &[]), result_type(site, "", 1)?))
}

fn dequantize(site: Site) -> Option<Expr> {
    Some(operand(site, 0, "", 1)?.hlo("uniform_dequantize", &[]).emit_as(site.ty()))
}

fn requantize(site: Site) -> Option<Expr> {
    let draft = operand(site, 0, "input_", 1)?.hlo("uniform_quantize", &[]);
    Some(finish(site, draft, result_type(site, "output_", 3)?))
}

fn add(site: Site) -> Option<Expr> {
    let (lhs, rhs) = (operand(site, 0, "lhs_", 2)?, operand(site, 1, "rhs_", 4)?);
    let (low, high) = (lhs.rank().min(rhs.rank())? as i64, lhs.rank().max(rhs.rank())? as i64);
    let mut draft = lhs.op("chlo.broadcast_add", &[rhs]);
    if 0 < low && low < high {
        draft = draft.attr("broadcast_dimensions", list(&Vec::from_iter(high - low..high)));
    }
    Some(finish(site, draft, result_type(site, "output_", 6)?))
}

/// With a grid for each channel, the bounds may be vectors along that axis.
fn clip<'g>(site: Site<'g>) -> Option<Expr<'g>> {
    let (x, ty) = (operand(site, 0, "", 3)?, result_type(site, "", 3)?);
    let quant = ty.quant()?;
    let bounded = |x: Expr<'g>, name: Name, index: usize| {
        let bound = site.operand(index)?;
        let Some(axis) = quant.axis() else {
            return Some(site.graph.op(name, &[x, typed(bound, quant)]));
        };
        let own = if bound.rank()? == 1 { 0 } else { axis };
        require!(bound.ty().dim(own as i64)? == quant.grids().len() as i64);
        let bound = typed(bound, &quant.with_grids(Some(own), &quant.grids()));
        Some(site.graph.op(name, &[x, bound]).attr("broadcast_dimensions", list(&[axis as i64])))
    };
    let raised = bounded(x, "chlo.broadcast_maximum", 1)?.emit_as(ty);
    Some(finish(site, bounded(raised, "chlo.broadcast_minimum", 2)?, ty))
}

type Layer = for<'g> fn(Site<'g>, Expr<'g>, Expr<'g>) -> Option<Draft<'g>>;

fn product(site: Site, layer: Layer) -> Option<Expr> {
    let draft = layer(site, operand(site, 0, "lhs_", 2)?, operand(site, 1, "rhs_", 4)?)?;
    Some(finish(site, draft, result_type(site, "output_", 6)?))
}

fn hybrid(site: Site, layer: Layer) -> Option<Expr> {
    Some(layer(site, site.operand(0)?, operand(site, 1, "rhs_", 2)?)?.emit_as(site.ty()))
}

fn dot<'g>(_: Site<'g>, lhs: Expr<'g>, rhs: Expr<'g>) -> Option<Draft<'g>> {
    Some(lhs.hlo("dot", &[rhs]))
}

/// The `dimension_numbers` of a convolution.
#[derive(Clone, PartialEq, Message)]
struct Dimensions {
    #[prost(int64, tag = "1")]
    input_batch: i64,
    #[prost(int64, tag = "2")]
    input_feature: i64,
    #[prost(int64, repeated, tag = "3")]
    input_spatial: Vec<i64>,
    #[prost(int64, tag = "4")]
    kernel_input_feature: i64,
    #[prost(int64, tag = "5")]
    kernel_output_feature: i64,
    #[prost(int64, repeated, tag = "6")]
    kernel_spatial: Vec<i64>,
    #[prost(int64, tag = "7")]
    output_batch: i64,
    #[prost(int64, tag = "8")]
    output_feature: i64,
    #[prost(int64, repeated, tag = "9")]
    output_spatial: Vec<i64>,
}

/// Unless the op says otherwise, channels come first.
fn layout(site: Site, rank: usize) -> Option<Convolution> {
    let it: Dimensions = site.read(tfmill_tf::xla::dimension_numbers)?;
    let space = || 2..rank as i64;
    let image: Vec<i64> = [0].into_iter().chain(space()).chain([1]).collect();
    let layout = match it == Dimensions::default() {
        true => Convolution {
            input: image.clone(),
            kernel: space().chain([1, 0]).collect(),
            output: image,
        },
        false => Convolution {
            input: [vec![it.input_batch], it.input_spatial, vec![it.input_feature]].concat(),
            kernel: [it.kernel_spatial, vec![it.kernel_input_feature, it.kernel_output_feature]]
                .concat(),
            output: [vec![it.output_batch], it.output_spatial, vec![it.output_feature]].concat(),
        },
    };
    let fits = |axes: &Vec<i64>| axes.len() == rank && tfmill_hlo::dimensions::are_axes(axes, rank);
    require!([&layout.input, &layout.kernel, &layout.output].into_iter().all(fits));
    Some(layout)
}

fn convolution<'g>(site: Site<'g>, lhs: Expr<'g>, rhs: Expr<'g>) -> Option<Draft<'g>> {
    let (layout, count) = (layout(site, lhs.rank()?)?, lhs.rank()?.checked_sub(2)?);
    let steps = |name| {
        let steps = site.read(|ir, op| tfmill_hlo::attrs::ints_or(ir, op, name, count, 1))?;
        steps.iter().all(|step| (1..=i32::MAX.into()).contains(step)).then_some(steps)
    };
    let (strides, bases, dilations) =
        (steps("window_strides")?, steps("lhs_dilation")?, steps("rhs_dilation")?);
    let (image, kernel) =
        (pick(lhs.shape()?, &layout.input[1..])?, pick(rhs.shape()?, &layout.kernel)?);
    let explicit: Vec<i64> = site.get("explicit_padding").unwrap_or_default();
    let margins = |axis: usize| match site.get::<String>("padding")?.as_str() {
        "VALID" => Some((0, 0)),
        "EXPLICIT" => Some((*explicit.get(2 * axis)?, *explicit.get(2 * axis + 1)?)),
        "SAME" => {
            // From the first element to the last, and from there to the last start of a window.
            let reach = |size: i64, step| (size - 1).checked_mul(step).filter(|_| size > 0);
            let rest = reach(image[axis], bases[axis])? % strides[axis];
            let total = (reach(kernel[axis], dilations[axis])? - rest).max(0);
            Some((total / 2, total - total / 2))
        }
        _ => None,
    };
    let groups = |name| site.get::<i64>(name).unwrap_or(1);
    let draft = (lhs.hlo("convolution", &[rhs]))
        .attr(Convolution::ATTR, layout.attr(DIALECT))
        .attr("padding", padding(&(0..count).map(margins).collect::<Option<Vec<_>>>()?))
        .attr("window_strides", list(&strides))
        .attr("lhs_dilation", list(&bases))
        .attr("rhs_dilation", list(&dilations))
        .attr("batch_group_count", groups("batch_group_count"))
        .attr("feature_group_count", groups("feature_group_count"));
    Some(draft)
}
