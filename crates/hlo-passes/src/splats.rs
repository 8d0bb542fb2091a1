//! Constants of one repeated value, for formats that would store every element.

use crate::build::{HloExpr, filled, list};
use tfmill_ir::require;
use tfmill_rewrite::{Greedy, Pass, Rule};
use tfmill_tf::expr::{Expr, Site};

pub static UNFOLD_SPLATS: Pass = Pass::on_functions(
    "unfold-splat-constant-pass",
    "Turns each StableHLO or MHLO constant of one repeated value into a broadcast scalar",
    |ir, function, _| Greedy::conversion(&[RULES]).run(ir, function),
);

const RULES: &[Rule] = simplifications!["constant" => unfold];

fn unfold(site: Site) -> Option<Expr> {
    let value = site.results().first()?.as_tensor().filter(|it| it.len() > 1)?.as_splat()?;
    require!(site.ty().quant().is_none());
    let scalar = filled(site.graph, site.ty().with_shape(&[]), value)?;
    Some(
        scalar
            .hlo("broadcast_in_dim", &[])
            .attr("broadcast_dimensions", list(&[]))
            .emit_as(site.ty()),
    )
}
