//! The inputs and outputs of a model that comes as MLIR.

use crate::{Error, Signature};
use tfmill_ir::{Attrs, Builder, Ir, Op, OpState, Type, Value};
use tfmill_tf_io::Selection;

/// Makes a plain `main`, such as JAX exports, an entry point: its inputs are `arg0`, `arg1`...
/// and its outputs `output0`, `output1`...
pub(super) fn name_main(ir: &mut Ir) {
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

/// Gives the inputs of every entry point the sizes that `selection` asks for.
pub(super) fn pin_inputs(ir: &mut Ir, selection: &Selection) -> Result<(), Error> {
    let entries = Signature::with_functions(ir);
    let known = || entries.iter().flat_map(|entry| &entry.0.inputs).map(|port| port.name.as_str());
    if let Some((name, _)) =
        selection.input_shapes.iter().find(|it| known().all(|name| name != it.0))
    {
        let known = known().collect::<Vec<_>>().join(", ");
        return Err(Error::new(format!(
            "--input-shape names '{name}', but the inputs are [{known}]"
        )));
    }
    for (signature, function) in &entries {
        let Some(body) = ir.body(*function) else { continue };
        for (port, arg) in signature.inputs.iter().zip(ir.args(body).to_vec()) {
            let declared = ir.ty(arg);
            let pinned =
                selection.pin(&port.name, declared, |it| it == port.name).map_err(Error::new)?;
            if pinned != declared {
                narrow(ir, arg, pinned);
            }
        }
        ir.sync_signature(*function);
    }
    Ok(())
}

/// Gives an input a more precise type. Its users keep theirs until shape inference gets to them.
pub(super) fn narrow(ir: &mut Ir, input: Value, ty: Type) {
    let Some(body) = ir.defining_block(input) else { return };
    let cast = OpState::of("tf.Cast", &[input]).attr("Truncate", false).result(ir.ty(input));
    let open = Builder::at_start(ir, body).emit(cast);
    ir.replace_uses_if(input, open, |ir, user| Some(user.op) != ir.defining_op(open));
    ir.set_type(input, ty);
}
