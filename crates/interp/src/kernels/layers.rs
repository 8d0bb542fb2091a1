//! Convolutions, pools and matrix products.

use crate::node::{Dense, Node, fits};
use bytemuck::Pod;
use rayon::prelude::*;
use std::borrow::Cow;
use std::sync::Arc;
use tfmill_ir::{Tensor, require};
use tfmill_kernels::shape;
use tfmill_kernels::window::Window;
use tfmill_tensor::{Element, Matrix, Span};
use tfmill_tf::image::{self, Layout};
use tfmill_tfl::{Layer, LayerKind};
use tfmill_vector_kernels::{Axis, Bounds, Filter, Finish, Fold, Function, Taps};

/// Fewer multiply-adds are not worth handing to another thread.
const FEWEST_PRODUCTS: usize = 1 << 15;

/// An operand with its channels last, and a window's way over it.
pub struct Images<T> {
    pub elements: Dense<T>,
    pub channels: usize,
    channels_first: bool,
    pub taps: Arc<Taps>,
    /// The result's shape, without its channels.
    shape: Vec<usize>,
}

impl<T: Element + Pod> Images<T> {
    /// `target` is the shape of the result if the window slides over that.
    pub fn new(n: &Node, operand: usize, kernel: &[usize], target: Option<&[i64]>) -> Option<Self> {
        let mut x = n.constant(operand).filter(|x| x.rank() == kernel.len() + 2)?;
        let (rank, layout) = (x.rank(), Layout::of(n.ir, n.op, x.rank())?);
        let kernel: Vec<i64> = kernel.iter().map(|&size| size as i64).collect();
        let windows: Vec<Window> = if n.is_tf() {
            let mut sizes = vec![1; rank];
            sizes[layout.spatial_axes()].copy_from_slice(&kernel);
            image::windows(n.ir, n.op, &sizes)?.drain(layout.spatial_axes()).collect()
        } else {
            tfmill_tfl::windows(n, &kernel)?
        };
        let axis = |(at, window): (usize, Window)| {
            let input = x.shape()[at];
            let slid_over = target.map_or(Some(input as i64), |target| target.get(at).copied())?;
            let positions = window.output_size(slid_over).ok()?;
            Some(Axis {
                input,
                output: target.map_or(positions, |_| slid_over).try_into().ok()?,
                taps: window.size.try_into().ok()?,
                stride: window.stride as usize,
                dilation: window.dilation as usize,
                before: window.margins(slid_over)?.0 as usize,
                transposed: target.is_some(),
            })
        };
        let axes: Vec<Axis> =
            layout.spatial_axes().zip(windows).map(axis).collect::<Option<_>>()?;
        require!(fits(&axes.iter().flat_map(|axis| [axis.output, axis.taps]).collect::<Vec<_>>()));
        if layout.channels_first {
            x = x.transpose(&[0].into_iter().chain(2..rank).chain([1]).collect::<Vec<_>>()).ok()?;
        }
        Some(Images {
            elements: Dense::of(&x)?,
            channels: x.shape()[rank - 1],
            channels_first: layout.channels_first,
            taps: n.taps(x.shape()[0], &axes),
            shape: [x.shape()[0]].into_iter().chain(axes.iter().map(|axis| axis.output)).collect(),
        })
    }

    /// The groups that the channels fall into, for weights with these sizes.
    pub fn groups(&self, depth: usize, outputs: usize) -> Option<usize> {
        let groups = self.channels.checked_div(depth).filter(|&groups| groups > 0)?;
        (groups * depth == self.channels && outputs.is_multiple_of(groups)).then_some(groups)
    }

    /// Repeats each channel of the elements, until there are `outputs`.
    pub fn repeated<'a>(&self, input: Cow<'a, [T]>, outputs: usize) -> Option<Cow<'a, [T]>> {
        let multiplier = outputs.checked_div(self.channels)?;
        require!(multiplier * self.channels == outputs && fits(&[input.len(), multiplier]));
        Some(match multiplier {
            1 => input,
            _ => input.iter().flat_map(|&x| std::iter::repeat_n(x, multiplier)).collect(),
        })
    }

    pub fn result(
        &self,
        channels: usize,
        compute: impl FnOnce() -> Option<Vec<T>>,
    ) -> Option<Tensor> {
        let shape = [&self.shape[..], &[channels]].concat();
        require!(fits(&shape));
        let (result, last) = (Tensor::from_vec(&shape, compute()?), shape.len() - 1);
        match self.channels_first {
            true => {
                result.transpose(&[0, last].into_iter().chain(1..last).collect::<Vec<_>>()).ok()
            }
            false => Some(result),
        }
    }
}

