//! What a file can hold, and its numbers for the element types.

use tfmill_ir::{Result, Signedness, Tensor, Type, TypeKind, bail};

/// Whether a constant repeats one value more often than kernels can count. A few bytes of a model
/// can state one, which would fill the disk.
pub fn is_bloated(constant: &Tensor) -> bool {
    i32::try_from(constant.len()).is_err() && constant.as_splat().is_some()
}

/// The element types, each at its number in the schema.
fn elements() -> [Type; 21] {
    let dialect = |name| Type::dialect(name, &[]);
    [
        Type::F32,
        Type::F16,
        Type::I32,
        Type::U8,
        Type::I64,
        Type::string(),
        Type::BOOL,
        Type::I16,
        Type::C64,
        Type::I8,
        Type::F64,
        Type::C128,
        Type::U64,
        dialect("tf_type.resource"),
        dialect(VARIANT),
        Type::U32,
        Type::U16,
        Type::I4,
        Type::BF16,
        integer(true, 2),
        integer(false, 4),
    ]
}

pub const VARIANT: &str = "tf_type.variant";

fn integer(signed: bool, bits: u32) -> Type {
    Type::new(TypeKind::Int(bits, if signed { Signedness::Signless } else { Signedness::Unsigned }))
}

/// The plain element type in which the elements of `ty` are stored.
pub fn storage(ty: Type) -> Type {
    match ty.element().kind() {
        TypeKind::Quant(quant) => integer(quant.signed, quant.bits),
        TypeKind::Int(bits, Signedness::Signed) => integer(true, *bits),
        TypeKind::Dialect { name, .. } => {
            ty.dtype().map_or_else(|| Type::dialect(name, &[]), Type::from_dtype)
        }
        _ => ty.element(),
    }
}

pub fn element_number(ty: Type) -> Result<i8> {
    static ELEMENTS: std::sync::LazyLock<[Type; 21]> = std::sync::LazyLock::new(elements);
    let stored = storage(ty);
    match ELEMENTS.iter().position(|&known| known == stored) {
        Some(number) => Ok(number as i8),
        None => bail!("has elements of {}, which a .tflite file cannot hold", ty.element()),
    }
}

pub fn element_of(number: i8) -> Result<Type> {
    let known = usize::try_from(number).ok().and_then(|number| elements().get(number).copied());
    known.ok_or_else(|| format!("has the unknown element type {number}").into())
}
