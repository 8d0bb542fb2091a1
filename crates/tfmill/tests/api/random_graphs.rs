//! Conversion preserves the results of seeded random graphs.

use std::fmt::Write;
use tfmill::{ConvertOptions, VerifyOptions};

type Shape = [usize; 4];

#[derive(Clone, Copy)]
struct Value {
    id: usize,
    shape: Shape,
}

struct Graph {
    state: u64,
    body: String,
    names: usize,
    values: Vec<Value>,
}

fn ty(shape: &[usize], element: &str) -> String {
    format!("tensor<{}{element}>", shape.iter().map(|size| format!("{size}x")).collect::<String>())
}

impl Graph {
    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.state >> 33) as usize % limit
    }

    fn choose<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    fn line(&mut self, text: String) -> usize {
        self.names += 1;
        writeln!(self.body, "%v{0} = {text} loc(\"node{0}\")", self.names).unwrap();
        self.names
    }

    fn constant(&mut self, shape: &[usize], element: &str, bytes: Vec<u8>) -> (usize, String) {
        let (ty, hex) =
            (ty(shape, element), bytes.iter().map(|it| format!("{it:02X}")).collect::<String>());
        (
            self.line(format!("\"tf.Const\"() {{value = dense<\"0x{hex}\"> : {ty}}} : () -> {ty}")),
            ty,
        )
    }

    fn floats(&mut self, shape: &[usize]) -> (usize, String) {
        let numbers = (0..shape.iter().product()).map(|_| (self.below(64) as f32 - 31.5) / 32.0);
        let bytes = numbers.flat_map(f32::to_le_bytes).collect();
        self.constant(shape, "f32", bytes)
    }

    fn ints(&mut self, shape: &[usize], numbers: &[usize]) -> (usize, String) {
        self.constant(
            shape,
            "i32",
            numbers.iter().flat_map(|&it| (it as i32).to_le_bytes()).collect(),
        )
    }

    fn op(&mut self, name: &str, x: Value, others: &[(usize, String)], attrs: &str, shape: Shape) {
        let names: String = others.iter().map(|(id, _)| format!(", %v{id}")).collect();
        let types: String = others.iter().map(|(_, ty)| format!(", {ty}")).collect();
        let (input, result) = (ty(&x.shape, "f32"), ty(&shape, "f32"));
        let id = self.line(format!(
            "\"tf.{name}\"(%v{}{names}) {{{attrs}}} : ({input}{types}) -> {result}",
            x.id
        ));
        self.values.push(Value { id, shape });
    }

    /// Mostly extends the chain, so that rules find the patterns that they fuse.
    fn step(&mut self) {
        let back = if self.below(4) == 0 { self.below(self.values.len()) } else { 0 };
        let x = self.values[self.values.len() - 1 - back];
        let [n, h, w, c] = x.shape;
        let (stride, size) = (self.choose(&[1, 1, 2]), self.choose(&[1, 2, 3]));
        let window = format!("padding = \"SAME\", strides = [1, {stride}, {stride}, 1]");
        let slid = |channels| [n, h.div_ceil(stride), w.div_ceil(stride), channels];
        let binary = self.choose(&["AddV2", "Sub", "Mul", "Maximum", "Minimum"]);
        let (name, others, attrs, shape) = match self.below(13) {
            0 | 1 => (
                self.choose(&["Relu", "Relu6", "Tanh", "Sigmoid", "Neg", "Abs", "Softmax"]),
                vec![],
                String::new(),
                x.shape,
            ),
            2 | 3 => {
                let shape = self.choose(&[&[][..], &[c], &[w, 1], &[1, h, 1, c]]).to_vec();
                (binary, vec![self.floats(&shape)], String::new(), x.shape)
            }
            4 => {
                let twins: Vec<_> =
                    self.values.iter().copied().filter(|it| it.shape == x.shape).collect();
                (
                    binary,
                    vec![(self.choose(&twins).id, ty(&x.shape, "f32"))],
                    String::new(),
                    x.shape,
                )
            }
            5 => ("Conv2D", vec![self.floats(&[size, size, c, 3])], window, slid(3)),
            6 => ("DepthwiseConv2dNative", vec![self.floats(&[size, size, c, 1])], window, slid(c)),
            7 => (
                self.choose(&["MaxPool", "AvgPool"]),
                vec![],
                format!("{window}, ksize = [1, {size}, {size}, 1]"),
                slid(c),
            ),
            8 => ("BatchMatMulV2", vec![self.floats(&[c, 4])], String::new(), [n, h, w, 4]),
            9 => {
                let order = self.choose(&[[0, 2, 1, 3], [0, 3, 1, 2], [0, 2, 3, 1], [1, 0, 2, 3]]);
                (
                    "Transpose",
                    vec![self.ints(&[4], &order)],
                    String::new(),
                    order.map(|axis| x.shape[axis]),
                )
            }
            10 => ("Reshape", vec![self.ints(&[4], &[n, w, c, h])], String::new(), [n, w, c, h]),
            11 => (
                "Pad",
                vec![self.ints(&[4, 2], &[0, 0, 1, size - 1, 1, 1, 0, 0])],
                String::new(),
                [n, h + size, w + 2, c],
            ),
            _ => (
                self.choose(&["Mean", "Sum", "Max"]),
                vec![self.ints(&[1], &[1])],
                "keep_dims = true".into(),
                [n, 1, w, c],
            ),
        };
        self.op(name, x, &others, &attrs, shape);
    }
}

fn graph(seed: u64) -> String {
    let input = Value { id: 0, shape: [2, 5, 6, 3] };
    let mut graph = Graph {
        state: seed.wrapping_mul(0x9E37_79B9_7F4A_7C15),
        body: String::new(),
        names: 0,
        values: vec![input],
    };
    (0..10).for_each(|_| graph.step());
    let [a, b] = [graph.values[5], graph.values[10]];
    let types = format!("{}, {}", ty(&a.shape, "f32"), ty(&b.shape, "f32"));
    format!(
        "func.func @main(%v0: {}) -> ({types}) attributes {{tf.entry_function = {{inputs = \"x\", outputs = \"a,b\"}}}} {{\n\
         {}return %v{}, %v{} : {types}\n}}",
        ty(&input.shape, "f32"),
        graph.body,
        a.id,
        b.id
    )
}

#[test]
fn conversion_preserves_results() {
    let folder = tempfile::tempdir().unwrap();
    let (original, converted) =
        (folder.path().join("graph.mlir"), folder.path().join("graph.tflite"));
    for seed in 0..150 {
        let text = graph(seed);
        std::fs::write(&original, &text).unwrap();
        let found = tfmill::convert(&original, &converted, &ConvertOptions::default())
            .and_then(|_| tfmill::verify(&original, &converted, &VerifyOptions::default()));
        let is_same = found.as_ref().is_ok_and(|found| found.passed && found.notes.is_empty());
        assert!(is_same, "seed {seed}: {found:?}\n{text}");
    }
}
