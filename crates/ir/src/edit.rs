//! Every way to change a module. Use lists, order and symbol tables stay exact throughout.

use crate::arena::{BlockData, Links, OpData, RegionData, ValueData};
use crate::{Attr, Attrs, Block, Ir, Loc, Name, Op, OpState, Origin, Region, Type, Use, Value};

/// A place for an op.
#[derive(Clone, Copy, Debug)]
pub enum Position {
    Before(Op),
    After(Op),
    Start(Block),
    End(Block),
}

/// An entry of the journal, from which a rewrite driver learns what to look at again.
#[derive(Clone, Copy, Debug)]
pub enum Change {
    Inserted(Op),
    Modified(Op),
    /// The value lost a use.
    Released(Value),
}

const RANK_GAP: u64 = 1 << 32;
const SMALL_RANK_GAP: u64 = 1 << 16;

/// The journal.
impl Ir {
    /// Starts or stops recording, and returns the journal that was in place.
    pub fn swap_journal(&mut self, journal: Option<Vec<Change>>) -> Option<Vec<Change>> {
        std::mem::replace(&mut self.journal, journal)
    }

    fn record(&mut self, change: Change) {
        if let Some(journal) = &mut self.journal {
            journal.push(change);
        }
    }
}

/// Making and placing ops.
impl Ir {
    /// Makes an op that is in no block yet. A [`crate::Builder`] also places it.
    pub fn create(&mut self, state: OpState, loc: Loc) -> Op {
        let op = Op(self.arena.ops.len() as u32);
        let def = self.lookup_def(state.name);
        for &region in &state.regions {
            self.arena[region].owner = Some(op);
        }
        self.arena.ops.push(OpData {
            def,
            operands: Default::default(),
            use_slots: Default::default(),
            results: Default::default(),
            regions: state.regions.into(),
            successors: state.successors.into(),
            attrs: state.attrs,
            loc,
        });
        self.arena.links.push(Links::default());
        state.operands.into_iter().for_each(|value| self.link_operand(op, value));
        for ty in state.results.unwrap_or_default() {
            self.add_result(op, ty);
        }
        op
    }

    /// Puts `op` at `position`, taking it from where it was.
    pub fn place(&mut self, op: Op, position: Position) {
        if matches!(position, Position::Before(anchor) | Position::After(anchor) if anchor == op) {
            return;
        }
        self.detach(op);
        let (block, previous, next) = match position {
            Position::Before(next) => (self.block(next), self.previous(next), Some(next)),
            Position::After(previous) => {
                (self.block(previous), Some(previous), self.next(previous))
            }
            Position::Start(block) => (Some(block), None, self.first(block)),
            Position::End(block) => (Some(block), self.last(block), None),
        };
        let Some(block) = block else { return };
        self.arena.links_mut(op).block = Some(block);
        self.chain(block, previous, Some(op));
        self.chain(block, Some(op), next);
        self.assign_rank(op);
        self.index_symbol(op);
        self.record(Change::Inserted(op));
    }

    /// Takes `op` out of its block, keeping its operands and uses.
    pub fn detach(&mut self, op: Op) {
        let Some(block) = self.block(op) else { return };
        self.unindex_symbol(op);
        self.chain(block, self.previous(op), self.next(op));
        let links = self.arena.links_mut(op);
        (links.block, links.previous, links.next) = (None, None, None);
    }

    fn chain(&mut self, block: Block, left: Option<Op>, right: Option<Op>) {
        match left {
            Some(left) => self.arena.links_mut(left).next = right,
            None => self.arena[block].first = right,
        }
        match right {
            Some(right) => self.arena.links_mut(right).previous = left,
            None => self.arena[block].last = left,
        }
    }

    fn assign_rank(&mut self, op: Op) {
        let rank_of = |op: Option<Op>| op.map(|op| self.arena.links(op).rank);
        self.arena.links_mut(op).rank = match (rank_of(self.previous(op)), rank_of(self.next(op))) {
            (None, None) => u64::MAX / 2,
            (None, Some(next)) => next - RANK_GAP,
            (Some(previous), None) => previous + RANK_GAP,
            (Some(previous), Some(next)) if next - previous > 1 => {
                previous + ((next - previous) / 2).min(SMALL_RANK_GAP)
            }
            (Some(previous), Some(_)) => return self.spread_ranks(op, previous),
        };
    }

    /// Spaces out the ops from `first` on, above `base`. The more ops that takes, the wider the
    /// gaps that it leaves, so that inserting at one place over and over does not take quadratic time.
    fn spread_ranks(&mut self, first: Op, base: u64) {
        let following = std::iter::successors(self.next(first), |&op| self.next(op));
        let room = following.zip(1..).find_map(|(op, count): (Op, u64)| {
            let gap = (self.arena.links(op).rank - base) / (count + 1);
            (gap > count).then_some((Some(op), gap))
        });
        let ((end, gap), mut current) = (room.unwrap_or((None, RANK_GAP)), Some(first));
        let mut rank = base;
        while let Some(op) = current.filter(|_| current != end) {
            rank += gap;
            self.arena.links_mut(op).rank = rank;
            current = self.next(op);
        }
    }

