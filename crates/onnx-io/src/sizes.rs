//! Following short tensors of sizes number by number.
//!
//! Exporters compute each shape by `Shape`, `Gather`, `Unsqueeze` and `Concat` in 64 bits. Here each
//! element of such a tensor is a number, or an `i32` scalar with bounds. So the known sizes beside an
//! open one stay known, most comparisons are decided, and a reshape gets just the scalars it needs.

use tfmill_ir::{Knowledge, Tensor, Type, require};
use tfmill_kernels::shape;
use tfmill_tf::expr::{Expr, Graph, Size};
use tfmill_tf::partial::LookingBack;

use crate::fault::{Result, ensure};
use crate::item::Item;
use crate::narrowing::Indices;
use crate::node::Node;
use crate::ops::{Data, Op};
use crate::settle::settled;
use crate::words::Words;

/// Longer tensors are data.
const MOST_ENTRIES: i64 = 64;
/// No open axis is longer: one row of floats along it would take a gigabyte. So a few such sizes can
/// be added in 32 bits.
const LONGEST_AXIS: i64 = 1 << 28;

#[derive(Clone, Copy)]
pub struct Entry<'g> {
    /// If the bounds do not fit in 32 bits, only the low bits of the number. That is all of it
    /// wherever it is the size of a tensor.
    size: Size<'g>,
    low: i64,
    high: i64,
}

impl<'g> Entry<'g> {
    fn of(size: Size<'g>) -> Self {
        match size {
            Size::Known(number) => Entry { size, low: number, high: number },
            Size::Computed(_) => Entry { size, low: 0, high: LONGEST_AXIS },
        }
    }

    fn number(self) -> Option<i64> {
        if let Size::Known(number) = self.size { Some(number) } else { None }
    }

    fn fits(self) -> bool {
        i32::try_from(self.low).is_ok() && i32::try_from(self.high).is_ok()
    }
}

/// The shape and the elements of each output of a node.
pub struct Followed<'g> {
    element: Type,
    outputs: Vec<(Vec<usize>, Vec<Entry<'g>>)>,
}

pub fn follow<'g>(op: &Op, node: &Node<'g>) -> Option<Followed<'g>> {
    let x = node.input(0).ok()?;
    let one = |element, shape, entries| Some(Followed { element, outputs: vec![(shape, entries)] });
    match op.name {
        "Shape" => {
            let sizes = crate::ops::measured(node).ok()?;
            one(Type::I64, vec![sizes.len()], sizes.into_iter().map(Entry::of).collect())
        }
        _ if !node.inputs.iter().any(|it| it.tensor().is_ok_and(|it| node.is_followed(it))) => None,
        "Cast" => {
            let (to, entries) = (node.element("to").ok()??, node.entries(x)?);
            require!(to == Type::I64 || (to == Type::I32 && entries.iter().all(|it| it.fits())));
            one(to, x.ty().static_shape()?, entries)
        }
        _ if let Data::Moves(_) = op.data => moved(op, node),
        name => {
            let [x, y] = node.first().ok().filter(|_| node.inputs.len() == 2 && node.opset >= 7)?;
            let shape = shape::sizes(&shape::broadcast(x.shape()?, y.shape()?).ok()?).ok()?;
            let (left, right, count) = (node.entries(x)?, node.entries(y)?, shape.iter().product());
            require!([left.len(), right.len()].iter().all(|&it| it == 1 || it == count));
            let pairs = left.into_iter().cycle().zip(right.into_iter().cycle()).take(count);
            if let Some(test) = comparison(name) {
                let decide = |(a, b)| Some(Entry::of(Size::Known(test(a, b)?.into())));
                return one(Type::BOOL, shape, pairs.map(decide).collect::<Option<_>>()?);
            }
            require!(x.element() == y.element() && !node.flag("fmod").ok()?);
            let entries = pairs.map(|(a, b)| combined(node.graph, name, a, b));
            let entries = entries.collect::<Option<Vec<_>>>()?;
            require!(x.element() == Type::I64 || entries.iter().all(|it| it.fits()));
            one(x.element(), shape, entries)
        }
    }
}

