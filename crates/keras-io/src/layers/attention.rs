//! Attention, with one head or with several.

use tfmill_ir::Type;
use tfmill_keras_files::Value;
use tfmill_tf::expr::Expr;

use super::activations::{Masking, masked_softmax};
use super::merging::loses_masks;
use crate::Result;
use crate::call::{ANY, Call, Flow};
use crate::row::{Row, row};
use crate::words::{self, Words, extent, of_rank, rank, repeat};

const HEADS: &str = "query value key query_mask value_mask key_mask attention_mask \
                     return_attention_scores training use_causal_mask";

pub const ROWS: &[Row] = &[
    row!("Attention" => |call| single_head(&call, dot_or_concat)).ignores("dropout"),
    row!("AdditiveAttention" => |call| single_head(&call, additive)).ignores("dropout"),
    row!("MultiHeadAttention" => multi_head)
        .takes(HEADS)
        .ignores("flash_attention output_shape query_shape key_shape value_shape"),
    row!("GroupedQueryAttention" | "GroupQueryAttention" => grouped_query)
        .takes(HEADS)
        .ignores("flash_attention"),
];

type Score = for<'g> fn(&Call<'g>, Expr<'g>, Expr<'g>) -> Result<Expr<'g>>;

fn dot_or_concat<'g>(call: &Call<'g>, query: Expr<'g>, key: Expr<'g>) -> Result<Expr<'g>> {
    let scale = call.flag("use_scale", false)?.then(|| call.weight(&[])).transpose()?;
    match call.text("score_mode", "dot")? {
        "dot" => Ok(query.op("tf.BatchMatMulV2", &[key]).attr("adj_y", true).emit().times(scale)),
        "concat" => Ok(pairs(query, key).times(scale).tanh().sum(-1) * call.weight(&[])?),
        _ => Err(call.unfit("score_mode")),
    }
}

fn additive<'g>(call: &Call<'g>, query: Expr<'g>, key: Expr<'g>) -> Result<Expr<'g>> {
    Ok(pairs(query, key).tanh().times(call.weight_if("use_scale", &[extent(query, -1)])?).sum(-1))
}

/// The sum of each query with each key.
fn pairs<'g>(query: Expr<'g>, key: Expr<'g>) -> Expr<'g> {
    query.expand_dims(-2) + key.expand_dims(-3)
}

fn single_head<'g>(call: &Call<'g>, score: Score) -> Result<Vec<Flow<'g>>> {
    let (query, value, key) = match call.flows("inputs")[..] {
        [query, value] => (query, value, value),
        [query, value, key] => (query, value, key),
        _ => return Err("it takes a query, a value and perhaps a key".into()),
    };
    let given = |at: usize| Some(call.option("mask").list()?.get(at)?.tensors().first()?.value);
    let (query_mask, value_mask) = (given(0).or(query.mask), given(1).or(value.mask));
    let is_causal = call.flag("use_causal_mask", false)? | call.flag("causal", false)?;
    let causal = is_causal.then(|| distances(query.value, value.value, -2).greater_equal(0.0));
    let allowed = all_of([value_mask.map(|mask| mask.expand_dims(-2)), causal]);
    let masking = Masking { adds: call.version < (3, 16), zeroes: call.version >= (3, 16) };
    let weights = masked_softmax(score(call, query.value, key.value)?, &[-1], allowed, masking)?;
    let kept = query_mask.map(|mask| mask.cast(call.float).expand_dims(-1));
    with_scores(
        call,
        Flow {
            value: weights.dot(value.value).times(kept),
            mask: query_mask.filter(|_| !loses_masks(call)),
        },
        weights,
    )
}

fn with_scores<'g>(call: &Call<'g>, output: Flow<'g>, scores: Expr<'g>) -> Result<Vec<Flow<'g>>> {
    let scores = call.flag("return_attention_scores", false)?.then(|| scores.into());
    Ok([output].into_iter().chain(scores).collect())
}

