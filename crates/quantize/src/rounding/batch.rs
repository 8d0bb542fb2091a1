//! The weights whose inputs are gathered in one run through the samples.

use super::Roundings;
use super::subject::{Inputs, Subject};
use crate::plan::{Scheme, Trace};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use tfmill_ir::{Ir, Op, Tensor, Value};
use tfmill_tfl::Layer;

/// What a batch may hold, unless one layer alone takes more.
const MOST_BYTES: usize = 96 << 20;
/// Weights that cost no more cannot keep the cores busy, so several tensors are rounded at once.
const SMALL_COST: usize = 100_000;
const MOST_AT_ONCE: usize = 32;

#[derive(Clone, Copy)]
pub struct Effort {
    /// For each batch. Within these, it asks for the samples that give its layers enough inputs.
    pub fewest_samples: usize,
    pub most_samples: usize,
    /// In all. A small layer adds as much noise as a large one, so the smallest come first.
    pub most_weights: usize,
}

/// The most that a subject may cost, for all those to cost no more than `most` together.
fn dearest_within(subjects: &[Subject], most: usize) -> usize {
    let (mut costs, mut sum) = (Vec::from_iter(subjects.iter().map(Subject::cost)), 0);
    costs.sort_unstable();
    let too_dear = costs.into_iter().find(|cost| {
        sum += cost;
        sum > most
    });
    too_dear.map_or(usize::MAX, |cost| cost - 1)
}

pub struct Batch<'a> {
    ir: &'a Ir,
    subjects: Vec<(Subject, Inputs)>,
    /// For the result of each layer: its subject, and its input.
    results: FxHashMap<Value, (usize, Value)>,
    /// What each such input has held last.
    inputs: FxHashMap<Value, Option<Tensor>>,
    /// How many of the samples are to run.
    pub samples: usize,
}

impl<'a> Batch<'a> {
    /// Each takes its memory only when its turn comes.
    pub fn all(
        ir: &'a Ir,
        scheme: &Scheme,
        traces: &[Trace],
        effort: Effort,
    ) -> impl ExactSizeIterator<Item = Batch<'a>> + use<'a> {
        let (mut batches, mut bytes) = (Vec::<Vec<Subject>>::new(), 0);
        let subjects = Subject::all(ir, scheme, traces, effort.most_samples);
        let dearest = dearest_within(&subjects, effort.most_weights);
        for subject in subjects.into_iter().filter(|subject| subject.cost() <= dearest) {
            bytes += subject.bytes();
            match batches.last_mut().filter(|_| bytes <= MOST_BYTES) {
                Some(batch) => batch.push(subject),
                None => {
                    bytes = subject.bytes();
                    batches.push(vec![subject]);
                }
            }
        }
        batches.into_iter().map(move |subjects| {
            let needs = subjects.iter().map(|it| it.wanted.div_ceil(it.inputs_per_sample));
            let samples = needs.fold(effort.fewest_samples, usize::max).min(effort.most_samples);
            Batch::new(ir, subjects, samples)
        })
    }

    fn new(ir: &'a Ir, subjects: Vec<Subject>, samples: usize) -> Batch<'a> {
        let mut results = FxHashMap::default();
        for (index, subject) in subjects.iter().enumerate() {
            results.extend(subject.layers.iter().filter_map(|&op| {
                Some((ir.result(op)?, (index, ir.operand(op, Layer::of(ir, op)?.input)?)))
            }));
        }
        let inputs = results.values().map(|&(_, input)| (input, None)).collect();
        let with_inputs = |subject: Subject| {
            let inputs = subject.no_inputs();
            (subject, inputs)
        };
        Batch {
            ir,
            subjects: subjects.into_iter().map(with_inputs).collect(),
            results,
            inputs,
            samples,
        }
    }

    /// The op in the function's own block after which none of the layers runs.
    pub fn last_op(&self, function: Op) -> Option<Op> {
        let (ir, body) = (self.ir, self.ir.body(function)?);
        let layers = self.subjects.iter().flat_map(|(subject, _)| &subject.layers);
        let later = |a: Op, b: Op| if ir.is_before(a, b) { b } else { a };
        layers.filter_map(|&layer| ir.ancestor_in(body, layer)).reduce(later)
    }

    pub fn observe(&mut self, value: Value, tensor: &Tensor) -> Option<()> {
        if let Some(held) = self.inputs.get_mut(&value) {
            *held = Some(tensor.clone());
        }
        let &(index, input) = self.results.get(&value)?;
        let (subject, inputs) = &mut self.subjects[index];
        let seen = (self.ir.defining_op(value)?, self.inputs.get(&input)?.as_ref()?, tensor);
        subject.observe(self.ir, seen, self.samples, inputs)
    }

    pub fn end_sample(&mut self) {
        self.subjects.iter_mut().for_each(|(_, inputs)| inputs.end_sample());
        self.inputs.values_mut().for_each(|held| *held = None);
    }

    /// Chooses the codes, and asks `goes_on` between tensors. Codes suit their own samples better
    /// than others. Unless some `are_held_out` to show by how much, they need plenty of inputs.
    pub fn round<E>(
        self,
        roundings: &mut Roundings,
        are_held_out: bool,
        goes_on: impl Fn() -> Result<(), E>,
    ) -> Result<(), E> {
        let round = |(subject, inputs): (Subject, Inputs)| {
            let mut own = Roundings::default();
            let inputs = Some(inputs).filter(|it| are_held_out || subject.is_well_known(it));
            subject.round(self.ir, inputs, &mut own);
            own
        };
        let is_small = |(subject, _): &(Subject, Inputs)| subject.cost() <= SMALL_COST;
        let mut subjects = self.subjects.into_iter().peekable();
        while let Some(first) = subjects.next() {
            goes_on()?;
            let smaller = std::iter::from_fn(|| subjects.next_if(is_small)).take(MOST_AT_ONCE - 1);
            let some: Vec<_> = [first].into_iter().chain(smaller).collect();
            for own in some.into_par_iter().map(round).collect::<Vec<_>>() {
                roundings.rounded.extend(own.rounded);
                roundings.narrow.extend(own.narrow);
                roundings.is_fitted |= own.is_fitted;
            }
        }
        Ok(())
    }
}
