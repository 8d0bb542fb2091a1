//! An estimate of the work that each op does.

use tfmill_ir::{DYNAMIC, Ir, Op, Query};
use tfmill_kernels::shape::{add, mul, product};
use tfmill_rewrite::Pass;
use tfmill_tfl::{Layer, Role};

pub static ARITHMETIC_COUNT: Pass = Pass::on_functions(
    "tfl-get-arithmetic-count",
    "Notes on each op how many arithmetic operations it takes, or -1 if a size is open",
    |ir, function, _| {
        for op in ir.descendants(function) {
            if let Some(count) = count(ir, op) {
                ir.set_attr(op, "_arithmetic_count", count);
            }
        }
        Ok(())
    },
);

/// What an exponential is taken to cost.
const TRANSCENDENTAL: i64 = 64;

fn count(ir: &Ir, op: Op) -> Option<i64> {
    let q = Query::new(ir, op);
    let elements = |shape: Option<&[i64]>| shape.map_or(DYNAMIC, product);
    // A multiplication and an addition for each weight of an output channel, then the bias.
    let layer = |Layer { weights, bias, axis, .. }| {
        let mut sizes = q.shape(weights).unwrap_or(&[DYNAMIC; 5]).to_vec();
        sizes.iter_mut().skip(axis).take(1).for_each(|size| *size = 1);
        add(mul(2, product(&sizes)), q.ty(bias).is_some_and(|it| it.is_tensor()).into())
    };
    let per_result = match ir.name(op) {
        "tfl.add" | "tfl.sub" | "tfl.mul" | "tfl.div" => 1,
        "tfl.add_n" => q.operand_count() as i64 - 1,
        "tfl.l2_normalization" => 3,
        "tfl.softmax" | "tfl.log_softmax" | "tfl.logistic" | "tfl.tanh" => TRANSCENDENTAL,
        "tfl.max_pool_2d" | "tfl.average_pool_2d" => {
            mul(q.get("filter_height")?, q.get("filter_width")?)
        }
        "tfl.transpose_conv" => {
            let positions = elements(q.shape(2).and_then(|input| Some(input.split_last()?.1)));
            return Some(mul(2, mul(positions, elements(q.shape(1)))));
        }
        _ => layer(Role::of(ir, op)?.layer()?),
    };
    Some(mul(per_result, elements(ir.result_type(op)?.shape())))
}
