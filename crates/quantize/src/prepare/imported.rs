//! `quant-import-stats`: ranges that were measured elsewhere, found by the names of nodes.

use super::STATS;
use crate::roles::real_results;
use regex_lite::Regex;
use tfmill_ir::{Ir, Loc, Op, OpState, Result, Tensor, bail};
use tfmill_rewrite::{Pass, Run, options};

options! {
    pub struct ImportStatsOptions {
        /// As text protobufs: entries { name: "node:0" params { min_max { min: 0 max: 6 } } }
        stats: String = String::new(),
    }
}

pub static IMPORT_STATS: Pass<ImportStatsOptions> = Pass::on_functions(
    "quant-import-stats",
    "Records the given ranges on the results of the nodes that they name",
    import,
);

#[derive(Default)]
struct Entry {
    /// A node's, or with `:N` that of one of its results.
    name: Option<String>,
    pattern: Option<Regex>,
    range: [f32; 2],
    has_range: bool,
}

fn parse(text: &str) -> Result<Vec<Entry>> {
    let token = Regex::new(r#""[^"]*"|[^\s{}:,;"]+"#).expect("the pattern is valid");
    let mut tokens = token.find_iter(text).map(|it| it.as_str().trim_matches('"'));
    let mut entries: Vec<Entry> = Vec::new();
    while let Some(field) = tokens.next() {
        let mut value = || tokens.next().ok_or(format!("lacks a value for '{field}' in 'stats'"));
        match (field, entries.last_mut()) {
            ("entries", _) => entries.push(Entry::default()),
            ("params", Some(_)) => {}
            ("min_max", Some(entry)) if !entry.has_range => entry.has_range = true,
            ("name", Some(entry)) => entry.name = Some(value()?.into()),
            ("name_regex", Some(entry)) => {
                entry.pattern = Some(Regex::new(value()?).map_err(|it| it.to_string())?);
            }
            ("min" | "max", Some(entry)) => {
                let number =
                    value()?.parse().map_err(|_| format!("needs a number for '{field}'"))?;
                entry.range[usize::from(field == "max")] = number;
            }
            _ => bail!("cannot take '{field}' in 'stats', whose entries have a name and one range"),
        }
    }
    entries.retain(|entry| entry.has_range);
    Ok(entries)
}

/// The names that an op has itself. Those in a call's stack are other nodes'.
fn names(loc: &Loc) -> Vec<&str> {
    match loc {
        Loc::Named(_) => loc.node_name().into_iter().collect(),
        Loc::Fused(fused) => fused.0.iter().flat_map(names).collect(),
        _ => Vec::new(),
    }
}

/// The entries that name a node come before those that match it.
fn range_of(entries: &[Entry], names: &[&str], port: usize) -> Option<[f32; 2]> {
    let own = |wanted: &str| entries.iter().find(|it| it.name.as_deref() == Some(wanted));
    let names_one = |entry: &&Entry| {
        let node = entry.name.as_deref().and_then(|name| name.split(':').next());
        node.is_some_and(|node| names.contains(&node))
    };
    let matches = |entry: &&Entry| {
        entry.pattern.as_ref().is_some_and(|it| names.iter().any(|name| it.is_match(name)))
    };
    let entry = match entries.iter().find(names_one) {
        Some(_) => names.iter().find_map(|name| own(&format!("{name}:{port}")).or(own(name))),
        None => entries.iter().find(matches),
    };
    Some(entry?.range)
}

fn import(ir: &mut Ir, function: Op, run: &mut Run<ImportStatsOptions>) -> Result {
    let entries = parse(&run.options.stats)?;
    for op in ir.descendants(function) {
        // Each is put right behind the op, so the last comes first.
        for result in real_results(ir, op).into_iter().rev() {
            let range = range_of(&entries, &names(ir.loc(op)), ir.position(result));
            let Some(range) = range.filter(|_| !ir.is(op, STATS)) else { continue };
            let stats =
                OpState::of(STATS, &[result]).attr("layerStats", Tensor::vector(range.to_vec()));
            ir.intercept(result, |b| b.emit_as(b.ty(result), stats));
        }
    }
    Ok(())
}
