//! The model's inputs and outputs, and their names.

use std::collections::BTreeSet;

use tfmill_input::{Selection, entry_function};
use tfmill_ir::{Attr, Attrs, Ir, Op, Type};
use tfmill_keras_files::{Edge, Layer, Value};
use tfmill_tf::expr::Expr;
use tfmill_tf::saved_model::{EXPORTED_NAMES, INDEX_PATH, SEMANTICS};

use crate::call::Flow;
use crate::place::Place;
use crate::walk::{Importer, Outcome};
use crate::{Result, constants};

pub const KEY: &str = "serving_default";

pub struct Input {
    name: String,
    pub ty: Type,
    /// Among the model's own inputs, which `--inputs` may have put in another order.
    position: usize,
}

pub fn inputs(model: &Layer, selection: &Selection) -> Result<Vec<Input>> {
    if let Some(key) = selection.signatures.iter().find(|key| *key != KEY) {
        return Err(format!("--signature: there is no '{key}'; the one signature is '{KEY}'"));
    }
    let declared = match &model.wiring {
        Some(wiring) => {
            let input = |(name, edge): (String, &Edge)| {
                let layer = model.children.iter().find(|layer| layer.name == edge.layer);
                Ok((name, declared_type(layer.ok_or("it is damaged: an input is missing")?)))
            };
            named_ends(&wiring.inputs).into_iter().map(input).collect::<Result<_>>()?
        }
        None => vec![input_of_sequence(model).ok_or("it is a model without layers")?],
    };
    let names: Vec<_> = declared.iter().map(|input| &input.0).collect();
    let shaped = selection.input_shapes.iter().map(|it| ("--input-shape", &it.0));
    let mut asked = selection.inputs.iter().map(|name| ("--inputs", name)).chain(shaped);
    if let Some((flag, name)) = asked.find(|it| !names.contains(&it.1)) {
        return Err(format!("{flag}: there is no '{name}'; the inputs are {}", listed(names)));
    }
    let mut inputs = Vec::new();
    for ((name, ty), position) in declared.into_iter().zip(0..) {
        let ty =
            ty.ok_or_else(|| format!("tfmill does not take the type of the input '{name}'"))?;
        let ty = selection.pin(&name, ty, |given| given == name)?;
        if ty.rank().is_none() {
            return Err(format!("its input has no shape: give --input-shape {name}=SIZES"));
        }
        inputs.push(Input { name, ty, position });
    }
    let asked_position = |input: &Input| selection.inputs.iter().position(|it| *it == input.name);
    inputs.sort_by_key(|input| asked_position(input).unwrap_or(usize::MAX));
    Ok(inputs)
}

pub fn in_model_order<'g>(inputs: &[Input], arguments: &[Expr<'g>]) -> Outcome<'g> {
    let mut pairs: Vec<_> = inputs.iter().zip(arguments).collect();
    pairs.sort_by_key(|pair| pair.0.position);
    Some(pairs.into_iter().map(|pair| (*pair.1).into()).collect())
}

/// In old files the first layer states the input, or the model remembers what it was built for.
fn input_of_sequence(model: &Layer) -> Option<(String, Option<Type>)> {
    let first = model.children.first()?;
    if first.class == "InputLayer" {
        return Some((first.name.clone(), declared_type(first)));
    }
    let mut firsts = std::iter::successors(Some(model), |layer| layer.children.first());
    let stating = firsts.find(|layer| declared_shape(layer).is_some()).unwrap_or(first);
    Some((format!("{}_input", first.name), declared_type(stating)))
}

pub fn declared_shape(layer: &Layer) -> Option<Vec<i64>> {
    let keys = ["batch_shape", "batch_input_shape", "build_input_shape"];
    let sizes = keys.iter().find_map(|key| layer.config.get(*key)?.list())?;
    let size = |size: &Value<_>| match size {
        Value::None => Some(-1),
        size => size.int().filter(|size| (0..=i32::MAX.into()).contains(size)),
    };
    sizes.iter().map(size).collect()
}

fn declared_type(layer: &Layer) -> Option<Type> {
    let element = match layer.config.get("dtype").and_then(constants::policy_name) {
        Some(name) if !name.starts_with("mixed") => constants::element_type(name)?,
        _ => Type::F32,
    };
    Some(Type::shaped(declared_shape(layer).as_deref(), element))
}

/// Each is named after its key in a dict, or else after its layer.
fn named_ends(ends: &Value<Edge>) -> Vec<(String, &Edge)> {
    let named: Vec<_> = match ends {
        Value::Dict(members) => (members.iter())
            .flat_map(|(key, item)| item.tensors().into_iter().map(|edge| (key.clone(), edge)))
            .collect(),
        _ => ends.tensors().into_iter().map(|edge| (edge.layer.clone(), edge)).collect(),
    };
    distinct(named)
}

