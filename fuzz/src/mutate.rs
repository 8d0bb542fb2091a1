//! Small damage that often gets past a parser, to the code that trusts what it read.

use std::ops::Range;

const NUMBERS: [i64; 14] =
    [0, 1, 2, 3, 5, -1, -2, 255, 1 << 16, 1 << 31, (1 << 31) - 1, 1 << 32, i64::MAX, i64::MIN];

/// The same seed gives the same mutant.
pub fn mutant(original: &[u8], seed: u64) -> Vec<u8> {
    let mut state = seed;
    // SplitMix64.
    let mut below = |bound: usize| {
        state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % bound.max(1)
    };
    if original.is_empty() {
        return vec![seed as u8];
    }
    let (is_text, number) = (str::from_utf8(original).is_ok(), NUMBERS[below(NUMBERS.len())]);
    let at = below(original.len());
    let word = |from| run_from(original, from, |it| it.is_ascii_alphanumeric() || it == b'_');
    let (place, bytes) = match below(10) {
        0 => (at..original.len(), Vec::new()),
        1 => (at..at + 1, vec![original[at] ^ 1 << below(8)]),
        2 | 3 => (word(at), original[word(below(original.len()))].to_vec()),
        _ if !is_text && below(2) == 0 => (at..at + 1, vec![number as u8]),
        _ if !is_text => {
            let place = at & !3..original.len().min((at & !3) + 4);
            (place.clone(), number.to_le_bytes()[..place.len()].to_vec())
        }
        kind => {
            let place = run_from(original, at, |it| it.is_ascii_digit());
            let text = if kind == 4 { "?".into() } else { number.to_string() };
            if kind < 7 {
                return everywhere(original, &original[place], text.as_bytes());
            }
            (place, text.into())
        }
    };
    [&original[..place.start], &bytes, &original[place.end..]].concat()
}

/// The first whole run of such bytes that reaches `from` or lies after it.
fn run_from(text: &[u8], from: usize, belongs: impl Fn(u8) -> bool) -> Range<usize> {
    let inside = (from..text.len()).find(|&at| belongs(text[at])).unwrap_or(text.len());
    let start = text[..inside].iter().rposition(|&it| !belongs(it)).map_or(0, |at| at + 1);
    start..inside + text[inside..].iter().take_while(|&&it| belongs(it)).count()
}

/// Changing a size in all places keeps the types consistent.
fn everywhere(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let runs = text.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.flat_map(|run| if run == old { new } else { run }).copied().collect()
}
