//! Letting the iterations of a loop overlap.
//!
//! An iteration starts only once the one before has reached all its control outputs, so the slowest
//! effect holds up every other. Here the ops that share state form a *chain*, and each chain gets a
//! loop value, its *token*. A chain waits for its token and then hands it on, so it follows only
//! itself.

use crate::marks;
use crate::wrappers::{ISLAND, constant, inner_ops, sole_op};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use tfmill_ir::{Attrs, Builder, Effect, Ir, Op, OpState, Position, Tensor, Type, Value, require};
use tfmill_rewrite::{Pass, options};
use tfmill_tf::executor::{self, control_of, only_graph, split_controls, wrapped};
use tfmill_tf::signature::Trait;
use tfmill_tf_flow::analysis::{Accesses, Aliases, ModuleAccesses, State, variable_name};
use tfmill_tf_flow::calls::{CallSite, symbol_users};
use tfmill_tf_flow::support::resources;

options! {
    pub(crate) struct ChainOptions {
        /// Take each device's copy of a packed variable to be used only by the ops placed there
        by_device as "composite-tpuexecute-side-effects": bool = false,
    }
}

pub(crate) static CHAIN_LOOPS: Pass<ChainOptions> = Pass::on_module(
    "tf-executor-convert-control-to-data-outputs",
    "Orders a loop's effects by values that it carries, so that its iterations can overlap",
    |ir, module, run| {
        let (accesses, users) = (ModuleAccesses::of(ir, module), symbol_users(ir, module));
        let plan = |body| {
            let repeat = Loop::of(ir, body, &users, &accesses)?;
            Some((repeat.effects(ir, &accesses, run.options.by_device)?, repeat))
        };
        let plans: Vec<_> = ir.functions(module).into_iter().filter_map(plan).collect();
        plans.into_iter().for_each(|(effects, repeat)| _ = repeat.pass_tokens(ir, &effects));
        Ok(())
    },
);

/// A condition and a body, and the `tf.While` ops that are their only users.
struct Loop {
    condition: Op,
    body: Op,
    users: Vec<Op>,
}

/// These name the ops in islands, as the island of an inner loop is built anew.
struct Effects {
    chains: Vec<Chain>,
    /// The ops that must run although they touch no state, such as checks.
    checks: Vec<Op>,
}

struct Chain {
    ops: Vec<Op>,
    /// The last ones that an iteration waits for.
    ends: Vec<Op>,
}

impl Loop {
    fn of(
        ir: &Ir,
        body: Op,
        users: &FxHashMap<Op, Vec<Op>>,
        accesses: &ModuleAccesses,
    ) -> Option<Loop> {
        let own = users.get(&body)?;
        let condition = ir.resolve(*own.first()?, "cond")?;
        let fits = |&op: &Op| {
            ir.is(op, "tf.While")
                && CallSite::of(ir, op).is_some_and(|site| site.functions == [condition, body])
                && ir.parent(op).and_then(|island| wrapped(ir, island)) == Some(op)
                && has_distinct_resources(ir, op, accesses).unwrap_or(false)
        };
        require!(own.iter().all(fits) && users.get(&condition) == Some(own));
        require!(ir.attr(body, "tf.entry_function").is_none());
        require!(only_graph(ir, condition).is_some());
        require!(ir.results(only_graph(ir, body)?) == ir.returned(body));

        // A token stands for the same resource in every iteration.
        let aliases = accesses.aliases(body)?;
        for arg in resources(ir, ir.function_args(body)) {
            let next = ir.returned(body)[ir.position(arg)];
            require!(aliases.resources(next) == aliases.resources(arg));
        }
        Some(Loop { condition, body, users: own.clone() })
    }

    /// `None` if there is nothing to gain, or the body has a custom op, of which nothing is known.
    fn effects(&self, ir: &Ir, accesses: &ModuleAccesses, by_device: bool) -> Option<Effects> {
        let (graph, aliases) = (only_graph(ir, self.body)?, accesses.aliases(self.body)?);
        let fetch = ir.last(ir.body(graph)?)?;
        require!(!split_controls(ir, ir.operands(fetch)).1.is_empty());
        let ops = inner_ops(ir, graph).into_iter().map(|node| wrapped(ir, node));
        let ops: Vec<Op> = ops.collect::<Option<_>>()?;
        let mut touched: Vec<Accesses> =
            ops.iter().map(|&op| accesses.of_op(ir, aliases, op)).collect();
        require!(ops.iter().all(|&op| tfmill_tf::signature_of(ir, op).is_some()));
        // An op that may touch anything puts all effects in one chain.
        let is_one_chain = touched.iter().any(|own| own.states.contains_key(&State::Anything));
        for own in touched.iter_mut().filter(|own| is_one_chain && !own.states.is_empty()) {
            own.states = [(State::Anything, Effect::Write)].into();
        }

        let awaited = upstream(ir, [fetch]);
        let is_check = |&(&op, own): &(&Op, &Accesses)| {
            let must_run = ir.effect(op) == Effect::Write || ir.callee(op).is_some();
            must_run && own.is_empty() && awaited.contains(&op)
        };
        let checks = ops.iter().zip(&touched).filter(is_check).map(|(&op, _)| op).collect();

        let fresh = ops.iter().filter(|&&op| makes_resource(ir, op)).flat_map(|&op| ir.results(op));
        let fresh = states(aliases, fresh.copied());
        touched.iter_mut().for_each(|own| own.states.retain(|state, _| !fresh.contains(state)));
        let packed = ir.function_args(self.body).iter().copied();
        let packed = states(aliases, packed.filter(|&arg| by_device && self.is_packed(ir, arg)));

        let chain = |ops: Vec<Op>| {
            let mut ends: Vec<Op> = ops.iter().copied().filter(|op| awaited.contains(op)).collect();
            let implied = upstream(ir, ends.iter().filter_map(|&op| ir.parent(op)));
            ends.retain(|op| !implied.contains(op));
            Chain { ops, ends }
        };
        let chains = group(ir, &ops, &touched, &packed).into_iter().map(chain).collect();
        Some(Effects { chains, checks })
    }

