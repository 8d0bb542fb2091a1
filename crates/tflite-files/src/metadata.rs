//! What an app needs to know of a model's ends: a flatbuffer of its own, in a metadata entry.
//!
//! Only the part of the schema that vision tasks use is kept.

use bytes::Bytes;

use crate::encode::{Encoder, Offset, Slot};
use crate::table::{File, Table};
use crate::{Error, Result};

pub const METADATA_NAME: &str = "TFLITE_METADATA";
const IDENTIFIER: &str = "M001";
/// The oldest reader that knows groups of tensors, and the oldest of all.
const PARSER_FOR_GROUPS: &str = "1.2.0";
const FIRST_PARSER: &str = "1.0.0";

mod model {
    pub const NAME: u16 = 0;
    pub const DESCRIPTION: u16 = 1;
    pub const VERSION: u16 = 2;
    pub const SUBGRAPHS: u16 = 3;
    pub const AUTHOR: u16 = 4;
    pub const LICENSE: u16 = 5;
    pub const FILES: u16 = 6;
    pub const MIN_PARSER_VERSION: u16 = 7;
}

mod subgraph {
    pub const INPUTS: u16 = 2;
    pub const OUTPUTS: u16 = 3;
    pub const OUTPUT_GROUPS: u16 = 8;
    /// Files, tokenizers and custom entries.
    pub const OTHERS: [u16; 4] = [4, 5, 6, 9];
}

mod tensor {
    pub const NAME: u16 = 0;
    pub const CONTENT: u16 = 3;
    pub const PROCESS_UNITS: u16 = 4;
    pub const STATS: u16 = 5;
    pub const FILES: u16 = 6;
}

