//! The instructions that multiply integers, and sharing work among cores.
#![allow(unsafe_code)]

use rayon::prelude::*;
use std::mem::MaybeUninit;
pub use tfmill_tensor::vectorized;

/// Less work than this many elements is not worth handing to another thread.
pub const TASK: usize = 1 << 15;

/// Sixteen output channels' weights for two neighbouring inputs.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct PairLine(pub [[i16; 2]; 16]);

/// For each row, the sums of its products with the lines, which wrap around.
#[inline(always)]
pub fn pair_products<const ROWS: usize>(
    rows: [&[[i16; 2]]; ROWS],
    lines: &[PairLine],
) -> [[i32; 16]; ROWS] {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vnni") {
        // SAFETY: the processor has the feature that the function was compiled for.
        return unsafe { pair_products_512(rows, lines) };
    } else if is_x86_feature_detected!("avx2") {
        // SAFETY: as above.
        return unsafe { pair_products_256(rows, lines) };
    }
    #[cfg(target_arch = "aarch64")]
    if std::arch::is_aarch64_feature_detected!("neon") {
        // SAFETY: as above.
        return unsafe { pair_products_neon(rows, lines) };
    }
    portable_pair_products(rows, lines)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512vnni")]
fn pair_products_512<const ROWS: usize>(
    mut rows: [&[[i16; 2]]; ROWS],
    lines: &[PairLine],
) -> [[i32; 16]; ROWS] {
    use std::arch::x86_64::*;
    rows.iter_mut().for_each(|row| *row = &row[..lines.len()]);
    let mut sums = [_mm512_setzero_si512(); ROWS];
    for (at, line) in lines.iter().enumerate() {
        for row in 0..ROWS {
            let pair = _mm512_set1_epi32(bytemuck::cast(rows[row][at]));
            sums[row] = _mm512_dpwssd_epi32(sums[row], pair, bytemuck::cast(line.0));
        }
    }
    sums.map(bytemuck::cast)
}

/// The compiler does not find the instruction that multiplies and adds pairs by itself.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn pair_products_256<const ROWS: usize>(
    mut rows: [&[[i16; 2]]; ROWS],
    lines: &[PairLine],
) -> [[i32; 16]; ROWS] {
    use std::arch::x86_64::*;
    rows.iter_mut().for_each(|row| *row = &row[..lines.len()]);
    let mut sums = [[_mm256_setzero_si256(); 2]; ROWS];
    for (at, line) in lines.iter().enumerate() {
        let weights: [__m256i; 2] = bytemuck::cast(line.0);
        for row in 0..ROWS {
            let pair = _mm256_set1_epi32(bytemuck::cast(rows[row][at]));
            for half in 0..2 {
                let products = _mm256_madd_epi16(pair, weights[half]);
                sums[row][half] = _mm256_add_epi32(sums[row][half], products);
            }
        }
    }
    let mut out = [[0; 16]; ROWS];
    out.as_flattened_mut().copy_from_slice(bytemuck::cast_slice(sums.as_flattened()));
    out
}

#[cfg(target_arch = "aarch64")]
#[target_feature(enable = "neon")]
fn pair_products_neon<const ROWS: usize>(
    mut rows: [&[[i16; 2]]; ROWS],
    lines: &[PairLine],
) -> [[i32; 16]; ROWS] {
    use std::arch::aarch64::*;
    rows.iter_mut().for_each(|row| *row = &row[..lines.len()]);
    let mut sums = [[vdupq_n_s32(0); 4]; ROWS];
    for (at, line) in lines.iter().enumerate() {
        let [a, b, c, d]: [int16x8_t; 4] = bytemuck::cast(line.0);
        // Of eight channels each: the weights for the first input, and those for the second.
        let halves = [(a, b), (c, d)].map(|(x, y)| [vuzp1q_s16(x, y), vuzp2q_s16(x, y)]);
        crate::vector::each_row!(row < ROWS => {
            let pair = rows[row][at];
            for (sums, weights) in sums[row].as_chunks_mut::<2>().0.iter_mut().zip(halves) {
                for (weights, x) in weights.into_iter().zip(pair) {
                    sums[0] = vmlal_n_s16(sums[0], vget_low_s16(weights), x);
                    sums[1] = vmlal_high_n_s16(sums[1], weights, x);
                }
            }
        });
    }
    sums.map(bytemuck::cast)
}

#[inline(always)]
pub fn portable_pair_products<const ROWS: usize>(
    rows: [&[[i16; 2]]; ROWS],
    lines: &[PairLine],
) -> [[i32; 16]; ROWS] {
    rows.map(|row| {
        let mut sums = [[0i32; 2]; 16];
        for (pair, line) in row.iter().zip(lines) {
            let weights = line.0.as_flattened().iter().enumerate();
            for (sum, (at, &weight)) in sums.as_flattened_mut().iter_mut().zip(weights) {
                *sum = sum.wrapping_add(i32::from(pair[at % 2]) * i32::from(weight));
            }
        }
        sums.map(|[even, odd]| even.wrapping_add(odd))
    })
}

/// Makes `rows` rows of `width` elements. `fill` gets the number of a row and up to `block` rows
/// from it on.
pub fn by_rows<T: Copy + Default + Send>(
    (rows, width): (usize, usize),
    block: usize,
    fill: &(dyn Fn(usize, &mut [T]) + Sync),
) -> Vec<T> {
    let (len, block) = (rows * width, block.max(1));
    let mut out = Vec::with_capacity(len);
    // Each part is cleared by the core that fills it, which then has it in its cache.
    let clear_and_fill = |index: usize, part: &mut [MaybeUninit<T>]| {
        part.fill(MaybeUninit::new(T::default()));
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