/// Runs the op on the positions of its operands' elements, to see where it puts them.
fn moved<'g>(op: &Op, node: &Node<'g>) -> Option<Followed<'g>> {
    let (mut probe, mut all, mut element) = (node.clone(), Vec::new(), None);
    for at in op.data.positions(node) {
        let (x, first) = (node.input(at).ok()?, all.len() as i64);
        all.extend(node.entries(x)?);
        let positions =
            Tensor::from_vec(&x.ty().static_shape()?, (first..all.len() as i64).collect());
        probe.inputs[at] = Item::Tensor(node.graph.constant(positions));
        element = Some(x.element());
    }
    let pick = |item: Item| {
        let positions =
            item.tensor().ok()?.as_tensor().filter(|it| it.len() as i64 <= MOST_ENTRIES)?;
        let entries = positions.to_i64s()?.into_iter().map(|at| all.get(at as usize).copied());
        Some((positions.shape().to_vec(), entries.collect::<Option<_>>()?))
    };
    let outputs = settled(node.graph, || (op.lower)(&probe)).ok()?;
    Some(Followed {
        element: element?,
        outputs: outputs.into_iter().map(pick).collect::<Option<_>>()?,
    })
}

/// A comparison that gives `None` where the bounds do not decide it.
fn comparison(name: &str) -> Option<fn(Entry, Entry) -> Option<bool>> {
    fn less(a: Entry, b: Entry) -> Option<bool> {
        (a.high < b.low || a.low >= b.high).then_some(a.high < b.low)
    }
    Some(match name {
        "Less" => less,
        "Greater" => |a, b| less(b, a),
        "LessOrEqual" => |a, b| Some(!less(b, a)?),
        "GreaterOrEqual" => |a, b| Some(!less(a, b)?),
        "Equal" => |a, b| match (less(a, b), less(b, a)) {
            (Some(true), _) | (_, Some(true)) => Some(false),
            (below, above) => below.and(above).map(|_| true),
        },
        _ => return None,
    })
}

fn combined<'g>(graph: Graph<'g>, name: &str, a: Entry<'g>, b: Entry<'g>) -> Option<Entry<'g>> {
    let divides = b.low >= 0 && b.high > 0;
    // Sums and products have the right low bits even if their operands have no more than that.
    let (op, exact, wraps): (_, fn(i64, i64) -> i64, _) = match name {
        "Add" => ("tf.AddV2", i64::saturating_add, true),
        "Sub" => ("tf.Sub", i64::saturating_sub, true),
        "Mul" => ("tf.Mul", i64::saturating_mul, true),
        "Max" => ("tf.Maximum", i64::max, false),
        "Min" => ("tf.Minimum", i64::min, false),
        "Div" if divides => ("tf.Div", |a, b| a / b.max(1), false),
        "Mod" if divides => ("tf.FloorMod", |a, b| a.rem_euclid(b.max(1)), false),
        _ => return None,
    };
    let is_operand = |it: Entry| it.fits() || (wraps && it.number().is_none());
    require!(is_operand(a) && is_operand(b));
    let corners = [a.low, a.high].map(|a| [b.low, b.high].map(|b| exact(a, b)));
    let (low, high) =
        (*corners.as_flattened().iter().min()?, *corners.as_flattened().iter().max()?);
    let computed = || Size::Computed(graph.size(a.size).apply(op, &[graph.size(b.size)]));
    Some(match (name, a.number(), b.number()) {
        (_, Some(a), Some(b)) => Entry::of(Size::Known(exact(a, b))),
        ("Add" | "Sub", _, Some(0)) | ("Mul" | "Div", _, Some(1)) => a,
        ("Add", Some(0), _) | ("Mul", Some(1), _) => b,
        ("Mod", ..) => Entry { size: computed(), low: 0, high: b.high - 1 },
        _ => Entry { size: computed(), low, high },
    })
}

