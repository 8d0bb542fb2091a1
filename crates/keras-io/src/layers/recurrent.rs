//! Recurrent layers: a cell in a loop. `--rnn` later decides what the loop becomes.

use tfmill_ir::Type;
use tfmill_keras_files::Value;
use tfmill_tf::expr::loops::{Limit, repeat};
use tfmill_tf::expr::{Expr, Size};

use super::cells::{self, Cell, INERT};
use crate::Result;
use crate::call::{Call, Flow, Keywords};
use crate::row::{Row, row};
use crate::words::{Words, move_axis, of_rank, rank};

const PARAMETERS: &str = "inputs|sequences initial_state mask";

const fn recurrent(row: Row) -> Row {
    row.takes(PARAMETERS).ignores(INERT)
}

pub const ROWS: &[Row] = &[
    recurrent(row!("SimpleRNN" => |call| run(&call, 3, |_| cells::simple(&call)))),
    recurrent(row!("GRU" => |call| run(&call, 3, |_| cells::gru(&call)))),
    recurrent(row!("LSTM" => |call| run(&call, 3, |_| cells::lstm(&call)))),
    recurrent(row!("CuDNNGRU" => |call| run(&call, 3, |_| cells::cudnn_gru(&call)))),
    recurrent(row!("CuDNNLSTM" => |call| run(&call, 3, |_| cells::cudnn_lstm(&call)))),
    recurrent(row!("RNN" => |call| run(&call, 3, |_| cells::held(&call)))),
    recurrent(row!("ConvLSTM1D" | "ConvLSTM2D" | "ConvLSTM3D" => |call| {
        run(&call, call.spatial_rank() + 3, |steps| cells::convolutional_lstm(&call, steps.at(0, 0)))
    })),
    row!("Bidirectional" => bidirectional).takes(PARAMETERS),
];

/// The mask of a sequence goes on past a recurrent layer or a wrapper, until Keras 3.16.
pub fn passes_mask_on(call: &Call) -> bool {
    call.version < (3, 16)
}

/// The sequence and the first states. Keras 2 lists both as the input.
fn sequence_and_states<'g>(call: &Call<'g>) -> Result<(Flow<'g>, Vec<Flow<'g>>)> {
    let mut given = call.flows("inputs");
    let sequence = *given.first().ok_or("it is given no sequence")?;
    let named = call.flows("initial_state");
    if named.is_empty() && !call.option("initial_state").is_none() {
        return Err(call.unfit("initial_state"));
    }
    Ok((sequence, if named.is_empty() { given.split_off(1) } else { named }))
}

/// Keras 3 hands a mask only to a call that has a single tensor among its arguments.
fn heeded_mask<'g>(call: &Call<'g>) -> Result<Option<Expr<'g>>> {
    let has_states = !call.is_keras_2() && !call.option("initial_state").is_none();
    if has_states { call.given_mask() } else { call.mask() }
}

/// `make` is given the input with its steps first.
fn run<'g>(
    call: &Call<'g>,
    input_rank: usize,
    make: impl FnOnce(Expr<'g>) -> Result<Cell<'g>>,
) -> Result<Vec<Flow<'g>>> {
    let (sequence, given) = sequence_and_states(call)?;
    let time = i64::from(!call.flag("time_major", false)?);
    let is_backward = call.flag("go_backwards", false)?;
    let by_step = |x| move_axis(x, time, 0).map(|x| if is_backward { x.flipped(&[0]) } else { x });
    let x = of_rank(sequence.value.cast(call.float), input_rank)?;
    let steps = by_step(x)?;
    let mask = heeded_mask(call)?.map(|mask| by_step(mask.cast(Type::BOOL).widened(input_rank)));
    let cell = make(steps)?;
    let batch = x.size(1 - time);
    let variables =
        if call.flag("stateful", false)? { variables(call, &cell, batch)? } else { vec![] };
    let zeros = |shape: &Vec<Size<'g>>| zeros(call, &[&[batch], &shape[..]].concat());
    let first: Vec<_> = match (&given[..], &variables[..]) {
        ([], []) => cell.states.iter().map(zeros).collect(),
        ([], _) => variables.iter().map(|it| it.then("tf.ReadVariableOp")).collect(),
        _ if given.len() == cell.states.len() => given.iter().map(|it| it.value).collect(),
        _ => return Err(call.unfit("initial_state")),
    };
    let mut unwinding = Unwinding {
        cell: &cell,
        mask: mask.transpose()?,
        zeroes_masked: call.flag("zero_output_for_mask", false)?,
        collects: call.flag("return_sequences", false)?,
        has_own_output: false,
    };
    unwinding.has_own_output = unwinding.mask.is_some()
        && (unwinding.zeroes_masked || !given.is_empty() || !variables.is_empty());
    let (output, last) = unwinding.run(steps, x.size(time), first)?;
    for (variable, &state) in variables.iter().zip(&last) {
        variable.op("tf.AssignVariableOp", &[state]).emit_all(&[]);
    }
    let output = match unwinding.collects {
        true => Flow {
            value: move_axis(output, 0, time)?,
            mask: call.mask()?.filter(|_| passes_mask_on(call)),
        },
        false => output.into(),
    };
    let states = if call.flag("return_state", false)? { last } else { Vec::new() };
    Ok([output].into_iter().chain(states.into_iter().map(Flow::from)).collect())
}

