//! Which state each op reads and writes.

use super::{Aliases, ResourceId};
use crate::calls::{CallOrder, CallSite};
use crate::support::{is_stateless, resources};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use tfmill_ir::{Effect, Ir, Name, Op, Traits, Value};
use tfmill_tf::signature::Trait;

/// Something that ops must take turns on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum State {
    /// All state but channels.
    Anything,
    Resource(ResourceId),
    /// State that no handle names: its kind, and which one of that kind.
    Hidden(Name, String),
    /// One end of a transfer between devices. It must not wait for unrelated ops, since the other
    /// end may be what those are waiting for.
    Channel(Name, String),
}

/// What one op does, with all that it holds and calls.
#[derive(Clone, Default)]
pub struct Accesses {
    /// Never [`Effect::None`].
    pub states: BTreeMap<State, Effect>,
    /// Making a resource orders nothing, as every use of the resource needs its handle.
    pub allocates: bool,
}

impl Accesses {
    pub fn is_empty(&self) -> bool {
        self.states.is_empty() && !self.allocates
    }

    /// Whether the two ops must keep their order.
    pub fn conflicts_with(&self, other: &Accesses) -> bool {
        let overlap = |a: &State, b: &State| match (a, b) {
            (State::Channel(..), _) | (_, State::Channel(..)) => a == b,
            _ => a == b || *a.min(b) == State::Anything,
        };
        self.states.iter().any(|(a, &first)| {
            other
                .states
                .iter()
                .any(|(b, &second)| first.max(second) == Effect::Write && overlap(a, b))
        })
    }

    fn add(&mut self, state: State, effect: Effect) {
        let known = self.states.entry(state).or_insert(effect);
        *known = effect.max(*known);
    }

    fn merge(&mut self, other: Accesses) {
        other.states.into_iter().for_each(|(state, effect)| self.add(state, effect));
        self.allocates |= other.allocates;
    }

    fn add_handles(&mut self, aliases: &Aliases, handles: &[Value], effect: Effect) {
        for &handle in handles {
            match aliases.resources(handle) {
                Some(ids) => ids.into_iter().for_each(|id| self.add(State::Resource(id), effect)),
                None => self.add(State::Anything, effect),
            }
        }
    }
}

/// The aliases in each function of a module, and what calling it does.
pub struct ModuleAccesses {
    aliases: FxHashMap<Op, Aliases>,
    /// Leaves out the resources that the function is given, which its callers know better.
    summaries: FxHashMap<Op, Accesses>,
    /// The functions that at most assert, so that asserting does not change the order of calls.
    pure: FxHashSet<Op>,
}

impl ModuleAccesses {
    pub fn of(ir: &Ir, module: Op) -> ModuleAccesses {
        let passthrough = super::Passthrough::of_module(ir, module);
        let mut known = ModuleAccesses {
            aliases: FxHashMap::default(),
            summaries: FxHashMap::default(),
            pure: FxHashSet::default(),
        };
        for function in CallOrder::of(ir, module).callees_first {
            known.aliases.insert(function, Aliases::new(ir, function, &passthrough));
            if ir.body(function).is_some() {
                known.summarize(ir, function);
            }
        }
        known
    }

    pub fn aliases(&self, function: Op) -> Option<&Aliases> {
        self.aliases.get(&function)
    }

    fn summarize(&mut self, ir: &Ir, function: Op) {
        let aliases = &self.aliases[&function];
        let mut given = Accesses::default();
        given.add_handles(aliases, &resources(ir, ir.function_args(function)), Effect::Write);
        let inside = self.of_children(ir, aliases, function);
        let mut summary = Accesses { allocates: inside.allocates, ..Accesses::default() };
        for (state, effect) in inside.states {
            match state {
                State::Resource(_) if given.states.contains_key(&state) => {}
                State::Resource(_) => summary.add(State::Anything, effect),
                _ => summary.add(state, effect),
            }
        }
        self.summaries.insert(function, summary);

        let is_pure = |op: Op| {
            ir.is(op, "tf.Assert")
                || ir.effect(op) == Effect::None
                || CallSite::of(ir, op).is_some_and(|site| self.are_pure(&site.functions))
        };
        if ir.descendants(function).into_iter().all(is_pure) {
            self.pure.insert(function);
        }
    }

    fn are_pure(&self, functions: &[Op]) -> bool {
        functions.iter().all(|function| self.pure.contains(function))
    }

    fn of_children(&self, ir: &Ir, aliases: &Aliases, op: Op) -> Accesses {
        let mut all = Accesses::default();
        // A stateless branch vouches for the custom ops in it, unless those take a resource.
        let vouches = ir.is(op, "tf.IfRegion") && ir.flag(op, "is_stateless");
        let is_vouched = |child| {
            vouches
                && ir.dialect_name(child) == "tf"
                && tfmill_tf::signature_of(ir, child).is_none()
                && resources(ir, ir.operands(child)).is_empty()
        };
        for child in
            ir.children(op).filter(|&it| !ir.has(it, Traits::TERMINATOR) && !is_vouched(it))
        {
            all.merge(self.of_op(ir, aliases, child));
        }
        all
    }