/// The second result of `lstm` becomes `lstm_1`, unless another has that name.
fn distinct<T>(mut named: Vec<(String, T)>) -> Vec<(String, T)> {
    let mut taken: BTreeSet<_> = named.iter().map(|it| it.0.clone()).collect();
    let mut seen = std::collections::BTreeMap::new();
    for (name, _) in &mut named {
        let number = seen.entry(name.clone()).or_insert(0);
        if *number > 0 {
            while !taken.insert(format!("{name}_{number}")) {
                *number += 1;
            }
            *name = format!("{name}_{number}");
        }
        *number += 1;
    }
    named
}

/// The model's own outputs, or those that `--outputs` asks for.
pub fn outputs<'g>(
    importer: &Importer<'g>,
    model: &Place,
    results: Vec<Option<Flow<'g>>>,
    selection: &Selection,
) -> Result<Vec<(String, Expr<'g>)>> {
    let names: Vec<_> = match (&model.wiring, model.children.last()) {
        (Some(wiring), _) => named_ends(&wiring.outputs).into_iter().map(|it| it.0).collect(),
        (None, last) => last.map(|it| vec![it.name.clone(); results.len()]).unwrap_or_default(),
    };
    let own = distinct(names.into_iter().zip(results).collect());
    let mut chosen = if selection.outputs.is_empty() { own.clone() } else { Vec::new() };
    for name in selection.outputs {
        match own.iter().find(|output| output.0 == *name) {
            Some(output) => chosen.push(output.clone()),
            None => chosen.extend(cut(importer, name)?.into_iter().map(|it| (name.clone(), it))),
        }
    }
    let value = |(name, flow): (String, Option<Flow<'g>>)| Some((name, flow?.value));
    let outputs: Option<Vec<_>> = distinct(chosen).into_iter().map(value).collect();
    outputs.filter(|outputs| !outputs.is_empty()).ok_or_else(|| importer.obstacles.message())
}

/// All results of the layer with this path, or with this name if only one has it.
fn cut<'g>(importer: &Importer<'g>, name: &str) -> Result<Vec<Option<Flow<'g>>>> {
    let outcomes = importer.outcomes.borrow();
    let is_named = |path: &&String| path.strip_suffix(name).is_some_and(|it| it.ends_with('/'));
    let calls = match (outcomes.get(name), outcomes.keys().filter(is_named).collect::<Vec<_>>()) {
        (Some(calls), _) => calls,
        (None, paths) if paths.len() == 1 => &outcomes[paths[0]],
        (None, paths) if paths.is_empty() => {
            let known = listed(outcomes.keys());
            return Err(format!("--outputs: there is no layer '{name}'; the layers are {known}"));
        }
        (None, paths) => return Err(format!("--outputs: '{name}' may mean {}", listed(paths))),
    };
    let results = |outcome: &Outcome<'g>| match outcome {
        Some(flows) => flows.iter().copied().map(Some).collect(),
        None => vec![None],
    };
    Ok(calls.iter().flat_map(results).collect())
}

fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    tfmill_input::list(names.into_iter().map(String::as_str))
}

/// Makes `main` the signature. A cut takes only the inputs that it needs.
pub fn export(
    ir: &mut Ir,
    main: Op,
    inputs: Vec<Input>,
    outputs: &[String],
    selection: &Selection,
) {
    let is_kept = |(input, &argument): (&Input, &_)| {
        selection.outputs.is_empty()
            || selection.inputs.contains(&input.name)
            || ir.is_used(argument)
    };
    let kept: Vec<_> = inputs.iter().zip(ir.function_args(main)).map(is_kept).collect();
    ir.retain_function_args(main, |at| kept[at]);
    let inputs: Vec<_> =
        inputs.into_iter().zip(kept).filter(|it| it.1).map(|it| it.0.name).collect();
    let index_path = |name: &String| Attrs::new().with(INDEX_PATH, vec![name.as_str()]);
    inputs.iter().zip(0..).for_each(|(name, at)| ir.set_arg_attrs(main, at, index_path(name)));
    outputs.iter().zip(0..).for_each(|(name, at)| ir.set_result_attrs(main, at, index_path(name)));
    ir.set_attr(main, "tf.entry_function", entry_function(&inputs, outputs));
    publish(ir, main, KEY);
    ir.set_attr(ir.module(), SEMANTICS, Attr::Unit);
}

pub fn publish(ir: &mut Ir, function: Op, name: &str) {
    ir.remove_attr(function, "sym_visibility");
    ir.set_attr(function, EXPORTED_NAMES, vec![name]);
}
