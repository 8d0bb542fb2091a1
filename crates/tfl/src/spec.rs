//! What LiteRT knows of an op, and the macro that declares it beside the op's view.

use std::collections::HashMap;
use std::sync::LazyLock;

use tfmill_ir::{Ir, Name, Op, OpDef, Value};

use crate::constraint::Constraint;
use crate::cost::Cost;
use crate::element::Elements;
use crate::options::{Implied, Slot};
use crate::version::{Since, Version};
use crate::weights::{IntegerWeights, Layer};
use crate::{Axes, IntegerLimit, Named, Property, Role};

/// The interface of every op in the dialect.
#[derive(Clone, Copy)]
pub struct Spec {
    /// The builtin operator's number, and the first runtime that had it. `None` for the ops that
    /// a file holds in another way.
    pub builtin: Option<(i32, &'static str)>,
    /// The member of the schema's first union of option tables; 0 for none.
    pub options: u8,
    pub slots: &'static [Slot],
    /// An option that repeats a result's element type: the slot, then the result.
    pub type_option: Option<(u16, usize)>,
    /// An option that follows from the op's types.
    pub implied: Option<Implied>,
    /// The first entry that applies is the operator's version; without one it is 1.
    pub versions: &'static [Version],
    /// The forms that a kernel learned without a new version. Earlier ones load them, and then
    /// fail or go wrong.
    pub since: &'static [Since],
    /// The TensorFlow ops that become this one by a change of name: they have the same operands,
    /// and the same attributes but for a fused activation.
    pub from_tf: &'static [Name],
    pub family: Family,
    pub axes: Axes,
    pub is: &'static [Property],
    /// The operand whose elements select the kernel.
    pub data: usize,
    /// The bounds, for an op that does nothing but clamp its operand.
    pub clamps: Option<(f64, f64)>,
    /// The operand at whose zero the result is infinite.
    pub pole: Option<usize>,
    pub varies: Option<Varies>,
    /// `None` for an op whose arithmetic is not counted.
    pub cost: Option<Cost>,
    /// What must hold for the op to mean anything. The verifier checks it.
    pub requires: &'static [Constraint],
    /// The elements that the kernel takes, for each declared operand. Any, where the list ends.
    pub takes: &'static [Elements],
    /// The same for the results.
    pub gives: &'static [Elements],
    /// What else the kernel needs.
    pub limits: &'static [Constraint],
    pub layer: Option<Layer>,
    pub integer_weights: Option<IntegerWeights>,
    /// `None` for an op whose activations stay in float.
    pub quant: Option<Role>,
    /// What the kernels need of quantized operands, beyond what follows from the role.
    pub integer_limits: &'static [IntegerLimit],
    /// The operands that the kernel overwrites, to carry state from one invocation to the next.
    pub state: &'static [usize],
}

/// The range of the operand beyond which the result stays the same, to within `exp(-faint)`.
pub type Varies = fn(faint: f32) -> (f32, f32);

/// Groups of ops that rules treat alike.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Other,
    /// Computes each element of its result from the same element of its broadcast operands.
    Elementwise,
    /// Combines the elements of operand 0 along the axes in operand 1, and has `keep_dims`.
    Reduction,
    /// Gives the elements of operand 0 in the same order, under another shape.
    Reshape,
}

macro_rules! setters {
    ($($field:ident: $ty:ty $(=> $wrap:ident)?),*) => {$(
        pub(crate) const fn $field(mut self, $field: $ty) -> Self {
            self.$field = $($wrap)?($field);
            self
        }
    )*};
}

#[expect(clippy::wrong_self_convention, reason = "each setter has the name of its field")]
impl Spec {
    pub(crate) const fn new(slots: &'static [Slot]) -> Self {
        Self {
            builtin: None,
            options: 0,
            slots,
            type_option: None,
            implied: None,
            versions: &[],
            since: &[],
            from_tf: &[],
            family: Family::Other,
            axes: Axes::Fixed,
            is: &[],
            data: 0,
            clamps: None,
            pole: None,
            varies: None,
            cost: None,
            requires: &[],
            takes: &[],
            gives: &[],
            limits: &[],
            layer: None,
            integer_weights: None,
            quant: None,
            integer_limits: &[],
            state: &[],
        }
    }

