//! One tensor of weights: what its layers take, and the codes that suit that.
//!
//! Weights are seen as a matrix with a row for each output, and an input as a row of the pixels in
//! one window. The matrix is cut into *parts* that are rounded each by itself: one for each group of
//! a convolution, and more where rows are so long that their covariances would be too large to hold,
//! or to learn from the samples.

use super::{Narrow, Rounded, Roundings, Scales};
use crate::constants::real_constant;
use crate::per_tensor::is_per_tensor;
use crate::plan::{Precision, Scheme, Trace};
use crate::roles::role;
use crate::round_trip::source_type;
use crate::weights::{self, Format, blocks, hazards, is_large, tables};
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Arc;
use tfmill_interp::Floats;
use tfmill_ir::{DType, Ir, Op, Tensor, Value, require};
use tfmill_rounding::{Metric, Moments, Rows};
use tfmill_tensor::Span;
use tfmill_tfl::element::QI4;
use tfmill_tfl::stored::is_bloated;
use tfmill_tfl::{Layer, LayerKind, Spec};
use tfmill_vector_kernels::Taps;

/// The longest part at 4 bits: a window of 3 by 3 on 512 channels, whose factor takes 85 MB.
const LONGEST_PART: usize = 4608;
/// At 8 bits there is less to gain. The work for each weight follows the length of its part.
const LONGEST_PART_OF_BYTES: usize = 128;
/// Parts are no longer than so many times the inputs that the samples give, unless they are short.
const LENGTH_PER_INPUT: usize = 4;
const SHORT_PART: usize = 512;
/// The weights that are read and rounded at a time.
const WEIGHTS_AT_ONCE: usize = 1 << 22;

pub struct Subject {
    /// All that share the weights.
    pub layers: Vec<Op>,
    layer: Layer,
    weights: Tensor,
    /// One for each width that the layers may get.
    formats: Vec<Format>,
    /// The channels of the input, and those of them that one output reads.
    channels: usize,
    depth: usize,
    /// The length of each part of a row but the last.
    length: usize,
    /// How many inputs one sample gives, and how many are worth gathering.
    pub inputs_per_sample: usize,
    pub wanted: usize,
}

/// What a subject's layers have taken so far.
pub struct Inputs {
    /// By group, then along the row.
    parts: Vec<Moments>,
    /// The inputs that have come by in all, in this sample, and in the largest one.
    passed: u64,
    in_sample: usize,
    most_in_sample: usize,
    pub count: usize,
}

impl Subject {
    /// The weights that the samples reach and `scheme` rounds, in the module's order. The traces
    /// are of some of so many `samples`.
    pub fn all(ir: &Ir, scheme: &Scheme, traces: &[Trace], samples: usize) -> Vec<Subject> {
        let (mut sharers, mut places) = (Vec::<Vec<Op>>::new(), rustc_hash::FxHashMap::default());
        for op in ir.descendants(ir.module()) {
            let formats = formats(ir, op, scheme).filter(|formats| !formats.is_empty());
            let Some((formats, weights)) = formats.zip(weights_of(ir, op)) else { continue };
            let next = sharers.len();
            let place = *places.entry((weights, formats, ir.name(op))).or_insert(next);
            sharers.resize(next.max(place + 1), Vec::new());
            sharers[place].push(op);
        }
        let subject = |layers| Subject::new(ir, layers, scheme, traces, samples);
        sharers.into_iter().filter_map(subject).collect()
    }

