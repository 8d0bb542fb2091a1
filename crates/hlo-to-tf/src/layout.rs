//! Ops that make or rearrange whole tensors.

use crate::site::{HloSite, broadcast_to, known, reshape, transposed};
use tfmill_hlo::dimensions::{inverse, others, pick};
use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};

pub const RULES: &[Rule] = lowerings![
    "broadcast" | "broadcast_in_dim" | "dynamic_broadcast_in_dim" => broadcast,
    "concatenate" => concatenate,
    "dynamic_reshape" | "reshape" => any_reshape,
    "fft" => fourier,
    "get_dimension_size" => dimension_size,
    "get_tuple_element" => tuple_element,
    "iota" | "dynamic_iota" => iota,
    "optimization_barrier" => |site| Some(Site::operands(site)),
    "reverse" => reverse,
    "transpose" => transpose,
];

/// A value whose axes are spread over those of a larger one.
#[derive(Clone)]
pub struct Broadcast<'g> {
    pub source: Expr<'g>,
    pub axes: Vec<i64>,
    rank: usize,
}

impl<'g> Broadcast<'g> {
    fn of(site: Site<'g>) -> Option<Broadcast<'g>> {
        let (source, rank) = (*site.operands().first()?, site.ty().rank()?);
        let axes = match site.mnemonic() {
            "broadcast" => (rank.checked_sub(source.rank()?)? as i64..rank as i64).collect(),
            "broadcast_in_dim" | "dynamic_broadcast_in_dim" => site.ints("broadcast_dimensions")?,
            _ => return None,
        };
        (source.rank()? == axes.len()).then_some(Broadcast { source, axes, rank })
    }

    /// Looks through all the broadcasts that lead to `x`.
    pub fn behind(x: Expr<'g>) -> Option<Broadcast<'g>> {
        let mut outer = Broadcast::of(x.producer()?)?;
        while let Some(inner) = outer.source.producer().and_then(Broadcast::of) {
            outer =
                Broadcast { axes: pick(&outer.axes, &inner.axes)?, source: inner.source, ..outer };
        }
        Some(outer)
    }
}

/// The source with axes of size 1 put in, so that `tf`'s broadcasting spreads it the same way.
pub fn aligned(Broadcast { source, mut axes, rank }: Broadcast) -> Option<Expr> {
    let x = transposed(source, &inverse(&axes));
    axes.sort_unstable();
    if axes.iter().copied().eq((rank - axes.len()) as i64..rank as i64) {
        return Some(x);
    }
    let Some(sizes) = x.static_shape() else {
        return Some(others(rank, &axes).into_iter().fold(x, Expr::expand_dims));
    };
    let mut shape = vec![1; rank];
    axes.iter().zip(sizes).for_each(|(&axis, &size)| shape[axis as usize] = size);
    Some(reshape(x, &shape))
}

/// The operand that holds the shape of a dynamic op's result, as `tf` takes it.
fn shape_operand(site: Site) -> Option<Expr> {
    let shape = *site.operands().last()?;
    if let Some([like]) = shape.made_by("shape.shape_of") {
        return Some(like.measure(Type::I32));
    }
    require!(shape.ty().is_int());
    Some(if shape.element() == Type::I64 { shape } else { shape.cast(Type::I32) })
}

/// Broadcasts `x` to the shape of the op's result.
fn to_result<'g>(site: Site<'g>, x: Expr<'g>) -> Option<Expr<'g>> {
    if site.mnemonic().starts_with("dynamic") {
        return Some(x.op("tf.BroadcastTo", &[shape_operand(site)?]).emit_as(site.ty()));
    }
    require!(site.ty().is_static());
    Some(if x.ty() == site.ty() { x } else { broadcast_to(x, &known(site.ty().shape()?)) })
}

fn broadcast(site: Site) -> Option<Expr> {
    let x = aligned(Broadcast::of(site)?)?;
    if site.ty().rank()? > MOST_AXES { without_unit_axes(site, x) } else { to_result(site, x) }
}

/// LiteRT broadcasts no more. JAX's `tile` doubles the axes, but most of the new ones have size 1.
const MOST_AXES: usize = 8;

fn without_unit_axes<'g>(site: Site<'g>, x: Expr<'g>) -> Option<Expr<'g>> {
    let shape = site.ty().shape()?;
    let size = |(axis, &size): (i64, &i64)| match size {
        0.. => Some(Size::Known(size)),
        _ => Some(Size::Computed(shape_operand(site)?.cast(Type::I32).at(0, axis))),
    };
    let sizes: Vec<Size> = (0..).zip(shape).map(size).collect::<Option<_>>()?;
    let long: Vec<i64> = (0..).zip(shape).filter(|it| *it.1 != 1).map(|it| it.0).collect();
    let own = [known(&vec![1; shape.len() - x.rank()?]), x.sizes()?].concat();
    Some(broadcast_to(x.reshape_to(&pick(&own, &long)?), &pick(&sizes, &long)?).reshape_to(&sizes))
}

fn iota(site: Site) -> Option<Expr> {
    let (graph, element, rank) = (site.graph, site.ty().element(), site.ty().rank()?);
    let axis: i64 = site.get("iota_dimension")?;
    let has_range = element.is_int() && element != Type::U8 || element == Type::F32;
    let counted = if has_range { element } else { Type::I32 };
    let number = |value: f64| graph.scalar(counted, value);
    let (start, end) = match site.ty().dim(axis) {
        Some(size) => (number(0.0), number(size as f64)),
        None => {
            let shape = shape_operand(site)?.cast(counted);
            let size = if rank == 1 { shape.reshape(&[]) } else { shape.at(0, axis) };
            (number(0.0), size)
        }
    };
    let source = start.apply("tf.Range", &[end, number(1.0)]).cast(element);
    if rank == 1 {
        return Some(source);
    }
    to_result(site, aligned(Broadcast { source, axes: vec![axis], rank })?)
}

fn concatenate(site: Site) -> Option<Expr> {
    match &site.operands()[..] {
        &[only] => Some(only),
        parts => Some(site.graph.concat(parts, site.graph.long(site.get("dimension")?))),
    }
}

fn any_reshape(site: Site) -> Option<Expr> {
    match site.operands()[..] {
        [x] => Some(reshape(x, site.ty().shape().filter(|_| site.ty().is_static())?)),
        [x, _] => Some(x.op("tf.Reshape", &[shape_operand(site)?]).emit_as(site.ty())),
        _ => None,
    }
}

fn dimension_size(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    Some(site.graph.size(x.size(site.get("dimension")?)))
}

fn tuple_element(site: Site) -> Option<Expr> {
    let tuple = crate::site::producer(site.inputs::<1>()?[0], "tuple")?;
    tuple.operands().get(site.get::<usize>("index")?).copied()
}

fn reverse(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    Some(x.apply("tf.ReverseV2", &[site.graph.longs(&site.ints("dimensions")?)]))
}

fn transpose(site: Site) -> Option<Expr> {
    Some(transposed(site.inputs::<1>()?[0], &site.ints("permutation")?))
}

fn fourier(site: Site) -> Option<Expr> {
    let ([x], lengths, kind) =
        (site.inputs()?, site.ints("fft_length")?, site.keyword("fft_type")?);
    require!(["FFT", "IFFT", "RFFT", "IRFFT"].contains(&&*kind));
    let suffix = ["", "2D", "3D"].get(lengths.len().checked_sub(1)?)?;
    let lengths = kind.contains('R').then(|| site.graph.ints(&lengths));
    let name = tfmill_ir::intern(&format!("tf.{kind}{suffix}"));
    Some(x.op(name, lengths.as_slice()).emit_as(site.ty()))
}
