//! Interned types.

use crate::{DType, Name, QuantType, Tensor};
use rustc_hash::FxHashSet;
use std::hash::{Hash, Hasher};
use std::sync::{LazyLock, Mutex, PoisonError};

/// The size of an axis that is only known at run time.
pub const DYNAMIC: i64 = -1;

/// A handle to an interned [`TypeKind`]: equal types are the same pointer.
#[derive(Clone, Copy)]
pub struct Type(&'static TypeKind);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    None,
    Index,
    Int(u32, Signedness),
    Float(FloatKind),
    Complex(Type),
    Quant(QuantType),
    /// `shape` is `None` when even the rank is unknown. `encoding` is kept as written.
    Tensor {
        shape: Option<Box<[i64]>>,
        element: Type,
        encoding: Option<Name>,
    },
    Tuple(Box<[Type]>),
    Function {
        inputs: Box<[Type]>,
        results: Box<[Type]>,
    },
    /// `!name` or `!name<types>`, such as `!tf_type.resource<tensor<f32>>`.
    Dialect {
        name: Name,
        params: Box<[Type]>,
    },
    /// Any other type, kept as written.
    Opaque(Name),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signedness {
    Signless,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatKind {
    F16,
    BF16,
    F32,
    F64,
}

macro_rules! common_types {
    ($($name:ident = $kind:expr;)*) => {
        mod common {
            use super::{FloatKind, Signedness::*, Type, TypeKind::{self, *}};
            $(pub static $name: TypeKind = $kind;)*
        }
        impl Type {
            $(pub const $name: Type = Type(&common::$name);)*
            const COMMON: &[Type] = &[$(Type::$name),*];
        }
    };
}

common_types! {
    NONE = TypeKind::None;
    INDEX = Index;
    BOOL = Int(1, Signless);
    I4 = Int(4, Signless);
    I8 = Int(8, Signless);
    I16 = Int(16, Signless);
    I32 = Int(32, Signless);
    I64 = Int(64, Signless);
    U8 = Int(8, Unsigned);
    U16 = Int(16, Unsigned);
    U32 = Int(32, Unsigned);
    U64 = Int(64, Unsigned);
    F16 = Float(FloatKind::F16);
    BF16 = Float(FloatKind::BF16);
    F32 = Float(FloatKind::F32);
    F64 = Float(FloatKind::F64);
    C64 = Complex(Type::F32);
    C128 = Complex(Type::F64);
}

impl PartialEq for Type {
    fn eq(&self, other: &Type) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Type {}

impl Hash for Type {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

/// The dialect types whose values a [`Tensor`] can hold.
const STORED_DIALECT_TYPES: [(&str, DType); 6] = [
    ("tf_type.string", DType::String),
    ("tf_type.qint8", DType::I8),
    ("tf_type.qint16", DType::I16),
    ("tf_type.qint32", DType::I32),
    ("tf_type.quint8", DType::U8),
    ("tf_type.quint16", DType::U16),
];

impl Type {
    pub fn new(kind: TypeKind) -> Type {
        static TYPES: LazyLock<Mutex<FxHashSet<&'static TypeKind>>> =
            LazyLock::new(|| Mutex::new(Type::COMMON.iter().map(|ty| ty.0).collect()));
        let mut types = TYPES.lock().unwrap_or_else(PoisonError::into_inner);
        Type(types.get(&kind).copied().unwrap_or_else(|| {
            let kind: &'static TypeKind = Box::leak(Box::new(kind));
            types.insert(kind);
            kind
        }))
    }

    /// A ranked tensor type. Every negative size means [`DYNAMIC`].
    pub fn tensor(shape: &[i64], element: Type) -> Type {
        Type::shaped(Some(shape), element)
    }

    pub fn unranked(element: Type) -> Type {
        Type::shaped(None, element)
    }

    pub fn shaped(shape: Option<&[i64]>, element: Type) -> Type {
        let shape = shape.map(|sizes| sizes.iter().map(|&size| size.max(DYNAMIC)).collect());
        Type::new(TypeKind::Tensor { shape, element, encoding: None })
    }

    pub fn function(inputs: &[Type], results: &[Type]) -> Type {
        Type::new(TypeKind::Function { inputs: inputs.into(), results: results.into() })
    }

    pub fn dialect(name: Name, params: &[Type]) -> Type {
        Type::new(TypeKind::Dialect { name, params: params.into() })
    }

    pub fn string() -> Type {
        Type::dialect("tf_type.string", &[])
    }

    pub fn from_dtype(dtype: DType) -> Type {
        match dtype {
            DType::Bool => Type::BOOL,
            DType::I4 => Type::I4,
            DType::I8 => Type::I8,
            DType::I16 => Type::I16,
            DType::I32 => Type::I32,
            DType::I64 => Type::I64,
            DType::U8 => Type::U8,
            DType::U16 => Type::U16,
            DType::U32 => Type::U32,
            DType::U64 => Type::U64,
            DType::F16 => Type::F16,
            DType::BF16 => Type::BF16,
            DType::F32 => Type::F32,
            DType::F64 => Type::F64,
            DType::C64 => Type::C64,
            DType::C128 => Type::C128,
            DType::String => Type::string(),
        }
    }

    /// The static tensor type of a constant.
    pub fn of(tensor: &Tensor) -> Type {
        let shape: Vec<i64> = tensor.shape().iter().map(|&size| size as i64).collect();
        Type::tensor(&shape, Type::from_dtype(tensor.dtype()))
    }

    pub fn kind(self) -> &'static TypeKind {
        self.0
    }

    pub fn is_tensor(self) -> bool {
        matches!(self.0, TypeKind::Tensor { .. })
    }

    /// A tensor's element type; any other type itself.
    pub fn element(self) -> Type {
        match self.0 {
            TypeKind::Tensor { element, .. } => *element,
            _ => self,
        }
    }

    /// The sizes of a ranked tensor.
    pub fn shape(self) -> Option<&'static [i64]> {
        match self.0 {
            TypeKind::Tensor { shape, .. } => shape.as_deref(),
            _ => None,
        }
    }

    pub fn rank(self) -> Option<usize> {
        self.shape().map(<[i64]>::len)
    }

    /// The size of an axis, if it is known. Negative axes count from the end.
    pub fn dim(self, axis: i64) -> Option<i64> {
        let shape = self.shape()?;
        let axis = if axis < 0 { axis + shape.len() as i64 } else { axis };
        shape.get(usize::try_from(axis).ok()?).copied().filter(|&size| size != DYNAMIC)
    }

    pub fn is_static(self) -> bool {
        self.shape().is_some_and(|shape| !shape.contains(&DYNAMIC))
    }

    /// The shape as a [`Tensor`] wants it, if every size is known.
    pub fn static_shape(self) -> Option<Vec<usize>> {
        self.shape()?.iter().map(|&size| usize::try_from(size).ok()).collect()
    }

    pub fn num_elements(self) -> Option<i64> {
        let mut sizes = self.shape()?.iter();
        sizes.try_fold(1i64, |count, &size| count.checked_mul(size).filter(|_| size != DYNAMIC))
    }

    pub fn with_element(self, element: Type) -> Type {
        if self.is_tensor() { Type::shaped(self.shape(), element) } else { element }
    }

    pub fn with_shape(self, shape: &[i64]) -> Type {
        Type::tensor(shape, self.element())
    }

    /// Whether the type, or its element, is a real float.
    pub fn is_float(self) -> bool {
        matches!(self.element().0, TypeKind::Float(_))
    }

    /// Whether the type, or its element, is an integer of more than one bit.
    pub fn is_int(self) -> bool {
        matches!(self.element().0, TypeKind::Int(2.., _))
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self.element().0, TypeKind::Int(_, Signedness::Unsigned))
    }

    pub fn is_complex(self) -> bool {
        matches!(self.element().0, TypeKind::Complex(_))
    }

    /// The quantization of the type or of its element.
    pub fn quant(self) -> Option<&'static QuantType> {
        match self.element().0 {
            TypeKind::Quant(quant) => Some(quant),
            _ => None,
        }
    }

    /// The name of the type, or of its element, if a dialect defines it: `tf_type.resource`.
    pub fn dialect_name(self) -> Option<Name> {
        match self.element().0 {
            TypeKind::Dialect { name, .. } => Some(name),
            _ => None,
        }
    }

    /// The parameters of a dialect type or element, such as a resource's subtypes.
    pub fn params(self) -> &'static [Type] {
        match self.element().0 {
            TypeKind::Dialect { params, .. } => params,
            _ => &[],
        }
    }

    /// The inputs and results of a function type.
    pub fn as_function(self) -> Option<(&'static [Type], &'static [Type])> {
        match self.0 {
            TypeKind::Function { inputs, results } => Some((inputs, results)),
            _ => None,
        }
    }

    /// How constants of this type, or of its element, are stored.
    pub fn dtype(self) -> Option<DType> {
        let integer = |bits, unsigned| match (bits, unsigned) {
            (1, _) => Some(DType::Bool),
            (4, false) => Some(DType::I4),
            (2..=8, false) => Some(DType::I8),
            (9..=16, false) => Some(DType::I16),
            (17..=32, false) => Some(DType::I32),
            (33..=64, false) => Some(DType::I64),
            (2..=8, true) => Some(DType::U8),
            (9..=16, true) => Some(DType::U16),
            (17..=32, true) => Some(DType::U32),
            (33..=64, true) => Some(DType::U64),
            _ => None,
        };
        match self.element().0 {
            TypeKind::Index => Some(DType::I64),
            TypeKind::Int(bits, sign) => integer(*bits, *sign == Signedness::Unsigned),
            TypeKind::Quant(quant) => integer(quant.bits, !quant.signed),
            TypeKind::Float(FloatKind::F16) => Some(DType::F16),
            TypeKind::Float(FloatKind::BF16) => Some(DType::BF16),
            TypeKind::Float(FloatKind::F32) => Some(DType::F32),
            TypeKind::Float(FloatKind::F64) => Some(DType::F64),
            TypeKind::Complex(part) if *part == Type::F32 => Some(DType::C64),
            TypeKind::Complex(part) if *part == Type::F64 => Some(DType::C128),
            TypeKind::Dialect { name, .. } => {
                STORED_DIALECT_TYPES.iter().find(|(known, _)| known == name).map(|entry| entry.1)
            }
            _ => None,
        }
    }

    /// Whether one run-time shape could fit both types.
    pub fn has_compatible_shape(self, other: Type) -> bool {
        let (Some(a), Some(b)) = (self.shape(), other.shape()) else { return true };
        a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| a == b || a.min(b) == DYNAMIC)
    }

    /// All that the two types say of one value, or `None` if they contradict each other.
    pub fn refine(self, other: Type) -> Option<Type> {
        match (self.0, other.0) {
            _ if self == other => Some(self),
            (TypeKind::Tensor { .. }, TypeKind::Tensor { .. }) => {
                let element = self.element().refine(other.element())?;
                self.has_compatible_shape(other).then(|| match (self.shape(), other.shape()) {
                    (Some(a), Some(b)) => {
                        let sizes: Vec<i64> = a.iter().zip(b).map(|(&a, &b)| a.max(b)).collect();
                        Type::tensor(&sizes, element)
                    }
                    (a, b) => Type::shaped(a.or(b), element),
                })
            }
            (
                TypeKind::Dialect { name, params: a },
                TypeKind::Dialect { name: same, params: b },
            ) if name == same => {
                if a.is_empty() || b.is_empty() {
                    return Some(if a.is_empty() { other } else { self });
                }
                let params: Option<Vec<_>> = a.iter().zip(b).map(|(a, b)| a.refine(*b)).collect();
                Some(Type::dialect(name, &params.filter(|_| a.len() == b.len())?))
            }
            _ => None,
        }
    }
}

impl FloatKind {
    /// The bit pattern of the nearest value of this type.
    pub fn to_bits(self, value: f64) -> u64 {
        match self {
            FloatKind::F16 => half::f16::from_f64(value).to_bits().into(),
            FloatKind::BF16 => half::bf16::from_f64(value).to_bits().into(),
            FloatKind::F32 => tfmill_tensor::narrow(value).to_bits().into(),
            FloatKind::F64 => value.to_bits(),
        }
    }

    pub fn value_of(self, bits: u64) -> f64 {
        match self {
            FloatKind::F16 => half::f16::from_bits(bits as u16).to_f64(),
            FloatKind::BF16 => half::bf16::from_bits(bits as u16).to_f64(),
            FloatKind::F32 => tfmill_tensor::widen(f32::from_bits(bits as u32)),
            FloatKind::F64 => f64::from_bits(bits),
        }
    }

    pub fn round(self, value: f64) -> f64 {
        self.value_of(self.to_bits(value))
    }
}