    /// Whether `arg` is a variable of which each device has its own copy.
    fn is_packed(&self, ir: &Ir, arg: Value) -> bool {
        self.users.iter().all(|&user| {
            let given = ir.operands(user)[ir.position(arg)];
            ir.enclosing_function(user).is_some_and(|caller| {
                ir.function_args(caller).contains(&given)
                    && ir.arg_attrs(caller, ir.position(given)).contains("tf._composite_device")
            })
        })
    }

    fn pass_tokens(&self, ir: &mut Ir, effects: &Effects) -> Option<()> {
        let graph = only_graph(ir, self.body)?;
        let (fetch, end) = (ir.last(ir.body(graph)?)?, ir.function_return(self.body)?);
        let (data, barriers) = split_controls(ir, ir.operands(fetch));
        let (mut fetched, barriers) = (data.to_vec(), barriers.to_vec());
        let first = ir.first(ir.body(graph)?)?;
        for chain in &effects.chains {
            let token = ir.add_arg(ir.body(self.body)?, token_type());
            let arrival = copy(ir, token, first, &[]);
            for &op in &chain.ops {
                ir.add_operand(ir.parent(op)?, control_of(ir, arrival)?);
            }
            let departure = copy(ir, token, fetch, &controls(ir, &chain.ends));
            fetched.push(ir.result(departure)?);
            let result = ir.add_result(graph, token_type());
            ir.add_operand(end, result);
        }
        ir.set_operands(fetch, &[fetched, controls(ir, &effects.checks)].concat());
        erase_idle_barriers(ir, barriers);

        let count = effects.chains.len();
        if count > 0 {
            await_tokens(ir, self.condition, count);
            for function in [self.condition, self.body] {
                ir.remove_attr(function, "tf._input_shapes");
                ir.sync_signature(function);
            }
            self.users.iter().for_each(|&user| _ = give_tokens(ir, user, count));
        }
        Some(())
    }
}

/// The analysis of a body takes its arguments to be different resources.
fn has_distinct_resources(ir: &Ir, repeat: Op, accesses: &ModuleAccesses) -> Option<bool> {
    let aliases = accesses.aliases(ir.enclosing_function(repeat)?)?;
    let mut seen = FxHashSet::default();
    let ids = resources(ir, ir.operands(repeat)).into_iter().map(|it| aliases.resources(it));
    Some(ids.collect::<Option<Vec<_>>>()?.concat().into_iter().all(|id| seen.insert(id)))
}

/// Such a resource lives for one iteration, so no other has to wait for it.
fn makes_resource(ir: &Ir, op: Op) -> bool {
    tfmill_tf::signature_of(ir, op).is_some_and(|it| it.has(Trait::UniqueResourceAllocation))
        && variable_name(ir, op).is_none()
}

fn states(aliases: &Aliases, handles: impl Iterator<Item = Value>) -> FxHashSet<State> {
    handles.filter_map(|handle| aliases.resources(handle)).flatten().map(State::Resource).collect()
}

/// The ops in the islands that `nodes` wait for, directly or not.
fn upstream(ir: &Ir, nodes: impl IntoIterator<Item = Op>) -> FxHashSet<Op> {
    let (mut pending, mut seen) = (Vec::from_iter(nodes), FxHashSet::default());
    while let Some(node) = pending.pop() {
        let inputs = executor::inputs(ir, node).into_iter().filter_map(|it| ir.defining_op(it));
        pending
            .extend(inputs.filter(|&island| wrapped(ir, island).is_some_and(|op| seen.insert(op))));
    }
    seen
}

