//! From one op to its node.

use tfmill_ir::{Ir, Op, Result, Traits, bail};
use tfmill_tf::data_type::{is_ref, to_number};
use tfmill_tf::signature::{self, AttrKind, Literal, Signature, Trait};
use tfmill_tf_files::Message;
use tfmill_tf_files::proto::{NodeDef, TensorProto, Value};

use super::attrs::{self, Values};
use super::{Entry, ExportOptions, Exporter, derived};

/// Attributes that only MLIR has, or that a node has a field for.
const NOT_ATTRS: [&str; 8] = [
    "arg_attrs",
    "device",
    "is_stateless",
    "name",
    "operandSegmentSizes",
    "res_attrs",
    "resultSegmentSizes",
    "shape_invariant",
];

/// The node that would run `op`, with its type and all its attributes, but no name or inputs.
pub fn node_def(ir: &Ir, op: Op) -> Result<NodeDef> {
    let options = ExportOptions { entry: Entry::Runnable, ..ExportOptions::default() };
    Exporter { ir, options }.node(op).map_err(|error| error.or_at(ir, op))
}

pub(super) fn registered(op_type: &str) -> Option<&'static Signature> {
    signature::lookup(op_type).filter(|signature| signature.has(Trait::Registered))
}

impl Exporter<'_> {
    pub(super) fn node(self, op: Op) -> Result<NodeDef> {
        let ir = self.ir;
        let op_type = self.op_type(op)?;
        let signature = registered(&op_type)
            .filter(|_| ir.callee(op).is_none() || ir.name(op).ends_with(&op_type));
        let stored = ir.attrs(op).iter().filter(|&(name, _)| {
            let is_declared = signature.is_some_and(|signature| signature.attr(name).is_some());
            let is_derived =
                tfmill_tf::signature_of(ir, op).is_some_and(|own| own.derived.contains(&name));
            // TensorFlow refuses attributes that the op does not declare, unless they begin with `_`.
            let is_refused = self.is_runnable()
                && signature.is_some()
                && !is_declared
                && !name.starts_with('_')
                && !name.contains('.');
            let is_callee =
                signature.is_none() && ir.callee(op).is_some() && matches!(name, "f" | "callee");
            !(is_derived || is_refused || is_callee || NOT_ATTRS.contains(&name) && !is_declared)
        });
        let mut values = self.values(stored)?;
        let tensors =
            |values| ir.types(values).into_iter().filter(|ty| ty.is_tensor()).collect::<Vec<_>>();
        let (operands, mut results) = (tensors(ir.operands(op)), tensors(ir.results(op)));
        if op_type.ends_with("NextIteration") {
            results = operands.clone();
        }
        if let Some(signature) = signature {
            derived::add(signature, ir.attrs(op), &operands, &results, &mut values)?;
            self.add_defaults(signature, &mut values)?;
        }
        if !self.is_runnable() && !results.is_empty() {
            values.entry("_output_shapes".into()).or_insert(attrs::shapes(&results));
        }
        Ok(NodeDef {
            op: op_type,
            device: ir.str_attr(op, "device").unwrap_or_default().into(),
            attrs: attrs::entries(values),
            origins: (!self.is_runnable()).then(Box::default),
            ..NodeDef::default()
        })
    }

    fn op_type(self, op: Op) -> Result<String> {
        let ir = self.ir;
        let first =
            |values: &[tfmill_ir::Value]| ir.types(values).into_iter().find(|ty| ty.is_tensor());
        let (input, output) = (first(ir.operands(op)), first(ir.results(op)));
        Ok(match ir.name(op).split_once('.').unwrap_or_default() {
            _ if !ir.regions(op).is_empty() => bail!("has regions, which a graph cannot hold"),
            _ if ir.has(op, Traits::CONSTANT) => "Const".into(),
            ("tf", "LegacyCall") | ("func", "call") => {
                self.function_name(ir.callee(op).ok_or("calls no function")?)
            }
            // Such a cast only changes the static shape, and there is no kernel for handles.
            ("tf", "Cast")
                if input.and_then(to_number) == output.and_then(to_number)
                    && self.is_runnable() =>
            {
                "Identity".into()
            }
            ("tf", name @ ("If" | "While" | "Case")) if ir.flag(op, "is_stateless") => {
                format!("Stateless{name}")
            }
            ("tf", name) => name.into(),
            ("tf_executor", name) => {
                let prefix = if output.or(input).is_some_and(is_ref) { "Ref" } else { "" };
                format!("{prefix}{}", name.trim_end_matches(".Sink"))
            }
            _ => bail!("is not one of TensorFlow's"),
        })
    }

    fn add_defaults(self, signature: &Signature, values: &mut Values) -> Result {
        for attr in &signature.attrs {
            let value = match &attr.default {
                _ if values.contains_key(attr.name) => continue,
                Some(Literal::Tensor(encoded)) => {
                    TensorProto::decode(&encoded[..]).ok().map(|proto| Value::Tensor(proto.into()))
                }
                Some(literal) => {
                    literal.to_attr().map(|default| self.value(&default)).transpose()?
                }
                None if attr.kind == AttrKind::Func && !attr.is_list => {
                    Some(Value::Func(Box::default()))
                }
                None if self.is_runnable() => bail!("lacks the attribute '{}'", attr.name),
                None => None,
            };
            values.extend(value.map(|value| (attr.name.into(), value)));
        }
        Ok(())
    }
}
