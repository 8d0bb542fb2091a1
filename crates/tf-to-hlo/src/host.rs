//! Queues between the host and the device.

use crate::sharding;
use tfmill_hlo_passes::build::op;
use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "tf.InfeedDequeue" | "tf.InfeedDequeueTuple" => infeed,
    "tf.OutfeedEnqueue" | "tf.OutfeedEnqueueTuple" => outfeed,
];

fn token(site: Site) -> Expr {
    op(site.graph, "create_token", &[]).emit_as(Type::dialect("stablehlo.token", &[]))
}

fn infeed(site: Site) -> Option<Vec<Expr>> {
    let (token, types) = (token(site), site.types());
    require!(types.iter().all(|ty| ty.is_static()));
    let mut infeed = op(site.graph, "infeed", &[token]).attr("infeed_config", "");
    if let Some(stated) = sharding::stated(site) {
        infeed = infeed.attr(sharding::ATTR, sharding::with_token(stated)?);
    }
    Some(infeed.emit_all(&[&types[..], &[token.ty()]].concat())[..types.len()].to_vec())
}

fn outfeed(site: Site) -> Option<Vec<Expr>> {
    require!(sharding::stated(site).is_none());
    let token = token(site);
    let operands = [site.operands(), vec![token]].concat();
    op(site.graph, "outfeed", &operands).attr("outfeed_config", "").emit_as(token.ty());
    Some(Vec::new())
}
