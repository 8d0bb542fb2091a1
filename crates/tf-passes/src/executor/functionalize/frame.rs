//! Loop frames become `tf.While`.

use rustc_hash::FxHashMap;
use tfmill_ir::{Ir, Op, OpState, Result, Value};
use tfmill_tf::executor::{sink_of, split_controls};

use super::outline::{Slice, insert_island};
use super::{State, group_by};
use crate::executor::{nodes, skip_copies};

/// The loops of a graph.
pub(super) struct Frames {
    frames: Vec<Frame>,
    /// The frame of each exit, and its variable there.
    exits: FxHashMap<Op, (usize, usize)>,
}

#[derive(Default)]
struct Frame {
    variables: Vec<Variable>,
    /// The enters of what does not change from one iteration to the next.
    invariants: Vec<Op>,
    loop_cond: Option<Op>,
    /// The variable that each merge and switch carries.
    carriers: FxHashMap<Op, usize>,
}

struct Variable {
    enter: Op,
    sink: Op,
}

impl Frames {
    pub fn find(ir: &Ir, graph: Op) -> Result<Frames> {
        let nodes = nodes(ir, graph);
        let enters = nodes.iter().filter(|&&node| ir.is(node, "tf_executor.Enter"));
        let groups = group_by(enters.map(|&enter| (ir.str_attr(enter, "frame_name"), enter)));
        let frames =
            groups.iter().map(|enters| Frame::new(ir, enters)).collect::<Result<Vec<_>>>()?;
        let carriers = frames.iter().enumerate().flat_map(|(index, frame)| {
            frame.carriers.iter().map(move |(&carrier, &variable)| (carrier, (index, variable)))
        });
        let carriers: FxHashMap<Op, (usize, usize)> = carriers.collect();
        let mut exits = FxHashMap::default();
        for &exit in nodes.iter().filter(|&&node| ir.is(node, "tf_executor.Exit")) {
            let value = skip_copies(ir, ir.operands(exit)[0]);
            let switch =
                ir.defined_by(value, "tf_executor.Switch").filter(|_| ir.position(value) == 0);
            let place = switch.and_then(|switch| carriers.get(&switch));
            exits.insert(
                exit,
                *place.ok_or_else(|| {
                    ir.error(exit, "does not follow the switch of a loop's variable")
                })?,
            );
        }
        Ok(Frames { frames, exits })
    }

    /// For an exit, the nodes that end the rest of its loop.
    pub fn awaited_by(&self, node: Op) -> Vec<Op> {
        let Some(frame) = self.exits.get(&node).map(|&(frame, _)| &self.frames[frame]) else {
            return vec![];
        };
        let ends = frame.variables.iter().flat_map(|variable| [variable.enter, variable.sink]);
        ends.chain(frame.invariants.iter().copied()).collect()
    }

    pub fn replace_exits(&self, ir: &mut Ir, exits: &[Op], state: &mut State) -> Result {
        for exits in group_by(exits.iter().map(|&exit| (self.exits[&exit].0, exit))) {
            let results = self.frames[self.exits[&exits[0]].0].outline(ir, exits[0], state)?;
            for exit in exits {
                ir.replace(exit, &[results[self.exits[&exit].1], results[results.len() - 1]]);
            }
        }
        Ok(())
    }
}

impl Frame {
    fn new(ir: &Ir, enters: &[Op]) -> Result<Frame> {
        let mut frame = Frame::default();
        for &enter in enters {
            if ir.flag(enter, "is_constant") {
                frame.invariants.push(enter);
            } else if ir.is_used(ir.results(enter)[0]) {
                frame
                    .add_variable(ir, enter)
                    .ok_or_else(|| ir.error(enter, "does not start a variable of a loop"))?;
            }
        }
        Ok(frame)
    }

    fn add_variable(&mut self, ir: &Ir, enter: Op) -> Option<()> {
        let merge =
            ir.single_user(ir.result(enter)?).filter(|&op| ir.is(op, "tf_executor.Merge"))?;
        let sink =
            ir.operands(merge).iter().find_map(|&value| sink_of(ir, ir.defining_op(value)?))?;
        self.carriers.insert(merge, self.variables.len());
        for switch in ir.users(ir.result(merge)?).filter(|&op| ir.is(op, "tf_executor.Switch")) {
            if let Some(loop_cond) =
                ir.defined_by(skip_copies(ir, ir.operands(switch)[1]), "tf_executor.LoopCond")
            {
                tfmill_ir::require!(*self.loop_cond.get_or_insert(loop_cond) == loop_cond);
                self.carriers.insert(switch, self.variables.len());
            }
        }
        self.variables.push(Variable { enter, sink });
        Some(())
    }

    /// Makes the `tf.While`, and returns the results of its island.
    fn outline(&self, ir: &mut Ir, exit: Op, state: &mut State) -> Result<Vec<Value>> {
        let loop_cond =
            self.loop_cond.ok_or_else(|| ir.error(exit, "leaves a loop that has no condition"))?;
        let entered = |variable: &Variable| ir.results(variable.enter)[0];
        let parameter = |value: Value| match ir.defining_op(value) {
            Some(node) if self.invariants.contains(&node) => Some(value),
            node => Some(entered(&self.variables[*self.carriers.get(&node?)?])),
        };
        let sinks = || self.variables.iter().map(|variable| &ir.operands(variable.sink)[1..]);
        let next = sinks().map(|inputs| &inputs[..1]).chain(sinks().map(|inputs| &inputs[1..]));
        let cond = Slice::new(ir, ir.operands(loop_cond).to_vec(), &parameter)?;
        let body = Slice::new(ir, next.flatten().copied().collect(), &parameter)?;
        let mut parameters: Vec<Value> = self.variables.iter().map(entered).collect();
        cond.add_parameters(&mut parameters);
        body.add_parameters(&mut parameters);

        let initial = |&value: &Value| {
            ir.defined_by(value, "tf_executor.Enter").map_or(value, |enter| ir.operands(enter)[0])
        };
        let enters = self.variables.iter().map(|variable| &variable.enter).chain(&self.invariants);
        let controls: Vec<Value> =
            enters.flat_map(|&enter| split_controls(ir, ir.operands(enter)).1).copied().collect();
        let invariants = parameters.len() - self.variables.len();
        let op = OpState::of("tf.While", &parameters.iter().map(initial).collect::<Vec<_>>())
            .results(&ir.types(&parameters))
            .attr("is_stateless", cond.is_stateless(ir) && body.is_stateless(ir))
            .attr("cond", cond.outline(ir, exit, "cond", &parameters, 0, state)?)
            .attr("body", body.outline(ir, exit, "body", &parameters, invariants, state)?);
        let results = insert_island(ir, exit, op, &controls);
        ir.defining_op(results[0]).map_or(Ok(()), |island| state.guards.visit(ir, island))?;
        Ok(results)
    }
}
