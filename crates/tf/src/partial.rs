//! Short integer tensors of which only some elements are known, such as the shape `[?, 224, 3]`.

use std::cell::Cell;
use std::ops::Range;

use tfmill_ir::{DType, Ir, Knowledge, Query, Scalar, Tensor, Type, Value, require};
use tfmill_kernels::elementwise;

use crate::eval::binary_op;
use crate::node::Node;

pub type Partial = Vec<Option<i64>>;

/// Longer tensors are data, not shapes.
const MAX_LEN: i64 = 64;
/// Stands for an unknown element while a kernel moves it about.
const HOLE: i64 = i64::MIN;

/// The shape of a value whose elements are worth following.
pub fn tracked_shape(ty: Type) -> Option<Vec<usize>> {
    require!(ty.is_int() && ty.num_elements()? <= MAX_LEN);
    ty.static_shape()
}

/// What is known of each result of a `tf` op, whose types must be as precise as they can be.
pub fn evaluate(query: &Query) -> Option<Vec<Partial>> {
    let n = Node(query);
    let sizes =
        |ty: Type| Some(ty.shape()?.iter().map(|&size| (size >= 0).then_some(size)).collect());
    let count = n.operand_count();
    match n.name() {
        "Shape" | "ShapeN" => (0..count).map(|operand| sizes(query.ty(operand)?)).collect(),
        "VariableShape" | "TensorListElementShape" => Some(vec![sizes(n.held(0).ok()?)?]),
        "Cast" => {
            let dtype = query.result_type(0)?.dtype().filter(|dtype| dtype.is_int())?;
            let cast = |element: Option<i64>| Scalar::Int(element?).cast(dtype).as_i64();
            Some(vec![query.partial(0)?.into_iter().map(cast).collect()])
        }
        "Identity" | "StopGradient" | "Snapshot" | "Reshape" | "ExpandDims" | "Squeeze"
        | "Transpose" | "ReverseV2" | "Tile" | "BroadcastTo" | "Slice" | "StridedSlice"
        | "Gather" | "GatherV2" | "GatherNd" | "Pad" | "Unpack" | "SplitV" => moved(query, 0..1),
        "IdentityN" | "Pack" => moved(query, 0..count),
        "ConcatV2" => moved(query, 0..count.checked_sub(1)?),
        "Concat" | "Split" | "Fill" => moved(query, 1..count),
        "Select" | "SelectV2" => moved(query, 1..3),
        "UnsortedSegmentProd" => segment_products(query).map(|partial| vec![partial]),
        name => combined(query, binary_op(name)?).map(|partial| vec![partial]),
    }
}

fn with_holes(query: &Query, operand: usize) -> Option<Tensor> {
    let shape = tracked_shape(query.ty(operand)?)?;
    let elements = Node(query).partial(operand).ok()?;
    require!(elements.len() == shape.iter().product());
    Some(Tensor::from_vec(&shape, elements.into_iter().map(|it| it.unwrap_or(HOLE)).collect()))
}

fn without_holes(tensor: &Tensor) -> Option<Partial> {
    require!(tensor.len() as i64 <= MAX_LEN);
    Some(tensor.to_i64s()?.into_iter().map(|it| (it != HOLE).then_some(it)).collect())
}

/// Knows some values to be the given tensors.
struct Substituted<'a> {
    values: Vec<(Value, Tensor)>,
    base: &'a dyn Knowledge,
}

impl Knowledge for Substituted<'_> {
    fn constant(&self, ir: &Ir, value: Value) -> Option<Tensor> {
        let substitute = self.values.iter().find(|entry| entry.0 == value);
        substitute.map(|entry| entry.1.clone()).or_else(|| self.base.constant(ir, value))
    }
}

/// Runs the kernel of an op that only rearranges the elements of its `data` operands.
fn moved(query: &Query, data: Range<usize>) -> Option<Vec<Partial>> {
    let operands = query.ir.operands(query.op);
    require!(query.result_type(0)?.is_int());
    require!(data.clone().any(|operand| query.partial(operand).is_some()));
    require!(
        (0..operands.len())
            .all(|operand| data.contains(&operand) || query.constant(operand).is_some())
    );
    let values = data.map(|operand| Some((*operands.get(operand)?, with_holes(query, operand)?)));
    let knowledge = Substituted { values: values.collect::<Option<_>>()?, base: query.knowledge };
    crate::eval::eval(&Query { knowledge: &knowledge, ..*query })?
        .iter()
        .map(without_holes)
        .collect()
}

fn combined(query: &Query, op: elementwise::Binary) -> Option<Partial> {
    let dtype = query.ty(0)?.dtype().filter(|dtype| dtype.is_int())?;
    let element = |pair: &[Scalar]| {
        if pair.contains(&Scalar::Int(HOLE)) {
            return Ok(Scalar::Int(HOLE));
        }
        let [a, b] = [0, 1].map(|side| Tensor::splat(dtype, &[], pair[side].clone()));
        Ok(elementwise::binary(op, &a?, &b?)?.get(0))
    };
    without_holes(
        &elementwise::map(&[&with_holes(query, 0)?, &with_holes(query, 1)?], DType::I64, &element)
            .ok()?,
    )
}

fn segment_products(query: &Query) -> Option<Partial> {
    let count = query.int(2).filter(|count| (0..=MAX_LEN).contains(count))?;
    let (factors, ids) = (query.partial(0)?, query.ints(1)?);
    require!(factors.len() == ids.len());
    let product = |segment| {
        let mut factors = factors.iter().zip(&ids).filter(|(_, id)| **id == segment);
        factors.try_fold(1i64, |product, (factor, _)| product.checked_mul((*factor)?))
    };
    Some((0..count).map(product).collect())
}

/// Finds partial values by looking back through a bounded number of ops.
pub struct LookingBack(Cell<u32>);

impl Default for LookingBack {
    fn default() -> Self {
        Self(Cell::new(32))
    }
}

impl Knowledge for LookingBack {
    fn partial(&self, ir: &Ir, value: Value) -> Option<Partial> {
        if let Some(ints) = ir.const_ints(value) {
            return Some(ints.into_iter().map(Some).collect());
        }
        require!(ir.ty(value).is_int());
        let op = ir.defining_op(value).filter(|&op| ir.dialect_name(op) == "tf")?;
        self.0.set(self.0.get().checked_sub(1)?);
        evaluate(&Query { ir, op, knowledge: self })?.into_iter().nth(ir.position(value))
    }
}
