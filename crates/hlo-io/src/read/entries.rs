//! Decoding attributes, types and locations.

use super::cursor::{Cursor, at, damaged};
use super::tables::{Entry, Tables};
use crate::encoding::{ENUMS, OPEN_SIZE, SCALARS, attr, builtin, token, ty};
use tfmill_ir::display::List;
use tfmill_ir::{
    Attr, Attrs, Bytes, DType, DYNAMIC, FloatKind, Loc, QuantParams, QuantType, Real, Result,
    Signedness, Tensor, Type, TypeKind, bail, ensure, intern,
};

const DEEPEST: usize = 32;

/// Reads entries that are nested `depth` deep.
#[derive(Clone, Copy)]
pub struct Decoder<'a> {
    tables: &'a Tables,
    depth: usize,
}

impl<'a> Decoder<'a> {
    pub fn new(tables: &'a Tables) -> Decoder<'a> {
        Decoder { tables, depth: 0 }
    }

    fn open(self, entries: &'a [Entry], index: u64) -> Result<(Decoder<'a>, &'a Entry, Cursor)> {
        let budget = self.tables.budget.get().checked_sub(1).filter(|_| self.depth < DEEPEST);
        self.tables.budget.set(budget.ok_or_else(damaged)?);
        let entry = at(entries, index)?;
        Ok((Decoder { depth: self.depth + 1, ..self }, entry, Cursor::new(entry.data.clone())))
    }

    /// The attribute whose index comes next.
    pub fn attr(self, cursor: &mut Cursor) -> Result<Attr> {
        self.attr_at(cursor.varint()?)
    }

    pub fn attr_at(self, index: u64) -> Result<Attr> {
        let (inner, entry, mut cursor) = self.open(&self.tables.attrs, index)?;
        match (entry.dialect, entry.is_encoded) {
            (_, false) => tfmill_text::parse_attr(&cursor.text()?),
            ("vhlo", _) => inner.vhlo_attr(&mut cursor),
            ("builtin", _) => inner.builtin_attr(&mut cursor),
            (dialect, _) => bail!("attributes of the dialect '{dialect}' are not supported"),
        }
    }

    fn builtin_attr(self, cursor: &mut Cursor) -> Result<Attr> {
        match cursor.varint()? {
            builtin::ARRAY => Ok(cursor.list(|cursor| self.attr(cursor))?.into()),
            builtin::DICT => self.dict(cursor),
            builtin::STRING => self.string(cursor),
            builtin::UNIT => Ok(Attr::Unit),
            builtin::INT => self.int(cursor),
            code => bail!("the builtin attribute with the code {code} is not supported"),
        }
    }

    fn vhlo_attr(self, cursor: &mut Cursor) -> Result<Attr> {
        Ok(match cursor.varint()? {
            attr::ARRAY => cursor.list(|cursor| self.attr(cursor))?.into(),
            attr::BOOL => (cursor.varint()? != 0).into(),
            attr::API_VERSION => (cursor.varint()? as i32).into(),
            attr::DICT => self.dict(cursor)?,
            attr::FLOAT => {
                let ty = self.ty(cursor)?;
                let TypeKind::Float(kind) = ty.kind() else { return Err(damaged()) };
                Attr::Float(Real(kind.value_of(cursor.signed()? as u64)), ty)
            }
            attr::INT => self.int(cursor)?,
            attr::ALIAS => {
                let (output, operand) = (cursor.list(Cursor::signed)?, cursor.signed()?);
                let text = format!(
                    "#stablehlo.output_operand_alias<output_tuple_indices = [{}], \
                     operand_index = {operand}, operand_tuple_indices = [{}]>",
                    List(&output),
                    List(&cursor.list(Cursor::signed)?)
                );
                Attr::Opaque(text.into(), None)
            }
            attr::STRING => self.string(cursor)?,
            attr::TENSOR => {
                let ty = self.ty(cursor)?;
                Attr::Dense(ty, tensor(ty, cursor.blob()?).ok_or_else(damaged)?)
            }
            attr::TYPE => self.ty(cursor)?.into(),
            code => {
                let Some((_, kind, values)) = ENUMS.iter().find(|entry| entry.0 == code) else {
                    bail!("the VHLO attribute with the code {code} is not supported")
                };
                tfmill_hlo::attrs::enum_attr("stablehlo", kind, at(values, cursor.varint()?)?)
            }
        })
    }

    fn string(self, cursor: &mut Cursor) -> Result<Attr> {
        Ok(Attr::Str(at(&self.tables.strings, cursor.varint()?)?.clone()))
    }

    fn int(self, cursor: &mut Cursor) -> Result<Attr> {
        let ty = self.ty(cursor)?;
        let width = if let TypeKind::Int(width, _) = ty.kind() { *width } else { 64 };
        ensure!((1..=64).contains(&width), "integers of {width} bits are not supported");
        let bits = if width <= 8 { cursor.byte()?.into() } else { cursor.signed()? };
        Ok(match ty {
            _ if ty == Type::BOOL => Attr::Bool(bits != 0),
            _ if ty.is_unsigned() => Attr::Int(bits, ty),
            _ => Attr::Int(bits << (64 - width) >> (64 - width), ty),
        })
    }

    /// Leaves out hints and shardings, which change no result.
    fn dict(self, cursor: &mut Cursor) -> Result<Attr> {
        let entries = cursor.list(|cursor| {
            let name = intern(self.attr(cursor)?.as_str().ok_or_else(damaged)?);
            let (index, is_kept) =
                (cursor.varint()?, !name.starts_with("sdy.") && name != "result_accuracy");
            is_kept.then(|| Ok((name, self.attr_at(index)?))).transpose()
        })?;
        Ok(entries.into_iter().flatten().collect::<Attrs>().into())
    }

    /// The type whose index comes next.
    pub fn ty(self, cursor: &mut Cursor) -> Result<Type> {
        self.type_at(cursor.varint()?)
    }

    pub fn type_at(self, index: u64) -> Result<Type> {
        let (inner, entry, mut cursor) = self.open(&self.tables.types, index)?;
        match (entry.dialect, entry.is_encoded) {
            (_, false) => tfmill_text::parse_type(&cursor.text()?),
            ("vhlo", _) => inner.vhlo_type(&mut cursor),
            ("builtin", _) => inner.builtin_type(&mut cursor),
            (dialect, _) => bail!("types of the dialect '{dialect}' are not supported"),
        }
    }

    /// Only the module's attributes and the operands of shardings have such types.
    fn builtin_type(self, cursor: &mut Cursor) -> Result<Type> {
        Ok(match cursor.varint()? {
            0 => {
                let packed = cursor.varint()?;
                let signs = [Signedness::Signless, Signedness::Signed, Signedness::Unsigned];
                Type::new(TypeKind::Int((packed >> 2) as u32, *at(&signs, packed & 3)?))
            }
            code @ 3..=6 => [Type::BF16, Type::F16, Type::F32, Type::F64][code as usize - 3],
            13 => self.ranked(cursor)?,
            code => bail!("the builtin type with the code {code} is not supported"),
        })
    }

    fn vhlo_type(self, cursor: &mut Cursor) -> Result<Type> {
        let types = |cursor: &mut Cursor| cursor.list(|cursor| self.ty(cursor));
        Ok(match cursor.varint()? {
            ty::COMPLEX => Type::new(TypeKind::Complex(self.ty(cursor)?)),
            ty::FUNCTION => Type::function(&types(cursor)?, &types(cursor)?),
            ty::RANKED => self.ranked(cursor)?,
            ty::TOKEN => token(),
            ty::TUPLE => Type::new(TypeKind::Tuple(types(cursor)?.into())),
            code @ (ty::QUANTIZED | ty::QUANTIZED_PER_AXIS) => self.quantized(cursor, code)?,
            ty::UNRANKED => Type::unranked(self.ty(cursor)?),
            code => match SCALARS.iter().find(|entry| entry.0 == code) {
                Some(entry) => entry.1,
                None => bail!("the VHLO type with the code {code} is not supported"),
            },
        })
    }

    fn ranked(self, cursor: &mut Cursor) -> Result<Type> {
        let shape = cursor.list(|cursor| match cursor.signed()? {
            OPEN_SIZE => Ok(DYNAMIC),
            size @ 0.. => Ok(size),
            _ => Err(damaged()),
        })?;
        Ok(Type::tensor(&shape, self.ty(cursor)?))
    }

    fn quantized(self, cursor: &mut Cursor, code: u64) -> Result<Type> {
        let signed = cursor.varint()? & 1 == 1;
        let &TypeKind::Int(bits, _) = self.ty(cursor)?.kind() else { return Err(damaged()) };
        let expressed = Some(self.ty(cursor)?);
        let scale =
            |cursor: &mut Cursor| Ok(Real(FloatKind::F64.value_of(cursor.signed()? as u64)));
        let (params, range) = if code == ty::QUANTIZED {
            let params =
                QuantParams::PerTensor { scale: scale(cursor)?, zero_point: cursor.signed()? };
            (params, (cursor.signed()?, cursor.signed()?))
        } else {
            let (axis, range) = (cursor.varint()? as usize, (cursor.signed()?, cursor.signed()?));
            let (scales, zero_points) = (cursor.list(scale)?, cursor.list(Cursor::signed)?);
            if scales.len() != zero_points.len() {
                return Err(damaged());
            }
            (QuantParams::PerAxis { axis, scales, zero_points }, range)
        };
        Ok(Type::new(TypeKind::Quant(QuantType { signed, bits, range, expressed, params })))
    }

    /// The name in a location, such as `jit(f)/dot_general`. The stack of calls is left out.
    pub fn loc_at(self, index: u64) -> Result<Loc> {
        let (inner, entry, mut cursor) = self.open(&self.tables.attrs, index)?;
        Ok(match entry.is_encoded.then(|| cursor.varint()).transpose()? {
            Some(builtin::NAME_LOC) => Loc::named(inner.attr(&mut cursor)?.as_str().unwrap_or("")),
            Some(builtin::CALL_SITE) => inner.loc_at(cursor.varint()?).unwrap_or(Loc::Unknown),
            _ => Loc::Unknown,
        })
    }
}

/// The data is every element, or one that stands for all. Booleans may take a bit each.
fn tensor(ty: Type, data: Bytes) -> Option<Tensor> {
    let (dtype, shape) = (ty.dtype()?, ty.static_shape()?);
    let count = usize::try_from(ty.num_elements()?).ok()?;
    let data = match (dtype, &data[..]) {
        (DType::Bool, [byte @ (0 | 0xff)]) => vec![byte & 1].into(),
        (DType::Bool, bytes) if bytes.len() == count => bytes.iter().map(|it| it & 1).collect(),
        (DType::Bool, bits) if bits.len() == count.div_ceil(8) => {
            (0..count).map(|index| bits[index / 8] >> (index % 8) & 1).collect()
        }
        (DType::I4, bytes) => bytes.iter().map(|it| ((it << 4) as i8 >> 4) as u8).collect(),
        _ => data,
    };
    if data.len() == dtype.size() && count != 1 {
        return Tensor::splat(dtype, &shape, Tensor::from_bytes(dtype, &[], data).ok()?.get(0))
            .ok();
    }
    Tensor::from_bytes(dtype, &shape, data).ok()
}
