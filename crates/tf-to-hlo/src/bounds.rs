//! Sizes that depend on the data but have a bound, which only MHLO's types can state.

use crate::open_sizes::retyped;
use tfmill_hlo_passes::build::{HloExpr, axis_of, iota};
use tfmill_ir::{DYNAMIC, Type, TypeKind, intern, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] =
    lowerings!["tf.Unique" => unique, "tf.XlaSetDynamicDimensionSize" => limit];

/// `unique` compares all pairs, so it takes no more elements.
const LONGEST: i64 = 1 << 13;

/// The first `size` elements along an axis.
fn bounded<'g>(x: Expr<'g>, axis: i64, size: Expr) -> Option<Expr<'g>> {
    let (mut shape, element) = (x.static_shape()?.to_vec(), x.element());
    let axis = axis_of(axis, shape.len())?;
    let mut bounds = vec!["?".to_string(); shape.len()];
    bounds[axis as usize] = std::mem::replace(&mut shape[axis as usize], DYNAMIC).to_string();
    let encoding =
        Some(intern(&format!("#mhlo.type_extensions<bounds = [{}]>", bounds.join(", "))));
    let ty = Type::new(TypeKind::Tensor { shape: Some(shape.into()), element, encoding });
    Some(x.hlo("set_dimension_size", &[size]).attr("dimension", axis).emit_as(ty))
}

fn limit(site: Site) -> Option<Expr> {
    let [x, axis, size] = site.inputs()?;
    Some(retyped(bounded(x, axis.as_int()?, size)?, site.ty()))
}

/// Numbers the elements that are the first of their value. Each NaN is the first of its own.
fn unique(site: Site) -> Option<[Expr; 2]> {
    let [x] = site.inputs().filter(|[x]| x.ty().dialect_name().is_none())?;
    let &[count] = x.static_shape()? else { return None };
    require!((1..=LONGEST).contains(&count));
    let place = iota(site.graph, &[count], 0, Type::I32);
    let equals = x.expand_dims(1).equal(x).select(place, place.expand_dims(1));
    let first = equals.reduced("minimum", &[1])?;
    let is_first = first.equal(place).cast(Type::I32);
    let earlier = is_first.op("tf.Cumsum", &[site.graph.int(0)]).attr("exclusive", true).emit();
    let numbers = earlier.gather(first, 0);
    let values = x.apply("tf.TensorScatterUpdate", &[numbers.expand_dims(1), x]);
    let values = retyped(bounded(values, 0, is_first.sum(0))?, site.ty());
    Some([values, numbers.cast(site.types().get(1)?.element())])
}
