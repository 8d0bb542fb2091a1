//! The layout pass: on random graphs, and on the networks that it is meant for.

mod networks;
mod random;

use tfmill_ir::{Build, Builder, Dialect, Ir, Op, OpState, Position, Tensor, Type, Value};

static DIALECTS: &[&Dialect] = &[
    &tfmill_std_ops::arith::DIALECT,
    &tfmill_std_ops::func::DIALECT,
    &tfmill_tf::DIALECT,
    &tfmill_tfl::DIALECT,
];

/// A function that is being built, and the seeded numbers for it.
struct Graph {
    ir: Ir,
    function: Op,
    state: u64,
}

impl Graph {
    fn new(seed: u64) -> Graph {
        let mut ir = Ir::new(DIALECTS);
        let function = ir.new_function("main", &[], &[], ir.loc(ir.module()).clone());
        ir.remove_attr(function, "sym_visibility");
        ir.place(function, Position::End(ir.body(ir.module()).unwrap()));
        Graph { ir, function, state: seed.wrapping_mul(0x9E37_79B9_7F4A_7C15) }
    }

    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.state >> 33) as usize % limit
    }

    fn builder(&mut self) -> Builder<'_> {
        let body = self.ir.body(self.function).unwrap();
        Builder::at_end(&mut self.ir, body)
    }

    fn input(&mut self, sizes: &[i64]) -> Value {
        self.ir.add_arg(self.ir.body(self.function).unwrap(), Type::tensor(sizes, Type::F32))
    }

    fn emit(&mut self, op: impl Build) -> Value {
        self.builder().emit(op)
    }

    fn sizes(&self, value: Value) -> Vec<i64> {
        self.ir.shape(value).unwrap().to_vec()
    }

    fn numbers(&mut self, sizes: &[i64]) -> Tensor {
        let sizes: Vec<usize> = sizes.iter().map(|&size| size as usize).collect();
        let numbers = (0..sizes.iter().product()).map(|_| (self.below(64) as f32 - 31.5) / 64.0);
        Tensor::from_vec(&sizes, numbers.collect())
    }

    fn constant(&mut self, tensor: Tensor) -> Value {
        self.builder().constant_in("tf", tensor)
    }

    fn floats(&mut self, sizes: &[i64]) -> Value {
        let numbers = self.numbers(sizes);
        self.constant(numbers)
    }

    fn int(&mut self, number: i64) -> Value {
        self.constant(Tensor::scalar(number as i32))
    }

    fn ints(&mut self, numbers: &[i64]) -> Value {
        self.constant(Tensor::vector(numbers.iter().map(|&it| it as i32).collect()))
    }

    fn finish(mut self, outputs: &[Value]) -> String {
        self.builder().build(OpState::of("func.return", outputs).results(&[]));
        self.ir.sync_signature(self.function);
        tfmill_text::print(&self.ir, self.ir.module(), Default::default())
    }
}
