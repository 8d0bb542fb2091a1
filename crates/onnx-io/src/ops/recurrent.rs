//! Recurrent layers: a loop for each direction, around a cell.

use tfmill_ir::Bytes;
use tfmill_tf::expr::loops::{Limit, repeat};

use super::activations::{elu, leaky_relu};
use super::prelude::*;
use super::quantized::{dequantized_part, rounded_dynamically};
use crate::fault::Fault;

pub static OPS: &[Op] = rows![
    "GRU" => |node| layer(node, &GRU, &PLAIN),
    "LSTM" => |node| layer(node, &LSTM, &PLAIN),
    "RNN" => |node| layer(node, &SIMPLE, &PLAIN),
    "com.microsoft.DynamicQuantizeLSTM" => |node| layer(node, &LSTM, &QUANTIZED),
];

struct Cell {
    gates: i64,
    states: usize,
    activations: &'static [&'static str],
    /// From one step of the input and the states to the next states, of which the first is the output.
    step: for<'g> fn(&Direction<'_, 'g>, Expr<'g>, &[Expr<'g>]) -> Result<Vec<Expr<'g>>>,
}

const SIMPLE: Cell = Cell { gates: 1, states: 1, activations: &["tanh"], step: simple_step };
const GRU: Cell = Cell { gates: 3, states: 1, activations: &["sigmoid", "tanh"], step: gru_step };
const LSTM: Cell =
    Cell { gates: 4, states: 2, activations: &["sigmoid", "tanh", "tanh"], step: lstm_step };

/// What a cell computes with in one direction. Weights have a row for each unit of each gate.
struct Direction<'a, 'g> {
    node: &'a Node<'g>,
    units: i64,
    input_weights: Expr<'g>,
    recurrent_weights: Expr<'g>,
    input_bias: Option<Expr<'g>>,
    recurrent_bias: Option<Expr<'g>>,
    peepholes: Option<Expr<'g>>,
    activations: &'a [Activation],
    clip: Option<f64>,
    round: fn(Expr) -> Expr,
}

/// An activation, given its alpha and beta.
type Curve = fn(Expr, f64, f64) -> Expr;
type Activation = Box<dyn for<'g> Fn(Expr<'g>) -> Expr<'g>>;

impl<'g> Direction<'_, 'g> {
    fn activate(&self, which: usize, x: Expr<'g>) -> Expr<'g> {
        self.activations[which](self.clip.map_or(x, |clip| x.clamp(-clip, clip)))
    }

    fn sums(&self, x: Expr<'g>, hidden: Expr<'g>) -> Expr<'g> {
        let from_input = x.dot_rows(self.input_weights).plus(self.input_bias);
        from_input + (self.round)(hidden).dot_rows(self.recurrent_weights).plus(self.recurrent_bias)
    }

    /// The rows of some of the gates.
    fn gates(&self, all: Expr<'g>, first: i64, end: i64) -> Expr<'g> {
        all.between(0, first * self.units, end * self.units)
    }
}

fn simple_step<'g>(
    it: &Direction<'_, 'g>,
    x: Expr<'g>,
    states: &[Expr<'g>],
) -> Result<Vec<Expr<'g>>> {
    Ok(vec![it.activate(0, it.sums(x, states[0]))])
}

fn gru_step<'g>(it: &Direction<'_, 'g>, x: Expr<'g>, states: &[Expr<'g>]) -> Result<Vec<Expr<'g>>> {
    let hidden = states[0];
    let recur = |from: Expr<'g>, first, end| {
        let bias = it.recurrent_bias.map(|bias| it.gates(bias, first, end));
        from.dot_rows(it.gates(it.recurrent_weights, first, end)).plus(bias)
    };
    let resets_last = it.node.flag("linear_before_reset")?;
    let count = if resets_last { 3 } else { 2 };
    let inputs = x.dot_rows(it.input_weights).plus(it.input_bias).split(1, 3);
    let recurrent = recur(hidden, 0, count).split(1, count as usize);
    let [update, reset] = [0, 1].map(|gate| it.activate(0, inputs[gate] + recurrent[gate]));
    let remembered = if resets_last { reset * recurrent[2] } else { recur(reset * hidden, 2, 3) };
    let candidate = it.activate(1, inputs[2] + remembered);
    Ok(vec![candidate + update * (hidden - candidate)])
}

