//! The verifier of `tf` ops: what their signatures demand, then what [`table`] adds.
//!
//! An unknown rank, size or value satisfies every constraint.

mod arrays;
mod control;
mod declared;
mod nn;
mod table;
mod xla;

use crate::signature::{Arg, Signature};
use std::ops::Range;
use tfmill_ir::display::List;
use tfmill_ir::{Ir, Name, Op, Query, Result, Type, Value, bail, ensure};
use tfmill_kernels::shape;

pub(crate) use control::{agree, function};

/// The `verify` hook of every op that MLIR defines.
pub(crate) fn verify(ir: &Ir, op: Op) -> Result {
    let Some(signature) = crate::signature_of(ir, op) else { return Ok(()) };
    let subject = Subject { ir, op, signature };
    declared::check(subject)?;
    table::constraints(signature.name).iter().try_for_each(|constraint| constraint.check(subject))
}

/// The `verify_regions` hook of the same ops.
pub(crate) fn verify_regions(ir: &Ir, op: Op) -> Result {
    control::regions(ir, op)
}

/// Operands and results are named as in the signature. A list stands for each of its entries.
enum Constraint {
    /// The least and the greatest rank.
    Rank(&'static [Name], usize, usize),
    /// The size of an axis.
    Size(Name, usize, i64),
    SameShape(&'static [Name]),
    /// Each element of the first is an axis of the second, and may count from the end.
    AxesOf(Name, Name),
    /// A bound on every element.
    AtLeast(Name, i64),
    /// Bounds on an integer attribute, or on each entry of one.
    AttrWithin(Name, i64, i64),
    /// An attribute names a function, with so many arguments if that is given.
    Function(Name, Option<usize>),
    /// The op's shape function accepts the operands.
    Fits,
    /// The results may have the shapes that the op's shape function gives.
    Inferred,
    Check(fn(Subject) -> Result),
}

impl Constraint {
    fn check(&self, s: Subject) -> Result {
        match *self {
            Constraint::Rank(ports, least, most) => {
                ports.iter().try_for_each(|port| s.expect_rank(port, least, most))?;
            }
            Constraint::Size(port, axis, size) => {
                let actual = s.dim(port, axis as i64).unwrap_or(size);
                ensure!(
                    actual == size,
                    "needs size {size} on axis {axis} of '{port}', not {actual}"
                );
            }
            Constraint::SameShape(ports) => {
                let values = ports.iter().flat_map(|port| s.values(port));
                merged(values.filter_map(|&value| s.ir.shape(value)))
                    .ok_or_else(|| format!("needs one shape for '{}'", ports.join("', '")))?;
            }
            Constraint::AxesOf(axes, port) => {
                s.ints(axes)
                    .into_iter()
                    .flatten()
                    .try_for_each(|axis| s.expect_axis(axis, port, 0))?;
            }
            Constraint::AtLeast(port, least) => {
                if let Some(low) = s.ints(port).into_iter().flatten().find(|&int| int < least) {
                    bail!("needs '{port}' to be at least {least}, not {low}");
                }
            }
            Constraint::AttrWithin(attr, least, most) => {
                for int in s.attr_ints(attr) {
                    ensure!(int >= least, "needs '{attr}' to be at least {least}, not {int}");
                    ensure!(int <= most, "needs '{attr}' to be at most {most}, not {int}");
                }
            }
            Constraint::Function(attr, arity) => {
                let taken = s.ir.signature(function(s.ir, s.op, attr)?).0.len();
                let arity = arity.unwrap_or(taken);
                ensure!(taken == arity, "needs '{attr}' to take {arity} arguments, not {taken}");
            }
            Constraint::Fits => s.expect_fit()?,
            Constraint::Inferred => s.expect_inferred()?,
            Constraint::Check(check) => check(s)?,
        }
        Ok(())
    }
}

/// What is known of a shape that is all of `shapes`, or `None` if they contradict each other.
fn merged<'a>(mut shapes: impl Iterator<Item = &'a [i64]>) -> Option<Vec<i64>> {
    let first = shapes.next().unwrap_or_default().to_vec();
    shapes.try_fold(first, |known, next| shape::merge(&known, next).ok())
}

/// The op under scrutiny.
#[derive(Clone, Copy)]
struct Subject<'a> {
    ir: &'a Ir,
    op: Op,
    signature: &'static Signature,
}

