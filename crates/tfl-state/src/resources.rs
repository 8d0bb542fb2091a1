//! Finding all that a module does with one resource.
//!
//! From each op that opens one, its handle is followed through calls, loops and branches, and on to
//! the openers of the same name. All handles that meet on the way count as one resource.

use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Ir, Op, Type, Value};

use tfmill_tf_flow::wiring::{Slot, Wiring};

/// A resource, with the others of its kind that branches or loops mix it up with.
pub struct Resource {
    /// The ops that open it, in the order of the module.
    pub openers: Vec<Op>,
    pub handles: Vec<Value>,
    pub uses: Vec<Slot>,
    /// Whether all handles come from `openers`.
    pub is_traced: bool,
}

impl Resource {
    /// The resources that ops called `opener` open.
    pub fn all(ir: &Ir, module: Op, opener: &str) -> Vec<Resource> {
        let openers = ir.find_all(module, opener);
        if openers.is_empty() {
            return Vec::new();
        }
        let mut namesakes: FxHashMap<_, Vec<Value>> = FxHashMap::default();
        for &op in &openers {
            namesakes.entry(name(ir, op)).or_default().extend(ir.result(op));
        }
        let kin = |op| {
            let known = name(ir, op).filter(|_| ir.is(op, opener));
            known.and_then(|name| namesakes.get(&Some(name)).cloned()).unwrap_or_default()
        };
        let positions: FxHashMap<Op, usize> = openers.iter().copied().zip(0..).collect();
        let (wiring, mut seen) = (Wiring::of(ir, module), FxHashSet::default());
        let mut resources = Vec::new();
        for handle in openers.iter().filter_map(|&op| ir.result(op)) {
            if seen.contains(&handle) {
                continue;
            }
            let family = wiring.family(ir, handle, &kin);
            seen.extend(family.sources.iter().copied());
            let own = family.sources.iter().filter_map(|&source| ir.defined_by(source, opener));
            let mut own: Vec<Op> = own.collect();
            own.sort_by_key(|op| positions.get(op));
            resources.push(Resource {
                is_traced: own.len() == family.sources.len(),
                openers: own,
                handles: family.values,
                uses: family.sinks,
            });
        }
        resources
    }

    pub fn users(&self) -> impl Iterator<Item = Op> {
        self.uses.iter().map(|slot| slot.0)
    }

    /// Whether it really is one resource.
    pub fn is_single(&self, ir: &Ir) -> bool {
        let is_same = |&[a, b]: &[Op; 2]| name(ir, a).is_some() && name(ir, a) == name(ir, b);
        self.is_traced && self.openers.array_windows().all(is_same)
    }

    /// LiteRT wants to know the shape of each handle.
    pub fn shape_handles(&self, ir: &mut Ir, shape: &[i64]) {
        for &handle in &self.handles {
            ir.set_type(handle, Type::tensor(shape, ir.element(handle)));
            let owner = ir.defining_block(handle).and_then(|block| ir.block_owner(block));
            if let Some(function) = owner.filter(|&op| ir.has(op, tfmill_ir::Traits::FUNCTION)) {
                ir.sync_signature(function);
            }
        }
    }
}

/// What makes two openers open the same resource, unless it is anonymous.
fn name(ir: &Ir, op: Op) -> Option<(&str, &str)> {
    let name = ir.str_attr(op, "shared_name").filter(|name| !name.is_empty())?;
    Some((ir.str_attr(op, "container").unwrap_or_default(), name))
}
