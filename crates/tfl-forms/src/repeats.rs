//! TILE and BROADCAST_TO, as a resize or as concatenations.

use tfmill_ir::{View, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tfl::expr::{Expr, Site};
use tfmill_tfl::{BroadcastTo, ResizeNearestNeighbor, Tile, formulas};

pub static RULES: &[Rule] = formulas![
    Tile | BroadcastTo => upsample,
    Tile | BroadcastTo => concatenate_copies,
];

/// Each of `runs` runs of `length` elements is given `times` times.
#[derive(Clone, Copy)]
struct Repeat {
    runs: i64,
    length: i64,
    times: i64,
}

/// The input of the op and what is done to it, from the last axis to the first.
fn repeats(site: Site) -> Option<(Expr, Vec<Repeat>)> {
    require!(matches!(site.name(), Tile::NAME | BroadcastTo::NAME));
    let input = site.operand(0)?;
    let (given, wanted) = (input.sizes()?, site.result()?.sizes()?);
    let given = [&vec![1; wanted.len().checked_sub(given.len())?], given].concat();
    let repeat = |axis: usize| Repeat {
        runs: shape::product(&given[..axis]),
        length: given[axis] * shape::product(&wanted[axis + 1..]),
        times: wanted[axis] / given[axis],
    };
    Some((input, (0..given.len()).rev().map(repeat).filter(|it| it.times > 1).collect()))
}

/// Pixels and rows that are repeated equally often, by one op or by two.
fn upsample(site: Site) -> Option<Expr> {
    let (mut input, mut steps) = repeats(site)?;
    if steps.len() == 1 {
        let (source, earlier) = repeats(input.unshaped().producer()?)?;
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
    let resize = ResizeNearestNeighbor {
        input: input.reshape(&[1, height, width, channels])?.value,
        size: site.graph.ints(&[height * first.times, width * first.times])?.value,
        align_corners: false,
        half_pixel_centers: false,
    };
    site.graph.emit(resize).reshape_like(site)
}

fn concatenate_copies(site: Site) -> Option<Expr> {
    let (mut x, steps) = repeats(site)?;
    for Repeat { runs, length, times } in steps {
        x = copies(x.reshape(&[1, runs, 1, length])?, times)?;
    }
    x.reshape_like(site)
}

/// Many copies are made of copies of a few, so that the ops grow with the logarithm.
fn copies(run: Expr, times: i64) -> Option<Expr> {
    const FEW: i64 = 8;
    let mut parts = vec![run; (times % FEW) as usize];
    if times >= FEW {
        parts.push(copies(run.graph.concat(&[run; FEW as usize], 2)?, times / FEW)?);
    }
    run.graph.concat(&parts, 2)
}
