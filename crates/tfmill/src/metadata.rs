//! What a `.tflite` file tells an app about itself.

use tfmill_ir::Ir;
use tfmill_tflite_files::metadata::{self as stored, Content};

/// A file's `TFLITE_METADATA`, which MediaPipe Tasks and ML Kit read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Metadata {
    /// The model's name. Like the other texts it may be empty.
    pub name: String,
    /// What the model does.
    pub description: String,
    /// Its version.
    pub version: String,
    /// Who made it.
    pub author: String,
    /// Its licence.
    pub license: String,
    /// In the model's order.
    pub inputs: Vec<TensorMetadata>,
    /// In the model's order.
    pub outputs: Vec<TensorMetadata>,
}

/// What the metadata says of an input or an output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TensorMetadata {
    /// Its name in the metadata.
    pub name: String,
    /// `features`, `rgb`, `grey`, `boxes` or `audio`.
    pub content: &'static str,
    /// The means of its normalization, or none.
    pub mean: Vec<f32>,
    /// The deviations of its normalization, or none.
    pub std: Vec<f32>,
    /// The packed file that has its labels.
    pub labels: Option<String>,
}

/// A file that is zipped onto a `.tflite` file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PackedFile {
    /// Its name in the archive.
    pub name: String,
    /// Its size when unpacked.
    pub bytes: u64,
}

impl Metadata {
    /// Damaged metadata does not keep a model from running, so it only gets a note.
    pub(crate) fn of(ir: &Ir, notes: &mut Vec<String>) -> Option<Metadata> {
        let found = tfmill_metadata::read(ir)?;
        let it = found
            .map_err(|cause| notes.push(format!("the metadata cannot be read: {cause}")))
            .ok()?;
        let side = |tensors: Vec<_>| tensors.into_iter().map(TensorMetadata::of).collect();
        let stored::ModelMetadata { name, description, version, author, license, .. } = it;
        Some(Metadata {
            name,
            description,
            version,
            author,
            license,
            inputs: side(it.inputs),
            outputs: side(it.outputs),
        })
    }

    /// A line for each text that it has, and for each input and output.
    pub fn in_words(&self) -> Vec<String> {
        let texts = [
            ("name", &self.name),
            ("description", &self.description),
            ("version", &self.version),
            ("author", &self.author),
            ("licence", &self.license),
        ];
        let texts = texts
            .into_iter()
            .filter(|it| !it.1.is_empty())
            .map(|(what, it)| format!("{what}: {it}"));
        let inputs = self.inputs.iter().map(|it| it.in_words("input"));
        texts.chain(inputs).chain(self.outputs.iter().map(|it| it.in_words("output"))).collect()
    }

    pub(crate) fn as_notes(&self) -> impl Iterator<Item = String> {
        self.in_words().into_iter().map(|line| format!("metadata, {line}"))
    }
}

impl TensorMetadata {
    fn of(it: stored::TensorMetadata) -> TensorMetadata {
        let content = match it.content {
            Content::Features => "features",
            Content::Rgb => "rgb",
            Content::Grey => "grey",
            Content::Boxes => "boxes",
            Content::Audio => "audio",
        };
        let [mean, std] = it.normalization.unwrap_or_default();
        TensorMetadata { name: it.name, content, mean, std, labels: it.labels.map(|it| it.file) }
    }

    fn in_words(&self, side: &str) -> String {
        let TensorMetadata { name, content, mean, std, labels } = self;
        let mut line = format!("{side} {name}: {content}");
        line.extend((!mean.is_empty()).then(|| format!(", mean {mean:?}, deviation {std:?}")));
        line.extend(labels.as_ref().map(|file| format!(", labels in {file}")));
        line
    }
}
