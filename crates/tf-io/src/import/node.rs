//! From one node to the description of its op.

use tfmill_ir::{Attr, Attrs, Loc, Name, OpState, Value, intern};
use tfmill_tf::data_type;
use tfmill_tf::signature::{Arg, Signature, Trait};
use tfmill_tf_files::proto::{FuncRef, NamedAttr, NodeDef, Value as AttrValue};
use tfmill_tf_files::{bail, error};

use super::attrs::{self, element_type};
use super::kind::{Kind, Role};
use super::{Graph, Importer, Style};
use crate::Result;

/// Hints to TensorFlow's placer, executor and tracer, which mean nothing to a compiled model.
const BOOKKEEPING: [&str; 7] = [
    "_class",
    "_collective_manager_ids",
    "_gradient_op_type",
    "_has_manual_control_dependencies",
    "_lower_using_switch_merge",
    "_num_original_outputs",
    "_read_only_resource_inputs",
];

/// What TensorFlow 2 calls a resource that is to be shared with no other.
const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

impl Importer<'_> {
    pub(super) fn op_state(
        &mut self,
        graph: &Graph,
        kind: &Kind,
        node: &NodeDef,
        operands: Vec<Value>,
    ) -> Result<OpState> {
        let mut state = OpState::new(kind.name);
        state.results = Some(self.result_types(kind, node)?);
        state.attrs = kind.defaults.clone();
        for attr in &node.attrs {
            self.add_attr(kind, attr, &mut state.attrs)
                .map_err(|error| error.within(format_args!("attribute '{}'", attr.key)))?;
        }
        let attrs = &mut state.attrs;
        if self.style == Style::Verbatim {
            attrs.set("device", full_device_name(&node.device));
        }
        if kind.role == Role::Call {
            attrs.set("f", Attr::Symbol(self.mention(&node.op)?));
        }
        if let Some(signature) = kind.signature {
            add_implied_attrs(kind, signature, node, attrs)?;
            if self.names_resources && signature.attr("shared_name").is_some() {
                name_resource(graph, node, attrs);
            }
            if self.style == Style::Lean {
                self.check(kind, signature, node, &operands)?;
            }
        }
        state.operands = operands;
        Ok(state)
    }

    fn add_attr(&mut self, kind: &Kind, attr: &NamedAttr, attrs: &mut Attrs) -> Result<()> {
        let (key, value) = (attr.key.as_str(), attr.value.value.as_ref());
        let def = kind.signature.and_then(|signature| signature.attr(key));
        if def.is_some_and(|def| !attrs::fits(def, value)) {
            bail!("its value is of the wrong kind");
        }
        let is_bookkeeping = self.style == Style::Lean && BOOKKEEPING.contains(&key);
        if key == "_output_shapes" || kind.derived.contains(&key) || is_bookkeeping {
            return Ok(());
        }
        let name = def.map_or_else(|| intern(key), |def| def.name);
        match value {
            None if def.is_some() => drop(attrs.set(name, Vec::<Attr>::new())),
            Some(AttrValue::Type(0)) => {}
            Some(AttrValue::Func(reference)) => self.add_function_attr(name, reference, attrs)?,
            _ => {
                let style = self.style;
                let symbol =
                    &mut |reference: &FuncRef| self.mention(&reference.name).map(Attr::Symbol);
                attrs.set(name, attrs::convert(value, style, symbol)?);
            }
        }
        Ok(())
    }

    /// The attributes that a function is instantiated with stand beside it, as `name.attribute`.
    fn add_function_attr(
        &mut self,
        name: Name,
        reference: &FuncRef,
        attrs: &mut Attrs,
    ) -> Result<()> {
        if !reference.name.is_empty() {
            attrs.set(name, Attr::Symbol(self.mention(&reference.name)?));
            attrs.extend(attrs::prefixed(&format!("{name}."), &reference.attrs, self.style)?);
        }
        Ok(())
    }

    /// Refuses a node that TensorFlow would refuse, so that no pass has to wonder.
    fn check(
        &mut self,
        kind: &Kind,
        signature: &Signature,
        node: &NodeDef,
        operands: &[Value],
    ) -> Result<()> {
        let mut wanted = Vec::with_capacity(operands.len());
        for arg in &signature.inputs {
            kind.each_type(node, arg, &mut |number| wanted.push(number))?;
        }
        if wanted.len() != operands.len() {
            bail!("it has {} inputs, but takes {}", operands.len(), wanted.len());
        }
        for (index, (&number, &operand)) in wanted.iter().zip(operands).enumerate() {
            let found = self.ir.element(operand);
            let number = number % data_type::REF_OFFSET;
            if data_type::to_number(data_type::deref(found)) != Some(number) {
                let wanted = element_type(number)?;
                if !self.is_guessed(operand) {
                    bail!("its input {index} is of type {found}, not {wanted}");
                }
                self.ir.set_type(operand, self.ir.ty(operand).with_element(wanted));
            }
        }
        let mut required = signature.attrs.iter().filter(|attr| attr.default.is_none());
        match required.find(|attr| node.attrs.iter().all(|given| given.key != attr.name)) {
            Some(attr) => Err(error!("it lacks the attribute '{}'", attr.name)),
            None => Ok(()),
        }
    }

    /// Whether `value` comes from an undescribed custom op, and nothing relies on its type yet.
    fn is_guessed(&self, value: Value) -> bool {
        let name = self.ir.defining_op(value).and_then(|op| self.ir.name(op).strip_prefix("tf."));
        let kind = name.and_then(|name| self.kinds.get(name));
        kind.is_some_and(|kind| kind.outputs.is_none()) && !self.ir.is_used(value)
    }

    pub(super) fn location(&self, graph: &Graph, node: &NodeDef) -> Loc {
        if self.style == Style::Lean {
            return Loc::named(node.name.as_str());
        }
        let within = |name: &str, function: Option<&str>| match function {
            Some(function) if !function.is_empty() => Loc::named(format!("{name}@{function}")),
            _ => Loc::named(name),
        };
        let mut parts = vec![Loc::named(format!("{}:", node.op))];
        if let Some(origins) = &node.origins {
            let function = |index: usize| origins.functions.get(index).map(String::as_str);
            let names = origins.nodes.iter().enumerate();
            parts.extend(names.map(|(index, name)| within(name, function(index))));
        }
        parts.push(within(&node.name, graph.function));
        Loc::fused(parts)
    }
}

