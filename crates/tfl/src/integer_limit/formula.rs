//! How large the integers inside a kernel get, and what one of them stands for.

use tfmill_ir::{DType, Result, ensure};
use tfmill_kernels::shape;

use super::site::{Extent, Site};
use super::{NORMAL, power};

/// What a kernel computes before it rescales.
#[derive(Clone, Copy)]
pub enum Formula {
    /// Its operand, or something no larger but for a factor `alpha`.
    Operand0,
    /// The sum or the difference of two operands.
    Addition,
    SquaredDistance,
    Product,
    Quotient,
    Root,
    InverseRoot,
    Exponential,
    Logarithm,
    /// The sum along the axes in operand 1.
    Total,
    /// The same, divided by the number of its terms.
    Average,
    /// The sum over a pool's window.
    WindowTotal,
    /// The sum of the squares along the last axis.
    SquaredNorm,
    /// The sums of a layer or a matrix product, with the bias.
    Dot,
}

/// An integer inside a kernel. A layer has one for each channel.
#[derive(Clone, Copy)]
pub struct Term {
    /// The real number that 1 stands for.
    pub unit: f64,
    /// The largest magnitude that it can have.
    pub most: f64,
}

/// A hybrid kernel rounds its input to bytes.
const ROUNDED_INPUT: Extent = Extent { scale: 1.0, span: 255.0 };

impl Formula {
    pub(super) fn terms(self, site: &Site) -> Option<Vec<Term>> {
        if let Self::Dot = self {
            return channels(site);
        }
        let (x, y) = (site.extent(0)?, site.extent(1));
        let larger = site.largest_scale();
        let added = || Some((x.scale * x.span + y?.scale * y?.span) / larger);
        let number = |attr| site.ir.get::<i64>(site.op, attr).map(|number| number as f64);
        let (unit, most) = match self {
            Self::Operand0 => {
                let alpha: f64 = site.ir.get(site.op, "alpha").unwrap_or(1.0);
                (x.scale, x.span * alpha.abs().max(1.0))
            }
            Self::Addition => (larger, added()?),
            Self::SquaredDistance => (larger.powi(2), added()?.powi(2)),
            Self::Product => (x.scale * y?.scale, x.span * y?.span),
            Self::Quotient => (x.scale / y?.scale, x.span),
            Self::Root => (x.scale.sqrt(), x.span.sqrt()),
            Self::InverseRoot => (x.scale.sqrt().recip(), 1.0),
            Self::Exponential => {
                let quant = site.quant(0)?;
                let steps = quant.range.1 as f64 - quant.grids().first()?.1 as f64;
                (1.0, (x.scale * steps).exp())
            }
            Self::Logarithm => (1.0, x.scale.ln().abs().max((x.scale * x.span).ln())),
            Self::Total => (x.scale, x.span * reduced_count(site)),
            Self::Average => (x.scale / reduced_count(site), x.span * reduced_count(site)),
            Self::WindowTotal => {
                (x.scale, (x.span + 0.5) * number("filter_width")? * number("filter_height")?)
            }
            Self::SquaredNorm => (1.0, x.span.powi(2) * known(site.shape(0)?.last())),
            Self::Dot => return None,
        };
        Some(vec![Term { unit, most }])
    }

    pub(super) fn fits(self, site: &Site, bits: i32) -> Result {
        for Term { unit, most } in self.terms(site).unwrap_or_default() {
            ensure!(
                most < power(bits - 1),
                "adds up too many values: its sums may reach {most:.2e}, which overflows {bits} bits"
            );
            ensure!(
                (NORMAL.0..=NORMAL.1).contains(&unit),
                "has scales whose product, {unit:.2e}, no float holds"
            );
        }
        Ok(())
    }
}

/// An open size counts as 1.
pub fn known(size: Option<&i64>) -> f64 {
    size.map_or(1.0, |&size| size.max(1) as f64)
}

/// For each axis of a reduction's input, its size and whether it is reduced.
pub fn reduced_axes(site: &Site) -> Option<Vec<(f64, bool)>> {
    let (sizes, axes) = (site.shape(0)?, site.ir.const_ints(site.ir.operand(site.op, 1)?)?);
    let axes = shape::axes(&axes, sizes.len()).ok()?;
    Some((0..sizes.len()).map(|axis| (known(sizes.get(axis)), axes.contains(&axis))).collect())
}

fn reduced_count(site: &Site) -> f64 {
    reduced_axes(site).unwrap_or_default().iter().filter(|it| it.1).map(|it| it.0).product()
}

/// The axis of the weights with the output channels, and the number of products in each sum.
pub fn depth(site: &Site) -> Option<(usize, f64)> {
    let sizes = site.shape(1)?;
    let Some(layer) = site.layer() else {
        let (rows, columns) = (sizes.len().checked_sub(2)?, sizes.len() - 1);
        let is_flipped = site.ir.flag(site.op, "adj_y");
        let (outputs, inputs) = if is_flipped { (rows, columns) } else { (columns, rows) };
        return Some((outputs, known(sizes.get(inputs))));
    };
    let others = (0..sizes.len()).filter(|&axis| axis != layer.axis);
    Some((layer.axis, others.map(|axis| known(sizes.get(axis))).product()))
}

/// For each channel of signed weights, the sum of their magnitudes.
fn magnitudes(site: &Site, axis: usize) -> Option<Vec<f64>> {
    let is_matrix = site.layer().is_some() || site.shape(1)?.len() == 2;
    site.quant(1).filter(|it| site.reads_weights && is_matrix && it.signed && it.is_symmetric())?;
    let rows = site.rows(1, axis)?;
    let (depth, codes) = (rows.shape()[1].max(1), rows.cast(DType::I16).ok()?.to_vec::<i16>());
    let sum = |row: &[i16]| row.iter().map(|code| u64::from(code.unsigned_abs())).sum::<u64>();
    Some(codes.chunks(depth).map(|row| sum(row) as f64).collect())
}

fn channels(site: &Site) -> Option<Vec<Term>> {
    let (input, weights) = (site.extent(site.input()), Extent::all(site.quant(1)?));
    let (axis, depth) = depth(site)?;
    let magnitudes = magnitudes(site, axis).unwrap_or_default();
    // A hybrid kernel adds its bias in float.
    let bias = site.layer().filter(|_| input.is_some()).and_then(|it| site.numbers(it.bias));
    let bias = bias.and_then(|bias| bias.to_f64s()).unwrap_or_default();
    let input = input.unwrap_or(ROUNDED_INPUT);
    let term = |(channel, weights): (usize, &Extent)| {
        let unit = input.scale * weights.scale;
        let products = input.span * magnitudes.get(channel).unwrap_or(&(depth * weights.span));
        Term { unit, most: products + bias.get(channel).map_or(0.0, |bias| bias.abs() / unit) }
    };
    let count = weights.len().max(magnitudes.len()).max(bias.len());
    Some(weights.iter().cycle().take(count).enumerate().map(term).collect())
}
