//! The types of a node's outputs, as far as its attributes tell them.

use tfmill_ir::Type;
use tfmill_tf::data_type::{self, REF_OFFSET};
use tfmill_tf_files::proto::{NodeDef, TensorShape, Value};
use tfmill_tf_files::{bail, error};

use super::Importer;
use super::attrs::{element_type, shaped};
use super::kind::Kind;
use crate::Result;

/// Up to this producer version, a placeholder's empty shape means that its rank is unknown.
const LAST_WITHOUT_SCALAR_PLACEHOLDERS: i32 = 21;

impl Importer<'_> {
    pub fn output_types(&mut self, node: &NodeDef) -> Result<Vec<Type>> {
        let kind = self.kind(&node.op)?;
        self.result_types(&kind, node)
    }

    pub(super) fn result_types(&self, kind: &Kind, node: &NodeDef) -> Result<Vec<Type>> {
        if let Some(ty) = self.special_type(kind, node)? {
            return Ok(vec![ty]);
        }
        let mut numbers = Vec::new();
        for arg in kind.outputs.iter().flatten() {
            let offset = if arg.is_ref { REF_OFFSET } else { 0 };
            kind.each_type(node, arg, &mut |number| numbers.push(number % REF_OFFSET + offset))?;
        }
        if kind.outputs.is_none() {
            numbers = guess_types(node);
        }
        let shapes = self.shapes(kind, node, numbers.len()).unwrap_or_default();
        let result = |(index, &number): (usize, &i32)| {
            let element = element_type(number)?;
            Ok(shapes
                .get(index)
                .map_or_else(|| Type::unranked(element), |shape| shaped(shape, element)))
        };
        numbers.iter().enumerate().map(result).collect()
    }

    /// For ops whose one result says more than an element type and a shape attribute would.
    fn special_type(&self, kind: &Kind, node: &NodeDef) -> Result<Option<Type>> {
        let element = |attr| element_type(kind.type_attr(node, attr)?);
        Ok(Some(match (kind.name, node.attr("shape")) {
            ("tf.Const", _) => {
                let Some(Value::Tensor(value)) = node.attr("value") else {
                    bail!("its attribute 'value' is missing or not a tensor");
                };
                shaped(&value.shape, element_type(value.dtype)?)
            }
            ("tf.VarHandleOp", shape) => {
                let Some(Value::Shape(shape)) = shape else {
                    return Err(error!("its attribute 'shape' is missing or not a shape"));
                };
                data_type::handle(shaped(shape, element("dtype")?))
            }
            ("tf.TensorListReserve" | "tf.EmptyTensorList", _) => {
                let content = Type::unranked(element("element_dtype")?);
                Type::tensor(&[], Type::dialect("tf_type.variant", &[content]))
            }
            ("tf.Placeholder", Some(Value::Shape(shape)))
                if shape.dims.is_empty() && self.producer <= LAST_WITHOUT_SCALAR_PLACEHOLDERS =>
            {
                Type::unranked(element("dtype")?)
            }
            _ => return Ok(None),
        }))
    }

    fn shapes<'n>(
        &self,
        kind: &Kind,
        node: &'n NodeDef,
        count: usize,
    ) -> Option<&'n [TensorShape]> {
        let listed = |attr| match node.attr(attr)? {
            Value::Shape(shape) if count == 1 => Some(std::slice::from_ref(shape)),
            Value::List(list) if list.shapes.len() == count => Some(&list.shapes[..]),
            _ => None,
        };
        let declared = match kind.name {
            "tf.Placeholder" | "tf.PlaceholderV2" | "tf.VariableV2" | "tf.InfeedDequeue" => {
                listed("shape")
            }
            _ => ["output_shapes", "shapes", "shape"]
                .into_iter()
                .filter(|attr| kind.derived.contains(attr))
                .find_map(listed),
        };
        // Nothing else can tell the shapes of a custom op.
        let trusted = self.trusts_noted_shapes || kind.outputs.is_none();
        declared.or_else(|| listed("_output_shapes").filter(|_| trusted))
    }
}

/// A GraphDef does not describe its custom ops. Failing any hint, each output is a float.
fn guess_types(node: &NodeDef) -> Vec<i32> {
    let list = |attr| if let Some(Value::List(list)) = node.attr(attr) { Some(list) } else { None };
    if let Some(list) = ["_output_types", "Tout"].into_iter().find_map(list) {
        return list.types.clone();
    }
    let hinted = ["out_type", "dtype", "T"].into_iter().find_map(|attr| match node.attr(attr)? {
        Value::Type(number) => Some(*number),
        _ => None,
    });
    vec![hinted.unwrap_or(1); list("_output_shapes").map_or(1, |list| list.shapes.len())]
}
