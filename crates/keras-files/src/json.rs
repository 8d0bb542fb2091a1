//! JSON as Python writes it.

pub use serde_json::Value as Json;

use crate::{Result, damaged};

/// Python writes the floats that JSON lacks as bare words. They become objects of this class.
pub const FLOAT: &str = "__float__";

pub fn parse(text: &[u8]) -> Result<Json> {
    serde_json::from_slice(text)
        .or_else(|_| serde_json::from_slice(&with_floats_as_objects(text)))
        .map_err(|error| damaged(format_args!("its config cannot be read: {error}")))
}

fn with_floats_as_objects(mut text: &[u8]) -> Vec<u8> {
    let (mut result, mut in_string) = (Vec::with_capacity(text.len()), false);
    while let Some(&byte) = text.first() {
        let mut words = ["NaN", "Infinity", "-Infinity"].into_iter();
        if let Some(word) = words.find(|word| !in_string && text.starts_with(word.as_bytes())) {
            result.extend(format!(r#"{{"class_name":"{FLOAT}","value":"{word}"}}"#).bytes());
            text = &text[word.len()..];
            continue;
        }
        let (copied, rest) = text.split_at(if byte == b'\\' { text.len().min(2) } else { 1 });
        result.extend(copied);
        in_string ^= byte == b'"';
        text = rest;
    }
    result
}

/// Takes a member out of an object. Anything else has none.
pub fn take(json: &mut Json, key: &str) -> Json {
    json.as_object_mut().and_then(|members| members.remove(key)).unwrap_or_default()
}

/// The items of a list, or of a tuple as either Keras spells it.
pub fn items(mut json: Json) -> std::result::Result<Vec<Json>, Json> {
    if json["class_name"] == "__tuple__" {
        json = match take(&mut json, "items") {
            Json::Null => take(&mut take(&mut json, "config"), "value"),
            items => items,
        };
    }
    if let Json::Array(items) = json { Ok(items) } else { Err(json) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn infinities_are_read_outside_strings_only() {
        let json = super::parse(br#"["\"NaN", -Infinity]"#).unwrap();
        assert_eq!((&json[0], &json[1]["value"]), (&"\"NaN".into(), &"-Infinity".into()));
    }
}
