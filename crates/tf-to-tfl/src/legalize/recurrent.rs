//! The fused recurrent layers that TensorFlow 1's op hints leave in a graph.

use tfmill_ir::{Attr, Op, OpState, Value, View, require};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::{self as tfl, ACTIVATION, Activation};

pub(super) static RULES: &[Rule] = rules![
    "tf.UnidirectionalSequenceLstm" => |rw, op| {
        let state = OpState::new(tfl::UnidirectionalSequenceLstm::NAME);
        layer(rw, op, state.attr("cell_clip", 0f32).attr("proj_clip", 0f32), 24)
    },
    "tf.UnidirectionalSequenceRnn" => |rw, op| layer(rw, op, OpState::new(tfl::UnidirectionalSequenceRnn::NAME), 5),
];

/// The hint lists the places that its operands have among the builtin's; in the other places it
/// has either nothing or stand-ins. Its last result is the
/// output; the others are states, which the builtin keeps to itself.
fn layer(
    rw: &mut Rewriter,
    op: Op,
    mut state: OpState,
    operand_count: usize,
) -> Option<Vec<Value>> {
    let places: Vec<usize> = rw.get(op, "_tflite_input_indices")?;
    let (&output, states) = rw.results(op).split_last()?;
    require!(!states.iter().any(|&state| rw.is_used(state)));
    let mut given = rw.operands(op).to_vec();
    if given.len() != places.len() {
        given = places.iter().map(|&place| given.get(place).copied()).collect::<Option<_>>()?;
    }
    state.operands = vec![rw.constant_in("tfl", Attr::Unit); operand_count];
    for (place, operand) in places.into_iter().zip(given) {
        *state.operands.get_mut(place)? = operand;
    }
    let state = state.attr(ACTIVATION, Activation::Tanh).attr("time_major", true);
    let output = rw.emit_as(rw.ty(output), state);
    let mut results = rw.results(op).to_vec();
    *results.last_mut()? = output;
    Some(results)
}
