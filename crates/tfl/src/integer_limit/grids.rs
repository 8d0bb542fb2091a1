//! What all kernels ask of grids, and what follows from an op's role.

use tfmill_ir::{QuantType, Result, Type, View, bail, ensure};

use super::NORMAL;
use super::site::{Extent, Site};
use crate::element::{F32, I32, I64, QI16, QI32, QI64, QU8, is_in, same_storage};
use crate::{ACTIVATION, Activation, Concatenation, Layer, Role, fixed_type};

/// How far a scale may be off the one that a kernel assumes, as a ratio.
const TOLERANCE: f64 = 1e-3;

fn is_near(a: f64, b: f64) -> bool {
    (a / b - 1.0).abs() <= TOLERANCE
}

pub fn check(site: &Site, converts: bool) -> Result {
    let quantized = site.operands.iter().chain(site.results).filter_map(|ty| ty.quant());
    for Extent { scale, .. } in quantized.flat_map(Extent::all) {
        ensure!((NORMAL.0..=NORMAL.1).contains(&scale), "cannot compute with the scale {scale:e}");
    }
    match Role::of(site.ir, site.op) {
        None => Ok(()),
        Some(Role::Picks | Role::Blends) => shared(site).and_then(|()| clamps(site)),
        Some(Role::Fixed(grid)) => activations(site, converts).and_then(|()| fixed(site, grid)),
        Some(Role::Rescales | Role::Multiplies) => activations(site, converts),
        Some(Role::Layer(layer)) => {
            activations(site, converts)?;
            weights(site, layer).and_then(|()| bias(site, layer))
        }
    }
}

fn shared(site: &Site) -> Result {
    // The kernel that joins unsigned bytes rescales them.
    let rescales = |ty: Type| site.ir.is(site.op, Concatenation::NAME) && is_in(ty, QU8);
    let types = site.operands.iter().chain(site.results).filter(|&&ty| !rescales(ty));
    let grids = types.filter_map(|ty| ty.quant()).filter(|quant| quant.axis().is_none());
    let grids: Vec<_> = grids.flat_map(QuantType::grids).map(|it| (it.0 as f32, it.1)).collect();
    match grids.array_windows().find(|[a, b]| a != b) {
        Some([a, b]) => bail!("needs one scale and zero point throughout, not {a:?} and {b:?}"),
        None => Ok(()),
    }
}

fn clamps(site: &Site) -> Result {
    let activation = site.ir.get(site.op, ACTIVATION);
    let clamps = activation.is_none_or(|it: Activation| it.bounds().is_some());
    ensure!(clamps || site.input_elements() == F32, "cannot apply its activation to integers");
    Ok(())
}

fn activations(site: &Site, converts: bool) -> Result {
    let is_hybrid = site.input_elements() == F32;
    let operands = match site.layer().is_some() || is_hybrid {
        true => site.operands.get(site.input()..=site.input()).unwrap_or_default(),
        false => site.operands,
    };
    for quant in operands.iter().chain(site.results).filter_map(|ty| ty.quant()) {
        ensure!(quant.axis().is_none(), "takes one scale for a tensor, not one for each channel");
    }
    let (Some(&input), Some(&result)) = (operands.first(), site.results.first()) else {
        return Ok(());
    };
    if is_in(input, QI16) {
        let mut quantized = operands.iter().chain([&result]).filter(|&&ty| is_in(ty, QI16));
        let is_symmetric = quantized.all(|ty| ty.quant().is_some_and(QuantType::is_symmetric));
        ensure!(is_symmetric, "takes 16 bits only with the zero point 0");
    }
    let keeps_width = converts || result.quant().is_none() || same_storage(input, result);
    ensure!(keeps_width, "cannot give {} for {}", result.element(), input.element());
    clamps(site)
}

fn fixed(site: &Site, grid: (f64, i64)) -> Result {
    let Some(result) = site.results.first().and_then(|ty| ty.quant()) else { return Ok(()) };
    let is_widened = site.quant(0).is_some_and(|input| input.bits < result.bits);
    let wanted = fixed_type(grid, result).grids();
    if let ([found], [wanted], false) = (&result.grids()[..], &wanted[..], is_widened) {
        let fits = is_near(found.0, wanted.0) && found.1 == wanted.1;
        ensure!(fits, "gives the scale and zero point {wanted:?}, not {found:?}");
    }
    Ok(())
}

fn weights(site: &Site, layer: Layer) -> Result {
    let Some(weights) = site.quant(layer.weights) else {
        bail!("cannot take weights in float for a quantized input");
    };
    let is_along_channels = weights.axis().is_none_or(|axis| axis == layer.axis);
    ensure!(is_along_channels, "needs the scales of its weights along axis {}", layer.axis);
    let is_dense = site.shape(layer.weights).is_some_and(|sizes| sizes.len() == 2);
    let subtracts_zero = is_dense && weights.axis().is_none() && site.input_elements() != F32;
    let fits = weights.is_symmetric() || !weights.signed || subtracts_zero;
    ensure!(fits, "needs weights with the zero point 0");
    Ok(())
}

fn bias(site: &Site, layer: Layer) -> Result {
    let bias = site.operands.get(layer.bias).filter(|ty| ty.is_tensor());
    let (Some(&bias), Some(input)) = (bias, site.extent(layer.input)) else { return Ok(()) };
    let wide = if site.input_elements() == QI16 { I64 | QI64 } else { 0 };
    ensure!(is_in(bias, I32 | QI32 | wide), "cannot add a bias of {}", bias.element());
    let (Some(bias), Some(weights)) = (bias.quant(), site.quant(layer.weights)) else {
        return Ok(());
    };
    let (found, weights) = (Extent::all(bias), Extent::all(weights));
    // Layers may share a bias of zeros. Kernels allow a fiftieth of the result's step in its scale.
    let is_zero =
        || site.numbers(layer.bias).and_then(|it| it.as_splat()).is_some_and(|it| it.is(0.0));
    let slack = site.result_scale().map_or(0.0, |step| step / 50.0);
    let pairs =
        found.iter().cycle().zip(weights.iter().cycle()).take(found.len().max(weights.len()));
    let pairs = pairs.map(|(found, weights)| (found.scale, input.scale * weights.scale));
    let apart = |(found, wanted): &(f64, f64)| (found - wanted).abs();
    let worst =
        pairs.filter(|it| !is_near(it.0, it.1)).max_by(|a, b| apart(a).total_cmp(&apart(b)));
    match worst.filter(|pair| apart(pair) > slack || !is_zero()) {
        Some((found, wanted)) => bail!("needs a bias of the scale {wanted:.3e}, not {found:.3e}"),
        None => Ok(()),
    }
}
