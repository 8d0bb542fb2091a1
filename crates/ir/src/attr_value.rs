//! Conversions between attributes and plain Rust values.

use crate::{Attr, Attrs, Bytes, Real, Tensor, Type};

/// A Rust value that can be read from an attribute.
pub trait FromAttr: Sized {
    fn from_attr(attr: &Attr) -> Option<Self>;
}

macro_rules! conversions {
    ($($rust:ty: |$value:ident| $write:expr, $pattern:pat => $read:expr;)*) => {$(
        impl From<$rust> for Attr {
            fn from($value: $rust) -> Attr {
                $write
            }
        }
        impl FromAttr for $rust {
            fn from_attr(attr: &Attr) -> Option<$rust> {
                match attr {
                    $pattern => $read,
                    _ => None,
                }
            }
        }
    )*};
}

conversions! {
    bool: |v| Attr::Bool(v), Attr::Bool(v) => Some(*v);
    i32: |v| Attr::Int(v.into(), Type::I32), Attr::Int(v, _) => i32::try_from(*v).ok();
    i64: |v| Attr::Int(v, Type::I64), Attr::Int(v, _) => Some(*v);
    usize: |v| Attr::Int(v as i64, Type::I64), Attr::Int(v, _) => usize::try_from(*v).ok();
    f32: |v| Attr::Float(Real(v.into()), Type::F32), Attr::Float(v, _) => Some(v.0 as f32);
    f64: |v| Attr::Float(Real(v), Type::F64), Attr::Float(v, _) => Some(v.0);
    String: |v| Attr::Str(v.into()), Attr::Str(v) => Some(String::from_utf8_lossy(v).into());
    Bytes: |v| Attr::Str(v), Attr::Str(v) => Some(v.clone());
    Type: |v| Attr::Type(v), Attr::Type(v) => Some(*v);
    Tensor: |v| Attr::Dense(Type::of(&v), v), Attr::Dense(_, v) => Some(v.clone());
    Attrs: |v| Attr::Dict(v.into()), Attr::Dict(v) => Some(Attrs::clone(v));
}

impl From<&str> for Attr {
    fn from(text: &str) -> Attr {
        Attr::Str(Bytes::copy_from_slice(text.as_bytes()))
    }
}

impl FromAttr for Attr {
    fn from_attr(attr: &Attr) -> Option<Attr> {
        Some(attr.clone())
    }
}

impl<T: Into<Attr>> From<Vec<T>> for Attr {
    fn from(items: Vec<T>) -> Attr {
        Attr::Array(items.into_iter().map(Into::into).collect())
    }
}

impl<T: FromAttr> FromAttr for Vec<T> {
    fn from_attr(attr: &Attr) -> Option<Vec<T>> {
        attr.as_array()?.iter().map(T::from_attr).collect()
    }
}

/// An enum that attributes spell as one of a few strings. Declare one with [`crate::keywords`].
pub trait Keyword: Copy + 'static {
    /// Every variant, in the order of declaration.
    const ALL: &'static [Self];

    fn keyword(self) -> &'static str;

    fn parse(text: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|variant| variant.keyword() == text)
    }
}

/// Declares enums that are stored as string attributes: `pub enum Padding { Same = "SAME" }`.
#[macro_export]
macro_rules! keywords {
    ($($(#[$doc:meta])* $vis:vis enum $name:ident { $($variant:ident = $text:literal),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $vis enum $name { $($variant),* }

        impl $crate::Keyword for $name {
            const ALL: &'static [Self] = &[$(Self::$variant),*];
            fn keyword(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }
        }
        impl $crate::FromAttr for $name {
            fn from_attr(attr: &$crate::Attr) -> Option<Self> {
                $crate::Keyword::parse(attr.as_str()?)
            }
        }
        impl From<$name> for $crate::Attr {
            fn from(value: $name) -> Self {
                Self::Str($crate::Keyword::keyword(value).into())
            }
        }
    )*};
}
