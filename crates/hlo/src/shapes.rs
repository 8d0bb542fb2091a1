//! The shapes of results. An op whose shape cannot be worked out from ranked operands is invalid,
//! so passes may rely on the axes in a verified op's attributes.

use crate::attrs::ints;
use crate::dimensions::{Convolution, Dot, Gather, Scatter, are_axes, inverse, others, pick};
use crate::{mnemonic, window};
use tfmill_ir::{DYNAMIC, Ir, Op, Query, Result, Type, bail, ensure, require};
use tfmill_kernels::shape;

type Shape = Vec<i64>;
/// Given the shapes of the operands.
type Rule = fn(&Ir, Op, &[&[i64]]) -> Option<Shape>;

fn rule(mnemonic: &str) -> Option<Rule> {
    Some(match mnemonic {
        "abs"
        | "add"
        | "and"
        | "atan2"
        | "cbrt"
        | "ceil"
        | "compare"
        | "complex"
        | "convert"
        | "cosine"
        | "count_leading_zeros"
        | "divide"
        | "exponential"
        | "exponential_minus_one"
        | "floor"
        | "imag"
        | "is_finite"
        | "log"
        | "log_plus_one"
        | "logistic"
        | "maximum"
        | "minimum"
        | "multiply"
        | "negate"
        | "not"
        | "or"
        | "popcnt"
        | "power"
        | "real"
        | "remainder"
        | "round_nearest_afz"
        | "round_nearest_even"
        | "rsqrt"
        | "shift_left"
        | "shift_right_arithmetic"
        | "shift_right_logical"
        | "sign"
        | "sine"
        | "sort"
        | "sqrt"
        | "subtract"
        | "tan"
        | "tanh"
        | "xor" => |_, _, shapes| common(shapes),
        "clamp" | "select" => |_, _, shapes| {
            let shaped: Vec<_> = shapes.iter().copied().filter(|it| !it.is_empty()).collect();
            if shaped.is_empty() { Some(Vec::new()) } else { common(&shaped) }
        },
        "broadcast" => {
            |ir, op, shapes| Some([&ints(ir, op, "broadcast_sizes")?, shapes[0]].concat())
        }
        "concatenate" => |ir, op, shapes| shape::concat(shapes, ir.get(op, "dimension")?).ok(),
        "convolution" => convolution,
        "dot_general" => dot_general,
        "dynamic_slice" => |ir, op, shapes| {
            let (input, sizes) = (shapes.first()?, ints(ir, op, "slice_sizes")?);
            (shapes.len() == input.len() + 1 && fits_within(&sizes, input)).then_some(sizes)
        },
        "dynamic_update_slice" => |_, _, shapes| {
            let [input, update, starts @ ..] = shapes else { return None };
            (starts.len() == input.len() && update.len() == input.len()).then(|| input.to_vec())
        },
        "gather" => gather,
        "get_dimension_size" => {
            |ir, op, shapes| are_axes(&[ir.get(op, "dimension")?], shapes[0].len()).then(Vec::new)
        }
        "pad" => pad,
        "reduce" => |ir, op, shapes| {
            let (input, axes) = (reduced_input(shapes)?, ints(ir, op, "dimensions")?);
            require!(are_axes(&axes, input.len()));
            pick(&input, &others(input.len(), &axes))
        },
        "reduce_window" => |ir, op, shapes| {
            let (input, axes) = (reduced_input(shapes)?, window::of_reduction(ir, op)?);
            require!(axes.len() == input.len());
            Some(axes.iter().zip(input).map(|(axis, size)| axis.output_size(size)).collect())
        },
        "reverse" => |ir, op, shapes| {
            are_axes(&ints(ir, op, "dimensions")?, shapes[0].len()).then(|| shapes[0].to_vec())
        },
        "scatter" => scatter,
        "slice" => slice,
        "transpose" => |ir, op, shapes| {
            let order = ints(ir, op, "permutation")?;
            require!(order.len() == shapes[0].len() && are_axes(&order, order.len()));
            pick(shapes[0], &order)
        },
        _ => return None,
    })
}

/// The types of the ops whose results have the elements of their operands, or are comparisons.
pub(crate) fn infer(q: &Query) -> Option<Vec<Type>> {
    let name = mnemonic(q.ir, q.op);
    let shapes: Option<Vec<_>> = (0..q.operand_count()).map(|index| q.shape(index)).collect();
    let shape = rule(name)?(q.ir, q.op, &shapes?)?;
    let sources = match name {
        "select" => 1..2,
        "sort" => 0..q.operand_count(),
        "reduce" | "reduce_window" | "scatter" => 0..q.operand_count() / 2,
        _ => 0..1,
    };
    let ty = |(result, source)| {
        let element = match (q.result_type(result), name) {
            (Some(known), _) => known.element(),
            (_, "compare" | "is_finite") => Type::BOOL,
            (_, "get_dimension_size") => Type::I32,
            _ => q.element(source)?,
        };
        Some(Type::tensor(&shape, element))
    };
    sources.enumerate().map(ty).collect()
}