    /// Erases `op` and all it holds. The caller replaces or erases what still uses its results.
    pub fn erase(&mut self, op: Op) {
        self.detach(op);
        let nested = if self.regions(op).is_empty() { Vec::new() } else { self.descendants(op) };
        for op in nested.into_iter().chain([op]) {
            self.unlink_operands(op);
            self.arena.links_mut(op).erased = true;
            self.arena[op].attrs = Attrs::new();
        }
    }

    /// Points the uses of each result at the matching value, and erases `op`.
    pub fn replace(&mut self, op: Op, values: &[Value]) {
        for (result, &value) in self.results(op).to_vec().into_iter().zip(values) {
            self.replace_uses(result, value);
        }
        self.erase(op);
    }

    /// Makes another module op the root.
    pub fn set_module(&mut self, module: Op) {
        self.detach(module);
        self.module = module;
    }
}

/// Changing an op in place.
impl Ir {
    /// Turns `op` into another kind of op with the same operands, results and attributes.
    pub fn rename(&mut self, op: Op, name: &str) {
        self.arena[op].def = self.lookup_def(name);
        self.record(Change::Modified(op));
    }

    pub fn set_loc(&mut self, op: Op, loc: Loc) {
        self.arena[op].loc = loc;
    }

    pub fn set_attr(&mut self, op: Op, name: Name, value: impl Into<Attr>) {
        let value = value.into();
        self.edit_attrs(op, |attrs| attrs.set(name, value));
    }

    pub fn remove_attr(&mut self, op: Op, name: &str) -> Option<Attr> {
        self.edit_attrs(op, |attrs| attrs.remove(name))
    }

    pub fn edit_attrs<T>(&mut self, op: Op, edit: impl FnOnce(&mut Attrs) -> T) -> T {
        self.unindex_symbol(op);
        let outcome = edit(&mut self.arena[op].attrs);
        self.index_symbol(op);
        self.record(Change::Modified(op));
        outcome
    }

    pub fn set_operand(&mut self, op: Op, index: usize, value: Value) {
        self.unlink_use(op, index);
        self.arena[op].operands[index] = value;
        self.arena[op].use_slots[index] = self.link_use(op, index, value);
        self.record(Change::Modified(op));
    }

    pub fn set_operands(&mut self, op: Op, values: &[Value]) {
        self.unlink_operands(op);
        values.iter().for_each(|&value| self.link_operand(op, value));
        self.record(Change::Modified(op));
    }

    pub fn add_operand(&mut self, op: Op, value: Value) {
        self.link_operand(op, value);
        self.record(Change::Modified(op));
    }

    /// Keeps the operands whose position `keep` accepts.
    pub fn retain_operands(&mut self, op: Op, keep: impl Fn(usize) -> bool) {
        let kept = retained(self.operands(op), &keep);
        self.set_operands(op, &kept);
    }

    fn link_operand(&mut self, op: Op, value: Value) {
        let slot = self.link_use(op, self.operands(op).len(), value);
        self.arena[op].operands.push(value);
        self.arena[op].use_slots.push(slot);
    }

    fn unlink_operands(&mut self, op: Op) {
        (0..self.operands(op).len()).for_each(|index| self.unlink_use(op, index));
        self.arena[op].operands.clear();
        self.arena[op].use_slots.clear();
    }

    fn link_use(&mut self, op: Op, index: usize, value: Value) -> u32 {
        let uses = &mut self.arena[value].uses;
        uses.push(Use { op, operand: index as u32 });
        uses.len() as u32 - 1
    }

    fn unlink_use(&mut self, op: Op, index: usize) {
        let (value, slot) = (self.operands(op)[index], self.arena[op].use_slots[index]);
        let uses = &mut self.arena[value].uses;
        uses.swap_remove(slot as usize);
        if let Some(&moved) = uses.get(slot as usize) {
            self.arena[moved.op].use_slots[moved.index()] = slot;
        }
        self.record(Change::Released(value));
    }

    pub fn add_result(&mut self, op: Op, ty: Type) -> Value {
        let value = self.new_value(ty, Origin::Result(op, self.results(op).len()));
        self.arena[op].results.push(value);
        value
    }

    /// Keeps the values that `keep` marks, of a loop whose regions are its condition and its body.
    /// The others' results must be unused, and their arguments used only by the terminators.
    pub fn retain_loop_values(&mut self, op: Op, keep: &[bool]) -> Option<()> {
        let (condition, body) = (self.region_body(op, 0)?, self.region_body(op, 1)?);
        let keep = |index: usize| keep.get(index).copied().unwrap_or(true);
        self.retain_operands(self.last(condition)?, |index| index == 0 || keep(index - 1));
        self.retain_operands(self.last(body)?, keep);
        self.retain_args(condition, keep);
        self.retain_args(body, keep);
        self.retain_operands(op, keep);
        self.retain_results(op, keep);
        Some(())
    }

