//! Convolutions over one, two or three axes.

use tfmill_ir::{Name, Tensor};
use tfmill_tf::expr::{Expr, Size};

use super::activations::activate;
use crate::Result;
use crate::call::{ANY, Call};
use crate::row::{Row, row};
use crate::words::{Words, channels_last, extent, fixed, of_rank, scaled, sizes};

pub const ROWS: &[Row] = &[
    row!("Conv1D" | "Conv2D" | "Conv3D" => |call| layer(call, plain)),
    // Keras 2 writes options of the plain convolution that these two have no use for.
    row!("DepthwiseConv1D" | "DepthwiseConv2D" => |call| layer(call, depthwise))
        .ignores("groups filters"),
    row!("SeparableConv1D" | "SeparableConv2D" => |call| layer(call, separable)).ignores("groups"),
    row!("Conv1DTranspose" | "Conv2DTranspose" | "Conv3DTranspose" => |call| layer(call, transposed))
        .ignores("groups"),
    row!("LocallyConnected1D" | "LocallyConnected2D" => locally_connected),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Padding {
    Valid,
    Same,
    Causal,
}

/// How a kernel or a pool moves over the spatial axes.
#[derive(Clone)]
pub struct Window {
    pub strides: Vec<i64>,
    pub dilations: Vec<i64>,
    pub padding: Padding,
}

impl Window {
    pub fn of(call: &Call, rank: usize, default_strides: &[i64]) -> Result<Window> {
        let padding = match &*call.text("padding", "valid")?.to_ascii_lowercase() {
            "valid" => Padding::Valid,
            "same" => Padding::Same,
            "causal" if rank == 1 => Padding::Causal,
            _ => return Err(call.unfit("padding")),
        };
        let strides = call.per_axis("strides", rank, default_strides)?;
        Ok(Window { strides, dilations: call.per_axis("dilation_rate", rank, &[1])?, padding })
    }

    /// An entry for each axis of the op's image. One spatial axis counts as the second of two.
    pub fn spelled(numbers: &[i64]) -> Vec<i64> {
        [if numbers.len() == 1 { &[1, 1][..] } else { &[1] }, numbers, &[1]].concat()
    }

    pub fn padding_name(&self) -> &'static str {
        if self.padding == Padding::Same { "SAME" } else { "VALID" }
    }

    fn apply<'g>(&self, name: Name, operands: &[Expr<'g>]) -> tfmill_tf::expr::Draft<'g> {
        (operands[0].graph.op(name, operands))
            .attr("strides", Window::spelled(&self.strides))
            .attr("dilations", Window::spelled(&self.dilations))
            .attr("padding", self.padding_name())
    }

    /// A plain or a depthwise convolution, with the channels last.
    fn slide<'g>(&self, name: Name, x: Expr<'g>, kernel: Expr<'g>) -> Expr<'g> {
        if self.strides.len() > 1 {
            return self.apply(name, &[x, kernel]).emit();
        }
        let reach = (extent(kernel, 0) - 1).saturating_mul(self.dilations[0]);
        let before = if self.padding == Padding::Causal { reach } else { 0 };
        let image = x.pad(&[(0, 0), (before, 0), (0, 0)], 0.0).expand_dims(1);
        self.apply(name, &[image, kernel.expand_dims(0)]).emit().without_axes(&[1])
    }

    /// The kernel has a group's channels, which may be fewer than the input's.
    pub fn convolve<'g>(&self, x: Expr<'g>, kernel: Expr<'g>) -> Expr<'g> {
        if self.strides.len() < 3 {
            return self.slide("tf.Conv2D", x, kernel);
        }
        let groups = extent(x, -1) / extent(kernel, -2).max(1);
        if !(2..=MOST_GROUPS_IN_3D).contains(&groups) {
            return self.slide("tf.Conv3D", x, kernel);
        }
        let pairs = x.split(-1, groups as usize).into_iter().zip(kernel.split(-1, groups as usize));
        let parts: Vec<_> = pairs.map(|(x, kernel)| self.slide("tf.Conv3D", x, kernel)).collect();
        x.graph.concat(&parts, x.graph.int(-1))
    }

    pub fn convolve_depthwise<'g>(&self, x: Expr<'g>, kernel: Expr<'g>) -> Expr<'g> {
        self.slide("tf.DepthwiseConv2dNative", x, kernel)
    }
}

/// Each becomes an op of its own.
const MOST_GROUPS_IN_3D: i64 = 4096;

type Product = for<'g> fn(&Call<'g>, Expr<'g>, &Window, &[i64]) -> Result<Expr<'g>>;

/// What all convolutions share: the layout, the bias and the activation.
fn layer(call: Call, product: Product) -> Result<Expr> {
    let rank = call.spatial_rank();
    let (window, size) = (Window::of(&call, rank, &[1])?, call.per_axis("kernel_size", rank, &[])?);
    let y = channels_last(of_rank(call.input()?, rank + 2)?, call.is_channels_first()?, |x| {
        let y = product(&call, x, &window, &size)?;
        Ok(y.plus(call.weight_if("use_bias", &[extent(y, -1)])?))
    })?;
    activate(&call, y)
}

