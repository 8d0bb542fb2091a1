//! Choosing vector instructions at run time, and sharing work among cores.
#![allow(unsafe_code)]

use rayon::prelude::*;
use std::mem::MaybeUninit;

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
    let (len, block) = (rows * width, block.max(1));
    let mut out = Vec::with_capacity(len);
    // Each part is cleared by the core that fills it, which then has it in its cache.
    let clear_and_fill = |index: usize, part: &mut [MaybeUninit<f32>]| {
        part.fill(MaybeUninit::new(0.0));
        // SAFETY: every element has just been written.
        fill(index * block, unsafe { part.assume_init_mut() });
    };
    let room = &mut out.spare_capacity_mut()[..len];
    match len {
        0 => {}
        _ if rows <= block => clear_and_fill(0, room),
        _ => {
            room.par_chunks_mut(block * width).enumerate().for_each(|it| clear_and_fill(it.0, it.1))
        }
    }
    // SAFETY: the parts cover the first `len` elements, and each has been cleared.
    unsafe { out.set_len(len) };
    out
}
