//! Finds the rules that a conversion can apply, by asking its passes and the ops.

use super::notation::{self, Program};
use super::table;
use crate::convert::{Plan, stages::STAGES};
use crate::frontend::{FRONTENDS, MLIR, Source};
use crate::{ConvertOptions, Quantization, Rnn, Target, registry};
use std::collections::BTreeMap;
use std::fmt;
use tfmill_input::Input;
use tfmill_ir::{Name, Op};
use tfmill_rewrite::{Canonicalize, Census, Pipeline, Rule, Runner};

pub struct Known {
    pub rule: Rule,
    /// The ops that bring it with them, if it is no pass that lists it.
    pub owners: Vec<Name>,
}

impl Known {
    /// What rows call it.
    pub fn name(&self) -> &'static str {
        let name = self.rule.name;
        if name.starts_with('|') { "_" } else { name.rsplit(':').next().unwrap_or(name).trim() }
    }

    pub fn is_called(&self, word: &str) -> bool {
        let (folder, name) = word.rsplit_once('/').unwrap_or(("", word));
        name == self.name() && self.rule.file.contains(folder)
    }

    /// The program after the rule has been tried on each op from the last to the first, if it fired.
    pub fn apply(&self, program: &Program) -> Option<Program> {
        let original = &program.module.ir;
        let is_root = |&op: &Op| {
            let name = original.name(op);
            self.rule.applies_to(name) && (self.owners.is_empty() || self.owners.contains(&name))
        };
        let roots: Vec<_> =
            original.descendants(program.main).into_iter().filter(is_root).collect();
        tfmill_ir::require!(!roots.is_empty());
        let (mut copy, mut has_fired) = (program.clone(), false);
        let ir = &mut copy.module.ir;
        for op in roots.into_iter().rev() {
            has_fired |= !ir.is_erased(op) && self.rule.rewrite(ir, op);
        }
        has_fired.then(|| copy.without_dead_ops())
    }
}

impl fmt::Display for Known {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Rule { file, roots, .. } = self.rule;
        write!(f, "{} ({file}, on {})", self.name(), roots.first().unwrap_or(&"any op"))
    }
}

/// Some passes come to their rules only if a `tf` op is left, or once they have unrolled a loop.
const PROBE: &str = "Digamma(f[2]), while(0, {n i[]: less(n, 2)}, {n i[]: add(n, 1)})";

pub fn rules() -> Vec<Known> {
    let probe = notation::build(&table::tokens(PROBE)).expect("the probe is valid");
    let ((), census) = Census::of(|| {
        for pass in pipelines().iter().flat_map(Pipeline::steps) {
            // Most of them are meant for other programs, and may refuse this one.
            _ = Runner::default().run(&mut probe.module.ir.clone(), &pass);
        }
    });
    let listed =
        census.offered.iter().chain(tfmill_tf::canonicalize::LISTS.iter().copied().flatten());
    let mut owners: BTreeMap<Rule, Vec<Name>> = listed.map(|&rule| (rule, Vec::new())).collect();
    // No model that converts has ops of TensorFlow's runtime.
    let dialects = registry::DIALECTS.iter().filter(|dialect| !dialect.name.starts_with("tfrt"));
    for def in dialects.flat_map(|dialect| dialect.ops.concat()) {
        for &rule in def.interface::<Canonicalize>().map_or(&[][..], |own| own.0) {
            owners.entry(rule).or_default().push(def.name);
        }
    }
    owners.into_iter().map(|(rule, owners)| Known { rule, owners }).collect()
}

/// The passes of every front end, and of every stage whether it applies or not, under each option
/// that chooses among passes or rules.
fn pipelines() -> Vec<Pipeline> {
    let source = |frontend| Source {
        input: Input { path: "model".into(), content: Default::default() },
        frontend,
    };
    let settings: [fn(&mut ConvertOptions); 4] = [
        |it| (it.rnn, it.select_tf_ops, it.allow_custom_ops) = (Rnn::Fused, true, true),
        |it| (it.rnn, it.quantize) = (Rnn::Unrolled, Some(Quantization::Dynamic)),
        |it| (it.quantize, it.target) = (Some(Quantization::Int8), Some(Target::Micro)),
        |it| (it.quantize, it.integer_only) = (Some(Quantization::Int16x8), true),
    ];
    let mut pipelines: Vec<_> = FRONTENDS.iter().map(|&it| source(it).passes()).collect();
    let text = source(&MLIR);
    for set in settings {
        let mut options = ConvertOptions::default();
        set(&mut options);
        let plan = Plan::new(&text, &options).expect("the options go together");
        pipelines.extend(STAGES.iter().map(|stage| stage.pipeline(&plan)));
    }
    pipelines
}