fn lstm_step<'g>(
    it: &Direction<'_, 'g>,
    x: Expr<'g>,
    states: &[Expr<'g>],
) -> Result<Vec<Expr<'g>>> {
    let (sums, cell) = (it.sums(x, states[0]).split(1, 4), states[1]);
    let gate = |gate: i64, cell: Expr<'g>| {
        let peep = it.peepholes.map(|all| it.gates(all, gate, gate + 1) * cell);
        it.activate(0, sums[gate as usize].plus(peep))
    };
    let admit = gate(0, cell);
    let keep = if it.node.flag("input_forget")? { 1.0 - admit } else { gate(2, cell) };
    let cell = keep * cell + admit * it.activate(1, sums[3]);
    Ok(vec![gate(1, cell) * it.activations[2](cell), cell])
}

/// The activations of all directions. Each takes the next alpha and beta that it has a use for.
fn activations(node: &Node, defaults: Vec<&str>) -> Result<Vec<Activation>> {
    let lower = |name: Bytes| String::from_utf8_lossy(&name).to_lowercase();
    let named =
        node.get::<Vec<Bytes>>("activations")?.map(|it| it.into_iter().map(lower).collect());
    let names: Vec<String> = named.unwrap_or(defaults.iter().map(|it| it.to_string()).collect());
    ensure!(names.len() >= defaults.len(), "it names too few activations");
    let mut alphas = node.or::<Vec<f64>>("activation_alpha", Vec::new())?.into_iter();
    let mut betas = node.or::<Vec<f64>>("activation_beta", Vec::new())?.into_iter();
    let activation = |name: &String| -> Result<Activation> {
        let mut alpha = |default| alphas.next().unwrap_or(default);
        let mut beta = |default| betas.next().unwrap_or(default);
        let (a, b, function): (f64, f64, Curve) = match name.as_str() {
            "relu" => (0.0, 0.0, |x, _, _| x.relu()),
            "tanh" => (0.0, 0.0, |x, _, _| x.tanh()),
            "sigmoid" => (0.0, 0.0, |x, _, _| x.sigmoid()),
            "softsign" => (0.0, 0.0, |x, _, _| x.apply("tf.Softsign", &[])),
            "softplus" => (0.0, 0.0, |x, _, _| x.apply("tf.Softplus", &[])),
            "elu" => (alpha(1.0), 0.0, |x, a, _| elu(x, a)),
            "leakyrelu" => (alpha(0.01), 0.0, |x, a, _| leaky_relu(x, a)),
            "thresholdedrelu" => (alpha(1.0), 0.0, |x, a, _| x.only_if(x.greater(a), 0.0)),
            "affine" => (alpha(1.0), beta(0.0), |x, a, b| x * a + b),
            "scaledtanh" => (alpha(1.0), beta(1.0), |x, a, b| (x * b).tanh() * a),
            "hardsigmoid" => (alpha(0.2), beta(0.5), |x, a, b| (x * a + b).clamp(0.0, 1.0)),
            _ => bail!("ONNX has no activation '{name}'"),
        };
        Ok(Box::new(move |x| function(x, a, b)))
    };
    names.iter().map(activation).collect()
}

/// What a layer multiplies.
struct Factors {
    /// The matrix of one direction, from the input at a position.
    weights: for<'g> fn(&Node<'g>, usize, i64) -> Result<Expr<'g>>,
    /// What becomes of the whole input, and of each hidden state, before that.
    round: fn(Expr) -> Expr,
}

const PLAIN: Factors = Factors { weights: plain_weights, round: |x| x };
const QUANTIZED: Factors = Factors { weights: quantized_weights, round: rounded_dynamically };

fn plain_weights<'g>(node: &Node<'g>, position: usize, direction: i64) -> Result<Expr<'g>> {
    Ok(node.input(position)?.of_rank(3)?.at(0, direction))
}

/// They are stored transposed, and their scales and zero points come after all other inputs.
fn quantized_weights<'g>(node: &Node<'g>, position: usize, direction: i64) -> Result<Expr<'g>> {
    let grid = 6 + 2 * position;
    Ok(dequantized_part(node, [position, grid, grid + 1], direction)?.transpose(&[1, 0]))
}

