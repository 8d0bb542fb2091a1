//! Vectors of floats, for the kernels that keep a tile of sums in registers. Left to find the
//! vectors of such a tile by itself, the compiler succeeds or fails with every small change.
#![allow(unsafe_code)]

use crate::Bounds;
use bytemuck::Pod;

/// The wider kinds cannot be named outside this file, which hands them out only where the processor
/// has them.
pub trait Vector: Pod {
    const LANES: usize = size_of::<Self>() / size_of::<f32>();
    /// How many of them the processor holds.
    const REGISTERS: usize;

    fn splat(x: f32) -> Self;
    fn multiply_add(self, weight: Self, sum: Self) -> Self;
    fn within(self, bounds: Bounds) -> Self;
}

/// Work that can be done with vectors of any width.
pub trait Kernel {
    /// Must be marked `#[inline(always)]`.
    fn run<V: Vector>(self);
}

/// Runs `kernel` with the widest vectors at hand.
#[inline(always)]
pub fn run(kernel: impl Kernel) {
    tfmill_tensor::vectorized(
        #[inline(always)]
        |vectors| match vectors {
            #[cfg(target_arch = "x86_64")]
            tfmill_tensor::Vectors::Bits512 => kernel.run::<x86::Bits512>(),
            #[cfg(target_arch = "x86_64")]
            tfmill_tensor::Vectors::Bits256 => kernel.run::<x86::Bits256>(),
            _ => kernel.run::<Narrow>(),
        },
    );
}

/// The first few vectors of `elements`.
#[inline(always)]
pub fn load<V: Vector, const N: usize>(elements: &[f32]) -> [V; N] {
    let mut vectors = [V::zeroed(); N];
    bytemuck::cast_slice_mut(&mut vectors).copy_from_slice(&elements[..N * V::LANES]);
    vectors
}

/// Clamps and stores the first `lanes` sums of each row that `out` has room for.
#[inline(always)]
pub fn store<V: Vector, const N: usize, const ROWS: usize>(
    sums: [[V; N]; ROWS],
    bounds: Bounds,
    out: &mut [f32],
    pitch: usize,
    lanes: usize,
) {
    each_row!(row < ROWS => {
        if let Some(out) = out.get_mut(row * pitch..row * pitch + lanes) {
            let mut sums = sums[row];
            for sum in &mut sums {
                *sum = sum.within(bounds);
            }
            out.copy_from_slice(&bytemuck::cast_slice(&sums)[..lanes]);
        }
    });
}

/// A loop over up to nine rows, spelled out: sums only stay in registers if no loop indexes them.
macro_rules! each_row {
    ($row:ident < $rows:ident => $body:block) => {
        $crate::vector::each_row!($row < $rows => $body 0 1 2 3 4 5 6 7 8)
    };
    ($row:ident < $rows:ident => $body:block $($at:literal)+) => {{$(
        if $at < $rows {
            let $row = $at % $rows;
            $body
        }
    )+}};
}
pub(crate) use each_row;

impl Vector for f32 {
    const REGISTERS: usize = 16;

    #[inline(always)]
    fn splat(x: f32) -> f32 {
        x
    }

    #[inline(always)]
    fn multiply_add(self, weight: f32, sum: f32) -> f32 {
        self * weight + sum
    }

    #[inline(always)]
    fn within(self, bounds: Bounds) -> f32 {
        bounds.apply(self)
    }
}

/// Each `max` and `min` gives NaN if that is its second operand.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! vector {
    ($name:ident($raw:ty) * $registers:literal: $splat:ident, $max:ident, $min:ident,
        |$x:ident, $weight:ident, $sum:ident| $multiply_add:expr) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name($raw);

        // SAFETY: it is floats and nothing else.
        unsafe impl bytemuck::Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl bytemuck::Pod for $name {}

        impl super::Vector for $name {
            const REGISTERS: usize = $registers;

            #[inline(always)]
            fn splat(x: f32) -> Self {
                // SAFETY: the type is used only where the processor has its instructions.
                Self(unsafe { $splat(x) })
            }

            #[inline(always)]
            fn multiply_add(self, Self($weight): Self, Self($sum): Self) -> Self {
                let Self($x) = self;
                // SAFETY: as above.
                Self(unsafe { $multiply_add })
            }

            #[inline(always)]
            fn within(self, crate::Bounds(low, high): crate::Bounds) -> Self {
                // SAFETY: as above.
                Self(unsafe { $min($splat(high), $max($splat(low), self.0)) })
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    vector!(Bits512(__m512) * 32: _mm512_set1_ps, _mm512_max_ps, _mm512_min_ps,
        |x, weight, sum| _mm512_fmadd_ps(x, weight, sum));
    vector!(Bits256(__m256) * 16: _mm256_set1_ps, _mm256_max_ps, _mm256_min_ps,
        |x, weight, sum| _mm256_fmadd_ps(x, weight, sum));
    vector!(Bits128(__m128) * 16: _mm_set1_ps, _mm_max_ps, _mm_min_ps,
        |x, weight, sum| _mm_add_ps(_mm_mul_ps(x, weight), sum));
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use std::arch::aarch64::*;

    vector!(Neon(float32x4_t) * 32: vdupq_n_f32, vmaxq_f32, vminq_f32,
        |x, weight, sum| vfmaq_f32(sum, x, weight));
}

/// The widest kind that every processor of the architecture has.
#[cfg(target_arch = "x86_64")]
pub type Narrow = x86::Bits128;
#[cfg(target_arch = "aarch64")]
pub type Narrow = arm::Neon;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub type Narrow = f32;
