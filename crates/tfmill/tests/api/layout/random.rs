//! On any graph the pass keeps the results, and adds neither ops nor transposes.

use tfmill::{Module, ParseOptions, Pipeline, PrintOptions, RunOptions};
use tfmill_interp::Interpreter;
use tfmill_ir::{DYNAMIC, Ir, OpState, Tensor, Traits, Type, Value, View};
use tfmill_tfl::*;

use super::{DIALECTS, Graph};

const SEEDS: u64 = 300;
/// What an open size is in the run.
const OPEN_SIZE: i64 = 2;
const LINEAR: Activation = Activation::None;

impl Graph {
    fn choose<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    /// Mostly the orders that networks have, so that some cancel.
    fn transposed(&mut self, x: Value) -> Value {
        let mut order: Vec<usize> = (0..self.sizes(x).len()).collect();
        match self.below(5) {
            0 | 1 => order[1..].rotate_left(1),
            2 | 3 => order[1..].rotate_right(1),
            _ => (1..order.len()).for_each(|at| order.swap(at, self.below(at + 1))),
        }
        build::transpose(&mut self.builder(), x, &order).unwrap()
    }

    fn several(&mut self, op: impl tfmill_ir::Build, sizes: &[Vec<i64>]) -> Vec<Value> {
        let types: Vec<Type> = sizes.iter().map(|it| Type::tensor(it, Type::F32)).collect();
        let b = &mut self.builder();
        let state = op.state(b).results(&types);
        let op = b.build(state);
        b.results(op).to_vec()
    }

    /// A value that broadcasts to `sizes`: a constant, or one that only the run knows.
    fn broadcastable(&mut self, sizes: &[i64]) -> Value {
        let trailing = &sizes[self.below(sizes.len() + 1)..];
        let sizes: Vec<i64> = trailing.iter().map(|&size| self.choose(&[size.abs(), 1])).collect();
        if self.below(3) == 0 { self.input(&sizes) } else { self.floats(&sizes) }
    }

    /// A list of integers, which is sometimes no constant.
    fn list(&mut self, numbers: &[i64]) -> Value {
        let list = self.ints(numbers);
        if self.below(4) > 0 {
            return list;
        }
        let small = self.input(&[]);
        let zero = self.builder().emit_to(Type::I32, Cast { input: small });
        self.emit(Add { lhs: list, rhs: zero, fused_activation_function: LINEAR })
    }

