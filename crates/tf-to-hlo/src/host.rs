//! Queues between the host and the device.

use tfmill_hlo_passes::build::op;
use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub const RULES: &[Rule] =
    formulas!["tf.InfeedDequeueTuple" => infeed, "tf.OutfeedEnqueueTuple" => outfeed];

fn token(site: Site) -> Option<Expr> {
    require!(site.graph.ir().attr(site.op, "_XlaSharding").is_none());
    Some(op(site.graph, "create_token", &[]).emit_as(Type::dialect("stablehlo.token", &[])))
}

fn infeed(site: Site) -> Option<Vec<Expr>> {
    let (token, types) = (token(site)?, site.types());
    require!(types.iter().all(|ty| ty.is_static()));
    let infeed = op(site.graph, "infeed", &[token]).attr("infeed_config", "");
    Some(infeed.emit_all(&[&types[..], &[token.ty()]].concat())[..types.len()].to_vec())
}

fn outfeed(site: Site) -> Option<Vec<Expr>> {
    let token = token(site)?;
    let operands = [site.operands(), vec![token]].concat();
    op(site.graph, "outfeed", &operands).attr("outfeed_config", "").emit_as(token.ty());
    Some(Vec::new())
}
