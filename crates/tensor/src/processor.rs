//! Getting the most from the processor at hand: its widest vectors, and its caches.
#![allow(unsafe_code)]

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
        use std::arch::is_x86_feature_detected as has;
        #[target_feature(enable = "avx512bw,avx512dq,avx512vl,fma")]
        fn bits_512<R>(work: impl FnOnce(Vectors) -> R) -> R {
            work(Vectors::Bits512)
        }
        #[target_feature(enable = "avx2,fma")]
        fn bits_256<R>(work: impl FnOnce(Vectors) -> R) -> R {
            work(Vectors::Bits256)
        }
        if has!("avx512bw") && has!("avx512dq") && has!("avx512vl") && has!("fma") {
            // SAFETY: the processor has the features that the function was compiled for.
            return unsafe { bits_512(work) };
        }
        if has!("avx2") && has!("fma") {
            // SAFETY: as above.
            return unsafe { bits_256(work) };
        }
    }
    work(Vectors::Baseline)
}

/// Sixteen rows of sixteen elements of four bytes.
pub(crate) type Square = [[[u8; 4]; 16]; 16];

/// Turns the rows of a square into its columns by shuffling vectors, which the compiler does not
/// find by itself. `None` if the processor lacks the instructions.
#[inline(always)]
pub(crate) fn transposed_square(square: &Square) -> Option<Square> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        // SAFETY: the processor has the feature that the function was compiled for.
        return Some(unsafe { transposed_by_eights(square) });
    }
    let _ = square;
    None
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
#[inline]
fn transposed_by_eights(square: &Square) -> Square {
    use std::arch::x86_64::*;
    use std::array::from_fn;
    let rows: [[__m256; 2]; 16] = bytemuck::cast(*square);
    let mut columns = [[_mm256_setzero_ps(); 2]; 16];
    for (down, across) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        // Interleaving rows that lie two apart, twice over, transposes each four by four.
        let interleave = |x: [__m256; 8]| {
            from_fn::<_, 8, _>(|at| {
                let first = at / 4 * 4 + at % 4 / 2;
                match at % 2 {
                    0 => _mm256_unpacklo_ps(x[first], x[first + 2]),
                    _ => _mm256_unpackhi_ps(x[first], x[first + 2]),
                }
            })
        };
        let fours = interleave(interleave(from_fn(|at| rows[8 * down + at][across])));
        for at in 0..4 {
            let (upper, lower) = (fours[at], fours[at + 4]);
            columns[8 * across + at][down] = _mm256_permute2f128_ps::<0x20>(upper, lower);
            columns[8 * across + at + 4][down] = _mm256_permute2f128_ps::<0x31>(upper, lower);
        }
    }
    bytemuck::cast(columns)
}

/// Turns rows into columns, by interleaving the two halves of the rows four times over.
#[inline(always)]
pub(crate) fn transposed_bytes(mut rows: [[u8; 16]; 16]) -> [[u8; 16]; 16] {
    for _ in 0..4 {
        let old = rows;
        for at in 0..8 {
            [rows[2 * at], rows[2 * at + 1]] = interleaved(old[at], old[at + 8]);
        }
    }
    rows
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn interleaved(a: [u8; 16], b: [u8; 16]) -> [[u8; 16]; 2] {
    use std::arch::x86_64::{_mm_unpackhi_epi8, _mm_unpacklo_epi8};
    let (a, b) = (bytemuck::cast(a), bytemuck::cast(b));
    // SAFETY: every x86-64 processor has SSE2.
    bytemuck::cast(unsafe { [_mm_unpacklo_epi8(a, b), _mm_unpackhi_epi8(a, b)] })
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn interleaved(a: [u8; 16], b: [u8; 16]) -> [[u8; 16]; 2] {
    [0, 8].map(|first| std::array::from_fn(|at| [a, b][at % 2][first + at / 2]))
}

/// Starts loading what lies `bytes` after the start of `elements`, or may lie beyond their end.
#[inline(always)]
pub fn prefetch<T>(elements: &[T], bytes: usize) {
    let address = elements.as_ptr().cast::<i8>().wrapping_add(bytes);
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 processor has SSE, and a hint reads nothing and never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address) }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
