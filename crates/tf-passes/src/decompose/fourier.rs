//! Complex numbers as pairs of real ones, and Fourier transforms as matrix products.

use std::f64::consts::TAU;

use tfmill_ir::{Tensor, Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

use super::MOST_ENTRIES;

pub static RULES: &[Rule] = formulas![
    "tf.Complex" => complex,
    "tf.Angle" => |op| on_parts(op, |z| z.imaginary.apply("tf.Atan2", &[z.real])),
    "tf.Conj" => |op| on_parts(op, |z| Complex { imaginary: -z.imaginary, ..z }.join()),
    "tf.Exp" => |op| on_parts(op, |z| z.exp().join()),
    "tf.Mul" | "tf.Div" | "tf.RealDiv" => multiply,
    "tf.AddN" | "tf.AddV2" | "tf.Sub" | "tf.Neg" | "tf.Sum" | "tf.Mean" | "tf.Cumsum" | "tf.Pad" | "tf.PadV2"
        | "tf.MirrorPad" | "tf.ConcatV2" | "tf.Transpose" | "tf.ReverseV2" | "tf.Slice" | "tf.StridedSlice"
        | "tf.GatherV2" | "tf.Tile" | "tf.BroadcastTo" | "tf.SelectV2" => part_by_part,
    "tf.FFT" | "tf.FFT2D" | "tf.FFT3D" | "tf.IFFT" | "tf.IFFT2D" | "tf.IFFT3D" => transform,
    "tf.RFFT" | "tf.RFFT2D" | "tf.RFFT3D" => transform_real,
    "tf.IRFFT" | "tf.IRFFT2D" | "tf.IRFFT3D" => transform_to_real,
];

#[derive(Clone, Copy)]
struct Complex<'g> {
    real: Expr<'g>,
    imaginary: Expr<'g>,
}

impl<'g> Complex<'g> {
    fn of(z: Expr<'g>) -> Option<Self> {
        require!(z.ty().is_complex());
        let element = if z.element() == Type::C64 { Type::F32 } else { Type::F64 };
        let joined = z.made_by("tf.Bitcast").and_then(|[pairs]| pairs.defined_by("tf.Pack"));
        let parts = joined
            .filter(|pack| pack.get("axis") == Some(-1) && pack.ty().element() == element)
            .and_then(Site::inputs);
        let [real, imaginary] = parts
            .unwrap_or_else(|| ["tf.Real", "tf.Imag"].map(|part| z.op(part, &[]).emit_to(element)));
        Some(Complex { real, imaginary })
    }

    /// In memory, a complex number is its two parts side by side.
    fn join(self) -> Expr<'g> {
        let element = if self.real.element() == Type::F64 { Type::C128 } else { Type::C64 };
        self.real
            .graph
            .pack(&[self.real, self.imaginary], -1)
            .op("tf.Bitcast", &[])
            .emit_to(element)
    }

    fn exp(self) -> Self {
        let magnitude = self.real.exp();
        Complex {
            real: magnitude * self.imaginary.cos(),
            imaginary: magnitude * self.imaginary.sin(),
        }
    }

    fn times(self, Complex { real, imaginary }: Self) -> Self {
        Complex {
            real: self.real * real - self.imaginary * imaginary,
            imaginary: self.real * imaginary + self.imaginary * real,
        }
    }

    /// Scales by the larger part first, lest the squares overflow.
    fn reciprocal(self) -> Self {
        let scale = self.real.abs().max(self.imaginary.abs());
        let (real, imaginary) = (self.real / scale, self.imaginary / scale);
        let norm = (real * real + imaginary * imaginary) * scale;
        Complex { real: real / norm, imaginary: -imaginary / norm }
    }

    /// Transforms the axis that is `back` from the last, which is cut or padded to `len` first.
    fn transform(self, back: usize, len: i64, inverse: bool) -> Option<Self> {
        let [real, imaginary] = [self.real, self.imaginary].map(|part| swapped(part, back));
        let (real, imaginary) = (real?, imaginary?);
        let (sign, scale) = if inverse { (1.0, (len as f64).recip()) } else { (-1.0, 1.0) };
        let [cosines, sines] =
            waves(real, len, len, &|row| if row < len { [scale, sign * scale] } else { [0.0; 2] })?;
        Some(Complex {
            real: swapped(times(real, cosines) - times(imaginary, sines), back)?,
            imaginary: swapped(times(real, sines) + times(imaginary, cosines), back)?,
        })
    }
}

fn on_parts<'g>(op: Site<'g>, formula: fn(Complex<'g>) -> Expr<'g>) -> Option<Expr<'g>> {
    Complex::of(op.inputs::<1>()?[0]).map(formula)
}

fn multiply(op: Site) -> Option<Expr> {
    let [a, b] = op.inputs()?;
    let (a, b) = (Complex::of(a)?, Complex::of(b)?);
    Some(a.times(if op.name() == "tf.Mul" { b } else { b.reciprocal() }).join())
}

