//! MLIR text of any dialects, and StableHLO's portable bytecode.

use super::tensorflow::freeze;
use super::{Flag, Frontend, Model, PLAIN};
use crate::pin::{InputShapes, PIN_INPUTS};
use crate::{Error, Format, Module, ParseOptions, RunOptions, registry};
use tfmill_input::{Input, Selection, text};
use tfmill_ir::{Attrs, Ir, Op};
use tfmill_rewrite::Pipeline;

pub static MLIR: Frontend = Frontend {
    name: "mlir",
    title: "MLIR",
    noun: "MLIR text",
    detects: |content| text::opening(content).is_some_and(opens_module),
    takes: &[Flag::InputShape],
    read: read_text,
    // The text may hold TensorFlow's graphs.
    passes: freeze,
    replaced_by: &[Format::Mlir, Format::StableHlo],
    ..PLAIN
};

pub static STABLEHLO: Frontend = Frontend {
    name: "stablehlo",
    title: "StableHLO",
    noun: "MLIR bytecode",
    detects: |content| content.starts_with(b"ML\xefR"),
    takes: &[Flag::InputShape],
    read: read_bytecode,
    ..PLAIN
};

fn opens_module(text: &[u8]) -> bool {
    matches!(text::first_word(text), b"module" | b"builtin" | b"func")
        || matches!(text, [b'/' | b'"' | b'!', ..])
}

fn read_text(input: &Input, selection: &Selection) -> Result<Model, Error> {
    let options = ParseOptions { file: input.path.display().to_string(), ..Default::default() };
    with_entry_point(Module::parse(&input.content, &options)?, selection)
}

fn read_bytecode(input: &Input, selection: &Selection) -> Result<Model, Error> {
    let mut ir = Ir::new(registry::DIALECTS);
    let artifact = tfmill_hlo_io::read(&mut ir, &input.content)
        .map_err(|fault| Error::new(fault.message).in_file(&input.path))?;
    ir.set_module(artifact.module);
    with_entry_point(Module::verified(ir).map_err(|it| it.in_file(&input.path))?, selection)
}

fn with_entry_point(mut module: Module, selection: &Selection) -> Result<Model, Error> {
    name_main(&mut module.ir);
    let shapes = InputShapes(selection.input_shapes.to_vec());
    let pin = Pipeline::default().then_with(&PIN_INPUTS, |it| it.shapes = shapes);
    module.run(&crate::Pipeline(pin), &RunOptions { verify_each: false, ..Default::default() })?;
    Ok(module.into())
}

/// Makes a plain `main`, such as JAX exports, an entry point: its inputs are `arg0`, `arg1`...
/// and its outputs `output0`, `output1`...
fn name_main(ir: &mut Ir) {
    let public = ir.functions(ir.module()).into_iter().filter(|&it| ir.is_public(it));
    let main = match public.collect::<Vec<_>>()[..] {
        [only] => Some(only),
        _ => ir.lookup(ir.module(), "main").filter(|&it| ir.is(it, "func.func")),
    };
    let is_plain = |&it: &Op| ir.body(it).is_some() && !ir.attrs(it).contains("tf.entry_function");
    let is_saved_model = ir.attrs(ir.module()).contains("tf_saved_model.semantics");
    if let Some(main) = main.filter(is_plain).filter(|_| !is_saved_model) {
        let names = |stem: &str, count: usize| {
            (0..count).map(|index| format!("{stem}{index}")).collect::<Vec<_>>().join(",")
        };
        let (inputs, outputs) = ir.signature(main);
        let entry = Attrs::new().with("inputs", names("arg", inputs.len()));
        ir.set_attr(
            main,
            "tf.entry_function",
            entry.with("outputs", names("output", outputs.len())),
        );
    }
}
