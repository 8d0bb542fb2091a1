//! Running some of the samples before calibration, to learn the range of each channel.
//!
//! Never more than half of them. Equalized by all, each channel would just fill its grid, and any
//! other input would be clipped in some. The other half shows calibration how much room to leave.

use super::calibrate::{Feed, interpreter, is_chosen};
use super::check::work;
use crate::Error;
use crate::job::{self, Stage};
use tfmill_ir::{Ir, Tensor, Value};
use tfmill_quantize::Survey;

/// The multiply-adds to spend beyond an eighth of the samples, or two of them.
const WORK: f64 = 2e8;
const FEWEST_SAMPLES: usize = 2;

pub fn take(ir: &Ir, feeds: &[Feed], survey: &mut Survey) -> Result<(), Error> {
    let mut interpreter = interpreter(ir);
    for feed in feeds.iter().filter(|feed| feed.batches.count >= 2 * FEWEST_SAMPLES) {
        let mut run = |index: usize| {
            job::enter(Stage::Doing("measuring the channels"))?;
            let mut spent = 0.0;
            let observe = &mut |value: Value, tensor: &Tensor| {
                survey.observe(value, tensor);
                spent += work(ir, value, tensor);
            };
            // Calibration tells of a sample that does not run.
            let _ = interpreter.observe(feed.function, &feed.batches.get(index)?, observe);
            interpreter.reset_lstms();
            Ok::<_, Error>(spent)
        };
        let (count, spent) = (feed.batches.count, run(0)?);
        let affordable = (WORK / feeds.len() as f64 / spent.max(1.0)) as usize;
        let wanted = affordable.max(count / 8).max(FEWEST_SAMPLES).min(count / 2);
        for at in (1..count).filter(|at| is_chosen(at - 1, wanted - 1, count - 1)) {
            run(at)?;
        }
    }
    Ok(())
}
