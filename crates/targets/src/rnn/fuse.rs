//! `tfl-fuse-lstm`: a loop that runs an LSTM over a sequence becomes the builtin for that.

use super::cell::{Cell, Gate, same};
use super::steps::Loop;
use crate::emit::{Emit, is_linear, unshaped};
use tfmill_ir::{Attr, Builder, Effect, Ir, Op, OpState, Tensor, Type, Value, require};
use tfmill_rewrite::{Pass, either_order};
use tfmill_tfl::{Activation, DynamicUpdateSlice, Gather, Pack, build};

pub static FUSE_LSTM: Pass = Pass::on_functions(
    "tfl-fuse-lstm",
    "Replaces each loop that computes an LSTM by UNIDIRECTIONAL_SEQUENCE_LSTM",
    |ir, function, run| {
        for op in ir.find_all(function, "tfl.while") {
            let fused = Layer::of(ir, op).and_then(|layer| layer.fuse(ir).ok_or(OPEN_SIZES));
            if let Err(why) = fused {
                run.report(ir.warning(op, format!("stays a loop, since {why}")));
            }
        }
        Ok(())
    },
);

const OPEN_SIZES: &str = "its batch or its length is open; see --batch-size and --input-shape";

struct Layer {
    op: Op,
    /// By step, then by batch.
    sequence: Value,
    gates: Vec<Gate>,
    /// What each result of the loop is.
    results: Vec<Output>,
}

#[derive(Clone, Copy)]
enum Output {
    Unused,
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
            .ok_or(if states.iter().any(is_open) { OPEN_SIZES } else { OTHER })?;
        if [h, c].iter().any(is_open) {
            return Err(OPEN_SIZES);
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
        let length = ir.ty(sequence).dim(0).ok_or(OPEN_SIZES)?;
        if length == 0 || parts.steps(ir) != Some(length as usize) {
            return Err("it does not run once for each step of its sequence");
        }
        let hidden = unshaped(ir, after[h]);
        let output = |(at, &result): (usize, &Value)| match () {
            () if !ir.is_used(result) => Some(Output::Unused),
            () if unshaped(ir, after[at]) == hidden => Some(Output::LastStep),
            () => collects(ir, parts, at, hidden, length).map(|()| Output::EveryStep),
        };
        let results: Option<_> = ir.results(op).iter().enumerate().map(output).collect();
        let results = results.ok_or("more than its output is used, such as its last cell state")?;
        Ok(Layer { op, sequence, gates: cell.gates, results })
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
        for (result, output) in b.results(self.op).to_vec().into_iter().zip(self.results) {
            let value = match output {
                Output::Unused => continue,
                Output::EveryStep => build::transpose(b, outputs, &[1, 0, 2])?,
                Output::LastStep => b.slice(outputs, 1, steps - 1, 1)?,
            };
            let value = b.reshape(value, b.shape(result)?)?;
            b.replace_uses(result, value);
        }
        ir.erase(self.op);
        Some(())
    }
}

/// Whether `value` is one that the loop carries, and counts its steps from zero.
fn is_counter(ir: &Ir, parts: Loop, value: Value) -> bool {
    let counts = || {
        let at = ir.args(parts.body).iter().position(|&arg| arg == unshaped(ir, value))?;
        require!(ir.const_int(ir.operand(parts.op, at)?)? == 0);
        let next = ir.defined_by(same(ir, *ir.yielded(parts.body).get(at)?), "tfl.add")?;
        let [a, b] = ir.inputs(next).filter(|_| is_linear(ir, next))?;
        let counter = ir.args(parts.body)[at];
        either_order(a, b, |old, step| (old == counter && ir.const_int(step)? == 1).then_some(()))
    };
    counts().is_some()
}

/// Whether `indices` is the counter, and then zeros.
fn is_start_of_row(ir: &Ir, parts: Loop, indices: Value) -> bool {
    ir.def_as::<Pack>(indices).is_some_and(|Pack { values, .. }| match &values[..] {
        [row, rest @ ..] => {
            is_counter(ir, parts, *row) && rest.iter().all(|&it| ir.const_int(it) == Some(0))
        }
        [] => false,
    })
}

/// The sequence from outside the loop, of which each step reads its own row as `input`.
fn sequence_of(ir: &Ir, parts: Loop, input: Value) -> Option<Value> {
    let read = ir.defining_op(unshaped(ir, input))?;
    let reads_row = match ir.view::<Gather>(read) {
        Some(it) => (it.axis, it.batch_dims) == (0, 0) && is_counter(ir, parts, it.indices),
        None => ir.is(read, "tfl.slice") && is_start_of_row(ir, parts, ir.operand(read, 1)?),
    };
    let sequence = ir.operand(read, 0).filter(|_| reads_row)?;
    require!(ir.shape(sequence)?.get(1..) == ir.shape(input));
    (!ir.is_defined_in(sequence, ir.regions(parts.op)[1])).then_some(sequence)
}

/// Whether the loop's value at this position gets `hidden` written into the row of each step.
fn collects(ir: &Ir, parts: Loop, at: usize, hidden: Value, length: i64) -> Option<()> {
    let write: DynamicUpdateSlice = ir.def_as(same(ir, *ir.yielded(parts.body).get(at)?))?;
    require!(write.operand == ir.args(parts.body)[at] && unshaped(ir, write.update) == hidden);
    let (rows, row) =
        (ir.shape(write.operand)?.split_first()?, ir.shape(write.update)?.split_first()?);
    require!(*rows.0 == length && *row.0 == 1 && rows.1 == row.1);
    is_start_of_row(ir, parts, write.start_indices).then_some(())
}
