//! Lists of passes, and running them.

use crate::pass::Configured;
use crate::{AnyPass, Options, Pass, Runnable};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tfmill_ir::{Diagnostic, Ir, Name, Op, Result, Severity, verify};

#[derive(Clone)]
pub(crate) struct Step {
    pub pass: Arc<dyn Runnable>,
    /// The names of the nested ops to descend through, from the module.
    pub anchors: Vec<Name>,
    /// A test of the module, and how many steps from this one on are skipped if it fails.
    pub guard: Option<(Condition, usize)>,
    pub survives_failure: bool,
}

type Condition = fn(&Ir) -> bool;

impl Step {
    pub fn new(pass: Arc<dyn Runnable>, anchors: Vec<Name>) -> Step {
        Step { pass, anchors, guard: None, survives_failure: false }
    }
}

#[derive(Clone, Default)]
#[must_use]
pub struct Pipeline(pub(crate) Vec<Step>);

impl Pipeline {
    pub fn of(passes: &[&'static dyn AnyPass]) -> Pipeline {
        Pipeline::default().then(passes)
    }

    pub fn then(mut self, passes: &[&'static dyn AnyPass]) -> Pipeline {
        self.0.extend(passes.iter().map(|pass| Step::new(pass.with_defaults(), Vec::new())));
        self
    }

    /// Appends a pass, with its options as `set` changes them from their defaults.
    pub fn then_with<O: Options>(
        mut self,
        pass: &'static Pass<O>,
        set: impl FnOnce(&mut O),
    ) -> Pipeline {
        let mut options = O::default();
        set(&mut options);
        self.0.push(Step::new(Arc::new(Configured { pass, options }), Vec::new()));
        self
    }

    pub fn then_if(self, condition: bool, passes: &[&'static dyn AnyPass]) -> Pipeline {
        if condition { self.then(passes) } else { self }
    }

    /// Skips all of these passes unless `condition` holds when their turn comes.
    pub fn only_if(mut self, condition: Condition) -> Pipeline {
        let count = self.0.len();
        self.0.iter_mut().take(1).for_each(|first| first.guard = Some((condition, count)));
        self
    }

    /// Runs these passes also after one has failed, for the sake of what else they report.
    pub fn despite_failure(mut self) -> Pipeline {
        self.0.iter_mut().for_each(|step| step.survives_failure = true);
        self
    }

    pub fn followed_by(mut self, other: Pipeline) -> Pipeline {
        self.0.extend(other.0);
        self
    }

    /// Appends `inner`, to be run on each op called `anchor` in the module.
    pub fn then_within(self, anchor: Name, mut inner: Pipeline) -> Pipeline {
        inner.0.iter_mut().for_each(|step| step.anchors.insert(0, anchor));
        self.followed_by(inner)
    }

    /// Each pass as a pipeline of its own, with its options and without its condition.
    pub fn steps(&self) -> impl Iterator<Item = Pipeline> {
        self.0.iter().map(|step| Pipeline(vec![Step { guard: None, ..step.clone() }]))
    }

    /// The passes that would run, with those that stand for others expanded too.
    pub fn passes(&self) -> Vec<&'static dyn AnyPass> {
        let expand = |step: &Step| match step.pass.expansion() {
            Some(inner) => inner.passes(),
            None => vec![step.pass.pass()],
        };
        self.0.iter().flat_map(expand).collect()
    }
}

type Observer<'a> = &'a mut dyn FnMut(Name, &Ir);

/// Runs pipelines and keeps what they report.
#[derive(Default)]
pub struct Runner<'a> {
    pub verify_each: bool,
    /// Called before each pass, which fails without running if this does.
    pub gate: Option<fn(Name) -> Result>,
    /// Called after each pass.
    pub observer: Option<Observer<'a>>,
    pub diagnostics: Vec<Diagnostic>,
    pub timings: Vec<(Name, Duration)>,
    pub printed: Vec<String>,
    pub notes: Vec<String>,
    /// By pass, then by what was counted.
    pub statistics: BTreeMap<(Name, String), usize>,
}

impl Runner<'_> {
    /// Returns whether all passes succeeded. If not, `diagnostics` has the errors.
    #[must_use]
    pub fn run(&mut self, ir: &mut Ir, pipeline: &Pipeline) -> bool {
        let (verify_each, mut is_sound, mut resume) = (self.verify_each, true, 0);
        for (index, step) in pipeline.0.iter().enumerate() {
            if index < resume || !(is_sound || step.survives_failure) {
                continue;
            }
            match step.guard {
                Some((condition, count)) if !condition(ir) => resume = index + count,
                _ => is_sound &= self.step(ir, step),
            }
            self.verify_each &= is_sound;
        }
        self.verify_each = verify_each;
        is_sound
    }

    fn step(&mut self, ir: &mut Ir, step: &Step) -> bool {
        if let Some(mut expansion) = step.pass.expansion() {
            for inner in &mut expansion.0 {
                inner.anchors.splice(..0, step.anchors.clone());
            }
            return self.run(ir, &expansion);
        }
        let name = step.pass.pass().name();
        if let Some(Err(error)) = self.gate.map(|gate| gate(name)) {
            self.diagnostics.push(error);
            return false;
        }
        let start = Instant::now();
        let reports = step.pass.run(ir, anchored(ir, &step.anchors));
        self.timings.push((name, start.elapsed()));
        self.printed.extend(reports.printed);
        self.notes.extend(reports.notes);
        for (what, amount) in reports.counters {
            *self.statistics.entry((name, what)).or_default() += amount;
        }
        let mut sound = reports.diagnostics.iter().all(|it| it.severity != Severity::Error);
        self.diagnostics.extend(reports.diagnostics);
        if let Some(observer) = &mut self.observer {
            observer(name, ir);
        }
        if sound && self.verify_each {
            for mut fault in verify(ir, ir.module()) {
                fault.message = format!("{} (after the pass {name})", fault.message);
                self.diagnostics.push(fault);
                sound = false;
            }
        }
        sound
    }
}

fn anchored(ir: &Ir, anchors: &[Name]) -> Vec<Op> {
    anchors.iter().fold(vec![ir.module()], |ops, anchor| {
        ops.iter().flat_map(|&op| ir.children(op)).filter(|&op| ir.is(op, anchor)).collect()
    })
}
