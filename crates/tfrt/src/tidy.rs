//! Small simplifications that hold once a model is only served.

use tfmill_ir::{Attr, Builder, Ir, Op, Result, Tensor};
use tfmill_rewrite::Pass;

pub(crate) static OPTIMIZE: Pass = Pass::on_functions(
    "optimize-tf-for-tfrt",
    "Folds each tf.DeviceIndex whose device is known, and accesses variables where they are",
    |ir, function, _| {
        ir.descendants(function)
            .into_iter()
            .for_each(|op| _ = crate::variables::tidy_access(ir, op));
        for op in ir.find_all(function, "tf.DeviceIndex") {
            let kind =
                ir.str_attr(op, "device").and_then(|device| device.rsplit([':', '/']).nth(1));
            let names = ir.get::<Vec<String>>(op, "device_names").unwrap_or_default();
            if let Some(index) =
                kind.map(|kind| names.iter().position(|name| name == kind).unwrap_or(names.len()))
            {
                let index = Builder::before(ir, op).constant(Tensor::scalar(index as i32));
                ir.replace(op, &[index]);
            }
        }
        Ok(())
    },
);

pub(crate) static FORWARD_IDENTITIES: Pass = Pass::on_functions(
    "tf-identity-propagation",
    "Bypasses each identity, unless it has a sharding or gives a result its type",
    |ir, function, _| {
        for op in ir.descendants(function) {
            if matches!(ir.name(op), "tf.Identity" | "tf.IdentityN")
                && ir.attr(op, "_XlaSharding").is_none()
            {
                for (result, input) in
                    ir.results(op).to_vec().into_iter().zip(ir.operands(op).to_vec())
                {
                    ir.replace_uses_if(result, input, |ir, used| {
                        ir.ty(result) == ir.ty(input) || ir.next(used.op).is_some()
                    });
                }
            }
        }
        Ok(())
    },
);

pub(crate) static REMOVE_TF_DEVICES: Pass = Pass::on_functions(
    "tf-device-cleanup",
    "Removes the device of each tf op",
    |ir, function, _| {
        for op in ir.descendants(function) {
            if ir.dialect_name(op) == "tf" {
                ir.remove_attr(op, "device");
            }
        }
        Ok(())
    },
);

pub(crate) static REMOVE_CORERT_DEVICES: Pass = Pass::on_module(
    "tfrt-remove-device-attribute",
    "Removes the device from the kernel attributes of corert ops, whose handler implies it",
    |ir, module, _| remove_corert_devices(ir, module),
);

fn remove_corert_devices(ir: &mut Ir, module: Op) -> Result {
    for op in ir.descendants(module) {
        if let Some(mut pairs) =
            ir.get::<Vec<Vec<Attr>>>(op, "op_attrs").filter(|_| ir.dialect_name(op) == "corert")
        {
            pairs.retain(|pair| pair.first().and_then(Attr::as_str) != Some("device"));
            ir.set_attr(op, "op_attrs", pairs);
        }
    }
    Ok(())
}
