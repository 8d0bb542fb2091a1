//! Legal, distinct names for the nodes of one graph.

use rustc_hash::FxHashMap;

/// Each name that is taken, and the last number that was tried after it.
#[derive(Default)]
pub(super) struct Names(FxHashMap<String, usize>);

impl Names {
    /// `base`, then `base__1`, which no name that TensorFlow makes up looks like.
    pub fn unique(&mut self, base: &str) -> String {
        self.claim(base, "__")
    }

    /// `base`, then `base1`.
    pub fn numbered(&mut self, base: &str) -> String {
        self.claim(base, "")
    }

    /// As [`Names::numbered`], in the lower case that a function's arguments must have.
    pub fn port(&mut self, base: &str) -> String {
        let letters = base.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        let plain = letters.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_lowercase();
        self.numbered(if plain.is_empty() { "port" } else { &plain })
    }

    fn claim(&mut self, base: &str, separator: &str) -> String {
        let legal = |(index, c): (usize, char)| {
            let is_legal = c.is_ascii_alphanumeric() || c == '_' || index > 0 && "/->".contains(c);
            if is_legal { c } else { '.' }
        };
        let base: String =
            if base.is_empty() { ".".into() } else { base.char_indices().map(legal).collect() };
        let mut name = base.clone();
        while self.0.contains_key(&name) {
            let tried = self.0.entry(base.clone()).or_default();
            *tried += 1;
            name = format!("{base}{separator}{tried}");
        }
        self.0.insert(name.clone(), 0);
        name
    }
}
