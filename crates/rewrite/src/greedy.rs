//! The greedy driver: folds and applies rules until nothing changes.
//!
//! It visits ops, and hoists and merges constants, in MLIR's order, since the names in printed IR
//! depend on that.

use crate::twins::Twins;
use crate::{Canonicalize, Census, Outcome, Pass, Rule, Sealed, fold, options, replace_op};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::hash::Hash;
use std::rc::Rc;
use tfmill_ir::{Block, Builder, Change, Ir, Name, Op, Position, Result, Traits, bail};

options! {
    pub struct CanonicalizeOptions {
        /// Visit ops from first to last
        top_down: bool = true,
        /// No effect: rules that loop are always an error
        test_convergence: bool = false,
    }
}

pub static CANONICALIZE: Pass<CanonicalizeOptions> = Pass::on_any_op(
    "canonicalize",
    "Folds constants, removes dead ops and applies each op's own simplifications",
    |ir, root, run| {
        Greedy { top_down: run.options.top_down, ..Greedy::canonical(&[]) }.run(ir, root)
    },
);

const MOST_SWEEPS: usize = 10;
/// No sound rule set comes near this many rewrites for each op of the input.
const MOST_REWRITES_PER_OP: usize = 200;

#[derive(Clone, Copy)]
pub struct Greedy<'a> {
    pub rules: &'a [&'a [Rule]],
    /// Visit producers before their users. MLIR does so only to canonicalize.
    pub top_down: bool,
    /// Also apply the rules that ops bring with them, after the listed ones.
    pub canonicalize: bool,
    pub fold: bool,
    /// Erase the ops that have neither uses nor effects.
    pub erase_dead: bool,
    /// Move constants to the start of their function, and merge equal ones.
    pub hoist_constants: bool,
    /// A replacement is dropped, and the next rule tried, unless this accepts each op made for it.
    pub is_legal: fn(&Ir, Op) -> bool,
}

impl<'a> Greedy<'a> {
    pub fn new(rules: &'a [&'a [Rule]]) -> Greedy<'a> {
        Greedy {
            rules,
            top_down: false,
            canonicalize: false,
            fold: true,
            erase_dead: true,
            hoist_constants: true,
            is_legal: |_, _| true,
        }
    }

    /// What `canonicalize` does, with more rules.
    pub fn canonical(rules: &'a [&'a [Rule]]) -> Greedy<'a> {
        Greedy { top_down: true, canonicalize: true, ..Greedy::new(rules) }
    }

    /// Only the rules, first op to last, leaving constants where they are.
    pub fn conversion(rules: &'a [&'a [Rule]]) -> Greedy<'a> {
        Greedy { top_down: true, fold: false, hoist_constants: false, ..Greedy::new(rules) }
    }

    /// Rewrites all that `root` holds.
    pub fn run(self, ir: &mut Ir, root: Op) -> Result {
        Census::offer(self.rules.iter().copied().flatten());
        let outer_journal = ir.swap_journal(None);
        let mut driver = Driver {
            config: self,
            root,
            rules_by_op: FxHashMap::default(),
            pending: Vec::new(),
            is_pending: FxHashSet::default(),
            recent: VecDeque::new(),
        };
        let mut outcome = Ok(true);
        for _ in 0..MOST_SWEEPS {
            if let Ok(true) = outcome {
                outcome = driver.sweep(ir);
            }
        }
        ir.swap_journal(outer_journal);
        outcome.map(drop)
    }
}

struct Driver<'a> {
    config: Greedy<'a>,
    root: Op,
    rules_by_op: FxHashMap<Name, Rc<[Rule]>>,
    pending: Vec<Op>,
    is_pending: FxHashSet<Op>,
    /// The last rules to fire, for naming the ones that loop.
    recent: VecDeque<Name>,
}

