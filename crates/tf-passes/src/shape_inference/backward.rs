//! Types that follow from how a value is used: the items of lists, and the contents of variables.

use rustc_hash::FxHashSet;
use tfmill_ir::{Op, Traits, Type, Use, Value, require};

use super::calls::call_parts;
use super::loops::loop_blocks;
use super::{Inference, join};

impl Inference<'_> {
    pub(super) fn learn_from_users(&mut self, op: Op, name: &str) {
        let Some(result) = self.ir.result(op) else { return };
        let held: fn(&Self, Op) -> Option<Type> = match name {
            "tf.TensorListReserve" | "tf.EmptyTensorList" | "tf.TensorListFromTensor" => {
                Self::items
            }
            "tf.VarHandleOp" => Self::contents,
            "tf.Restore" | "tf.RestoreV2" => return self.refine_restored(op),
            "tf_executor.NextIteration.Source" => return self.refine_next_iteration(op, result),
            _ => return,
        };
        let ty = self.ir.ty(result);
        let (Some(name), &[declared]) = (ty.dialect_name(), ty.params()) else { return };
        if let Some(held) = Some(op).filter(|_| !declared.is_static()).and_then(|op| held(self, op))
        {
            self.refine(
                result,
                ty.with_element(Type::dialect(name, &[held.with_element(declared.element())])),
            );
            self.unsettled |= !held.is_static();
        }
    }

    fn refine_next_iteration(&mut self, source: Op, result: Value) {
        let sink = self.ir.results(source).get(1).and_then(|&token| self.ir.single_user(token));
        if let Some(next) = sink.and_then(|sink| self.ir.operand(sink, 1)) {
            self.refine(result, self.ir.ty(next));
            self.unsettled = true;
        }
    }

    /// A restored tensor has the shape of the variable that it is assigned to.
    fn refine_restored(&mut self, restore: Op) {
        for result in self.ir.results(restore).to_vec() {
            let ir = &*self.ir;
            let onward = |&op: &Op| {
                ir.single_user(
                    ir.result(op).filter(|_| matches!(ir.name(op), "tf.Cast" | "tf.Identity"))?,
                )
            };
            let last = std::iter::successors(ir.single_user(result), onward).take(64).last();
            let variable = last
                .filter(|&op| ir.is(op, "tf.AssignVariableOp"))
                .and_then(|op| ir.operand(op, 0));
            if let Some(&[held]) = variable.map(|variable| ir.ty(variable).params()) {
                self.refine(result, held);
            }
        }
    }

    /// What all the values assigned to a variable have in common, or else all those read from it.
    fn contents(&self, handle: Op) -> Option<Type> {
        let ir = &*self.ir;
        let handles = ir.find_all(ir.symbol_table(handle), "tf.VarHandleOp").into_iter();
        let aliases = handles
            .filter(|&other| ir.attr(other, "shared_name") == ir.attr(handle, "shared_name"));
        let (mut assigned, mut read) = (Vec::new(), Vec::new());
        for user in aliases.flat_map(|alias| ir.results(alias)).flat_map(|&alias| ir.users(alias)) {
            match ir.name(user) {
                "tf.AssignVariableOp" => assigned.push(ir.ty(ir.operand(user, 1)?)),
                "tf.ReadVariableOp" => read.push(ir.result_type(user)?),
                _ => return None,
            }
        }
        if assigned.is_empty() { read } else { assigned }.into_iter().reduce(join)
    }

    /// What all the items that a new list ever gets have in common, if every user is understood.
    fn items(&self, creation: Op) -> Option<Type> {
        let ir = &*self.ir;
        let item_of = |stacked: Value| {
            Type::shaped(ir.shape(stacked).and_then(|shape| shape.get(1..)), ir.element(stacked))
        };
        let mut items = Vec::from_iter(
            ir.operand(creation, 0)
                .filter(|_| ir.is(creation, "tf.TensorListFromTensor"))
                .map(item_of),
        );
        let mut pending = ir.results(creation).to_vec();
        let mut seen = FxHashSet::default();
        while let Some(list) = pending.pop() {
            for &used in ir.uses(list) {
                match ir.name(used.op) {
                    "tf.TensorListSetItem" => items.push(ir.ty(ir.operand(used.op, 2)?)),
                    "tf.TensorListPushBack" => items.push(ir.ty(ir.operand(used.op, 1)?)),
                    "tf.TensorListScatterIntoExistingList" => {
                        items.push(item_of(ir.operand(used.op, 1)?))
                    }
                    _ => {}
                }
                pending.extend(
                    self.continuations(used)?.into_iter().filter(|&next| seen.insert(next)),
                );
            }
        }
        items.into_iter().reduce(join)
    }

    /// The values as which a list lives on after this use.
    fn continuations(&self, used: Use) -> Option<Vec<Value>> {
        let (ir, op, index) = (&*self.ir, used.op, used.index());
        match ir.name(op) {
            "tf.TensorListGetItem"
            | "tf.TensorListStack"
            | "tf.TensorListGather"
            | "tf.TensorListLength"
            | "tf.TensorListElementShape"
            | "tf.TensorListConcat"
            | "tf.TensorListConcatV2" => Some(Vec::new()),
            "tf.TensorListSetItem"
            | "tf.TensorListPushBack"
            | "tf.TensorListScatterIntoExistingList"
            | "tf.TensorListResize"
            | "tf.TensorListPopBack" => Some(vec![ir.result(op).filter(|_| index == 0)?]),
            "tf.Identity" | "tf.IdentityN" | "tf.StopGradient" | "tf.Cast" | "tf.While"
            | "tf.WhileRegion" => self.outcomes(op, index),
            _ if ir.has(op, Traits::TERMINATOR) => {
                let parent = ir.parent(op).filter(|_| ir.successors(op).is_empty())?;
                if ir.has(parent, Traits::FUNCTION) {
                    let callers = self.mentions.get(&parent).into_iter().flatten();
                    return Some(
                        callers
                            .map(|&caller| self.outcomes(caller, index))
                            .collect::<Option<Vec<_>>>()?
                            .concat(),
                    );
                }
                let is_condition =
                    ir.is(parent, "tf.WhileRegion") && ir.block(op) == ir.body(parent);
                require!(!matches!(
                    ir.name(parent),
                    "tf_device.parallel_execute" | "tf_device.replicate"
                ));
                self.outcomes(parent, index.checked_sub(usize::from(is_condition))?)
            }
            _ => {
                let (callees, _) = call_parts(ir, op)?;
                let index =
                    index.checked_sub(usize::from(matches!(ir.name(op), "tf.If" | "tf.Case")))?;
                callees
                    .into_iter()
                    .map(|callee| ir.function_args(callee).get(index).copied())
                    .collect()
            }
        }
    }

    /// A result of `op` and, for a loop, the same part of the state in the next round.
    fn outcomes(&self, op: Op, index: usize) -> Option<Vec<Value>> {
        let mut values = vec![*self.ir.results(op).get(index)?];
        if matches!(self.ir.name(op), "tf.While" | "tf.WhileRegion") {
            values.extend(loop_blocks(self.ir, op)?.map(|block| self.ir.args(block)[index]));
        }
        Some(values)
    }
}
