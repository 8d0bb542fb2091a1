//! Convolutions, and their gradients.

use tfmill_hlo::attrs::padding;
use tfmill_hlo::dimensions::Convolution;
use tfmill_hlo::window::Axis;
use tfmill_hlo_passes::build::{DIALECT, HloExpr, list, result_shape};
use tfmill_ir::require;
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::image::{Layout, windows};

pub const RULES: &[Rule] = lowerings![
    "tf.Conv" | "tf.Conv2D" | "tf.Conv3D" | "tf.DepthwiseConv2dNative" => forward,
    "tf.Conv2DBackpropInput" | "tf.Conv3DBackpropInputV2" | "tf.DepthwiseConv2dNativeBackpropInput" => backward,
    "tf.Conv2DBackpropFilter" | "tf.Conv3DBackpropFilterV2" => kernel_gradient,
];

/// The op's window, which has these sizes, along each axis of an image of this shape.
pub fn window_axes(site: Site, sizes: &[i64], image: &[i64]) -> Option<Vec<Axis>> {
    let windows = windows(&site.graph.ir(), site.op, sizes).filter(|it| it.len() == image.len())?;
    let axis = |(window, &input): (tfmill_kernels::window::Window, &i64)| {
        let padding = if window.size == 1 && window.stride == 1 && input < 0 {
            (0, 0)
        } else {
            window.margins(input)?
        };
        Some(Axis {
            size: window.size,
            stride: window.stride,
            dilation: window.dilation,
            base_dilation: 1,
            padding,
        })
    };
    windows.into_iter().zip(image).map(axis).collect()
}

/// The op's layout, and its windows along the spatial axes of `image`.
fn geometry(site: Site, image: &[i64], kernel: &[i64]) -> Option<(Convolution, Vec<Axis>)> {
    require!(image.len() == kernel.len());
    let layout = Layout::of(&site.graph.ir(), site.op, image.len())?;
    let mut sizes = vec![1; image.len()];
    sizes[layout.spatial_axes()].copy_from_slice(&kernel[..kernel.len() - 2]);
    let axes = window_axes(site, &sizes, image)?[layout.spatial_axes()].to_vec();
    let order = [0].into_iter().chain(layout.spatial_axes()).chain([layout.channel_axis()]);
    let order: Vec<i64> = order.map(|axis| axis as i64).collect();
    Some((
        Convolution {
            input: order.clone(),
            kernel: (0..image.len() as i64).collect(),
            output: order,
        },
        axes,
    ))
}

pub fn convolve<'g>(
    x: Expr<'g>,
    kernel: Expr,
    layout: &Convolution,
    axes: &[Axis],
    groups: i64,
) -> Expr<'g> {
    let field = |read: fn(&Axis) -> i64| list(&axes.iter().map(read).collect::<Vec<_>>());
    (x.hlo("convolution", &[kernel]))
        .attr(Convolution::ATTR, layout.attr(DIALECT))
        .attr("window_strides", field(|axis| axis.stride))
        .attr("padding", padding(&axes.iter().map(|axis| axis.padding).collect::<Vec<_>>()))
        .attr("lhs_dilation", field(|axis| axis.base_dilation))
        .attr("rhs_dilation", field(|axis| axis.dilation))
        .attr("feature_group_count", groups)
        .attr("batch_group_count", 1i64)
        .emit()
}

/// The kernel with the inputs of one group, and the outputs of all.
fn grouped<'g>(site: Site, kernel: Expr<'g>) -> Option<Expr<'g>> {
    match *kernel.static_shape()? {
        [height, width, inputs, multiplier] if site.name().contains("Depthwise") => {
            Some(kernel.shaped(&[height, width, 1, shape::mul(inputs, multiplier)]))
        }
        _ => Some(kernel),
    }
}

fn group_count(image: &[i64], layout: &Convolution, kernel: Expr) -> Option<i64> {
    shape::div(image[*layout.input.last()? as usize], kernel.ty().dim(-2)?)
        .ok()
        .filter(|&it| it > 0)
}

fn forward(site: Site) -> Option<Expr> {
    let [x, kernel] = site.inputs()?;
    let (layout, axes) = geometry(site, x.shape()?, kernel.static_shape()?)?;
    let kernel = grouped(site, kernel)?;
    Some(convolve(x, kernel, &layout, &axes, group_count(x.shape()?, &layout, kernel)?))
}

/// Convolves the spread gradient with the kernel, turned around and with its two roles swapped.
fn backward(site: Site) -> Option<Expr> {
    let ([_, kernel, gradient], image) = (site.inputs()?, result_shape(site)?);
    let (mut layout, axes) = geometry(site, image, kernel.static_shape()?)?;
    let (mut kernel, count) = (grouped(site, kernel)?, axes.len());
    let groups = group_count(image, &layout, kernel)?;
    if groups > 1 {
        let (space, &[inputs, outputs]) = kernel.shape()?.split_last_chunk()?;
        let (each, n) = (shape::div(outputs, groups).ok()?, count as i64);
        let order = [(0..n).collect(), vec![n + 1, n, n + 2]].concat();
        kernel = kernel.shaped(&[space, &[inputs, groups, each]].concat()).permuted(&order);
        kernel = kernel.shaped(&[space, &[groups * inputs, each]].concat());
    }
    layout.kernel.swap(count, count + 1);
    let turned = |(axis, &index): (&Axis, &i64)| {
        let spread = shape::add(shape::mul(gradient.ty().dim(index)? - 1, axis.stride), 1);
        let low = shape::mul(axis.size - 1, axis.dilation) - axis.padding.0;
        let padding = (low, image[index as usize] + axis.padding.0 - spread);
        Some(Axis { stride: 1, base_dilation: axis.stride, padding, ..*axis })
    };
    let turned: Vec<Axis> =
        axes.iter().zip(&layout.input[1..]).map(turned).collect::<Option<_>>()?;
    let kernel = kernel.reversed(&(0..count as i64).collect::<Vec<_>>());
    Some(convolve(gradient, kernel, &layout, &turned, groups))
}

/// Convolves the image with the gradient, summing over the batch as if it were the features.
fn kernel_gradient(site: Site) -> Option<Expr> {
    let ([x, _, gradient], kernel) = (site.inputs()?, result_shape(site)?);
    let (Convolution { input: order, .. }, axes) = geometry(site, x.static_shape()?, kernel)?;
    let (count, &batch, &feature) = (axes.len(), order.first()?, order.last()?);
    require!(x.ty().dim(feature)? == kernel[count]);
    let space = &order[1..=count];
    let layout = Convolution {
        input: [&[feature], space, &[batch]].concat(),
        kernel: [space, &[batch, feature]].concat(),
        output: [vec![count as i64], (0..count as i64).collect(), vec![count as i64 + 1]].concat(),
    };
    let swapped = |(axis, &index): (&Axis, &i64)| {
        let last = shape::mul(gradient.ty().dim(index)? - 1, axis.stride);
        let high = shape::add(last, axis.extent()) - x.ty().dim(index)? - axis.padding.0;
        let padding = (axis.padding.0, high);
        Some(Axis { stride: axis.dilation, dilation: axis.stride, padding, ..*axis })
    };
    let axes: Vec<Axis> = axes.iter().zip(space).map(swapped).collect::<Option<_>>()?;
    Some(convolve(x, gradient, &layout, &axes, 1))
}
