//! What the metadata says of a model's inputs.

use crate::{End, Task};
use tfmill_ir::{DType, Ir, Result, Type, bail, ensure};
use tfmill_pictures::{ChannelAxis, Frame, Normalization};
use tfmill_tflite_files::metadata::{Content, TensorMetadata};

/// By how many pixel values an input's grid may miss the normalization, at black or at white.
const PIXEL_TOLERANCE: f64 = 1.5;

pub fn describe(
    ir: &Ir,
    inputs: &[End],
    task: Task,
    normalization: Option<Normalization>,
    warnings: &mut Vec<String>,
) -> Result<Vec<TensorMetadata>> {
    if let [End { name, value }] = inputs
        && let Some(frame) = ir.shape(*value).filter(|it| it.len() == 4).and_then(Frame::of)
    {
        let described = picture(name, ir.ty(*value), frame, normalization, warnings);
        return Ok(vec![described.map_err(|it| format!("the input '{name}' {}", it.message))?]);
    }
    let wanted = "one input of the shape [1, height, width, channels]";
    ensure!(matches!(task, Task::Classifier | Task::Embedder), "--task: this one needs {wanted}");
    ensure!(normalization.is_none(), "--normalize needs {wanted} to describe");
    warnings.push(format!(
        "the metadata describes no picture, as the vision tasks need: that takes {wanted}"
    ));
    Ok(inputs
        .iter()
        .map(|it| TensorMetadata { name: it.name.clone(), ..Default::default() })
        .collect())
}

/// The error follows the input's name.
fn picture(
    name: &str,
    ty: Type,
    frame: Frame,
    given: Option<Normalization>,
    warnings: &mut Vec<String>,
) -> Result<TensorMetadata> {
    ensure!(
        frame.channel_axis == ChannelAxis::Last,
        "has its channels first, and apps give them last: for ONNX, give --channels-last"
    );
    ensure!(
        frame.size.iter().all(Option::is_some) && ty.dim(0).is_none_or(|batch| batch == 1),
        "must take one picture of a fixed size: give --input-shape {name}=1,HEIGHT,WIDTH,{}",
        frame.channels
    );
    let normalization = match (given, by_type(ty)?) {
        (Some(given), Some(own)) if !agree(&given, &own) => bail!(
            "takes integers that stand for pixels under --normalize {own}, and not {given}: \
             convert the float model with --input-type float32"
        ),
        (Some(it), _) | (None, Some(it)) => it,
        (None, None) => bail!(
            "takes real numbers, so the metadata needs --normalize MEAN,STD to say how pixels become them"
        ),
    };
    normalization
        .check_channels(frame.channels)
        .map_err(|cause| format!("does not fit: {cause}"))?;
    let unfit = [
        (frame.channels == 1, "grey pictures"),
        (normalization.mean().len() > 1, "a normalization that differs between channels"),
        (
            ty.quant().is_some_and(|it| it.signed),
            "signed integers; give --io-type uint8 or leave it out",
        ),
    ];
    warnings.extend(
        unfit
            .iter()
            .filter(|it| it.0)
            .map(|it| format!("MediaPipe Tasks takes no input with {}", it.1)),
    );
    let of_pixel = |pixel: f32| {
        let channels = normalization.mean().iter().zip(normalization.std());
        channels.map(|(mean, std)| (pixel - mean) / std).collect()
    };
    let stored =
        ty.quant().map(|it| it.range).or(Some((0, 255)).filter(|_| ty.dtype() == Some(DType::U8)));
    let bounds = stored.map(|(least, greatest)| [vec![least as f32], vec![greatest as f32]]);
    Ok(TensorMetadata {
        name: name.into(),
        content: if frame.channels == 1 { Content::Grey } else { Content::Rgb },
        bounds: bounds.or_else(|| Some([0.0, 255.0].map(of_pixel))),
        normalization: Some([normalization.mean().into(), normalization.std().into()]),
        ..Default::default()
    })
}

/// The normalization that an input has because apps fill it with a picture's bytes.
fn by_type(ty: Type) -> Result<Option<Normalization>> {
    let (mean, std) = match (ty.quant(), ty.dtype()) {
        (Some(quant), _) if quant.signed => return Ok(None),
        (Some(quant), _) => match quant.grids()[..] {
            [(scale, zero_point)] => (zero_point as f32, (1.0 / scale) as f32),
            _ => bail!("has a scale for each channel, which apps cannot fill"),
        },
        (None, Some(DType::U8)) => (0.0, 1.0),
        (None, Some(DType::F32)) => return Ok(None),
        _ => bail!("holds {}, and apps give float32 or uint8", ty.element()),
    };
    Ok(Some(Normalization::new(&[mean], &[std])?))
}

/// Whether the two give each pixel nearly the same real number. `own` has one value.
fn agree(given: &Normalization, own: &Normalization) -> bool {
    let (own_mean, own_std) = (own.mean()[0], own.std()[0]);
    given.mean().iter().zip(given.std()).all(|(mean, std)| {
        let miss = |pixel: f32| f64::from((pixel - mean) / std * own_std + own_mean - pixel).abs();
        miss(0.0).max(miss(255.0)) <= PIXEL_TOLERANCE
    })
}
