//! What the TPU compiler is told about a cluster.

use super::dynamic_shapes::DYNAMIC_ARGS;
use crate::topology::{Placement, required};
use crate::{marks, sharding};
use tfmill_ir::{Attr, Bytes, Ir, Op, Result};
use tfmill_tf::data_type;
use tfmill_tf_files::proto::{
    CompileArg, CompileMetadata, CompileResult, OpSharding, STEP_MARKERS, TensorShape,
};

pub(super) fn of_cluster(
    ir: &Ir,
    cluster: Op,
    function: Op,
    placement: &Placement,
) -> Result<CompileMetadata> {
    let marker: String = required(ir, cluster, "step_marker_location", "a string")?;
    let step_marker = STEP_MARKERS.iter().position(|known| marker.is_empty() || *known == marker);
    let step_marker = step_marker
        .ok_or_else(|| ir.error(cluster, format!("has the unknown step marker '{marker}'")))?;
    let inputs = shardings(ir, cluster, marks::INPUT_SHARDINGS, ir.operands(cluster).len())?;
    let outputs = shardings(ir, cluster, marks::OUTPUT_SHARDINGS, ir.results(cluster).len())?;
    let arg = |(index, sharding)| argument(ir, cluster, function, index, sharding);
    Ok(CompileMetadata {
        args: inputs.into_iter().enumerate().map(arg).collect::<Result<_>>()?,
        results: outputs
            .into_iter()
            .map(|sharding| CompileResult { sharding: Some(sharding) })
            .collect(),
        replicas: placement.tpus.len() as i32,
        cores_per_replica: placement.cores() as i32,
        device_assignment: placement.assignment.clone(),
        step_marker: step_marker as i32,
        use_spmd: required(ir, cluster, marks::USE_SPMD, "true or false")?,
        fingerprint: 0,
        options: ir
            .get::<Bytes>(cluster, "tpu_compile_options_proto")
            .filter(|bytes| !bytes.is_empty()),
        use_shardy: ir.flag(cluster, "use_shardy_partitioner"),
    })
}

fn shardings(ir: &Ir, cluster: Op, name: &str, count: usize) -> Result<Vec<OpSharding>> {
    let listed: Vec<Bytes> = required(ir, cluster, name, "a list of strings")?;
    if listed.len() != count {
        return Err(
            ir.error(cluster, format!("needs {count} shardings in '{name}', not {}", listed.len()))
        );
    }
    let decode = |(index, bytes)| {
        sharding::decode(bytes)
            .ok_or_else(|| ir.error(cluster, format!("has no sharding at {index} in '{name}'")))
    };
    listed.iter().enumerate().map(decode).collect()
}

fn argument(
    ir: &Ir,
    cluster: Op,
    function: Op,
    index: usize,
    sharding: OpSharding,
) -> Result<CompileArg> {
    let ty = ir.ty(ir.operands(cluster)[index]);
    let dtype = data_type::to_number(ty);
    let same = ir.arg_attrs(function, index).get(marks::SAME_IN_REPLICAS);
    let dynamic = ir.get::<Vec<usize>>(cluster, DYNAMIC_ARGS).unwrap_or_default();
    Ok(CompileArg {
        dtype: dtype.ok_or_else(|| ir.error(cluster, format!("cannot pass a {ty} to a TPU")))?,
        shape: Some(TensorShape::new(ty.shape())),
        kind: if data_type::is_resource(ty) { CompileArg::VARIABLE } else { CompileArg::PARAMETER },
        sharding: Some(sharding),
        is_same_across_replicas: matches!(same, Some(Attr::Bool(true) | Attr::Unit)),
        is_bounded_dynamic: vec![dynamic.contains(&index)],
        ..CompileArg::default()
    })
}
