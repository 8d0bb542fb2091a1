//! What it takes for one op to work in another order of axes.
//!
//! A [`Turn`] is planned from the op's [`Axes`] and an order for one of its ports. Planning changes
//! nothing, so a region can weigh its turns before it makes any.

mod edit;

use tfmill_ir::{Ir, Op, Query, Tensor, Use, Value, View, require};
use tfmill_kernels::{index, movement, shape};
use tfmill_tfl::*;

use super::constants;
use super::net::{Port, has_plain_axes, is_movable};
use super::order::Order;
use super::regrouping::{self, Side};
use edit::Edit;

pub struct Turn {
    pub op: Op,
    /// For each operand, the order in which it is then needed. `None` for one that stays as it is,
    /// and for a constant, which is edited.
    operands: Vec<Option<Order>>,
    /// The order in which it then gives its results.
    results: Option<Order>,
    edits: Vec<Edit>,
}

/// An order for the operands of an op, or one for its results.
#[derive(Clone, PartialEq)]
pub enum Offer {
    Operands(Order),
    Results(Order),
}

impl Offer {
    fn order(&self) -> &Order {
        let (Offer::Operands(order) | Offer::Results(order)) = self;
        order
    }

    /// The orders of the operands and of the results, for an op that has other axes on each side.
    fn across(&self, [before, after]: &[Side; 2]) -> Option<[Order; 2]> {
        match self {
            Offer::Operands(it) if it.rank() == before.rank => {
                Some([it.clone(), before.carry(it, after)?])
            }
            Offer::Results(it) if it.rank() == after.rank => {
                Some([after.carry(it, before)?, it.clone()])
            }
            _ => None,
        }
    }
}

impl Turn {
    /// `equal` is what is known of the open sizes of a reshape.
    pub fn plan(ir: &Ir, op: Op, offer: &Offer, equal: &[[usize; 2]]) -> Option<Turn> {
        let axes = Axes::of(ir, op);
        require!(
            !matches!(axes, Axes::Fixed) && ir.results(op).iter().all(|&it| is_movable(ir.ty(it)))
        );
        let has_channel_scales =
            ir.operands(op).iter().chain(ir.results(op)).any(|&it| is_per_axis(ir.ty(it)));
        require!(!has_channel_scales || matches!(axes, Axes::Alike));
        let operands = vec![None; ir.operands(op).len()];
        let mut turn = Turn { op, operands, results: None, edits: Vec::new() };
        let (order, rank) = (offer.order(), offer.order().rank());
        match axes {
            Axes::Fixed | Axes::Depends(_) => None,
            Axes::Alike => turn.broadcast(ir, order),
            Axes::AlikeAtOneRank => turn.keep_rank(ir, Data::All, order),
            Axes::AlikeInBatch if order.0.first() == Some(&0) => turn.broadcast(ir, order),
            Axes::AlikeInBatch => None,
            Axes::Last => {
                // Delegates want the batch of a layer first.
                require!(
                    order.0.last()? + 1 == rank && (order.0[0] == 0 || Layer::of(ir, op).is_none())
                );
                turn.keep_rank(ir, Data::At(0), order)
            }
            Axes::Along(data, named) => turn.along(ir, data, named, order),
            Axes::Drops(named) => turn.drop_axes(ir, named, offer),
            Axes::Adds(data, named) => turn.add_axis(ir, data, named, offer),
            Axes::Listed(lists) => {
                lists.iter().try_for_each(|&position| turn.reorder_list(ir, position, order))?;
                turn.keep_rank(ir, Data::At(0), order)
            }
            Axes::Indexed => turn.index(ir, offer),
            Axes::Regroups => {
                let (before, after) = (ir.shape(ir.operand(op, 0)?)?, turn.reshaped_sizes(ir)?);
                let sides = regrouping::of_reshape(before, after, equal)?;
                turn.flatten_for_dense(ir, offer, &sides)
                    .or_else(|| turn.regroup(ir, offer, &sides))
            }
            Axes::Measures => turn.measure(ir, offer),
        }?;
        Some(turn)
    }

    /// How the value at `port` is then transposed, if it is.
    pub fn order_at(&self, port: Port) -> Option<&Order> {
        match port {
            Port::Operand(position) => self.operands[position].as_ref(),
            Port::Result(_) => self.results.as_ref(),
        }
    }

