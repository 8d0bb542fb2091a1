//! Convolutions with too few output channels to fill a vector.
//!
//! XNNPACK takes one step for each weight of a filter and each vector of output channels, so one
//! channel costs as much as sixteen. Here the taps along one axis are cut into `g` groups, and each
//! group gets output channels of its own, which fills the vectors. What is left is to add the `g`
//! partial sums of a pixel, each from the place where its group of taps stands:
//!
//! ```text
//! y[p] = z[p][0] + z[p + d][1] + z[p + 2d][2] + ...
//! ```
//!
//! With the groups laid out along the row, these are evenly spaced, `d * g + 1` apart. So the sum is
//! a depthwise convolution of ones, with that dilation and a stride of `g`. No weight is added or
//! repeated, and each result has the terms that it had.

use tfmill_ir::{DType, Ir, Op, Scalar, Tensor, Type, Value, require};
use tfmill_rewrite::{Census, Rewriter, Rule, rules};
use tfmill_tfl::*;

use crate::matching::float_constant;

static RULES: &[Rule] = rules![Conv2d => widen];

/// The floats in a step of XNNPACK's kernels for AVX-512, and of those for NEON.
const WIDE_LANES: i64 = 16;
const NARROW_LANES: i64 = 8;
/// The taps of XNNPACK's depthwise kernels. It fills a shorter filter up with zeros, and multiplies
/// other inputs by them, so that one infinity would spread as NaN.
const GROUP_COUNTS: [i64; 4] = [3, 4, 9, 25];
/// More partial sums than this for a pixel cost more in memory than they save.
const MOST_PARTIAL_SUMS: i64 = 32;
/// What storing and adding a group's partial sums was measured to cost, in steps.
const STEPS_PER_GROUP: f64 = 8.0;
/// The share of its steps that may be left with wide vectors, and with narrow ones.
const MOST_LEFT: [(i64, f64); 2] = [(WIDE_LANES, 0.75), (NARROW_LANES, 1.05)];
/// The added ops must save this many steps, and this share of their function's arithmetic.
const LEAST_SAVED: f64 = 5e5;
const LEAST_SAVED_SHARE: f64 = 0.02;
/// LiteRT's own kernel holds a dilation and a padding in 16 bits.
const LARGEST_EXTENT: i64 = i16::MAX as i64;

const HEIGHT: usize = 1;
const WIDTH: usize = 2;

pub fn widen_those_that_matter(ir: &mut Ir, function: Op) {
    Census::offer(RULES);
    let ops = ir.descendants(function);
    let savings = ops.iter().filter_map(|&op| Some((op, Grouping::best(ir, &ir.view(op)?, op)?.1)));
    let savings: Vec<(Op, f64)> = savings.collect();
    if savings.is_empty() {
        return;
    }
    let arithmetic: f64 =
        ops.iter().filter_map(|&op| Some(cost::multiply_adds(ir, op)? as f64)).sum();
    for (op, saved) in savings {
        if saved * WIDE_LANES as f64 >= LEAST_SAVED_SHARE * arithmetic {
            RULES[0].rewrite(ir, op);
        }
    }
}

/// A way to cut the taps of a filter into groups.
struct Grouping {
    axis: usize,
    groups: i64,
    /// The shapes of the filter and of the result that give the partial sums.
    filter: [i64; 4],
    partial: [i64; 4],
    /// Between the partial sums of one result, once the groups lie along the row.
    dilation: i64,
}

impl Grouping {
    fn new(ir: &Ir, conv: &Conv2d, result: [i64; 4], axis: usize, groups: i64) -> Option<Grouping> {
        let (mut filter, mut partial) =
            (<[i64; 4]>::try_from(ir.shape(conv.filter)?).ok()?, result);
        let stride = i64::from(if axis == HEIGHT { conv.stride_h } else { conv.stride_w });
        let taps = filter[axis] / groups;
        require!(taps * groups == filter[axis] && taps.checked_rem(stride)? == 0);
        let distance = taps / stride;
        match conv.padding {
            // The sum pads in its stead, so a group must lie in the padding wholly or not at all.
            Padding::Same => require!(taps == 1 && groups % 2 == 1),
            Padding::Valid => partial[axis] += (groups - 1) * distance,
        }
        (filter[0], filter[axis], partial[3]) = (filter[0] * groups, taps, partial[3] * groups);
        let pixels_between = distance * if axis == HEIGHT { result[WIDTH] } else { 1 };
        let dilation = pixels_between.checked_mul(groups)? + 1;
        require!(dilation.checked_mul(groups)? <= LARGEST_EXTENT);
        Some(Grouping { axis, groups, filter, partial, dilation })
    }

