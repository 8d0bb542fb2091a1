//! Values that TensorFlow's dialect spells as strings: `tfdtype$`, `tfshape$` and `tftensor$`.

use std::fmt::Write;

use tfmill_formats::proto::TensorProto;
use tfmill_formats::{Message, text};
use tfmill_ir::{Attr, Type};

const TENSOR: &str = "tftensor$";
const TENSOR_PROTO: &str = "#tf_type<tensor_proto : \"0x";

/// The attribute for a tensor that `dense<...>` cannot spell.
pub(crate) fn tensor_attr(proto: &TensorProto, ty: Type) -> Attr {
    let message = text::print_on_one_line(&proto.encode_to_vec(), &text::schema::TENSOR);
    let mut spelled = TENSOR_PROTO.to_string();
    for byte in TENSOR.bytes().chain(message.bytes()) {
        let _ = write!(spelled, "{byte:02X}");
    }
    Attr::Opaque((spelled + "\">").into(), Some(ty))
}
