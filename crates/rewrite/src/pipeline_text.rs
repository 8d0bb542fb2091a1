//! Pipelines as text: `builtin.module(func.func(canonicalize{top-down=false}),cse)`.

use crate::pipeline::Step;
use crate::{AnyPass, Pipeline};
use tfmill_ir::{Name, intern};

const DEEPEST_NESTING: usize = 32;

/// The pass called `name`, or an error that suggests the nearest one.
pub fn find_pass(
    passes: &[&'static dyn AnyPass],
    name: &str,
) -> Result<&'static dyn AnyPass, String> {
    passes.iter().copied().find(|pass| pass.name() == name).ok_or_else(|| {
        match passes.iter().min_by_key(|pass| strsim::levenshtein(pass.name(), name)) {
            Some(nearest) => {
                format!("there is no pass '{name}'; did you mean '{}'?", nearest.name())
            }
            None => format!("there is no pass '{name}'"),
        }
    })
}

pub fn parse_pipeline(passes: &[&'static dyn AnyPass], text: &str) -> Result<Pipeline, String> {
    let mut steps = Vec::new();
    let text = text.trim();
    let outermost = split(text, |c| c == ',')?.len() == 1;
    let inner = text.strip_prefix("builtin.module(").and_then(|rest| rest.strip_suffix(')'));
    parse_list(passes, inner.filter(|_| outermost).unwrap_or(text), &[], &mut steps)?;
    Ok(Pipeline(steps))
}

fn parse_list(
    passes: &[&'static dyn AnyPass],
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
            let settings = settings(enclosed(rest, '{', '}').unwrap_or(rest))?;
            steps.push(Step::new(pass.configure(&settings)?, anchors.to_vec()));
        }
    }
    Ok(())
}

/// The name and the text of each option that is set.
fn settings(text: &str) -> Result<Vec<(&str, &str)>, String> {
    const QUOTES: [(char, char); 3] = [('"', '"'), ('\'', '\''), ('{', '}')];
    let settings = split(text, char::is_whitespace)?.into_iter().map(|setting| {
        let (name, value) = setting.split_once('=').unwrap_or((setting, "true"));
        let unquoted = QUOTES.iter().find_map(|&(open, close)| enclosed(value, open, close));
        (name, unquoted.unwrap_or(value))
    });
    Ok(settings.collect())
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
