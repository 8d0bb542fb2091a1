//! Where an op's attributes lie in the options table of its builtin operator.

use tfmill_ir::{Attr, FromAttr, Keyword, Name, Type};

use crate::{Activation, LstmKernel, MirrorMode, Padding, WeightsFormat};

/// An attribute that a file stores.
pub struct Slot {
    pub index: u16,
    pub attr: Name,
    pub encoding: Encoding,
    /// What the attribute is when it is absent.
    pub default: fn() -> Option<Attr>,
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
