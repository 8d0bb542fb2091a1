//! Shape functions. A result that exists keeps its element type, since a quantized one cannot be
//! told from the operands.

use tfmill_ir::{DYNAMIC, Query, Type, TypeKind, View, require};
use tfmill_kernels::strided_slice::{Masks, StridedSlice};
use tfmill_kernels::window::{self, Window};
use tfmill_kernels::{generate, shape};

use crate::{Conv3d, Padding};

type Inferred = Option<Vec<Type>>;

/// Lists of sizes are short. A longer one is damage, and must not be allocated.
const MAX_RANK: i64 = 255;
/// The same for the number of results that an attribute asks for.
const MAX_RESULTS: usize = 1 << 20;

fn result(q: &Query, index: usize, shape: Option<&[i64]>, element: Type) -> Type {
    Type::shaped(shape, q.result_type(index).map_or(element, Type::element))
}

pub fn one(q: &Query, shape: Option<&[i64]>, element: Type) -> Inferred {
    Some(vec![result(q, 0, shape, element)])
}

/// One result with the elements of the first operand.
fn like_input(q: &Query, shape: Option<Vec<i64>>) -> Inferred {
    one(q, shape.as_deref(), q.element(0)?)
}

fn open(rank: usize) -> Vec<i64> {
    vec![DYNAMIC; rank]
}

/// The shape of an operand that must have this rank.
fn ranked(q: &Query, operand: usize, rank: usize) -> Option<Vec<i64>> {
    q.shape(operand).map_or(Some(open(rank)), |shape| (shape.len() == rank).then(|| shape.to_vec()))
}

/// The integers in an operand, with open ones for those that only the run knows.
fn sizes(q: &Query, operand: usize) -> Option<Vec<i64>> {
    match q.partial(operand) {
        Some(sizes) => Some(sizes.into_iter().map(|size| size.unwrap_or(DYNAMIC)).collect()),
        None => Some(open(q.ty(operand)?.num_elements().filter(|&n| n <= MAX_RANK)? as usize)),
    }
}

fn all_shapes(q: &Query) -> Option<Vec<&'static [i64]>> {
    (0..q.operand_count()).map(|operand| q.shape(operand)).collect()
}

pub fn broadcast_all(shapes: &[&[i64]]) -> Option<Vec<i64>> {
    shapes.iter().try_fold(Vec::new(), |common, next| shape::broadcast(&common, next).ok())
}

pub fn same(q: &Query) -> Inferred {
    one(q, q.shape(0), q.element(0)?)
}

pub fn broadcast(q: &Query) -> Inferred {
    let shape = all_shapes(q).and_then(|shapes| broadcast_all(&shapes));
    one(q, shape.as_deref(), q.element(q.operand_count().checked_sub(1)?)?)
}

pub fn comparison(q: &Query) -> Inferred {
    one(q, broadcast(q)?[0].shape(), Type::BOOL)
}

pub fn select(q: &Query) -> Inferred {
    one(q, q.shape(1).or(q.shape(2)), q.element(1)?)
}

pub fn part_of_complex(q: &Query) -> Inferred {
    let TypeKind::Complex(part) = q.element(0)?.kind() else { return None };
    one(q, q.shape(0), *part)
}

pub fn bitcast(q: &Query) -> Inferred {
    let (from, to) = (q.element(0)?.dtype()?.size(), q.result_type(0)?.dtype()?.size());
    let mut shape = q.shape(0)?.to_vec();
    if from > to {
        shape.push((from / to) as i64);
    } else if from < to {
        shape.pop()?;
    }
    like_input(q, Some(shape))
}

pub fn quantized_constant(q: &Query) -> Inferred {
    Some(vec![q.result_type(0).or(q.get("qtype"))?])
}

/// The shape is in one operand, and the elements are like another's.
pub fn from_sizes(q: &Query, shape: usize, elements: usize) -> Inferred {
    one(q, sizes(q, shape).as_deref(), q.element(elements)?)
}

pub fn random(q: &Query) -> Inferred {
    one(q, sizes(q, 0).as_deref(), Type::F32)
}

pub fn multinomial(q: &Query) -> Inferred {
    one(q, Some(&[ranked(q, 0, 2)?[0], q.int(1).unwrap_or(DYNAMIC)]), Type::I64)
}