pub(crate) fn verify(ir: &Ir, op: Op) -> Result {
    let shapes: Option<Vec<_>> = ir.operands(op).iter().map(|&it| ir.shape(it)).collect();
    let (Some(shapes), Some(result)) = (shapes, ir.result_type(op)) else { return Ok(()) };
    let name = mnemonic(ir, op);
    let Some(rule) = rule(name) else {
        let fits = result.shape().is_none_or(|to| reaches(ir, op, &shapes, to) == Some(true));
        ensure!(fits, "cannot give {result} from its operands and attributes");
        return Ok(());
    };
    let Some(shape) = rule(ir, op, &shapes) else {
        bail!("has operands and attributes that do not fit each other")
    };
    let expected = result.with_shape(&shape);
    ensure!(expected.has_compatible_shape(result), "gives {expected}, not {result}");
    Ok(())
}

/// Checks the ops that are told the shape of their result.
fn reaches(ir: &Ir, op: Op, shapes: &[&[i64]], to: &[i64]) -> Option<bool> {
    Some(match mnemonic(ir, op) {
        "broadcast_in_dim" | "dynamic_broadcast_in_dim" => {
            let axes = ints(ir, op, "broadcast_dimensions")?;
            let grows = |(&from, to): (&i64, i64)| from == 1 || shape::merge_size(from, to).is_ok();
            axes.len() == shapes[0].len()
                && are_axes(&axes, to.len())
                && shapes[0].iter().zip(pick(to, &axes)?).all(grows)
        }
        "iota" | "dynamic_iota" => are_axes(&[ir.get(op, "iota_dimension")?], to.len()),
        "reshape" => shape::merge_size(shape::product(shapes[0]), shape::product(to)).is_ok(),
        _ => true,
    })
}

fn common(shapes: &[&[i64]]) -> Option<Shape> {
    shapes.iter().try_fold(shapes.first()?.to_vec(), |sum, it| shape::merge(&sum, it).ok())
}

fn fits_within(sizes: &[i64], shape: &[i64]) -> bool {
    sizes.len() == shape.len()
        && sizes.iter().zip(shape).all(|(&size, &whole)| size >= 0 && (whole < 0 || size <= whole))
}

/// The shape of the inputs, which are followed by as many initial values.
fn reduced_input(shapes: &[&[i64]]) -> Option<Shape> {
    require!(shapes.len().is_multiple_of(2));
    common(&shapes[..shapes.len() / 2])
}

fn convolution(ir: &Ir, op: Op, shapes: &[&[i64]]) -> Option<Shape> {
    let (layout, axes) = (Convolution::of(ir, op)?, window::of_convolution(ir, op)?);
    let rank = layout.input.len();
    require!(shapes.iter().all(|shape| shape.len() == rank));
    let (input, kernel) = (pick(shapes[0], &layout.input)?, pick(shapes[1], &layout.kernel)?);
    let count = |name| ir.get::<i64>(op, name).filter(|&count| count > 0);
    let features = shape::mul(kernel[rank - 2], count("feature_group_count")?);
    shape::merge_size(features, input[rank - 1]).ok()?;
    let mut output = vec![shape::div(input[0], count("batch_group_count")?).ok()?];
    output.extend(axes.iter().zip(&input[1..]).map(|(axis, &size)| axis.output_size(size)));
    output.push(kernel[rank - 1]);
    pick(&output, &inverse(&layout.output))
}

fn dot_general(ir: &Ir, op: Op, shapes: &[&[i64]]) -> Option<Shape> {
    let dot = Dot::of(ir, op)?;
    let parts = |shape: &[i64], batch: &[i64], summed: &[i64]| {
        let named = [batch, summed].concat();
        require!(are_axes(&named, shape.len()));
        Some([
            pick(shape, batch)?,
            pick(shape, summed)?,
            pick(shape, &others(shape.len(), &named))?,
        ])
    };
    let lhs = parts(shapes[0], &dot.lhs_batching_dimensions, &dot.lhs_contracting_dimensions)?;
    let rhs = parts(shapes[1], &dot.rhs_batching_dimensions, &dot.rhs_contracting_dimensions)?;
    common(&[&lhs[1], &rhs[1]])?;
    Some([&common(&[&lhs[0], &rhs[0]])?[..], &lhs[2], &rhs[2]].concat())
}

