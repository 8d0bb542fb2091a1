//! Keeping the embedding cores and the TPU's other cores busy at the same time.
//!
//! A step is cut into stages as for sequencing. Each turn of the new loop then runs, as one program,
//! stages of three successive steps, none of which needs another's results:
//!
//! ```text
//! start_step_0      forward 0
//! start_step_1      forward 1, core 0
//! each turn         backward i - 2, forward i, core i - 1
//! finish_step_nm2   backward n - 2
//! finish_step_nm1   core n - 1, backward n - 1
//! ```
//!
//! So a lookup misses the update of the step just before it, which is what a model asks for by its
//! marks. If the overlap would change anything else, the stages stay in sequence.

mod hazards;

use super::sequencing::{
    BACKWARD, CORE, FORWARD, HOST, INPUT, METADATA, OUTPUT, STATUS, Step, rename_cluster,
    stateful_call,
};
use crate::marks::{self, REPLICATION};
use crate::wrappers::{self, inner_ops, region, results, unique};
use rustc_hash::FxHashMap;
use tfmill_ir::{Builder, Ir, Mapping, Op, OpState, Position, Result, Type, Value};
use tfmill_rewrite::{Pass, Run, inline_call};
use tfmill_tf_flow::calls::{CallSite, symbol};

pub(crate) static PIPELINE: Pass = Pass::on_module(
    "tf-embedding-pipelining",
    "Overlaps the embedding lookups and updates of a loop's steps with the rest of their work",
    |ir, module, run| {
        ir.functions(module).into_iter().try_for_each(|function| pipeline(ir, function, run))
    },
);

/// By stage, how many turns after the host's it runs.
const LAG: [usize; 4] = [0, 0, 1, 2];

/// A value of the old body, and the number of the step whose value is meant.
type Key = (Value, usize);
/// What stands for those in the new program.
type Known = FxHashMap<Key, Value>;
/// A stage, and the number of a step.
type Task = (usize, usize);

fn pipeline(ir: &mut Ir, function: Op, run: &mut Run) -> Result {
    if ir.is_erased(function) || hazards::wants_sequence(ir, function) {
        return Ok(());
    }
    let Some(step) = Step::of(ir, function, run)? else { return Ok(()) };
    let site = step.repeat.and_then(|repeat| CallSite::of(ir, repeat));
    let site =
        site.ok_or_else(|| ir.error(function, "has embedding stages, but is no loop's body"))?;
    hazards::check_inputs(ir, function)?;
    let (repeat, condition) = (site.op, site.functions[0]);
    let hazard = hazards::of_effects(ir, &step, condition);
    let calls = step.split(ir, "")?;
    let (args, next) = (ir.function_args(function).to_vec(), ir.returned(function).to_vec());
    let schedule = Schedule { repeat, condition, function, calls, args, next };
    match hazard.or_else(|| hazards::of_values(ir, &schedule)) {
        Some(hazard) => run.report(ir.warning(repeat, format!("is not pipelined, as {hazard}"))),
        None => schedule.replace_loop(ir),
    }
    Ok(())
}

/// A loop whose body is one call for each stage.
struct Schedule {
    repeat: Op,
    condition: Op,
    function: Op,
    calls: Vec<Op>,
    args: Vec<Value>,
    /// What each argument is in the next step.
    next: Vec<Value>,
}

impl Schedule {
    fn is_invariant(&self, value: Value) -> bool {
        self.args.iter().zip(&self.next).any(|(&arg, &next)| arg == value && next == value)
    }

    fn stage_of(&self, op: Option<Op>) -> usize {
        self.calls.iter().position(|&call| Some(call) == op).unwrap_or(HOST)
    }

    /// The stage that computes the next value of an argument.
    fn home(&self, ir: &Ir, arg: Value) -> usize {
        self.stage_of(ir.defining_op(self.next[ir.position(arg)]))
    }

    fn key(&self, value: Value, step: usize) -> Key {
        (value, if self.is_invariant(value) { 0 } else { step })
    }

    fn takes(&self, ir: &Ir, (stage, step): Task) -> Vec<Key> {
        ir.operands(self.calls[stage]).iter().map(|&value| self.key(value, step)).collect()
    }

    /// The arguments that `stage` advances.
    fn advanced(&self, ir: &Ir, stage: usize) -> Vec<Value> {
        let args = self.args.iter().copied();
        args.filter(|&arg| !self.is_invariant(arg) && self.home(ir, arg) == stage).collect()
    }

    fn gives(&self, ir: &Ir, (stage, step): Task) -> Vec<Key> {
        let results = ir.results(self.calls[stage]).iter().map(|&value| (value, step));
        results.chain(self.advanced(ir, stage).into_iter().map(|arg| (arg, step + 1))).collect()
    }

