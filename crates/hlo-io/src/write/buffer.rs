//! Appending bytecode's numbers and lists, and numbering what they refer to.

use std::collections::HashMap;
use std::hash::Hash;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Buffer(pub Vec<u8>);

impl Buffer {
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Buffer {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn varint(&mut self, value: u64) -> &mut Buffer {
        match (1..=8).find(|size| value >> (7 * size) == 0) {
            Some(size) => self.bytes(&((value << 1 | 1) << (size - 1)).to_le_bytes()[..size]),
            None => self.bytes(&[0]).bytes(&value.to_le_bytes()),
        }
    }

    pub fn signed(&mut self, value: i64) -> &mut Buffer {
        self.varint((value << 1 ^ value >> 63) as u64)
    }

    pub fn flagged(&mut self, value: usize, flag: bool) -> &mut Buffer {
        self.varint((value as u64) << 1 | u64::from(flag))
    }

    pub fn list(&mut self, values: &[u64]) -> &mut Buffer {
        values.iter().fold(self.varint(values.len() as u64), |buffer, &value| buffer.varint(value))
    }

    pub fn blob(&mut self, bytes: &[u8]) -> &mut Buffer {
        self.varint(bytes.len() as u64).bytes(bytes)
    }
}

/// Distinct items, in the order of their first mention.
pub struct Numbered<T> {
    pub items: Vec<T>,
    numbers: HashMap<T, u64>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Numbered<T> {
        Numbered { items: Vec::new(), numbers: HashMap::new() }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    pub fn number(&mut self, item: T) -> u64 {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() as u64 - 1
        })
    }
}