/// The windows along the spatial axes of a convolution or pool, given its kernel's sizes.
/// The windows of an op with strides, given their sizes.
pub fn windows(q: &Query, kernel: &[i64]) -> Option<Vec<Window>> {
    const AXES: [[&str; 2]; 3] = [
        ["stride_d", "dilation_d_factor"],
        ["stride_h", "dilation_h_factor"],
        ["stride_w", "dilation_w_factor"],
    ];
    let padding = match q.get("padding")? {
        Padding::Same => window::Padding::Same,
        Padding::Valid => window::Padding::Valid,
    };
    let axes = AXES[AXES.len().checked_sub(kernel.len())?..].iter().zip(kernel);
    axes.map(|([stride, dilation], &size)| {
        Some(Window {
            size,
            stride: q.get(stride)?,
            dilation: q.get(dilation).unwrap_or(1),
            padding,
        })
    })
    .collect()
}

/// The windows of a 2-D, depthwise or 3-D convolution.
pub fn conv_windows(q: &Query) -> Option<Vec<Window>> {
    match q.ir.is(q.op, Conv3d::NAME) {
        true => windows(q, &ranked(q, 1, 5)?[..3]),
        false => windows(q, &ranked(q, 1, 4)?[1..3]),
    }
}

fn slide(q: &Query, windows: &[Window], channels: Option<i64>) -> Inferred {
    let mut shape = ranked(q, 0, windows.len() + 2)?;
    for (size, window) in shape[1..].iter_mut().zip(windows) {
        *size = window.output_size(*size).ok()?;
    }
    shape[windows.len() + 1] = channels.unwrap_or(shape[windows.len() + 1]);
    like_input(q, Some(shape))
}

/// `channels` is the filter's axis of output channels.
pub fn convolution(q: &Query, channels: i64) -> Inferred {
    require!(q.shape(0).or(q.shape(1)).is_some());
    slide(q, &conv_windows(q)?, Some(q.ty(1)?.dim(channels).unwrap_or(DYNAMIC)))
}

pub fn transposed_convolution(q: &Query, channels: i64) -> Inferred {
    let mut shape = sizes(q, 0)?;
    let last = shape.last_mut()?;
    *last = q.ty(1)?.dim(channels).unwrap_or(*last);
    shape[0] = q.ty(2)?.dim(0).unwrap_or(shape[0]);
    one(q, Some(&shape), q.element(2)?)
}

pub fn pool(q: &Query) -> Inferred {
    slide(q, &windows(q, &[q.get("filter_height")?, q.get("filter_width")?])?, None)
}

pub fn fully_connected(q: &Query) -> Inferred {
    let [units, depth] = ranked(q, 1, 2)?[..] else { return None };
    let shape = match q.shape(0) {
        Some([leading @ .., _]) if q.flag("keep_num_dims") => Some([leading, &[units]].concat()),
        _ if q.flag("keep_num_dims") => None,
        Some([leading @ .., last]) if *last == depth => Some(vec![shape::product(leading), units]),
        Some(input) => Some(vec![shape::div(shape::product(input), depth).ok()?, units]),
        None => Some(vec![DYNAMIC, units]),
    };
    // Shuffled weights need a second result as scratch space.
    let scratch = q.ir.result_types(q.op).into_iter().skip(1);
    Some(like_input(q, shape)?.into_iter().chain(scratch).collect())
}

pub fn batch_matmul(q: &Query) -> Inferred {
    let product = |(x, y)| shape::matmul(x, y, q.flag("adj_x"), q.flag("adj_y")).ok();
    like_input(q, q.shape(0).zip(q.shape(1)).and_then(product))
}

pub fn resize(q: &Query) -> Inferred {
    let mut shape = ranked(q, 0, 4)?;
    shape.splice(1..3, sizes(q, 1).filter(|sizes| sizes.len() == 2).unwrap_or(open(2)));
    like_input(q, Some(shape))
}

pub fn rfft2d(q: &Query) -> Inferred {
    let ([batch @ .., _, _], [rows, columns]) = (q.shape(0)?, &sizes(q, 1)?[..]) else {
        return None;
    };
    let columns = if *columns < 0 { DYNAMIC } else { columns / 2 + 1 };
    one(q, Some(&[batch, &[*rows, columns]].concat()), Type::C64)
}

