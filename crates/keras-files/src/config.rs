//! From a config to the tree of layers.

use crate::json::{self, Json, take};
use crate::{Layer, Result, Value, Version, damaged, edges};

/// The keys under which a layer holds others.
const CHILDREN: [&str; 5] = ["layers", "layer", "backward_layer", "cell", "cells"];

pub fn layer(mut json: Json, version: Version) -> Result<Layer> {
    let text = |json: Json| if let Json::String(text) = json { Some(text) } else { None };
    let class = text(take(&mut json, "class_name")).ok_or(damaged("a layer has no class"))?;
    let mut config = match take(&mut json, "config") {
        // A Sequential of Keras 2.0.
        layers @ Json::Array(_) => Json::from_iter([("layers", layers)]),
        config => config,
    };
    let name = text(take(&mut json, "name")).or(text(take(&mut config, "name")));
    let mut layer = Layer {
        name: name.unwrap_or_else(|| class.to_lowercase()),
        module: text(take(&mut json, "module")),
        identity: json["shared_object_id"].as_u64(),
        calls: edges::calls(take(&mut json, "inbound_nodes"))?,
        class,
        ..Layer::default()
    };
    if !layer.is_built_in() {
        return Ok(layer);
    }
    for key in CHILDREN {
        let is_layer = |json: &Json| json["class_name"].is_string();
        let listed = json::items(take(&mut config, key)).unwrap_or_else(|only| vec![only]);
        for child in listed.into_iter().filter(is_layer) {
            layer.children.push(self::layer(child, version)?);
        }
    }
    if layer.class == "Bidirectional" && layer.children.len() == 1 {
        layer.children.push(reversed(&layer.children[0]));
    }
    if layer.is_model() && layer.class != "Sequential" {
        let ends = ["input_layers", "output_layers"].map(|key| Value::of(take(&mut config, key)));
        layer.wiring = edges::wire(&mut layer.children, ends, version);
    }
    take(&mut config, "name");
    if let Json::Object(options) = config {
        let options = options.into_iter().filter(|(key, _)| !only_trains_weights(key));
        layer.config = options.map(|(key, value)| (key, Value::of(value))).collect();
    }
    Ok(layer)
}

fn only_trains_weights(key: &str) -> bool {
    ["_initializer", "_regularizer", "_constraint"].iter().any(|end| key.ends_with(end))
}

/// The backward half of a Bidirectional, which Keras 2 leaves unsaid.
fn reversed(forward: &Layer) -> Layer {
    fn copy(layer: &Layer) -> Layer {
        Layer {
            name: format!("backward_{}", layer.name),
            class: layer.class.clone(),
            module: layer.module.clone(),
            config: layer.config.clone(),
            children: layer.children.iter().map(copy).collect(),
            ..Layer::default()
        }
    }
    // Were this copied too, each level of nesting would double the tree.
    let mut backward = if nests_pairs(forward) { Layer::default() } else { copy(forward) };
    backward
        .config
        .insert("go_backwards".into(), Value::Bool(!forward.flag("go_backwards", false)));
    backward
}

fn nests_pairs(layer: &Layer) -> bool {
    layer.class == "Bidirectional" || layer.children.iter().any(nests_pairs)
}
