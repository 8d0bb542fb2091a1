//! Normalization.

use super::prelude::*;

pub static OPS: &[Op] = rows![
    "BatchNormalization" => batch,
    "GroupNormalization" => group,
    "InstanceNormalization" => instance,
    "LRN" => local_response,
    "LayerNormalization" => layer,
    "LpNormalization" => by_norm,
    "MeanVarianceNormalization" => mean_variance,
    "RMSNormalization" => root_mean_square,
    "SimplifiedLayerNormalization" => root_mean_square,
    "com.microsoft.SkipLayerNormalization" => |node| after_skip(node, 4, |it| Ok(layer(it)?[0])),
    "com.microsoft.SkipSimplifiedLayerNormalization" => |node| after_skip(node, 3, root_mean_square),
];

/// A normalized tensor, and the statistics that it was normalized by.
struct Standardized<'g> {
    x: Expr<'g>,
    mean: Expr<'g>,
    variance: Expr<'g>,
    inverse_deviation: Expr<'g>,
}

/// Squares soon overflow a float of 16 bits.
fn widened(x: Expr) -> Expr {
    if x.element() == Type::F64 { x } else { x.floats() }
}

fn standardize<'g>(node: &Node<'g>, x: Expr<'g>, axes: &[i64]) -> Result<Standardized<'g>> {
    let mean = widened(x).over("tf.Mean", axes);
    let centered = widened(x) - mean;
    let variance = centered.square().over("tf.Mean", axes);
    let inverse_deviation = (variance + node.or("epsilon", 1e-5)?).rsqrt();
    let x = (centered * inverse_deviation).cast(x.element());
    Ok(Standardized { x, mean, variance, inverse_deviation })
}

fn axes_from<'g>(node: &Node<'g>, x: Expr<'g>) -> Result<Vec<i64>> {
    match node.or("axis", -1)? {
        -1 if x.rank().is_none() => Ok(vec![-1]),
        axis => Ok((x.axis(axis)?..x.ranked()?).collect()),
    }
}

/// Scales and shifts the channels, which are axis 1, by inputs 1 and 2.
fn by_channel<'g>(node: &Node<'g>, x: Expr<'g>) -> Result<Expr<'g>> {
    let ([_, scale, bias], spatial) = (node.first()?, x.ranked()? - 2);
    Ok(x * scale.cast(x.element()).trailed(spatial) + bias.cast(x.element()).trailed(spatial))
}

fn layer<'g>(node: &Node<'g>) -> Result<[Expr<'g>; 3]> {
    let [x, scale] = node.first()?;
    let it = standardize(node, x, &axes_from(node, x)?)?;
    Ok([(it.x * scale).plus(node.optional(2)?), it.mean, it.inverse_deviation])
}

fn root_mean_square<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let [x, scale] = node.first()?;
    let power = widened(x).square().over("tf.Mean", &axes_from(node, x)?);
    Ok((widened(x) * (power + node.or("epsilon", 1e-5)?).rsqrt()).cast(scale.element()) * scale)
}

/// Normalizes the sum of the first two inputs and of the one at `bias`. The sum is output 3.
fn after_skip<'g>(
    node: &Node<'g>,
    bias: usize,
    normalize: fn(&Node<'g>) -> Result<Expr<'g>>,
) -> Result<[Expr<'g>; 4]> {
    ensure!(!node.gives(1) && !node.gives(2), "its statistics do not convert");
    let sum = (node.input(0)? + node.input(1)?).plus(node.optional(bias)?);
    let mut plain = node.on([sum]);
    plain.inputs.extend((2..bias).map(|position| node.item(position).clone()));
    plain.attributes.insert(0, ("epsilon".into(), tfmill_onnx_files::Attribute::Float(1e-12)));
    Ok([normalize(&plain)?, sum, sum, sum])
}

fn instance<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let x = node.input(0)?;
    let Some((image, groups)) = as_groups(x) else {
        return by_channel(node, standardize(node, x, &(2..x.ranked()?).collect::<Vec<_>>())?.x);
    };
    let shape = x.producer().and_then(|reshape| reshape.operand(1)).ok_or("it has no input")?;
    let normalized = by_groups(node, image, groups, [node.input(1)?, node.input(2)?])?;
    Ok(normalized.op("tf.Reshape", &[shape]).emit_as(x.ty()))
}

/// PyTorch spells a group normalization as that of instances, on an image reshaped to
/// `[batch, groups, -1]`. That shape would tie the channels to the front.
fn as_groups(x: Expr) -> Option<(Expr, i64)> {
    let ([image, shape], &[batch, groups, _]) = (x.made_by("tf.Reshape")?, x.shape()?) else {
        return None;
    };
    let keeps_batch = match image.ty().dim(0) {
        Some(own) => own == batch,
        None => shape.defined_by("tf.Pack")?.operand(0)?.is_size_of(image, 0),
    };
    let divides = groups > 0 && image.ty().dim(1)? % groups == 0;
    (keeps_batch && divides && image.rank()? >= 3).then_some((image, groups))
}

