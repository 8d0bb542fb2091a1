//! What the samples show of each value of the float model.

mod histogram;

pub use histogram::{Histogram, ROOM};

use crate::bias_correction::INPUT_MEANS;
use crate::recurrent::CELL_PEAK;
use crate::roles::{Role, SAFE_DIVISOR, role};
use rustc_hash::FxHashMap;
use tfmill_ir::{Ir, Op, Tensor, Value, View};
use tfmill_tfl::{self as tfl, Activation, LayerKind, Spec};
use tfmill_vector_kernels::Fold;

/// Gathered once, and kept for every plan that is tried. Takes the same memory however many samples
/// it has seen.
#[derive(Default)]
pub struct Statistics {
    values: FxHashMap<Value, Box<Seen>>,
    /// For fused LSTMs: the largest magnitude of the cell state.
    cell_peaks: FxHashMap<Op, f32>,
}

/// What the samples show of one value.
pub struct Seen {
    pub histogram: Histogram,
    /// The largest that each axis has had.
    pub sizes: Vec<usize>,
    /// Whether every element was a whole number.
    pub is_whole: bool,
    /// For what a function with a pole at zero takes: the smallest magnitude.
    pub nearest_zero: Option<f32>,
    /// For the input of softmax: the smallest of the rows' largest elements.
    pub lowest_peak: Option<f32>,
    /// The same without the rows that a mask covers wholly.
    pub lowest_open_peak: Option<f32>,
    /// For the result of a last layer: the extremes of each channel.
    pub columns: Option<Vec<(f32, f32)>>,
    /// For the input of a layer.
    channels: Option<Channels>,
}

struct Channels {
    sums: Vec<f64>,
    pixels: usize,
}

impl Statistics {
    pub fn observe(&mut self, ir: &Ir, value: Value, elements: &[f32], shape: &[usize]) {
        if elements.is_empty() {
            return;
        }
        let width = shape.last().copied().unwrap_or(1);
        let seen = self.values.entry(value).or_insert_with(|| Seen::new(ir, value, width).into());
        seen.histogram.add(elements);
        seen.note_sizes(shape);
        seen.is_whole = seen.is_whole && elements.iter().all(|&x| x == (x as i32) as f32);
        if let Some(Channels { sums, pixels }) = &mut seen.channels {
            let count = elements.len() / sums.len();
            // Few channels would wait for their last sums, so several pixels are taken abreast.
            let abreast = (1..=256 / sums.len()).rfind(|&it| count.is_multiple_of(it)).unwrap_or(1);
            let shape = [1, count / abreast, abreast * sums.len()];
            for more in tfmill_vector_kernels::fold(Fold::Sum, elements, shape).chunks(sums.len()) {
                sums.iter_mut().zip(more).for_each(|(sum, &more)| *sum += f64::from(more));
            }
            *pixels += count;
        }
        if let Some(columns) = &mut seen.columns {
            for row in elements.chunks(width) {
                for ((min, max), &x) in columns.iter_mut().zip(row) {
                    (*min, *max) = (min.min(x), max.max(x));
                }
            }
        }
        if let Some(nearest) = &mut seen.nearest_zero {
            *nearest = elements.iter().fold(*nearest, |nearest, x| nearest.min(x.abs()));
        }
        if let (Some(lowest), Some(open)) = (&mut seen.lowest_peak, &mut seen.lowest_open_peak) {
            for peak in
                tfmill_vector_kernels::fold(Fold::Max, elements, [elements.len() / width, width, 1])
            {
                *lowest = lowest.min(peak);
                *open = if peak > -crate::masks::HUGE / 2.0 { open.min(peak) } else { *open };
            }
        }
    }

    /// Takes in what other samples have shown.
    pub fn merge(&mut self, other: Statistics) {
        for (value, more) in other.values {
            match self.values.get_mut(&value) {
                Some(seen) => seen.merge(*more),
                None => drop(self.values.insert(value, more)),
            }
        }
        other.cell_peaks.into_iter().for_each(|(lstm, peak)| self.observe_cell(lstm, peak));
    }

    pub fn observe_cell(&mut self, lstm: Op, peak: f32) {
        let largest = self.cell_peaks.entry(lstm).or_default();
        *largest = largest.max(peak);
    }

    /// Notes on the ops what later passes need to know of the samples.
    pub(crate) fn annotate(&self, ir: &mut Ir) {
        for op in ir.descendants(ir.module()) {
            let input = role(ir, op).and_then(Role::layer).and_then(|it| ir.operand(op, it.input));
            if let Some(means) = input.and_then(|input| self.of(input)?.means()) {
                ir.set_attr(op, INPUT_MEANS, means);
            }
            let divisor = pole(ir, op).filter(|_| ir.is(op, tfl::Div::NAME));
            if divisor.and_then(|it| self.of(it)).is_some_and(Seen::stays_far_above_zero) {
                ir.set_attr(op, SAFE_DIVISOR, true);
            }
        }
        self.cell_peaks.iter().for_each(|(&op, &peak)| ir.set_attr(op, CELL_PEAK, peak));
    }

