//! From protobuf attribute values to the IR's.

use tfmill_ir::{Attr, Attrs, Type, intern};
use tfmill_tf::data_type;
use tfmill_tf::signature::{AttrDef, AttrKind};
use tfmill_tf_files::proto::{FuncRef, ListValue, NamedAttr, TensorProto, TensorShape, Value};
use tfmill_tf_files::{bail, error, tensor_proto};

use super::Style;
use crate::{Result, mangled};

pub(crate) fn element_type(number: i32) -> Result<Type> {
    data_type::from_number(number).ok_or_else(|| error!("{number} is not the number of a type"))
}

pub(super) fn shaped(shape: &TensorShape, element: Type) -> Type {
    Type::shaped(shape.sizes().as_deref(), element)
}

pub(super) fn tensor_attr(proto: &TensorProto, style: Style) -> Result<Attr> {
    let ty = shaped(&proto.shape, element_type(proto.dtype)?);
    let is_dense = match style {
        Style::Verbatim => tensor_proto::plain_dtype(proto.dtype).is_some(),
        Style::Lean => tensor_proto::storage_dtype(proto.dtype).is_ok(),
    };
    Ok(if is_dense {
        Attr::Dense(ty, tensor_proto::decode(proto)?)
    } else {
        mangled::tensor_attr(proto, ty)
    })
}

/// Says how a reference to a function is to be spelled.
pub(super) type Functions<'a> = &'a mut dyn FnMut(&FuncRef) -> Result<Attr>;

pub(super) fn convert(value: Option<&Value>, style: Style, function: Functions) -> Result<Attr> {
    let Some(value) = value else { return Ok(Attr::Unit) };
    Ok(match value {
        Value::String(text) => text.clone().into(),
        Value::Int(value) => (*value).into(),
        Value::Float(value) => (*value).into(),
        Value::Bool(value) => (*value).into(),
        Value::Type(number) => element_type(*number)?.into(),
        Value::Shape(shape) => Attr::shape(shape.sizes().as_deref()),
        Value::Tensor(proto) => tensor_attr(proto, style)?,
        Value::Func(reference) => function(reference)?,
        Value::List(list) => convert_list(list, style, function)?.into(),
        Value::Placeholder(name) => {
            bail!("it stands for '{name}': templated functions are not supported")
        }
    })
}

fn convert_list(list: &ListValue, style: Style, function: Functions) -> Result<Vec<Attr>> {
    let plain = (list.strings.iter().cloned().map(Attr::from))
        .chain(list.ints.iter().copied().map(Attr::from))
        .chain(list.floats.iter().copied().map(Attr::from))
        .chain(list.bools.iter().copied().map(Attr::from))
        .chain(list.shapes.iter().map(|shape| Attr::shape(shape.sizes().as_deref())));
    (plain.map(Ok))
        .chain(list.types.iter().map(|&number| element_type(number).map(Attr::from)))
        .chain(list.tensors.iter().map(|proto| tensor_attr(proto, style)))
        .chain(list.funcs.iter().map(function))
        .collect()
}

/// The attributes of a function, an argument or a result, with `prefix` before each name. A
/// function that they mention is only named: it need not exist.
pub(super) fn prefixed<'a>(
    prefix: &str,
    attrs: impl IntoIterator<Item = &'a NamedAttr>,
    style: Style,
) -> Result<Attrs> {
    let named = &mut |reference: &FuncRef| {
        Ok(Attr::Func(intern(&reference.name), prefixed("", &reference.attrs, style)?.into()))
    };
    let entry = |attr: &NamedAttr| {
        let value = convert(attr.value.value.as_ref(), style, named);
        let value =
            value.map_err(|error| error.within(format_args!("attribute '{}'", attr.key)))?;
        Ok((intern(&format!("{prefix}{}", attr.key)), value))
    };
    attrs.into_iter().map(entry).collect()
}

/// Whether `value` is of the kind that the op declares. An empty list fits any list.
pub(super) fn fits(def: &AttrDef, value: Option<&Value>) -> bool {
    let kind = match value {
        None => return def.is_list,
        Some(Value::List(list)) => {
            let ListValue { strings, ints, floats, bools, types, shapes, tensors, funcs } = &**list;
            let lengths = [
                strings.len(),
                ints.len(),
                floats.len(),
                bools.len(),
                types.len(),
                shapes.len(),
                tensors.len(),
                funcs.len(),
            ];
            let mut present = AttrKind::ALL.iter().zip(lengths).filter(|(_, length)| *length > 0);
            return def.is_list && present.all(|(kind, _)| *kind == def.kind);
        }
        Some(Value::String(_) | Value::Placeholder(_)) => AttrKind::String,
        Some(Value::Int(_)) => AttrKind::Int,
        Some(Value::Float(_)) => AttrKind::Float,
        Some(Value::Bool(_)) => AttrKind::Bool,
        Some(Value::Type(_)) => AttrKind::Type,
        Some(Value::Shape(_)) => AttrKind::Shape,
        Some(Value::Tensor(_)) => AttrKind::Tensor,
        Some(Value::Func(_)) => AttrKind::Func,
    };
    !def.is_list && kind == def.kind
}
