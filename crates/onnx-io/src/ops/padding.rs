//! Padding and cropping.

use super::prelude::*;
use super::shaping::sliced;

pub static OPS: &[Op] = rows![
    "CenterCropPad" => center,
    "Pad" => pad,
];

/// Cuts from the first axes the margins that are negative.
pub(super) fn crop<'g>(x: Expr<'g>, margins: &[(i64, i64)]) -> Expr<'g> {
    let range = |&(before, after): &(i64, i64)| {
        Some([(-before).max(0), if after < 0 { after } else { i32::MAX.into() }, 1].map(Known))
    };
    sliced(x, &margins.iter().map(range).collect::<Vec<_>>())
}

fn pad<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (x, graph) = (node.input(0)?, node.graph);
    let stated = node.get::<Vec<i64>>("pads")?.or(node.get("paddings")?).map(|it| graph.longs(&it));
    let amounts = node.numbers(node.optional(1)?.or(stated).ok_or("it lacks its pads")?)?;
    let (x, axes) = match node.ints("axes", 3)? {
        Some(axes) => (x, x.axes(&axes)?),
        None => (x.of_rank(amounts.len() / 2)?, (0..amounts.len() as i64 / 2).collect()),
    };
    ensure!(amounts.len() == 2 * axes.len(), "it has not two pads for each axis");
    let mut margins = vec![[Known(0); 2]; x.ranked()? as usize];
    for (at, &axis) in axes.iter().enumerate() {
        margins[axis as usize] = [amounts[at], amounts[axes.len() + at]];
    }
    let (x, margins) = without_negative(x, &margins);
    let table = graph.sizes(margins.as_flattened()).reshape(&[-1, 2]);
    let mirror = |mode: &str| x.op("tf.MirrorPad", &[table]).attr("mode", mode).emit();
    let all = |holds: &dyn Fn(i64, Size) -> bool| {
        margins.iter().zip(0..).all(|(pair, axis)| pair.iter().all(|&it| holds(axis, it)))
    };
    // The kernel reflects once, which is all that a valid model asks of an open size.
    let is_short = |axis, margin: Size| x.ty().dim(axis).is_none_or(|size| margin.or_open() < size);
    Ok(match node.choice("mode", &["constant", "reflect", "edge", "wrap"])? {
        _ if all(&|_, margin| matches!(margin, Known(0))) => x,
        "constant" => match node
            .optional(2)?
            .filter(|it| !it.is_void())
            .unwrap_or(x.scalar(node.or("value", 0.0)?))
        {
            filler if filler.as_splat() == Some(0.0) => x.apply("tf.Pad", &[table]),
            filler => x.apply("tf.PadV2", &[table, filler.lone()]),
        },
        "reflect" if all(&is_short) => mirror("REFLECT"),
        "edge" if all(&|_, margin| matches!(margin, Known(0 | 1))) => mirror("SYMMETRIC"),
        mode => {
            margins.iter().zip(0..).fold(x, |x, (&pair, axis)| repeat_along(x, axis, pair, mode))
        }
    })
}

/// What is left after the negative margins are cut off, and the other margins.
fn without_negative<'g>(x: Expr<'g>, margins: &[[Size<'g>; 2]]) -> (Expr<'g>, Vec<[Size<'g>; 2]>) {
    let graph = x.graph;
    let parts = |margin: Size<'g>| match margin {
        Known(margin) => (Known(margin.max(0)), Known(margin.min(0))),
        Computed(it) if it.is_natural() => (margin, Known(0)),
        Computed(it) => (Computed(it.max(0.0)), Computed(it.min(0.0))),
    };
    let axis = |(&[before, after], axis): (&[Size<'g>; 2], i64)| {
        let ((before, skipped), (after, dropped)) = (parts(before), parts(after));
        let end = match dropped {
            Known(0) => Known(i32::MAX.into()),
            Known(_) => dropped,
            Computed(dropped) => Computed(graph.size(x.size(axis)) + dropped),
        };
        (Some([skipped.times(-1), end, Known(1)]), [before, after])
    };
    let (ranges, margins): (Vec<_>, Vec<_>) = margins.iter().zip(0..).map(axis).unzip();
    (sliced(x, &ranges), margins)
}

/// Fills the margins of one axis with elements of that axis.
fn repeat_along<'g>(x: Expr<'g>, axis: i64, margins: [Size<'g>; 2], mode: &str) -> Expr<'g> {
    if matches!(margins, [Known(0), Known(0)]) {
        return x;
    }
    let [before, after, length] = [margins[0], margins[1], x.size(axis)].map(|it| x.graph.size(it));
    let (places, last) = (x.graph.iota(Computed(before + length + after)) - before, length - 1.0);
    let sources = match mode {
        "edge" => places.clamp(0.0, last),
        "wrap" => places.floor_mod(length),
        _ => last - (places.floor_mod((last * 2.0).max(1.0)) - last).abs(),
    };
    x.gather(sources, axis)
}

/// The odd element of a difference is cut from the end, or added there.
fn center<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let [x, asked] = node.first()?;
    let axes = x.axes(&node.or("axes", Vec::from_iter(0..x.ranked()?))?)?;
    let mut margins = vec![(0, 0); x.ranked()? as usize];
    for (axis, size) in axes.into_iter().zip(node.sizes(asked, 0)?) {
        let Known(size) = size else { bail!("its shape must be constant") };
        let growth = size - x.known(axis)?;
        margins[axis as usize] = (growth / 2, growth - growth / 2);
    }
    let added: Vec<_> =
        margins.iter().map(|&(before, after)| (before.max(0), after.max(0))).collect();
    Ok(crop(x, &margins).pad(&added, 0.0))
}
