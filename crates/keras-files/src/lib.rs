//! Internal to tfmill: Keras' files as plain data.
//!
//! Two containers, `.keras` and `.h5`, each hold a config in the dialect of Keras 2 or of Keras 3.
//! All four come out as one tree of [`Layer`]s, with their calls and their mapped weights.
//! Nothing in a file is ever run or unpickled.

mod archive;
mod config;
mod edges;
mod json;
mod layer;
mod value;
mod weights;

pub use archive::Checksum;
pub use layer::{Call, Edge, Layer, Wiring};
pub use value::Value;

use tfmill_hdf5::Group;
use tfmill_tensor::Bytes;

/// Errors are messages for the user. The caller puts the file's name before them.
pub type Result<T> = std::result::Result<T, String>;

/// The major and the minor number of a release of Keras.
pub type Version = (u32, u32);

pub struct Saved {
    /// Of the Keras that wrote the file.
    pub version: Version,
    pub model: Layer,
    /// Still to be verified, since reading has only mapped the weights.
    pub checksum: Option<Checksum>,
}

/// Any HDF5 file counts, so that one of weights alone hears what it lacks.
pub fn detect(content: &[u8]) -> bool {
    content.starts_with(&tfmill_hdf5::SIGNATURE[..4]) || archive::detect(content)
}

pub fn read(content: &Bytes) -> Result<Saved> {
    if content.starts_with(b"PK") { read_keras(content) } else { read_h5(content) }
}

fn read_keras(content: &Bytes) -> Result<Saved> {
    let mut archive = archive::Archive::open(content)?;
    let metadata = json::parse(&archive.require("metadata.json")?)?;
    let version = version(metadata["keras_version"].as_str())?;
    let mut model = config::layer(json::parse(&archive.require("config.json")?)?, version)?;
    let (weights, checksum) = archive.map("model.weights.h5")?;
    let bound = tfmill_hdf5::open(weights)
        .and_then(|root| weights::by_class::bind(&mut model, &root, &mut archive, version));
    bound.map(|()| Saved { version, model, checksum })
}

fn read_h5(content: &Bytes) -> Result<Saved> {
    let root = tfmill_hdf5::open(content.clone())?;
    let Some(config) = text(&root, "model_config")? else { return Err(without_config(&root)?) };
    let version = version(text(&root, "keras_version")?.as_deref())?;
    if text(&root, "backend")?.as_deref() == Some("theano") {
        return Err("it was saved on Theano, whose convolutions mirror their kernels".into());
    }
    let mut model = config::layer(json::parse(config.as_bytes())?, version)?;
    let weights = root.group("model_weights")?.ok_or("it holds a model without its weights")?;
    weights::by_position::bind(&mut model, &weights, version)?;
    Ok(Saved { version, model, checksum: None })
}

fn text(group: &Group, attribute: &str) -> Result<Option<String>> {
    Ok(group.strings(attribute)?.and_then(|mut strings| strings.pop()))
}

/// What an HDF5 file is that describes no model.
fn without_config(root: &Group) -> Result<String> {
    let has_weights = root.names().any(|name| ["layers", "vars", "model_weights"].contains(&name))
        || root.strings("layer_names")?.or(root.strings("layer_names0")?).is_some();
    Ok(match has_weights {
        true => "it holds only weights, as `save_weights` writes them: build the model in Python, \
                 call `model.load_weights(FILE)`, and then `model.save(\"model.keras\")`"
            .into(),
        false => "it is an HDF5 file, but holds neither a Keras model nor weights".into(),
    })
}

fn version(text: Option<&str>) -> Result<Version> {
    let text = text.ok_or("it does not say which version of Keras saved it")?;
    let mut numbers = text.split('.').map(str::parse);
    match (numbers.next(), numbers.next()) {
        (Some(Ok(major @ (2 | 3))), Some(Ok(minor))) => Ok((major, minor)),
        _ => Err(format!("it was saved by Keras {text:.20}; tfmill reads those of Keras 2 and 3")),
    }
}

fn damaged(how: impl std::fmt::Display) -> String {
    format!("it is damaged: {how}")
}
