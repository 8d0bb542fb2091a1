//! The storage of a module, and the ways to read it.

use crate::{
    Attr, Attrs, Change, Dialect, Effect, FromAttr, Loc, Name, OpDef, OpState, Tensor, Traits,
    Type, builtin,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

macro_rules! ids {
    ($($(#[$doc:meta])* $id:ident in $field:ident: $data:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $id(pub(crate) u32);

        impl $id {
            /// A small number for side tables. Ids are never reused.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
        impl std::ops::Index<$id> for Arena {
            type Output = $data;
            fn index(&self, id: $id) -> &$data {
                &self.$field[id.index()]
            }
        }
        impl std::ops::IndexMut<$id> for Arena {
            fn index_mut(&mut self, id: $id) -> &mut $data {
                &mut self.$field[id.index()]
            }
        }
    )*};
}

ids! {
    Op in ops: OpData;
    /// The result of an op or the argument of a block.
    Value in values: ValueData;
    Block in blocks: BlockData;
    Region in regions: RegionData;
}

/// One operand of one op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    pub op: Op,
    pub(crate) operand: u32,
}

impl Use {
    pub fn index(self) -> usize {
        self.operand as usize
    }
}

/// What defines a value, and its position there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Result(Op, usize),
    Argument(Block, usize),
}

#[derive(Clone)]
pub struct OpData {
    pub(crate) def: &'static OpDef,
    pub(crate) operands: SmallVec<[Value; 4]>,
    /// Where each operand stands in its value's list of uses, for removal in constant time.
    pub(crate) use_slots: SmallVec<[u32; 4]>,
    pub(crate) results: SmallVec<[Value; 4]>,
    pub(crate) regions: Box<[Region]>,
    pub(crate) successors: Box<[Block]>,
    pub(crate) attrs: Attrs,
    pub(crate) loc: Loc,
}

/// Where an op stands. Kept apart from the rest, so that a walk of a large module stays in the cache.
#[derive(Clone, Copy, Default)]
pub struct Links {
    pub(crate) block: Option<Block>,
    pub(crate) previous: Option<Op>,
    pub(crate) next: Option<Op>,
    /// Grows along a block, with gaps, so that order is one comparison.
    pub(crate) rank: u64,
    pub(crate) erased: bool,
}

#[derive(Clone)]
pub struct ValueData {
    pub(crate) ty: Type,
    pub(crate) origin: Origin,
    pub(crate) uses: SmallVec<[Use; 2]>,
}

#[derive(Clone, Default)]
pub struct BlockData {
    pub(crate) region: Option<Region>,
    pub(crate) args: Vec<Value>,
    pub(crate) first: Option<Op>,
    pub(crate) last: Option<Op>,
}

#[derive(Clone, Default)]
pub struct RegionData {
    pub(crate) owner: Option<Op>,
    pub(crate) blocks: Vec<Block>,
}

#[derive(Clone, Default)]
pub struct Arena {
    pub(crate) ops: Vec<OpData>,
    pub(crate) links: Vec<Links>,
    pub(crate) values: Vec<ValueData>,
    pub(crate) blocks: Vec<BlockData>,
    pub(crate) regions: Vec<RegionData>,
}

impl Arena {
    pub(crate) fn links(&self, op: Op) -> &Links {
        &self.links[op.index()]
    }

    pub(crate) fn links_mut(&mut self, op: Op) -> &mut Links {
        &mut self.links[op.index()]
    }
}

/// One module and everything in it.
#[derive(Clone)]
pub struct Ir {
    pub(crate) arena: Arena,
    pub(crate) module: Op,
    /// The symbols in the body of each symbol table.
    pub(crate) symbols: FxHashMap<Block, FxHashMap<Box<str>, Op>>,
    pub(crate) journal: Option<Vec<Change>>,
    dialects: &'static [&'static Dialect],
    defs: FxHashMap<Name, &'static OpDef>,
}

impl Ir {
    /// An empty module that can hold the ops of `dialects`.
    pub fn new(dialects: &'static [&'static Dialect]) -> Ir {
        let mut ir = Ir {
            arena: Arena::default(),
            module: Op(0),
            symbols: FxHashMap::default(),
            journal: None,
            dialects,
            defs: FxHashMap::default(),
        };
        let (region, _) = ir.new_body(&[]);
        ir.module = ir.create(OpState::new("builtin.module").region(region), Loc::Unknown);
        ir
    }

    pub fn module(&self) -> Op {
        self.module
    }

    pub fn dialects(&self) -> &'static [&'static Dialect] {
        self.dialects
    }

    pub fn dialect(&self, name: &str) -> Option<&'static Dialect> {
        self.dialects.iter().copied().chain([&builtin::DIALECT]).find(|known| known.name == name)
    }

    /// The definition of the op called `name`. One that no dialect knows is [`Traits::UNKNOWN`].
    pub fn lookup_def(&mut self, name: &str) -> &'static OpDef {
        self.defs.get(name).copied().unwrap_or_else(|| {
            let dialect = name.split_once('.').and_then(|(prefix, _)| self.dialect(prefix));
            let def = dialect.and_then(|dialect| dialect.op(name));
            let def = def.unwrap_or_else(|| builtin::unknown_op(name));
            self.defs.insert(def.name, def);
            def
        })
    }

    /// More than the index of any op, for sizing side tables.
    pub fn op_capacity(&self) -> usize {
        self.arena.ops.len()
    }

    /// More than the index of any value.
    pub fn value_capacity(&self) -> usize {
        self.arena.values.len()
    }
}

