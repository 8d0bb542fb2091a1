//! Simplifications of `tf` ops to values that exist already, or to constants.

use tfmill_ir::{
    Attr, Effect, Folded, Ir, Op, Query, Scalar, Tensor, Traits, Type, Value, require,
};
use tfmill_kernels::{generate, shape};

use crate::partial::{self, LookingBack};

/// A larger constant of one value is cheaper to make at run time than to store.
pub(crate) const MOST_FILLED: i64 = 1 << 18;

/// The `fold` hook of every `tf` op.
pub fn fold(ir: &Ir, op: Op) -> Option<Vec<Folded>> {
    let ([first, ..], &[result]) = (ir.operands(op), ir.results(op)) else { return None };
    let ty = ir.ty(result);
    let folded = match same_value(ir, op, *first, ty).filter(|&value| ir.ty(value) == ty) {
        Some(value) => Folded::Value(value),
        None => {
            let tensor = constant(ir, op, *first, ty).or_else(|| empty(ir, op, ty))?;
            let exact = Type::tensor(&tensor.dims(), ty.element());
            require!(ty.has_compatible_shape(exact));
            Folded::Constant(Attr::Dense(exact, tensor))
        }
    };
    Some(vec![folded])
}

fn is_splat(ir: &Ir, value: Value, number: f64) -> bool {
    ir.const_tensor(value).and_then(|tensor| tensor.as_splat()).is_some_and(|it| it.is(number))
}

/// Whether `other` is `number` throughout, and broadcasting with it leaves `value` as it is.
pub(crate) fn is_neutral(ir: &Ir, value: Value, other: Value, number: f64) -> bool {
    let Some(tensor) = ir.constant_attr(other).and_then(Attr::as_tensor) else { return false };
    shape::absorbs(ir.shape(value).unwrap_or_default(), &tensor.dims())
        && is_splat(ir, other, number)
}

/// An existing value that the result equals, if it has the same type.
fn same_value(ir: &Ir, op: Op, x: Value, ty: Type) -> Option<Value> {
    let second = ir.operand(op, 1);
    let unless_changed =
        |x: Value, other: Value, number| is_neutral(ir, x, other, number).then_some(x);
    let commuted =
        |number| unless_changed(x, second?, number).or_else(|| unless_changed(second?, x, number));
    match ir.name(op) {
        "tf.Cast" | "tf.Bitcast" | "tf.ToBool" => Some(x),
        "tf.AddV2" => commuted(0.0),
        "tf.Mul" => commuted(1.0),
        "tf.Sub" => unless_changed(x, second?, 0.0),
        "tf.Div" | "tf.RealDiv" | "tf.Pow" => unless_changed(x, second?, 1.0),
        "tf.LeakyRelu" => (ir.get::<f64>(op, "alpha")? == 1.0).then_some(x),
        "tf.AddN" => {
            let mut terms =
                ir.operands(op).iter().copied().filter(|&term| !is_splat(ir, term, 0.0));
            terms.next().filter(|_| terms.next().is_none())
        }
        "tf.Sum" => (ty.rank().is_some() && !ir.flag(op, "keep_dims")).then_some(x),
        "tf.BroadcastTo" => ty.is_static().then_some(x),
        "tf.Reshape" => (ty.is_static() || measured(ir, second?) == Some(x)).then_some(x),
        "tf.Tile" => is_splat(ir, second?, 1.0).then_some(x),
        "tf.Transpose" => undone_transposition(ir, op, x, &ir.const_ints(second?)?),
        "tf.EnsureShape" => {
            let Attr::Shape(ensured) = ir.attr(op, "shape")? else { return None };
            (ty.refine(Type::shaped(ensured.as_deref(), ty.element()))? == ty).then_some(x)
        }
        "tf.Pack" => repacked_shape(ir, op),
        _ => None,
    }
}

/// The value whose shape `sizes` is.
fn measured(ir: &Ir, sizes: Value) -> Option<Value> {
    ir.operand(ir.defined_by(sizes, "tf.Shape")?, 0)
}

