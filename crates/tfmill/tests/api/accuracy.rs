//! What makes a small file accurate, and what makes an accurate one small.

mod codes;
mod equalizing;
mod sizes;
mod sparse;
mod tables;

use tfmill::{ConvertOptions, Error, Quantization, Samples, Summary, VerifyOptions};
use tfmill_tensor::{BinaryOp, Tensor};

use super::quantized::Model;

/// Seeded numbers from -1 to 1.
fn random(shape: &[usize], seed: u64) -> Tensor {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let next = |_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 40) as f32 / (1 << 23) as f32 - 1.0
    };
    Tensor::from_vec(shape, (0..shape.iter().product()).map(next).collect())
}

/// Neighbours along the last axis are much alike, and their mean is not zero.
fn smooth(shape: &[usize], seed: u64) -> Tensor {
    let noise = random(&[shape.iter().product::<usize>() + 7], seed).to_vec::<f32>();
    Tensor::from_vec(shape, noise.windows(8).map(|it| 1.0 + it.iter().sum::<f32>() / 2.0).collect())
}

fn times(tensor: &Tensor, factors: &Tensor) -> Tensor {
    tensor.zip(BinaryOp::Mul, factors).unwrap()
}

fn each(count: usize, of: impl Fn(usize) -> f32) -> Tensor {
    Tensor::vector((0..count).map(of).collect())
}

/// A value of a [`Graph`].
#[derive(Clone)]
struct Node {
    name: String,
    shape: Vec<usize>,
    element: &'static str,
}

impl Node {
    fn ty(&self) -> String {
        let sizes: String = self.shape.iter().map(|size| format!("{size}x")).collect();
        format!("tensor<{sizes}{}>", self.element)
    }

    fn with_last(&self, size: usize) -> Vec<usize> {
        [&self.shape[..self.shape.len() - 1], &[size]].concat()
    }
}

/// Writes a function of TensorFlow ops, from `x` to `y`.
struct Graph {
    x: Node,
    lines: Vec<String>,
}

impl Graph {
    fn new(shape: &[usize], element: &'static str) -> (Graph, Node) {
        let x = Node { name: "x".into(), shape: shape.into(), element };
        (Graph { x: x.clone(), lines: Vec::new() }, x)
    }

    fn constant(&mut self, numbers: &Tensor) -> Node {
        let element = if numbers.dtype().is_float() { "f32" } else { "i32" };
        let name = format!("c{}", self.lines.len());
        let node = Node { name, shape: numbers.shape().into(), element };
        let hex: String = numbers.bytes().iter().map(|byte| format!("{byte:02X}")).collect();
        let (name, ty) = (&node.name, node.ty());
        self.lines.push(format!(
            r#"%{name} = "tf.Const"() {{value = dense<"0x{hex}"> : {ty}}} : () -> {ty}"#
        ));
        node
    }

    fn op(&mut self, kind: &str, operands: &[&Node], attrs: &str, shape: &[usize]) -> Node {
        let name = format!("n{}", self.lines.len());
        let node = Node { name, shape: shape.into(), element: "f32" };
        let names: Vec<_> = operands.iter().map(|it| format!("%{}", it.name)).collect();
        let types: Vec<_> = operands.iter().map(|it| it.ty()).collect();
        let (name, names, types, ty) = (&node.name, names.join(", "), types.join(", "), node.ty());
        self.lines.push(format!(
            r#"%{name} = "tf.{kind}"({names}) {{{attrs}}} : ({types}) -> {ty} loc("{name}")"#
        ));
        node
    }

    /// An op whose result is shaped as its first operand.
    fn map(&mut self, kind: &str, operands: &[&Node]) -> Node {
        self.op(kind, operands, "", &operands[0].shape)
    }

    fn with(&mut self, kind: &str, x: &Node, numbers: &Tensor) -> Node {
        let constant = self.constant(numbers);
        self.map(kind, &[x, &constant])
    }

