//! Which axes of a result come from which axes of an operand, for ops that change the rank.

use rustc_hash::FxHashMap;
use tfmill_ir::{Ir, Op, Value, require};
use tfmill_tfl::{Reshape, build};

use super::order::Order;
use crate::simplify_shapes::facts::Facts;

/// The axes of one side, in groups. The other side has as many groups, each with as many elements.
/// An axis in no group is one that the op adds or drops.
pub struct Side {
    pub rank: usize,
    pub groups: Vec<Vec<usize>>,
}

impl Side {
    /// Each axis by itself, but for the `absent` ones.
    pub fn without(rank: usize, absent: &[usize]) -> Side {
        let kept = (0..rank).filter(|axis| !absent.contains(axis));
        Side { rank, groups: kept.map(|axis| vec![axis]).collect() }
    }

    /// The grouped axes, as `order` has them.
    pub fn grouped(&self, order: &Order) -> Vec<usize> {
        order.0.iter().copied().filter(|&axis| self.group_of(axis).is_some()).collect()
    }

    fn group_of(&self, axis: usize) -> Option<usize> {
        self.groups.iter().position(|group| group.contains(&axis))
    }

    /// The order of `other` that goes with `order` on this side, unless that tears a group apart.
    /// Its axes that are in no group stay where they are.
    pub fn carry(&self, order: &Order, other: &Side) -> Option<Order> {
        let (grouped, mut carried) = (self.grouped(order), Vec::new());
        let mut rest = &grouped[..];
        while let Some(&axis) = rest.first() {
            let group = self.group_of(axis)?;
            rest = rest.strip_prefix(&self.groups[group][..])?;
            carried.extend(&other.groups[group]);
        }
        let mut carried = carried.into_iter();
        let place = |axis| if other.group_of(axis).is_some() { carried.next() } else { Some(axis) };
        (0..other.rank).map(place).collect::<Option<_>>().map(Order)
    }
}

/// For one reshape, the open axes of its operand and of its result that are sure to have one size.
pub type EqualAxes = Vec<[usize; 2]>;

/// Those of each reshape in `function` whose types do not tell.
pub fn equal_axes(ir: &Ir, function: Op) -> FxHashMap<Op, EqualAxes> {
    let is_vague = |value| ir.shape(value).is_some_and(|sizes| !build::is_spellable(sizes));
    let sides = |op| Some((op, [ir.view::<Reshape>(op)?.input, ir.result(op)?]));
    let ops = ir.descendants(function);
    let mut reshapes: Vec<_> = ops.iter().copied().filter_map(sides).collect();
    reshapes.retain(|(_, values)| values.iter().copied().any(is_vague));
    let mut facts = Facts::default();
    if !reshapes.is_empty() {
        ops.iter().for_each(|&op| facts.learn(ir, op));
    }
    let pairs = |(op, [input, result]): (Op, [Value; 2])| {
        let (before, after) = (facts.shape(ir, input)?, facts.shape(ir, result)?);
        let all = (0..before.len()).flat_map(|a| (0..after.len()).map(move |b| [a, b]));
        Some((op, all.filter(|&[a, b]| before[a] == after[b]).collect()))
    };
    reshapes.into_iter().filter_map(pairs).collect()
}

/// The smallest groups that a reshape is sure to split or merge. Axes of size 1 are in none.
pub fn of_reshape(before: &[i64], after: &[i64], equal: &[[usize; 2]]) -> Option<[Side; 2]> {
    let sizes = [before, after];
    let mut rest = sizes.map(|it| (0..it.len()).filter(|&axis| it[axis] != 1).collect::<Vec<_>>());
    let mut sides = sizes.map(|it| Side { rank: it.len(), groups: Vec::new() });
    // From the front and then from the back, each time as far as the sizes are known. What is left
    // between is one group.
    for _ in 0..2 {
        while let Some(counts) = first_group(sizes, &rest, equal) {
            for side in 0..2 {
                let mut group: Vec<usize> = rest[side].drain(..counts[side]).collect();
                group.sort_unstable();
                sides[side].groups.push(group);
            }
        }
        rest.iter_mut().for_each(|axes| axes.reverse());
    }
    require!(rest[0].is_empty() == rest[1].is_empty());
    for (side, open) in sides.iter_mut().zip(rest).filter(|(_, open)| !open.is_empty()) {
        side.groups.push(open);
    }
    Some(sides)
}

/// How many of the first `axes` of each side have the same number of elements, if that is known.
fn first_group(
    sizes: [&[i64]; 2],
    axes: &[Vec<usize>; 2],
    equal: &[[usize; 2]],
) -> Option<[usize; 2]> {
    if equal.contains(&[*axes[0].first()?, *axes[1].first()?]) {
        return Some([1, 1]);
    }
    let (mut counts, mut products) = ([0, 0], [1i64, 1]);
    while counts == [0, 0] || products[0] != products[1] {
        let side = usize::from(products[1] < products[0]);
        let size = sizes[side][*axes[side].get(counts[side])?];
        products[side] = products[side].checked_mul(size).filter(|_| size > 0)?;
        counts[side] += 1;
    }
    Some(counts)
}
