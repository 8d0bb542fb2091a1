//! `stablehlo-normalize`: one form for each op that has many, and the one nearest to a builtin.

use crate::build::{HloExpr, filled, list, op};
use crate::{convolutions, restated, windows};
use tfmill_hlo::attrs::{ints, keyword};
use tfmill_ir::{Op, Scalar, Type, Value, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, rules};
use tfmill_tf::expr::{Expr, Site};

pub static NORMALIZE: Pass = Pass::on_functions(
    "stablehlo-normalize",
    "Brings StableHLO or MHLO convolutions, pools, slices and FFTs into the forms of builtins",
    |ir, function, _| {
        let rules = [RULES, &[TRANSFORMS]].concat();
        Greedy { fold: false, ..Greedy::new(&rules) }.run(ir, function)
    },
);

/// A conversion applies these as it lowers, since only lowering tells some of the sizes.
pub static RULES: &[&[Rule]] = &[ANNOTATIONS, convolutions::RULES, OTHERS];

pub const ANNOTATIONS: &[Rule] = rules!["stablehlo.custom_call" | "mhlo.custom_call" => annotation];

const OTHERS: &[Rule] = simplifications![
    "dynamic_slice" => signed_starts,
    "dynamic_update_slice" => signed_starts,
    "pad" => crop_beforehand,
    "reduce_window" => windows::pool_images,
];

/// A conversion leaves this to `tfl-prepare-tf`, which knows the lengths that the kernel takes.
const TRANSFORMS: &[Rule] = simplifications!["fft" => planar_transform];

/// Calls that compute nothing: checks of the sizes that JAX was told of, and placement on devices.
fn annotation(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    match rw.str_attr(op, "call_target_name")? {
        "shape_assertion" => Some(Vec::new()),
        "Sharding" | "annotate_device_placement" | "LayoutConstraint" => {
            Some(rw.operands(op).to_vec())
        }
        _ => None,
    }
}

/// A start too great for the signed type must still be beyond the end.
fn signed_starts(site: Site) -> Option<Expr> {
    let mut operands = site.operands();
    let first = operands.len().checked_sub(site.ty().rank()?)?;
    let signed = match operands.get(first)?.element() {
        element if element == Type::U32 => Type::I32,
        element if element == Type::U64 => Type::I64,
        _ => return None,
    };
    for start in &mut operands[first..] {
        let most = filled(site.graph, start.ty(), Scalar::Int(i32::MAX.into()))?;
        *start = start.hlo("minimum", &[most]).emit().hlo("convert", &[]).emit_to(signed);
    }
    Some(restated(site, &operands).emit_as(site.ty()))
}

/// A negative padding is a slice.
fn crop_beforehand(site: Site) -> Option<Expr> {
    let [x, value] = site.inputs()?;
    let amounts = |name| site.read(|ir, op| ints(ir, op, name));
    let (low, high) = (amounts("edge_padding_low")?, amounts("edge_padding_high")?);
    require!(low.iter().chain(&high).any(|&amount| amount < 0));
    require!(amounts("interior_padding")?.iter().all(|&gap| gap == 0));
    let starts: Vec<i64> = low.iter().map(|&amount| -amount.min(0)).collect();
    let limits: Vec<i64> =
        x.static_shape()?.iter().zip(&high).map(|(size, &it)| size + it.min(0)).collect();
    require!(starts.iter().zip(&limits).all(|(start, limit)| start < limit));
    let cropped = x.sliced(&starts, &limits, &vec![1; starts.len()]);
    let margins: Vec<_> =
        low.iter().zip(high).map(|(&low, high)| (low.max(0), high.max(0))).collect();
    Some(if margins.iter().all(|&it| it == (0, 0)) {
        cropped
    } else {
        cropped.padded(&margins, value)
    })
}

/// A transform of rows is the planar one of images that are one row high.
fn planar_transform(site: Site) -> Option<Expr> {
    let ([x], lengths) = (site.inputs()?, site.read(|ir, op| ints(ir, op, "fft_length"))?);
    require!(site.read(|ir, op| keyword(ir, op, "fft_type") == Some("RFFT")));
    let (&[length], (&bins, batch)) = (&lengths[..], site.ty().shape()?.split_last()?) else {
        return None;
    };
    require!(x.rank()? == batch.len() + 1 && x.ty().dim(-1)? == length && bins > 0);
    let transform = |x| restated(site, &[x]).attr("fft_length", list(&[1, length]));
    if batch.last() == Some(&1) {
        return Some(transform(x).emit_as(site.ty()));
    }
    let planar = transform(with_tail(x, batch, &[1, length])?);
    with_tail(planar.emit_as(site.ty().with_shape(&[batch, &[1, bins]].concat())), batch, &[bins])
}

/// Reshapes the axes of `x` after its `batch`, which may be open.
fn with_tail<'g>(x: Expr<'g>, batch: &[i64], tail: &[i64]) -> Option<Expr<'g>> {
    let ty = x.ty().with_shape(&[batch, tail].concat());
    if ty.is_static() {
        return Some(x.shaped(ty.shape()?));
    }
    let size = |(axis, &size): (i64, &i64)| match size {
        0.. => filled(x.graph, Type::tensor(&[1], Type::I32), Scalar::Int(size)),
        _ => Some(x.hlo("get_dimension_size", &[]).attr("dimension", axis).emit().shaped(&[1])),
    };
    let sizes: Vec<Expr> = (0..).zip(ty.shape()?).map(size).collect::<Option<_>>()?;
    let sizes = op(x.graph, "concatenate", &sizes).attr("dimension", 0i64).emit();
    Some(x.hlo("dynamic_reshape", &[sizes]).emit_as(ty))
}
