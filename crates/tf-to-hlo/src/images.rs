//! Resizing images, by gathering along one axis after the other, and the gradients of that.

use tfmill_hlo::dimensions::{inverse, others};
use tfmill_hlo_passes::build::{HloExpr, result_shape};
use tfmill_ir::{Tensor, Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "tf.ResizeBilinear" => bilinear,
    "tf.ResizeBilinearGrad" => bilinear_gradient,
    "tf.ResizeNearestNeighbor" => nearest,
    "tf.ResizeNearestNeighborGrad" => nearest_gradient,
];

/// No table of positions is longer.
const LONGEST_SIDE: i64 = 1 << 20;

/// How the new pixels lie among the old ones, along one axis.
struct Sampling {
    axis: i64,
    /// The number of old pixels.
    size: i64,
    /// Where each new one has its center or its corner. TensorFlow computes in single precision.
    positions: Vec<f32>,
}

impl Sampling {
    fn of(site: Site, axis: i64) -> Option<Sampling> {
        let mut sizes =
            [site.operand(0)?.ty().dim(axis)?, *result_shape(site)?.get(axis as usize)?];
        if site.name().ends_with("Grad") {
            sizes.reverse();
        }
        let [from, to] = sizes;
        require!(from > 0 && to <= LONGEST_SIDE && site.operand(0)?.rank()? == 4);
        let ends = i64::from(site.flag("align_corners") && to > 1);
        let scale = (from - ends) as f32 / (to - ends) as f32;
        let offset = if site.flag("half_pixel_centers") { 0.5 } else { 0.0 };
        let shift = if site.name().contains("Bilinear") { offset } else { 0.0 };
        let positions = (0..to).map(|index| (index as f32 + offset) * scale - shift).collect();
        Some(Sampling { axis, size: from, positions })
    }

    fn indices<'g>(&self, near: Expr<'g>, round: fn(f32) -> f32) -> Expr<'g> {
        let index = |&position| (round(position) as i64).clamp(0, self.size - 1);
        near.graph.ints(&self.positions.iter().map(index).collect::<Vec<_>>())
    }

    fn take<'g>(&self, x: Expr<'g>, round: fn(f32) -> f32) -> Expr<'g> {
        x.gather(self.indices(x, round), self.axis)
    }

    /// Adds each new pixel to the old one that [`Sampling::take`] takes it from.
    fn give<'g>(&self, x: Expr<'g>, round: fn(f32) -> f32) -> Expr<'g> {
        let order = [vec![self.axis], others(4, &[self.axis])].concat();
        let operands = [self.indices(x, round), x.graph.int(self.size)];
        x.permuted(&order).apply("tf.UnsortedSegmentSum", &operands).permuted(&inverse(&order))
    }

    /// How far each new pixel is past the old one before it.
    fn weights<'g>(&self, near: Expr<'g>) -> Expr<'g> {
        let weights: Vec<f32> = self.positions.iter().map(|it| it - it.floor()).collect();
        let shape = [vec![weights.len()], vec![1; 3 - self.axis as usize]].concat();
        near.graph.constant(Tensor::from_vec(&shape, weights))
    }
}

fn rounding(site: Site) -> fn(f32) -> f32 {
    if site.flag("align_corners") { f32::round } else { f32::floor }
}

fn nearest(site: Site) -> Option<Expr> {
    let take = |x, axis| Some(Sampling::of(site, axis)?.take(x, rounding(site)));
    [1, 2].into_iter().try_fold(site.operand(0)?, take)
}

fn nearest_gradient(site: Site) -> Option<Expr> {
    let give = |x, axis| Some(Sampling::of(site, axis)?.give(x, rounding(site)));
    [1, 2].into_iter().try_fold(site.operand(0)?, give)
}

fn bilinear(site: Site) -> Option<Expr> {
    [2, 1].into_iter().try_fold(site.operand(0)?.cast(Type::F32), |x, axis| {
        let sampling = Sampling::of(site, axis)?;
        let (low, high) = (sampling.take(x, f32::floor), sampling.take(x, f32::ceil));
        Some(low + (high - low) * sampling.weights(x))
    })
}

fn bilinear_gradient(site: Site) -> Option<Expr> {
    let gradient = [1, 2].into_iter().try_fold(site.operand(0)?, |x, axis| {
        let sampling = Sampling::of(site, axis)?;
        let weights = sampling.weights(x);
        Some(sampling.give(x * (1.0 - weights), f32::floor) + sampling.give(x * weights, f32::ceil))
    });
    Some(gradient?.cast(site.ty().element()))
}
