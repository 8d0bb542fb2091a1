//! Attention, and the positions and the cache that go with it.

use super::prelude::*;

pub static OPS: &[Op] = rows![
    "Attention" => attention,
    "RotaryEmbedding" => rotary_embedding,
    "TensorScatter" => write_cache,
];

/// `[batch, length, heads * size]` as `[batch, length, heads, size]`.
fn split_heads(x: Expr, heads: i64) -> Expr {
    x.reshape_to(&[x.size(0), x.size(1), Known(heads), x.size(2).over(heads)])
}

fn join_heads(x: Expr) -> Expr {
    x.reshape_to(&[x.size(0), x.size(1), x.graph.product(&[x.size(2), x.size(3)])])
}

fn attention<'g>(node: &Node<'g>) -> Result<[Expr<'g>; 4]> {
    let (graph, is_joined) = (node.graph, node.input(0)?.ranked()? == 3);
    let by_head = |position, heads| match node.input(position)? {
        x if is_joined => Ok(split_heads(x.of_rank(3)?, node.count(heads, None)?).moved(2, 1)),
        x => x.of_rank(4),
    };
    let after_past = |position, new: Expr<'g>| -> Result<_> {
        let past = node.optional(position)?.filter(|past| !past.is_void());
        past.map_or(Ok(new), |past| Ok(graph.join(&[past.of_rank(4)?, new], 2)))
    };
    let queries = by_head(0, "q_num_heads")?;
    let keys = after_past(4, by_head(1, "kv_num_heads")?)?;
    let values = after_past(5, by_head(2, "kv_num_heads")?)?;

    let scale =
        node.get("scale")?.map_or_else(|| queries.known(3).map(|it| (it as f64).powf(-0.5)), Ok)?;
    let scores = (queries * scale).dot_rows(for_each_head(keys, queries)?);
    let biased = scores.plus(bias(node, queries, keys.size(2))?);
    let cap = node.or("softcap", 0.0)?;
    let capped = if cap > 0.0 { (biased / cap).tanh() * cap } else { biased };
    let weights = capped.apply("tf.Softmax", &[]);
    let output = weights.cast(values.element()).matmul(for_each_head(values, queries)?);

    let stage = usize::try_from(node.or("qk_matmul_output_mode", 0)?).ok();
    let shown = stage.and_then(|stage| [scores, biased, capped, weights].get(stage).copied());
    let output = if is_joined { join_heads(output.of_rank(4)?.moved(1, 2)) } else { output };
    Ok([output, keys, values, shown.ok_or("its 'qk_matmul_output_mode' is not 0 to 3")?])
}

/// Neighbouring heads of the queries share one of the keys or values.
fn for_each_head<'g>(shared: Expr<'g>, queries: Expr<'g>) -> Result<Expr<'g>> {
    let (own, heads) = (shared.known(1)?, queries.known(1)?);
    ensure!(own > 0 && heads % own == 0, "{heads} heads cannot share {own}");
    let sources = || shared.graph.iota(Known(heads)).floor_div((heads / own) as f64);
    Ok(if own == heads || own == 1 { shared } else { shared.gather(sources(), 1) })
}

/// What is added to the scores of `total` keys: the masks, with minus infinity for "hidden".
fn bias<'g>(node: &Node<'g>, queries: Expr<'g>, total: Size<'g>) -> Result<Option<Expr<'g>>> {
    let (graph, mut terms) = (node.graph, Vec::new());
    let hiding = |is_seen| queries.scalar(0.0).only_if(is_seen, f64::NEG_INFINITY);
    if let Some(mask) = node.optional(3)? {
        let mask =
            if mask.element() == Type::BOOL { hiding(mask) } else { mask.cast(queries.element()) };
        let mut margins = vec![Known(0); 2 * mask.axis(-1)? as usize + 1];
        margins.push(Computed(graph.size(total) - graph.size(mask.size(-1))));
        let may_be_short =
            node.opset >= 24 && mask.ty().dim(-1).is_none_or(|it| it != total.or_open());
        let margins = [graph.sizes(&margins).reshape(&[-1, 2]), mask.scalar(f64::NEG_INFINITY)];
        terms.push(if may_be_short { mask.apply("tf.PadV2", &margins) } else { mask });
    }
    if node.flag("is_causal")? {
        let past = node.optional(4)?.map_or(Known(0), |past| past.size(2));
        let last_seen = graph.iota(queries.size(2)) + graph.size(past);
        terms.push(hiding(graph.iota(total).less_equal(last_seen.expand_dims(1))));
    }
    if let Some(lengths) = node.optional(6)? {
        terms.push(hiding(graph.iota(total).less(lengths.valid_index().trailed(3))));
    }
    Ok(terms.into_iter().reduce(|a, b| a + b))
}

fn rotary_embedding<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let ([input, cosines, sines], graph) = (node.first()?, node.graph);
    let is_joined = input.ranked()? == 3;
    let x = if is_joined {
        split_heads(input, node.count("num_heads", None)?)
    } else {
        input.of_rank(4)?
    };
    let size = x.known(3)?;
    let turned = Some(node.or("rotary_embedding_dim", 0)?).filter(|&it| it != 0).unwrap_or(size);
    ensure!(
        (2..=size).contains(&turned) && turned % 2 == 0,
        "it cannot turn {turned} of {size} elements"
    );
    let positions = node.optional(3)?.map(Indices::valid_index);
    let at_positions = |table: Expr<'g>| -> Result<_> {
        let rows = positions.map_or(table, |positions| table.gather(positions, 0)).of_rank(3)?;
        Ok(rows.between(2, 0, turned / 2).expand_dims(if is_joined { 2 } else { 1 }))
    };
    let (cos, sin) = (at_positions(cosines)?, at_positions(sines)?);
    let is_interleaved = node.flag("interleaved")?;
    let [a, b] = match is_interleaved {
        true => [0, 1].map(|start| x.slice(3, start, Some(turned), 2)),
        false => [0, turned / 2].map(|start| x.between(3, start, start + turned / 2)),
    };
    let mut parts = vec![a * cos - b * sin, a * sin + b * cos];
    if is_interleaved {
        parts = vec![graph.pack(&parts, 4).reshape_to(&[
            x.size(0),
            x.size(1),
            x.size(2),
            Known(turned),
        ])];
    }
    parts.extend((turned < size).then(|| x.between(3, turned, size)));
    Ok(if is_joined { join_heads(graph.join(&parts, 3)) } else { graph.join(&parts, 3) })
}

/// Each place of the cache takes the row of the update that falls on it, if one does.
fn write_cache<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let ([cache, update], graph) = (node.first()?, node.graph);
    let (axis, rank) = (node.axis(cache, -2)?, cache.ranked()?);
    ensure!(axis > 0, "its axis is that of the batch");
    let starts = node
        .optional(2)?
        .map_or_else(|| graph.int(0).broadcast_to(&[cache.size(0)]), Indices::valid_index);
    let mut rows = graph.iota(cache.size(axis)) - starts.of_rank(1)?.expand_dims(1);
    if node.choice("mode", &["linear", "circular"])? == "circular" {
        rows = rows.floor_mod(graph.size(cache.size(axis)));
    }
    let last = graph.size(update.of_rank(rank as usize)?.size(axis).plus(-1));
    let spread = update.op("tf.GatherV2", &[rows.clamp(0.0, last), graph.int(axis)]);
    let is_written =
        (rows.greater_equal(0.0) & rows.less_equal(last)).trailed(rank - 2).moved(1, axis);
    Ok(is_written.select(spread.attr("batch_dims", 1i64).emit(), cache))
}
