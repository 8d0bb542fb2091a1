//! FlexBuffers, the schema-less encoding of the options of custom operators.
//!
//! A Select TF op keeps a protobuf in a string, which the `flexbuffers` crate refuses as not UTF-8.

const INT: u8 = 1;
const FLOAT: u8 = 3;
const KEY: u8 = 4;
const STRING: u8 = 5;
const MAP: u8 = 9;
const VECTOR: u8 = 10;
const KEYS: u8 = 14;
const BOOL: u8 = 26;

const MAX_DEPTH: usize = 16;

#[derive(Debug, PartialEq)]
pub enum Flex {
    Bool(bool),
    Int(i64),
    Float(f32),
    String(Vec<u8>),
    Vector(Vec<Flex>),
    /// Keys are distinct and hold no NUL.
    Map(Vec<(String, Flex)>),
}

/// A value that is ready to be put in a vector.
#[derive(Clone, Copy)]
struct Entry {
    kind: u8,
    /// A number's bits, or else where its contents start.
    bits: u64,
    /// The bytes that a number needs, or else those of each number in its contents.
    width: usize,
}

fn width_of(number: u64) -> usize {
    (number.max(1).ilog2() as usize / 8 + 1).next_power_of_two()
}

impl Entry {
    fn number(number: usize) -> Entry {
        Entry { kind: INT, bits: number as u64, width: width_of(number as u64) }
    }

    fn is_inline(self) -> bool {
        matches!(self.kind, INT | FLOAT | BOOL)
    }

    fn fits(self, place: usize, width: usize) -> bool {
        width >= if self.is_inline() { self.width } else { width_of(place as u64 - self.bits) }
    }

    fn tag(self, outer: usize) -> u8 {
        self.kind << 2 | if self.is_inline() { outer } else { self.width }.ilog2() as u8
    }
}

impl Flex {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let root = self.write(&mut bytes);
        let width = write_row(&mut bytes, &[root]);
        bytes.extend([root.tag(width), width as u8]);
        bytes
    }

    fn write(&self, bytes: &mut Vec<u8>) -> Entry {
        match self {
            &Flex::Bool(value) => Entry { kind: BOOL, bits: value.into(), width: 1 },
            &Flex::Int(value) => {
                let magnitude = if value < 0 { !value } else { value } as u64;
                Entry { kind: INT, bits: value as u64, width: width_of(magnitude << 1) }
            }
            &Flex::Float(value) => Entry { kind: FLOAT, bits: value.to_bits().into(), width: 4 },
            Flex::String(text) => {
                let width = write_row(bytes, &[Entry::number(text.len())]);
                Entry { kind: STRING, width, ..write_text(bytes, text) }
            }
            Flex::Vector(items) => {
                let items: Vec<Entry> = items.iter().map(|item| item.write(bytes)).collect();
                write_vector(bytes, VECTOR, &[], &items)
            }
            Flex::Map(entries) => {
                let mut sorted = Vec::new();
                for (key, value) in entries {
                    sorted.push((key, (write_text(bytes, key.as_bytes()), value.write(bytes))));
                }
                sorted.sort_by_key(|entry| entry.0);
                let (keys, values): (Vec<_>, Vec<_>) = sorted.into_iter().map(|it| it.1).unzip();
                let keys = write_vector(bytes, KEYS, &[], &keys);
                write_vector(bytes, MAP, &[keys, Entry::number(keys.width)], &values)
            }
        }
    }
}

fn write_text(bytes: &mut Vec<u8>, text: &[u8]) -> Entry {
    let entry = Entry { kind: KEY, bits: bytes.len() as u64, width: 1 };
    bytes.extend(text.iter().chain(&[0]));
    entry
}

fn write_vector(bytes: &mut Vec<u8>, kind: u8, prefix: &[Entry], items: &[Entry]) -> Entry {
    let width = write_row(bytes, &[prefix, &[Entry::number(items.len())], items].concat());
    let start = bytes.len() - items.len() * width;
    if kind != KEYS {
        bytes.extend(items.iter().map(|item| item.tag(width)));
    }
    Entry { kind, bits: start as u64, width }
}

/// Writes `entries` aligned, in the least width that suits them all, and returns that.
fn write_row(bytes: &mut Vec<u8>, entries: &[Entry]) -> usize {
    let fits = |&width: &usize| {
        let places = (bytes.len().next_multiple_of(width)..).step_by(width);
        entries.iter().zip(places).all(|(entry, place)| entry.fits(place, width))
    };
    let width = [1, 2, 4].into_iter().find(fits).unwrap_or(8);
    bytes.resize(bytes.len().next_multiple_of(width), 0);
    for entry in entries {
        let bits = match entry.kind {
            FLOAT if width == 8 => f64::from(f32::from_bits(entry.bits as u32)).to_bits(),
            _ if entry.is_inline() => entry.bits,
            _ => bytes.len() as u64 - entry.bits,
        };
        bytes.extend(&bits.to_le_bytes()[..width]);
    }
    width
}

/// A value in a buffer that may be damaged.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    bytes: &'a [u8],
    place: usize,
    width: usize,
    tag: u8,
}

