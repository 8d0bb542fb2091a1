//! The flags of `translate` for `.tflite` files, as `flatbuffer_translate` spells them.

use crate::terminal::{Failure, Source};
use tfmill::{Module, TfliteExportOptions, TfliteImportOptions};

#[derive(clap::Args)]
#[group(id = "tflite")]
pub struct Args {
    /// Refer to weights by offset and size, as files past 2 GiB always do
    #[arg(long)]
    use_buffer_offset: bool,
    /// The tensors that the first subgraph returns instead of its own outputs
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    output_arrays: Vec<String>,
    /// Leave out the operators that no output needs
    #[arg(long)]
    experimental_prune_unreachable_nodes_unconditionally: bool,
    /// Refer to constants by their buffer instead of printing them
    #[arg(long)]
    use_external_constant: bool,
}

impl Args {
    pub fn import(&self, source: Source) -> Result<Module, Failure> {
        let mut options = TfliteImportOptions::default();
        options.outputs = self.output_arrays.clone();
        options.prune = self.experimental_prune_unreachable_nodes_unconditionally;
        options.external_constants = self.use_external_constant;
        Module::from_tflite(source.bytes, &options).map_err(|error| {
            let message = error.to_string();
            Failure::Message(format!("{}: {}", source.name, message.trim_start_matches("error: ")))
        })
    }

    pub fn export(&self, module: &Module) -> Result<Vec<u8>, tfmill::Error> {
        let mut options = TfliteExportOptions::default();
        options.buffer_offsets = self.use_buffer_offset;
        module.to_tflite(&options)
    }
}
