//! The checks of matrix, image and quantization ops that a table cannot state.

use super::{Subject, same_size};
use crate::image::Layout;
use tfmill_ir::{DYNAMIC, Result, bail, ensure};
use tfmill_kernels::shape;

pub(super) fn batch_matmul(s: Subject) -> Result {
    let Some((x, y)) = s.shape("x").zip(s.shape("y")) else { return Ok(()) };
    let (x_batch, y_batch) = (&x[..x.len() - 2], &y[..y.len() - 2]);
    let is_strict = s.signature.name == "BatchMatMul" && x.len().min(y.len()) > 2;
    let join = if is_strict { shape::merge } else { shape::broadcast };
    let Ok(mut product) = join(x_batch, y_batch) else { bail!("has batch axes that do not fit") };
    product.push(x[x.len() - 2 + usize::from(s.ir.flag(s.op, "adj_x"))]);
    product.push(y[y.len() - 1 - usize::from(s.ir.flag(s.op, "adj_y"))]);
    let Some(result) = s.ty("output") else { return Ok(()) };
    let expected = result.with_shape(&product);
    ensure!(expected.has_compatible_shape(result), "gives {expected}, not {result}");
    Ok(())
}

/// `vector` has an entry for each channel of `image`.
pub(super) fn channels(s: Subject, image: &str, vector: &str) -> Result {
    let channels_first = s.ir.str_attr(s.op, "data_format") == Some("NCHW");
    s.expect_rank(image, 2 + usize::from(channels_first), usize::MAX)?;
    let channels = s.dim(image, if channels_first { 1 } else { -1 });
    same_size(channels, s.dim(vector, 0), &format!("the channels of '{image}' and '{vector}'"))
}

pub(super) fn convolution(s: Subject, rank: usize) -> Result {
    ["input", "filter"].iter().try_for_each(|port| s.expect_rank(port, rank, rank))?;
    window_attrs(s, rank)?;
    let layout = Layout::of(s.ir, s.op, rank);
    let channels = layout.and_then(|layout| s.dim("input", layout.channel_axis() as i64));
    if let Some((channels, depth @ 1..)) = channels.zip(s.dim("filter", -2)) {
        ensure!(channels % depth == 0, "cannot divide {channels} channels into groups of {depth}");
    }
    Ok(())
}

pub(super) fn window_attrs(s: Subject, rank: usize) -> Result {
    let mut lists = vec![("strides", rank, 1), ("dilations", rank, 1)];
    if s.ir.str_attr(s.op, "padding") == Some("EXPLICIT") {
        lists.push(("explicit_paddings", 2 * rank, 0));
    }
    for (attr, length, least) in lists {
        let ints = s.attr_ints(attr);
        ensure!(ints.len() == length, "needs {length} entries in '{attr}', not {}", ints.len());
        ensure!(ints.iter().all(|&int| int >= least), "needs '{attr}' of {least} or more");
    }
    Ok(())
}

pub(super) fn cross_entropy(s: Subject) -> Result {
    let Some((features, labels)) = s.shape("features").zip(s.shape("labels")) else {
        return Ok(());
    };
    let is_matrix = shape::broadcast(features, labels).is_ok_and(|joint| joint.len() == 2);
    ensure!(is_matrix, "needs features and labels that broadcast to a matrix");
    Ok(())
}

pub(super) fn format_vector(s: Subject) -> Result {
    let axes = s.ir.str_attr(s.op, "src_format").map_or(4, str::len) as i64;
    let entries = s.dim("x", 0).unwrap_or(axes);
    ensure!(
        entries == axes || entries == axes - 2,
        "needs an entry for each axis or each spatial axis, not {entries}"
    );
    Ok(())
}

pub(super) fn batch_to_space(s: Subject) -> Result {
    let block = s.attr_int("block_size");
    let batch = s.dim("input", 0).map(|batch| shape::div(batch, shape::mul(block, block)));
    let Ok(batch) = batch.transpose() else { bail!("needs a batch of whole blocks") };
    same_size(batch, s.dim("output", 0), "the number of blocks and the result's batch")?;
    for axis in 1..3 {
        let Some((before, after)) = s.dim("input", axis).zip(s.dim("output", axis)) else {
            continue;
        };
        ensure!(after <= before.saturating_mul(block), "cannot grow axis {axis} to {after}");
    }
    same_size(s.dim("input", 3), s.dim("output", 3), "the channels")
}

/// `margins` has a pair for each entry of `block_shape`.
pub(super) fn blocks(s: Subject, margins: &str) -> Result {
    s.expect_rank("block_shape", 1, 1)?;
    s.expect_rank(margins, 2, 2)?;
    same_size(s.dim(margins, 1), Some(2), &format!("the rows of '{margins}' and a pair"))?;
    same_size(s.dim("block_shape", 0), s.dim(margins, 0), "the numbers of blocks and margins")
}

pub(super) fn space_to_batch(s: Subject) -> Result {
    let spatial = s.dim("block_shape", 0).or(s.dim("paddings", 0)).unwrap_or(0);
    s.expect_rank("input", 1 + spatial as usize, usize::MAX)?;
    s.expect_fit()
}

pub(super) fn quantized_range(s: Subject) -> Result {
    let bounds = s.ir.get::<f32>(s.op, "min").zip(s.ir.get::<f32>(s.op, "max"));
    ensure!(bounds.is_none_or(|(min, max)| min < max), "needs 'min' to be less than 'max'");
    Ok(())
}

/// Each quantized tensor has one scale and zero point, or one of each per entry of an axis.
pub(super) fn uniform_quantization(s: Subject) -> Result {
    for prefix in s.signature.inputs.iter().filter_map(|input| input.name.strip_suffix("scales")) {
        let [scales, zero_points, axis] =
            ["scales", "zero_points", "quantization_axis"].map(|name| format!("{prefix}{name}"));
        let rank = usize::from(s.attr_int(&axis) != DYNAMIC);
        [&scales, &zero_points].iter().try_for_each(|port| s.expect_rank(port, rank, rank))?;
        same_size(s.dim(&scales, 0), s.dim(&zero_points, 0), "the scales and zero points")?;
    }
    Ok(())
}
