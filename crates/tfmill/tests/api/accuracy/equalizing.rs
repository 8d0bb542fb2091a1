//! Moving the scales and offsets of channels.

use super::*;

const WIDTH: usize = 32;

/// From 1 down to 1/1000.
fn uneven() -> Tensor {
    each(WIDTH, |at| 0.1f32.powf(3.0 * at as f32 / WIDTH as f32))
}

/// A layer that gives uneven channels.
fn first(graph: &mut Graph, x: &Node, seed: u64) -> Node {
    graph.dense(x, &times(&random(&[WIDTH, WIDTH], seed), &uneven()))
}

/// A layer for which all of those matter alike.
fn last(graph: &mut Graph, x: &Node) -> Node {
    let weights =
        random(&[WIDTH, WIDTH], 2).zip(BinaryOp::Div, &uneven().reshape(&[WIDTH, 1]).unwrap());
    graph.dense(x, &weights.unwrap())
}

type Middle = fn(&mut Graph, &Node, Node) -> Node;

/// Every axis has one size, so that none can be told by that.
fn around(middle: Middle) -> Trial {
    let (mut graph, x) = Graph::new(&[WIDTH, WIDTH, WIDTH], "f32");
    let hidden = first(&mut graph, &x, 1);
    let hidden = middle(&mut graph, &x, hidden);
    let y = last(&mut graph, &hidden);
    graph.finish(&y, 4, random)
}

const PASSING: [Middle; 6] = [
    |graph, _, h| graph.map("Relu", &[&h]),
    |graph, _, h| graph.map("LeakyRelu", &[&h]),
    |graph, _, h| {
        let positive = graph.map("Relu", &[&h]);
        graph.mean(&positive, 1, false)
    },
    |graph, x, h| {
        let (one, other) = (graph.map("Relu", &[&h]), first(graph, x, 5));
        graph.map("Sub", &[&one, &other])
    },
    |graph, x, h| {
        let gate = graph.map("Sigmoid", &[x]);
        graph.map("Mul", &[&gate, &h])
    },
    |graph, x, h| {
        let other = first(graph, x, 5);
        graph.map("Maximum", &[&h, &other])
    },
];

const BLOCKING: [Middle; 7] = [
    |graph, _, h| {
        let large = graph.with("Mul", &h, &Tensor::scalar(100f32));
        graph.map("Relu6", &[&large])
    },
    |graph, _, h| graph.map("Tanh", &[&h]),
    |graph, _, h| graph.map("Mul", &[&h, &h]),
    |graph, _, h| graph.with("Maximum", &h, &Tensor::scalar(0.01f32)),
    |graph, x, h| graph.map("AddV2", &[&h, x]),
    |graph, _, h| {
        let positive = graph.map("Relu", &[&h]);
        graph.mean(&positive, 2, false)
    },
    |graph, _, h| {
        let gate = graph.map("Sigmoid", &[&h]);
        graph.map("Mul", &[&h, &gate])
    },
];

/// Under a limit that no integers meet, the file is the equalized model in float.
fn assert_exact(trial: &Trial, case: usize) {
    trial.convert(Quantization::Int8, |it| it.max_error = Some(1e-6)).unwrap();
    assert!(trial.error() < 1e-4, "case {case}: {}", trial.error());
}

#[test]
fn channels_a_thousand_times_apart_share_eight_bits() {
    for (case, middle) in PASSING.into_iter().enumerate() {
        let trial = around(middle);
        trial.convert(Quantization::Int8, |it| it.integer_only = true).unwrap();
        assert!(trial.error() < 0.06, "case {case}: {}", trial.error());
    }
}

#[test]
fn nothing_changes_in_float() {
    for (case, middle) in PASSING.into_iter().chain(BLOCKING).enumerate() {
        assert_exact(&around(middle), case);
    }
}

/// Two channels of a norm are far off and far larger than the rest.
fn outlying_norm(graph: &mut Graph, x: &Node) -> Node {
    let is_outlier = |at: usize| at % 16 == 3;
    let gains = each(WIDTH, |at| if is_outlier(at) { 60.0 } else { 1.0 });
    graph.norm(x, &gains, &each(WIDTH, |at| if is_outlier(at) { -400.0 } else { 0.1 }))
}

fn after_outliers(seed: u64) -> Tensor {
    let rows = each(WIDTH, |at| if at % 16 == 3 { 1.0 / 60.0 } else { 1.0 });
    times(&random(&[WIDTH, WIDTH], seed), &rows.reshape(&[WIDTH, 1]).unwrap())
}

#[test]
fn the_outliers_of_a_norm_move_into_the_next_layers() {
    let (mut graph, x) = Graph::new(&[64, WIDTH], "f32");
    let normal = outlying_norm(&mut graph, &x);
    let [a, b] = [1, 2].map(|seed| graph.dense(&normal, &after_outliers(seed)));
    let y = graph.map("Maximum", &[&a, &b]);
    let trial = graph.finish(&y, 16, random);
    trial.convert(Quantization::Int8, |it| it.integer_only = true).unwrap();
    assert!(trial.error() < 0.04, "{}", trial.error());
    assert_exact(&trial, 0);
}

#[test]
fn a_residual_sum_gets_its_outliers_back() {
    let (mut graph, x) = Graph::new(&[64, WIDTH], "f32");
    let normal = outlying_norm(&mut graph, &x);
    let hidden = graph.dense(&normal, &after_outliers(1));
    let sum = graph.map("AddV2", &[&hidden, &normal]);
    let y = graph.map("Tanh", &[&sum]);
    let trial = graph.finish(&y, 16, random);
    trial.convert(Quantization::Int8, |_| {}).unwrap();
    assert!(trial.error() < 0.15, "{}", trial.error());
    assert_exact(&trial, 0);
}

#[test]
fn padding_keeps_an_offset_where_it_is() {
    let (mut graph, x) = Graph::new(&[1, 8, 8, WIDTH], "f32");
    let normal = outlying_norm(&mut graph, &x);
    let y = graph.convolve("Conv2D", &normal, &random(&[3, 3, WIDTH, 4], 1));
    assert_exact(&graph.finish(&y, 8, random), 0);
}
