//! Telling the processor what a kernel will read next.
#![allow(unsafe_code)]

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
