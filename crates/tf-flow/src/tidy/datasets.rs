//! Fusing the stages of `tf.data` pipelines.

use tfmill_ir::{Attr, Type, require};
use tfmill_rewrite::Pass;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub static DATA_OPTIMIZATION: Pass = Pass::rules(
    "tf-data-optimization",
    "Fuses a dataset's map with the batching that follows it",
    &[formulas!["tf.BatchDatasetV2" => fuse_map_and_batch]],
);

fn fuse_map_and_batch(batch: Site) -> Option<Expr> {
    let [mapped, size, drop_remainder] = batch.inputs()?;
    require!(mapped.has_one_use());
    let map = mapped.producer()?;
    let mut inputs = map.operands();
    let parallel_calls = match map.name() {
        "tf.MapDataset" => batch.graph.long(1),
        "tf.ParallelMapDataset" => inputs.pop()?.cast(Type::I64),
        _ => return None,
    };
    inputs.extend([size, parallel_calls, drop_remainder]);
    let fused = batch.redo("tf.MapAndBatchDataset", &inputs).attr("f", map.get::<Attr>("f")?);
    Some(fused.attr("preserve_cardinality", map.flag("preserve_cardinality")).emit_as(batch.ty()))
}
