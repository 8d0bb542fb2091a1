//! `-verify-diagnostics`: holding diagnostics against comments such as `expected-error@+1 {{text}}`.

use crate::terminal::{Source, tell};
use tfmill::Diagnostic;

struct Expectation<'a> {
    severity: &'a str,
    line: i64,
    text: &'a str,
}

/// Reports what differs between `diagnostics` and the comments in `text`. Returns whether nothing does.
pub fn check(
    source: &Source,
    text: &[u8],
    first_line: u32,
    mut diagnostics: Vec<Diagnostic>,
) -> bool {
    let text = String::from_utf8_lossy(text);
    let lines: Vec<&str> = text.lines().collect();
    let mut all_met = true;
    for expected in (0..lines.len()).filter_map(|index| expectation(&lines, index)) {
        let line = expected.line + i64::from(first_line);
        let before = diagnostics.len();
        diagnostics.retain(|diagnostic| {
            !(diagnostic.severity.to_string() == expected.severity
                && diagnostic
                    .position
                    .as_ref()
                    .is_some_and(|position| i64::from(position.line) == line)
                && diagnostic.message.contains(expected.text))
        });
        if diagnostics.len() == before {
            let Expectation { severity, text, .. } = expected;
            tell(format_args!(
                "{}:{line}:1: error: the expected {severity} \"{text}\" did not appear",
                source.name
            ));
            all_met = false;
        }
    }
    for diagnostic in &mut diagnostics {
        diagnostic.message = format!("unexpected {}: {}", diagnostic.severity, diagnostic.message);
        diagnostic.severity = tfmill::Severity::Error;
    }
    source.report(&diagnostics);
    all_met && diagnostics.is_empty()
}

fn expectation<'a>(lines: &[&'a str], index: usize) -> Option<Expectation<'a>> {
    let (_, rest) = lines[index].split_once("//")?.1.split_once("expected-")?;
    let severity =
        ["error", "warning", "remark"].into_iter().find(|severity| rest.starts_with(severity))?;
    let (place, text) = rest[severity.len()..].split_once("{{")?;
    let is_code = |&index: &usize| !lines[index].contains("expected-");
    let line = match place.trim().trim_start_matches('@') {
        "" => index as i64,
        "below" => (index..lines.len()).find(is_code)? as i64,
        "above" => (0..index).rfind(is_code)? as i64,
        offset => index as i64 + i64::from(offset.parse::<i32>().ok()?),
    };
    Some(Expectation { severity, line, text: text.rsplit_once("}}")?.0 })
}