/// How far each query lies after each value.
fn distances<'g>(query: Expr<'g>, value: Expr<'g>, axis: i64) -> Expr<'g> {
    query.graph.iota(query.size(axis)).expand_dims(1) - query.graph.iota(value.size(axis))
}

fn all_of<'g>(masks: impl IntoIterator<Item = Option<Expr<'g>>>) -> Option<Expr<'g>> {
    masks.into_iter().flatten().map(|mask| mask.cast(Type::BOOL)).reduce(|a, b| a & b)
}

/// The numbers of heads and their widths.
struct Heads {
    of_query: i64,
    of_value: i64,
    key_width: i64,
    value_width: i64,
}

fn multi_head(call: Call) -> Result<Vec<Flow>> {
    let (heads, key_width) = (call.count("num_heads")?, call.count("key_dim")?);
    let value_width = call.int("value_dim", key_width)?;
    if unmasks_inputs(&call) {
        let inputs = ["query", "value", "key"].into_iter().flat_map(|key| call.flows(key));
        call.importer.unmasked.borrow_mut().extend(inputs.map(|flow| flow.value.value));
    }
    attend(&call, Heads { of_query: heads, of_value: heads, key_width, value_width })
}

/// Since Keras 3.8 the layer takes the masks off its inputs for good, and heeds no `query_mask` but
/// the query's own. Models were trained so.
fn unmasks_inputs(call: &Call) -> bool {
    call.version >= (3, 8) && call.layer.class == "MultiHeadAttention"
}

fn grouped_query(call: Call) -> Result<Vec<Flow>> {
    let (of_query, of_value) = (call.count("num_query_heads")?, call.count("num_key_value_heads")?);
    let width = call.count("head_dim")?;
    of_rank(call.flow("query")?.value, 3)?;
    attend(&call, Heads { of_query, of_value, key_width: width, value_width: width })
}

fn attend<'g>(call: &Call<'g>, heads: Heads) -> Result<Vec<Flow<'g>>> {
    let (query, value) = (call.flow("query")?, call.flow("value")?);
    let key = if call.option("key").is_none() { None } else { Some(call.flow("key")?) };
    let labels = Labels::of(call, query.value)?;
    let project = |x: Flow<'g>, count, width| -> Result<_> {
        let (x, positions) = (of_rank(x.value.cast(call.float), labels.rank)?, &labels.queries);
        let kernel = call.weight(&[extent(x, -1), count, width])?;
        let y = x.contract(&format!("{positions}x,xyz->{positions}yz"), kernel);
        Ok(y.plus(call.weight_if("use_bias", &[count, width])?))
    };
    let shared = [(labels.rank as i64 - 1, (heads.of_query / heads.of_value).max(1))];
    let q =
        project(query, heads.of_query, heads.key_width)? * (heads.key_width as f64).sqrt().recip();
    let k = repeat(project(key.unwrap_or(value), heads.of_value, heads.key_width)?, &shared)?;
    let gate =
        call.flag("use_gate", false)?.then(|| project(query, heads.of_query, heads.value_width));
    let gate = gate.transpose()?.map(|gate| gate.then("tf.Sigmoid"));
    let v = repeat(project(value, heads.of_value, heads.value_width)?, &shared)?;

    let Labels { queries, values, scores, attended, .. } = &labels;
    let logits = k.contract(&format!("{values}yz,{queries}yz->{scores}"), q);
    let mut allowed = allowed(call, query, value, key)?;
    while let Some(mask) = allowed.filter(|mask| mask.rank().is_some_and(|it| it < scores.len())) {
        allowed = Some(mask.expand_dims((-2 * attended - 1).max(-1 - rank(mask)? as i64)));
    }
    let axes: Vec<_> = (-attended..0).collect();
    let weights = masked_softmax(logits, &axes, allowed, masking(call, labels.rank)?)?;
    let mixed = weights.contract(&format!("{scores},{values}yz->{queries}yz"), v).times(gate);

    let features = call.next_shape().map_or(0, |shape| shape.len().saturating_sub(2));
    let kernel =
        call.weight(&[vec![heads.of_query, heads.value_width], vec![ANY; features]].concat())?;
    let out = &"UVWX"[..features.min(4)];
    let y = mixed.contract(&format!("{queries}yz,yz{out}->{queries}{out}"), kernel);
    let bias = call.weight_if("use_bias", &kernel.shape().unwrap_or_default()[2..])?;
    with_scores(call, Flow { value: y.plus(bias), mask: query.mask }, weights)
}

