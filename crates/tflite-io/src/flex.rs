//! Attributes as FlexBuffers, in which custom operators and composites keep theirs.

use tfmill_ir::{Attr, Attrs, intern};
use tfmill_tfl::stored::element_number;
use tfmill_tflite_files::flex::Flex;

pub fn value(attr: &Attr) -> Option<Flex> {
    Some(match attr {
        Attr::Bool(value) => Flex::Bool(*value),
        Attr::Int(value, _) => Flex::Int(*value),
        Attr::Float(value, _) => Flex::Float(value.0 as f32),
        Attr::Str(text) => Flex::String(text.to_vec()),
        Attr::Type(ty) => Flex::Int(element_number(*ty).ok()?.into()),
        Attr::Shape(Some(sizes)) => Flex::Vector(sizes.iter().copied().map(Flex::Int).collect()),
        Attr::Array(items) => Flex::Vector(items.iter().map(value).collect::<Option<_>>()?),
        Attr::Dict(attrs) => {
            let entry = |(key, item): (&str, _)| Some((key.into(), value(item)?));
            tfmill_ir::require!(attrs.iter().all(|(key, _)| !key.contains('\0')));
            Flex::Map(attrs.iter().map(entry).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

pub(crate) fn attr(value: Flex) -> Attr {
    match value {
        Flex::Bool(value) => value.into(),
        Flex::Int(value) => value.into(),
        Flex::Float(value) => value.into(),
        Flex::String(text) => Attr::Str(text.into()),
        Flex::Vector(items) => items.into_iter().map(attr).collect::<Vec<_>>().into(),
        Flex::Map(entries) => {
            let entry = |(key, item): (String, Flex)| (intern(&key), attr(item));
            entries.into_iter().map(entry).collect::<Attrs>().into()
        }
    }
}
