//! One element-wise op on a whole tensor, in place of one on each of its parts.

use tfmill_ir::{Op, OpState, require};
use tfmill_rewrite::{Outcome, Rewriter, Rule};

use crate::expr::{Expr, Site};
use crate::formulas;

const UNARY: [&str; 2] = ["tf.Log1p", "tf.Neg"];
/// Each with the right operand that leaves the left one as it is.
const BINARY: [(&str, f64); 4] =
    [("tf.AddV2", 0.0), ("tf.Sub", 0.0), ("tf.Mul", 1.0), ("tf.RealDiv", 1.0)];

const FORMULAS: &[Rule] =
    formulas!["tf.ConcatV2" => unary_out_of_concat, "tf.ConcatV2" => binary_out_of_concat];

pub static RULES: &[Rule] =
    &[FORMULAS[0], FORMULAS[1], tfmill_rewrite::rules!["tf.Unpack" => unary_before_unpack][0]];

fn unary_out_of_concat(concat: Site) -> Option<Expr> {
    let operands = concat.operands();
    let (&axis, parts) = operands.split_last()?;
    let name = Some(parts.first()?.producer()?.name()).filter(|name| UNARY.contains(name))?;
    let sources: Option<Vec<_>> = parts
        .iter()
        .map(|part| Some(part.made_by::<1>(name).filter(|_| part.has_one_use())?[0]))
        .collect();
    Some(
        concat
            .graph
            .op("tf.ConcatV2", &[sources?, vec![axis]].concat())
            .emit_as(concat.ty())
            .apply(name, &[]),
    )
}

/// Columns that are each combined with a scalar: `concat(a * s, b * t) = concat(a, b) * [s, t]`.
/// A minority of the columns may lack the op.
fn binary_out_of_concat(concat: Site) -> Option<Expr> {
    let (graph, operands) = (concat.graph, concat.operands());
    let (&axis, parts) = operands.split_last()?;
    let rank = concat.ty().rank()?;
    require!(
        rank > 0
            && axis.as_int()? == rank as i64 - 1
            && parts.iter().all(|part| part.ty().dim(-1) == Some(1))
    );
    let count = |name| {
        parts.iter().filter(|part| part.defined_by(name).is_some() && part.has_one_use()).count()
    };
    let (name, neutral) =
        BINARY.into_iter().find(|&(name, _)| count(name) > 1 && 2 * count(name) > parts.len())?;

    let pair = |part: &Expr<'_>| part.made_by::<2>(name).map(|pair| pair.map(|it| it.value));
    let pairs: Vec<_> = parts
        .iter()
        .map(|part| pair(part).unwrap_or_else(|| [part.value, part.scalar(neutral).value]))
        .collect();
    let sides =
        [0, 1].map(|side| pairs.iter().map(|pair| graph.expr(pair[side])).collect::<Vec<_>>());
    let have_rank = |side: usize, rank| sides[side].iter().all(|it| it.rank() == Some(rank));
    let scalars = (0..2).find(|&side| have_rank(side, 0) && have_rank(1 - side, rank))?;
    let [a, b] = [0, 1].map(|side| {
        if side == scalars { graph.pack(&sides[side], 0) } else { graph.concat(&sides[side], axis) }
    });
    Some(a.apply(name, &[b]))
}

fn unary_before_unpack(rw: &mut Rewriter, unpack: Op) -> Option<Outcome> {
    let users: Vec<Op> =
        rw.results(unpack).iter().map(|&part| rw.single_user(part)).collect::<Option<_>>()?;
    let (name, [whole]) = (rw.name(*users.first()?), rw.inputs(unpack)?);
    require!(UNARY.contains(&name) && users.iter().all(|&user| rw.is(user, name)));
    require!(users.iter().all(|&user| rw.operand_types(user) == rw.result_types(user)));
    let ty = rw.ty(whole);
    let mapped = rw.emit_as(ty, OpState::of(name, &[whole]));
    rw.set_operand(unpack, 0, mapped);
    for user in users {
        let part = rw.operands(user).to_vec();
        rw.replace(user, &part);
    }
    Some(Outcome::Edited)
}
