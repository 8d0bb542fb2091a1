use std::fs;

use prost::encoding::encode_varint;
use tempfile::TempDir;

use super::checksum::mask;
use super::*;
use crate::proto::{Extent, TensorShape, TensorSlice};

/// Writes a bundle of int32 tensors.
#[derive(Default)]
struct Writer {
    entries: Vec<(Vec<u8>, Vec<u8>)>,
    data: Vec<u8>,
}

impl Writer {
    fn add(&mut self, key: &[u8], shape: &[i64], values: &[i32], slices: Vec<TensorSlice>) {
        let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        let entry = BundleEntry {
            dtype: 3,
            shape: TensorShape::new(Some(shape)),
            shard: 0,
            offset: self.data.len() as u64,
            size: bytes.len() as u64,
            masked_crc: mask(crc32c::crc32c(&bytes)),
            slices,
        };
        self.entries.push((key.to_vec(), entry.encode_to_vec()));
        self.data.extend(bytes);
    }

    fn open(mut self, folder: &TempDir) -> Bundle {
        let header = BundleHeader { shard_count: 1, big_endian: false };
        self.entries.push((vec![], header.encode_to_vec()));
        let mut file = Vec::new();
        let data_handle = append_block(&mut file, &self.entries);
        let index_handle = append_block(&mut file, &[(vec![0xff], data_handle)]);
        let mut footer = [&[0, 0], &index_handle[..]].concat();
        footer.resize(40, 0);
        let index = [&file[..], &footer, &table::MAGIC].concat();
        fs::write(folder.path().join("v.index"), index).unwrap();
        fs::write(folder.path().join("v.data-00000-of-00001"), self.data).unwrap();
        Bundle::open(&folder.path().join("v"), &folder.path().join("v.index")).unwrap()
    }
}

fn append_block(file: &mut Vec<u8>, entries: &[(Vec<u8>, Vec<u8>)]) -> Vec<u8> {
    let start = file.len();
    for (key, value) in entries {
        [0, key.len(), value.len()].iter().for_each(|&size| encode_varint(size as u64, file));
        file.extend(key.iter().chain(value));
    }
    file.extend([0; 4]);
    let mut handle = Vec::new();
    [start, file.len() - start].iter().for_each(|&size| encode_varint(size as u64, &mut handle));
    file.push(0);
    file.extend(mask(crc32c::crc32c(&file[start..])).to_le_bytes());
    handle
}

fn columns(start: i64, length: i64) -> TensorSlice {
    TensorSlice { extents: vec![Extent::default(), Extent { start, length: Some(length) }] }
}

#[test]
fn a_part_may_span_stored_slices() {
    let (folder, mut writer) = (TempDir::new().unwrap(), Writer::default());
    writer.add(b"w", &[2, 3], &[], vec![columns(0, 1), columns(1, 2)]);
    writer.add(&slices::key("w", &columns(0, 1)), &[2, 1], &[1, 4], vec![]);
    writer.add(&slices::key("w", &columns(1, 2)), &[2, 2], &[2, 3, 5, 6], vec![]);
    let mut bundle = writer.open(&folder);
    assert_eq!(bundle.tensor("w", "").unwrap().to_vec::<i32>(), [1, 2, 3, 4, 5, 6]);
    assert_eq!(bundle.tensor("w", "2 3 1,1:0,2").unwrap().to_vec::<i32>(), [4, 5]);
    assert!(bundle.tensor("w", "2 3 -:2,2").is_err());
    assert!(bundle.tensor("x", "").unwrap_err().0.contains("no such entry"));
}

#[test]
fn slice_keys_are_encoded_as_tensorflow_does() {
    assert_eq!(slices::key("w", &columns(6, 200)), b"\0w\0\x01\x01\x02\x80\x7f\x86\xc0\xc8");
}

#[test]
fn a_flipped_bit_is_found_in_tensors_of_any_size() {
    for count in [4, 100_000] {
        let (folder, mut writer) = (TempDir::new().unwrap(), Writer::default());
        writer.add(b"sound", &[count], &vec![7; count as usize], vec![]);
        writer.add(b"flipped", &[count], &vec![7; count as usize], vec![]);
        *writer.data.last_mut().unwrap() ^= 1;
        let mut bundle = writer.open(&folder);
        bundle.tensor("sound", "").unwrap();
        let outcome = bundle.tensor("flipped", "").and_then(|_| bundle.into_checksums().verify());
        assert!(outcome.unwrap_err().0.starts_with("cannot restore 'flipped'"));
    }
}
