//! The types of tensors, in the IR and in a file.

use tfmill_ir::{DYNAMIC, QuantParams, QuantType, Real, Result, Type, TypeKind, bail, ensure};
use tfmill_tflite_files as file;

use tfmill_tfl::stored::VARIANT;
pub use tfmill_tfl::stored::{element_number, element_of, storage};

fn narrowed(shape: &[i64]) -> Result<Vec<i32>> {
    let sizes = shape.iter().map(|&size| i32::try_from(size).ok()).collect::<Option<_>>();
    sizes.ok_or_else(|| format!("has the shape {shape:?}, too large for a .tflite file").into())
}

/// A tensor without name or data. `initial` has the sizes that the open ones start with.
pub fn describe(ty: Type, initial: Type) -> Result<file::Tensor> {
    ensure!(ty.is_tensor(), "has a value of {ty}, which is not a tensor");
    let mut tensor = file::Tensor { element: element_number(ty)?, ..file::Tensor::default() };
    if let Some(shape) = ty.shape() {
        let known = ty.refine(initial).and_then(Type::shape).unwrap_or(shape);
        tensor.shape = Some(narrowed(known)?.into_iter().map(i32::abs).collect());
        if !ty.is_static() {
            tensor.shape_signature = narrowed(shape)?;
        }
    }
    tensor.quantization = ty.quant().and_then(quantization);
    if ty.dialect_name() == Some(VARIANT) {
        for &held in ty.params() {
            let shape = held.shape().map(narrowed).transpose()?;
            tensor.variant_subtypes.push((element_number(held)?, shape));
        }
    }
    Ok(tensor)
}

fn quantization(quant: &QuantType) -> Option<file::Quantization> {
    let (scales, zero_point, axis) = match &quant.params {
        QuantParams::Any => return None,
        QuantParams::PerTensor { scale, zero_point } => (vec![*scale], vec![*zero_point], 0),
        QuantParams::PerAxis { axis, scales, zero_points } => {
            (scales.clone(), zero_points.clone(), *axis as i32)
        }
    };
    let scale = scales.into_iter().map(|scale| scale.0 as f32).collect();
    Some(file::Quantization { scale, zero_point, dimension: axis, ..Default::default() })
}

fn shaped(shape: Option<&[i32]>, element: Type) -> Type {
    let widened =
        |sizes: &[i32]| sizes.iter().map(|&size| i64::from(size).max(DYNAMIC)).collect::<Vec<_>>();
    Type::shaped(shape.map(widened).as_deref(), element)
}

pub fn type_of(tensor: &file::Tensor) -> Result<Type> {
    let mut element = element_of(tensor.element)?;
    if let Some(quantization) =
        tensor.quantization.as_ref().filter(|it| !it.scale.is_empty() || it.blocks.is_some())
        && element.is_int()
    {
        element = quantized(element, quantization)?;
    }
    if element.dialect_name() == Some(VARIANT) {
        let held = |(number, shape): &(i8, Option<Vec<i32>>)| {
            Ok(shaped(shape.as_deref(), element_of(*number)?))
        };
        let subtypes = tensor.variant_subtypes.iter().map(held).collect::<Result<Vec<_>>>()?;
        element = Type::dialect(VARIANT, &subtypes);
    }
    let shape = match &tensor.shape {
        // Older files do not mark scalars as ranked, but a constant always has a shape.
        shape if tensor.data.is_some() => Some(shape.as_deref().unwrap_or_default()),
        _ if !tensor.shape_signature.is_empty() => Some(tensor.shape_signature.as_slice()),
        shape => shape.as_deref(),
    };
    Ok(shaped(shape, element))
}

fn quantized(storage: Type, quantization: &file::Quantization) -> Result<Type> {
    let TypeKind::Int(bits, _) = *storage.kind() else { return Ok(storage) };
    let scales: Vec<_> = quantization.scale.iter().map(|&scale| Real(scale.into())).collect();
    let zero_points = match quantization.zero_point[..] {
        [] => vec![0; scales.len()],
        [shared] => vec![shared; scales.len()],
        _ => quantization.zero_point.clone(),
    };
    ensure!(zero_points.len() == scales.len(), "has unequal numbers of scales and zero points");
    let params = match (&scales[..], usize::try_from(quantization.dimension)) {
        ([], _) => QuantParams::Any,
        (&[scale], _) => QuantParams::PerTensor { scale, zero_point: zero_points[0] },
        (_, Ok(axis)) => QuantParams::PerAxis { axis, scales, zero_points },
        (_, Err(_)) => bail!("is quantized along a negative axis"),
    };
    let signed = !storage.is_unsigned();
    let range = QuantType::full_range(signed, bits);
    let quant = QuantType { signed, bits, range, expressed: Some(Type::F32), params };
    Ok(Type::new(TypeKind::Quant(quant)))
}
