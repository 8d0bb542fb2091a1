//! Arithmetic on the integers that store quantized values.

use super::STORE;
use tfmill_hlo_passes::build::{DIALECT, HloExpr, list, op};
use tfmill_ir::{Grid, QuantType, Tensor, Type, require};
use tfmill_tf::expr::Expr;

/// Scales that differ by no more than this share are one number, rounded to `f32` at other times.
const SAME_SCALE: f64 = 2.0 * f32::EPSILON as f64;

/// Integers, and the numbers that they stand for.
#[derive(Clone, Copy)]
pub struct Codes<'g> {
    pub integers: Expr<'g>,
    pub quant: &'static QuantType,
}

impl<'g> Codes<'g> {
    pub fn of(x: Expr<'g>) -> Option<Codes<'g>> {
        let (quant, ty) = (x.ty().quant().filter(|it| fits(it, x.ty()))?, STORE.ty(x.ty()));
        let integers = match x.made_by("stablehlo.bitcast_convert") {
            Some([integers]) if integers.ty() == ty => integers,
            _ => x.hlo("bitcast_convert", &[]).emit_as(ty),
        };
        Some(Codes { integers, quant })
    }

    /// The integers less their zero points, as `element`.
    pub fn centered(self, element: Type) -> Option<Expr<'g>> {
        combine(convert(self.integers, element), "subtract", self.quant, |grid| grid.1 as f64)
    }

    /// How many steps each number is from zero, as a float.
    fn steps(self, float: Type) -> Option<Expr<'g>> {
        match self.quant.is_symmetric() {
            true => Some(convert(self.integers, float)),
            false => Some(convert(self.centered(roomy(&[self.quant]))?, float)),
        }
    }

    pub fn dequantize(self, element: Type) -> Option<Expr<'g>> {
        let real = combine(self.steps(precise(element))?, "multiply", self.quant, |grid| grid.0)?;
        Some(convert(real, element))
    }

    /// The integers of `to` that come nearest to the same numbers.
    pub fn requantize(self, to: &QuantType) -> Option<Expr<'g>> {
        let (from, float) = (self.quant, precise(to.expressed?));
        require!(fits(to, self.integers.ty()));
        if have_same_scales(from, to) {
            let is_same = (from.range, zero_points(from)) == (to.range, zero_points(to));
            return match is_same && self.integers.element() == storage(to) {
                true => Some(self.integers),
                false => settle(self.centered(roomy(&[from, to]))?, to),
            };
        }
        if from.axis().zip(to.axis()).is_some_and(|(from, to)| from != to) {
            return quantize(self.dequantize(float)?, to);
        }
        let ratios: Vec<Grid> = paired(from, to).map(|(from, to)| (from.0 / to.0, 0)).collect();
        let ratios = from.with_grids(from.axis().or(to.axis()), &ratios);
        settle(combine(self.steps(float)?, "multiply", &ratios, |grid| grid.0)?, to)
    }

    /// The integers of `to` for the sum. All three have the same scales.
    pub fn add(self, other: Codes<'g>, to: &QuantType) -> Option<Expr<'g>> {
        let all = [self.quant, other.quant, to];
        // The sums of a layer and its bias have room to spare, so they need no clamping.
        let is_accumulator = |quant: &&QuantType| {
            storage(quant) == Type::I32
                && quant.is_symmetric()
                && quant.range == QuantType::full_range(true, 32)
        };
        if all.iter().all(is_accumulator) {
            return Some(self.integers.hlo("add", &[other.integers]).emit());
        }
        let element = roomy(&all);
        settle(self.centered(element)?.hlo("add", &[other.centered(element)?]).emit(), to)
    }
}

/// The integers of `to` that come nearest to `real`.
pub fn quantize<'g>(real: Expr<'g>, to: &QuantType) -> Option<Expr<'g>> {
    require!(fits(to, real.ty()));
    settle(combine(convert(real, precise(real.element())), "divide", to, |grid| grid.0)?, to)
}

/// `integers`, as a value of the quantized type `ty`.
pub fn typed(integers: Expr, ty: Type) -> Expr {
    integers.hlo("bitcast_convert", &[]).emit_as(ty)
}

pub fn have_same_scales(a: &QuantType, b: &QuantType) -> bool {
    a.axis() == b.axis() && paired(a, b).all(|(a, b)| (a.0 / b.0 - 1.0).abs() <= SAME_SCALE)
}

/// Whether `quant` has one grid, or one for each position of its axis in `ty`.
fn fits(quant: &QuantType, ty: Type) -> bool {
    let count = quant.grids().len() as i64;
    let fits_axis = |axis: usize| {
        ty.shape().and_then(|it| it.get(axis)).is_some_and(|&size| size < 0 || size == count)
    };
    count > 0 && quant.bits <= 32 && ty.rank().is_some() && quant.axis().is_none_or(fits_axis)
}