/// The sizes of the axes of `indices` that do not hold an index's coordinates, of which there must
/// be one for each of `targets`.
fn index_batch(indices: &[i64], vector_axis: i64, targets: &[i64]) -> Option<Shape> {
    let vector_axis = usize::try_from(vector_axis).ok().filter(|&axis| axis <= indices.len())?;
    let depth = indices.get(vector_axis).copied().unwrap_or(1);
    shape::merge_size(depth, targets.len() as i64).ok()?;
    pick(indices, &others(indices.len(), &[vector_axis as i64]))
}

fn gather(ir: &Ir, op: Op, shapes: &[&[i64]]) -> Option<Shape> {
    let (it, sizes) = (Gather::of(ir, op)?, ints(ir, op, "slice_sizes")?);
    let dropped = [&it.collapsed_slice_dims[..], &it.operand_batching_dims].concat();
    require!(fits_within(&sizes, shapes[0]) && are_axes(&dropped, sizes.len()));
    require!(are_axes(&[&it.start_index_map[..], &it.operand_batching_dims].concat(), sizes.len()));
    require!(it.operand_batching_dims.len() == it.start_indices_batching_dims.len());
    require!(are_axes(&it.start_indices_batching_dims, shapes[1].len()));
    let batch = index_batch(shapes[1], it.index_vector_dim, &it.start_index_map)?;
    let offsets = pick(&sizes, &others(sizes.len(), &dropped))?;
    let rank = batch.len() + offsets.len();
    require!(it.offset_dims.len() == offsets.len() && are_axes(&it.offset_dims, rank));
    let places = [others(rank, &it.offset_dims), it.offset_dims].concat();
    pick(&[batch, offsets].concat(), &inverse(&places))
}

fn scatter(ir: &Ir, op: Op, shapes: &[&[i64]]) -> Option<Shape> {
    let (it, count) = (Scatter::of(ir, op)?, shapes.len() / 2);
    let (input, updates) = (common(&shapes[..count])?, common(shapes.get(count + 1..)?)?);
    let batch = index_batch(shapes[count], it.index_vector_dim, &it.scatter_dims_to_operand_dims)?;
    let dropped = [&it.inserted_window_dims[..], &it.input_batching_dims].concat();
    require!(are_axes(&dropped, input.len()) && are_axes(&it.update_window_dims, updates.len()));
    require!(are_axes(&it.scatter_dims_to_operand_dims, input.len()));
    require!(it.input_batching_dims.len() == it.scatter_indices_batching_dims.len());
    require!(it.update_window_dims.len() + dropped.len() == input.len());
    (batch.len() + it.update_window_dims.len() == updates.len()).then_some(input)
}

/// The three lists of `op` with these names, if each has an entry for every axis.
fn per_axis(ir: &Ir, op: Op, names: [&str; 3], rank: usize) -> Option<[Vec<i64>; 3]> {
    let [a, b, c] = names.map(|name| ints(ir, op, name).filter(|list| list.len() == rank));
    Some([a?, b?, c?])
}

fn pad(ir: &Ir, op: Op, shapes: &[&[i64]]) -> Option<Shape> {
    let names = ["edge_padding_low", "edge_padding_high", "interior_padding"];
    let [low, high, interior] = per_axis(ir, op, names, shapes[0].len())?;
    let size = |(axis, &size): (usize, &i64)| {
        require!(interior[axis] >= 0 && low[axis].min(high[axis]) > i64::MIN);
        if size == DYNAMIC {
            return Some(DYNAMIC);
        }
        let spread = size.checked_add((size - 1).max(0).checked_mul(interior[axis])?)?;
        spread.checked_add(low[axis])?.checked_add(high[axis]).filter(|&size| size >= 0)
    };
    shapes[0].iter().enumerate().map(size).collect()
}

fn slice(ir: &Ir, op: Op, shapes: &[&[i64]]) -> Option<Shape> {
    let names = ["start_indices", "limit_indices", "strides"];
    let [start, limit, strides] = per_axis(ir, op, names, shapes[0].len())?;
    require!(fits_within(&limit, shapes[0]) && fits_within(&start, &limit));
    let size = |axis: usize| {
        require!(strides[axis] > 0);
        Some(((limit[axis] - start[axis]) as u64).div_ceil(strides[axis] as u64) as i64)
    };
    (0..start.len()).map(size).collect()
}
