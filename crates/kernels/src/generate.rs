//! Kernels that make tensors from a few numbers.

use tfmill_tensor::{BinaryOp, DType, Error, Scalar, Tensor, ensure};

use crate::Result;

/// Zero, `false` or the empty string.
pub fn zero(dtype: DType) -> Scalar {
    if dtype == DType::String { Scalar::String("".into()) } else { Scalar::Int(0).cast(dtype) }
}

pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Tensor> {
    Tensor::splat(dtype, shape, zero(dtype))
}

/// The element of a tensor that has just one.
pub fn only_element(x: &Tensor) -> Result<Scalar> {
    ensure!(x.len() == 1, "expected a scalar, found shape {:?}", x.shape());
    Ok(x.get(0))
}

/// Integers of the given type, as shapes and axes are passed to ops.
pub fn integers(dtype: DType, shape: &[usize], values: &[i64]) -> Result<Tensor> {
    let scalars: Vec<_> = values.iter().map(|&value| Scalar::Int(value)).collect();
    let fits = |it: &Scalar| !dtype.is_int() || it.cast(dtype).as_i64() == it.as_i64();
    ensure!(scalars.iter().all(fits), "{values:?} do not fit {dtype:?}");
    Tensor::from_scalars(dtype, shape, &scalars)
}

/// The length of [`range`].
pub fn range_len(start: &Tensor, limit: &Tensor, delta: &Tensor) -> Result<usize> {
    let dtype = start.dtype();
    let [start, limit, delta] = [only_element(start)?, only_element(limit)?, only_element(delta)?];
    let invalid = || Error::new(format!("no range leads from {start:?} to {limit:?} by {delta:?}"));
    if let (Some(start), Some(limit), Some(delta)) =
        (start.as_i64(), limit.as_i64(), delta.as_i64())
    {
        let valid = delta != 0 && (start == limit || (start < limit) == (delta > 0));
        let len = valid.then(|| start.abs_diff(limit).div_ceil(delta.unsigned_abs()));
        return len
            .and_then(|len| isize::try_from(len).ok())
            .map(|len| len as usize)
            .ok_or_else(invalid);
    }
    // The length depends on rounding each step to the type.
    let distance = BinaryOp::Sub.apply(&limit, &start).cast(dtype);
    let steps = BinaryOp::Div.apply(&distance, &delta).cast(dtype).as_f64().ok_or_else(invalid)?;
    (0.0..1e18).contains(&steps).then(|| steps.ceil() as usize).ok_or_else(invalid)
}

pub fn range(start: &Tensor, limit: &Tensor, delta: &Tensor) -> Result<Tensor> {
    let (dtype, len) = (start.dtype(), range_len(start, limit, delta)?);
    let (start, delta) = (start.get(0), delta.get(0));
    Tensor::from_fn(dtype, &[len], &mut |index| {
        let offset =
            BinaryOp::Mul.apply(&Scalar::Int(index as i64).cast(dtype), &delta).cast(dtype);
        Ok(BinaryOp::Add.apply(&start, &offset))
    })
}
