//! A slice along one axis, whichever op spells it.

use tfmill_ir::{Builder, DYNAMIC, Ir, Op, Query, Value, View, require};
use tfmill_kernels::shape;
use tfmill_tfl::*;

/// `x[begin:end]` along one axis. If its size is open, the cut starts or ends with it, so it takes
/// the one element of an axis that turns out to broadcast.
#[derive(Clone, Copy)]
pub struct Cut {
    pub axis: usize,
    begin: i64,
    end: Option<i64>,
    /// How many elements it takes, or [`DYNAMIC`].
    pub len: i64,
}

impl Cut {
    /// What `op` takes of its first operand. It may also drop the axis, or add others of size 1.
    pub fn of(ir: &Ir, op: Op) -> Option<Cut> {
        let sizes = ir.shape(ir.operand(op, 0)?)?;
        match ir.name(op) {
            StridedSlice::NAME => Cut::of_strided_slice(ir, op, sizes),
            Slice::NAME => {
                let Slice { begin, size, .. } = ir.view(op)?;
                let (starts, lens) = (ir.const_ints(begin)?, ir.const_ints(size)?);
                require!(starts.len() == sizes.len() && lens.len() == sizes.len());
                let is_whole = |at: usize| starts[at] == 0 && [-1, sizes[at]].contains(&lens[at]);
                let axis = only((0..sizes.len()).filter(|&at| !is_whole(at)))?;
                let len = if lens[axis] < 0 { sizes[axis] - starts[axis] } else { lens[axis] };
                Cut::within(sizes, axis, starts[axis], len)
            }
            Gather::NAME => {
                let gather = ir.view(op).filter(|it: &Gather| it.batch_dims == 0)?;
                let axis = shape::axis(gather.axis.into(), sizes.len()).ok()?;
                require!(ir.rank(gather.indices)? == 0);
                Cut::at(sizes, axis, ir.const_int(gather.indices).filter(|&it| it >= 0)?)
            }
            _ => None,
        }
    }

    fn of_strided_slice(ir: &Ir, op: Op, sizes: &[i64]) -> Option<Cut> {
        let spelled = strided_slice_of(&Query::new(ir, op))?;
        let axes = spelled.resolve(sizes).ok()?.axes;
        let axis = only((0..sizes.len()).filter(|&at| !axes[at].whole))?;
        let (taken, entry) = (axes[axis], axes[axis].entry?);
        require!(taken.step == Some(1));
        let is_set = |mask: i64| mask.checked_shr(entry as u32).is_some_and(|it| it & 1 == 1);
        let (begin, end) = (spelled.begin[entry], spelled.end[entry]);
        if sizes[axis] != DYNAMIC {
            Cut::within(sizes, axis, taken.start?, taken.len)
        } else if taken.shrunk {
            Cut::at(sizes, axis, begin?)
        } else if taken.start == Some(0) {
            Some(Cut { axis, begin: 0, end: Some(end.filter(|&it| it > 0)?), len: DYNAMIC })
        } else {
            let begin = begin.filter(|&it| it < 0 && is_set(spelled.masks.end))?;
            Some(Cut { axis, begin, end: None, len: DYNAMIC })
        }
    }

    fn within(sizes: &[i64], axis: usize, begin: i64, len: i64) -> Option<Cut> {
        let end = begin.checked_add(len).filter(|&end| end <= sizes[axis])?;
        (begin >= 0 && len > 0).then_some(Cut { axis, begin, end: Some(end), len })
    }

    fn at(sizes: &[i64], axis: usize, index: i64) -> Option<Cut> {
        match (sizes[axis], index) {
            (DYNAMIC, 0) => Some(Cut { axis, begin: 0, end: Some(1), len: 1 }),
            (DYNAMIC, -1) => Some(Cut { axis, begin: -1, end: None, len: 1 }),
            _ => Cut::within(sizes, axis, index, 1),
        }
    }

    /// Makes the same cut along this axis of `input`.
    pub fn apply(self, b: &mut Builder, input: Value, axis: usize) -> Option<Value> {
        let mut sizes = b.shape(input)?.to_vec();
        sizes[axis] = self.len;
        let (ty, rank) = (b.ty(input).with_shape(&sizes), sizes.len());
        let only_there =
            |it| (0..rank).map(|at| if at == axis { it } else { 0 }).collect::<Vec<_>>();
        let begin = build::ints(b, &only_there(self.begin))?;
        if b.ty(input).is_static() {
            let size = build::ints(b, &sizes)?;
            return Some(b.emit_as(ty, Slice { input, begin, size }));
        }
        let (all, others) = ((1 << rank) - 1, (1 << rank) - 1 - (1 << axis));
        let slice = StridedSlice {
            input,
            begin,
            end: build::ints(b, &only_there(self.end.unwrap_or(0)))?,
            strides: build::ints(b, &vec![1; rank])?,
            begin_mask: others,
            end_mask: if self.end.is_some() { others } else { all },
            ellipsis_mask: 0,
            new_axis_mask: 0,
            shrink_axis_mask: 0,
            offset: false,
        };
        Some(b.emit_as(ty, slice))
    }
}

fn only(mut axes: impl Iterator<Item = usize>) -> Option<usize> {
    axes.next().filter(|_| axes.next().is_none())
}
