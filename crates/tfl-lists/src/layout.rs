//! Choosing the tensors that stand for a list.
//!
//! All accesses to the list are looked at together. What they state and what they write gives the
//! type of an item, and whether items may differ. Whether any of them changes the length decides
//! between a buffer of fixed rows and one with a count.

use tfmill_ir::{DYNAMIC, Ir, Result, Type, Value};

use super::access::{Access, Action};
use super::{List, Obstacle};

/// How the buffer comes to fit the items that are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    /// It has their sizes from the start.
    Exact,
    /// All items have one shape, which the first write reveals. Open sizes are 1 until then.
    Widening,
    /// Items may differ. The buffer fits the largest, and a second tensor holds each one's shape.
    Ragged,
}

#[derive(Clone, Copy)]
pub struct Layout {
    /// The type of an item.
    pub item: Type,
    /// The number of rows in the buffer, which may be open.
    pub rows: i64,
    /// Whether the length is kept apart. The buffer then has spare rows, at least one to begin
    /// with, since LiteRT cannot prepare a loop that writes to an empty tensor.
    pub is_counted: bool,
    /// Whether writing past the end makes the list longer.
    pub grows: bool,
    pub fit: Fit,
    pub update_in_place: bool,
    pub checks_indices: bool,
    is_written: bool,
}

impl Layout {
    pub fn of(
        ir: &Ir,
        list: &List,
        single_batch: bool,
        update_in_place: bool,
    ) -> Result<Layout, Obstacle> {
        use Action::*;
        let any = |test: fn(Action) -> bool| list.accesses.iter().any(|it| test(it.action));
        let grows = list.accesses.iter().any(|access| access.grows);
        let is_resized = any(|it| matches!(it, Resize(_)));
        let is_written = any(|it| matches!(it, Set { .. } | Push(_) | Scatter { .. }));
        let writes_anywhere = any(|it| matches!(it, Set { .. } | Scatter { .. }));
        let skips = list.accesses.iter().any(|it| it.grows && !matches!(it.action, Push(_)));
        if any(|it| it == Pop) && writes_anywhere && skips {
            return Err("the list is both popped and written past its end");
        }

        let facts = Facts::of(ir, list);
        let element = facts.element.ok_or("the type of the list's items is not known")?;
        let is_rebuilt = is_written || is_resized || any(|it| matches!(it, Reserve(_)));
        if element.dtype().is_none() || (is_rebuilt && element == Type::string()) {
            return Err("no builtin can write strings or lists into a list");
        }
        let is_uniform = !any(|it| matches!(it, Get(_) | Gather(_) | Pop | Concat | Unstack(_)))
            || facts.are_identical;
        let mut sizes = facts.sizes(is_uniform)?;
        let is_open = sizes.as_ref().is_none_or(|sizes| sizes.contains(&DYNAMIC));
        let is_undetermined =
            |it: &Access| matches!(it.action, Reserve(_)) && it.computed_shape.is_none();
        if is_open && !is_written && list.accesses.iter().any(is_undetermined) {
            let is_stated = |it: &Access| !is_undetermined(it) || it.declared.is_some();
            if !single_batch || !list.accesses.iter().all(is_stated) {
                return Err("nothing tells the sizes of the list's items");
            }
            sizes.iter_mut().flatten().for_each(|size| *size = size.abs());
        }

        let rows = common(list.accesses.iter().filter_map(|access| match access.action {
            Reserve(length) => Some(length.map_or(0, |it| ir.const_int(it).unwrap_or(DYNAMIC))),
            Unstack(items) => Some(ir.ty(items).dim(0).unwrap_or(DYNAMIC)),
            _ => None,
        }));
        let is_counted = grows || is_resized || any(|it| it == Pop) || (is_written && rows < 1);
        if sizes.is_none() && (is_written || is_counted || any(|it| it == Concat)) {
            return Err("the rank of the list's items is not known");
        }
        let fit = match is_open && is_written {
            false => Fit::Exact,
            true if is_uniform && !facts.disagree() => Fit::Widening,
            true => Fit::Ragged,
        };
        if any(|it| matches!(it, Add(_))) && (grows || is_resized || fit == Fit::Ragged) {
            return Err("lists are added whose lengths or sizes may change");
        }
        let is_sized_late = |it: &Access| it.output.is_none() && it.computed_shape.is_some();
        if fit == Fit::Ragged
            && list.accesses.iter().any(is_undetermined)
            && list.accesses.iter().any(is_sized_late)
        {
            return Err("only its readers tell the sizes of the items that were never written");
        }
        Ok(Layout {
            item: Type::shaped(sizes.as_deref(), element),
            rows: if is_counted { DYNAMIC } else { rows },
            is_counted,
            grows,
            fit,
            update_in_place,
            checks_indices: false,
            is_written,
        })
    }

    pub fn checking_indices(self, checks_indices: bool) -> Layout {
        Layout { checks_indices, ..self }
    }

