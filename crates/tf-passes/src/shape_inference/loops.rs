//! The types of the state of `While` and `WhileRegion`.

use tfmill_ir::{Block, Ir, Op, Type, Value, require};

use super::{Inference, MOST_ROUNDS, join, refined};

/// The entry blocks of the condition and of the body of a loop in either form.
pub fn loop_blocks(ir: &Ir, op: Op) -> Option<[Block; 2]> {
    let block = |index, attr| ir.region_body(op, index).or_else(|| ir.body(ir.resolve(op, attr)?));
    let blocks = [block(0, "cond")?, block(1, "body")?];
    let count = ir.operands(op).len();
    require!(
        blocks.iter().all(|&block| ir.args(block).len() == count) && ir.results(op).len() == count
    );
    let handed_on = ir.yielded(blocks[0]).get(1..).unwrap_or_default();
    (handed_on.is_empty() || handed_on == ir.args(blocks[0])).then_some(blocks)
}

impl Inference<'_> {
    pub(super) fn visit_loop(&mut self, op: Op) {
        let Some([condition, body]) = loop_blocks(self.ir, op) else { return self.sweep(op) };
        let (initial, results) = (self.ir.operands(op).to_vec(), self.ir.results(op).to_vec());
        // With `shape_invariant`, the results already state all that the shapes keep.
        let stated = self.ir.flag(op, "shape_invariant");
        let first_guess = |(&initial, &result): (&Value, &Value)| {
            let ty = self.ir.ty(initial);
            if stated { join(ty, self.ir.ty(result).with_element(ty.element())) } else { ty }
        };
        let guess = initial.iter().zip(&results).map(first_guess).collect();
        let state = self.find_state(op, body, guess);
        self.visit_part(op, condition, &state);
        for (result, ty) in results.into_iter().zip(state) {
            self.refine(result, if stated { Type::unranked(ty.element()) } else { ty });
        }
    }

    /// Widens a guess at the types of the state until the body keeps to it.
    fn find_state(&mut self, op: Op, body: Block, mut guess: Vec<Type>) -> Vec<Type> {
        let (mark, declared) = (self.facts.changes(), self.ir.types(self.ir.args(body)));
        let trusted = |types: Vec<Type>| -> Vec<Type> {
            declared.iter().zip(types).map(|(&it, ty)| refined(it, ty)).collect()
        };
        for _ in 0..if self.visits > 0 { MOST_ROUNDS } else { 0 } {
            guess = trusted(guess);
            let Some(next) =
                self.visit_part(op, body, &guess).filter(|next| next.len() == guess.len())
            else {
                break;
            };
            let widened = trusted(
                guess.iter().zip(next).map(|(&ty, next)| join(ty, self.ir.ty(next))).collect(),
            );
            if widened == guess {
                return guess;
            }
            self.facts.undo(self.ir, mark);
            guess = widened;
        }
        self.facts.undo(self.ir, mark);
        self.visit_part(op, body, &declared);
        declared
    }

    /// Visits the condition or the body with a state of these types, and returns what it yields.
    fn visit_part(&mut self, op: Op, block: Block, state: &[Type]) -> Option<Vec<Value>> {
        let narrow = |this: &mut Self, args: &[Value]| {
            for (index, (&arg, &ty)) in args.iter().zip(state).enumerate() {
                this.refine(arg, ty);
                if this.is_invariant(op, index) {
                    this.facts.copy(this.ir, this.ir.operands(op)[index], arg);
                }
            }
        };
        let owner = self.ir.block_owner(block)?;
        if owner == op {
            let args = self.ir.args(block).to_vec();
            narrow(self, &args);
            self.settle(&self.ir.ops(block).collect::<Vec<_>>());
            return Some(self.ir.yielded(block).to_vec());
        }
        let is_own = self.all_callers(owner) == [op];
        self.enter(owner, |this, args| narrow(this, if is_own { args } else { &[] }));
        Some(self.returned(owner))
    }

    /// Whether the body hands a part of the state on as it got it.
    fn is_invariant(&self, op: Op, index: usize) -> bool {
        let ir = &*self.ir;
        let body = ir.region_body(op, 1).or_else(|| ir.body(ir.resolve(op, "body")?));
        body.is_some_and(|body| {
            let source = |&value: &Value| ir.operand(ir.defined_by(value, "tf.Identity")?, 0);
            let mut sources =
                std::iter::successors(ir.yielded(body).get(index).copied(), source).take(64);
            ir.last(body).is_some_and(|last| ir.successors(last).is_empty())
                && sources.any(|it| ir.args(body).get(index) == Some(&it))
        })
    }
}
