//! The ops on tensor lists and tensor arrays, in one vocabulary. The flow value of an array plays
//! the part of the list.

use tfmill_ir::{Attr, Ir, Op, Value, require};
use tfmill_tf::data_type::is_variant;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    /// Makes a list of so many items of zeros, or of none.
    Reserve(Option<Value>),
    /// Makes a list of the rows of a tensor.
    Unstack(Value),
    /// Makes an array that is at once replaced by an `Unstack`.
    Discard,
    Set {
        index: Value,
        item: Value,
    },
    Push(Value),
    Scatter {
        indices: Value,
        items: Value,
    },
    Resize(Value),
    /// Gives a list as long, of zeros.
    Clear,
    /// Adds another list, item by item.
    Add(Value),
    Pop,
    Get(Value),
    Gather(Value),
    Stack,
    Concat,
    Length,
    ItemShape,
}

#[derive(Clone)]
pub struct Access {
    pub op: Op,
    pub action: Action,
    /// The list before the op, and after it.
    pub input: Option<Value>,
    pub output: Option<Value>,
    /// What the op states of the sizes of items.
    pub declared: Option<Vec<i64>>,
    /// The operand that states them, if only the run will tell its value.
    pub computed_shape: Option<Value>,
    /// Whether writing past the end makes the list longer.
    pub grows: bool,
}

impl Access {
    pub fn of(ir: &Ir, op: Op) -> Option<Access> {
        let name = ir.name(op);
        let gives_list = || ir.result_type(op).is_some_and(is_variant);
        require!(name.starts_with("tf.Tensor") || (name.starts_with("tf.") && gives_list()));
        list_access(ir, op).or_else(|| array_access(ir, op))
    }

    pub fn states(&self) -> Vec<Value> {
        self.inputs().into_iter().chain(self.output).collect()
    }

    pub fn inputs(&self) -> Vec<Value> {
        let other = if let Action::Add(other) = self.action { Some(other) } else { None };
        self.input.into_iter().chain(other).collect()
    }
}

fn list_access(ir: &Ir, op: Op) -> Option<Access> {
    use Action::*;
    let (action, shape) = match (&ir.name(op)["tf.".len()..], ir.operands(op)) {
        ("TensorListReserve", &[shape, length]) => (Reserve(Some(length)), Some(shape)),
        ("EmptyTensorList", &[shape, _]) => (Reserve(None), Some(shape)),
        ("TensorListFromTensor", &[items, shape]) => (Unstack(items), Some(shape)),
        ("TensorListScatter", &[items, indices, shape]) if counts_up(ir, indices) => {
            (Unstack(items), Some(shape))
        }
        ("TensorListScatterV2", &[items, indices, shape, length])
            if counts_up(ir, indices)
                && (ir.const_int(length) == Some(-1) || counts_to(ir, indices, length)) =>
        {
            (Unstack(items), Some(shape))
        }
        ("TensorListSetItem", &[_, index, item]) => (Set { index, item }, None),
        ("TensorListPushBack", &[_, item]) => (Push(item), None),
        ("TensorListScatterIntoExistingList", &[_, items, indices]) => {
            (Scatter { indices, items }, None)
        }
        ("TensorListResize", &[_, length]) => (Resize(length), None),
        ("ZerosLike", [_]) => (Clear, None),
        ("AddN" | "AddV2", &[_, other]) => (Add(other), None),
        ("TensorListPopBack", &[_, shape]) => (Pop, Some(shape)),
        ("TensorListGetItem", &[_, index, shape]) => (Get(index), Some(shape)),
        ("TensorListGather", &[_, indices, shape]) => (Gather(indices), Some(shape)),
        ("TensorListStack", &[_, shape]) => (Stack, Some(shape)),
        ("TensorListConcat", [_]) | ("TensorListConcatV2", [_, _, _]) => (Concat, None),
        ("TensorListLength", [_]) => (Length, None),
        ("TensorListElementShape", [_]) => (ItemShape, None),
        _ => return None,
    };
    require!(ir.results(op).len() == 1 + usize::from(matches!(action, Pop | Concat)));
    let reads_only = matches!(action, Get(_) | Gather(_) | Stack | Concat | Length | ItemShape);
    // A scalar in place of a shape stands for an unknown rank.
    let shape = shape.filter(|&shape| ir.rank(shape) != Some(0));
    let open = |shape| Some(vec![-1; usize::try_from(ir.ty(shape).dim(0)?.min(256)).ok()?]);
    Some(Access {
        op,
        action,
        input: ir.operand(op, 0).filter(|_| !matches!(action, Reserve(_) | Unstack(_))),
        output: ir.result(op).filter(|_| !reads_only),
        declared: shape.and_then(|shape| ir.const_ints(shape).or_else(|| open(shape))),
        computed_shape: shape.filter(|&shape| ir.constant_attr(shape).is_none()),
        grows: matches!(action, Push(_) | Scatter { .. })
            || ir.flag(op, "resize_if_index_out_of_bounds"),
    })
}

