//! Cutting a training step into programs for the embedding cores and for the TPU's other cores.

use crate::clustering::outline::partitioned_call;
use crate::marks::{self, COMPILATION_STATUS, REPLICATION};
use crate::schedule::Dependencies;
use crate::wrappers::{self, CLUSTER, enclose_at, inner_ops};
use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{
    Attr, Attrs, Builder, Ir, Mapping, Name, Op, OpState, Position, Result, Type, Value,
};
use tfmill_rewrite::{Pass, Run};
use tfmill_tf_flow::analysis::{ModuleAccesses, Passthrough};
use tfmill_tf_flow::control::outline_region;
use tfmill_tf_flow::support::{needs, resources};

pub(crate) static SEQUENCE: Pass = Pass::on_module(
    "tf-embedding-sequencing",
    "Splits a loop's step into calls: the host, embeddings forward, the TPU, embeddings backward",
    |ir, module, run| {
        for function in ir.functions(module) {
            if let Some(step) = Step::of(ir, function, run)? {
                step.split(ir, "_func_")?;
            }
        }
        Ok(())
    },
);

pub(super) const MARK: Name = "_embedding_pipelining";
/// Ends the marks of a model that does not want its steps to overlap.
pub(super) const SEQUENTIAL: &str = "_sequential";
pub(super) const METADATA: Name = "tf.TPUReplicateMetadata";
pub(super) const STATUS: Name = "tf.TPUCompilationResult";
pub(super) const INPUT: Name = "tf.TPUReplicatedInput";
pub(super) const OUTPUT: Name = "tf.TPUReplicatedOutput";

/// The name of each stage's function, in the order in which they run.
const STAGES: [Name; 4] = ["non_tpu", "sc_forward", "core_tpu", "sc_backward"];
pub(super) const HOST: usize = 0;
pub(super) const FORWARD: usize = 1;
pub(super) const CORE: usize = 2;
pub(super) const BACKWARD: usize = 3;

type Stages = FxHashMap<Op, usize>;

/// A function with embedding stages, whose one TPU computation has been taken apart.
pub(super) struct Step {
    pub function: Op,
    /// The loop that it is the body of.
    pub repeat: Option<Op>,
    pub stages: Stages,
    cluster: String,
    metadata: Attrs,
    replicas: usize,
}

impl Step {
    pub fn of(ir: &mut Ir, function: Op, run: &mut Run) -> Result<Option<Step>> {
        let marked = marked_stages(ir, function)?;
        if marked.is_empty() {
            return Ok(None);
        }
        let repeat = only_loop(ir, function)?;
        let [metadata] = ir.find_all(function, METADATA)[..] else {
            return Err(
                ir.error(function, "needs exactly one TPU computation for its embedding stages")
            );
        };
        let cluster = ir.str_attr(metadata, REPLICATION).unwrap_or_default().to_string();
        for op in inner_ops(ir, function) {
            let stray = |attr| {
                let other = ir.str_attr(op, attr).filter(|&other| other != cluster)?;
                Some(format!("is for '{other}', but its step is for '{cluster}'"))
            };
            if let Some(fault) = stray(COMPILATION_STATUS) {
                return Err(ir.error(op, fault));
            }
            if let Some(fault) = stray(REPLICATION) {
                run.report(ir.warning(op, format!("{fault}, which it joins")));
            }
            if ir.is(op, STATUS) && ir.is_unused(op) {
                ir.erase(op);
            }
        }
        let replicas = ir.get::<usize>(metadata, "num_replicas");
        let replicas = replicas.filter(|count| (1..=1 << 16).contains(count));
        let replicas =
            replicas.ok_or_else(|| ir.error(metadata, "has a bad number of replicas"))?;
        let attrs = ir.attrs(metadata).clone();
        ir.erase(metadata);
        use_original_handles(ir, function);
        let stages = assign_stages(ir, function, &marked);
        Ok(Some(Step { function, repeat, stages, cluster, metadata: attrs, replicas }))
    }

