//! `stablehlo.while`, for formulas. A turn keeps the type of each part of the state.

use tfmill_hlo_passes::build::op;
use tfmill_ir::Type;
use tfmill_tf::expr::Expr;

/// Takes at most `most` turns, and only while `goes_on` holds for the state, if it says anything.
fn run<'g, const N: usize>(
    most: i64,
    initial: [Expr<'g>; N],
    goes_on: fn(&[Expr<'g>]) -> Option<Expr<'g>>,
    turn: impl FnOnce(Expr<'g>, [Expr<'g>; N]) -> [Expr<'g>; N],
) -> [Expr<'g>; N] {
    let graph = initial[0].graph;
    let start = [&[graph.int(0)], &initial[..]].concat();
    let types: Vec<Type> = start.iter().map(|it| it.ty()).collect();
    let state = |all: &[Expr<'g>]| std::array::from_fn(|index| all[index + 1]);
    let repeated = op(graph, "while", &start)
        .region(&types, "stablehlo.return", |args| {
            let is_within = args[0].less(most as f64);
            vec![goes_on(&args[1..]).map_or(is_within, |goes_on| is_within & goes_on)]
        })
        .region(&types, "stablehlo.return", |args| {
            [&[args[0] + 1.0], &turn(args[0], state(args))[..]].concat()
        });
    state(&repeated.emit_all(&types))
}

/// The state after `count` turns, each of which gets its number as an `i32`.
pub fn repeat<'g, const N: usize>(
    count: i64,
    initial: [Expr<'g>; N],
    turn: impl FnOnce(Expr<'g>, [Expr<'g>; N]) -> [Expr<'g>; N],
) -> [Expr<'g>; N] {
    run(count, initial, |_| None, turn)
}

/// As [`repeat`], but it ends early once the first part of the state is false everywhere.
pub fn while_any<'g, const N: usize>(
    most: i64,
    initial: [Expr<'g>; N],
    turn: impl FnOnce(Expr<'g>, [Expr<'g>; N]) -> [Expr<'g>; N],
) -> [Expr<'g>; N] {
    run(most, initial, |state| Some(any(state[0])), turn)
}

pub fn any(flags: Expr) -> Expr {
    let axes: Vec<i64> = (0..flags.rank().unwrap_or(0) as i64).collect();
    flags.reduce("tf.Any", flags.graph.ints(&axes), false)
}
