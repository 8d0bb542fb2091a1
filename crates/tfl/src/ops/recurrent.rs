//! Recurrent layers. Their kernels keep state in variable tensors between invocations.

use super::prelude::*;

const WEIGHTS: Elements = F32 | INT8;
const HYBRID: When = All(&[Operand(0, F32), Operand(2, INT8)]);
const ASYMMETRIC: When = All(&[HYBRID, Set("asymmetric_quantize_inputs")]);
const LSTM_WEIGHTS: IntegerWeights =
    IntegerWeights::hybrid(&[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 16]);
const RNN_WEIGHTS: IntegerWeights = IntegerWeights::hybrid(&[1, 2]);
const LSTM_TAKES: &[Elements] =
    &[F32 | QI8 | QI16, WEIGHTS, WEIGHTS, WEIGHTS, WEIGHTS, WEIGHTS, WEIGHTS, WEIGHTS, WEIGHTS];
const LSTM_REQUIRES: &[crate::Constraint] =
    &[Like(0), NotNegative("cell_clip"), NotNegative("proj_clip"), Check(verify::lstm_parts)];
const RNN_VERSIONS: &[Version] = &[when(3, "2.3", ASYMMETRIC), when(2, "1.14", HYBRID)];

/// The attributes that hold the types of a quantized LSTM's intermediate tensors, in file order.
pub const LSTM_INTERMEDIATES: [&str; 5] = [
    "input_to_input_intermediate",
    "input_to_forget_intermediate",
    "input_to_cell_intermediate",
    "input_to_output_intermediate",
    "effective_hidden_scale_intermediate",
];