    /// Leaves a call for each stage, and returns those.
    pub fn split(mut self, ir: &mut Ir, prefix: &str) -> Result<Vec<Op>> {
        self.connect(ir);
        let end = ir.function_return(self.function);
        let end = end.ok_or_else(|| ir.error(self.function, "does not return"))?;
        let mut calls = Vec::new();
        for (stage, base) in STAGES.into_iter().enumerate() {
            let mut ops = inner_ops(ir, self.function);
            ops.retain(|op| self.stages.get(op) == Some(&stage));
            ops.iter().for_each(|&op| _ = ir.remove_attr(op, MARK));
            if ops.iter().any(|&op| ir.attr(op, REPLICATION).is_some()) {
                let b = &mut Builder::before(ir, end);
                let metadata = OpState::new(METADATA).attrs(self.metadata.clone()).results(&[]);
                let status = OpState::new(STATUS).result(Type::tensor(&[], Type::string()));
                ops.splice(..0, [b.build(metadata), b.build(status.attr(COMPILATION_STATUS, ""))]);
                rename_cluster(ir, &ops, &format!("{}_{base}", self.cluster));
            }
            let wrapper = enclose_at(ir, Position::Before(end), OpState::new(CLUSTER), &ops);
            calls.extend(call_instead(ir, wrapper, &format!("{prefix}{base}")));
        }
        Ok(calls)
    }

    /// Gives each stage its own way to the values that it needs from earlier ones.
    fn connect(&mut self, ir: &mut Ir) {
        let mut brought: FxHashMap<(Value, usize), Value> = FxHashMap::default();
        let mut pending = inner_ops(ir, self.function);
        pending.retain(|&op| ir.attr(op, REPLICATION).is_some());
        pending.reverse();
        while let Some(user) = pending.pop() {
            let stage = self.stages[&user];
            for value in wrappers::unique(needs(ir, user)) {
                let Some(source) = ir.defining_op(value).filter(|op| self.stages[op] != stage)
                else {
                    continue;
                };
                let local = brought.get(&(value, stage)).copied().or_else(|| {
                    let input = self.bring_in(ir, value, source, user)?;
                    self.stages.insert(input, stage);
                    pending.push(input);
                    ir.result(input)
                });
                let Some(local) = local else { continue };
                brought.insert((value, stage), local);
                ir.replace_uses_if(value, local, |ir, used| ir.contains(user, used.op));
                if ir.is_dead(source) {
                    ir.erase(source);
                }
            }
        }
    }

    /// Makes the op that gives `value` to the stage of `user`, unless it can simply be passed.
    fn bring_in(&mut self, ir: &mut Ir, value: Value, source: Op, user: Op) -> Option<Op> {
        // XLA needs to see constants, unless one is asked to be computed in a stage.
        let is_constant = ir.is(source, "tf.Const") && ir.attr(source, MARK).is_none();
        if is_constant || marks::is_input(ir, source) {
            return Some(Builder::before(ir, user).insert_copy(source, &mut Mapping::default()));
        }
        ir.attr(source, REPLICATION)?;
        let ty = ir.ty(value);
        let output = OpState::of(OUTPUT, &[value]).results(&vec![ty; self.replicas]);
        let output = Builder::after(ir, source).build(output);
        self.stages.insert(output, self.stages[&source]);
        let input = OpState::of(INPUT, ir.results(output)).result(ty);
        Some(Builder::before(ir, user).build(input))
    }
}

/// Makes one TPU computation of those among `ops` that are in any.
pub(super) fn rename_cluster(ir: &mut Ir, ops: &[Op], name: &str) {
    for &op in ops {
        for attr in [REPLICATION, COMPILATION_STATUS] {
            if ir.attr(op, attr).is_some() {
                ir.set_attr(op, attr, name);
            }
        }
    }
}

