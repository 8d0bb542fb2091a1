//! The `tf_device` dialect: where, and how many times, groups of ops run.

mod syntax;
mod verify;

use tfmill_ir::{Attr, Attrs, Dialect, Ir, Op, Traits, Value, op};
use tfmill_rewrite::{Canonicalize, Rewriter, rules};
use tfmill_std_ops::syntax::RETURN;

pub static DIALECT: Dialect = Dialect { ops: &[OPS], ..Dialect::new("tf_device") };

/// Constants stay inside, since they are placed or compiled with the rest.
const WRAPPER: Traits = Traits::RECURSIVE_EFFECTS.and(Traits::KEEPS_CONSTANTS);

op! {
    OPS in DIALECT;

    /// Runs its body on one device.
    "tf_device.launch" Launch() -> (results: Vec<Value>) { device: String }
    regions: 1,
    traits: WRAPPER,
    verify: verify::single_blocks,
    verify_regions: verify::terminators,
    interfaces: &[&Canonicalize(rules![_ => drop_empty_launch])];

    /// Ops that are to be compiled together.
    "tf_device.cluster" Cluster() -> (results: Vec<Value>) { policy: Option<String> }
    regions: 1,
    traits: WRAPPER,
    verify: verify::single_blocks,
    verify_regions: verify::terminators,
    interfaces: &[&Canonicalize(rules![_ => drop_passed_results])];

    "tf_device.return" Return(results: Vec<Value>) -> () {}
    traits: Traits::TERMINATOR.and(Traits::PURE),
    interfaces: &[&RETURN];

    /// An outlined `launch`.
    "tf_device.launch_func" LaunchFunc(inputs: Vec<Value>) -> (results: Vec<Value>) {
        device: String,
        func: Attr,
    };

    /// An outlined `cluster`.
    "tf_device.cluster_func" ClusterFunc(args: Vec<Value>) -> (results: Vec<Value>) { func: Attr }
    verify: |ir, op| crate::verify::function(ir, op, "func").map(drop);

    /// Runs its regions at the same time, and gives the results of one after the other's.
    "tf_device.parallel_execute" ParallelExecute() -> (results: Vec<Value>) {}
    any_regions: true,
    traits: Traits::KEEPS_CONSTANTS,
    verify: verify::single_blocks,
    verify_regions: verify::parallel_results;

    /// Runs its body `n` times. An argument stands for `n` replicated inputs or for one packed
    /// input, and each returned value becomes `n` results.
    "tf_device.replicate" Replicate(replicated_inputs: Vec<Value>, packed_inputs: Vec<Value>)
        -> (results: Vec<Value>)
    {
        n: i32,
        devices: Option<Attrs>,
        segments as "operandSegmentSizes": Attr,
    }
    regions: 1,
    traits: WRAPPER,
    verify: verify::replicate,
    verify_regions: verify::replicated_results,
    interfaces: &[&syntax::REPLICATE];

    /// Sends a value to the `receive` with the same key on another host.
    "tf_device.send" Send(value) -> () { key: String, dst_host: String }
    interfaces: &[&syntax::SEND];

    "tf_device.receive" Receive() -> (result) { key: String, src_host: String }
    interfaces: &[&syntax::RECEIVE];

    /// Calls a function on another host.
    "tf_device.remote_run" RemoteRun(callee_args: Vec<Value>) -> (results: Vec<Value>) {
        host: String,
        callee: Attr,
    }
    interfaces: &[&syntax::REMOTE_RUN];
}

impl Replicate {
    /// For each argument of the body, the operands that it stands for.
    pub fn inputs(&self) -> impl Iterator<Item = &[Value]> {
        let replicas = usize::try_from(self.n).unwrap_or(1).max(1);
        self.replicated_inputs.chunks(replicas).chain(self.packed_inputs.chunks(1))
    }
}

fn drop_empty_launch(rw: &mut Rewriter, launch: Op) -> Option<Vec<Value>> {
    let body = rw.body(launch)?;
    (rw.first(body) == rw.last(body)).then(|| rw.yielded(body).to_vec())
}

/// A cluster need not return what it only captures.
fn drop_passed_results(rw: &mut Rewriter, cluster: Op) -> Option<()> {
    let body = rw.body(cluster)?;
    let pairs: Vec<_> =
        rw.results(cluster).iter().copied().zip(rw.yielded(body).to_vec()).collect();
    let passed: Vec<bool> = pairs.iter().map(|&pair| is_passed(rw, cluster, pair)).collect();
    tfmill_ir::require!(passed.contains(&true));
    for (&(result, value), _) in pairs.iter().zip(&passed).filter(|(_, passed)| **passed) {
        rw.replace_uses(result, value);
    }
    let terminator = rw.last(body)?;
    rw.retain_operands(terminator, |index| passed.get(index) != Some(&true));
    rw.retain_results(cluster, |index| passed.get(index) != Some(&true));
    Some(())
}

/// A result that is partitioned or assigned afterwards must come from the device, whatever its
/// value. So must an int32, which TensorFlow would otherwise keep in the host's memory.
fn is_passed(ir: &Ir, cluster: Op, (result, value): (Value, Value)) -> bool {
    let stays_on_device = |user| {
        ir.name(user).starts_with("tf.TPUPartitionedOutput") || ir.is(user, "tf.AssignVariableOp")
    };
    ir.defining_block(value) != ir.body(cluster)
        && ir.ty(result) == ir.ty(value)
        && ir.element(value) != tfmill_ir::Type::I32
        && !ir.users(result).any(stays_on_device)
}
