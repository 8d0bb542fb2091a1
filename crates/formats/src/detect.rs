//! Tells a file's format from its content, and names the usual mistakes.

use crate::wire::{self, Value};
use crate::{Error, Result, bail, error, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    GraphDef(Encoding),
    SavedModel(Encoding),
    Tflite,
    MlirText,
    MlirBytecode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Binary,
    Text,
}

const EXPORT_FROM_KERAS: &str =
    "write a SavedModel in Python with `keras.models.load_model(FILE).export(DIR)`";
const WEB_PAGE: &str = "it is an HTML or XML page, as a failed download leaves: fetch it again";
const UNKNOWN: &str = "it is not a SavedModel, a GraphDef, a .tflite file or MLIR";

/// Refuses what a failed download leaves in place of a file of any format.
pub fn check_download(content: &[u8]) -> Result<()> {
    let start = text::skip_byte_order_mark(content).trim_ascii_start();
    let begins = |word: &str| {
        start.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word.as_bytes()))
    };
    if begins("version https://git-lfs") {
        bail!("it is a Git LFS pointer: fetch the file itself with `git lfs pull`");
    }
    if ["<!doctype html", "<html ", "<html><", "<html>\n<", "<?xml "].into_iter().any(begins) {
        bail!("{WEB_PAGE}");
    }
    Ok(())
}

/// What a file is, when it could not be read as `wanted`. `None` if it may be that, damaged.
pub fn mistaken_for(content: &[u8], wanted: Option<Format>) -> Option<Error> {
    let name = match detect(content) {
        Err(error) => return Some(error).filter(|error| error.0 != UNKNOWN),
        Ok(format) if Some(format) == wanted => return None,
        Ok(Format::GraphDef(_)) => "a GraphDef",
        Ok(Format::SavedModel(_)) => "a SavedModel's graph",
        Ok(Format::Tflite) => "a .tflite file",
        Ok(Format::MlirText) => "MLIR text",
        Ok(Format::MlirBytecode) => "MLIR bytecode",
    };
    Some(error!("it looks like {name}"))
}

/// The format of a whole file. The error says what the file is instead, where that is known.
pub fn detect(content: &[u8]) -> Result<Format> {
    check_download(content)?;
    match content {
        [] => bail!("the file is empty"),
        [_, _, _, _, b'T', b'F', b'L', b'3', ..] => Ok(Format::Tflite),
        [b'M', b'L', 0xef, b'R', ..] => Ok(Format::MlirBytecode),
        [0x89, b'H', b'D', b'F', ..] => bail!("it is a Keras HDF5 file: {EXPORT_FROM_KERAS}"),
        [b'P', b'K', 3, 4, ..] => {
            bail!("it is a zip archive: unpack it or, if it is a .keras file, {EXPORT_FROM_KERAS}")
        }
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => {
            bail!("it is one NumPy array; samples go in an archive that `numpy.savez` writes")
        }
        [0x80, 2..=5, ..] => bail!("it is a Python pickle, which tfmill does not read"),
        [0x1f, 0x8b, ..] => bail!("it is compressed with gzip: unpack it first"),
        [.., 0x57, 0xfb, 0x80, 0x8b, 0x24, 0x75, 0x47, 0xdb] => {
            bail!("it is a checkpoint's index, which holds no graph: give the SavedModel's folder")
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => bail!("it is UTF-16 text: save it as UTF-8"),
        _ if is_text(content) => detect_text(content),
        _ => detect_binary(content),
    }
}

fn is_text(content: &[u8]) -> bool {
    content.iter().take(1 << 16).all(|byte| *byte >= b' ' || byte.is_ascii_whitespace())
}

fn detect_text(content: &[u8]) -> Result<Format> {
    let start = text::skip_blanks(text::skip_byte_order_mark(content));
    let mut words = start.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_');
    match (words.next().unwrap_or_default(), start.first()) {
        (b"node" | b"library" | b"versions" | b"version" | b"debug_info", _) => {
            Ok(Format::GraphDef(Encoding::Text))
        }
        (b"saved_model_schema_version" | b"meta_graphs", _) => {
            Ok(Format::SavedModel(Encoding::Text))
        }
        (b"module" | b"builtin" | b"func", _) | (_, Some(b'/' | b'"' | b'!')) => {
            Ok(Format::MlirText)
        }
        (_, None) => bail!("the file is empty but for blanks and comments"),
        (_, Some(b'<')) => bail!("{WEB_PAGE}"),
        (_, Some(b'{')) => bail!("it is JSON: give the SavedModel or GraphDef that it came from"),
        _ => bail!("{UNKNOWN}"),
    }
}

fn detect_binary(content: &[u8]) -> Result<Format> {
    let has_message = |number| wire::find(content, number).is_some();
    match wire::fields(content).next() {
        // A checksum, where the others have a version.
        Some((1, Value::Number(0x1_0000_0000..))) => {
            bail!("it may be a SavedModel's fingerprint, but it is no model: give the folder")
        }
        // ONNX opens with a version too, but its graph is field 7.
        Some((1, Value::Number(_))) if has_message(7) => {
            bail!("it is an ONNX model, which tfmill does not read")
        }
        Some((1, Value::Number(_))) => Ok(Format::SavedModel(Encoding::Binary)),
        // In a GraphDef this field is a number; in a MetaGraph it describes the checkpoint.
        Some(_) if has_message(3) => {
            bail!("it is a checkpoint's MetaGraph: write a SavedModel or a frozen GraphDef from it")
        }
        _ if matches!(content, [0x0a | 0x12 | 0x18 | 0x22, ..]) => {
            Ok(Format::GraphDef(Encoding::Binary))
        }
        _ => bail!("{UNKNOWN}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_are_told_by_content() {
        let cases: [(&[u8], Format); 6] = [
            (b"\x0a\x06\x0a\x01a\x12\x01B", Format::GraphDef(Encoding::Binary)),
            (b"\x08\x01\x12\x00", Format::SavedModel(Encoding::Binary)),
            (b"\xef\xbb\xbf# note\r\nnode{", Format::GraphDef(Encoding::Text)),
            (b"meta_graphs {", Format::SavedModel(Encoding::Text)),
            (b"#loc = loc(unknown)\nmodule {}", Format::MlirText),
            (b"\x1c\0\0\0TFL3", Format::Tflite),
        ];
        for (content, format) in cases {
            assert_eq!(detect(content), Ok(format));
        }
    }

    #[test]
    fn foreign_files_are_named() {
        let cases: [(&[u8], &str); 5] = [
            (b"", "empty"),
            (b"\n\n<!DOCTYPE html>", "HTML"),
            (b"version https://git-lfs.github.com/spec/v1", "LFS"),
            (b"\x08\x08\x12\x01p\x3a\x00", "ONNX"),
            (b"\x89HDF\r\n", "HDF5"),
        ];
        for (content, word) in cases {
            assert!(detect(content).unwrap_err().0.contains(word), "{word}");
        }
    }
}