    /// `aliases` are those of the function that holds `op`.
    pub fn of_op(&self, ir: &Ir, aliases: &Aliases, op: Op) -> Accesses {
        if WRAPPERS.contains(&ir.name(op)) {
            return self.of_children(ir, aliases, op);
        }
        let mut all = Accesses::default();
        if is_stateless(ir, op) || ir.callee(op).is_some_and(|callee| self.are_pure(&[callee])) {
            return all;
        }
        let handles = resources(ir, ir.operands(op));
        let signature = tfmill_tf::signature_of(ir, op);
        if let Some(site) = CallSite::of(ir, op) {
            all.add_handles(aliases, &handles, Effect::Write);
            for function in &site.functions {
                match self.summaries.get(function) {
                    Some(summary) => all.merge(summary.clone()),
                    None => all.add(State::Anything, Effect::Write),
                }
            }
        } else if signature.is_some_and(|signature| signature.has(Trait::DeclaresEffects)) {
            all = self.of_children(ir, aliases, op);
            all.allocates |= !resources(ir, ir.results(op)).is_empty();
            all.add_handles(aliases, &handles, ir.effect(op));
            let has_handles = all.allocates || !handles.is_empty();
            hidden(ir, op, has_handles)
                .into_iter()
                .for_each(|(state, effect)| all.add(state, effect));
        } else {
            all.add(State::Anything, Effect::Write);
        }
        all
    }
}

/// The ops that do only what the ops in their regions do.
const WRAPPERS: &[Name] = &[
    "tf.CaseRegion",
    "tf.IfRegion",
    "tf.WhileRegion",
    "tf_device.cluster",
    "tf_device.launch",
    "tf_executor.graph",
    "tf_executor.island",
];

/// The state that an op with known effects touches besides its handles.
fn hidden(ir: &Ir, op: Op, has_handles: bool) -> Vec<(State, Effect)> {
    let which = |attrs: &[&str]| {
        let values = attrs.iter().map(|attr| ir.attr(op, attr).map(ToString::to_string));
        values.flatten().filter(|value| value != "\"\"").collect::<Vec<_>>().join(",")
    };
    let write = |kind, attrs| (State::Hidden(kind, which(attrs)), Effect::Write);
    let channel = |end, attrs| (State::Channel(end, which(attrs)), Effect::Write);
    const KEY: &[&str] = &["key", "tensor_name", "send_device", "recv_device"];
    let name = ir.name(op).trim_start_matches("tf.");
    vec![match name {
        // These must run, but in no order.
        "CheckNumerics"
        | "GlobalIterId"
        | "TPUCompilationResult"
        | "TPUCompileSucceededAssert"
        | "_InternalTestMustExecuteTrait_"
        | "_TPUCompileMlir"
        | "_XlaCompileMlirPlaceholderProgramKey" => return Vec::new(),
        "XlaCallModule" if crate::calls::mentioned_functions(ir, op).is_empty() => {
            return Vec::new();
        }
        "XlaCallModule" => (State::Anything, Effect::Write),
        "Send" | "_Send" | "_HostSend" | "XlaSend" | "XlaSendToHost" | "_XlaSendFromHost"
        | "_XlaSendFromHostV2" => channel("send", KEY),
        "Recv" | "_Recv" | "_HostRecv" | "XlaRecv" | "XlaRecvFromHost" | "_XlaRecvAtHost"
        | "_XlaRecvAtHostV2" => channel("receive", KEY),
        "XlaHostCompute" | "_XlaHostComputeMlir" => {
            let (send, receive) =
                (channel("send", &["send_key"]), channel("receive", &["recv_key"]));
            return vec![send, receive, write("host computation", &[])];
        }
        "GeneratorDataset" | "GeneratorDatasetRegion" => write("generator", &[]),
        "TPUExecute" | "TPUExecuteAndUpdateVariables" => write("TPU program", &[]),
        "_XlaRun" => write("XLA program", &[]),
        "XlaLaunch" => write("XLA launch", &["device"]),
        "NcclAllReduce" => write("NCCL", &["device"]),
        _ if name.contains("EnqueueTPUEmbedding") => write("queue", &["device", "device_ordinal"]),
        _ if name.contains("TPUEmbedding") => {
            (State::Hidden("embedding", String::new()), Effect::Read)
        }
        // Each random op has a generator of its own.
        _ if name.starts_with("Random") => {
            (State::Hidden("random", op.index().to_string()), Effect::Write)
        }
        _ if has_handles => return Vec::new(),
        _ if name.starts_with("Collective") => write("collective", &[]),
        _ => (State::Hidden("other", String::new()), ir.effect(op)),
    }]
}
