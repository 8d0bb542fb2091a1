//! Reading and printing MLIR.

use crate::frontend::MLIR;
use crate::{Error, job, registry};
use tfmill_ir::Ir;

/// How [`Module::parse`] reads.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ParseOptions {
    /// The file name in diagnostics and locations.
    pub file: String,
    /// The number of the text's first line.
    pub first_line: u32,
    /// Accept ops, types and attributes of unknown dialects.
    pub allow_unregistered_dialects: bool,
}

impl Default for ParseOptions {
    fn default() -> ParseOptions {
        ParseOptions { file: "<input>".into(), first_line: 1, allow_unregistered_dialects: false }
    }
}

/// How [`Module::print`] writes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PrintOptions {
    /// Print every op in the generic form.
    pub generic: bool,
    /// Print each op's location.
    pub locations: bool,
    /// Leave out the contents of constants with more elements than this.
    pub elide_constants_above: Option<u16>,
}

impl PrintOptions {
    pub(crate) fn print(&self, ir: &Ir) -> String {
        let PrintOptions { generic, locations, elide_constants_above: elide_above } = *self;
        tfmill_text::print(
            ir,
            ir.module(),
            tfmill_text::PrintOptions { generic, locations, elide_above },
        )
    }
}

/// An MLIR module.
#[derive(Clone)]
pub struct Module {
    pub(crate) ir: Ir,
}

impl Module {
    /// Reads and verifies MLIR text.
    pub fn parse(text: impl AsRef<[u8]>, options: &ParseOptions) -> Result<Module, Error> {
        job::contain("reading MLIR", || {
            let options = tfmill_text::ParseOptions {
                file: &options.file,
                lines_before: options.first_line.saturating_sub(1),
                allow_unregistered: options.allow_unregistered_dialects,
            };
            Module::verified(
                tfmill_text::parse(text.as_ref(), registry::DIALECTS, options)
                    .map_err(|faults| Error::of(faults).of_content(text.as_ref(), Some(&MLIR)))?,
            )
        })
    }

    /// Reads a module whose text is the content of one string attribute.
    pub fn parse_quoted(text: impl AsRef<[u8]>, options: &ParseOptions) -> Result<Module, Error> {
        match tfmill_text::parse_attr(&String::from_utf8_lossy(text.as_ref())) {
            Ok(tfmill_ir::Attr::Str(content)) => Module::parse(content, options),
            _ => Err(Error::new("the input is not one string in quotes")),
        }
    }

    /// The module with its locations, as a string attribute that [`Module::parse_quoted`] reads.
    pub fn print_quoted(&self) -> String {
        let text = self.print(&PrintOptions { locations: true, ..PrintOptions::default() });
        format!("{}\n", tfmill_ir::display::Quoted(text.trim_end().as_bytes()))
    }

    pub(crate) fn verified(ir: Ir) -> Result<Module, Error> {
        let faults = tfmill_ir::verify(&ir, ir.module());
        if faults.is_empty() { Ok(Module { ir }) } else { Err(Error::of(faults)) }
    }

    /// The module as text that [`Module::parse`] reads back.
    pub fn print(&self, options: &PrintOptions) -> String {
        options.print(&self.ir)
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(
            &self.print(&PrintOptions {
                elide_constants_above: Some(16),
                ..PrintOptions::default()
            }),
        )
    }
}
