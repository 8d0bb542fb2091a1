//! The operators of one subgraph.

use rustc_hash::FxHashMap;
use tfmill_ir::{Attr, Block, Ir, Op, Result, Tensor, Type, Value, View, bail, ensure};
use tfmill_tfl::{self as tfl, ConstBytes, LSTM_INTERMEDIATES, Release, Spec, required_version};
use tfmill_tflite_files::{Operator, OperatorCode, Options};

use super::tensors::{Tensors, is_constant};
use super::{Exporter, Source};
use crate::control_edges::Edges;
use crate::stablehlo::{self, Builtin};
use crate::{code, options};

/// The runtime that first had `IF` and `WHILE`.
const CONTROL_FLOW_RELEASE: Release = [1, 15, 0];

pub struct Graph<'a> {
    pub tensors: Tensors<'a>,
    pub operators: Vec<Operator>,
    pub edges: Edges,
    /// The position of the operator that each control token waits for.
    tokens: FxHashMap<Value, usize>,
}

impl<'a> Graph<'a> {
    pub fn new(tensors: Tensors<'a>) -> Self {
        Self { tensors, operators: Vec::new(), edges: Edges::new(), tokens: FxHashMap::default() }
    }

    fn indices(&mut self, values: &[Value]) -> Result<Vec<i32>> {
        values.iter().map(|&value| self.tensors.index(value)).collect()
    }
}

impl Exporter<'_> {
    pub(super) fn operator(&mut self, graph: &mut Graph, op: Op) -> Result {
        let ir = self.ir;
        match ir.name(op) {
            _ if is_constant(ir, op) => Ok(()),
            "quantfork.stats" | "quant.stats" => record_range(ir, graph, op),
            tfl::ControlNode::NAME => self.control_node(graph, op),
            tfl::While::NAME => self.while_regions(graph, op),
            tfl::If::NAME => self.if_regions(graph, op),
            "tf.If" => {
                let branches = [self.called(op, "then_branch")?, self.called(op, "else_branch")?];
                self.control_flow(graph, op, code::IF, &branches, &[])
            }
            tfl::CallOnce::NAME => {
                let name = ir.str_attr(op, "session_init_function").unwrap_or_default();
                let initializer = self.function_index(ir.lookup(op, name))?;
                let mut operator = self.builtin(graph, op)?;
                operator.options = options::of_subgraphs(code::CALL_ONCE, &[initializer]);
                graph.operators.push(operator);
                Ok(())
            }
            _ if let Some(builtin) = Builtin::of(ir, op) => self.stablehlo(graph, op, builtin),
            _ => self.builtin(graph, op).map(|operator| graph.operators.push(operator)),
        }
    }

    fn builtin(&mut self, graph: &mut Graph, op: Op) -> Result<Operator> {
        let ir = self.ir;
        let (Some(spec @ Spec { builtin: Some((builtin, _)), .. }), Some((version, runtime))) =
            (Spec::of(ir, op), required_version(ir, op))
        else {
            bail!("is not an operator that a .tflite file can hold");
        };
        self.runtime = self.runtime.max(runtime);
        let input = |(position, &value): (usize, &Value)| match spec.state.contains(&position) {
            true => graph.tensors.state(value),
            false => graph.tensors.index(value),
        };
        let inputs = ir.operands(op).iter().enumerate().map(input).collect::<Result<_>>()?;
        let intermediates = LSTM_INTERMEDIATES.iter().filter_map(|name| ir.get::<Type>(op, name));
        let custom = ir.get(op, "custom_code").filter(|_| *builtin == code::CUSTOM);
        Ok(Operator {
            code: OperatorCode { builtin: *builtin, custom: custom.unwrap_or_default(), version },
            inputs,
            intermediates: intermediates
                .map(|ty| graph.tensors.intermediate(ty))
                .collect::<Result<_>>()?,
            outputs: self.outputs(graph, op)?,
            options: options::encode(ir, op, spec)?,
            custom_options: ir.get::<ConstBytes>(op, "custom_option").unwrap_or_default().0,
            debug_index: None,
        })
    }

    fn stablehlo(&mut self, graph: &mut Graph, op: Op, builtin: &Builtin) -> Result {
        let (ir, captures) = (self.ir, captures(self.ir, op));
        ensure!(
            captures.is_empty() || matches!(builtin.mnemonic, "while" | "case"),
            "has a region that uses values from outside, which a .tflite file cannot hold"
        );
        let region =
            |index| Ok(self.region(op, index, &format!("region{index}"), &captures)? as i32);
        let regions = (0..ir.regions(op).len()).map(region).collect::<Result<Vec<_>>>()?;
        let callee = |symbol: &Attr| {
            Some(self.function_index(ir.lookup(op, symbol.as_symbol()?)).ok()? as i32)
        };
        let options = builtin.encode(ir, op, &regions, &callee)?;
        self.runtime = self.runtime.max(stablehlo::RELEASE);
        self.with_captures(graph, op, builtin.code, options, &captures)
    }

    fn outputs(&self, graph: &mut Graph, op: Op) -> Result<Vec<i32>> {
        let define = |&result: &Value| graph.tensors.define(result, &self.initial_shapes);
        self.ir.results(op).iter().map(define).collect()
    }

    fn function_index(&self, function: Option<Op>) -> Result<usize> {
        let index = function.and_then(|function| self.functions.get(&function));
        index.copied().ok_or_else(|| "calls a function that has no body in this module".into())
    }

    fn called(&self, op: Op, attr: &str) -> Result<usize> {
        self.function_index(self.ir.resolve(op, attr))
    }

    fn control_flow(
        &mut self,
        graph: &mut Graph,
        op: Op,
        builtin: i32,
        subgraphs: &[usize],
        captures: &[Value],
    ) -> Result {
        self.runtime = self.runtime.max(CONTROL_FLOW_RELEASE);
        self.with_captures(graph, op, builtin, options::of_subgraphs(builtin, subgraphs), captures)
    }

    /// `captures` become further inputs, and for a loop further outputs too.
    fn with_captures(
        &self,
        graph: &mut Graph,
        op: Op,
        builtin: i32,
        options: Option<Options>,
        captures: &[Value],
    ) -> Result {
        let inputs = graph.indices(&[self.ir.operands(op), captures].concat())?;
        let mut outputs = self.outputs(graph, op)?;
        for &capture in captures.iter().filter(|_| is_loop(self.ir, op)) {
            outputs.push(graph.tensors.copy_of(capture, &self.initial_shapes)?);
        }
        graph.operators.push(Operator {
            code: OperatorCode { builtin, custom: String::new(), version: 1 },
            inputs,
            outputs,
            options,
            ..Operator::default()
        });
        Ok(())
    }

    fn while_regions(&mut self, graph: &mut Graph, op: Op) -> Result {
        let captures = captures(self.ir, op);
        let condition = self.region(op, 0, "cond", &captures)?;
        let body = self.region(op, 1, "body", &captures)?;
        self.control_flow(graph, op, code::WHILE, &[condition, body], &captures)
    }

    fn if_regions(&mut self, graph: &mut Graph, op: Op) -> Result {
        let ir = self.ir;
        let calls = [0, 1].map(|index| sole_call(ir, ir.region_body(op, index)?));
        let captures = match calls {
            [Some(a), Some(b)] if ir.operands(a) == ir.operands(b) => ir.operands(a).to_vec(),
            _ => captures(ir, op),
        };
        let branches =
            [self.region(op, 0, "then", &captures)?, self.region(op, 1, "else", &captures)?];
        self.control_flow(graph, op, code::IF, &branches, &captures)
    }

    /// The subgraph of a region: the function that it only calls, or else one of its own.
    fn region(&mut self, op: Op, index: usize, role: &str, captures: &[Value]) -> Result<usize> {
        let ir = self.ir;
        let Some(block) = ir.region_body(op, index) else { bail!("has an empty region") };
        let hands_on_captures = is_loop(ir, op) && index == 1;
        if let Some(call) = sole_call(ir, block)
            && ir.operands(call) == [ir.args(block), captures].concat()
            && (captures.is_empty() || !hands_on_captures)
        {
            return self.function_index(ir.callee(call));
        }
        let name = format!("{}_{role}", ir.loc(op).node_name().unwrap_or(ir.name(op)));
        self.sources.push(Source { name, block, captures: captures.to_vec(), hands_on_captures });
        Ok(self.sources.len() - 1)
    }

    fn control_node(&mut self, graph: &mut Graph, node: Op) -> Result {
        let (ir, position) = (self.ir, graph.operators.len());
        let Some(op) = ir.children(node).next() else { bail!("holds no op") };
        self.operator(graph, op).map_err(|fault| fault.or_at(ir, op))?;
        ensure!(graph.operators.len() > position, "holds an op that is no operator");
        for (&result, index) in ir.results(node).iter().zip(graph.indices(ir.results(op))?) {
            graph.tensors.alias(result, index);
        }
        let earlier = ir.operands(node).iter().filter_map(|token| graph.tokens.get(token));
        graph.edges.extend(earlier.map(|&earlier| (earlier, position)));
        graph.tokens.extend(ir.results(node).last().map(|&token| (token, position)));
        Ok(())
    }
}

