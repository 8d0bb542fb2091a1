//! The metadata entry that tells which operators must run before which.
//!
//! It is a series of varints: a version, the number of subgraphs, and for each the number of its
//! edges and then their ends, zigzag-encoded.

pub const METADATA_NAME: &str = "model_control_dependencies";
const VERSION: usize = 1;

/// Pairs of operator positions within one subgraph: the earlier, then the later.
pub type Edges = Vec<(usize, usize)>;

pub fn encode(subgraphs: &[Edges]) -> Vec<u8> {
    let mut numbers = vec![VERSION, subgraphs.len()];
    for edges in subgraphs {
        numbers.push(edges.len());
        numbers.extend(edges.iter().flat_map(|&(from, to)| [2 * from, 2 * to]));
    }
    let mut bytes = Vec::new();
    for mut number in numbers {
        while number >= 0x80 {
            bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        bytes.push(number as u8);
    }
    bytes
}

pub fn decode(bytes: &[u8]) -> Option<Vec<Edges>> {
    let varint = |group: &[u8]| {
        let value =
            group.iter().rev().fold(0, |all: usize, byte| all << 7 | usize::from(byte & 0x7f));
        (group.len() <= 5).then_some(value)
    };
    let mut numbers = bytes.split_inclusive(|byte| byte & 0x80 == 0).map(varint);
    let mut next = || numbers.next().flatten();
    next().filter(|&version| version == VERSION)?;
    (0..next()?).map(|_| (0..next()?).map(|_| Some((next()? / 2, next()? / 2))).collect()).collect()
}
