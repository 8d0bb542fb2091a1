//! Ops that combine or rank the elements along an axis.

use std::cmp::Ordering;

use tfmill_kernels::reduce::Reduction;

use super::prelude::*;

const NUMBERS: Elements = F32 | INDEX | QUANTIZED;
const COMPARABLE: Elements = F32 | BOOL | I32 | INT8 | UINT8;
const SHORT_RUNS: IntegerLimit = For(QI8, &[Demands(rules::sums_short_runs)]);

tfl_ops! {
    "tfl.sum" Sum(input, axes) -> (output) { keep_dims: bool => 0 }
    [traits: PURE, infer: infer::reduction, eval: |q| eval::reduce(q, Reduction::Sum)]
    [builtin: (74, "1.10"), options: 27, family: Family::Reduction, requires: &[Like(0)],
     takes: &[NUMBERS, I32], limits: &[DELEGATED_RANK], versions: &[on(2, "1.15", INT8)],
     quant: Role::Rescales,
     integer_limits: &[Accumulates(Total, 32), Reach(Total, SHIFTED), SHORT_RUNS],
     since: &[since("2.21", Operand(0, QI16)), since("2.14", Operand(0, Q8))],
     is: &[Property::PassesFactors]];

    "tfl.mean" Mean(input, axis) -> (output) { keep_dims: bool => 0 }
    [traits: PURE, infer: infer::reduction, eval: |q| eval::reduce(q, Reduction::Mean)]
    [builtin: (40, "1.6"), options: 27, family: Family::Reduction, requires: &[Like(0)],
     takes: &[NUMBERS | U8, I32], limits: &[DELEGATED_RANK],
     versions: &[int16_is_3("2.4"), INT8_IS_2],
     quant: Role::Rescales,
     integer_limits: &[Accumulates(Average, 32), Reach(Average, SHIFTED), SHORT_RUNS],
     is: &[Property::PassesFactors]];

    "tfl.reduce_prod" ReduceProd(input, axes) -> (output) { keep_dims: bool => 0 }
    [traits: PURE, infer: infer::reduction, eval: |q| eval::reduce(q, Reduction::Product)]
    [builtin: (81, "1.11"), options: 27, family: Family::Reduction, requires: &[Like(0)],
     takes: &[NUMBERS, I32], versions: &[on(2, "2.6", INT8 | INT16)]];

    "tfl.reduce_max" ReduceMax(input, axes) -> (output) { keep_dims: bool => 0 }
    [traits: PURE, infer: infer::reduction, eval: |q| eval::reduce(q, Reduction::Max)]
    [builtin: (82, "1.11"), options: 27, family: Family::Reduction, requires: &[Like(0)],
     takes: &[NUMBERS, I32], limits: &[SameScale, DELEGATED_RANK],
     versions: &[int16_is_3("2.5"), INT8_IS_2], quant: Role::Picks,
     is: &[Property::TakesExtreme, Property::PassesFactors]];

    "tfl.reduce_min" ReduceMin(input, axes) -> (output) { keep_dims: bool => 0 }
    [traits: PURE, infer: infer::reduction, eval: |q| eval::reduce(q, Reduction::Min)]
    [builtin: (89, "1.11"), options: 27, family: Family::Reduction, requires: &[Like(0)],
     takes: &[NUMBERS, I32], limits: &[SameScale, DELEGATED_RANK],
     versions: &[int16_is_3("2.5"), INT8_IS_2], quant: Role::Picks,
     is: &[Property::TakesExtreme, Property::PassesFactors]];

    "tfl.reduce_any" ReduceAny(input, reduction_indices) -> (output) {
        keep_dims: bool = false => 0,
    }
    [traits: PURE, infer: infer::reduction, eval: |q| eval::reduce(q, Reduction::Max)]
    [builtin: (91, "1.11"), options: 27, family: Family::Reduction, takes: &[BOOL, I32],
     gives: &[BOOL]];

    "tfl.reduce_all" ReduceAll(input, reduction_indices) -> (output) {
        keep_dims: bool = false => 0,
    }
    [traits: PURE, infer: infer::reduction, eval: |q| eval::reduce(q, Reduction::Min)]
    [builtin: (140, "2.6"), options: 27, family: Family::Reduction, takes: &[BOOL, I32],
     gives: &[BOOL]];

    "tfl.arg_max" ArgMax(input, dim) -> (output) {}
    [traits: PURE, infer: infer::arg_extreme, eval: |q| eval::arg_extreme(q, Ordering::Greater)]
    [builtin: (56, "1.9"), options: 40, type_option: (0, 0), takes: &[COMPARABLE, INDEX],
     gives: &[INDEX], versions: &[on(3, "2.9", BOOL), INT8_IS_2], quant: Role::Rescales,
     axes: Axes::Drops(ByOperand(1))];

    "tfl.arg_min" ArgMin(input, dim) -> (output) {}
    [traits: PURE, infer: infer::arg_extreme, eval: |q| eval::arg_extreme(q, Ordering::Less)]
    [builtin: (79, "1.9"), options: 57, type_option: (0, 0), takes: &[COMPARABLE, INDEX],
     gives: &[INDEX], versions: &[on(3, "2.9", BOOL), INT8_IS_2], quant: Role::Rescales,
     axes: Axes::Drops(ByOperand(1))];

    "tfl.cumsum" Cumsum(input, axis) -> (output) {
        exclusive: bool = false => 0, reverse: bool = false => 1,
    }
    [traits: PURE, infer: infer::same, eval: eval::cumsum]
    [builtin: (128, "2.4"), options: 102, requires: &[Like(0)], takes: &[F32 | INDEX, I32],
     limits: &[Rank(1, 0)], axes: Axes::Along(Data::At(0), ByOperand(1))];

    /// The `k` largest along the last axis, in descending order.
    "tfl.topk_v2" TopKV2(input, k) -> (values, indices) {}
    [traits: PURE, infer: infer::top_k]
    [builtin: (48, "1.7"), options: 34, requires: &[Like(0)],
     takes: &[F32 | INT8 | UINT8 | I16 | INDEX, I16 | I32], gives: &[ANY, I16 | I32],
     limits: &[MinRank(0, 1), Rank(1, 0), SameScale],
     versions: &[
        int16_is_3("2.13"), when(3, "2.13", Operand(1, I16)), when(3, "2.13", Output(1, I16)),
        INT8_IS_2,
     ],
     quant: Role::Blends, axes: Axes::Last];

    "tfl.unique" Unique(input) -> (output, idx) {}
    [traits: PURE, infer: infer::unique]
    [builtin: (103, "1.14"), options: 80, type_option: (0, 1),
     takes: &[F32 | INT8 | UINT8 | INT16 | INDEX], gives: &[ANY, INDEX], limits: &[Rank(0, 1)]];

    /// The ids are sorted.
    "tfl.segment_sum" SegmentSum(input, segment_ids) -> (output) {}
    [traits: PURE, infer: infer::segments]
    [builtin: (125, "2.2"), requires: &[Like(0)], takes: &[F32 | I32, I32]];

    "tfl.unsorted_segment_sum" UnsortedSegmentSum(input, segment_ids, num_segments) -> (output) {}
    [traits: PURE, infer: infer::segments]
    [builtin: (155, "2.10"), requires: &[Like(0)], takes: &[F32 | I32, I32, I32]];

    "tfl.unsorted_segment_prod" UnsortedSegmentProd(input, segment_ids, num_segments) -> (output) {}
    [traits: PURE, infer: infer::segments]
    [builtin: (153, "2.10"), requires: &[Like(0)], takes: &[F32 | I32, I32, I32]];

    "tfl.unsorted_segment_max" UnsortedSegmentMax(input, segment_ids, num_segments) -> (output) {}
    [traits: PURE, infer: infer::segments]
    [builtin: (154, "2.10"), requires: &[Like(0)], takes: &[F32 | I32, I32, I32]];

    "tfl.unsorted_segment_min" UnsortedSegmentMin(input, segment_ids, num_segments) -> (output) {}
    [traits: PURE, infer: infer::segments]
    [builtin: (157, "2.11"), requires: &[Like(0)], takes: &[F32 | I32, I32, I32]];
}
