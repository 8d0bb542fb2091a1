//! `tfl-prefer-integer-kernels`: other ways to write the ops that have no integer kernel.

use crate::keep_float::is_kept;
use tfmill_ir::{Op, Tensor, Type, Value, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, options, rules};
use tfmill_tfl::{Activation, Add, AddN, Mul, Neg, Square, SquaredDifference, Sub};

options! {
    pub struct PreferIntegerKernelsOptions {
        /// The kernels to aim for: 8 or 16
        activation_number_of_bits: u32 = 8,
        /// Do so even where it costs much precision
        integer_only: bool = false,
    }
}

pub static PREFER_INTEGER_KERNELS: Pass<PreferIntegerKernelsOptions> = Pass::on_functions(
    "tfl-prefer-integer-kernels",
    "Rewrites float ops that have no integer kernel into ones that do",
    |ir, function, run| {
        let wide = run.options.activation_number_of_bits == 16;
        // Variances are far more precise in float than in 16 bits.
        let squares: &[&[Rule]] = match (wide, run.options.integer_only) {
            (false, _) => &[SQUARES],
            (true, true) => &[SQUARES, SQUARED_DIFFERENCES],
            (true, false) => &[],
        };
        Greedy::conversion(&[&[RULES], squares].concat()).run(ir, function)
    },
);

const LINEAR: Activation = Activation::None;

static RULES: &[Rule] = rules![
    Neg => |rw, Neg { x }| {
        let minus_one = rw.constant(Tensor::scalar(-1f32));
        product(rw, x, minus_one)
    },
    AddN => |rw, AddN { inputs }| {
        require!(is_wanted(rw, rw.root()));
        inputs.into_iter().reduce(|lhs, rhs| rw.emit(Add { lhs, rhs, fused_activation_function: LINEAR }))
    },
];

static SQUARES: &[Rule] = rules![Square => |rw, Square { x }| product(rw, x, x)];

static SQUARED_DIFFERENCES: &[Rule] = rules![
    SquaredDifference => |rw, SquaredDifference { lhs, rhs }| {
        let difference = rw.emit(Sub { lhs, rhs, fused_activation_function: LINEAR });
        product(rw, difference, difference)
    },
];

fn is_wanted(rw: &Rewriter, op: Op) -> bool {
    rw.root_type().element() == Type::F32 && !is_kept(rw, op)
}

fn product(rw: &mut Rewriter, lhs: Value, rhs: Value) -> Option<Value> {
    is_wanted(rw, rw.root()).then(|| rw.emit(Mul { lhs, rhs, fused_activation_function: LINEAR }))
}
