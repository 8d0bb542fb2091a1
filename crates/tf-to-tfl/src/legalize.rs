//! `tfl-legalize-tf`: each op that has a builtin becomes that builtin.

mod activations;
mod broadcast;
pub(crate) mod convolution;
pub(crate) mod direct;
mod fake_quant;
mod layout;
mod products;
mod recurrent;
mod selection;

pub use fake_quant::STATE_WIDE_RANGES;
pub(crate) mod window;

use tfmill_ir::{Build, DType, Ir, Op, OpState, Type, Value};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, options, rules};
use tfmill_tfl::{self as tfl, ACTIVATION, check_runtime};

options! {
    pub struct LegalizeTfOptions {
        /// Leave an op alone if LiteRT has no kernel for its types or ranks
        run_tfl_runtime_verification: bool = true,
        /// Keep tf.Assert instead of dropping it
        preserve_assert_op: bool = false,
        /// Make a batch matmul of a MatMul without weights, instead of a fully-connected op
        prefer_batch_matmul: bool = false,
    }
}

pub static LEGALIZE_TF: Pass<LegalizeTfOptions> = Pass::on_any_op(
    "tfl-legalize-tf",
    "Replaces TensorFlow ops by the LiteRT builtins that stand for them",
    |ir, root, run| {
        let asserts = if run.options.preserve_assert_op { &[] } else { DROP_ASSERTS };
        let is_legal = if run.options.run_tfl_runtime_verification { runs } else { verifies };
        let dense = if run.options.prefer_batch_matmul { &[] } else { products::ALWAYS_DENSE };
        Greedy { is_legal, ..Greedy::conversion(&[&[dense], RULES, &[asserts]].concat()) }
            .run(ir, root)
    },
);

/// The rules for particular ops go first; they decline what the tables can do.
pub(crate) static RULES: &[&[Rule]] = &[
    activations::RULES,
    convolution::VOLUME_AND_TRANSPOSED,
    fake_quant::RULES,
    layout::RULES,
    products::RULES,
    recurrent::RULES,
    selection::RULES,
    window::POOLS,
    rules![_ => direct::lower, _ => broadcast::explicitly],
];

static DROP_ASSERTS: &[Rule] = rules!["tf.Assert" => |_, _| Some(Vec::new())];

fn verifies(ir: &Ir, op: Op) -> bool {
    ir.dialect_name(op) != "tfl" || ir.def(op).verify.is_none_or(|verify| verify(ir, op).is_ok())
}

pub(crate) fn runs(ir: &Ir, op: Op) -> bool {
    verifies(ir, op) && check_runtime(ir, op).is_ok()
}

/// Builds an op with the result types of the root.
fn like_root(rw: &mut Rewriter, op: impl Build) -> Option<Vec<Value>> {
    let state = op.state(rw).results(&rw.result_types(rw.root()));
    let op = rw.build(state);
    Some(rw.results(op).to_vec())
}

/// Sizes, axes and indices as the 32-bit integers that most kernels want.
fn narrow(rw: &mut Rewriter, value: Value) -> Value {
    if rw.element(value) != Type::I64 {
        return value;
    }
    // A bound such as the largest int64 means "to the end", and must go on meaning that.
    let clamp = |&number: &i64| number.clamp(i32::MIN.into(), i32::MAX.into());
    let constant =
        rw.const_ints(value).zip(rw.ty(value).static_shape()).and_then(|(numbers, shape)| {
            tfmill_ir::Tensor::from_vec(&shape, numbers.iter().map(clamp).collect())
                .cast(DType::I32)
                .ok()
        });
    match constant {
        Some(constant) => rw.constant_in("tfl", constant),
        None => rw.emit_as(rw.ty(value).with_element(Type::I32), tfl::Cast { input: value }),
    }
}

/// A scalar constant with the elements of `like`.
fn scalar(rw: &mut Rewriter, like: Value, number: f64) -> Option<Value> {
    let tensor =
        tfmill_ir::Tensor::splat(rw.ty(like).dtype()?, &[], tfmill_ir::Scalar::Float(number));
    Some(rw.constant_in("tfl", tensor.ok()?))
}

/// An arithmetic builtin without a fused activation.
fn plain(name: &'static str, lhs: Value, rhs: Value) -> OpState {
    OpState::of(name, &[lhs, rhs]).attr(ACTIVATION, tfmill_tfl::Activation::None)
}

/// Why the builtin that stands for `op`, if there is one, cannot run it.
pub(crate) fn obstacle(ir: &mut Ir, op: Op) -> Option<String> {
    let first_new = ir.op_capacity();
    let mut obstacle = None;
    let name = ir.name(op);
    let applicable = RULES
        .iter()
        .copied()
        .flatten()
        .filter(|rule| rule.roots.is_empty() || rule.roots.contains(&name));
    for rule in applicable {
        (rule.apply)(&mut Rewriter::before(ir, op), op);
        while let Some(trial) = ir.previous(op).filter(|trial| trial.index() >= first_new) {
            obstacle = obstacle.or(check_runtime(ir, trial).err());
            ir.erase(trial);
        }
    }
    obstacle.map(|fault| fault.message)
}
