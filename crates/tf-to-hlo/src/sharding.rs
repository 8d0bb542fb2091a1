//! How tensors are spread over devices, which XLA is told by attributes and custom calls.

use tfmill_hlo_passes::build::HloExpr;
use tfmill_ir::{Attr, Bytes, Name, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Draft, Expr, Site};
use tfmill_tf_files::Message;
use tfmill_tf_files::proto::{OpSharding, ShardingKind};

pub const RULES: &[Rule] = lowerings![
    "tf.XlaSetBound" => bound,
    "tf.XlaSharding" => annotation,
    "tf.XlaSpmdFullToShardShape" | "tf.XlaSpmdShardToFullShape" => change_of_view,
];

pub const ATTR: Name = "mhlo.sharding";

fn serialized(sharding: &OpSharding) -> Attr {
    Attr::Str(sharding.encode_to_vec().into())
}

fn first_core() -> OpSharding {
    let kind = ShardingKind::Maximal as i32;
    OpSharding { kind, tile_dims: vec![1], devices: vec![0], ..OpSharding::default() }
}

/// That of what goes to the host or comes from it: each core's own part, or all on the first core.
pub fn of_transfer(is_manual: bool) -> Attr {
    let manual = OpSharding { kind: ShardingKind::Manual as i32, ..OpSharding::default() };
    serialized(&if is_manual { manual } else { first_core() })
}

pub fn stated(site: Site) -> Option<Bytes> {
    let newer = site.get::<Bytes>("_XlaShardingV2").filter(|text| !text.is_empty());
    newer.or_else(|| site.get("_XlaSharding"))
}

/// The sharding of some results, for those and a token.
pub fn with_token(stated: Bytes) -> Option<Attr> {
    let mut sharding = OpSharding::decode(stated).ok()?;
    if sharding.kind == ShardingKind::Tuple as i32 {
        sharding.elements.push(first_core());
    }
    Some(serialized(&sharding))
}

/// XLA's text for a plain tiling. It takes any other sharding as the message.
fn readable(stated: Bytes) -> Option<Attr> {
    let sharding = OpSharding::decode(stated.clone()).ok()?;
    let (tile_dims, devices) = (sharding.tile_dims.clone(), sharding.devices.clone());
    let [sizes, cores] = [&tile_dims, &devices]
        .map(|list| list.iter().map(i64::to_string).collect::<Vec<_>>().join(","));
    let kind = ShardingKind::Tiled as i32;
    Some(match sharding == (OpSharding { kind, tile_dims, devices, ..OpSharding::default() }) {
        true => format!("{{devices=[{sizes}]{cores}}}").into(),
        false => Attr::Str(stated),
    })
}

fn custom_call<'g>(x: Expr<'g>, target: &str) -> Draft<'g> {
    x.hlo("custom_call", &[]).attr("call_target_name", target)
}

/// The setting that leaves some axes for XLA to shard.
fn free_axes(site: Site) -> Option<String> {
    let axes = site.get::<Vec<i64>>("unspecified_dims").filter(|axes| !axes.is_empty())?;
    let axes: Vec<String> = axes.iter().map(i64::to_string).collect();
    Some(format!("unspecified_dims=[{}]", axes.join(",")))
}

fn annotation(site: Site) -> Option<Expr> {
    let [x] = site.inputs().filter(|[x]| x.rank().is_some())?;
    let call = custom_call(x, "Sharding").attr(ATTR, Attr::Str(stated(site)?));
    let call = free_axes(site).into_iter().fold(call, |call, it| call.attr("backend_config", it));
    Some(call.emit_as(x.ty()))
}

/// Between the whole tensor, which XLA spreads, and each device's own part.
fn change_of_view(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    require!(site.get("dim").unwrap_or(-1) < 0 && site.ty().is_static());
    let (tiled, manual) = (readable(site.get("manual_sharding")?)?, Attr::from("{manual}"));
    let (before, target, after) = match site.name() {
        "tf.XlaSpmdFullToShardShape" => (tiled, "SPMDFullToShardShape", manual),
        _ => (manual, "SPMDShardToFullShape", tiled),
    };
    let setting = free_axes(site).unwrap_or_default();
    let call = |x, target| custom_call(x, target).attr("backend_config", setting.as_str());
    let annotated = call(x, "Sharding").attr(ATTR, before).emit_as(x.ty());
    Some(call(annotated, target).attr(ATTR, after).emit_as(site.ty()))
}

fn bound(site: Site) -> Option<Expr> {
    let [x, most] = site.inputs()?;
    let call = custom_call(x, "SetBound").attr("backend_config", "");
    Some(call.attr("mhlo.literal", most.as_tensor()?).emit_as(x.ty()))
}
