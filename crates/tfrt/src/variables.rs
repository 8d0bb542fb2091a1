//! The runtime has no references, so TensorFlow 1's variables become resources.

use tfmill_ir::{Effect, Ir, Op, Value, require};
use tfmill_rewrite::{Pass, Pipeline};
use tfmill_tf::data_type::is_ref;
use tfmill_tf_flow::devices::device;
use tfmill_tf_passes::variables::REFERENCES_TO_RESOURCES;

pub(crate) static CONVERT_REFERENCES: Pass = Pass::pipeline(
    "tfrt-convert-ref-variables",
    "Turns named reference variables into resource ones",
    |_| Pipeline::of(&[&SNAPSHOT_READS, &REFERENCES_TO_RESOURCES]),
);

pub(crate) static SNAPSHOT_READS: Pass = Pass::on_functions(
    "tfrt-snapshot-ref-variables",
    "Checks that reference variables have names, and reads each as early as gives the same value",
    |ir, function, _| {
        for variable in ir.find_all(function, "tf.VariableV2") {
            let shared = ir.str_attr(variable, "shared_name").filter(|name| !name.is_empty());
            if shared.or(ir.loc(variable).node_name()).is_none() {
                return Err(ir.error(variable, "needs a 'shared_name' to become a resource"));
            }
        }
        for copy in ir.find_all(function, "tf.Identity") {
            if let (Some([input]), Some(result)) = (ir.inputs(copy), ir.result(copy))
                && ir.defined_by(input, "tf.VariableV2").is_some()
                && !is_ref(ir.ty(result))
                && !may_change_while_used(ir, copy, result)
            {
                ir.rename(copy, "tf.Snapshot");
            }
        }
        Ok(())
    },
);

/// A `tf.Identity` shares a reference's memory, so its users see the writes that come before them.
fn may_change_while_used(ir: &Ir, copy: Op, result: Value) -> bool {
    let mut later = std::iter::successors(ir.next(copy), |&op| ir.next(op));
    let writes =
        |&op: &Op| ir.effect(op) == Effect::Write && ir.operand_types(op).into_iter().any(is_ref);
    let write = later.find(writes);
    ir.users(result).any(|user| {
        ir.block(user) != ir.block(copy) || write.is_some_and(|write| ir.is_before(write, user))
    })
}

/// Drops the copy of a value that was just read, or puts an access on its variable's device.
pub(crate) fn tidy_access(ir: &mut Ir, op: Op) -> Option<()> {
    let input = ir.operand(op, 0)?;
    if ir.is(op, "tf.Snapshot") {
        let read = ir.defined_by(input, "tf.ReadVariableOp")?;
        require!(device(ir, op).is_none_or(|own| own == crate::device(ir, read)));
        tfmill_rewrite::replace_op(ir, op, &[input]);
    } else {
        require!(
            ir.dialect_name(op) == "tf"
                && device(ir, op).is_none()
                && ir.symbol_uses(op).is_empty()
        );
        let source = |&copy: &Value| ir.operand(ir.defined_by(copy, "tf.Identity")?, 0);
        let handle = std::iter::successors(Some(input), source).last()?;
        let home = device(ir, ir.defined_by(handle, "tf.VarHandleOp")?)?.to_string();
        ir.set_attr(op, "device", home);
    }
    Some(())
}
