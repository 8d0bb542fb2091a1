//! The attributes by which a graph says what is compiled, and where.

use tfmill_ir::{Ir, Name, Op, Origin, Result, Value};

/// The name of the replicated cluster that an op belongs to.
pub(crate) const REPLICATION: Name = "_replication_info";
/// The kind of device that an op is compiled for.
pub(crate) const DEVICE_TYPE: Name = "_xla_compile_device_type";
/// What graphs have in place of [`REPLICATION`] and [`DEVICE_TYPE`].
pub(crate) const LEGACY_REPLICATION: Name = "_tpu_replicate";
/// On `tf.TPUCompilationResult`: the cluster that it reports on.
pub(crate) const COMPILATION_STATUS: Name = "_tpu_compilation_status";
/// The op is part of a cluster, but runs on the host.
pub(crate) const OUTSIDE: Name = "_xla_outside_compilation";
pub(crate) const CORES: Name = "num_cores_per_replica";
pub(crate) const USE_SPMD: Name = "use_spmd_for_xla_partitioning";
pub(crate) const INPUT_SHARDINGS: Name = "input_sharding_configuration";
pub(crate) const OUTPUT_SHARDINGS: Name = "output_sharding_configuration";
/// The arguments of a `tf_device.replicate` that are equal in all replicas.
pub(crate) const MIRRORED: Name = "_mirrored_variable_indices";
/// On an argument of a cluster's function.
pub(crate) const SAME_IN_REPLICAS: Name = "mhlo.is_same_data_across_replicas";
/// On an argument of a cluster's function: the result that may reuse its buffer.
pub(crate) const ALIASED_RESULT: Name = "tf.aliasing_output";
/// The op helps to send a weight to one replica only, from where the TPUs pass it on.
pub(crate) const BROADCAST: Name = "_ici_weight_distribution_mlir_bridge_marker";

/// Checks that `op` has both [`REPLICATION`] and [`DEVICE_TYPE`], or neither.
pub(crate) fn check(ir: &Ir, op: Op) -> Result {
    let fault = match (ir.str_attr(op, REPLICATION), ir.str_attr(op, DEVICE_TYPE)) {
        (Some(""), _) => format!("has an empty '{REPLICATION}'"),
        (None, None) | (Some(_), Some("" | "CPU" | "GPU" | "TPU")) => return Ok(()),
        (Some(_), Some(other)) => format!("cannot be compiled for the device type '{other}'"),
        _ => format!("needs both '{REPLICATION}' and '{DEVICE_TYPE}', or neither"),
    };
    Err(ir.error(op, fault))
}

/// The device that `op` is placed on, if any.
pub(crate) fn device(ir: &Ir, op: Op) -> Option<&str> {
    ir.str_attr(op, "device").filter(|device| !device.is_empty())
}

/// The device of the op that gives `value`, or of the function argument that it is.
pub(crate) fn device_of(ir: &Ir, value: Value) -> Option<&str> {
    match ir.origin(value) {
        Origin::Result(op, _) => device(ir, op),
        Origin::Argument(block, index) => {
            let function = ir.block_owner(block).filter(|&op| ir.is(op, "func.func"))?;
            ir.arg_attrs(function, index).get("tf.device")?.as_str().filter(|name| !name.is_empty())
        }
    }
}

/// The core of its replica that an op of a cluster is pinned to.
pub(crate) fn logical_core(ir: &Ir, op: Op) -> Option<i64> {
    device(ir, op)?.rsplit_once("TPU_REPLICATED_CORE:")?.1.parse().ok()
}

/// The name under which a `tf_device.replicate` lists the TPUs of one logical core.
pub(crate) fn core_alias(core: usize) -> String {
    format!("TPU_REPLICATED_CORE_{core}")
}

/// The name under which a `tf_device.replicate` lists the hosts of one logical core.
pub(crate) fn host_alias(core: usize) -> String {
    format!("TPU_REPLICATED_HOST_{core}")
}

/// Whether `device` is a name that each replica reads as a device of its own.
pub(crate) fn is_alias(device: &str) -> bool {
    device.starts_with("TPU_REPLICATED_")
}

/// Whether an attribute of a loop has an entry for each value, and so is wrong once those change.
pub(crate) fn lists_values(attr: &str) -> bool {
    matches!(attr, "T" | "output_shapes" | "_output_shapes" | "_xla_inferred_shapes")
}

/// Whether `op` brings values into a TPU computation.
pub(crate) fn is_input(ir: &Ir, op: Op) -> bool {
    ir.name(op) == "tf.TPUReplicatedInput" || ir.name(op).starts_with("tf.TPUPartitionedInput")
}

/// Whether `op` brings values out of a TPU computation.
pub(crate) fn is_output(ir: &Ir, op: Op) -> bool {
    ir.name(op) == "tf.TPUReplicatedOutput" || ir.name(op).starts_with("tf.TPUPartitionedOutput")
}
