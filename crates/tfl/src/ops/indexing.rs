//! Ops that read or write elements by index, and those that make tensors from a few numbers.

use super::prelude::*;

const SCATTERED: Elements = F32 | BOOL | I8 | U8 | INDEX;
const DIAGONAL: Elements = F32 | I8 | U8 | I16 | INDEX | Q8;

tfl_ops! {
    "tfl.gather" Gather(params, indices) -> (output) { axis: i32 => 0, batch_dims: i32 = 0 => 1 }
    [traits: PURE, infer: infer::gather, eval: eval::gather]
    [builtin: (36, "1.6"), options: 23, requires: &[Like(0)],
     integer_weights: IntegerWeights { operands: &[0], axis: None, is_hybrid: false },
     takes: &[SCATTERED | INT4 | I16 | STRING | QUANTIZED, I16 | INDEX],
     limits: &[MinRank(0, 1), Check(verify::gather), SameScale],
     versions: &[
        on(7, "2.15", INT4),
        when(6, "2.13", Operand(1, I16)),
        when(5, "2.5", Set("batch_dims")),
        on(4, "2.4", INT16),
        on(3, "1.15", BOOL),
        INT8_IS_2,
     ],
     quant: Role::Picks, axes: Axes::Depends(gathered_axes)];

    "tfl.gather_nd" GatherNd(params, indices) -> (output) {}
    [traits: PURE, infer: infer::gather_nd, eval: eval::gather_nd]
    [builtin: (107, "1.14"), requires: &[Like(0)],
     takes: &[SCATTERED | INT16 | QI8 | STRING, I16 | INDEX], limits: &[SameScale],
     versions: &[
        on(5, "2.16", BOOL), when(4, "2.13", Operand(1, I16)), int16_is_3("2.5"),
        on(2, "2.3", STRING),
     ],
     quant: Role::Picks];

    /// The rows of `value` that `lookup` names, dequantized if need be.
    "tfl.embedding_lookup" EmbeddingLookup(lookup, value) -> (output) {}
    [traits: PURE, infer: infer::embedding_lookup, eval: eval::embedding_lookup]
    [builtin: (7, "1.13"), integer_weights: IntegerWeights::hybrid(&[1]),
     takes: &[I32, F32 | INT8 | UINT8 | QI4 | QI2], gives: &[F32 | INT8 | UINT8],
     limits: &[Rank(0, 1), MinRank(1, 2)],
     versions: &[
        when(5, "2.21", Operand(1, INT2)),
        when(4, "2.18", Operand(1, INT4)),
        when(4, "2.18", PerAxis(1)),
     ],
     data: 1];

    /// Adds `updates` into zeros.
    "tfl.scatter_nd" ScatterNd(indices, updates, shape) -> (output) {}
    [traits: PURE, infer: |q| infer::from_sizes(q, 2, 1), eval: eval::scatter_nd]
    [builtin: (122, "2.1"), options: 97, requires: &[Like(1)], takes: &[I32, SCATTERED, I32],
     limits: &[MinRank(0, 1), MinRank(1, 1), Rank(2, 1)],
     since: &[since("2.10", Operand(1, BOOL))]];

    /// `start_indices` are clamped so that the update fits.
    "tfl.dynamic_update_slice" DynamicUpdateSlice(operand, update, start_indices) -> (output) {}
    [traits: PURE, infer: infer::same, fold: crate::fold::whole_update]
    [builtin: (151, "2.9"), options: 117, requires: &[Like(0)],
     takes: &[F32 | F16 | BF16 | BOOL | INT4 | INT8 | I16 | INDEX, ANY, INDEX],
     limits: &[Alike(0, 1), SameScale],
     versions: &[
        on(6, "2.22", BF16), on(5, "2.21", INT4), on(4, "2.20", INT16), on(3, "2.19", F16),
        when(2, "2.17", Operand(2, I64)),
     ],
     quant: Role::Picks];

    "tfl.sparse_to_dense" SparseToDense(
        sparse_indices, output_shape, sparse_values, default_value,
    ) -> (dense) {}
    [traits: PURE, infer: |q| infer::from_sizes(q, 1, 2)]
    [builtin: (68, "1.9"), requires: &[Like(2), Like(3)],
     takes: &[INDEX, INDEX, F32 | INDEX | INT8 | UINT8],
     limits: &[MaxRank(0, 2), MaxSize(0, 1, 4), MaxRank(1, 1), MaxRank(2, 1)],
     versions: &[when(3, "1.15", Operand(2, INT8 | UINT8)), when(2, "1.14", Operand(2, I64))]];

    /// The coordinates of the elements that are not zero, one row each.
    "tfl.where" Where(condition) -> (index) {}
    [traits: PURE, infer: infer::nonzero, eval: eval::nonzero]
    [builtin: (109, "1.14"), takes: &[SCATTERED | U32], gives: &[I64],
     versions: &[on(2, "2.8", !BOOL)]];

    "tfl.one_hot" OneHot(indices, depth, on_value, off_value) -> (output) { axis: i32 => 0 }
    [traits: PURE, infer: infer::one_hot, eval: eval::one_hot]
    [builtin: (85, "1.11"), options: 61, takes: &[INDEX, I32, SCATTERED, SCATTERED],
     gives: &[SCATTERED], data: 2];

    "tfl.matrix_diag" MatrixDiag(diagonal) -> (output) {}
    [traits: PURE, infer: infer::matrix_diag]
    [builtin: (113, "1.14"), requires: &[Like(0)], takes: &[DIAGONAL], limits: &[MinRank(0, 1)]];

    "tfl.matrix_set_diag" MatrixSetDiag(input, diagonal) -> (result) {}
    [traits: PURE, infer: infer::same]
    [builtin: (115, "1.14"), requires: &[Like(0)], takes: &[DIAGONAL | QI16],
     limits: &[Alike(0, 1), MinRank(0, 2)]];

    "tfl.fill" Fill(dims, input) -> (result) {}
    [traits: PURE, infer: |q| infer::from_sizes(q, 0, 1), eval: |q| eval::broadcast_to(q, 0, 1)]
    [builtin: (94, "1.13"), requires: &[Like(1)],
     takes: &[INDEX, F32 | F16 | BOOL | INT8 | INT16 | INDEX | STRING], limits: &[SameScale],
     versions: &[
        when(4, "2.12", Operand(1, F16)),
        when(3, "2.5", Operand(1, INT8 | INT16)),
        when(2, "2.3", Operand(1, BOOL | STRING)),
     ],
     quant: Role::Picks, data: 1];

    "tfl.range" Range(start, limit, delta) -> (result) {}
    [traits: PURE, infer: infer::range, eval: eval::range]
    [builtin: (96, "1.13"), requires: &[Like(0), Like(1), Like(2)], takes: &[F32 | INDEX],
     limits: &[Rank(0, 0), Rank(1, 0), Rank(2, 0)], versions: &[on(2, "2.14", I64)]];
}

/// One index drops the axis, and a list of them keeps it.
fn gathered_axes(ir: &tfmill_ir::Ir, op: tfmill_ir::Op) -> Axes {
    let gather = ir.view(op).filter(|it: &Gather| it.batch_dims == 0);
    match gather.and_then(|it| ir.rank(it.indices)) {
        Some(0) => Axes::Drops(ByAttr("axis")),
        Some(1) => Axes::Along(Data::At(0), ByAttr("axis")),
        _ => Axes::Fixed,
    }
}