    fn new(
        ir: &Ir,
        layers: Vec<Op>,
        scheme: &Scheme,
        traces: &[Trace],
        samples: usize,
    ) -> Option<Subject> {
        let (layer, weights) = (Layer::of(ir, layers[0])?, weights_of(ir, layers[0])?);
        let traced = |value: Value| traces.iter().find_map(|trace| trace.get(&value));
        let (outputs, formats) = (weights.shape()[layer.axis], formats(ir, layers[0], scheme)?);
        let results = layers.iter().filter_map(|&op| traced(ir.result(op)?));
        let inputs_per_sample = results.map(|result| result.len() / outputs).sum::<usize>();
        let depth = if layer.kind == LayerKind::Depthwise { 1 } else { *weights.shape().last()? };
        let channels = match layer.kind {
            LayerKind::Dense => depth,
            _ => *layers
                .iter()
                .find_map(|&op| traced(ir.operand(op, layer.input)?))?
                .shape()
                .last()?,
        };
        require!(inputs_per_sample > 0 && channels >= depth && channels.is_multiple_of(depth));
        require!(outputs.is_multiple_of(channels / depth));
        let is_narrow = scheme.base() == Precision::Int4;
        let longest = if is_narrow { LONGEST_PART } else { LONGEST_PART_OF_BYTES };
        let longest = longest.min(SHORT_PART.max(LENGTH_PER_INPUT * inputs_per_sample * samples));
        let row = weights.len() / outputs;
        let length = row.div_ceil(row.div_ceil(longest));
        // Beyond these, more inputs hardly change the codes.
        let wanted = if is_narrow { (64 * length).min(8192).max(4 * length) } else { 8 * length };
        let wanted = wanted.max(256);
        Some(Subject {
            layers,
            layer,
            weights,
            formats,
            channels,
            depth,
            length,
            inputs_per_sample,
            wanted,
        })
    }

    /// The time that it takes, counted in weights. A depthwise layer has a part for each channel.
    pub fn cost(&self) -> usize {
        const PER_PART: usize = 2000;
        self.weights.len() + PER_PART * self.groups() * self.spans().count()
    }

    fn outputs(&self) -> usize {
        self.weights.shape()[self.layer.axis]
    }

    fn groups(&self) -> usize {
        self.channels / self.depth
    }

    /// Of one row.
    fn spans(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        let row = self.weights.len() / self.outputs();
        (0..row).step_by(self.length).map(move |start| start..row.min(start + self.length))
    }

    /// What gathering its inputs takes.
    pub fn bytes(&self) -> usize {
        self.groups() * self.spans().map(|span| Moments::bytes(span.len())).sum::<usize>()
    }

    pub fn no_inputs(&self) -> Inputs {
        let spans = (0..self.groups()).flat_map(|_| self.spans());
        let parts = spans.map(|span| Moments::new(span.len())).collect();
        Inputs { parts, passed: 0, in_sample: 0, most_in_sample: self.inputs_per_sample, count: 0 }
    }

    /// Takes in some of what `op` has read for a result: so many that so many `samples` give enough.
    pub fn observe(
        &self,
        ir: &Ir,
        (op, input, result): (Op, &Tensor, &Tensor),
        samples: usize,
        inputs: &mut Inputs,
    ) -> Option<()> {
        let elements = Floats::of(input)?;
        let taps = match self.layer.kind {
            LayerKind::Dense => Taps::new(elements.len() / self.depth, &[]).into(),
            _ if input.shape().last() != Some(&self.channels) => return None,
            _ => tfmill_interp::taps(ir, op, input, result)?,
        };
        inputs.in_sample += taps.pixels();
        inputs.most_in_sample = inputs.most_in_sample.max(inputs.in_sample);
        let share = self.wanted as f64 / (inputs.most_in_sample * samples) as f64;
        let (padding, mut window) = (vec![0.0; self.channels], Vec::new());
        for pixel in 0..taps.pixels() {
            if !inputs.draws(share) {
                continue;
            }
            let read = |source: Option<usize>| {
                source.map_or(&padding[..], |at| &elements[at * self.channels..][..self.channels])
            };
            let pixels: Vec<_> = taps.of(pixel).map(read).collect();
            let parts_of_groups = inputs.parts.chunks_mut(self.spans().count());
            for (group, parts) in parts_of_groups.enumerate() {
                window.clear();
                for pixel in &pixels {
                    window.extend_from_slice(&pixel[group * self.depth..][..self.depth]);
                }
                parts.iter_mut().zip(window.chunks(self.length)).for_each(|it| it.0.add(it.1));
            }
        }
        Some(())
    }

    /// Whether so many inputs tell of the next ones as well as they do of themselves.
    pub fn is_well_known(&self, inputs: &Inputs) -> bool {
        inputs.count >= 4 * self.length
    }

