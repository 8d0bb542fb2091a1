//! Giving each replica and each parallel branch an island.

use super::{BRANCHES, Mode, REPLICA_ID};
use crate::devices::Device;
use crate::wrappers::{self, ISLAND, PARALLEL, REPLICATE, block_ops, bodies, sole_op};
use crate::{embedding, marks, replicate};
use tfmill_ir::{
    Attrs, Block, Builder, Ir, Mapping, Name, Op, OpState, Position, Result, Tensor, Value,
};
use tfmill_rewrite::{Pass, Run};
use tfmill_tf::executor::{self, control_of, split_controls};
use tfmill_tf_flow::islands::split_island;

pub(crate) static REPLICATE_TO_ISLANDS: Pass<Mode> = Pass::on_functions(
    "tf-replicate-to-island",
    "Replaces each tf_device.replicate by a copy of its body for each replica",
    |ir, function, run| expand_all(ir, function, run, REPLICATE),
);

pub(crate) static PARALLEL_TO_ISLANDS: Pass<Mode> = Pass::on_functions(
    "tf-parallel-execute-to-islands",
    "Replaces each tf_device.parallel_execute by an island for each branch",
    |ir, function, run| expand_all(ir, function, run, PARALLEL),
);

pub(crate) static AWAIT_COMPILATION: Pass = Pass::on_functions(
    "tf-tpu-await-compilation",
    "Makes a graph wait for each check of a compilation, which would otherwise be pruned",
    |ir, function, _| {
        for island in ir.find_all(function, ISLAND) {
            if sole_op(ir, island, "tf.TPUCompileSucceededAssert").is_some() {
                fetch_if_unused(ir, island);
            }
        }
        Ok(())
    },
);

fn fetch_if_unused(ir: &mut Ir, island: Op) -> Option<()> {
    tfmill_ir::require!(ir.is_unused(island));
    ir.add_operand(ir.last(ir.block(island)?)?, control_of(ir, island)?);
    Some(())
}

fn expand_all(ir: &mut Ir, function: Op, run: &mut Run<Mode>, name: Name) -> Result {
    let is_legacy = run.options.is_legacy;
    let islands = ir.find_all(function, ISLAND).into_iter();
    let found: Vec<_> =
        islands.filter_map(|island| Some((island, sole_op(ir, island, name)?))).collect();
    for (group, (island, op)) in found.into_iter().enumerate() {
        let (letter, blocks) =
            if name == REPLICATE { ('r', replicas(ir, op)?) } else { ('p', bodies(ir, op)) };
        let outer = ir.str_attr(op, BRANCHES).map_or(String::new(), |outer| format!("{outer},"));
        for (index, &block) in blocks.iter().enumerate().filter(|_| !is_legacy) {
            let ops = block_ops(ir, block);
            for op in if ops.is_empty() { ir.ops(block).collect() } else { ops } {
                ir.set_attr(op, BRANCHES, format!("{outer}{letter}{group}:{index}"));
            }
        }
        let branches: Vec<Op> =
            blocks.into_iter().map(|block| new_island(ir, island, block)).collect();
        replace(ir, island, op, &branches, is_legacy);
        if !is_legacy {
            branches.into_iter().for_each(|branch| split_island(ir, branch));
        }
    }
    Ok(())
}

/// A copy of the body for each replica, with that replica's inputs and devices.
fn replicas(ir: &mut Ir, replicate: Op) -> Result<Vec<Block>> {
    let Some(body) = ir.body(replicate) else { return Ok(Vec::new()) };
    let mut blocks = Vec::new();
    for replica in 0..replicate::count(ir, replicate) {
        let mut mapping = Mapping::default();
        for &arg in ir.args(body) {
            let inputs = replicate::inputs(ir, arg).unwrap_or_default();
            inputs
                .get(replica)
                .or(inputs.first())
                .into_iter()
                .for_each(|&input| mapping.insert(arg, input));
        }
        let block = ir.new_block(&[]);
        for op in ir.ops(body).collect::<Vec<_>>() {
            let copy = ir.clone_op(op, &mut mapping);
            ir.place(copy, Position::End(block));
        }
        for op in
            ir.ops(block).flat_map(|op| [ir.descendants(op), vec![op]].concat()).collect::<Vec<_>>()
        {
            specialize(ir, op, replicate, replica)?;
        }
        blocks.push(block);
    }
    Ok(blocks)
}

fn specialize(ir: &mut Ir, op: Op, replicate: Op, replica: usize) -> Result {
    let device =
        |ir: &Ir, alias: &str| replicate::devices(ir, replicate, alias)?.into_iter().nth(replica);
    if embedding::is_enqueue(ir, op) {
        ir.set_attr(op, REPLICA_ID, replica);
    } else if ir.is(op, "tf._TPUDeviceOrdinalPlaceholder") {
        let alias = marks::core_alias(ir.get(op, "logical_core").unwrap_or(0));
        let ordinal = device(ir, &alias).and_then(|name| Device::parse(&name)?.id);
        let ordinal = ordinal.ok_or_else(|| {
            ir.error(op, format!("needs its replicate to name the TPUs of {alias}"))
        })?;
        let ordinal = Tensor::scalar(i64::from(ordinal));
        let ordinal = wrappers::constant(&mut Builder::before(ir, op), ordinal, Attrs::new());
        ir.replace(op, &[ordinal]);
        return Ok(());
    }
    if let Some(device) = marks::device(ir, op).and_then(|alias| device(ir, alias)) {
        ir.set_attr(op, "device", device);
    }
    Ok(())
}

/// An island of `block` that waits for the same controls as `like`.
fn new_island(ir: &mut Ir, like: Op, block: Block) -> Op {
    let region = ir.new_region();
    ir.insert_block(region, 0, block);
    ir.last(block).into_iter().for_each(|terminator| ir.rename(terminator, "tf_executor.yield"));
    let state = OpState::of(ISLAND, ir.operands(like)).region(region);
    let state = state.results(&ir.types(ir.yielded(block))).result(executor::control());
    Builder::before(ir, like).build(state)
}

/// Replaces `island`, which holds just `op`, by `branches`.
fn replace(ir: &mut Ir, island: Op, op: Op, branches: &[Op], is_legacy: bool) {
    let outputs: Vec<Vec<Value>> =
        branches.iter().map(|&branch| split_controls(ir, ir.results(branch)).0.to_vec()).collect();
    let results: Vec<Value> = match ir.is(op, REPLICATE) {
        true => (0..outputs[0].len())
            .flat_map(|index| outputs.iter().map(move |each| each[index]))
            .collect(),
        false => outputs.concat(),
    };
    ir.replace(op, &results);
    wrappers::open(ir, island);
    if let Some(control) = control_of(ir, island) {
        let controls: Vec<Value> =
            branches.iter().filter_map(|&branch| control_of(ir, branch)).collect();
        let no_op = ir.create(OpState::new("tf.NoOp"), ir.loc(island).clone());
        let sink = executor::wrap(ir, no_op, &controls);
        ir.place(sink, Position::Before(island));
        ir.replace_uses(control, ir.results(sink)[0]);
        // The sink stands for no one op, which a location of its own would claim.
        ir.set_loc(no_op, tfmill_ir::Loc::Unknown);
    }
    ir.erase(island);
    // A branch that nothing waits for must still run, or the others may wait for it for ever.
    if is_legacy {
        branches.iter().for_each(|&branch| _ = fetch_if_unused(ir, branch));
    }
}