impl<'g> Followed<'g> {
    /// The outputs, if 32 bits are enough to compute them.
    pub fn built(&self, node: &Node<'g>) -> Option<Vec<Item<'g>>> {
        let build = |(shape, entries): &(Vec<usize>, Vec<Entry<'g>>)| {
            if let Some(numbers) = entries.iter().map(|it| it.number()).collect::<Option<_>>() {
                let tensor = Tensor::from_vec::<i64>(shape, numbers).cast(self.element.dtype()?);
                return Some(node.graph.constant(tensor.ok()?));
            }
            require!(entries.iter().all(|entry| entry.fits()));
            let sizes: Vec<Size> = entries.iter().map(|entry| entry.size).collect();
            let dims: Vec<i64> = shape.iter().map(|&size| size as i64).collect();
            let narrow = match dims.len() {
                0 => node.graph.size(sizes[0]),
                1 => node.graph.sizes(&sizes),
                _ => node.graph.sizes(&sizes).reshape(&dims),
            };
            Some(narrow.cast(self.element))
        };
        let outputs = self.outputs.iter().map(|output| build(output).map(Item::Tensor));
        outputs.collect::<Option<Vec<_>>>().inspect(|outputs| self.describe(node, outputs))
    }

    /// Notes what these outputs hold.
    pub fn describe(&self, node: &Node<'g>, outputs: &[Item<'g>]) {
        for (item, (_, entries)) in outputs.iter().zip(&self.outputs) {
            if let Some(x) = item.tensor().ok().filter(|it| it.as_tensor().is_none()) {
                node.scope.importer.entries.borrow_mut().insert(x.value, entries.clone());
            }
        }
    }
}

impl<'g> Node<'g> {
    /// Whether `x` is computed from sizes alone.
    pub(crate) fn is_followed(&self, x: Expr<'g>) -> bool {
        self.scope.importer.entries.borrow().contains_key(&x.value)
    }

    fn entries(&self, x: Expr<'g>) -> Option<Vec<Entry<'g>>> {
        require!([Type::I32, Type::I64].contains(&x.element()));
        require!(x.ty().num_elements()? <= MOST_ENTRIES);
        let constant =
            || Some(x.as_ints()?.into_iter().map(|it| Entry::of(Size::Known(it))).collect());
        self.scope.importer.entries.borrow().get(&x.value).cloned().or_else(constant)
    }

    /// Each element of a short tensor of integers. One that is beyond 32 bits becomes the nearest
    /// within them.
    pub(crate) fn numbers(&self, x: Expr<'g>) -> Result<Vec<Size<'g>>> {
        let count = x.ty().num_elements().filter(|&count| count <= MOST_ENTRIES && x.ty().is_int());
        let count = count.ok_or("it needs a short list of integers whose length is known")?;
        let (entries, narrow) = (self.entries(x), x.index().flat());
        let partial = LookingBack::default().partial(&self.graph.ir(), x.value).unwrap_or_default();
        let number = |at: usize| {
            let entry = entries.as_ref().and_then(|entries| entries.get(at));
            match entry.and_then(|it| it.number()).or(partial.get(at).copied().flatten()) {
                Some(number) => Size::Known(number.clamp(i32::MIN.into(), i32::MAX.into())),
                None if let Some(entry) = entry.filter(|it| it.fits()) => entry.size,
                None => Size::Computed(narrow.at(0, at as i64)),
            }
        };
        Ok((0..count as usize).map(number).collect())
    }

    /// As [`Node::numbers`], for those that are to be sizes of a tensor. None is below `least`.
    pub(crate) fn sizes(&self, x: Expr<'g>, least: i64) -> Result<Vec<Size<'g>>> {
        let followed = self.entries(x).map(|entries| entries.iter().map(|it| it.size).collect());
        let sizes: Vec<Size> = followed.map_or_else(|| self.numbers(x), Ok)?;
        for size in &sizes {
            if let Size::Known(size) = size {
                ensure!((least..=i32::MAX.into()).contains(size), "{size} cannot be a size");
            }
        }
        Ok(sizes)
    }
}
