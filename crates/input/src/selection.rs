//! The part of a model that the user asks for.

use tfmill_ir::{Attrs, Type};

use crate::Result;

/// Every empty list means "as the model has it".
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Selection<'a> {
    pub signatures: &'a [String],
    pub tags: &'a [String],
    pub inputs: &'a [String],
    pub outputs: &'a [String],
    /// A size of -1 stays as it is in the model.
    pub input_shapes: &'a [(String, Vec<i64>)],
    /// The inputs and outputs whose channels are to come last. With no names, all images.
    pub channels_last: Option<&'a [String]>,
}

impl Selection<'_> {
    /// The type of the input `name`, with the sizes that are asked for under a name that `matches`.
    pub fn pin(&self, name: &str, declared: Type, matches: impl Fn(&str) -> bool) -> Result<Type> {
        let mut asked = self.input_shapes.iter().filter(|(given, _)| matches(given));
        let Some((_, sizes)) = asked.next() else { return Ok(declared) };
        if asked.next().is_some() {
            return Err(format!("--input-shape is given twice for '{name}'"));
        }
        declared.refine(declared.with_shape(sizes)).ok_or_else(|| {
            format!(
                "--input-shape gives '{name}' the shape {sizes:?}, but the model takes {:?}",
                declared.shape().unwrap_or_default()
            )
        })
    }

    pub fn check_for_repeats(&self) -> Result<()> {
        let lists = [
            ("--signature", self.signatures),
            ("--inputs", self.inputs),
            ("--outputs", self.outputs),
        ];
        for (flag, names) in lists {
            let mut seen = std::collections::HashSet::new();
            if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
                return Err(format!("{flag} names '{name}' twice"));
            }
        }
        Ok(())
    }
}

/// The value of `tf.entry_function`.
pub fn entry_function(inputs: &[impl AsRef<str>], outputs: &[impl AsRef<str>]) -> Attrs {
    fn joined(names: &[impl AsRef<str>]) -> String {
        names.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(",")
    }
    Attrs::new()
        .with("control_outputs", "")
        .with("inputs", joined(inputs))
        .with("outputs", joined(outputs))
}

/// How many names a message lists.
const LISTED: usize = 12;

/// `'a', 'b' and 3 more`, or `none`.
pub fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(LISTED).map(|name| format!("'{name}'")).collect();
    match names.count() {
        _ if shown.is_empty() => "none".into(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