/// A padded list of each of `selected`, and then their true length.
pub fn suppression(q: &Query, selected: &[Type]) -> Inferred {
    let length = [q.int(2).unwrap_or(DYNAMIC)];
    let lists = selected.iter().map(|&element| Type::tensor(&length, element));
    Some(lists.chain([Type::tensor(&[], Type::I32)]).collect())
}

/// The input with the last size of the state in operand `state`.
pub fn recurrent(q: &Query, state: usize) -> Inferred {
    let mut shape = q.shape(0)?.to_vec();
    *shape.last_mut()? = q.ty(state)?.dim(1).unwrap_or(DYNAMIC);
    like_input(q, Some(shape))
}

pub fn reduction(q: &Query) -> Inferred {
    let keep_dims = q.flag("keep_dims");
    let reduced = |input: &[i64]| match q.ints(1) {
        _ if input.is_empty() => Some(Vec::new()),
        Some(axes) => Some(shape::reduce(input, &shape::axes(&axes, input.len()).ok()?, keep_dims)),
        None => keep_dims.then(|| open(input.len())),
    };
    like_input(q, q.shape(0).and_then(reduced))
}

pub fn arg_extreme(q: &Query) -> Inferred {
    let reduced = |input: &[i64]| match q.int(1) {
        Some(axis) => Some(shape::reduce(input, &[shape::axis(axis, input.len()).ok()?], false)),
        None => Some(open(input.len().checked_sub(1)?)),
    };
    one(q, q.shape(0).and_then(reduced).as_deref(), Type::I64)
}

pub fn top_k(q: &Query) -> Inferred {
    let k = q.int(1).unwrap_or(DYNAMIC);
    let shape = q.shape(0).and_then(|input| Some([input.split_last()?.1, &[k]].concat()));
    Some(vec![
        result(q, 0, shape.as_deref(), q.element(0)?),
        result(q, 1, shape.as_deref(), Type::I32),
    ])
}

pub fn unique(q: &Query) -> Inferred {
    Some(vec![result(q, 0, Some(&[DYNAMIC]), q.element(0)?), result(q, 1, q.shape(0), Type::I32)])
}

pub fn segments(q: &Query) -> Inferred {
    let sorted_count = || q.ints(1).filter(|_| q.operand_count() == 2)?.last()?.checked_add(1);
    let count = q.int(2).or_else(sorted_count).unwrap_or(DYNAMIC);
    let inner = q.shape(0).zip(q.shape(1)).and_then(|(input, ids)| input.get(ids.len()..));
    like_input(q, inner.map(|inner| [&[count], inner].concat()))
}

pub fn shape(q: &Query) -> Inferred {
    one(q, Some(&[q.shape(0).map_or(DYNAMIC, |shape| shape.len() as i64)]), Type::I32)
}

pub fn broadcast_args(q: &Query) -> Inferred {
    let longest = q.ty(0)?.dim(0).zip(q.ty(1)?.dim(0)).map_or(DYNAMIC, |(a, b)| a.max(b));
    like_input(q, Some(vec![longest]))
}

pub fn reshape(q: &Query) -> Inferred {
    let filled = |target: Vec<i64>| match q.shape(0) {
        Some(input) => shape::reshape(input, &target).ok(),
        None => Some(target),
    };
    like_input(q, sizes(q, 1).and_then(filled))
}

pub fn expand_dims(q: &Query) -> Inferred {
    let expanded = |input: &[i64]| match q.int(1) {
        Some(axis) => shape::expand_dims(input, axis).ok(),
        None => Some(open(input.len() + 1)),
    };
    like_input(q, q.shape(0).and_then(expanded))
}

pub fn squeeze(q: &Query) -> Inferred {
    let axes: Vec<i64> = q.get("squeeze_dims").unwrap_or_default();
    like_input(q, q.shape(0).and_then(|input| shape::squeeze(input, &axes).ok()?))
}

/// For ops that keep the rank: `exact` gives the shape where enough is known.
fn same_rank(q: &Query, exact: impl FnOnce(&[i64]) -> Option<Vec<i64>>) -> Inferred {
    like_input(q, q.shape(0).map(|input| exact(input).unwrap_or_else(|| open(input.len()))))
}

