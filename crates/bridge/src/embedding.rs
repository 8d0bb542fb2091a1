//! The ops that talk to a TPU's embedding engine.

mod pipelining;
mod program_key;
mod sequencing;

pub(crate) use pipelining::PIPELINE;
pub(crate) use program_key::PROGRAM_KEY;
pub(crate) use sequencing::SEQUENCE;

use crate::marks;
use crate::wrappers::{block_ops, string_constant, unique};
use tfmill_ir::{Attr, Block, Builder, Ir, Name, Op, OpState, Result, Type};
use tfmill_rewrite::{AnyPass, Pass, Run};

pub(crate) static PASSES: &[&dyn AnyPass] =
    &[&PIPELINE, &PROGRAM_KEY, &REWRITE_OPS, &SEQUENCE, &UPDATE_ENQUEUE_INPUTS];

const LAYER: Name = "_tpu_embedding_layer";
const RECEIVE: Name = "tf.RecvTPUEmbeddingActivations";
const SEND: Name = "tf.SendTPUEmbeddingGradients";

pub(crate) static UPDATE_ENQUEUE_INPUTS: Pass = Pass::on_functions(
    "tf-tpu-update-embedding-enqueue-op-inputs",
    "Sets each enqueue op to training if its layer sends gradients, and else to inference",
    update_enqueue_inputs,
);

pub(crate) static REWRITE_OPS: Pass = Pass::on_functions(
    "tf-rewrite-tpu-embedding-ops",
    "Turns the ops that receive activations and send gradients into their XLA forms",
    |ir, function, _| {
        let ops = [RECEIVE, SEND].map(|name| ir.find_all(function, name)).concat();
        let blocks = unique(ops.into_iter().filter_map(|op| ir.block(op)));
        blocks.into_iter().try_for_each(|block| rewrite_ops(ir, block))
    },
);

pub(crate) fn is_enqueue(ir: &Ir, op: Op) -> bool {
    ir.name(op).starts_with("tf.EnqueueTPUEmbedding")
}

pub(crate) fn is_embedding(ir: &Ir, op: Op) -> bool {
    is_enqueue(ir, op) || matches!(ir.name(op), RECEIVE | SEND)
}

fn update_enqueue_inputs(ir: &mut Ir, function: Op, _: &mut Run) -> Result {
    let mut ops = ir.descendants(function);
    ops.retain(|&op| is_embedding(ir, op) && ir.attr(op, LAYER).is_some());
    for &enqueue in &ops {
        if !is_enqueue(ir, enqueue) {
            continue;
        }
        let count = |name| {
            ops.iter()
                .filter(|&&op| ir.is(op, name) && ir.attr(op, LAYER) == ir.attr(enqueue, LAYER))
                .count()
        };
        if count(RECEIVE) != 1 || count(SEND) > 1 || count(ir.name(enqueue)) > 1 {
            return Err(ir.error(enqueue, format!("needs a layer of its own, with one {RECEIVE}")));
        }
        let mode = if count(SEND) == 1 { "train" } else { "inference" };
        let attrs = ir.attrs(enqueue).filtered(|name| name == marks::OUTSIDE);
        if let Some(last) = ir.operands(enqueue).len().checked_sub(1) {
            let mode = string_constant(&mut Builder::before(ir, enqueue), &[], mode, attrs);
            ir.set_operand(enqueue, last, mode);
        }
    }
    Ok(())
}

fn rewrite_ops(ir: &mut Ir, block: Block) -> Result {
    let mut ops = block_ops(ir, block);
    ops.retain(|&op| matches!(ir.name(op), RECEIVE | SEND));
    let is_repeated = |&(index, &op): &(usize, &Op)| {
        ops[..index].iter().any(|&other| ir.name(other) == ir.name(op))
    };
    if let Some((_, &op)) = ops.iter().enumerate().find(is_repeated) {
        return Err(ir.error(op, "may appear only once in a block"));
    }
    let config = ir.attrs(ops[0]).filtered(|name| name == "config");
    let variant = Type::tensor(&[], Type::dialect("tf_type.variant", &[]));
    let data = OpState::new("tf.XlaRecvTPUEmbeddingDeduplicationData").attrs(config);
    let data = Builder::before(ir, ops[0]).emit_as(variant, data);
    for op in ops {
        if let Some(sizes) = ir.get::<Vec<i32>>(op, "operandSegmentSizes") {
            ir.set_attr(
                op,
                "operandSegmentSizes",
                Attr::dense_i32_array(sizes.into_iter().chain([1])),
            );
        }
        ir.add_operand(op, data);
        ir.rename(op, &ir.name(op).replace("tf.", "tf.Xla"));
    }
    Ok(())
}
