//! Copies a part of a graph into a function of its own.

use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Attr, Builder, Effect, Ir, Mapping, Op, OpState, Position, Result, Type, Value};
use tfmill_tf::executor::{inputs, is_control, wrap};

use super::State;
use crate::executor::{constant_behind, is_island};

/// The nodes between some results and a boundary.
pub(super) struct Slice {
    /// Data first, then controls.
    results: Vec<Value>,
    nodes: Vec<Op>,
    /// Each value on the boundary, and the parameter that it stands for.
    crossings: Vec<(Value, Value)>,
    /// Values on the boundary that are constants, which the function gets copies of.
    constants: Vec<(Value, Op)>,
    /// Controls on the boundary.
    pub controls: Vec<Value>,
}

impl Slice {
    /// Walks back from `results` until `parameter` says which value outside stands for one inside.
    pub fn new(
        ir: &Ir,
        results: Vec<Value>,
        parameter: &dyn Fn(Value) -> Option<Value>,
    ) -> Result<Slice> {
        let mut pending: Vec<Value> = results.iter().rev().copied().collect();
        let mut slice = Slice {
            results,
            nodes: vec![],
            crossings: vec![],
            constants: vec![],
            controls: vec![],
        };
        let (mut seen, mut entered) = (FxHashSet::default(), FxHashSet::default());
        while let Some(value) = pending.pop() {
            match (parameter(value), ir.defining_op(value)) {
                _ if !seen.insert(value) => {}
                (None, Some(node)) if is_island(ir, node) => {
                    if entered.insert(node) {
                        slice.nodes.push(node);
                        pending.extend(inputs(ir, node).into_iter().rev());
                    }
                }
                (None, Some(node)) => {
                    return Err(ir.error(node, "is not properly nested in a conditional or loop"));
                }
                _ if is_control(ir, value) => slice.controls.push(value),
                (outside, _) => match constant_behind(ir, value) {
                    Some(constant) => slice.constants.push((value, constant)),
                    None => slice.crossings.push((value, outside.unwrap_or(value))),
                },
            }
        }
        slice.nodes.sort_by(|&a, &b| ir.is_before(b, a).cmp(&ir.is_before(a, b)));
        Ok(slice)
    }

    /// Appends the parameters that the slice needs and `parameters` lacks.
    pub fn add_parameters(&self, parameters: &mut Vec<Value>) {
        let mut known: FxHashSet<Value> = parameters.iter().copied().collect();
        parameters
            .extend(self.crossings.iter().map(|pair| pair.1).filter(|&value| known.insert(value)));
    }

    /// Makes a function that also returns its last `passed_on` arguments, and gives its symbol.
    pub fn outline(
        &self,
        ir: &mut Ir,
        at: Op,
        suffix: &str,
        parameters: &[Value],
        passed_on: usize,
        state: &mut State,
    ) -> Result<Attr> {
        let base = ir
            .loc(at)
            .node_name()
            .unwrap_or("graph")
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let types: Vec<Type> = ir.types(parameters);
        let function =
            ir.new_function(&format!("{base}_{suffix}"), &types, &[], ir.loc(at).clone());
        let symbol = ir.add_symbol(at, function);
        let args = ir.function_args(function).to_vec();
        let arg_of: FxHashMap<Value, Value> =
            parameters.iter().copied().zip(args.iter().copied()).collect();
        let mut mapping = Mapping::default();
        for (value, parameter) in &self.crossings {
            mapping.insert(*value, arg_of[parameter]);
        }

        let (region, body) = ir.new_body(&[]);
        for &(value, constant) in &self.constants {
            let copy = ir.clone_op(constant, &mut Mapping::default());
            let island = wrap(ir, copy, &[]);
            ir.place(island, Position::End(body));
            mapping.insert(value, ir.results(island)[0]);
        }
        let copies = |mapping: &Mapping, values: &[Value]| -> Vec<Value> {
            values
                .iter()
                .filter(|&&value| mapping.get(value) != value)
                .map(|&value| mapping.get(value))
                .collect()
        };
        for &node in &self.nodes {
            let changes_state = ir
                .children(node)
                .any(|op| ir.dialect_name(op) == "tf" && ir.effect(op) == Effect::Write);
            if !state.outlined.insert(node) && changes_state {
                return Err(
                    ir.error(node, "has side effects that two parts of the control flow share")
                );
            }
            let controls = copies(&mapping, ir.operands(node));
            let copy = ir.clone_op(node, &mut mapping);
            ir.set_operands(copy, &controls);
            ir.place(copy, Position::End(body));
        }

        let mut fetched = copies(&mapping, &self.results);
        let data = fetched.iter().take_while(|&&value| !is_control(ir, value)).count();
        fetched.splice(data..data, args[args.len() - passed_on..].iter().copied());
        let (types, entry) =
            (ir.types(&fetched[..data + passed_on]), ir.body(function).unwrap_or(body));
        let mut builder = Builder::at_end(ir, entry);
        builder.inside(body).build(OpState::of("tf_executor.fetch", &fetched));
        let graph = builder.build(OpState::new("tf_executor.graph").region(region).results(&types));
        builder.build(OpState::of("func.return", builder.results(graph)));
        ir.sync_signature(function);
        Ok(Attr::Symbol(symbol))
    }

    pub fn is_stateless(&self, ir: &Ir) -> bool {
        let ops = self.nodes.iter().flat_map(|&node| ir.children(node));
        ops.filter(|&op| !ir.is(op, "tf_executor.yield")).all(|op| ir.effect(op) == Effect::None)
    }
}

/// Makes an op in an island of its own before `anchor`, and returns the island's results.
pub(super) fn insert_island(
    ir: &mut Ir,
    anchor: Op,
    state: OpState,
    controls: &[Value],
) -> Vec<Value> {
    let op = ir.create(state, ir.loc(anchor).clone());
    let island = wrap(ir, op, controls);
    ir.place(island, Position::Before(anchor));
    ir.results(island).to_vec()
}
