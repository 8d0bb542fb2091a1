//! Networks written for channels first, with a pair of transposes around each layer, keep at most
//! one for each image that they take or give.

use tfmill::{ConvertOptions, InspectOptions, VerifyOptions};
use tfmill_ir::{DYNAMIC, OpState, Tensor, Type, Value};

use super::Graph;

impl Graph {
    fn apply(&mut self, name: &'static str, operands: &[Value]) -> Value {
        self.emit(OpState::of(name, operands))
    }

    /// An op whose second operand is a list of integers.
    fn with_list(&mut self, name: &'static str, x: Value, list: &[i64]) -> Value {
        let list = self.ints(list);
        self.apply(name, &[x, list])
    }

    fn permute(&mut self, x: Value, order: &[i64]) -> Value {
        self.with_list("tf.Transpose", x, order)
    }

    fn reshape(&mut self, x: Value, sizes: &[i64]) -> Value {
        self.with_list("tf.Reshape", x, sizes)
    }

    fn channels_last(&mut self, x: Value) -> Value {
        let rank = self.sizes(x).len() as i64;
        self.permute(x, &[vec![0], (2..rank).collect(), vec![1]].concat())
    }

    fn channels_first(&mut self, x: Value) -> Value {
        let rank = self.sizes(x).len() as i64;
        self.permute(x, &[vec![0, rank - 1], (1..rank - 1).collect()].concat())
    }

    /// Combines `x` with a constant that has a number for each channel.
    fn by_channel(&mut self, name: &'static str, x: Value) -> Value {
        let sizes = self.sizes(x);
        let constant = self.floats(&[vec![sizes[1]], vec![1; sizes.len() - 2]].concat());
        self.apply(name, &[x, constant])
    }

    /// A convolution along one, two or three axes, with its bias.
    fn conv(&mut self, x: Value, size: i64, channels: i64) -> Value {
        let (sizes, mut x) = (self.sizes(x), self.channels_last(x));
        let (is_line, rank) = (sizes.len() == 3, sizes.len().max(4));
        if is_line {
            let axis = self.int(1);
            x = self.apply("tf.ExpandDims", &[x, axis]);
        }
        let filter = self.floats(&[vec![size; rank - 2], vec![sizes[1], channels]].concat());
        let conv = OpState::of(if rank == 4 { "tf.Conv2D" } else { "tf.Conv3D" }, &[x, filter]);
        let mut y = self.emit(conv.attr("strides", vec![1i64; rank]).attr("padding", "SAME"));
        if is_line {
            y = self.emit(OpState::of("tf.Squeeze", &[y]).attr("squeeze_dims", vec![1i64]));
        }
        let y = self.channels_first(y);
        self.by_channel("tf.AddV2", y)
    }

    /// A convolution, a batch norm and a ReLU, which must come out as one op.
    fn block(&mut self, x: Value, channels: i64) -> Value {
        let x = self.conv(x, 3, channels);
        let x = self.by_channel("tf.Mul", x);
        let x = self.by_channel("tf.AddV2", x);
        self.apply("tf.Relu", &[x])
    }

    fn pool(&mut self, x: Value) -> Value {
        let (x, window) = (self.channels_last(x), vec![1i64, 2, 2, 1]);
        let pool = OpState::of("tf.MaxPool", &[x]).attr("padding", "VALID");
        let y = self.emit(pool.attr("ksize", window.clone()).attr("strides", window));
        self.channels_first(y)
    }

    fn mean(&mut self, x: Value, axes: &[i64], keep_dims: bool) -> Value {
        let axes = self.ints(axes);
        self.emit(OpState::of("tf.Mean", &[x, axes]).attr("keep_dims", keep_dims))
    }

    fn dense(&mut self, x: Value, units: i64) -> Value {
        let sizes = self.sizes(x);
        let weights = self.floats(&[sizes[sizes.len() - 1], units]);
        self.apply(if sizes.len() == 2 { "tf.MatMul" } else { "tf.BatchMatMulV2" }, &[x, weights])
    }

    fn concat(&mut self, parts: &[Value], axis: i64) -> Value {
        let axis = self.int(axis);
        self.apply("tf.ConcatV2", &[parts, &[axis]].concat())
    }

    /// The indices from `start` to `end` along axis 1.
    fn channels(&mut self, x: Value, start: i64, end: i64) -> Value {
        let [begin, end, strides] = [[0, start], [0, end], [1, 1]].map(|it| self.ints(&it));
        let slice = OpState::of("tf.StridedSlice", &[x, begin, end, strides]);
        self.emit(slice.attr("end_mask", 1i64))
    }

    fn swish(&mut self, x: Value) -> Value {
        let gate = self.apply("tf.Sigmoid", &[x]);
        self.apply("tf.Mul", &[x, gate])
    }
}