impl Driver<'_> {
    /// Visits every op, and again whatever a change touches. Returns whether anything changed.
    fn sweep(&mut self, ir: &mut Ir) -> Result<bool> {
        let top_down = self.config.top_down;
        let mut ops =
            if top_down { ir.descendants(self.root) } else { ir.descendants_post_order(self.root) };
        if self.config.hoist_constants {
            hoist_constants(ir, &mut ops);
        }
        if top_down {
            ops.reverse();
        }
        let mut budget = (ops.len() + 100) * MOST_REWRITES_PER_OP;
        self.is_pending.extend(&ops);
        self.pending = ops;
        let mut changed = false;
        let mut journal = Vec::new();
        while let Some(op) = self.pending.pop() {
            self.is_pending.remove(&op);
            let is_sealed = |parent| ir.def(parent).interface::<Sealed>().is_some();
            if ir.is_erased(op) || ir.parent(op).is_some_and(is_sealed) {
                continue;
            }
            ir.swap_journal(Some(journal));
            let rewritten = self.visit(ir, op);
            journal = ir.swap_journal(None).unwrap_or_default();
            if rewritten && !journal.is_empty() || ir.is_erased(op) {
                changed = true;
                journal.iter().for_each(|&change| self.revisit(ir, change));
                budget = budget.checked_sub(1).map_or_else(|| self.loop_error(), Ok)?;
            }
            journal.clear();
        }
        Ok(changed)
    }

    fn loop_error(&self) -> Result<usize> {
        let mut names = Vec::from(self.recent.clone());
        names.sort_unstable();
        names.dedup();
        bail!("is rewritten without end by {}; this is a bug in tfmill", names.join(", "))
    }

    fn visit(&mut self, ir: &mut Ir, op: Op) -> bool {
        if self.config.erase_dead && ir.is_dead(op) {
            ir.erase(op);
            return true;
        }
        let fired = if self.config.fold && fold(ir, op) {
            Some("folding")
        } else {
            self.rules_for(ir, op)
                .iter()
                .find(|rule| apply(ir, rule, op, self.config.is_legal))
                .map(|rule| rule.name)
        };
        if let Some(name) = fired {
            self.recent.push_front(name);
            self.recent.truncate(16);
        }
        fired.is_some()
    }

    fn rules_for(&mut self, ir: &Ir, op: Op) -> Rc<[Rule]> {
        let (config, def) = (self.config, ir.def(op));
        let select = || {
            let own =
                def.interface::<Canonicalize>().filter(|_| config.canonicalize).map(|own| own.0);
            let all = config.rules.iter().copied().chain(own).flatten();
            all.filter(|rule| rule.applies_to(def.name)).copied().collect()
        };
        self.rules_by_op.entry(def.name).or_insert_with(select).clone()
    }

    fn revisit(&mut self, ir: &Ir, change: Change) {
        let op = match change {
            Change::Inserted(op) | Change::Modified(op) => Some(op),
            // With at most one use left, its producer may now be dead or fusable.
            Change::Released(value) => ir.defining_op(value).filter(|_| ir.uses(value).len() <= 1),
        };
        let Some(op) = op.filter(|&op| ir.contains(self.root, op)) else { return };
        for op in ir.ancestors(op).take_while(|&op| op != self.root) {
            if self.is_pending.insert(op) {
                self.pending.push(op);
            }
        }
    }
}

pub(crate) fn apply(ir: &mut Ir, rule: &Rule, op: Op, is_legal: fn(&Ir, Op) -> bool) -> bool {
    let first_new = ir.op_capacity();
    let is_new = |op: &Op| op.index() >= first_new;
    match rule.attempt(&mut Builder::before(ir, op), op) {
        Some(Outcome::Edited) => return true,
        Some(Outcome::Replace(values))
            if values.len() == ir.results(op).len()
                && (values.is_empty() || values != ir.results(op)) =>
        {
            for (&value, ty) in values.iter().zip(ir.result_types(op)) {
                let made = ir
                    .defining_op(value)
                    .filter(is_new)
                    .is_some_and(|new| !ir.has(new, Traits::CONSTANT));
                if made && ir.element(value) == ty.element() && !ir.is_used(value) {
                    ir.set_type(value, ty);
                }
            }
            let earlier = std::iter::successors(ir.previous(op), |&op| ir.previous(op));
            if earlier.take_while(is_new).all(|made| is_legal(ir, made)) {
                replace_op(ir, op, &values);
                return true;
            }
        }
        _ => {}
    }
    while let Some(abandoned) = ir.previous(op).filter(is_new) {
        ir.erase(abandoned);
    }
    false
}

/// Merges equal constants, which leave `ops`, and moves each to the start of its function.
fn hoist_constants(ir: &mut Ir, ops: &mut Vec<Op>) {
    let mut known = Twins::default();
    let mut hoisted = FxHashSet::default();
    ops.retain(|&op| {
        let Some(home) = constant_home(ir, op) else { return true };
        if let Ok(first) = known.find_or_add(op, |op| identity(ir, op)) {
            let values = ir.results(first).to_vec();
            ir.replace(op, &values);
            return false;
        }
        if ir.block(op) != Some(home)
            || ir.previous(op).is_some_and(|previous| !hoisted.contains(&previous))
        {
            ir.place(op, Position::Start(home));
        }
        hoisted.insert(op)
    });
}

/// What two constants must share to be merged.
fn identity(ir: &Ir, op: Op) -> impl Eq + Hash {
    let matters =
        |&(name, _): &(Name, _)| ir.def(op).is_inherent(name) || is_placement(ir, op, name);
    let attrs: SmallVec<[_; 2]> = ir.attrs(op).iter().filter(matters).collect();
    (constant_home(ir, op), ir.name(op), ir.result_type(op), attrs)
}

/// Equal constants on different devices stay apart.
fn is_placement(ir: &Ir, op: Op, name: &str) -> bool {
    name == "device" && ir.str_attr(op, name).is_some_and(|device| !device.is_empty())
}

fn constant_home(ir: &Ir, op: Op) -> Option<Block> {
    tfmill_ir::require!(ir.has(op, Traits::CONSTANT) && ir.result(op).is_some());
    let stops = Traits::ISOLATED.and(Traits::KEEPS_CONSTANTS).and(Traits::UNKNOWN);
    let inside = ir
        .ancestors(op)
        .find(|&inner| ir.parent(inner).is_some_and(|outer| ir.has(outer, stops)))?;
    ir.entry(ir.block_region(ir.block(inside)?)?)
}
