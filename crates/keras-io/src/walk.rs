//! Going through a model, call by call.
//!
//! A call that cannot be imported has no results, and nor have those that depend on it. The walk goes
//! on regardless: the user hears of every obstacle at once, and `--outputs` can stop short of them.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use tfmill_ir::{Loc, Op, Query};
use tfmill_keras_files::{Edge, Layer, Value, Version, Wiring};
use tfmill_tf::expr::{Expr, Graph};

use crate::call::{Call, Flow, Item, Keywords};
use crate::place::Place;
use crate::refusal::{self, Obstacles};
use crate::row::{self, Row};
use crate::state::State;
use crate::words::{self, Words};
use crate::{Result, constants, order};

/// Nested models that call each other several times multiply.
const MOST_CALLS: usize = 1 << 18;
const MOST_AXES: usize = 32;

pub type Outcome<'g> = Option<Vec<Flow<'g>>>;

pub struct Importer<'g> {
    pub graph: Graph<'g>,
    pub version: Version,
    pub state: State,
    pub obstacles: Obstacles,
    pub notes: RefCell<BTreeSet<&'static str>>,
    /// The outcomes of each layer's calls, by its path.
    pub outcomes: RefCell<BTreeMap<String, Vec<Outcome<'g>>>>,
    /// The tensors whose masks a layer has taken off, for all that read them later.
    pub unmasked: RefCell<BTreeSet<tfmill_ir::Value>>,
    calls: Cell<usize>,
}

impl<'g> Importer<'g> {
    pub fn new(graph: Graph<'g>, version: Version) -> Self {
        let (state, obstacles, notes, outcomes, unmasked, calls) = Default::default();
        Importer { graph, version, state, obstacles, notes, outcomes, unmasked, calls }
    }

    /// The ops that give the results of layers.
    pub fn ends(&self) -> BTreeSet<Op> {
        let outcomes = self.outcomes.borrow();
        let flows = outcomes.values().flatten().flatten().flatten();
        flows.filter_map(|flow| Some(flow.value.producer()?.op)).collect()
    }

    /// Each of the model's outputs, as far as it can be had. `inputs` has one for each of its own.
    pub fn run_model(self: &Rc<Self>, model: &Place, inputs: Outcome<'g>) -> Vec<Option<Flow<'g>>> {
        match &model.wiring {
            Some(wiring) => self.run_functional(model, wiring, inputs),
            None => self.run_sequence(model, inputs).into_iter().flatten().map(Some).collect(),
        }
    }

    fn run_sequence(self: &Rc<Self>, model: &Place, inputs: Outcome<'g>) -> Outcome<'g> {
        model.inner().fold(inputs, |flows, layer| {
            let argument = flows.map(|flows| match flows[..] {
                [only] => Value::Tensor(only),
                _ => Value::List(flows.into_iter().map(Value::Tensor).collect()),
            });
            self.call(&layer, argument.map(|it| (vec![it], Keywords::new())))
        })
    }

    fn run_functional(
        self: &Rc<Self>,
        model: &Place,
        wiring: &Wiring,
        inputs: Outcome<'g>,
    ) -> Vec<Option<Flow<'g>>> {
        let positions: BTreeMap<&str, usize> =
            model.children.iter().zip(0..).map(|(layer, at)| (&*layer.name, at)).collect();
        let source = |edge: &Edge| Some((*positions.get(&*edge.layer)?, edge.call));
        let mut done = BTreeMap::<order::Key, Outcome>::new();
        for (at, edge) in wiring.inputs.tensors().into_iter().enumerate() {
            let Some((key, layer)) = source(edge).and_then(|it| Some((it, model.child(it.0)?)))
            else {
                continue;
            };
            let given = inputs.as_ref().and_then(|flows| flows.get(at).copied());
            done.insert(key, self.call(&layer, given.map(alone)));
        }
        let fetch = |done: &BTreeMap<_, Outcome<'g>>, edge: &Edge| {
            let flow = match source(edge).and_then(|key| done.get(&key)) {
                Some(outcome) => outcome.as_ref()?.get(edge.output).copied(),
                None => None,
            };
            let missing =
                || format!("a result of '{}' is missing in it", edge.layer.escape_debug());
            let flow: Flow = flow.or_else(|| self.obstacles.note(model, Err(missing())))?;
            let is_unmasked = self.unmasked.borrow().contains(&flow.value.value);
            Some(Flow { mask: flow.mask.filter(|_| !is_unmasked), ..flow })
        };
        let call_at = |(layer, call): order::Key| model.children[layer].calls.get(call);
        let sources =
            |key| call_at(key).into_iter().flat_map(|it| it.edges()).flat_map(source).collect();
        let outputs = wiring.outputs.tensors().into_iter().flat_map(source).collect();
        for key in order::of_calls(outputs, sources) {
            let Some((call, layer)) = call_at(key).zip(model.child(key.0)) else { continue };
            let resolve = |item: &Value<Edge>| item.map(&mut |edge| fetch(&done, edge));
            let arguments: Option<_> = call.arguments.iter().map(resolve).collect();
            let keywords = call.keywords.iter().map(|(key, it)| Some((key.clone(), resolve(it)?)));
            let outcome = self.call(&layer, arguments.zip(keywords.collect()));
            done.insert(key, outcome);
        }
        wiring.outputs.tensors().into_iter().map(|edge| fetch(&done, edge)).collect()
    }

