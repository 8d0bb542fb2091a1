//! Device names, and the devices that a module lists.

use std::fmt;
use tfmill_ir::{Attr, Ir, Op, Result};

/// `/job:worker/replica:0/task:1/device:TPU:2`, of which any part may be left out.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Device {
    pub job: Option<String>,
    pub replica: Option<u32>,
    pub task: Option<u32>,
    pub kind: Option<String>,
    pub id: Option<u32>,
}

impl Device {
    pub fn parse(name: &str) -> Option<Device> {
        let mut device = Device::default();
        let number =
            |text: &str| if text == "*" { Some(None) } else { text.parse().ok().map(Some) };
        for part in name.split('/').filter(|part| !part.is_empty()) {
            match part.split_once(':')? {
                ("job", job) => device.job = Some(job.into()),
                ("replica", replica) => device.replica = number(replica)?,
                ("task", task) => device.task = number(task)?,
                ("device", rest) => {
                    let (kind, id) = rest.split_once(':').unwrap_or((rest, "*"));
                    (device.kind, device.id) = (Some(kind.into()), number(id)?);
                }
                (kind, id) => (device.kind, device.id) = (Some(kind.to_uppercase()), number(id)?),
            }
        }
        Some(device)
    }

    pub fn is(&self, kind: &str) -> bool {
        self.kind.as_deref() == Some(kind)
    }

    /// The name without the device itself.
    pub fn task_name(&self) -> Device {
        Device { kind: None, id: None, ..self.clone() }
    }

    /// The first CPU of the same task.
    pub fn host(&self) -> Device {
        Device { kind: Some("CPU".into()), id: Some(0), ..self.clone() }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.job.iter().try_for_each(|job| write!(out, "/job:{job}"))?;
        self.replica.iter().try_for_each(|replica| write!(out, "/replica:{replica}"))?;
        self.task.iter().try_for_each(|task| write!(out, "/task:{task}"))?;
        self.kind.iter().try_for_each(|kind| write!(out, "/device:{kind}"))?;
        self.id.iter().try_for_each(|id| write!(out, ":{id}"))
    }
}

/// Whether `name` is that of a device of this kind.
pub(crate) fn is_kind(name: &str, kind: &str) -> bool {
    Device::parse(name).is_some_and(|device| device.is(kind))
}

/// The `tf.devices` of the module around `op`.
pub(crate) fn available(ir: &Ir, op: Op) -> Result<Vec<Device>> {
    let module = ir.symbol_table(op);
    let names: Option<Vec<&str>> = match ir.attr(module, "tf.devices") {
        None => Some(Vec::new()),
        Some(Attr::Dict(devices)) => Some(devices.iter().map(|(name, _)| name).collect()),
        Some(list) => list.as_array().and_then(|list| list.iter().map(Attr::as_str).collect()),
    };
    let names = names.ok_or_else(|| ir.error(module, "needs device names in 'tf.devices'"))?;
    let parse = |name| {
        let device = Device::parse(name).filter(|device| device.kind.is_some());
        device.ok_or_else(|| ir.error(module, format!("has the malformed device name '{name}'")))
    };
    names.into_iter().map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::Device;

    #[test]
    fn names_round_trip_or_are_refused() {
        for name in ["/job:a/replica:0/task:1/device:TPU:2", "/device:CPU", "/job:a", ""] {
            assert_eq!(Device::parse(name).unwrap().to_string(), name);
        }
        assert_eq!(Device::parse("/cpu:0").unwrap().to_string(), "/device:CPU:0");
        for name in ["tpu0", "/task:x", "/device:TPU:-1"] {
            assert!(Device::parse(name).is_none(), "{name}");
        }
    }
}
