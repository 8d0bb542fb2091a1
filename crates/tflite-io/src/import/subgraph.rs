//! The body of the function for one subgraph.

use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{
    Arity, Attr, Builder, Ir, Loc, Name, Op, OpState, Region, Result, Tensor, Type, Value, View,
    bail, ensure,
};
use tfmill_tfl::{self as tfl, ConstBytes, LSTM_INTERMEDIATES, LstmKernel, build, builtins};
use tfmill_tflite_files::{self as file, Field, OMITTED, Operator};

use super::constants::{Reading, constant};
use super::{Callee, ImportOptions, about, tensor, types};
use crate::locations::Origins;
use crate::stablehlo::Builtin;
use crate::{code, options};

struct Importer<'a> {
    builder: Builder<'a>,
    graph: &'a file::Subgraph,
    functions: &'a [Callee],
    origins: &'a Origins,
    external_constants: bool,
    /// The value of each tensor so far.
    values: FxHashMap<i32, Value>,
    /// The tensors that some operator takes as other than its weights.
    not_weights: FxHashSet<i32>,
}

pub fn fill(
    ir: &mut Ir,
    function: Op,
    graph: &file::Subgraph,
    edges: &[(usize, usize)],
    functions: &[Callee],
    origins: &Origins,
    settings: &ImportOptions,
) -> Result {
    let Some(body) = ir.body(function) else { return Ok(()) };
    let args = ir.args(body).to_vec();
    let mut importer = Importer {
        builder: Builder::at_end(ir, body),
        graph,
        functions,
        origins,
        external_constants: settings.external_constants,
        values: FxHashMap::default(),
        not_weights: graph.operators.iter().flat_map(inputs_but_weights).collect(),
    };
    graph.inputs.iter().zip(args).try_for_each(|(&index, arg)| importer.bind(index, arg))?;
    let needed = needed_operators(graph, settings.prune);
    let mut ops = Vec::new();
    for (operator, needed) in graph.operators.iter().zip(needed) {
        ops.push(if needed { Some(importer.operator(operator)?) } else { None });
    }
    let results = importer.operands(&graph.outputs)?;
    importer.builder.build(OpState::of("func.return", &results).results(&[]));
    ir.sync_signature(function);
    order(ir, &ops, edges)
}

fn inputs_but_weights(operator: &Operator) -> impl Iterator<Item = i32> {
    let weights = builtins(operator.code.builtin).find_map(|(_, spec)| spec.integer_weights);
    // The convention is that of the kernels that multiply by one matrix.
    let matrix =
        weights.filter(|it| it.is_hybrid && it.operands.len() == 1).map(|it| it.operands[0]);
    let inputs = operator.inputs.iter().enumerate();
    inputs.filter(move |&(position, _)| Some(position) != matrix).map(|(_, &index)| index)
}

fn needed_operators(graph: &file::Subgraph, prune: bool) -> Vec<bool> {
    let mut live: FxHashSet<i32> = graph.outputs.iter().copied().collect();
    let is_needed = |operator: &Operator| {
        let outputs = &operator.outputs;
        let needed = !prune || outputs.is_empty() || outputs.iter().any(|it| live.contains(it));
        live.extend(operator.inputs.iter().filter(|_| needed));
        needed
    };
    let mut needed: Vec<bool> = graph.operators.iter().rev().map(is_needed).collect();
    needed.reverse();
    needed
}