fn zeros<'g>(call: &Call<'g>, shape: &[Size<'g>]) -> Expr<'g> {
    let ty = Type::tensor(&shape.iter().map(|it| it.or_open()).collect::<Vec<_>>(), call.float);
    call.graph.sizes(shape).op("tf.Fill", &[call.graph.scalar(call.float, 0.0)]).emit_as(ty)
}

/// Where a stateful layer keeps its states from one call of the model to the next.
fn variables<'g>(call: &Call<'g>, cell: &Cell<'g>, batch: Size<'g>) -> Result<Vec<Expr<'g>>> {
    let variable = |(at, shape): (usize, &Vec<Size>)| {
        let shape: Vec<_> =
            [batch.or_open()].into_iter().chain(shape.iter().map(|it| it.or_open())).collect();
        let (name, ty) =
            (format!("{}/state_{at}", call.layer.path), Type::tensor(&shape, call.float));
        match ty.is_static() {
            true => Ok(call.importer.state.variable(call.graph, &name, ty)),
            false => Err("it is stateful, so its sizes must be fixed: give --input-shape".into()),
        }
    };
    cell.states.iter().enumerate().map(variable).collect()
}

struct Unwinding<'a, 'g> {
    cell: &'a Cell<'g>,
    /// By step. A masked step keeps the states, and repeats the output or gives zeros.
    mask: Option<Expr<'g>>,
    zeroes_masked: bool,
    collects: bool,
    /// Whether the output can differ from the state of its name, and so is carried beside it.
    has_own_output: bool,
}

impl<'g> Unwinding<'_, 'g> {
    /// Gives the last output or all by step, and the last states.
    fn run(
        &self,
        steps: Expr<'g>,
        count: Size<'g>,
        mut first: Vec<Expr<'g>>,
    ) -> Result<(Expr<'g>, Vec<Expr<'g>>)> {
        let (count_of_states, like_output) = (first.len(), first[self.cell.output]);
        if self.has_own_output {
            first.push(like_output.then("tf.ZerosLike"));
        }
        let output = if self.has_own_output { count_of_states } else { self.cell.output };
        let mut last =
            repeat::<String>(steps.graph, Limit::of(count), &first, &|step, carried| {
                let mut next =
                    (self.cell.step)(steps.gather(step, 0), &carried[..count_of_states])?;
                next.iter().try_for_each(|&state| rank(state).map(drop))?;
                if let Some(mask) = self.mask {
                    let (is_real, fresh) = (mask.gather(step, 0), next[self.cell.output]);
                    next = next
                        .iter()
                        .zip(carried)
                        .map(|(&new, &old)| is_real.select(new, old))
                        .collect();
                    next.extend(carried.get(count_of_states).map(
                        |&old| match self.zeroes_masked {
                            true => fresh.only_where(is_real, 0.0),
                            false => is_real.select(fresh, old),
                        },
                    ));
                }
                next.extend(self.collects.then(|| next[output]));
                Ok(next)
            })?;
        let output = last[if self.collects { first.len() } else { output }];
        last.truncate(count_of_states);
        Ok((output, last))
    }
}

fn bidirectional(call: Call) -> Result<Vec<Flow>> {
    let (sequence, states) = sequence_and_states(&call)?;
    let (halves, mask) = (states.split_at(states.len() / 2), heeded_mask(&call)?);
    let config = &call.child(0)?.config.clone();
    let is_on = |key: &str| config.get(key).and_then(Value::flag) == Some(true);
    let collects = is_on("return_sequences");
    let direction = |at: usize, states: &[Flow<'_>]| {
        let own = |flow: &Flow| Value::Tensor(call.graph.expr(flow.value.value).into());
        let mut keywords = Keywords::from([("zero_output_for_mask".into(), Value::Bool(collects))]);
        keywords.extend(mask.map(|mask| ("mask".into(), Value::Tensor(mask.into()))));
        if !states.is_empty() {
            keywords.insert("initial_state".into(), Value::List(states.iter().map(own).collect()));
        }
        let given = (vec![own(&sequence)], keywords);
        call.importer.call_inner(&call.child(at)?, given)
    };
    let (forward, backward) = (direction(0, halves.0)?, direction(1, halves.1)?);
    let (Some(a), Some(b)) = (forward.first(), backward.first()) else {
        return Err(call.unfit("layer"));
    };
    let (a, b) = (a.value, b.value);
    let b = if collects { b.flipped(&[i64::from(!is_on("time_major"))]) } else { b };
    let merged = match call.maybe("merge_mode", Value::text)? {
        Some("concat") => vec![call.graph.concat(&[a, b], call.graph.int(-1))],
        Some("sum") => vec![a + b],
        Some("ave") => vec![(a + b) * 0.5],
        Some("mul") => vec![a * b],
        None => vec![a, b],
        Some(_) => return Err(call.unfit("merge_mode")),
    };
    let mask = call.mask()?.filter(|_| collects && passes_mask_on(&call));
    let outputs = merged.into_iter().map(|value| Flow { value, mask });
    Ok(outputs.chain(forward[1..].iter().chain(&backward[1..]).copied()).collect())
}
