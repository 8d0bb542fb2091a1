//! The ops for the tensors that no operator computes.

use tfmill_ir::{
    Attr, Bytes, Ir, Op, OpState, QuantType, Result, Scalar, Tensor, Type, TypeKind, View, bail,
};
use tfmill_tfl as tfl;
use tfmill_tflite_files as file;

use crate::{data, tensor_type};

/// How a constant is to be read.
pub struct Reading {
    /// Whether only layers take it, as their weights, which by convention are symmetric.
    pub is_weights: bool,
    pub external: bool,
}

pub fn constant(tensor: &file::Tensor, reading: Reading) -> Result<OpState> {
    let mut ty = tensor_type::type_of(tensor)?;
    let Some(buffer) = &tensor.data else { return without_data(tensor, ty) };
    if reading.external {
        let index = tensor.buffer_index as i32;
        return Ok(OpState::new(tfl::ExternalConst::NAME).attr("buffer_index", index).result(ty));
    }
    let stored_ty = match (&tensor.sparsity, ty.dtype()) {
        (Some(_), Some(dtype)) => ty.with_shape(&[(buffer.byte_len() / dtype.size()) as i64]),
        _ => ty,
    };
    let stored = data::decode(buffer.bytes(), stored_ty)?;
    if reading.is_weights {
        ty = without_lowest_value(ty, &stored).unwrap_or(ty);
    }
    let Some(sparsity) = tensor.sparsity.clone() else { return Ok(dense(ty, stored)) };
    let name = if ty.quant().is_some() { tfl::SparseQConst::NAME } else { tfl::SparseConst::NAME };
    let state =
        dense(ty, zeros(ty, stored.dtype())?).attr("s_param", data::decode_sparsity(sparsity));
    Ok(OpState { name, ..state.attr("compressed_data", stored) })
}

fn dense(ty: Type, value: Tensor) -> OpState {
    match ty.quant() {
        Some(_) => OpState::new(tfl::QConst::NAME).attr("qtype", ty).attr("value", value),
        None => OpState::new(tfl::Const::NAME).attr("value", Attr::Dense(ty, value)),
    }
    .result(ty)
}

fn zeros(ty: Type, dtype: tfmill_ir::DType) -> Result<Tensor> {
    let shape = ty.static_shape().ok_or("has no fixed shape")?;
    Tensor::splat(dtype, &shape, Scalar::Int(0))
        .map_err(|error| format!("is damaged: {error}").into())
}

/// The state of a recurrent layer, or a constant without elements.
fn without_data(tensor: &file::Tensor, ty: Type) -> Result<OpState> {
    let sizes = tensor.shape.iter().flatten().map(|&size| size.into()).collect::<Vec<i64>>();
    let ty = ty.with_shape(&sizes);
    match ty.dtype() {
        Some(dtype) if tensor.is_variable => {
            Ok(dense(ty, zeros(ty, dtype)?).attr("tfl.is_variable", Attr::Unit))
        }
        _ if ty.num_elements() == Some(0) => Ok(dense(ty, data::decode(Bytes::new(), ty)?)),
        _ => bail!("is used, but has no data and is not computed before"),
    }
}

/// The type with a narrow range, if it is of quantized bytes that all lie in that.
fn without_lowest_value(ty: Type, stored: &Tensor) -> Option<Type> {
    let mut quant = ty.quant().filter(|quant| quant.bits == 8)?.clone();
    tfmill_ir::require!(!stored.bytes().contains(&(quant.range.0 as u8)));
    quant.range.0 += 1;
    Some(ty.with_element(Type::new(TypeKind::Quant(quant))))
}

/// A constant that a branch or a loop's body returns is no weight, and has the type of its caller.
pub fn widen_returned(ir: &mut Ir, function: Op) {
    for value in ir.returned(function).to_vec() {
        let (ty, constant) = (ir.ty(value), ir.defined_by(value, tfl::QConst::NAME));
        if let Some((constant, quant)) = constant.zip(ty.quant()) {
            let range = QuantType::full_range(quant.signed, quant.bits);
            let wide = ty.with_element(QuantType { range, ..quant.clone() }.ty());
            ir.set_type(value, wide);
            ir.set_attr(constant, "qtype", wide);
            ir.sync_signature(function);
        }
    }
}

/// Adds the scales of weights that are quantized in blocks.
pub fn in_blocks(weights: OpState, scales: &file::Tensor) -> Result<OpState> {
    let bytes = scales.data.as_ref().ok_or("has block scales without data")?.bytes();
    let scales = data::decode(bytes, tensor_type::type_of(scales)?)?;
    Ok(weights.attr(tfmill_tfl::build::BLOCK_SCALES, scales))
}