/// For ops that never mix real parts with imaginary ones.
fn part_by_part(op: Site) -> Option<Expr> {
    require!(op.ty().is_complex());
    let parts = |x| Complex::of(x).map_or((x, x), |z| (z.real, z.imaginary));
    let (reals, imaginaries): (Vec<_>, Vec<_>) = op.operands().into_iter().map(parts).unzip();
    let [real, imaginary] =
        [reals, imaginaries].map(|operands| op.redo(op.name(), &operands).emit());
    Some(Complex { real, imaginary }.join())
}

fn complex(op: Site) -> Option<Expr> {
    let [real, imaginary] = op.inputs()?;
    if real.ty().is_static() && real.ty() == imaginary.ty() {
        return Some(Complex { real, imaginary }.join());
    }
    let [real, imaginary] = [(real, imaginary), (imaginary, real)]
        .map(|(part, other)| part + other.apply("tf.ZerosLike", &[]));
    Some(Complex { real, imaginary }.join())
}

/// With the last axis exchanged for the one that is `back` from it.
fn swapped(x: Expr, back: usize) -> Option<Expr> {
    let last = x.rank()?.checked_sub(1)?;
    let mut order: Vec<_> = (0..=last as i64).collect();
    order.swap(last, last.checked_sub(back)?);
    Some(if back == 0 { x } else { x.transpose(&order) })
}

/// The cosines and sines of `2 pi row column / period`, with a row for each element of the last
/// axis of `x`. `weights` scales the two for a row.
fn waves<'g>(
    x: Expr<'g>,
    columns: i64,
    period: i64,
    weights: &dyn Fn(i64) -> [f64; 2],
) -> Option<[Expr<'g>; 2]> {
    let rows = x.ty().dim(-1)?;
    require!(
        (1..=MOST_ENTRIES).contains(&period)
            && (1..=MOST_ENTRIES).contains(&rows.checked_mul(columns)?)
    );
    let circle: Vec<_> = (0..period)
        .map(|step| (TAU * step as f64 / period as f64).sin_cos())
        .map(|(sin, cos)| [cos, sin])
        .collect();
    Some([0, 1].map(|part| {
        let row = |row| {
            let (circle, weight) = (&circle, weights(row)[part]);
            (0..columns).map(move |column| circle[(row * column % period) as usize][part] * weight)
        };
        let table =
            Tensor::from_vec(&[rows as usize, columns as usize], (0..rows).flat_map(row).collect());
        x.graph.constant(x.ty().dtype().and_then(|dtype| table.cast(dtype).ok()).unwrap_or(table))
    }))
}

fn times<'g>(x: Expr<'g>, matrix: Expr<'g>) -> Expr<'g> {
    match x.rank() {
        Some(1) => times(x.expand_dims(0), matrix).reshape(&[-1]),
        Some(2) => x.apply("tf.MatMul", &[matrix]),
        _ => x.apply("tf.BatchMatMulV2", &[matrix]),
    }
}

fn transform(op: Site) -> Option<Expr> {
    let [z] = op.inputs()?;
    let axes = ["2D", "3D"]
        .iter()
        .position(|suffix| op.name().ends_with(suffix))
        .map_or(1, |index| index + 2);
    let mut parts = Complex::of(z)?;
    for back in 0..axes {
        parts =
            parts.transform(back, z.ty().dim(-1 - back as i64)?, op.name().starts_with("tf.I"))?;
    }
    Some(parts.join())
}

fn transform_real(op: Site) -> Option<Expr> {
    let [x, lengths] = op.inputs()?;
    let lengths = lengths.as_ints()?;
    let (&len, leading) = lengths.split_last()?;
    let [cosines, sines] =
        waves(x, len / 2 + 1, len, &|row| if row < len { [1.0, -1.0] } else { [0.0; 2] })?;
    let half = Complex { real: times(x, cosines), imaginary: times(x, sines) };
    Some(
        (1..)
            .zip(leading.iter().rev())
            .try_fold(half, |parts, (back, &len)| parts.transform(back, len, false))?
            .join(),
    )
}

/// Each frequency but the constant and the highest also stands for its missing mirror image.
fn transform_to_real(op: Site) -> Option<Expr> {
    let [z, lengths] = op.inputs()?;
    let lengths = lengths.as_ints()?;
    let (&len, leading) = lengths.split_last()?;
    let half = (1..)
        .zip(leading.iter().rev())
        .try_fold(Complex::of(z)?, |parts, (back, &len)| parts.transform(back, len, true))?;
    let copies = |row: i64| {
        if row == 0 || 2 * row == len {
            1.0
        } else if 2 * row < len {
            2.0
        } else {
            0.0
        }
    };
    let [cosines, sines] = waves(half.real, len, len, &|row| [copies(row) / len as f64; 2])?;
    Some(times(half.real, cosines) - times(half.imaginary, sines))
}
