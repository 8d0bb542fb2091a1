//! Values that TensorFlow's dialect spells as strings: `tfdtype$`, `tfshape$` and `tftensor$`.

use std::fmt::Write;

use tfmill_ir::{Attr, Tensor, Type};
use tfmill_tf_files::proto::{Document, TensorProto, TensorShape, Value};
use tfmill_tf_files::text::{self, schema};
use tfmill_tf_files::{Bytes, Encoding, Message, error, tensor_proto};

use crate::Result;

const TENSOR: &str = "tftensor$";

/// The attribute for a tensor that `dense<...>` cannot spell.
pub(crate) fn tensor_attr(proto: &TensorProto, ty: Type) -> Attr {
    let message = text::print_on_one_line(&proto.encode_to_vec(), &schema::TENSOR);
    let mut spelled = "#tf_type<tensor_proto : \"0x".to_string();
    for byte in TENSOR.bytes().chain(message.bytes()) {
        let _ = write!(spelled, "{byte:02X}");
    }
    Attr::Opaque((spelled + "\">").into(), Some(ty))
}

/// A tensor as a `#tf_type<tensor_proto>`.
pub fn to_proto_attr(tensor: &Tensor) -> Attr {
    tensor_attr(&tensor_proto::encode(tensor), Type::of(tensor))
}

/// The elements of a `#tf_type<tensor_proto>`.
pub fn from_proto_attr(attr: &Attr) -> Option<Tensor> {
    let Attr::Opaque(spelled, _) = attr else { return None };
    let Ok(Value::Tensor(proto)) = value(&tensor_string(spelled)?) else { return None };
    tensor_proto::decode(&proto).ok()
}

/// The string inside a `#tf_type<tensor_proto : "0x...">`.
pub(crate) fn tensor_string(spelled: &str) -> Option<Bytes> {
    let (_, hex) = spelled.strip_prefix("#tf_type<tensor_proto")?.split_once("\"0x")?;
    let pairs = hex.split('"').next()?.as_bytes().chunks(2);
    pairs.map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect()
}

/// What a string attribute stands for: itself, unless it has one of the prefixes.
pub(crate) fn value(text: &Bytes) -> Result<Value> {
    let after = |prefix: &str| Some(text.slice_ref(text.strip_prefix(prefix.as_bytes())?));
    Ok(if let Some(name) = after("tfdtype$") {
        let name = String::from_utf8_lossy(&name);
        Value::Type(schema::data_type_number(&name).ok_or_else(|| error!("{name} is no type"))?)
    } else if let Some(shape) = after("tfshape$") {
        Value::Shape(TensorShape::read(shape, Encoding::Text)?)
    } else if let Some(tensor) = after(TENSOR) {
        Value::Tensor(TensorProto::read(tensor, Encoding::Text)?.into())
    } else {
        Value::String(text.clone())
    })
}
