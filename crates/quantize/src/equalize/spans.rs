//! The sets of values whose channels can be scaled together without changing any other.
//!
//! A span starts at *sources*, constants that set the size of each channel: the weights and the bias
//! of a layer, or the gain of a norm. It goes on through the ops that pass a positive factor on, and
//! ends at *sinks*, constants that can take the factor back. A sum ties its operands, so all layers
//! that add to one residual stream are in one span.
//!
//! Where a span meets another op, such as the mean of a norm, it has an *exit*. There a product must
//! restore the values, which is worth an op only against large outliers. So is a span with no source,
//! which gets its factors from a product too.

use crate::keep_float::is_kept;
use crate::roles::{Role, is_real};
use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Builder, DType, Ir, Op, Tensor, Value, View, require};
use tfmill_tfl::stored::is_bloated;
use tfmill_tfl::{self as tfl, ACTIVATION, Activation, Axes, Family, Layer, LayerKind, Property};

#[derive(Clone, Default)]
pub struct Span {
    pub channels: usize,
    pub values: Vec<Value>,
    pub sources: Vec<Constant>,
    pub sinks: Vec<Constant>,
    /// Operands, as an op and a position.
    pub exits: Vec<(Op, usize)>,
}

/// An operand that has an entry for each channel along `axis`.
#[derive(Clone, Copy)]
pub struct Constant {
    pub op: Op,
    pub index: usize,
    pub axis: usize,
}

impl Constant {
    pub fn numbers(&self, ir: &Ir) -> Option<Tensor> {
        ir.const_tensor(ir.operand(self.op, self.index)?)
    }

    pub fn replace(&self, ir: &mut Ir, numbers: Tensor) {
        let constant = Builder::before(ir, self.op).constant(numbers);
        ir.set_operand(self.op, self.index, constant);
    }

    /// The layer whose weights it is.
    pub fn layer(&self, ir: &Ir) -> Option<Layer> {
        Role::of(ir, self.op)?.layer().filter(|layer| layer.weights == self.index)
    }
}

/// What gives the channels of an op's result their size.
#[derive(Default)]
struct Making {
    constants: Vec<Constant>,
    /// The positions of the operands whose factors it passes on.
    operands: Vec<usize>,
}

struct Finder<'a> {
    ir: &'a Ir,
    /// How many operands hold each tensor. One that is shared would have to be stored twice.
    holders: FxHashMap<Tensor, usize>,
}

/// No value is in two of them. Only if it `adds_ops` does any need a product.
pub fn all(ir: &Ir, adds_ops: bool) -> Vec<Span> {
    let (ops, mut holders) = (ir.descendants(ir.module()), FxHashMap::default());
    for constant in ops.iter().flat_map(|&op| ir.operands(op)).filter_map(|&it| ir.const_tensor(it))
    {
        *holders.entry(constant).or_default() += 1;
    }
    let finder = Finder { ir, holders };
    let values: Vec<_> = ops.iter().filter_map(|&op| ir.result(op)).collect();
    let (mut spans, mut taken, mut tried) =
        (Vec::new(), FxHashSet::default(), FxHashSet::default());
    for &value in values.iter().filter(|&&it| finder.is_source(it)) {
        spans.extend(finder.closed(value, &mut tried));
    }
    taken.extend(spans.iter().flat_map(|span: &Span| span.values.clone()));
    for &value in values.iter().filter(|_| adds_ops) {
        let span = finder.onward(value, &taken).or_else(|| finder.before_layers(value, &taken));
        taken.extend(span.iter().flat_map(|span| span.values.clone()));
        spans.extend(span);
    }
    spans
}

fn channels(ir: &Ir, value: Value) -> Option<usize> {
    require!(is_real(ir, value));
    usize::try_from(*ir.shape(value)?.last()?).ok().filter(|&channels| channels > 0)
}

