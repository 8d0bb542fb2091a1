//! Cutting the inputs of a cluster into a part for each core, and joining the parts of its outputs.

use crate::wrappers::constant;
use crate::{marks, sharding};
use tfmill_ir::{Attrs, Builder, DYNAMIC, OpState, Result, Tensor, Type, Value, bail, ensure};
use tfmill_tf_files::proto::{OpSharding, ShardingKind};

/// A sharding, checked against a tensor's type and the number of cores.
pub(super) enum Spread {
    Everywhere,
    OnCore(usize),
    Tiled { cuts: Vec<i64>, holders: Vec<Vec<usize>> },
}

impl Spread {
    pub fn new(sharding: &OpSharding, ty: Type, cores: usize) -> Result<Spread> {
        Ok(match ShardingKind::try_from(sharding.kind) {
            Ok(ShardingKind::Maximal) => {
                let core = sharding.devices.first().and_then(|&core| usize::try_from(core).ok());
                Spread::OnCore(
                    core.filter(|&core| core < cores)
                        .ok_or("is on a core that the replica lacks")?,
                )
            }
            _ if cores == 1 => Spread::Everywhere,
            Ok(ShardingKind::Replicated) => Spread::Everywhere,
            Ok(ShardingKind::Tiled) => {
                let holders = sharding::holders(sharding, cores);
                let holders = holders.ok_or(format!("needs one tile for each of {cores} cores"))?;
                let cuts = sharding::cuts(sharding).to_vec();
                let extra = cuts.iter().skip(ty.rank().unwrap_or(usize::MAX));
                ensure!(
                    extra.into_iter().all(|&parts| parts == 1),
                    "is cut along an axis that {ty} lacks"
                );
                let spread = Spread::Tiled { cuts, holders };
                ensure!(
                    ty.is_static() || spread.padded(ty) == ty,
                    "cannot be cut evenly, nor {ty} padded"
                );
                spread
            }
            _ => bail!("must be replicated, maximal or tiled"),
        })
    }

    pub fn is_on(&self, core: usize) -> bool {
        !matches!(self, Spread::OnCore(only) if *only != core)
    }

    /// The axes that are cut, and into how many parts.
    fn cuts(&self) -> Vec<(usize, i64)> {
        let Spread::Tiled { cuts, .. } = self else { return Vec::new() };
        cuts.iter().copied().enumerate().filter(|&(_, parts)| parts > 1).collect()
    }

    /// The type of what one core holds.
    pub fn part(&self, ty: Type) -> Type {
        let cut = |ty, (axis, parts)| resized(ty, axis, |size| (size - 1).div_euclid(parts) + 1);
        self.cuts().into_iter().fold(ty, cut)
    }

    /// The type of all the parts together.
    fn padded(&self, ty: Type) -> Type {
        let join = |ty, (axis, parts)| resized(ty, axis, |size| size.saturating_mul(parts));
        self.cuts().into_iter().fold(self.part(ty), join)
    }

    /// What each of `cores` gets of `value`, whether it is there or not.
    pub fn split(&self, b: &mut Builder, value: Value, cores: usize) -> Vec<Value> {
        let mut by_core = vec![value; cores];
        let Spread::Tiled { holders, .. } = self else { return by_core };
        let source =
            b.defining_op(value).map(|op| b.attrs(op).filtered(|name| name == marks::BROADCAST));
        let marks = source.unwrap_or_default();
        let mut parts = vec![pad(b, value, self.padded(b.ty(value)), &marks)];
        for (axis, count) in self.cuts() {
            parts =
                parts.into_iter().flat_map(|part| split(b, part, axis, count, &marks)).collect();
        }
        for (part, cores) in parts.into_iter().zip(holders) {
            cores.iter().for_each(|&core| by_core[core] = part);
        }
        by_core
    }

    /// The whole tensor, given what each core that it is on holds.
    pub fn join(&self, b: &mut Builder, held: &[Value], ty: Type) -> Value {
        let Spread::Tiled { holders, .. } = self else { return held[0] };
        let mut parts: Vec<Value> = holders.iter().map(|cores| held[cores[0]]).collect();
        for (axis, count) in self.cuts().into_iter().rev() {
            parts = parts.chunks(count as usize).map(|row| concat(b, row, axis)).collect();
        }
        let Some(shape) = ty.shape().filter(|_| b.ty(parts[0]) != ty) else { return parts[0] };
        let begin = constant(b, Tensor::vector(vec![0i64; shape.len()]), Attrs::new());
        let size = constant(b, Tensor::vector(shape.to_vec()), Attrs::new());
        b.emit_as(ty, OpState::of("tf.Slice", &[parts[0], begin, size]))
    }
}

fn resized(ty: Type, axis: usize, resize: impl Fn(i64) -> i64) -> Type {
    let Some(shape) = ty.shape() else { return ty };
    let size = |(at, &size): (usize, &i64)| {
        if at == axis && size != DYNAMIC { resize(size) } else { size }
    };
    ty.with_shape(&shape.iter().enumerate().map(size).collect::<Vec<_>>())
}

fn pad(b: &mut Builder, value: Value, ty: Type, marks: &Attrs) -> Value {
    let (Some(old), Some(new)) = (b.shape(value), ty.shape()) else { return value };
    if old == new {
        return value;
    }
    let margins = old.iter().zip(new).flat_map(|(old, new)| [0, new - old]).collect();
    let margins = constant(b, Tensor::from_vec::<i64>(&[old.len(), 2], margins), Attrs::new());
    b.emit_as(ty, OpState::of("tf.Pad", &[value, margins]).attrs(marks.clone()))
}

fn split(b: &mut Builder, value: Value, axis: usize, count: i64, marks: &Attrs) -> Vec<Value> {
    let part = resized(b.ty(value), axis, |size| size / count);
    let axis = constant(b, Tensor::scalar(axis as i32), marks.clone());
    let split = OpState::of("tf.Split", &[axis, value]).results(&vec![part; count as usize]);
    let split = b.build(split.attrs(marks.clone()).attr("num_split", count as i32));
    b.results(split).to_vec()
}

fn concat(b: &mut Builder, parts: &[Value], axis: usize) -> Value {
    let ty = resized(b.ty(parts[0]), axis, |size| size.saturating_mul(parts.len() as i64));
    let axis = constant(b, Tensor::scalar(axis as i32), Attrs::new());
    b.emit_as(ty, OpState::of("tf.Concat", &[&[axis], parts].concat()))
}
