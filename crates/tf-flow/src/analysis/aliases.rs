//! Which resources each handle of a function may refer to.

use super::Passthrough;
use crate::calls::{CallSite, Flow};
use crate::support::{is_resource, resources};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use tfmill_ir::{Attr, Ir, Name, Op, Value};
use tfmill_tf::device::Replicate;
use tfmill_tf::signature::Trait;

/// One resource, as far as one function can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ResourceId(usize);

/// Stands for every resource.
const UNKNOWN: ResourceId = ResourceId(0);

/// The `shared_name` by which TensorFlow asks for a resource that is shared with nothing.
const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

/// A container and a name in it.
pub type VariableName = [Option<Attr>; 2];

/// The name under which `op` opens a resource, unless that is shared with nothing.
pub fn variable_name(ir: &Ir, op: Op) -> Option<VariableName> {
    let is_named = ir.str_attr(op, "shared_name").is_some_and(|name| name != ANONYMOUS);
    is_named.then(|| ["container", "shared_name"].map(|attr| ir.attr(op, attr).cloned()))
}

type Ids = BTreeSet<ResourceId>;

/// The handles of one function. Its arguments are taken to be distinct resources, unless their
/// `tf._resource_arg_unique_id` is equal.
#[derive(Default)]
pub struct Aliases {
    ids: FxHashMap<Value, Ids>,
    count: usize,
    /// The resources that ops open, by container and name.
    named: FxHashMap<VariableName, ResourceId>,
    /// The argument of a nested region has an id of its own. These are what it may stand for.
    bound: FxHashMap<ResourceId, Ids>,
}

impl Aliases {
    /// To analyze many functions of one module, share a [`Passthrough`] through [`Aliases::new`].
    pub fn of_function(ir: &Ir, function: Op) -> Aliases {
        let calls_with_handles = ir
            .descendants(function)
            .into_iter()
            .any(|op| !resources(ir, ir.results(op)).is_empty() && CallSite::of(ir, op).is_some());
        let passthrough = match calls_with_handles {
            true => Passthrough::of_module(ir, ir.symbol_table(function)),
            false => Passthrough::default(),
        };
        Aliases::new(ir, function, &passthrough)
    }

    pub fn new(ir: &Ir, function: Op, passthrough: &Passthrough) -> Aliases {
        let mut aliases = Aliases::default();
        let mut shared = FxHashMap::default();
        for arg in resources(ir, ir.function_args(function)) {
            let group = ir.arg_attrs(function, ir.position(arg)).get("tf._resource_arg_unique_id");
            let fresh = aliases.fresh();
            let id = group.map_or(fresh, |group| *shared.entry(group).or_insert(fresh));
            aliases.ids.insert(arg, [id].into());
        }
        aliases.visit_regions(ir, function, passthrough);
        aliases
    }

    /// The resources that `handle` may refer to, or `None` if it could be any.
    pub fn resources(&self, handle: Value) -> Option<Vec<ResourceId>> {
        let mut seen = self.ids.get(&handle)?.clone();
        let mut pending = Vec::from_iter(seen.clone());
        while let Some(id) = pending.pop() {
            pending
                .extend(self.bound.get(&id).into_iter().flatten().filter(|&&id| seen.insert(id)));
        }
        seen.retain(|id| !self.bound.contains_key(id));
        (!seen.contains(&UNKNOWN)).then(|| seen.into_iter().collect())
    }

    /// As [`Aliases::resources`], but the argument of a region counts as a resource of its own.
    pub fn local_resources(&self, handle: Value) -> Option<&Ids> {
        self.ids.get(&handle).filter(|ids| !ids.contains(&UNKNOWN))
    }

    fn fresh(&mut self) -> ResourceId {
        self.count += 1;
        ResourceId(self.count)
    }

    fn union(&self, handles: impl IntoIterator<Item = Option<Value>>) -> Ids {
        let ids = |handle: Option<Value>| {
            handle.and_then(|handle| self.ids.get(&handle).cloned()).unwrap_or([UNKNOWN].into())
        };
        handles.into_iter().flat_map(ids).collect()
    }

    fn visit_regions(&mut self, ir: &Ir, owner: Op, passthrough: &Passthrough) {
        for op in ir.children(owner) {
            let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
            let args: Vec<Value> =
                blocks.flat_map(|&block| resources(ir, ir.args(block))).collect();
            for arg in args {
                let id = self.fresh();
                self.ids.insert(arg, [id].into());
                self.bound.insert(id, self.union(bindings(ir, op, arg, passthrough)));
            }
            self.visit_regions(ir, op, passthrough);
            for &result in ir.results(op).iter().filter(|&&result| is_resource(ir, result)) {
                let ids = match self.allocated(ir, op) {
                    Some(id) => [id].into(),
                    None => self.union(sources(ir, op, result, passthrough)),
                };
                self.ids.insert(result, ids);
            }
        }
    }

