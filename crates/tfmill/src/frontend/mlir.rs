//! MLIR text of any dialects, and StableHLO's portable bytecode, bare or as JAX serializes it.

use super::tensorflow::freeze;
use super::{Flag, Frontend, Model, PLAIN};
use crate::pin::{InputShapes, PIN_INPUTS};
use crate::{Error, Format, Module, ParseOptions, RunOptions, registry};
use tfmill_hlo_io::Exported;
use tfmill_input::{Input, Selection, text};
use tfmill_ir::{Attrs, Diagnostic, Ir, Op};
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
    detects: |content| content.starts_with(b"ML\xefR") || Exported::detect(content),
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
    with_entry_point(Module::parse(&input.content, &options)?, None, selection)
}

fn read_bytecode(input: &Input, selection: &Selection) -> Result<Model, Error> {
    let fault = |fault: Diagnostic| Error::new(fault.message).in_file(&input.path);
    let exported = Exported::detect(&input.content).then(|| Exported::read(&input.content));
    let exported = exported.transpose().map_err(fault)?;
    let artifact = exported.as_ref().map_or(&input.content, |it| &it.artifact);
    let mut ir = Ir::new(registry::DIALECTS);
    let artifact = tfmill_hlo_io::read(&mut ir, artifact).map_err(fault)?;
    ir.set_module(artifact.module);
    let mut module = Module::verified(ir).map_err(|it| it.in_file(&input.path))?;
    if let Some((exported, main)) = exported.as_ref().zip(plain_main(&module.ir)) {
        exported.choose_platform(&mut module.ir, main).map_err(fault)?;
    }
    with_entry_point(module, exported.map(|it| it.kept_arguments), selection)
}

fn with_entry_point(
    mut module: Module,
    numbers: Option<Vec<usize>>,
    selection: &Selection,
) -> Result<Model, Error> {
    if let Some(main) = plain_main(&module.ir) {
        name_ends(&mut module.ir, main, numbers);
    }
    let shapes = InputShapes(selection.input_shapes.to_vec());
    let pin = Pipeline::default().then_with(&PIN_INPUTS, |it| it.shapes = shapes);
    module.run(&crate::Pipeline(pin), &RunOptions { verify_each: false, ..Default::default() })?;
    Ok(module.into())
}

/// The main function, such as JAX exports, if nothing names its inputs and outputs.
fn plain_main(ir: &Ir) -> Option<Op> {
    let public = ir.functions(ir.module()).into_iter().filter(|&it| ir.is_public(it));
    let main = match public.collect::<Vec<_>>()[..] {
        [only] => Some(only),
        _ => ir.lookup(ir.module(), "main").filter(|&it| ir.is(it, "func.func")),
    };
    let is_plain = |&it: &Op| ir.body(it).is_some() && !ir.attrs(it).contains("tf.entry_function");
    main.filter(is_plain).filter(|_| !ir.attrs(ir.module()).contains("tf_saved_model.semantics"))
}

/// Calls the inputs `arg0`, `arg1`..., or by their `numbers`, and the outputs `output0`, `output1`...
fn name_ends(ir: &mut Ir, main: Op, numbers: Option<Vec<usize>>) {
    let names = |stem: &str, numbers: Vec<usize>| {
        numbers.iter().map(|number| format!("{stem}{number}")).collect::<Vec<_>>().join(",")
    };
    let (inputs, outputs) = ir.signature(main);
    let numbers = numbers.filter(|it| it.len() == inputs.len() && it.is_sorted_by(|a, b| a < b));
    let entry = Attrs::new()
        .with("inputs", names("arg", numbers.unwrap_or_else(|| (0..inputs.len()).collect())))
        .with("outputs", names("output", (0..outputs.len()).collect()));
    ir.set_attr(main, "tf.entry_function", entry);
}