/// What MLIR stores, and a node leaves to be worked out.
pub(super) fn add_implied_attrs(
    kind: &Kind,
    signature: &Signature,
    node: &NodeDef,
    attrs: &mut Attrs,
) -> Result<()> {
    let segments = |args: &[Arg]| -> Result<Attr> {
        let lengths = args.iter().map(|arg| Ok(kind.length(node, arg)? as i32));
        Ok(Attr::dense_i32_array(lengths.collect::<Result<Vec<_>>>()?))
    };
    if signature.has(Trait::OperandSegments) {
        attrs.set("operandSegmentSizes", segments(&signature.inputs)?);
    }
    if signature.has(Trait::ResultSegments) {
        attrs.set("resultSegmentSizes", segments(&signature.outputs)?);
    }
    if kind.name == "tf.While"
        && matches!(node.attr("output_shapes"), Some(AttrValue::List(list)) if !list.shapes.is_empty())
    {
        attrs.set("shape_invariant", Attr::Unit);
    }
    Ok(())
}

/// A resource without a shared name belongs to its node, and to TensorFlow 1 a variable's node
/// has the same meaning in every function.
fn name_resource(graph: &Graph, node: &NodeDef, attrs: &mut Attrs) {
    if node.text_attr("shared_name").is_some_and(|name| name != ANONYMOUS) {
        return;
    }
    let is_global = matches!(&*node.op, "Variable" | "VariableV2" | "BatchFunction")
        || attrs.get("use_node_name_sharing") == Some(&Attr::Bool(true));
    match graph.function.filter(|_| !is_global) {
        Some(function) => attrs.set("shared_name", format!("{}@{function}", node.name)),
        None => attrs.set("shared_name", node.name.as_str()),
    };
}

/// Completes a partial name with the first CPU of the local host, as TensorFlow does.
fn full_device_name(device: &str) -> String {
    let mut fields = [("job", "localhost"), ("replica", "0"), ("task", "0")];
    let mut unit = "CPU".to_string();
    for part in device.split('/').filter(|part| !part.is_empty()) {
        match (part.split_once(':'), &mut fields) {
            (Some(("job", value)), [field, _, _])
            | (Some(("replica", value)), [_, field, _])
            | (Some(("task", value)), [_, _, field]) => field.1 = value,
            (Some(("device", value)), _) => unit = value.into(),
            _ => unit = part.to_uppercase(),
        }
    }
    let is_complete = device.is_empty() || unit.contains(':') && device.contains("device:");
    let place = fields.map(|(name, value)| format!("/{name}:{value}")).concat();
    let number = if unit.contains(':') { "" } else { ":0" };
    if is_complete { device.into() } else { format!("{place}/device:{unit}{number}") }
}
