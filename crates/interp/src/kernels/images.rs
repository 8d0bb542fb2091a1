//! Resizing images, and choosing among the boxes found in them.

use crate::node::{Floats, Node, fits};
use tfmill_ir::{DType, Tensor, require};
use tfmill_kernels::shape;

pub fn resize(n: &Node, bilinear: bool) -> Option<Tensor> {
    let (x, target) = (n.constant(0)?, shape::sizes(&n.ints(1)?).ok()?);
    let (&[batch, height, width, channels], &[rows, columns]) = (x.shape(), &target[..]) else {
        return None;
    };
    require!(fits(&[batch, rows, columns.max(width), channels]) && !x.is_empty());
    let (corners, centres) = (n.flag("align_corners"), n.flag("half_pixel_centers"));
    let positions = |from: usize, to: usize| -> Vec<_> {
        let inset = usize::from(corners && to > 1);
        let (step, half) =
            ((from - inset) as f32 / (to - inset) as f32, if centres { 0.5 } else { 0.0 });
        let within = |at: f32| (at as usize).min(from - 1);
        let position = |at: usize| match (at as f32 + half) * step {
            at if bilinear => (
                within((at - half).floor()),
                within((at - half).ceil()),
                (at - half).rem_euclid(1.0),
            ),
            at => (within(if corners { at.round() } else { at.floor() }), 0, 0.0),
        };
        (0..to).map(position).collect()
    };
    let elements = Floats::of(&x.cast(DType::F32).ok()?)?;
    let tall = tfmill_vector_kernels::interpolate(
        &elements,
        (height, width * channels),
        &positions(height, rows),
    );
    let wide =
        tfmill_vector_kernels::interpolate(&tall, (width, channels), &positions(width, columns));
    Tensor::from_vec(&[batch, rows, columns, channels], wide).cast(n.result_type(0)?.dtype()?).ok()
}

fn overlap(a: [f32; 4], b: [f32; 4]) -> f32 {
    let span = |it: [f32; 4], axis: usize| (it[axis].min(it[axis + 2]), it[axis].max(it[axis + 2]));
    let shared = |a, b, axis| {
        (span(a, axis).1.min(span(b, axis).1) - span(a, axis).0.max(span(b, axis).0)).max(0.0)
    };
    let area = |a, b| shared(a, b, 0) * shared(a, b, 1);
    if area(a, a) > 0.0 && area(b, b) > 0.0 {
        area(a, b) / (area(a, a) + area(b, b) - area(a, b))
    } else {
        0.0
    }
}

/// Takes the best box, and lowers or drops those that overlap it, until enough are taken.
pub fn suppress(n: &Node) -> Option<Vec<Tensor>> {
    let number = |operand| n.floats(operand)?.0.first().copied();
    let (boxes, scores, most) = (n.floats(0)?.0, n.floats(1)?.0, usize::try_from(n.int(2)?).ok()?);
    let (boxes, limit, floor, sigma) = (boxes.as_chunks().0, number(3)?, number(4)?, number(5));
    require!(boxes.len() == scores.len() && fits(&[most]));
    let mut left: Vec<(usize, f32)> = scores.iter().copied().enumerate().collect();
    let (mut indices, mut kept) = (Vec::new(), Vec::new());
    while indices.len() < most {
        left.retain(|&(_, score)| score > floor);
        let Some(&(best, score)) = left.iter().min_by(|a, b| b.1.total_cmp(&a.1)) else { break };
        indices.push(best as i32);
        kept.push(score);
        left.retain_mut(|(other, score)| {
            let overlap = overlap(boxes[best], boxes[*other]);
            *score *= sigma
                .filter(|&it| it > 0.0)
                .map_or(1.0, |it| (-0.5 * overlap * overlap / it).exp());
            *other != best && overlap < limit
        });
    }
    let count = Tensor::scalar(indices.len() as i32);
    indices.resize(most, 0);
    kept.resize(most, 0.0);
    let scores = sigma.map(|_| Tensor::vector(kept));
    Some([Tensor::vector(indices)].into_iter().chain(scores).chain([count]).collect())
}
