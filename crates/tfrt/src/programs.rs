//! One op that compiles a program and runs it.

use tfmill_ir::{Attr, Builder, Ir, Name, Op, OpState, Position, Type, Value, require};
use tfmill_rewrite::{Pass, erase_dead_ops};
use tfmill_tf_flow::calls::symbol;
use tfmill_tf_flow::support::{is_resource, needs};

pub(crate) static FUSE_FOR_TPU: Pass = Pass::on_functions(
    "tfrt-fuse-tpu-compile-and-execute-ops",
    "Replaces the ops that compile a TPU program and run it on each core by one",
    |ir, function, _| {
        fuse_all(ir, function);
        Ok(())
    },
);

pub(crate) static LAUNCH_ON_CPU: Pass = Pass::on_functions(
    "tfrt-xla-rewrite",
    "Turns each call on a CPU that must be compiled into a tf.XlaLaunchV2",
    |ir, function, _| {
        ir.descendants(function).into_iter().for_each(|op| _ = launch_on_cpu(ir, op));
        Ok(())
    },
);

const EXECUTE: Name = "tf.TPUExecute";
const BOUNDS: Name = "tf.SetStaticDimensionBounds";

fn launch_on_cpu(ir: &mut Ir, call: Op) -> Option<()> {
    let function = ir.callee(call)?;
    require!(ir.flag(call, "_XlaMustCompile") && crate::is_on(crate::device(ir, call), "CPU"));
    let positions = |keep: &dyn Fn(Value) -> bool| -> Vec<usize> {
        let inputs = ir.operands(call).iter().enumerate();
        inputs.filter(|(_, input)| keep(**input)).map(|(index, _)| index).collect()
    };
    let attrs = (ir.attrs(call).filtered(|name| name == "device"))
        .with("constants", positions(&|input| ir.constant_attr(input).is_some()))
        .with("resources", positions(&|input| is_resource(ir, input)))
        .with("function", symbol(ir, function));
    ir.edit_attrs(call, |own| *own = attrs);
    ir.rename(call, "tf.XlaLaunchV2");
    Some(())
}

pub(crate) fn fuse_all(ir: &mut Ir, root: Op) {
    let compiles = ir.find_all(root, "tf._TPUCompileMlir").into_iter();
    if compiles.filter_map(|compile| fuse(ir, compile)).count() == 0 {
        return;
    }
    for bounds in ir.find_all(root, BOUNDS) {
        if let (Some(input), Some(result)) = (ir.operand(bounds, 0), ir.result(bounds))
            && ir.users(result).all(|user| !ir.is(user, EXECUTE))
        {
            tfmill_rewrite::replace_op(ir, bounds, &[input]);
        }
    }
    erase_dead_ops(ir, root);
}

fn fuse(ir: &mut Ir, compile: Op) -> Option<()> {
    let (&status, keys) = ir.results(compile).split_first()?;
    let checks = status_checks(ir, status)?;
    let executes: Vec<Op> = keys.iter().map(|&key| only_execute(ir, key)).collect::<Option<_>>()?;
    require!(keys.len() == 1 || keys.iter().all(|&key| ir.has_one_use(key)));
    let (&first, key) = (executes.first()?, keys[0]);
    let counts = |op| (ir.operands(op).len(), ir.results(op).len(), ir.block(op));
    require!(executes.iter().all(|&op| counts(op) == counts(first)));
    require!(ir.block(first) == ir.block(compile));

    // The fused op cuts its inputs and joins its results by itself.
    let input =
        |index| whole_input(ir, executes.iter().map(|&op| ir.operands(op)[index]).collect());
    let mut inputs: Vec<Value> =
        (0..ir.operands(first).len() - 1).map(input).collect::<Option<_>>()?;
    let output =
        |index| whole_output(ir, executes.iter().map(|&op| ir.results(op)[index]).collect());
    let outputs: Vec<Value> = (0..ir.results(first).len()).map(output).collect::<Option<_>>()?;
    let earliest =
        executes.iter().copied().reduce(|a, b| if ir.is_before(a, b) { a } else { b })?;
    let on_host = users_before(ir, key, earliest)?;

    let (mut bounded, mut bounds) = (Vec::new(), Vec::new());
    for (index, input) in inputs.iter_mut().enumerate() {
        if let Some([value, bound]) = ir.defined_by(*input, BOUNDS).and_then(|op| ir.inputs(op)) {
            *input = value;
            bounded.push(index as i32);
            bounds.push(bound);
        }
    }
    let sizes = Attr::dense_i32_array([inputs.len() as i32, bounds.len() as i32]);
    let types: Vec<Type> = [vec![ir.ty(key)], ir.types(&outputs)].concat();
    let fused = OpState::of("tf.TPUCompileMlirAndExecute", &[inputs, bounds].concat())
        .results(&types)
        .attrs(ir.attrs(compile).filtered(|name| matches!(name, "metadata" | "mlir_module")))
        .attr("operandSegmentSizes", sizes)
        .attr("operands_with_static_shape", bounded)
        .attr("producer_name", ir.str_attr(first, "_producer_name").unwrap_or("default"));
    let fused = Builder::before(ir, earliest).build(fused);
    on_host.into_iter().for_each(|op| ir.place(op, Position::Before(earliest)));
    for (old, new) in [key].into_iter().chain(outputs).zip(ir.results(fused).to_vec()) {
        ir.replace_uses(old, new);
    }
    // The ops that joined the parts go first.
    erase_dead_ops(ir, ir.parent(fused)?);
    checks.into_iter().rev().chain(executes).chain([compile]).for_each(|op| {
        if !ir.is_erased(op) {
            ir.erase(op);
        }
    });
    Some(())
}