impl<'a> Subject<'a> {
    /// Each input and then each output of the signature, with its values.
    fn ports(self) -> impl Iterator<Item = (&'static Arg, &'a [Value])> {
        let Subject { ir, op, signature } = self;
        let side =
            |args: &'static [Arg], ranges: Option<Vec<Range<usize>>>, values: &'a [Value]| {
                let ranges = ranges.filter(|ranges| ranges.len() == args.len()).unwrap_or_default();
                args.iter().zip(ranges).map(move |(arg, range)| (arg, &values[range]))
            };
        side(&signature.inputs, ir.operand_ranges(op), ir.operands(op)).chain(side(
            &signature.outputs,
            ir.result_ranges(op),
            ir.results(op),
        ))
    }

    fn values(self, port: &str) -> &'a [Value] {
        self.ports().find(|(arg, _)| arg.name == port).map_or(&[], |(_, values)| values)
    }

    fn ty(self, port: &str) -> Option<Type> {
        Some(self.ir.ty(*self.values(port).first()?))
    }

    fn shape(self, port: &str) -> Option<&'static [i64]> {
        self.ty(port)?.shape()
    }

    fn rank(self, port: &str) -> Option<usize> {
        self.ty(port)?.rank()
    }

    fn dim(self, port: &str, axis: i64) -> Option<i64> {
        self.ty(port)?.dim(axis)
    }

    fn ints(self, port: &str) -> Option<Vec<i64>> {
        self.ir.const_ints(*self.values(port).first()?)
    }

    fn int(self, port: &str) -> Option<i64> {
        self.ir.const_int(*self.values(port).first()?)
    }

    /// An integer attribute or a list of them; empty if it is absent.
    fn attr_ints(self, attr: &str) -> Vec<i64> {
        let single = || self.ir.get(self.op, attr).map(|int| vec![int]);
        self.ir.get(self.op, attr).or_else(single).unwrap_or_default()
    }

    fn attr_int(self, attr: &str) -> i64 {
        self.ir.get(self.op, attr).unwrap_or_default()
    }

    fn expect_rank(self, port: &str, least: usize, most: usize) -> Result {
        for rank in self.values(port).iter().filter_map(|&value| self.ir.rank(value)) {
            ensure!(rank == least || least < most, "needs rank {least} for '{port}', not {rank}");
            ensure!(rank >= least, "needs rank {least} or more for '{port}', not {rank}");
            ensure!(rank <= most, "needs rank {most} or less for '{port}', not {rank}");
        }
        Ok(())
    }

    /// `added` is the number of axes that the op inserts before `axis` is applied.
    fn expect_axis(self, axis: i64, port: &str, added: usize) -> Result {
        for rank in self.values(port).iter().filter_map(|&value| self.ir.rank(value)) {
            let fits = shape::axis(axis, rank + added).is_ok();
            ensure!(fits, "cannot apply the axis {axis} to '{port}', which has rank {rank}");
        }
        Ok(())
    }

    fn expect_fit(self) -> Result {
        let misfit = crate::infer::misfit(&Query::new(self.ir, self.op));
        misfit.map_or(Ok(()), |error| Err(format!("has unfit operands: {error}").into()))
    }

    fn expect_inferred(self) -> Result {
        let inferred = Query::new(self.ir, self.op).infer().unwrap_or_default();
        let declared = self.ir.result_types(self.op);
        let fits = inferred.iter().zip(&declared).all(|(a, b)| a.has_compatible_shape(*b));
        ensure!(fits, "gives {}, not {}", List(&inferred), List(&declared));
        Ok(())
    }
}

/// Fails if two sizes that must be equal are known to differ.
fn same_size(a: Option<i64>, b: Option<i64>, what: &str) -> Result {
    match a.zip(b) {
        Some((a, b)) if a != b => bail!("needs {what} to agree, but they are {a} and {b}"),
        _ => Ok(()),
    }
}