/// Ops.
impl Ir {
    pub fn def(&self, op: Op) -> &'static OpDef {
        self.arena[op].def
    }

    pub fn name(&self, op: Op) -> Name {
        self.def(op).name
    }

    pub fn is(&self, op: Op, name: &str) -> bool {
        self.name(op) == name
    }

    /// The part of the name before the first dot, also for unknown ops.
    pub fn dialect_name(&self, op: Op) -> Name {
        self.name(op).split('.').next().unwrap_or_default()
    }

    /// Whether `op` has any of `traits`.
    pub fn has(&self, op: Op, traits: Traits) -> bool {
        self.def(op).traits.any_of(traits)
    }

    pub fn is_erased(&self, op: Op) -> bool {
        self.arena.links(op).erased
    }

    pub fn loc(&self, op: Op) -> &Loc {
        &self.arena[op].loc
    }

    pub fn operands(&self, op: Op) -> &[Value] {
        &self.arena[op].operands
    }

    pub fn operand(&self, op: Op, index: usize) -> Option<Value> {
        self.operands(op).get(index).copied()
    }

    /// The operands if there are exactly `N`: `let [x, y] = ir.inputs(op)?`.
    pub fn inputs<const N: usize>(&self, op: Op) -> Option<[Value; N]> {
        self.operands(op).try_into().ok()
    }

    pub fn results(&self, op: Op) -> &[Value] {
        &self.arena[op].results
    }

    /// The first result.
    pub fn result(&self, op: Op) -> Option<Value> {
        self.results(op).first().copied()
    }

    /// The type of the first result.
    pub fn result_type(&self, op: Op) -> Option<Type> {
        Some(self.ty(self.result(op)?))
    }

    pub fn operand_types(&self, op: Op) -> Vec<Type> {
        self.types(self.operands(op))
    }

    pub fn result_types(&self, op: Op) -> Vec<Type> {
        self.types(self.results(op))
    }

    pub fn regions(&self, op: Op) -> &[Region] {
        &self.arena[op].regions
    }

    pub fn successors(&self, op: Op) -> &[Block] {
        &self.arena[op].successors
    }

    /// The attributes that are written on the op, without defaults.
    pub fn attrs(&self, op: Op) -> &Attrs {
        &self.arena[op].attrs
    }

    /// An attribute, or the default that the dialect has for it.
    pub fn attr(&self, op: Op, name: &str) -> Option<&Attr> {
        let def = self.def(op);
        self.attrs(op).get(name).or_else(|| (def.dialect.default_attr)(def, name))
    }

    /// An attribute or its default as a Rust value: `ir.get::<Vec<i64>>(op, "strides")`.
    pub fn get<T: FromAttr>(&self, op: Op, name: &str) -> Option<T> {
        self.attr(op, name)?.get()
    }

    pub fn str_attr(&self, op: Op, name: &str) -> Option<&str> {
        self.attr(op, name)?.as_str()
    }

    /// Whether an attribute is `true`, or is a unit attribute that is present.
    pub fn flag(&self, op: Op, name: &str) -> bool {
        matches!(self.attr(op, name), Some(Attr::Bool(true) | Attr::Unit))
    }

    /// The strongest effect of `op` and of what it holds.
    pub fn effect(&self, op: Op) -> Effect {
        if let Some(effect) = self.def(op).effect {
            effect(self, op)
        } else if self.has(op, Traits::RECURSIVE_EFFECTS) {
            let nested = self.children(op).filter(|&child| !self.has(child, Traits::TERMINATOR));
            nested.map(|child| self.effect(child)).max().unwrap_or(Effect::None)
        } else if self.has(op, Traits::PURE.and(Traits::CONSTANT)) {
            Effect::None
        } else if self.has(op, Traits::READ_ONLY) {
            Effect::Read
        } else {
            Effect::Write
        }
    }

    pub fn is_unused(&self, op: Op) -> bool {
        self.results(op).iter().all(|&result| !self.is_used(result))
    }

    /// Whether erasing `op` changes nothing.
    pub fn is_dead(&self, op: Op) -> bool {
        self.is_unused(op) && !self.has(op, Traits::TERMINATOR) && self.effect(op) < Effect::Write
    }
}

/// Values.
impl Ir {
    pub fn ty(&self, value: Value) -> Type {
        self.arena[value].ty
    }

