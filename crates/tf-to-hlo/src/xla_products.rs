//! XLA's own convolutions and matrix products, whose sums may be wider than their factors.

use crate::convolution::convolve;
use tfmill_hlo::dimensions::{Convolution, Dot};
use tfmill_hlo::window::Axis;
use tfmill_hlo_passes::build::{DIALECT, HloExpr};
use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::xla::{ConvolutionDimensions, DotDimensions, dimension_numbers};

pub const RULES: &[Rule] = lowerings![
    "tf.XlaConv" | "tf.XlaConvV2" => xla_convolution,
    "tf.XlaDot" | "tf.XlaDotV2" => xla_dot,
];

/// Two tensors of bytes stay as they are, so that XLA can pick a kernel for bytes.
fn factors<'g>(factors: [Expr<'g>; 2], site: Site) -> [Expr<'g>; 2] {
    let are_bytes = factors.iter().all(|it| it.element() == Type::I8) && site.ty().is_int();
    if are_bytes { factors } else { factors.map(|it| it.cast(site.ty().element())) }
}

fn xla_dot(site: Site) -> Option<Expr> {
    let it: DotDimensions = site.read(dimension_numbers)?;
    let numbers = Dot {
        lhs_batching_dimensions: it.lhs_batch,
        rhs_batching_dimensions: it.rhs_batch,
        lhs_contracting_dimensions: it.lhs_contracting,
        rhs_contracting_dimensions: it.rhs_contracting,
    };
    let [lhs, rhs] = factors(site.inputs()?, site);
    Some(lhs.hlo("dot_general", &[rhs]).attr(Dot::ATTR, numbers.attr(DIALECT)).emit_as(site.ty()))
}

fn xla_convolution(site: Site) -> Option<Expr> {
    let [x, kernel, strides, margins, bases, dilations, groups] = site.inputs()?;
    let it: ConvolutionDimensions = site.read(dimension_numbers)?;
    require!(site.get("batch_group_count").unwrap_or(1) == 1);
    let layout = Convolution {
        input: [vec![it.input_batch], it.input_spatial, vec![it.input_feature]].concat(),
        kernel: [it.kernel_spatial, vec![it.kernel_input_feature, it.kernel_output_feature]]
            .concat(),
        output: [vec![it.output_batch], it.output_spatial, vec![it.output_feature]].concat(),
    };
    let (margins, bases, dilations) = (margins.as_ints()?, bases.as_ints()?, dilations.as_ints()?);
    let axis = |(index, stride): (usize, i64)| {
        let padding = (*margins.get(2 * index)?, *margins.get(2 * index + 1)?);
        Some(Axis {
            size: 1,
            stride,
            dilation: *dilations.get(index)?,
            base_dilation: *bases.get(index)?,
            padding,
        })
    };
    let axes: Vec<Axis> =
        strides.as_ints()?.into_iter().enumerate().map(axis).collect::<Option<_>>()?;
    let [x, kernel] = factors([x, kernel], site);
    let sums = convolve(x, kernel, &layout, &axes, groups.as_int()?);
    let ty = sums.ty().with_element(site.ty().element());
    site.graph.edit(|b| b.set_type(sums.value, ty));
    Some(sums)
}
