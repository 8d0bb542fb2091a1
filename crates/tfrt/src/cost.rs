//! A guess at the work in each op, by which the runtime shares ops among threads.

use tfmill_ir::{Ir, Op, Type};

/// The work of a hash lookup for each value found, and how much more a string's hash takes.
const LOOKUP: i64 = 8;
const STRING_KEY: i64 = 16;
/// The work of a sparse sum for each element of its result: finding, reading and adding.
const SPARSE_SUM: i64 = 3;

/// The costs in one function, in elements that are touched.
pub struct Costs {
    /// What a tensor of unknown rank is taken to hold: as much as the largest argument.
    usual_size: i64,
}

impl Costs {
    pub fn of(ir: &Ir, function: Op) -> Costs {
        let sizes = ir.signature(function).0.iter().filter_map(|&ty| least_size(ty));
        Costs { usual_size: sizes.max().unwrap_or(1) }
    }

    pub fn of_op(&self, ir: &Ir, op: Op) -> i64 {
        let size = |ty| least_size(ty).unwrap_or(self.usual_size);
        let given = |each: i64| ir.result_type(op).map_or(1, size).saturating_mul(each);
        let has_string_keys = ir.operand(op, 1).is_some_and(|it| ir.element(it) == Type::string());
        match ir.name(op).strip_prefix("tf.") {
            None => self.usual_size,
            Some(
                "ExpandDims" | "Identity" | "Rank" | "Reshape" | "Shape" | "Size" | "StridedSlice",
            ) => 1,
            Some("GatherV2") => given(1),
            Some("SparseSegmentSum") => given(SPARSE_SUM),
            Some("LookupTableFindV2") if has_string_keys => given(LOOKUP * STRING_KEY),
            Some("LookupTableFindV2") => given(LOOKUP),
            Some(_) => ir.operand_types(op).into_iter().map(size).fold(1, i64::saturating_add),
        }
    }
}

/// The number of elements if each open size is 1.
fn least_size(ty: Type) -> Option<i64> {
    Some(ty.shape()?.iter().fold(1, |all, &size| all.saturating_mul(size.max(1))))
}