    /// The resource that `op` makes or opens.
    fn allocated(&mut self, ir: &Ir, op: Op) -> Option<ResourceId> {
        if let Some(kind) = KNOWN_BY_KIND.iter().find(|kind| kind.contains(&ir.name(op))) {
            let fresh = self.fresh();
            return Some(*self.named.entry([None, Some(kind[0].into())]).or_insert(fresh));
        }
        let is_unique = tfmill_tf::signature_of(ir, op)?.has(Trait::UniqueResourceAllocation);
        if !is_unique && !OPENED_BY_NAME.contains(&ir.name(op)) {
            return None;
        }
        let fresh = self.fresh();
        Some(variable_name(ir, op).map_or(fresh, |name| *self.named.entry(name).or_insert(fresh)))
    }
}

/// All the handles that the ops of one row give may be the same, but are no other row's.
const KNOWN_BY_KIND: &[&[Name]] = &[
    &["tf.Iterator", "tf.IteratorV2", "tf.MultiDeviceIterator"],
    &["tf.DummyIterationCounter"],
    &["tf.DummyMemoryCache"],
    &["tf.DummySeedGenerator"],
];

const OPENED_BY_NAME: &[Name] = &[
    "tf.HashTableV2",
    "tf.MutableDenseHashTableV2",
    "tf.MutableHashTableOfTensorsV2",
    "tf.MutableHashTableV2",
    "tf.SummaryWriter",
    "tf.VarHandleOp",
];

/// The handles that a result may be a copy of. `None` is one that cannot be traced.
fn sources(ir: &Ir, op: Op, result: Value, passthrough: &Passthrough) -> Vec<Option<Value>> {
    let index = ir.position(result);
    match (ir.name(op), CallSite::of(ir, op)) {
        ("tf.TPUReplicatedInput", _) => ir.operands(op).iter().copied().map(Some).collect(),
        ("tf.IfRegion" | "tf.CaseRegion", _) => {
            let yielded = |&region| ir.yielded(ir.entry(region)?).get(index).copied();
            ir.regions(op).iter().map(yielded).collect()
        }
        ("tf.WhileRegion", _) => carried_in_region(ir, op, index, passthrough),
        (_, Some(site)) if site.flow == Flow::Loop => {
            carried(ir, op, index, &|index| passthrough.of_result(site.functions[1], index))
        }
        (_, Some(site)) => {
            let input = |&f: &Op| site.inputs(ir).get(passthrough.of_result(f, index)?).copied();
            site.functions.iter().map(input).collect()
        }
        _ => vec![passthrough.step(ir, result)],
    }
}

/// The handles that the argument of one of `op`'s regions may be given.
fn bindings(ir: &Ir, op: Op, arg: Value, passthrough: &Passthrough) -> Vec<Option<Value>> {
    match ir.name(op) {
        "tf.WhileRegion" => carried_in_region(ir, op, ir.position(arg), passthrough),
        _ => {
            let replicate = ir.view::<Replicate>(op);
            let inputs = replicate.as_ref().and_then(|op| op.inputs().nth(ir.position(arg)));
            inputs.map_or(vec![None], |inputs| inputs.iter().copied().map(Some).collect())
        }
    }
}

fn carried_in_region(ir: &Ir, op: Op, index: usize, known: &Passthrough) -> Vec<Option<Value>> {
    carried(ir, op, index, &|index| {
        let (cond, body) = (ir.region_body(op, 0)?, ir.region_body(op, 1)?);
        let forwarded = ir.yielded(cond).get(1..)?;
        tfmill_ir::require!(forwarded.is_empty() || forwarded == ir.args(cond));
        known.argument(ir, body, *ir.yielded(body).get(index)?)
    })
}

/// The operands that may stand at `index` of a loop after any number of iterations, given from
/// which position an iteration fills each.
fn carried(
    ir: &Ir,
    op: Op,
    index: usize,
    filled_from: &dyn Fn(usize) -> Option<usize>,
) -> Vec<Option<Value>> {
    let mut positions = vec![Some(index)];
    while let Some(&Some(last)) = positions.last()
        && !positions.contains(&filled_from(last))
    {
        positions.push(filled_from(last));
    }
    positions.into_iter().map(|position| ir.operand(op, position?)).collect()
}