    pub(crate) fn of(&self, value: Value) -> Option<&Seen> {
        self.values.get(&value).map(Box::as_ref)
    }

    /// The values that some sample reached, in a fixed order.
    pub(crate) fn values(&self) -> Vec<Value> {
        let mut values: Vec<Value> = self.values.keys().copied().collect();
        values.sort_unstable();
        values
    }
}

impl Seen {
    fn new(ir: &Ir, value: Value, width: usize) -> Seen {
        let channels = ir.users(value).find_map(|user| input_channels(ir, user, value, width));
        let meets_pole = ir.users(value).any(|user| pole(ir, user) == Some(value));
        let lowest_peak = only_feeds_softmax(ir, value).then_some(f32::INFINITY);
        Seen {
            histogram: Histogram::default(),
            sizes: Vec::new(),
            is_whole: true,
            nearest_zero: meets_pole.then_some(f32::INFINITY),
            lowest_peak,
            lowest_open_peak: lowest_peak,
            columns: is_last_layer(ir, value)
                .then(|| vec![(f32::INFINITY, f32::NEG_INFINITY); width]),
            channels: channels.map(|count| Channels { sums: vec![0.0; count], pixels: 0 }),
        }
    }

    fn merge(&mut self, other: Seen) {
        self.histogram.merge(&other.histogram);
        self.note_sizes(&other.sizes);
        self.is_whole &= other.is_whole;
        for (own, more) in [
            (&mut self.nearest_zero, other.nearest_zero),
            (&mut self.lowest_peak, other.lowest_peak),
            (&mut self.lowest_open_peak, other.lowest_open_peak),
        ] {
            *own = own.zip(more).map(|(own, more)| own.min(more));
        }
        let columns = self.columns.iter_mut().flatten().zip(other.columns.into_iter().flatten());
        columns.for_each(|(own, more)| *own = (own.0.min(more.0), own.1.max(more.1)));
        if let Some((own, more)) = self.channels.as_mut().zip(other.channels) {
            own.sums.iter_mut().zip(more.sums).for_each(|(sum, more)| *sum += more);
            own.pixels += more.pixels;
        }
    }

    fn note_sizes(&mut self, shape: &[usize]) {
        self.sizes.resize(shape.len(), 0);
        self.sizes.iter_mut().zip(shape).for_each(|(most, &size)| *most = size.max(*most));
    }

    /// An integer division by zero stops the run, so inputs unlike the samples must not lead to one.
    fn stays_far_above_zero(&self) -> bool {
        const WIDEST_RATIO: f32 = 16.0;
        let (min, max) = self.histogram.extremes();
        min >= 0.0 && self.nearest_zero.is_some_and(|nearest| nearest > max / WIDEST_RATIO)
    }

    /// The mean of each channel, for the input of a layer.
    fn means(&self) -> Option<Tensor> {
        let Channels { sums, pixels } = self.channels.as_ref()?;
        Some(Tensor::vector(sums.iter().map(|sum| (sum / *pixels as f64) as f32).collect()))
    }
}

/// The operand for which the result grows without bound as it nears zero.
pub fn pole(ir: &Ir, op: Op) -> Option<Value> {
    ir.operand(op, Spec::of(ir, op)?.pole?)
}

fn input_channels(ir: &Ir, user: Op, value: Value, width: usize) -> Option<usize> {
    let Role::Layer(layer) = role(ir, user)? else { return None };
    let weights = ir.ty(ir.operand(user, layer.weights)?);
    let depth = weights.dim(1).filter(|_| layer.kind == LayerKind::Dense);
    let channels = depth.map_or(width, |depth| depth as usize);
    (ir.operand(user, layer.input) == Some(value) && channels > 0).then_some(channels)
}

/// Whether a layer makes `value`, which then is only moved about on its way out.
fn is_last_layer(ir: &Ir, value: Value) -> bool {
    let moved = |it: &Value| {
        ir.result(ir.single_user(*it).filter(|&op| role(ir, op) == Some(Role::Picks))?)
    };
    let is_returned = |it: Value| ir.users(it).any(|user| ir.is(user, "func.return"));
    ir.defining_op(value).and_then(|op| role(ir, op)?.layer()).is_some()
        && std::iter::successors(Some(value), moved).any(is_returned)
}

/// Directly, or after the same number has been added to every element.
fn only_feeds_softmax(ir: &Ir, value: Value) -> bool {
    let shifts = |&op: &Op| {
        ir.view(op).is_some_and(|add: tfl::Add| {
            add.fused_activation_function == Activation::None && ir.const_splat(add.rhs).is_some()
        })
    };
    let shifted = ir.single_user(value).filter(shifts).and_then(|op| ir.result(op));
    let user = ir.single_user(shifted.unwrap_or(value));
    user.and_then(|user| ir.view(user)).is_some_and(|softmax: tfl::Softmax| softmax.beta == 1.0)
}
