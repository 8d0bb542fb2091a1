//! The options of custom operators.

use tfmill_ir::{Attrs, Ir, Op, Result};
use tfmill_tf_files::Message;
use tfmill_tf_files::proto::NodeDef;
use tfmill_tflite_files::flex::Flex;
use tfmill_tflite_io::flex::value;

/// A Select TF op carries its name and its `NodeDef`.
pub fn of_node(ir: &Ir, op: Op) -> Result<Vec<u8>> {
    let mut node = tfmill_tf_io::node_def(ir, op)?;
    node.name.clone_from(&node.op);
    Ok(encode(node, ir.operands(op).len()))
}

/// The same with no name and no origins, as TensorFlow's quantizer writes it.
pub fn of_unnamed_node(ir: &Ir, op: Op) -> Result<Vec<u8>> {
    let node = tfmill_tf_io::node_def(ir, op)?;
    let node = NodeDef { name: String::new(), origins: Some(Box::default()), ..node };
    Ok(encode(node, ir.operands(op).len()))
}

fn encode(mut node: NodeDef, inputs: usize) -> Vec<u8> {
    node.inputs = vec![String::new(); inputs];
    let parts = [node.op.clone().into_bytes(), node.encode_to_vec()];
    Flex::Vector(parts.map(Flex::String).into()).encode()
}

/// A map of the attributes that are numbers, strings, types or shapes, or lists of those.
pub fn of_attrs(attrs: &Attrs) -> Vec<u8> {
    let named = attrs.iter().filter(|entry| !entry.0.contains('\0'));
    Flex::Map(named.filter_map(|(name, attr)| Some((name.into(), value(attr)?))).collect()).encode()
}
