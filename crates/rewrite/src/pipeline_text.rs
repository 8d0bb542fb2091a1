//! Pipelines as text: `builtin.module(func.func(canonicalize{top-down=false}),cse)`.

use crate::pipeline::Step;
use crate::{Options, Pass, Pipeline};
use tfmill_ir::{Name, intern};

const DEEPEST_NESTING: usize = 32;

/// The pass called `name`, or an error that suggests the nearest one.
pub fn find_pass(passes: &[&'static Pass], name: &str) -> Result<&'static Pass, String> {
    passes.iter().copied().find(|pass| pass.name == name).ok_or_else(|| {
        match passes.iter().min_by_key(|pass| strsim::levenshtein(pass.name, name)) {
            Some(nearest) => format!("there is no pass '{name}'; did you mean '{}'?", nearest.name),
            None => format!("there is no pass '{name}'"),
        }
    })
}

pub fn parse_pipeline(passes: &[&'static Pass], text: &str) -> Result<Pipeline, String> {
    let mut steps = Vec::new();
    let text = text.trim();
    let outermost = split(text, |c| c == ',')?.len() == 1;
    let inner = text.strip_prefix("builtin.module(").and_then(|rest| rest.strip_suffix(')'));
    parse_list(passes, inner.filter(|_| outermost).unwrap_or(text), &[], &mut steps)?;
    Ok(Pipeline(steps))
}

fn parse_list(
    passes: &[&'static Pass],
    text: &str,
    anchors: &[Name],
    steps: &mut Vec<Step>,
) -> Result<(), String> {
    for item in split(text, |c| c == ',')? {
        let (name, rest) = item.split_at(item.find(['(', '{']).unwrap_or(item.len()));
        if let Some(nested) = enclosed(rest, '(', ')') {
            if anchors.len() == DEEPEST_NESTING {
                return Err("the pipeline is nested too deeply".into());
            }
            parse_list(passes, nested, &[anchors, &[intern(name.trim())]].concat(), steps)?;
        } else {
            let pass = find_pass(passes, name.trim())?;
            let options = parse_options(pass, enclosed(rest, '{', '}').unwrap_or(rest))?;
            steps.push(Step::new(pass, options, anchors.to_vec()));
        }
    }
    Ok(())
}

fn parse_options(pass: &Pass, text: &str) -> Result<Options, String> {
    let mut options = Options::defaults(pass);
    for setting in split(text, char::is_whitespace)? {
        let (name, value) = setting.split_once('=').unwrap_or((setting, "true"));
        let Some(slot) = options.0.get_mut(name) else {
            let known: Vec<Name> = pass.options.iter().map(|option| option.name).collect();
            let known = if known.is_empty() { "none".to_string() } else { known.join(", ") };
            return Err(format!("the pass '{}' has no option '{name}'; it has {known}", pass.name));
        };
        let quotes = [('"', '"'), ('\'', '\''), ('{', '}')];
        *slot = quotes
            .iter()
            .find_map(|&(open, close)| enclosed(value, open, close))
            .unwrap_or(value)
            .into();
    }
    Ok(options)
}

fn enclosed(text: &str, open: char, close: char) -> Option<&str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

/// Splits at separators that are outside brackets and quotes, and drops empty parts.
fn split(text: &str, is_separator: fn(char) -> bool) -> Result<Vec<&str>, String> {
    let (mut depth, mut quote) = (0i64, None);
    let parts = text.split(|c| {
        match (c, quote) {
            (_, Some(open)) => quote = quote.filter(|_| c != open),
            ('"' | '\'', _) => quote = Some(c),
            ('(' | '{', _) => depth += 1,
            (')' | '}', _) => depth -= 1,
            _ => return depth == 0 && is_separator(c),
        }
        false
    });
    let parts = parts.map(str::trim).filter(|part| !part.is_empty()).collect();
    if depth == 0 && quote.is_none() {
        Ok(parts)
    } else {
        Err(format!("brackets or quotes do not match in '{text}'"))
    }
}
