//! Spectrograms.

use std::f64::consts::{LN_10, TAU};

use tfmill_ir::{DType, Tensor, Type};
use tfmill_tf::expr::{Expr, Size};

use super::convolution::{Padding, Window};
use crate::Result;
use crate::call::{ANY, Call};
use crate::row::{Row, row};
use crate::words::{Words, extent, fixed, move_axis, of_rank, rank};

pub const ROWS: &[Row] = &[
    row!("MelSpectrogram" => mel_spectrogram),
    // Its window and its scaling are in its weights.
    row!("STFTSpectrogram" => short_time_transform).ignores("window periodic scaling fft_length"),
];

/// Of the window, and of the matrix of bands.
const MOST_ELEMENTS: i64 = 1 << 24;

fn mel_spectrogram(call: Call) -> Result<Expr> {
    let (x, graph, length) = (call.input()?.cast(Type::F32), call.graph, call.count("fft_length")?);
    let (bins, bands) = (length / 2 + 1, call.count("num_mel_bins")?);
    if length * bands > MOST_ELEMENTS {
        return Err(call.unfit("fft_length"));
    }
    let mut margins = vec![(0, 0); rank(x)?.saturating_sub(1)];
    margins.push((length / 2, length / 2));
    let padded = x.mirrored(&margins, "REFLECT");
    let stride = call.count("sequence_stride")?;
    let count = match padded.size(-1) {
        Size::Known(samples) => Size::Known((samples - length).max(0) / stride + 1),
        Size::Computed(samples) => {
            Size::Computed((samples - length as f64).floor_div(stride as f64) + 1.0)
        }
    };
    let indices =
        (graph.iota(count) * stride as f64).expand_dims(1) + graph.iota(Size::Known(length));
    let frames = padded.gather(indices, -1) * graph.constant(window(&call, length)?);
    let spectrum =
        frames.op("tf.RFFT", &[graph.ints(&[length])]).emit_to(Type::from_dtype(DType::C64));
    let power =
        spectrum.op("tf.ComplexAbs", &[]).emit_to(Type::F32).pow(call.number("mag_exp", 2.0)?);
    let mel = power.dot(graph.constant(mel_bands(&call, bins as usize, bands as usize)?));
    let least = call.number("min_power", 1e-10)?;
    let (reference, range) =
        (call.number("ref_power", 1.0)?.abs().max(least), call.number("top_db", 80.0)?);
    if !call.flag("power_to_db", true)? {
        return move_axis(mel, -1, -2);
    }
    let decibels = mel.max(least).log() * (10.0 / LN_10) - 10.0 * reference.log10();
    // As in Keras, the loudest of the whole batch sets the floor.
    let loudest = decibels.over("tf.Max", &crate::words::all_axes(decibels)?, false);
    move_axis(decibels.max(loudest - range), -1, -2)
}

/// A raised cosine in the middle of a frame.
fn window(call: &Call, frame: i64) -> Result<Tensor> {
    let length = call.int("sequence_length", frame)?.clamp(1, frame);
    let level = match call.maybe("window", |it| it.text())? {
        Some("hann") => 0.5,
        Some("hamming") => 0.54,
        _ => return Err(call.unfit("window")),
    };
    // TensorFlow's periodic window is the symmetric one where the length is odd.
    let (start, period) = ((frame - length) / 2, (length - length % 2).max(1) as f64);
    let weight = |at: i64| match (0..length).contains(&(at - start)) {
        true => (level - (1.0 - level) * (TAU * (at - start) as f64 / period).cos()) as f32,
        false => 0.0,
    };
    Ok(Tensor::vector((0..frame).map(weight).collect()))
}

/// Triangles that are evenly spaced in mels. The bin of frequency zero counts for none.
fn mel_bands(call: &Call, bins: usize, bands: usize) -> Result<Tensor> {
    let mels = |hertz: f64| (hertz / 700.0).ln_1p();
    let nyquist = call.number("sampling_rate", 16000.0)? / 2.0;
    let (low, high) =
        (mels(call.number("min_freq", 20.0)?), mels(call.number("max_freq", nyquist)?));
    let weight = |at: usize| {
        let (bin, band) = ((at / bands) as f64, (at % bands) as f64);
        let place =
            (mels(nyquist * bin / (bins - 1) as f64) - low) / (high - low) * (bands + 1) as f64;
        if bin == 0.0 { 0.0 } else { (1.0 - (place - band - 1.0).abs()).max(0.0) as f32 }
    };
    Ok(Tensor::from_vec(&[bins, bands], (0..bins * bands).map(weight).collect()))
}

/// Two convolutions give the real and the imaginary parts, for each channel by itself.
fn short_time_transform(call: Call) -> Result<Expr> {
    let (is_first, mode) = (call.is_channels_first()?, call.text("mode", "log")?);
    let x = move_axis(of_rank(call.input()?, 3)?, if is_first { 1 } else { 2 }, 1)?;
    let (channels, length) = (fixed(x, 1)?, call.count("frame_length")?);
    let signals = x.reshape_to(&[Size::Known(-1), x.size(2), Size::Known(1)]);
    let stride = call.per_axis("frame_step", 1, &[length / 2])?;
    let window = Window { strides: stride, ..Window::of(&call, 1, &[1])? };
    if window.padding == Padding::Causal {
        return Err(call.unfit("padding"));
    }
    let part = || Ok::<_, String>(window.convolve(signals, call.weight(&[length, 1, ANY])?));
    let power = || Ok::<_, String>(part()?.then("tf.Square") + part()?.then("tf.Square"));
    let y = match mode {
        "real" | "imag" => part()?,
        "stft" => call.graph.concat(&[part()?, part()?], call.graph.int(-1)),
        "angle" => part().and_then(|real| Ok(part()?.apply("tf.Atan2", &[real])))?,
        "psd" => power()
            .map(|it| it + it.slice(2, 1, Some(-1), 1).pad(&[(0, 0), (0, 0), (1, 1)], 0.0))?,
        "magnitude" => power()?.max(1e-7).sqrt(),
        "log" => power()?.max(1e-7).sqrt().log(),
        _ => return Err(call.unfit("mode")),
    };
    let (steps, bins) = (y.size(1), extent(y, 2));
    let y = y.reshape_to(&[x.size(0), Size::Known(channels), steps, Size::Known(bins)]);
    let joined = Size::Known(channels.saturating_mul(bins));
    Ok(match (is_first, call.flag("expand_dims", false)?) {
        (true, true) => y,
        (false, true) => y.transpose(&[0, 2, 3, 1]),
        (true, false) => y.transpose(&[0, 1, 3, 2]).reshape_to(&[x.size(0), joined, steps]),
        (false, false) => y.transpose(&[0, 2, 1, 3]).reshape_to(&[x.size(0), steps, joined]),
    })
}
