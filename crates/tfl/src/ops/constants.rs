//! Constants. A file holds them as tensors with data, not as operators.

use super::prelude::*;

const CONSTANT: Traits = PURE.and(Traits::CONSTANT);

tfl_ops! {
    /// Unlike `arith.constant`, its result may have a vaguer type than its value.
    "tfl.pseudo_const" Const() -> (output) { value: Attr }
    [traits: CONSTANT, infer: |q| Some(vec![q.ir.attr(q.op, "value")?.ty()?])]
    [is: &[Property::Stored]]
    [canonicalize::CONSTANT];

    /// `value` holds the stored integers, so generic code must not take it for the result.
    "tfl.pseudo_qconst" QConst() -> (output) { qtype: Type, value: Attr }
    [traits: PURE, infer: infer::quantized_constant]
    [is: &[Property::Stored]];

    "tfl.pseudo_sparse_const" SparseConst() -> (output) {
        value: Attr, s_param: Sparsity, compressed_data: Attr,
    }
    [traits: PURE, infer: |q| Some(vec![q.ir.attr(q.op, "value")?.ty()?])]
    [is: &[Property::Stored]];

    "tfl.pseudo_sparse_qconst" SparseQConst() -> (output) {
        qtype: Type, value: Attr, s_param: Sparsity, compressed_data: Attr,
    }
    [traits: PURE, infer: infer::quantized_constant]
    [is: &[Property::Stored]];

    /// A constant whose data stays in the file that it was read from.
    "tfl.external_const" ExternalConst() -> (output) { buffer_index: Option<i32> }
    [traits: PURE]
    [];

    /// Stands for an operand that is left out.
    "tfl.no_value" NoValue() -> (none_val) { value: Attr }
    [traits: CONSTANT, infer: |_| Some(vec![Type::NONE])]
    [];
}
