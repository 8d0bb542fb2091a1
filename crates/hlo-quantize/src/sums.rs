//! `optimize-int-graph`: one offset for the sums of an integer layer.

use tfmill_hlo::mnemonic;
use tfmill_ir::{intern, require};
use tfmill_rewrite::{Greedy, Pass, Rule};
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub static GROUP_OFFSETS: Pass = Pass::on_functions(
    "optimize-int-graph",
    "Adds up the offsets of an integer product before they meet it, so that constant ones can fold",
    |ir, function, _| Greedy::conversion(&[RULES]).run(ir, function),
);

const RULES: &[Rule] = formulas![
    "chlo.broadcast_add" | "chlo.broadcast_subtract" | "stablehlo.add" | "stablehlo.subtract"
    | "mhlo.add" | "mhlo.subtract" => group_offsets,
];

/// The name of the op up to `add` or `subtract`, if it broadcasts to the last axes or not at all.
fn family(site: Site) -> Option<&'static str> {
    let (name, rank) = (site.name(), site.ty().rank()? as i64);
    let axes = site.read(|ir, op| tfmill_hlo::attrs::ints(ir, op, "broadcast_dimensions"));
    require!(axes.is_none_or(|axes| axes.iter().copied().eq(rank - axes.len() as i64..rank)));
    name.strip_suffix("add").or(name.strip_suffix("subtract"))
}

/// (product ± a) ± b  =>  product ± (a ± b), which is exact since integers wrap around
fn group_offsets(outer: Site) -> Option<Expr> {
    let [partial, second] = outer.inputs()?;
    let inner = partial.producer().filter(|_| partial.has_one_use() && partial.ty().is_int())?;
    let (prefix, [product, first]) = (family(outer)?, inner.inputs()?);
    require!(family(inner)? == prefix);
    require!(matches!(product.producer()?.read(mnemonic), "convolution" | "dot" | "dot_general"));
    let name = intern(&format!(
        "{prefix}{}",
        if inner.name() == outer.name() { "add" } else { "subtract" }
    ));
    let shape = tfmill_kernels::shape::broadcast(first.shape()?, second.shape()?).ok()?;
    let offset = first.op(name, &[second]).emit_as(first.ty().with_shape(&shape));
    Some(product.op(inner.name(), &[offset]).emit_as(outer.ty()))
}
