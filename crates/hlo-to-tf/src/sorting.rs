//! Sorting, and picking the greatest elements.

use crate::indexing::is_iota;
use crate::reductions::body;
use crate::site::transposed;
use tfmill_hlo::dimensions::{inverse, others};
use tfmill_ir::{Attrs, Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "chlo.top_k" => top_k_op,
    "custom_call" => approximate_top_k,
    "sort" => descending_with_indices,
];

pub const COMPLETING: &[Rule] = lowerings![
    "custom_call" => dynamic_top_k,
    "sort" => |site| descending_with_indices(site).or_else(|| sort(site)),
];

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

/// `TopKV2` keeps equal elements in order, so the sort is stable.
fn sort(site: Site) -> Option<Vec<Expr>> {
    let (axis, operands) = (axis_of(site)?, site.operands());
    let last = operands[0].rank()? - 1;
    let order = [others(last + 1, &[axis]), vec![axis]].concat();
    let mut key = transposed(operands[0], &order);
    if !key.ty().is_float() && key.element() != Type::I32 {
        require!(key.element() != Type::U64);
        key = key.cast(Type::I64);
    }
    // Negating the least integer would overflow.
    let key = if descends(site)? {
        key
    } else if key.ty().is_float() {
        -key
    } else {
        -1.0 - key
    };
    let ranking = top_k(key, site.graph.size(key.size(-1)))[1];
    let sorted = |x| {
        let picked = match is_iota(x, axis) {
            true => ranking.cast(x.element()),
            false => (transposed(x, &order)
                .op("tf.GatherV2", &[ranking, site.graph.int(last as i64)]))
            .attr("batch_dims", last)
            .emit(),
        };
        transposed(picked, &inverse(&order))
    };
    Some(operands.into_iter().map(sorted).collect())
}

fn approximate_top_k(site: Site) -> Option<Vec<Expr>> {
    require!(site.says("call_target_name", "ApproxTopK"));
    let config: Attrs = site.get("mhlo.backend_config").or(site.get("backend_config"))?;
    let comparator = site.read(|ir, op| {
        let name = ir.attr(op, "called_computations")?.as_array()?.first()?.as_symbol()?;
        ir.lookup(op, name)
    })?;
    let mut call = (site.operands().first()?.op("tf.ApproxTopK", &[]))
        .attr("is_max_k", descends(Site { op: comparator, ..site })?);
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