    fn mean(&mut self, x: &Node, axis: usize, keeps: bool) -> Node {
        let (axes, mut shape) =
            (self.constant(&Tensor::vector(vec![axis as i32])), x.shape.clone());
        shape.splice(axis..=axis, keeps.then_some(1));
        self.op("Mean", &[x, &axes], &format!("keep_dims = {keeps}"), &shape)
    }

    fn product(&mut self, x: &Node, weights: &Tensor) -> Node {
        let (constant, shape) = (self.constant(weights), x.with_last(weights.shape()[1]));
        self.op("BatchMatMulV2", &[x, &constant], "", &shape)
    }

    fn dense(&mut self, x: &Node, weights: &Tensor) -> Node {
        let product = self.product(x, weights);
        self.with(
            "AddV2",
            &product,
            &times(&random(&[weights.shape()[1]], 77), &Tensor::scalar(1e-4f32)),
        )
    }

    /// `kind` is `Conv2D` or `DepthwiseConv2dNative`.
    fn convolve(&mut self, kind: &str, x: &Node, filter: &Tensor) -> Node {
        let outputs = filter.shape()[3] * if kind == "Conv2D" { 1 } else { filter.shape()[2] };
        let (filter, attrs) =
            (self.constant(filter), r#"padding = "SAME", strides = [1, 1, 1, 1]"#);
        self.op(kind, &[x, &filter], attrs, &x.with_last(outputs))
    }

    fn norm(&mut self, x: &Node, gains: &Tensor, offsets: &Tensor) -> Node {
        let last = x.shape.len() - 1;
        let mean = self.mean(x, last, true);
        let centred = self.map("Sub", &[x, &mean]);
        let squares = self.map("Square", &[&centred]);
        let variance = self.mean(&squares, last, true);
        let variance = self.with("AddV2", &variance, &Tensor::scalar(1e-3f32));
        let factor = self.map("Rsqrt", &[&variance]);
        let normal = self.map("Mul", &[&centred, &factor]);
        let scaled = self.with("Mul", &normal, gains);
        self.with("AddV2", &scaled, offsets)
    }

    /// `draw` makes so many inputs from a seed: some to calibrate with, and others to judge by.
    fn finish(self, y: &Node, samples: usize, draw: impl Fn(&[usize], u64) -> Tensor) -> Trial {
        let (input, output, body) = (self.x.ty(), y.ty(), self.lines.join("\n"));
        let model = Model::of_text(&format!(
            r#"func.func @main(%x: {input}) -> {output}
                attributes {{tf.entry_function = {{inputs = "x", outputs = "y"}}}} {{
              {body}
              return %{} : {output}
            }}"#,
            y.name
        ));
        for (file, count, seed) in [("x.npz", samples, 1001), ("other.npz", 16, 2002)] {
            model.save(file, draw(&[&[count], &self.x.shape[..]].concat(), seed));
        }
        Trial(model)
    }
}

struct Trial(Model);

impl Trial {
    fn convert(
        &self,
        mode: Quantization,
        set: impl FnOnce(&mut ConvertOptions),
    ) -> Result<Summary, Error> {
        let mut options = ConvertOptions::default();
        options.quantize = Some(mode);
        options.calibration = vec![Samples::new(self.0.path("x.npz"))];
        set(&mut options);
        tfmill::convert(self.0.path("model"), self.0.path("model.tflite"), &options)
    }

    /// Of the last file against the original, on the inputs that calibration has not seen.
    fn error(&self) -> f64 {
        let mut options = VerifyOptions::default();
        options.input = Some(self.0.path("other.npz"));
        let found =
            tfmill::verify(self.0.path("model"), self.0.path("model.tflite"), &options).unwrap();
        assert!(found.faults.is_empty(), "{found:?}");
        found.outputs[0].error
    }
}

fn widths(summary: &Summary) -> Vec<u32> {
    summary.layers.iter().map(|layer| layer.bits).collect()
}

fn without_samples(options: &mut ConvertOptions) {
    options.calibration.clear();
}