fn residual(g: &mut Graph, x: Value) -> Value {
    let mut x = g.block(x, 4);
    for _ in 0..3 {
        let branch = g.block(x, 4);
        let branch = g.conv(branch, 3, 4);
        let sum = g.apply("tf.AddV2", &[x, branch]);
        x = g.apply("tf.Relu", &[sum]);
    }
    x
}

fn excited(g: &mut Graph, x: Value) -> Value {
    let x = g.block(x, 4);
    let squeezed = g.mean(x, &[2, 3], false);
    let gate = g.dense(squeezed, 4);
    let gate = g.reshape(gate, &[-1, 4, 1, 1]);
    let gate = g.apply("tf.Sigmoid", &[gate]);
    let x = g.apply("tf.Mul", &[x, gate]);

    let x = g.block(x, 4);
    let squeezed = g.mean(x, &[2, 3], true);
    let gate = g.conv(squeezed, 1, 2);
    let gate = g.swish(gate);
    let gate = g.conv(gate, 1, 4);
    let gate = g.apply("tf.Sigmoid", &[gate]);
    g.apply("tf.Mul", &[gate, x])
}

fn shuffled(g: &mut Graph, x: Value) -> Value {
    let mut x = g.block(x, 6);
    for _ in 0..2 {
        let (kept, branch) = (g.channels(x, 0, 3), g.channels(x, 3, 6));
        let branch = g.block(branch, 3);
        let joined = g.concat(&[kept, branch], 1);
        let groups = g.reshape(joined, &[-1, 2, 3, 4, 8]);
        let groups = g.permute(groups, &[0, 2, 1, 3, 4]);
        x = g.reshape(groups, &[-1, 6, 4, 8]);
    }
    g.block(x, 2)
}

fn u_net(g: &mut Graph, x: Value) -> Value {
    let skip = g.block(x, 4);
    let small = g.pool(skip);
    let small = g.block(small, 5);
    let small = g.channels_last(small);
    let large = g.with_list("tf.ResizeNearestNeighbor", small, &[4, 8]);
    let large = g.channels_first(large);
    let joined = g.concat(&[skip, large], 1);
    let scores = g.conv(joined, 1, 3);
    let scores = g.channels_last(scores);
    let classes = g.apply("tf.Softmax", &[scores]);
    g.channels_first(classes)
}

fn conv_next(g: &mut Graph, x: Value) -> Value {
    let x = g.conv(x, 2, 4);
    let mean = g.mean(x, &[1], true);
    let mut x = g.apply("tf.Sub", &[x, mean]);
    for _ in 0..2 {
        let y = g.conv(x, 3, 4);
        let y = g.channels_last(y);
        let y = g.dense(y, 6);
        let y = g.swish(y);
        let y = g.dense(y, 4);
        let y = g.channels_first(y);
        let y = g.by_channel("tf.Mul", y);
        x = g.apply("tf.AddV2", &[x, y]);
    }
    x
}

/// YOLOv8's: boxes are the expected values of a softmax over bins.
fn detector(g: &mut Graph, mut x: Value) -> Value {
    let mut heads = Vec::new();
    for cells in [32, 8, 2] {
        let (boxes, classes) = (g.conv(x, 1, 12), g.conv(x, 1, 5));
        let head = g.concat(&[boxes, classes], 1);
        heads.push(g.reshape(head, &[-1, 17, cells]));
        x = if cells > 2 { g.pool(x) } else { x };
    }
    let all = g.concat(&heads, 2);
    let (bins, classes) = (g.channels(all, 0, 12), g.channels(all, 12, 17));
    let bins = g.reshape(bins, &[-1, 4, 3, 42]);
    let bins = g.permute(bins, &[0, 2, 1, 3]);
    let bins = g.channels_last(bins);
    let bins = g.apply("tf.Softmax", &[bins]);
    let bins = g.channels_first(bins);
    let sides = g.conv(bins, 1, 1);
    let (sides, strides) = (g.reshape(sides, &[-1, 4, 42]), g.floats(&[1, 42]));
    let parts = [g.apply("tf.Mul", &[sides, strides]), g.apply("tf.Sigmoid", &[classes])];
    g.concat(&parts, 1)
}

fn padded(g: &mut Graph, x: Value) -> Value {
    let margins = g.constant(Tensor::from_vec(&[4, 2], vec![0, 0, 0, 0, 1, 1, 2, 2]));
    let x = g.emit(OpState::of("tf.MirrorPad", &[x, margins]).attr("mode", "REFLECT"));
    let x = g.block(x, 4);
    let mean = g.mean(x, &[2, 3], true);
    g.apply("tf.Sub", &[x, mean])
}

