//! `tfl-sparsify-weights`: pruned weights without their zeros.
//!
//! Each row keeps only its blocks that hold a weight, and a list of where those lie. A DENSIFY
//! operator writes the zeros out again as the model loads.
//!
//! XNNPACK refuses a file in which DENSIFY gives bytes to a dense layer, or to most layers on floats,
//! and a matrix product on floats it gets wrong. So a dense layer on bytes becomes a convolution, and
//! a layer on floats has its weights widened.

use crate::dense_as_convolution::convolve_users;
use crate::round_trip::dequantize;
use tfmill_ir::{DType, Ir, Op, OpState, Scalar, Tensor, Type, Value, View, require};
use tfmill_rewrite::{Pass, erase_dead_ops};
use tfmill_tfl::element::{QI8, is_in};
use tfmill_tfl::stored::is_bloated;
use tfmill_tfl::{self as tfl, Layer, SparseDimension, Sparsity};

pub static SPARSIFY_WEIGHTS: Pass = Pass::on_functions(
    "tfl-sparsify-weights",
    "Stores weights without their zeros, where that takes less room",
    |ir, function, _| {
        for op in ir.find_all(function, tfl::QConst::NAME) {
            let weights =
                ir.result(op).filter(|&it| ir.users(it).any(|user| is_dense_on_bytes(ir, user)));
            if let Some(weights) = weights.filter(|_| compressed(ir, op).is_some()) {
                convolve_users(ir, weights);
            }
        }
        for op in ir.descendants(function) {
            sparsify(ir, op);
        }
        erase_dead_ops(ir, function);
        Ok(())
    },
);

/// The widths of block that pruning tools make, for the kernels that gain by them.
const BLOCKS: [usize; 3] = [1, 4, 16];
/// What one more operator and tensor, and the tables of a sparse one, take in a file.
const OVERHEAD_BYTES: usize = 400;
/// The runtime holds both forms in memory, so a smaller saving is no gain.
const LEAST_SAVING: f64 = 0.1;

fn is_dense_on_bytes(ir: &Ir, op: Op) -> bool {
    ir.is(op, tfl::FullyConnected::NAME) && ir.result_type(op).is_some_and(|ty| is_in(ty, QI8))
}

/// `None` unless `op` holds weights that gain by it.
fn compressed(ir: &Ir, op: Op) -> Option<(Tensor, Sparsity)> {
    let (value, ty) = (ir.result(op)?, ir.result_type(op)?);
    let dense = match ty.quant() {
        Some(quant) => {
            require!(quant.signed && quant.bits == 8 && quant.is_symmetric());
            ir.view::<tfl::QConst>(op)?.value.as_tensor()?.clone()
        }
        None => {
            ir.const_tensor(value).filter(|it| matches!(it.dtype(), DType::F32 | DType::F16))?
        }
    };
    require!(dense.rank() >= 2 && dense.byte_len() > OVERHEAD_BYTES && !is_bloated(&dense));
    require!(dense.len() <= tfmill_interp::MOST_SPARSE_ELEMENTS && serves_as_weights(ir, value));
    compress(&dense)
}

fn sparsify(ir: &mut Ir, op: Op) -> Option<()> {
    let (value, ty) = (ir.result(op)?, ir.result_type(op)?);
    require!(!ir.users(value).any(|user| is_dense_on_bytes(ir, user)));
    let (elements, sparsity) = compressed(ir, op)?;
    let zeros = Tensor::splat(elements.dtype(), &ty.static_shape()?, Scalar::Int(0)).ok()?;
    let state = match ty.quant() {
        Some(_) => OpState::new(tfl::SparseQConst::NAME).attr("qtype", ty),
        None => OpState::new(tfl::SparseConst::NAME),
    };
    let state = state.attr("value", zeros).attr("s_param", sparsity);
    let b = &mut ir.builder_after(value);
    let input = b.emit_as(ty, state.attr("compressed_data", elements));
    let weights = b.emit_as(ty, tfl::Densify { input });
    ir.replace(op, &[weights]);
    let is_hybrid = |ir: &Ir, user: Op| {
        let is_on_floats = ir.result_type(user).is_some_and(Type::is_float);
        ty.quant().is_some() && is_on_floats && !ir.is(user, tfl::Dequantize::NAME)
    };
    let hybrids: Vec<_> = ir.users(weights).filter(|&user| is_hybrid(ir, user)).collect();
    if !hybrids.is_empty() {
        let widened = dequantize(&mut ir.builder_after(weights), weights);
        ir.replace_uses_if(weights, widened, |_, used| hybrids.contains(&used.op));
        hybrids.into_iter().for_each(|op| _ = ir.remove_attr(op, "asymmetric_quantize_inputs"));
    }
    Some(())
}

