//! From the IR's attributes to protobuf values.

use std::collections::BTreeMap;

use tfmill_ir::{Attr, Attrs, Result, Type, bail};
use tfmill_tf::data_type::{deref, to_number};
use tfmill_tf_files::proto::{FuncRef, ListValue, NamedAttr, TensorShape, Value};
use tfmill_tf_files::tensor_proto;

use super::Exporter;
use crate::mangled;

/// Attribute values, sorted as TensorFlow prints them.
pub(super) type Values = BTreeMap<String, Value>;

pub(super) fn entries(values: Values) -> Vec<NamedAttr> {
    values.into_iter().map(|(name, value)| NamedAttr::new(name, value)).collect()
}

pub(super) fn type_number(ty: Type) -> Result<i32> {
    Ok(to_number(ty).ok_or_else(|| format!("uses {ty}, for which TensorFlow has no type"))?)
}

/// The type of a tensor's elements, or of what a reference refers to.
pub(super) fn data_type(ty: Type) -> Result<Value> {
    type_number(deref(ty)).map(Value::Type)
}

pub(super) fn data_types(types: &[Type]) -> Result<Value> {
    list(types.iter().map(|&ty| data_type(ty)))
}

pub(super) fn shape(ty: Type) -> TensorShape {
    TensorShape::new(ty.shape())
}

pub(super) fn shapes(types: &[Type]) -> Value {
    Value::List(
        ListValue { shapes: types.iter().copied().map(shape).collect(), ..ListValue::default() }
            .into(),
    )
}

fn list(items: impl Iterator<Item = Result<Value>>) -> Result<Value> {
    let mut list = ListValue::default();
    for item in items {
        match item? {
            Value::String(text) => list.strings.push(text),
            Value::Int(value) => list.ints.push(value),
            Value::Float(value) => list.floats.push(value),
            Value::Bool(value) => list.bools.push(value),
            Value::Type(number) => list.types.push(number),
            Value::Shape(shape) => list.shapes.push(shape),
            Value::Tensor(tensor) => list.tensors.push(*tensor),
            Value::Func(function) => list.funcs.push(*function),
            Value::List(_) | Value::Placeholder(_) => {
                bail!("has a list of lists, which a graph cannot hold")
            }
        }
    }
    Ok(Value::List(list.into()))
}

impl Exporter<'_> {
    pub(super) fn value(self, attr: &Attr) -> Result<Value> {
        let unmangled = |text| {
            mangled::value(text).map_err(|error| format!("has a bad mangled string: {error}"))
        };
        Ok(match attr {
            Attr::Unit => Value::Bool(true),
            Attr::Bool(value) => Value::Bool(*value),
            Attr::Int(value, _) => Value::Int(*value),
            Attr::Float(value, _) => Value::Float(value.0 as f32),
            Attr::Str(text) => unmangled(text)?,
            Attr::Type(ty) => Value::Type(type_number(*ty)?),
            Attr::Shape(sizes) => Value::Shape(TensorShape::new(sizes.as_deref())),
            Attr::Array(items) | Attr::DenseArray(_, items) => {
                list(items.iter().map(|item| self.value(item)))?
            }
            Attr::Symbol(name) => self.function(name, &Attrs::new())?,
            Attr::Func(name, attrs) => self.function(name, attrs)?,
            Attr::Dense(ty, tensor) => {
                let mut proto = tensor_proto::encode(tensor);
                proto.dtype = type_number(*ty)?;
                Value::Tensor(proto.into())
            }
            Attr::Opaque(spelled, _) if let Some(text) = mangled::tensor_string(spelled) => {
                unmangled(&text)?
            }
            _ => bail!("has the attribute {attr}, which a graph cannot hold"),
        })
    }

    fn function(self, symbol: &str, attrs: &Attrs) -> Result<Value> {
        let function = self.ir.lookup(self.ir.module(), symbol);
        let name = function.map_or_else(|| symbol.into(), |function| self.function_name(function));
        Ok(Value::Func(FuncRef { name, attrs: entries(self.values(attrs.iter())?) }.into()))
    }

    /// An attribute `f.name` goes into the function attribute `f`. Other dialects' are left out.
    pub(super) fn values<'a>(
        self,
        attrs: impl Iterator<Item = (&'static str, &'a Attr)>,
    ) -> Result<Values> {
        let mut values = Values::new();
        for (name, attr) in attrs {
            match name.split_once('.') {
                None => drop(values.insert(name.into(), self.value(attr)?)),
                Some((owner, name)) => {
                    if let Some(Value::Func(function)) = values.get_mut(owner) {
                        function.attrs.push(NamedAttr::new(name, self.value(attr)?));
                    }
                }
            }
        }
        Ok(values)
    }
}
