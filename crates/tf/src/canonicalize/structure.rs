//! Simpler ways to move the same data.

use tfmill_ir::{Ir, Op, Type, Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Rewriter, Rule, rules};

use crate::expr::{Expr, Site};
use crate::formulas;

pub static FORMULAS: &[Rule] = formulas![
    "tf.Bitcast" => bitcast_once,
    "tf.Reshape" => reshape_once,
    "tf.Pack" => pack_one,
    "tf.ShapeN" => separate_shapes,
    "tf.TensorListGetItem" => gather_item,
];

pub static RULES: &[Rule] = rules![
    "tf.AddV2" | "tf.Sub" | "tf.Mul" | "tf.Div" | "tf.RealDiv" | "tf.Maximum" | "tf.Minimum" | "tf.SelectV2"
        => |rw, op| absorb_broadcast(rw, op, tiled_from),
    "tf.ReadVariableOp" => read_uncast,
    "tf.VarIsInitializedOp" => |rw, op| rw.is_unused(op).then(|| rw.erase(op)),
    "tf.Assert" => |rw, op| rw.const_tensor(rw.operand(op, 0)?)?.as_splat()?.is_true().then(|| rw.erase(op)),
];

/// Through a type that is no wider than both ends, or between types of one width, the axes agree.
fn bitcast_once(outer: Site) -> Option<Expr> {
    let [middle] = outer.inputs()?;
    let [x] = middle.made_by("tf.Bitcast")?;
    let [first, second, third] =
        [x.ty(), middle.ty(), outer.ty()].map(|ty| ty.dtype().map(|dtype| dtype.size()));
    (first == third || first == second || second == third)
        .then(|| x.op("tf.Bitcast", &[]).emit_as(outer.ty()))
}

fn reshape_once(outer: Site) -> Option<Expr> {
    let [middle, shape] = outer.inputs()?;
    let [x, _] = middle.made_by("tf.Reshape")?;
    Some(x.apply("tf.Reshape", &[shape]))
}

fn pack_one(pack: Site) -> Option<Expr> {
    let [x] = pack.inputs()?;
    require!(x.ty().is_static() && pack.ty().is_static());
    Some(x.reshape(pack.ty().shape()?))
}

/// Lets the shapes that are known fold.
fn separate_shapes(shapes: Site) -> Option<Vec<Expr>> {
    let operands = shapes.operands();
    require!(operands.len() == 1 || operands.iter().any(|operand| operand.ty().is_static()));
    Some(
        operands
            .into_iter()
            .zip(shapes.types())
            .map(|(x, ty)| x.op("tf.Shape", &[]).emit_as(ty))
            .collect(),
    )
}

fn gather_item(get: Site) -> Option<Expr> {
    let [list, index, _] = get.inputs()?;
    let [items, _] = list.made_by("tf.TensorListFromTensor")?;
    let ir = get.graph.ir();
    require!(ir.users(list.value).all(|user| ir.is(user, "tf.TensorListGetItem")));
    drop(ir);
    Some(items.gather(index, 0))
}

/// The operand of a `Tile` that only repeats axes of size 1.
fn tiled_from(ir: &Ir, value: Value) -> Option<Value> {
    let source = ir.operand(ir.defined_by(value, "tf.Tile")?, 0)?;
    let mut sizes = ir.shape(source)?.iter().zip(ir.shape(value)?);
    sizes.all(|(&before, &after)| before == 1 || before == after).then_some(source)
}

/// Gives an op that broadcasts the `source` of an operand, if its result keeps its shape.
pub fn absorb_broadcast(
    rw: &mut Rewriter,
    op: Op,
    source: fn(&Ir, Value) -> Option<Value>,
) -> Option<()> {
    let keeps_shape = |index: usize, source: Value| {
        let mut types = rw.operand_types(op);
        let replaced = std::mem::replace(&mut types[index], rw.ty(source));
        require!(types.iter().chain([&replaced]).all(|ty| ty.is_static()));
        let mut shapes = types.iter().filter_map(|ty| ty.shape());
        let shape = if rw.name(op).starts_with("tf.BatchMatMul") {
            require!(replaced.shape()?.last_chunk::<2>() == rw.shape(source)?.last_chunk());
            shape::matmul(
                shapes.next()?,
                shapes.next()?,
                rw.flag(op, "adj_x"),
                rw.flag(op, "adj_y"),
            )
        } else {
            shapes.try_fold(Vec::new(), |shape, other| shape::broadcast(&shape, other))
        };
        require!(rw.result_type(op).and_then(Type::shape)? == shape.ok()?);
        Some((index, source))
    };
    let mut operands = rw.operands(op).iter().enumerate();
    let (index, source) =
        operands.find_map(|(index, &operand)| keeps_shape(index, source(rw, operand)?))?;
    rw.set_operand(op, index, source);
    Some(())
}

fn read_uncast(rw: &mut Rewriter, read: Op) -> Option<()> {
    let [handle] = rw.inputs(read)?;
    let [uncast] = rw.inputs(rw.defined_by(handle, "tf.Cast")?)?;
    require!(rw.users(handle).all(|user| rw.is(user, "tf.ReadVariableOp")));
    rw.set_operand(read, 0, uncast);
    Some(())
}