/// Whether all that take `value` multiply by it, as it is or widened. Other kernels may read a
/// constant before DENSIFY has run.
fn serves_as_weights(ir: &Ir, value: Value) -> bool {
    let multiplies = |used: &tfmill_ir::Use| match ir.name(used.op) {
        tfl::Dequantize::NAME => ir.result(used.op).is_some_and(|it| serves_as_weights(ir, it)),
        tfl::BatchMatMul::NAME => true,
        _ => Layer::of(ir, used.op).is_some_and(|layer| layer.weights == used.index()),
    };
    ir.is_used(value) && ir.uses(value).iter().all(multiplies)
}

/// The elements to store and their layout, with the width of block that takes the least room.
fn compress(dense: &Tensor) -> Option<(Tensor, Sparsity)> {
    let (bytes, size, depth) = (dense.bytes(), dense.dtype().size(), *dense.shape().last()?);
    // Pruning by a mask leaves zeros of either sign, which is in the top bit of a float.
    let top = if dense.dtype().is_float() { 0x7f } else { 0xff };
    let is_zero = |it: &[u8]| it[size - 1] & top == 0 && it[..size - 1].iter().all(|&it| it == 0);
    let are_kept: Vec<bool> = bytes.chunks(size).map(|element| !is_zero(element)).collect();
    let is_kept = |block: &[bool]| block.contains(&true);
    let room = |block: usize| {
        let count = are_kept.chunks(block).filter(|it| is_kept(it)).count();
        count * (block * size + index_bytes(depth / block - 1))
            + (dense.len() / depth + 1) * index_bytes(count)
    };
    let fitting = BLOCKS.into_iter().filter(|block| depth.is_multiple_of(*block));
    let (room, block) = fitting.map(|block| (room(block), block)).min()?;
    require!((room + OVERHEAD_BYTES) as f64 <= (1.0 - LEAST_SAVING) * bytes.len() as f64);

    let (mut stored, mut segments, mut indices) = (Vec::new(), vec![0], Vec::new());
    for (row, (are_kept, bytes)) in
        are_kept.chunks(depth).zip(bytes.chunks(depth * size)).enumerate()
    {
        let blocks = (0..).zip(are_kept.chunks(block).zip(bytes.chunks(block * size)));
        for (index, (are_kept, bytes)) in blocks {
            // A tensor without data would not count as a constant, so one block always stays.
            if is_kept(are_kept) || (row, index) == (0, 0) {
                stored.extend_from_slice(bytes);
                indices.push(index);
            }
        }
        segments.push(indices.len() as i32);
    }
    let whole = |&size: &usize| SparseDimension::Dense { size: size as i32 };
    let mut dimensions: Vec<_> = dense.shape()[..dense.rank() - 1].iter().map(whole).collect();
    dimensions.push(SparseDimension::Compressed { segments, indices });
    dimensions.extend((block > 1).then(|| whole(&block)));
    let sparsity = Sparsity {
        traversal_order: (0..dimensions.len() as i32).collect(),
        block_map: Vec::from_iter((block > 1).then_some(dense.rank() as i32 - 1)),
        dimensions,
    };
    let elements = Tensor::from_bytes(dense.dtype(), &[stored.len() / size], stored.into()).ok()?;
    Some((elements, sparsity))
}

/// A file holds a list of indices in the narrowest type that has the largest.
fn index_bytes(largest: usize) -> usize {
    match largest {
        ..0x100 => 1,
        0x100..0x1_0000 => 2,
        _ => 4,
    }
}