pub fn transpose(q: &Query) -> Inferred {
    same_rank(q, |input| shape::transpose(input, &q.ints(1)?).ok())
}

pub fn tile(q: &Query) -> Inferred {
    same_rank(q, |input| shape::tile(input, &sizes(q, 1)?).ok())
}

pub fn pad(q: &Query) -> Inferred {
    same_rank(q, |input| shape::pad(input, &sizes(q, 1)?).ok())
}

pub fn slice(q: &Query) -> Inferred {
    same_rank(q, |input| {
        let asked = q.partial(2).filter(|sizes| sizes.len() == input.len())?;
        let begin = q.partial(1).unwrap_or_default();
        let size = |(axis, size): (usize, Option<i64>)| match (size, begin.get(axis)) {
            (Some(DYNAMIC), Some(&Some(start))) if input[axis] >= 0 => {
                input[axis].saturating_sub(start)
            }
            _ => size.unwrap_or(DYNAMIC),
        };
        Some(asked.into_iter().enumerate().map(size).collect())
    })
}

pub fn dilate(q: &Query) -> Inferred {
    same_rank(q, |input| {
        let dilated = |(&size, dilation)| {
            Window { size, stride: 1, dilation, padding: window::Padding::Valid }.extent()
        };
        let dilations = q.ints(1).filter(|dilations| dilations.len() == input.len())?;
        Some(input.iter().zip(dilations).map(dilated).collect())
    })
}

type BlockShape = fn(&[i64], &[i64], &[i64]) -> tfmill_kernels::Result<Vec<i64>>;

pub fn blocks(q: &Query, arrange: BlockShape) -> Inferred {
    same_rank(q, |input| arrange(input, &sizes(q, 1)?, &sizes(q, 2)?).ok())
}

pub fn space_to_depth(q: &Query) -> Inferred {
    let (block, [n, h, w, c]) = (q.get("block_size")?, ranked(q, 0, 4)?.try_into().ok()?);
    let (h, w) = (shape::div(h, block).ok()?, shape::div(w, block).ok()?);
    like_input(q, Some(vec![n, h, w, shape::product(&[c, block, block])]))
}

pub fn depth_to_space(q: &Query) -> Inferred {
    let (block, [n, h, w, c]) = (q.get("block_size")?, ranked(q, 0, 4)?.try_into().ok()?);
    let c = shape::div(c, shape::mul(block, block)).ok()?;
    like_input(q, Some(vec![n, shape::mul(h, block), shape::mul(w, block), c]))
}

/// The slice that a `tfl.strided_slice` takes, as far as its operands are known.
pub fn strided_slice_of(q: &Query) -> Option<StridedSlice> {
    let count = (1..4).find_map(|operand| sizes(q, operand))?.len();
    let [begin, mut end, strides] = [1, 2, 3].map(|at| q.partial(at).unwrap_or(vec![None; count]));
    if q.flag("offset") {
        end = end.iter().zip(&begin).map(|(&end, &begin)| end?.checked_add(begin?)).collect();
    }
    let masks = Masks {
        begin: q.get("begin_mask")?,
        end: q.get("end_mask")?,
        ellipsis: q.get("ellipsis_mask")?,
        new_axis: q.get("new_axis_mask")?,
        shrink_axis: q.get("shrink_axis_mask")?,
    };
    Some(StridedSlice { begin, end, strides, masks })
}

pub fn strided_slice(q: &Query) -> Inferred {
    let sliced = |input| Some(strided_slice_of(q)?.resolve(input).ok()?.shape());
    like_input(q, q.shape(0).and_then(sliced))
}

pub fn concatenation(q: &Query) -> Inferred {
    let axis = q.get("axis")?;
    like_input(q, all_shapes(q).and_then(|shapes| shape::concat(&shapes, axis).ok()))
}

pub fn pack(q: &Query) -> Inferred {
    let mut known = (0..q.operand_count()).filter_map(|operand| q.shape(operand));
    let packed = known.next().and_then(|first| {
        let mut shape = known.try_fold(first.to_vec(), |a, b| shape::merge(&a, b).ok())?;
        let axis = shape::axis(q.get("axis")?, shape.len() + 1).ok()?;
        shape.insert(axis, q.operand_count() as i64);
        Some(shape)
    });
    like_input(q, packed)
}

