//! Reductions, running totals and sorting.

use tfmill_hlo::dimensions::{inverse, others, pick};
use tfmill_hlo::window::Axis;
use tfmill_hlo_passes::build::{HloExpr, accumulator, axis_of, iota, list, neutral, with_body};
use tfmill_ir::{Type, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "tf.All" | "tf.Any" | "tf.Max" | "tf.Mean" | "tf.Min" | "tf.Prod" | "tf.Sum" => reduce,
    "tf.ApproxTopK" => approximate_top_k,
    "tf.ArgMax" | "tf.ArgMin" => arg_extreme,
    "tf.Cumprod" | "tf.Cumsum" => running,
    "tf.NthElement" => nth_element,
    "tf.TopK" | "tf.TopKV2" => top_k,
];

fn reduce(site: Site) -> Option<Expr> {
    let [x, axes] = site.inputs()?;
    let (sizes, element) = (x.shape()?, x.element());
    let resolved = shape::axes(&axes.as_ints()?, sizes.len()).ok()?;
    let axes: Vec<i64> = resolved.iter().map(|&axis| axis as i64).collect();
    let (combiner, wide) = match site.name() {
        "tf.All" => ("and", element),
        "tf.Any" => ("or", element),
        "tf.Max" => ("maximum", element),
        "tf.Min" => ("minimum", element),
        "tf.Prod" => ("multiply", accumulator(element)),
        "tf.Mean" if element.is_int() => ("add", Type::I64),
        _ => ("add", accumulator(element)),
    };
    let mut result = x.cast(wide).reduced(combiner, &axes)?;
    if site.name() == "tf.Mean" {
        result = result / Some(shape::product(&pick(sizes, &axes)?)).filter(|&it| it >= 0)? as f64;
    }
    let result = result.cast(element);
    if !site.flag("keep_dims") {
        return Some(result);
    }
    result.ty().is_static().then(|| result.shaped(&shape::reduce(sizes, &resolved, true)))
}

/// Of equal elements the first wins.
fn arg_extreme(site: Site) -> Option<Expr> {
    let ([x, axis], index) = (site.inputs()?, site.ty().element());
    let (shape, element) = (x.static_shape()?, x.element());
    let axis = axis_of(axis.as_int()?, shape.len())?;
    let (combiner, direction) =
        if site.name() == "tf.ArgMax" { ("maximum", "GT") } else { ("minimum", "LT") };
    let operands = [
        iota(site.graph, shape, axis, index),
        neutral(site.graph, combiner, element)?,
        site.graph.scalar(index, 0.0),
    ];
    let reduce = x.hlo("reduce", &operands).attr("dimensions", list(&[axis]));
    let reduce = with_body(reduce, &[element, index, element, index], |args| {
        let [a, i, b, j] = [args[0], args[1], args[2], args[3]];
        let wins = a.compare(direction, b);
        let is_earlier = a.compare("EQ", b).hlo("and", &[i.compare("LT", j)]).emit();
        let keeps_index = wins.hlo("or", &[is_earlier]).emit();
        vec![wins.hlo("select", &[a, b]).emit(), keeps_index.hlo("select", &[i, j]).emit()]
    });
    Some(reduce.emit_all(&[element, index].map(Type::unranked))[1])
}

fn running(site: Site) -> Option<Expr> {
    let [x, axis] = site.inputs()?;
    let (shape, reverse) = (x.static_shape()?, site.flag("reverse"));
    let axis = axis_of(axis.as_int()?, shape.len())? as usize;
    let (size, combiner) =
        (shape[axis], if site.name() == "tf.Cumsum" { "add" } else { "multiply" });
    if size == 0 {
        return Some(x);
    }
    let toward = |near: i64, far: i64| if reverse { (far, near) } else { (near, far) };
    let mut axes = vec![Axis::TRIVIAL; shape.len()];
    axes[axis] = Axis { size, padding: toward(size - 1, 0), ..Axis::TRIVIAL };
    let mut totals = x.cast(accumulator(x.element())).windowed(combiner, &axes)?;
    if site.flag("exclusive") {
        let mut margins = vec![(0, 0); shape.len()];
        margins[axis] = toward(1, -1);
        totals = totals.padded(&margins, neutral(site.graph, combiner, totals.element())?);
    }
    Some(totals.cast(x.element()))
}

/// The first `k` in the order of `direction` along the last axis, and their indices.
pub fn best<'g>(x: Expr<'g>, k: i64, direction: &str, index: Type) -> Option<[Expr<'g>; 2]> {
    let (shape, element) = (x.static_shape()?, x.element());
    let axis = axis_of(-1, shape.len())?;
    let sort = x
        .hlo("sort", &[iota(x.graph, shape, axis, index)])
        .attr("dimension", axis)
        .attr("is_stable", true);
    let sort = with_body(sort, &[element, element, index, index], |args| {
        vec![args[0].compare(direction, args[1])]
    });
    let sorted = sort.emit_all(&[x.ty(), x.ty().with_element(index)]);
    Some([sorted[0].part(axis, 0, k)?, sorted[1].part(axis, 0, k)?])
}

fn top_k(site: Site) -> Option<[Expr; 2]> {
    let operands = site.operands();
    let k = operands.get(1).map_or(site.get("k"), |k| k.as_int())?;
    best(*operands.first()?, k, "GT", site.types().get(1)?.element())
}

fn nth_element(site: Site) -> Option<Expr> {
    let [x, place] = site.inputs()?;
    let direction = if site.flag("reverse") { "GT" } else { "LT" };
    let [sorted, _] = best(x, x.ty().dim(-1)?, direction, Type::I32)?;
    Some(sorted.gather(place, -1))
}

/// The exact answer is as good as any approximation.
fn approximate_top_k(site: Site) -> Option<[Expr; 2]> {
    let [x] = site.inputs()?;
    require!(site.flag("aggregate_to_topk"));
    let axis = axis_of(site.get("reduction_dimension")?, x.rank()?)?;
    let order = [others(x.rank()?, &[axis]), vec![axis]].concat();
    let direction = if site.flag("is_max_k") { "GT" } else { "LT" };
    Some(
        best(x.permuted(&order), site.get("k")?, direction, Type::I32)?
            .map(|it| it.permuted(&inverse(&order))),
    )
}
