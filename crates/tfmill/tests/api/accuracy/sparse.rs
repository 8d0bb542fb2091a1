//! `--sparse`

use super::*;

/// One run of weights in ten is kept. The mask leaves zeros of both signs.
fn pruned(run: usize) -> Trial {
    let lots = random(&[128 * 128 / run], 3).to_vec::<f32>();
    let mask = each(128 * 128, |at| f32::from(lots[at / run] > 0.8)).reshape(&[128, 128]).unwrap();
    let (mut graph, x) = Graph::new(&[4, 128], "f32");
    let y = graph.dense(&x, &times(&random(&[128, 128], 1), &mask.transpose(&[1, 0]).unwrap()));
    graph.finish(&y, 16, smooth)
}

fn in_float(options: &mut ConvertOptions) {
    (options.quantize, options.calibration) = (None, Vec::new());
}

#[test]
fn pruned_weights_take_less_room_and_lose_nothing() {
    use Quantization::{Dynamic, Fp16, Int8};
    for (run, gains) in [(1, [6.0, 4.5, 2.1, 1.7]), (16, [7.0, 6.0, 2.5, 2.0])] {
        let trial = pruned(run);
        for (mode, gain) in [None, Some(Fp16), Some(Dynamic), Some(Int8)].into_iter().zip(gains) {
            let [dense, sparse] = [false, true].map(|sparse| {
                let summary = trial.convert(mode.unwrap_or(Int8), |it| {
                    it.sparse = sparse;
                    mode.is_none().then(|| in_float(it));
                });
                (summary.unwrap().bytes as f64, trial.error())
            });
            assert!(
                dense.0 > gain * sparse.0 && sparse.1 <= 1.05 * dense.1,
                "{run} {mode:?}: {dense:?} {sparse:?}"
            );
        }
    }
}

#[test]
fn weights_without_zeros_stay_as_they_are() {
    let (mut graph, x) = Graph::new(&[4, 128], "f32");
    let y = graph.dense(&x, &random(&[128, 128], 1));
    let trial = graph.finish(&y, 4, random);
    let plain = trial.convert(Quantization::Int8, |_| {}).unwrap();
    let summary = trial.convert(Quantization::Int8, |it| it.sparse = true).unwrap();
    assert!(summary.bytes == plain.bytes && summary.notes[0].starts_with("--sparse found no"));
    let refusal = trial.convert(Quantization::Int8, |it| {
        (it.sparse, it.target) = (true, Some(tfmill::Target::Micro))
    });
    assert!(refusal.unwrap_err().to_string().contains("--sparse"));
}