    /// The loop's values after `steps` steps.
    fn after(&self, steps: usize) -> Vec<Key> {
        self.args.iter().map(|&arg| self.key(arg, steps)).collect()
    }

    /// The newest of the loop's values when the host is about to begin `step`.
    fn newest(&self, ir: &Ir, step: usize) -> Vec<Key> {
        let key = |&arg: &Value| self.key(arg, step.saturating_sub(LAG[self.home(ir, arg)]));
        self.args.iter().map(key).collect()
    }

    fn replace_loop(&self, ir: &mut Ir) {
        let known = bind(&self.after(0), ir.operands(self.repeat));
        let b = &mut Builder::before(ir, self.repeat);
        let none = |_: &mut Builder, known: Known| values(&known, &self.after(0));
        let only_one = |b: &mut Builder, mut known: Known| {
            self.run_on_tpu(b, &mut known, "finish_only_step", &[(CORE, 0), (BACKWARD, 0)]);
            values(&known, &self.after(1))
        };
        let some = |b: &mut Builder, mut known: Known| {
            self.run(b, &mut known, (HOST, 0));
            self.run_on_tpu(b, &mut known, "start_step_0", &[(FORWARD, 0)]);
            self.branch(b, known, 1, |b, known| self.run_several(b, known), only_one)
        };
        let finals = self.branch(b, known, 0, some, none);
        ir.replace(self.repeat, &finals);
        if !ir.is_public(self.function) {
            let stages: Vec<Op> =
                self.calls[FORWARD..].iter().filter_map(|&it| ir.callee(it)).collect();
            ir.erase(self.function);
            stages.into_iter().for_each(|stage| ir.erase(stage));
        }
    }

    /// Whether the old loop would begin `step`.
    fn continues(&self, b: &mut Builder, known: &Known, step: usize) -> Value {
        let (inputs, types) = (values(known, &self.newest(b, step)), b.signature(self.condition).1);
        let answer = b.emit(stateful_call(symbol(b, self.condition), &inputs, types));
        let boolean = Type::tensor(&[], Type::BOOL);
        if b.ty(answer) == boolean {
            return answer;
        }
        b.emit_as(boolean, OpState::of("tf.ToBool", &[answer]))
    }

    /// The loop's results: by `more` if it begins `step`, and else by `done`.
    fn branch(
        &self,
        b: &mut Builder,
        known: Known,
        step: usize,
        more: impl FnOnce(&mut Builder, Known) -> Vec<Value>,
        done: impl FnOnce(&mut Builder, Known) -> Vec<Value>,
    ) -> Vec<Value> {
        let choice = OpState::of("tf.IfRegion", &[self.continues(b, &known, step)]);
        let choice = choice.region(region(b, &[], |b, _| more(b, known.clone())));
        let choice = choice.region(region(b, &[], |b, _| done(b, known)));
        let types = b.result_types(self.repeat);
        results(b, choice.attr("is_stateless", false), &types)
    }

    /// Runs the loop from its second step on. The new loop turns the state before the step 2 into
    /// that before the step 3, and then numbers all steps one lower.
    fn run_several(&self, b: &mut Builder, mut known: Known) -> Vec<Value> {
        self.run(b, &mut known, (HOST, 1));
        self.run_on_tpu(b, &mut known, "start_step_1", &[(FORWARD, 1), (CORE, 0)]);
        let pending = [(BACKWARD, 0), (CORE, 1), (BACKWARD, 1)].map(|task| self.takes(b, task));
        let mut carried = unique([self.newest(b, 2), pending.concat()].concat());
        carried.retain(|key| known.contains_key(key));

        let initial = [vec![self.continues(b, &known, 2)], values(&known, &carried)].concat();
        let types = [vec![b.ty(initial[0])], key_types(b, &carried)].concat();
        let condition = self.function(b, "new_while_cond", &types, |_, args| vec![args[0]]);
        let body = self.function(b, "new_while_body", &types, |b, args| {
            let mut known = bind(&carried, &args[1..]);
            self.run(b, &mut known, (HOST, 2));
            let tasks = [(BACKWARD, 0), (FORWARD, 2), (CORE, 1)];
            self.run_on_tpu(b, &mut known, "overlapped_steps", &tasks);
            let next: Vec<Key> = carried.iter().map(|&(it, step)| self.key(it, step + 1)).collect();
            [vec![self.continues(b, &known, 3)], values(&known, &next)].concat()
        });
        let is_stale =
            |name| matches!(name, "_num_original_outputs" | "_read_only_resource_inputs");
        let attrs = b.attrs(self.repeat).filtered(|it| !marks::lists_values(it) && !is_stale(it));
        let repeat = OpState::of("tf.While", &initial).attrs(attrs).attr("is_stateless", false);
        let repeat = repeat.attr("cond", symbol(b, condition)).attr("body", symbol(b, body));

        let mut known = bind(&carried, &results(b, repeat, &types)[1..]);
        self.run_on_tpu(b, &mut known, "finish_step_nm2", &[(BACKWARD, 0)]);
        self.run_on_tpu(b, &mut known, "finish_step_nm1", &[(CORE, 1), (BACKWARD, 1)]);
        values(&known, &self.after(2))
    }

