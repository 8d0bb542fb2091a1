//! Following a conversion, for its report.

use super::{Format, Plan, Summary, quantize};
use crate::execute::layers::Trace;
use crate::inspect::{file_name, survey, unfold};
use crate::{Error, Module, Pipeline, Report, RunOptions, job};
use std::collections::HashMap;
use std::path::Path;
use tfmill_interp::Interpreter;
use tfmill_ir::{Ir, Name, Op, Tensor};
use tfmill_report::{LayerError, Page, Step, count_operators, lineage};

/// The errors of layers are the mean over this many samples of each file.
const SAMPLES: usize = 4;

/// Keeps nothing unless a report is asked for.
pub(super) struct Journal<'a> {
    plan: &'a Plan<'a>,
    /// Where the report goes.
    path: Option<&'a Path>,
    /// Each step so far, and the number of operators after it.
    counts: Vec<(Name, usize)>,
    original: Option<Ir>,
    float: Option<Ir>,
    result: Option<Ir>,
}

impl<'a> Journal<'a> {
    pub fn new(ir: &Ir, plan: &'a Plan, path: Option<&'a Path>) -> Self {
        let mut journal =
            Journal { plan, path, counts: Vec::new(), original: None, float: None, result: None };
        if path.is_some() {
            journal.count("read", ir);
            journal.original = Some(ir.clone());
        }
        journal
    }

    fn count(&mut self, step: Name, ir: &Ir) {
        self.counts.extend(self.path.map(|_| (step, count_operators(ir))));
    }

    pub fn run(
        &mut self,
        module: &mut Module,
        passes: tfmill_rewrite::Pipeline,
        run: &RunOptions,
    ) -> Result<Report, Error> {
        module.run_passes(&Pipeline(passes), run, &mut |pass, ir| self.count(pass, ir))
    }

    /// Keeps the model as it is about to be quantized, to compare the two on the samples.
    pub fn keep_float(&mut self, ir: &Ir) {
        self.float = self.path.map(|_| ir.clone());
    }

    /// Keeps the model as it is about to be written, which may strip it of its names.
    pub fn keep_result(&mut self, ir: &Ir) {
        self.result = self.path.map(|_| ir.clone());
    }

    pub fn write(mut self, output: Option<&Path>, summary: &Summary) -> Result<(), Error> {
        let (Some(path), Some(original), Some(ir)) =
            (self.path, self.original.take(), &self.result)
        else {
            return Ok(());
        };
        let (mut original, model) = (Module { ir: original }, survey(ir));
        unfold(&mut original, self.plan.source);
        let mut counts = self.counts.iter().peekable();
        let step = |&(name, time)| Step {
            name,
            time,
            operators: counts.next_if(|it| it.0 == name).map(|it| it.1),
        };
        let warnings = summary.warnings.iter().map(ToString::to_string);
        let mut page = Page {
            title: file_name(output),
            subtitle: self.subtitle(),
            file_bytes: summary.bytes,
            activation_bytes: summary.peak_activation_bytes,
            notes: warnings
                .chain(summary.errors_in_words())
                .chain(summary.notes.iter().cloned())
                .collect(),
            steps: summary.timings.iter().map(step).collect(),
            lineage: lineage(ir, &survey(&original.ir), &model),
            ..Page::default()
        };
        match self.float.as_ref().map(|float| self.layer_errors(float, ir)) {
            Some(Ok(errors)) => page.errors.extend(errors),
            Some(Err(error)) => {
                page.notes.push(format!("the layers could not be compared: {error}"))
            }
            None => {}
        }
        crate::write_file(path, page.html(ir, &model).as_bytes())
    }

    fn subtitle(&self) -> String {
        let result = match self.plan.format {
            Format::Tflite | Format::C => "LiteRT",
            Format::Mlir => "MLIR",
            Format::GraphDef => "GraphDef",
            Format::StableHlo => "StableHLO",
        };
        let mode = self.plan.quantizing.as_ref().map(|it| format!(", {}", it.mode.name()));
        format!("{} → {result}{}", self.plan.source.frontend.title, mode.unwrap_or_default())
    }

    /// Runs the first calibration samples through both models.
    fn layer_errors(&self, float: &Ir, quantized: &Ir) -> Result<HashMap<Op, LayerError>, Error> {
        let (mut original, mut converted) = (
            Interpreter::new(float, job::is_cancelled),
            Interpreter::new(quantized, job::is_cancelled),
        );
        let mut measured: HashMap<Op, Vec<LayerError>> = HashMap::new();
        let fail = |fault| Error::of(vec![fault]);
        let feeds = self.plan.quantizing.as_ref().map(|it| quantize::feeds(float, it));
        for feed in feeds.transpose()?.unwrap_or_default() {
            for index in 0..feed.batches.count.min(SAMPLES) {
                let (inputs, mut trace) = (feed.batches.get(index)?, Trace::default());
                let expect = &mut |value, tensor: &Tensor| trace.expect(float, value, tensor);
                original.run(feed.function, &inputs, expect).map_err(fail)?;
                let compare = &mut |value, tensor: &Tensor| trace.compare(quantized, value, tensor);
                converted.run(feed.function, &inputs, compare).map_err(fail)?;
                for (value, error) in trace.growth(quantized) {
                    if let Some(op) = quantized.defining_op(value) {
                        measured.entry(op).or_default().push(error);
                    }
                }
            }
        }
        let mean = |errors: &[LayerError]| {
            let of = |part: fn(&LayerError) -> f64| {
                errors.iter().map(part).sum::<f64>() / errors.len() as f64
            };
            LayerError { error: of(|it| it.error), added: of(|it| it.added) }
        };
        Ok(measured.into_iter().map(|(op, errors)| (op, mean(&errors))).collect())
    }
}
