//! Which TensorFlow ops convert, and how: the table in `docs/ops.md`.

use crate::legalize::direct;
use crate::work_around::{self, elements, ranks};
use crate::{legalize, pass_through};
use tfmill_ir::{Name, View};
use tfmill_rewrite::Rule;
use tfmill_tf::signature;
use tfmill_tf_passes::{decompose, einsum, lower_tf};
use tfmill_tfl::element::{INT2, INT4, QI32, QI64, QU4, QU16, QUANTIZED, describe};
use tfmill_tfl::{self as tfl, Constraint, Spec};

/// The builtins that hand-written rules choose, which no table can be asked for.
const CHOSEN: &[(&str, Name)] = &[
    ("ApproxTopK", tfl::TopKV2::NAME),
    ("AvgPool", tfl::AveragePool2d::NAME),
    ("BatchMatMul", tfl::BatchMatMul::NAME),
    ("BatchMatMulV2", tfl::BatchMatMul::NAME),
    ("BatchMatMulV3", tfl::BatchMatMul::NAME),
    ("BiasAdd", tfl::Add::NAME),
    ("ConcatV2", tfl::Concatenation::NAME),
    ("Conv2D", tfl::Conv2d::NAME),
    ("Conv2DBackpropInput", tfl::TransposeConv::NAME),
    ("Conv3D", tfl::Conv3d::NAME),
    ("Conv3DBackpropInputV2", tfl::Conv3dTranspose::NAME),
    ("DepthwiseConv2dNative", tfl::DepthwiseConv2d::NAME),
    ("Gather", tfl::Gather::NAME),
    ("GatherV2", tfl::Gather::NAME),
    ("MatMul", tfl::FullyConnected::NAME),
    ("MaxPool", tfl::MaxPool2d::NAME),
    ("MirrorPad", tfl::MirrorPad::NAME),
    ("NonMaxSuppressionV4", tfl::NonMaxSuppressionV4::NAME),
    ("NonMaxSuppressionV5", tfl::NonMaxSuppressionV5::NAME),
    ("RFFT2D", tfl::Rfft2d::NAME),
    ("Softmax", tfl::Softmax::NAME),
    ("StridedSlice", tfl::StridedSlice::NAME),
];

/// One Markdown row for each op that some rule lowers.
pub fn table() -> String {
    let all = work_around::all_rules(false);
    let rows = signature::names().filter_map(|name| row(name, &all));
    let head = "| Op | Becomes | The builtin takes | Beyond that |\n|---|---|---|---|\n";
    head.to_string() + &rows.collect::<String>()
}

fn row(op: &str, all: &[&[Rule]]) -> Option<String> {
    let name = format!("tf.{op}");
    let is_in = |lists: &[&[Rule]]| {
        lists.iter().copied().flatten().any(|rule| rule.roots.contains(&name.as_str()))
    };
    let chosen = CHOSEN.iter().find(|entry| entry.0 == op).map(|entry| entry.1);
    let Some(builtin) = direct::name_of_builtin(&name).or(chosen) else {
        let ways = [
            (op == "Const", "a constant"),
            (op == "Assert" || is_in(&[pass_through::RULES]), "nothing"),
            (is_in(legalize::RULES), "a few builtins"),
            (is_in(all), "a formula"),
        ];
        return ways.iter().find(|way| way.0).map(|way| format!("| {op} | {} | | |\n", way.1));
    };
    let beyond = [
        (is_in(&[elements::RULES]), "widened"),
        (is_in(&[ranks::RULES]), "reshaped"),
        (is_in(decompose::RULES) || is_in(lower_tf::RULES) || is_in(&[einsum::RULES]), "a formula"),
    ];
    let beyond: Vec<&str> = beyond.iter().filter(|way| way.0).map(|way| way.1).collect();
    let spec = tfmill_tfl::DIALECT.op(builtin)?.interface()?;
    Some(format!("| {op} | `{builtin}` | {} | {} |\n", limits(spec), beyond.join(", ")))
}

/// The element types of the operand that takes the most, and the limits on ranks.
fn limits(spec: &Spec) -> String {
    let quantized = QUANTIZED | INT2 | INT4 | QU4 | QU16 | QI32 | QI64;
    let widest = spec.takes.iter().enumerate().rev().max_by_key(|(_, set)| set.count_ones());
    let (operand, widest) = widest.unzip();
    let elements = match widest.filter(|&&set| set != tfmill_tfl::element::ANY) {
        Some(set) => describe(set & !quantized).replace('<', "\\<"),
        None => "any type".into(),
    };
    let ranks = spec.limits.iter().filter_map(|limit| match limit {
        Constraint::MaxRank(own, rank) if *own == operand.unwrap_or(0) => {
            Some(format!("; rank ≤ {rank}"))
        }
        Constraint::BroadcastRank(rank) => Some(format!("; broadcasts up to rank {rank}")),
        _ => None,
    });
    elements + &ranks.collect::<String>()
}
