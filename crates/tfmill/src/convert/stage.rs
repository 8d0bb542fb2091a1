//! What a stage of a conversion is, and running the list of them.

use super::plan::Plan;
use super::report::Journal;
use super::{ConvertOptions, Summary, quantize, stages};
use crate::{Error, Module, PrintOptions, RunOptions, job};
use tfmill_rewrite::Pipeline;

pub(super) struct Stage {
    name: &'static str,
    work: Work,
    pub applies: fn(&Plan) -> bool,
    is_lenient: bool,
    is_retried: bool,
}

enum Work {
    Passes(fn(&Plan) -> Pipeline),
    /// Measures or decides. It edits the module only by running passes.
    Step(fn(&mut Conversion) -> Result<(), Error>),
}

pub(super) const fn passes(name: &'static str, passes: fn(&Plan) -> Pipeline) -> Stage {
    Stage::new(name, Work::Passes(passes))
}

pub(super) const fn step(
    name: &'static str,
    step: fn(&mut Conversion) -> Result<(), Error>,
) -> Stage {
    Stage::new(name, Work::Step(step))
}

impl Stage {
    const fn new(name: &'static str, work: Work) -> Stage {
        Stage { name, work, applies: |_| true, is_lenient: false, is_retried: false }
    }

    pub const fn when(self, applies: fn(&Plan) -> bool) -> Stage {
        Stage { applies, ..self }
    }

    /// On the way from `tf` ops to LiteRT's, runs even after an earlier stage has failed.
    pub const fn lenient(self) -> Stage {
        Stage { is_lenient: true, ..self }
    }

    /// Runs again for each further choice of widths.
    pub const fn retried(self) -> Stage {
        Stage { is_retried: true, ..self }
    }

    pub fn pipeline(&self, plan: &Plan) -> Pipeline {
        match self.work {
            Work::Passes(passes) if self.is_lenient && plan.lowers() => {
                passes(plan).despite_failure()
            }
            Work::Passes(passes) => passes(plan),
            Work::Step(_) => Pipeline::default(),
        }
    }
}

impl Plan<'_> {
    /// The passes of all stages. Unless the plan quantizes, they are the whole conversion.
    pub(crate) fn passes(&self) -> Pipeline {
        self.passes_of(|_| true)
    }

    /// From a choice of widths that has been applied to the module that is written.
    pub(super) fn retried_passes(&self) -> Pipeline {
        self.passes_of(|stage| stage.is_retried)
    }

    fn passes_of(&self, is_wanted: fn(&Stage) -> bool) -> Pipeline {
        let pipelines = stages::of(self).filter(|it| is_wanted(it)).map(|it| it.pipeline(self));
        pipelines.fold(Pipeline::default(), Pipeline::followed_by)
    }
}

/// A conversion under way.
pub(super) struct Conversion<'a> {
    pub plan: &'a Plan<'a>,
    /// What the plan was made from, for proposing other flags.
    pub options: &'a ConvertOptions,
    pub module: Module,
    pub summary: Summary,
    pub journal: Journal<'a>,
    pub quantizer: quantize::State,
}

impl Conversion<'_> {
    pub fn run_stages(&mut self) -> Result<(), Error> {
        // Stages of passes that follow each other run as one pipeline, so that a lenient one can
        // go on where another has failed.
        let (plan, mut waiting) = (self.plan, Pipeline::default());
        for stage in stages::of(plan) {
            waiting = waiting.followed_by(stage.pipeline(plan));
            if let Work::Step(step) = stage.work {
                self.run(std::mem::take(&mut waiting))?;
                job::enter(job::Stage::Converting(stage.name))?;
                step(self)?;
            }
        }
        self.run(waiting)
    }

    /// Runs passes where the user can follow them.
    pub fn run(&mut self, passes: Pipeline) -> Result<(), Error> {
        let options = RunOptions {
            verify_each: cfg!(debug_assertions),
            print_after: self.options.print_ir_after.clone(),
            print: PrintOptions { elide_constants_above: Some(64), ..PrintOptions::default() },
        };
        self.summary.add(self.journal.run(&mut self.module, passes, &options)?);
        Ok(())
    }
}