impl<'a> Reader<'a> {
    pub fn root(bytes: &'a [u8]) -> Option<Reader<'a>> {
        let (rest, &[tag, width]) = bytes.split_last_chunk()?;
        let width = usize::from(width);
        Some(Reader { bytes, place: rest.len().checked_sub(width)?, width, tag })
    }

    fn number_at(self, place: usize, width: usize) -> Option<usize> {
        let mut number = [0; 8];
        number.get_mut(..width)?.copy_from_slice(self.bytes.get(place..)?.get(..width)?);
        usize::try_from(u64::from_le_bytes(number)).ok()
    }

    fn follow(self, place: usize, width: usize) -> Option<usize> {
        place.checked_sub(self.number_at(place, width)?)
    }

    /// Where the contents start, how wide their numbers are, and how many entries they have.
    fn contents(self, kinds: &[u8]) -> Option<(usize, usize, usize)> {
        let (start, width) = (self.follow(self.place, self.width)?, 1 << (self.tag & 3));
        let count = self.number_at(start.checked_sub(width)?, width)?;
        let is_sound = kinds.contains(&(self.tag >> 2)) && count <= self.bytes.len();
        is_sound.then_some((start, width, count))
    }

    /// An integer that is not negative.
    pub fn count(self) -> Option<usize> {
        let number = self.number_at(self.place, self.width)?;
        let is_negative =
            (number as u64).checked_shr((8 * self.width as u32).checked_sub(1)?)? != 0;
        (self.tag >> 2 == INT && !is_negative).then_some(number)
    }

    pub fn string(self) -> Option<&'a [u8]> {
        let (start, _, count) = self.contents(&[STRING])?;
        self.bytes.get(start..start + count)
    }

    pub fn item(self, index: usize) -> Option<Reader<'a>> {
        let (start, width, count) = self.contents(&[VECTOR, MAP]).filter(|it| index < it.2)?;
        let tag = *self.bytes.get(start + count * width + index)?;
        Some(Reader { place: start + index * width, width, tag, ..self })
    }

    pub fn entry(self, key: &str) -> Option<Reader<'a>> {
        let count = self.contents(&[MAP])?.2;
        self.item((0..count).find(|&index| self.key(index) == Some(key.as_bytes()))?)
    }

    /// The whole value, unless it has parts that a [`Flex`] would not keep exactly.
    pub fn decode(self) -> Option<Flex> {
        // Values may share their parts, so the work needs a bound of its own.
        self.decode_within(MAX_DEPTH, &mut self.bytes.len().saturating_mul(MAX_DEPTH))
    }

    fn decode_within(self, depth: usize, budget: &mut usize) -> Option<Flex> {
        let mut spend = |bytes: usize| budget.checked_sub(bytes + 1).map(|left| *budget = left);
        spend(0)?;
        let bits = self.number_at(self.place, self.width)? as u64;
        let unused = 64u32.checked_sub(8 * self.width as u32)?;
        Some(match (self.tag >> 2, self.width) {
            (BOOL, _) => Flex::Bool(bits != 0),
            (INT, _) => Flex::Int((bits as i64).checked_shl(unused)? >> unused),
            (FLOAT, 4) => Flex::Float(f32::from_bits(bits as u32)),
            (FLOAT, 8) => {
                let value = f64::from_bits(bits);
                (f64::from(value as f32) == value).then_some(Flex::Float(value as f32))?
            }
            (STRING, _) => {
                Flex::String(self.string().filter(|it| spend(it.len()).is_some())?.into())
            }
            (kind, _) => {
                let (indices, depth) = (0..self.contents(&[VECTOR, MAP])?.2, depth.checked_sub(1)?);
                let key = |index| {
                    let key = self.key(index).filter(|key| spend(key.len()).is_some())?;
                    String::from_utf8(key.into()).ok()
                };
                let keys: Option<Vec<_>> = indices.clone().map(key).collect();
                let items = indices.map(|index| self.item(index)?.decode_within(depth, budget));
                let items = items.collect::<Option<Vec<_>>>()?;
                match kind {
                    MAP => Flex::Map(keys?.into_iter().zip(items).collect()),
                    _ => Flex::Vector(items),
                }
            }
        })
    }

    fn key(self, index: usize) -> Option<&'a [u8]> {
        let (start, width, _) = self.contents(&[MAP])?;
        let keys = self.follow(start.checked_sub(3 * width)?, width)?;
        let key_width = self.number_at(start - 2 * width, width).filter(|&width| width <= 8)?;
        let text = self.bytes.get(self.follow(keys + index * key_width, key_width)?..)?;
        text.split(|&byte| byte == 0).next()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_vector_has_the_bytes_of_the_format() {
        let vector = Flex::Vector(vec![Flex::Int(-1), Flex::Bool(true), Flex::String(b"a".into())]);
        assert_eq!(vector.encode(), [1, b'a', 0, 3, 255, 1, 5, 4, 104, 20, 6, 40, 1]);
    }

    #[test]
    fn maps_read_back_at_every_width_and_survive_damage() {
        for length in [0, 200, 250, 300, 70_000] {
            let entries = vec![
                ("text".to_string(), Flex::String(vec![0xff; length])),
                ("count".to_string(), Flex::Int(length as i64)),
                ("below".to_string(), Flex::Int(-3)),
            ];
            let mut bytes = Flex::Map(entries).encode();
            let map = Reader::root(&bytes).unwrap();
            let Some(Flex::Map(decoded)) = map.decode() else { panic!("not decoded") };
            assert_eq!(decoded[0], ("below".to_string(), Flex::Int(-3)));
            assert_eq!(map.entry("count").unwrap().count(), Some(length));
            assert_eq!(map.entry("text").unwrap().string().unwrap(), vec![0xff; length]);
            assert!(map.entry("below").unwrap().count().is_none() && map.entry("tex").is_none());
            for place in bytes.len() - 16..bytes.len() {
                bytes[place] ^= 0xf3;
                Reader::root(&bytes).and_then(Reader::decode);
                let text = Reader::root(&bytes).and_then(|map| map.entry("text")?.string());
                assert!(text.is_none_or(|text| text.len() <= bytes.len()));
            }
        }
    }
}
