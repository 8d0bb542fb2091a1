//! Lists of passes, and running them.

use crate::pass::Kind;
use crate::{Greedy, Options, Pass, Run};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use tfmill_ir::{Diagnostic, Ir, Name, Op, Result, Severity, Traits, verify};

#[derive(Clone)]
pub(crate) struct Step {
    pub pass: &'static Pass,
    pub options: Options,
    /// The names of the nested ops to descend through, from the module.
    pub anchors: Vec<Name>,
    /// A test of the module, and how many steps from this one on are skipped if it fails.
    pub guard: Option<(Condition, usize)>,
    pub survives_failure: bool,
}

type Condition = fn(&Ir) -> bool;

impl Step {
    pub fn new(pass: &'static Pass, options: Options, anchors: Vec<Name>) -> Step {
        Step { pass, options, anchors, guard: None, survives_failure: false }
    }
}

#[derive(Clone, Default)]
#[must_use]
pub struct Pipeline(pub(crate) Vec<Step>);

impl Pipeline {
    pub fn of(passes: &[&'static Pass]) -> Pipeline {
        Pipeline::default().then(passes)
    }

    pub fn then(self, passes: &[&'static Pass]) -> Pipeline {
        passes.iter().fold(self, |pipeline, pass| pipeline.then_with(pass, &[]))
    }

    /// Appends a pass with some of its options set.
    pub fn then_with(mut self, pass: &'static Pass, set: &[(Name, &str)]) -> Pipeline {
        let mut options = Options::defaults(pass);
        for (name, value) in set {
            let default = options.0.insert(name, value.to_string());
            debug_assert!(default.is_some(), "{} has no option {name}", pass.name);
        }
        self.0.push(Step::new(pass, options, Vec::new()));
        self
    }

    pub fn then_if(self, condition: bool, passes: &[&'static Pass]) -> Pipeline {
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

    /// The passes that would run, with those that stand for others expanded too.
    pub fn passes(&self) -> Vec<&'static Pass> {
        let expand = |step: &Step| match step.pass.kind {
            Kind::Pipeline(build) => build(&step.options).unwrap_or_default().passes(),
            _ => vec![step.pass],
        };
        self.0.iter().flat_map(expand).collect()
    }
}

type Observer<'a> = &'a mut dyn FnMut(&Pass, &Ir);

/// Runs pipelines and keeps what they report.
#[derive(Default)]
pub struct Runner<'a> {
    pub verify_each: bool,
    /// Called before each pass, which fails without running if this does.
    pub gate: Option<fn(&Pass) -> Result>,
    /// Called after each pass.
    pub observer: Option<Observer<'a>>,
    pub diagnostics: Vec<Diagnostic>,
    pub timings: Vec<(Name, Duration)>,
    pub printed: Vec<String>,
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
        if let Kind::Pipeline(build) = step.pass.kind {
            let built = build(&step.options).map_err(|error| self.diagnostics.push(error));
            return built.is_ok_and(|mut inner| {
                inner
                    .0
                    .iter_mut()
                    .for_each(|inner| drop(inner.anchors.splice(..0, step.anchors.clone())));
                self.run(ir, &inner)
            });
        }
        if let Some(Err(error)) = self.gate.map(|gate| gate(step.pass)) {
            self.diagnostics.push(error);
            return false;
        }
        let start = Instant::now();
        let mut run = Run { options: step.options.clone(), ..Run::default() };
        for target in targets(ir, step) {
            if let Err(error) = apply(ir, step.pass, target, &mut run) {
                run.report(error.or_at(ir, target));
            }
        }
        self.timings.push((step.pass.name, start.elapsed()));
        self.printed.extend(run.printed);
        for (what, amount) in run.counters {
            *self.statistics.entry((step.pass.name, what)).or_default() += amount;
        }
        let mut sound =
            run.diagnostics.iter().all(|diagnostic| diagnostic.severity != Severity::Error);
        self.diagnostics.extend(run.diagnostics);
        if let Some(observer) = &mut self.observer {
            observer(step.pass, ir);
        }
        if sound && self.verify_each {
            for mut fault in verify(ir, ir.module()) {
                fault.message = format!("{} (after the pass {})", fault.message, step.pass.name);
                self.diagnostics.push(fault);
                sound = false;
            }
        }
        sound
    }
}

fn targets(ir: &Ir, step: &Step) -> Vec<Op> {
    let anchored = step.anchors.iter().fold(vec![ir.module()], |ops, anchor| {
        ops.iter().flat_map(|&op| ir.children(op)).filter(|&op| ir.is(op, anchor)).collect()
    });
    if !matches!(step.pass.kind, Kind::OnFunctions(_)) {
        return anchored;
    }
    let functions = |op| if ir.has(op, Traits::FUNCTION) { vec![op] } else { ir.functions(op) };
    anchored
        .into_iter()
        .flat_map(functions)
        .filter(|&function| ir.body(function).is_some())
        .collect()
}

fn apply(ir: &mut Ir, pass: &Pass, target: Op, run: &mut Run) -> Result {
    match pass.kind {
        _ if ir.is_erased(target) => Ok(()),
        Kind::OnModule(_) if !ir.has(target, Traits::SYMBOL_TABLE) => {
            Err(format!("is no module, which the pass {} needs", pass.name).into())
        }
        Kind::OnModule(body) | Kind::OnFunctions(body) | Kind::OnAnyOp(body) => {
            body(ir, target, run)
        }
        Kind::Rules(rules) => Greedy::new(rules).run(ir, target),
        Kind::Pipeline(_) => Ok(()),
    }
}
