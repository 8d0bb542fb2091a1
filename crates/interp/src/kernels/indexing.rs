//! Ops that find, rank or place single elements.

use crate::node::{Node, fits};
use std::cmp::Ordering;
use tfmill_ir::{DType, Scalar, Tensor, require};
use tfmill_kernels::elementwise::order;
use tfmill_kernels::{generate, index, shape};
use tfmill_tensor::BinaryOp;

fn result(n: &Node, index: usize, shape: &[usize], elements: &[Scalar]) -> Option<Tensor> {
    Tensor::from_scalars(n.result_type(index)?.dtype()?, shape, elements).ok()
}

pub fn top_k(n: &Node) -> Option<Vec<Tensor>> {
    let (x, k) = (n.constant(0)?, usize::try_from(n.int(1)?).ok()?);
    let (&width, batch) = x.shape().split_last().filter(|&(&width, _)| k <= width)?;
    let (mut values, mut indices) = (Vec::new(), Vec::new());
    let rank = |a: &Scalar, b: &Scalar| {
        order(a, b).unwrap_or_else(|| a.parts().0.is_nan().cmp(&b.parts().0.is_nan()))
    };
    for row in x.iter().collect::<Vec<_>>().chunks(width.max(1)) {
        let mut ranked: Vec<usize> = (0..width).collect();
        ranked.sort_by(|&a, &b| rank(&row[b], &row[a]));
        values.extend(ranked[..k].iter().map(|&at| row[at].clone()));
        indices.extend(ranked[..k].iter().map(|&at| Scalar::Int(at as i64)));
    }
    let shape = [batch, &[k]].concat();
    Some(vec![result(n, 0, &shape, &values)?, result(n, 1, &shape, &indices)?])
}

pub fn unique(n: &Node) -> Option<Vec<Tensor>> {
    let (x, mut distinct) = (n.constant(0)?, Vec::new());
    let place = |element: Scalar| {
        let known = distinct.iter().position(|other| *other == element);
        distinct.extend(known.is_none().then_some(element));
        Scalar::Int(known.unwrap_or(distinct.len() - 1) as i64)
    };
    let places: Vec<_> = x.iter().map(place).collect();
    Some(vec![result(n, 0, &[distinct.len()], &distinct)?, result(n, 1, x.shape(), &places)?])
}

pub fn bucketize(n: &Node) -> Option<Tensor> {
    let (x, boundaries) = (n.constant(0)?, n.get::<Vec<f64>>("boundaries")?);
    let bucket = |x: f64| {
        boundaries.partition_point(|boundary| boundary.partial_cmp(&x) != Some(Ordering::Greater))
            as i32
    };
    Some(Tensor::from_vec(x.shape(), x.to_f64s()?.into_iter().map(bucket).collect()))
}

pub fn reverse_sequence(n: &Node) -> Option<Tensor> {
    let (x, lengths) = (n.constant(0)?, shape::sizes(&n.ints(1)?).ok()?);
    let axis = |name| {
        let axis = n.get::<usize>(name).filter(|&axis| axis < x.rank())?;
        Some((x.shape()[axis], x.shape()[axis + 1..].iter().product::<usize>()))
    };
    let ((steps, stride), (batch, batch_stride)) = (axis("seq_dim")?, axis("batch_dim")?);
    require!(lengths.len() == batch && lengths.iter().all(|&length| length <= steps));
    let element = &mut |at: usize| {
        let (step, length) = (at / stride % steps, lengths[at / batch_stride % batch]);
        let source = if step < length { length - 1 - step } else { step };
        Ok(x.get(at - step * stride + source * stride))
    };
    Tensor::from_fn(x.dtype(), x.shape(), element).ok()
}

/// Without a matrix to set it in, the diagonal lies in zeros.
pub fn set_diagonal(n: &Node) -> Option<Tensor> {
    let diagonal = n.constant(n.operand_count().checked_sub(1)?)?;
    let matrix = match n.operand_count() {
        1 => generate::zeros(
            diagonal.dtype(),
            &[diagonal.shape(), &[*diagonal.shape().last()?]].concat(),
        )
        .ok()?,
        _ => n.constant(0)?,
    };
    let (batch, &[rows, columns]) = matrix.shape().split_last_chunk()?;
    require!(fits(matrix.shape()) && diagonal.shape() == [batch, &[rows.min(columns)]].concat());
    let element = &mut |at: usize| {
        let (which, row) = (at / (rows * columns), at / columns % rows);
        Ok(if row == at % columns {
            diagonal.get(which * rows.min(columns) + row)
        } else {
            matrix.get(at)
        })
    };
    Tensor::from_fn(matrix.dtype(), matrix.shape(), element).ok()
}

pub fn sparse_to_dense(n: &Node) -> Option<Tensor> {
    let (indices, shape) = (n.constant(0)?, shape::sizes(&n.ints(1)?).ok().filter(|it| fits(it))?);
    let count = indices.len().checked_div(shape.len())?;
    let (base, values) =
        (n.constant(3)?.broadcast_to(&shape).ok()?, n.constant(2)?.broadcast_to(&[count]).ok()?);
    index::scatter_nd(&base, &indices.reshape(&[count, shape.len()]).ok()?, &values, None).ok()
}

/// Rows with a negative id belong to no segment.
pub fn segments(n: &Node, how: BinaryOp) -> Option<Tensor> {
    let (x, ids) = (n.constant(0)?, n.constant(1)?);
    let extreme = if x.dtype() == DType::F32 { f32::MAX.into() } else { f64::from(i32::MAX) };
    let neutral = match how {
        BinaryOp::Mul => 1.0,
        BinaryOp::Max => -extreme - 1.0,
        BinaryOp::Min => extreme,
        _ => 0.0,
    };
    let (numbers, inner) = (ids.to_i64s()?, x.shape().get(ids.rank()..)?);
    let count =
        n.int(2).unwrap_or_else(|| numbers.iter().max().map_or(0, |last| last.saturating_add(1)));
    let shape = [&[usize::try_from(count).ok()? + 1], inner].concat();
    let base =
        Tensor::splat(x.dtype(), &shape, Scalar::Float(neutral)).ok().filter(|_| fits(&shape))?;
    let places = numbers.iter().map(|&id| if id < 0 { count } else { id }).collect();
    let rows = x.reshape(&[&[ids.len()], inner].concat()).ok()?;
    let all =
        index::scatter_nd(&base, &Tensor::from_vec(&[ids.len(), 1], places), &rows, Some(how))
            .ok()?;
    all.slice_axis(0, tfmill_tensor::Span::new(0, count as usize)).ok()
}