fn array_access(ir: &Ir, op: Op) -> Option<Access> {
    use Action::*;
    let action = match (ir.name(op).strip_prefix("tf.TensorArray")?, ir.operands(op)) {
        ("V3", &[length]) => {
            let user = ir.single_user(*ir.results(op).get(1)?);
            let is_replaced = user.is_some_and(|user| fills_new_array(ir, user).is_some());
            if is_replaced { Discard } else { Reserve(Some(length)) }
        }
        ("WriteV3", &[_, index, item, _]) => Set { index, item },
        ("ScatterV3", &[_, _, items, _]) if fills_new_array(ir, op).is_some() => Unstack(items),
        ("ScatterV3", &[_, indices, items, _]) => Scatter { indices, items },
        ("ReadV3", &[_, index, _]) => Get(index),
        ("GatherV3", &[_, indices, flow]) if spans_array(ir, indices, flow).is_some() => Stack,
        ("GatherV3", &[_, indices, _]) => Gather(indices),
        ("ConcatV3", [_, _]) => Concat,
        ("SizeV3", [_, _]) => Length,
        _ => return None,
    };
    let is_new = ir.is(op, "tf.TensorArrayV3");
    require!(ir.results(op).len() == 1 + usize::from(is_new || action == Concat));
    let reads_only = matches!(action, Get(_) | Gather(_) | Stack | Concat | Length);
    Some(Access {
        op,
        action,
        input: ir.operands(op).last().copied().filter(|_| !is_new),
        output: ir.results(op).last().copied().filter(|_| !reads_only),
        declared: match ir.attr(op, "element_shape") {
            Some(Attr::Shape(Some(sizes))) => Some(sizes.to_vec()),
            _ => None,
        },
        computed_shape: None,
        grows: ir.flag(op, "dynamic_size"),
    })
}

/// Whether a scatter sets every item of an array that has just been made.
fn fills_new_array(ir: &Ir, scatter: Op) -> Option<()> {
    require!(ir.is(scatter, "tf.TensorArrayScatterV3"));
    let [_, indices, _, flow] = ir.inputs(scatter)?;
    let length = ir.operand(ir.defined_by(flow, "tf.TensorArrayV3")?, 0)?;
    let starts_empty = ir.const_int(length) == Some(0) && counts_up(ir, indices);
    (starts_empty || counts_to(ir, indices, length)).then_some(())
}

/// Whether `indices` name every item of an array, in order.
fn spans_array(ir: &Ir, indices: Value, flow: Value) -> Option<()> {
    let size = ir.defined_by(range_limit(ir, indices)?, "tf.TensorArraySizeV3")?;
    (ir.operand(size, 1)? == flow).then_some(())
}

/// Whether `indices` are 0, 1, 2 and so on.
pub fn counts_up(ir: &Ir, indices: Value) -> bool {
    let is_sequence = |ints: Vec<i64>| ints.into_iter().zip(0..).all(|(int, at)| int == at);
    range_limit(ir, indices).is_some() || ir.const_ints(indices).is_some_and(is_sequence)
}

fn counts_to(ir: &Ir, indices: Value, limit: Value) -> bool {
    let count = ir.ty(indices).num_elements();
    range_limit(ir, indices) == Some(limit)
        || (counts_up(ir, indices) && count.is_some() && count == ir.const_int(limit))
}

fn range_limit(ir: &Ir, indices: Value) -> Option<Value> {
    let [start, limit, step] = ir.inputs(ir.defined_by(indices, "tf.Range")?)?;
    (ir.const_int(start)? == 0 && ir.const_int(step)? == 1).then_some(limit)
}
