//! The options of custom operators.

use tfmill_flatbuffer::flex::Flex;
use tfmill_formats::Message;
use tfmill_ir::{Attr, Attrs, Ir, Op, Result};
use tfmill_tfl::stored::element_number;

/// A Select TF op carries its name and its `NodeDef`.
pub fn of_node(ir: &Ir, op: Op) -> Result<Vec<u8>> {
    let mut node = tfmill_tf_io::node_def(ir, op)?;
    node.name.clone_from(&node.op);
    node.inputs = vec![String::new(); ir.operands(op).len()];
    let parts = [node.op.clone().into_bytes(), node.encode_to_vec()];
    Ok(Flex::Vector(parts.map(Flex::String).into()).encode())
}

/// A map of the attributes that are numbers, strings, types or shapes, or lists of those.
pub fn of_attrs(attrs: &Attrs) -> Vec<u8> {
    let named = attrs.iter().filter(|entry| !entry.0.contains('\0'));
    Flex::Map(named.filter_map(|(name, attr)| Some((name.into(), value(attr)?))).collect()).encode()
}

pub fn value(attr: &Attr) -> Option<Flex> {
    Some(match attr {
        Attr::Bool(value) => Flex::Bool(*value),
        Attr::Int(value, _) => Flex::Int(*value),
        Attr::Float(value, _) => Flex::Float(value.0 as f32),
        Attr::Str(text) => Flex::String(text.to_vec()),
        Attr::Type(ty) => Flex::Int(element_number(*ty).ok()?.into()),
        Attr::Shape(Some(sizes)) => Flex::Vector(sizes.iter().copied().map(Flex::Int).collect()),
        Attr::Array(items) => Flex::Vector(items.iter().map(value).collect::<Option<_>>()?),
        _ => return None,
    })
}
