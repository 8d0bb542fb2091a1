//! The changes to an op, and around it, that go with a new order of axes.

use tfmill_ir::{Attr, Build, Builder, Ir, Op, Tensor, Value};
use tfmill_kernels::generate;
use tfmill_tfl::{Gather, Named, StridedSlice, build};

use crate::layout::constants;
use crate::layout::order::Order;

/// A `position` is that of an operand.
pub enum Edit {
    /// Names other axes.
    Axes { named: Named, axes: Vec<i64> },
    /// Takes another constant.
    Operand { position: usize, value: Tensor },
    /// Transposes a constant, and perhaps gives it more axes of size 1.
    Constant { position: usize, order: Order, sizes: Option<Vec<i64>> },
    /// Gives an operand that broadcasts more axes of size 1.
    Reshape { position: usize, sizes: Vec<i64> },
    /// Reorders a list that only the run knows.
    Gather { position: usize, rows: Tensor },
    /// Reorders a list that is packed for this op alone.
    Repack { position: usize, order: Order },
    /// Takes the masks of this slice.
    Masks(StridedSlice),
    /// Shuffles the weights of the dense layers that read what was flattened from `sizes`.
    Columns { layers: Vec<Op>, sizes: Vec<usize>, order: Order },
    /// Replaces each op that picks from a shape by one that picks at these places.
    Picks(Vec<(Op, Tensor)>),
    /// Puts a shape back into its old order, by picking at these places.
    RestoreSizes(Tensor),
}

impl Edit {
    pub fn adds_an_op(&self) -> bool {
        matches!(self, Edit::Reshape { .. } | Edit::Gather { .. } | Edit::RestoreSizes(_))
    }

    pub fn apply(&self, ir: &mut Ir, op: Op) -> Option<()> {
        match self {
            &Edit::Axes { named: Named::ByAttr(name), ref axes } => match ir.attr(op, name)? {
                Attr::Int(..) => ir.set_attr(op, name, *axes.first()? as i32),
                _ => ir.set_attr(op, name, axes.clone()),
            },
            &Edit::Axes { named: Named::ByOperand(position), ref axes } => {
                change_operand(ir, op, position, |b, old| {
                    let old = b.const_tensor(old)?;
                    let sizes = if old.rank() == 0 { vec![] } else { vec![axes.len()] };
                    Some(b.constant_in("tfl", generate::integers(old.dtype(), &sizes, axes).ok()?))
                })?;
            }
            Edit::Operand { position, value } => {
                change_operand(ir, op, *position, |b, _| {
                    Some(b.constant_in("tfl", value.clone()))
                })?;
            }
            Edit::Constant { position, order, sizes } => {
                change_operand(ir, op, *position, |b, old| {
                    constants::arranged(b, old, order, sizes.as_deref())
                })?;
            }
            Edit::Reshape { position, sizes } => {
                change_operand(ir, op, *position, |b, old| build::reshape(b, old, sizes))?;
            }
            Edit::Gather { position, rows } => {
                change_operand(ir, op, *position, |b, old| Some(gather(b, old, rows)))?;
            }
            Edit::Repack { position, order } => {
                let pack = ir.defining_op(ir.operand(op, *position)?)?;
                ir.set_operands(pack, &order.pick(ir.operands(pack)));
            }
            Edit::Masks(slice) => restate(ir, op, slice.clone()),
            Edit::Columns { layers, sizes, order } => {
                layers
                    .iter()
                    .try_for_each(|&it| constants::shuffle_columns(ir, it, sizes, order))?;
            }
            Edit::Picks(picks) => {
                let sizes = ir.result(op)?;
                for (pick, places) in picks {
                    let picked = gather(&mut Builder::before(ir, *pick), sizes, places);
                    tfmill_rewrite::replace_op(ir, *pick, &[picked]);
                }
            }
            Edit::RestoreSizes(places) => {
                let sizes = ir.result(op)?;
                let restored = gather(&mut Builder::after(ir, op), sizes, places);
                ir.replace_uses_if(sizes, restored, |ir, used| {
                    ir.result(used.op) != Some(restored)
                });
            }
        }
        Some(())
    }
}

fn change_operand(
    ir: &mut Ir,
    op: Op,
    position: usize,
    change: impl FnOnce(&mut Builder, Value) -> Option<Value>,
) -> Option<()> {
    let old = ir.operand(op, position)?;
    let new = change(&mut Builder::before(ir, op), old)?;
    ir.set_operand(op, position, new);
    Some(())
}

fn gather(b: &mut Builder, params: Value, rows: &Tensor) -> Value {
    let indices = b.constant_in("tfl", rows.clone());
    b.emit(Gather { params, indices, axis: 0, batch_dims: 0 })
}

/// Gives `op` the attributes of `view`.
pub fn restate(ir: &mut Ir, op: Op, view: impl Build) {
    let state = view.state(&mut Builder::before(ir, op));
    ir.edit_attrs(op, |attrs| attrs.extend(state.attrs));
}
