//! `--max-size`

use super::*;

/// Three layers of one size side by side, of which the second counts most.
fn branches() -> Trial {
    let (mut graph, x) = Graph::new(&[8, 128], "f32");
    let branch = |(seed, size): (u64, f32)| {
        let weights = times(&random(&[128, 64], seed), &Tensor::scalar(0.05f32));
        let product = graph.dense(&x, &weights);
        let bent = graph.map("Tanh", &[&product]);
        graph.with("Mul", &bent, &Tensor::scalar(size))
    };
    let [a, b, c] = [(1, 0.1), (2, 1.5), (3, 0.3)].map(branch);
    let sum = graph.map("AddV2", &[&a, &b]);
    let y = graph.map("AddV2", &[&sum, &c]);
    graph.finish(&y, 16, random)
}

/// The size that a refusal proposes.
fn proposed(refusal: Result<Summary, Error>) -> u64 {
    refusal.unwrap_err().to_string().rsplit("give --max-size ").next().unwrap().parse().unwrap()
}

#[test]
fn room_goes_to_the_layers_that_need_it_most() {
    let trial = branches();
    for mode in
        [Quantization::Int8, Quantization::Int8x4, Quantization::Dynamic, Quantization::Int4]
    {
        let within = |bytes| trial.convert(mode, |it| it.max_size = Some(bytes));
        let (least, mut errors) = (proposed(within(1000)), Vec::new());
        for (room, bits) in
            [(0, [4, 4, 4]), (5000, [4, 8, 4]), (9500, [4, 8, 8]), (1 << 40, [8; 3])]
        {
            let summary = within(least + room).unwrap();
            assert_eq!(widths(&summary), bits, "{mode:?} with {room}");
            assert!(summary.bytes <= least + room && summary.raised.is_empty(), "{summary:?}");
            assert_eq!(
                summary.notes.iter().filter(|it| it.contains("bits for the 8192")).count(),
                3
            );
            errors.push(trial.error());
        }
        assert!(errors.is_sorted_by(|a, b| a > b), "{mode:?}: {errors:?}");
        assert_eq!(proposed(within(least - 1)), least);
    }
}

#[test]
fn a_size_that_costs_too_much_accuracy_is_refused_with_one_that_does_not() {
    let trial = branches();
    let least = proposed(trial.convert(Quantization::Int8, |it| it.max_size = Some(1)));
    for limit in [0.04, 0.002] {
        let within = |bytes| {
            trial.convert(Quantization::Int8, |it| {
                (it.max_size, it.max_error) = (Some(bytes), Some(limit))
            })
        };
        let enough = proposed(within(least));
        let summary = within(enough).unwrap();
        assert!(
            least < summary.bytes && summary.bytes <= enough && summary.errors[0].error <= limit
        );
    }
}

#[test]
fn a_mode_with_one_width_is_only_held_to_the_size() {
    let trial = branches();
    for mode in [Quantization::Fp16, Quantization::Int16x8] {
        let plain = trial.convert(mode, |_| {}).unwrap().bytes;
        assert_eq!(proposed(trial.convert(mode, |it| it.max_size = Some(plain - 1))), plain);
    }
    let blind = trial
        .convert(Quantization::Int4, |it| (it.max_size, it.calibration) = (Some(1), Vec::new()));
    assert!(blind.unwrap_err().to_string().contains("--calibration"));
}
