//! The constraints that are particular to one op.

use tfmill_ir::{DYNAMIC, Diagnostic, Ir, Op, QuantParams, Query, Result, Type, bail, ensure};
use tfmill_kernels::shape;

use crate::element::{INT16, STRING, UINT8, is_in};
use crate::{LstmKernel, control_type, infer};

/// LiteRT's strided slice works on at most this many axes, the new ones included.
const MAX_SLICED_RANK: usize = 6;

fn fault(error: tfmill_kernels::Error) -> Diagnostic {
    format!("is inconsistent: {error}").into()
}

fn expect_count(ir: &Ir, op: Op, attr: &str, found: usize, what: &str) -> Result {
    ensure!(ir.get(op, attr) == Some(found), "has {found} {what}, which '{attr}' contradicts");
    Ok(())
}

pub fn equal_shapes(ir: &Ir, op: Op) -> Result {
    let types = ir.operand_types(op);
    let equal = types.array_windows().all(|[a, b]| a.has_compatible_shape(*b));
    ensure!(equal, "needs operands of one shape");
    Ok(())
}

pub fn keeps_signedness(ir: &Ir, op: Op) -> Result {
    if let Some((input, output)) = Query::new(ir, op).ty(0).zip(ir.result_type(op)) {
        ensure!(!(is_in(input, INT16) && is_in(output, UINT8)), "cannot give {output} for {input}");
    }
    Ok(())
}

pub fn prelu(ir: &Ir, op: Op) -> Result {
    let q = Query::new(ir, op);
    if let Some((input, alpha)) = q.shape(0).zip(q.shape(1)) {
        ensure!(alpha.len() + 1 == input.len(), "needs 'alpha' with one axis less than 'input'");
    }
    Ok(())
}

pub fn shape_from_operand(ir: &Ir, op: Op) -> Result {
    let q = Query::new(ir, op);
    let (asked, given) = (q.ty(0).and_then(|ty| ty.dim(0)), q.result_type(0).and_then(Type::rank));
    if let Some((asked, given)) = asked.zip(given) {
        ensure!(asked == given as i64, "is asked for rank {asked}, but gives rank {given}");
    }
    if let Some((asked, given)) = q.ints(0).zip(q.result_type(0)) {
        let asked = given.with_shape(&asked);
        ensure!(asked.has_compatible_shape(given), "is asked for {asked}, but gives {given}");
    }
    Ok(())
}

/// The input of a fully-connected op must come apart into rows as long as the filter's.
pub fn whole_rows(ir: &Ir, op: Op) -> Result {
    let q = Query::new(ir, op);
    let (Some(input), Some(&[_, depth @ (1..)])) = (q.shape(0), q.shape(1)) else { return Ok(()) };
    shape::div(shape::product(input), depth).map(drop).map_err(fault)
}

pub fn fully_connected(ir: &Ir, op: Op) -> Result {
    let q = Query::new(ir, op);
    let (Some(input), Some(&[units, depth])) = (q.shape(0), q.shape(1)) else { return Ok(()) };
    let rows = shape::div(shape::product(input), depth).map_err(fault)?;
    let given = q.result_type(0).and_then(Type::num_elements).unwrap_or(DYNAMIC);
    shape::merge_size(shape::mul(rows, units), given).map(drop).map_err(fault)
}

pub fn boxes(ir: &Ir, op: Op) -> Result {
    let corners = Query::new(ir, op).ty(0).and_then(|boxes| boxes.dim(1));
    ensure!(corners.is_none_or(|corners| corners == 4), "needs four coordinates for each box");
    Ok(())
}

pub fn gather(ir: &Ir, op: Op) -> Result {
    let params = Query::new(ir, op).ty(0).filter(|&params| is_in(params, STRING));
    ensure!(params.and_then(Type::rank) <= Some(1), "gathers strings only from a vector");
    Ok(())
}

pub fn reshape(ir: &Ir, op: Op) -> Result {
    let q = Query::new(ir, op);
    let Some(target) = q.ints(1) else { return Ok(()) };
    ensure!(target.iter().filter(|&&size| size < 0).count() <= 1, "may leave only one size open");
    q.shape(0).map_or(Ok(()), |input| shape::reshape(input, &target).map(drop).map_err(fault))
}

pub fn transpose(ir: &Ir, op: Op) -> Result {
    let q = Query::new(ir, op);
    if let Some((input, count)) = q.shape(0).zip(q.ty(1).and_then(Type::num_elements)) {
        ensure!(count == input.len() as i64, "has an order of {count} for {} axes", input.len());
    }
    let Some(order) = q.ints(1) else { return Ok(()) };
    let rank = q.shape(0).map_or(order.len(), <[i64]>::len);
    let order = shape::permutation(&order, rank).map_err(fault)?;
    let scaled_axis = |ty: Option<Type>| match ty?.quant()?.params {
        QuantParams::PerAxis { axis, .. } => Some(axis),
        _ => None,
    };
    if let Some((before, after)) = scaled_axis(q.ty(0)).zip(scaled_axis(q.result_type(0))) {
        ensure!(order.get(after) == Some(&before), "does not move its scales with their axis");
    }
    Ok(())
}

