//! ONNX counts and indexes in 64 bits, which delegates and microcontrollers lack. Wherever the
//! numbers are sure to fit, they are computed in 32 and widened only for a reader that needs it.

use tfmill_ir::{Tensor, Type};
use tfmill_tf::expr::{Expr, Size};

use crate::fault::{Result, ensure};
use crate::item::Item;
use crate::node::Node;
use crate::ops::Op;
use crate::settle::settled;
use crate::sizes;

/// How many ops back the sign of an index is looked for.
const MOST_STEPS_BACK: usize = 8;

/// Builds a node by the formula of its op, on narrow operands if that gives the same.
pub fn lower<'g>(op: &Op, node: &Node<'g>) -> Result<Vec<Item<'g>>> {
    let followed = sizes::follow(op, node);
    if let Some(outputs) = followed.as_ref().and_then(|it| it.built(node)) {
        return Ok(outputs);
    }
    let outputs = settled(node.graph, || {
        let Some(narrow) = on_narrow_operands(op, node) else { return (op.lower)(node) };
        let mut outputs = (op.lower)(&narrow)?;
        let parts = outputs.iter_mut().flat_map(Item::parts);
        parts.filter(|it| it.element() == Type::I32).for_each(|it| *it = it.cast(Type::I64));
        Ok(outputs)
    })?;
    followed.inspect(|it| it.describe(node, &outputs));
    Ok(outputs)
}

fn on_narrow_operands<'g>(op: &Op, node: &Node<'g>) -> Option<Node<'g>> {
    let data = op.data.positions(node);
    let is_widened =
        |&at: &usize| node.input(at).is_ok_and(|it| it.defined_by("tf.Cast").is_some());
    tfmill_ir::require!(data.iter().any(is_widened));
    let mut narrow = node.clone();
    for at in data {
        let wide = node.input(at).ok().filter(|it| it.element() == Type::I64)?;
        narrow.inputs[at] = Item::Tensor(wide.narrowed()?);
    }
    Some(narrow)
}

#[extend::ext(name = Indices)]
pub impl<'g> Expr<'g> {
    /// The same integers as `i32`, if they are sure to fit.
    fn narrowed(self) -> Option<Expr<'g>> {
        let is_short = |x: Expr| {
            [Type::I32, Type::I16, Type::U16, Type::I8, Type::U8, Type::BOOL].contains(&x.element())
        };
        match self.made_by("tf.Cast") {
            _ if is_short(self) => Some(self.cast(Type::I32)),
            Some([source]) if self.element() == Type::I64 && is_short(source) => source.narrowed(),
            _ => (self.as_tensor().is_some() && self.fits_index()).then(|| self.to_index()),
        }
    }

    /// As `i32`. A number that does not fit becomes the nearest that does.
    fn index(self) -> Expr<'g> {
        self.narrowed().unwrap_or_else(|| self.to_index())
    }

    /// As `i32`, for numbers that fit in every valid run, such as the indices of a gather.
    fn valid_index(self) -> Expr<'g> {
        self.narrowed().unwrap_or_else(|| self.cast(Type::I32))
    }

    /// Whether no element can be negative.
    fn is_natural(self) -> bool {
        is_natural(self, MOST_STEPS_BACK)
    }

    /// Indices into an axis of `size` that may count from its end, as `i32` ones that do not.
    fn wrapped(self, size: Size<'g>) -> Result<Expr<'g>> {
        ensure!(self.ty().is_int(), "its indices are not integers");
        if let (Some(indices), Size::Known(size), Some(shape)) =
            (self.as_ints(), size, self.ty().static_shape())
        {
            let stray = indices.iter().find(|index| !(-size..size).contains(index));
            ensure!(stray.is_none(), "the index {} is not below {size}", stray.unwrap_or(&0));
            let wrapped = indices.into_iter().map(|index| index.rem_euclid(size) as i32);
            return Ok(self.graph.constant(Tensor::from_vec(&shape, wrapped.collect())));
        }
        let index = self.valid_index();
        let from_end = || index.less(0.0).select(index + self.graph.size(size), index);
        Ok(if self.is_natural() { index } else { from_end() })
    }
}

fn is_natural(x: Expr, steps: usize) -> bool {
    if let Some(numbers) = x.as_ints() {
        return numbers.iter().all(|&number| number >= 0);
    }
    let Some(site) = x.producer().filter(|_| steps > 0 && x.ty().is_int()) else {
        return x.element() == Type::BOOL || x.ty().is_unsigned();
    };
    let holds = |at: usize| site.operand(at).is_some_and(|it| is_natural(it, steps - 1));
    match site.name() {
        "tf.ArgMax" | "tf.ArgMin" | "tf.Shape" | "tf.Where" | "tf.NonMaxSuppressionV3" => true,
        "tf.TopKV2" => x.value != site.results()[0].value,
        "tf.Cast" => [Type::I32, Type::I64].contains(&x.element()) && holds(0),
        "tf.BroadcastTo" | "tf.ExpandDims" | "tf.GatherV2" | "tf.Reshape" | "tf.Squeeze"
        | "tf.StridedSlice" | "tf.Tile" | "tf.Transpose" => holds(0),
        "tf.AddV2" | "tf.Mul" | "tf.Div" | "tf.FloorDiv" | "tf.Minimum" => holds(0) && holds(1),
        "tf.Maximum" => holds(1) || holds(0),
        "tf.FloorMod" => holds(1),
        "tf.Range" => holds(0) && holds(2),
        _ => false,
    }
}
