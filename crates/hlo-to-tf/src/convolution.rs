//! Convolutions of one to three spatial axes.

use crate::site::{HloSite, known, reshape, transposed, with_last_axis};
use crate::slices::{crop, pad_or_crop, spread};
use tfmill_hlo::dimensions::{Convolution, inverse, pick};
use tfmill_hlo::window::{self, Axis};
use tfmill_hlo_passes::windows::padding_keyword;
use tfmill_ir::require;
use tfmill_kernels::window::{Padding, Window};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings!["convolution" => convolution];

/// A list for every axis of an image, with `edge` for the batch and the features.
pub fn for_image<T: Copy>(axes: &[Axis], edge: T, field: fn(&Axis) -> T) -> Vec<T> {
    [vec![edge], axes.iter().map(field).collect(), vec![edge]].concat()
}

fn convolution(site: Site) -> Option<Expr> {
    let ([input, kernel], element) = (site.inputs()?, site.ty().element());
    let (mut layout, mut axes) = (site.read(Convolution::of)?, site.read(window::of_convolution)?);
    let groups: i64 = site.get("feature_group_count")?;
    require!(site.get("batch_group_count") == Some(1) && (1..=3).contains(&axes.len()));
    require!(kernel.ty().is_static() && input.rank()? == axes.len() + 2 && element.is_float());
    let is_line = axes.len() == 1;
    if is_line {
        require!(input.ty().dim(layout.input[1]).is_some() || axes[0].base_dilation == 1);
        layout.input.insert(2, 3);
        layout.kernel.insert(1, 3);
        layout.output.insert(2, 3);
        axes.push(Axis::TRIVIAL);
    }
    let is_sized = layout.input[1..3].iter().all(|&axis| is_line || input.ty().dim(axis).is_some());
    let is_transposed = groups == 1 && axes.len() == 2 && is_gradient(&axes) && is_sized;
    if is_transposed {
        layout.kernel.swap(2, 3);
    }
    let arrange = |x: Expr, order: &[i64]| {
        let x = site.graph.expr(x.value).cast(element);
        transposed(if is_line { with_last_axis(x) } else { x }, order)
    };
    let (image, mut kernel) = (arrange(input, &layout.input), arrange(kernel, &layout.kernel));
    let reversed = site.ints("window_reversal").unwrap_or_default();
    let is_flipped = |axis: &i64| (reversed.get(*axis as usize) == Some(&1)) != is_transposed;
    let flipped: Vec<i64> = (0..axes.len() as i64).filter(is_flipped).collect();
    if !flipped.is_empty() {
        kernel = kernel.apply("tf.ReverseV2", &[site.graph.longs(&flipped)]);
    }
    let output = match is_transposed {
        true => backward(image, kernel, &axes)?,
        false => forward(image, kernel, axes, groups)?,
    };
    let output = transposed(output, &inverse(&layout.output));
    Some(match output.static_shape() {
        _ if !is_line => output,
        Some(shape) => reshape(output, &shape[..3]),
        None => output.op("tf.Squeeze", &[]).attr("squeeze_dims", vec![3i64]).emit(),
    })
}

/// Whether the windows are those of the gradient of a strided convolution.
fn is_gradient(axes: &[Axis]) -> bool {
    let is_plain = |axis: &Axis| {
        (axis.stride, axis.dilation) == (1, 1) && axis.padding.0.min(axis.padding.1) >= 0
    };
    axes.iter().any(|axis| axis.base_dilation > 1) && axes.iter().all(is_plain)
}

fn forward<'g>(
    mut image: Expr<'g>,
    kernel: Expr<'g>,
    mut axes: Vec<Axis>,
    groups: i64,
) -> Option<Expr<'g>> {
    let graph = image.graph;
    if axes.iter().any(|axis| axis.base_dilation > 1) {
        image =
            spread(image, &for_image(&axes, 0, |axis| axis.base_dilation - 1), image.scalar(0.0))?;
    }
    image = crop(image, &for_image(&axes, (0, 0), |axis| axis.padding), |list| graph.longs(list))?;
    axes.iter_mut().for_each(|axis| axis.padding = (axis.padding.0.max(0), axis.padding.1.max(0)));
    let margins = for_image(&axes, (0, 0), |axis| axis.padding);
    let keyword = padding_keyword(&axes, &image.shape()?[1..]);
    let conv = match *kernel.static_shape()? {
        [_, _, _, _, _] => {
            let image = if keyword.is_some() { image } else { image.pad(&margins, 0.0) };
            image.op("tf.Conv3D", &[kernel]).attr("padding", keyword.unwrap_or("VALID"))
        }
        [height, width, inputs, outputs] => {
            let conv = match inputs == 1 && groups > 1 && axes[0].stride == axes[1].stride {
                true => image.op(
                    "tf.DepthwiseConv2dNative",
                    &[reshape(kernel, &[height, width, groups, outputs / groups])],
                ),
                false => image.op("tf.Conv2D", &[kernel]),
            };
            let explicit =
                margins.iter().flat_map(|&(low, high)| [low, high]).filter(|_| keyword.is_none());
            conv.attr("padding", keyword.unwrap_or("EXPLICIT"))
                .attr("explicit_paddings", explicit.collect::<Vec<_>>())
        }
        _ => return None,
    };
    let conv = conv.attr("strides", for_image(&axes, 1, |axis| axis.stride));
    Some(conv.attr("dilations", for_image(&axes, 1, |axis| axis.dilation)).emit())
}

/// `VALID` padding gives every output that any input reaches. Other paddings are cut from that.
fn backward<'g>(image: Expr<'g>, kernel: Expr<'g>, axes: &[Axis]) -> Option<Expr<'g>> {
    let inputs = pick(image.shape()?, &[1, 2]).filter(|sizes| !sizes.contains(&-1))?;
    let outputs = |axes: &[Axis]| -> Vec<i64> {
        axes.iter().zip(&inputs).map(|(axis, &size)| axis.output_size(size)).collect()
    };
    let is_same = axes.iter().zip(&inputs).zip(outputs(axes)).all(|((axis, &input), output)| {
        let window = Window {
            size: axis.size,
            stride: axis.base_dilation,
            dilation: 1,
            padding: Padding::Same,
        };
        window.output_size(output).ok() == Some(input)
            && window.margins(output).map(|it| it.0) == Some(axis.size - 1 - axis.padding.0)
    });
    let full: Vec<Axis> =
        axes.iter().map(|it| Axis { padding: (it.size - 1, it.size - 1), ..*it }).collect();
    let (padding, made) =
        if is_same && full != axes { ("SAME", axes) } else { ("VALID", &full[..]) };
    let shape =
        [vec![image.size(0)], known(&outputs(made)), known(&[kernel.ty().dim(2)?])].concat();
    let output = (image.graph.sizes(&shape).op("tf.Conv2DBackpropInput", &[kernel, image]))
        .attr("padding", padding)
        .attr("strides", for_image(axes, 1, |axis| axis.base_dilation))
        .emit_as(image.ty().with_shape(&crate::site::open(&shape)));
    if made == axes {
        return Some(output);
    }
    let beyond = |it: &Axis| (it.padding.0 - it.size + 1, it.padding.1 - it.size + 1);
    pad_or_crop(output, &for_image(axes, (0, 0), beyond), output.scalar(0.0))
}
