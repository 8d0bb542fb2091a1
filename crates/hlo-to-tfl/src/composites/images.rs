//! Pooling and resizing. PyTorch has the channels first, and the builtins have them last.

use super::Composite;
use crate::window;
use tfmill_hlo::attrs::as_ints;
use tfmill_hlo::dimensions::pick;
use tfmill_hlo::window::Axis;
use tfmill_ir::{Builder, Op, Tensor, Type, Value, require};
use tfmill_rewrite::Rewriter;
use tfmill_tfl::{self as tfl, Activation, Padding, build};

/// Keeps the arithmetic on sizes from overflowing, and a table of factors small.
const LONGEST_SIDE: i64 = 1 << 14;

/// An operand and a result that differ only in their height and width.
struct Image {
    input: Value,
    is_planar: bool,
    from: [i64; 2],
    to: [i64; 2],
    /// That of the result, with the channels last.
    ty: Type,
}

impl Image {
    fn of(b: &Builder, it: &Composite<1>, is_planar: bool) -> Option<Image> {
        let [input] = it.inputs;
        let order = if is_planar { [0, 2, 3, 1] } else { [0, 1, 2, 3] };
        let sizes = |ty: Type| {
            require!(ty.element() == Type::F32 && ty.rank()? == 4);
            pick(ty.shape()?, &order)
        };
        let (from, to) = (sizes(b.ty(input))?, sizes(it.ty)?);
        require!((from[0], from[3]) == (to[0], to[3]));
        require!(from[1..3].iter().chain(&to[1..3]).all(|side| (1..=LONGEST_SIDE).contains(side)));
        let ty = it.ty.with_shape(&to);
        Some(Image { input, is_planar, from: [from[1], from[2]], to: [to[1], to[2]], ty })
    }

    /// Applies `work` to the operand with its channels last.
    fn map(
        &self,
        b: &mut Builder,
        work: impl FnOnce(&mut Builder, Value) -> Option<Value>,
    ) -> Option<Value> {
        if !self.is_planar {
            return work(b, self.input);
        }
        let input = build::transpose(b, self.input, &[0, 2, 3, 1])?;
        let output = work(b, input)?;
        build::transpose(b, output, &[0, 3, 1, 2])
    }

    /// Only then do PyTorch, JAX and LiteRT all sample at the same places. JAX also smooths what it
    /// shrinks, and PyTorch may go by a factor that the sizes do not tell.
    fn is_magnified(&self) -> bool {
        self.to.iter().zip(self.from).all(|(to, from)| to % from == 0)
    }
}

/// An attribute with one number for both sides, or one for each.
fn pair(it: &Composite<1>, name: &str) -> Option<[i64; 2]> {
    let attr = it.attrs.get(name)?;
    let pair = match as_ints(attr).or_else(|| Some(vec![attr.get()?]))?[..] {
        [both] => [both; 2],
        [height, width] => [height, width],
        _ => return None,
    };
    pair.iter().all(|amount| (0..=LONGEST_SIDE).contains(amount)).then_some(pair)
}

