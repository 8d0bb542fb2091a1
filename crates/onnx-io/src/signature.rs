//! The one signature of a model: its inputs and outputs, as the user has chosen and shaped them.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use tfmill_input::{Selection, entry_function};
use tfmill_ir::{Attr, Attrs, Ir, Loc, Op, Type};
use tfmill_onnx_files::{self as file, Declared, MOST_AXES, Model};
use tfmill_tf::expr::{Expr, Graph};
use tfmill_tf::saved_model::{EXPORTED_NAMES, INDEX_PATH, SEMANTICS};

use crate::fault::{Fault, Result, bail, ensure};
use crate::item::Item;
use crate::schedule;
use crate::scope::Scope;
use crate::words::Words;

const KEY: &str = "serving_default";
/// The entry of a `.tflite` file's metadata that names the ends whose channels were moved, one on
/// each line.
const CHANNELS_LAST: &str = "tfmill_channels_last";

/// Adds the model to an empty module. Gives what the user should hear of it.
pub fn import(ir: &mut Ir, model: Model, selection: &Selection) -> Result<Vec<String>, String> {
    let model = Rc::new(model);
    let ends = Ends::of(&model, selection).map_err(|fault| fault.message)?;
    let (function, moved) =
        Graph::in_module(ir, |graph| ends.build(graph)).map_err(|fault| fault.message)?;
    tfmill_rewrite::erase_dead_ops(ir, function);
    ends.export(ir, function);
    if moved.is_empty() {
        return Ok(Vec::new());
    }
    ir.set_attr(ir.module(), "tfl.metadata", Attrs::new().with(CHANNELS_LAST, moved.join("\n")));
    Ok(vec![format!("the channels come last in '{}'", moved.join("', '"))])
}

/// The ends whose channels `--channels-last` has moved, in a module or in the file made of it.
pub fn moved_ends(ir: &Ir) -> Option<Vec<String>> {
    let metadata: Attrs = ir.get(ir.module(), "tfl.metadata")?;
    Some(metadata.get(CHANNELS_LAST)?.as_str()?.split('\n').map(String::from).collect())
}

struct Ends<'a> {
    model: &'a Rc<Model>,
    selection: &'a Selection<'a>,
    inputs: Vec<&'a str>,
    outputs: Vec<&'a str>,
}

/// The inputs that the caller must feed.
fn own_inputs(graph: &file::Graph) -> Vec<&str> {
    let names = graph.inputs.iter().map(|port| port.name.as_str());
    names.filter(|name| !graph.initializers.contains_key(*name)).collect()
}

/// The graph's own inputs that `wanted` depends on, past the values that are `given`.
fn inputs_of<'a>(graph: &'a file::Graph, given: &[&str], wanted: &[&str]) -> Result<Vec<&'a str>> {
    let nodes = schedule::needed(graph, given, wanted)?;
    let read: FxHashSet<&str> = nodes
        .into_iter()
        .flat_map(|it| schedule::reads(it))
        .chain(wanted.iter().copied())
        .collect();
    Ok(own_inputs(graph).into_iter().filter(|name| read.contains(name)).collect())
}

