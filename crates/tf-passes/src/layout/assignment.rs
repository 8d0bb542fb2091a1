//! Which data format an op should have, and the transpositions that give it that.

use tfmill_ir::{Attr, Builder, Ir, Op, OpState, Type, require};

use super::{Format, constant, images, restore_after, set_format};

pub fn assign(ir: &mut Ir, function: Op, forced: Option<Format>) {
    let tensor_cores = have_tensor_cores(ir, ir.symbol_table(function));
    for op in ir.descendants(function) {
        let wanted = forced.or_else(|| preferred(ir, op, tensor_cores?));
        if let Some(format) =
            wanted.filter(|format| ir.get(op, "data_format") == Some(format.other()))
        {
            convert(ir, op, format);
        }
    }
}

/// Whether all GPUs have compute capability 7 or more; `None` without GPUs.
fn have_tensor_cores(ir: &Ir, module: Op) -> Option<bool> {
    let devices: Vec<(&str, Option<&Attr>)> = match ir.attr(module, "tf.devices")? {
        Attr::Dict(devices) => {
            devices.iter().map(|(name, metadata)| (name, Some(metadata))).collect()
        }
        names => names.as_array()?.iter().filter_map(|name| Some((name.as_str()?, None))).collect(),
    };
    let major = |metadata: Option<&Attr>| {
        let Attr::Opaque(text, _) = metadata? else { return None };
        text.split_once("cc_major")?
            .1
            .split([',', '>'])
            .next()?
            .trim_matches([' ', '='])
            .parse::<u32>()
            .ok()
    };
    devices
        .into_iter()
        .filter(|device| device.0.contains("GPU"))
        .map(|device| major(device.1) >= Some(7))
        .min()
}

/// cuDNN is quicker with channels first, except on tensor cores and for plain matrix products.
fn preferred(ir: &Ir, op: Op, tensor_cores: bool) -> Option<Format> {
    let element = ir.element(ir.operand(op, *images(ir, op)?.0.first()?)?);
    require!(
        [Type::F16, Type::F32].contains(&element) && ir.str_attr(op, "padding") != Some("EXPLICIT")
    );
    let all_ones = |attr| {
        ir.get::<Vec<i64>>(op, attr).is_some_and(|values| values.iter().all(|&value| value == 1))
    };
    let is_product = match ir.name(op) {
        "tf.Conv2D" => {
            ir.shape(ir.operand(op, 1)?)?.starts_with(&[1, 1])
                && all_ones("strides")
                && all_ones("dilations")
        }
        "tf.Conv2DBackpropFilter" | "tf.Conv2DBackpropInput" => false,
        "tf.FusedBatchNormV3" | "tf.FusedBatchNormGradV3" if ir.flag(op, "is_training") => false,
        _ => return None,
    };
    Some(if is_product || (tensor_cores && element == Type::F16) {
        Format::Nhwc
    } else {
        Format::Nchw
    })
}

fn convert(ir: &mut Ir, op: Op, format: Format) -> Option<()> {
    let (operands, has_image_result) = images(ir, op)?;
    let mut builder = Builder::before(ir, op);
    if builder.is(op, "tf.Conv2DBackpropInput") {
        let permute = OpState::of("tf.DataFormatVecPermute", &builder.operands(op)[..1]);
        let sizes =
            builder.emit(permute.attr("src_format", format.other()).attr("dst_format", format));
        builder.set_operand(op, 0, sizes);
    }
    let arrival = constant(&mut builder, format.arrival());
    for &index in operands {
        let image = builder.operands(op)[index];
        let image = builder.apply("tf.Transpose", &[image, arrival]);
        builder.set_operand(op, index, image);
    }
    set_format(ir, op, format);
    if let Some(paddings) = ir.attr(op, "explicit_paddings").cloned() {
        ir.set_attr(op, "explicit_paddings", paddings);
    }
    require!(has_image_result);
    let mut builder = Builder::after(ir, op);
    let departure = constant(&mut builder, format.other().arrival());
    restore_after(&mut builder, op, departure)
}
