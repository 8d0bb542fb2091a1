//! `tfl-fuse-lstm`: a loop that runs an LSTM over a sequence becomes the builtin for that.
//!
//! Any two matrices that the loop carries may be the hidden state and the cell state, so each pair is
//! tried as a [`Cell`]. The builtin then fits if both start at zero, the loop runs once through a
//! sequence, and nothing but the hidden state is used afterwards.

use crate::cell::{Cell, Gate, State};
use crate::sequence::{collected, runs_through, sequence_of};
use crate::steps::Loop;
use tfmill_ir::{Attr, Effect, Ir, Op, Tensor, Type, Value, View};
use tfmill_rewrite::Pass;
use tfmill_tfl::expr::{Expr, Site};
use tfmill_tfl::inspect::unshaped;
use tfmill_tfl::{Activation, StridedSlice, UnidirectionalSequenceLstm, While};

pub static FUSE_LSTM: Pass = Pass::on_functions(
    "tfl-fuse-lstm",
    "Replaces each loop that computes an LSTM by UNIDIRECTIONAL_SEQUENCE_LSTM",
    |ir, function, run| {
        for op in ir.find_all(function, While::NAME) {
            let fused = Layer::of(ir, op).and_then(|layer| layer.fuse(ir).ok_or(OPEN_BATCH));
            if let Err(why) = fused {
                run.report(ir.warning(op, format!("stays a loop, since {why}")));
            }
        }
        Ok(())
    },
);

const OPEN_BATCH: &str = "its batch is open";

struct Layer {
    op: Op,
    /// By step, then by batch.
    sequence: Value,
    gates: [Gate; 4],
    /// The values that come from the loop, and what they are.
    outputs: Vec<(Value, Output)>,
}

#[derive(Clone, Copy)]
enum Output {
    EveryStep,
    LastStep,
}

impl Layer {
    /// An error says why the loop is no such layer.
    fn of(ir: &Ir, op: Op) -> Result<Layer, &'static str> {
        const OTHER: &str = "it does not compute an LSTM with tanh and sigmoid, and without a mask";
        let parts = Loop::of(ir, op).filter(|_| ir.effect(op) == Effect::None).ok_or(OTHER)?;
        let (before, after) = (ir.args(parts.body), ir.yielded(parts.body));
        let is_matrix =
            |&at: &usize| ir.rank(before[at]) == Some(2) && ir.element(before[at]) == Type::F32;
        let states: Vec<usize> = (0..before.len().min(after.len())).filter(is_matrix).collect();
        let is_open = |&at: &usize| !ir.ty(before[at]).is_static();
        let state = |at: usize| State { before: before[at], after: after[at] };
        let mut pairs = states.iter().flat_map(|&h| states.iter().map(move |&c| (h, c)));
        let (h, c, cell) = pairs
            .find_map(|(h, c)| Some((h, c, Cell::of(ir, state(h), state(c))?)))
            .ok_or(if states.iter().any(is_open) { OPEN_BATCH } else { OTHER })?;
        if [h, c].iter().any(is_open) {
            return Err(OPEN_BATCH);
        }
        if [h, c].iter().any(|&at| ir.const_splat(ir.operands(op)[at]) != Some(0.0)) {
            return Err("its state does not start at zero");
        }
        // The builtin would carry its state from one turn of an outer loop to the next.
        if ir.ancestors(op).any(|outer| outer != op && ir.is(outer, While::NAME)) {
            return Err("it lies within another loop");
        }
        let sequence =
            sequence_of(ir, parts, cell.input).ok_or("it does not read a sequence in order")?;
        if !runs_through(ir, parts, sequence) {
            return Err("it does not run once for each step of its sequence");
        }
        let (hidden, mut outputs) = (unshaped(ir, after[h]), Vec::new());
        for (at, &result) in ir.results(op).iter().enumerate().filter(|it| ir.is_used(*it.1)) {
            outputs.push(match unshaped(ir, after[at]) == hidden {
                true => (result, Output::LastStep),
                false => (
                    collected(ir, parts, at, hidden, sequence)
                        .ok_or("more than its output is used, such as its last cell state")?,
                    Output::EveryStep,
                ),
            });
        }
        Ok(Layer { op, sequence, gates: cell.gates, outputs })
    }

    fn fuse(self, ir: &mut Ir) -> Option<()> {
        Site::at(ir, self.op, |site| {
            let sequence = site.expr(self.sequence);
            let &[steps, _, _] = sequence.shape()? else { return None };
            let outputs = lstm(sequence, &self.gates)?;
            for &(result, output) in &self.outputs {
                let value = match output {
                    Output::EveryStep => outputs.transpose(SWAP_STEPS_AND_BATCH)?,
                    Output::LastStep if steps > 0 => outputs.slice(1, steps - 1, 1)?,
                    Output::LastStep => last_step(outputs)?,
                };
                let value = value.reshape(site.expr(result).shape()?)?.value;
                site.graph.edit(|builder| builder.replace_uses(result, value));
            }
            Some(())
        })?;
        let cuts: Vec<Op> = ir.results(self.op).iter().flat_map(|&it| ir.users(it)).collect();
        cuts.into_iter().for_each(|cut| ir.erase(cut));
        ir.erase(self.op);
        Some(())
    }
}

