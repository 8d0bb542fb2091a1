//! Reads the table's files into rows of tokens, with abbreviations expanded.

use regex_lite::Regex;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    Same,
    Fires,
    Stays,
}

pub struct Row {
    pub place: String,
    pub claim: Claim,
    /// Each lists the names of rules that are applied one after the other.
    pub chains: Vec<Vec<String>>,
    pub program: Vec<String>,
    pub reference: Option<Vec<String>>,
    pub tolerance: f64,
}

/// What another order of float32 operations may cost, relative to one more than a result's size.
const ROUNDING: f64 = 1e-4;

#[derive(Clone)]
pub struct Abbreviation {
    parameters: Vec<String>,
    body: Vec<String>,
}

type Abbreviations = BTreeMap<String, Abbreviation>;

pub fn read() -> Vec<Row> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/rules");
    let load = |name: &str, known: &mut Abbreviations| {
        let text = std::fs::read_to_string(folder.join(name)).unwrap();
        rows(&format!("tests/rules/{name}"), &text, known)
    };
    let mut common = Abbreviations::new();
    load("common.rules", &mut common);
    let files = std::fs::read_dir(&folder).unwrap();
    let mut names: Vec<_> =
        files.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.retain(|name| name.ends_with(".rules"));
    names.sort();
    names.iter().flat_map(|name| load(name, &mut common.clone())).collect()
}

pub fn rows(file: &str, text: &str, known: &mut Abbreviations) -> Vec<Row> {
    let mut entries: Vec<(usize, String)> = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        match entries.last_mut() {
            _ if line.trim().is_empty() || line.starts_with('#') => {}
            Some((_, entry)) if line.starts_with(' ') => *entry += line,
            _ => entries.push((number, line.into())),
        }
    }
    let mut rows = Vec::new();
    for (number, entry) in entries {
        let place = format!("{file}:{number}");
        if let Some((head, body)) = entry.strip_prefix("let ").and_then(|it| it.split_once('=')) {
            let mut words = tokens(head).into_iter().filter(|it| !"(,)".contains(it.as_str()));
            let (name, body) = (words.next().expect(&place), expand(&tokens(body), known));
            known.insert(name, Abbreviation { parameters: words.collect(), body });
        } else {
            rows.push(row(&place, &entry, known).unwrap_or_else(|| panic!("{place} is no row")));
        }
    }
    rows
}

fn row(place: &str, entry: &str, known: &Abbreviations) -> Option<Row> {
    let (names, text) = entry.split_once(':')?;
    let (claim, names, text) = match (names.strip_prefix("not "), text.strip_suffix("fires only")) {
        (Some(names), _) => (Claim::Stays, names, text),
        (_, Some(text)) => (Claim::Fires, names, text),
        _ => (Claim::Same, names, text),
    };
    let (text, tolerance) = match text.split_once(" within ") {
        Some((text, number)) => (text, number.trim().parse().ok()?),
        None => (text, ROUNDING),
    };
    let mut sides = text.split("==").map(|side| expand(&tokens(side), known));
    let program = sides.next()?;
    let reference = sides.next().map(|results| [definitions(&program), results].concat());
    let chain = |chain: &str| chain.split('>').map(String::from).collect();
    let chains = names.split_whitespace().map(chain).collect();
    Some(Row { place: place.into(), claim, chains, program, reference, tolerance })
}

/// The statements that name something, each with its semicolon.
fn definitions(program: &[String]) -> Vec<String> {
    let statements = split(program, ";").into_iter().filter(|it| split(it, "=").len() > 1);
    statements.flat_map(|it| it.iter().cloned().chain([";".into()])).collect()
}

pub fn tokens(text: &str) -> Vec<String> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"`[^`]*`|"[^"]*"|->|-?[\w.]+(?:[-+]\d+)?|\S"#).unwrap());
    TOKEN.find_iter(text).map(|token| token.as_str().into()).collect()
}

/// The parts between the separators that stand outside brackets, up to the first bracket that closes
/// without having been opened.
fn split<'a>(tokens: &'a [String], separator: &str) -> Vec<&'a [String]> {
    let (mut parts, mut start, mut end, mut depth) = (Vec::new(), 0, tokens.len(), 0);
    for (at, token) in tokens.iter().enumerate() {
        match token.as_str() {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" if depth > 0 => depth -= 1,
            ")" | "]" | "}" => {
                end = at;
                break;
            }
            other if other == separator && depth == 0 => {
                parts.push(&tokens[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    parts.push(&tokens[start..end]);
    parts
}

fn expand(mut rest: &[String], known: &Abbreviations) -> Vec<String> {
    let mut expanded = Vec::new();
    while let Some(token) = rest.split_off_first() {
        let next = rest.first().map(String::as_str);
        match known.get(token).filter(|_| next != Some("=")) {
            Some(Abbreviation { parameters, body }) if parameters.is_empty() => {
                expanded.extend_from_slice(body);
            }
            Some(Abbreviation { parameters, body }) if next == Some("(") => {
                let arguments = split(&rest[1..], ",");
                let length: usize = arguments.iter().map(|it| it.len() + 1).sum();
                rest = rest.get(length + 1..).unwrap_or_default();
                for word in body {
                    match parameters.iter().zip(&arguments).find(|(name, _)| *name == word) {
                        Some((_, argument)) => expanded.extend(expand(argument, known)),
                        None => expanded.push(word.clone()),
                    }
                }
            }
            _ => expanded.push(token.clone()),
        }
    }
    expanded
}
