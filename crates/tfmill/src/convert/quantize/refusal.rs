//! Why no file within `--max-error` can be written, and the flags with which one can.

use super::check::{Checker, Findings};
use super::options::{ends, max_error, scheme};
use crate::{ConvertOptions, Error, IoType, Quantization, Target};
use tfmill_ir::Ir;
use tfmill_quantize::{Part, Plan};

/// A change to the options that allows more precision.
struct Relief {
    applies: fn(&ConvertOptions) -> bool,
    words: &'static str,
    change: fn(&mut ConvertOptions),
}

/// The least drastic come first.
const RELIEFS: [Relief; 5] = [
    Relief {
        applies: |options| ends(options)[1].is_integer(),
        words: "give --output-type float32",
        change: |options| options.output_type = Some(IoType::Float32),
    },
    Relief {
        applies: |options| ends(options)[0].is_integer(),
        words: "give --input-type float32",
        change: |options| options.input_type = Some(IoType::Float32),
    },
    Relief {
        applies: |it| {
            it.integer_only
                && it.quantize == Some(Quantization::Int8)
                && it.target != Some(Target::EdgeTpu)
        },
        words: "give --quantize int16x8",
        change: |options| options.quantize = Some(Quantization::Int16x8),
    },
    Relief {
        applies: |options| options.integer_only,
        words: "leave out --integer-only",
        change: |options| options.integer_only = false,
    },
    Relief {
        applies: |options| options.target == Some(Target::EdgeTpu),
        words: "leave out --target edgetpu",
        change: |options| options.target = None,
    },
];

/// `quantized` is what `plan` gave.
pub fn explain(checker: &mut Checker, plan: &Plan, quantized: &Ir) -> Error {
    let words = |checker: &mut Checker| {
        let best = checker.trial(&plan.clone().at_most(checker.float), checker.options)?;
        let damage = damage(checker, &best, plan, quantized);
        let way_out =
            way_out(checker)?.map(|words| format!("To mend it, {words}. ")).unwrap_or_default();
        Ok(format!("{damage}. {way_out}--max-error inf writes the file as it is"))
    };
    words(checker).map_or_else(|error| error, Error::new)
}

fn damage(checker: &mut Checker, best: &Findings, plan: &Plan, quantized: &Ir) -> String {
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
        .or_else(|| culprit(checker, plan, quantized));
    format!(
        "the output '{}' would have an error of {:.3}, which is above --max-error {}{}",
        output.name,
        output.deviation.error(),
        max_error(checker.options),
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
fn culprit(checker: &mut Checker, plan: &Plan, quantized: &Ir) -> Option<String> {
    let ir = checker.float;
    let suspects = tfmill_quantize::suspects(ir, &mut checker.evidence, plan, quantized);
    let op = *suspects.iter().max_by(|a, b| a.harm.total_cmp(&b.harm))?.ops.last()?;
    let node = ir.loc(op).node_name().unwrap_or("unnamed");
    Some(format!("rounding does the most harm around {} at {node}", ir.name(op)))
}

/// The fewest changes with which the most precise plan has been seen to pass.
fn way_out(checker: &Checker) -> Result<Option<String>, Error> {
    let reliefs: Vec<_> =
        RELIEFS.iter().filter(|relief| (relief.applies)(checker.options)).collect();
    let mut subsets: Vec<usize> = (1..1 << reliefs.len()).collect();
    subsets.sort_by_key(|subset| subset.count_ones());
    for subset in subsets {
        let chosen =
            reliefs.iter().enumerate().filter(|(at, _)| subset >> at & 1 == 1).map(|it| it.1);
        let mut options = checker.options.clone();
        chosen.clone().for_each(|relief| (relief.change)(&mut options));
        if super::check_options(&options).is_err() {
            continue;
        }
        let plan = Plan::new(checker.float, scheme(&options), None).at_most(checker.float);
        if checker.trial(&plan, &options)?.worst() <= max_error(&options) {
            return Ok(Some(chosen.map(|relief| relief.words).collect::<Vec<_>>().join(" and ")));
        }
    }
    Ok(None)
}
