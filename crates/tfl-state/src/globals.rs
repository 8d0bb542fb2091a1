//! `unfreeze-mutable-global-tensors`.

use tfmill_ir::{Attr, Block, Builder, Ir, Op, OpState, Position, Type, Value};
use tfmill_rewrite::Pass;
use tfmill_tf::data_type;
use tfmill_tf::saved_model::{
    EXPORTED_NAMES, INITIALIZER_TYPE, bound_input, initializers, session_initializer,
};

pub static UNFREEZE_GLOBAL_TENSORS: Pass = Pass::on_module(
    "unfreeze-mutable-global-tensors",
    "Turns mutable global tensors into variables that an initializer assigns",
    |ir, module, _| {
        let mut globals = ir.find_all(module, "tf_saved_model.global_tensor");
        globals.retain(|&global| ir.flag(global, "is_mutable"));
        for global in globals.into_iter().rev() {
            unfreeze(ir, module, global);
        }
        Ok(())
    },
);

fn unfreeze(ir: &mut Ir, module: Op, global: Op) -> Option<()> {
    let (value, content): (Attr, Type) = (ir.get(global, "value")?, ir.get(global, "type")?);
    let name = ir.symbol_name(global)?.to_string();
    let setup = initializer(ir, module)?;
    for function in ir.functions(module) {
        let Some(body) = ir.body(function) else { continue };
        let is_bound = |at| bound_input(ir, function, at) == Some(global);
        let bound: Vec<usize> = (0..ir.args(body).len()).filter(|&at| is_bound(at)).collect();
        for &at in &bound {
            let handle = open(&mut Builder::at_start(ir, body), &name, content);
            ir.replace_uses(ir.args(body)[at], handle);
        }
        ir.retain_function_args(function, |at| !bound.contains(&at));
    }
    let b = &mut Builder::at_start(ir, setup);
    let operands = [open(b, &name, content), b.constant_in("tf", value)];
    b.build(
        OpState::of("tf.AssignVariableOp", &operands).attr("validate_shape", false).results(&[]),
    );
    ir.erase(global);
    Some(())
}

fn open(b: &mut Builder, name: &str, content: Type) -> Value {
    let state = OpState::new("tf.VarHandleOp").attr("container", "").attr("shared_name", name);
    b.emit_as(data_type::handle(content), state)
}

/// The body of the initializer that runs first, which is made if there is none.
fn initializer(ir: &mut Ir, module: Op) -> Option<Block> {
    if let Some(&first) = initializers(ir, module).first() {
        return ir.body(first);
    }
    let (top, name) = (ir.body(module)?, ir.unique_symbol_name(module, "NoOp"));
    let function = ir.new_function(name, &[], &[], ir.loc(module).clone());
    ir.set_public(function, true);
    ir.set_attr(
        function,
        EXPORTED_NAMES,
        vec![format!("__tf_saved_model_session_initializer_{name}")],
    );
    ir.set_attr(function, INITIALIZER_TYPE, "init_op");
    ir.place(function, Position::Start(top));
    let body = ir.body(function)?;
    Builder::at_end(ir, body).build(OpState::new("func.return").results(&[]));

    session_initializer(ir, module).into_iter().for_each(|empty| ir.erase(empty));
    let list = OpState::new("tf_saved_model.session_initializer").results(&[]);
    Builder::at_start(ir, top).build(list.attr("initializers", vec![Attr::Symbol(name)]));
    Some(body)
}