/// Models take and give the batch first, so these transposes cancel the ones around the loop.
const SWAP_STEPS_AND_BATCH: &[usize] = &[1, 0, 2];

/// The hidden states, by batch and then by step.
fn lstm<'g>(sequence: Expr<'g>, gates: &[Gate; 4]) -> Option<Expr<'g>> {
    let graph = sequence.graph;
    let (batch, units) = (usize::try_from(sequence.ty().dim(1)?).ok()?, gates[0].bias.len());
    let absent = Some(graph.constant_in("tfl", Attr::Unit).value);
    let input = sequence.transpose(SWAP_STEPS_AND_BATCH)?.value;
    let stored = |tensor: &Tensor| graph.constant(tensor.clone()).value;
    let [admit, forget, candidate, output] = gates.each_ref().map(|gate| Gate {
        input_weights: stored(&gate.input_weights),
        recurrent_weights: stored(&gate.recurrent_weights),
        bias: stored(&gate.bias),
    });
    let zeros = stored(&Tensor::from_vec(&[batch, units], vec![0f32; batch * units]));
    Some(graph.emit(UnidirectionalSequenceLstm {
        input,
        input_to_input_weights: Some(admit.input_weights),
        input_to_forget_weights: forget.input_weights,
        input_to_cell_weights: candidate.input_weights,
        input_to_output_weights: output.input_weights,
        recurrent_to_input_weights: Some(admit.recurrent_weights),
        recurrent_to_forget_weights: forget.recurrent_weights,
        recurrent_to_cell_weights: candidate.recurrent_weights,
        recurrent_to_output_weights: output.recurrent_weights,
        cell_to_input_weights: absent,
        cell_to_forget_weights: absent,
        cell_to_output_weights: absent,
        input_gate_bias: Some(admit.bias),
        forget_gate_bias: forget.bias,
        cell_bias: candidate.bias,
        output_gate_bias: output.bias,
        projection_weights: absent,
        projection_bias: absent,
        input_activation_state: zeros,
        input_cell_state: zeros,
        input_layer_norm_coefficients: absent,
        forget_layer_norm_coefficients: absent,
        cell_layer_norm_coefficients: absent,
        output_layer_norm_coefficients: absent,
        fused_activation_function: Activation::Tanh,
        cell_clip: 0.0,
        proj_clip: 0.0,
        time_major: false,
        asymmetric_quantize_inputs: None,
        diagonal_recurrent_tensors: None,
        input_to_input_intermediate: None,
        input_to_forget_intermediate: None,
        input_to_cell_intermediate: None,
        input_to_output_intermediate: None,
        effective_hidden_scale_intermediate: None,
    }))
}

/// Of a sequence whose length is open.
fn last_step(outputs: Expr) -> Option<Expr> {
    let graph = outputs.graph;
    Some(graph.emit(StridedSlice {
        input: outputs.value,
        begin: graph.ints(&[0, -1, 0])?.value,
        end: graph.ints(&[0; 3])?.value,
        strides: graph.ints(&[1; 3])?.value,
        begin_mask: 0,
        end_mask: 0b101,
        ellipsis_mask: 0,
        new_axis_mask: 0,
        shrink_axis_mask: 0b010,
        offset: false,
    }))
}
