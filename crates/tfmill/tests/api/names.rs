//! The names of ops and attributes that the sources spell as strings, which the compiler cannot
//! check. A misspelt one would only keep a rule from firing.

use regex_lite::Regex;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use tfmill_ir::Dialect;
use tfmill_tf::signature;

/// The dialects of which every op is declared.
static DIALECTS: &[&Dialect] = &[
    &tfmill_hlo::CHLO,
    &tfmill_hlo::MHLO,
    &tfmill_hlo::SHAPE,
    &tfmill_hlo::STABLEHLO,
    &tfmill_hlo_io::dialect::VHLO,
    &tfmill_std_ops::QUANT,
    &tfmill_std_ops::arith::DIALECT,
    &tfmill_std_ops::cf::DIALECT,
    &tfmill_std_ops::func::DIALECT,
    &tfmill_std_ops::ml_program::DIALECT,
    &tfmill_std_ops::quant::quantfork::DIALECT,
    &tfmill_std_ops::quant::quantization::DIALECT,
    &tfmill_std_ops::scf::DIALECT,
    &tfmill_std_ops::tensor::DIALECT,
    &tfmill_tf::DIALECT,
    &tfmill_tf::device::DIALECT,
    &tfmill_tf::executor::DIALECT,
    &tfmill_tf::saved_model::DIALECT,
    &tfmill_tfl::DIALECT,
];

/// What has the prefix of a dialect and is no op: attributes, types, composites and beginnings of names.
const NO_OPS: &str = "\
    chlo.broadcast_ mhlo.attributes mhlo.backend_config mhlo.is_same_data_across_replicas \
    mhlo.frontend_attributes mhlo.literal mhlo.token shape.witness \
    mhlo.sharding quant.any quant.uniform stablehlo.token tf.Xla tf.aliasing_output \
    odml.random_standard_normal odml.random_uniform quant.dequantize quant.fake_quant quant.quantize \
    tf.backend_config tf.constraint tf.device tf.devices tf.entry_function tf.gradient \
    tf.resource_name tf.versions tf_executor.control tf_executor.token \
    tf_saved_model.bound_input tf_saved_model.exported_names tf_saved_model.index_path \
    tf_saved_model.initializer_type tf_saved_model.semantics tf_saved_model.under_construction \
    tf_saved_model.session_initializer_restore_op \
    tf_type.func tf_type.shape tf_type.string tfl.control tfl.description tfl.encoded_attributes \
    tfl.is_variable tfl.metadata tfl.schema_version";

/// Ops that occur in models, though none of these dialects declares them.
const UNDECLARED_OPS: &str = "\
    builtin.module builtin.unrealized_conversion_cast quant.stats stablehlo.dynamic_top_k \
    tf.UnidirectionalSequenceLstm tf.UnidirectionalSequenceRnn";

/// Attributes that no op declares, apart from those with an underscore in front.
const UNDECLARED_ATTRIBUTES: &str = "\
    composite_attributes name outputs propagated quantized_bias_type scale volatile";

fn is_listed(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}

fn dialect_of(name: &str) -> Option<&'static Dialect> {
    let (prefix, _) = name.split_once('.')?;
    DIALECTS.iter().copied().find(|dialect| dialect.name == prefix)
}

fn is_op(name: &str) -> bool {
    let is_declared = match name.strip_prefix("tf.") {
        // The dialect itself takes any name, for custom ops.
        Some(op) => signature::lookup(op).is_some(),
        None => dialect_of(name).is_some_and(|dialect| dialect.op(name).is_some()),
    };
    is_declared || is_listed(UNDECLARED_OPS, name)
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().filter(|&it| it == "rs").map(|_| path.into())),
    }
}

/// Finds `pattern` in the crates' sources, outside comments and tests. Its last group holds names
/// between spaces, of which each must pass `is_known`.
fn resolve(pattern: &str, is_wanted: impl Fn(&str) -> bool, is_known: impl Fn(&str) -> bool) {
    let (root, pattern) = (crate::repository().join("crates"), Regex::new(pattern).unwrap());
    let (mut found, mut unknown) = (0, BTreeSet::new());
    for path in sources(&root) {
        let file = path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
        if !file.contains("/src/") || !is_wanted(&file) {
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        let lines = text.lines().take_while(|line| *line != "#[cfg(test)]");
        let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
        for groups in pattern.captures_iter(&code.join("\n")) {
            for name in groups.iter().flatten().last().unwrap().as_str().split_whitespace() {
                found += 1;
                unknown.extend((!is_known(name)).then(|| format!("{file}: {name}")));
            }
        }
    }
    assert!(found > 0, "nothing matches {pattern}");
    assert!(unknown.is_empty(), "unknown names: {unknown:#?}");
}

#[test]
fn no_dialect_knows_a_misspelt_name() {
    for dialect in DIALECTS {
        assert!(!is_op(&format!("{}.Misspelt", dialect.name)), "{}", dialect.name);
    }
}

#[test]
fn every_name_with_a_dialect_is_an_op() {
    // The beginning of several names is left to the next test.
    let pattern = r#"_with\("[^"]*"()|"([a-z_]+\.\w+)""#;
    let is_attribute = |name: &str| name.contains("._") && !name.contains(char::is_uppercase);
    resolve(
        pattern,
        |_| true,
        |name| {
            dialect_of(name).is_none()
                || is_op(name)
                || is_attribute(name)
                || is_listed(NO_OPS, name)
        },
    );
}

#[test]
fn every_beginning_of_a_name_begins_one() {
    let begins = |start: &str| signature::names().any(|name| name.starts_with(start));
    resolve(r#"starts_with\("tf\.([A-Z]\w*)""#, |_| true, begins);
}

/// This also finds a root whose dialect is misspelt.
#[test]
fn every_root_of_a_rule_and_every_pattern_is_an_op() {
    let pattern = r#""(\w+\.\w+)"\s*(?:\|[^|]|=>)"#;
    // These rows are named after Python functions.
    let has_rules = |file: &str| !file.starts_with("keras-io/src/functions/");
    resolve(pattern, has_rules, |name| is_op(name) || is_listed(NO_OPS, name));
}

#[test]
fn every_name_in_a_table_of_tensorflows_ops_is_one() {
    let tables = ["tf/src/infer.rs", "tf/src/eval.rs", "tf/src/verify/table.rs"];
    let is_table = |file: &str| tables.contains(&file) || file.ends_with("legalize/direct.rs");
    let is_known =
        |name: &str| is_op(&format!("tf.{name}")) || ["NCHW", "SAME", "VALID"].contains(&name);
    resolve(r#""(_?[A-Z]\w+)"\s*(?:\|[^|]|=>)"#, is_table, is_known);
}

#[test]
fn every_attribute_is_one_of_some_op() {
    let ops = DIALECTS.iter().flat_map(|dialect| dialect.ops).flat_map(|list| *list);
    let declared: BTreeSet<_> = ops.flat_map(|def| def.attrs).map(|attr| attr.name).collect();
    let signatures: Vec<_> = signature::names().filter_map(signature::lookup).collect();
    let crates = ["interp/", "quantize/", "targets/", "tf-to-tfl/", "tfl"];
    resolve(
        r#"\.(?:get|flag|\w*attr)(?:::<[^(]*>)?\((?:[\w.]+, )?"([a-zA-Z]\w*)""#,
        |file| crates.iter().any(|name| file.starts_with(name)),
        |name| {
            declared.contains(name)
                || is_listed(UNDECLARED_ATTRIBUTES, name)
                || signatures.iter().any(|signature| signature.attr(name).is_some())
        },
    );
}
