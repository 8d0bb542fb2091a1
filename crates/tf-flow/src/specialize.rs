//! Changing the signatures of functions for one caller, without harm to the others.

use crate::calls::{CallSite, Flow, copy_function, mentioned_functions};
use rustc_hash::FxHashMap;
use tfmill_ir::{Block, Ir, Op, Result};

/// Deeper than any model's calls, and shallow enough for the stack.
const MOST_NESTED_CALLS: usize = 200;
/// Calls that nest can double a program at each level.
pub(crate) const MOST_OPS: usize = 8_000_000;

pub(crate) struct Specializer {
    suffix: &'static str,
    mentions: FxHashMap<Op, usize>,
}

impl Specializer {
    /// `suffix` ends the names of the copies.
    pub(crate) fn new(ir: &Ir, module: Op, suffix: &'static str) -> Specializer {
        let mut specializer = Specializer { suffix, mentions: FxHashMap::default() };
        specializer.count(ir, module);
        specializer
    }

    fn count(&mut self, ir: &Ir, root: Op) {
        for function in mentioned_functions(ir, root) {
            *self.mentions.entry(function).or_default() += 1;
        }
    }

    pub(crate) fn is_mentioned(&self, function: Op) -> bool {
        self.mentions.get(&function).is_some_and(|&count| count > 0)
    }

    /// Makes `site`, which is `depth` calls deep, the only user of its functions. Returns their
    /// bodies. As in TensorFlow, a branch or a loop owns its functions even if they are public.
    pub(crate) fn claim(
        &mut self,
        ir: &mut Ir,
        site: &mut CallSite,
        depth: usize,
    ) -> Result<Vec<Block>> {
        if depth > MOST_NESTED_CALLS || ir.op_capacity() > MOST_OPS {
            return Err(ir.error(site.op, "is recursive, or leads to too many calls"));
        }
        let mut functions = site.functions.clone();
        for function in &mut functions {
            let mentions = self.mentions.entry(*function).or_insert(1);
            if *mentions > 1 || (site.flow == Flow::Call && ir.is_public(*function)) {
                *mentions -= 1;
                let name =
                    format!("{}_{}", ir.symbol_name(*function).unwrap_or_default(), self.suffix);
                *function = copy_function(ir, *function, &name);
                self.count(ir, *function);
            }
        }
        site.retarget(ir, functions);
        let body = |&function: &Op| only_block(ir, function);
        let bodies: Option<_> = site.functions.iter().map(body).collect();
        bodies
            .ok_or_else(|| ir.error(site.op, "needs functions of one block that ends in a return"))
    }
}

/// The body of a function that is one block, and returns.
pub(crate) fn only_block(ir: &Ir, function: Op) -> Option<Block> {
    let &[body] = ir.blocks(*ir.regions(function).first()?) else { return None };
    ir.is(ir.last(body)?, "func.return").then_some(body)
}
