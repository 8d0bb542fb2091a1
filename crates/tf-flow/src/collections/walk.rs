//! Carrying decomposed collections through calls, branches and loops.
//!
//! The value that was a collection becomes its buffer, or the variable that holds the buffer. What
//! else belongs to it travels as further operands, arguments and results, after all the old ones.

use crate::calls::{CallSite, Flow};
use crate::specialize::Specializer;
use crate::support::{bypass, substitute};
use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Block, Builder, Ir, Op, Result, Traits, Type, Value, bail, ensure};

/// What goes with a buffer.
#[derive(Clone, Default)]
pub(super) struct Collection {
    /// Its length or its gradients, each under a name.
    pub companions: Vec<(String, Value)>,
    pub is_fixed: bool,
    pub accumulates: bool,
}

impl Collection {
    pub(super) fn with_length(length: Value) -> Collection {
        Collection { companions: vec![(String::new(), length)], ..Collection::default() }
    }

    pub(super) fn length(&self) -> Result<Value> {
        Ok(self.companions.first().ok_or("has no length")?.1)
    }

    /// The same collection, with a new value in the place of each companion.
    fn carried(&self, mut carry: impl FnMut(Value) -> Value) -> Collection {
        let companions = self.companions.iter().map(|(name, value)| (name.clone(), carry(*value)));
        Collection { companions: companions.collect(), ..*self }
    }
}

/// The collections so far, by their buffers.
#[derive(Default)]
pub(super) struct Known {
    pub collections: FxHashMap<Value, Collection>,
    /// What [`Known::plain`] has made.
    copies: Vec<Op>,
}

impl Known {
    /// The operand at `index`, which must be a collection.
    pub(super) fn operand(&self, ir: &Ir, op: Op, index: usize) -> Result<(Value, Collection)> {
        let found = ir
            .operand(op, index)
            .and_then(|value| Some((value, self.collections.get(&value)?.clone())));
        found
            .ok_or_else(|| "works on a collection that cannot be traced to where it is made".into())
    }

    pub(super) fn has(&self, value: Value) -> bool {
        self.collections.contains_key(&value)
    }

    /// A buffer as an ordinary tensor. Until the pass ends, a copy keeps the two apart.
    pub(super) fn plain(&mut self, b: &mut Builder, buffer: Value) -> Value {
        let copy = b.apply("tf.Identity", &[buffer]);
        self.copies.extend(b.defining_op(copy));
        copy
    }

    pub(super) fn add(&mut self, buffer: Value, collection: Collection) -> Value {
        self.collections.insert(buffer, collection);
        buffer
    }
}

/// Builds the results of an op, or gives `None` if the op is not about this kind of collection.
type Lower = fn(&mut Builder, &mut Known, Op) -> Result<Option<Vec<Value>>>;

pub(super) struct Kind {
    pub suffix: &'static str,
    /// Whether a collection is a handle that ops change through, rather than a value.
    pub is_handle: bool,
    pub lower: Lower,
    /// Makes the companions that the functions of a call site will ask for.
    pub prepare: fn(&mut Ir, &mut Known, &CallSite),
}

/// Starts at `main`, or without one at each function that is only called from outside.
pub(super) fn decompose(ir: &mut Ir, module: Op, kind: &'static Kind) -> Result {
    let specializer = Specializer::new(ir, module, kind.suffix);
    let mut pending = ir.functions(module);
    let main = ir.lookup(module, "main").filter(|main| pending.contains(main));
    pending.retain(|&f| {
        main.map_or(ir.is_public(f) && !specializer.is_mentioned(f), |main| f == main)
    });
    let mut walk = Walk { kind, known: Known::default(), specializer, pending, depth: 0 };
    let mut seen = FxHashSet::default();
    while let Some(function) = walk.pending.pop() {
        if seen.insert(function) {
            walk.regions(ir, function)?;
            if let Some(exit) = ir.children(function).find(|&op| walk.is_open_exit(ir, op)) {
                return Err(ir.error(exit, "gives a collection to callers that cannot be changed"));
            }
        }
    }
    walk.known.copies.into_iter().for_each(|copy| bypass(ir, copy));
    Ok(())
}

/// The ops whose results are, one for one, what a region of theirs yields.
const FORWARDERS: &[&str] =
    &["tf.CaseRegion", "tf.IfRegion", "tf_device.cluster", "tf_device.launch"];

struct Walk {
    kind: &'static Kind,
    known: Known,
    specializer: Specializer,
    /// Functions that take and give no collection, and so keep their signatures.
    pending: Vec<Op>,
    depth: usize,
}

