//! The passes that ready a model which was made for a TPU.

use crate::prepare_lifting::FORWARDING;
use crate::spot;
use tfmill_ir::{Ir, Op, OpState, Result, Traits, Type, Value, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, Run, rules};

pub static TPU_TO_CPU: Pass = Pass::on_module(
    "quant-convert-tpu-model-to-cpu",
    "Calls the functions for one TPU core, and those that wait for a batch, as plain ones",
    to_cpu,
);

pub static WIDEN_BFLOAT16: Pass = Pass::rules(
    "quant-cast-bf16-ops-to-f32",
    "Computes in float32 what a model computes in bfloat16",
    &[rules!["tf.Cast" => skip_bfloat16, _ => in_float32]],
);

static RULES: &[Rule] = rules![
    "tf.BatchFunction" => |rw, op| plain_call(rw, op, 0),
    "tf.TPUPartitionedCall" => |rw, op| plain_call(rw, op, 1),
    "tf.TPUReplicatedInput" | "tf.TPUReplicatedOutput" => only_replica,
    "tf.TPUCompilationResult" | "tf.TPUOrdinalSelector" | "tf.TPUReplicateMetadata" => drop_unused,
];

fn to_cpu(ir: &mut Ir, module: Op, run: &mut Run) -> Result {
    for op in ir.find_all(module, "tf.TPUReplicateMetadata") {
        if ir.get::<i64>(op, "num_replicas").is_some_and(|count| count > 1) {
            run.report(ir.error(op, "asks for several replicas, and a CPU is one"));
        }
    }
    Greedy::new(&[RULES, FORWARDING]).run(ir, module)?;
    for op in ir.descendants(module) {
        for attr in ["_replication_info", "_tpu_replicate", "_xla_compile_device_type"] {
            ir.remove_attr(op, attr);
        }
    }
    Ok(())
}

/// Without the last `dropped` operands.
fn plain_call(rw: &mut Rewriter, op: Op, dropped: usize) -> Option<Vec<Value>> {
    let operands = &rw.operands(op)[..rw.operands(op).len().checked_sub(dropped)?];
    let mut call =
        spot::call(rw.attr(op, "f")?.as_symbol()?, operands).results(&rw.result_types(op));
    call.name = "tf.StatefulPartitionedCall";
    let call = rw.build(call);
    Some(rw.results(call).to_vec())
}

fn only_replica(rw: &mut Rewriter, op: Op) -> Option<Value> {
    rw.inputs(op).filter(|_| rw.results(op).len() == 1).map(|[value]| value)
}

fn drop_unused(rw: &mut Rewriter, op: Op) -> Option<()> {
    rw.is_unused(op).then(|| rw.erase(op))
}

fn skip_bfloat16(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let narrow = rw.operand(op, 0).filter(|&it| rw.element(it) == Type::BF16)?;
    let wide = rw.operand(rw.defined_by(narrow, "tf.Cast")?, 0)?;
    (rw.element(wide) == Type::F32 && rw.root_type().element() == Type::F32).then_some(wide)
}

/// What holds state, calls a function or reads bits has types that others rely on.
fn in_float32(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let is_narrow = |ty: &Type| ty.element() == Type::BF16;
    let types = [rw.operand_types(op), rw.result_types(op)].concat();
    require!(rw.dialect_name(op) == "tf" && types.iter().any(is_narrow));
    require!(rw.has(op, Traits::PURE) && !rw.has(op, Traits::CONSTANT.and(Traits::TERMINATOR)));
    require!(!matches!(rw.name(op), "tf.Bitcast" | "tf.Cast") && rw.regions(op).is_empty());
    require!(rw.symbol_uses(op).is_empty() && types.iter().all(|ty| ty.dialect_name().is_none()));
    let widened = |ty: Type| if is_narrow(&ty) { ty.with_element(Type::F32) } else { ty };
    let cast = |rw: &mut Rewriter, value: Value, ty: Type| match rw.ty(value) == ty {
        true => value,
        false => rw.emit_as(ty, OpState::of("tf.Cast", &[value]).attr("Truncate", false)),
    };
    let (operands, results) = (rw.operands(op).to_vec(), rw.result_types(op));
    let operands: Vec<_> = operands.into_iter().map(|it| (it, widened(rw.ty(it)))).collect();
    let operands: Vec<_> = operands.into_iter().map(|(it, ty)| cast(rw, it, ty)).collect();
    let attrs = rw.attrs(op).filtered(|name| rw.get::<Type>(op, name) != Some(Type::BF16));
    let state = OpState::of(rw.name(op), &operands).attrs(attrs);
    let wide = rw.build(state.results(&results.iter().map(|&ty| widened(ty)).collect::<Vec<_>>()));
    Some(
        rw.results(wide)
            .to_vec()
            .into_iter()
            .zip(results)
            .map(|(it, ty)| cast(rw, it, ty))
            .collect(),
    )
}