    /// The values that are then transposed, and how.
    pub fn values(&self, ir: &Ir) -> impl Iterator<Item = (Value, &Order)> {
        let operands = ir.operands(self.op).iter().zip(self.operands.iter().map(Option::as_ref));
        let results = ir.results(self.op).iter().zip(std::iter::repeat(self.results.as_ref()));
        operands.chain(results).filter_map(|(&value, order)| Some((value, order?)))
    }

    /// How many small ops it adds, besides transposes.
    pub fn added_ops(&self) -> usize {
        self.edits.iter().filter(|edit| edit.adds_an_op()).count()
    }

    pub fn retype_results(&self, ir: &mut Ir) {
        for result in ir.results(self.op).to_vec() {
            let ty = self.results.as_ref().map_or(ir.ty(result), |it| it.apply(ir.ty(result)));
            ir.set_type(result, ty);
        }
        if let Some(mut quantize) = ir.view::<Quantize>(self.op) {
            quantize.qtype = ir.result_type(self.op).unwrap_or(quantize.qtype);
            edit::restate(ir, self.op, quantize);
        }
    }

    /// Edits the op, whose operands must have their new order already.
    pub fn finish(&self, ir: &mut Ir) -> Option<()> {
        self.edits.iter().try_for_each(|edit| edit.apply(ir, self.op))
    }

    /// Asks for an operand in `order`.
    fn take(&mut self, ir: &Ir, position: usize, order: &Order) -> Option<()> {
        let value = ir.operand(self.op, position)?;
        require!(ir.rank(value)? == order.rank() && has_plain_axes(ir.ty(value)));
        if order.is_identity() {
            return Some(());
        }
        if constants::is_changeable(ir, value) {
            self.edits.push(Edit::Constant { position, order: order.clone(), sizes: None });
        } else {
            // A transpose for a value from outside a loop or a branch would stand outside it.
            require!(is_movable(ir.ty(value)) && ir.defining_block(value) == ir.block(self.op));
            require!(ir.constant_attr(value).is_none());
            self.operands[position] = Some(order.clone());
        }
        Some(())
    }

    fn give(&mut self, ir: &Ir, order: &Order) -> Option<()> {
        require!(ir.results(self.op).iter().all(|&it| ir.rank(it) == Some(order.rank())));
        self.results = Some(order.clone()).filter(|it| !it.is_identity());
        Some(())
    }

    fn take_and_give(&mut self, ir: &Ir, data: Data, [before, after]: [&Order; 2]) -> Option<()> {
        self.give(ir, after)?;
        match data {
            Data::All => (0..self.operands.len()).try_for_each(|it| self.take(ir, it, before)),
            Data::At(position) => self.take(ir, position, before),
        }
    }

    fn keep_rank(&mut self, ir: &Ir, data: Data, order: &Order) -> Option<()> {
        self.take_and_give(ir, data, [order, order])
    }

    fn broadcast(&mut self, ir: &Ir, order: &Order) -> Option<()> {
        self.give(ir, order)?;
        for (position, &value) in ir.operands(self.op).iter().enumerate() {
            let (sizes, ty) = (ir.shape(value)?, ir.ty(value));
            let missing = order.rank().checked_sub(sizes.len())?;
            if ty.num_elements() == Some(1) {
                continue;
            }
            // The operand's own axes turn. Those that it lacks must be spelled out, unless they lead.
            let own = Order(order.0.iter().filter_map(|axis| axis.checked_sub(missing)).collect());
            let padded = order.pick(&[&vec![1; missing], sizes].concat());
            let implied = padded.iter().take(missing).take_while(|&&size| size == 1).count();
            let wanted = &padded[implied..];
            if wanted == own.pick(sizes) {
                self.take(ir, position, &own)?;
                continue;
            }
            require!(!is_per_axis(ty) && build::is_spellable(wanted));
            if constants::is_changeable(ir, value) {
                self.edits.push(Edit::Constant {
                    position,
                    order: own,
                    sizes: Some(wanted.into()),
                });
            } else {
                // The reshape moves axes of size 1 too.
                if !own.long_axes(sizes).is_sorted() {
                    self.take(ir, position, &own)?;
                }
                self.edits.push(Edit::Reshape { position, sizes: wanted.into() });
            }
        }
        Some(())
    }

