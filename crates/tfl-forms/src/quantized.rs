//! Quantized ops that the consumer has only for other grids, or only in float.

use tfmill_ir::VOLATILE;
use tfmill_ir::{Attr, QuantType, Traits, Type, require};
use tfmill_rewrite::Rule;
use tfmill_tfl::expr::{Expr, Site};
use tfmill_tfl::{Dequantize, Layer, Property, Quantize, Relu, Relu6, field, formulas};

pub static RULES: &[Rule] = formulas![
    Relu6 => rescale_by_relu,
    Dequantize => dequantize_constant,
    Quantize => round_to_signed,
    _ => quantize_inputs_symmetrically,
    _ => compute_in_float,
];

/// Whether saturating already keeps values between the bounds, as they round on this grid.
pub fn lies_within(quant: &QuantType, low: f64, high: f64) -> bool {
    quant.grids().into_iter().all(|(scale, zero_point)| {
        let step = |real: f64| (real / scale).round() + zero_point as f64;
        step(low) <= quant.range.0 as f64 && quant.range.1 as f64 <= step(high)
    })
}

/// `x` on a grid whose zero point is 0, as the weights of a layer must be.
pub fn centred(x: Expr) -> Option<Expr> {
    let Some(quant) = x.ty().quant() else { return Some(x) };
    let [(scale, zero_point)] = quant.grids()[..] else { return None };
    if zero_point == 0 {
        return Some(x);
    }
    let (least, most) = quant.range;
    let reach = (most - zero_point).max(zero_point - least) as f64 * scale;
    let centred = quant.with_grids(None, &[(reach / most as f64, 0)]);
    quant.signed.then(|| x.quantize(x.ty().with_element(centred.ty())))
}

fn rescale_by_relu(site: Site, Relu6 { x }: Relu6) -> Option<Expr> {
    let ty = site.ty();
    let is_capped = lies_within(ty.quant()?, f64::NEG_INFINITY, 6.0);
    let rescaled = site.graph.emit_as(ty, Relu { x });
    Some(if is_capped { rescaled } else { site.graph.emit_as(ty, Relu6 { x: rescaled.value }) })
}

fn dequantize_constant(site: Site, Dequantize { input }: Dequantize) -> Option<Expr> {
    let stored = site.expr(input);
    require!(stored.ty().quant().is_some());
    Some(site.graph.constant(stored.as_reals()?))
}

/// Unsigned bytes, by way of the signed ones that stand for the same numbers.
fn round_to_signed(site: Site, Quantize { input, qtype }: Quantize) -> Option<Expr> {
    let unsigned = qtype.quant().filter(|quant| !quant.signed && quant.bits == 8)?;
    let signed = qtype.with_element(unsigned.with_sign(true).ty());
    Some(site.expr(input).quantize(signed).quantize(qtype))
}

/// The first kernels for integer weights on float inputs had no zero point for those.
fn quantize_inputs_symmetrically(site: Site) -> Option<Expr> {
    const ASYMMETRIC: &str = field!(FullyConnected.asymmetric_quantize_inputs);
    require!(site.flag(ASYMMETRIC));
    Some(site.copy(&site.operands()).attr(ASYMMETRIC, false).emit_as(site.ty()))
}

fn compute_in_float<'g>(site: Site<'g>) -> Option<Vec<Expr<'g>>> {
    require!(site.read(|ir, op| ir.has(op, Traits::PURE) && !Property::ChangesGrid.holds(ir, op)));
    // A layer in float would have weights of four times the size.
    require!(site.read(Layer::of).is_none());
    let (operands, types) = (site.operands(), site.types());
    require!(operands.iter().any(|operand| operand.ty().quant().is_some()));
    let widen = |x: Expr<'g>| {
        let folded = || Some(site.graph.constant(x.as_reals()?));
        x.plain().or_else(folded).unwrap_or_else(|| x.dequantize())
    };
    let operands: Vec<_> = operands.into_iter().map(widen).collect();
    let real = |&ty: &Type| if ty.quant().is_some() { ty.with_element(Type::F32) } else { ty };
    let results = site.copy(&operands).emit_all(&types.iter().map(real).collect::<Vec<_>>());
    let narrow = |(result, qtype): (Expr<'g>, Type)| match qtype.quant() {
        None => result,
        Some(_) => {
            let rounding = site.graph.draft(Quantize { input: result.value, qtype });
            rounding.attr(VOLATILE, Attr::Unit).emit_as(qtype)
        }
    };
    Some(results.into_iter().zip(types).map(narrow).collect())
}
