//! Between the numbers that TensorFlow gives its element types, and the IR's types.

use std::sync::LazyLock;

use tfmill_ir::{Dialect, Name, Signedness, Type, TypeKind};

pub static DIALECT: Dialect = Dialect {
    types: Some(|name| {
        let mut names = TYPES.iter().flatten().filter_map(|ty| ty.dialect_name());
        names.any(|known| known.strip_prefix("tf_type.") == Some(name))
    }),
    ..Dialect::new("tf_type")
};

/// What a reference type adds to the number of the type that it refers to.
pub const REF_OFFSET: i32 = 100;

/// Each type and the reference to it, in the order of their numbers from 1.
static TYPES: LazyLock<Vec<[Type; 2]>> = LazyLock::new(|| {
    let named = |name: Name| Type::dialect(name, &[]);
    let opaque = |name: Name| Type::new(TypeKind::Opaque(name));
    let int = |bits, sign| Type::new(TypeKind::Int(bits, sign));
    let types = [
        (Type::F32, "tf_type.f32ref"),
        (Type::F64, "tf_type.f64ref"),
        (Type::I32, "tf_type.int32ref"),
        (Type::U8, "tf_type.uint8ref"),
        (Type::I16, "tf_type.int16ref"),
        (Type::I8, "tf_type.int8ref"),
        (Type::string(), "tf_type.stringref"),
        (Type::C64, "tf_type.complex64ref"),
        (Type::I64, "tf_type.int64ref"),
        (Type::BOOL, "tf_type.boolref"),
        (named("tf_type.qint8"), "tf_type.qint8ref"),
        (named("tf_type.quint8"), "tf_type.quint8ref"),
        (named("tf_type.qint32"), "tf_type.qint32ref"),
        (Type::BF16, "tf_type.bfloat16ref"),
        (named("tf_type.qint16"), "tf_type.qint16ref"),
        (named("tf_type.quint16"), "tf_type.quint16ref"),
        (Type::U16, "tf_type.uint16ref"),
        (Type::C128, "tf_type.complex128ref"),
        (Type::F16, "tf_type.halfref"),
        (named("tf_type.resource"), "tf_type.resourceref"),
        (named("tf_type.variant"), "tf_type.variantref"),
        (Type::U32, "tf_type.uint32ref"),
        (Type::U64, "tf_type.uint64ref"),
        (opaque("f8E5M2"), "tf_type.float8e5m2ref"),
        (opaque("f8E4M3FN"), "tf_type.float8e4m3fnref"),
        (opaque("f8E4M3FNUZ"), "tf_type.float8e4m3fnuzref"),
        (opaque("f8E4M3B11FNUZ"), "tf_type.float8e4m3b11fnuzref"),
        (opaque("f8E5M2FNUZ"), "tf_type.float8e5m2fnuzref"),
        (Type::I4, "tf_type.int4ref"),
        (int(4, Signedness::Unsigned), "tf_type.uint4ref"),
        (int(2, Signedness::Signless), "tf_type.int2ref"),
        (int(2, Signedness::Unsigned), "tf_type.uint2ref"),
    ];
    types.into_iter().map(|(ty, reference)| [ty, named(reference)]).collect()
});

/// The element type with this number. For a `DataType`, pass `data_type as i32`.
pub fn from_number(number: i32) -> Option<Type> {
    let index = usize::try_from(number % REF_OFFSET - 1).ok()?;
    TYPES.get(index)?.get(usize::try_from(number / REF_OFFSET).ok()?).copied()
}

/// The number of a type, or of its element. What a resource or a variant holds does not count.
pub fn to_number(ty: Type) -> Option<i32> {
    let element = match ty.dialect_name() {
        Some(name) if !ty.params().is_empty() => Type::dialect(name, &[]),
        _ => ty.element(),
    };
    TYPES.iter().zip(1..).find_map(|(pair, number)| {
        Some(number + REF_OFFSET * pair.iter().position(|&known| known == element)? as i32)
    })
}

/// Whether the type, or its element, is a TensorFlow 1 reference.
pub fn is_ref(ty: Type) -> bool {
    ty.dialect_name().is_some_and(|name| name.starts_with("tf_type.") && name.ends_with("ref"))
}

/// The type with what it refers to in place of a reference.
pub fn deref(ty: Type) -> Type {
    if !is_ref(ty) {
        return ty;
    }
    let pair = TYPES.iter().find(|pair| pair[1] == ty.element());
    pair.map_or(ty, |pair| ty.with_element(pair[0]))
}

pub fn is_resource(ty: Type) -> bool {
    ty.dialect_name() == Some("tf_type.resource")
}

/// The type of the handle of a variable that holds a `content`.
pub fn handle(content: Type) -> Type {
    Type::tensor(&[], Type::dialect("tf_type.resource", &[content]))
}

pub fn is_variant(ty: Type) -> bool {
    ty.dialect_name() == Some("tf_type.variant")
}

/// Whether one run-time value could have both types, references aside.
pub fn are_compatible(a: Type, b: Type) -> bool {
    let (a, b) = (deref(a), deref(b));
    a.refine(b).is_some() || (is_variant(a) && is_variant(b) && a.has_compatible_shape(b))
}