impl Importer<'_> {
    /// Makes `value` stand for a tensor, behind an op that records its calibrated range.
    fn bind(&mut self, index: i32, mut value: Value) -> Result {
        let quantization = tensor(self.graph, index)?.quantization.as_ref();
        if let Some(file::Quantization { min, max, dimension, .. }) = quantization
            && self.builder.ty(value).is_float()
            && (!min.is_empty() && min.len() == max.len())
        {
            let low = min.iter().copied().fold(f32::INFINITY, f32::min);
            let high = max.iter().copied().fold(f32::NEG_INFINITY, f32::max);
            let mut stats = OpState::of("quantfork.stats", &[value]);
            stats = stats.attr("layerStats", Tensor::vector(vec![low, high]));
            if min.len() > 1 {
                let pairs = min.iter().zip(max).flat_map(|(&low, &high)| [low, high]).collect();
                stats = stats.attr("axisStats", Tensor::from_vec(&[min.len(), 2], pairs));
                stats = stats.attr("axis", i64::from(*dimension));
            }
            value = self.builder.emit_as(self.builder.ty(value), stats);
        }
        self.values.insert(index, value);
        Ok(())
    }

    fn operand(&mut self, index: i32) -> Result<Value> {
        if let Some(&value) = self.values.get(&index) {
            return Ok(value);
        }
        let state = if index == OMITTED {
            self.builder.loc = Loc::Unknown;
            OpState::new(tfl::NoValue::NAME).attr("value", Attr::Unit).result(Type::NONE)
        } else {
            let tensor = tensor(self.graph, index)?;
            self.builder.loc = Loc::named(tensor.name.as_str());
            let is_weights = !self.not_weights.contains(&index);
            let reading = Reading { is_weights, external: self.external_constants };
            let state = constant(tensor, reading).map_err(about(tensor))?;
            match tensor.quantization.as_ref().and_then(|it| it.blocks) {
                Some(blocks) => {
                    let scales = self::tensor(self.graph, blocks.scales)?;
                    super::constants::in_blocks(state, scales).map_err(about(tensor))?
                }
                None => state,
            }
        };
        let value = self.builder.emit(state);
        self.values.insert(index, value);
        Ok(value)
    }

    fn operands(&mut self, indices: &[i32]) -> Result<Vec<Value>> {
        indices.iter().map(|&index| self.operand(index)).collect()
    }

    fn operator(&mut self, operator: &Operator) -> Result<Op> {
        let results = types(self.graph, &operator.outputs)?;
        let mut state = self.kind(operator)?.results(&results);
        if let (tfl::Quantize::NAME, &[qtype]) = (state.name, &results[..]) {
            state.attrs.set("qtype", qtype);
        }
        let ports = self.builder.lookup_def(state.name).operands;
        let left_out = ports.iter().skip(operator.inputs.len());
        let omitted = left_out.filter(|port| port.arity == Arity::Optional).map(|_| OMITTED);
        state.operands =
            self.operands(&operator.inputs.iter().copied().chain(omitted).collect::<Vec<_>>())?;
        if state.name == "stablehlo.case" {
            // Its regions take the other inputs themselves.
            state.operands.truncate(1);
        }
        let first_output = operator.outputs.first().map(|&index| tensor(self.graph, index));
        self.builder.loc = first_output
            .transpose()?
            .map_or(Loc::Unknown, |it| self.origins.of_operator(self.graph, operator, &it.name));

        // Early files have the new shape in the options, and the output tensor repeats it.
        if let (code::RESHAPE, [_], [result]) =
            (operator.code.builtin, &state.operands[..], &results[..])
        {
            state
                .operands
                .extend(build::ints(&mut self.builder, result.shape().unwrap_or_default()));
        }
        let op = self.builder.build(state);
        options::keep_implied(&mut self.builder, op, operator.options.as_ref())?;
        for (&index, result) in operator.outputs.iter().zip(self.builder.results(op).to_vec()) {
            self.bind(index, result)?;
        }
        Ok(op)
    }

    /// The op for an operator, with its attributes and regions.
    fn kind(&mut self, operator: &Operator) -> Result<OpState> {
        Ok(match operator.code.builtin {
            code::CUSTOM => OpState::new(tfl::Custom::NAME)
                .attr("custom_code", operator.code.custom.as_str())
                .attr("custom_option", ConstBytes(operator.custom_options.clone())),
            code::CALL_ONCE => OpState::new(tfl::CallOnce::NAME)
                .attr("session_init_function", self.callee(operator, 0)?.name),
            code::IF => OpState::new("tf.If")
                .attr("then_branch", Attr::Symbol(self.callee(operator, 0)?.name))
                .attr("else_branch", Attr::Symbol(self.callee(operator, 1)?.name))
                .attr("is_stateless", false),
            code::WHILE => OpState::new(tfl::While::NAME)
                .region(self.calling_region(self.callee(operator, 0)?, None, tfl::Yield::NAME))
                .region(self.calling_region(self.callee(operator, 1)?, None, tfl::Yield::NAME)),
            code if let Some(builtin) = Builtin::with_code(code) => {
                self.stablehlo(operator, builtin)?
            }
            _ => self.builtin(operator)?,
        })
    }

    fn builtin(&mut self, operator: &Operator) -> Result<OpState> {
        let code = operator.code.builtin;
        let Some((def, spec)) = builtins(code).next() else {
            bail!("the builtin operator {code} is not supported");
        };
        let attrs = options::decode(spec, operator.options.as_ref());
        let mut state = OpState::new(def.name);
        state.attrs = attrs.map_err(|fault| format!("a '{}' op {}", def.name, fault.message))?;
        for (name, ty) in
            LSTM_INTERMEDIATES.into_iter().zip(types(self.graph, &operator.intermediates)?)
        {
            state.attrs.set(name, ty);
        }
        if state.attrs.get("kernel_type").and_then(Attr::get) == Some(LstmKernel::Basic) {
            state.name = tfl::BasicLstm::NAME;
        } else {
            state.regions.extend((0..def.regions.unwrap_or(0)).map(|_| self.builder.new_region()));
        }
        Ok(state)
    }

    fn stablehlo(&mut self, operator: &Operator, builtin: &Builtin) -> Result<OpState> {
        let name = builtin.op_name();
        let (attrs, regions) = builtin
            .decode(operator.options.as_ref(), &|index| Some(self.function(index).ok()?.name))
            .map_err(|fault| format!("a '{name}' op {}", fault.message))?;
        let inputs = self.operands(&operator.inputs)?;
        let captures = inputs.get(1..).filter(|_| builtin.mnemonic == "case");
        regions.into_iter().try_fold(OpState::new(name).attrs(attrs), |state, index| {
            Ok(state.region(self.calling_region(
                self.function(index)?,
                captures,
                "stablehlo.return",
            )))
        })
    }

    fn callee(&self, operator: &Operator, slot: usize) -> Result<Callee> {
        match operator.options.as_ref().and_then(|options| options.fields.get(slot)) {
            Some(&(_, Field::I32(index))) => self.function(index),
            _ => self.function(OMITTED),
        }
    }

    fn function(&self, index: i32) -> Result<Callee> {
        let callee =
            usize::try_from(index).ok().and_then(|index| self.functions.get(index)).copied();
        callee.ok_or_else(|| "a control-flow operator names no subgraph of the file".into())
    }

    /// A region that calls `callee` on `captures`, or else on its own arguments.
    fn calling_region(&mut self, callee: Callee, captures: Option<&[Value]>, end: Name) -> Region {
        let (inputs, results) = self.builder.signature(callee.op);
        let (region, block) = self.builder.new_body(if captures.is_some() { &[] } else { inputs });
        let call =
            OpState::of("func.call", captures.unwrap_or(self.builder.args(block))).results(results);
        let mut inside = self.builder.inside(block);
        let call = inside.build(call.attr("callee", Attr::Symbol(callee.name)));
        inside.build(OpState::of(end, inside.results(call)).results(&[]));
        region
    }
}

/// Wraps the ops at the ends of control edges in nodes that pass tokens along them.
fn order(ir: &mut Ir, ops: &[Option<Op>], edges: &[(usize, usize)]) -> Result {
    let mut edges = edges.to_vec();
    edges.sort_unstable();
    edges.dedup();
    let mut nodes: FxHashMap<Op, Op> = FxHashMap::default();
    for (earlier, later) in edges {
        ensure!(earlier < later && later < ops.len(), "a control edge contradicts the operators");
        let (Some(earlier), Some(later)) = (ops[earlier], ops[later]) else { continue };
        let [earlier, later] = [earlier, later]
            .map(|op| *nodes.entry(op).or_insert_with(|| build::control_node(ir, op)));
        if let Some(&token) = ir.results(earlier).last() {
            ir.add_operand(later, token);
        }
    }
    Ok(())
}
