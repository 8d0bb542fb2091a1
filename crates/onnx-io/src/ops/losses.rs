//! Losses of classifiers.

use super::prelude::*;

pub static OPS: &[Op] = rows![
    "NegativeLogLikelihoodLoss" => |node| likelihood(node, node.input(0)?),
    "SoftmaxCrossEntropyLoss" => cross_entropy,
];

fn cross_entropy<'g>(node: &Node<'g>) -> Result<[Expr<'g>; 2]> {
    let scores = node.input(0)?;
    scores.axis(1)?;
    let logarithms = scores.channels_last().apply("tf.LogSoftmax", &[]).channels_first();
    Ok([likelihood(node, logarithms)?, logarithms])
}

fn likelihood<'g>(node: &Node<'g>, logarithms: Expr<'g>) -> Result<Expr<'g>> {
    let (labels, graph) = (node.input(1)?.index(), node.graph);
    let classes = logarithms.size(logarithms.axis(1)?);
    let ignored = graph.long(node.or("ignore_index", i64::MIN)?).index();
    let counts = labels.flat().not_equal(ignored);
    let label = labels.flat().only_if(counts, 0.0);
    let places = graph.iota(label.size(0)) * graph.size(classes) + label;
    let weights = node.optional(2)?.map_or(logarithms.scalar(1.0), |it| it.gather(label, 0));
    let losses =
        (-logarithms.channels_last().flat().gather(places, 0) * weights).only_if(counts, 0.0);
    Ok(match node.choice("reduction", &["mean", "sum", "none"])? {
        "mean" => losses.sum(0) / weights.only_if(counts, 0.0).sum(0),
        "sum" => losses.sum(0),
        _ => losses.reshape_to(&labels.dims()?),
    })
}
