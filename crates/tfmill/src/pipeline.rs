//! Running passes.

use crate::job::{self, Stage};
use crate::{Diagnostic, Error, Module, PrintOptions, registry};
use std::io::Write;
use std::time::Duration;
use tfmill_ir::{Ir, Name, intern};
use tfmill_rewrite::{AnyPass, Runner};

/// A pass that a [`Pipeline`] can name.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PassInfo {
    /// Its name, which is also its flag in `tfmill opt`.
    pub name: &'static str,
    /// One line on what it does.
    pub summary: &'static str,
    /// What can be set in `name{option=value}`.
    pub options: Vec<PassOptionInfo>,
}

/// An option of a pass.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PassOptionInfo {
    /// Its name.
    pub name: &'static str,
    /// Its value unless set.
    pub default: &'static str,
    /// One line on what it does.
    pub help: &'static str,
}

/// Every pass, sorted by name, but for those that only TensorFlow's own tests run.
pub fn passes() -> Vec<PassInfo> {
    let describe = |pass: &dyn AnyPass| PassInfo {
        name: pass.name(),
        summary: pass.summary(),
        options: (pass.options().iter())
            .map(|option| PassOptionInfo {
                name: intern(&option.name),
                default: intern(&option.default),
                help: option.help,
            })
            .collect(),
    };
    registry::passes().into_iter().map(describe).collect()
}

/// A list of passes.
#[derive(Clone, Default)]
pub struct Pipeline(pub(crate) tfmill_rewrite::Pipeline);

impl Pipeline {
    /// Reads MLIR's notation, such as `inline,func.func(canonicalize{top-down=false})`.
    pub fn parse(text: &str) -> Result<Pipeline, Error> {
        tfmill_rewrite::parse_pipeline(&registry::nameable_passes(), text)
            .map(Pipeline)
            .map_err(Error::new)
    }

    /// These passes, then those of `next`.
    #[must_use]
    pub fn then(self, next: Pipeline) -> Pipeline {
        Pipeline(self.0.followed_by(next.0))
    }
}

/// How [`Module::run`] runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunOptions {
    /// Verify the module after each pass.
    pub verify_each: bool,
    /// Print the module to stderr after the passes with these names, or after `all`.
    pub print_after: Vec<String>,
    /// How to print it.
    pub print: PrintOptions,
}

impl Default for RunOptions {
    fn default() -> RunOptions {
        RunOptions { verify_each: true, print_after: Vec::new(), print: PrintOptions::default() }
    }
}

/// What a successful run has to tell.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Warnings and remarks.
    pub diagnostics: Vec<Diagnostic>,
    /// Each pass that ran, and how long it took.
    pub timings: Vec<(&'static str, Duration)>,
    /// What passes reported on the module as a whole, as text.
    pub printed: Vec<String>,
    /// The choices that passes made for the user, in words.
    pub notes: Vec<String>,
    /// A pass, what it counted, and the count.
    pub statistics: Vec<(&'static str, String, usize)>,
}

impl Module {
    /// Runs the passes in order. After an error the module is left as far as it got.
    pub fn run(&mut self, pipeline: &Pipeline, options: &RunOptions) -> Result<Report, Error> {
        job::contain("running passes", || self.run_passes(pipeline, options, &mut |_, _| {}))
    }

    /// `observe` sees the module after each pass.
    pub(crate) fn run_passes(
        &mut self,
        pipeline: &Pipeline,
        options: &RunOptions,
        observe: &mut dyn FnMut(Name, &Ir),
    ) -> Result<Report, Error> {
        let mut print = |pass: Name, ir: &Ir| {
            observe(pass, ir);
            if options.print_after.iter().any(|name| name == "all" || name == pass) {
                let text = options.print.print(ir);
                // A closed stderr is no reason to stop.
                let _ = writeln!(
                    std::io::stderr(),
                    "// -----// IR Dump After {pass} //----- //\n{text}"
                );
            }
        };
        let mut runner = Runner {
            verify_each: options.verify_each,
            gate: Some(|pass| {
                job::enter(Stage::Pass(pass)).map_err(|_| "cancelled".to_string().into())
            }),
            observer: Some(&mut print),
            ..Runner::default()
        };
        if !runner.run(&mut self.ir, &pipeline.0) {
            // A cancelled job says so once, not for each pass.
            job::enter(Stage::Doing("running passes"))?;
            return Err(Error::of(runner.diagnostics));
        }
        Ok(Report {
            diagnostics: Diagnostic::all(runner.diagnostics),
            timings: runner.timings,
            printed: runner.printed,
            notes: runner.notes,
            statistics: runner
                .statistics
                .into_iter()
                .map(|((pass, what), count)| (pass, what, count))
                .collect(),
        })
    }
}
