//! `TensorFlowOpLayer`: how TensorFlow 2.0 to 2.3 recorded a function, as one node of a graph.

use tfmill_ir::{Attr, Name, Type};
use tfmill_keras_files::Value;
use tfmill_tf::expr::Expr;

use crate::call::{Call, Item};
use crate::{Result, constants};

/// The ops that are taken, and from which operand on they take indices.
const OPS: &[(&[Name], usize)] = &[
    (&["tf.Abs", "tf.Cast", "tf.Exp", "tf.Identity", "tf.LeakyRelu", "tf.Log", "tf.Neg"], 1),
    (&["tf.Relu", "tf.Relu6", "tf.Rsqrt", "tf.Shape", "tf.Sigmoid", "tf.Softmax"], 1),
    (&["tf.Softplus", "tf.Sqrt", "tf.Square", "tf.Squeeze", "tf.Tanh", "tf.DepthToSpace"], 1),
    (&["tf.Add", "tf.AddV2", "tf.BiasAdd", "tf.Maximum", "tf.Minimum", "tf.Mul", "tf.Pow"], 2),
    (&["tf.RealDiv", "tf.Sub", "tf.MatMul", "tf.BatchMatMulV2"], 2),
    (&["tf.ExpandDims", "tf.Max", "tf.Mean", "tf.Min", "tf.Pad", "tf.Reshape", "tf.ReverseV2"], 1),
    (&["tf.ResizeBilinear", "tf.ResizeNearestNeighbor", "tf.StridedSlice", "tf.Sum"], 1),
    (&["tf.Tile", "tf.Transpose"], 1),
    (&["tf.ConcatV2", "tf.Pack"], usize::MAX),
];

pub fn node(call: Call) -> Result<Expr> {
    let (node, constants) = (call.option("node_def"), call.option("constants"));
    let op = node.get("op").and_then(Value::text).unwrap_or_default();
    let mut known = OPS.iter().flat_map(|(names, first)| names.iter().map(move |it| (*it, *first)));
    let (name, first_index) = (known.find(|(name, _)| name[3..] == *op))
        .ok_or_else(|| format!("tfmill has no formula for its op {op:?}"))?;
    let count = node.get("input").and_then(Value::list).map_or(0, <[_]>::len);
    let first_index = if op == "ConcatV2" { count.saturating_sub(1) } else { first_index };
    let given = call.option("inputs").tensors();
    let element = type_attribute(node, "T").or(given.first().map(|flow| flow.value.element()));
    let mut given = given.into_iter();
    let operand = |at: usize| match constants.get(&at.to_string()) {
        Some(item) => constants::tensor(
            call.graph,
            item,
            if at < first_index { element } else { Some(Type::I32) },
        ),
        None => given.next().map(|flow| flow.value),
    };
    let operands: Option<Vec<_>> = (0..count).map(operand).collect();
    let mut draft = call.graph.op(name, &operands.ok_or_else(|| call.unfit("constants"))?);
    let def = call.graph.edit(|builder| builder.lookup_def(name));
    for attr in def.attrs.iter().map(|attr| attr.name) {
        if let Some(value) = node.get("attr").and_then(|all| all.get(attr)) {
            draft = draft.attr(attr, attribute(value).ok_or_else(|| call.unfit("node_def"))?);
        }
    }
    Ok(match type_attribute(node, "DstT").or(type_attribute(node, "out_type")) {
        Some(element) => draft.emit_to(element),
        None => draft.emit(),
    })
}

fn type_attribute(node: &Item, name: &str) -> Option<Type> {
    match node.get("attr")?.get(name)?.get("type")?.text()?.strip_prefix("DT_")? {
        "FLOAT" => Some(Type::F32),
        "DOUBLE" => Some(Type::F64),
        "HALF" => Some(Type::F16),
        name => constants::element_type(&name.to_ascii_lowercase()),
    }
}

/// As protobuf writes it in JSON: long integers are text, and strings are in base 64.
fn attribute(value: &Item) -> Option<Attr> {
    let int = |item: &Item| item.int().or_else(|| item.text()?.parse().ok());
    let Value::Dict(fields) = value else { return None };
    let (kind, item) = fields.first_key_value()?;
    Some(match (&**kind, item.text()) {
        ("b", _) => item.flag()?.into(),
        ("f", _) => (item.float()? as f32).into(),
        ("i", _) => int(item)?.into(),
        ("s", Some("TkhXQw==")) => "NHWC".into(),
        ("list", _) => {
            let items = item.get("i").and_then(Value::list).unwrap_or_default();
            items.iter().map(int).collect::<Option<Vec<_>>>()?.into()
        }
        _ => return None,
    })
}