    /// Without `given`, it only looks for obstacles.
    fn call(self: &Rc<Self>, layer: &Place, given: Option<Given<'g>>) -> Outcome<'g> {
        self.calls.set(self.calls.get() + 1);
        if self.calls.get() > MOST_CALLS {
            return self.obstacles.note(layer, Err(format!("it is beyond {MOST_CALLS} calls")));
        }
        let outcome = match (refusal::row_of(layer), given) {
            (Ok(row), Some(given)) => self.obstacles.note(layer, self.apply(layer, row, given)),
            (Ok(_), None) => {
                layer.inner().for_each(|inner| _ = self.call(&inner, None));
                None
            }
            (Err(why), _) => self.obstacles.note(layer, Err(why)),
        };
        self.outcomes.borrow_mut().entry(layer.path.clone()).or_default().push(outcome.clone());
        outcome
    }

    /// For a layer that wraps `layer`.
    pub fn call_inner(self: &Rc<Self>, layer: &Place, given: Given<'g>) -> Result<Vec<Flow<'g>>> {
        let outside = self.graph.edit(|builder| builder.loc.clone());
        let outcome = self.call(layer, Some(given));
        self.graph.locate(outside);
        outcome.ok_or_else(|| refusal::WITHIN.into())
    }

    fn apply(self: &Rc<Self>, layer: &Place, row: &Row, given: Given<'g>) -> Result<Vec<Flow<'g>>> {
        self.graph.locate(Loc::named(&*layer.path));
        let results = Call::new(self, layer, by_name(layer, row, given)?)?.run(row)?;
        results.iter().try_for_each(|flow| check_shape(flow.value)).map(|()| results)
    }
}

/// The arguments of a call, by position and by name.
pub type Given<'g> = (Vec<Item<'g>>, Keywords<'g>);

pub fn alone(input: Flow) -> Given {
    (vec![Value::Tensor(input)], Keywords::new())
}

/// All arguments, under the names that the formula knows them by.
fn by_name<'g>(layer: &Layer, row: &Row, (arguments, keywords): Given<'g>) -> Result<Keywords<'g>> {
    let parameters = match row.parameters {
        "" if row::function_name(layer).is_some() => "x",
        "" => "inputs|x|data",
        parameters => parameters,
    };
    let main_name = |names: &str| names.split('|').next().unwrap_or_default().to_string();
    let mut named = Keywords::new();
    let mut arguments = arguments.into_iter();
    for names in parameters.split(' ') {
        match arguments.next() {
            Some(argument) if names.starts_with('*') => {
                let rest = [argument].into_iter().chain(arguments.by_ref());
                named.insert(main_name(&names[1..]), Value::List(rest.collect()))
            }
            Some(argument) => named.insert(main_name(names), argument),
            None => break,
        };
    }
    if arguments.next().is_some() {
        return Err("it is given more arguments than tfmill knows of".into());
    }
    for (key, item) in keywords {
        let names = parameters.split(' ').find(|names| names.split('|').any(|name| name == key));
        let key = names.map_or(key, main_name);
        if !item.is_none() || !named.contains_key(&key) {
            named.insert(key, item);
        }
    }
    Ok(named)
}

/// Later formulas count on a known rank and sizes that their arithmetic can hold.
fn check_shape(result: Expr) -> Result<()> {
    let Some(shape) = result.shape() else {
        // The first op that lost the shape knows why.
        let unranked = |value: &Expr| value.rank().is_none();
        let earlier = |value: &Expr<'_>| {
            value.producer()?.operands().into_iter().find(unranked).map(|it| it.value)
        };
        let mut first = result;
        while let Some(value) = earlier(&first) {
            first = result.graph.expr(value);
        }
        let misfit = |ir: &_, op| tfmill_tf::infer::misfit(&Query::new(ir, op));
        return Err(match first.producer().and_then(|site| site.read(misfit)) {
            Some(why) => format!("its inputs do not fit: {why}"),
            None => "the rank of its result is not known".into(),
        });
    };
    match shape.len() <= MOST_AXES && shape.iter().all(|&size| size <= i32::MAX.into()) {
        true => Ok(()),
        false => Err("its result is too large".into()),
    }
}

