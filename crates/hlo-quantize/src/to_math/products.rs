//! Products and convolutions of quantized values, summed in 32 bits.
//!
//! With weights `w` that have no zero point, `Σ (x - z) w = Σ x w - z Σ w`. The first sum multiplies
//! bytes, which is what hardware is fast at, and the second is a constant. Other operands are first
//! widened, and lose their zero points.

use super::codes::{self, Codes, convert, scalar, spread_like};
use tfmill_hlo::dimensions::{Convolution, Dot, others};
use tfmill_hlo::window;
use tfmill_hlo_passes::build::{DIALECT, HloExpr, list};
use tfmill_ir::{QuantType, Tensor, Type, require};
use tfmill_tf::expr::{Expr, Site};

/// Operands with more bits between them would soon overflow the sums.
const MOST_BITS: u32 = 16;

/// The axes of the weights that are not summed over, and where each is in the result.
struct Channels {
    in_weights: Vec<i64>,
    in_result: Vec<i64>,
}

impl Channels {
    fn of(site: Site) -> Option<Channels> {
        let (rank, weights) = (site.ty().rank()? as i64, site.operand(1)?.rank()?);
        let dot = match site.name() {
            "stablehlo.convolution" => {
                let layout = site.read(Convolution::of)?;
                let (in_weights, in_result) =
                    (vec![*layout.kernel.last()?], vec![*layout.output.last()?]);
                return Some(Channels { in_weights, in_result });
            }
            "stablehlo.dot" => Dot { rhs_contracting_dimensions: vec![0], ..Dot::default() },
            _ => site.read(Dot::of)?,
        };
        let batch = dot.rhs_batching_dimensions;
        let free = others(weights, &[&batch[..], &dot.rhs_contracting_dimensions].concat());
        let in_result = (0..batch.len() as i64).chain(rank - free.len() as i64..rank).collect();
        Some(Channels { in_weights: [batch, free].concat(), in_result })
    }
}

pub fn lower(site: Site) -> Option<Expr> {
    let ([lhs, rhs], channels) = (site.inputs()?, Channels::of(site)?);
    let (input, weights) = (lhs.ty().quant()?, rhs.ty().quant()?);
    require!(input.axis().is_none() && input.bits + weights.bits <= MOST_BITS);
    let axis = match weights.axis() {
        Some(axis) => {
            let place = channels.in_weights.iter().position(|&it| it == axis as i64)?;
            usize::try_from(channels.in_result[place]).ok()?
        }
        None => 0,
    };
    let quant = tfmill_tf_quantize::grids::for_sums(input, weights, axis)?;
    let (lhs, rhs) = (Codes::of(lhs)?, Codes::of(rhs)?);
    let are_bytes = [lhs, rhs].iter().all(|it| it.integers.element() == Type::I8);
    let integers = if are_bytes && weights.is_symmetric() {
        multiply_bytes(site, lhs, rhs.integers, &channels)?
    } else {
        let operands = [lhs.centered(Type::I32)?, rhs.centered(Type::I32)?];
        site.copy(&operands).emit_as(site.ty().with_element(Type::I32))
    };
    let sums = Codes { integers, quant: QuantType::ty(quant).quant()? };
    match site.ty().quant() {
        Some(to) => Some(codes::typed(sums.requantize(to)?, site.ty())),
        None => sums.dequantize(site.ty().element()).filter(|_| site.ty().is_float()),
    }
}

fn multiply_bytes<'g>(
    site: Site<'g>,
    lhs: Codes<'g>,
    weights: Expr<'g>,
    channels: &Channels,
) -> Option<Expr<'g>> {
    let (zero_point, ty) = (lhs.quant.grids().first()?.1, site.ty().with_element(Type::I32));
    if zero_point == 0 {
        return Some(site.copy(&[lhs.integers, weights]).emit_as(ty));
    }
    let zero_point = i8::try_from(zero_point).ok()?;
    let sums = match site.name() {
        "stablehlo.convolution" => convolve_padded(site, lhs.integers, weights, zero_point, ty)?,
        _ => site.copy(&[lhs.integers, weights]).emit_as(ty),
    };
    let (offsets, axes) = offsets(weights, channels, zero_point.into())?;
    Some(sums.hlo("subtract", &[spread_like(offsets, &axes, sums, Type::I32)?]).emit())
}

/// A convolution pads and dilates with the integer 0, where the zero point is called for.
fn convolve_padded<'g>(
    site: Site<'g>,
    mut image: Expr<'g>,
    weights: Expr<'g>,
    zero_point: i8,
    ty: Type,
) -> Option<Expr<'g>> {
    let (layout, windows) = (site.read(Convolution::of)?, site.read(window::of_convolution)?);
    let [mut low, mut high, mut gaps] = [(); 3].map(|()| vec![0; layout.input.len()]);
    for (window, &axis) in windows.iter().zip(&layout.input[1..]) {
        let axis = axis as usize;
        ((low[axis], high[axis]), gaps[axis]) = (window.padding, window.base_dilation - 1);
    }
    if low.iter().chain(&high).chain(&gaps).any(|&amount| amount != 0) {
        image = (image.hlo("pad", &[scalar(image, zero_point.into())?]))
            .attr("edge_padding_low", list(&low))
            .attr("edge_padding_high", list(&high))
            .attr("interior_padding", list(&gaps))
            .emit();
    }
    let attrs = site
        .read(|ir, op| ir.attrs(op).filtered(|name| !["lhs_dilation", "padding"].contains(&name)));
    Some(image.hlo("convolution", &[weights]).attrs(attrs).emit_as(ty))
}

/// The zero point times the sum of each channel's weights, and the axes of that in the result.
fn offsets<'g>(
    weights: Expr<'g>,
    channels: &Channels,
    zero_point: i32,
) -> Option<(Expr<'g>, Vec<i64>)> {
    let mut kept: Vec<_> = channels.in_weights.iter().zip(&channels.in_result).collect();
    kept.sort_unstable();
    let (kept, axes): (Vec<i64>, Vec<i64>) = kept.into_iter().unzip();
    let summed = others(weights.rank()?, &kept);
    let Some(tensor) = weights.as_tensor().filter(|it| !it.is_empty() && it.as_splat().is_none())
    else {
        let sums = convert(weights, Type::I32).reduced("add", &summed)?;
        let factor = spread_like(scalar(sums, zero_point.into())?, &[], sums, Type::I32)?;
        return Some((sums.hlo("multiply", &[factor]).emit(), axes));
    };
    let order: Vec<usize> = kept.iter().chain(&summed).map(|&axis| axis as usize).collect();
    let by_channel = tensor.transpose(&order).ok()?;
    let (shape, rest) = by_channel.shape().split_at(kept.len());
    let offset = |row: &[i8]| {
        row.iter()
            .fold(0i32, |sum, &weight| sum.wrapping_add(weight.into()))
            .wrapping_mul(zero_point)
    };
    let offsets = by_channel.to_vec::<i8>().chunks(rest.iter().product()).map(offset).collect();
    Some((weights.graph.constant_in(DIALECT, Tensor::from_vec(shape, offsets)), axes))
}