tfl_ops! {
    /// One step. Without the input gate's weights and bias, that gate is one minus the forget gate.
    "tfl.lstm" Lstm(
        input,
        input_to_input_weights: Option<Value>, input_to_forget_weights,
        input_to_cell_weights, input_to_output_weights,
        recurrent_to_input_weights: Option<Value>, recurrent_to_forget_weights,
        recurrent_to_cell_weights, recurrent_to_output_weights,
        cell_to_input_weights: Option<Value>, cell_to_forget_weights: Option<Value>,
        cell_to_output_weights: Option<Value>,
        input_gate_bias: Option<Value>, forget_gate_bias, cell_bias, output_gate_bias,
        projection_weights: Option<Value>, projection_bias: Option<Value>,
        input_activation_state, input_cell_state,
        input_layer_norm_coefficients: Option<Value>, forget_layer_norm_coefficients: Option<Value>,
        cell_layer_norm_coefficients: Option<Value>, output_layer_norm_coefficients: Option<Value>,
    ) -> (output) {
        fused_activation_function: Activation => 0,
        cell_clip: f32 = 0.0 => 1,
        proj_clip: f32 = 0.0 => 2,
        kernel_type: LstmKernel = LstmKernel::Full => 3,
        asymmetric_quantize_inputs: Option<bool> => 4,
        input_to_input_intermediate: Option<Type>,
        input_to_forget_intermediate: Option<Type>,
        input_to_cell_intermediate: Option<Type>,
        input_to_output_intermediate: Option<Type>,
        effective_hidden_scale_intermediate: Option<Type>,
    }
    [regions: 1, infer: |q| infer::recurrent(q, 18)]
    [builtin: (16, "1.7"), options: 14, integer_weights: LSTM_WEIGHTS,
     state: &[18, 19], requires: LSTM_REQUIRES, takes: LSTM_TAKES,
     limits: &[
        Rank(2, 2), Rank(3, 2), Rank(5, 2), Rank(6, 2), Rank(7, 2), Rank(13, 1), Rank(14, 1),
        Rank(15, 1), Rank(16, 2), Rank(17, 1), SameSize((0, -1), (4, 1)), SameSize((8, 0), (4, 0)),
        SameSize((21, 0), (4, 0)), SameSize((22, 0), (4, 0)), SameSize((23, 0), (4, 0)),
     ],
     versions: &[on(5, "2.3", INT16), when(4, "2.3", ASYMMETRIC), when(3, "1.14", HYBRID)],
     cost: Cost::Recurrent];

    /// One step with all four gates in one matrix, which takes and gives its state.
    "tfl.basic_lstm" BasicLstm(
        data_input, prev_activ_input, weights_input, biases_input, prev_state_input,
    ) -> (activ_output, state_output, concat_temp, activ_temp) {
        fused_activation_function: Activation = Activation::Tanh => 0,
        cell_clip: f32 = 0.0 => 1,
        proj_clip: f32 = 0.0 => 2,
        kernel_type: LstmKernel = LstmKernel::Basic => 3,
    }
    [traits: PURE]
    [builtin: (16, "1.7"), options: 14,
     takes: &[F32 | QU8, F32 | QU8, F32 | QU8, F32 | QI32, F32 | QI16],
     limits: &[Rank(0, 2), Rank(1, 2), Rank(2, 2), Rank(3, 1), Rank(4, 2)],
     versions: &[on(2, "1.10", ANY)], cost: Cost::Recurrent];

    "tfl.unidirectional_sequence_lstm" UnidirectionalSequenceLstm(
        input,
        input_to_input_weights: Option<Value>, input_to_forget_weights,
        input_to_cell_weights, input_to_output_weights,
        recurrent_to_input_weights: Option<Value>, recurrent_to_forget_weights,
        recurrent_to_cell_weights, recurrent_to_output_weights,
        cell_to_input_weights: Option<Value>, cell_to_forget_weights: Option<Value>,
        cell_to_output_weights: Option<Value>,
        input_gate_bias: Option<Value>, forget_gate_bias, cell_bias, output_gate_bias,
        projection_weights: Option<Value>, projection_bias: Option<Value>,
        input_activation_state, input_cell_state,
        input_layer_norm_coefficients: Option<Value>, forget_layer_norm_coefficients: Option<Value>,
        cell_layer_norm_coefficients: Option<Value>, output_layer_norm_coefficients: Option<Value>,
    ) -> (output) {
        fused_activation_function: Activation => 0,
        cell_clip: f32 = 0.0 => 1,
        proj_clip: f32 = 0.0 => 2,
        time_major: bool => 3,
        asymmetric_quantize_inputs: Option<bool> => 4,
        diagonal_recurrent_tensors: Option<bool> => 5,
        input_to_input_intermediate: Option<Type>,
        input_to_forget_intermediate: Option<Type>,
        input_to_cell_intermediate: Option<Type>,
        input_to_output_intermediate: Option<Type>,
        effective_hidden_scale_intermediate: Option<Type>,
    }
    [infer: |q| infer::recurrent(q, 18)]
    [builtin: (44, "1.13.1"), options: 71, integer_weights: LSTM_WEIGHTS,
     state: &[18, 19], requires: LSTM_REQUIRES,
     takes: LSTM_TAKES,
     limits: &[
        MinRank(0, 2), Rank(1, 2), Rank(2, 2), Rank(3, 2), Rank(4, 2), Rank(12, 1), Rank(13, 1),
        Rank(14, 1), Rank(15, 1), Rank(16, 2), Rank(17, 1),
     ],
     versions: &[
        on(5, "2.12", INT16),
        when(4, "2.12", Set("diagonal_recurrent_tensors")),
        when(3, "2.3", ASYMMETRIC),
        when(2, "1.14", HYBRID),
     ],
     cost: Cost::Recurrent];

    /// Its 48 operands are the input, the 17 weights and biases of each direction, the four states,
    /// and an auxiliary input with its eight weights.
    "tfl.bidirectional_sequence_lstm" BidirectionalSequenceLstm(
        operands: Vec<Value>,
    ) -> (outputs: Vec<Value>) {
        fused_activation_function: Activation => 0,
        cell_clip: f32 = 0.0 => 1,
        proj_clip: f32 = 0.0 => 2,
        merge_outputs: bool => 3,
        time_major: bool = true => 4,
        asymmetric_quantize_inputs: Option<bool> => 5,
    }
    []
    [builtin: (52, "1.14"), options: 69, state: &[35, 36, 37, 38], takes: &[WEIGHTS],
     limits: &[Rank(0, 3)], versions: RNN_VERSIONS, cost: Cost::Recurrent];

    "tfl.rnn" Rnn(input, weights, recurrent_weights, bias, hidden_state) -> (output) {
        fused_activation_function: Activation => 0,
        asymmetric_quantize_inputs: Option<bool> => 1,
    }
    [infer: |q| infer::recurrent(q, 4)]
    [builtin: (24, "1.5"), options: 7, integer_weights: RNN_WEIGHTS,
     state: &[4], takes: &[F32, WEIGHTS, WEIGHTS, F32, F32],
     versions: RNN_VERSIONS];

    "tfl.unidirectional_sequence_rnn" UnidirectionalSequenceRnn(
        input, input_to_input_weights, recurrent_to_input_weights, input_gate_bias, hidden_state,
    ) -> (output) {
        time_major: bool => 0,
        fused_activation_function: Activation => 1,
        asymmetric_quantize_inputs: Option<bool> => 2,
    }
    [infer: |q| infer::recurrent(q, 4)]
    [builtin: (35, "1.14"), options: 31, integer_weights: RNN_WEIGHTS,
     state: &[4], requires: &[Like(0)],
     takes: &[F32, WEIGHTS, WEIGHTS, F32], versions: RNN_VERSIONS, cost: Cost::Recurrent];

    /// Its 12 operands are the input, two weights, a bias and a state for each direction, and an
    /// auxiliary input with its two weights.
    "tfl.bidirectional_sequence_rnn" BidirectionalSequenceRnn(
        operands: Vec<Value>,
    ) -> (outputs: Vec<Value>) {
        time_major: bool => 0,
        fused_activation_function: Activation => 1,
        merge_outputs: bool => 2,
        asymmetric_quantize_inputs: Option<bool> => 3,
    }
    []
    [builtin: (46, "1.14"), options: 70, state: &[4, 8], takes: &[WEIGHTS], versions: RNN_VERSIONS];

    /// A dense layer over time, factored into filters of low rank.
    "tfl.svdf" Svdf(
        input, feature_weights, time_weights, input_gate_bias: Option<Value>, activation_state,
    ) -> (output) {
        rank: i32 => 0,
        fused_activation_function: Activation => 1,
        asymmetric_quantize_inputs: Option<bool> => 2,
    }
    []
    [builtin: (27, "1.5"), options: 6, integer_weights: RNN_WEIGHTS,
     state: &[4], requires: &[Like(0), Positive("rank")],
     takes: &[F32 | QI8, F32 | Q8, F32 | QI8 | QI16, F32 | QI32],
     versions: &[on(3, "2.2", INT8), when(4, "2.3", ASYMMETRIC), when(2, "1.14", HYBRID)],
     cost: Cost::Recurrent];
}
