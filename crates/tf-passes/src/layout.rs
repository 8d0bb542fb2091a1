//! Choosing between channels first and last, and removing the transpositions that this leaves.

mod assignment;
mod moving;

use tfmill_ir::{Builder, Ir, Op, OpState, Result, Tensor, Type, Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Pass, choices, options};

options! {
    pub struct AssignmentOptions {
        /// NHWC or NCHW; otherwise what suits the GPUs in tf.devices
        force_data_format: Option<Format> = None,
    }
}

pub static LAYOUT_ASSIGNMENT: Pass<AssignmentOptions> = Pass::on_functions(
    "tf-layout-assignment",
    "Gives each op on images its best data format",
    |ir, function, run| {
        assignment::assign(ir, function, run.options.force_data_format);
        Ok(())
    },
);

#[derive(Clone, Copy)]
pub enum Direction {
    Begin,
    End,
}

choices!(Direction { "begin" => Begin, "end" => End });

options! {
    pub struct MovingOptions {
        /// Towards the begin or the end of the block
        direction: Direction = Direction::Begin,
        /// Also cross pools, paddings and means by rewriting them
        fold_transpose_in_ops: bool = true,
    }
}

pub static MOVE_TRANSPOSES: Pass<MovingOptions> = Pass::on_functions(
    "tf-move-transposes",
    "Moves transpositions across ops, so that they cancel",
    |ir, function, run| {
        match run.options.direction {
            Direction::Begin => moving::hoist(ir, function),
            Direction::End => moving::sink(ir, function, run.options.fold_transpose_in_ops),
        }
        Ok(())
    },
);

options! {
    pub struct OptimizationOptions {
        /// NHWC or NCHW; otherwise what suits the GPUs in tf.devices
        force_data_format: Option<Format> = None,
        /// Do not rewrite pools, paddings and means
        skip_fold_transpose_in_ops: bool = false,
    }
}

pub static LAYOUT_OPTIMIZATION: Pass<OptimizationOptions> = Pass::on_functions(
    "tf-layout-optimization",
    "Assigns data formats, then cancels transpositions",
    |ir, function, run| {
        assignment::assign(ir, function, run.options.force_data_format);
        moving::hoist(ir, function);
        moving::sink(ir, function, !run.options.skip_fold_transpose_in_ops);
        Ok(())
    },
);

choices!(Format { "NHWC" => Nhwc, "NCHW" => Nchw });

tfmill_ir::keywords! {
    pub enum Format { Nhwc = "NHWC", Nchw = "NCHW" }
}

impl Format {
    fn other(self) -> Format {
        if self == Format::Nhwc { Format::Nchw } else { Format::Nhwc }
    }

    /// The permutation that brings an image of the other format into this one.
    fn arrival(self) -> [i64; 4] {
        if self == Format::Nhwc { [0, 2, 3, 1] } else { [0, 3, 1, 2] }
    }
}

/// The operands that are images in the op's `data_format`, and whether its first result is one.
fn images(ir: &Ir, op: Op) -> Option<(&'static [usize], bool)> {
    let (operands, result): (&[usize], _) = match ir.name(op) {
        "tf.Conv2D" | "tf.DepthwiseConv2dNative" | "tf.MaxPool" | "tf.AvgPool" => (&[0], true),
        "tf.BiasAdd" | "tf.FusedBatchNormV3" if ir.rank(ir.operand(op, 0)?) == Some(4) => {
            (&[0], true)
        }
        "tf.Conv2DBackpropInput" => (&[2], true),
        "tf.Conv2DBackpropFilter" => (&[0, 2], false),
        "tf.FusedBatchNormGradV3" => (&[0, 1], true),
        _ => return None,
    };
    require!(
        operands.iter().all(|&index| index < ir.operands(op).len()) && ir.result(op).is_some()
    );
    Some((operands, result))
}

/// Rewrites the attributes of `op` for the other data format.
fn set_format(ir: &mut Ir, op: Op, format: Format) {
    for name in ["strides", "dilations", "ksize", "explicit_paddings"] {
        let values: Vec<i64> =
            ir.attrs(op).get(name).and_then(|attr| attr.get()).unwrap_or_default();
        if let Some(values) = reordered(&values, &format.arrival()) {
            ir.set_attr(op, name, values);
        }
    }
    ir.set_attr(op, "data_format", format);
}

/// Permutes a list that has the same number of entries, one or more, for each axis.
fn reordered(values: &[i64], permutation: &[i64]) -> Option<Vec<i64>> {
    let each = values
        .len()
        .checked_div(permutation.len())
        .filter(|each| *each > 0 && each * permutation.len() == values.len())?;
    Some(
        permutation
            .iter()
            .flat_map(|&axis| &values[axis as usize * each..][..each])
            .copied()
            .collect(),
    )
}

fn permuted(ty: Type, permutation: &[i64]) -> Type {
    Type::shaped(
        ty.shape().and_then(|shape| shape::transpose(shape, permutation).ok()).as_deref(),
        ty.element(),
    )
}

fn constant(builder: &mut Builder, permutation: [i64; 4]) -> Value {
    builder.constant_in("tf", Tensor::vector(permutation.to_vec()))
}

/// Makes `op` give its first result in another order of axes, which `restoring` turns back.
fn restore_after(builder: &mut Builder, op: Op, restoring: Value) -> Option<()> {
    let (result, order) = (builder.result(op)?, builder.const_ints(restoring)?);
    let ty = builder.ty(result);
    let restored = builder.emit_as(ty, OpState::of("tf.Transpose", &[result, restoring]));
    builder.replace_uses_if(result, restored, |ir, used| ir.result(used.op) != Some(restored));
    builder.set_type(result, permuted(ty, &inverse(&order)));
    Some(())
}

fn inverse(permutation: &[i64]) -> Vec<i64> {
    let mut inverse: Vec<_> = (0..permutation.len() as i64).collect();
    inverse.sort_by_key(|&axis| permutation[axis as usize]);
    inverse
}
