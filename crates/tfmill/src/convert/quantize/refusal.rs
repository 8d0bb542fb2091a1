//! Why no file within `--max-error` can be written, and the flags with which one can.

use super::Widths;
use super::check::{Checker, Findings};
use crate::convert::plan::{Plan, Quantizing};
use crate::{ConvertOptions, Error, IoType, Quantization, Target};
use tfmill_ir::Ir;
use tfmill_quantize::Part;

/// A change to the options that allows more precision.
struct Relief {
    applies: fn(&ConvertOptions, &Quantizing) -> bool,
    words: &'static str,
    change: fn(&mut ConvertOptions),
}

/// The least drastic come first.
const RELIEFS: [Relief; 5] = [
    Relief {
        applies: |_, quantizing| quantizing.outputs.is_integer(),
        words: "give --output-type float32",
        change: |options| options.output_type = Some(IoType::Float32),
    },
    Relief {
        applies: |_, quantizing| quantizing.inputs.is_integer(),
        words: "give --input-type float32",
        change: |options| options.input_type = Some(IoType::Float32),
    },
    Relief {
        applies: |it, _| {
            it.integer_only
                && matches!(it.quantize, Some(Quantization::Int8 | Quantization::Int8x4))
                && it.target != Some(Target::EdgeTpu)
        },
        words: "give --quantize int16x8",
        change: |options| options.quantize = Some(Quantization::Int16x8),
    },
    Relief {
        applies: |options, _| options.integer_only,
        words: "leave out --integer-only",
        change: |options| options.integer_only = false,
    },
    Relief {
        applies: |options, _| options.target == Some(Target::EdgeTpu),
        words: "leave out --target edgetpu",
        change: |options| options.target = None,
    },
];

/// `quantized` is what `widths` gave.
pub fn explain(
    checker: &mut Checker,
    options: &ConvertOptions,
    widths: &Widths,
    quantized: &Ir,
) -> Error {
    let words = |checker: &mut Checker| {
        let best = checker.trial(
            &widths.clone().at_most(checker.float),
            checker.plan,
            checker.quantizing,
        )?;
        let damage = damage(checker, &best, widths, quantized);
        let way_out = way_out(checker, options)?
            .map(|words| format!("To mend it, {words}. "))
            .unwrap_or_default();
        Ok(format!("{damage}. {way_out}--max-error inf writes the file as it is"))
    };
    words(checker).map_or_else(|error| error, Error::new)
}

fn damage(checker: &mut Checker, best: &Findings, widths: &Widths, quantized: &Ir) -> String {
    let worst =
        best.outputs.iter().max_by(|a, b| a.deviation.error().total_cmp(&b.deviation.error()));
    let Some(output) = worst else {
        return format!(
            "the quantized model does not run: {}",
            best.failure.as_deref().unwrap_or_default()
        );
    };
    let cause = output
        .deviation
        .worst_part()
        .map(unlike_parts)
        .or_else(|| culprit(checker, widths, quantized));
    format!(
        "the output '{}' would have an error of {:.3}, which is above --max-error {}{}",
        output.name,
        output.deviation.error(),
        checker.quantizing.max_error,
        cause.map(|cause| format!(": {cause}")).unwrap_or_default()
    )
}

fn unlike_parts(Part { axis, positions, .. }: Part) -> String {
    let places = match positions[..] {
        [only] => format!("position {only}"),
        [first, .., last] if last - first < positions.len() => {
            format!("positions {first} to {last}")
        }
        _ => format!("{} positions", positions.len()),
    };
    format!(
        "its values at {places} of axis {axis} have a range of their own, and one scale cannot serve all"
    )
}

/// The node whose rounding does the most harm by itself.
fn culprit(checker: &mut Checker, widths: &Widths, quantized: &Ir) -> Option<String> {
    let ir = checker.float;
    let suspects = tfmill_quantize::suspects(ir, &mut checker.evidence, widths, quantized);
    let op = *suspects.iter().max_by(|a, b| a.harm.total_cmp(&b.harm))?.ops.last()?;
    let node = ir.loc(op).node_name().unwrap_or("unnamed");
    Some(format!("rounding does the most harm around {} at {node}", ir.name(op)))
}

/// The fewest changes with which the most precise plan has been seen to pass.
fn way_out(checker: &Checker, asked: &ConvertOptions) -> Result<Option<String>, Error> {
    let reliefs: Vec<_> =
        RELIEFS.iter().filter(|relief| (relief.applies)(asked, checker.quantizing)).collect();
    let mut subsets: Vec<usize> = (1..1 << reliefs.len()).collect();
    subsets.sort_by_key(|subset| subset.count_ones());
    for subset in subsets {
        let chosen =
            reliefs.iter().enumerate().filter(|(at, _)| subset >> at & 1 == 1).map(|it| it.1);
        let mut options = asked.clone();
        chosen.clone().for_each(|relief| (relief.change)(&mut options));
        let Ok(plan) = Plan::new(checker.plan.source, &options) else { continue };
        let Some(quantizing) = &plan.quantizing else { continue };
        let widths =
            Widths::new(checker.float, quantizing.scheme.clone(), None).at_most(checker.float);
        if checker.trial(&widths, &plan, quantizing)?.worst() <= quantizing.max_error {
            return Ok(Some(chosen.map(|relief| relief.words).collect::<Vec<_>>().join(" and ")));
        }
    }
    Ok(None)
}
