//! Branches and loops. Their bodies are regions, which see the values around them.

use std::cell::RefCell;
use std::rc::Rc;

use tfmill_onnx_files as file;
use tfmill_tf::expr::loops::{Limit, common_type, declare_effects, repeat};

use super::prelude::*;
use crate::fault::Fault;

pub static OPS: &[Op] = rows![
    "If" => branch,
    "Loop" => while_loop,
    "Scan" => scan,
];

fn run<'g>(node: &Node<'g>, body: &file::Graph, inputs: &[Expr<'g>]) -> Result<Vec<Expr<'g>>> {
    Item::tensors(&node.scope.enter(body, inputs.iter().copied().map(Item::Tensor).collect())?)
}

fn branch<'g>(node: &Node<'g>) -> Result<Vec<Item<'g>>> {
    let condition = node.input(0)?;
    let [then, otherwise]: [Rc<file::Graph>; 2] =
        [node.need("then_branch")?, node.need("else_branch")?];
    if let Some(holds) = condition.as_int() {
        return node.scope.enter(if holds != 0 { &then } else { &otherwise }, Vec::new());
    }
    let mut op = node.graph.op("tf.IfRegion", &[condition.lone()]).attr("is_stateless", false);
    let types = RefCell::new(Vec::new());
    for body in [then, otherwise] {
        let note = |results: &Vec<Expr>| {
            types.borrow_mut().push(results.iter().map(|it| it.ty()).collect())
        };
        op = op.try_region(&[], "tf.Yield", |_| run(node, &body, &[]).inspect(note))?;
    }
    let types: Vec<Vec<Type>> = types.into_inner();
    ensure!(types[0].len() == types[1].len(), "its branches differ in their number of outputs");
    let common = types[0].iter().zip(&types[1]).map(|(&a, &b)| common_type(a, b));
    let results = op.emit_all(&common.collect::<Result<Vec<_>, _>>()?);
    declare_effects(node.graph);
    Ok(results.into_iter().map(Item::Tensor).collect())
}

fn while_loop<'g>(node: &Node<'g>) -> Result<Vec<Expr<'g>>> {
    let (graph, body) = (node.graph, node.need::<Rc<file::Graph>>("body")?);
    let carried = Item::tensors(node.inputs.get(2..).unwrap_or_default())?;
    let turns = match node.optional(0)?.map(|turns| node.numbers(turns)).transpose()?.as_deref() {
        Some(&[Known(turns)]) => Some(Known(turns.max(0))),
        Some(&[Computed(turns)]) => Some(Computed(turns.max(0.0))),
        Some(_) => bail!("its number of turns is not one number"),
        None => None,
    };
    let (goes_on, condition) = (graph.scalar(Type::BOOL, 1.0), node.optional(1)?);
    // Within the body the condition is true, so one that is only handed on is seen to be constant.
    let stays_true = std::cell::Cell::new(true);
    let turn = |number: Expr<'g>, state: &[Expr<'g>]| {
        let mut next = run(node, &body, &[&[number.cast(Type::I64), goes_on], state].concat())?;
        let verdict = next.first_mut().ok_or("its body gives no condition")?;
        stays_true.set(stays_true.get() && verdict.as_int() == Some(1));
        *verdict = verdict.lone();
        Ok(next)
    };
    let open: Vec<Type> = [graph.int(0)].iter().chain(&carried).map(|it| it.ty()).collect();
    tfmill_tf::expr::loops::types_from::<Fault>(graph, &open, &|args| turn(args[0], &args[1..]))?;
    let is_counted = || stays_true.get() && condition.is_none_or(|it| it.as_int() == Some(1));
    if let Some(turns) = turns.filter(|_| is_counted()) {
        let counted = repeat::<Fault>(graph, Limit::of(turns), &carried, &|n, state| {
            Ok(turn(n, state)?.split_off(1))
        })?;
        // With sizes that the loop changes, the condition may have turned out to matter.
        if is_counted() {
            return Ok(counted);
        }
    }
    let initial = [&[condition.map_or(goes_on, Words::lone)], &carried[..]].concat();
    let limit = Limit { turns, has_condition: true };
    Ok(repeat::<Fault>(graph, limit, &initial, &|number, state| turn(number, &state[1..]))?
        .split_off(1))
}

fn scan<'g>(node: &Node<'g>) -> Result<Vec<Expr<'g>>> {
    if node.opset >= 9 {
        return scan_once(node, &node.all()?);
    }
    // Opset 8 scans each entry of a batch by itself.
    ensure!(node.optional(0)?.is_none(), "sequences of several lengths do not convert");
    let inputs = Item::tensors(node.inputs.get(1..).unwrap_or_default())?;
    let batch = inputs.first().ok_or("it has nothing to scan")?.size(0);
    repeat::<Fault>(node.graph, Limit::of(batch), &[], &|entry, _| {
        scan_once(node, &inputs.iter().map(|it| it.gather(entry, 0)).collect::<Vec<_>>())
    })
}

fn scan_once<'g>(node: &Node<'g>, inputs: &[Expr<'g>]) -> Result<Vec<Expr<'g>>> {
    let (graph, body) = (node.graph, node.need::<Rc<file::Graph>>("body")?);
    let states = inputs.len().checked_sub(node.count("num_scan_inputs", None)? as usize);
    let (initial, scanned) = inputs.split_at(states.ok_or("it has too few inputs to scan")?);
    let entry = |name: &str, at: usize| -> Result<i64> {
        Ok(node.or::<Vec<i64>>(name, Vec::new())?.get(at).copied().unwrap_or(0))
    };
    let ordered = |x: Expr<'g>, name: &str, at| -> Result<_> {
        Ok(if entry(name, at)? != 0 { x.apply("tf.ReverseV2", &[graph.ints(&[0])]) } else { x })
    };
    let directions = if node.opset >= 9 { "scan_input_directions" } else { "directions" };
    let sequence = |(at, &x): (usize, &Expr<'g>)| {
        ordered(x.moved(x.axis(entry("scan_input_axes", at)?)?, 0), directions, at)
    };
    let sequences = scanned.iter().enumerate().map(sequence).collect::<Result<Vec<_>>>()?;
    let mut results =
        repeat::<Fault>(graph, Limit::of(sequences[0].size(0)), initial, &|turn, state| {
            let rows = sequences.iter().map(|sequence| sequence.gather(turn, 0));
            run(node, &body, &state.iter().copied().chain(rows).collect::<Vec<_>>())
        })?;
    for (at, stack) in results[initial.len()..].iter_mut().enumerate() {
        let axis = stack.axis(entry("scan_output_axes", at)?)?;
        *stack = ordered(*stack, "scan_output_directions", at)?.moved(0, axis);
    }
    Ok(results)
}
