//! The vocabulary in which a target states what it takes.

use tfmill_ir::{Ir, Name, Op, Traits, Type, Value, View};
use tfmill_tfl::element::{Elements, F32, QI8, classify, describe, is_in};
use tfmill_tfl::inspect::{is_linear, is_stored};
use tfmill_tfl::{ControlNode, Dequantize, Layer, Property, data, required_version};

/// The names of these views of `tfl` ops.
macro_rules! ops {
    ($($view:ident)*) => { &[$(<tfmill_tfl::$view as tfmill_ir::View>::NAME),*] };
}
pub(crate) use ops;

/// What is yet to happen to the floats of a module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Floats {
    Stay,
    /// They count as the signed bytes that they will become.
    ToBeQuantized,
}

pub struct Target {
    /// As `--target` spells it.
    pub name: &'static str,
    pub title: &'static str,
    /// Whether what it lacks runs on the CPU instead.
    pub falls_back: bool,
    pub(crate) kernels: &'static [Kernel],
    /// What holds for every op.
    pub(crate) limits: &'static [Limit],
    /// Whether an op that it has is better written in another way.
    pub(crate) avoids: fn(&Ir, Op, Floats) -> bool,
}

pub struct Kernel {
    pub ops: &'static [Name],
    /// The elements of the operand that holds the data.
    takes: Elements,
    pub limits: &'static [Limit],
}

pub const fn kernel(ops: &'static [Name], takes: Elements, limits: &'static [Limit]) -> Kernel {
    Kernel { ops, takes, limits }
}

/// Operands are named as in the view. One that is omitted passes.
pub enum Limit {
    /// Of every operand and result.
    MaxRank(usize),
    /// Of the data.
    MinRank(usize),
    Constant(Name),
    Operand(Name, Elements),
    Gives(Elements),
    MaxVersion(i32),
    /// A test, and what completes "the target ..." for an op that fails it.
    Holds(fn(&Ir, Op) -> bool, &'static str),
}

pub const FIXED_SIZES: Limit = Limit::Holds(
    |ir, op| tensors(ir, op).all(|ty| ty.is_static() || ty.element().dialect_name().is_some()),
    "takes no size that is only known as the model runs",
);

pub const NO_ACTIVATION: Limit = Limit::Holds(is_linear, "cannot fuse an activation into it");

impl Target {
    /// Why the target cannot run `op`, as the end of a sentence that starts with its title.
    pub(crate) fn obstacle(&self, ir: &Ir, op: Op, floats: Floats) -> Option<String> {
        let Some(kernel) = self.kernel(ir.name(op)) else { return Some("lacks it".into()) };
        let is_to_be_quantized = floats == Floats::ToBeQuantized;
        let widened = |set| if is_to_be_quantized && set & QI8 != 0 { set | F32 } else { set };
        let data = data(ir, op).map(|value| ir.ty(value));
        if let Some(ty) = data.filter(|&ty| !is_in(ty, widened(kernel.takes))) {
            let (found, taken) = (describe(classify(ty)), describe(kernel.takes));
            return Some(format!("has it only for {taken}, not for {found}"));
        }
        self.limits.iter().chain(kernel.limits).find_map(|limit| limit.breach(ir, op))
    }

    /// Whether it has the op for any types at all.
    pub fn has(&self, name: Name) -> bool {
        self.kernel(name).is_some()
    }

    fn kernel(&self, name: Name) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.ops.contains(&name))
    }
}

impl Limit {
    fn breach(&self, ir: &Ir, op: Op) -> Option<String> {
        let operand = |name| {
            let index = ir.def(op).operands.iter().position(|port| port.name == name)?;
            Some((index, ir.operand(op, index).filter(|&value| ir.ty(value).is_tensor())?))
        };
        match *self {
            Limit::MaxRank(most) => (tensors(ir, op).any(|ty| ty.rank() > Some(most)))
                .then(|| format!("has it for at most {most} axes")),
            Limit::MinRank(fewest) => (ir.rank(data(ir, op)?)? < fewest)
                .then(|| format!("has it for at least {fewest} axes")),
            Limit::Constant(name) => {
                let (index, value) = operand(name)?;
                (!is_constant(ir, value))
                    .then(|| format!("needs a constant as its operand {index}"))
            }
            Limit::Operand(name, set) => {
                let (index, value) = operand(name)?;
                (!is_in(ir.ty(value), set))
                    .then(|| format!("takes only {} as its operand {index}", describe(set)))
            }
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

/// The weights of a layer.
pub fn weights(ir: &Ir, op: Op) -> Option<Value> {
    ir.operand(op, Layer::of(ir, op)?.weights)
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
        && !Property::Stored.holds(ir, op)
        && !matches!(ir.name(op), ControlNode::NAME | "func.call")
}

/// Also weights that are stored narrow, and widened by an op.
pub fn is_constant(ir: &Ir, value: Value) -> bool {
    let widened = ir.def_as(value).map(|Dequantize { input }| input);
    is_stored(ir, widened.unwrap_or(value))
}
