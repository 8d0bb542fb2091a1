//! Operator versions. A runtime finds a kernel by its exact version, which depends on the types
//! and options in use.

use tfmill_ir::{Attr, Ir, Op, QuantParams, Type};

use crate::Spec;
use crate::element::{Elements, F32, INT8, INT16, Q8, is_in};

pub struct Version {
    number: i32,
    /// The first runtime that has it.
    runtime: &'static str,
    condition: When,
}

/// The first release that was seen to run a form right. docs/targets.md says which were tried.
pub struct Since {
    runtime: &'static str,
    condition: When,
}

pub const fn since(runtime: &'static str, condition: When) -> Since {
    Since { runtime, condition }
}

pub enum When {
    /// The operand at this position has one of these elements.
    Operand(usize, Elements),
    /// The result at this position has one of these elements.
    Output(usize, Elements),
    /// The first operand or the first result has.
    EitherSide(Elements),
    /// The first operand has the one, and the second, which holds weights, the other.
    Weighted(Elements, Elements),
    RankAbove(usize, usize),
    /// The operand at this position has a scale for each channel.
    PerAxis(usize),
    /// The operand at this position is not omitted.
    Given(usize),
    /// The attribute is present, and is neither false, nor zero, nor `NONE` or `DEFAULT`.
    Set(&'static str),
    All(&'static [When]),
    Holds(fn(&Ir, Op) -> bool),
}

pub const fn when(number: i32, runtime: &'static str, condition: When) -> Version {
    Version { number, runtime, condition }
}

/// A version for these elements in the first operand.
pub const fn on(number: i32, runtime: &'static str, elements: Elements) -> Version {
    when(number, runtime, When::Operand(0, elements))
}

/// Nearly every kernel learned signed 8-bit integers as its version 2, in one release.
pub const INT8_IS_2: Version = on(2, "1.14", INT8);

pub const fn int16_is_3(runtime: &'static str) -> Version {
    on(3, runtime, INT16)
}

impl When {
    fn holds(&self, ir: &Ir, op: Op) -> bool {
        let operand = |index| ir.operand(op, index).map(|value| ir.ty(value));
        let result = |index: usize| ir.results(op).get(index).map(|&value| ir.ty(value));
        let has = |ty: Option<Type>, elements| ty.is_some_and(|ty| is_in(ty, elements));
        match *self {
            When::Operand(index, elements) => has(operand(index), elements),
            When::Output(index, elements) => has(result(index), elements),
            When::EitherSide(elements) => has(operand(0), elements) || has(result(0), elements),
            When::Weighted(input, weights) => has(operand(0), input) && has(operand(1), weights),
            When::RankAbove(index, rank) => operand(index).and_then(Type::rank) > Some(rank),
            When::PerAxis(index) => operand(index).is_some_and(is_per_axis),
            When::Given(index) => operand(index).is_some_and(|ty| ty != Type::NONE),
            When::Set(name) => ir.attrs(op).get(name).is_some_and(|attr| match attr {
                Attr::Bool(value) => *value,
                Attr::Int(value, _) => *value != 0,
                other => !matches!(other.as_str(), Some("NONE" | "DEFAULT")),
            }),
            When::All(conditions) => conditions.iter().all(|condition| condition.holds(ir, op)),
            When::Holds(test) => test(ir, op),
        }
    }
}

pub fn is_per_axis(ty: Type) -> bool {
    ty.quant().is_some_and(|quant| matches!(quant.params, QuantParams::PerAxis { .. }))
}

/// Whether two operands differ in shape, and one has more than four axes.
pub const BROADCASTS_PAST_4D: When = When::Holds(|ir, op| {
    let shapes: Vec<_> = ir.operands(op).iter().map(|&value| ir.shape(value)).collect();
    shapes.first() != shapes.last() && shapes.iter().flatten().any(|shape| shape.len() > 4)
});

/// Whether the operands broadcast, and have more than `RANK` axes. Open sizes count as equal.
pub fn broadcasts_past<const RANK: usize>(ir: &Ir, op: Op) -> bool {
    let shapes: Vec<_> = ir.operands(op).iter().filter_map(|&value| ir.shape(value)).collect();
    shapes.iter().any(|shape| *shape != shapes[0]) && shapes.iter().any(|shape| shape.len() > RANK)
}

/// The same for four axes, but for the broadcasts that ADD and MUL have a fast path for, at any
/// rank: of floats or bytes, where each side is repeated along one run of axes.
pub const BROADCASTS_SLOWLY_PAST_4D: When = When::Holds(|ir, op| {
    let Some([a, b]) = ir.inputs(op).filter(|_| broadcasts_past::<4>(ir, op)) else { return false };
    let sizes = |it| ir.shape(it).unwrap_or_default().iter().rev().chain(std::iter::repeat(&1));
    let rank = ir.rank(a).max(ir.rank(b)).unwrap_or(0);
    let axes = sizes(a).zip(sizes(b)).take(rank).map(|(&a, &b)| (a == 1, b == 1));
    let mut runs: Vec<_> = axes.filter(|&axis| axis != (true, true)).collect();
    runs.dedup();
    let count = |side| runs.iter().filter(|&&run| run == side).count();
    !is_in(ir.ty(a), F32 | Q8) || count((true, false)) > 1 || count((false, true)) > 1
});

/// A release of the runtime: major, minor and patch.
pub type Release = [u32; 3];

/// The version of the builtin operator that `op` needs, and the first runtime that runs it right.
pub fn required_version(ir: &Ir, op: Op) -> Option<(i32, Release)> {
    let spec = Spec::of(ir, op)?;
    let (_, first_runtime) = spec.builtin?;
    let found = spec.versions.iter().find(|version| version.condition.holds(ir, op));
    let (number, runtime) = found.map_or((1, first_runtime), |it| (it.number, it.runtime));
    let mended = spec.since.iter().filter(|since| since.condition.holds(ir, op));
    Some((number, mended.map(|since| release(since.runtime)).fold(release(runtime), Ord::max)))
}

fn release(name: &str) -> Release {
    let mut parts = name.split('.').filter_map(|part| part.parse().ok());
    std::array::from_fn(|_| parts.next().unwrap_or(0))
}
