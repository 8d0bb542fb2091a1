//! The layers that cannot be imported, and what to do about them.

use std::cell::RefCell;

use tfmill_keras_files::Layer;

use crate::place::Place;
use crate::row::{self, Row};
use crate::{Result, layers};

/// The error of a layer that only fails because one within it does.
pub const WITHIN: &str = "a layer within it does not convert";

/// So many obstacles are listed.
const MOST_LISTED: usize = 50;

const CODE: &str = "it is Python code, which tfmill never runs";

const WAY_OUT: &str = "\
Load the model in Python, with any `custom_objects` that it needs, and let tfmill export it from there:
  tflite_bytes = tfmill.lite.TFLiteConverter.from_keras_model(model).convert()
If the results of an earlier layer are enough, name it with --outputs";

#[derive(Default)]
pub struct Obstacles(RefCell<Vec<String>>);

impl Obstacles {
    /// Keeps the error, if there is one.
    pub fn note<T>(&self, layer: &Place, outcome: Result<T>) -> Option<T> {
        let why = match outcome {
            Ok(value) => return Some(value),
            Err(why) => why,
        };
        let name = if layer.is_root() { &layer.name } else { &layer.path };
        let kind = row::function_name(layer).unwrap_or(&layer.class);
        let line = format!("'{}' ({}): {why}", name.escape_debug(), kind.escape_debug());
        let mut lines = self.0.borrow_mut();
        if why != WITHIN && lines.len() <= MOST_LISTED && !lines.contains(&line) {
            lines.push(line);
        }
        None
    }

    pub fn message(&self) -> String {
        let lines = self.0.borrow();
        let heading = match lines.len() {
            0 => return "it is a model without layers".into(),
            1 => "a layer does not convert".into(),
            count if count > MOST_LISTED => format!("over {MOST_LISTED} layers do not convert"),
            count => format!("{count} layers do not convert"),
        };
        format!("{heading}:\n  {}\n{WAY_OUT}", lines.join("\n  "))
    }
}

pub fn check_root(model: &Place) -> Result<()> {
    if model.is_model() && row_of(model).is_ok() {
        return Ok(());
    }
    let (name, class) = (model.name.escape_debug(), model.class.escape_debug());
    let way_out = WAY_OUT.rsplit_once('\n').map_or(WAY_OUT, |it| it.0);
    Err(format!("the model '{name}' is of the class {class}: {CODE}\n{way_out}"))
}

/// The error says why there is none, as far as that shows without the layer's inputs.
pub fn row_of(layer: &Layer) -> Result<&'static Row> {
    let is_subclassed = layer.is_model() && layer.class != "Sequential" && layer.wiring.is_none();
    if !layer.is_built_in() || is_subclassed || layer.class == "Lambda" {
        return Err(CODE.into());
    }
    let Some(row) = row::of(layer) else {
        return Err(match &*layer.class {
            "TextVectorization" | "Hashing" | "HashedCrossing" => {
                "LiteRT has no builtins for it, so it needs Select TF ops".into()
            }
            _ if row::function_name(layer).is_some() => "tfmill has no formula for it".into(),
            _ if layer.module.is_some() => "tfmill has no formula for it".into(),
            _ => format!("it is none of the layers that tfmill knows; if it is your own, {CODE}"),
        });
    };
    match layers::foreign_activation(layer) {
        Some(name) => {
            Err(format!("its activation '{}' is not Keras' own: {CODE}", name.escape_debug()))
        }
        None => Ok(row),
    }
}

pub fn own_cell(cell: &Layer) -> String {
    format!("its cell is of the class {}: {CODE}", cell.class.escape_debug())
}
