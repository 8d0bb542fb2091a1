//! The vocabulary in which a target states what it takes.

use tfmill_ir::{Ir, Op, Traits, Type, Value};
use tfmill_tfl::element::{Elements, F32, QI8, classify, describe, is_in};
use tfmill_tfl::required_version;

pub struct Target {
    /// As `--target` spells it.
    pub name: &'static str,
    pub title: &'static str,
    /// Whether what it lacks runs on the CPU instead.
    pub falls_back: bool,
    pub(crate) kernels: &'static [Kernel],
    /// What holds for every op.
    pub(crate) limits: &'static [Limit],
    /// Whether an op that it has is better written in another way. The flag tells that floats are
    /// yet to be quantized.
    pub(crate) avoids: fn(&Ir, Op, bool) -> bool,
}

pub struct Kernel {
    /// Names without the dialect's, between spaces.
    ops: &'static str,
    /// The elements of the operand that holds the data.
    takes: Elements,
    limits: &'static [Limit],
}

pub const fn kernel(ops: &'static str, takes: Elements, limits: &'static [Limit]) -> Kernel {
    Kernel { ops, takes, limits }
}

/// Operands are named by position. One that is omitted passes.
pub enum Limit {
    /// Of every operand and result.
    MaxRank(usize),
    /// Of the data.
    MinRank(usize),
    Constant(usize),
    Operand(usize, Elements),
    Gives(Elements),
    MaxVersion(i32),
    /// A test, and what completes "the target ..." for an op that fails it.
    Holds(fn(&Ir, Op) -> bool, &'static str),
}

pub const FIXED_SIZES: Limit = Limit::Holds(
    |ir, op| tensors(ir, op).all(|ty| ty.is_static() || ty.element().dialect_name().is_some()),
    "takes no size that is only known as the model runs",
);

pub const NO_ACTIVATION: Limit = Limit::Holds(
    |ir, op| ir.str_attr(op, "fused_activation_function").is_none_or(|it| it == "NONE"),
    "cannot fuse an activation into it",
);

impl Target {
    /// Why the target cannot run `op`, as the end of a sentence that starts with its title.
    /// With `is_to_be_quantized`, floats count as the signed bytes that they will become.
    pub(crate) fn obstacle(&self, ir: &Ir, op: Op, is_to_be_quantized: bool) -> Option<String> {
        let Some(kernel) = self.kernel(ir.name(op)) else { return Some("lacks it".into()) };
        let widened = |set| if is_to_be_quantized && set & QI8 != 0 { set | F32 } else { set };
        let data = data(ir, op).map(|value| ir.ty(value));
        if let Some(ty) = data.filter(|&ty| !is_in(ty, widened(kernel.takes))) {
            let (found, taken) = (describe(classify(ty)), describe(kernel.takes));
            return Some(format!("has it only for {taken}, not for {found}"));
        }
        self.limits.iter().chain(kernel.limits).find_map(|limit| limit.breach(ir, op))
    }

    /// Whether it has a kernel for the op of this name, for any types at all.
    pub fn has(&self, name: &str) -> bool {
        self.kernel(name).is_some()
    }

    pub(crate) fn kernel(&self, name: &str) -> Option<&Kernel> {
        let (_, name) = name.split_once('.')?;
        self.kernels.iter().find(|it| it.ops.split(' ').any(|own| own.eq_ignore_ascii_case(name)))
    }
}

impl Limit {
    fn breach(&self, ir: &Ir, op: Op) -> Option<String> {
        let operand = |index| ir.operand(op, index).filter(|&value| ir.ty(value).is_tensor());
        match *self {
            Limit::MaxRank(most) => (tensors(ir, op).any(|ty| ty.rank() > Some(most)))
                .then(|| format!("has it for at most {most} axes")),
            Limit::MinRank(fewest) => (ir.rank(data(ir, op)?)? < fewest)
                .then(|| format!("has it for at least {fewest} axes")),
            Limit::Constant(index) => (!is_constant(ir, operand(index)?))
                .then(|| format!("needs a constant as its operand {index}")),
            Limit::Operand(index, set) => (!is_in(ir.ty(operand(index)?), set))
                .then(|| format!("takes only {} as its operand {index}", describe(set))),
            Limit::Gives(set) => (!is_in(ir.result_type(op)?, set))
                .then(|| format!("has it only with a result of {}", describe(set))),
            Limit::MaxVersion(newest) => {
                let (version, _) = required_version(ir, op)?;
                (version > newest).then(|| format!("has it up to version {newest}, not {version}"))
            }
            Limit::Holds(test, why) => (!test(ir, op)).then(|| why.into()),
        }
    }
}

/// The operand whose elements select the kernel.
pub fn data(ir: &Ir, op: Op) -> Option<Value> {
    let position = match ir.name(op) {
        "tfl.split" | "tfl.select" | "tfl.select_v2" | "tfl.fill" => 1,
        "tfl.embedding_lookup" | "tfl.assign_variable" => 1,
        "tfl.transpose_conv" | "tfl.one_hot" => 2,
        _ => 0,
    };
    ir.operand(op, position)
}

pub fn tensors(ir: &Ir, op: Op) -> impl Iterator<Item = Type> {
    let values = ir.operands(op).iter().chain(ir.results(op));
    values.map(|&value| ir.ty(value)).filter(|ty| ty.is_tensor())
}

/// Whether a file holds the op as an operator.
pub fn is_operator(ir: &Ir, op: Op) -> bool {
    let is_structure = ir.has(op, Traits::CONSTANT.and(Traits::TERMINATOR).and(Traits::FUNCTION));
    !is_structure
        && ir.parent(op).is_some_and(|parent| parent != ir.module())
        && !ir.name(op).starts_with("tfl.pseudo_")
        && !matches!(ir.name(op), "tfl.control_node" | "func.call")
}

/// Also weights that are stored narrow, and widened by an op.
pub fn is_constant(ir: &Ir, value: Value) -> bool {
    let widened = ir.defined_by(value, "tfl.dequantize").and_then(|op| ir.operand(op, 0));
    is_stored(ir, widened.unwrap_or(value))
}

/// Whether the file holds the value's elements.
pub fn is_stored(ir: &Ir, value: Value) -> bool {
    ir.constant_attr(value).is_some()
        || ir.defining_op(value).is_some_and(|op| ir.name(op).starts_with("tfl.pseudo_"))
}
