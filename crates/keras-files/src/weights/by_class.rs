//! The weights of a `.keras` file: `layers/dense_1/vars/0` is the first of the second Dense.

use std::collections::BTreeMap;

use tfmill_hdf5::Group;
use tfmill_tensor::Tensor;

use crate::archive::Archive;
use crate::{Layer, Result, Version};

/// The inner layers that a config does not mention, in the order in which they are created.
const PARTS: [&str; 6] =
    ["cell", "query_dense", "key_dense", "gate_dense", "value_dense", "output_dense"];

/// What TensorFlow 2.12 and 2.13 call a model's list of layers. Those with weights count twice in it.
const OLD_LIST: &str = "_layer_checkpoint_dependencies";

pub fn bind(
    model: &mut Layer,
    root: &Group,
    archive: &mut Archive,
    version: Version,
) -> Result<()> {
    // Keras 2 on Windows joins the steps of a path into one name.
    let separator = if root.names().any(|name| name.contains('\\')) { "\\" } else { "/" };
    Binder { root, archive, version, separator, stored: BTreeMap::new() }.bind(model, "")
}

/// A layer's identity and its path.
type Mention = (Option<u64>, String);

struct Binder<'a> {
    root: &'a Group,
    archive: &'a mut Archive,
    version: Version,
    separator: &'static str,
    /// The layers so far, by their class and their name.
    stored: BTreeMap<(String, String), Vec<Mention>>,
}

impl Binder<'_> {
    fn bind(&mut self, layer: &mut Layer, path: &str) -> Result<()> {
        let earlier = self.earlier_mention(layer, path)?;
        let path = earlier.clone().unwrap_or_else(|| path.into());
        if earlier.is_none() {
            let namesakes = self.stored.entry((layer.class.clone(), layer.name.clone()));
            namesakes.or_default().push((layer.identity, path.clone()));
        }
        if super::inventory::may_have_weights(layer) {
            layer.weights = self.weights(&path)?;
        }
        if layer.class.ends_with("Lookup") {
            let text = self.archive.text(&format!("assets/{path}/vocabulary.txt"))?;
            layer.vocabulary = text.map(lines).transpose()?;
        }
        let within =
            |name: &str| if path.is_empty() { name.into() } else { format!("{path}/{name}") };
        let fixed: &[&str] = match &*layer.class {
            _ if layer.children.is_empty() => &[],
            "Bidirectional" => &["forward_layer", "backward_layer"],
            "RNN" => &["cell"],
            "StackedRNNCells" => return self.bind_list(&mut layer.children, &within("cells")),
            _ if layer.is_model() || layer.class == "Pipeline" => {
                let old = within(OLD_LIST).replace('/', self.separator);
                let is_old = self.root.group(&old)?.is_some()
                    || self.root.names().any(|name| name.starts_with(&old));
                let list = within(if is_old { OLD_LIST } else { "layers" });
                return self.bind_list(&mut layer.children, &list);
            }
            _ => &["layer"],
        };
        layer
            .children
            .iter_mut()
            .zip(fixed)
            .try_for_each(|(child, at)| self.bind(child, &within(at)))
    }

    /// The layers of a list are numbered by class.
    fn bind_list(&mut self, layers: &mut [Layer], list: &str) -> Result<()> {
        let mut counts = BTreeMap::<String, usize>::new();
        for layer in layers {
            let stem = snake_case(&layer.class);
            let count = counts.entry(stem.clone()).or_default();
            let numbered = |count: usize| match count {
                0 => format!("{list}/{stem}"),
                _ => format!("{list}/{stem}_{count}"),
            };
            if list.ends_with(OLD_LIST) && self.group(&numbered(*count))?.is_none() {
                *count += 1;
            }
            let path = numbered(*count);
            // Keras 2 has no number for a layer that it has stored before.
            *count +=
                usize::from(self.version.0 == 3 || self.earlier_mention(layer, &path)?.is_none());
            self.bind(layer, &path)?;
        }
        Ok(())
    }

    /// A layer that several models share is stored where it is first mentioned. The later mentions
    /// have an identity, which the first may lack.
    fn earlier_mention(&self, layer: &Layer, path: &str) -> Result<Option<String>> {
        if layer.identity.is_none() || self.version.0 == 3 && self.group(path)?.is_some() {
            return Ok(None);
        }
        let namesakes = self.stored.get(&(layer.class.clone(), layer.name.clone()));
        let namesakes = namesakes.map_or(&[][..], Vec::as_slice);
        let same = namesakes.iter().find(|it| it.0 == layer.identity);
        let unmarked: Vec<_> = namesakes.iter().filter(|it| it.0.is_none()).collect();
        match (same, &unmarked[..]) {
            (Some(first), _) | (None, &[first]) => Ok(Some(first.1.clone())),
            (None, []) => Ok(None),
            _ => Err(format!("it shares a layer '{}', and has several", layer.name.escape_debug())),
        }
    }

    fn group(&self, path: &str) -> Result<Option<Group>> {
        self.root.group(&path.replace('/', self.separator))
    }

    fn weights(&self, path: &str) -> Result<Vec<Tensor>> {
        let mut weights = variables(self.group(path)?)?;
        if weights.is_empty() {
            for part in PARTS {
                let public = self.group(&format!("{path}/{part}"))?;
                let part = public
                    .map_or_else(|| self.group(&format!("{path}/_{part}")), |it| Ok(Some(it)));
                weights.extend(variables(part?)?);
            }
        }
        Ok(weights)
    }
}

fn variables(layer: Option<Group>) -> Result<Vec<Tensor>> {
    let Some(variables) = layer.map(|it| it.group("vars")).transpose()?.flatten() else {
        return Ok(Vec::new());
    };
    let mut names: Vec<_> = variables.names().collect();
    names.sort_by_key(|name| name.len());
    names.into_iter().map(|name| variables.array(name)).collect()
}

fn lines(text: Vec<u8>) -> Result<Vec<String>> {
    let text = String::from_utf8(text).map_err(|_| "a vocabulary in it is not UTF-8")?;
    Ok(text.lines().map(String::from).collect())
}

/// A capital starts a word if a small letter stands on either side of it.
fn snake_case(class: &str) -> String {
    let is_small = |at: usize| class.as_bytes().get(at).is_some_and(u8::is_ascii_lowercase);
    let mut name = String::new();
    for (at, letter) in class.char_indices() {
        if at > 0 && letter.is_ascii_uppercase() && (is_small(at - 1) || is_small(at + 1)) {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

#[cfg(test)]
mod tests {
    #[test]
    fn classes_are_spelled_as_keras_does() {
        let classes = ["Conv2DTranspose", "PReLU", "ConvLSTM2D", "LSTMCell", "SimpleRNN"];
        let names = ["conv2d_transpose", "p_re_lu", "conv_lstm2d", "lstm_cell", "simple_rnn"];
        assert_eq!(classes.map(super::snake_case), names);
    }
}
