//! Putting ops into launches, clusters and parallel branches, and taking them out.
//!
//! To change what such a wrapper returns, [`open`] it, edit freely, and [`close`] it again. In
//! between, its users refer to the values inside.

use tfmill_ir::{
    Attr, Attrs, Block, Builder, Ir, Loc, Name, Op, OpState, Position, Region, Type, Value,
};

pub(crate) const CLUSTER: Name = "tf_device.cluster";
pub(crate) const CLUSTER_FUNC: Name = "tf_device.cluster_func";
pub(crate) const ISLAND: Name = "tf_executor.island";
pub(crate) const LAUNCH: Name = "tf_device.launch";
pub(crate) const PARALLEL: Name = "tf_device.parallel_execute";
pub(crate) const REPLICATE: Name = "tf_device.replicate";

/// The ops of a block, but for its terminator.
pub(crate) fn block_ops(ir: &Ir, block: Block) -> Vec<Op> {
    ir.ops(block).filter(|&op| ir.next(op).is_some()).collect()
}

/// The ops of a wrapper's body, but for its terminator.
pub(crate) fn inner_ops(ir: &Ir, wrapper: Op) -> Vec<Op> {
    ir.body(wrapper).map_or(Vec::new(), |body| block_ops(ir, body))
}

/// The only op in a wrapper, if that is called `name`.
pub(crate) fn sole_op(ir: &Ir, wrapper: Op, name: &str) -> Option<Op> {
    let [op] = inner_ops(ir, wrapper)[..] else { return None };
    ir.is(op, name).then_some(op)
}

pub(crate) fn bodies(ir: &Ir, op: Op) -> Vec<Block> {
    ir.regions(op).iter().filter_map(|&region| ir.entry(region)).collect()
}

/// What the regions of `wrapper` return, one after the other.
pub(crate) fn returned(ir: &Ir, wrapper: Op) -> Vec<Value> {
    bodies(ir, wrapper).into_iter().flat_map(|body| ir.yielded(body).to_vec()).collect()
}

/// The place just before the terminator of `block`.
pub(crate) fn end_of(ir: &Ir, block: Block) -> Position {
    ir.last(block).map_or(Position::End(block), Position::Before)
}

/// The nearest op called `name` that holds `op`.
pub(crate) fn enclosing(ir: &Ir, op: Op, name: &str) -> Option<Op> {
    ir.ancestors(op).skip(1).find(|&outer| ir.is(outer, name))
}

pub(crate) fn is_within(ir: &Ir, value: Value, wrapper: Op) -> bool {
    ir.regions(wrapper).iter().any(|&region| ir.is_defined_in(value, region))
}

pub(crate) fn launch(device: &str) -> OpState {
    OpState::new(LAUNCH).attr("device", device)
}

/// A block of `ops` that ends by returning `values`.
pub(crate) fn new_block(ir: &mut Ir, ops: &[Op], values: &[Value], loc: Loc) -> Block {
    let block = ir.new_block(&[]);
    let terminator = ir.create(OpState::of("tf_device.return", values), loc);
    ops.iter().chain([&terminator]).for_each(|&op| ir.place(op, Position::End(block)));
    block
}

/// Makes a wrapper with one region for each of `blocks`, and closes it.
pub(crate) fn build(ir: &mut Ir, at: Position, mut state: OpState, blocks: &[Block]) -> Op {
    for &block in blocks {
        let region = ir.new_region();
        ir.insert_block(region, 0, block);
        state = state.region(region);
    }
    let first = blocks.first().and_then(|&block| ir.first(block));
    let wrapper =
        ir.create(state.results(&[]), first.map_or(Loc::Unknown, |op| ir.loc(op).clone()));
    ir.place(wrapper, at);
    close(ir, wrapper);
    wrapper
}

/// Moves `ops` into a new wrapper, which returns the results that are used elsewhere. `at` must not
/// refer to one of them.
pub(crate) fn enclose_at(ir: &mut Ir, at: Position, state: OpState, ops: &[Op]) -> Op {
    let loc = ops.last().map_or(Loc::Unknown, |&op| ir.loc(op).clone());
    let block = new_block(ir, ops, &[], loc);
    set_returned(ir, block, &escaping(ir, block));
    build(ir, at, state, &[block])
}

/// Puts a new wrapper around `op`, which returns all its results.
pub(crate) fn enclose(ir: &mut Ir, state: OpState, op: Op) -> Op {
    let (at, results) = (place_after(ir, op), ir.results(op).to_vec());
    let block = new_block(ir, &[op], &results, ir.loc(op).clone());
    build(ir, at, state, &[block])
}

/// The place after `op`, which stays valid when `op` moves away.
pub(crate) fn place_after(ir: &Ir, op: Op) -> Position {
    let at_end = ir.block(op).map_or(Position::After(op), Position::End);
    ir.next(op).map_or(at_end, Position::Before)
}

/// The results of the ops of `block` that are used outside of it.
pub(crate) fn escaping(ir: &Ir, block: Block) -> Vec<Value> {
    let results = ir.ops(block).flat_map(|op| ir.results(op).to_vec());
    results.filter(|&value| ir.users(value).any(|op| ir.ancestor_in(block, op).is_none())).collect()
}

pub(crate) fn set_returned(ir: &mut Ir, block: Block, values: &[Value]) {
    if let Some(terminator) = ir.last(block) {
        ir.set_operands(terminator, values);
    }
}

