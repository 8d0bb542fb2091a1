//! `tfl-fit-target`: rewrites the ops that the consumer lacks into ones that it has.
//!
//! This is a search, depth first. A rule builds its form of an op beside the op, and each op of that
//! form is settled in the same way. If one of them cannot be, the form is erased and the next rule is
//! tried. So an op is replaced only by ops that all run, and one without such a form stays as it is.

use crate::{forms, pixels};
use tfmill_ir::{Builder, Ir, Name, Op, OpState, Result, View};
use tfmill_rewrite::{Census, Outcome, Pass, Rule, Run, Sealed, fold, options};
use tfmill_targets::{Consumer, Floats, Runtime, Target, is_operator};
use tfmill_tfl::{Reshape, Yield, check_runtime};

options! {
    pub struct FitOptions {
        /// micro, edgetpu or gpu
        target: Option<&'static Target> = None,
        /// The oldest runtime that is to load the file
        runtime as "max-runtime-version": Option<Runtime> = None,
        /// Count floats as the integers that they will be
        before_quantization: bool = false,
    }
}

pub static FIT: Pass<FitOptions> = Pass::on_functions(
    "tfl-fit-target",
    "Rewrites the ops that a target or an older runtime lacks into ones that it has",
    fit,
);

fn fit(ir: &mut Ir, function: Op, run: &mut Run<FitOptions>) -> Result {
    let FitOptions { target, runtime, before_quantization } = run.options;
    let floats = if before_quantization { Floats::ToBeQuantized } else { Floats::Stay };
    Census::offer(forms(floats));
    let consumer = Consumer { target, runtime };
    let mut fitter = Fitter { consumer, floats, applying: Vec::new() };
    pixels::dequantize(ir, function, |ir, cast| !consumer.takes(ir, cast, Floats::Stay));
    // Users come first, so that a rule may swallow the ops before its own.
    for op in ir.descendants(function).into_iter().rev() {
        let is_sealed = |parent| ir.def(parent).interface::<Sealed>().is_some();
        if !ir.is_erased(op) && !ir.parent(op).is_some_and(is_sealed) {
            fitter.settle(ir, op);
        }
    }
    Ok(())
}

struct Fitter {
    consumer: Consumer,
    floats: Floats,
    /// No rule is applied to what it has made itself, so the search ends.
    applying: Vec<Name>,
}

impl Fitter {
    /// Whether `op` is, or has now become, something that the consumer runs.
    fn settle(&mut self, ir: &mut Ir, op: Op) -> bool {
        if ir.is_dead(op) {
            ir.erase(op);
            return true;
        }
        let is_new = !self.applying.is_empty();
        // A reshape between two rewritten ops merges with the next, whatever its own rank.
        if !is_operator(ir, op) || (is_new && ir.is(op, Reshape::NAME)) {
            return true;
        }
        let is_taken =
            self.consumer.takes(ir, op, self.floats) && (!is_new || check_runtime(ir, op).is_ok());
        let name = ir.name(op);
        if is_taken && !self.consumer.avoids(ir, op, self.floats) {
            return true;
        }
        let mut rules =
            forms(self.floats).filter(|rule| rule.roots.is_empty() || rule.roots.contains(&name));
        rules.any(|rule| self.attempt(ir, op, rule)) || is_taken
    }

    /// Replaces `op` by what the rule makes, if all of that can be settled in turn.
    fn attempt(&mut self, ir: &mut Ir, op: Op, rule: &Rule) -> bool {
        if self.applying.contains(&rule.name) {
            return false;
        }
        let first_new = ir.op_capacity();
        let made = |ir: &Ir| -> Vec<Op> {
            let earlier = std::iter::successors(ir.previous(op), |&op| ir.previous(op));
            earlier.take_while(|made| made.index() >= first_new).collect()
        };
        if let Some(Outcome::Replace(values)) = rule.attempt(&mut Builder::before(ir, op), op)
            && ir.types(&values) == ir.result_types(op)
        {
            // It follows the replacement through further rewrites.
            let keeper =
                Builder::before(ir, op).build(OpState::of(Yield::NAME, &values).results(&[]));
            made(ir).into_iter().rev().for_each(|new| _ = fold(ir, new));
            self.applying.push(rule.name);
            let fits = made(ir).into_iter().all(|new| new == keeper || self.settle(ir, new));
            self.applying.pop();
            if fits {
                let values = ir.operands(keeper).to_vec();
                ir.erase(keeper);
                ir.replace(op, &values);
                return true;
            }
        }
        made(ir).into_iter().for_each(|abandoned| ir.erase(abandoned));
        false
    }
}