/// Since Keras 3.7, plain attention bypasses the Softmax layer, and with that its way of masking.
fn masking(call: &Call, rank: usize) -> Result<Masking> {
    let is_plain = (call.number("dropout", 0.0)? == 0.0) & (rank == 3)
        && !call.flag("return_attention_scores", false)?;
    let is_robust = call.flag("softmax_robust_masking", false)?;
    Ok(match is_plain && call.version >= (3, 7) {
        true => Masking { adds: false, zeroes: false },
        false => Masking::of_softmax(call, is_robust),
    })
}

/// Which query may see which value.
fn allowed<'g>(
    call: &Call<'g>,
    query: Flow<'g>,
    value: Flow<'g>,
    key: Option<Flow<'g>>,
) -> Result<Option<Expr<'g>>> {
    let mask = |name, own: Option<Expr<'g>>, axis| -> Result<_> {
        Ok(call.maybe_tensor(name)?.or(own).map(|mask| mask.expand_dims(axis)))
    };
    let distances = || distances(query.value, value.value, 1).expand_dims(0);
    let reach = call.maybe("sliding_window", Value::int)?;
    let of_query = mask("query_mask", query.mask, -1)?;
    let of_query =
        if unmasks_inputs(call) { query.mask.map(|it| it.expand_dims(-1)) } else { of_query };
    let implied = all_of([
        of_query,
        mask("value_mask", value.mask, -2)?,
        mask("key_mask", key.and_then(|key| key.mask), -2)?,
        call.flag("use_causal_mask", false)?.then(|| distances().greater_equal(0.0)),
        reach.map(|reach| distances().abs().less(reach as f64)),
    ]);
    // Keras 2 takes a mask of floats as it is, if it is the only one.
    Ok(match call.maybe_tensor("attention_mask")? {
        given if implied.is_none() && call.is_keras_2() => given,
        given => all_of([implied, given]),
    })
}

/// The letters of the equations. `y` is the head and `z` its width.
struct Labels {
    /// Of the inputs.
    rank: usize,
    /// All axes of the query but its last.
    queries: String,
    /// The same, with capitals for the axes that are attended over.
    values: String,
    scores: String,
    attended: i64,
}

impl Labels {
    fn of(call: &Call, query: Expr) -> Result<Labels> {
        const LETTERS: &str = "abcdefgh";
        let rank = rank(query)?;
        let queries = LETTERS.get(..rank.wrapping_sub(1)).ok_or("its query has too many axes")?;
        let given = call.maybe_ints("attention_axes")?.unwrap_or((1..rank as i64 - 1).collect());
        let axes = given.iter().map(|&axis| words::axis(axis, rank)).collect::<Result<Vec<_>>>()?;
        let letter = |&axis: &i64| queries.chars().nth(axis as usize);
        let across: String = axes
            .iter()
            .map(letter)
            .collect::<Option<_>>()
            .ok_or_else(|| call.unfit("attention_axes"))?;
        let capital = |it: char| if across.contains(it) { it.to_ascii_uppercase() } else { it };
        let others = queries.replace(|it| across.contains(it), "");
        Ok(Labels {
            rank,
            queries: queries.into(),
            values: queries.chars().map(capital).collect(),
            scores: format!("{others}y{across}{}", across.to_ascii_uppercase()),
            attended: axes.len() as i64,
        })
    }
}
