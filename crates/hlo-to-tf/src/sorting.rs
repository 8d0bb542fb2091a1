//! Sorting, and picking the greatest elements.

use crate::body::Body;
use crate::indexing::is_iota;
use crate::reductions::body;
use crate::site::{broadcast_to, call_arguments, flipped, transposed};
use tfmill_hlo::dimensions::{inverse, others};
use tfmill_ir::{Attrs, Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};

pub const RULES: &[Rule] = lowerings![
    "chlo.top_k" => top_k_op,
    "custom_call" => approximate_top_k,
    "sort" => descending_with_indices,
];

pub const COMPLETING: &[Rule] = lowerings![
    "custom_call" => dynamic_top_k,
    "custom_call" => exact_top_k,
];

pub const LAST_RESORTS: &[Rule] = lowerings!["sort" => sort_by_first, "sort" => sort_by_counting];

/// Counting takes memory for the square of the length.
const LONGEST_COUNTED: i64 = 1 << 12;

fn top_k<'g>(x: Expr<'g>, k: Expr<'g>) -> Vec<Expr<'g>> {
    x.op("tf.TopKV2", &[k]).emit_all(&[Type::unranked(x.element()), Type::unranked(Type::I32)])
}

fn top_k_op(site: Site) -> Option<Vec<Expr>> {
    Some(top_k(site.inputs::<1>()?[0], site.graph.int(site.get("k")?)))
}

fn dynamic_top_k(site: Site) -> Option<Vec<Expr>> {
    require!(site.says("call_target_name", "stablehlo.dynamic_top_k"));
    site.inputs().map(|[x, k]| top_k(x, k.cast(Type::I32)))
}

/// Whether a sort by its first operand descends. JAX first makes all zeros alike, and all NaNs.
fn descends(site: Site) -> Option<bool> {
    let (args, results) = body(site, &["a", "b"])?;
    let tidy = |x: &str| format!("select(NE({x},{x}),invalid_{x},select(EQ({x},0),0,{x}))");
    let (&result, tidied) = (results.first()?, format!("({},{})", tidy("a"), tidy("b")));
    let is_any = |names: [&str; 2]| {
        let formulas = names.map(|name| [format!("{name}(a,b)"), format!("{name}{tidied}")]);
        formulas.iter().flatten().any(|formula| args.matching(formula, result).is_some())
    };
    // A comparator that is a function of its own may have been lowered already.
    is_any(["GT", "tf.Greater"]).then_some(true).or(is_any(["LT", "tf.Less"]).then_some(false))
}

fn axis_of(site: Site) -> Option<i64> {
    let rank = site.operands().first()?.rank()?;
    Some(tfmill_kernels::shape::axis(site.get("dimension").unwrap_or(-1), rank).ok()? as i64)
}

fn descending_with_indices(site: Site) -> Option<Vec<Expr>> {
    let ([x, indices], axis) = (site.inputs()?, axis_of(site)?);
    require!(descends(site)? && axis == x.rank()? as i64 - 1);
    require!(is_iota(indices, axis) && indices.element() == Type::I32);
    Some(top_k(x, site.graph.size(x.size(axis))))
}

/// The order of axes that has `axis` last.
fn moving_last(x: Expr, axis: i64) -> Option<Vec<i64>> {
    Some([others(x.rank()?, &[axis]), vec![axis]].concat())
}

/// The places of the first `count` keys in order, along a last axis. `TopKV2` keeps equal elements
/// in order, so this is stable.
fn ranking<'g>(mut key: Expr<'g>, descends: bool, count: Size<'g>) -> Option<Expr<'g>> {
    if !key.ty().is_float() && key.element() != Type::I32 {
        require!(key.element() != Type::U64);
        key = key.cast(Type::I64);
    }
    // Negating the least integer would overflow.
    let key = if descends {
        key
    } else if key.ty().is_float() {
        -key
    } else {
        -1.0 - key
    };
    Some(top_k(key, key.graph.size(count))[1])
}

