//! Internal to tfmill: NumPy's `.npz` archives of named arrays.
//!
//! Large arrays are mapped, not loaded, so that memory does not grow with their size.

mod array;

pub use array::{decode, encode};

use std::error::Error;
use std::io::{self, Cursor, Read, Seek, Write};
use std::path::Path;
use tfmill_tensor::{Bytes, Tensor, map_file, map_open_file, release};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A larger array is inflated into a temporary file.
const LARGEST_IN_MEMORY: u64 = 16 << 20;

/// The arrays in the order of the archive. That of an `.npy` file gets the name of an unnamed one.
pub fn read(path: &Path) -> Result<Vec<(String, Tensor)>> {
    let whole = map_file(path)?;
    if whole.starts_with(array::MAGIC) {
        return Ok(vec![("arr_0".into(), decode(whole)?)]);
    }
    let mut archive = ZipArchive::new(Cursor::new(whole.clone()))
        .map_err(|_| "it is cut short, or not an .npz archive as numpy.savez writes them")?;
    let mut arrays = Vec::new();
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let name = entry.name().strip_suffix(".npy").unwrap_or(entry.name()).to_string();
        let (start, size) = (entry.data_start() as usize, entry.size());
        let contents = match entry.compression() {
            // Reading it through verifies its checksum.
            CompressionMethod::Stored => io::copy(&mut entry, &mut io::sink()).map(|size| {
                whole.slice(start.min(whole.len())..(start + size as usize).min(whole.len()))
            }),
            _ => inflate(&mut entry.take(size), size),
        };
        let array = contents.map_err(Into::into).and_then(array::decode);
        arrays.push((name.clone(), array.map_err(|error| format!("the array '{name}': {error}"))?));
    }
    release(&whole);
    Ok(arrays)
}

fn inflate(entry: &mut dyn Read, size: u64) -> io::Result<Bytes> {
    if size <= LARGEST_IN_MEMORY {
        let mut contents = Vec::new();
        entry.read_to_end(&mut contents)?;
        return Ok(contents.into());
    }
    let mut file = tempfile::tempfile()?;
    io::copy(entry, &mut file)?;
    file.rewind()?;
    map_open_file(file)
}

/// The contents of an archive. The same arrays give the same bytes.
pub fn write(arrays: &[(String, Tensor)]) -> Result<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, array) in arrays {
        let contents = array::encode(array)?;
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        archive.start_file(format!("{name}.npy"), options.large_file(contents.len() >= 1 << 31))?;
        archive.write_all(&contents)?;
    }
    Ok(archive.finish()?.into_inner())
}

#[cfg(test)]
mod tests {
    use super::*;
    use tfmill_tensor::{DType, Scalar};

    #[test]
    fn arrays_survive_an_archive_and_damage_is_noticed() {
        let words = ["a", "", "three"].map(|word| Scalar::String(word.into()));
        let arrays = vec![
            ("x:0".to_string(), Tensor::from_vec(&[2, 3], vec![1.5f32, 2.0, 3.0, 4.0, 5.0, 6.0])),
            ("count".to_string(), Tensor::scalar(7i64)),
            ("words".to_string(), Tensor::from_scalars(DType::String, &[3], &words).unwrap()),
        ];
        let (mut bytes, file) = (write(&arrays).unwrap(), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&file, &bytes).unwrap();
        assert_eq!(read(file.path()).unwrap(), arrays);

        let at = bytes.windows(4).position(|it| it == 1.5f32.to_le_bytes()).unwrap();
        bytes[at] ^= 1;
        std::fs::write(&file, &bytes).unwrap();
        assert!(read(file.path()).unwrap_err().to_string().contains("'x:0'"));
    }
}
