//! Ops that move blocks of elements.

use crate::node::{Node, fits};
use tfmill_ir::{Tensor, require};
use tfmill_kernels::{generate, movement, shape};
use tfmill_tensor::Span;

/// Sees `x` as `split`, reorders those axes, and joins them into `joined`.
fn shuffle(x: &Tensor, split: &[usize], order: &[usize], joined: &[usize]) -> Option<Tensor> {
    x.reshape(split).ok()?.transpose(order).ok()?.evaluated().reshape(joined).ok()
}

fn image_and_block(n: &Node) -> Option<(Tensor, [usize; 4], usize)> {
    require!(n.str_attr("data_format").is_none_or(|format| format == "NHWC"));
    let (x, block) =
        (n.constant(0)?, n.get::<usize>("block_size").filter(|it| (1..1 << 15).contains(it))?);
    Some((x.clone(), x.shape().try_into().ok()?, block))
}

pub fn space_to_depth(n: &Node) -> Option<Tensor> {
    let (x, [batch, height, width, depth], block) = image_and_block(n)?;
    let (rows, columns) = (height / block, width / block);
    let split = [batch, rows, block, columns, block, depth];
    shuffle(&x, &split, &[0, 1, 3, 2, 4, 5], &[batch, rows, columns, block * block * depth])
}

pub fn depth_to_space(n: &Node) -> Option<Tensor> {
    let (x, [batch, height, width, depth], block) = image_and_block(n)?;
    let rest = depth / (block * block);
    let split = [batch, height, width, block, block, rest];
    shuffle(&x, &split, &[0, 1, 3, 2, 4, 5], &[batch, height * block, width * block, rest])
}

/// The block sizes, and the margins of every axis.
fn blocks(n: &Node, rank: usize) -> Option<(Vec<usize>, Vec<i64>)> {
    let (blocks, mut margins) =
        (shape::sizes(&n.ints(1)?).ok()?, [vec![0, 0], n.ints(2)?].concat());
    require!(blocks.len() < rank && !blocks.contains(&0) && fits(&blocks));
    margins.resize(2 * rank, 0);
    Some((blocks, margins))
}

pub fn space_to_batch(n: &Node) -> Option<Tensor> {
    let x = n.constant(0)?;
    let ((blocks, margins), joined) = (blocks(n, x.rank())?, n.infer()?.first()?.static_shape()?);
    require!(fits(&joined) && joined.len() == x.rank());
    let count = blocks.len();
    let spatial = blocks.iter().zip(&joined[1..]).flat_map(|(&block, &size)| [size, block]);
    let rest = joined[count + 1..].iter().product();
    let split: Vec<_> = [x.shape()[0]].into_iter().chain(spatial).chain([rest]).collect();
    let within = (1..=count).map(|axis| 2 * axis);
    let order: Vec<_> = within.chain([0]).chain((0..=count).map(|axis| 2 * axis + 1)).collect();
    shuffle(&movement::pad(&x, &margins, &generate::zero(x.dtype())).ok()?, &split, &order, &joined)
}

pub fn batch_to_space(n: &Node) -> Option<Tensor> {
    let x = n.constant(0)?;
    let ((blocks, margins), mut joined) = (blocks(n, x.rank())?, x.shape().to_vec());
    let count = blocks.len();
    joined[0] /= blocks.iter().product::<usize>();
    let split = [&blocks[..], &joined[..=count], &[joined[count + 1..].iter().product()]].concat();
    joined[1..]
        .iter_mut()
        .zip(&blocks)
        .for_each(|(size, block)| *size = size.saturating_mul(*block));
    let spatial = (0..count).flat_map(|axis| [count + 1 + axis, axis]);
    let order: Vec<_> = [count].into_iter().chain(spatial).chain([2 * count + 1]).collect();
    let crop = |(size, ends): (&usize, &[usize])| {
        Some(Span::new(ends[0], size.checked_sub(ends[0])?.checked_sub(ends[1])?))
    };
    let spans: Option<Vec<_>> =
        joined.iter().zip(shape::sizes(&margins).ok()?.chunks(2)).map(crop).collect();
    shuffle(&x, &split, &order, &joined)?.slice(&spans?).ok()
}

pub fn dilate(n: &Node) -> Option<Tensor> {
    let (mut x, filler) = (n.constant(0)?, generate::only_element(&n.constant(2)?).ok()?);
    let steps = shape::sizes(&n.ints(1)?).ok().filter(|steps| steps.len() == x.rank())?;
    for (axis, step) in steps.into_iter().enumerate() {
        require!(step > 0 && fits(&[x.len(), step]));
        let (mut shape, inner) = (x.shape().to_vec(), x.shape()[axis + 1..].iter().product());
        let runs = x.reshape(&[shape[..=axis].iter().product(), 1, inner]).ok()?;
        let spaced = movement::pad(&runs, &[0, 0, 0, step as i64 - 1, 0, 0], &filler).ok()?;
        shape[axis] *= step;
        let kept = Span::new(0, shape[axis].saturating_sub(step - 1));
        x = spaced.reshape(&shape).ok()?.slice_axis(axis, kept).ok()?;
    }
    Some(x)
}

/// Puts the update's surroundings around it, from the innermost axis out.
pub fn update_slice(n: &Node) -> Option<Tensor> {
    let (x, mut update, starts) = (n.constant(0)?, n.constant(1)?, n.ints(2)?);
    require!(update.rank() == x.rank() && starts.len() == x.rank());
    let span = |axis: usize| {
        let (size, len) = (x.shape()[axis], update.shape()[axis]);
        Some(Span::new((starts[axis].max(0) as usize).min(size.checked_sub(len)?), len))
    };
    let mut spans: Vec<Span> = (0..x.rank()).map(span).collect::<Option<_>>()?;
    for axis in (0..x.rank()).rev() {
        let (Span { start, len, .. }, size) = (spans[axis], x.shape()[axis]);
        spans[axis] = Span::new(0, size);
        let around = x.slice(&spans).ok()?;
        let before = around.slice_axis(axis, Span::new(0, start)).ok()?;
        let after = around.slice_axis(axis, Span::new(start + len, size - start - len)).ok()?;
        update = movement::concat(&[before, update, after], axis as i64).ok()?;
    }
    Some(update)
}
