//! Strided copies, blocked so that transpositions stay in cache.

use crate::layout::{Layout, Loop, transposed_loop};
use crate::processor::{prefetch, transposed_bytes, transposed_square, vectorized};
use bytemuck::Pod;

/// Copies the elements that `layout` visits, from its `start`-th on, until `out` is full.
pub(crate) fn gather(source: &[u8], layout: &Layout, size: usize, start: usize, out: &mut [u8]) {
    let run = match size {
        1 => gather_sized::<1>,
        2 => gather_sized::<2>,
        4 => gather_sized::<4>,
        8 => gather_sized::<8>,
        _ => gather_sized::<16>,
    };
    run(source, layout, start, out);
}

fn gather_sized<const N: usize>(source: &[u8], layout: &Layout, start: usize, out: &mut [u8])
where
    [u8; N]: Pod,
{
    let (source, out) = (source.as_chunks::<N>().0, out.as_chunks_mut::<N>().0);
    copy_range(source, layout.offset, &layout.loops, start, out);
}

fn step(offset: usize, count: usize, stride: isize) -> usize {
    offset.wrapping_add_signed(count as isize * stride)
}

/// Cuts a range of the nest into boxes.
fn copy_range<T: Pod>(source: &[T], offset: usize, loops: &[Loop], start: usize, out: &mut [T]) {
    if out.is_empty() {
        return;
    }
    let Some((outer, inner)) = loops.split_first() else {
        out[0] = source[offset];
        return;
    };
    let row: usize = inner.iter().map(|it| it.size).product();
    let at = |index: usize| step(offset, index / row, outer.stride);

    let (head, rest) = out.split_at_mut(((row - start % row) % row).min(out.len()));
    let (body, tail) = rest.split_at_mut(rest.len() / row * row);
    copy_range(source, at(start), inner, start % row, head);
    if !body.is_empty() {
        let mut rows = crate::layout::Loops::from_slice(loops);
        rows[0].size = body.len() / row;
        copy_box(source, at(start + head.len()), &rows, body);
    }
    copy_range(source, at(start + head.len() + body.len()), inner, 0, tail);
}

fn copy_box<T: Pod>(source: &[T], offset: usize, loops: &[Loop], out: &mut [T]) {
    match *loops {
        [] | [Loop { stride: 0, .. }] => out.fill(source[offset]),
        [Loop { size, stride: 1 }] => out.copy_from_slice(&source[offset..offset + size]),
        [Loop { stride, .. }] => {
            for (index, element) in out.iter_mut().enumerate() {
                *element = source[step(offset, index, stride)];
            }
        }
        [outer, Loop { size, stride: 1 }] => {
            for (index, out) in out.chunks_exact_mut(size).enumerate() {
                out.copy_from_slice(&source[step(offset, index, outer.stride)..][..size]);
                let ahead = step(offset, index + ROWS_AHEAD, outer.stride);
                for line in (0..size_of_val(out).min(512)).step_by(64) {
                    prefetch(source, ahead.wrapping_mul(size_of::<T>()).wrapping_add(line));
                }
            }
        }
        [outer, ref inner @ ..] => {
            let row = out.len() / outer.size;
            if transposed_loop(loops) == Some(0) {
                return transpose_nest(source, offset, outer.size, inner, out, row);
            }
            for (index, out) in out.chunks_exact_mut(row).enumerate() {
                copy_box(source, step(offset, index, outer.stride), inner, out);
            }
        }
    }
}

/// Fills `rows` rows that lie `pitch` apart in `out` and side by side in the source.
fn transpose_nest<T: Pod>(
    source: &[T],
    offset: usize,
    rows: usize,
    loops: &[Loop],
    out: &mut [T],
    pitch: usize,
) {
    match *loops {
        [] => {}
        [Loop { size, stride }] => vectorized(
            #[inline(always)]
            |_| transpose(&source[offset..], stride as usize, out, pitch, rows, size),
        ),
        [outer, ref inner @ ..] => {
            let run: usize = inner.iter().map(|it| it.size).product();
            for index in 0..outer.size {
                let offset = step(offset, index, outer.stride);
                transpose_nest(source, offset, rows, inner, &mut out[index * run..], pitch);
            }
        }
    }
}

const BLOCK: usize = 16;
/// Processors do not foresee long strides, so rows are fetched this far ahead.
const ROWS_AHEAD: usize = 16;

/// `out[row * pitch + column] = source[column * stride + row]`
#[inline(always)]
fn transpose<T: Pod>(
    source: &[T],
    stride: usize,
    out: &mut [T],
    pitch: usize,
    rows: usize,
    columns: usize,
) {
    let (block_rows, block_columns) = (rows / BLOCK * BLOCK, columns / BLOCK * BLOCK);
    // Strides are often powers of two, whose lines evict each other: move whole lines at once.
    let mut block = [[source[0]; BLOCK]; BLOCK];
    for column in (0..block_columns).step_by(BLOCK) {
        for row in (0..block_rows).step_by(BLOCK) {
            for (index, line) in block.iter_mut().enumerate() {
                line.copy_from_slice(&source[(column + index) * stride + row..][..BLOCK]);
                prefetch(source, ((column + ROWS_AHEAD + index) * stride + row) * size_of::<T>());
            }
            for (index, line) in transposed_block(&block).iter().enumerate() {
                out[(row + index) * pitch + column..][..BLOCK].copy_from_slice(line);
            }
        }
    }
    for row in 0..rows {
        for column in if row < block_rows { block_columns } else { 0 }..columns {
            out[row * pitch + column] = source[column * stride + row];
        }
    }
}

#[inline(always)]
fn transposed_block<T: Pod>(block: &[[T; BLOCK]; BLOCK]) -> [[T; BLOCK]; BLOCK] {
    if let Ok(bytes) = bytemuck::try_cast_ref(block) {
        return bytemuck::cast(transposed_bytes(*bytes));
    }
    match bytemuck::try_cast_ref(block).ok().and_then(transposed_square) {
        Some(square) => bytemuck::cast(square),
        None => std::array::from_fn(|row| std::array::from_fn(|column| block[column][row])),
    }
}
