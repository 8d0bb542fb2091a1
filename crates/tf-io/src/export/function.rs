//! Library functions, and the attributes of arguments and results.

use tfmill_ir::{Attrs, Effect, Op, Result, Type};
use tfmill_tf::data_type::{deref, is_resource};
use tfmill_tf_files::Message;
use tfmill_tf_files::proto::{
    ArgAttrs, ArgAttrsEntry, ArgDef, FunctionDef, HandleData, Library, NamePair, NodeDef, OpDef,
    ResourceId, Value,
};

use super::Exporter;
use super::attrs::{self, Values};
use super::body::Body;
use super::names::Names;

impl Exporter<'_> {
    pub(super) fn function_name(self, function: Op) -> String {
        let original = self
            .ir
            .str_attr(function, "tf._original_func_name")
            .filter(|_| self.options.original_function_names);
        original.or(self.ir.symbol_name(function)).unwrap_or_default().into()
    }

    pub(super) fn library(self, functions: &[Op]) -> Result<Library> {
        let mut library = Library::default();
        let mut gradients = Vec::new();
        for &function in functions {
            if let Some(gradient) = self.ir.resolve(function, "tf.gradient") {
                gradients.push(gradient);
                library.gradients.push(NamePair {
                    key: self.function_name(function),
                    value: self.function_name(gradient),
                });
            }
        }
        let mut functions = functions.to_vec();
        functions.sort_by_key(|function| gradients.contains(function));
        for function in functions.into_iter().filter(|&function| self.ir.body(function).is_some()) {
            let definition =
                self.definition(function).map_err(|error| error.or_at(self.ir, function))?;
            library.functions.push(definition.encode_to_vec().into());
        }
        Ok(library)
    }

    /// The names of a function's arguments and results, and the table that they are taken from.
    pub(super) fn port_names_of(self, function: Op) -> (Vec<String>, Vec<String>, Names) {
        let (mut names, base) = (Names::default(), self.function_name(function));
        let (inputs, results) = self.ir.signature(function);
        let [inputs, results] =
            [inputs, results].map(|types| types.iter().map(|_| names.port(&base)).collect());
        (inputs, results, names)
    }

    fn definition(self, function: Op) -> Result<FunctionDef> {
        let ir = self.ir;
        let (inputs, outputs, mut names) = self.port_names_of(function);
        let body = Body::export(self, function, &inputs, &mut names, true)?;
        let (input_types, output_types) = ir.signature(function);
        let has_state = |&op: &Op| ir.dialect_name(op) == "tf" && ir.effect(op) != Effect::None;
        let signature = OpDef {
            name: self.function_name(function),
            inputs: arg_defs(&inputs, input_types)?,
            outputs: arg_defs(&outputs, output_types)?,
            is_stateful: ir.flag(function, "tf.signature.is_stateful")
                || self.is_runnable() && ir.descendants(function).iter().any(has_state),
            control_outputs: body.targets.clone(),
        };
        let own =
            ["tf.entry_function", "tf.gradient", "tf._original_func_name", "tf._input_shapes"];
        let mut definition = FunctionDef {
            signature,
            nodes: body.nodes,
            returns: outputs
                .into_iter()
                .zip(body.results)
                .map(|(key, value)| NamePair { key, value })
                .collect(),
            control_returns: body
                .targets
                .into_iter()
                .map(|name| NamePair { key: name.clone(), value: name })
                .collect(),
            attrs: attrs::entries(
                self.unprefixed(&ir.attrs(function).filtered(|name| !own.contains(&name)))?,
            ),
            ..FunctionDef::default()
        };
        for (index, &ty) in (0u32..).zip(input_types) {
            let mut values = self.port_values(ir.arg_attrs(function, index as usize))?;
            if let Some(&Value::Int(id)) = values.get("_resource_arg_unique_id") {
                definition.resource_ids.push(ResourceId { index, id: id as u32 });
            }
            values.extend(ty.rank().map(|_| ("_output_shapes".into(), attrs::shapes(&[ty]))));
            if !values.is_empty() {
                definition.arg_attrs.push(ArgAttrsEntry {
                    index,
                    value: ArgAttrs { attrs: attrs::entries(values) },
                });
            }
        }
        Ok(definition)
    }

    /// The attributes that begin with `tf.`, without it.
    fn unprefixed(self, attrs: &Attrs) -> Result<Values> {
        self.values(attrs.iter().filter_map(|(name, attr)| Some((name.strip_prefix("tf.")?, attr))))
    }

    fn port_values(self, attrs: &Attrs) -> Result<Values> {
        self.unprefixed(&attrs.filtered(|name| name.starts_with("tf._")))
    }

    /// An `_Arg` or a `_Retval`.
    pub(super) fn port_node(
        self,
        op: &str,
        name: String,
        index: usize,
        ty: Type,
        attrs: &Attrs,
    ) -> Result<NodeDef> {
        let mut values = self.port_values(attrs)?;
        values.insert("T".into(), attrs::data_type(ty)?);
        values.insert("index".into(), Value::Int(index as i64));
        if op == "_Arg" {
            values.extend(ty.rank().map(|_| ("_output_shapes".into(), attrs::shapes(&[ty]))));
            if is_resource(ty) && !ty.params().is_empty() {
                values.insert("_handle_dtypes".into(), attrs::data_types(ty.params())?);
                values.insert("_handle_shapes".into(), attrs::shapes(ty.params()));
            }
        }
        let device = attrs.get("tf.device").and_then(|device| device.get()).unwrap_or_default();
        Ok(NodeDef {
            name,
            op: op.into(),
            device,
            attrs: attrs::entries(values),
            ..NodeDef::default()
        })
    }
}

fn arg_defs(names: &[String], types: &[Type]) -> Result<Vec<ArgDef>> {
    let held =
        |&ty: &Type| Ok(HandleData { dtype: attrs::type_number(ty)?, shape: attrs::shape(ty) });
    let arg = |(name, &ty): (&String, &Type)| {
        let handle_data =
            ty.params().iter().filter(|_| is_resource(ty)).map(held).collect::<Result<_>>()?;
        Ok(ArgDef {
            name: name.clone(),
            dtype: attrs::type_number(deref(ty))?,
            handle_data,
            ..ArgDef::default()
        })
    };
    names.iter().zip(types).map(arg).collect()
}
