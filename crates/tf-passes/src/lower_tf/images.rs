//! Ops that rearrange the pixels of images.

use tfmill_ir::{Tensor, Type, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub static RULES: &[Rule] = formulas![
    "tf.SpaceToBatchND" => space_to_batch,
    "tf.BatchToSpaceND" => batch_to_space,
    "tf.ResizeNearestNeighbor" => resize_nearest,
];

/// Pads, splits each spatial axis into blocks, and moves the places within a block to the front.
fn space_to_batch(op: Site) -> Option<Expr> {
    let ([x, blocks, paddings], graph) = (op.inputs()?, op.graph);
    let (rank, &[count]) = (x.rank()?, blocks.static_shape()?) else { return None };
    require!((1..rank as i64).contains(&count) && paddings.static_shape()? == [count, 2]);
    let (count, axis) = (count as usize, graph.long(0));
    let unpadded = graph.constant(Tensor::from_vec(&[1, 2], vec![0i64; 2]));
    let paddings = graph.concat(
        &[vec![unpadded, paddings.cast(Type::I64)], vec![unpadded; rank - count - 1]].concat(),
        axis,
    );
    let padded = x.apply("tf.Pad", &[paddings]);

    let margins = paddings.unpack(1, 2);
    let sizes = (margins[0] + margins[1] + x.measure(Type::I64)).split(0, rank);
    let blocks = blocks.cast(Type::I64).split(0, count);
    let (batch, rest) = (sizes[0], &sizes[count + 1..]);
    let outer: Vec<_> =
        sizes[1..].iter().zip(&blocks).map(|(&size, &block)| size / block).collect();
    let split: Vec<_> =
        outer.iter().zip(&blocks).flat_map(|(&outer, &block)| [outer, block]).collect();
    let within = (1..=count as i64).map(|axis| 2 * axis);
    let order = within
        .clone()
        .chain([0])
        .chain(within.map(|axis| axis - 1))
        .chain(2 * count as i64 + 1..(rank + count) as i64);

    let moved =
        padded.apply("tf.Reshape", &[graph.concat(&[&[batch], &split[..], rest].concat(), axis)]);
    let moved = moved.apply("tf.Transpose", &[graph.longs(&order.collect::<Vec<_>>())]);
    let batch = blocks.into_iter().fold(batch, |batch, block| batch * block);
    Some(moved.apply("tf.Reshape", &[graph.concat(&[&[batch], &outer[..], rest].concat(), axis)]))
}

fn batch_to_space(op: Site) -> Option<Expr> {
    let ([x, blocks, crops], graph) = (op.inputs()?, op.graph);
    let (shape, blocks, crops) = (x.static_shape()?, blocks.as_ints()?, crops.as_ints()?);
    require!(shape::is_static(&blocks) && shape::is_static(&crops));
    let cropped = shape::batch_to_space(shape, &blocks, &crops).ok()?;
    let whole = shape::batch_to_space(shape, &blocks, &vec![0; crops.len()]).ok()?;
    let count = blocks.len() as i64;
    let interleaved = (0..count).flat_map(|axis| [count + 1 + axis, axis]);
    let order: Vec<_> = [count]
        .into_iter()
        .chain(interleaved)
        .chain(2 * count + 1..count + shape.len() as i64)
        .collect();
    let mut begin = vec![0; shape.len()];
    begin[1..].iter_mut().zip(crops.chunks(2)).for_each(|(begin, crop)| *begin = crop[0]);

    let split =
        x.apply("tf.Reshape", &[graph.longs(&[&blocks, &whole[..1], &shape[1..]].concat())]);
    let joined = split
        .apply("tf.Transpose", &[graph.longs(&order)])
        .apply("tf.Reshape", &[graph.longs(&whole)]);
    Some(joined.apply("tf.Slice", &[graph.longs(&begin), graph.longs(&cropped)]))
}

/// One gather from the flattened pixels.
fn resize_nearest<'g>(op: Site<'g>) -> Option<Expr<'g>> {
    let ([x, size], graph) = (op.inputs()?, op.graph);
    require!(!op.flag("align_corners") && !op.flag("half_pixel_centers") && x.rank()? == 4);
    let [batch, height, width, channels] =
        x.measure(Type::I64).cast(Type::I32).unpack(0, 4).try_into().ok()?;
    let pixels = height * width;
    let [new_height, new_width] = size.unpack(0, 2).try_into().ok()?;
    let new_pixels = new_height * new_width;
    let new_shape = graph.pack(&[batch, new_height, new_width, channels], 0);

    let reshape = |x: Expr<'g>, sizes: &[Expr<'g>]| x.apply("tf.Reshape", &[graph.pack(sizes, 0)]);
    let sources = |old: Expr<'g>, new: Expr<'g>| {
        let [old, new] = [old, new].map(|size| size.cast(Type::F32));
        let scale = old / new;
        (new.scalar(0.0).apply("tf.Range", &[new, new.scalar(1.0)]) * scale).cast(Type::I32)
    };
    let rows = reshape(sources(height, new_height), &[new_height, graph.int(1)]) * width;
    let indices = rows + reshape(sources(width, new_width), &[graph.int(1), new_width]);
    let indices =
        indices.apply("tf.Reshape", &[new_pixels.apply("tf.Reshape", &[graph.longs(&[1])])]);
    Some(
        reshape(x, &[batch, pixels, channels]).gather(indices, 1).apply("tf.Reshape", &[new_shape]),
    )
}
