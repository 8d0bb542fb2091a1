//! Layers that join several inputs, and what becomes of their masks.

use tfmill_ir::Type;
use tfmill_tf::expr::Expr;

use crate::call::{Call, Flow};
use crate::row::{Row, row};
use crate::words::{self, Words, rank, sizes};
use crate::{Result, constants};

pub const ROWS: &[Row] = &[
    row!("Add" => |call| merge(&call, |a, b| a + b)),
    row!("Subtract" => |call| merge(&call, |a, b| a - b)),
    row!("Average" => average),
    row!("Multiply" => multiply),
    row!("Maximum" => |call| extreme(&call, |a, b| a.max(b))),
    row!("Minimum" => |call| extreme(&call, |a, b| a.min(b))),
    row!("Concatenate" => concatenate),
    row!("Dot" => dot),
];

type Join = for<'g> fn(Expr<'g>, Expr<'g>) -> Expr<'g>;

/// In Keras 2, a step counts if it does in all inputs. Since Keras 3.4 one input is enough, and
/// products and extremes leave the masked values out.
fn unites_masks(call: &Call) -> bool {
    call.version >= (3, 4)
}

/// Keras 3.0 to 3.3 pass no mask on from a list of inputs.
pub fn loses_masks(call: &Call) -> bool {
    ((3, 0)..(3, 4)).contains(&call.version)
}

/// The inputs, in one type. There is at least one.
fn inputs<'g>(call: &Call<'g>) -> Result<Vec<Flow<'g>>> {
    let items: Vec<_> = call.option("inputs").list().unwrap_or_default().iter().collect();
    let values = constants::promoted(call.graph, &items).ok_or("it needs a list of tensors")?;
    let flow = |(value, item): (Expr<'g>, &&crate::call::Item<'g>)| Flow {
        value: if value.ty().is_float() { value.cast(call.float) } else { value },
        mask: item.tensors().first().and_then(|flow| flow.mask).filter(|_| !loses_masks(call)),
    };
    Ok(values.into_iter().zip(&items).map(flow).collect())
}

/// An input of a lower rank gains axes after its batch.
fn aligned<'g>(call: &Call<'g>) -> Result<Vec<Flow<'g>>> {
    let mut flows = inputs(call)?;
    let highest = flows.iter().filter_map(|flow| flow.value.rank()).max().unwrap_or(0);
    for flow in &mut flows {
        if let lacking @ 1.. = highest - rank(flow.value)?.max(1).min(highest) {
            let mut shape = sizes(flow.value)?;
            let batch = shape.len().min(1);
            shape.splice(batch..batch, vec![tfmill_tf::expr::Size::Known(1); lacking]);
            flow.value = flow.value.reshape_to(&shape);
        }
    }
    Ok(flows)
}

fn joined<'g>(call: &Call<'g>, flows: &[Flow<'g>], join: Join) -> Flow<'g> {
    let masks = flows.iter().map(|flow| flow.mask);
    let mask = match unites_masks(call) {
        true => masks.reduce(|a, b| Some(a? | b?)).flatten(),
        false => masks.flatten().reduce(|a, b| a & b),
    };
    Flow { value: flows[1..].iter().fold(flows[0].value, |sum, it| join(sum, it.value)), mask }
}

fn merge<'g>(call: &Call<'g>, join: Join) -> Result<Flow<'g>> {
    Ok(joined(call, &aligned(call)?, join))
}

fn average(call: Call) -> Result<Flow> {
    let flows = aligned(&call)?;
    let sum = joined(&call, &flows, |a, b| a + b);
    Ok(Flow { value: sum.value.cast(call.float) / flows.len() as f64, ..sum })
}

fn multiply(call: Call) -> Result<Flow> {
    let mut flows = aligned(&call)?;
    if !unites_masks(&call) {
        return Ok(joined(&call, &flows, |a, b| a * b));
    }
    for Flow { value, mask } in &mut flows {
        *value = mask.map_or(*value, |mask| value.only_where(mask.expand_dims(-1), 1.0));
    }
    let Flow { value, mask } = joined(&call, &flows, |a, b| a * b);
    Ok(Flow { value: mask.map_or(value, |it| value.only_where(it.expand_dims(-1), 0.0)), mask })
}

/// A masked value gives way to the other.
fn extreme<'g>(call: &Call<'g>, pick: Join) -> Result<Flow<'g>> {
    let flows = aligned(call)?;
    if !unites_masks(call) {
        return Ok(joined(call, &flows, pick));
    }
    let or_else = |flow: Flow<'g>, other| {
        flow.mask.map_or(flow.value, |mask| mask.expand_dims(-1).select(flow.value, other))
    };
    Ok(flows[1..].iter().fold(flows[0], |best, &next| {
        let candidate = or_else(next, best.value);
        let mask = best.mask.zip(next.mask).map(|(a, b)| a | b);
        Flow { value: pick(or_else(best, candidate), candidate), mask }
    }))
}

fn concatenate(call: Call) -> Result<Flow> {
    let (flows, graph) = (inputs(&call)?, call.graph);
    let axis = call.axis("axis", flows[0].value, -1)?;
    let values: Vec<_> = flows.iter().map(|flow| flow.value).collect();
    let value = if let [only] = values[..] { only } else { graph.concat(&values, graph.int(axis)) };
    if flows.iter().all(|flow| flow.mask.is_none()) {
        return Ok(value.into());
    }
    let last = rank(values[0])? - 1;
    let mask_of = |flow: &Flow<'_>| -> Result<_> {
        let steps =
            graph.sizes(&sizes(graph.expr(flow.value.value))?[..last.min(rank(flow.value)?)]);
        let everywhere = || steps.apply("tf.Fill", &[graph.scalar(Type::BOOL, 1.0)]);
        Ok(flow.mask.map_or_else(everywhere, |mask| graph.expr(mask.value)))
    };
    let masks = flows.iter().map(mask_of).collect::<Result<Vec<_>>>()?;
    let mask = match axis as usize == last {
        false => Some(graph.concat(&masks, graph.int(axis))),
        true if unites_masks(&call) => masks.into_iter().reduce(|a, b| a | b),
        true => flows.iter().filter_map(|flow| flow.mask).reduce(|a, b| a & b),
    };
    Ok(Flow { value, mask })
}

/// For each sample, the sum of products along one axis of each input.
fn dot(call: Call) -> Result<Expr> {
    let [a, b] = inputs(&call)?[..] else { return Err("it takes two inputs".into()) };
    let (axes, least) = (call.ints("axes")?, if call.is_keras_2() { 1e-12 } else { 1e-14 });
    let mut free = 'c'..='z';
    let mut operand = |x, axis: Option<&i64>| -> Result<_> {
        let axis = words::axis(axis.copied().unwrap_or(-1), rank(x)?)?;
        let mut labels: String =
            "a".chars().chain(free.by_ref().take(rank(x)?.max(2) - 2)).collect();
        if axis == 0 || labels.len() + 1 != rank(x)? {
            return Err(call.unfit("axes"));
        }
        labels.insert(axis as usize, 'b');
        Ok((if call.flag("normalize", false)? { x.unit_length(&[axis], least) } else { x }, labels))
    };
    let ((a, left), (b, right)) = (operand(a.value, axes.first())?, operand(b.value, axes.last())?);
    let rest = format!("{left}{right}").replace(['a', 'b'], "");
    Ok(match rest.is_empty() {
        true => a.expand_dims(1).dot(b.expand_dims(2)).without_axes(&[1]),
        false => a.contract(&format!("{left},{right}->a{rest}"), b),
    })
}
