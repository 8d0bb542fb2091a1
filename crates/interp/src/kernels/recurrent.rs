//! The fused LSTM, in the plain form that Keras has: no peepholes, projection or normalization.

use crate::node::{Floats, LstmState, Node};
use tfmill_ir::{Tensor, require};
use tfmill_kernels::movement;
use tfmill_tfl::{ACTIVATION, Activation};
use tfmill_vector_kernels::{Bounds, Filter, Finish, Function, Taps};

pub fn lstm(n: &Node) -> Option<Tensor> {
    require!([9, 10, 11, 16, 17, 20, 21, 22, 23].iter().all(|&extra| n.constant(extra).is_none()));
    let order = if n.flag("time_major") { [0, 1, 2] } else { [1, 0, 2] };
    let x = n.constant(0)?.transpose(&order).ok()?;
    let (&[steps, batch, depth], units) = (x.shape(), n.constant(12)?.len()) else { return None };
    let gates = |first: usize| {
        movement::concat(
            &(first..first + 4).map(|gate| n.constant(gate)).collect::<Option<Vec<_>>>()?,
            0,
        )
        .ok()
    };
    let filter = n.filter(1, || {
        let weights = movement::concat(&[gates(1)?, gates(5)?], 1).ok()?;
        require!(weights.shape() == [4 * units, depth + units]);
        Filter::new(&super::layers::matrix(&weights, true)?, 1)
    })?;
    let (bias, input) = (Floats::of(&gates(12)?)?, Floats::of(&x)?);
    require!(
        bias.len() == 4 * units && units > 0 && !x.is_empty() && n.ty(1)?.dim(1)? == depth as i64
    );
    let activation = match n.get(ACTIVATION)? {
        Activation::Tanh => Function::Tanh,
        _ => Function::Clamp(n.bounds()?),
    };
    let clip = n.get("cell_clip").filter(|&clip| clip > 0.0).unwrap_or(f32::INFINITY);
    let mut states = n.memory.recurrent.borrow_mut();
    let LstmState { hidden, cell, peak } = states.entry(n.op).or_default();
    hidden.resize(batch * units, 0.0);
    cell.resize(batch * units, 0.0);
    let (finish, mut output) = (Finish { bias: &bias, bounds: Bounds::NONE }, Vec::new());
    for step in input.chunks(batch * depth) {
        let joined: Vec<_> =
            step.chunks(depth).zip(hidden.chunks(units)).flat_map(|(x, h)| [x, h]).collect();
        let sums = tfmill_vector_kernels::convolve(
            &joined.concat(),
            &Taps::new(batch, &[]),
            &filter,
            finish,
        );
        let (open, fresh) = (
            tfmill_vector_kernels::map(Function::Logistic, &sums),
            tfmill_vector_kernels::map(activation, &sums),
        );
        let place = |at: usize, gate: usize| (at / units * 4 + gate) * units + at % units;
        for (at, cell) in cell.iter_mut().enumerate() {
            *cell = (*cell * open[place(at, 1)] + open[place(at, 0)] * fresh[place(at, 2)])
                .clamp(-clip, clip);
            *peak = peak.max(cell.abs());
        }
        let shown = tfmill_vector_kernels::map(activation, cell).into_iter().enumerate();
        *hidden = shown.map(|(at, shown)| shown * open[place(at, 3)]).collect();
        output.extend_from_slice(hidden);
    }
    Tensor::from_vec(&[steps, batch, units], output).transpose(&order).ok()
}