    fn run(&self, b: &mut Builder, known: &mut Known, task @ (stage, step): Task) -> Op {
        let mut mapping = Mapping::default();
        mapping.insert_all(b.operands(self.calls[stage]), &values(known, &self.takes(b, task)));
        let call = b.insert_copy(self.calls[stage], &mut mapping);
        known.extend(self.gives(b, task).into_iter().zip(b.results(call).iter().copied()));
        for arg in self.advanced(b, stage) {
            let next = known[&self.key(self.next[b.position(arg)], step)];
            known.insert((arg, step + 1), next);
        }
        call
    }

    /// Calls a new function in which `tasks` are one TPU computation.
    fn run_on_tpu(&self, b: &mut Builder, known: &mut Known, name: &str, tasks: &[Task]) {
        let given: Vec<Key> = tasks.iter().flat_map(|&task| self.gives(b, task)).collect();
        let mut taken = unique(tasks.iter().flat_map(|&task| self.takes(b, task)));
        taken.retain(|key| !given.contains(key));
        let (types, mut calls) = (key_types(b, &taken), Vec::new());
        let function = self.function(b, name, &types, |b, args| {
            let mut known = bind(&taken, args);
            calls.extend(tasks.iter().map(|&task| self.run(b, &mut known, task)));
            values(&known, &given)
        });
        for call in calls {
            b.callee(call).and_then(|stage| inline_call(b, call, stage, false));
        }
        merge_computations(b, function, name);
        let call = stateful_call(symbol(b, function), &values(known, &taken), &[]);
        let types = b.signature(function).1;
        known.extend(given.into_iter().zip(results(b, call, types)));
    }

    /// Adds a function, after the host's, that returns what `fill` makes of its arguments.
    fn function(
        &self,
        b: &mut Builder,
        name: &str,
        inputs: &[Type],
        fill: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>,
    ) -> Op {
        let loc = b.loc.clone();
        let function = b.new_function(name, inputs, &[], loc);
        b.add_symbol(self.function, function);
        let host = b.callee(self.calls[HOST]).unwrap_or(self.function);
        b.place(function, Position::After(host));
        if let Some(body) = b.body(function) {
            let args = b.args(body).to_vec();
            let inside = &mut b.inside(body);
            let returned = fill(inside, &args);
            inside.build(OpState::of("func.return", &returned).results(&[]));
        }
        b.sync_signature(function);
        function
    }
}

fn bind(keys: &[Key], values: &[Value]) -> Known {
    keys.iter().copied().zip(values.iter().copied()).collect()
}

/// No task comes before those that it needs: [`hazards::of_values`] has seen to that.
fn values(known: &Known, keys: &[Key]) -> Vec<Value> {
    keys.iter().map(|key| known[key]).collect()
}

fn key_types(ir: &Ir, keys: &[Key]) -> Vec<Type> {
    keys.iter().map(|key| ir.ty(key.0)).collect()
}

/// Makes one TPU computation of the stages in `function`, with one input for each variable.
fn merge_computations(ir: &mut Ir, function: Op, suffix: &str) {
    let Some(&metadata) = ir.find_all(function, METADATA).first() else { return };
    let name = format!("{}_{suffix}", ir.str_attr(metadata, REPLICATION).unwrap_or_default());
    let mut kept: Vec<Op> = Vec::new();
    for op in inner_ops(ir, function) {
        if !matches!(ir.name(op), METADATA | STATUS) && !marks::is_input(ir, op) {
            continue;
        }
        let output = ir.operand(op, 0).and_then(|value| ir.defined_by(value, OUTPUT));
        let output = output.filter(|&it| ir.is(op, INPUT) && ir.results(it) == ir.operands(op));
        let is_twin =
            |&&other: &&Op| ir.name(other) == ir.name(op) && ir.operands(other) == ir.operands(op);
        match (output, kept.iter().find(is_twin)) {
            (Some(output), _) => ir.replace(op, &[ir.operands(output)[0]]),
            (None, Some(&twin)) => wrappers::replace_by(ir, op, twin),
            (None, None) => kept.push(op),
        }
    }
    rename_cluster(ir, &inner_ops(ir, function), &name);
}