impl Images<f32> {
    fn input(&self, n: &Node) -> Cow<'_, [f32]> {
        as_seen(n, &self.elements, self.elements.len() / self.shape[0].max(1))
    }

    /// `weights` has the output channels first, or else last.
    fn convolve(&self, n: &Node, weights: &Tensor, layer: Layer) -> Option<Tensor> {
        let outputs_first = layer.axis == 0;
        let (outputs, depth) = match (outputs_first, weights.shape()) {
            (true, &[outputs, .., depth]) | (false, &[.., depth, outputs]) => (outputs, depth),
            _ => return None,
        };
        let groups = self.groups(depth, outputs)?;
        let pack = || Filter::new(&matrix(weights, outputs_first)?, groups);
        let filter = n.filter(layer.weights, pack).filter(|filter| filter.groups() == groups)?;
        let finish = Finish { bias: &n.bias(layer.bias, outputs)?, bounds: n.bounds()? };
        self.result(outputs, || {
            Some(tfmill_vector_kernels::convolve(&self.input(n), &self.taps, &filter, finish))
        })
    }
}

pub fn matrix(weights: &Tensor, outputs_first: bool) -> Option<Matrix> {
    fits(weights.shape()).then(|| Matrix::new(weights, outputs_first))?
}

/// An input as the runtime's kernel multiplies with it.
fn as_seen<'a>(n: &Node, input: &'a [f32], run: usize) -> Cow<'a, [f32]> {
    let rounded = |&shifts: &bool| tfmill_vector_kernels::round_to_bytes(input, run, shifts).into();
    n.quantized.hybrids.get(&n.op).map_or(input.into(), rounded)
}

/// TensorFlow's convolutions have their operands where LiteRT's do, but for the bias.
pub fn of(n: &Node) -> Option<Layer> {
    Layer::of(n.ir, n.op).or_else(|| match n.name() {
        "tf.Conv2D" => Some(Layer::convolution(3)),
        "tf.Conv3D" => Some(Layer::convolution(4)),
        "tf.DepthwiseConv2dNative" => Some(Layer::DEPTHWISE),
        "tf.Conv2DBackpropInput" => Some(Layer::transposed(2)),
        "tf.Conv3DBackpropInputV2" => Some(Layer::transposed(3)),
        _ => None,
    })
}

pub fn run(n: &Node, layer: Layer) -> Option<Tensor> {
    match layer.kind {
        LayerKind::Dense => dense(n, layer),
        LayerKind::Convolution => convolution(n, layer),
        LayerKind::Depthwise => depthwise(n, layer),
        LayerKind::Transposed => transposed(n, layer),
    }
}

fn convolution(n: &Node, layer: Layer) -> Option<Tensor> {
    let (weights, outputs_first) = (n.constant(layer.weights)?, layer.axis == 0);
    let kernel =
        weights.shape().get(usize::from(outputs_first)..)?.get(..weights.rank().checked_sub(2)?)?;
    Images::new(n, layer.input, kernel, None)?.convolve(n, &weights, layer)
}

fn transposed(n: &Node, layer: Layer) -> Option<Tensor> {
    let mut weights = n.constant(layer.weights)?;
    let spatial = weights.rank().checked_sub(2)?;
    if layer.axis != 0 {
        let order: Vec<_> = [spatial].into_iter().chain(0..spatial).chain([spatial + 1]).collect();
        weights = weights.transpose(&order).ok()?;
    }
    let target = n.ints(0).filter(|target| target.len() == weights.rank())?;
    let images = Images::new(n, layer.input, &weights.shape()[1..=spatial], Some(&target))?;
    require!(weights.shape().last() == Some(&images.channels));
    images.convolve(n, &weights, Layer { axis: 0, ..layer })
}

fn depthwise(n: &Node, layer: Layer) -> Option<Tensor> {
    let (filter, weights) = n.floats(layer.weights)?;
    let (kernel, outputs) = match (n.is_tf(), weights.shape()) {
        (true, &[height, width, depth, multiplier]) => ([height, width], depth * multiplier),
        (false, &[1, height, width, outputs]) => ([height, width], outputs),
        _ => return None,
    };
    let images = Images::new(n, layer.input, &kernel, None)?;
    let input = images.repeated(images.input(n), outputs)?;
    let finish = Finish { bias: &n.bias(layer.bias, outputs)?, bounds: n.bounds()? };
    images.result(outputs, || {
        Some(tfmill_vector_kernels::depthwise(&input, &images.taps, &filter, finish))
    })
}

pub fn pool_window(n: &Node) -> Option<Vec<usize>> {
    let Some(sizes) = n.get::<Vec<usize>>("ksize") else {
        return Some(vec![n.get("filter_height")?, n.get("filter_width")?]);
    };
    let kernel = sizes[Layout::of(n.ir, n.op, sizes.len())?.spatial_axes()].to_vec();
    (sizes.iter().filter(|&&size| size != 1).eq(kernel.iter().filter(|&&size| size != 1)))
        .then_some(kernel)
}

pub fn pool(n: &Node, how: Fold) -> Option<Tensor> {
    let (images, clamp) =
        (Images::new(n, 0, &pool_window(n)?, None)?, Function::Clamp(n.bounds()?));
    images.result(images.channels, || {
        let pooled =
            tfmill_vector_kernels::pool(how, &images.elements, &images.taps, images.channels);
        Some(tfmill_vector_kernels::map(clamp, &pooled))
    })
}

