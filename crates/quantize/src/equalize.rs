//! `tfl-equalize`: moves the differences between channels to where they cost least.
//!
//! An activation has one grid, which its largest channel decides. But a layer, or a norm's gain, can
//! as well give a channel 16 times larger, if the next layers' weights for it are 16 times smaller.
//! In real numbers nothing changes. In integers that channel gains four bits, and those weights may
//! lose some, so the factors are a compromise that [`noise`] weighs. The same goes for a channel's
//! offset, which the next layers' biases can take over.
//!
//! [`spans`] finds the values that must share their factors, and a [`Survey`] of some samples has
//! their channels' ranges. This comes before calibration, which then sees the model as it stays.

mod noise;
mod shift;
mod spans;
mod survey;

pub use survey::Survey;

use crate::plan::Scheme;
use rayon::prelude::*;
use spans::{Constant, Span};
use std::sync::Arc;
use tfmill_ir::{Builder, Ir, Result, Tensor, Value};
use tfmill_rewrite::{Options, Pass, Run, erase_dead_ops};
use tfmill_tensor::BinaryOp;
use tfmill_tfl::{Activation, Mul};

/// It has no text, so `opt` cannot run the pass.
#[derive(Clone, Default)]
pub struct EqualizeOptions {
    pub survey: Arc<Survey>,
    pub scheme: Option<Scheme>,
}

impl Options for EqualizeOptions {}

pub static EQUALIZE: Pass<EqualizeOptions> = Pass::on_module(
    "tfl-equalize",
    "Moves the scales and offsets of channels into the constants around them",
    equalize,
);

fn equalize(ir: &mut Ir, module: tfmill_ir::Op, run: &mut Run<EqualizeOptions>) -> Result {
    let scheme = run.options.scheme.as_ref().ok_or("needs a scheme")?;
    let mut survey = Survey::clone(&run.options.survey);
    let spans = std::mem::take(&mut survey.spans);
    for span in spans.iter().filter(|_| scheme.has_integer_activations) {
        span.values.iter().for_each(|&value| _ = shift::centre(ir, span, value, &mut survey));
    }
    // All are weighed before any layer's weights get the factors of its result.
    let choose = |span: &Span| noise::best_factors(ir, span, &survey, scheme);
    let factors: Vec<_> = spans.par_iter().map(choose).collect();
    for (span, factors) in spans.iter().zip(factors) {
        if let Some(factors) = factors {
            divide(ir, span, &Tensor::vector(factors)).ok_or("could not scale a constant")?;
        }
    }
    erase_dead_ops(ir, module);
    Ok(())
}

/// Divides each channel of the span's values by its factor, and makes up for that around them.
fn divide(ir: &mut Ir, span: &Span, factors: &Tensor) -> Option<()> {
    for (constants, how) in [(&span.sources, BinaryOp::Div), (&span.sinks, BinaryOp::Mul)] {
        constants.iter().try_for_each(|constant| scale(ir, constant, how, factors))?;
    }
    for &(op, index) in &span.exits {
        // Each value is restored once, for all the ops that need it as it was.
        let value = ir.operand(op, index)?;
        if span.values.contains(&value) {
            let restored = product(&mut ir.builder_after(value), value, factors.clone());
            ir.replace_uses_if(value, restored, |_, it| span.exits.contains(&(it.op, it.index())));
        }
    }
    if span.sources.is_empty() {
        let inverse = Tensor::scalar(1f32).zip(BinaryOp::Div, factors).ok()?;
        ir.intercept(span.values[0], |b| product(b, span.values[0], inverse));
    }
    Some(())
}

fn scale(ir: &mut Ir, constant: &Constant, how: BinaryOp, factors: &Tensor) -> Option<()> {
    let numbers = constant.numbers(ir)?;
    if numbers.as_splat().is_some_and(|it| it.is(0.0)) {
        return Some(());
    }
    let mut sizes = vec![1; numbers.rank()];
    sizes[constant.axis] = factors.len();
    constant.replace(ir, numbers.zip(how, &factors.reshape(&sizes).ok()?).ok()?);
    Some(())
}

fn product(b: &mut Builder, lhs: Value, factors: Tensor) -> Value {
    let rhs = b.constant(factors);
    b.emit_as(b.ty(lhs), Mul { lhs, rhs, fused_activation_function: Activation::None })
}
