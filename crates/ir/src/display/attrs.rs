//! The syntax of attributes.

use super::types::write_shape;
use super::{Float, separated};
use crate::{Attr, Attrs, DType, FloatKind, Scalar, Tensor, Type, TypeKind};
use std::fmt::{Display, Formatter, Result, Write};

/// Larger constants are printed as hex.
const MOST_SPELLED_ELEMENTS: usize = 100;

/// Bytes as a string literal.
pub struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_char('"')?;
        for &byte in self.0 {
            match byte {
                b'\\' => f.write_str("\\\\")?,
                b' '..=b'~' if byte != b'"' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:02X}")?,
            }
        }
        f.write_char('"')
    }
}

/// A name, in quotes only if it is no identifier.
pub struct Bare<'a>(pub &'a str);

impl Display for Bare<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let plain = self.0.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && self.0.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$.".contains(&byte));
        if plain { f.write_str(self.0) } else { Quoted(self.0.as_bytes()).fmt(f) }
    }
}

/// A precision, as in `{:.16}`, leaves out the contents of constants with more elements than that.
impl Display for Attr {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Attr::Unit => f.write_str("unit"),
            Attr::Bool(value) => write!(f, "{value}"),
            Attr::Int(_, ty) | Attr::Float(_, ty) => {
                write_untyped(f, self)?;
                write!(f, " : {ty}")
            }
            Attr::Str(bytes) => Quoted(bytes).fmt(f),
            Attr::Type(ty) => write!(f, "{ty}"),
            Attr::Array(items) => {
                f.write_char('[')?;
                separated(f, items.iter(), |f, item| {
                    if has_default_type(item) { write_untyped(f, item) } else { item.fmt(f) }
                })?;
                f.write_char(']')
            }
            Attr::DenseArray(ty, items) => {
                write!(f, "array<{ty}{}", if items.is_empty() { "" } else { ": " })?;
                separated(f, items.iter(), write_untyped)?;
                f.write_char('>')
            }
            Attr::Dict(attrs) => attrs.fmt(f),
            Attr::Symbol(name) => write!(f, "@{}", Bare(name)),
            Attr::SymbolPath(path) => path.iter().enumerate().try_for_each(|(index, name)| {
                write!(f, "{}@{}", if index == 0 { "" } else { "::" }, Bare(name))
            }),
            Attr::Dense(ty, tensor) if f.precision().is_some_and(|most| tensor.len() > most) => {
                write!(f, "dense_resource<__elided__> : {ty}")
            }
            Attr::Dense(ty, tensor) => {
                f.write_str("dense<")?;
                write_elements(f, tensor)?;
                write!(f, "> : {ty}")
            }
            Attr::Shape(shape) => {
                write!(
                    f,
                    "#tf_type.shape<{}>",
                    std::fmt::from_fn(|f| write_shape(f, shape.as_deref()))
                )
            }
            Attr::Func("", attrs) => write!(f, "#tf_type.func<\"\", {attrs}>"),
            Attr::Func(name, attrs) => write!(f, "#tf_type.func<@{}, {attrs}>", Bare(name)),
            Attr::Opaque(text, None) => f.write_str(text),
            Attr::Opaque(text, Some(ty)) => write!(f, "{text} : {ty}"),
        }
    }
}

impl Display for Attrs {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_char('{')?;
        separated(f, self.iter(), |f, (name, value)| {
            write!(f, "{}", Bare(name))?;
            if matches!(value, Attr::Unit) {
                return Ok(());
            }
            f.write_str(" = ")?;
            value.fmt(f)
        })?;
        f.write_char('}')
    }
}

/// Whether the number would be read back with its type if that were left out.
fn has_default_type(attr: &Attr) -> bool {
    match attr {
        Attr::Int(_, ty) => *ty == Type::I64,
        Attr::Float(value, ty) => {
            *ty == Type::F64 && Float(value.0, FloatKind::F64).decimal().is_some()
        }
        _ => false,
    }
}

fn write_untyped(f: &mut Formatter, attr: &Attr) -> Result {
    match attr {
        Attr::Int(value, ty) if ty.is_unsigned() => write!(f, "{}", *value as u64),
        Attr::Int(value, _) => write!(f, "{value}"),
        Attr::Float(value, ty) => match ty.kind() {
            TypeKind::Float(kind) => Float(value.0, *kind).fmt(f),
            _ => Float(value.0, FloatKind::F64).fmt(f),
        },
        other => other.fmt(f),
    }
}

fn write_elements(f: &mut Formatter, tensor: &Tensor) -> Result {
    if tensor.shape().contains(&0) {
        Ok(())
    } else if let Some(scalar) = tensor.as_splat() {
        write_scalar(f, &scalar, tensor.dtype())
    } else if tensor.len() > MOST_SPELLED_ELEMENTS
        && !matches!(tensor.dtype(), DType::String | DType::Bool)
    {
        write_hex(f, &tensor.bytes())
    } else {
        write_nested(f, tensor)
    }
}

fn write_nested(f: &mut Formatter, tensor: &Tensor) -> Result {
    // A bracket opens or closes wherever a whole number of sub-tensors has been written.
    let spans = tensor.shape().iter().rev().scan(1, |span, size| {
        *span *= size;
        Some(*span)
    });
    let spans: Vec<usize> = spans.collect();
    let brackets = |index: usize| spans.iter().filter(|&&span| index.is_multiple_of(span)).count();
    separated(f, 0..tensor.len(), |f, index| {
        f.write_str(&"[".repeat(brackets(index)))?;
        write_scalar(f, &tensor.get(index), tensor.dtype())?;
        f.write_str(&"]".repeat(brackets(index + 1)))
    })
}

fn write_hex(f: &mut Formatter, bytes: &[u8]) -> Result {
    const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
    f.write_str("\"0x")?;
    for chunk in bytes.chunks(4096) {
        let nibbles = chunk.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        f.write_str(
            &nibbles.map(|nibble| char::from(DIGITS[usize::from(nibble)])).collect::<String>(),
        )?;
    }
    f.write_char('"')
}

fn write_scalar(f: &mut Formatter, scalar: &Scalar, dtype: DType) -> Result {
    let kind = match dtype {
        DType::F16 => FloatKind::F16,
        DType::BF16 => FloatKind::BF16,
        DType::F32 | DType::C64 => FloatKind::F32,
        _ => FloatKind::F64,
    };
    match scalar {
        Scalar::Bool(value) => write!(f, "{value}"),
        Scalar::Int(value) => write!(f, "{value}"),
        Scalar::UInt(value) => write!(f, "{value}"),
        Scalar::Float(value) => Float(*value, kind).fmt(f),
        Scalar::Complex(re, im) => write!(f, "({},{})", Float(*re, kind), Float(*im, kind)),
        Scalar::String(bytes) => Quoted(bytes).fmt(f),
    }
}
