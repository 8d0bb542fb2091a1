//! From a cluster to the ops that compile and run it.

pub(crate) mod annotate;
pub(crate) mod broadcast;
pub(crate) mod dynamic_shapes;
pub(crate) mod layout;
mod metadata;
pub(crate) mod partitioned;
pub(crate) mod shardings;
pub(crate) mod space_to_depth;
mod tiles;
pub(crate) mod tpu;
pub(crate) mod xla;

use crate::wrappers::{LAUNCH, sole_op, unwrapped};
use tfmill_ir::{Bytes, Ir, Name, Op, Value};
use tfmill_rewrite::AnyPass;
use tfmill_tf_files::Message;
use tfmill_tf_files::proto::CompileMetadata;

pub(crate) static PASSES: &[&dyn AnyPass] = &[
    &annotate::MARK_ALIASES,
    &annotate::PARAMETER_REPLICATION,
    &broadcast::XLA_BROADCAST,
    &dynamic_shapes::ANNOTATE_INPUTS,
    &dynamic_shapes::COLOCATE_COPIES,
    &dynamic_shapes::EXTRACT_COPIES,
    &layout::COMPILE_FIRST,
    &layout::DYNAMIC_LAYOUT,
    &partitioned::PARTITION_RESOURCES,
    &partitioned::REORDER_INPUTS,
    &partitioned::UPGRADE,
    &shardings::IDENTIFY,
    &space_to_depth::SPACE_TO_DEPTH,
    &tpu::REWRITE,
    &xla::REWRITE,
];

pub(crate) const COMPILE: Name = "tf._TPUCompileMlir";
pub(crate) const EXECUTE: Name = "tf.TPUExecute";
pub(crate) const EXECUTE_AND_UPDATE: Name = "tf.TPUExecuteAndUpdateVariables";

/// Each launch within `root` that holds just an op called `name`, with that op.
pub(crate) fn launches_of(ir: &Ir, root: Op, name: &str) -> Vec<(Op, Op)> {
    let launches = ir.find_all(root, LAUNCH).into_iter();
    launches.filter_map(|launch| Some((launch, sole_op(ir, launch, name)?))).collect()
}

/// The op that compiled the program `key`, and what it was told.
pub(crate) fn compilation(ir: &Ir, key: Value) -> Option<(Op, CompileMetadata)> {
    let compile = ir.defined_by(unwrapped(ir, key), COMPILE)?;
    Some((compile, CompileMetadata::decode(ir.get::<Bytes>(compile, "metadata")?).ok()?))
}

pub(crate) fn set_metadata(ir: &mut Ir, compile: Op, metadata: &CompileMetadata) {
    ir.set_attr(compile, "metadata", Bytes::from(metadata.encode_to_vec()));
}
