//! Convolutions, pools and matrix products.

use crate::node::{Floats, Node, fits};
use crate::real::snap_runs;
use std::borrow::Cow;
use std::rc::Rc;
use tfmill_ir::{Tensor, require};
use tfmill_kernels::shape;
use tfmill_kernels::window::Window;
use tfmill_nn::{Axis, Bounds, Filter, Finish, Fold, Function, Taps};
use tfmill_tf::image::{self, Layout};

/// An operand with its channels last, and a window's way over it.
struct Images {
    elements: Floats,
    channels: usize,
    channels_first: bool,
    taps: Rc<Taps>,
    /// The result's shape, without its channels.
    shape: Vec<usize>,
}

impl Images {
    /// `target` is the shape of the result if the window slides over that.
    fn new(n: &Node, operand: usize, kernel: &[usize], target: Option<&[i64]>) -> Option<Images> {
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
            elements: Floats::of(&x)?,
            channels: x.shape()[rank - 1],
            channels_first: layout.channels_first,
            taps: n.taps(x.shape()[0], &axes),
            shape: [x.shape()[0]].into_iter().chain(axes.iter().map(|axis| axis.output)).collect(),
        })
    }

    fn input(&self, n: &Node) -> Cow<'_, [f32]> {
        as_seen(n, &self.elements, self.elements.len() / self.shape[0].max(1))
    }

    fn result(&self, channels: usize, compute: impl FnOnce() -> Vec<f32>) -> Option<Tensor> {
        let shape = [&self.shape[..], &[channels]].concat();
        let (result, last) =
            (fits(&shape).then(|| Tensor::from_vec(&shape, compute()))?, shape.len() - 1);
        match self.channels_first {
            true => {
                result.transpose(&[0, last].into_iter().chain(1..last).collect::<Vec<_>>()).ok()
            }
            false => Some(result),
        }
    }

    /// `weights` has the output channels first, or else last.
    fn convolve(
        &self,
        n: &Node,
        weights: &Tensor,
        outputs_first: bool,
        bias: usize,
    ) -> Option<Tensor> {
        let (outputs, depth) = match (outputs_first, weights.shape()) {
            (true, &[outputs, .., depth]) | (false, &[.., depth, outputs]) => (outputs, depth),
            _ => return None,
        };
        let groups = self.channels.checked_div(depth).filter(|&groups| groups > 0)?;
        require!(groups * depth == self.channels && outputs % groups == 0);
        let pack = || Some(Filter::new(&Floats::of(weights)?, outputs, groups, outputs_first));
        let filter = n.filter(1, pack).filter(|filter| filter.groups() == groups)?;
        let finish = Finish { bias: &n.bias(bias, outputs)?, bounds: n.bounds()? };
        self.result(outputs, || tfmill_nn::convolve(&self.input(n), &self.taps, &filter, finish))
    }
}

/// An input as the runtime's kernel multiplies with it.
fn as_seen<'a>(n: &Node, input: &'a [f32], run: usize) -> Cow<'a, [f32]> {
    if n.is_hybrid { snap_runs(input, run).into() } else { input.into() }
}

pub fn convolution(n: &Node) -> Option<Tensor> {
    let (weights, outputs_first) = (n.constant(1)?, n.name() == "tfl.conv_2d");
    let kernel =
        weights.shape().get(usize::from(outputs_first)..)?.get(..weights.rank().checked_sub(2)?)?;
    Images::new(n, 0, kernel, None)?.convolve(n, &weights, outputs_first, 2)
}

pub fn transposed(n: &Node) -> Option<Tensor> {
    let mut weights = n.constant(1)?;
    let spatial = weights.rank().checked_sub(2)?;
    if n.name() != "tfl.transpose_conv" {
        let order: Vec<_> = [spatial].into_iter().chain(0..spatial).chain([spatial + 1]).collect();
        weights = weights.transpose(&order).ok()?;
    }
    let target = n.ints(0).filter(|target| target.len() == weights.rank())?;
    let images = Images::new(n, 2, &weights.shape()[1..=spatial], Some(&target))?;
    require!(weights.shape().last() == Some(&images.channels));
    images.convolve(n, &weights, true, 3)
}