fn kernel<'g>(call: &Call<'g>, size: &[i64], channels: [i64; 2]) -> Result<Expr<'g>> {
    call.weight(&[size, &channels].concat())
}

fn plain<'g>(call: &Call<'g>, x: Expr<'g>, window: &Window, size: &[i64]) -> Result<Expr<'g>> {
    let groups = call.per_axis("groups", 1, &[1])?[0];
    let depth = x.ty().dim(-1).map_or(ANY, |channels| channels / groups);
    Ok(window.convolve(x, kernel(call, size, [depth, call.count("filters")?])?))
}

fn depthwise<'g>(call: &Call<'g>, x: Expr<'g>, window: &Window, size: &[i64]) -> Result<Expr<'g>> {
    let channels = [extent(x, -1), call.int("depth_multiplier", 1)?];
    Ok(window.convolve_depthwise(x, kernel(call, size, channels)?))
}

fn separable<'g>(call: &Call<'g>, x: Expr<'g>, window: &Window, size: &[i64]) -> Result<Expr<'g>> {
    let (y, ones) = (depthwise(call, x, window, size)?, vec![1; size.len()]);
    let pointwise = kernel(call, &ones, [extent(y, -1), call.count("filters")?])?;
    let step = Window { strides: ones.clone(), dilations: ones, padding: Padding::Valid };
    Ok(step.convolve(y, pointwise))
}

fn transposed<'g>(call: &Call<'g>, x: Expr<'g>, window: &Window, size: &[i64]) -> Result<Expr<'g>> {
    let (filters, extra) = (call.count("filters")?, call.maybe_ints("output_padding")?);
    let (kernel, mut shape) = (kernel(call, size, [filters, extent(x, -1)])?, sizes(x)?);
    for (axis, (&size, &stride)) in size.iter().zip(&window.strides).enumerate() {
        let reach = (size - 1) * window.dilations[axis] + 1;
        let extra = extra.as_ref().and_then(|extra| extra.get(axis).or(extra.first()));
        let last_step = match (window.padding, extra) {
            (Padding::Causal, _) => return Err(call.unfit("padding")),
            (Padding::Valid, None) => reach.max(stride),
            (Padding::Valid, Some(extra)) => reach + extra,
            (Padding::Same, None) => stride,
            (Padding::Same, Some(extra)) => reach % 2 + extra,
        };
        shape[axis + 1] = scaled(shape[axis + 1], stride, last_step - stride);
    }
    shape[size.len() + 1] = Size::Known(filters);
    let back = |name, shape: &[Size<'g>], kernel, x: Expr<'g>| {
        let ty = x.ty().with_shape(&shape.iter().map(|it| it.or_open()).collect::<Vec<_>>());
        window.apply(name, &[x.graph.sizes(shape), kernel, x]).emit_as(ty)
    };
    Ok(match size.len() {
        1 => {
            shape.insert(1, Size::Known(1));
            let (kernel, x) = (kernel.expand_dims(0), x.expand_dims(1));
            back("tf.Conv2DBackpropInput", &shape, kernel, x).without_axes(&[1])
        }
        2 => back("tf.Conv2DBackpropInput", &shape, kernel, x),
        _ => back("tf.Conv3DBackpropInputV2", &shape, kernel, x),
    })
}

/// A convolution with a kernel of its own for each position.
fn locally_connected(call: Call) -> Result<Expr> {
    let (rank, filters) = (call.spatial_rank(), call.count("filters")?);
    let (window, size) = (Window::of(&call, rank, &[1])?, call.per_axis("kernel_size", rank, &[])?);
    if call.int("implementation", 1)? != 1 || window.padding != Padding::Valid {
        return Err(call.unfit("implementation"));
    }
    if call.is_channels_first()? {
        return Err(call.unfit("data_format"));
    }
    let x = of_rank(call.input()?, rank + 2)?;
    let lengths = (1..=rank as i64).map(|axis| fixed(x, axis)).collect::<Result<Vec<_>>>()?;
    let steps = |axis: usize| (lengths[axis] - size[axis]).max(0) / window.strides[axis] + 1;
    let places: Vec<_> = (0..rank).map(steps).collect();
    let depth = size.iter().fold(fixed(x, -1)?, |depth, &size| depth.saturating_mul(size));
    let kernel = call.weight(&[places.iter().product(), depth, filters])?;
    // Gathering leaves the axes as: batch, and then place and offset for each spatial axis.
    let patches = (0..rank).rev().fold(x, |x, axis| {
        let (count, size, stride) = (places[axis], size[axis], window.strides[axis]);
        let indices = (0..count * size).map(|at| (at / size * stride + at % size) as i32);
        let indices = Tensor::from_vec(&[count as usize, size as usize], indices.collect());
        x.gather(x.graph.constant(indices), axis as i64 + 1)
    });
    let patches = if rank == 2 { patches.transpose(&[0, 1, 3, 2, 4, 5]) } else { patches };
    let y = patches.reshape(&[-1, extent(kernel, 0), depth]).contract("bpk,pkf->bpf", kernel);
    let shape = [&places[..], &[filters]].concat();
    let y = y.reshape(&[&[-1], &shape[..]].concat());
    activate(&call, y.plus(call.weight_if("use_bias", &shape)?))
}
