//! An input of unsigned bytes that is only cast to float is a quantized one, with a scale of 1.

use tfmill_ir::{Ir, Op, QuantType, View};
use tfmill_tfl::element::{F32, U8, is_in};
use tfmill_tfl::{Cast, Dequantize};

pub fn dequantize(ir: &mut Ir, function: Op, is_lacking: impl Fn(&Ir, Op) -> bool) {
    let is_entry = ir.attrs(function).contains("tf.entry_function");
    for input in ir.function_args(function).to_vec().into_iter().filter(|_| is_entry) {
        let casts: Vec<Op> = ir.users(input).collect();
        let widens = |&op: &Op| {
            ir.is(op, Cast::NAME)
                && ir.result_type(op).is_some_and(|ty| is_in(ty, F32))
                && is_lacking(ir, op)
        };
        if is_in(ir.ty(input), U8) && !casts.is_empty() && casts.iter().all(widens) {
            let bytes = QuantType::storage(false, 8, false).with_grids(None, &[(1.0, 0)]);
            ir.set_type(input, ir.ty(input).with_element(bytes.ty()));
            ir.sync_signature(function);
            casts.into_iter().for_each(|cast| ir.rename(cast, Dequantize::NAME));
        }
    }
}