    /// The results of a random op on `input`, if the one that was drawn suits it.
    fn step(&mut self, input: Value, earlier: &[Value]) -> Option<Vec<Value>> {
        let sizes = self.sizes(input);
        let (rank, at) = (sizes.len(), self.below(sizes.len()));
        let (size, axis) = (sizes[at], self.choose(&[at as i64, at as i64 - rank as i64]));
        let with = |parts: &[i64]| [&sizes[..at], parts, &sizes[at + 1..]].concat();
        let twins: Vec<_> = earlier.iter().copied().filter(|&it| self.sizes(it) == sizes).collect();
        // Two open sizes may differ in the run.
        let twin = if sizes.contains(&DYNAMIC) { input } else { self.choose(&twins) };
        let result = match self.below(32) {
            0..=6 => self.transposed(input),
            7 => self.emit(Tanh { input }),
            8 | 9 => self.emit(Sub { lhs: input, rhs: twin, fused_activation_function: LINEAR }),
            10 | 11 => {
                let rhs = self.broadcastable(&sizes);
                self.emit(Mul { lhs: input, rhs, fused_activation_function: LINEAR })
            }
            12 => {
                let other = self.below(rank) as i64;
                let (axes, keep_dims) = (self.ints(&[axis, other]), self.below(2) == 0);
                self.emit(Sum { input, axes, keep_dims })
            }
            13 => {
                let dim = self.int(axis);
                let input = self.builder().emit_to(Type::I32, ArgMax { input, dim });
                self.builder().emit_to(Type::F32, Cast { input })
            }
            14 => {
                let (values, axis) = (vec![input, twin, input], axis as i32);
                self.emit(Concatenation { values, axis, fused_activation_function: LINEAR })
            }
            15 => self.emit(Pack { values: vec![input, twin], values_count: 2, axis: axis as i32 }),
            16 if (1..4).contains(&size) => {
                let unpack = Unpack { input, num: size as i32, axis: axis as i32 };
                return Some(self.several(unpack, &vec![with(&[]); size as usize]));
            }
            17 if size > 1 => {
                let (size_splits, split_dim) = (self.ints(&[1, -1]), self.int(axis));
                let split = SplitV { value: input, size_splits, split_dim, num_splits: 2 };
                return Some(self.several(split, &[with(&[1]), with(&[size - 1])]));
            }
            18 if size > 1 => {
                let begin: Vec<i64> = (0..rank).map(|it| i64::from(it == at)).collect();
                let (begin, lengths) = (self.list(&begin), self.ints(&with(&[size - 1])));
                let ty = Type::tensor(&with(&[size - 1]), Type::F32);
                self.builder().emit_as(ty, Slice { input, begin, size: lengths })
            }
            19 => {
                let stride = self.choose(&[1, 2]);
                let [begin, end, strides] = [[0, -1], [0, 9], [1, stride]].map(|it| self.ints(&it));
                let [begin_mask, end_mask, shrink_axis_mask] =
                    [4, 2, 2].map(|it| self.below(it) as i32);
                self.emit(StridedSlice {
                    input,
                    begin,
                    end,
                    strides,
                    begin_mask,
                    end_mask: end_mask * 2 + 1,
                    ellipsis_mask: i32::from(at == 0),
                    new_axis_mask: 0,
                    shrink_axis_mask: shrink_axis_mask * 2,
                    offset: false,
                })
            }
            20 if size > 1 => {
                let margins = (0..2 * rank).map(|it| i32::from(it == 2 * at)).collect();
                let margins = self.constant(Tensor::from_vec(&[rank, 2], margins));
                match self.below(2) {
                    0 => self.emit(Pad { input, padding: margins }),
                    _ => self.emit(MirrorPad { input, pad: margins, mode: MirrorMode::Reflect }),
                }
            }
            21 => {
                let multiples: Vec<i64> = (0..rank).map(|it| 1 + i64::from(it == at)).collect();
                let multiples = self.ints(&multiples);
                self.emit(Tile { input, multiples })
            }
            22 => {
                let (list, scalar) = (self.ints(&[axis]), self.int(axis));
                let input = self.emit(ReverseV2 { input, axis: list });
                self.emit(Cumsum { input, axis: scalar, exclusive: false, reverse: false })
            }
            23 => {
                let indices = [self.int(0), self.ints(&[size.abs() - 1, 0])];
                let indices = self.choose(&indices);
                self.emit(Gather { params: input, indices, axis: axis as i32, batch_dims: 0 })
            }
            24 => self.emit(Softmax { input, beta: 1.0 }),
            25 if rank <= 4 => {
                let sizes: Vec<i64> =
                    sizes[1..].iter().map(|&it| self.choose(&[it.abs(), 1])).collect();
                let alpha = self.floats(&sizes);
                self.emit(Prelu { input, alpha })
            }
            26 if size == 1 => self.emit(Squeeze { input, squeeze_dims: vec![axis] }),
            26 => {
                let dim = self.int(axis);
                self.emit(ExpandDims { input, dim })
            }
            27 if size % 2 == 0 => {
                build::reshape(&mut self.builder(), input, &with(&[2, size / 2]))?
            }
            27 | 28 if at > 0 => {
                let merged = merged_size(&sizes[at - 1..=at]);
                let sizes = [&sizes[..at - 1], &[merged], &sizes[at + 1..]].concat();
                build::reshape(&mut self.builder(), input, &sizes)?
            }
            29 if !sizes[1..].contains(&DYNAMIC) => {
                let depth = sizes[1..].iter().product();
                let rows = build::reshape(&mut self.builder(), input, &[sizes[0], depth])?;
                let (input, keep_num_dims) = self.choose(&[(rows, false), (input, true)]);
                let filter = self.floats(&[3, *self.sizes(input).last()?]);
                self.emit(FullyConnected {
                    input,
                    filter,
                    bias: None,
                    fused_activation_function: LINEAR,
                    weights_format: WeightsFormat::Default,
                    keep_num_dims,
                    asymmetric_quantize_inputs: None,
                })
            }
            30 => {
                let mut params = self.builder().emit_to(Type::I32, Shape { input });
                if self.below(2) == 0 {
                    let indices = self.ints(&[at as i64, 0]);
                    params = self.emit(Gather { params, indices, axis: 0, batch_dims: 0 });
                }
                self.builder().emit_to(Type::F32, Cast { input: params })
            }
            31 => {
                let condition = self.emit(Less { lhs: input, rhs: twin });
                self.emit(OpState::of(Select::NAME, &[condition, input, twin]))
            }
            _ => return None,
        };
        Some(vec![result])
    }
}

