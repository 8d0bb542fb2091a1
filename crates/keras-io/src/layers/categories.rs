//! From numbers and words to indices, and from indices to their encodings.

use tfmill_ir::{Scalar, Tensor, Type};
use tfmill_keras_files::Value;
use tfmill_tf::expr::Expr;

use crate::call::{ANY, Call};
use crate::row::{Row, row};
use crate::words::{Words, rank};
use crate::{Result, constants};

pub const ROWS: &[Row] = &[
    row!("CategoryEncoding" => category_encoding).takes("inputs count_weights"),
    row!("Discretization" => discretization).ignores("num_bins epsilon"),
    row!("IntegerLookup" => |call| lookup(&call, Type::I64)).ignores(LOOKUP_INERT),
    row!("StringLookup" => |call| lookup(&call, Type::string())).ignores(LOOKUP_INERT),
];

const LOOKUP_INERT: &str = "vocabulary_size vocabulary_dtype has_input_vocabulary idf_weights";

/// The type that the layer's config names.
fn stated_type(call: &Call) -> Option<Type> {
    constants::element_type(constants::policy_name(call.layer.config.get("dtype")?)?)
}

fn encode<'g>(call: &Call<'g>, indices: Expr<'g>, depth: i64, element: Type) -> Result<Expr<'g>> {
    call.forbid("sparse")?;
    let axis = i64::from(rank(indices)? > 1);
    // LiteRT reduces floats most readily.
    let one_hot = |indices: Expr<'g>| indices.one_hot_of(depth, -1, Type::F32);
    let encoded = match call.text("output_mode", "int")? {
        "int" => indices,
        "one_hot" if axis == 1 && indices.ty().dim(-1) == Some(1) => {
            one_hot(indices.without_axes(&[-1]))
        }
        "one_hot" => one_hot(indices),
        "multi_hot" | "binary" => one_hot(indices).over("tf.Max", &[axis], false),
        "count" | "tf_idf" => {
            let weights = call.maybe_tensor("count_weights")?;
            one_hot(indices).times(weights.map(|it| it.cast(Type::F32).expand_dims(-1))).sum(axis)
        }
        _ => return Err(call.unfit("output_mode")),
    };
    Ok(encoded.cast(element))
}

fn category_encoding(call: Call) -> Result<Expr> {
    encode(
        &call,
        call.elements()?,
        call.count("num_tokens")?,
        stated_type(&call).unwrap_or(call.float),
    )
}

fn discretization(call: Call) -> Result<Expr> {
    let floats = |it: &_| Some(constants::literal(it, Type::F32)?.to_vec::<f32>());
    let bounds = call.maybe("bin_boundaries", floats)?;
    let bounds = bounds.ok_or("the file does not hold the boundaries that it was adapted to")?;
    let (x, depth) = (call.input()?, bounds.len() as i64 + 1);
    let indices = x.op("tf.Bucketize", &[]).attr("boundaries", bounds).emit_to(Type::I32);
    let is_index = call.text("output_mode", "int")? == "int";
    let stated = stated_type(&call).unwrap_or(call.float);
    encode(
        &call,
        indices,
        depth,
        if is_index && call.version >= (3, 12) { Type::I32 } else { stated },
    )
}

/// The indices go: the mask token if there is one, those for unknown tokens, and the known tokens.
struct Vocabulary {
    mask: Option<Scalar>,
    unknown: Option<Scalar>,
    first_unknown: i64,
    first_known: i64,
    tokens: Vec<Scalar>,
}

