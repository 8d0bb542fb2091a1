//! Spreading the device of each resource to the ops and functions that pass its handle on.

use super::{argument_device, device};
use crate::analysis::{Aliases, Passthrough, ResourceId};
use crate::calls::{CallOrder, CallSite};
use crate::support::resources;
use rustc_hash::FxHashMap;
use tfmill_ir::{Ir, Op, Result, Value, ensure};
use tfmill_rewrite::Pass;

pub static RESOURCE_DEVICE_INFERENCE: Pass = Pass::on_module(
    "tf-resource-device-inference",
    "Puts the Identity ops and arguments that pass a resource on that resource's device",
    |ir, module, _| {
        let passthrough = Passthrough::of_module(ir, module);
        for function in CallOrder::of(ir, module).callees_first.into_iter().rev() {
            let aliases = Aliases::new(ir, function, &passthrough);
            let mut homes = Homes { aliases, devices: FxHashMap::default() };
            for arg in resources(ir, ir.function_args(function)) {
                homes.note(arg, argument_device(ir, function, ir.position(arg)))?;
            }
            for op in ir.descendants(function) {
                homes.visit(ir, op).map_err(|error| error.or_at(ir, op))?;
            }
        }
        Ok(())
    },
);

/// The devices of one function's resources.
struct Homes {
    aliases: Aliases,
    devices: FxHashMap<ResourceId, String>,
}

impl Homes {
    fn note(&mut self, handle: Value, device: Option<&str>) -> Result {
        let Some((ids, device)) = self.aliases.resources(handle).zip(device) else { return Ok(()) };
        ids.into_iter()
            .try_for_each(|id| same(self.devices.entry(id).or_insert(device.into()), device))
    }

    /// The device of all that `handle` may refer to.
    fn of(&self, handle: Value) -> Option<&str> {
        let mut devices =
            self.aliases.resources(handle)?.into_iter().map(|id| self.devices.get(&id));
        let first = devices.next()??;
        devices.all(|other| other == Some(first)).then_some(first)
    }

    fn visit(&mut self, ir: &mut Ir, op: Op) -> Result {
        match (ir.name(op), ir.result(op)) {
            ("tf.VarHandleOp", Some(handle)) => self.note(handle, device(ir, op))?,
            ("tf.Identity", Some(handle)) if let Some(home) = self.of(handle) => {
                ir.set_attr(op, "device", home);
            }
            _ => {}
        }
        let Some(site) = CallSite::of(ir, op) else { return Ok(()) };
        for (index, input) in site.inputs(ir).to_vec().into_iter().enumerate() {
            let Some(home) = self.of(input) else { continue };
            for &function in &site.functions {
                same(argument_device(ir, function, index).unwrap_or(home), home)?;
                let attrs = ir.arg_attrs(function, index).clone().with("tf.device", home);
                ir.set_arg_attrs(function, index, attrs);
            }
        }
        Ok(())
    }
}

fn same(known: &str, device: &str) -> Result {
    ensure!(known == device, "puts a resource on '{device}' that is also on '{known}'");
    Ok(())
}