pub fn depthwise(n: &Node) -> Option<Tensor> {
    let (filter, weights) = n.floats(1)?;
    let (kernel, outputs) = match (n.is_tf(), weights.shape()) {
        (true, &[height, width, depth, multiplier]) => ([height, width], depth * multiplier),
        (false, &[1, height, width, outputs]) => ([height, width], outputs),
        _ => return None,
    };
    let images = Images::new(n, 0, &kernel, None)?;
    let (multiplier, mut input) = (outputs.checked_div(images.channels)?, images.input(n));
    require!(multiplier * images.channels == outputs && fits(&[input.len(), multiplier]));
    if multiplier != 1 {
        input = input.iter().flat_map(|&x| std::iter::repeat_n(x, multiplier)).collect();
    }
    let finish = Finish { bias: &n.bias(2, outputs)?, bounds: n.bounds()? };
    images.result(outputs, || tfmill_nn::depthwise(&input, &images.taps, &filter, finish))
}

pub fn pool(n: &Node, how: Fold) -> Option<Tensor> {
    let kernel = match n.get::<Vec<usize>>("ksize") {
        Some(sizes) => {
            let kernel = sizes[Layout::of(n.ir, n.op, sizes.len())?.spatial_axes()].to_vec();
            (sizes.iter().filter(|&&size| size != 1).eq(kernel.iter().filter(|&&size| size != 1)))
                .then_some(kernel)?
        }
        None => vec![n.get("filter_height")?, n.get("filter_width")?],
    };
    let (images, clamp) = (Images::new(n, 0, &kernel, None)?, Function::Clamp(n.bounds()?));
    images.result(images.channels, || {
        tfmill_nn::map(
            clamp,
            &tfmill_nn::pool(how, &images.elements, &images.taps, images.channels),
        )
    })
}

pub fn dense(n: &Node) -> Option<Tensor> {
    let ((input, _), weights) = (n.floats(0)?, n.constant(1)?);
    let &[outputs, depth] = weights.shape() else { return None };
    let (rows, shape) = (input.len().checked_div(depth)?, n.infer()?.first()?.static_shape()?);
    require!(
        fits(&shape) && rows * depth == input.len() && rows * outputs == shape.iter().product()
    );
    require!(n.get("weights_format") == Some(tfmill_tfl::WeightsFormat::Default));
    let filter = n.filter(1, || Some(Filter::new(&Floats::of(&weights)?, outputs, 1, true)))?;
    let finish = Finish { bias: &n.bias(2, outputs)?, bounds: n.bounds()? };
    let product =
        tfmill_nn::convolve(&as_seen(n, &input, depth), &Taps::new(rows, &[]), &filter, finish);
    Some(Tensor::from_vec(&shape, product))
}

pub fn matmul(n: &Node) -> Option<Tensor> {
    let (mut a, b) = (n.constant(0)?, n.constant(1)?);
    let flip_a = n.flag("adj_x") || n.flag("transpose_a");
    let flip_b = n.flag("adj_y") || n.flag("transpose_b");
    let shape = shape::sizes(&shape::matmul(&a.dims(), &b.dims(), flip_a, flip_b).ok()?).ok()?;
    let (batch, &[rows, columns]) = shape.split_last_chunk()?;
    if flip_a {
        let mut order: Vec<_> = (0..a.rank()).collect();
        order.swap(a.rank() - 2, a.rank() - 1);
        a = a.transpose(&order).ok()?;
    }
    let depth = *a.shape().last()?;
    require!(fits(&shape) && !a.is_empty() && !b.is_empty());
    let spread = |x: &Tensor| {
        Floats::of(&x.broadcast_to(&[batch, &x.shape()[x.rank() - 2..]].concat()).ok()?)
    };
    let (left, zeros) = (spread(&a)?, vec![0.0; columns]);
    let (left, finish) = (as_seen(n, &left, depth), Finish { bias: &zeros, bounds: Bounds::NONE });
    let multiply = |left: &[f32], filter: &Filter| {
        tfmill_nn::convolve(left, &Taps::new(left.len() / depth, &[]), filter, finish)
    };
    let product = if b.len() == depth * columns {
        multiply(&left, &*n.filter(1, || Some(Filter::new(&Floats::of(&b)?, columns, 1, flip_b)))?)
    } else {
        let right = spread(&b)?;
        let pairs = left.chunks(rows * depth).zip(right.chunks(depth * columns));
        let products =
            pairs.map(|(left, right)| multiply(left, &Filter::new(right, columns, 1, flip_b)));
        products.collect::<Vec<_>>().concat()
    };
    Some(Tensor::from_vec(&shape, product))
}
