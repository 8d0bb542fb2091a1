//! Lowering the body of one function, op by op, into a new block.

use super::{Context, Gpu, kernel, native_call};
use crate::cost::Costs;
use crate::effects::{Limited, follows_flow};
use crate::syntax::Kind::{self, Chain, Handle, Handler, Tensor};
use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{
    Attr, Block, Builder, Bytes, DType, Effect, Ir, Loc, Mapping, Name, Op, OpState, Position,
    Result, Scalar, Value,
};
use tfmill_tf_files::proto::{TensorProto, TensorShape};
use tfmill_tf_files::{Message, tensor_proto};
use tfmill_tf_flow::analysis::EffectOrder;
use tfmill_tf_flow::support::is_stateless;

const GET_RESOURCE: Name = "tf._TfrtGetResource";

pub(super) struct Lowering<'a> {
    pub function: Op,
    old: Block,
    body: Block,
    order: &'a EffectOrder,
    pub context: &'a mut Context,
    costs: Costs,
    values: Mapping,
    /// For each op that has been lowered with a chain, the one that it gives.
    chains: FxHashMap<Op, Value>,
    /// The chains of the branches and loops that only the function's end waits for.
    loose_chains: Vec<Value>,
    loc: Loc,
}

/// What stands for an op: its chain, if it has one, and its results.
pub(super) type Lowered = (Option<Value>, Vec<Value>);

impl<'a> Lowering<'a> {
    pub fn new(
        ir: &Ir,
        function: Op,
        old: Block,
        body: Block,
        order: &'a EffectOrder,
        context: &'a mut Context,
    ) -> Self {
        let mut values = Mapping::default();
        values.insert_all(ir.args(old), &ir.args(body)[1..]);
        Lowering {
            function,
            old,
            body,
            order,
            context,
            costs: Costs::of(ir, function),
            values,
            chains: FxHashMap::default(),
            loose_chains: Vec::new(),
            loc: Loc::Unknown,
        }
    }

    pub fn run(mut self, ir: &mut Ir) -> Result {
        for op in ir.ops(self.old).collect::<Vec<_>>() {
            self.loc = ir.loc(op).clone();
            let inputs: Vec<Value> =
                ir.operands(op).iter().map(|&value| self.values.get(value)).collect();
            if ir.is(op, "func.return") {
                let mut last: Vec<Op> =
                    ir.ops(self.old).filter(|op| self.chains.contains_key(op)).collect();
                last.retain(|&op| {
                    !self.order.successors(op).iter().any(|later| self.chains.contains_key(later))
                        || ir.is(op, GET_RESOURCE)
                });
                let chain = self.merge(ir, &self.loose_chains, &last);
                self.emit(ir, OpState::of("tfrt.return", &[vec![chain], inputs].concat()), &[]);
                continue;
            }
            let (chain, results) = self.lower(ir, op, &inputs)?;
            match self.needs_chain(ir, op) {
                true => self.chains.extend(chain.map(|chain| (op, chain))),
                false => self.loose_chains.extend(chain),
            }
            self.values.insert_all(ir.results(op), &results);
        }
        Ok(())
    }

    pub fn emit(&self, ir: &mut Ir, state: OpState, kinds: &[Kind]) -> Vec<Value> {
        let b = &mut Builder::new(ir, Position::End(self.body));
        b.loc = self.loc.clone();
        let op = b.build(state.results(&kinds.iter().map(|kind| kind.ty()).collect::<Vec<_>>()));
        b.results(op).to_vec()
    }

    pub fn emit_one(&self, ir: &mut Ir, state: OpState, kind: Kind) -> Value {
        self.emit(ir, state, &[kind])[0]
    }

    /// Emits an op that gives a chain if `is_ordered`, and then a `kind` for each result of `op`.
    pub fn emit_for(
        &self,
        ir: &mut Ir,
        op: Op,
        state: OpState,
        is_ordered: bool,
        kind: Kind,
    ) -> Lowered {
        let kinds =
            [vec![Chain; usize::from(is_ordered)], vec![kind; ir.results(op).len()]].concat();
        let mut results = self.emit(ir, state, &kinds);
        (is_ordered.then(|| results.remove(0)), results)
    }

    /// One chain for `others` and those of `ops`, or the function's own if there are no ops.
    fn merge(&self, ir: &mut Ir, others: &[Value], ops: &[Op]) -> Value {
        let own: Vec<Value> = ops.iter().filter_map(|op| self.chains.get(op).copied()).collect();
        match [others, if own.is_empty() { &ir.args(self.body)[..1] } else { &own }].concat()[..] {
            [chain] => chain,
            ref chains => self.emit_one(ir, OpState::of("tfrt.merge.chains", chains), Chain),
        }
    }