fn result_count(q: &Query, attr: &str) -> Option<usize> {
    q.get(attr).filter(|&count| count <= MAX_RESULTS)
}

pub fn unpack(q: &Query) -> Inferred {
    let (axis, element) = (q.get("axis")?, q.element(0)?);
    let dropped = |x: &[i64]| Some(shape::reduce(x, &[shape::axis(axis, x.len()).ok()?], false));
    let shape = q.shape(0).and_then(dropped);
    Some((0..result_count(q, "num")?).map(|i| result(q, i, shape.as_deref(), element)).collect())
}

/// The positions of the value and of the axis among the operands of either kind of split.
pub fn split_operands(q: &Query) -> (usize, usize) {
    if q.operand_count() == 2 { (1, 0) } else { (0, 2) }
}

/// The size of each part of an axis of this size.
pub fn split_sizes(q: &Query, size: i64) -> tfmill_kernels::Result<Vec<i64>> {
    let count = result_count(q, "num_splits").unwrap_or(0);
    match q.ints(1) {
        _ if q.operand_count() == 2 => Ok(vec![shape::div(size, count as i64)?; count]),
        Some(sizes) => shape::split_sizes(size, &sizes),
        None => Ok(open(count)),
    }
}

pub fn split(q: &Query) -> Inferred {
    let (value, axis) = split_operands(q);
    let (input, count) = (q.ty(value)?, result_count(q, "num_splits")?);
    let parts = input.shape().zip(q.int(axis)).and_then(|(whole, axis)| {
        let axis = shape::axis(axis, whole.len()).ok()?;
        let part = |size| [&whole[..axis], &[size], &whole[axis + 1..]].concat();
        Some(split_sizes(q, whole[axis]).ok()?.into_iter().map(part).collect::<Vec<_>>())
    });
    let vague = input.rank().map(open);
    let shape = |index| parts.as_ref().and_then(|parts| parts.get(index)).or(vague.as_ref());
    Some((0..count).map(|i| result(q, i, shape(i).map(Vec::as_slice), input.element())).collect())
}

pub fn gather(q: &Query) -> Inferred {
    let (axis, batch_dims) = (q.get("axis")?, q.get("batch_dims").unwrap_or(0));
    let gathered = |(params, indices)| shape::gather(params, indices, axis, batch_dims).ok();
    like_input(q, q.shape(0).zip(q.shape(1)).and_then(gathered))
}

pub fn gather_nd(q: &Query) -> Inferred {
    let gathered = |(params, indices)| shape::gather_nd(params, indices).ok()?;
    like_input(q, q.shape(0).zip(q.shape(1)).and_then(gathered))
}

pub fn embedding_lookup(q: &Query) -> Inferred {
    let shape =
        q.shape(1).zip(q.shape(0)).and_then(|(rows, ids)| shape::gather(rows, ids, 0, 0).ok());
    let element = q.element(1)?;
    one(q, shape.as_deref(), if element.quant().is_some() { Type::F32 } else { element })
}

pub fn nonzero(q: &Query) -> Inferred {
    one(q, Some(&[DYNAMIC, q.shape(0).map_or(DYNAMIC, |shape| shape.len() as i64)]), Type::I64)
}

pub fn one_hot(q: &Query) -> Inferred {
    let with_depth = |indices: &[i64]| {
        let mut shape = indices.to_vec();
        let axis = shape::axis(q.get("axis")?, shape.len() + 1).ok()?;
        shape.insert(axis, q.int(1).unwrap_or(DYNAMIC));
        Some(shape)
    };
    one(q, q.shape(0).and_then(with_depth).as_deref(), q.element(2)?)
}

pub fn matrix_diag(q: &Query) -> Inferred {
    like_input(q, q.shape(0).and_then(|input| Some([input, &[*input.last()?]].concat())))
}

pub fn range(q: &Query) -> Inferred {
    let length = || generate::range_len(&q.constant(0)?, &q.constant(1)?, &q.constant(2)?).ok();
    like_input(q, Some(vec![length().map_or(DYNAMIC, |length| length as i64)]))
}