impl Vocabulary {
    fn of(call: &Call, element: Type) -> Result<Vocabulary> {
        let token = |key| call.maybe(key, |it| constants::literal(it, element)?.iter().next());
        let (mask, unknown) = (token("mask_token")?, token("oov_token")?);
        let first_unknown = i64::from(mask.is_some() && call.text("output_mode", "int")? == "int");
        let first_known = first_unknown + call.int("num_oov_indices", 1)?.max(0);
        let parsed = |line: &String| match element == Type::I64 {
            true => line.parse().ok().map(Scalar::Int),
            false => Some(Scalar::String(line.clone().into())),
        };
        let tokens = match (call.option("vocabulary"), &call.layer.vocabulary) {
            (Value::None | Value::Text(_), lines) => lines
                .as_ref()
                .and_then(|lines| lines.iter().map(parsed).collect::<Option<Vec<_>>>()),
            (listed, _) => constants::literal(listed, element).map(|it| it.iter().collect()),
        };
        let mut tokens = tokens.ok_or("the file does not hold its vocabulary")?;
        let special = |at: i64| if at < first_unknown { mask.as_ref() } else { unknown.as_ref() };
        if (0..first_known)
            .all(|at| tokens.get(at as usize).is_some_and(|it| Some(it) == special(at)))
        {
            tokens.drain(..first_known as usize);
        }
        Ok(Vocabulary { mask, unknown, first_unknown, first_known, tokens })
    }

    /// The tokens and their indices. A mask token that has no index gets one that encodes as nothing.
    fn entries(&self, element: Type) -> Result<(Tensor, Tensor)> {
        let masked = self.mask.iter().map(|token| (token.clone(), MASKED + 2 * self.first_unknown));
        let known = self.tokens.iter().cloned().zip(self.first_known..);
        let (tokens, indices): (Vec<_>, Vec<_>) = masked.chain(known).unzip();
        Ok((column(element, &tokens, &[tokens.len()])?, Tensor::vector(indices)))
    }
}

const UNKNOWN: i64 = -1;
const MASKED: i64 = -2;

fn column(element: Type, tokens: &[Scalar], shape: &[usize]) -> Result<Tensor> {
    let dtype = element.dtype().ok_or("its tokens have no type")?;
    Tensor::from_scalars(dtype, shape, tokens).map_err(|error| error.to_string())
}

fn lookup<'g>(call: &Call<'g>, element: Type) -> Result<Expr<'g>> {
    if !["utf-8", "utf8"].contains(&call.text("encoding", "utf-8")?) {
        return Err(call.unfit("encoding"));
    }
    let (vocabulary, graph) = (Vocabulary::of(call, element)?, call.graph);
    let (tokens, indices) = vocabulary.entries(element)?;
    let find = |x: Expr<'g>, keys, values, default: Expr<'g>| {
        let table = call.importer.state.table(graph, &call.layer.path, keys, values);
        table
            .op("tf.LookupTableFindV2", &[x, default])
            .emit_as(x.ty().with_element(default.element()))
    };
    let is_padded = call.flag("pad_to_max_tokens", false)?;
    let (most, size) =
        (call.int("max_tokens", 0)?, vocabulary.first_known + vocabulary.tokens.len() as i64);
    let is_by_remainder =
        call.text("oov_method", "floormod")? == "floormod" && element == Type::I64;
    if call.flag("invert", false)? {
        let unknown = graph.constant(column(element, vocabulary.unknown.as_slice(), &[])?);
        let found = find(call.elements()?.cast(Type::I64), indices, tokens, unknown);
        return encode(call, found, size, element);
    }
    let (x, first) = (call.elements()?.cast(element), vocabulary.first_unknown);
    let found = match vocabulary.first_known - first {
        0 => find(x, tokens, indices, graph.long(UNKNOWN)),
        1 => find(x, tokens, indices, graph.long(first)),
        count if is_by_remainder => {
            let found = find(x, tokens, indices, graph.long(UNKNOWN));
            found.equal(UNKNOWN as f64).select(x.floor_mod(count as f64) + first as f64, found)
        }
        _ => return Err("it hashes unknown tokens, for which LiteRT has no builtin".into()),
    };
    let depth = if is_padded { most } else { size };
    if call.text("output_mode", "int")? == "tf_idf" {
        return Ok(encode(call, found, depth, call.float)? * call.weight(&[ANY])?);
    }
    encode(call, found, depth, stated_type(call).filter(|_| call.is_keras_2()).unwrap_or(Type::I64))
}
