//! Choosing the widths with the least error for a file within `--max-size`.
//!
//! It starts from 4 bits for all weights, measures the harm that each layer does so, and spends the
//! room that is left on the worst. If that is not within `--max-error`, the usual search raises what
//! it must. What the search finds does not depend on the limit, so its size is one that will do.

use super::Widths;
use super::check::Checker;
use crate::Error;
use crate::convert::write;
use tfmill_ir::Ir;

/// A size that was only estimated is corrected so many times at most.
const MOST_CORRECTIONS: usize = 6;

#[derive(Clone)]
struct Candidate {
    widths: Widths,
    bytes: u64,
    error: f64,
}

/// `quantized` is what `narrowest` gave, and `error` its error. `search` finds widths that are
/// within `--max-error`, whatever their size.
pub fn within(
    most: u64,
    checker: &mut Checker,
    (narrowest, quantized, error): (&Widths, &Ir, f64),
    search: impl FnOnce(&mut Checker) -> Result<Widths, Error>,
) -> Result<Widths, Error> {
    let (limit, bytes) = (checker.quantizing.max_error, write::size(quantized, checker.plan)?);
    let mut least = Candidate { widths: narrowest.clone(), bytes, error };
    let mut best = widen(checker, &least, most)?;
    if error > limit && best.as_ref().is_none_or(|best| best.error > limit) {
        let widths = search(checker)?;
        let ir = checker.quantized(&widths, checker.plan, checker.quantizing)?;
        let (bytes, error) = (write::size(&ir, checker.plan)?, checker.measure(&ir)?.worst());
        least = Candidate { widths, bytes, error };
        best = widen(checker, &least, most)?.filter(|it| it.error <= limit).or(best);
    }
    let needed = least.bytes;
    match best {
        Some(best) if best.error <= limit => Ok(best.widths),
        Some(best) => Err(Error::new(format!(
            "the best file within --max-size {most} has an error of {:.3}, which is above \
             --max-error {limit}. One of {needed} bytes is within that: give --max-size {needed}",
            best.error
        ))),
        None => Err(Error::new(format!(
            "no file fits in --max-size {most}. One of {needed} bytes is within --max-error \
             {limit}: give --max-size {needed}"
        ))),
    }
}

/// Gives 8 bits to as many of the most harmful weights as fit. `None` if not even `start` does.
fn widen(checker: &Checker, start: &Candidate, most: u64) -> Result<Option<Candidate>, Error> {
    let narrow = checker.evidence.roundings.narrow();
    let build = |harms: &[f64], room: u64| {
        let widths = start.widths.widened(checker.float, narrow, harms, room);
        let ir = checker.quantized(&widths, checker.plan, checker.quantizing)?;
        Ok::<_, Error>((write::size(&ir, checker.plan)?, widths, ir))
    };
    // Sparse weights of 8 bits may take less than dense ones of 4, so this comes first.
    let mut found = Some(build(&vec![1.0; narrow.len()], u64::MAX)?).filter(|it| it.0 <= most);
    let mut room = most.checked_sub(start.bytes);
    for _ in 0..MOST_CORRECTIONS {
        let (None, Some(left)) = (&found, room) else { break };
        let (bytes, widths, ir) = build(checker.harms()?, left)?;
        let is_wide = |layer| widths.precision(layer) != start.widths.precision(layer);
        let spent = narrow.iter().filter(|it| is_wide(it.layers[0])).map(|it| it.extra_bytes);
        room = spent.sum::<u64>().checked_sub(bytes.saturating_sub(most));
        found = (bytes <= most).then_some((bytes, widths, ir));
    }
    let measured = |(bytes, widths, ir): (u64, Widths, Ir)| {
        checker.measure(&ir).map(|findings| Candidate { widths, bytes, error: findings.worst() })
    };
    let candidates = found.map(measured).transpose()?.into_iter();
    let candidates = candidates.chain((start.bytes <= most).then(|| start.clone()));
    Ok(candidates.min_by(|a, b| a.error.total_cmp(&b.error)))
}
