//! A value together with all of its transposes.

use tfmill_ir::{Builder, Ir, Op, Type, Use, Value, View, require};
use tfmill_tfl::element::is_in;
use tfmill_tfl::{Reshape, Spec, Transpose, build, is_per_axis};

use super::order::Order;
use crate::matching::transposed;

/// Transposes of more axes need a recent runtime.
const MAX_RANK: usize = 6;

/// Whether a kernel can transpose a tensor of this type.
pub fn is_movable(ty: Type) -> bool {
    static KERNEL: std::sync::LazyLock<Option<&Spec>> =
        std::sync::LazyLock::new(|| tfmill_tfl::DIALECT.op(Transpose::NAME)?.interface());
    has_plain_axes(ty) && KERNEL.is_some_and(|spec| is_in(ty, spec.takes[0]))
}

/// Whether the rank is known and small, and axes of size 1 can stand in for each other.
pub fn has_plain_axes(ty: Type) -> bool {
    let scaled_size = ty.quant().and_then(|quant| quant.axis()).map(|axis| ty.dim(axis as i64));
    ty.shape().is_some_and(|sizes| sizes.len() <= MAX_RANK && !sizes.contains(&0))
        && scaled_size.is_none_or(|size| size > Some(1))
}

/// The source and the order of a transpose, or of a reshape that only moves axes of size 1.
pub fn moved(ir: &Ir, op: Op) -> Option<(Value, Order)> {
    let (source, order) = match ir.name(op) {
        Transpose::NAME => transposed(ir, ir.result(op)?)?,
        Reshape::NAME => {
            let source = ir.operand(op, 0)?;
            (source, unit_moves(ir.shape(source)?, ir.result_type(op)?.shape()?)?)
        }
        _ => return None,
    };
    let (order, ty) = (Order(order), ir.ty(source));
    require!(is_movable(ty) && ir.result_type(op)? == order.apply(ty));
    (ir.defining_block(source) == ir.block(op)).then_some((source, order))
}

/// The order that gives `after` from `before` and keeps the sequence of the elements, if any does.
fn unit_moves(before: &[i64], after: &[i64]) -> Option<Vec<usize>> {
    require!(before.len() == after.len() && build::is_spellable(after));
    let (units, long): (Vec<_>, Vec<_>) = (0..before.len()).partition(|&axis| before[axis] == 1);
    let (mut units, mut long) = (units.into_iter(), long.into_iter());
    after.iter().map(|&size| if size == 1 { units.next() } else { long.next() }).collect()
}

/// The value that `value` is a transpose of, however remotely, and by which order.
pub fn root_of(ir: &Ir, mut value: Value) -> (Value, Order) {
    let mut order = Order::identity(ir.rank(value).unwrap_or(0));
    while let Some((source, first)) = ir.defining_op(value).and_then(|op| moved(ir, op)) {
        (value, order) = (source, first.then(&order));
    }
    (value, order)
}

/// A place where an op touches a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Port {
    Operand(usize),
    Result(usize),
}

/// The producer of a net, or one of its readers.
pub struct End {
    /// `None` for an argument of a block.
    pub op: Option<Op>,
    pub port: Port,
    /// How it has the root transposed.
    pub order: Order,
}

pub struct Net {
    pub root: Value,
    pub ty: Type,
    pub sizes: &'static [i64],
    /// The producer comes first.
    pub ends: Vec<End>,
    /// The ops that transpose, each after its source, with the order in which it gives the root.
    moves: Vec<(Op, Order)>,
}

impl Net {
    pub fn of(ir: &Ir, root: Value) -> Net {
        let (ty, sizes) = (ir.ty(root), ir.shape(root).unwrap_or_default());
        let (port, order) = (Port::Result(ir.position(root)), Order::identity(sizes.len()));
        let mut pending = vec![(root, order.clone())];
        let producer = End { op: ir.defining_op(root), port, order };
        let mut net = Net { root, ty, sizes, ends: vec![producer], moves: Vec::new() };
        while let Some((value, order)) = pending.pop() {
            for &used @ Use { op, .. } in ir.uses(value) {
                match moved(ir, op).filter(|_| used.index() == 0).zip(ir.result(op)) {
                    Some(((_, next), result)) => {
                        net.moves.push((op, order.then(&next)));
                        pending.push((result, order.then(&next)));
                    }
                    None => {
                        let port = Port::Operand(used.index());
                        net.ends.push(End { op: Some(op), port, order: order.clone() });
                    }
                }
            }
        }
        net
    }

    /// The orders that its ends have, without those that give the same tensor as an earlier one.
    pub fn orders(&self) -> Vec<Order> {
        let mut seen = rustc_hash::FxHashSet::default();
        let all = self.ends.iter().map(|end| &end.order);
        all.filter(|order| seen.insert(order.canonical(self.sizes))).cloned().collect()
    }

    /// Whether some of its transposes cancel, repeat each other, or could be one.
    pub fn has_spare_moves(&self) -> bool {
        self.moves.len() >= self.orders().len()
    }

    /// Replaces its transposes by the fewest that serve. `new_order` tells the ends that have turned.
    pub fn rewire(&self, ir: &mut Ir, new_order: impl Fn(&End) -> Option<Order>) -> Option<()> {
        let order_of =
            |end: &End| new_order(end).unwrap_or(end.order.clone()).canonical(self.sizes);
        let (producer, readers) = self.ends.split_first()?;
        let block = ir.defining_block(self.root)?;
        // A transpose stands before its first reader, or before the op that holds it.
        let anchored = readers.iter().map(|end| Some((ir.ancestor_in(block, end.op?)?, end)));
        let mut readers = anchored.collect::<Option<Vec<_>>>()?;
        readers.sort_by(|a, b| ir.is_before(b.0, a.0).cmp(&ir.is_before(a.0, b.0)));

        let mut made = vec![(order_of(producer), self.root)];
        for (anchor, end) in readers {
            let order = order_of(end);
            let value = match made.iter().find(|(known, _)| *known == order) {
                Some(&(_, value)) => value,
                None => {
                    let value = self.arrange(&mut Builder::before(ir, anchor), &made, &order)?;
                    made.push((order, value));
                    value
                }
            };
            if let Port::Operand(position) = end.port {
                ir.set_operand(end.op?, position, value);
            }
        }
        self.moves.iter().rev().for_each(|&(op, _)| ir.erase(op));
        Some(())
    }

    /// Makes the value in `order` from one that is `made` already, by a reshape if that is enough.
    fn arrange(&self, b: &mut Builder, made: &[(Order, Value)], order: &Order) -> Option<Value> {
        let old = self.moves.iter().find(|(_, old)| old.canonical(self.sizes) == *order);
        if let Some(named) = old.map(|&(op, _)| op).or(b.defining_op(self.root)) {
            b.loc = b.ir.loc(named).clone();
        }
        let (sizes, sequence) = (order.pick(self.sizes), order.long_axes(self.sizes));
        let alike = made.iter().find(|(known, _)| known.long_axes(self.sizes) == sequence);
        match alike.filter(|_| !is_per_axis(self.ty)) {
            Some(&(_, value)) if let Some(reshaped) = build::reshape(b, value, &sizes) => {
                Some(reshaped)
            }
            _ => {
                let (known, value) = alike.or(made.first())?;
                build::transpose(b, *value, &known.inverse().then(order).0)
            }
        }
    }
}