/// The ops of the converted network, by name, once it is known to compute the same.
fn converted(graph: Graph, output: Value) -> impl Fn(&str) -> usize {
    let folder = tempfile::tempdir().unwrap();
    let [original, file] = ["net.mlir", "net.tflite"].map(|name| folder.path().join(name));
    let text = graph.finish(&[output]);
    std::fs::write(&original, &text).unwrap();
    let found = tfmill::convert(&original, &file, &ConvertOptions::default())
        .and_then(|_| tfmill::verify(&original, &file, &VerifyOptions::default()));
    assert!(found.as_ref().is_ok_and(|found| found.passed), "{found:?}\n{text}");
    let ops = tfmill::inspect(&file, &InspectOptions::default()).unwrap().ops;
    move |name| ops.iter().filter(|op| op.name == name).map(|op| op.count).sum()
}

#[test]
fn only_the_ends_are_transposed() {
    type Network = fn(&mut Graph, Value) -> Value;
    const SHUFFLES: usize = 2;
    let networks: [(&str, Network, &[i64], usize); 9] = [
        ("residual", residual, &[3, 4, 8], 0),
        ("residual in 1-D", residual, &[3, 8], 0),
        ("residual in 3-D", residual, &[3, 2, 4, 5], 0),
        ("squeeze and excite", excited, &[3, 4, 8], 0),
        ("shuffle", shuffled, &[3, 4, 8], SHUFFLES),
        ("U-Net", u_net, &[3, 4, 8], 0),
        ("ConvNeXt", conv_next, &[3, 4, 8], 0),
        ("detector", detector, &[3, 4, 8], 0),
        ("padded", padded, &[3, 4, 8], 0),
    ];
    let mut faults = Vec::new();
    for (name, network, image, own) in networks {
        for (batch, has_last_ends) in [(1, false), (1, true), (DYNAMIC, false), (DYNAMIC, true)] {
            let (mut g, mut sizes) = (Graph::new(1), [&[batch], image].concat());
            sizes[1..].rotate_left(usize::from(has_last_ends));
            let x = g.input(&sizes);
            let x = if has_last_ends { g.channels_first(x) } else { x };
            let y = network(&mut g, x);
            let y = if has_last_ends { g.channels_last(y) } else { y };
            let found = converted(g, y)("TRANSPOSE");
            if found != own + if has_last_ends { 0 } else { 2 } {
                faults.push(format!("{name}, batch {batch}, NHWC {has_last_ends}: {found}"));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn reshapes_follow_open_sizes() {
    for height_first in [true, false] {
        let mut g = Graph::new(3);
        let x = g.input(&[DYNAMIC, 3, DYNAMIC, DYNAMIC]);
        let x = g.block(x, 6);
        let sizes = g.builder().emit_to(Type::I32, OpState::of("tf.Shape", &[x]));
        let [n, h, w] = [0, 2, 3].map(|axis| {
            let operands = [sizes, g.int(axis), g.int(0)];
            g.apply("tf.GatherV2", &operands)
        });
        let (h, w) = if height_first { (h, w) } else { (w, h) };
        let [two, three, six] = [2, 3, 6].map(|size| g.int(size));
        let [split, merged] =
            [&[n, two, three, h, w][..], &[n, six, h, w]].map(|it| g.apply("tf.Pack", it));
        let mut reshape = |x, list, sizes: &[i64]| {
            let reshape = OpState::of("tf.Reshape", &[x, list]);
            let x = g.builder().emit_as(Type::tensor(sizes, Type::F32), reshape);
            if sizes.len() == 5 { g.permute(x, &[0, 2, 1, 3, 4]) } else { x }
        };
        let x = reshape(x, split, &[DYNAMIC, 2, 3, DYNAMIC, DYNAMIC]);
        let x = reshape(x, merged, &[DYNAMIC, 6, DYNAMIC, DYNAMIC]);
        let y = g.block(x, 2);
        // One for each end, and the shuffle's own.
        assert_eq!(converted(g, y)("TRANSPOSE"), 3);
    }
}

#[test]
fn layers_still_fuse_and_flattening_shuffles_the_weights() {
    for batch in [1, DYNAMIC] {
        let mut g = Graph::new(2);
        let x = g.input(&[batch, 3, 4, 8]);
        let x = g.block(x, 4);
        let x = g.block(x, 5);
        let rows = g.reshape(x, &[-1, 160]);
        let y = g.dense(rows, 3);
        let names = ["TRANSPOSE", "CONV_2D", "FULLY_CONNECTED", "ADD", "MUL", "RELU"];
        assert_eq!(names.map(converted(g, y)), [1, 2, 1, 0, 0, 0]);
    }
}
