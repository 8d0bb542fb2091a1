//! Passes: named transformations of a module.

use crate::{Greedy, Options, PassOption, Pipeline, Rule};
use std::collections::BTreeMap;
use std::sync::Arc;
use tfmill_ir::{Diagnostic, Ir, Name, Op, Result, Traits};

type Body<O> = fn(&mut Ir, Op, &mut Run<O>) -> Result;

enum Kind<O> {
    OnModule(Body<O>),
    OnFunctions(Body<O>),
    OnAnyOp(Body<O>),
    Rules(&'static [&'static [Rule]]),
    Pipeline(fn(&O) -> Pipeline),
}

/// A named transformation with options of the type `O`. `name` is its flag in `tfmill opt`.
pub struct Pass<O = ()> {
    pub name: Name,
    pub summary: &'static str,
    kind: Kind<O>,
}

impl<O> Pass<O> {
    pub const fn on_module(name: Name, summary: &'static str, body: Body<O>) -> Self {
        Pass { name, summary, kind: Kind::OnModule(body) }
    }

    /// Runs on each function that has a body.
    pub const fn on_functions(name: Name, summary: &'static str, body: Body<O>) -> Self {
        Pass { name, summary, kind: Kind::OnFunctions(body) }
    }

    /// Runs on the module, or on whatever op the pipeline nests it under.
    pub const fn on_any_op(name: Name, summary: &'static str, body: Body<O>) -> Self {
        Pass { name, summary, kind: Kind::OnAnyOp(body) }
    }

    /// Applies the rules with [`crate::Greedy::new`].
    pub const fn rules(
        name: Name,
        summary: &'static str,
        rules: &'static [&'static [Rule]],
    ) -> Self {
        Pass { name, summary, kind: Kind::Rules(rules) }
    }

    /// Stands for a list of other passes.
    pub const fn pipeline(name: Name, summary: &'static str, build: fn(&O) -> Pipeline) -> Self {
        Pass { name, summary, kind: Kind::Pipeline(build) }
    }
}

/// A pass as lists hold it, whatever the type of its options.
pub trait AnyPass: Sync {
    fn name(&self) -> Name;
    fn summary(&self) -> &'static str;
    fn options(&self) -> Vec<PassOption>;
    /// The pass with the named options parsed from text, and the others at their defaults.
    fn configure(&'static self, settings: &[(&str, &str)]) -> Result<Arc<dyn Runnable>, String>;
    fn with_defaults(&'static self) -> Arc<dyn Runnable>;
}

impl<O: Options> AnyPass for Pass<O> {
    fn name(&self) -> Name {
        self.name
    }

    fn summary(&self) -> &'static str {
        self.summary
    }

    fn options(&self) -> Vec<PassOption> {
        O::describe()
    }

    fn configure(&'static self, settings: &[(&str, &str)]) -> Result<Arc<dyn Runnable>, String> {
        let mut options = O::default();
        for &(name, text) in settings {
            match options.set(name, text) {
                Some(Ok(())) => {}
                Some(Err(why)) => {
                    return Err(format!("cannot take '{text}' for the option '{name}': {why}"));
                }
                None => {
                    let known: Vec<String> = O::describe().into_iter().map(|it| it.name).collect();
                    let known = if known.is_empty() { "none".into() } else { known.join(", ") };
                    let pass = self.name;
                    return Err(format!(
                        "the pass '{pass}' has no option '{name}'; it has {known}"
                    ));
                }
            }
        }
        Ok(Arc::new(Configured { pass: self, options }))
    }

    fn with_defaults(&'static self) -> Arc<dyn Runnable> {
        Arc::new(Configured { pass: self, options: O::default() })
    }
}

/// A pass and a value for each of its options.
pub trait Runnable: Send + Sync {
    fn pass(&self) -> &'static dyn AnyPass;
    /// The passes that this one stands for, if it does no work itself.
    fn expansion(&self) -> Option<Pipeline>;
    /// Runs on each of `anchors`, or on the functions in them.
    fn run(&self, ir: &mut Ir, anchors: Vec<Op>) -> Reports;
}

pub(crate) struct Configured<O: 'static> {
    pub pass: &'static Pass<O>,
    pub options: O,
}

impl<O: Options> Runnable for Configured<O> {
    fn pass(&self) -> &'static dyn AnyPass {
        self.pass
    }

    fn expansion(&self) -> Option<Pipeline> {
        match self.pass.kind {
            Kind::Pipeline(build) => Some(build(&self.options)),
            _ => None,
        }
    }

    fn run(&self, ir: &mut Ir, anchors: Vec<Op>) -> Reports {
        let targets = match self.pass.kind {
            Kind::OnFunctions(_) => functions_with_bodies(ir, anchors),
            _ => anchors,
        };
        let mut run = Run { options: self.options.clone(), reports: Reports::default() };
        for target in targets {
            if let Err(error) = apply(ir, self.pass, target, &mut run) {
                run.report(error.or_at(ir, target));
            }
        }
        run.reports
    }
}

fn functions_with_bodies(ir: &Ir, anchors: Vec<Op>) -> Vec<Op> {
    let functions = |op| if ir.has(op, Traits::FUNCTION) { vec![op] } else { ir.functions(op) };
    anchors.into_iter().flat_map(functions).filter(|&it| ir.body(it).is_some()).collect()
}

fn apply<O>(ir: &mut Ir, pass: &Pass<O>, target: Op, run: &mut Run<O>) -> Result {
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

/// What a running pass reads its options from, and reports to.
#[derive(Default)]
pub struct Run<O = ()> {
    pub options: O,
    reports: Reports,
}

/// What a pass had to say.
#[derive(Default)]
pub struct Reports {
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(crate) printed: Vec<String>,
    pub(crate) notes: Vec<String>,
    pub(crate) counters: BTreeMap<String, usize>,
}

impl<O> Run<O> {
    /// Notes a diagnostic and lets the pass go on. After an error, no further pass runs.
    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.reports.diagnostics.push(diagnostic);
    }

    /// Leaves a report for the user, which `opt` prints after the module.
    pub fn print(&mut self, text: String) {
        self.reports.printed.push(text);
    }

    /// Tells of a choice that was made for the user, in the summary of a conversion.
    pub fn note(&mut self, text: impl Into<String>) {
        self.reports.notes.push(text.into());
    }

    /// Adds to a statistic that `-mlir-pass-statistics` prints.
    pub fn count(&mut self, what: &str, amount: usize) {
        *self.reports.counters.entry(what.to_string()).or_default() += amount;
    }
}
