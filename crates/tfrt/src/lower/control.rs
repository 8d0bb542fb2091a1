//! Calls, branches, loops and batches, which the runtime runs by itself.

use super::kernel;
use super::ops::{Lowered, Lowering};
use crate::syntax::Kind::{Bool, Chain, Handle, Index, Tensor};
use tfmill_ir::{Attr, Builder, Ir, Op, OpState, Position, Result, Type, Value};
use tfmill_tf_flow::calls::symbol;

const PREDICATE: &str = "tfrt_fallback_async.predicate";

impl Lowering<'_> {
    pub fn control_flow(
        &self,
        ir: &mut Ir,
        op: Op,
        functions: &[Op],
        inputs: &[Value],
    ) -> Result<Lowered> {
        let symbols: Vec<Attr> = functions.iter().map(|&function| symbol(ir, function)).collect();
        if ir.is(op, "tf.BatchFunction") {
            let batch = OpState::of("tfrt_fallback_async.batch_function", inputs);
            let batch = batch.attrs(kernel::attributes(ir, op)?).attr("f", symbols[0].clone());
            let batch = batch.attr("device", crate::device(ir, op));
            return Ok(self.emit_for(ir, op, batch, false, Tensor));
        }
        let chain = self.chain_for(ir, op);
        let choosing = |name, choice| OpState::of(name, &[&[choice, chain], &inputs[1..]].concat());
        let state = match ir.name(op) {
            "tf.If" => {
                choosing("tfrt.cond", self.emit_one(ir, OpState::of(PREDICATE, &inputs[..1]), Bool))
                    .attr("a_true_fn", symbols[0].clone())
                    .attr("b_false_fn", symbols[1].clone())
            }
            "tf.Case" => {
                let convert = "tfrt_fallback_async.fallback_tensor_to_corert_tensorhandle";
                let handle =
                    OpState::of(convert, &inputs[..1]).attr("device", crate::DEFAULT_DEVICE);
                let handle = self.emit_one(ir, handle, Handle);
                let index = self.emit_one(
                    ir,
                    OpState::of("corert.tensorhandle_to_int32", &[handle]),
                    Index,
                );
                choosing("tfrt.case", index).attr("branches", symbols)
            }
            "tf.While" => {
                self.repeat(ir, op, functions[0], functions[1], &[&[chain], inputs].concat())
            }
            _ => call(symbols[0].clone(), &[&[chain], inputs].concat()),
        };
        Ok(self.emit_for(ir, op, state, true, Tensor))
    }

    /// The runtime's loop has one function, which does a step and then tests the condition.
    fn repeat(&self, ir: &mut Ir, op: Op, condition: Op, body: Op, inputs: &[Value]) -> OpState {
        let types = ir.types(inputs);
        let stated =
            ir.get::<i64>(op, "parallel_iterations").filter(|_| self.context.parallel_loops);
        let at_once = stated.unwrap_or(1).max(1);
        let test = self.helper(ir, condition, "tfrt_predicate", &types, |b, condition, args| {
            let answer = results(b, call(condition, args), &[Chain.ty(), Tensor.ty()]);
            vec![answer[0], b.emit_as(Bool.ty(), OpState::of(PREDICATE, &answer[1..]))]
        });
        let step =
            self.helper(ir, body, &format!("tfrt_body_{at_once}"), &types, |b, body, args| {
                let next = results(b, call(body, args), &types);
                let answer = results(b, call(test.clone(), &next), &[Chain.ty(), Bool.ty()]);
                [&answer[..1], &next[1..], &answer[1..]].concat()
            });
        let first = self.emit(ir, call(test, inputs), &[Chain, Bool]);
        let repeat = OpState::of("tfrt.while", &[&[first[1], first[0]], &inputs[1..]].concat());
        repeat.attr("body_fn", step).attr("parallel_iterations", at_once)
    }

    /// The function `wrapped/suffix`. Unless an earlier loop has made it, `fill` does.
    fn helper(
        &self,
        ir: &mut Ir,
        wrapped: Op,
        suffix: &str,
        inputs: &[Type],
        fill: impl FnOnce(&mut Builder, Attr, &[Value]) -> Vec<Value>,
    ) -> Attr {
        let name = format!("{}/{suffix}", ir.symbol_name(wrapped).unwrap_or_default());
        if let Some(made) = ir.lookup(wrapped, &name) {
            return symbol(ir, made);
        }
        let function = ir.new_function(&name, inputs, &[], ir.loc(wrapped).clone());
        ir.set_public(function, true);
        ir.add_symbol(wrapped, function);
        ir.place(function, Position::After(self.function));
        if let Some(body) = ir.body(function) {
            let (args, callee) = (ir.args(body).to_vec(), symbol(ir, wrapped));
            let b = &mut Builder::at_end(ir, body);
            let returned = fill(b, callee, &args);
            b.build(OpState::of("tfrt.return", &returned).results(&[]));
        }
        ir.sync_signature(function);
        symbol(ir, function)
    }
}

fn call(callee: Attr, inputs: &[Value]) -> OpState {
    OpState::of("tfrt.call", inputs).attr("callee", callee)
}

fn results(b: &mut Builder, state: OpState, types: &[Type]) -> Vec<Value> {
    let op = b.build(state.results(types));
    b.results(op).to_vec()
}