pub(super) fn named_average_pool(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let known =
        ["ceil_mode", "count_include_pad", "divisor_override", "kernel_size", "padding", "stride"];
    let it = Composite::of(rw, op, &["aten.avg_pool2d.default"], &known)?;
    require!(it.get_or("divisor_override", String::from("py_None"))? == "py_None");
    let image = Image::of(rw, &it, true)?;
    let [sizes, strides, margins] =
        ["kernel_size", "stride", "padding"].map(|name| pair(&it, name));
    let (sizes, strides, margins) = (sizes?, strides?, margins?);
    require!(!sizes.contains(&0) && !strides.contains(&0));
    let stated = [0, 1].map(|side| Axis {
        size: sizes[side],
        stride: strides[side],
        padding: (margins[side], margins[side]),
        ..Axis::TRIVIAL
    });
    let rounds_up = it.get_or("ceil_mode", false)?;
    require!(
        (0..2).all(|side| windows(stated[side], image.from[side], rounds_up) == image.to[side])
    );
    // How far the last window hangs over the input.
    let reach = |side: usize| (image.to[side] - 1) * strides[side] + sizes[side] - margins[side];
    let overhang = [0, 1].map(|side| (reach(side) - image.from[side]).max(0));
    let ending = |ends: [i64; 2]| {
        [0, 1].map(|side| Axis { padding: (margins[side], ends[side]), ..stated[side] })
    };
    let pool = |b: &mut Builder, input, padding| {
        let [stride_h, stride_w, filter_height, filter_width] =
            [strides[0], strides[1], sizes[0], sizes[1]].map(|it| it as i32);
        let fused_activation_function = Activation::None;
        let pool = tfl::AveragePool2d {
            input,
            padding,
            stride_h,
            stride_w,
            filter_height,
            filter_width,
            fused_activation_function,
        };
        b.emit_as(image.ty, pool)
    };
    if !it.get_or("count_include_pad", true)? {
        let padding = window::keyword(&ending(overhang), &image.from)?;
        return image.map(rw, |b, input| Some(pool(b, input, padding)));
    }
    let axes = ending([0, 1].map(|side| overhang[side].max(margins[side])));
    image.map(rw, |b, input| {
        let input = window::padded(b, input, &axes, |b, amounts| b.constant_in("tfl", amounts))?;
        let lhs = pool(b, input, Padding::Valid);
        if axes == stated {
            return Some(lhs);
        }
        let rhs = b.constant_in("tfl", corrections(&axes, image.to));
        Some(
            b.emit_as(image.ty, tfl::Mul { lhs, rhs, fused_activation_function: Activation::None }),
        )
    })
}

/// How many windows PyTorch fits. One that would start beyond the input does not count.
fn windows(axis: Axis, input: i64, rounds_up: bool) -> i64 {
    let (whole, margin) = (axis.output_size(input), axis.padding.0);
    let has_rest = (input + 2 * margin - axis.size) % axis.stride != 0;
    whole + i64::from(rounds_up && has_rest && whole * axis.stride < input + margin)
}

/// PyTorch counts the stated padding, but not the zeros that complete a last window beyond it.
fn corrections(axes: &[Axis; 2], [height, width]: [i64; 2]) -> Tensor {
    let factors = |axis: Axis, count: i64| {
        let last = axis.size as f32 / (axis.size - (axis.padding.1 - axis.padding.0)) as f32;
        (1..=count).map(move |place| if place == count { last } else { 1.0 })
    };
    let rows = factors(axes[0], height);
    let table = rows.flat_map(|row| factors(axes[1], width).map(move |column| row * column));
    Tensor::from_vec(&[1, height as usize, width as usize, 1], table.collect())
}

fn resized(rw: &Rewriter, it: &Composite<1>) -> Option<Image> {
    let image = Image::of(rw, it, it.get_or("is_nchw_op", true)?)?;
    (pair(it, "size").or(pair(it, "output"))? == image.to).then_some(image)
}

pub(super) fn named_bilinear(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let known = ["align_corners", "is_nchw_op", "output", "size"];
    let it = Composite::of(rw, op, &["odml.upsample_bilinear2d"], &known)?;
    let (image, align_corners) = (resized(rw, &it)?, it.get_or("align_corners", false)?);
    require!(align_corners || image.is_magnified());
    image.map(rw, |b, input| {
        let (size, half_pixel_centers) = (build::ints(b, &image.to)?, !align_corners);
        Some(b.emit_as(
            image.ty,
            tfl::ResizeBilinear { input, size, align_corners, half_pixel_centers },
        ))
    })
}

pub(super) fn named_nearest(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let it = Composite::of(rw, op, &["tfl.resize_nearest_neighbor"], &["is_nchw_op", "size"])?;
    let image = resized(rw, &it).filter(Image::is_magnified)?;
    image.map(rw, |b, input| {
        let size = build::ints(b, &image.to)?;
        let resize = tfl::ResizeNearestNeighbor {
            input,
            size,
            align_corners: false,
            half_pixel_centers: true,
        };
        Some(b.emit_as(image.ty, resize))
    })
}