    /// The one that saves the most steps, and how many for each image, if that is worth its ops.
    fn best(ir: &Ir, conv: &Conv2d, op: Op) -> Option<(Grouping, f64)> {
        let result = <[i64; 4]>::try_from(ir.result_type(op)?.shape()?).ok()?;
        let filter = <[i64; 4]>::try_from(ir.shape(conv.filter)?).ok()?;
        let is_countable = |size: &i64| (1..i64::from(i32::MAX)).contains(size);
        require!(result[1..].iter().chain(&filter).all(is_countable) && result[3] < WIDE_LANES);
        require!(float_constant(ir, conv.filter)?.dtype() == DType::F32);
        require!(ir.element(conv.input) == Type::F32 && ir.ty(conv.input).dim(3)? == filter[3]);
        require!(conv.dilation_h_factor == 1 && conv.dilation_w_factor == 1);
        let steps_of = |grouping: &Grouping, lanes| {
            let Grouping { filter, partial, groups, .. } = *grouping;
            steps(filter, partial, lanes) + pixels(partial) * groups as f64 * STEPS_PER_GROUP
        };
        let ways = [WIDTH, HEIGHT].into_iter().flat_map(|axis| {
            GROUP_COUNTS
                .into_iter()
                .filter(move |groups| groups * result[3] <= MOST_PARTIAL_SUMS)
                .filter_map(move |groups| Grouping::new(ir, conv, result, axis, groups))
        });
        let is_faster = |it: &Grouping| {
            let holds =
                |(lanes, share)| steps_of(it, lanes) <= share * steps(filter, result, lanes);
            MOST_LEFT.into_iter().all(holds)
        };
        let with_saving = |it: Grouping| {
            let saved = steps(filter, result, WIDE_LANES) - steps_of(&it, WIDE_LANES);
            (saved >= LEAST_SAVED).then_some((it, saved))
        };
        // Of equals the first, since grouping along the width needs one reshape less.
        ways.filter(is_faster).filter_map(with_saving).min_by(|a, b| b.1.total_cmp(&a.1))
    }

    /// The weights of group `g` and channel `c` become those of channel `g * channels + c`.
    fn regroup(&self, filter: &Tensor) -> Option<Tensor> {
        let before = filter.shape()[..self.axis].iter().product::<usize>();
        let groups = self.groups as usize;
        let by_group = filter.reshape(&[before, groups, filter.len() / before / groups]).ok()?;
        by_group.transpose(&[1, 0, 2]).ok()?.reshape(&self.filter.map(|it| it as usize)).ok()
    }
}

fn pixels(image: [i64; 4]) -> f64 {
    image[HEIGHT] as f64 * image[WIDTH] as f64
}

/// For one image.
fn steps(filter: [i64; 4], result: [i64; 4], lanes: i64) -> f64 {
    let vectors = (filter[0] + lanes - 1) / lanes;
    pixels(result) * pixels(filter) * (filter[3] * vectors) as f64
}

/// conv(x, w)  =>  depthwise_conv(reshape(conv(x, regrouped w)), ones)
fn widen(rw: &mut Rewriter, conv: Conv2d) -> Option<Value> {
    let (grouping, _) = Grouping::best(rw, &conv, rw.root())?;
    let Grouping { axis, groups, partial, dilation, .. } = grouping;
    let result @ &[batch, height, width, channels] = rw.root_type().shape()? else { return None };
    let splat = |sizes: &[i64], number| {
        let sizes: Vec<usize> = sizes.iter().map(|&size| size as usize).collect();
        Tensor::splat(DType::F32, &sizes, Scalar::Float(number)).ok()
    };
    let filter = grouping.regroup(&rw.const_tensor(conv.filter)?)?;
    let wide = Conv2d {
        filter: rw.constant(filter),
        bias: Some(rw.constant(splat(&partial[3..], 0.0)?)),
        fused_activation_function: Activation::None,
        ..conv
    };
    let partial_sums = rw.emit_as(Type::tensor(&partial, Type::F32), wide);
    // To sum along the height, the whole image is seen as one row.
    let rows = if axis == HEIGHT { 1 } else { height };
    let row = (partial[HEIGHT] * partial[WIDTH] / rows).checked_mul(groups)?;
    let sum = DepthwiseConv2d {
        input: build::reshape(rw, partial_sums, &[batch, rows, row, channels])?,
        filter: rw.constant(splat(&[1, 1, groups, channels], 1.0)?),
        bias: conv.bias,
        padding: conv.padding,
        stride_w: groups as i32,
        stride_h: 1,
        depth_multiplier: 1,
        fused_activation_function: conv.fused_activation_function,
        dilation_w_factor: dilation as i32,
        dilation_h_factor: 1,
    };
    let sizes = [batch, rows, height * width / rows, channels];
    let summed = rw.emit_as(Type::tensor(&sizes, Type::F32), sum);
    if sizes == result { Some(summed) } else { build::reshape(rw, summed, result) }
}