    /// Without `inputs`, or where they tell nothing, each weight gets its nearest code.
    pub fn round(&self, ir: &Ir, inputs: Option<Inputs>, roundings: &mut Roundings) -> Option<()> {
        // Layers that share weights see unlike means, which only the weights themselves can serve.
        let bias = match self.layers[..] {
            [only] => ir.operand(only, self.layer.bias).and_then(|bias| real_constant(ir, bias)),
            _ => None,
        };
        let bias = bias.filter(|bias| bias.len() == self.outputs());
        let scales = self.formats.iter().map(|&format| self.scales(format));
        let mut drafts: Vec<_> = scales.map(|it| Draft::new(self, it?)).collect::<Option<_>>()?;
        let mut parts = inputs.map(|inputs| inputs.parts).unwrap_or_default().into_iter();
        let height = self.outputs() / self.groups();
        let places = (0..self.groups()).flat_map(|at| self.spans().map(move |span| (at, span)));
        let places: Vec<_> =
            places.map(|(group, span)| (group * height, span, parts.next())).collect();
        // Small parts are many, and share the cores. Large ones come one by one, for their size.
        let (mut places, at_once) = (places.into_iter(), (SHORT_PART / self.length).pow(2).max(1));
        while places.len() > 0 {
            let measure = |(first, span, moments): (usize, Range<usize>, Option<Moments>)| {
                (first, span, moments.and_then(|moments| Metric::new(moments, bias.is_some())))
            };
            let some: Vec<_> = places.by_ref().take(at_once).collect();
            for (first, span, metric) in some.into_par_iter().map(measure).collect::<Vec<_>>() {
                let Some(metric) = metric else { continue };
                roundings.is_fitted = true;
                for draft in &mut drafts {
                    draft.improve(first..first + height, span.clone(), &metric)?;
                }
            }
        }
        for draft in drafts {
            let rounded = Arc::new(draft.finish(self, bias.as_ref())?);
            let bits = if rounded.codes.dtype() == DType::I4 { 4 } else { 8 };
            roundings.rounded.extend(self.layers.iter().map(|&op| ((op, bits), rounded.clone())));
            roundings.narrow.extend((bits == 4).then(|| self.narrow(&rounded.scales)));
        }
        self.weights.release();
        Some(())
    }

    fn scales(&self, format: Format) -> Option<Scales> {
        match format {
            Format::Blocks => Some(Scales::Blocks(blocks::encode(&self.weights)?.1)),
            Format::Integers { bits, axis } => {
                weights::integer_type(&self.weights, bits, axis).map(Scales::Typed)
            }
            Format::Half => None,
        }
    }

    fn narrow(&self, scales: &Scales) -> Narrow {
        /// A scale and a zero point in a file.
        const GRID_BYTES: usize = 12;
        let extra_bytes = match scales {
            Scales::Typed(_) => self.weights.len() / 2,
            Scales::Blocks(scales) => {
                self.weights.len() / 2 - scales.byte_len() + GRID_BYTES * self.outputs()
            }
        };
        Narrow { layers: self.layers.clone(), extra_bytes: extra_bytes as u64 }
    }

    /// A tensor of the weights' shape, with a row for each output.
    fn as_matrix(&self, tensor: &Tensor) -> Option<Tensor> {
        let (outputs, row) = (self.outputs(), tensor.len() / self.outputs());
        match self.layer.axis {
            0 => tensor.reshape(&[outputs, row]).ok(),
            _ => Some(tensor.reshape(&[row, outputs]).ok()?.transpose(&[1, 0]).ok()?.evaluated()),
        }
    }
}

impl Inputs {
    pub fn end_sample(&mut self) {
        self.in_sample = 0;
    }

    /// Whether to take the next input. Steps of the golden ratio spread a share of them evenly, and
    /// fall in with no row or column of a picture.
    fn draws(&mut self, share: f64) -> bool {
        const GOLDEN_STEP: u64 = 0x9e37_79b9_7f4a_7c15;
        self.passed += 1;
        let is_drawn = self.passed.wrapping_mul(GOLDEN_STEP) as f64 <= share * u64::MAX as f64;
        self.count += usize::from(is_drawn);
        is_drawn
    }
}

/// Codes in the making, as a matrix. They start as the nearest ones.
struct Draft {
    scales: Scales,
    range: (i8, i8),
    weights: Tensor,
    steps: Tensor,
    codes: Vec<i8>,
    /// For each output, the mean of what the codes fall short by.
    shortfalls: Vec<f64>,
}

