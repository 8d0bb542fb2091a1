//! Tensor literals.

use super::Parser;
use super::scan::{Number, decode_hex};
use tfmill_ir::{Attr, DType, Result, Scalar, Tensor, Type, TypeKind};

enum Literal {
    Bool(bool),
    Number(Number),
    Complex(Number, Number),
    String(Vec<u8>),
}

fn number_scalar(number: Number, ty: Type) -> Result<Scalar, String> {
    Ok(match number.typed(ty)? {
        Attr::Int(value, ty) if ty.is_unsigned() => Scalar::UInt(value as u64),
        Attr::Int(value, _) => Scalar::Int(value),
        Attr::Float(value, _) => Scalar::Float(value.0),
        other => Scalar::Bool(other == Attr::Bool(true)),
    })
}

impl Literal {
    fn scalar(self, element: Type) -> Result<Scalar, String> {
        match (self, element.kind()) {
            (Literal::Bool(value), _) if element == Type::BOOL => Ok(Scalar::Bool(value)),
            (Literal::Number(number), _) => number_scalar(number, element),
            (Literal::Complex(re, im), TypeKind::Complex(part)) => {
                let (re, im) = (number_scalar(re, *part)?, number_scalar(im, *part)?);
                Ok(Scalar::Complex(re.parts().0, im.parts().0))
            }
            (Literal::String(text), TypeKind::Dialect { .. }) => Ok(Scalar::String(text.into())),
            _ => Err(format!("an element is not of type {element}")),
        }
    }
}

fn from_raw(dtype: DType, shape: &[usize], bytes: Vec<u8>) -> Result<Tensor, String> {
    let tensor = if bytes.len() == dtype.size() {
        Tensor::from_bytes(dtype, &[], bytes.into())
            .and_then(|one| Tensor::splat(dtype, shape, one.get(0)))
    } else {
        Tensor::from_bytes(dtype, shape, bytes.into())
    };
    tensor.map_err(|error| error.to_string())
}

fn layout(ty: Type) -> Result<(DType, Vec<usize>), String> {
    let shape = ty.static_shape().ok_or(format!("a constant needs a static shape, unlike {ty}"))?;
    Ok((ty.dtype().ok_or(format!("there are no constants of type {ty}"))?, shape))
}

/// `written` is the shape that the brackets give; `None` stands for a splat or for no elements.
fn to_tensor(
    literals: Vec<Literal>,
    written: Option<Vec<usize>>,
    ty: Type,
) -> Result<Tensor, String> {
    let (dtype, shape) = layout(ty)?;
    if let ([Literal::String(text)], None, false) =
        (&literals[..], &written, dtype == DType::String)
    {
        let bytes = text.strip_prefix(b"0x").and_then(decode_hex);
        return from_raw(dtype, &shape, bytes.ok_or("the string is not hex data")?);
    }
    let element = Type::from_dtype(dtype);
    let scalars: Result<Vec<_>, _> =
        literals.into_iter().map(|literal| literal.scalar(element)).collect();
    let tensor = match (&scalars?[..], written) {
        ([scalar], None) => Tensor::splat(dtype, &shape, scalar.clone()),
        (_, Some(written)) if written != shape => {
            return Err(format!("the elements have the shape {written:?}, unlike {ty}"));
        }
        (scalars, _) => Tensor::from_scalars(dtype, &shape, scalars),
    };
    tensor.map_err(|error| error.to_string())
}

impl Parser<'_> {
    /// What follows the word `dense`.
    pub(super) fn dense(&mut self) -> Result<Attr> {
        let start = self.at;
        self.expect("<")?;
        let mut literals = Vec::new();
        let written = match self.peek() {
            Some(b'>') => None,
            Some(b'[') => Some(self.elements(&mut literals)?),
            _ => self.elements(&mut literals).map(|_| None)?,
        };
        self.expect(">")?;
        let ty = self.colon_type()?;
        let tensor =
            to_tensor(literals, written, ty).map_err(|message| self.error_at(start, message))?;
        Ok(Attr::Dense(ty, tensor))
    }

    /// Reads an element or a nested list of them, and returns its shape.
    fn elements(&mut self, literals: &mut Vec<Literal>) -> Result<Vec<usize>> {
        let start = self.offset();
        let literal = match self.peek() {
            Some(b'[') => {
                let rows =
                    self.nested(|parser| parser.delimited("[", "]", |row| row.elements(literals)))?;
                if rows.iter().any(|row| *row != rows[0]) {
                    return Err(self.error_at(start, "the rows of this list differ in shape"));
                }
                return Ok([rows.len()]
                    .into_iter()
                    .chain(rows.into_iter().take(1).flatten())
                    .collect());
            }
            Some(b'"') => Literal::String(self.string()?),
            Some(b'(') => match self.delimited("(", ")", Self::number)?[..] {
                [re, im] => Literal::Complex(re, im),
                _ => return Err(self.error_at(start, "a complex number has two parts")),
            },
            Some(b't') if self.eat("true") => Literal::Bool(true),
            Some(b'f') if self.eat("false") => Literal::Bool(false),
            _ => Literal::Number(self.number()?),
        };
        literals.push(literal);
        Ok(Vec::new())
    }

    /// A constant whose data is in the `{-# ... #-}` section. Without the data it stays opaque.
    pub(super) fn dense_resource(&mut self, start: usize) -> Result<Attr> {
        let body = self.at;
        self.expect("<")?;
        let name = self.name()?;
        self.at = body;
        let opaque = self.opaque_attr(start)?;
        let Some((bytes, ty)) = self.resource_blob(name).zip(opaque.ty()) else {
            return Ok(opaque);
        };
        let tensor = layout(ty).and_then(|(dtype, shape)| from_raw(dtype, &shape, bytes));
        Ok(Attr::Dense(ty, tensor.map_err(|message| self.error_at(start, message))?))
    }

    fn resource_blob(&self, name: &str) -> Option<Vec<u8>> {
        const ALIGNMENT_DIGITS: usize = 8;
        let (_, section) = std::str::from_utf8(self.rest()).ok()?.split_once("{-#")?;
        let (_, entry) = section.split_once(&format!(" {name}: \"0x"))?;
        decode_hex(entry.split('"').next()?.as_bytes().get(ALIGNMENT_DIGITS..)?)
    }
}
