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
    /// Also write the StableHLO ops for which LiteRT has no kernel
    #[arg(long, value_name = "BOOL", require_equals = true)]
    emit_stablehlo_ops: Option<Option<bool>>,
    /// Print StableHLO's operators as versioned vhlo ops
    #[arg(long, value_name = "BOOL", require_equals = true)]
    disable_vhlo_to_stablehlo: Option<Option<bool>>,
    /// Keep the location of each operator in the file's metadata
    #[arg(long, value_name = "BOOL", require_equals = true)]
    serialize_debug_metadata: Option<Option<bool>>,
}

/// A flag that may be given alone, or with `=true` or `=false`.
fn is_on(switch: Option<Option<bool>>) -> bool {
    switch.is_some_and(|value| value.unwrap_or(true))
}

impl Args {
    pub fn import(&self, source: Source) -> Result<Module, Failure> {
        let mut options = TfliteImportOptions::default();
        options.outputs = self.output_arrays.clone();
        options.prune = self.experimental_prune_unreachable_nodes_unconditionally;
        options.external_constants = self.use_external_constant;
        options.versioned_stablehlo = is_on(self.disable_vhlo_to_stablehlo);
        Module::from_tflite(source.bytes, &options).map_err(|error| {
            let message = error.to_string();
            Failure::Message(format!("{}: {}", source.name, message.trim_start_matches("error: ")))
        })
    }

    pub fn export(&self, module: &Module) -> Result<Vec<u8>, tfmill::Error> {
        let mut options = TfliteExportOptions::default();
        options.buffer_offsets = self.use_buffer_offset;
        options.stablehlo_ops = is_on(self.emit_stablehlo_ops);
        options.debug_metadata = is_on(self.serialize_debug_metadata);
        module.to_tflite(&options)
    }
}
