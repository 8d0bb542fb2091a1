//! XLA's general ops, where they amount to an ordinary one.

use tfmill_ir::{Tensor, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;
use tfmill_tf::xla::{ConvolutionDimensions, GatherDimensions, dimension_numbers};

pub(super) static RULES: &[Rule] =
    formulas!["tf.XlaConv" | "tf.XlaConvV2" => convolution, "tf.XlaGather" => gather];

fn convolution(site: Site) -> Option<Expr> {
    let [input, filter, strides, padding, input_dilations, dilations, _groups] = site.inputs()?;
    let axes: ConvolutionDimensions = dimension_numbers(&site.graph.ir(), site.op)?;
    let &[top, bottom, left, right] = &padding.as_ints()?[..] else { return None };
    require!(input_dilations.as_splat()? == 1.0 && site.get("batch_group_count").unwrap_or(1) == 1);
    require!(top.min(bottom).min(left).min(right) >= 0 && input.element() == site.ty().element());
    let around = |first: i64, middle: &[i64], last: i64| [&[first], middle, &[last]].concat();
    let output_order = around(axes.output_batch, &axes.output_spatial, axes.output_feature);
    let output_order = shape::invert_permutation(&shape::permutation(&output_order, 4).ok()?);

    let input = input.transpose(&around(axes.input_batch, &axes.input_spatial, axes.input_feature));
    let filter = filter.transpose(
        &[axes.kernel_spatial, vec![axes.kernel_input_feature, axes.kernel_output_feature]]
            .concat(),
    );
    let conv = (input.op("tf.Conv2D", &[filter]))
        .attr("strides", around(1, &strides.as_ints()?, 1))
        .attr("dilations", around(1, &dilations.as_ints()?, 1))
        .attr("padding", "EXPLICIT")
        .attr("explicit_paddings", vec![0, 0, top, bottom, left, right, 0, 0]);
    Some(
        conv.emit()
            .transpose(&output_order.into_iter().map(|axis| axis as i64).collect::<Vec<_>>()),
    )
}

/// Picks whole trailing blocks by their leading indices, which XLA clamps.
fn gather(site: Site) -> Option<Expr> {
    let [params, indices, sizes] = site.inputs()?;
    let axes: GatherDimensions = dimension_numbers(&site.graph.ir(), site.op)?;
    let (shape, batch_rank, depth) =
        (params.static_shape()?, indices.rank()? as i64 - 1, axes.start_index_map.len());
    let (indexed, block) = shape.split_at_checked(depth)?;
    require!(
        axes.start_index_map.iter().copied().eq(0..depth as i64)
            && axes.collapsed_slice_dims == axes.start_index_map
    );
    require!(axes.index_vector_dim == batch_rank && axes.operand_batching_dims.is_empty());
    require!(axes.offset_dims.iter().copied().eq(batch_rank..batch_rank + block.len() as i64));
    require!(sizes.as_ints()?.get(depth..)? == block);
    let last = Tensor::vector(indexed.iter().map(|size| size - 1).collect())
        .cast(indices.ty().dtype()?)
        .ok()?;
    let clamped = indices
        .apply("tf.Maximum", &[indices.scalar(0.0)])
        .apply("tf.Minimum", &[site.graph.constant(last)]);
    Some(params.apply("tf.GatherNd", &[clamped]))
}