impl Draft {
    fn new(subject: &Subject, scales: Scales) -> Option<Draft> {
        let range = match &scales {
            Scales::Typed(quant) => quant.range,
            Scales::Blocks(_) => (-8, 7),
        };
        let weights = subject.as_matrix(&subject.weights)?;
        let steps = subject.as_matrix(&scales.steps(subject.weights.shape())?)?;
        let nearest = weights.zip(tfmill_tensor::BinaryOp::Div, &steps).ok()?;
        let codes = nearest.round_to(DType::I8, range).ok()?.to_vec();
        let (range, shortfalls) = ((range.0 as i8, range.1 as i8), vec![0.0; subject.outputs()]);
        Some(Draft { scales, range, weights, steps, codes, shortfalls })
    }

    fn improve(
        &mut self,
        rows: Range<usize>,
        columns: Range<usize>,
        metric: &Metric,
    ) -> Option<()> {
        let (row_length, length) = (self.weights.shape()[1], columns.len());
        let at_once = (WEIGHTS_AT_ONCE / length).max(1);
        for first in rows.clone().step_by(at_once) {
            let spans =
                [Span::new(first, at_once.min(rows.end - first)), Span::new(columns.start, length)];
            let weights = Floats::of(&self.weights.slice(&spans).ok()?)?;
            let steps = Floats::of(&self.steps.slice(&spans).ok()?)?;
            let rounded =
                metric.round(Rows { weights: &weights, steps: &steps, codes: self.range });
            for (row, (codes, shortfall)) in
                (first..).zip(rounded.codes.chunks(length).zip(rounded.shortfalls))
            {
                self.codes[row * row_length..][columns.clone()].copy_from_slice(codes);
                self.shortfalls[row] += shortfall;
            }
        }
        Some(())
    }

    fn finish(self, subject: &Subject, bias: Option<&Tensor>) -> Option<Rounded> {
        let mut codes = Tensor::from_vec(self.weights.shape(), self.codes);
        if subject.layer.axis != 0 {
            codes = codes.transpose(&[1, 0]).ok()?;
        }
        let dtype = if self.range.1 == i8::MAX { DType::I8 } else { DType::I4 };
        let codes = Tensor::from_bytes(dtype, subject.weights.shape(), codes.bytes()).ok()?;
        let corrected = |bias: &Tensor| {
            let sums = bias.to_vec::<f32>().into_iter().zip(&self.shortfalls);
            Tensor::from_vec(bias.shape(), sums.map(|(own, more)| own + *more as f32).collect())
        };
        Some(Rounded { codes, scales: self.scales, bias: bias.map(corrected) })
    }
}

fn weights_of(ir: &Ir, op: Op) -> Option<Tensor> {
    let weights = real_constant(ir, ir.operand(op, role(ir, op)?.layer()?.weights)?)?;
    Some(weights).filter(|it| it.dtype() == DType::F32 && !it.is_empty() && !is_bloated(it))
}

/// The forms that the weights of `op` may get, of those that are worth choosing codes for.
fn formats(ir: &Ir, op: Op, scheme: &Scheme) -> Option<Vec<Format>> {
    let (layer, numbers) = (role(ir, op)?.layer()?, weights_of(ir, op)?);
    // A lookup needs each weight to be right, and not just their sums.
    require!(!tables::is_tied(ir, op) && scheme.base() != Precision::Half);
    let trained = source_type(ir, ir.operand(op, layer.weights)?).map(|quant| quant.bits);
    let [narrow, bytes] = if scheme.has_integer_activations {
        let axis = (!is_per_tensor(ir, op)).then_some(layer.axis);
        // XNNPACK reads the weights of a dense layer two at a time.
        let is_even = layer.kind != LayerKind::Dense || numbers.shape()[1].is_multiple_of(2);
        let has_kernel = Spec::of(ir, op)?.takes.get(layer.weights)? & QI4 != 0 && is_even;
        let bits = if has_kernel && is_large(&numbers) && trained != Some(4) { 4 } else { 8 };
        [bits, 8].map(|bits| Format::Integers { bits, axis })
    } else {
        require!(trained.is_none() && is_large(&numbers) && hazards::of_rounding(ir, op).is_none());
        [4, 8].map(|bits| weights::format(ir, op, bits, true))
    };
    let is_narrow = scheme.base() == Precision::Int4 && narrow != bytes;
    let has_bytes = trained.is_none() && (!is_narrow || scheme.chooses_widths);
    Some(is_narrow.then_some(narrow).into_iter().chain(has_bytes.then_some(bytes)).collect())
}
