//! Indices of 64 bits, for the kernels that take 32.

use tfmill_ir::{Tensor, Type};

use super::Expr;

/// How many ops back the origin of an index is looked for.
const MOST_STEPS_BACK: usize = 6;

impl<'g> Expr<'g> {
    /// The integers as `i32`. One that does not fit becomes the nearest that does, so that "to the
    /// end" and "out of range" keep their meaning, which a cast would wrap away.
    pub fn to_index(self) -> Expr<'g> {
        let (least, most) = (i64::from(i32::MIN), i64::from(i32::MAX));
        if self.element() == Type::I32 {
            return self;
        }
        if let Some((numbers, shape)) = self.as_ints().zip(self.ty().static_shape()) {
            let numbers = numbers.into_iter().map(|number| number.clamp(least, most) as i32);
            return self.graph.constant(Tensor::from_vec(&shape, numbers.collect()));
        }
        let long = || self.cast(Type::I64).max(least as f64).min(most as f64);
        if self.fits_index() { self } else { long() }.cast(Type::I32)
    }

    /// Whether a cast to `i32` is sure to keep these integers.
    pub fn fits_index(self) -> bool {
        self.fits_index_within(MOST_STEPS_BACK)
    }

    fn fits_index_within(self, steps: usize) -> bool {
        if ![Type::I64, Type::U32, Type::U64].contains(&self.element()) {
            return !self.ty().is_float();
        }
        if let Some(numbers) = self.as_ints() {
            return numbers.into_iter().all(|number| i32::try_from(number).is_ok());
        }
        let Some(site) = self.producer().filter(|_| steps > 0) else { return false };
        match site.name() {
            "tf.ArgMax" | "tf.ArgMin" | "tf.Shape" | "tf.Size" | "tf.Where" => true,
            "tf.Cast" | "tf.ConcatV2" | "tf.ExpandDims" | "tf.GatherV2" | "tf.Pack"
            | "tf.Reshape" | "tf.Squeeze" | "tf.StridedSlice" | "tf.Transpose" | "tf.Unpack" => {
                site.operands().into_iter().all(|operand| operand.fits_index_within(steps - 1))
            }
            _ => false,
        }
    }
}