/// Normalizes each group of channels, then scales and shifts it. Only the means of the channels are
/// regrouped, so that the image itself may have any layout.
fn by_groups<'g>(
    node: &Node<'g>,
    x: Expr<'g>,
    groups: i64,
    [scale, bias]: [Expr<'g>; 2],
) -> Result<Expr<'g>> {
    let (rank, channels) = (x.ranked()?, x.known(1)?);
    ensure!(
        channels > 0 && channels % groups == 0,
        "{channels} channels do not make {groups} groups"
    );
    let owners = node.graph.iota(Known(channels)).floor_div((channels / groups) as f64);
    let column: Vec<i64> = [-1, channels].into_iter().chain((2..rank).map(|_| 1)).collect();
    let spread = |of_groups: Expr<'g>| of_groups.gather(owners, 1).reshape(&column);
    let mean = |x: Expr<'g>| {
        let of_channels = x.across("tf.Mean", &(2..rank).collect::<Vec<_>>());
        of_channels.reshape(&[-1, groups, channels / groups]).across("tf.Mean", &[2])
    };
    let centered = widened(x) - spread(mean(widened(x)));
    let factors = (mean(centered.square()) + node.or("epsilon", 1e-5)?).rsqrt() * widened(scale);
    Ok((centered * spread(factors) + spread(widened(bias).reshape(&[1, groups]))).cast(x.element()))
}

/// Before opset 21 each group has one scale and one bias; since then each channel has.
fn group<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let ([x, scale, bias], groups) = (node.first()?, node.count("num_groups", None)?);
    if node.opset < 21 && scale.ty().dim(0) == Some(groups) {
        return by_groups(node, x, groups, [scale, bias]);
    }
    let neutral = [1.0, 0.0].map(|number| x.scalar(number).broadcast_to(&[Known(groups)]));
    by_channel(node, by_groups(node, x, groups, neutral)?)
}

fn batch<'g>(node: &Node<'g>) -> Result<Vec<Expr<'g>>> {
    let [x, scale, bias, mean, variance] = node.first()?;
    if node.flag("training_mode")? {
        let axes: Vec<i64> = (0..x.ranked()?).filter(|&axis| axis != 1).collect();
        let (it, momentum) = (standardize(node, x, &axes)?, node.or("momentum", 0.9)?);
        let running = |old: Expr<'g>, new: Expr<'g>| {
            old * momentum + new.flat().cast(old.element()) * (1.0 - momentum)
        };
        return Ok(vec![
            by_channel(node, it.x)?,
            running(mean, it.mean),
            running(variance, it.variance),
        ]);
    }
    let spatial = x.ranked()? - 1 - mean.ranked()?;
    let factor = widened(scale) * (widened(variance) + node.or("epsilon", 1e-5)?).rsqrt();
    let [factor, bias, shift] =
        [factor, bias, mean].map(|it| it.cast(x.element()).trailed(spatial));
    Ok(vec![match is_near_zero(mean, variance, node.or("epsilon", 1e-5)?) {
        true => x * factor + (bias - shift * factor),
        false => (x - shift) * factor + bias,
    }])
}

/// A mean far from zero is subtracted before scaling, lest two large products cancel.
fn is_near_zero(mean: Expr, variance: Expr, epsilon: f64) -> bool {
    const MOST_DEVIATIONS: f64 = 64.0;
    mean.as_numbers().zip(variance.as_numbers()).is_some_and(|(means, variances)| {
        let mut channels = means.into_iter().zip(variances);
        channels.all(|(mean, variance)| mean.abs() <= MOST_DEVIATIONS * (variance + epsilon).sqrt())
    })
}

fn mean_variance<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let x = node.input(0)?;
    let it = standardize(node, x, &x.axes(&node.or("axes", vec![0, 2, 3])?)?)?;
    Ok(((widened(x) - it.mean) / (it.variance.sqrt() + 1e-9)).cast(x.element()))
}

fn by_norm<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let x = node.input(0)?;
    let axes = [node.axis(x, -1)?];
    let norm = match node.or("p", 2)? {
        1 => x.abs().over("tf.Sum", &axes),
        2 => x.square().over("tf.Sum", &axes).sqrt(),
        p => bail!("its 'p' is {p}, not 1 or 2"),
    };
    Ok(x / norm)
}

fn local_response<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (x, size) = (node.input(0)?, node.count("size", None)?);
    let (alpha, beta) = (node.or("alpha", 1e-4)? / size as f64, node.or("beta", 0.75)?);
    let (bias, rank) = (node.or("bias", 1.0)?, x.ranked()?);
    if size % 2 == 1 && rank == 4 {
        let op = x.channels_last().op("tf.LRN", &[]).attr("depth_radius", size / 2);
        let op = op.attr("bias", bias as f32).attr("alpha", alpha as f32).attr("beta", beta as f32);
        return Ok(op.emit().channels_first());
    }
    ensure!(rank >= 2 && size <= 1 << 10, "its window does not fit its input");
    let (channels, mut margins) = (x.known(1)?, vec![(0, 0); rank as usize]);
    margins[1] = ((size - 1) / 2, size / 2);
    let squares = x.square().pad(&margins, 0.0);
    let tap = |start| squares.between(1, start, start + channels);
    Ok(x / ((1..size).fold(tap(0), |sum, start| sum + tap(start)) * alpha + bias).pow(beta))
}
