//! Choosing vector instructions at run time, and sharing work among cores.
#![allow(unsafe_code)]

use rayon::prelude::*;

/// Less work than this many elements is not worth handing to another thread.
pub const TASK: usize = 1 << 15;

#[derive(Clone, Copy)]
pub enum Vectors {
    Bits512,
    Bits256,
    Baseline,
}

/// Runs `work`, which must be marked `#[inline(always)]`, compiled for the widest vectors at hand.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce(Vectors) -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f,fma")]
        fn bits_512<R>(work: impl FnOnce(Vectors) -> R) -> R {
            work(Vectors::Bits512)
        }
        #[target_feature(enable = "avx2,fma")]
        fn bits_256<R>(work: impl FnOnce(Vectors) -> R) -> R {
            work(Vectors::Bits256)
        }
        if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("fma") {
            // SAFETY: the processor has the features that the function was compiled for.
            return unsafe { bits_512(work) };
        }
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            // SAFETY: as above.
            return unsafe { bits_256(work) };
        }
    }
    work(Vectors::Baseline)
}

/// Makes `rows` rows of `width` elements. `fill` gets the number of a row and up to `block` rows
/// from it on.
pub fn by_rows(
    (rows, width): (usize, usize),
    block: usize,
    fill: &(dyn Fn(usize, &mut [f32]) + Sync),
) -> Vec<f32> {
    let (mut out, block) = (vec![0.0; rows * width], block.max(1));
    match out.len() {
        0 => {}
        _ if rows <= block => fill(0, &mut out),
        _ => {
            let blocks = out.par_chunks_mut(block * width).enumerate();
            blocks.for_each(|(index, out)| fill(index * block, out));
        }
    }
    out
}
