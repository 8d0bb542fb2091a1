//! Internal to tfmill: `.tflite` files as plain data.
//!
//! [`read`] checks every access to an untrusted file. [`Layout`] places a [`Model`] in a file with
//! its weights behind everything else, so that they can be computed straight into their places.

pub mod debug;
mod encode;
pub mod flex;
pub mod metadata;
mod model;
mod read;
mod slots;
pub mod table;
mod write;

use std::fmt;

pub use model::*;
pub use read::{OptionLayouts, is_tflite, read};
pub use write::{Layout, Placement};

const IDENTIFIER: &str = "TFL3";
const SCHEMA_VERSION: u32 = 3;
/// The metadata entry which tells that buffers lie outside the flatbuffer.
const BUFFER_LOCATION: &str = "buffer_location";

/// Why a file cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    NotTflite,
    Truncated,
    Damaged(String),
    Unsupported(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn damaged(reason: impl Into<String>) -> Self {
        Self::Damaged(reason.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotTflite => write!(f, "not a .tflite file: it lacks the mark {IDENTIFIER}"),
            Self::Truncated => write!(f, "truncated or damaged .tflite: it points past its end"),
            Self::Damaged(reason) => write!(f, "damaged .tflite: {reason}"),
            Self::Unsupported(what) => write!(f, "unsupported in a .tflite: {what}"),
        }
    }
}

impl std::error::Error for Error {}
