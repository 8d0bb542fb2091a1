//! `tfmill translate`

mod tensorflow;
mod tflite;

use crate::opt::PrintArgs;
use crate::terminal::{Failure, Source, write_output};
use std::path::PathBuf;
use tfmill::{Module, ParseOptions};

#[derive(clap::Args)]
#[command(args_override_self = true, after_help = "Every flag takes one dash or two.")]
pub struct Args {
    /// A file, a SavedModel's folder, or - for stdin
    #[arg(default_value = "-")]
    input: PathBuf,
    /// The file to write, or - for stdout
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Accept ops, types and attributes of unknown dialects
    #[arg(long)]
    allow_unregistered_dialect: bool,
    #[command(flatten)]
    print: PrintArgs,
    #[command(flatten, next_help_heading = "Translations (give one)")]
    translation: Translation,
    #[command(flatten, next_help_heading = "TensorFlow's formats")]
    tensorflow: tensorflow::Args,
    #[command(flatten, next_help_heading = ".tflite files")]
    tflite: tflite::Args,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Translation {
    /// Import a GraphDef, binary or text
    #[arg(long)]
    graphdef_to_mlir: bool,
    /// The same, with each constant's first element in place of all
    #[arg(long)]
    graphdef_to_splatted_mlir: bool,
    /// Export a text GraphDef
    #[arg(long, visible_alias = "mlir-to-graph")]
    mlir_to_graphdef: bool,
    /// Import a SavedModel's signatures, with its variables as global tensors
    #[arg(long)]
    savedmodel_signaturedefs_to_mlir: bool,
    /// The same, with its variables left as handles
    #[arg(long)]
    savedmodel_signaturedefs_to_mlir_lite: bool,
    /// Import the functions and variables of a TensorFlow 2 SavedModel
    #[arg(long)]
    savedmodel_objectgraph_to_mlir: bool,
    /// Import a .tflite file
    #[arg(long)]
    tflite_flatbuffer_to_mlir: bool,
    /// Export functions of tfl ops as a .tflite file
    #[arg(long)]
    mlir_to_tflite_flatbuffer: bool,
    /// Read a module from the string attribute in which TensorFlow hands it to XLA
    #[arg(long)]
    mlir_tf_str_attr_to_mlir: bool,
    /// Write a module as such a string attribute
    #[arg(long)]
    mlir_tf_mlir_to_str_attr: bool,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let Args { input, translation, tensorflow, tflite, .. } = args;
    let print = |module: Module| module.print(&args.print.options()).into_bytes();
    let bytes = if translation.graphdef_to_mlir || translation.graphdef_to_splatted_mlir {
        print(tensorflow.import_graph(Source::read(input)?, translation.graphdef_to_splatted_mlir)?)
    } else if translation.mlir_to_graphdef {
        export(args, |module| Ok(tensorflow.export_graph(module)?.into_bytes()))?
    } else if translation.tflite_flatbuffer_to_mlir {
        print(tflite.import(Source::read(input)?)?)
    } else if translation.mlir_to_tflite_flatbuffer {
        export(args, |module| tflite.export(module))?
    } else if translation.mlir_tf_str_attr_to_mlir {
        print(Module::parse_quoted(&Source::read(input)?.bytes, &ParseOptions::default())?)
    } else if translation.mlir_tf_mlir_to_str_attr {
        export(args, |module| Ok(module.print_quoted().into_bytes()))?
    } else {
        let lifts_variables = !translation.savedmodel_signaturedefs_to_mlir_lite;
        print(tensorflow.import_saved_model(
            input,
            translation.savedmodel_objectgraph_to_mlir,
            lifts_variables,
        )?)
    };
    write_output(&args.output, &bytes)
}

/// Reads MLIR and gives it to `write`. Errors of both are shown with their source lines.
fn export(
    args: &Args,
    write: impl FnOnce(&Module) -> Result<Vec<u8>, tfmill::Error>,
) -> Result<Vec<u8>, Failure> {
    let source = Source::read(&args.input)?;
    let mut options = ParseOptions::default();
    options.file = source.name.clone();
    options.allow_unregistered_dialects = args.allow_unregistered_dialect;
    Module::parse(&source.bytes, &options).and_then(|module| write(&module)).map_err(|error| {
        source.report(error.diagnostics());
        Failure::Reported
    })
}