/// For so many input elements: the rows, the outputs of each, and the shape of the result.
pub fn dense_sizes(
    n: &Node,
    inputs: usize,
    weights: &[usize],
) -> Option<(usize, usize, Vec<usize>)> {
    let &[outputs, depth] = weights else { return None };
    let (rows, shape) = (inputs.checked_div(depth)?, n.infer()?.first()?.static_shape()?);
    require!(fits(&shape) && rows * depth == inputs && rows * outputs == shape.iter().product());
    require!(n.get("weights_format") == Some(tfmill_tfl::WeightsFormat::Default));
    Some((rows, outputs, shape))
}

fn dense(n: &Node, layer: Layer) -> Option<Tensor> {
    let ((input, _), weights) = (n.floats(layer.input)?, n.constant(layer.weights)?);
    let (rows, outputs, shape) = dense_sizes(n, input.len(), weights.shape())?;
    let filter = n.filter(layer.weights, || Filter::new(&matrix(&weights, true)?, 1))?;
    let finish = Finish { bias: &n.bias(layer.bias, outputs)?, bounds: n.bounds()? };
    let input = as_seen(n, &input, weights.shape()[1]);
    Some(Tensor::from_vec(
        &shape,
        tfmill_vector_kernels::convolve(&input, &Taps::new(rows, &[]), &filter, finish),
    ))
}

/// The operands of a batch of matrix products.
pub struct Matrices<T> {
    /// The rows of every matrix in the batch.
    pub left: Dense<T>,
    right: Tensor,
    pub depth: usize,
    pub columns: usize,
    /// Whether the right ones have a row for each column of the result.
    is_flipped: bool,
    pub shape: Vec<usize>,
}

impl<T: Element + Pod + Send + Sync> Matrices<T> {
    pub fn new(n: &Node) -> Option<Self> {
        let (mut a, b) = (n.constant(0)?, n.constant(1)?);
        let flip_a = n.flag("adj_x") || n.flag("transpose_a");
        let flip_b = n.flag("adj_y") || n.flag("transpose_b");
        let shape =
            shape::sizes(&shape::matmul(&a.dims(), &b.dims(), flip_a, flip_b).ok()?).ok()?;
        if flip_a {
            let mut order: Vec<_> = (0..a.rank()).collect();
            order.swap(a.rank() - 2, a.rank() - 1);
            a = a.transpose(&order).ok()?;
        }
        require!(fits(&shape) && !a.is_empty() && !b.is_empty());
        let (depth, columns, left) =
            (*a.shape().last()?, *shape.last()?, Dense::of(&spread(&a, &shape)?)?);
        Some(Matrices { left, right: b, depth, columns, is_flipped: flip_b, shape })
    }

    /// `left` is what the kernel makes of the left matrices.
    pub fn pair_by_pair(
        &self,
        left: &[T],
        multiply: impl Fn(&[T], &Matrix) -> Option<Vec<T>> + Sync,
    ) -> Option<Tensor> {
        let (rows, size) = (self.shape[self.shape.len() - 2], self.depth * self.columns);
        let right = spread(&self.right, &self.shape)?.evaluated();
        let right = right.reshape(&[right.len()]).ok()?;
        let product = |(at, left)| {
            multiply(left, &self.matrix(&right.slice_axis(0, Span::new(at * size, size)).ok()?)?)
        };
        let pairs = left.par_chunks(rows * self.depth).enumerate();
        let products = pairs.with_min_len(FEWEST_PRODUCTS.div_ceil(rows * size)).map(product);
        Some(Tensor::from_vec(&self.shape, products.collect::<Option<Vec<_>>>()?.concat()))
    }

    /// Of the elements of one right matrix.
    pub fn matrix(&self, right: &Tensor) -> Option<Matrix> {
        let mut shape = [self.depth, self.columns];
        shape.rotate_left(usize::from(self.is_flipped));
        matrix(&right.reshape(&shape).ok()?, self.is_flipped)
    }
}

/// Repeats matrices over the batch of a result.
fn spread(x: &Tensor, result: &[usize]) -> Option<Tensor> {
    let shape = [&result[..result.len() - 2], &x.shape()[x.rank() - 2..]].concat();
    x.broadcast_to(&shape).ok().filter(|_| fits(&shape))
}

pub fn matmul(n: &Node) -> Option<Tensor> {
    let matrices = Matrices::new(n)?;
    let Matrices { ref right, depth, columns, .. } = matrices;
    let (left, zeros) = (as_seen(n, &matrices.left, depth), vec![0.0; columns]);
    let finish = Finish { bias: &zeros, bounds: Bounds::NONE };
    let multiply = |left: &[f32], filter: &Filter| {
        tfmill_vector_kernels::convolve(left, &Taps::new(left.len() / depth, &[]), filter, finish)
    };
    if right.len() != depth * columns {
        return matrices
            .pair_by_pair(&left, |left, right| Some(multiply(left, &Filter::new(right, 1)?)));
    }
    let filter = n.filter(1, || Filter::new(&matrices.matrix(right)?, 1))?;
    Some(Tensor::from_vec(&matrices.shape, multiply(&left, &filter)))
}
