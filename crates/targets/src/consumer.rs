//! Whoever is to load the file: a target, a runtime of some age, or both.

use crate::{Floats, TARGETS, Target};
use tfmill_ir::{Diagnostic, Ir, Op};
use tfmill_rewrite::{OptionValue, options};
use tfmill_tfl::{Release, check_integer_limits, required_version};

options! {
    #[derive(Copy)]
    pub struct Consumer {
        /// micro, edgetpu or gpu
        target: Option<&'static Target> = None,
        /// The oldest runtime that is to load the file
        runtime as "max-runtime-version": Option<Runtime> = None,
    }
}

impl OptionValue for &'static Target {
    fn parse(text: &str) -> Result<Self, String> {
        let target = TARGETS.iter().copied().find(|target| target.name == text);
        target.ok_or_else(|| "there is no such target".into())
    }

    fn show(&self) -> String {
        self.name.into()
    }
}

#[derive(Clone, Copy)]
pub struct Runtime(pub Release);

impl OptionValue for Runtime {
    fn parse(text: &str) -> Result<Runtime, String> {
        let numbers: Option<Vec<u32>> = text.split('.').map(|it| it.parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[major, minor]) => Ok(Runtime([major, minor, 0])),
            Some(&[major, minor, patch]) => Ok(Runtime([major, minor, patch])),
            _ => Err("it takes a runtime version, such as 2.14".into()),
        }
    }

    fn show(&self) -> String {
        self.0.map(|number| number.to_string()).join(".")
    }
}

impl Consumer {
    /// The first runtime that can load `op`, if that is too recent.
    pub fn newer_runtime(&self, ir: &Ir, op: Op) -> Option<Release> {
        let (_, needed) = required_version(ir, op)?;
        (needed > self.runtime?.0).then_some(needed)
    }

    /// Why the integer kernel of `op` would abort or go wrong, if a runtime has been promised.
    pub fn integer_fault(&self, ir: &Ir, op: Op) -> Option<Diagnostic> {
        self.runtime.and_then(|_| check_integer_limits(ir, op).err())
    }

    pub fn takes(&self, ir: &Ir, op: Op, floats: Floats) -> bool {
        self.newer_runtime(ir, op).is_none()
            && self.integer_fault(ir, op).is_none()
            && self.target.is_none_or(|it| it.obstacle(ir, op, floats).is_none())
    }

    /// Whether an op that it takes is better written in another way.
    pub fn avoids(&self, ir: &Ir, op: Op, floats: Floats) -> bool {
        self.target.is_some_and(|target| (target.avoids)(ir, op, floats))
    }
}