fn marked_stages(ir: &Ir, step: Op) -> Result<Stages> {
    let mut stages = Stages::default();
    for op in inner_ops(ir, step) {
        match ir.str_attr(op, MARK).map(|mark| mark.trim_end_matches(SEQUENTIAL)) {
            None => continue,
            Some("forward") => stages.insert(op, FORWARD),
            Some("backward") => stages.insert(op, BACKWARD),
            Some(other) => return Err(ir.error(op, format!("has the unknown stage '{other}'"))),
        };
    }
    match ir.children(step).find(|op| stages.contains_key(op)) {
        Some(op) if !stages.values().any(|&stage| stage == FORWARD) => {
            Err(ir.error(op, "is in a backward stage that has no forward one"))
        }
        _ => Ok(stages),
    }
}

fn only_loop(ir: &Ir, step: Op) -> Result<Option<Op>> {
    let mut users = ir.symbol_uses(ir.symbol_table(step));
    users.retain(|&(_, name)| ir.symbol_name(step) == Some(name));
    let is_loop = |op| ir.is(op, "tf.While") && ir.resolve(op, "body") == Some(step);
    match users.iter().enumerate().find(|(index, user)| *index > 0 || !is_loop(user.0)) {
        Some((_, user)) => {
            Err(ir.error(user.0, "uses an embedding step, which must be one loop's body"))
        }
        None => Ok(users.first().map(|user| user.0)),
    }
}

/// A copy of a handle that came from another stage would look like another variable.
fn use_original_handles(ir: &mut Ir, step: Op) {
    let passthrough = Passthrough::of_module(ir, ir.symbol_table(step));
    for op in inner_ops(ir, step) {
        for copy in resources(ir, ir.results(op)) {
            let original = passthrough.source(ir, copy);
            if original != copy && ir.defining_block(original) == ir.block(op) {
                ir.replace_uses_if(copy, original, |ir, used| {
                    ir.ty(original) == ir.ty(copy) || ir.dialect_name(used.op) == "tf"
                });
            }
        }
    }
}

/// An op runs no later than what waits for it in the forward stage, and else as its marks and its
/// predecessors allow.
fn assign_stages(ir: &Ir, step: Op, marked: &Stages) -> Stages {
    let order = Dependencies::of(ir, step, &ModuleAccesses::of(ir, ir.symbol_table(step)));
    let own = |op| match marked.get(&op) {
        Some(&stage) => stage,
        None if ir.attr(op, REPLICATION).or(ir.attr(op, COMPILATION_STATUS)).is_some() => CORE,
        None => HOST,
    };
    let ops = inner_ops(ir, step);
    let mut stages: Stages = ops.iter().map(|&op| (op, own(op))).collect();
    let mut early: Vec<Op> = ops.iter().copied().filter(|&op| own(op) == FORWARD).collect();
    let mut seen = FxHashSet::default();
    while let Some(op) = early.pop() {
        stages.insert(op, own(op).min(FORWARD));
        early.extend(order.predecessors(ir, op).into_iter().filter(|&other| seen.insert(other)));
    }
    for op in ops {
        let earliest =
            order.predecessors(ir, op).iter().filter_map(|other| stages.get(other)).max().copied();
        stages.insert(op, stages[&op].max(earliest.unwrap_or(HOST)));
    }
    stages
}

pub(super) fn stateful_call(callee: Attr, inputs: &[Value], results: &[Type]) -> OpState {
    OpState { name: "tf.StatefulPartitionedCall", ..partitioned_call(callee, inputs, results) }
}

fn call_instead(ir: &mut Ir, wrapper: Op, base: &str) -> Option<Op> {
    let inputs = ir.captures(ir.regions(wrapper));
    let function = outline_region(ir, ir.regions(wrapper)[0], &inputs, base)?;
    let callee = Attr::Symbol(ir.add_symbol(wrapper, function));
    let call = stateful_call(callee, &inputs, &ir.result_types(wrapper));
    let call = Builder::before(ir, wrapper).build(call);
    wrappers::replace_by(ir, wrapper, call);
    Some(call)
}
