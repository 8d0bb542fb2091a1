//! Embedding tables.

use super::*;

const ROWS: usize = 500;
const WIDTH: usize = 128;

/// The last row is never looked up, and is a thousand times larger than the others.
fn table() -> Tensor {
    let sizes = each(ROWS, |row| if row + 1 == ROWS { 1000.0 } else { 1.0 });
    times(&random(&[ROWS, WIDTH], 1), &sizes.reshape(&[ROWS, 1]).unwrap())
}

fn tokens(shape: &[usize], seed: u64) -> Tensor {
    let lots = random(shape, seed).to_vec::<f32>();
    Tensor::from_vec(shape, lots.iter().map(|it| (it.abs() * (ROWS - 2) as f32) as i32).collect())
}

fn look_up(table: &Tensor) -> (Graph, Node, Node) {
    let (mut graph, x) = Graph::new(&[2, 8], "i32");
    let [table, axis] = [table, &Tensor::scalar(0i32)].map(|it| graph.constant(it));
    let rows = graph.op("GatherV2", &[&table, &x, &axis], "", &[2, 8, WIDTH]);
    (graph, table, rows)
}

#[test]
fn one_large_row_does_not_coarsen_the_others() {
    let (mut graph, _, rows) = look_up(&table());
    let y = graph.dense(&rows, &random(&[WIDTH, 8], 2));
    let trial = graph.finish(&y, 8, tokens);
    let summary = trial.convert(Quantization::Dynamic, without_samples).unwrap();
    assert!(
        summary.bytes < 71_000 && trial.error() < 0.01 && summary.notes.is_empty(),
        "{summary:?}"
    );
    for target in [None, Some(tfmill::Target::Micro)] {
        let summary = trial.convert(Quantization::Int8, |it| it.target = target).unwrap();
        assert!(summary.bytes < 71_000 && trial.error() < 0.02, "{summary:?}");
        assert_eq!(summary.raised[0].reason, "the table has a scale for each row");
    }
}

#[test]
fn a_table_that_is_the_last_layer_too_is_stored_once() {
    let sizes = each(ROWS, |row| 0.2 + (row % 5) as f32).reshape(&[ROWS, 1]).unwrap();
    let (mut graph, table, rows) = look_up(&times(&random(&[ROWS, WIDTH], 1), &sizes));
    let hidden = graph.map("Tanh", &[&rows]);
    let y = graph.op("BatchMatMulV2", &[&hidden, &table], "adj_y = true", &[2, 8, ROWS]);
    let trial = graph.finish(&y, 8, tokens);
    use Quantization::{Dynamic, Int4, Int8, Int8x4, Int16x8};
    for mode in [Dynamic, Int4, Int8, Int8x4, Int16x8] {
        let summary = trial.convert(mode, |_| {}).unwrap();
        assert!(
            summary.bytes < 80_000 && trial.error() < 0.08,
            "{mode:?}: {} {summary:?}",
            trial.error()
        );
    }
    let summary = trial.convert(Dynamic, |it| it.per_tensor = Some(tfmill::PerTensor::Dense));
    assert!(summary.unwrap().bytes < 67_000);
}