fn layer<'g>(node: &Node<'g>, cell: &Cell, factors: &Factors) -> Result<Vec<Expr<'g>>> {
    let Factors { weights, round } = *factors;
    let (graph, is_batch_first) = (node.graph, node.flag("layout")?);
    let swapped = |x: Expr<'g>| x.of_rank(3).map(|x| x.moved(0, is_batch_first.into()));
    let x = round(swapped(node.input(0)?)?);
    let goes_back: &[bool] =
        match node.choice("direction", &["forward", "reverse", "bidirectional"])? {
            "forward" => &[false],
            "reverse" => &[true],
            _ => &[false, true],
        };
    let activations = activations(node, cell.activations.repeat(goes_back.len()))?;
    let mut results = Vec::new();
    for ((&goes_back, activations), at) in
        goes_back.iter().zip(activations.chunks(cell.activations.len())).zip(0..)
    {
        let recurrent_weights = weights(node, 2, at)?;
        let (units, row) = (recurrent_weights.known(1)?, |x: Expr<'g>| x.at(0, at));
        let (rows, bias) = (cell.gates * units, node.optional(3)?.map(row));
        let direction = Direction {
            node,
            units,
            input_weights: weights(node, 1, at)?.shaped(&[rows, -1])?,
            recurrent_weights: recurrent_weights.shaped(&[rows, units])?,
            input_bias: bias.map(|bias| bias.between(0, 0, rows)),
            recurrent_bias: bias.map(|bias| bias.between(0, rows, 2 * rows)),
            peepholes: node.optional(7)?.map(row),
            activations,
            clip: node.get("clip")?,
            round,
        };
        let initial = |state: usize| match node.optional(5 + state)? {
            Some(given) => swapped(given).map(row),
            None => Ok(x.scalar(0.0).broadcast_to(&[x.size(1), Known(units)])),
        };
        let initial = (0..cell.states).map(initial).collect::<Result<Vec<_>>>()?;
        results.push(sweep(cell, &direction, x, &initial, goes_back)?);
    }
    let joined = |part: usize, axis| match results[..] {
        [ref only] => only[part].expand_dims(axis),
        _ => graph.pack(&results.iter().map(|it| it[part]).collect::<Vec<_>>(), axis),
    };
    let outputs = joined(cell.states, 1).of_rank(4)?;
    let outputs = if is_batch_first { outputs.moved(2, 0) } else { outputs };
    let states = (0..cell.states).map(|state| joined(state, is_batch_first.into()));
    Ok([outputs].into_iter().chain(states).collect())
}

/// The last states, and then the outputs of all steps. A sequence that has ended keeps its state.
fn sweep<'g>(
    cell: &Cell,
    direction: &Direction<'_, 'g>,
    x: Expr<'g>,
    initial: &[Expr<'g>],
    goes_back: bool,
) -> Result<Vec<Expr<'g>>> {
    let graph = x.graph;
    let ordered =
        |x: Expr<'g>| if goes_back { x.apply("tf.ReverseV2", &[graph.ints(&[0])]) } else { x };
    let is_full =
        |lengths: &Expr| lengths.as_splat().is_some_and(|it| Some(it as i64) == x.ty().dim(0));
    let lengths =
        direction.node.optional(4)?.filter(|it| !is_full(it)).map(|it| it.valid_index().trailed(1));
    let x = ordered(x);
    let steps = x.size(0);
    let mut results = repeat::<Fault>(graph, Limit::of(steps), initial, &|turn, states| {
        let next = (cell.step)(direction, x.gather(turn, 0), states)?;
        let Some(lengths) = lengths else { return Ok([&next[..], &next[..1]].concat()) };
        let is_live =
            if goes_back { graph.size(steps.plus(-1)) - turn } else { turn }.less(lengths);
        let kept = next.iter().zip(states).map(|(&new, &old)| is_live.select(new, old));
        Ok(kept.chain([next[0].only_if(is_live, 0.0)]).collect())
    })?;
    results[cell.states] = ordered(results[cell.states]);
    if let Some(lengths) = lengths {
        results[..cell.states]
            .iter_mut()
            .for_each(|it| *it = it.only_if(lengths.greater(0.0), 0.0));
    }
    Ok(results)
}
