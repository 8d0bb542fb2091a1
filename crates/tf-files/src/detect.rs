//! Tells TensorFlow's formats by their content, and from the files that resemble them.

use crate::wire::{self, Value};
use tfmill_input::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    GraphDef(Encoding),
    SavedModel(Encoding),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Binary,
    Text,
}

/// Protobuf has no signature, so this is a guess from the first field. Try other formats first.
pub fn detect(content: &[u8]) -> Option<Format> {
    match (text::opening(content).map(text::first_word), wire::fields(content).next()) {
        (Some(b"node" | b"library" | b"versions" | b"version" | b"debug_info"), _) => {
            Some(Format::GraphDef(Encoding::Text))
        }
        (Some(b"saved_model_schema_version" | b"meta_graphs"), _) => {
            Some(Format::SavedModel(Encoding::Text))
        }
        (Some(_), _) => None,
        _ if near_miss(content).is_some() => None,
        (_, Some((1, Value::Number(_)))) => Some(Format::SavedModel(Encoding::Binary)),
        _ => matches!(content, [0x0a | 0x12 | 0x18 | 0x22, ..])
            .then_some(Format::GraphDef(Encoding::Binary)),
    }
}

/// What a binary file is that opens as a model would, but is none.
pub fn near_miss(content: &[u8]) -> Option<&'static str> {
    const TABLE_FOOTER: &[u8] = &[0x57, 0xfb, 0x80, 0x8b, 0x24, 0x75, 0x47, 0xdb];
    if content.ends_with(TABLE_FOOTER) {
        return Some(
            "it is a checkpoint's index, which holds no graph: give the SavedModel's folder",
        );
    }
    let has_message = |number| wire::find(content, number).is_some();
    match wire::fields(content).next()? {
        // A checksum, where the others have a version.
        (1, Value::Number(0x1_0000_0000..)) => {
            Some("it may be a SavedModel's fingerprint, but it is no model: give the folder")
        }
        (1, Value::Number(_)) => None,
        // In a GraphDef this field is a number; in a MetaGraph it describes the checkpoint.
        _ => has_message(3).then_some(
            "it is a checkpoint's MetaGraph: write a SavedModel or a frozen GraphDef from it",
        ),
    }
}