pub fn concatenation(ir: &Ir, op: Op) -> Result {
    let Some(output) = ir.result_type(op).and_then(Type::shape) else { return Ok(()) };
    let axis = shape::axis(ir.get(op, "axis").unwrap_or(0), output.len()).map_err(fault)?;
    let mut others = output.to_vec();
    others[axis] = DYNAMIC;
    for part in ir.operands(op).iter().filter_map(|&part| ir.shape(part)) {
        shape::merge(part, &others).map_err(fault)?;
    }
    let lengths = ir.operands(op).iter().map(|&part| ir.ty(part).dim(axis as i64));
    let total = lengths.fold(0, |total, length| shape::add(total, length.unwrap_or(DYNAMIC)));
    shape::merge_size(total, output[axis]).map(drop).map_err(fault)
}

pub fn pack(ir: &Ir, op: Op) -> Result {
    expect_count(ir, op, "values_count", ir.operands(op).len(), "operands")?;
    if let Some(part) = Query::new(ir, op).shape(0) {
        shape::axis(ir.get(op, "axis").unwrap_or(0), part.len() + 1).map_err(fault)?;
    }
    equal_shapes(ir, op)
}

pub fn unpack(ir: &Ir, op: Op) -> Result {
    expect_count(ir, op, "num", ir.results(op).len(), "results")?;
    if let Some(input) = Query::new(ir, op).shape(0) {
        shape::axis(ir.get(op, "axis").unwrap_or(0), input.len()).map_err(fault)?;
    }
    Ok(())
}

pub fn split(ir: &Ir, op: Op) -> Result {
    let (q, count) = (Query::new(ir, op), ir.results(op).len());
    expect_count(ir, op, "num_splits", count, "results")?;
    let (value, axis) = infer::split_operands(&q);
    if let Some((input, axis)) = q.shape(value).zip(q.int(axis)) {
        let size = input[shape::axis(axis, input.len()).map_err(fault)?];
        let sizes = infer::split_sizes(&q, size).map_err(fault)?;
        ensure!(sizes.len() == count, "has {count} results for {} sizes", sizes.len());
    }
    Ok(())
}

pub fn slice(ir: &Ir, op: Op) -> Result {
    let q = Query::new(ir, op);
    let Some(input) = q.shape(0) else { return Ok(()) };
    for count in [1, 2].into_iter().filter_map(|operand| q.ty(operand)?.num_elements()) {
        let rank = input.len();
        ensure!(count == rank as i64, "has {count} starts or sizes for {rank} axes");
    }
    let [begin, size] = [1, 2].map(|operand| q.ints(operand).unwrap_or(vec![0; input.len()]));
    shape::slice(input, &begin, &size).map(drop).map_err(fault)
}

pub fn strided_slice(ir: &Ir, op: Op) -> Result {
    let added = ir.get::<i32>(op, "new_axis_mask").unwrap_or(0).count_ones() as usize;
    let rank = Query::new(ir, op).shape(0).map_or(0, <[i64]>::len) + added;
    ensure!(rank <= MAX_SLICED_RANK, "slices at most {MAX_SLICED_RANK} axes, not {rank}");
    Ok(())
}

pub fn pad(ir: &Ir, op: Op) -> Result {
    let q = Query::new(ir, op);
    if let Some((input, rows)) = q.shape(0).zip(q.ty(1).and_then(|padding| padding.dim(0))) {
        ensure!(rows == input.len() as i64, "has {rows} paddings for {} axes", input.len());
    }
    Ok(())
}

/// The optional parts of an LSTM are each given whole or not at all.
pub fn lstm_parts(ir: &Ir, op: Op) -> Result {
    let given = |index| ir.operand(op, index).is_some_and(|value| ir.ty(value) != Type::NONE);
    let whole = |part: &[usize]| part.iter().all(|&index| given(index) == given(part[0]));
    ensure!(ir.get(op, "kernel_type") != Some(LstmKernel::Basic), "needs the FULL kernel");
    ensure!(whole(&[1, 5, 12]), "has only a part of its input gate");
    ensure!(whole(&[10, 11]), "has only some of its peephole weights");
    ensure!(given(16) || !given(17), "has a projection bias without projection weights");
    Ok(())
}

pub fn loop_values(ir: &Ir, op: Op) -> Result {
    let count = ir.operands(op).len();
    ensure!(ir.results(op).len() == count, "needs as many results as operands");
    for (index, name) in ["condition", "body"].into_iter().enumerate() {
        let Some(block) = ir.region_body(op, index) else { bail!("has no {name}") };
        ensure!(ir.args(block).len() == count, "needs a {name} that takes its {count} values");
    }
    let taken = |region| ir.region_body(op, region).map_or(Vec::new(), |it| ir.types(ir.args(it)));
    for (tested, changed) in taken(0).into_iter().zip(taken(1)) {
        let fits = tested.has_compatible_shape(changed);
        ensure!(fits, "has a condition that takes {tested} where its body takes {changed}");
    }
    Ok(())
}

pub fn control_node(ir: &Ir, op: Op) -> Result {
    let mut tokens = ir.operands(op).iter().chain(ir.results(op).last());
    ensure!(tokens.all(|&token| ir.ty(token) == control_type()), "takes and gives control tokens");
    let ops: Vec<_> = ir.children(op).collect();
    let forwards = matches!(ops[..], [inner, end] if ir.results(inner) == ir.operands(end));
    ensure!(forwards, "must hold one op and yield its results");
    ensure!(ir.results(ops[0]).len() + 1 == ir.results(op).len(), "must give its op's results");
    Ok(())
}
