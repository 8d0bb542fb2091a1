//! The passes that give the inputs of a model the sizes that the user asks for.

use crate::Signature;
use tfmill_input::Selection;
use tfmill_ir::{Builder, DYNAMIC, Ir, OpState, Result, Type, Value, bail};
use tfmill_rewrite::{OptionValue, Pass, options};

/// Sizes by input name, where -1 leaves one open.
#[derive(Clone, Default)]
pub(crate) struct InputShapes(pub Vec<(String, Vec<i64>)>);

impl OptionValue for InputShapes {
    fn parse(text: &str) -> Result<InputShapes, String> {
        let shape = |entry: &str| {
            let (name, sizes) = entry.rsplit_once('=').ok_or("it takes NAME=SIZES")?;
            Ok((name.into(), Vec::parse(sizes)?))
        };
        text.split_terminator(';').map(shape).collect::<Result<_, String>>().map(InputShapes)
    }

    fn show(&self) -> String {
        let entries = self.0.iter().map(|(name, sizes)| format!("{name}={}", sizes.show()));
        entries.collect::<Vec<_>>().join(";")
    }
}

options! {
    pub(crate) struct PinInputsOptions {
        /// The sizes by input name, as in a=1,8;b=-1,4
        shapes: InputShapes = InputShapes::default(),
    }
}

pub(crate) static PIN_INPUTS: Pass<PinInputsOptions> = Pass::on_module(
    "tf-pin-inputs",
    "Gives the named inputs of each entry point these sizes",
    |ir, _, run| {
        let selection = Selection { input_shapes: &run.options.shapes.0, ..Selection::default() };
        // As it stands, since no op is to blame.
        pin_inputs(ir, &selection).unwrap_or_else(|fault| run.report(fault));
        Ok(())
    },
);

fn pin_inputs(ir: &mut Ir, selection: &Selection) -> Result {
    let inputs = Signature::all_inputs(ir);
    for (name, _) in selection.input_shapes {
        if inputs.iter().all(|input| input.name != *name) {
            let known: Vec<_> = inputs.iter().map(|input| input.name.as_str()).collect();
            bail!("--input-shape names '{name}', but the inputs are [{}]", known.join(", "));
        }
    }
    for input in inputs {
        let declared = ir.ty(input.value);
        let pinned = selection.pin(&input.name, declared, |it| it == input.name)?;
        if pinned != declared {
            narrow(ir, input.value, pinned);
            ir.sync_signature(input.function);
        }
    }
    Ok(())
}

options! {
    #[derive(Copy)]
    pub(crate) struct Batch {
        /// The leading size of each input in which that is open
        size: i64 = 1,
        /// Fail if no input has or gets that size
        is_demanded as "demand": bool = false,
    }
}

pub(crate) static PIN_BATCH: Pass<Batch> = Pass::on_module(
    "tf-pin-batch",
    "Gives the open batches of each entry point their size",
    |ir, _, run| {
        match pin_batch(ir, run.options) {
            Ok(note) => note.into_iter().for_each(|note| run.note(note)),
            Err(fault) => run.report(fault),
        }
        Ok(())
    },
);

/// Gives what the user should hear of it.
fn pin_batch(ir: &mut Ir, Batch { size, is_demanded }: Batch) -> Result<Option<String>> {
    if size < 1 {
        bail!("a batch cannot have the size {size}");
    }
    let (mut has_pinned, mut has_fitted, mut fixed) = (false, false, Vec::new());
    for input in Signature::all_inputs(ir) {
        let (name, value) = (&input.name, input.value);
        match ir.shape(value) {
            Some([DYNAMIC, rest @ ..]) => {
                let ty = ir.ty(value).with_shape(&[&[size], rest].concat());
                let is_lenient = ir.users(value).all(|it| ir.dialect_name(it).starts_with("tf"));
                match is_lenient {
                    true => ir.set_type(value, ty),
                    false => narrow(ir, value, ty),
                }
                ir.sync_signature(input.function);
                has_pinned = true;
            }
            Some([own, ..]) if *own == size => has_fitted = true,
            Some([own, ..]) => fixed.push(format!("'{name}' has {own}")),
            Some([]) => {}
            None => bail!("the input '{name}' has no known rank: give --input-shape {name}=SIZES"),
        }
    }
    if !is_demanded {
        return Ok(has_pinned.then(|| format!("took a batch of {size}; see --batch-size")));
    }
    if !has_pinned && !has_fitted {
        fixed.insert(0, "--batch-size: no input has an open leading size".into());
        return Err(fixed.join("; ").into());
    }
    let note = || format!("leading sizes that the model fixes: {}", fixed.join(", "));
    Ok((!fixed.is_empty()).then(note))
}

/// Gives an input a more precise type. Its users keep theirs until shape inference gets to them.
fn narrow(ir: &mut Ir, input: Value, ty: Type) {
    let Some(body) = ir.defining_block(input) else { return };
    let cast = OpState::of("tf.Cast", &[input]).attr("Truncate", false).result(ir.ty(input));
    let open = Builder::at_start(ir, body).emit(cast);
    ir.replace_uses_if(input, open, |ir, user| Some(user.op) != ir.defining_op(open));
    ir.set_type(input, ty);
}
