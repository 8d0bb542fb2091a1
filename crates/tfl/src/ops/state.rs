//! Variables, tables and random numbers.

use super::prelude::*;

const STORABLE: Elements = F32 | F64 | BOOL | I8 | U8 | INDEX | C64 | C128 | QUANTIZED;
const KEYS: Elements = INDEX | STRING;

tfl_ops! {
    /// Handles with the same container and name are one variable, across subgraphs too.
    "tfl.var_handle" VarHandle() -> (resource_handle) {
        container: String = String::new() => 0, shared_name: String = String::new() => 1,
    }
    [traits: Traits::READ_ONLY]
    [builtin: (142, "2.6"), options: 111, gives: &[RESOURCE]];

    "tfl.read_variable" ReadVariable(resource_id) -> (result) {}
    [traits: Traits::READ_ONLY]
    [builtin: (143, "2.6"), takes: &[RESOURCE], gives: &[STORABLE]];

    "tfl.assign_variable" AssignVariable(resource_id, value) -> () {}
    []
    [builtin: (144, "2.6"), takes: &[RESOURCE, STORABLE], data: 1];

    "tfl.hashtable" Hashtable() -> (out) {
        table_id: i32 => 0, key_dtype: Type => 1, value_dtype: Type => 2,
    }
    []
    [builtin: (136, "2.5"), options: 107, gives: &[RESOURCE]];

    "tfl.hashtable_find" HashtableFind(hash_table, keys, default_value) -> (out) {}
    [traits: Traits::READ_ONLY, infer: |q| infer::one(q, q.shape(1), q.element(2)?)]
    [builtin: (137, "2.5"), takes: &[RESOURCE, KEYS, KEYS | F32]];

    "tfl.hashtable_import" HashtableImport(hash_table, keys, values) -> () {}
    []
    [builtin: (138, "2.5"), takes: &[RESOURCE, KEYS, KEYS | F32]];

    "tfl.hashtable_size" HashtableSize(hash_table) -> (out) {}
    [traits: Traits::READ_ONLY]
    [builtin: (139, "2.5"), takes: &[RESOURCE], gives: &[I64]];

    /// In `[0, 1)`.
    "tfl.random_uniform" RandomUniform(shape) -> (out) { seed: i64 = 0 => 0, seed2: i64 = 0 => 1 }
    [infer: infer::random]
    [builtin: (148, "2.8"), options: 114, takes: &[I32], gives: &[F32]];

    "tfl.random_standard_normal" RandomStandardNormal(shape) -> (out) {
        seed: i64 = 0 => 0, seed2: i64 = 0 => 1,
    }
    [infer: infer::random]
    [builtin: (146, "2.8"), options: 114, takes: &[I32], gives: &[F32]];

    "tfl.multinomial" Multinomial(logits, num_samples) -> (out) {
        seed: i64 = 0 => 0, seed2: i64 = 0 => 1,
    }
    [infer: infer::multinomial]
    [builtin: (149, "2.8"), options: 114, takes: &[F32, I32], gives: &[INDEX]];
}
