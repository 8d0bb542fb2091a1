//! How a tensor is spread over the cores of a replica.

use tfmill_ir::{Bytes, Ir, Op, require};
use tfmill_tf_files::Message;
use tfmill_tf_files::proto::{OpSharding, ShardingKind};

/// No pod has as many cores.
const MAX_CORES: i64 = 1 << 20;

/// The sharding that `op` states, as it is written.
pub(crate) fn stated(ir: &Ir, op: Op) -> Option<Bytes> {
    let newer = ir.get::<Bytes>(op, "_XlaShardingV2").filter(|text| !text.is_empty());
    newer.or_else(|| ir.get(op, "_XlaSharding"))
}

/// Whether the older and the newer form in which `op` may state its sharding say the same.
pub(crate) fn is_consistent(ir: &Ir, op: Op) -> bool {
    let (Some(older), Some(newer)) = (ir.get::<Bytes>(op, "_XlaSharding"), stated(ir, op)) else {
        return true;
    };
    agree(&older, &newer)
}

/// Whether two shardings are one, however each is written.
pub(crate) fn agree(a: &Bytes, b: &Bytes) -> bool {
    a == b || decode(a).zip(decode(b)).is_some_and(|(a, b)| are_equal(&a, &b))
}

fn are_equal(a: &OpSharding, b: &OpSharding) -> bool {
    let (left, right) = (&a.elements, &b.elements);
    a.kind == b.kind
        && (a.kind() != ShardingKind::Tiled || cuts(a) == cuts(b))
        && cores(a) == cores(b)
        && left.len() == right.len()
        && left.iter().zip(right).all(|(a, b)| are_equal(a, b))
}

/// The cores that a sharding names, in the order of its tiles.
pub(crate) fn cores(sharding: &OpSharding) -> Option<Vec<i64>> {
    if sharding.iota_dims.is_empty() { Some(sharding.devices.clone()) } else { iota(sharding) }
}

/// Reads the serialized message, or XLA's text such as `{devices=[2,1]0,1}`.
pub(crate) fn decode(bytes: &Bytes) -> Option<OpSharding> {
    match bytes.first() {
        Some(b'{') => parse(str::from_utf8(bytes).ok()?),
        _ => OpSharding::decode(bytes.clone()).ok(),
    }
}

pub(crate) fn encode(sharding: &OpSharding) -> Bytes {
    sharding.encode_to_vec().into()
}

pub(crate) fn on_core(core: i64) -> OpSharding {
    tiled(vec![1], vec![core], ShardingKind::Maximal)
}

/// Cuts the first of `rank` axes into one part for each core.
pub(crate) fn by_rows(rank: usize, cores: i64) -> OpSharding {
    let dims = (0..rank).map(|axis| if axis == 0 { cores } else { 1 }).collect();
    tiled(dims, (0..cores.min(MAX_CORES)).collect(), ShardingKind::Tiled)
}

fn tiled(tile_dims: Vec<i64>, devices: Vec<i64>, kind: ShardingKind) -> OpSharding {
    OpSharding { kind: kind as i32, tile_dims, devices, ..OpSharding::default() }
}

