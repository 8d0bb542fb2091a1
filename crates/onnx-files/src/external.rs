//! Weights that lie in files beside the model.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;
use tfmill_input::{Input, Result, links};

use crate::proto::Entry;

/// Maps each file once.
pub struct Files<'a> {
    input: &'a Input,
    mapped: BTreeMap<PathBuf, Bytes>,
}

impl<'a> Files<'a> {
    pub fn beside(input: &'a Input) -> Self {
        Files { input, mapped: BTreeMap::new() }
    }

    pub fn paths(self) -> Vec<PathBuf> {
        self.mapped.into_keys().collect()
    }

    /// The bytes that `entries` point to: `wanted` of them, unless they state a length.
    pub fn read(&mut self, entries: &[Entry], wanted: usize) -> Result<Bytes> {
        let entry = |key| entries.iter().rfind(|it| it.key == key).map(|it| it.value.as_str());
        let number = |key, default| match entry(key) {
            Some(text) => text.parse().map_err(|_| format!("its {key} '{text}' is not a number")),
            None => Ok(default),
        };
        let location = entry("location").ok_or("its external data has no location")?;
        let (start, length): (usize, usize) = (number("offset", 0)?, number("length", wanted)?);
        let content = self.map(location)?;
        match start.checked_add(length).filter(|&end| end <= content.len()) {
            Some(end) => Ok(content.slice(start..end)),
            None => Err(format!(
                "{location} is cut short: it has {} bytes, and {length} are to start at {start}",
                content.len()
            )),
        }
    }

    fn map(&mut self, location: &str) -> Result<Bytes> {
        let goes_down = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(location).components().all(goes_down) {
            return Err(format!("its external data, {location}, is outside the model's folder"));
        }
        let path = self.input.folder().join(location);
        if !self.mapped.contains_key(&path) {
            links::check(&self.input.path, &path)?;
            // Opening a pipe would wait for ever.
            if !path.is_file() {
                return Err(format!("its external data, {location}, is not a file"));
            }
            self.mapped.insert(path.clone(), Input::open(&path)?.content);
        }
        Ok(self.mapped[&path].clone())
    }
}