/// The grids of two types side by side. A single one stands beside each of the other's.
fn paired(a: &QuantType, b: &QuantType) -> impl Iterator<Item = (Grid, Grid)> + use<> {
    let (a, b) = (a.grids(), b.grids());
    let count = a.len().max(b.len());
    a.into_iter().cycle().zip(b.into_iter().cycle()).take(count)
}

fn zero_points(quant: &QuantType) -> Vec<i64> {
    quant.grids().iter().map(|grid| grid.1).collect()
}

fn storage(quant: &QuantType) -> Type {
    STORE.ty(quant.clone().ty())
}

/// An integer type in which a few integers of these types add up without overflow.
fn roomy(types: &[&QuantType]) -> Type {
    if types.iter().all(|quant| quant.bits <= 24) { Type::I32 } else { Type::I64 }
}

/// Halves have too few digits to count steps in.
fn precise(float: Type) -> Type {
    if float == Type::F64 { float } else { Type::F32 }
}

pub fn convert(x: Expr, element: Type) -> Expr {
    if x.element() == element {
        x
    } else {
        x.hlo("convert", &[]).emit_as(x.ty().with_element(element))
    }
}

pub fn scalar<'g>(like: Expr<'g>, number: f64) -> Option<Expr<'g>> {
    Some(like.graph.constant_in(DIALECT, Tensor::scalar(number).cast(like.ty().dtype()?).ok()?))
}

/// Turns steps from zero into stored integers: adds the zero point, clamps and rounds.
fn settle<'g>(steps: Expr<'g>, to: &QuantType) -> Option<Expr<'g>> {
    let shifted = combine(steps, "add", to, |grid| grid.1 as f64)?;
    // The nearest `f32` to an end of a wide range may lie outside of it.
    let end = |end: i64| match end as f32 {
        _ if steps.element() != Type::F32 => end as f64,
        near if (near as i64).abs() > end.abs() => f32::from_bits(near.to_bits() - 1).into(),
        near => near.into(),
    };
    let (low, high) = (scalar(steps, end(to.range.0))?, scalar(steps, end(to.range.1))?);
    let mut bounded = low.hlo("clamp", &[shifted, high]).emit_as(steps.ty());
    if steps.ty().is_float() {
        bounded = bounded.hlo("round_nearest_even", &[]).emit();
    }
    Some(convert(bounded, storage(to)))
}

/// Applies an op to `x` and one part of each of the grids, unless that would change nothing.
fn combine<'g>(
    x: Expr<'g>,
    mnemonic: &str,
    quant: &QuantType,
    part: fn(&Grid) -> f64,
) -> Option<Expr<'g>> {
    let numbers: Vec<f64> = quant.grids().iter().map(part).collect();
    let neutral = if matches!(mnemonic, "add" | "subtract") { 0.0 } else { 1.0 };
    let (constant, axes) = match *numbers.first()? {
        first if numbers.iter().any(|&number| number != first) => {
            let vector = Tensor::vector(numbers).cast(x.ty().dtype()?).ok()?;
            (x.graph.constant_in(DIALECT, vector), vec![quant.axis()? as i64])
        }
        only if only == neutral => return Some(x),
        only => (scalar(x, only)?, Vec::new()),
    };
    Some(x.hlo(mnemonic, &[spread_like(constant, &axes, x, x.element())?]).emit())
}

/// Broadcasts `x` to `axes` of the shape of `like`, which may be open.
pub fn spread_like<'g>(
    x: Expr<'g>,
    axes: &[i64],
    like: Expr<'g>,
    element: Type,
) -> Option<Expr<'g>> {
    let ty = like.ty().with_element(element);
    if ty.is_static() {
        return Some(match x.ty() == ty && axes.is_sorted() {
            true => x,
            false => {
                x.hlo("broadcast_in_dim", &[]).attr("broadcast_dimensions", list(axes)).emit_as(ty)
            }
        });
    }
    let size = |(axis, &size): (usize, &i64)| match i32::try_from(size) {
        Ok(known @ 0..) => x.graph.constant_in(DIALECT, Tensor::vector(vec![known])),
        _ => like.hlo("get_dimension_size", &[]).attr("dimension", axis as i64).emit().shaped(&[1]),
    };
    let sizes: Vec<Expr> = ty.shape()?.iter().enumerate().map(size).collect();
    let shape = op(x.graph, "concatenate", &sizes).attr("dimension", 0i64).emit();
    let draft = x.hlo("dynamic_broadcast_in_dim", &[shape]);
    Some(draft.attr("broadcast_dimensions", list(axes)).emit_as(ty))
}