    setters!(builtin: (i32, &'static str) => Some, type_option: (u16, usize) => Some);
    setters!(options: u8, versions: &'static [Version], axes: Axes, state: &'static [usize]);
    setters!(requires: &'static [Constraint], limits: &'static [Constraint]);
    setters!(implied: Implied => Some, quant: Role => Some, integer_limits: &'static [IntegerLimit]);
    setters!(integer_weights: IntegerWeights => Some, cost: Cost => Some);
    setters!(from_tf: &'static [Name], is: &'static [Property], data: usize);
    setters!(clamps: (f64, f64) => Some, pole: usize => Some, varies: Varies => Some);
    setters!(since: &'static [Since]);
    setters!(takes: &'static [Elements], gives: &'static [Elements]);

    pub(crate) const fn family(mut self, family: Family) -> Self {
        self.family = family;
        match family {
            Family::Elementwise => self.axes(Axes::Alike),
            Family::Reduction => self.axes(Axes::Drops(Named::ByOperand(1))),
            Family::Reshape | Family::Other => self,
        }
    }

    pub(crate) const fn layer(mut self, layer: Layer) -> Self {
        self.layer = Some(layer);
        self.data(layer.input).cost(Cost::Layer(layer))
    }

    /// A layer with kernels for integer weights, on float activations and on integer ones.
    pub(crate) const fn quantized_layer(self, layer: Layer) -> Self {
        assert!(layer.weights == 1);
        let weights = IntegerWeights { axis: Some(layer.axis), ..IntegerWeights::hybrid(&[1]) };
        self.layer(layer).quant(Role::Layer(layer)).integer_weights(weights)
    }

    pub fn of(ir: &Ir, op: Op) -> Option<&'static Spec> {
        ir.def(op).interface()
    }
}

pub fn family(ir: &Ir, op: Op) -> Family {
    Spec::of(ir, op).map_or(Family::Other, |spec| spec.family)
}

/// The operand whose elements select the kernel.
pub fn data(ir: &Ir, op: Op) -> Option<Value> {
    ir.operand(op, Spec::of(ir, op).map_or(0, |spec| spec.data))
}

/// Every op of the dialect.
pub fn specs() -> impl Iterator<Item = (&'static OpDef, &'static Spec)> {
    let defs = crate::DIALECT.ops.iter().flat_map(|list| *list);
    defs.filter_map(|def| Some((*def, def.interface::<Spec>()?)))
}

/// The ops that a builtin operator stands for. Only LSTM has more than one.
pub fn builtins(code: i32) -> impl Iterator<Item = (&'static OpDef, &'static Spec)> {
    specs().filter(move |(_, spec)| spec.builtin.is_some_and(|(own, _)| own == code))
}

/// The op that lists this one of TensorFlow's in [`Spec::from_tf`].
pub fn from_tf(name: &str) -> Option<&'static OpDef> {
    static BY_NAME: LazyLock<HashMap<Name, &OpDef>> = LazyLock::new(|| {
        specs().flat_map(|(def, spec)| spec.from_tf.iter().map(move |&name| (name, def))).collect()
    });
    BY_NAME.get(name).copied()
}

/// [`tfmill_ir::op`] for this dialect. `=> n` after an attribute names its slot in the options
/// table. The first list sets fields of the `OpDef`, the second those of the [`Spec`], and an
/// optional third holds further interfaces.
macro_rules! tfl_ops {
    (@default) => { None };
    (@default $ty:ty, $default:expr) => { Some(<$ty>::into($default)) };
    (@slots [$($done:tt)*]) => { &[$($done)*] };
    (@slots [$($done:tt)*] [$attr:ident, $ty:ty, [$($default:expr)?], ] $($rest:tt)*) => {
        tfl_ops!(@slots [$($done)*] $($rest)*)
    };
    (@slots [$($done:tt)*] [$attr:ident, $ty:ty, [$($default:expr)?], $slot:literal] $($rest:tt)*) => {
        tfl_ops!(@slots [$($done)* $crate::options::Slot {
            index: $slot,
            attr: stringify!($attr),
            encoding: <$ty as $crate::options::Stored>::ENCODING,
            default: || tfl_ops!(@default $($ty, $default)?),
        },] $($rest)*)
    };
    ($(
        $(#[$doc:meta])*
        $name:literal $view:ident $operands:tt -> $results:tt
        { $($attr:ident: $ty:ty $(= $default:expr)? $(=> $slot:literal)?),* $(,)? }
        [$($hook:ident: $value:expr),* $(,)?]
        [$($field:ident: $setting:expr),* $(,)?]
        $([$($interface:expr),*])?;
    )*) => {
        tfmill_ir::op! {
            OPS in $crate::DIALECT;
            $(
                $(#[$doc])*
                $name $view $operands -> $results { $($attr: $ty $(= $default)?),* }
                $($hook: $value,)*
                verify: $crate::constraint::verify,
                interfaces: &[
                    &$crate::Spec::new(tfl_ops!(@slots [] $([$attr, $ty, [$($default)?], $($slot)?])*))
                        $(.$field($setting))*,
                    $($(&$interface),*)?
                ];
            )*
        }
    };
}
pub(crate) use tfl_ops;
