//! Whoever is to load the file: a target, a runtime of some age, or both.

use crate::{TARGETS, Target};
use tfmill_ir::{Diagnostic, Ir, Op, Result, bail};
use tfmill_rewrite::{Options, PassOption};
use tfmill_tfl::{Release, check_integer_limits, required_version};

pub const TARGET: PassOption = PassOption::new("target", "", "micro, edgetpu or gpu");
pub const RUNTIME: PassOption =
    PassOption::new("max-runtime-version", "", "The oldest runtime that is to load the file");

pub struct Consumer {
    pub target: Option<&'static Target>,
    runtime: Option<Release>,
}

impl Consumer {
    pub fn of(options: &Options) -> Result<Consumer> {
        let (name, version) = (options.text(TARGET.name), options.text(RUNTIME.name));
        let target = TARGETS.iter().copied().find(|target| target.name == name);
        if target.is_none() && !name.is_empty() {
            bail!("knows no target '{name}'");
        }
        let numbers: Option<Vec<u32>> = version.split('.').map(|it| it.parse().ok()).collect();
        let runtime = match numbers.as_deref() {
            _ if version.is_empty() => None,
            Some(&[major, minor]) => Some([major, minor, 0]),
            Some(&[major, minor, patch]) => Some([major, minor, patch]),
            _ => bail!("cannot take '{version}' for a runtime version"),
        };
        Ok(Consumer { target, runtime })
    }

    /// The first runtime that can load `op`, if that is too recent.
    pub fn newer_runtime(&self, ir: &Ir, op: Op) -> Option<Release> {
        let (_, needed) = required_version(ir, op)?;
        (needed > self.runtime?).then_some(needed)
    }

    /// Why the integer kernel of `op` would abort or go wrong, if a runtime has been promised.
    pub fn integer_fault(&self, ir: &Ir, op: Op) -> Option<Diagnostic> {
        self.runtime.and_then(|_| check_integer_limits(ir, op).err())
    }

    pub fn takes(&self, ir: &Ir, op: Op, is_to_be_quantized: bool) -> bool {
        self.newer_runtime(ir, op).is_none()
            && self.integer_fault(ir, op).is_none()
            && self.target.is_none_or(|it| it.obstacle(ir, op, is_to_be_quantized).is_none())
    }
}
