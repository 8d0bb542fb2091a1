//! Passes and their options.

use crate::{Pipeline, Rule};
use std::collections::BTreeMap;
use std::str::FromStr;
use tfmill_ir::{Diagnostic, Ir, Name, Op, Result};

type Body = fn(&mut Ir, Op, &mut Run) -> Result;

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    OnModule(Body),
    OnFunctions(Body),
    OnAnyOp(Body),
    Rules(&'static [&'static [Rule]]),
    Pipeline(fn(&Options) -> Result<Pipeline>),
}

/// A named transformation. `name` is its flag in `tfmill opt`.
pub struct Pass {
    pub name: Name,
    pub summary: &'static str,
    pub options: &'static [PassOption],
    pub(crate) kind: Kind,
}

impl Pass {
    const fn new(name: Name, summary: &'static str, kind: Kind) -> Pass {
        Pass { name, summary, options: &[], kind }
    }

    pub const fn on_module(name: Name, summary: &'static str, body: Body) -> Pass {
        Pass::new(name, summary, Kind::OnModule(body))
    }

    /// Runs on each function that has a body.
    pub const fn on_functions(name: Name, summary: &'static str, body: Body) -> Pass {
        Pass::new(name, summary, Kind::OnFunctions(body))
    }

    /// Runs on the module, or on whatever op the pipeline nests it under.
    pub const fn on_any_op(name: Name, summary: &'static str, body: Body) -> Pass {
        Pass::new(name, summary, Kind::OnAnyOp(body))
    }

    /// Applies the rules with [`crate::Greedy::new`].
    pub const fn rules(
        name: Name,
        summary: &'static str,
        rules: &'static [&'static [Rule]],
    ) -> Pass {
        Pass::new(name, summary, Kind::Rules(rules))
    }

    /// Stands for a list of other passes.
    pub const fn pipeline(
        name: Name,
        summary: &'static str,
        build: fn(&Options) -> Result<Pipeline>,
    ) -> Pass {
        Pass::new(name, summary, Kind::Pipeline(build))
    }

    #[must_use]
    pub const fn options(mut self, options: &'static [PassOption]) -> Pass {
        self.options = options;
        self
    }
}

pub struct PassOption {
    pub name: Name,
    pub default: &'static str,
    pub help: &'static str,
}

impl PassOption {
    pub const fn new(name: Name, default: &'static str, help: &'static str) -> PassOption {
        PassOption { name, default, help }
    }
}

/// A value for each option of one pass.
#[derive(Clone, Default)]
pub struct Options(pub(crate) BTreeMap<Name, String>);

impl Options {
    pub(crate) fn defaults(pass: &Pass) -> Options {
        Options(
            pass.options.iter().map(|option| (option.name, option.default.to_string())).collect(),
        )
    }

    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// The entries between commas.
    pub fn list(&self, name: &str) -> Vec<&str> {
        self.text(name).split(',').filter(|entry| !entry.is_empty()).collect()
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        match self.text(name) {
            "1" | "True" => Ok(true),
            "0" | "False" => Ok(false),
            _ => self.parse(name),
        }
    }

    pub fn parse<T: FromStr>(&self, name: &str) -> Result<T> {
        let text = self.text(name);
        text.parse().map_err(|_| format!("cannot take '{text}' for the option '{name}'").into())
    }
}

/// What a running pass reads its options from, and reports to.
#[derive(Default)]
pub struct Run {
    pub options: Options,
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(crate) printed: Vec<String>,
    pub(crate) counters: BTreeMap<String, usize>,
}

impl Run {
    /// Notes a diagnostic and lets the pass go on. After an error, no further pass runs.
    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    /// Leaves a report for the user, which `opt` prints after the module.
    pub fn print(&mut self, text: String) {
        self.printed.push(text);
    }

    /// Adds to a statistic that `-mlir-pass-statistics` prints.
    pub fn count(&mut self, what: &str, amount: usize) {
        *self.counters.entry(what.to_string()).or_default() += amount;
    }
}