impl Finder<'_> {
    fn is_source(&self, value: Value) -> bool {
        self.making(value).is_some_and(|making| making.operands.is_empty())
    }

    /// All that is tied to `first`, if that ends at sources and sinks alone. No value is tried twice.
    fn closed(&self, first: Value, tried: &mut FxHashSet<Value>) -> Option<Span> {
        let ir = self.ir;
        require!(tried.insert(first));
        let mut span = Span { channels: channels(ir, first)?, ..Span::default() };
        let (mut pending, mut is_closed) = (vec![first], true);
        while let Some(value) = pending.pop() {
            span.values.push(value);
            let mut tied = Vec::new();
            match self.making(value).zip(ir.defining_op(value)) {
                Some((making, op)) => {
                    span.sources.extend(making.constants);
                    tied.extend(making.operands.iter().map(|&index| ir.operands(op)[index]));
                }
                None => is_closed = false,
            }
            for used in ir.uses(value) {
                match (self.sink(used.op, used.index()), self.passed_on(used.op, used.index())) {
                    (Some(sink), _) => span.sinks.push(sink),
                    (_, Some((result, _))) => tied.push(result),
                    _ => is_closed &= Property::ReadsOnlyShape.holds(ir, used.op),
                }
            }
            pending.extend(tied.into_iter().filter(|&value| tried.insert(value)));
        }
        (is_closed && span.sinks.iter().any(|sink| sink.layer(ir).is_some())).then_some(span)
    }

    /// What follows from one source alone, with an exit wherever that meets anything else.
    fn onward(&self, first: Value, taken: &FxHashSet<Value>) -> Option<Span> {
        /// Enough for the ops of any norm.
        const MOST_VALUES: usize = 16;
        let ir = self.ir;
        require!(!taken.contains(&first) && self.is_source(first));
        let (values, sources) = (vec![first], self.making(first)?.constants);
        let mut span = Span { channels: channels(ir, first)?, values, sources, ..Span::default() };
        let mut at = 0;
        while let Some(&value) = span.values.get(at) {
            for used in ir.uses(value) {
                let Some((result, making)) = self.passed_on(used.op, used.index()) else {
                    continue;
                };
                let is_in = |&index: &usize| span.values.contains(&ir.operands(used.op)[index]);
                let is_new = !span.values.contains(&result) && !taken.contains(&result);
                if is_new && making.operands.iter().all(is_in) && span.values.len() < MOST_VALUES {
                    span.values.push(result);
                    span.sources.extend(making.constants);
                }
            }
            at += 1;
        }
        for used in span.values.iter().flat_map(|&value| ir.uses(value)) {
            let passed_on = self.passed_on(used.op, used.index());
            let stays = passed_on.is_some_and(|(result, _)| span.values.contains(&result));
            match self.sink(used.op, used.index()) {
                Some(sink) => span.sinks.push(sink),
                None if stays || Property::ReadsOnlyShape.holds(ir, used.op) => {}
                None => span.exits.push((used.op, used.index())),
            }
        }
        // What is given to the caller has one grid in the end, whatever it had before.
        require!(span.exits.iter().all(|exit| Role::of(ir, exit.0).is_some()));
        Some(span)
    }

    /// The result of a function such as GELU, if only layers take it.
    fn before_layers(&self, value: Value, taken: &FxHashSet<Value>) -> Option<Span> {
        let ir = self.ir;
        let origin = ir.defining_op(value).filter(|&op| !is_kept(ir, op))?;
        require!(!taken.contains(&value) && ir.is_used(value) && Role::of(ir, origin).is_some());
        require!(tfl::family(ir, origin) == Family::Elementwise);
        let sink = |used: &tfmill_ir::Use| {
            self.sink(used.op, used.index()).filter(|it| it.layer(ir).is_some())
        };
        let sinks = ir.uses(value).iter().map(sink).collect::<Option<_>>()?;
        Some(Span { channels: channels(ir, value)?, values: vec![value], sinks, ..Span::default() })
    }

    /// The result of `op`, if it passes on the factors of this operand.
    fn passed_on(&self, op: Op, index: usize) -> Option<(Value, Making)> {
        let result = self.ir.result(op)?;
        Some((result, self.making(result).filter(|making| making.operands.contains(&index))?))
    }

    fn making(&self, value: Value) -> Option<Making> {
        let ir = self.ir;
        let (op, width) = (ir.defining_op(value)?, channels(ir, value).filter(|&it| it > 1)?);
        let (low, high) = ir.get(op, ACTIVATION).unwrap_or(Activation::None).bounds()?;
        require!(!is_kept(ir, op) && (low == 0.0 || low.is_infinite()) && high.is_infinite());
        require!(ir.results(op).len() == 1);
        let is_wide = |index: usize| self.is_computed(op, index, width);
        if let Some(layer) = Role::of(ir, op).and_then(Role::layer) {
            let mut constants = vec![self.weights(op, layer, layer.axis, width)?];
            if ir.operand(op, layer.bias).is_some_and(|bias| ir.ty(bias).is_tensor()) {
                constants.push(self.vector(op, layer.bias, width)?);
            }
            return Some(Making { constants, ..Making::default() });
        }
        match ir.name(op) {
            tfl::Mul::NAME => self.product(op, width),
            tfl::Add::NAME | tfl::Sub::NAME | tfl::Maximum::NAME | tfl::Minimum::NAME => {
                let (operands, rest): (Vec<_>, Vec<_>) = (0..2).partition(|&index| is_wide(index));
                let rest =
                    rest.into_iter().filter(|&at| ir.const_splat(ir.operands(op)[at]) != Some(0.0));
                let constants =
                    rest.map(|index| self.vector(op, index, width)).collect::<Option<_>>()?;
                (!operands.is_empty()).then_some(Making { constants, operands })
            }
            _ => {
                require!(Property::PassesFactors.holds(ir, op) && is_wide(0));
                require!(keeps_last_axis(ir, op) == Some(true));
                Some(Making { operands: vec![0], ..Making::default() })
            }
        }
    }

    /// A product needs the factor on one side only, and a constant or a gain takes it best.
    fn product(&self, op: Op, width: usize) -> Option<Making> {
        let ir = self.ir;
        let gain = |op: Op| (0..2).find_map(|index| self.vector(op, index, width));
        if let Some(gain) = gain(op) {
            return Some(Making { constants: vec![gain], ..Making::default() });
        }
        let fitness = |&index: &usize| match ir.defining_op(ir.operands(op)[index]) {
            Some(origin) if ir.is(origin, tfl::Mul::NAME) && gain(origin).is_some() => 2,
            Some(origin) if Role::of(ir, origin).and_then(Role::layer).is_some() => 1,
            _ => 0,
        };
        require!(ir.operand(op, 0) != ir.operand(op, 1));
        let side =
            (0..2).rev().filter(|&index| self.is_computed(op, index, width)).max_by_key(fitness)?;
        Some(Making { operands: vec![side], ..Making::default() })
    }

    fn sink(&self, op: Op, index: usize) -> Option<Constant> {
        let ir = self.ir;
        let width = channels(ir, ir.operand(op, index)?).filter(|_| !is_kept(ir, op))?;
        if ir.is(op, tfl::Mul::NAME) {
            return self.vector(op, 1 - index, width);
        }
        let layer = Role::of(ir, op)?.layer().filter(|layer| layer.input == index)?;
        // That the last axis has them all rules out groups, and several outputs for each channel.
        self.weights(op, layer, if layer.kind == LayerKind::Dense { 1 } else { 3 }, width)
    }

    fn is_computed(&self, op: Op, index: usize, width: usize) -> bool {
        let fits =
            |it: Value| self.ir.constant_attr(it).is_none() && channels(self.ir, it) == Some(width);
        self.ir.operand(op, index).is_some_and(fits)
    }

    fn weights(&self, op: Op, layer: Layer, axis: usize, width: usize) -> Option<Constant> {
        let constant = Constant { op, index: layer.weights, axis };
        let numbers = constant.numbers(self.ir).filter(|it| self.holders.get(it) == Some(&1))?;
        is_scalable(&numbers, axis, width).then_some(constant)
    }

    /// A constant with the channels along its last axis.
    fn vector(&self, op: Op, index: usize, width: usize) -> Option<Constant> {
        let numbers = self.ir.const_tensor(self.ir.operand(op, index)?)?;
        let axis = numbers.rank().checked_sub(1)?;
        let is_own = !crate::weights::is_large(&numbers)
            || numbers.len() == width
            || self.holders.get(&numbers) == Some(&1);
        (is_own && is_scalable(&numbers, axis, width)).then_some(Constant { op, index, axis })
    }
}

fn is_scalable(numbers: &Tensor, axis: usize, width: usize) -> bool {
    numbers.dtype() == DType::F32
        && numbers.shape().get(axis) == Some(&width)
        && !numbers.is_empty()
        && !is_bloated(numbers)
}

/// For an op whose result has as many channels as its operand, which may be chance.
fn keeps_last_axis(ir: &Ir, op: Op) -> Option<bool> {
    let rank = ir.rank(ir.operand(op, 0)?)? as i64;
    Some(match Axes::of(ir, op) {
        Axes::Drops(axes) => {
            axes.read(ir, op)?.iter().all(|axis| axis.rem_euclid(rank) != rank - 1)
        }
        _ => true,
    })
}
