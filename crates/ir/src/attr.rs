//! Attributes: the constant data that ops carry.

use crate::{Bytes, FromAttr, Name, Tensor, Type};
use ecow::EcoVec;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// An `f64` that compares by its bits, so that attributes and types can be hashed.
#[derive(Clone, Copy, Debug)]
pub struct Real(pub f64);

impl PartialEq for Real {
    fn eq(&self, other: &Real) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Real {}

impl Hash for Real {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}

/// Cheap to clone. Build one with `into()`, and read one with [`Attr::get`].
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Attr {
    Unit,
    Bool(bool),
    Int(i64, Type),
    Float(Real, Type),
    /// Not always UTF-8.
    Str(Bytes),
    Type(Type),
    Array(Arc<[Attr]>),
    /// `array<i32: 1, 2>`
    DenseArray(Type, Arc<[Attr]>),
    Dict(Arc<Attrs>),
    /// `@name`
    Symbol(Name),
    /// `@outer::@inner`
    SymbolPath(Arc<[Name]>),
    /// `dense<...> : type`
    Dense(Type, Tensor),
    /// `#tf_type.shape<...>`: `None` is an unknown rank.
    Shape(Option<Arc<[i64]>>),
    /// `#tf_type.func<@name, {...}>`
    Func(Name, Arc<Attrs>),
    /// Any other attribute, kept as written, with the type that follows it.
    Opaque(Arc<str>, Option<Type>),
}

impl Attr {
    pub fn get<T: FromAttr>(&self) -> Option<T> {
        T::from_attr(self)
    }

    pub fn shape(shape: Option<&[i64]>) -> Attr {
        Attr::Shape(shape.map(Arc::from))
    }

    pub fn dense_i32_array(values: impl IntoIterator<Item = i32>) -> Attr {
        Attr::DenseArray(Type::I32, values.into_iter().map(Attr::from).collect())
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Attr::Str(bytes) => std::str::from_utf8(bytes).ok(),
            _ => None,
        }
    }

    pub fn as_array(&self) -> Option<&[Attr]> {
        match self {
            Attr::Array(items) | Attr::DenseArray(_, items) => Some(items),
            _ => None,
        }
    }

    pub fn as_dict(&self) -> Option<&Attrs> {
        match self {
            Attr::Dict(attrs) => Some(attrs),
            _ => None,
        }
    }

    pub fn as_symbol(&self) -> Option<Name> {
        match self {
            Attr::Symbol(name) => Some(name),
            _ => None,
        }
    }

    pub fn as_tensor(&self) -> Option<&Tensor> {
        match self {
            Attr::Dense(_, tensor) => Some(tensor),
            _ => None,
        }
    }

    /// The type of the value that this attribute stands for.
    pub fn ty(&self) -> Option<Type> {
        match self {
            Attr::Bool(_) => Some(Type::BOOL),
            Attr::Int(_, ty) | Attr::Float(_, ty) | Attr::Dense(ty, _) => Some(*ty),
            Attr::Opaque(_, ty) => *ty,
            _ => None,
        }
    }

    /// Calls `visit` with every symbol that this attribute names, at any depth.
    pub fn for_each_symbol(&self, visit: &mut dyn FnMut(Name)) {
        match self {
            Attr::Symbol(name) => visit(name),
            Attr::SymbolPath(path) => path.iter().take(1).for_each(|name| visit(name)),
            Attr::Array(items) => items.iter().for_each(|item| item.for_each_symbol(visit)),
            Attr::Dict(attrs) | Attr::Func(_, attrs) => {
                if let Attr::Func(name, _) = self {
                    visit(name);
                }
                attrs.iter().for_each(|(_, item)| item.for_each_symbol(visit));
            }
            _ => {}
        }
    }

    /// A copy in which every symbol has gone through `rename`.
    pub fn map_symbols(&self, rename: &dyn Fn(Name) -> Name) -> Attr {
        match self {
            Attr::Symbol(name) => Attr::Symbol(rename(name)),
            Attr::Array(items) => {
                Attr::Array(items.iter().map(|item| item.map_symbols(rename)).collect())
            }
            Attr::Dict(attrs) => attrs.map_symbols(rename).into(),
            Attr::Func(name, attrs) => Attr::Func(rename(name), attrs.map_symbols(rename).into()),
            other => other.clone(),
        }
    }
}

/// Named attributes, sorted by name as MLIR prints them. Copies share them until one is changed.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Attrs(EcoVec<(Name, Attr)>);

impl Attrs {
    pub const fn new() -> Attrs {
        Attrs(EcoVec::new())
    }

    pub fn get(&self, name: &str) -> Option<&Attr> {
        // Ops have few attributes, and most comparisons end at the length.
        self.0.iter().find(|entry| entry.0 == name).map(|entry| &entry.1)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Returns the value that `name` had before.
    pub fn set(&mut self, name: Name, value: impl Into<Attr>) -> Option<Attr> {
        self.insert(name, value.into())
    }

    fn insert(&mut self, name: Name, value: Attr) -> Option<Attr> {
        match self.0.binary_search_by(|entry| entry.0.cmp(name)) {
            Ok(index) => Some(std::mem::replace(&mut self.0.make_mut()[index].1, value)),
            Err(index) => {
                self.0.insert(index, (name, value));
                None
            }
        }
    }

    #[must_use]
    pub fn with(mut self, name: Name, value: impl Into<Attr>) -> Attrs {
        self.set(name, value);
        self
    }

    pub fn remove(&mut self, name: &str) -> Option<Attr> {
        let index = self.0.iter().position(|entry| entry.0 == name)?;
        Some(self.0.remove(index).1)
    }

    /// A copy with only the attributes whose names `keep` accepts.
    pub fn filtered(&self, mut keep: impl FnMut(Name) -> bool) -> Attrs {
        Attrs(self.0.iter().filter(|entry| keep(entry.0)).cloned().collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = (Name, &Attr)> {
        self.0.iter().map(|(name, value)| (*name, value))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn map_symbols(&self, rename: &dyn Fn(Name) -> Name) -> Attrs {
        Attrs(self.iter().map(|(name, value)| (name, value.map_symbols(rename))).collect())
    }
}

impl Extend<(Name, Attr)> for Attrs {
    fn extend<I: IntoIterator<Item = (Name, Attr)>>(&mut self, entries: I) {
        for (name, value) in entries {
            self.insert(name, value);
        }
    }
}

impl FromIterator<(Name, Attr)> for Attrs {
    fn from_iter<I: IntoIterator<Item = (Name, Attr)>>(entries: I) -> Attrs {
        let mut attrs = Attrs::new();
        attrs.extend(entries);
        attrs
    }
}

impl IntoIterator for Attrs {
    type Item = (Name, Attr);
    type IntoIter = ecow::vec::IntoIter<(Name, Attr)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
