//! Passes that set the `device` of ops, or act on it.

mod inference;

pub use inference::RESOURCE_DEVICE_INFERENCE;

use crate::support::substitute;
use tfmill_ir::{Attr, Builder, Ir, Mapping, Op, Origin, Tensor, Traits, Value};
use tfmill_rewrite::{AnyPass, Pass, options};

pub(crate) static PASSES: &[&dyn AnyPass] = &[
    &ASSIGN_CONSTANTS,
    &ASSIGN_DEFAULT_DEVICE,
    &ASSIGN_FUNCTION_DEVICE,
    &DROP_LOCAL_COPIES,
    &RESOURCE_DEVICE_INFERENCE,
    &SELECT_DEVICE_INDEX,
];

options! {
    pub struct AssignDefaultDeviceOptions {
        /// The device to assign
        default_device: String = "cpu".into(),
    }
}

pub static ASSIGN_DEFAULT_DEVICE: Pass<AssignDefaultDeviceOptions> = Pass::on_functions(
    "tf-simple-device-assignment",
    "Puts the ops that have no device on a default one",
    |ir, function, run| {
        assign(ir, function, &run.options.default_device.as_str().into());
        Ok(())
    },
);

pub static ASSIGN_FUNCTION_DEVICE: Pass = Pass::on_functions(
    "tf-device-assignment-by-func-attr",
    "Puts the ops that have no device on the tf.device of their function",
    |ir, function, _| {
        if let Some(device) = ir.attr(function, "tf.device").cloned() {
            assign(ir, function, &device);
        }
        Ok(())
    },
);

pub static ASSIGN_CONSTANTS: Pass = Pass::on_module(
    "constant-op-device-assignment",
    "Gives each device its own copy of the constants that have no device",
    |ir, module, _| {
        for constant in ir.find_all(module, "tf.Const") {
            copy_to_users(ir, constant);
        }
        Ok(())
    },
);

pub static DROP_LOCAL_COPIES: Pass = Pass::on_functions(
    "tf-tensor-device-copy",
    "Removes the Identity ops that copy to no other device",
    |ir, function, _| {
        for op in ir.descendants(function) {
            let stays = |&value: &Value| {
                let source = source_device(ir, function, value);
                source.is_some_and(|source| device(ir, op).is_none_or(|own| source == Some(own)))
            };
            if matches!(ir.name(op), "tf.Identity" | "tf.IdentityN")
                && ir.operands(op).iter().all(stays)
            {
                crate::support::bypass(ir, op);
            }
        }
        Ok(())
    },
);

pub static SELECT_DEVICE_INDEX: Pass = Pass::on_functions(
    "tf-device-index-selector",
    "Makes each Case on a DeviceIndex take the branch that suits any device",
    |ir, function, _| {
        for op in ir.find_all(function, "tf.DeviceIndex") {
            select_default_branch(ir, op);
        }
        Ok(())
    },
);

/// The device of an op, if it has one.
pub fn device(ir: &Ir, op: Op) -> Option<&str> {
    ir.str_attr(op, "device").filter(|device| !device.is_empty())
}

fn argument_device(ir: &Ir, function: Op, index: usize) -> Option<&str> {
    ir.arg_attrs(function, index).get("tf.device")?.as_str().filter(|device| !device.is_empty())
}

/// `None` for the argument of a region, which is on another device in each iteration.
fn source_device(ir: &Ir, function: Op, value: Value) -> Option<Option<&str>> {
    match ir.origin(value) {
        Origin::Result(op, _) => Some(device(ir, op)),
        Origin::Argument(block, index) => {
            (ir.body(function) == Some(block)).then(|| argument_device(ir, function, index))
        }
    }
}

fn assign(ir: &mut Ir, function: Op, default: &Attr) {
    for op in ir.descendants(function) {
        if ir.dialect_name(op) == "tf"
            && !ir.has(op, Traits::TERMINATOR)
            && device(ir, op).is_none()
        {
            ir.set_attr(op, "device", default.clone());
        }
    }
}

fn copy_to_users(ir: &mut Ir, constant: Op) -> Option<()> {
    let value = ir.result(constant).filter(|_| device(ir, constant).is_none())?;
    let mut targets: Vec<String> =
        ir.users(value).filter_map(|user| device(ir, user)).map(String::from).collect();
    targets.sort_unstable();
    targets.dedup();
    for target in &targets {
        let copy = Builder::after(ir, constant).insert_copy(constant, &mut Mapping::default());
        ir.set_attr(copy, "device", target.as_str());
        ir.replace_uses_if(value, ir.result(copy)?, |ir, used| device(ir, used.op) == Some(target));
    }
    (!targets.is_empty() && ir.is_unused(constant)).then(|| ir.erase(constant))
}

fn select_default_branch(ir: &mut Ir, op: Op) -> Option<()> {
    let index = ir.result(op).filter(|&index| ir.is_used(index))?;
    let selects = |used: &tfmill_ir::Use| {
        used.index() == 0 && matches!(ir.name(used.op), "tf.Case" | "tf.CaseRegion")
    };
    tfmill_ir::require!(ir.uses(index).iter().all(selects));
    let named = i32::try_from(ir.attr(op, "device_names")?.as_array()?.len()).ok()?;
    let default = Builder::before(ir, op).constant_in("arith", Tensor::scalar(named));
    substitute(ir, index, default, "tf.Cast");
    ir.erase(op);
    Some(())
}
