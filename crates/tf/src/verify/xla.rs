//! The checks of XLA and TPU ops that a table cannot state.

use super::{Subject, arrays, function, same_size};
use crate::data_type::is_resource;
use tfmill_ir::{Result, Type, bail, ensure};
use tfmill_text::ParseOptions;

pub(super) fn broadcast_helper(s: Subject) -> Result {
    let ranks = s.rank("lhs").zip(s.rank("rhs"));
    let Some(((lhs, rhs), axes)) = ranks.zip(s.ints("broadcast_dims")) else { return Ok(()) };
    let (lower, higher) = (lhs.min(rhs), lhs.max(rhs));
    let is_complete = axes.len() == lower || (axes.is_empty() && lower == higher);
    ensure!(is_complete, "needs {lower} entries in 'broadcast_dims', not {}", axes.len());
    let in_range = axes.iter().all(|axis| (0..higher as i64).contains(axis));
    ensure!(in_range, "needs 'broadcast_dims' to be axes of its larger operand");
    Ok(())
}

/// The vectors that describe a window have an entry for each axis of `input`.
pub(super) fn windows(s: Subject, input: &str) -> Result {
    let rank = s.rank(input).map(|rank| rank as i64);
    for port in ["window_dimensions", "window_strides", "base_dilations", "window_dilations"] {
        s.expect_rank(port, 1, 1)?;
        same_size(s.dim(port, 0), rank, &format!("the length of '{port}' and the rank"))?;
    }
    Ok(())
}

pub(super) fn selector(s: Subject) -> Result {
    let results = s.ir.signature(function(s.ir, s.op, "select")?).1;
    let is_predicate = matches!(results, [ty] if ty.element() == Type::BOOL);
    ensure!(is_predicate, "needs 'select' to return one Boolean");
    Ok(())
}

pub(super) fn variadic_reduce(s: Subject) -> Result {
    let inputs = s.values("inputs").len();
    arrays::count(s, "inputs", 1, usize::MAX)?;
    arrays::count(s, "init_values", inputs, inputs)?;
    s.attr_ints("dimensions_to_reduce").into_iter().try_for_each(|a| s.expect_axis(a, "inputs", 0))
}

pub(super) fn static_bounds(s: Subject) -> Result {
    let Some([input, bounds]) = s.ir.inputs(s.op) else { bail!("takes a tensor and its bounds") };
    let rank = s.ir.rank(input);
    ensure!(rank.is_none_or(|rank| rank <= 2), "takes tensors of rank 2 or less");
    ensure!(s.ir.rank(bounds).is_none_or(|rank| rank == 1), "needs a vector of bounds");
    same_size(s.ir.ty(bounds).dim(0), rank.map(|rank| rank as i64), "the bounds and the rank")
}

pub(super) fn host_module(s: Subject) -> Result {
    let text = s.ir.str_attr(s.op, "host_mlir_module").unwrap_or_default();
    if text.is_empty() {
        return Ok(());
    }
    let options = ParseOptions { file: "", lines_before: 0, allow_unregistered: true };
    let Ok(host) = tfmill_text::parse(text.as_bytes(), s.ir.dialects(), options) else {
        bail!("needs MLIR text as its 'host_mlir_module'");
    };
    let function = host.lookup(host.module(), "host_func");
    let (inputs, outputs) = host.signature(function.ok_or("needs a 'host_func' in its module")?);
    arrays::count(s, "inputs", inputs.len(), inputs.len())?;
    arrays::count(s, "outputs", outputs.len(), outputs.len())
}

pub(super) fn partitions(s: Subject) -> Result {
    let splits = s.attr_ints("partition_dims");
    let parts = splits.iter().fold(1i64, |parts, &split| parts.saturating_mul(split));
    let expected = match s.ir.flag(s.op, "is_packed") {
        true => Some(1),
        false => Some(parts).filter(|_| !splits.is_empty()),
    };
    same_size(expected, Some(s.values("inputs").len() as i64), "the partitions and the inputs")
}

pub(super) fn variable_indices(s: Subject) -> Result {
    let variables = s.values("args").iter().filter(|&&arg| is_resource(s.ir.ty(arg))).count();
    for attr in ["device_var_reads_indices", "device_var_updates_indices"] {
        ensure!(s.attr_ints(attr).len() == variables, "needs an entry in '{attr}' per variable");
    }
    Ok(())
}