impl<'a> Ends<'a> {
    fn of(model: &'a Rc<Model>, selection: &'a Selection) -> Result<Ends<'a>> {
        let graph = &model.graph;
        let mut outputs: Vec<&str> = graph.outputs.iter().map(|port| port.name.as_str()).collect();
        let mut inputs = own_inputs(graph);
        for (flag, names, own) in
            [("--inputs", selection.inputs, &inputs), ("--outputs", selection.outputs, &outputs)]
        {
            if let Some(name) = names.iter().find(|name| !has_value(graph, name)) {
                let own = own.join(", ");
                bail!("{flag} names '{name}', which is no value of the graph; its own are [{own}]");
            }
        }
        if !selection.outputs.is_empty() {
            let of_all = inputs_of(graph, &[], &outputs)?;
            outputs = selection.outputs.iter().map(String::as_str).collect();
            let of_chosen = inputs_of(graph, &[], &outputs)?;
            inputs.retain(|name| of_chosen.contains(name) || !of_all.contains(name));
        }
        if !selection.inputs.is_empty() {
            inputs = selection.inputs.iter().map(String::as_str).collect();
            let needed = inputs_of(graph, &inputs, &outputs)?;
            if let Some(name) = needed.iter().find(|name| !inputs.contains(name)) {
                bail!("the outputs need the input '{name}', which --inputs does not name");
            }
        }
        let mut seen = FxHashSet::default();
        outputs.retain(|name| seen.insert(*name));
        ensure!(!outputs.is_empty(), "the graph has no outputs: choose some with --outputs");
        let ends = Ends { model, selection, inputs, outputs };
        ends.check_names().map(|()| ends)
    }

    fn check_names(&self) -> Result {
        let (inputs, outputs) = (&self.inputs, &self.outputs);
        let distinct: FxHashSet<_> = inputs.iter().collect();
        ensure!(distinct.len() == inputs.len(), "two of the graph's inputs have one name");
        ensure!(!inputs.contains(&"") && !outputs.contains(&""), "an input or output has no name");
        let (inputs, outputs) = (inputs.join(", "), outputs.join(", "));
        for (name, _) in self.selection.input_shapes {
            let is_known = self.inputs.contains(&name.as_str());
            ensure!(is_known, "--input-shape names '{name}', but the inputs are [{inputs}]");
        }
        for name in self.selection.channels_last.unwrap_or_default() {
            ensure!(
                self.inputs.contains(&name.as_str()) || self.outputs.contains(&name.as_str()),
                "--channels-last names '{name}', but the inputs are [{inputs}] and the outputs \
                 [{outputs}]"
            );
        }
        Ok(())
    }

    /// Whether one of the ends on a `side` is to have its channels last.
    fn is_moved(&self, side: &[&str], name: &str, ty: Type) -> Result<bool> {
        let Some(named) = self.selection.channels_last else { return Ok(false) };
        if !named.iter().any(|named| side.contains(&named.as_str())) {
            return Ok(ty.rank() == Some(4));
        }
        let is_named = named.iter().any(|named| named == name);
        ensure!(
            !is_named || ty.rank() >= Some(3),
            "--channels-last names '{name}', which is not known to have three axes or more"
        );
        Ok(is_named)
    }

    /// The function, and the ends whose channels were moved.
    fn build(&self, graph: Graph) -> Result<(Op, Vec<&'a str>)> {
        let (mut types, mut moved) = (Vec::new(), Vec::new());
        for &name in &self.inputs {
            let mut ty = self.input_type(graph, name)?;
            // An input of open rank has the rank that the user gives it.
            let pin = |ty| self.selection.pin(name, ty, |it| it == name);
            if self.is_moved(&self.inputs, name, if ty.rank().is_some() { ty } else { pin(ty)? })? {
                if let Some([batch, channels, others @ ..]) = ty.shape() {
                    ty = ty.with_shape(&[&[*batch], others, &[*channels]].concat());
                }
                moved.push(name);
            }
            types.push(checked(name, pin(ty)?)?);
        }
        let function = graph.function(KEY, &types, |arguments| -> Result<_> {
            let mut inputs = arguments.to_vec();
            for (input, name) in
                inputs.iter_mut().zip(&self.inputs).filter(|it| moved.contains(it.1))
            {
                graph.locate(Loc::named(*name));
                *input = input.channels_first();
            }
            let mut outputs = self.run(graph, &self.inputs, &inputs, &self.outputs)?;
            for (output, &name) in outputs.iter_mut().zip(&self.outputs) {
                *output = crate::ops::unpacked(*output);
                if self.is_moved(&self.outputs, name, output.ty())? {
                    graph.locate(Loc::named(name));
                    *output = output.channels_last();
                    moved.push(name);
                }
            }
            Ok(outputs)
        })?;
        ensure!(
            self.selection.channels_last.is_none() || !moved.is_empty(),
            "--channels-last finds no input or output with four axes; name those that it is to move"
        );
        Ok((function, moved))
    }

    fn run<'g>(
        &self,
        graph: Graph<'g>,
        names: &[&str],
        values: &[Expr<'g>],
        wanted: &[&str],
    ) -> Result<Vec<Expr<'g>>> {
        let scope = Scope::of_model(graph, self.model.clone());
        let given = names.iter().copied().zip(values.iter().copied().map(Item::Tensor));
        let outputs = scope.run(&self.model.graph, given.collect(), wanted);
        let refusal = scope.importer.refusal.take();
        ensure!(refusal.is_empty(), "{}", refusal.message());
        let tensor = |(item, name): (Item<'g>, _)| {
            item.tensor().map_err(|_| format!("the output '{name}' is not a tensor").into())
        };
        outputs?.into_iter().zip(wanted).map(tensor).collect()
    }

    /// An inner value has the type that the nodes before it give it. Only if they do not convert is
    /// the file's claim believed.
    fn input_type(&self, graph: Graph, name: &str) -> Result<Type> {
        let body = &self.model.graph;
        let declared = |ports: &[file::Port]| match ports.iter().find(|it| it.name == name) {
            Some(file::Port { tensor: Some(Declared { element, shape }), .. }) => {
                let dtype = element.dtype().map_err(|why| format!("the input '{name}': {why}"))?;
                checked(name, Type::shaped(shape.as_deref(), Type::from_dtype(dtype)))
            }
            _ => bail!("the input '{name}' is not declared as a tensor"),
        };
        if body.inputs.iter().any(|port| port.name == name) {
            return declared(&body.inputs);
        }
        let inferred = || {
            let sources = inputs_of(body, &[], &[name])?;
            let types = sources.iter().map(|source| self.input_type(graph, source));
            let run = |values: &[_]| self.run(graph, &sources, values, &[name]);
            tfmill_tf::expr::loops::types_from::<Fault>(
                graph,
                &types.collect::<Result<Vec<_>>>()?,
                &run,
            )
        };
        inferred().map(|types| types[0]).or_else(|fault| declared(&body.claims).or(Err(fault)))
    }

    fn export(&self, ir: &mut Ir, function: Op) {
        let path = |name: &str| Attrs::new().with(INDEX_PATH, vec![name]);
        self.inputs
            .iter()
            .enumerate()
            .for_each(|(at, it)| ir.set_arg_attrs(function, at, path(it)));
        for (at, name) in self.outputs.iter().enumerate() {
            ir.set_result_attrs(function, at, path(name));
        }
        // The names of tensors are listed with commas between them. The signature's stay exact.
        let tensors =
            |names: &[&str]| names.iter().map(|it| it.replace(',', "_")).collect::<Vec<_>>();
        let entry = entry_function(&tensors(&self.inputs), &tensors(&self.outputs));
        ir.set_attr(function, "tf.entry_function", entry);
        ir.set_attr(function, EXPORTED_NAMES, vec![KEY]);
        ir.remove_attr(function, "sym_visibility");
        ir.set_attr(ir.module(), SEMANTICS, Attr::Unit);
    }
}

fn has_value(graph: &file::Graph, name: &str) -> bool {
    graph.inputs.iter().any(|port| port.name == name)
        || graph.initializers.contains_key(name)
        || graph.nodes.iter().any(|node| node.outputs.iter().any(|output| output == name))
}

fn checked(name: &str, ty: Type) -> Result<Type> {
    let sizes = ty.shape().unwrap_or_default();
    ensure!(
        sizes.len() <= MOST_AXES && sizes.iter().all(|&size| i32::try_from(size).is_ok()),
        "the input '{name}' has more than {MOST_AXES} axes, or a size beyond 32 bits"
    );
    Ok(ty)
}