    fn named_axes(&self, ir: &Ir, named: Named, rank: usize) -> Option<Vec<usize>> {
        shape::axes(&named.read(ir, self.op)?, rank).ok().filter(|axes| !axes.is_empty())
    }

    fn rename_axes(&mut self, named: Named, axes: &[usize], order: &Order) {
        let places = axes.iter().filter_map(|&axis| order.place_of(axis));
        let mut axes: Vec<i64> = places.map(|place| place as i64).collect();
        axes.sort_unstable();
        self.edits.push(Edit::Axes { named, axes });
    }

    fn along(&mut self, ir: &Ir, data: Data, named: Named, order: &Order) -> Option<()> {
        self.rename_axes(named, &self.named_axes(ir, named, order.rank())?, order);
        self.keep_rank(ir, data, order)
    }

    fn drop_axes(&mut self, ir: &Ir, named: Named, offer: &Offer) -> Option<()> {
        let input = ir.operand(self.op, 0)?;
        // What the integer kernels of sums get right depends on the axes.
        require!(
            ir.ty(input).quant().is_none() || Spec::of(ir, self.op)?.integer_limits.is_empty()
        );
        if ir.flag(self.op, KEEP_DIMS) {
            return self.along(ir, Data::At(0), named, offer.order());
        }
        let rank = ir.rank(input)?;
        let dropped = self.named_axes(ir, named, rank)?;
        let [before, after] = offer.across(&dropping(rank, &dropped))?;
        self.rename_axes(named, &dropped, &before);
        self.take_and_give(ir, Data::At(0), [&before, &after])
    }

    fn add_axis(&mut self, ir: &Ir, data: Data, named: Named, offer: &Offer) -> Option<()> {
        let rank = ir.result_type(self.op)?.rank()?;
        let added = self.named_axes(ir, named, rank)?;
        let [more, fewer] = dropping(rank, &added);
        let [before, after] = offer.across(&[fewer, more])?;
        self.rename_axes(named, &added, &after);
        self.take_and_give(ir, data, [&before, &after])
    }

    fn reorder_list(&mut self, ir: &Ir, position: usize, order: &Order) -> Option<()> {
        let list = ir.operand(self.op, position)?;
        require!(ir.ty(list).dim(0)? == order.rank() as i64);
        let rows = Tensor::vector(order.0.iter().map(|&axis| axis as i32).collect());
        self.edits.push(match ir.const_tensor(list) {
            Some(list) => {
                Edit::Operand { position, value: index::gather(&list, &rows, 0, 0).ok()? }
            }
            None if ir.def_as::<Pack>(list).is_some_and(|it| it.axis == 0)
                && ir.has_one_use(list) =>
            {
                Edit::Repack { position, order: order.clone() }
            }
            None => Edit::Gather { position, rows },
        });
        Some(())
    }

    fn index(&mut self, ir: &Ir, offer: &Offer) -> Option<()> {
        let slice = ir.view(self.op).filter(|it: &StridedSlice| it.new_axis_mask == 0)?;
        let resolved =
            strided_slice_of(&Query::new(ir, self.op))?.resolve(ir.shape(slice.input)?).ok()?;
        let rank = resolved.axes.len();
        let shrunk: Vec<usize> = (0..rank).filter(|&axis| resolved.axes[axis].shrunk).collect();
        let [before, after] = offer.across(&dropping(rank, &shrunk))?;

        // For each axis in its new place, the entry of the lists that speaks of it, if any does.
        let entries: Vec<_> = before.pick(&resolved.axes).iter().map(|axis| axis.entry).collect();
        require!(!slice.offset || !entries.contains(&None));
        for (position, unsaid) in [(1, 0), (2, 0), (3, 1)] {
            match ir.const_ints(ir.operand(self.op, position)?) {
                Some(list) => {
                    let entry =
                        |it: &Option<usize>| i32::try_from(it.map_or(unsaid, |at| list[at])).ok();
                    let value = Tensor::vector(entries.iter().map(entry).collect::<Option<_>>()?);
                    self.edits.push(Edit::Operand { position, value });
                }
                None if slice.ellipsis_mask == 0 => self.reorder_list(ir, position, &before)?,
                None => return None,
            }
        }
        let mask = |old: i32, unsaid: i32| -> i32 {
            let bits = entries.iter().map(|it| it.map_or(unsaid, |at| old >> at & 1));
            bits.enumerate().map(|(axis, bit)| bit << axis).sum()
        };
        self.edits.push(Edit::Masks(StridedSlice {
            begin_mask: mask(slice.begin_mask, 1),
            end_mask: mask(slice.end_mask, 1),
            shrink_axis_mask: mask(slice.shrink_axis_mask, 0),
            ellipsis_mask: 0,
            ..slice
        }));
        self.take_and_give(ir, Data::At(0), [&before, &after])
    }

