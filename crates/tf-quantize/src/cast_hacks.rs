//! `quant-replace-cast-hacks-with-tf-xla-ops`: TensorFlow multiplies bytes only after widening them
//! and taking off their zero points. XLA multiplies them as they are, and the zero points' share
//! is subtracted afterwards.

mod convolution;
mod product;

use tfmill_ir::{DType, Tensor, Type, require};
use tfmill_rewrite::Pass;
use tfmill_tf::expr::Expr;
use tfmill_tf::formulas;

pub static REPLACE_CAST_HACKS: Pass = Pass::rules(
    "quant-replace-cast-hacks-with-tf-xla-ops",
    "Replaces layers on widened bytes by XlaConvV2 and XlaDotV2 on the bytes themselves",
    &[formulas![
        "tf.Cast" => convolution::replace_with_cast,
        "tf.Conv2D" | "tf.Conv3D" | "tf.DepthwiseConv2dNative" => convolution::replace,
        "tf.MatMul" | "tf.BatchMatMulV2" => product::matmul,
        "tf.Einsum" => product::einsum,
    ]],
);

/// An operand that is `bytes - zero_point`.
#[derive(Clone, Copy)]
struct Centred<'g> {
    bytes: Expr<'g>,
    zero_point: i64,
    /// In place of that, the zero points that the run computes, as `i32`.
    computed: Option<Expr<'g>>,
}

impl<'g> Centred<'g> {
    fn of(operand: Expr<'g>) -> Option<Centred<'g>> {
        let integers = if operand.element() == Type::F32 {
            operand.made_by::<1>("tf.Cast")?[0]
        } else {
            operand
        };
        let is_byte = |it: Expr| it.made_by("tf.Cast").is_some_and(|[it]| it.element() == Type::I8);
        let (widened, zero_point, computed) = match integers.made_by("tf.Sub") {
            Some([widened, zero_point]) if zero_point.rank() <= widened.rank() => {
                match zero_point.as_splat() {
                    Some(known) => (widened, known as i64, None),
                    None => (widened, 0, Some(is_byte(zero_point).then_some(zero_point)?)),
                }
            }
            _ => (integers, 0, None),
        };
        let [bytes] = widened.made_by("tf.Cast")?;
        require!(bytes.element() == Type::I8 && widened.element() == Type::I32);
        require!(bytes.shape() == integers.shape() || integers.rank().is_none());
        i8::try_from(zero_point).is_ok().then_some(Centred { bytes, zero_point, computed })
    }

    /// Whether one zero point serves all that lies along these axes.
    fn is_uniform_along(self, axes: &[i64]) -> bool {
        self.computed.is_none_or(|it| {
            it.rank() == self.bytes.rank() && axes.iter().all(|&axis| it.ty().dim(axis) == Some(1))
        })
    }

    /// Looks past the identity that shields bytes from folding.
    fn unshielded(self) -> Centred<'g> {
        Centred {
            bytes: self.bytes.made_by("tf.Identity").map_or(self.bytes, |[inner]| inner),
            ..self
        }
    }

    /// The right-hand operand. Unless it is a constant now, a later pass may make it one.
    fn weights(operand: Expr<'g>) -> Option<Centred<'g>> {
        let shielded = Centred::of(operand).filter(|it| it.computed.is_none())?;
        Some(
            Some(shielded.unshielded())
                .filter(|it| it.bytes.defined_by("tf.Const").is_some())
                .unwrap_or(shielded),
        )
    }

    fn sum(self, axes: &[i64]) -> Expr<'g> {
        let graph = self.bytes.graph;
        match self.bytes.as_tensor().and_then(|it| sums(&it, axes)) {
            Some(known) => graph.constant(known),
            None => self.bytes.cast(Type::I32).reduce("tf.Sum", graph.ints(axes), false),
        }
    }
}

/// As a product with ones, for which large weights have a fast way.
fn sums(bytes: &Tensor, axes: &[i64]) -> Option<Tensor> {
    let (summed, kept): (Vec<usize>, Vec<usize>) =
        (0..bytes.rank()).partition(|&axis| axes.contains(&(axis as i64)));
    let shape: Vec<_> = kept.iter().map(|&axis| bytes.shape()[axis]).collect();
    let (rows, terms) =
        (shape.iter().product(), summed.iter().map(|&it| bytes.shape()[it]).product());
    let matrix = bytes.transpose(&[kept, summed].concat()).ok()?.reshape(&[rows, terms]).ok()?;
    let sums = matrix.cast(DType::F32).ok()?.times_vector(&vec![1.0; terms]).ok()?;
    Some(Tensor::from_vec(&shape, sums.into_iter().map(|sum| sum as i64 as i32).collect()))
}