/// Puts the ops that touch one state together. An op that uses only its device's copies of `packed`
/// variables goes with the others on that device, and with any other that it is ordered against.
fn group(ir: &Ir, ops: &[Op], touched: &[Accesses], packed: &FxHashSet<State>) -> Vec<Vec<Op>> {
    let device = |index: usize| {
        let mut used = touched[index].states.keys().filter(|it| matches!(it, State::Resource(_)));
        require!(packed.contains(used.next()?) && used.all(|state| packed.contains(state)));
        Some(State::Hidden("device", marks::device(ir, ops[index])?.to_string()))
    };
    let mut leaders: Vec<usize> = (0..ops.len()).collect();
    let (mut first_users, mut seen) = (FxHashMap::default(), FxHashMap::default());
    for (index, own) in touched.iter().enumerate().filter(|(_, own)| !own.states.is_empty()) {
        let states = device(index).map_or(own.states.keys().cloned().collect(), |it| vec![it]);
        for state in states {
            join(&mut leaders, index, *first_users.entry(state).or_insert(index));
        }
        let Some(island) = ir.parent(ops[index]) else { continue };
        let earlier = ir.operands(island).iter().filter_map(|&it| seen.get(&ir.defining_op(it)?));
        for &other in earlier {
            if device(index).is_some() != device(other).is_some()
                && own.conflicts_with(&touched[other])
            {
                join(&mut leaders, index, other);
            }
        }
        seen.insert(island, index);
    }
    let mut groups: BTreeMap<usize, Vec<Op>> = BTreeMap::new();
    for index in (0..ops.len()).filter(|&index| !touched[index].states.is_empty()) {
        groups.entry(leader(&leaders, index)).or_default().push(ops[index]);
    }
    groups.into_values().collect()
}

fn leader(leaders: &[usize], mut index: usize) -> usize {
    while leaders[index] != index {
        index = leaders[index];
    }
    index
}

fn join(leaders: &mut [usize], a: usize, b: usize) {
    let (a, b) = (leader(leaders, a), leader(leaders, b));
    leaders[a.max(b)] = a.min(b);
}

fn token_type() -> Type {
    Type::tensor(&[], Type::I32)
}

fn controls(ir: &Ir, ops: &[Op]) -> Vec<Value> {
    ops.iter().filter_map(|&op| control_of(ir, ir.parent(op)?)).collect()
}

/// Wraps `op`, which stands in a graph, in an island.
fn isolate(ir: &mut Ir, op: Op, before: Op, controls: &[Value]) -> Op {
    let island = executor::wrap(ir, op, controls);
    ir.place(island, Position::Before(before));
    island
}

/// An island that gives `token` once `controls` have fired.
fn copy(ir: &mut Ir, token: Value, before: Op, controls: &[Value]) -> Op {
    let state = OpState::of("tf.Identity", &[token]).result(token_type());
    let identity = Builder::before(ir, before).build(state);
    isolate(ir, identity, before, controls)
}

fn erase_idle_barriers(ir: &mut Ir, mut controls: Vec<Value>) {
    while let Some(control) = controls.pop() {
        let Some(island) = ir.defining_op(control).filter(|&op| !ir.is_erased(op)) else {
            continue;
        };
        if ir.is_unused(island) && sole_op(ir, island, "tf.NoOp").is_some() {
            controls.extend(ir.operands(island));
            ir.erase(island);
        }
    }
}

/// A condition that looks at state must see all that the iteration before it did.
fn await_tokens(ir: &mut Ir, condition: Op, count: usize) -> Option<()> {
    let (graph, entry) = (only_graph(ir, condition)?, ir.body(condition)?);
    let mut waiting = inner_ops(ir, graph);
    waiting.retain(|&node| {
        ir.is(node, ISLAND) && inner_ops(ir, node).iter().any(|&op| ir.effect(op) != Effect::None)
    });
    for _ in 0..count {
        let token = ir.add_arg(entry, token_type());
        let Some(&first) = waiting.first() else { continue };
        let arrival = copy(ir, token, first, &[]);
        let arrived = control_of(ir, arrival)?;
        waiting.iter().for_each(|&island| ir.add_operand(island, arrived));
    }
    Some(())
}

fn give_tokens(ir: &mut Ir, repeat: Op, count: usize) -> Option<()> {
    let old = ir.parent(repeat)?;
    let one = constant(&mut Builder::before(ir, old), Tensor::scalar(1i32), Attrs::new());
    let source = isolate(ir, ir.defining_op(one)?, old, &[]);
    let (token, values) = (ir.result(source)?, ir.results(repeat).len());
    for _ in 0..count {
        ir.add_operand(repeat, token);
        ir.add_result(repeat, token_type());
    }
    ir.edit_attrs(repeat, |attrs| *attrs = attrs.filtered(|name| !marks::lists_values(name)));
    let awaited = ir.operands(old).to_vec();
    let new = isolate(ir, repeat, old, &awaited);
    let results = [&ir.results(new)[..values], &[control_of(ir, new)?]].concat();
    ir.replace(old, &results);
    Some(())
}