/// Takes from each of `values` the elements along `axis` that a [`ranking`] names.
fn ranked<'g>(values: &[Expr<'g>], axis: i64, ranking: Expr<'g>) -> Option<Vec<Expr<'g>>> {
    let order = moving_last(*values.first()?, axis)?;
    let last = order.len() as i64 - 1;
    let sorted = |&x: &Expr<'g>| {
        let picked = match is_iota(x, axis) {
            true => ranking.cast(x.element()),
            false => (transposed(x, &order).op("tf.GatherV2", &[ranking, x.graph.int(last)]))
                .attr("batch_dims", last)
                .emit(),
        };
        transposed(picked, &inverse(&order))
    };
    Some(values.iter().map(sorted).collect())
}

fn sort_by_first(site: Site) -> Option<Vec<Expr>> {
    let (axis, operands) = (axis_of(site)?, site.operands());
    let key = transposed(operands[0], &moving_last(operands[0], axis)?);
    ranked(&operands, axis, ranking(key, descends(site)?, key.size(-1))?)
}

/// Compares every element with every other. Its place is the number of those that go before it.
fn sort_by_counting<'g>(site: Site<'g>) -> Option<Vec<Expr<'g>>> {
    let (axis, operands, graph) = (axis_of(site)?, site.operands(), site.graph);
    let (body, order) = (Body::of(site, 2 * operands.len(), 1)?, moving_last(operands[0], axis)?);
    let size = operands[0].ty().dim(axis).filter(|size| (1..=LONGEST_COUNTED).contains(size))?;
    let first = transposed(operands[0], &order);
    let square = [first.reshape(&[-1, size]).size(0), Size::Known(size), Size::Known(size)];
    let pairs = |&x: &Expr<'g>| {
        [[-1, size, 1], [-1, 1, size]]
            .map(|shape| broadcast_to(transposed(x, &order).reshape(&shape), &square))
    };
    let args: Vec<Expr> = operands.iter().flat_map(pairs).collect();
    let precedes = body.apply(&args, args[0])[0];
    let places = graph.iota(Size::Known(size));
    let goes_before = precedes | (places.expand_dims(1).less(places) & !flipped(precedes)?);
    let key = goes_before.cast(Type::I32).sum(1).reshape_to(&first.sizes()?);
    ranked(&operands, axis, ranking(key, false, Size::Known(size))?)
}

/// The configuration of a call to `ApproxTopK`, and whether it wants the greatest elements.
fn approximation(site: Site) -> Option<(Attrs, bool)> {
    require!(site.says("call_target_name", "ApproxTopK"));
    let config: Attrs = site.get("mhlo.backend_config").or(site.get("backend_config"))?;
    let comparator = site.read(|ir, op| {
        let name = ir.attr(op, "called_computations")?.as_array()?.first()?.as_symbol()?;
        ir.lookup(op, name)
    })?;
    Some((config, descends(Site { op: comparator, ..site })?))
}

/// The exact answer is as good an approximation as any.
fn exact_top_k(site: Site) -> Option<Vec<Expr>> {
    let (config, descends) = approximation(site)?;
    let [x, indices, _, _] = call_arguments(site)[..] else { return None };
    let axis =
        tfmill_kernels::shape::axis(config.get("reduction_dim")?.get()?, x.rank()?).ok()? as i64;
    let count = Size::Known(site.ty().dim(axis).or_else(|| config.get("top_k")?.get())?);
    ranked(&[x, indices], axis, ranking(transposed(x, &moving_last(x, axis)?), descends, count)?)
}

fn approximate_top_k(site: Site) -> Option<Vec<Expr>> {
    let (config, descends) = approximation(site)?;
    let mut call = site.operand(0)?.op("tf.ApproxTopK", &[]).attr("is_max_k", descends);
    for (name, source) in [
        ("aggregate_to_topk", "aggregate_to_topk"),
        ("k", "top_k"),
        ("recall_target", "recall_target"),
        ("reduction_dimension", "reduction_dim"),
        ("reduction_input_size_override", "reduction_input_size_override"),
    ] {
        call = call.attr(name, config.get(source)?.clone());
    }
    Some(call.emit_all(&site.types()))
}
