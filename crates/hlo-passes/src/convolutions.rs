//! Convolutions in the forms that LiteRT has: planar, with the features last, and with a padding
//! that a keyword names.

use crate::build::{DIALECT, HloExpr, list, op};
use crate::restated;
use crate::windows::padding_keyword;
use tfmill_hlo::attrs::{bool_list, ints, padding};
use tfmill_hlo::dimensions::{Convolution, inverse, others, pick};
use tfmill_hlo::window::{self, Axis};
use tfmill_ir::{Scalar, Tensor, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Draft, Expr, Site};

/// Each counts on those before it having nothing left to do.
pub const RULES: &[Rule] = simplifications![
    "convolution" => line_to_plane,
    "convolution" => features_last,
    "convolution" => batch_groups_to_features,
    "convolution" => pad_beforehand,
    "convolution" => split_groups,
];

/// Beyond this, one op that does needless work is better than one for each group.
const MOST_GROUPS: i64 = 8;

struct Parts<'g> {
    site: Site<'g>,
    input: Expr<'g>,
    kernel: Expr<'g>,
    layout: Convolution,
    axes: Vec<Axis>,
    groups: i64,
}

impl<'g> Parts<'g> {
    fn of(site: Site<'g>) -> Option<Parts<'g>> {
        let [input, kernel] = site.inputs()?;
        let is_plain = |x: Expr| x.rank().is_some() && x.ty().quant().is_none();
        require!(is_plain(input) && is_plain(kernel) && is_plain(site.result()?));
        let (layout, axes) = (site.read(Convolution::of)?, site.read(window::of_convolution)?);
        Some(Parts { site, input, kernel, layout, axes, groups: site.get("feature_group_count")? })
    }

    fn is_transposed(&self) -> bool {
        self.axes.iter().any(|axis| axis.base_dilation > 1)
    }

    /// The axis of the kernel that has the features of the result.
    fn outputs(&self) -> i64 {
        self.layout.kernel[self.axes.len() + 1]
    }

    fn emit(&self, convolution: Draft<'g>) -> Expr<'g> {
        convolution.emit_to(self.site.ty().element())
    }
}

/// A line is an image of one column. `tf`'s ops add and drop an axis whatever the other sizes are.
fn line_to_plane(site: Site) -> Option<Expr> {
    let it = Parts::of(site)?;
    let [line] = it.axes[..] else { return None };
    // `at` is the line's place in the list.
    let widen = |axes: &[i64], at: usize| {
        let mut wide: Vec<i64> =
            axes.iter().map(|&axis| axis + i64::from(axis > axes[at])).collect();
        wide.insert(at + 1, axes[at] + 1);
        wide
    };
    let Convolution { input, kernel, output } = &it.layout;
    let layout =
        Convolution { input: widen(input, 1), kernel: widen(kernel, 0), output: widen(output, 1) };
    let operands = [it.input.expand_dims(layout.input[2]), it.kernel.expand_dims(layout.kernel[1])];
    let is_reversed = site.read(|ir, op| ints(ir, op, "window_reversal")) == Some(vec![1]);
    let plane = restated(site, &operands)
        .attr(Convolution::ATTR, layout.attr(DIALECT))
        .attr("lhs_dilation", list(&[line.base_dilation, 1]))
        .attr("padding", padding(&[line.padding, (0, 0)]))
        .attr("rhs_dilation", list(&[line.dilation, 1]))
        .attr("window_reversal", bool_list(DIALECT, &[is_reversed.into(), 0]))
        .attr("window_strides", list(&[line.stride, 1]));
    Some(it.emit(plane).op("tf.Squeeze", &[]).attr("squeeze_dims", vec![layout.output[2]]).emit())
}

fn features_last(site: Site) -> Option<Expr> {
    let it = Parts::of(site)?;
    let image = others(it.axes.len() + 2, &[]);
    let kernel = match it.layout.kernel[..] {
        // Depthwise, as `[i, 0, 1, o]`.
        [_, _, inputs, _]
            if it.groups > 1 && it.kernel.ty().dim(inputs)? == 1 && !it.is_transposed() =>
        {
            vec![1, 2, 0, 3]
        }
        // As `[o, 0, 1, i]`.
        [_, _, _, _] => vec![1, 2, 3, 0],
        _ => image.clone(),
    };
    let layout = Convolution { input: image.clone(), kernel, output: image };
    require!(layout != it.layout);
    let order = pick(&it.layout.kernel, &inverse(&layout.kernel))?;
    let operands = [it.input.permuted(&it.layout.input), it.kernel.permuted(&order)];
    let turned = restated(site, &operands).attr(Convolution::ATTR, layout.attr(DIALECT));
    Some(it.emit(turned).permuted(&inverse(&it.layout.output)))
}

/// Each group of the batch has a part of the kernel to itself, as a group of features does.
fn batch_groups_to_features(site: Site) -> Option<Expr> {
    let (it, count) = (Parts::of(site)?, site.get::<i64>("batch_group_count")?);
    require!(count > 1 && it.groups == 1 && it.layout.input.is_sorted());
    let [batch, space @ .., features] = it.input.static_shape()? else { return None };
    let places = tfmill_kernels::shape::product(space).checked_mul(batch / count)?;
    let regrouped = it.input.shaped(&[count, places, *features]).permuted(&[1, 0, 2]);
    let input =
        regrouped.shaped(&[&[batch / count], space, &[features.checked_mul(count)?]].concat());
    let grouped = restated(site, &[input, it.kernel]).attr("batch_group_count", 1i64);
    Some(it.emit(grouped.attr("feature_group_count", count)))
}

fn pad_beforehand(site: Site) -> Option<Expr> {
    let it = Parts::of(site)?;
    require!(it.layout.input.is_sorted() && !it.is_transposed() && it.kernel.ty().is_static());
    require!(padding_keyword(&it.axes, &it.input.shape()?[1..]).is_none());
    let margins =
        [vec![(0, 0)], it.axes.iter().map(|axis| axis.padding).collect(), vec![(0, 0)]].concat();
    let keeps_some = |(&size, &(low, high)): (&i64, &(i64, i64))| size < 0 || size + low + high > 0;
    require!(it.input.shape()?.iter().zip(&margins).all(keeps_some));
    let zero = Tensor::splat(it.input.ty().dtype()?, &[], Scalar::Float(0.0)).ok()?;
    let input = it.input.padded(&margins, site.graph.constant_in("arith", zero));
    let unpadded = padding(&vec![(0, 0); it.axes.len()]);
    Some(it.emit(restated(site, &[input, it.kernel]).attr("padding", unpadded)))
}

/// No builtin for transposed convolutions or for volumes has groups.
fn split_groups(site: Site) -> Option<Expr> {
    let it = Parts::of(site)?;
    require!((2..=MOST_GROUPS).contains(&it.groups) && (it.is_transposed() || it.axes.len() == 3));
    require!(it.layout.input.is_sorted() && it.layout.output.is_sorted());
    let features = it.axes.len() as i64 + 1;
    let share = |x: Expr, axis: i64, group: i64| {
        let size = x.ty().dim(axis).filter(|size| size % it.groups == 0)? / it.groups;
        site.expr(x.value).part(axis, group * size, (group + 1) * size)
    };
    let convolve = |group| {
        let operands = [share(it.input, features, group)?, share(it.kernel, it.outputs(), group)?];
        Some(it.emit(restated(site, &operands).attr("feature_group_count", 1i64)))
    };
    let parts: Vec<Expr> = (0..it.groups).map(convolve).collect::<Option<_>>()?;
    Some(op(site.graph, "concatenate", &parts).attr("dimension", features).emit())
}
