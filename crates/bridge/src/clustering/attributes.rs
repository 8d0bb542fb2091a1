//! Between the marks that graphs carry and the ones that the passes read.

use crate::devices::Device;
use crate::marks::{self, DEVICE_TYPE, LEGACY_REPLICATION, REPLICATION};
use tfmill_rewrite::Pass;

const MUST_COMPILE: &str = "_XlaMustCompile";

pub(crate) static CANONICALIZE: Pass = Pass::on_functions(
    "tf-canonicalize-compile-and-replicate-attributes",
    "Turns _tpu_replicate and _XlaMustCompile into _replication_info and _xla_compile_device_type",
    |ir, function, _| {
        for op in ir.descendants(function).into_iter().chain([function]) {
            if let Some(cluster) = ir.remove_attr(op, LEGACY_REPLICATION) {
                ir.set_attr(op, REPLICATION, cluster);
                ir.set_attr(op, DEVICE_TYPE, "TPU");
            }
            if ir.flag(op, MUST_COMPILE) {
                ir.remove_attr(op, MUST_COMPILE);
                if ir.attr(op, DEVICE_TYPE).is_none() {
                    let name = ir.str_attr(op, "device").unwrap_or_default();
                    let malformed =
                        || ir.error(op, format!("has the malformed device name '{name}'"));
                    let kind = Device::parse(name).ok_or_else(malformed)?.kind;
                    ir.set_attr(op, DEVICE_TYPE, kind.unwrap_or_default());
                }
            }
        }
        Ok(())
    },
);

pub(crate) static TO_LEGACY: Pass = Pass::on_functions(
    "tf-convert-to-legacy-compile-and-replicate-attributes",
    "Turns _replication_info and _xla_compile_device_type back into _tpu_replicate",
    |ir, function, _| {
        for op in ir.descendants(function) {
            // A cluster keeps its marks for the passes that lower it.
            if ir.dialect_name(op) == "tf_device" {
                continue;
            }
            if ir.attr(op, REPLICATION).is_some() {
                marks::check(ir, op)?;
                ir.remove_attr(op, DEVICE_TYPE);
            }
            if let Some(cluster) = ir.remove_attr(op, REPLICATION) {
                ir.set_attr(op, LEGACY_REPLICATION, cluster);
            }
        }
        Ok(())
    },
);
