//! TensorFlow's graph compiler without TensorFlow.
//!
//! [`convert`] turns a model into a `.tflite` file:
//!
//! ```no_run
//! let summary = tfmill::convert("saved_model", "model.tflite", &tfmill::ConvertOptions::default())?;
//! println!("{} operators", summary.operators);
//! # Ok::<(), tfmill::Error>(())
//! ```
//!
//! A [`Module`] is MLIR that passes can run on:
//!
//! ```
//! use tfmill::{Module, ParseOptions, Pipeline, PrintOptions, RunOptions};
//!
//! let text = r#"func.func @f(%x: tensor<f32>) -> tensor<f32> {
//!   %unused = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
//!   return %x : tensor<f32>
//! }"#;
//! let mut module = Module::parse(text, &ParseOptions::default())?;
//! module.run(&Pipeline::parse("canonicalize")?, &RunOptions::default())?;
//! assert!(!module.print(&PrintOptions::default()).contains("tf.Neg"));
//! # Ok::<(), tfmill::Error>(())
//! ```
#![warn(missing_docs)]

mod arrays;
mod convert;
mod error;
mod execute;
mod frontend;
mod inspect;
mod job;
mod metadata;
mod model_source;
mod module;
mod output;
mod pin;
mod pipeline;
mod progress;
mod registry;
mod samples;
mod standard_pipeline;
mod tensorflow;
mod tflite;
mod walk;
mod warnings;

pub use arrays::{Array, Arrays, Element};
pub use convert::{
    ConvertOptions, Format, Grid, IoType, LayerWidth, PerTensor, Port, Quantization, RaisedOp, Rnn,
    RuntimeVersion, Signature, Summary, Target, Task, convert, convert_to_bytes,
};
pub use error::{Diagnostic, Error, Position, Severity};
pub use execute::{LayerError, OutputError, Verification, VerifyOptions, run, run_arrays, verify};
pub use inspect::{
    Blocker, Convertibility, InspectOptions, Inspection, OpCount, Outline, Weight, inspect, outline,
};
pub use job::Job;
pub use metadata::{Metadata, PackedFile, TensorMetadata};
pub use model_source::ModelSource;
pub use module::{Module, ParseOptions, PrintOptions};
pub use output::write_file;
pub use pipeline::{PassInfo, PassOptionInfo, Pipeline, Report, RunOptions, passes};
pub use progress::Progress;
pub use samples::{SampleSpool, Samples};
pub use tensorflow::{GraphExportOptions, GraphImportOptions, GraphInput, SavedModelImportOptions};
pub use tflite::{TfliteExportOptions, TfliteImportOptions};
pub use tfmill_pictures::Normalization;
pub use walk::{Op, Order, Visit};
