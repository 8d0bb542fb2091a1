//! Where an op's attributes lie in the options table of its builtin operator.

use tfmill_ir::{Attr, FromAttr, Ir, Keyword, Name, Op, Type, require};

use crate::element::{I32, QI16, QI32, is_in};
use crate::{Activation, LstmKernel, MirrorMode, Padding, Role, WeightsFormat};

/// An attribute that a file stores.
#[derive(Clone, Copy)]
pub struct Slot {
    pub index: u16,
    pub attr: Name,
    pub encoding: Encoding,
    /// What the attribute is when it is absent.
    pub default: fn() -> Option<Attr>,
}

/// An option that we write as the op's types ask. The op has it as an attribute only if it came
/// from a file that says otherwise, and means something else by that.
#[derive(Clone, Copy)]
pub struct Implied {
    /// Its default is what a file means by leaving it out.
    pub slot: Slot,
    /// `None` to leave it out.
    pub value: fn(&Ir, Op) -> Option<Attr>,
    pub matters: fn(&Ir, Op) -> bool,
}

/// Unless told not to, 16-bit sums take another path if their scales are near powers of two.
pub const POWER_OF_TWO_PATH: Implied = Implied {
    slot: Slot {
        index: 1,
        attr: "pot_scale_int16",
        encoding: Encoding::Bool,
        default: || Some(true.into()),
    },
    value: |ir, op| gives_16_bits(ir, op).then(|| false.into()),
    matters: is_on_powers_of_two,
};

/// The width of the sums of a layer on 16 bits. Float stands for no word on it.
pub const fn bias_type(index: u16) -> Implied {
    Implied {
        slot: Slot {
            index,
            attr: "quantized_bias_type",
            encoding: Encoding::ElementType,
            default: || Some(Type::F32.into()),
        },
        value: |ir, op| accumulator_type(ir, op).map(Attr::from),
        matters: |ir, op| gives_16_bits(ir, op),
    }
}

fn gives_16_bits(ir: &Ir, op: Op) -> bool {
    ir.result_type(op).is_some_and(|ty| is_in(ty, QI16))
}

/// As the kernels see it, who allow a thousandth in the exponent.
fn is_power_of_two(scale: f64) -> bool {
    (scale.log2() - scale.log2().round()).abs() < 1e-3
}

fn is_on_powers_of_two(ir: &Ir, op: Op) -> bool {
    let scale = |ty: Type| Some(ty.quant()?.grids().first()?.0);
    let mut scales = ir.operand_types(op).into_iter().chain(ir.result_types(op)).map(scale);
    gives_16_bits(ir, op) && scales.all(|scale| scale.is_some_and(is_power_of_two))
}

/// For a sum on 16 bits whose operands and result have these scales.
pub fn takes_power_of_two_path(ir: &Ir, op: Op, scales: &[f64]) -> bool {
    ir.flag(op, POWER_OF_TWO_PATH.slot.attr) && scales.iter().copied().all(is_power_of_two)
}

/// What a layer on 16 bits must be told. A bias of 64 bits says it by itself, to older runtimes too.
pub(crate) fn accumulator_type(ir: &Ir, op: Op) -> Option<Type> {
    let layer = Role::of(ir, op)?.layer()?;
    require!(is_in(ir.ty(ir.operand(op, layer.input)?), QI16));
    match ir.operand(op, layer.bias).map(|bias| ir.ty(bias)).filter(|ty| ty.is_tensor()) {
        Some(bias) => is_in(bias, I32 | QI32).then_some(Type::I32),
        None => Some(Type::I64),
    }
}

/// Whether the file will state `quantized_bias_type`, which takes a newer kernel.
pub(crate) fn states_bias_type(ir: &Ir, op: Op) -> bool {
    let stated = ir.get(op, "quantized_bias_type").or_else(|| accumulator_type(ir, op));
    stated.is_some_and(|ty| ty != Type::F32)
}

#[derive(Clone, Copy)]
pub enum Encoding {
    Bool,
    I32,
    I64,
    F32,
    String,
    /// An array of `i64` attributes, stored as 32-bit integers.
    Ints,
    Floats,
    /// A type attribute, stored as the number of a tensor type.
    ElementType,
    Enum {
        encode: fn(&Attr) -> Option<i8>,
        decode: fn(i8) -> Option<Attr>,
    },
}

/// The Rust type of an attribute that has a slot.
pub trait Stored {
    const ENCODING: Encoding;
}

impl<T: Stored> Stored for Option<T> {
    const ENCODING: Encoding = T::ENCODING;
}

const fn enumeration<T: Keyword + FromAttr + Into<Attr> + PartialEq>() -> Encoding {
    Encoding::Enum {
        encode: |attr| {
            let value = attr.get::<T>()?;
            T::ALL.iter().position(|&variant| variant == value)?.try_into().ok()
        },
        decode: |number| Some((*T::ALL.get(usize::try_from(number).ok()?)?).into()),
    }
}

macro_rules! stored {
    ($($rust:ty => $encoding:expr,)*) => {$(
        impl Stored for $rust {
            const ENCODING: Encoding = $encoding;
        }
    )*};
}

stored! {
    bool => Encoding::Bool,
    i32 => Encoding::I32,
    i64 => Encoding::I64,
    f32 => Encoding::F32,
    String => Encoding::String,
    Vec<i64> => Encoding::Ints,
    Vec<f32> => Encoding::Floats,
    Type => Encoding::ElementType,
    Activation => enumeration::<Activation>(),
    Padding => enumeration::<Padding>(),
    WeightsFormat => enumeration::<WeightsFormat>(),
    MirrorMode => enumeration::<MirrorMode>(),
    LstmKernel => enumeration::<LstmKernel>(),
}