impl Walk {
    fn any_known(&self, values: &[Value]) -> bool {
        values.iter().any(|value| self.known.has(*value))
    }

    fn is_open_exit(&self, ir: &Ir, op: Op) -> bool {
        ir.has(op, Traits::TERMINATOR) && self.any_known(ir.operands(op))
    }

    fn regions(&mut self, ir: &mut Ir, owner: Op) -> Result {
        for op in ir.children(owner).collect::<Vec<_>>() {
            self.op(ir, op).map_err(|error| error.or_at(ir, op))?;
        }
        Ok(())
    }

    fn op(&mut self, ir: &mut Ir, op: Op) -> Result {
        let takes_collection = self.any_known(ir.operands(op));
        let values = match ir.name(op) {
            "tf.Identity" | "tf.IdentityN" | "tf.StopGradient" | "tf.Cast" if takes_collection => {
                Some(ir.operands(op).to_vec())
            }
            _ => (self.kind.lower)(&mut Builder::before(ir, op), &mut self.known, op)?,
        };
        if let Some(values) = values {
            for (old, new) in ir.results(op).to_vec().into_iter().zip(values) {
                match self.known.has(new) {
                    true => ir.replace_uses(old, new),
                    false => substitute(ir, old, new, "tensor.cast"),
                }
            }
            ir.erase(op);
            Ok(())
        } else if let Some(site) = CallSite::of(ir, op) {
            self.call_site(ir, site)
        } else if ir.is(op, "tf.WhileRegion") {
            self.loop_region(ir, op)
        } else {
            ensure!(
                !takes_collection || ir.has(op, Traits::TERMINATOR),
                "uses a collection in a way that has no decomposition"
            );
            self.regions(ir, op)?;
            let blocks: Vec<Block> = ir.regions(op).iter().filter_map(|&r| ir.entry(r)).collect();
            let yields_collection = blocks.iter().any(|&block| self.any_known(ir.yielded(block)));
            ensure!(
                !(yields_collection && self.kind.is_handle),
                "must not give a handle as a result"
            );
            ensure!(
                !yields_collection || FORWARDERS.contains(&ir.name(op)),
                "cannot give a collection"
            );
            if yields_collection { self.leave(ir, op, &blocks) } else { Ok(()) }
        }
    }

    fn call_site(&mut self, ir: &mut Ir, mut site: CallSite) -> Result {
        let is_list = |ty: Type| !self.kind.is_handle && tfmill_tf::data_type::is_variant(ty);
        if !self.any_known(site.inputs(ir)) && !ir.result_types(site.op).into_iter().any(is_list) {
            self.pending.extend(&site.functions);
            return Ok(());
        }
        (self.kind.prepare)(ir, &mut self.known, &site);
        let bodies = self.specializer.claim(ir, &mut site, self.depth)?;
        let inputs = site.inputs(ir).to_vec();
        self.enter(ir, site.op, &inputs, &bodies);
        self.depth += 1;
        site.functions.iter().try_for_each(|&function| self.regions(ir, function))?;
        self.depth -= 1;
        let producers = &bodies[bodies.len() - site.producers().len()..];
        if site.flow == Flow::Loop {
            self.expect_steady(ir, &inputs, producers[0])?;
        }
        if site.flow == Flow::Loop || !self.kind.is_handle {
            self.leave(ir, site.op, producers)?;
        }
        if self.kind.is_handle {
            self.forward_handles(ir, site.op, &inputs, producers);
        }
        site.functions.iter().for_each(|&function| ir.sync_signature(function));
        Ok(())
    }

    fn loop_region(&mut self, ir: &mut Ir, op: Op) -> Result {
        let inputs = ir.operands(op).to_vec();
        ensure!(
            !(self.kind.is_handle && self.any_known(&inputs)),
            "must capture its handles, not carry them"
        );
        let (cond, body) = ir.region_body(op, 0).zip(ir.region_body(op, 1)).ok_or("is empty")?;
        self.enter(ir, op, &inputs, &[cond, body]);
        if let Some(terminator) = ir.last(cond).filter(|&last| ir.operands(last).len() > 1) {
            ir.set_operands(terminator, &[&ir.yielded(cond)[..1], ir.args(cond)].concat());
        }
        self.regions(ir, op)?;
        self.expect_steady(ir, &inputs, body)?;
        self.leave(ir, op, &[body])
    }

