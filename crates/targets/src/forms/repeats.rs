//! TILE and BROADCAST_TO, as a resize or as concatenations.

use crate::emit::{Emit, sizes};
use tfmill_ir::{Ir, Op, Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::{ResizeNearestNeighbor, build};

pub static RULES: &[Rule] = rules![
    "tfl.tile" | "tfl.broadcast_to" => upsample,
    "tfl.tile" | "tfl.broadcast_to" => concatenate_copies,
];

/// Each of `runs` runs of `length` elements is given `times` times.
#[derive(Clone, Copy)]
struct Repeat {
    runs: i64,
    length: i64,
    times: i64,
}

/// The input of `op` and what is done to it, from the last axis to the first.
fn repeats(ir: &Ir, op: Op) -> Option<(Value, Vec<Repeat>)> {
    require!(ir.is(op, "tfl.tile") || ir.is(op, "tfl.broadcast_to"));
    let input = ir.operand(op, 0)?;
    let (given, wanted) = (sizes(ir, input)?, sizes(ir, ir.result(op)?)?);
    let given = [&vec![1; wanted.len().checked_sub(given.len())?], given].concat();
    let repeat = |axis: usize| Repeat {
        runs: shape::product(&given[..axis]),
        length: given[axis] * shape::product(&wanted[axis + 1..]),
        times: wanted[axis] / given[axis],
    };
    Some((input, (0..given.len()).rev().map(repeat).filter(|it| it.times > 1).collect()))
}

/// Pixels and rows that are repeated equally often, by one op or by two.
fn upsample(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (mut input, mut steps) = repeats(rw, op)?;
    if steps.len() == 1 {
        let (source, earlier) = repeats(rw, rw.defining_op(crate::emit::unshaped(rw, input))?)?;
        (input, steps) = (source, [earlier, steps].concat());
    }
    let [first, second] = steps[..] else { return None };
    // These factors are exact in the kernel's float arithmetic, and the ones that Vela takes.
    require!(first.times == second.times && [2, 4, 8].contains(&first.times));
    let (height, row, channels) = match first.runs < second.runs {
        true => (first.runs, first.length, second.length),
        false if second.length % first.times == 0 => {
            (second.runs, second.length / first.times, first.length)
        }
        false => return None,
    };
    require!(row % channels == 0);
    let width = row / channels;
    let input = rw.reshape(input, &[1, height, width, channels])?;
    let size = build::ints(rw, &[height * first.times, width * first.times])?;
    let resize =
        ResizeNearestNeighbor { input, size, align_corners: false, half_pixel_centers: false };
    let resized = rw.emit(resize);
    rw.as_root(resized)
}

fn concatenate_copies(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (mut value, steps) = repeats(rw, op)?;
    for Repeat { runs, length, times } in steps {
        let run = rw.reshape(value, &[1, runs, 1, length])?;
        value = copies(rw, run, times)?;
    }
    rw.as_root(value)
}

/// Many copies are made of copies of a few, so that the ops grow with the logarithm.
fn copies(rw: &mut Rewriter, run: Value, times: i64) -> Option<Value> {
    const FEW: i64 = 8;
    let mut parts = vec![run; (times % FEW) as usize];
    if times >= FEW {
        let few = rw.concat(&[run; FEW as usize], 2)?;
        parts.push(copies(rw, few, times / FEW)?);
    }
    rw.concat(&parts, 2)
}