    /// Whether the order of `op` matters, and is not settled by the values that it takes.
    fn needs_chain(&self, ir: &Ir, op: Op) -> bool {
        let only_arrays = self.context.only_arrays.as_ref();
        let by_flow =
            |it: &Limited| follows_flow(ir, op) || (ir.is(op, "tf.While") && it.covers(ir, op));
        let is_stateless_branch =
            matches!(ir.name(op), "tf.If" | "tf.Case") && is_stateless(ir, op);
        !only_arrays.is_some_and(by_flow) && !is_stateless_branch
    }

    /// The chain that `op` waits for. Hoisted values are there from the start.
    pub fn chain_for(&self, ir: &mut Ir, op: Op) -> Value {
        let (mut earlier, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending = Vec::from_iter(self.needs_chain(ir, op).then_some(op));
        while let Some(later) = pending.pop() {
            for &other in self.order.predecessors(later).iter().filter(|&&it| seen.insert(it)) {
                if self.chains.contains_key(&other) { &mut earlier } else { &mut pending }
                    .push(other);
            }
        }
        earlier.retain(|&other| !ir.is(other, GET_RESOURCE));
        self.merge(ir, &[], &earlier)
    }

    fn lower(&mut self, ir: &mut Ir, op: Op, inputs: &[Value]) -> Result<Lowered> {
        let device = crate::device(ir, op).to_string();
        let is_on_host = crate::is_on(&device, "CPU");
        let placed = |ir: &Ir, name, kept: &str| {
            OpState::new(name)
                .attrs(ir.attrs(op).filtered(|name| name == kept))
                .attr("device", device.as_str())
        };
        if let Some(functions) = native_call(ir, op, &self.context.library) {
            return self.control_flow(ir, op, &functions, inputs);
        }
        Ok(match ir.name(op) {
            _ if ir.dialect_name(op) != "tf" || !ir.regions(op).is_empty() => {
                return Err(ir.error(op, "has no form in the runtime"));
            }
            "tf.Const" if is_on_host => (None, vec![self.constant(ir, op)?]),
            GET_RESOURCE => {
                let mut get = placed(ir, "tfrt_fallback_async.get_resource", "indices");
                get.operands.push(self.emit_one(ir, OpState::new("tfrt.new.chain"), Chain));
                self.emit_for(ir, op, get, true, Tensor)
            }
            "tf._TfrtSetResource" => {
                let mut set = placed(ir, "tfrt_fallback_async.set_resource", "index");
                set.operands = [&[self.chain_for(ir, op)], inputs].concat();
                self.emit_for(ir, op, set, true, Tensor)
            }
            "tf.XlaLaunch" if !is_on_host && self.context.gpu != Gpu::ByHandler => {
                self.launch_on_gpu(ir, op, inputs)?
            }
            _ if is_on_host || crate::is_on(&device, "TPU") => self.execute(ir, op, inputs)?,
            _ => self.dispatch(ir, op, inputs, &device)?,
        })
    }

    fn constant(&self, ir: &mut Ir, op: Op) -> Result<Value> {
        let value = ir.attr(op, "value").cloned().unwrap_or(Attr::Unit);
        let tensor = value.as_tensor().cloned().or_else(|| tfmill_tf_io::from_proto_attr(&value));
        let tensor = tensor.ok_or_else(|| ir.error(op, "has a value that cannot be read"))?;
        let state = if tensor.dtype() == DType::String && tensor.len() <= usize::from(u16::MAX) {
            let text = |each| if let Scalar::String(text) = each { text } else { Bytes::new() };
            let state = OpState::new("tfrt_fallback_async.const_string_tensor")
                .attr("shape", tensor.dims());
            state.attr("value", tensor.iter().map(text).collect::<Vec<_>>())
        } else if value.as_tensor().is_some()
            && value.ty().is_some_and(|ty| ty.dialect_name().is_none())
        {
            OpState::new("tfrt_fallback_async.const_dense_tensor").attr("value", value)
        } else {
            // A quantized tensor was read as the integers that it holds.
            let proto = match ir.result_type(op).and_then(tfmill_tf::data_type::to_number) {
                Some(dtype) if tensor.dtype() != DType::String => {
                    let shape = TensorShape::new(Some(&tensor.dims()));
                    TensorProto { dtype, shape, content: tensor.bytes(), ..TensorProto::default() }
                }
                _ => tensor_proto::encode(&tensor),
            };
            let proto = Bytes::from(proto.encode_to_vec());
            OpState::new("tfrt_fallback_async.const_tensor_proto").attr("tensor_proto", proto)
        };
        Ok(self.emit_one(ir, state, Tensor))
    }

    /// Runs TensorFlow's own kernel.
    fn execute(&mut self, ir: &mut Ir, op: Op, inputs: &[Value]) -> Result<Lowered> {
        let attrs = kernel::describe(ir, op)?
            .with("device", crate::device(ir, op))
            .with("op_key", self.context.kernels.len());
        self.context.kernels.push(attrs.clone().with("num_args", inputs.len()));
        let is_ordered = ir.effect(op) != Effect::None && self.needs_chain(ir, op);
        let state = match is_ordered {
            true => OpState::of(
                "tfrt_fallback_async.executeop.seq",
                &[&[self.chain_for(ir, op)], inputs].concat(),
            ),
            false => OpState::of("tfrt_fallback_async.executeop", inputs),
        };
        let state = state.attrs(attrs).attr("_tfrt_cost", self.costs.of_op(ir, op));
        Ok(self.emit_for(ir, op, state, is_ordered, Tensor))
    }

    /// Runs `op` through its device's handler, which takes and gives handles.
    fn dispatch(&self, ir: &mut Ir, op: Op, inputs: &[Value], device: &str) -> Result<Lowered> {
        let convert = |ir: &mut Ir, name, values: &[Value], kind| match values.is_empty() {
            true => Vec::new(),
            false => self.emit(
                ir,
                OpState::of(name, values).attr("device", device),
                &vec![kind; values.len()],
            ),
        };
        let handler = OpState::of("corert.get_op_handler", &ir.args(self.body)[..1])
            .attr("op_handler_name", device);
        let is_ordered = ir.effect(op) != Effect::None && self.needs_chain(ir, op);
        let mut operands = vec![self.emit_one(ir, handler, Handler)];
        operands.extend(is_ordered.then(|| self.chain_for(ir, op)));
        operands.extend(convert(
            ir,
            "tfrt_fallback_async.fallback_tensor_to_corert_tensorhandle",
            inputs,
            Handle,
        ));
        let name = if is_ordered { "corert.executeop.seq" } else { "corert.executeop" };
        let state = OpState::of(name, &operands).attrs(kernel::describe(ir, op)?);
        let (chain, handles) = self.emit_for(ir, op, state, is_ordered, Handle);
        Ok((
            chain,
            convert(
                ir,
                "tfrt_fallback_async.corert_tensorhandle_to_fallback_tensor",
                &handles,
                Tensor,
            ),
        ))
    }

    fn launch_on_gpu(&mut self, ir: &mut Ir, op: Op, inputs: &[Value]) -> Result<Lowered> {
        let is_variable = |&value: &Value| {
            ir.defined_by(value, "tf.ReadVariableOp")
                .or(ir.defined_by(value, GET_RESOURCE))
                .is_some()
        };
        let variables: Vec<bool> = ir.operands(op).iter().map(is_variable).collect();
        let used: Vec<bool> = ir.results(op).iter().map(|&result| ir.is_used(result)).collect();
        if self.context.gpu == Gpu::InOneOp {
            let positions =
                |flags: &[bool]| (0..flags.len()).filter(|&index| flags[index]).collect::<Vec<_>>();
            let name = ir.attr(op, "function").and_then(Attr::as_symbol).unwrap_or_default();
            let state = OpState::of("gpurt.compile_and_execute", inputs).attr("func_name", name);
            let state = state
                .attr("resource_indices", positions(&variables))
                .attr("used_output_indices", positions(&used));
            let (_, results) = self.emit_for(ir, op, state, false, Tensor);
            // It has no chain of its own, so what must follow it waits for its results.
            let done = [&[self.chain_for(ir, op)], &results[..]].concat();
            return Ok((
                Some(self.emit_one(ir, OpState::of("tfrt.merge.chains", &done), Chain)),
                results,
            ));
        }
        let mut send = |(&input, is_variable): (&Value, bool)| {
            let name = if is_variable {
                "gpurt.maybe_transfer_variable"
            } else {
                "gpurt.transfer_to_device"
            };
            self.emit_one(ir, OpState::of(name, &[input]), Tensor)
        };
        let sent: Vec<Value> = inputs.iter().zip(variables).map(&mut send).collect();
        let (chain, mut results) = self.execute(ir, op, &sent)?;
        for (result, _) in results.iter_mut().zip(used).filter(|&(_, is_used)| is_used) {
            *result =
                self.emit_one(ir, OpState::of("gpurt.transfer_from_device", &[*result]), Tensor);
        }
        Ok((chain, results))
    }
}
