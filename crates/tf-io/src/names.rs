//! Names of tensors, and lists of names in messages.

use std::cmp::Ordering;

pub(crate) use tfmill_input::list;

/// Splits `node:3`. A name without an output's index means output 0.
pub(crate) fn split_tensor(name: &str) -> (&str, usize) {
    let split = name.rsplit_once(':').and_then(|(node, index)| Some((node, index.parse().ok()?)));
    split.unwrap_or((name, 0))
}

/// The order in which `output_2` comes before `output_10`.
pub fn natural_order(a: &str, b: &str) -> Ordering {
    fn runs(text: &str) -> impl Iterator<Item = (bool, usize, &[u8])> {
        text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(|run| {
            let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
            if run[0].is_ascii_digit() { (false, digits.len(), digits) } else { (true, 0, run) }
        })
    }
    runs(a).cmp(runs(b)).then(a.cmp(b))
}

/// A parenthesis that offers the nearest of `names`, if one is near.
pub(crate) fn suggestion<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> String {
    let scored = names.map(|name| (strsim::normalized_levenshtein(wanted, name), name));
    let nearest = scored.filter(|(score, _)| *score > 0.7).max_by(|a, b| a.0.total_cmp(&b.0));
    nearest.map(|(_, name)| format!(" (did you mean '{name}'?)")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_in_names_sort_by_value() {
        let mut names = ["output_10", "output_2", "b", "output_02", "output", "a1b", "a10"];
        names.sort_by(|a, b| super::natural_order(a, b));
        assert_eq!(names, ["a1b", "a10", "b", "output", "output_02", "output_2", "output_10"]);
    }
}
