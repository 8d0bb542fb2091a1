//! An input of 8 bits that takes pixels as they are.
//!
//! MediaPipe gives such an input a picture's bytes, whatever its scale. The grid that calibration
//! found is that of the samples, which need not span all pixel values, so it must make way.

use tfmill_ir::{Grid, Ir, Op, Result, View, ensure};
use tfmill_pictures::Normalization;
use tfmill_rewrite::{Options, Pass, Run};
use tfmill_tfl::{Dequantize, Quantize};

#[derive(Clone, Default)]
pub struct TakePixelsOptions {
    pub normalization: Option<Normalization>,
}

impl Options for TakePixelsOptions {}

pub static TAKE_PIXELS: Pass<TakePixelsOptions> = Pass::on_functions(
    "tfl-take-pixels",
    "Gives a uint8 input the grid on which its integers are pixels",
    take_pixels,
);

fn take_pixels(ir: &mut Ir, function: Op, run: &mut Run<TakePixelsOptions>) -> Result {
    let (Some(normalization), &[input]) = (&run.options.normalization, ir.function_args(function))
    else {
        return Ok(());
    };
    let is_entry = ir.attrs(function).contains("tf.entry_function");
    let Some(quant) = ir.ty(input).quant().filter(|it| is_entry && !it.signed) else {
        return Ok(());
    };
    // Otherwise the description finds that the grids differ, and says so.
    let Some(grid) = grid_of(normalization) else { return Ok(()) };
    let only_converts =
        ir.users(input).all(|it| [Quantize::NAME, Dequantize::NAME].contains(&ir.name(it)));
    ensure!(
        only_converts,
        "computes on its uint8 input, so that cannot take pixels: give --input-type float32"
    );
    let element = quant.with_grids(None, &[grid]).ty();
    ir.set_type(input, ir.ty(input).with_element(element));
    ir.sync_signature(function);
    Ok(())
}

fn grid_of(normalization: &Normalization) -> Option<Grid> {
    let (&[mean], &[std]) = (normalization.mean(), normalization.std()) else { return None };
    (std > 0.0 && (0.0..=255.0).contains(&mean))
        .then(|| (1.0 / f64::from(std), mean.round() as i64))
}