fn is_loop(ir: &Ir, op: Op) -> bool {
    matches!(ir.name(op), tfl::While::NAME | "stablehlo.while")
}

/// What the regions of `op` need from outside. Constants are copied in instead.
fn captures(ir: &Ir, op: Op) -> Vec<Value> {
    let mut values = ir.captures(ir.regions(op));
    values.retain(|&value| !ir.defining_op(value).is_some_and(|op| is_constant(ir, op)));
    values
}

/// The call that is all a block does.
fn sole_call(ir: &Ir, block: Block) -> Option<Op> {
    let call = ir.first(block).filter(|&op| ir.is(op, "func.call"))?;
    (ir.next(call) == ir.last(block) && ir.results(call) == ir.yielded(block)).then_some(call)
}

/// A calibrated range is a property of the tensor that it was measured on.
fn record_range(ir: &Ir, graph: &mut Graph, op: Op) -> Result {
    let range = ir.get::<Tensor>(op, "axisStats").or(ir.get(op, "layerStats"));
    let (Some([input]), Some(result), Some(range)) = (ir.inputs(op), ir.result(op), range) else {
        bail!("needs one operand, one result and a range");
    };
    let index = graph.tensors.index(input)?;
    graph.tensors.alias(result, index);
    if let Some(tensor) = graph.tensors.get_mut(index) {
        let quantization = tensor.quantization.get_or_insert_default();
        let bounds = range.to_vec::<f32>();
        (quantization.min, quantization.max) =
            bounds.as_chunks().0.iter().map(|&[a, b]| (a, b)).unzip();
        quantization.dimension = ir.get(op, "axis").unwrap_or(quantization.dimension);
    }
    Ok(())
}