    /// The sizes that a reshape gives. Its operands may tell more than its type.
    fn reshaped_sizes(&self, ir: &Ir) -> Option<&'static [i64]> {
        let inferred = *Query::new(ir, self.op).infer()?.first()?;
        ir.result_type(self.op)?.refine(inferred)?.shape()
    }

    fn regroup(&mut self, ir: &Ir, offer: &Offer, sides: &[Side; 2]) -> Option<()> {
        let [before, after] = offer.across(sides)?;
        let sizes = after.pick(self.reshaped_sizes(ir)?);
        if build::is_spellable(&sizes) {
            let sizes =
                sizes.into_iter().map(|it| i32::try_from(it).ok()).collect::<Option<_>>()?;
            self.edits.push(Edit::Operand { position: 1, value: Tensor::vector::<i32>(sizes) });
        } else if !after.is_identity() {
            self.reorder_list(ir, 1, &after)?;
        }
        self.take_and_give(ir, Data::At(0), [&before, &after])
    }

    /// A reshape may merge axes in any order, if only dense layers see it: their weights follow.
    fn flatten_for_dense(
        &mut self,
        ir: &Ir,
        offer: &Offer,
        [before, after]: &[Side; 2],
    ) -> Option<()> {
        let Offer::Operands(order) = offer else { return None };
        let group = after.groups.iter().position(|it| it.len() == 1 && it[0] + 1 == after.rank)?;
        let (merged, grouped) = (&before.groups[group], before.grouped(order));
        require!(order.rank() == before.rank);
        let (leading, row) = grouped.split_at(grouped.len() - merged.len());
        require!(leading.is_sorted() && !row.is_sorted());
        let places =
            row.iter().map(|axis| merged.binary_search(axis).ok()).collect::<Option<_>>()?;
        let (input, result) = (ir.shape(ir.operand(self.op, 0)?)?, ir.result(self.op)?);
        let sizes =
            merged.iter().map(|&axis| usize::try_from(input[axis]).ok()).collect::<Option<_>>()?;
        let layers = constants::dense_readers(ir, result, *self.reshaped_sizes(ir)?.last()?)?;
        self.take(ir, 0, order)?;
        self.edits.push(Edit::Columns { layers, sizes, order: Order(places) });
        Some(())
    }

    /// The sizes come out in another order, so whatever picks some of them picks others.
    fn measure(&mut self, ir: &Ir, offer: &Offer) -> Option<()> {
        let Offer::Operands(order) = offer else { return None };
        let places = Tensor::vector(order.inverse().0.iter().map(|&it| it as i32).collect());
        let picked = |used: &Use| {
            let user = Some(used.op).filter(|_| used.index() == 0)?;
            let q = Query::new(ir, user);
            let picked = match ir.name(user) {
                StridedSlice::NAME => strided_slice_of(&q)?.apply(&places),
                Slice::NAME => movement::slice(&places, &q.ints(1)?, &q.ints(2)?),
                Gather::NAME => index::gather(&places, &q.constant(1)?, 0, 0),
                _ => return None,
            };
            Some((user, picked.ok().filter(|it| !it.is_empty())?))
        };
        self.edits.push(match ir.uses(ir.result(self.op)?).iter().map(picked).collect() {
            Some(picks) => Edit::Picks(picks),
            None => Edit::RestoreSizes(places.clone()),
        });
        self.take(ir, 0, order)
    }
}

/// The two sides of an op that drops some of `rank` axes.
fn dropping(rank: usize, dropped: &[usize]) -> [Side; 2] {
    [Side::without(rank, dropped), Side::without(rank - dropped.len(), &[])]
}