fn undone_transposition(ir: &Ir, op: Op, x: Value, permutation: &[i64]) -> Option<Value> {
    let identity = || 0..permutation.len() as i64;
    if permutation.iter().copied().eq(identity()) {
        return Some(x);
    }
    // A pair around the border of a device's region gives the layout in which data crosses it.
    let device = |op| ir.ancestors(op).find(|&it| ir.dialect_name(it) == "tf_device");
    let first = ir.defined_by(x, "tf.Transpose").filter(|&first| device(first) == device(op))?;
    let [source, inner] = ir.inputs(first)?;
    shape::transpose(&ir.const_ints(inner)?, permutation)
        .ok()?
        .into_iter()
        .eq(identity())
        .then_some(source)
}

/// The shape that `element` is entry `index` of.
fn sliced_shape(ir: &Ir, element: Value, index: usize) -> Option<Value> {
    let slice = ir.defined_by(element, "tf.StridedSlice")?;
    let [sizes, begin, ..] = ir.inputs::<4>(slice)?;
    let mask = |name| ir.get::<i64>(slice, name);
    require!(
        [mask("shrink_axis_mask")?, mask("new_axis_mask")?, mask("ellipsis_mask")?] == [1, 0, 0]
    );
    (ir.const_int(begin)? == index as i64).then_some(sizes)
}

/// `Pack(shape[0], 224, 3)` is `shape`, if those are its known sizes.
fn repacked_shape(ir: &Ir, pack: Op) -> Option<Value> {
    let elements = || ir.operands(pack).iter().copied().enumerate();
    let sizes = elements().find_map(|(index, element)| sliced_shape(ir, element, index))?;
    let shape =
        ir.shape(measured(ir, sizes)?).filter(|shape| shape.len() == ir.operands(pack).len())?;
    let matches = |(index, element): (usize, Value)| {
        sliced_shape(ir, element, index) == Some(sizes)
            || (shape[index] >= 0 && ir.const_int(element) == Some(shape[index]))
    };
    elements().all(matches).then_some(sizes)
}

/// The result, where it does not depend on the operands that are not constant.
fn constant(ir: &Ir, op: Op, x: Value, ty: Type) -> Option<Tensor> {
    let filled = |value| {
        require!(ty.num_elements()? <= MOST_FILLED);
        Tensor::splat(ty.dtype()?, &ty.static_shape()?, value).ok()
    };
    match ir.name(op) {
        "tf.Pow" if is_splat(ir, ir.operand(op, 1)?, 0.0) => filled(Scalar::Int(1)),
        "tf.BroadcastTo" => filled(ir.const_tensor(x)?.as_splat()?),
        // These count as stateful, but do not depend on any state.
        "tf.Empty" | "tf.VariableShape" => {
            Query::new(ir, op).eval()?.pop().filter(|it| it.len() as i64 <= MOST_FILLED)
        }
        "tf.LogicalAnd" => {
            let is_false = |&operand: &Value| ir.ty(operand) == ty && is_splat(ir, operand, 0.0);
            ir.const_tensor(*ir.operands(op).iter().find(|operand| is_false(operand))?)
        }
        "tf.ToBool" if ir.rank(x)? > 0 => Some(Tensor::scalar(ir.ty(x).num_elements()? > 0)),
        "tf.StridedSlice" | "tf.Slice" | "tf.Gather" | "tf.GatherV2"
            if ir.constant_attr(x).is_none() =>
        {
            let query = Query { ir, op, knowledge: &LookingBack::default() };
            let elements: Option<Vec<i64>> =
                partial::evaluate(&query)?.pop()?.into_iter().collect();
            let elements = elements?;
            generate::integers(ty.dtype()?, &query.infer()?.first()?.static_shape()?, &elements)
                .ok()
        }
        _ => None,
    }
}

fn empty(ir: &Ir, op: Op, ty: Type) -> Option<Tensor> {
    require!(
        ty.shape()?.contains(&0)
            && ir.effect(op) == Effect::None
            && !ir.has(op, Traits::NO_CONSTANT_FOLD)
    );
    generate::zeros(ty.dtype()?, &ty.static_shape()?).ok()
}
