//! Encoding attributes, types and locations.

use super::buffer::{Buffer, Numbered};
use crate::encoding::{OPEN_SIZE, SCALARS, attr, builtin, token, ty};
use crate::vhlo::enum_codes;
use std::rc::Rc;
use tfmill_ir::{
    Attr, Attrs, DType, QuantParams, QuantType, Result, Signedness, Tensor, Type, TypeKind, bail,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dialect {
    Builtin,
    Vhlo,
}

/// Each method returns the index of what it is given.
#[derive(Default)]
pub struct Entries {
    strings: Numbered<Vec<u8>>,
    attrs: Numbered<(Dialect, Rc<Buffer>)>,
    types: Numbered<(Dialect, Rc<Buffer>)>,
}

impl Entries {
    pub fn string(&mut self, text: &[u8]) -> u64 {
        self.strings.number(text.to_vec())
    }

    fn coded(&mut self, dialect: Dialect, numbers: &[u64]) -> u64 {
        let mut out = Buffer::default();
        numbers.iter().fold(&mut out, |out, &number| out.varint(number));
        self.attrs.number((dialect, out.into()))
    }

    fn builtin_string(&mut self, text: &str) -> u64 {
        let text = self.string(text.as_bytes());
        self.coded(Dialect::Builtin, &[builtin::STRING, text])
    }

    pub fn loc(&mut self, name: Option<&str>) -> u64 {
        let unknown = self.coded(Dialect::Builtin, &[builtin::UNKNOWN_LOC]);
        let Some(name) = name.map(|name| self.builtin_string(name)) else { return unknown };
        self.coded(Dialect::Builtin, &[builtin::NAME_LOC, name, unknown])
    }

    /// The attributes of an op.
    pub fn dict(&mut self, attrs: &Attrs) -> Result<u64> {
        let mut numbers = vec![builtin::DICT, attrs.len() as u64];
        for (name, value) in attrs.iter() {
            numbers.push(self.builtin_string(name));
            numbers.push(match (name, value) {
                ("api_version", &Attr::Int(version, _)) => {
                    self.coded(Dialect::Vhlo, &[attr::API_VERSION, version as u64])
                }
                _ => self.attr(value)?,
            });
        }
        Ok(self.coded(Dialect::Builtin, &numbers))
    }

    /// The attributes of the module. It is no VHLO op, so readers take them as they stand, and
    /// TensorFlow refuses a flag that is not a builtin one.
    pub fn module_dict(&mut self, attrs: &Attrs) -> Result<u64> {
        let mut numbers = vec![builtin::DICT, attrs.len() as u64];
        for (name, value) in attrs.iter() {
            numbers.push(self.builtin_string(name));
            numbers.push(match *value {
                Attr::Bool(flag) => self.builtin_int(1, flag.into()),
                Attr::Int(number, ty) if ty == Type::I32 => {
                    self.builtin_int(32, (number as u32).into())
                }
                Attr::Int(number, ty) if ty == Type::I64 => self.builtin_int(64, number),
                _ => self.attr(value)?,
            });
        }
        Ok(self.coded(Dialect::Builtin, &numbers))
    }

    fn builtin_int(&mut self, width: u64, bits: i64) -> u64 {
        const INTEGER_TYPE: u64 = 0;
        let [mut ty, mut out]: [Buffer; 2] = Default::default();
        // The two low bits are the signedness, which is none.
        ty.varint(INTEGER_TYPE).varint(width << 2);
        out.varint(builtin::INT).varint(self.types.number((Dialect::Builtin, ty.into())));
        if width <= 8 {
            out.bytes(&[bits as u8])
        } else {
            out.signed(bits)
        };
        self.attrs.number((Dialect::Builtin, out.into()))
    }

    fn attr(&mut self, value: &Attr) -> Result<u64> {
        let mut out = Buffer::default();
        match value {
            Attr::Array(items) => {
                let items = items.iter().map(|item| self.attr(item)).collect::<Result<Vec<_>>>()?;
                out.varint(attr::ARRAY).list(&items)
            }
            Attr::Bool(flag) => out.varint(attr::BOOL).varint((*flag).into()),
            Attr::Dict(attrs) => {
                out.varint(attr::DICT).varint(attrs.len() as u64);
                for (name, value) in attrs.iter() {
                    out.varint(self.attr(&name.into())?).varint(self.attr(value)?);
                }
                &mut out
            }
            Attr::Float(number, ty) if let TypeKind::Float(kind) = ty.kind() => {
                out.varint(attr::FLOAT).varint(self.ty(*ty)?).signed(kind.to_bits(number.0) as i64)
            }
            Attr::Int(number, ty) => {
                out.varint(attr::INT).varint(self.ty(*ty)?);
                match *ty.kind() {
                    TypeKind::Int(..=8, _) => out.bytes(&[*number as u8]),
                    TypeKind::Int(width @ ..64, _) => out.signed(number & ((1 << width) - 1)),
                    _ => out.signed(*number),
                }
            }
            Attr::Str(text) => out.varint(attr::STRING).varint(self.string(text)),
            Attr::Symbol(name) => out.varint(attr::STRING).varint(self.string(name.as_bytes())),
            Attr::Dense(ty, tensor) => {
                out.varint(attr::TENSOR).varint(self.ty(*ty)?).blob(&data(tensor))
            }
            Attr::Type(ty) => out.varint(attr::TYPE).varint(self.ty(*ty)?),
            _ => match enum_codes(value) {
                Some((code, value)) => out.varint(code).varint(value),
                None => bail!("has the attribute {value}, which a StableHLO artifact cannot hold"),
            },
        };
        Ok(self.attrs.number((Dialect::Vhlo, out.into())))
    }

    fn types(&mut self, types: &[Type]) -> Result<Vec<u64>> {
        types.iter().map(|&ty| self.ty(ty)).collect()
    }

    pub fn ty(&mut self, value: Type) -> Result<u64> {
        let mut out = Buffer::default();
        match value.kind() {
            TypeKind::Complex(part) => out.varint(ty::COMPLEX).varint(self.ty(*part)?),
            TypeKind::Function { inputs, results } => {
                out.varint(ty::FUNCTION).list(&self.types(inputs)?).list(&self.types(results)?)
            }
            TypeKind::Tensor { shape: Some(shape), element, encoding: None } => {
                out.varint(ty::RANKED).varint(shape.len() as u64);
                let size = |size: i64| if size < 0 { OPEN_SIZE } else { size };
                shape
                    .iter()
                    .fold(&mut out, |out, &it| out.signed(size(it)))
                    .varint(self.ty(*element)?)
            }
            TypeKind::Tensor { shape: None, element, .. } => {
                out.varint(ty::UNRANKED).varint(self.ty(*element)?)
            }
            TypeKind::Tuple(parts) => out.varint(ty::TUPLE).list(&self.types(parts)?),
            &TypeKind::Quant(QuantType {
                signed,
                bits,
                range,
                expressed: Some(expressed),
                params: QuantParams::PerTensor { scale, zero_point },
            }) => {
                let storage = self.ty(Type::new(TypeKind::Int(bits, Signedness::Signless)))?;
                out.varint(ty::QUANTIZED).varint(signed.into()).varint(storage);
                out.varint(self.ty(expressed)?).signed(scale.0.to_bits() as i64);
                out.signed(zero_point).signed(range.0).signed(range.1)
            }
            _ if value == token() => out.varint(ty::TOKEN),
            _ => match SCALARS.iter().find(|entry| entry.1 == value) {
                Some(entry) => out.varint(entry.0),
                None => {
                    bail!("has the type {value}, which cannot be written to a StableHLO artifact")
                }
            },
        };
        Ok(self.types.number((Dialect::Vhlo, out.into())))
    }

    /// The sections of the entries' sizes, of their data, and of the strings.
    pub fn finish(self) -> (Buffer, Buffer, Buffer) {
        let [mut sizes, mut data, mut strings]: [Buffer; 3] = Default::default();
        sizes.varint(self.attrs.items.len() as u64).varint(self.types.items.len() as u64);
        for (dialect, entry) in self.attrs.items.iter().chain(&self.types.items) {
            sizes.varint(*dialect as u64).varint(1).flagged(entry.0.len(), true);
            data.bytes(&entry.0);
        }
        let lengths = self.strings.items.iter().rev().map(|text| text.len() as u64 + 1);
        strings.list(&lengths.collect::<Vec<_>>());
        self.strings.items.iter().fold(&mut strings, |out, text| out.bytes(text).bytes(&[0]));
        (sizes, data, strings)
    }
}

/// One element stands for all that are equal, and booleans take a bit each.
fn data(tensor: &Tensor) -> Vec<u8> {
    let one = tensor.as_splat().and_then(|it| Tensor::splat(tensor.dtype(), &[], it).ok());
    match (tensor.dtype(), one) {
        (DType::Bool, Some(one)) => vec![if one.get(0).is_true() { 0xff } else { 0 }],
        (DType::Bool, None) => {
            let pack = |bits: &[u8]| bits.iter().rfold(0, |byte, bit| byte << 1 | bit);
            tensor.bytes().chunks(8).map(pack).collect()
        }
        (_, one) => one.as_ref().unwrap_or(tensor).bytes().to_vec(),
    }
}
