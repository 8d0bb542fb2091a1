//! Compiling early, so that inputs can travel to a TPU in the layout that the program wants.

use super::{COMPILE, EXECUTE, EXECUTE_AND_UPDATE, compilation, launches_of, set_metadata};
use crate::wrappers::{LAUNCH, skip_identities};
use crate::{devices, marks, replicate};
use tfmill_ir::{Builder, DYNAMIC, Ir, Op, OpState, Position, Type, Value, require};
use tfmill_rewrite::Pass;
use tfmill_tf_files::proto::{CompileArg, ShardingKind};
use tfmill_tf_flow::support::needs;

pub(crate) static COMPILE_FIRST: Pass = Pass::on_functions(
    "tf-move-tpu-compile-to-front",
    "Moves the compile ops that need no input to the start of their block",
    |ir, function, _| {
        let mut compiles = ir.find_all(function, COMPILE);
        let launch = |ir: &Ir, op| ir.parent(op).filter(|&outer| ir.is(outer, LAUNCH));
        compiles.sort_by_key(|&op| launch(ir, op).is_some());
        for compile in compiles.into_iter().rev() {
            let op = launch(ir, compile).unwrap_or(compile);
            if let Some(block) = ir.block(op).filter(|_| needs(ir, op).is_empty()) {
                ir.place(op, Position::Start(block));
            }
        }
        Ok(())
    },
);

pub(crate) static DYNAMIC_LAYOUT: Pass = Pass::on_module(
    "tf-tpu-dynamic-layout-pass",
    "Copies inputs from a host's iterator to the TPU in the layout that the compiler picks",
    |ir, module, _| {
        for (launch, execute) in
            [EXECUTE, EXECUTE_AND_UPDATE].map(|name| launches_of(ir, module, name)).concat()
        {
            for index in 0..ir.operands(execute).len().saturating_sub(1) {
                copy_with_layout(ir, launch, execute, index);
            }
        }
        Ok(())
    },
);

pub(super) fn is_from_host_iterator(ir: &Ir, value: Value) -> bool {
    let is_cpu = |device: Option<&str>| device.is_some_and(|name| devices::is_kind(name, "CPU"));
    ir.defined_by(value, "tf.IteratorGetNext").is_some_and(|next| {
        let iterator = ir.operand(next, 0).map(|handle| skip_identities(ir, handle));
        is_cpu(marks::device(ir, next))
            && is_cpu(iterator.and_then(|handle| marks::device_of(ir, handle)))
    })
}

fn copy_with_layout(ir: &mut Ir, launch: Op, execute: Op, index: usize) -> Option<()> {
    let (input, key) = (ir.operand(execute, index)?, *ir.operands(execute).last()?);
    let ((compile, mut metadata), compiled) = (compilation(ir, key)?, ir.defining_op(key)?);
    let is_layout_query = |user| ir.is(user, "tf.TPUGetLayoutOp");
    require!(ir.users(key).all(|user| user == execute || is_layout_query(user)));
    let device = marks::device(ir, launch)?.to_string();
    let (anchor, sources, targets) = match replicate::owner(ir, input) {
        Some(owner) => {
            (owner, replicate::inputs(ir, input)?, replicate::devices(ir, owner, &device)?)
        }
        None => (launch, vec![input], vec![device]),
    };
    require!(sources.iter().all(|&source| is_from_host_iterator(ir, source)));
    require!(
        ir.ancestor_in(ir.block(compiled)?, anchor).is_some_and(|op| ir.is_before(compiled, op))
    );

    let core = ir.position(key) as i64 - 1;
    let is_on_core = |arg: &&mut CompileArg| {
        arg.sharding
            .as_ref()
            .is_none_or(|on| on.kind() != ShardingKind::Maximal || on.devices == [core])
    };
    if let Some(arg) = metadata.args.iter_mut().filter(is_on_core).nth(index) {
        arg.unrestricted_layout = true;
    }
    set_metadata(ir, compile, &metadata);
    let query =
        OpState::of("tf.TPUGetLayoutOp", &[key]).attr("index", index).attr("is_output", false);
    let layout = Builder::after(ir, compiled).emit_as(Type::tensor(&[DYNAMIC], Type::I64), query);
    let b = &mut Builder::before(ir, anchor);
    let mut copy = |(&source, device): (&Value, String)| {
        b.emit_as(
            b.ty(source),
            OpState::of("tf.TPUCopyWithLayout", &[source, layout]).attr("device", device),
        )
    };
    let copies: Vec<Value> = sources.iter().zip(targets).map(&mut copy).collect();
    if anchor == launch {
        ir.set_operand(execute, index, copies[0]);
    } else {
        replicate::set_inputs(ir, input, &copies);
    }
    Some(())
}
