//! Constraints as data, and the two checks that read them: the verifier's and the runtime's.

use std::ops::Range;

use tfmill_ir::{Ir, Op, Port, Query, Result, Type, Value, View, bail, ensure};

use crate::element::{Elements, QU8, describe, is_in, same_storage};
use crate::infer::broadcast_all;
use crate::version::is_per_axis;
use crate::{BroadcastTo, Concatenation, Spec};

/// Operands are named by position. One that is omitted, or whose rank is unknown, passes.
pub enum Constraint {
    /// The first result stores its elements as this operand does.
    Like(usize),
    /// Two operands store their elements alike.
    Alike(usize, usize),
    /// The result has the shape of the first operand.
    SameShape,
    /// The operands broadcast to the result.
    Broadcasts,
    /// Operands of different shapes have at most this many axes.
    BroadcastRank(usize),
    Rank(usize, usize),
    MinRank(usize, usize),
    MaxRank(usize, usize),
    /// The operand's rank must be known.
    Ranked(usize),
    /// An operand's axis has at most this size.
    MaxSize(usize, i64, i64),
    /// An axis of one operand has the size of an axis of another.
    SameSize((usize, i64), (usize, i64)),
    /// The attribute is a number above zero.
    Positive(&'static str),
    NotNegative(&'static str),
    /// The op only moves values, so all that is quantized has one scale.
    SameScale,
    /// The results fit what the op's shape function gives.
    Inferred,
    Check(fn(&Ir, Op) -> Result),
}

impl Constraint {
    fn check(&self, ir: &Ir, op: Op) -> Result {
        let operand = |index| ir.operand(op, index).map(|v| ir.ty(v)).filter(|ty| ty.is_tensor());
        let rank = |index| operand(index).and_then(Type::rank);
        let size = |(index, axis)| operand(index).and_then(|ty| ty.dim(axis));
        let name = |index| operand_name(ir, op, index);
        let expect_rank = |index, fits: &dyn Fn(usize) -> bool, bound: &str, limit| -> Result {
            match rank(index).filter(|&rank| !fits(rank)) {
                Some(rank) => bail!("needs '{}' of rank {bound}{limit}, not {rank}", name(index)),
                None => Ok(()),
            }
        };
        match *self {
            Self::Like(index) => {
                if let Some((input, output)) = operand(index).zip(ir.result_type(op)) {
                    let same = same_storage(input, output);
                    ensure!(same, "cannot give {output} for '{}' of {input}", name(index));
                }
            }
            Self::Alike(first, second) => {
                if let Some((a, b)) = operand(first).zip(operand(second)) {
                    ensure!(same_storage(a, b), "cannot mix the elements of {a} and {b}");
                }
            }
            Self::SameShape => {
                if let Some((input, output)) = operand(0).zip(ir.result_type(op)) {
                    ensure!(
                        input.has_compatible_shape(output),
                        "cannot turn {input} into {output}"
                    );
                }
            }
            Self::Broadcasts => broadcasts(ir, op)?,
            Self::BroadcastRank(limit) => broadcast_rank(ir, op, limit)?,
            Self::Rank(index, n) => expect_rank(index, &|rank| rank == n, "", n)?,
            Self::MinRank(index, n) => expect_rank(index, &|rank| rank >= n, "at least ", n)?,
            Self::MaxRank(index, n) => expect_rank(index, &|rank| rank <= n, "at most ", n)?,
            Self::Ranked(index) => {
                ensure!(rank(index).is_some(), "needs '{}' of a known rank", name(index));
            }
            Self::MaxSize(index, axis, limit) => {
                let fits = size((index, axis)).is_none_or(|size| size <= limit);
                ensure!(fits, "takes at most {limit} along axis {axis} of '{}'", name(index));
            }
            Self::SameSize(first, second) => {
                if let Some((a, b)) = size(first).zip(size(second)) {
                    let (left, right) = (name(first.0), name(second.0));
                    ensure!(
                        a == b,
                        "has a size of {a} in '{left}', which must be {b} for '{right}'"
                    );
                }
            }
            Self::Positive(attr) => {
                ensure!(number(ir, op, attr).is_none_or(|n| n > 0.0), "needs a positive '{attr}'");
            }
            Self::NotNegative(attr) => {
                ensure!(number(ir, op, attr).is_none_or(|n| n >= 0.0), "has a negative '{attr}'");
            }
            Self::SameScale => same_scale(ir, op)?,
            Self::Inferred => {
                let inferred = Query::new(ir, op).infer().unwrap_or_default();
                for (found, expected) in ir.result_types(op).into_iter().zip(inferred) {
                    ensure!(found.has_compatible_shape(expected), "gives {expected}, not {found}");
                }
            }
            Self::Check(check) => check(ir, op)?,
        }
        Ok(())
    }
}

fn number(ir: &Ir, op: Op, attr: &str) -> Option<f64> {
    ir.get::<f64>(op, attr).or_else(|| Some(ir.get::<i64>(op, attr)? as f64))
}

fn operand_name(ir: &Ir, op: Op, index: usize) -> &'static str {
    let mut ports = ir.def(op).operands.iter().zip(ir.operand_ranges(op).unwrap_or_default());
    ports.find(|(_, range)| range.contains(&index)).map_or("", |(port, _)| port.name)
}

fn broadcasts(ir: &Ir, op: Op) -> Result {
    let shapes: Vec<_> = ir.operands(op).iter().filter_map(|&value| ir.shape(value)).collect();
    let Some(common) = broadcast_all(&shapes) else {
        bail!("has operands whose shapes do not broadcast");
    };
    if let Some(result) = ir.result_type(op).filter(|_| shapes.len() == ir.operands(op).len()) {
        let expected = result.with_shape(&common);
        ensure!(result.has_compatible_shape(expected), "gives {expected}, not {result}");
    }
    Ok(())
}

fn broadcast_rank(ir: &Ir, op: Op, limit: usize) -> Result {
    let operands = ir.operands(op);
    let rank = operands.iter().filter_map(|&value| ir.rank(value)).max().unwrap_or(0);
    let target = |value| ir.def_as::<BroadcastTo>(value).map(|broadcast| broadcast.shape);
    let same_shape = |&[a, b]: &[Value; 2]| {
        let is_static = ir.ty(a).is_static() && ir.shape(a) == ir.shape(b);
        a == b || is_static || (target(a).is_some() && target(a) == target(b))
    };
    let fits = rank <= limit || operands.array_windows().all(same_shape);
    ensure!(fits, "broadcasts only up to rank {limit}, not {rank}");
    Ok(())
}

fn same_scale(ir: &Ir, op: Op) -> Result {
    let types = ir.operand_types(op).into_iter().chain(ir.result_types(op));
    // The kernel that joins unsigned bytes rescales them.
    let rescales = |ty: Type| ir.is(op, Concatenation::NAME) && is_in(ty, QU8);
    let mut quantized =
        types.filter(|&ty| ty.quant().is_some() && !is_per_axis(ty) && !rescales(ty));
    let Some(first) = quantized.next() else { return Ok(()) };
    let params = |ty: Type| ty.quant().map(|quant| &quant.params);
    match quantized.find(|&other| params(other) != params(first)) {
        Some(other) => bail!("cannot rescale between {} and {}", first.element(), other.element()),
        None => Ok(()),
    }
}

fn check_elements(
    ir: &Ir,
    values: &[Value],
    (ports, ranges): (&[Port], Option<Vec<Range<usize>>>),
    allowed: &[Elements],
) -> Result {
    for ((port, range), &elements) in ports.iter().zip(ranges.unwrap_or_default()).zip(allowed) {
        for ty in values[range].iter().map(|&value| ir.ty(value)).filter(|&ty| ty != Type::NONE) {
            let (name, found) = (port.name, ty.element());
            let fits = is_in(ty, elements);
            ensure!(fits, "has no kernel for '{name}' of {found}, only for {}", describe(elements));
        }
    }
    Ok(())
}

pub(crate) fn verify(ir: &Ir, op: Op) -> Result {
    let constraints = Spec::of(ir, op).map_or(&[][..], |spec| spec.requires);
    constraints.iter().try_for_each(|constraint| constraint.check(ir, op))
}

/// Checks that LiteRT has a kernel for the types and shapes of `op`. Ops of other dialects pass.
pub fn check_runtime(ir: &Ir, op: Op) -> Result {
    let Some(spec) = Spec::of(ir, op) else { return Ok(()) };
    let def = ir.def(op);
    check_elements(ir, ir.operands(op), (def.operands, ir.operand_ranges(op)), spec.takes)
        .and_then(|()| {
            check_elements(ir, ir.results(op), (def.results, ir.result_ranges(op)), spec.gives)
        })
        .and_then(|()| spec.limits.iter().try_for_each(|limit| limit.check(ir, op)))
        .map_err(|fault| fault.or_at(ir, op))
}

/// Whether the kernel can take the ranks and shapes of `op`, whatever its elements.
pub fn is_within_limits(ir: &Ir, op: Op) -> bool {
    let limits = Spec::of(ir, op).map_or(&[][..], |spec| spec.limits);
    limits.iter().all(|limit| limit.check(ir, op).is_ok())
}