/// Points the users of `wrapper` at what it returns, and takes its results away.
pub(crate) fn open(ir: &mut Ir, wrapper: Op) {
    for (result, value) in ir.results(wrapper).to_vec().into_iter().zip(returned(ir, wrapper)) {
        ir.replace_uses(result, value);
    }
    let used: Vec<bool> = ir.results(wrapper).iter().map(|&result| ir.is_used(result)).collect();
    ir.retain_results(wrapper, |index| used[index]);
}

/// Gives `wrapper` a result for each value that it returns, and points outside users there.
pub(crate) fn close(ir: &mut Ir, wrapper: Op) {
    for value in returned(ir, wrapper) {
        let result = ir.add_result(wrapper, ir.ty(value));
        if is_within(ir, value, wrapper) {
            ir.replace_uses_if(value, result, |ir, used| !ir.contains(wrapper, used.op));
        }
    }
}

/// Makes a launch or a cluster return just `values`. The others must be available outside.
pub(crate) fn return_only(ir: &mut Ir, wrapper: Op, values: &[Value]) {
    open(ir, wrapper);
    if let Some(body) = ir.body(wrapper) {
        set_returned(ir, body, values);
    }
    close(ir, wrapper);
}

pub(crate) fn replace_by(ir: &mut Ir, old: Op, new: Op) {
    let results = ir.results(new).to_vec();
    ir.replace(old, &results);
}

/// Replaces an op that only copies by its operands.
pub(crate) fn bypass(ir: &mut Ir, op: Op) {
    let operands = ir.operands(op).to_vec();
    ir.replace(op, &operands);
}

/// Replaces a launch or a cluster by the ops in it.
pub(crate) fn dissolve(ir: &mut Ir, wrapper: Op) {
    inner_ops(ir, wrapper).into_iter().for_each(|op| ir.place(op, Position::Before(wrapper)));
    open(ir, wrapper);
    ir.erase(wrapper);
}

/// `value` as `block` sees it, returned through the wrappers in between. Of several replicas, the
/// first one gives it.
pub(crate) fn expose(ir: &mut Ir, mut value: Value, block: Block) -> Option<Value> {
    while ir.defining_block(value)? != block {
        let body = ir.defining_block(value)?;
        let wrapper = ir.block_owner(body).filter(|&op| ir.dialect_name(op) == "tf_device")?;
        if !ir.yielded(body).contains(&value) {
            if ir.is(wrapper, REPLICATE) {
                crate::replicate::add_result(ir, wrapper, value);
            } else {
                open(ir, wrapper);
                ir.add_operand(ir.last(body)?, value);
                close(ir, wrapper);
            }
        }
        let index = returned(ir, wrapper).iter().position(|&other| other == value)?;
        let stride =
            if ir.is(wrapper, REPLICATE) { crate::replicate::count(ir, wrapper) } else { 1 };
        value = *ir.results(wrapper).get(index * stride)?;
    }
    Some(value)
}

/// The value inside a launch, a cluster or a parallel execution that `value` stands for.
pub(crate) fn unwrapped(ir: &Ir, value: Value) -> Value {
    let inner = |&value: &Value| {
        let wrapper = ir.defining_op(value)?;
        tfmill_ir::require!([LAUNCH, CLUSTER, PARALLEL].contains(&ir.name(wrapper)));
        returned(ir, wrapper).get(ir.position(value)).copied()
    };
    std::iter::successors(Some(value), inner).last().unwrap_or(value)
}

/// What `value` is a copy of, through `tf.Identity` and `tf.IdentityN`.
pub(crate) fn skip_identities(ir: &Ir, value: Value) -> Value {
    let source = |&value: &Value| {
        let op = ir.defining_op(value).filter(|&op| is_identity(ir, op))?;
        ir.operand(op, ir.position(value))
    };
    std::iter::successors(Some(value), source).last().unwrap_or(value)
}

pub(crate) fn is_identity(ir: &Ir, op: Op) -> bool {
    matches!(ir.name(op), "tf.Identity" | "tf.IdentityN")
}

/// The region of a `tf` branch or loop, which yields what `fill` makes of its arguments.
pub(crate) fn region(
    b: &mut Builder,
    args: &[Type],
    fill: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>,
) -> Region {
    let (region, block) = b.new_body(args);
    let args = b.args(block).to_vec();
    let inside = &mut b.inside(block);
    let values = fill(inside, &args);
    inside.build(OpState::of("tf.Yield", &values).results(&[]));
    region
}

/// Builds an op with results of these types, and returns them.
pub(crate) fn results(b: &mut Builder, state: OpState, types: &[Type]) -> Vec<Value> {
    let op = b.build(state.results(types));
    b.results(op).to_vec()
}

/// A `tf.Const` with some more attributes.
pub(crate) fn constant(b: &mut Builder, value: impl Into<Attr>, attrs: Attrs) -> Value {
    let value = value.into();
    let ty = value.ty().unwrap_or(Type::NONE);
    b.emit_as(ty, OpState::new("tf.Const").attrs(attrs).attr("value", value))
}

/// A `tf.Const` whose elements are all `text`.
pub(crate) fn string_constant(
    b: &mut Builder,
    shape: &[usize],
    text: &'static str,
    attrs: Attrs,
) -> Value {
    let count = shape.iter().product();
    let elements = vec![tfmill_ir::Scalar::String(text.into()); count];
    let tensor = tfmill_ir::Tensor::from_scalars(tfmill_ir::DType::String, shape, &elements);
    constant(b, tensor.expect("there is one element for each place"), attrs)
}

/// Removes repeats, keeping the first of each.
pub(crate) fn unique<T: Copy + Eq + std::hash::Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = rustc_hash::FxHashSet::default();
    items.into_iter().filter(|&item| seen.insert(item)).collect()
}
