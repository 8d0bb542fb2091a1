//! Keeping mirrored variables in the program's own format for as long as a training loop runs.

use crate::rewrite::{EXECUTE_AND_UPDATE, compilation, set_metadata};
use crate::wrappers::{
    self, LAUNCH, REPLICATE, end_of, is_identity, is_within, launch, skip_identities,
};
use crate::{marks, program, replicate};
use tfmill_ir::{Attrs, Builder, Ir, Op, OpState, Position, Type, Value, require};
use tfmill_rewrite::Pass;
use tfmill_tf::data_type::{handle, is_resource};
use tfmill_tf_files::proto::CompileArg;

pub(crate) static REFORMAT_IN_LOOPS: Pass = Pass::on_module(
    "tf-tpu-variable-runtime-reformatting",
    "Lets the compiler pick the format of the mirrored variables that only a loop's program uses",
    |ir, module, _| {
        // State variables are shared by name, so each module needs names of its own.
        let programs = ir.find_all(module, crate::rewrite::COMPILE).into_iter();
        let programs: String = programs.filter_map(|op| ir.str_attr(op, "mlir_module")).collect();
        let prefix = format!("VariablesFormatState_{:016x}", program::fingerprint(&programs));
        for (index, repeat) in ir.find_all(module, "tf.WhileRegion").into_iter().enumerate() {
            reformat(ir, repeat, &format!("{prefix}_{index}"));
        }
        Ok(())
    },
);

/// Whether, within `scope`, `value` and its copies are used by nothing but `only`.
fn serves_only(ir: &Ir, value: Value, only: Op, scope: Op) -> bool {
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        for used in
            ir.uses(value).iter().filter(|used| used.op != only && ir.contains(scope, used.op))
        {
            match ir.results(used.op).get(used.index()) {
                Some(&copy) if is_identity(ir, used.op) => pending.push(copy),
                _ => return false,
            }
        }
    }
    true
}

/// What `handle` is outside of the loop, if nothing in the loop but `replicate` uses it.
fn from_outside(ir: &Ir, repeat: Op, replicate: Op, handle: Value) -> Option<Value> {
    if !is_within(ir, handle, repeat) {
        return serves_only(ir, handle, replicate, repeat).then_some(handle);
    }
    let (condition, body) = (ir.region_body(repeat, 0)?, ir.region_body(repeat, 1)?);
    let index = ir.args(body).iter().position(|&arg| arg == handle)?;
    let outer = ir.operand(repeat, index)?;
    require!(
        ir.yielded(body).get(index) == Some(&handle)
            && !ir.is_used(*ir.args(condition).get(index)?)
    );
    require!(ir.users(handle).filter(|&user| user != replicate).count() == 1);
    (ir.users(outer).filter(|&user| ir.contains(repeat, user)).count() == 1).then_some(outer)
}

fn can_reformat(ir: &Ir, repeat: Op, replicate: Op, execute: Op, input: Value) -> bool {
    let arg = skip_identities(ir, input);
    // XLA cannot reformat elements of 64 bits.
    let is_wide = |content: &Type| [Type::I64, Type::F64].contains(&content.element());
    let is_private = |&handle: &Value| from_outside(ir, repeat, replicate, handle).is_some();
    is_resource(ir.ty(arg))
        && replicate::is_mirrored(ir, arg)
        && !ir.ty(arg).params().iter().any(is_wide)
        && serves_only(ir, arg, execute, replicate)
        && replicate::inputs(ir, arg).is_some_and(|handles| handles.iter().all(is_private))
}

fn reformat(ir: &mut Ir, repeat: Op, name: &str) -> Option<()> {
    let replicates: Vec<Op> =
        ir.ops(ir.region_body(repeat, 1)?).filter(|&op| ir.is(op, REPLICATE)).collect();
    let [replicate] = replicates[..] else { return None };
    let [execute] = ir.find_all(replicate, EXECUTE_AND_UPDATE)[..] else { return None };
    let on_tpu = ir.parent(execute).filter(|&op| ir.is(op, LAUNCH))?;
    let alias = marks::device(ir, on_tpu)?.to_string();
    let tpus = replicate::devices(ir, replicate, &alias)?;
    let (&key, inputs) = ir.operands(execute).split_last()?;
    let (compile, mut metadata) = compilation(ir, key)?;
    let mut variables = Vec::new();
    for (&input, arg) in inputs.iter().zip(&mut metadata.args) {
        if can_reformat(ir, repeat, replicate, execute, input) {
            arg.xla_sharding = CompileArg::SHARDING_ALLOWED;
            variables.push(input);
        }
    }
    require!(!variables.is_empty());
    set_metadata(ir, compile, &metadata);

    let state_type = handle(Type::tensor(&[2], Type::string()));
    let b = &mut Builder::before(ir, repeat);
    let mut state_on = |(replica, tpu): (usize, String)| {
        let state = OpState::new("tf.VarHandleOp").attr("container", "").attr("device", tpu);
        b.emit_as(state_type, state.attr("shared_name", format!("{name}_{replica}")))
    };
    let states: Vec<Value> = tpus.into_iter().enumerate().map(&mut state_on).collect();
    let state = replicate::add_input(ir, replicate, &states, state_type)?;
    reshard(ir, Position::Before(on_tpu), &alias, &[&variables[..], &[key, state]].concat());

    // An empty key restores the usual format.
    let b = &mut Builder::after(ir, repeat);
    let default_key = wrappers::string_constant(b, &[3], "", Attrs::new());
    let (at, loc) = (Position::After(ir.defining_op(default_key)?), ir.loc(repeat).clone());
    let devices = ir.attrs(replicate).filtered(|name| name == "devices");
    let (restore, body) = replicate::new(ir, at, states.len() as i32, devices, loc);
    let mut operands = Vec::new();
    for variable in variables {
        let arg = skip_identities(ir, variable);
        let outside = |handle| from_outside(ir, repeat, replicate, handle);
        let handles: Vec<Value> =
            replicate::inputs(ir, arg)?.into_iter().filter_map(outside).collect();
        operands.push(replicate::add_input(ir, restore, &handles, ir.ty(arg))?);
    }
    operands.extend([default_key, replicate::add_input(ir, restore, &states, state_type)?]);
    reshard(ir, end_of(ir, body), &alias, &operands);
    Some(())
}

fn reshard(ir: &mut Ir, at: Position, device: &str, operands: &[Value]) {
    let op =
        Builder::new(ir, at).build(OpState::of("tf.TPUReshardVariables", operands).results(&[]));
    wrappers::enclose(ir, launch(device), op);
}
