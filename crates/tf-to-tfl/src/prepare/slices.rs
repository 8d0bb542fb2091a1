//! Strided slices in their plainest form: one entry for each axis, no ellipsis and no new axes.

use crate::work_around::SUPPORTED_RANK;
use tfmill_ir::{Tensor, Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub(super) static RULES: &[Rule] = formulas!["tf.StridedSlice" => spell_out];

/// What a slice does at one axis.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// What this entry of the operands says.
    Entry(usize),
    /// Takes all of it.
    Whole,
    /// Adds the axis, at this entry.
    New(usize),
}

struct Slice<'g> {
    site: Site<'g>,
    input: Expr<'g>,
    places: Vec<Place>,
}

impl<'g> Slice<'g> {
    fn of(site: Site<'g>) -> Option<Slice<'g>> {
        let [input, begin, _, _] = site.inputs()?;
        let (rank, entries) =
            (input.rank()?, usize::try_from(begin.ty().dim(0)?).ok().filter(|&count| count < 32)?);
        let is_indexed = |&entry: &usize| {
            !bit(site, "ellipsis_mask", entry) && !bit(site, "new_axis_mask", entry)
        };
        let mut skipped = rank.checked_sub((0..entries).filter(is_indexed).count())?;
        let mut places = Vec::new();
        for entry in 0..entries {
            if bit(site, "ellipsis_mask", entry) {
                places.extend(vec![Place::Whole; std::mem::take(&mut skipped)]);
            } else {
                places.push(if is_indexed(&entry) {
                    Place::Entry(entry)
                } else {
                    Place::New(entry)
                });
            }
        }
        places.extend(vec![Place::Whole; skipped]);
        (places.len() < 32).then_some(Slice { site, input, places })
    }

    fn adds_axes(&self) -> bool {
        self.places.iter().any(|place| matches!(place, Place::New(_)))
    }

    fn shrinks(&self, place: Place) -> bool {
        matches!(place, Place::Entry(entry) if bit(self.site, "shrink_axis_mask", entry))
    }

    /// The slice of `input`, which has one axis for each of `places`.
    fn build(&self, input: Expr<'g>, places: &[Place]) -> Option<Expr<'g>> {
        let [_, begin, end, strides] = self.site.inputs()?;
        let mask = |is_set: &dyn Fn(Place) -> bool| -> i64 {
            places.iter().enumerate().map(|(axis, &place)| i64::from(is_set(place)) << axis).sum()
        };
        // TensorFlow ignores these masks for an index; the builtin does not.
        let edges = |name| {
            mask(&|place| match place {
                Place::Entry(entry) => bit(self.site, name, entry) && !self.shrinks(place),
                _ => true,
            })
        };
        require!(strides.as_ints().is_some() || !places.contains(&Place::Whole));
        // An axis that the operands do not reach ends at its size; one under an ellipsis at 0.
        let has_ellipsis = self.site.get::<i64>("ellipsis_mask").is_some_and(|mask| mask != 0);
        let size = |axis: usize| input.ty().dim(axis as i64).filter(|_| !has_ellipsis).unwrap_or(0);
        let bounds = [
            arrange(begin, places, 0, &|_| 0),
            arrange(end, places, 0, &size),
            arrange(strides, places, 1, &|_| 1),
        ];
        let slice = (input.op("tf.StridedSlice", &bounds))
            .attr("begin_mask", edges("begin_mask"))
            .attr("end_mask", edges("end_mask"))
            .attr("shrink_axis_mask", mask(&|place| self.shrinks(place)));
        Some(slice.emit())
    }
}

fn bit(site: Site, mask: &str, entry: usize) -> bool {
    site.get::<i64>(mask).is_some_and(|mask| mask >> entry & 1 == 1)
}

/// The entries of `bounds` in the order of `places`. Masks make the filler meaningless, except
/// among strides.
fn arrange<'g>(
    bounds: Expr<'g>,
    places: &[Place],
    filler: i64,
    whole: &dyn Fn(usize) -> i64,
) -> Expr<'g> {
    let entry = |place: &Place| match *place {
        Place::Entry(entry) => Some(entry),
        Place::New(entry) if filler == 0 => Some(entry),
        _ => None,
    };
    let Some(known) = bounds.as_ints() else {
        let entries: Vec<i64> =
            places.iter().map(|place| entry(place).unwrap_or(0) as i64).collect();
        let is_unchanged = entries.iter().copied().eq(0..bounds.ty().dim(0).unwrap_or(0));
        return if is_unchanged { bounds } else { bounds.gather(bounds.graph.ints(&entries), 0) };
    };
    let values = places.iter().enumerate().map(|(axis, place)| match place {
        Place::Whole => whole(axis),
        _ => entry(place).and_then(|entry| known.get(entry).copied()).unwrap_or(filler),
    });
    let tensor = match bounds.element() == Type::I64 {
        true => Tensor::vector(values.collect()),
        false => Tensor::vector(values.map(|value| value as i32).collect()),
    };
    bounds.graph.constant_in("arith", tensor)
}

fn spell_out(site: Site) -> Option<Expr> {
    let slice = Slice::of(site)?;
    let masks = |name| site.get::<i64>(name).unwrap_or(0);
    let is_masked_index =
        masks("shrink_axis_mask") & (masks("begin_mask") | masks("end_mask")) != 0;
    let is_short = slice.places.contains(&Place::Whole)
        && site.operands()[1..].iter().all(|bounds| bounds.as_ints().is_some());
    require!(slice.adds_axes() || masks("ellipsis_mask") != 0 || is_masked_index || is_short);
    if !slice.adds_axes() {
        return slice.build(slice.input, &slice.places);
    }
    let mut sizes = slice.input.shape()?.iter();
    let size =
        |place: &Place| if let Place::New(_) = place { Some(1) } else { sizes.next().copied() };
    let expanded: Vec<i64> = slice.places.iter().map(size).collect::<Option<_>>()?;
    require!(tfmill_tfl::build::is_spellable(&expanded) && expanded.len() <= SUPPORTED_RANK);
    let expanded = site
        .graph
        .constant_in("arith", Tensor::vector(expanded.iter().map(|&size| size as i32).collect()));
    slice.build(slice.input.apply("tf.Reshape", &[expanded]), &slice.places)
}

/// Slices first and then adds the new axes one by one, which works however many sizes are open.
pub(crate) fn add_axes_afterwards(site: Site) -> Option<Expr> {
    let slice = Slice::of(site).filter(Slice::adds_axes)?;
    let old: Vec<Place> =
        slice.places.iter().copied().filter(|place| !matches!(place, Place::New(_))).collect();
    let sliced = if old.is_empty() { slice.input } else { slice.build(slice.input, &old)? };
    let kept = slice.places.iter().filter(|&&place| !slice.shrinks(place));
    let new_axes = kept.zip(0..).filter(|(place, _)| matches!(place, Place::New(_)));
    Some(new_axes.fold(sliced, |result, (_, axis)| result.expand_dims(axis)))
}
