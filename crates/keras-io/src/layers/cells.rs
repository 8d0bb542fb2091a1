//! One step of each kind of recurrent layer.
//!
//! A layer such as `LSTM` has the options and the weights of its cell. `RNN` holds cells as layers.

use tfmill_tf::expr::{Expr, Size};

use super::activations::{activate, activate_by};
use super::convolution::{Padding, Window};
use crate::call::{ANY, Call, Keywords};
use crate::words::{Words, channels_last, extent, sizes};
use crate::{Result, refusal};

pub const INERT: &str = "dropout recurrent_dropout unit_forget_bias implementation unroll use_cudnn \
                         enable_caching_device";

/// From an input and the states to the new states.
type Step<'g> = Box<dyn Fn(Expr<'g>, &[Expr<'g>]) -> Result<Vec<Expr<'g>>> + 'g>;

pub struct Cell<'g> {
    /// The shape of each state, without its batch.
    pub states: Vec<Vec<Size<'g>>>,
    /// Which of the states is the output.
    pub output: usize,
    pub step: Step<'g>,
}

impl<'g> Cell<'g> {
    fn new(count: usize, units: i64, step: Step<'g>) -> Result<Cell<'g>> {
        Ok(Cell { states: vec![vec![Size::Known(units)]; count], output: 0, step })
    }
}

/// The weights of a cell with so many gates, side by side in each.
#[derive(Clone, Copy)]
struct Gates<'g> {
    units: i64,
    kernel: Expr<'g>,
    recurrent: Expr<'g>,
}

impl<'g> Gates<'g> {
    fn of(call: &Call<'g>, count: i64) -> Result<Self> {
        let units = call.count("units")?;
        let kernel = call.weight(&[ANY, count * units])?;
        Ok(Gates { units, kernel, recurrent: call.weight(&[units, count * units])? })
    }

    /// cuDNN stores each gate's matrix with its axes exchanged, but under the same shape.
    fn of_cudnn(call: &Call<'g>, count: i64) -> Result<Self> {
        let Gates { units, kernel, recurrent } = Gates::of(call, count)?;
        let restored = |matrix: Expr<'g>| {
            let gate = |gate: Expr<'g>| gate.reshape(&[units, -1]).transpose(&[1, 0]);
            let gates: Vec<_> = matrix.split(1, count as usize).into_iter().map(gate).collect();
            call.graph.concat(&gates, call.graph.int(1))
        };
        Ok(Gates { units, kernel: restored(kernel), recurrent: restored(recurrent) })
    }
}

pub fn simple<'g>(call: &Call<'g>) -> Result<Cell<'g>> {
    let (call, Gates { units, kernel, recurrent }) = (call.clone(), Gates::of(call, 1)?);
    let bias = call.weight_if("use_bias", &[units])?;
    let step = move |x: Expr<'g>, states: &[Expr<'g>]| {
        Ok(vec![activate(&call, x.dot(kernel).plus(bias) + states[0].dot(recurrent))?])
    };
    Cell::new(1, units, Box::new(step))
}

/// The two activations of a gated cell.
#[derive(Clone)]
enum Activations<'g> {
    Of(Call<'g>),
    Standard,
}

impl<'g> Activations<'g> {
    fn gate(&self, x: Expr<'g>) -> Result<Expr<'g>> {
        let Activations::Of(call) = self else { return Ok(x.then("tf.Sigmoid")) };
        activate_by(call, "recurrent_activation", x)
    }

    fn value(&self, x: Expr<'g>) -> Result<Expr<'g>> {
        if let Activations::Of(call) = self { activate(call, x) } else { Ok(x.tanh()) }
    }

    /// The new states of an LSTM, from the sums of its input, forget, cell and output gates.
    fn remember(&self, sums: Expr<'g>, axis: i64, memory: Expr<'g>) -> Result<Vec<Expr<'g>>> {
        let sums = sums.split(axis, 4);
        let memory = self.gate(sums[1])? * memory + self.gate(sums[0])? * self.value(sums[2])?;
        Ok(vec![self.gate(sums[3])? * self.value(memory)?, memory])
    }
}

pub fn lstm<'g>(call: &Call<'g>) -> Result<Cell<'g>> {
    let gates = Gates::of(call, 4)?;
    lstm_of(gates, call.weight_if("use_bias", &[4 * gates.units])?, Activations::Of(call.clone()))
}

pub fn cudnn_lstm<'g>(call: &Call<'g>) -> Result<Cell<'g>> {
    let gates = Gates::of_cudnn(call, 4)?;
    let bias = call.weight(&[8 * gates.units])?.reshape(&[2, -1]).sum(0);
    lstm_of(gates, Some(bias), Activations::Standard)
}

fn lstm_of<'g>(gates: Gates<'g>, bias: Option<Expr<'g>>, by: Activations<'g>) -> Result<Cell<'g>> {
    let step = move |x: Expr<'g>, states: &[Expr<'g>]| {
        by.remember(x.dot(gates.kernel).plus(bias) + states[0].dot(gates.recurrent), 1, states[1])
    };
    Cell::new(2, gates.units, Box::new(step))
}

