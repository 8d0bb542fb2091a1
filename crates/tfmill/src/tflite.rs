//! Between a [`Module`] and a `.tflite` file, without optimizing.

use crate::{Error, Module, job, registry};
use tfmill_hlo_io::dialect::{from_vhlo, to_vhlo};
use tfmill_ir::{Attr, Bytes, Ir};
use tfmill_tf_io::{from_proto_attr, to_proto_attr};
use tfmill_tflite_io::{
    ExportOptions, ImportOptions, Layout, Model, Placement, export_with, lacks_kernel,
};

/// How [`Module::from_tflite`] imports.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TfliteImportOptions {
    /// The tensors that the first subgraph is to return instead of its own outputs.
    pub outputs: Vec<String>,
    /// Leave out the operators that no output needs.
    pub prune: bool,
    /// Refer to constants by their buffer, as `tfl.external_const`, instead of holding them.
    pub external_constants: bool,
    /// Give StableHLO's operators as versioned `vhlo` ops.
    pub versioned_stablehlo: bool,
}

/// How [`Module::to_tflite`] exports.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TfliteExportOptions {
    /// Refer to weights by offset and size, as files past 2 GiB always do.
    pub buffer_offsets: bool,
    /// Also write the StableHLO ops for which LiteRT has no kernel.
    pub stablehlo_ops: bool,
    /// Keep the location of each operator in the file's metadata.
    pub debug_metadata: bool,
}

impl Module {
    /// Imports a `.tflite` file, with a function of `tfl` ops for each subgraph.
    pub fn from_tflite(
        content: impl Into<Vec<u8>>,
        options: &TfliteImportOptions,
    ) -> Result<Module, Error> {
        job::contain("reading the model", || {
            let TfliteImportOptions { outputs, prune, external_constants, versioned_stablehlo } =
                options.clone();
            let options = ImportOptions { outputs, prune, external_constants };
            let content = Bytes::from(content.into());
            let mut ir = unverified(content.clone(), &options)
                .map_err(|error| error.of_content(&content, Some(&crate::frontend::TFLITE)))?;
            if versioned_stablehlo {
                let module = ir.module();
                to_vhlo(&mut ir, module).map_err(|fault| Error::of(vec![fault]))?;
            }
            let mut module = Module::verified(ir)?;
            // TensorFlow's tools spell complex constants so.
            respell_constants(&mut module.ir, |value| {
                value.as_tensor().filter(|tensor| tensor.dtype().is_complex()).map(to_proto_attr)
            });
            Ok(module)
        })
    }

    /// The contents of a `.tflite` file. The functions must hold only operators and constants.
    pub fn to_tflite(&self, options: &TfliteExportOptions) -> Result<Vec<u8>, Error> {
        job::contain("writing", || {
            let mut ir = self.ir.clone();
            respell_constants(&mut ir, |value| from_proto_attr(value).map(Attr::from));
            let model = describe(&mut ir, options).map_err(|fault| Error::of(vec![fault]))?;
            let placement =
                if options.buffer_offsets { Placement::Offsets } else { Placement::Vectors };
            Layout::new(model, placement).to_bytes().map_err(|error| Error::new(error.to_string()))
        })
    }
}

fn describe(ir: &mut Ir, options: &TfliteExportOptions) -> tfmill_ir::Result<Model> {
    from_vhlo(ir, ir.module())?;
    let mut ops = ir.descendants(ir.module()).into_iter();
    if let Some(op) = ops.find(|&op| !options.stablehlo_ops && lacks_kernel(ir, op)) {
        return Err(ir.error(op, "has no kernel in LiteRT; --emit-stablehlo-ops writes it anyway"));
    }
    let model = export_with(ir, ExportOptions { debug_metadata: options.debug_metadata })?;
    // So that `tfl.external_const` has the numbers that TensorFlow's tools give it.
    Ok(Model { buffer_per_tensor: true, ..model })
}

fn respell_constants(ir: &mut Ir, respell: impl Fn(&Attr) -> Option<Attr>) {
    for op in ir.find_all(ir.module(), "tfl.pseudo_const") {
        if let Some(value) = ir.attr(op, "value").and_then(&respell) {
            ir.set_attr(op, "value", value);
        }
    }
}

pub(crate) fn import(content: Bytes, options: &ImportOptions) -> Result<Module, Error> {
    Module::verified(unverified(content, options)?)
}

fn unverified(content: Bytes, options: &ImportOptions) -> Result<Ir, Error> {
    let mut ir = Ir::new(registry::DIALECTS);
    tfmill_tflite_io::import(&mut ir, content, options).map_err(|fault| Error::of(vec![fault]))?;
    Ok(ir)
}