fn merged_size(sizes: &[i64]) -> i64 {
    if sizes.contains(&DYNAMIC) { DYNAMIC } else { sizes.iter().product() }
}

fn random_graph(seed: u64) -> String {
    let mut graph = Graph::new(seed);
    let shapes = [&[2, 3, 4, 2][..], &[1, 4, 1, 3], &[DYNAMIC, 2, 3, 4], &[2, 2, 2, 2], &[1, 4, 3]];
    let sizes = graph.choose(&shapes);
    let input = graph.input(sizes);
    let (mut values, mut outputs) = (vec![graph.transposed(input)], Vec::new());
    for _ in 0..14 {
        let back = if graph.below(3) == 0 { graph.below(values.len()) } else { 0 };
        for result in graph.step(values[values.len() - 1 - back], &values).unwrap_or_default() {
            let sizes = graph.sizes(result);
            let is_usable =
                (2..5).contains(&sizes.len()) && sizes.iter().product::<i64>().abs() < 400;
            if is_usable { &mut values } else { &mut outputs }.push(result);
        }
    }
    values.retain(|&value| !graph.ir.is_used(value));
    for value in values {
        outputs.push(if graph.below(2) == 0 { graph.transposed(value) } else { value });
    }
    graph.finish(&outputs)
}

fn after(passes: &str, text: &str) -> String {
    let mut module =
        Module::parse(text, &ParseOptions::default()).unwrap_or_else(|it| panic!("{it}\n{text}"));
    let outcome = module.run(&Pipeline::parse(passes).unwrap(), &RunOptions::default());
    outcome.unwrap_or_else(|error| panic!("{error}\n{text}"));
    module.print(&PrintOptions::default())
}

struct Run {
    ops: usize,
    transposes: usize,
    outputs: Vec<Tensor>,
}

fn run(text: &str) -> Run {
    let options =
        tfmill_text::ParseOptions { file: "", lines_before: 0, allow_unregistered: false };
    let ir: Ir = tfmill_text::parse(text.as_bytes(), DIALECTS, options).ok().unwrap();
    let (function, mut numbers) = (ir.functions(ir.module())[0], Graph::new(0));
    let input = |ty: &Type| {
        let sizes =
            ty.shape().unwrap().iter().map(|&it| if it == DYNAMIC { OPEN_SIZE } else { it });
        numbers.numbers(&sizes.collect::<Vec<_>>())
    };
    let inputs: Vec<Tensor> = ir.signature(function).0.iter().map(input).collect();
    let outputs = Interpreter::new(&ir, || false).run_unobserved(function, &inputs);
    Run {
        ops: ir.children(function).filter(|&op| !ir.has(op, Traits::CONSTANT)).count(),
        transposes: ir.find_all(function, Transpose::NAME).len(),
        outputs: outputs.unwrap_or_else(|error| panic!("{error:?}\n{text}")),
    }
}

#[test]
fn results_stay_and_ops_do_not_grow() {
    let (mut given, mut left) = (0, 0);
    for seed in 0..SEEDS {
        let original = after("canonicalize", &random_graph(seed));
        let changed = after("tfl-layout", &original);
        let context = format!("seed {seed}\n{original}\n{changed}");
        let (before, after) = (run(&original), run(&changed));
        assert!(after.ops <= before.ops && after.transposes <= before.transposes, "{context}");
        for (a, b) in before.outputs.iter().zip(&after.outputs) {
            // A sum may add its terms in another sequence.
            let is_near = |(a, b): (f32, f32)| (a - b).abs() <= 1e-4 * a.abs().max(1.0);
            let mut pairs = a.to_vec::<f32>().into_iter().zip(b.to_vec());
            assert!(a.shape() == b.shape() && pairs.all(is_near), "{context}");
        }
        (given, left) = (given + before.transposes, left + after.transposes);
    }
    assert!(3 * left < 2 * given, "{left} of {given} transposes are left");
}
