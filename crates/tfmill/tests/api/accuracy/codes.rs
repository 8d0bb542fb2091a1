//! Codes that the samples choose, and `int8x4`.

use super::*;
use tfmill::{Job, Target};

fn one_layer(
    rows: usize,
    depth: usize,
    samples: usize,
    draw: fn(&[usize], u64) -> Tensor,
) -> Trial {
    let (mut graph, x) = Graph::new(&[rows, depth], "f32");
    let y = graph.dense(&x, &random(&[depth, 64], 1));
    graph.finish(&y, samples, draw)
}

/// Pixels are like their neighbours along a row, in each of 128 channels.
fn pictures(shape: &[usize], seed: u64) -> Tensor {
    smooth(&[shape[0], 1, 128, shape[2], shape[3]], seed).transpose(&[0, 1, 3, 4, 2]).unwrap()
}

#[test]
fn samples_halve_the_error_of_four_bits_on_other_inputs() {
    let trial = one_layer(16, 64, 32, smooth);
    let nearest =
        (trial.convert(Quantization::Int4, without_samples).unwrap().bytes, trial.error());
    let chosen = (trial.convert(Quantization::Int4, |_| {}).unwrap().bytes, trial.error());
    assert!(chosen.0 == nearest.0 && chosen.1 < 0.5 * nearest.1, "{chosen:?} {nearest:?}");
}

#[test]
fn each_kind_of_convolution_is_rounded_by_its_windows() {
    for (kind, filter) in [
        ("Conv2D", [1, 3, 128, 8]),
        ("Conv2D", [1, 9, 2, 64]),
        ("DepthwiseConv2dNative", [1, 9, 128, 1]),
        ("DepthwiseConv2dNative", [1, 9, 128, 2]),
    ] {
        let (mut graph, x) = Graph::new(&[1, 2, 32, 128], "f32");
        let y = graph.convolve(kind, &x, &random(&filter, 1));
        let trial = graph.finish(&y, 24, pictures);
        for mode in [Quantization::Int4, Quantization::Int8x4] {
            assert_eq!(widths(&trial.convert(mode, |_| {}).unwrap()), [4]);
            // The nearest of 15 codes would be off by 1/14, and more with this mean.
            assert!(trial.error() < 0.06, "{kind} {filter:?} {mode:?}: {}", trial.error());
        }
    }
}

#[test]
fn few_samples_do_not_flatter_the_check() {
    let trial = one_layer(1, 256, 16, random);
    let told = trial.convert(Quantization::Int4, |_| {}).unwrap().errors[0].error;
    assert!((0.8..1.25).contains(&(told / trial.error())), "{told} and {}", trial.error());
    assert!(trial.error() < 0.075);
}

#[test]
fn layers_that_share_weights_still_do() {
    let (mut graph, mut y) = Graph::new(&[8, 128], "f32");
    for _ in 0..4 {
        let product = graph.dense(&y, &times(&random(&[128, 128], 1), &Tensor::scalar(0.15f32)));
        y = graph.map("Relu", &[&product]);
    }
    let trial = graph.finish(&y, 16, smooth);
    for mode in [Quantization::Int4, Quantization::Int8x4] {
        let summary = trial.convert(mode, |_| {}).unwrap();
        assert_eq!(widths(&summary), [4; 4]);
        assert!(summary.bytes < 21_000 && trial.error() < 0.3, "{mode:?}: {}", summary.bytes);
    }
}

#[test]
fn a_dense_layer_of_four_bits_is_one_that_micro_gets_right() {
    let trial = one_layer(3, 64, 32, smooth);
    for target in [None, Some(Target::Micro)] {
        let summary =
            trial.convert(Quantization::Int8x4, |it| (it.target, it.integer_only) = (target, true));
        let layer = &summary.unwrap().layers[0];
        assert_eq!((layer.op.as_str(), layer.bits), ("tfl.conv_2d", 4));
        assert!(trial.error() < 0.08, "{}", trial.error());
    }
    let summary = one_layer(3, 63, 32, smooth).convert(Quantization::Int8x4, |_| {}).unwrap();
    assert_eq!(widths(&summary), [8]);
    let refusal = trial.convert(Quantization::Int8x4, |it| it.target = Some(Target::EdgeTpu));
    assert!(refusal.unwrap_err().to_string().contains("give --quantize int8"));
}

#[test]
fn extreme_inputs_leave_the_codes_sound() {
    let draws: [fn(&[usize], u64) -> Tensor; 3] = [
        |shape, seed| times(&smooth(shape, seed), &Tensor::scalar(1e-20f32)),
        |shape, seed| times(&smooth(shape, seed), &Tensor::scalar(1e20f32)),
        |shape, seed| times(&smooth(shape, seed), &each(64, |at| (at % 2) as f32)),
    ];
    for draw in draws {
        let (mut graph, x) = Graph::new(&[16, 64], "f32");
        let y = graph.product(&x, &random(&[64, 64], 1));
        let trial = graph.finish(&y, 16, draw);
        for mode in [Quantization::Int4, Quantization::Int8x4] {
            assert_eq!(widths(&trial.convert(mode, |_| {}).unwrap()), [4]);
            assert!(trial.error() < 0.1, "{mode:?}: {}", trial.error());
        }
    }
}

#[test]
fn rounding_shows_its_stage_and_can_be_cancelled() {
    let (trial, job) = (one_layer(16, 1024, 64, random), Job::default());
    let outcome = std::thread::scope(|scope| {
        let work = scope.spawn(|| job.run(|| trial.convert(Quantization::Int4, |_| {})));
        while !work.is_finished()
            && !job.stage().is_some_and(|it| it.starts_with("rounding weights"))
        {
            std::thread::yield_now();
        }
        job.cancel();
        work.join().unwrap()
    });
    assert!(outcome.unwrap_err().to_string().contains("cancelled"));
    assert!(!trial.0.path("model.tflite").exists());
}