fn parse(text: &str) -> Option<OpSharding> {
    let text = text.strip_prefix('{')?.strip_suffix('}')?.trim();
    let text = text.split_once(" metadata=").map_or(text, |(sharding, _)| sharding);
    if let Some(core) = text.strip_prefix("maximal device=") {
        return Some(on_core(core.parse().ok()?));
    }
    let Some(text) = text.strip_prefix("devices=[") else {
        return Some(tiled(Vec::new(), Vec::new(), kind_named(text)?));
    };
    let (dims, text) = text.split_once(']')?;
    let (order, last_dims) = text.split_once(' ').unwrap_or((text, ""));
    let mut sharding = tiled(numbers(dims)?, Vec::new(), ShardingKind::Tiled);
    if let Some(iota) = order.strip_prefix("<=[") {
        let (dims, transposed) = iota.split_once(']')?;
        sharding.iota_dims = numbers(dims)?;
        sharding.iota_permutation = match transposed {
            "" => (0..sharding.iota_dims.len() as i32).collect(),
            _ => numbers(transposed.strip_prefix("T(")?.strip_suffix(')')?)?,
        };
    } else {
        sharding.devices = numbers(order)?;
    }
    match last_dims {
        "" => {}
        "last_tile_dim_replicate" => sharding.replicate_on_last_tile_dim = true,
        _ => {
            let kinds = last_dims.strip_prefix("last_tile_dims={")?.strip_suffix('}')?.split(',');
            let kinds = kinds.map(|name| Some(kind_named(name.trim())? as i32));
            sharding.last_tile_dims = kinds.collect::<Option<_>>()?;
        }
    }
    Some(sharding)
}

fn kind_named(name: &str) -> Option<ShardingKind> {
    match name {
        "replicated" => Some(ShardingKind::Replicated),
        "manual" => Some(ShardingKind::Manual),
        "unknown" => Some(ShardingKind::Unknown),
        _ => None,
    }
}

fn numbers<T: std::str::FromStr>(list: &str) -> Option<Vec<T>> {
    list.split(',').map(|number| number.trim().parse().ok()).collect()
}

/// Into how many parts each axis of the tensor is cut. Trailing tile axes only repeat the parts.
pub(crate) fn cuts(sharding: &OpSharding) -> &[i64] {
    let repeats = usize::from(sharding.replicate_on_last_tile_dim) + sharding.last_tile_dims.len();
    &sharding.tile_dims[..sharding.tile_dims.len().saturating_sub(repeats)]
}

fn product(sizes: &[i64]) -> Option<i64> {
    let times =
        |all: i64, &size: &i64| all.checked_mul(size).filter(|all| (1..=MAX_CORES).contains(all));
    sizes.iter().try_fold(1, times)
}

/// For each part of a tiled tensor in row-major order, the cores that hold it. `None` unless each
/// of `cores` holds exactly one.
pub(crate) fn holders(sharding: &OpSharding, cores: usize) -> Option<Vec<Vec<usize>>> {
    let order = self::cores(sharding)?;
    let mut sorted = order.clone();
    sorted.sort_unstable();
    require!(
        product(&sharding.tile_dims)? == cores as i64 && sorted.into_iter().eq(0..cores as i64)
    );
    let copies = cores / product(cuts(sharding))? as usize;
    Some(
        order.chunks(copies).map(|part| part.iter().map(|&core| core as usize).collect()).collect(),
    )
}

fn iota(sharding: &OpSharding) -> Option<Vec<i64>> {
    let dims = &sharding.iota_dims;
    let count = product(dims)?;
    let mut order = vec![0];
    for &axis in &sharding.iota_permutation {
        let (size, inner) = dims.get(usize::try_from(axis).ok()?..)?.split_first()?;
        let stride = product(inner)?;
        require!(order.len() as i64 * size <= count);
        order =
            order.iter().flat_map(|start| (0..*size).map(move |at| start + at * stride)).collect();
    }
    Some(order)
}

#[cfg(test)]
mod tests {
    use super::{holders, parse};

    #[test]
    fn each_form_names_the_holders() {
        let of = |text| holders(&parse(text)?, 4);
        assert_eq!(of("{devices=[2,2]3,2,1,0}").unwrap(), [[3], [2], [1], [0]]);
        assert_eq!(of("{devices=[4,1]<=[2,2]T(1,0)}").unwrap(), [[0], [2], [1], [3]]);
        assert_eq!(of("{devices=[2,2]<=[4] last_tile_dim_replicate}").unwrap(), [[0, 1], [2, 3]]);
        for text in ["{devices=[2,2]0,1,2,2}", "{devices=[0,4]<=[4]}", "{devices=[4]<=[4]T(7)}"] {
            assert!(of(text).is_none(), "{text}");
        }
    }
}
