//! Matrix products.

use crate::site::{reshaped, sizes_at, transposed};
use tfmill_hlo::dimensions::{Dot, others};
use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings!["dot" | "dot_general" => dot, "einsum" => einsum];

fn einsum(site: Site) -> Option<Expr> {
    let equation: String = site.get("einsum_config")?;
    Some(site.graph.op("tf.Einsum", &site.operands()).attr("equation", equation).emit_as(site.ty()))
}

fn dot(site: Site) -> Option<Expr> {
    let ([lhs, rhs], graph, result) = (site.inputs()?, site.graph, site.ty().element());
    let it = site.read(Dot::of).unwrap_or(Dot {
        lhs_contracting_dimensions: vec![lhs.rank()? as i64 - 1],
        rhs_contracting_dimensions: vec![0],
        ..Dot::default()
    });
    // `tf` multiplies no other integers. Those of 32 bits wrap around to the same low bits.
    let element = match [Type::BOOL, Type::I8, Type::U8, Type::U16, Type::U32].contains(&result) {
        true => Type::I32,
        false => result,
    };
    require!(element != Type::U64);
    let widens = [lhs.element(), rhs.element(), element] == [Type::I8, Type::I8, Type::I32];
    let [lhs, rhs] = [lhs, rhs].map(|x| if widens { x } else { x.cast(element) });
    let (lhs_batch, lhs_summed) = (&it.lhs_batching_dimensions, &it.lhs_contracting_dimensions);
    let (rhs_batch, rhs_summed) = (&it.rhs_batching_dimensions, &it.rhs_contracting_dimensions);
    let rows = others(lhs.rank()?, &[&lhs_batch[..], lhs_summed].concat());
    let columns = others(rhs.rank()?, &[&rhs_batch[..], rhs_summed].concat());
    let left = transposed(lhs, &[&lhs_batch[..], &rows, lhs_summed].concat());
    let right = transposed(rhs, &[&rhs_batch[..], rhs_summed, &columns].concat());
    let multiply = |a, b| graph.op("tf.BatchMatMulV3", &[a, b]).emit_to(element).cast(result);
    // A matrix is applied to any number of leading axes as they are.
    let rows_fit = rows.len() == 1 || rows.len() > 1 && lhs_batch.is_empty();
    if rows_fit && lhs_summed.len() == 1 && columns.len() == 1 {
        return Some(multiply(left, right));
    }
    let (batch, depth) = (sizes_at(lhs, lhs_batch)?, graph.product(&sizes_at(lhs, lhs_summed)?));
    let (rows, columns) = (sizes_at(lhs, &rows)?, sizes_at(rhs, &columns)?);
    let left = reshaped(left, &[&batch[..], &[graph.product(&rows), depth]].concat());
    let right = reshaped(right, &[&batch[..], &[depth, graph.product(&columns)]].concat());
    Some(reshaped(multiply(left, right), &[batch, rows, columns].concat()))
}
