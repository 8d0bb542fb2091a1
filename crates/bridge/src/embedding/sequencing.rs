//! Cutting a training step into programs for the embedding cores and for the TPU's other cores.

use crate::marks::{COMPILATION_STATUS, REPLICATION};
use crate::schedule::Dependencies;
use crate::wrappers::{self, CLUSTER, enclose_at, inner_ops};
use rustc_hash::FxHashMap;
use tfmill_ir::{Attr, Builder, Ir, Mapping, Name, Op, OpState, Position, Result, Value};
use tfmill_rewrite::{Pass, Run};
use tfmill_tf_flow::analysis::ModuleAccesses;
use tfmill_tf_flow::control::outline_region;
use tfmill_tf_flow::support::needs;

pub(crate) static SEQUENCE: Pass = Pass::on_module(
    "tf-embedding-sequencing",
    "Splits a loop's step into calls: the host, embeddings forward, the TPU, embeddings backward",
    sequence_all,
);

const MARK: Name = "_embedding_pipelining";
const INPUT: Name = "tf.TPUReplicatedInput";

/// The name of each stage's function, in the order in which they run.
const STAGES: [Name; 4] =
    ["_func_non_tpu", "_func_sc_forward", "_func_core_tpu", "_func_sc_backward"];
const HOST: usize = 0;
const FORWARD: usize = 1;
const CORE: usize = 2;
const BACKWARD: usize = 3;

type Stages = FxHashMap<Op, usize>;

fn sequence_all(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    for step in ir.functions(module) {
        let marked = marked_stages(ir, step)?;
        if !marked.is_empty() {
            check_is_loop_body(ir, module, step)?;
            sequence(ir, step, marked)?;
        }
    }
    Ok(())
}

fn marked_stages(ir: &Ir, step: Op) -> Result<Stages> {
    let mut stages = Stages::default();
    for op in inner_ops(ir, step) {
        match ir.str_attr(op, MARK) {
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

fn check_is_loop_body(ir: &Ir, module: Op, step: Op) -> Result {
    let mut users = ir.symbol_uses(module);
    users.retain(|&(_, name)| ir.symbol_name(step) == Some(name));
    match users.iter().enumerate().find(|(index, user)| *index > 0 || !ir.is(user.0, "tf.While")) {
        Some((_, user)) => {
            Err(ir.error(user.0, "uses an embedding step, which must be one loop's body"))
        }
        None => Ok(()),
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
    let mut seen = rustc_hash::FxHashSet::default();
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

fn sequence(ir: &mut Ir, step: Op, marked: Stages) -> Result {
    let [metadata] = ir.find_all(step, "tf.TPUReplicateMetadata")[..] else {
        return Err(ir.error(step, "needs exactly one TPU computation for its embedding stages"));
    };
    let cluster = ir.str_attr(metadata, REPLICATION).unwrap_or_default().to_string();
    for op in inner_ops(ir, step) {
        let named = ir.str_attr(op, REPLICATION).or(ir.str_attr(op, COMPILATION_STATUS));
        if let Some(other) = named.filter(|&other| other != cluster) {
            return Err(ir.error(op, format!("is for '{other}', but its step is for '{cluster}'")));
        }
    }
    let replicas =
        ir.get::<usize>(metadata, "num_replicas").filter(|count| (1..=1 << 16).contains(count));
    let replicas = replicas.ok_or_else(|| ir.error(metadata, "has a bad number of replicas"))?;
    let (template, loc) = (ir.attrs(metadata).clone(), ir.loc(metadata).clone());
    ir.erase(metadata);
    let mut stages = assign_stages(ir, step, &marked);
    for op in inner_ops(ir, step) {
        if ir.attr(op, REPLICATION).is_some() {
            needs(ir, op)
                .into_iter()
                .for_each(|value| bring_in(ir, value, op, replicas, &mut stages));
        }
    }

    let end = ir.function_return(step).ok_or_else(|| ir.error(step, "does not return"))?;
    for (stage, base) in STAGES.into_iter().enumerate() {
        let mut ops = inner_ops(ir, step);
        ops.retain(|op| stages.get(op) == Some(&stage));
        let name = if stage == CORE { cluster.clone() } else { format!("{cluster}{base}") };
        let members: Vec<Op> =
            ops.iter().copied().filter(|&op| ir.remove_attr(op, REPLICATION).is_some()).collect();
        for &op in &members {
            ir.set_attr(op, REPLICATION, name.as_str());
        }
        ops.iter().for_each(|&op| _ = ir.remove_attr(op, MARK));
        if !members.is_empty() {
            let state = OpState::new("tf.TPUReplicateMetadata").attrs(template.clone());
            ops.insert(0, ir.create(state.attr(REPLICATION, name).results(&[]), loc.clone()));
        }
        let wrapper = enclose_at(ir, Position::Before(end), OpState::new(CLUSTER), &ops);
        call_instead(ir, wrapper, base);
    }
    Ok(())
}

/// Gives `user` a replicated input of its own stage, if `value` is replicated in an earlier one.
fn bring_in(ir: &mut Ir, value: Value, user: Op, replicas: usize, stages: &mut Stages) {
    let Some(source) = ir.defining_op(value).filter(|op| stages.get(op) != stages.get(&user))
    else {
        return;
    };
    let ty = ir.ty(value);
    let input = if ir.is(source, INPUT) {
        Builder::before(ir, user).insert_copy(source, &mut Mapping::default())
    } else if ir.attr(source, REPLICATION).is_some() {
        let output = OpState::of("tf.TPUReplicatedOutput", &[value]).results(&vec![ty; replicas]);
        let output = Builder::after(ir, source).build(output);
        stages.insert(output, stages.get(&source).copied().unwrap_or(HOST));
        let input = OpState::of(INPUT, ir.results(output)).result(ty);
        Builder::before(ir, user).build(input)
    } else {
        return;
    };
    stages.insert(input, stages[&user]);
    ir.replace_uses_if(value, ir.results(input)[0], |ir, used| ir.contains(user, used.op));
}

fn call_instead(ir: &mut Ir, wrapper: Op, base: &str) -> Option<()> {
    let inputs = ir.captures(ir.regions(wrapper));
    let function = outline_region(ir, ir.regions(wrapper)[0], &inputs, base)?;
    let callee = Attr::Symbol(ir.add_symbol(wrapper, function));
    let call =
        crate::clustering::outline::partitioned_call(callee, &inputs, &ir.result_types(wrapper));
    let call =
        Builder::before(ir, wrapper).build(OpState { name: "tf.StatefulPartitionedCall", ..call });
    wrappers::replace_by(ir, wrapper, call);
    Some(())
}