/// The ops that fail the step on a bad status, as the fused op will. `None` if others look at it.
fn status_checks(ir: &Ir, status: Value) -> Option<Vec<Op>> {
    let (mut pending, mut checks) = (vec![status], Vec::new());
    while let Some(value) = pending.pop() {
        for user in ir.users(value) {
            require!(matches!(ir.name(user), "tf.Identity" | "tf.TPUCompileSucceededAssert"));
            pending.extend(ir.result(user));
            checks.push(user);
        }
    }
    Some(checks)
}

fn only_execute(ir: &Ir, key: Value) -> Option<Op> {
    let mut runs = ir.users(key).filter(|&user| ir.name(user).starts_with(EXECUTE));
    let execute =
        runs.next().filter(|&op| ir.is(op, EXECUTE) && ir.operands(op).last() == Some(&key));
    execute.filter(|_| runs.next().is_none())
}

/// The ops before `execute` that need `key`, directly or not. `None` if it needs one of them.
fn users_before(ir: &Ir, key: Value, execute: Op) -> Option<Vec<Op>> {
    let mut users = Vec::new();
    let follows =
        |users: &[Op], value: Value| ir.defining_op(value).is_some_and(|op| users.contains(&op));
    let ops = std::iter::successors(ir.defining_op(key), |&op| ir.next(op));
    for op in ops.take_while(|&op| op != execute) {
        if needs(ir, op).into_iter().any(|value| value == key || follows(&users, value)) {
            users.push(op);
        }
    }
    ir.operands(execute).iter().all(|&value| !follows(&users, value)).then_some(users)
}

/// Takes `step` from each of `parts` until they meet.
fn meet(mut parts: Vec<Value>, step: impl Fn(Value) -> Option<Value>) -> Option<Value> {
    while parts.iter().any(|&part| part != parts[0]) {
        parts = parts.into_iter().map(&step).collect::<Option<_>>()?;
    }
    parts.first().copied()
}

/// What the cores get all of, or a tile of. Tiles of a padded tensor stay the host's work.
fn whole_input(ir: &Ir, parts: Vec<Value>) -> Option<Value> {
    let first = parts[0];
    let whole = meet(parts, |part| {
        let split = ir
            .defining_op(part)
            .filter(|&op| matches!(ir.name(op), "tf.Split" | "tf.XlaSplitND"))?;
        ir.operands(split).last().copied()
    })?;
    (whole == first || ir.defined_by(whole, "tf.Pad").is_none()).then_some(whole)
}

/// The first core's result if the others only repeat it, and else what their tiles are joined to.
fn whole_output(ir: &Ir, parts: Vec<Value>) -> Option<Value> {
    if parts[1..].iter().all(|&part| !ir.is_used(part)) {
        return Some(parts[0]);
    }
    let is_join = |&op: &Op| matches!(ir.name(op), "tf.Concat" | "tf.ConcatV2" | "tf.XlaConcatND");
    let whole = meet(parts, |part| ir.result(ir.single_user(part).filter(is_join)?))?;
    ir.users(whole).all(|user| !ir.is(user, "tf.Slice")).then_some(whole)
}