    /// Whether knowing more shapes could not lead to a better layout.
    pub fn is_settled(&self) -> bool {
        !self.is_written || self.fit == Fit::Exact
    }

    /// The type of `rows` items, stacked.
    pub fn stacked(&self, rows: i64) -> Type {
        let sizes = self.item.shape().map(|sizes| [&[rows], sizes].concat());
        Type::shaped(sizes.as_deref(), self.item.element())
    }

    /// The types of the buffer, the length and the shapes, as far as there are such.
    pub fn parts(&self) -> Vec<Type> {
        let length = self.is_counted.then(|| Type::tensor(&[], Type::I32));
        let rank = self.item.rank().filter(|_| self.fit == Fit::Ragged);
        let shapes = rank.map(|rank| Type::tensor(&[self.rows, rank as i64], Type::I32));
        [self.stacked(self.rows)].into_iter().chain(length).chain(shapes).collect()
    }
}

type Sizes = Option<Vec<i64>>;

/// What the ops on one list say of its items.
#[derive(Default)]
struct Facts {
    element: Option<Type>,
    /// The shape of each item that is put in.
    written: Vec<Sizes>,
    /// What each op that makes the list demands of all its items.
    promised: Vec<Sizes>,
    /// What holds for the items that are read.
    observed: Vec<Sizes>,
    /// Whether a tensor array vouches that its items have one shape.
    are_identical: bool,
}

impl Facts {
    fn of(ir: &Ir, list: &List) -> Facts {
        use Action::*;
        let mut facts = Facts { are_identical: true, ..Facts::default() };
        let whole = |value: Value| ir.shape(value).map(<[i64]>::to_vec);
        let row = |value: Value| Some(ir.shape(value)?.get(1..)?.to_vec());
        for access in &list.accesses {
            let (result, declared) = (ir.results(access.op).last(), access.declared.clone());
            let sample = match access.action {
                Reserve(_) | Discard => {
                    let held = access.output.and_then(|list| ir.ty(list).params().first());
                    let stated = ir.get(access.op, "dtype").or(ir.get(access.op, "element_dtype"));
                    facts.element = facts.element.or(stated).or(held.map(|ty| ty.element()));
                    facts.are_identical &= ir.flag(access.op, "identical_element_shapes");
                    let held = held.and_then(|ty| ty.shape()).map(<[i64]>::to_vec);
                    facts.promised.push(declared.or(held));
                    None
                }
                Unstack(items) => {
                    if access.input.is_none() {
                        facts.are_identical = false;
                        facts.promised.push(declared);
                    }
                    facts.written.push(row(items));
                    Some(items)
                }
                Set { item, .. } | Push(item) => {
                    facts.written.push(whole(item));
                    Some(item)
                }
                Scatter { items, .. } => {
                    facts.written.push(row(items));
                    Some(items)
                }
                Get(_) | Pop | Gather(_) | Stack => {
                    facts.observed.push(declared);
                    result.copied()
                }
                Concat => ir.result(access.op),
                Resize(_) | Clear | Add(_) | Length | ItemShape => None,
            };
            facts.element = sample.map(|value| ir.element(value)).or(facts.element);
        }
        facts
    }

    fn ranked(&self) -> impl Iterator<Item = &Vec<i64>> {
        self.written.iter().chain(&self.promised).chain(&self.observed).flatten()
    }

    /// The sizes that anything gives for an axis.
    fn known(&self, axis: usize) -> impl Iterator<Item = i64> {
        self.ranked().filter_map(move |sizes| sizes.get(axis).copied()).filter(|&size| size >= 0)
    }

    fn disagree(&self) -> bool {
        let rank = self.ranked().next().map_or(0, Vec::len);
        (0..rank).any(|axis| self.known(axis).min() != self.known(axis).max())
    }

    /// The sizes that all items have.
    fn sizes(&self, is_uniform: bool) -> Result<Sizes, Obstacle> {
        let Some(rank) = self.ranked().next().map(Vec::len) else { return Ok(None) };
        if self.ranked().any(|sizes| sizes.len() != rank) {
            return Err("the list's items differ in rank");
        }
        let size = |axis: usize| {
            let of = |sizes: &Sizes| sizes.as_ref().map_or(DYNAMIC, |sizes| sizes[axis]);
            let by_all = |facts: &[Sizes]| common(facts.iter().map(of)) >= 0;
            let is_certain = is_uniform || by_all(&self.written) || by_all(&self.promised);
            if is_certain { common(self.known(axis)) } else { DYNAMIC }
        };
        Ok(Some((0..rank).map(size).collect()))
    }
}

/// The one size among `sizes`, or else an open one.
fn common(sizes: impl Iterator<Item = i64>) -> i64 {
    sizes.reduce(|a, b| if a == b { a } else { DYNAMIC }).unwrap_or(DYNAMIC).max(DYNAMIC)
}