/// A nested model, or a pipeline.
pub fn nested_model(call: Call) -> Result<Vec<Flow>> {
    let (given, model) = (call.option("inputs"), &call.layer);
    // A dict may stand for a list, by the names of the input layers.
    let keys: Vec<&str> = match model.wiring.as_ref().map(|wiring| &wiring.inputs) {
        Some(Value::Dict(inputs)) => inputs.keys().map(String::as_str).collect(),
        Some(inputs) => inputs.tensors().into_iter().map(|edge| &*edge.layer).collect(),
        None => Vec::new(),
    };
    let chosen: Option<Vec<_>> = keys.iter().map(|key| given.get(key)).collect();
    let items = chosen.filter(|items| !items.is_empty()).unwrap_or_else(|| vec![given]);
    let mut inputs: Vec<_> = items.into_iter().flat_map(Value::tensors).copied().collect();
    if model.wiring.as_ref().is_some_and(|wiring| wiring.inputs.tensors().len() != inputs.len()) {
        return Err("it is called with another number of inputs than it has".into());
    }
    let masks = match call.option("mask") {
        Value::List(masks) => masks.iter().collect(),
        Value::Dict(masks) => masks.values().collect(),
        mask => vec![mask],
    };
    for (input, mask) in inputs.iter_mut().zip(masks) {
        input.mask = mask.tensors().first().map(|mask| mask.value).or(input.mask);
    }
    let outputs: Option<Vec<_>> =
        call.importer.run_model(model, Some(inputs)).into_iter().collect();
    outputs.filter(|outputs| !outputs.is_empty()).ok_or_else(|| refusal::WITHIN.into())
}

/// What a nested model is given takes the type of its input, and gains or loses a last axis of one.
pub fn input_layer(call: Call) -> Result<Flow> {
    call.forbid("sparse")?;
    call.forbid("ragged")?;
    let given = **call.option("inputs").tensors().first().ok_or("it is given no tensor")?;
    let dtype = call.layer.config.get("dtype").and_then(constants::policy_name);
    let x = dtype.and_then(constants::element_type).map_or(given.value, |it| given.value.cast(it));
    let declared = crate::signature::declared_shape(&call.layer).unwrap_or_default();
    let value = match words::rank(x)? {
        rank if rank == declared.len() + 1 && x.ty().dim(-1) == Some(1) => x.without_axes(&[-1]),
        rank if rank + 1 == declared.len() && declared.last() == Some(&1) => x.expand_dims(-1),
        _ => x,
    };
    Ok(Flow { value, ..given })
}
