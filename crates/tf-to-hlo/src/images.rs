//! Resizing images, by gathering along one axis after the other.

use tfmill_hlo_passes::build::result_shape;
use tfmill_ir::{Tensor, Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub const RULES: &[Rule] =
    formulas!["tf.ResizeBilinear" => bilinear, "tf.ResizeNearestNeighbor" => nearest];

/// No table of positions is longer.
const LONGEST_SIDE: i64 = 1 << 20;

/// The size of the input along `axis`, and where in it each pixel of the output has its center or
/// its corner. TensorFlow computes these in single precision.
fn positions(site: Site, axis: i64) -> Option<(i64, Vec<f32>)> {
    let (from, to) =
        (site.operands().first()?.ty().dim(axis)?, *result_shape(site)?.get(axis as usize)?);
    require!(from > 0 && to <= LONGEST_SIDE);
    let ends = i64::from(site.flag("align_corners") && to > 1);
    let scale = (from - ends) as f32 / (to - ends) as f32;
    let offset = if site.flag("half_pixel_centers") { 0.5 } else { 0.0 };
    Some((from, (0..to).map(|index| (index as f32 + offset) * scale).collect()))
}

fn take<'g>(x: Expr<'g>, axis: i64, size: i64, indices: impl Iterator<Item = f32>) -> Expr<'g> {
    x.gather(
        x.graph.ints(&indices.map(|it| (it as i64).clamp(0, size - 1)).collect::<Vec<_>>()),
        axis,
    )
}

fn nearest(site: Site) -> Option<Expr> {
    let round = if site.flag("align_corners") { f32::round } else { f32::floor };
    [1, 2].into_iter().try_fold(*site.operands().first()?, |x, axis| {
        let (size, positions) = positions(site, axis)?;
        Some(take(x, axis, size, positions.into_iter().map(round)))
    })
}

fn bilinear(site: Site) -> Option<Expr> {
    let shift = if site.flag("half_pixel_centers") { 0.5 } else { 0.0 };
    [2, 1].into_iter().try_fold(site.operands().first()?.cast(Type::F32), |x, axis| {
        let (size, positions) = positions(site, axis)?;
        let positions = || positions.iter().map(|position| position - shift);
        let [low, high] =
            [f32::floor, f32::ceil].map(|round| take(x, axis, size, positions().map(round)));
        let weights: Vec<f32> = positions().map(|position| position - position.floor()).collect();
        let shape = [vec![weights.len()], vec![1; 3 - axis as usize]].concat();
        Some(low + (high - low) * site.graph.constant(Tensor::from_vec(&shape, weights)))
    })
}