/// The members of the union of contents.
const FEATURES: u8 = 1;
const IMAGE: u8 = 2;
const BOXES: u8 = 3;
const AUDIO: u8 = 4;
/// Of the union of process units.
const NORMALIZATION: u8 = 1;
/// The types of a packed file.
const AXIS_LABELS: u8 = 2;
const VALUE_LABELS: u8 = 3;
const RGB: u8 = 1;
const GREY: u8 = 2;
const BOUNDARIES: u8 = 1;
/// Where left, top, right and bottom stand in a box of top, left, bottom and right.
const BOX_ORDER: [u32; 4] = [1, 0, 3, 2];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelMetadata {
    pub name: String,
    pub description: String,
    pub version: String,
    pub author: String,
    pub license: String,
    /// Of the first subgraph.
    pub inputs: Vec<TensorMetadata>,
    pub outputs: Vec<TensorMetadata>,
    /// The names of the outputs that together describe each detection.
    pub detection_group: Vec<String>,
    /// Whether the file has entries that an app acts on, and that are not kept here.
    pub has_more: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TensorMetadata {
    pub name: String,
    pub content: Content,
    /// The first and the last axis of one item, if the tensor has many.
    pub item_axes: Option<[i32; 2]>,
    /// The means, and the deviations.
    pub normalization: Option<[Vec<f32>; 2]>,
    /// The least values, and the greatest.
    pub bounds: Option<[Vec<f32>; 2]>,
    pub labels: Option<Labels>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Content {
    #[default]
    Features,
    Rgb,
    Grey,
    /// Written as top, left, bottom and right, from 0 to 1.
    Boxes,
    Audio,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Labels {
    /// The name of a packed file.
    pub file: String,
    /// Whether the tensor's values index it, and not the positions along its last axis.
    pub by_value: bool,
}

impl ModelMetadata {
    pub fn read(bytes: Bytes) -> Result<ModelMetadata> {
        if bytes.get(4..8) != Some(IDENTIFIER.as_bytes()) {
            return Err(Error::damaged(format!("its metadata lacks the mark {IDENTIFIER}")));
        }
        let file = File::new(&bytes);
        let root = file.root()?;
        let mut found = ModelMetadata {
            name: root.string(model::NAME)?,
            description: root.string(model::DESCRIPTION)?,
            version: root.string(model::VERSION)?,
            author: root.string(model::AUTHOR)?,
            license: root.string(model::LICENSE)?,
            has_more: !root.children(model::FILES, Ok)?.is_empty(),
            ..ModelMetadata::default()
        };
        let Some(&graph) = root.children(model::SUBGRAPHS, Ok)?.first() else { return Ok(found) };
        for slot in subgraph::OTHERS {
            found.has_more |= !graph.children(slot, Ok)?.is_empty();
        }
        for (slot, side) in
            [(subgraph::INPUTS, &mut found.inputs), (subgraph::OUTPUTS, &mut found.outputs)]
        {
            for (tensor, has_more) in graph.children(slot, read_tensor)? {
                side.push(tensor);
                found.has_more |= has_more;
            }
        }
        Ok(found)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut encoder = Encoder::new(&[]);
        let has_group = !self.detection_group.is_empty();
        let graph = [
            (subgraph::INPUTS, encoder.tables(&self.inputs, write_tensor)),
            (subgraph::OUTPUTS, encoder.tables(&self.outputs, write_tensor)),
            (
                subgraph::OUTPUT_GROUPS,
                if has_group {
                    write_group(&mut encoder, &self.detection_group)
                } else {
                    Slot::Absent
                },
            ),
        ];
        let graph = encoder.table(&graph);
        let texts = [
            (model::NAME, self.name.as_str()),
            (model::DESCRIPTION, &self.description),
            (model::VERSION, &self.version),
            (model::AUTHOR, &self.author),
            (model::LICENSE, &self.license),
            (model::MIN_PARSER_VERSION, if has_group { PARSER_FOR_GROUPS } else { FIRST_PARSER }),
        ];
        let mut fields = vec![(model::SUBGRAPHS, encoder.vector(&[graph]))];
        for (slot, text) in texts.into_iter().filter(|(_, text)| !text.is_empty()) {
            fields.push((slot, encoder.string(text)));
        }
        let root = encoder.table(&fields);
        encoder.builder.finish(root, Some(IDENTIFIER));
        encoder.builder.finished_data().to_vec()
    }
}

/// Also tells whether it has process units or files that are not kept.
fn read_tensor(table: Table) -> Result<(TensorMetadata, bool)> {
    let mut found = TensorMetadata { name: table.string(tensor::NAME)?, ..Default::default() };
    if let Some(content) = table.child(tensor::CONTENT)? {
        found.content = match (content.get(0)?, content.child(1)?) {
            (IMAGE, Some(image)) if image.get::<u8>(0)? == GREY => Content::Grey,
            (IMAGE, _) => Content::Rgb,
            (BOXES, _) => Content::Boxes,
            (AUDIO, _) => Content::Audio,
            _ => Content::Features,
        };
        found.item_axes = content.child(2)?.map(|it| Ok([it.get(0)?, it.get(1)?])).transpose()?;
    }
    if let Some(stats) = table.child(tensor::STATS)? {
        found.bounds = Some([stats.vector(1)?, stats.vector(0)?]);
    }
    let mut has_more = false;
    for unit in table.children(tensor::PROCESS_UNITS, Ok)? {
        match (unit.get(0)?, unit.child(1)?) {
            (NORMALIZATION, Some(it)) => found.normalization = Some([it.vector(0)?, it.vector(1)?]),
            _ => has_more = true,
        }
    }
    for file in table.children(tensor::FILES, Ok)? {
        match file.get(2)? {
            kind @ (AXIS_LABELS | VALUE_LABELS) if found.labels.is_none() => {
                found.labels =
                    Some(Labels { file: file.string(0)?, by_value: kind == VALUE_LABELS })
            }
            _ => has_more = true,
        }
    }
    Ok((found, has_more))
}

/// A table whose fields stand in the first slots.
fn row(encoder: &mut Encoder, fields: &[Slot]) -> Offset {
    encoder.table(&(0..).zip(fields.iter().copied()).collect::<Vec<_>>())
}

fn write_group(encoder: &mut Encoder, names: &[String]) -> Slot {
    let names: Vec<_> = names.iter().map(|name| encoder.builder.create_string(name)).collect();
    let fields = [encoder.string("detection_result"), encoder.vector(&names)];
    let group = row(encoder, &fields);
    encoder.vector(&[group])
}

fn write_tensor(encoder: &mut Encoder, it: &TensorMetadata) -> Offset {
    let mut fields = vec![
        (tensor::NAME, encoder.string(&it.name)),
        (tensor::CONTENT, Slot::Offset(write_content(encoder, it))),
    ];
    if let Some([mean, std]) = &it.normalization {
        let options = [encoder.vector(mean), encoder.vector(std)];
        let options = row(encoder, &options);
        let unit = row(encoder, &[Slot::Byte(NORMALIZATION), Slot::Offset(options)]);
        fields.push((tensor::PROCESS_UNITS, encoder.vector(&[unit])));
    }
    if let Some([least, greatest]) = &it.bounds {
        let stats = [encoder.vector(greatest), encoder.vector(least)];
        fields.push((tensor::STATS, Slot::Offset(row(encoder, &stats))));
    }
    if let Some(Labels { file, by_value }) = &it.labels {
        let kind = Slot::Byte(if *by_value { VALUE_LABELS } else { AXIS_LABELS });
        let file = [encoder.string(file), Slot::Absent, kind];
        let file = row(encoder, &file);
        fields.push((tensor::FILES, encoder.vector(&[file])));
    }
    encoder.table(&fields)
}

fn write_content(encoder: &mut Encoder, it: &TensorMetadata) -> Offset {
    let (kind, properties) = match it.content {
        Content::Features => (FEATURES, vec![]),
        Content::Rgb => (IMAGE, vec![Slot::Byte(RGB)]),
        Content::Grey => (IMAGE, vec![Slot::Byte(GREY)]),
        Content::Boxes => (BOXES, vec![encoder.vector(&BOX_ORDER), Slot::Byte(BOUNDARIES)]),
        Content::Audio => (AUDIO, vec![]),
    };
    let properties = Slot::Offset(row(encoder, &properties));
    let axes = it.item_axes.map(|axes| row(encoder, &axes.map(|axis| Slot::Word(axis as u32))));
    row(encoder, &[Slot::Byte(kind), properties, axes.map_or(Slot::Absent, Slot::Offset)])
}