    /// Keeps the results whose position `keep` accepts. The others must be unused.
    pub fn retain_results(&mut self, op: Op, keep: impl Fn(usize) -> bool) {
        let kept = retained(self.results(op), &keep);
        for (index, &value) in kept.iter().enumerate() {
            self.arena[value].origin = Origin::Result(op, index);
        }
        self.arena[op].results = kept.into();
    }
}

/// Values.
impl Ir {
    fn new_value(&mut self, ty: Type, origin: Origin) -> Value {
        self.arena.values.push(ValueData { ty, origin, uses: Default::default() });
        Value(self.arena.values.len() as u32 - 1)
    }

    pub fn set_type(&mut self, value: Value, ty: Type) {
        self.arena[value].ty = ty;
    }

    pub fn replace_uses(&mut self, old: Value, new: Value) {
        self.replace_uses_if(old, new, |_, _| true);
    }

    pub fn replace_uses_if(&mut self, old: Value, new: Value, filter: impl Fn(&Ir, Use) -> bool) {
        for used in self.arena[old].uses.clone() {
            if filter(self, used) {
                self.set_operand(used.op, used.index(), new);
            }
        }
    }
}

/// Blocks and regions.
impl Ir {
    /// A region without blocks, to be given to an op.
    pub fn new_region(&mut self) -> Region {
        self.arena.regions.push(RegionData::default());
        Region(self.arena.regions.len() as u32 - 1)
    }

    /// A block that is in no region yet.
    pub fn new_block(&mut self, args: &[Type]) -> Block {
        self.arena.blocks.push(BlockData::default());
        let block = Block(self.arena.blocks.len() as u32 - 1);
        for &ty in args {
            self.add_arg(block, ty);
        }
        block
    }

    /// A region of one empty block.
    pub fn new_body(&mut self, args: &[Type]) -> (Region, Block) {
        let (region, block) = (self.new_region(), self.new_block(args));
        self.insert_block(region, 0, block);
        (region, block)
    }

    /// Moves `block` to position `index` of `region`, or to the end if that is past it.
    pub fn insert_block(&mut self, region: Region, index: usize, block: Block) {
        self.detach_block(block);
        self.arena[block].region = Some(region);
        let blocks = &mut self.arena[region].blocks;
        blocks.insert(index.min(blocks.len()), block);
    }

    fn detach_block(&mut self, block: Block) {
        if let Some(region) = self.arena[block].region.take() {
            self.arena[region].blocks.retain(|&other| other != block);
        }
    }

    pub fn erase_block(&mut self, block: Block) {
        while let Some(op) = self.last(block) {
            self.erase(op);
        }
        self.detach_block(block);
    }

    /// A new region that has taken all the blocks of `region`.
    pub fn take_region(&mut self, region: Region) -> Region {
        let taken = self.new_region();
        for block in self.blocks(region).to_vec() {
            self.insert_block(taken, usize::MAX, block);
        }
        taken
    }

    pub fn add_arg(&mut self, block: Block, ty: Type) -> Value {
        let value = self.new_value(ty, Origin::Argument(block, self.args(block).len()));
        self.arena[block].args.push(value);
        value
    }

    /// Reorders or drops arguments. `args` must all be the block's own; the others must be unused.
    pub fn set_args(&mut self, block: Block, args: Vec<Value>) {
        for (index, &value) in args.iter().enumerate() {
            self.arena[value].origin = Origin::Argument(block, index);
        }
        self.arena[block].args = args;
    }

    /// Keeps the arguments whose position `keep` accepts. The others must be unused.
    pub fn retain_args(&mut self, block: Block, keep: impl Fn(usize) -> bool) {
        self.set_args(block, retained(self.args(block), &keep));
    }

    /// Moves the ops of `block` before `anchor`, with `args` in place of its arguments. Erases
    /// the terminator and returns what it yielded.
    pub fn inline_block(&mut self, block: Block, args: &[Value], anchor: Op) -> Vec<Value> {
        for (old, &new) in self.args(block).to_vec().into_iter().zip(args) {
            self.replace_uses(old, new);
        }
        let yielded = self.yielded(block).to_vec();
        self.last(block).into_iter().for_each(|terminator| self.erase(terminator));
        while let Some(op) = self.first(block) {
            self.place(op, Position::Before(anchor));
        }
        yielded
    }
}

pub(crate) fn retained<T: Clone>(items: &[T], keep: &dyn Fn(usize) -> bool) -> Vec<T> {
    items
        .iter()
        .enumerate()
        .filter(|(index, _)| keep(*index))
        .map(|(_, item)| item.clone())
        .collect()
}