pub fn gru<'g>(call: &Call<'g>) -> Result<Cell<'g>> {
    let (gates, by) = (Gates::of(call, 3)?, Activations::Of(call.clone()));
    if call.flag("reset_after", false)? {
        return gru_reset_after(gates, call.weight_if("use_bias", &[2, 3 * gates.units])?, by);
    }
    let Gates { units, kernel, recurrent } = gates;
    let bias = call.weight_if("use_bias", &[3 * units])?;
    let of_gates = recurrent.slice(1, 0, Some(2 * units), 1);
    let of_candidate = recurrent.slice(1, 2 * units, None, 1);
    let step = move |x: Expr<'g>, states: &[Expr<'g>]| {
        let (h, given) = (states[0], x.dot(kernel).plus(bias).split(1, 3));
        let held = h.dot(of_gates).split(1, 2);
        let (update, reset) = (by.gate(given[0] + held[0])?, by.gate(given[1] + held[1])?);
        let candidate = by.value(given[2] + (reset * h).dot(of_candidate))?;
        Ok(vec![update * h + (1.0 - update) * candidate])
    };
    Cell::new(1, units, Box::new(step))
}

pub fn cudnn_gru<'g>(call: &Call<'g>) -> Result<Cell<'g>> {
    let gates = Gates::of_cudnn(call, 3)?;
    let biases = call.weight(&[6 * gates.units])?.reshape(&[2, -1]);
    gru_reset_after(gates, Some(biases), Activations::Standard)
}

/// `biases` has a row for the input and one for the state.
fn gru_reset_after<'g>(
    gates: Gates<'g>,
    biases: Option<Expr<'g>>,
    by: Activations<'g>,
) -> Result<Cell<'g>> {
    let biases = [0, 1].map(|row| biases.map(|biases| biases.at(0, row)));
    let step = move |x: Expr<'g>, states: &[Expr<'g>]| {
        let (h, given) = (states[0], x.dot(gates.kernel).plus(biases[0]).split(1, 3));
        let held = h.dot(gates.recurrent).plus(biases[1]).split(1, 3);
        let (update, reset) = (by.gate(given[0] + held[0])?, by.gate(given[1] + held[1])?);
        Ok(vec![update * h + (1.0 - update) * by.value(given[2] + reset * held[2])?])
    };
    Cell::new(1, gates.units, Box::new(step))
}

/// `frame` is one step of the input, which tells the sizes of the states.
pub fn convolutional_lstm<'g>(call: &Call<'g>, frame: Expr<'g>) -> Result<Cell<'g>> {
    let (rank, filters) = (call.spatial_rank(), call.count("filters")?);
    let (window, size) = (Window::of(call, rank, &[1])?, call.per_axis("kernel_size", rank, &[])?);
    let (is_first, ones) = (call.is_channels_first()?, vec![1; rank]);
    let axis = if is_first { 1 } else { rank as i64 + 1 };
    let weight = |depth| call.weight(&[&size[..], &[depth, 4 * filters]].concat());
    let (kernel, recurrent) = (weight(extent(frame, axis))?, weight(filters)?);
    let bias = call.weight_if("use_bias", &[4 * filters])?;
    let given = move |x| channels_last(x, is_first, |x| Ok(window.convolve(x, kernel).plus(bias)));
    let mut state = sizes(given(frame)?)?;
    state[axis as usize] = Size::Known(filters);
    let within = Window { strides: ones.clone(), dilations: ones, padding: Padding::Same };
    let by = Activations::Of(call.clone());
    let step = move |x: Expr<'g>, states: &[Expr<'g>]| {
        let held = channels_last(states[0], is_first, |h| Ok(within.convolve(h, recurrent)))?;
        by.remember(given(x)? + held, axis, states[1])
    };
    Ok(Cell { states: vec![state[1..].into(); 2], output: 0, step: Box::new(step) })
}

/// The cells that `call` holds as layers, each feeding the next.
pub fn held<'g>(call: &Call<'g>) -> Result<Cell<'g>> {
    let mut cells = Vec::new();
    for layer in call.layer.inner() {
        let inner = Call::new(&call.importer, &layer, Keywords::new())?;
        cells.push(match &*layer.class {
            _ if !layer.is_built_in() => return Err(refusal::own_cell(&layer)),
            "SimpleRNNCell" => simple(&inner)?,
            "GRUCell" => gru(&inner)?,
            "LSTMCell" => lstm(&inner)?,
            "StackedRNNCells" => held(&inner)?,
            _ => return Err(refusal::own_cell(&layer)),
        });
        inner.finish(&format!("{INERT} activation recurrent_activation"))?;
    }
    let states: Vec<_> = cells.iter().flat_map(|cell| cell.states.clone()).collect();
    let last = cells.last().ok_or("it has no cell")?;
    let output = states.len() - last.states.len() + last.output;
    let step = move |mut x: Expr<'g>, states: &[Expr<'g>]| {
        let mut next = Vec::new();
        for cell in &cells {
            let own = (cell.step)(x, &states[next.len()..][..cell.states.len()])?;
            x = own[cell.output];
            next.extend(own);
        }
        Ok(next)
    };
    Ok(Cell { states, output, step: Box::new(step) })
}