    pub fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    pub fn shape(&self, value: Value) -> Option<&'static [i64]> {
        self.ty(value).shape()
    }

    pub fn rank(&self, value: Value) -> Option<usize> {
        self.ty(value).rank()
    }

    pub fn element(&self, value: Value) -> Type {
        self.ty(value).element()
    }

    pub fn origin(&self, value: Value) -> Origin {
        self.arena[value].origin
    }

    /// The position of a value among its op's results or its block's arguments.
    pub fn position(&self, value: Value) -> usize {
        let (Origin::Result(_, index) | Origin::Argument(_, index)) = self.origin(value);
        index
    }

    pub fn defining_op(&self, value: Value) -> Option<Op> {
        match self.origin(value) {
            Origin::Result(op, _) => Some(op),
            Origin::Argument(..) => None,
        }
    }

    /// The op that defines `value`, if it is called `name`.
    pub fn defined_by(&self, value: Value, name: &str) -> Option<Op> {
        self.defining_op(value).filter(|&op| self.is(op, name))
    }

    pub fn defining_block(&self, value: Value) -> Option<Block> {
        match self.origin(value) {
            Origin::Result(op, _) => self.block(op),
            Origin::Argument(block, _) => Some(block),
        }
    }

    /// In an order that is deterministic but means nothing.
    pub fn uses(&self, value: Value) -> &[Use] {
        &self.arena[value].uses
    }

    /// One op for each use, so an op may appear twice.
    pub fn users(&self, value: Value) -> impl Iterator<Item = Op> {
        self.uses(value).iter().map(|used| used.op)
    }

    pub fn is_used(&self, value: Value) -> bool {
        !self.uses(value).is_empty()
    }

    pub fn has_one_use(&self, value: Value) -> bool {
        self.uses(value).len() == 1
    }

    pub fn single_user(&self, value: Value) -> Option<Op> {
        self.users(value).next().filter(|_| self.has_one_use(value))
    }

    /// The attribute of the constant op that defines `value`.
    pub fn constant_attr(&self, value: Value) -> Option<&Attr> {
        let op = self.defining_op(value).filter(|&op| self.has(op, Traits::CONSTANT))?;
        self.attrs(op).get("value")
    }

    pub fn const_tensor(&self, value: Value) -> Option<Tensor> {
        self.constant_attr(value)?.as_tensor().cloned()
    }

    /// The elements of a small integer constant, such as a shape or a list of axes.
    pub fn const_ints(&self, value: Value) -> Option<Vec<i64>> {
        crate::query::small_ints(self.constant_attr(value)?.as_tensor()?)
    }

    /// The one element of an integer constant.
    pub fn const_int(&self, value: Value) -> Option<i64> {
        self.const_ints(value).filter(|ints| ints.len() == 1).map(|ints| ints[0])
    }

    /// The number in every element of a real or integer constant.
    pub fn const_splat(&self, value: Value) -> Option<f64> {
        use crate::Scalar;
        match self.constant_attr(value)?.as_tensor()?.as_splat()? {
            Scalar::Float(number) => Some(number),
            Scalar::Int(number) => Some(number as f64),
            Scalar::UInt(number) => Some(number as f64),
            _ => None,
        }
    }
}

/// Nesting and order.
impl Ir {
    pub fn block(&self, op: Op) -> Option<Block> {
        self.arena.links(op).block
    }

    pub fn next(&self, op: Op) -> Option<Op> {
        self.arena.links(op).next
    }

    pub fn previous(&self, op: Op) -> Option<Op> {
        self.arena.links(op).previous
    }

    /// Whether `a` comes before `b`, which must be in the same block.
    pub fn is_before(&self, a: Op, b: Op) -> bool {
        self.arena.links(a).rank < self.arena.links(b).rank
    }

    pub fn args(&self, block: Block) -> &[Value] {
        &self.arena[block].args
    }

    pub fn first(&self, block: Block) -> Option<Op> {
        self.arena[block].first
    }

    /// The last op of a block, which is its terminator if it has one.
    pub fn last(&self, block: Block) -> Option<Op> {
        self.arena[block].last
    }

    /// The operands of a block's terminator.
    pub fn yielded(&self, block: Block) -> &[Value] {
        self.last(block).map_or(&[], |terminator| self.operands(terminator))
    }

    pub fn ops(&self, block: Block) -> impl Iterator<Item = Op> {
        std::iter::successors(self.first(block), |&op| self.next(op))
    }

    pub fn block_region(&self, block: Block) -> Option<Region> {
        self.arena[block].region
    }

    pub fn block_owner(&self, block: Block) -> Option<Op> {
        self.region_owner(self.block_region(block)?)
    }

    pub fn blocks(&self, region: Region) -> &[Block] {
        &self.arena[region].blocks
    }

    pub fn entry(&self, region: Region) -> Option<Block> {
        self.blocks(region).first().copied()
    }

    pub fn region_owner(&self, region: Region) -> Option<Op> {
        self.arena[region].owner
    }

    /// The entry block of the first region.
    pub fn body(&self, op: Op) -> Option<Block> {
        self.region_body(op, 0)
    }

    /// The entry block of the region at `index`.
    pub fn region_body(&self, op: Op, index: usize) -> Option<Block> {
        self.entry(*self.regions(op).get(index)?)
    }

    pub fn parent(&self, op: Op) -> Option<Op> {
        self.block_owner(self.block(op)?)
    }
}
