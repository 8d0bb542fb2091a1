//! `tfl-fuse-lstm`: a loop that runs an LSTM over a sequence becomes the builtin for that.

use super::cell::{Cell, Gate};
use super::sequence::{collected, runs_through, sequence_of};
use super::steps::Loop;
use crate::emit::{Emit, unshaped};
use tfmill_ir::{Attr, Builder, Effect, Ir, Op, OpState, Tensor, Type, Value};
use tfmill_rewrite::Pass;
use tfmill_tfl::{Activation, StridedSlice, build};

pub static FUSE_LSTM: Pass = Pass::on_functions(
    "tfl-fuse-lstm",
    "Replaces each loop that computes an LSTM by UNIDIRECTIONAL_SEQUENCE_LSTM",
    |ir, function, run| {
        for op in ir.find_all(function, "tfl.while") {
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
    gates: Vec<Gate>,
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
        let mut pairs = states.iter().flat_map(|&h| states.iter().map(move |&c| (h, c)));
        let (h, c, cell) = pairs
            .find_map(|(h, c)| {
                Some((h, c, Cell::of(ir, (before[h], after[h]), (before[c], after[c]))?))
            })
            .ok_or(if states.iter().any(is_open) { OPEN_BATCH } else { OTHER })?;
        if [h, c].iter().any(is_open) {
            return Err(OPEN_BATCH);
        }
        if [h, c].iter().any(|&at| ir.const_splat(ir.operands(op)[at]) != Some(0.0)) {
            return Err("its state does not start at zero");
        }
        // The builtin would carry its state from one turn of an outer loop to the next.
        if ir.ancestors(op).any(|outer| outer != op && ir.is(outer, "tfl.while")) {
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
        let &[steps, batch, _] = ir.shape(self.sequence)? else { return None };
        let units = self.gates[0].bias.len();
        let zeros = Tensor::from_vec(
            &[usize::try_from(batch).ok()?, units],
            vec![0f32; batch as usize * units],
        );
        let b = &mut Builder::before(ir, self.op);
        // Models take and give the batch first, so these transposes cancel the ones around the loop.
        let mut operands = vec![b.constant(Attr::Unit); 24];
        operands[0] = build::transpose(b, self.sequence, &[1, 0, 2])?;
        for (at, gate) in self.gates.into_iter().enumerate() {
            operands[1 + at] = b.constant(gate.input_weights);
            operands[5 + at] = b.constant(gate.recurrent_weights);
            operands[12 + at] = b.constant(gate.bias);
        }
        operands[18..20].fill(b.constant(zeros));
        let lstm = OpState::of("tfl.unidirectional_sequence_lstm", &operands)
            .attr("fused_activation_function", Activation::Tanh)
            .attr("cell_clip", 0f32)
            .attr("proj_clip", 0f32)
            .attr("time_major", false);
        let outputs = b.emit(lstm);
        for (result, output) in self.outputs {
            let value = match output {
                Output::EveryStep => build::transpose(b, outputs, &[1, 0, 2])?,
                Output::LastStep if steps > 0 => b.slice(outputs, 1, steps - 1, 1)?,
                Output::LastStep => last_step(b, outputs)?,
            };
            let value = b.reshape(value, b.shape(result)?)?;
            b.replace_uses(result, value);
        }
        let cuts: Vec<Op> = ir.results(self.op).iter().flat_map(|&it| ir.users(it)).collect();
        cuts.into_iter().for_each(|cut| ir.erase(cut));
        ir.erase(self.op);
        Some(())
    }
}

/// Of a sequence whose length is open.
fn last_step(b: &mut Builder, input: Value) -> Option<Value> {
    let slice = StridedSlice {
        input,
        begin: build::ints(b, &[0, -1, 0])?,
        end: build::ints(b, &[0; 3])?,
        strides: build::ints(b, &[1; 3])?,
        begin_mask: 0,
        end_mask: 0b101,
        ellipsis_mask: 0,
        new_axis_mask: 0,
        shrink_axis_mask: 0b010,
        offset: false,
    };
    Some(b.emit(slice))
}