    /// Passes the collections among `inputs` to the arguments of `blocks`.
    fn enter(&mut self, ir: &mut Ir, op: Op, inputs: &[Value], blocks: &[Block]) {
        for (index, &input) in inputs.iter().enumerate() {
            let Some(collection) = self.known.collections.get(&input).cloned() else { continue };
            collection.companions.iter().for_each(|&(_, value)| ir.add_operand(op, value));
            for &block in blocks {
                let arg = ir.args(block)[index];
                ir.set_type(arg, ir.ty(input));
                self.known.add(arg, collection.carried(|value| ir.add_arg(block, ir.ty(value))));
            }
        }
    }

    /// A loop's body must give back what it took: the same handles, or buffers of the same type.
    fn expect_steady(&self, ir: &Ir, inputs: &[Value], body: Block) -> Result {
        for (index, (&arg, &given)) in ir.args(body).iter().zip(ir.yielded(body)).enumerate() {
            let is_steady = match self.any_known(&inputs[index..=index]) {
                true if self.kind.is_handle => given == arg,
                true => ir.ty(given) == ir.ty(arg) && self.any_known(&[given]),
                false => !self.any_known(&[given]),
            };
            ensure!(is_steady, "must carry the same collection at {index} in every iteration");
        }
        Ok(())
    }

    /// Gives `op` the collections that `blocks` yield.
    fn leave(&mut self, ir: &mut Ir, op: Op, blocks: &[Block]) -> Result {
        for (index, result) in ir.results(op).to_vec().into_iter().enumerate() {
            let yielded: Vec<Value> =
                blocks.iter().filter_map(|&b| ir.yielded(b).get(index).copied()).collect();
            if !self.any_known(&yielded) {
                continue;
            }
            let mut joint = Collection { is_fixed: true, ..Collection::default() };
            for (&block, &value) in blocks.iter().zip(&yielded) {
                let layout = |value: Value| {
                    let companions = self.known.collections.get(&value)?.companions.iter();
                    Some((
                        ir.ty(value),
                        companions.map(|&(_, part)| ir.ty(part)).collect::<Vec<_>>(),
                    ))
                };
                let collection = self
                    .known
                    .collections
                    .get(&value)
                    .filter(|_| layout(value) == layout(yielded[0]));
                let Some((collection, terminator)) = collection.zip(ir.last(block)) else {
                    bail!("needs collections of one size from all its branches, at {index}");
                };
                collection
                    .companions
                    .iter()
                    .for_each(|&(_, value)| ir.add_operand(terminator, value));
                joint = Collection {
                    is_fixed: joint.is_fixed && collection.is_fixed,
                    ..collection.clone()
                };
            }
            ir.set_type(result, ir.ty(yielded[0]));
            self.known.add(result, joint.carried(|value| ir.add_result(op, ir.ty(value))));
        }
        Ok(())
    }

    /// Bypasses `op` for the handles that all of `blocks` give back.
    fn forward_handles(&self, ir: &mut Ir, op: Op, inputs: &[Value], blocks: &[Block]) {
        for (index, result) in ir.results(op).to_vec().into_iter().enumerate() {
            let source = |&block: &Block| {
                let position =
                    ir.args(block).iter().position(|arg| ir.yielded(block).get(index) == Some(arg));
                inputs.get(position?).copied().filter(|input| self.known.has(*input))
            };
            let sources: Vec<Option<Value>> = blocks.iter().map(source).collect();
            if let Some(&Some(input)) =
                sources.first().filter(|&first| sources.iter().all(|s| s == first))
            {
                ir.set_type(result, ir.ty(input));
                ir.replace_uses(result, input);
            }
        }
    }
}

/// The ops that use `handle` or a copy of it, also in the functions that it is passed to.
pub(super) fn accesses(ir: &Ir, handle: Value) -> Vec<Op> {
    let mut found = Vec::new();
    let mut seen = FxHashSet::from_iter([handle]);
    let mut pending = vec![handle];
    while let Some(handle) = pending.pop() {
        let mut uses = ir.uses(handle).to_vec();
        uses.sort_by_key(|used| used.op);
        for used in uses {
            let same_position = ir.results(used.op).get(used.index()).copied();
            let copies: Vec<Value> = match CallSite::of(ir, used.op) {
                Some(site) => {
                    let index = used.index().checked_sub(site.first_input());
                    let arg = |&function: &Op| ir.function_args(function).get(index?).copied();
                    let result = same_position.filter(|_| site.flow == Flow::Loop);
                    site.functions.iter().filter_map(arg).chain(result).collect()
                }
                None if matches!(ir.name(used.op), "tf.Identity" | "tf.IdentityN" | "tf.Cast") => {
                    Vec::from_iter(same_position)
                }
                None => {
                    found.push(used.op);
                    continue;
                }
            };
            pending.extend(copies.into_iter().filter(|&copy| seen.insert(copy)));
        }
    }
    found
}
