//! Tensors that are stored, or asked for, in parts. A part is a span of each axis.

use tfmill_tensor::{DType, Scalar, Span, Tensor, element_count};

use crate::proto::{Extent, TensorSlice};
use crate::{Result, bail, error};

/// Reads a request such as `16 200 6,5:-`: the whole shape, then the span of each axis.
pub(super) fn parse_part(text: &str, shape: &[usize]) -> Result<Vec<Span>> {
    let Some((sizes, extents)) = text.rsplit_once(' ') else {
        return Ok(shape.iter().map(|&size| Span::new(0, size)).collect());
    };
    if !sizes.split(' ').map(|size| size.parse().ok()).eq(shape.iter().copied().map(Some)) {
        bail!("the graph expects the shape [{sizes}], but the checkpoint has {shape:?}");
    }
    let extent = |text: &str| match text.split_once(',') {
        Some((start, length)) => {
            Some(Extent { start: start.parse().ok()?, length: Some(length.parse().ok()?) })
        }
        None => (text == "-").then(Extent::default),
    };
    let extents = extents.split(':').map(extent).collect::<Option<_>>();
    spans(
        &TensorSlice { extents: extents.ok_or_else(|| error!("'{text}' is not a slice"))? },
        shape,
    )
}

pub(super) fn spans(slice: &TensorSlice, shape: &[usize]) -> Result<Vec<Span>> {
    let span = |(extent, &size): (&Extent, &usize)| {
        let start = usize::try_from(extent.start).ok()?;
        let len = extent.length.map_or(Some(size), |length| length.try_into().ok())?;
        (start.checked_add(len)? <= size).then(|| Span::new(start, len))
    };
    let spans: Option<Vec<_>> = slice.extents.iter().zip(shape).map(span).collect();
    let fitting = spans.filter(|_| slice.extents.len() == shape.len());
    fitting.ok_or_else(|| error!("a slice lies outside the shape {shape:?}"))
}

/// The key of a slice's own entry, in an encoding that keeps numbers in order.
pub(super) fn key(name: &str, slice: &TensorSlice) -> Vec<u8> {
    let mut key = [&[0], name.as_bytes(), &[0, 1]].concat();
    match slice.extents.len() {
        0 => key.push(0),
        rank => key.extend([1, rank as u8]),
    }
    for number in slice.extents.iter().flat_map(|extent| [Some(extent.start), extent.length]) {
        match number.and_then(|number| u128::try_from(number).ok()) {
            None => key.push(0x7f),
            Some(number) => {
                let width = (1..10).find(|width| number >> (7 * width - 1) == 0).unwrap_or(10);
                let marked = number | ((1 << width) - 1) << (7 * width);
                key.extend(&marked.to_be_bytes()[16 - width..]);
            }
        }
    }
    key
}

pub(super) fn overlap(first: &[Span], second: &[Span]) -> Option<Vec<Span>> {
    let shared = |(a, b): (&Span, &Span)| {
        let (start, end) = (a.start.max(b.start), (a.start + a.len).min(b.start + b.len));
        (start < end).then(|| Span::new(start, end - start))
    };
    first.iter().zip(second).map(shared).collect()
}

fn relative(part: &[Span], origin: &[Span]) -> Vec<Span> {
    part.iter()
        .zip(origin)
        .map(|(span, origin)| Span::new(span.start - origin.start, span.len))
        .collect()
}

/// Puts the `wanted` part together from the stored ones. It is copied unless one of them holds it.
pub(super) fn assemble(
    dtype: DType,
    wanted: &[Span],
    stored: &[(Vec<Span>, Tensor)],
) -> Result<Tensor> {
    let shape: Vec<usize> = wanted.iter().map(|span| span.len).collect();
    let mut pieces = Vec::new();
    for (at, (spans, tensor)) in stored.iter().enumerate() {
        // Slices that overlap could add up to the right count, and leave a hole.
        let collides = stored[..at].iter().any(|(other, _)| overlap(spans, other).is_some());
        if collides || !spans.iter().map(|span| &span.len).eq(tensor.shape()) {
            bail!("the checkpoint's slices overlap, or do not have the shapes that they claim");
        }
        if let Some(shared) = overlap(spans, wanted) {
            pieces.push((relative(&shared, wanted), tensor.slice(&relative(&shared, spans))?));
        }
    }
    let count = element_count(&shape)?;
    let covered: usize = pieces.iter().map(|(_, piece)| piece.len()).sum();
    if covered != count || pieces.iter().any(|(_, piece)| piece.dtype() != dtype) {
        bail!("the checkpoint's slices do not make up the tensor");
    }
    if let [(_, whole)] = &pieces[..] {
        return Ok(whole.clone());
    }
    if dtype == DType::String {
        let mut strings = vec![Scalar::String(Default::default()); count];
        for (place, piece) in &pieces {
            paste(&mut strings, &shape, place, &piece.iter().collect::<Vec<_>>());
        }
        return Ok(Tensor::from_scalars(dtype, &shape, &strings)?);
    }
    let (size, mut bytes) = (dtype.size(), vec![0; count * dtype.size()]);
    let byte_shape = [&shape[..], &[size]].concat();
    for (place, piece) in &pieces {
        paste(
            &mut bytes,
            &byte_shape,
            &[&place[..], &[Span::new(0, size)]].concat(),
            &piece.bytes(),
        );
        piece.release();
    }
    Ok(Tensor::from_bytes(dtype, &shape, bytes.into())?)
}

/// Copies a piece that is not empty to its `place` in a dense array.
fn paste<T: Clone>(array: &mut [T], shape: &[usize], place: &[Span], piece: &[T]) {
    // The last axis that the piece does not fill, and those after it, form runs in both.
    let cut = place.iter().zip(shape).rposition(|(span, &size)| span.len != size).unwrap_or(0);
    let run_length = place[cut..].iter().map(|span| span.len).product();
    for (index, run) in piece.chunks(run_length).enumerate() {
        let (mut position, mut stride, mut start) = (index * run_length, 1, 0);
        for (span, size) in place.iter().zip(shape).rev() {
            start += (span.start + position % span.len) * stride;
            position /= span.len;
            stride *= size;
        }
        array[start..][..run_length].clone_from_slice(run);
    }
}
