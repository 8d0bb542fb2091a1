//! From a library function to a `func.func`.

use tfmill_ir::{Attr, Attrs, Name, Op, Type};
use tfmill_tf::data_type::{self, REF_OFFSET};
use tfmill_tf_files::proto::{
    ArgDef, FunctionDef, NamedAttr, NodeDef, TensorShape, Value, find_attr,
};
use tfmill_tf_files::{bail, error};

use tfmill_tf::signature::{Signature, Trait};

use super::attrs::{element_type, prefixed, shaped};
use super::{Body, Endpoint, Graph, Importer, Style};
use crate::Result;

impl Importer<'_> {
    pub(super) fn import_function(&mut self, symbol: Name, definition: &FunctionDef) -> Result<()> {
        let signature = &definition.signature;
        let graph = Graph::of_function(&signature.name, &signature.inputs, &definition.nodes)?;
        let function = self.add_function(symbol, false);
        let mut body = Body { prunes: self.style == Style::Lean, ..Body::default() };
        let mut noted = vec![&[][..]; signature.inputs.len()];
        for entry in &definition.arg_attrs {
            if let Some(attrs) = noted.get_mut(entry.index as usize) {
                *attrs = &entry.value.attrs[..];
            }
        }
        let input_shapes = shapes(&definition.attrs, "_input_shapes");
        for (index, arg) in signature.inputs.iter().enumerate() {
            let shape = shapes(noted[index], "_output_shapes").first().or(input_shapes.get(index));
            let value = self.add_argument(function, argument_type(arg, shape)?)?;
            body.feeds.insert(Endpoint { node: graph.nodes.len() + index, output: 0 }, value);
        }
        for output in &signature.outputs {
            let returned = definition.returns.iter().rfind(|pair| pair.key == output.name);
            let returned =
                returned.ok_or_else(|| error!("it does not return '{}'", output.name))?;
            body.fetches.push(self.endpoint(&graph, &returned.value)?);
        }
        for pair in &definition.control_returns {
            body.targets.push(graph.require(&pair.value)?);
        }
        if body.prunes && body.targets.is_empty() {
            // Before functions had control outputs, all their stateful nodes ran.
            for (index, node) in graph.nodes.iter().enumerate() {
                let only_acts =
                    |known: &Signature| known.has(Trait::Stateful) && known.outputs.is_empty();
                body.targets
                    .extend(self.kind(&node.op)?.signature.is_some_and(only_acts).then_some(index));
            }
        }
        body.targets.sort_unstable();
        self.import_body(function, &graph, &body)?;
        self.add_function_attrs(function, definition)?;
        if self.style == Style::Verbatim {
            self.add_arg_attrs(function, definition, &noted)?;
        }
        Ok(())
    }

    pub fn add_argument(&mut self, function: Op, ty: Type) -> Result<tfmill_ir::Value> {
        let entry = self.ir.body(function).ok_or_else(|| error!("a function has no body"))?;
        Ok(self.ir.add_arg(entry, ty))
    }

    fn add_function_attrs(&mut self, function: Op, definition: &FunctionDef) -> Result<()> {
        let (name, is_lean) = (definition.signature.name.as_str(), self.style == Style::Lean);
        let kept = definition.attrs.iter().filter(|attr| !is_lean || attr.key != "_input_shapes");
        let mut attrs = prefixed("tf.", kept, self.style)?;
        if definition.signature.is_stateful {
            attrs.set("tf.signature.is_stateful", Attr::Unit);
        }
        if self.notes_function_names {
            attrs.set("tf._original_func_name", name);
        }
        if let Some(gradient) = self.library.gradient(name).filter(|_| !is_lean) {
            attrs.set("tf.gradient", Attr::Symbol(self.mention(gradient)?));
        }
        self.ir.edit_attrs(function, |own| own.extend(attrs));
        Ok(())
    }

    fn add_arg_attrs(
        &mut self,
        function: Op,
        definition: &FunctionDef,
        noted: &[&[NamedAttr]],
    ) -> Result<()> {
        for (index, noted) in noted.iter().enumerate() {
            let mut attrs = port_attrs(noted, "")?;
            if let Some(entry) =
                definition.resource_ids.iter().find(|id| id.index as usize == index)
            {
                attrs.set("tf._resource_arg_unique_id", i64::from(entry.id));
            }
            if !attrs.is_empty() {
                self.ir.set_arg_attrs(function, index, attrs);
            }
        }
        Ok(())
    }

    /// The type of an `_Arg` node.
    pub fn arg_node_type(&mut self, node: &NodeDef) -> Result<Type> {
        let Some(&Value::Type(number)) = node.attr("T") else {
            bail!("node '{}' has no type", node.name);
        };
        let mut element = element_type(number)?;
        if let Some(Value::List(list)) = node.attr("_handle_dtypes") {
            let held = list.types.iter().copied().zip(shapes(&node.attrs, "_handle_shapes"));
            element = holding(element, held)?;
        }
        let shape = shapes(&node.attrs, "_output_shapes").first();
        Ok(shape.map_or(Type::unranked(element), |shape| shaped(shape, element)))
    }

    /// What an `_Arg` or `_Retval` node says of the argument or result that it becomes.
    pub fn port_attrs(node: &NodeDef) -> Result<Attrs> {
        port_attrs(&node.attrs, &node.device)
    }
}

fn port_attrs(noted: &[NamedAttr], device: &str) -> Result<Attrs> {
    let in_type = ["_output_shapes", "_handle_dtypes", "_handle_shapes"];
    let kept =
        noted.iter().filter(|attr| attr.key.starts_with('_') && !in_type.contains(&&*attr.key));
    let attrs = prefixed("tf.", kept, Style::Verbatim)?;
    Ok(if device.is_empty() { attrs } else { attrs.with("tf.device", device) })
}

fn shapes<'a>(attrs: &'a [NamedAttr], name: &str) -> &'a [TensorShape] {
    if let Some(Value::List(list)) = find_attr(attrs, name) { &list.shapes } else { &[] }
}

fn argument_type(arg: &ArgDef, shape: Option<&TensorShape>) -> Result<Type> {
    if !(arg.type_attr.is_empty() && arg.type_list_attr.is_empty() && arg.number_attr.is_empty()) {
        bail!(
            "the type of '{}' depends on attributes: templated functions are not supported",
            arg.name
        );
    }
    let element = element_type(arg.dtype.saturating_add(if arg.is_ref { REF_OFFSET } else { 0 }))?;
    let element = holding(element, arg.handle_data.iter().map(|held| (held.dtype, &held.shape)))?;
    Ok(shape.map_or(Type::unranked(element), |shape| shaped(shape, element)))
}

/// A resource that holds such tensors. Any other element stays as it is.
fn holding<'a>(element: Type, held: impl Iterator<Item = (i32, &'a TensorShape)>) -> Result<Type> {
    if !data_type::is_resource(element) {
        return Ok(element);
    }
    let types = held.map(|(number, shape)| Ok(shaped(shape, element_type(number)?)));
    Ok(Type::dialect("tf_type.resource", &types.collect::<Result<Vec<_>>>()?))
}
