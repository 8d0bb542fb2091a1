//! The rows of the tables of layers and functions.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use tfmill_keras_files::Layer;
use tfmill_tf::expr::Expr;

use crate::call::{Call, Flow};
use crate::{Result, functions, layers};

pub struct Row {
    pub names: &'static [&'static str],
    pub formula: for<'g> fn(Call<'g>) -> Result<Vec<Flow<'g>>>,
    /// The arguments in their order, apart by spaces. Other names of one follow it after `|`.
    /// Without any, it takes one input.
    pub parameters: &'static str,
    /// The options that make no difference at inference, apart by spaces; or `*` for all.
    pub inert: &'static str,
    /// Whether the first result has the mask of the input.
    pub keeps_mask: bool,
}

impl Row {
    pub const fn takes(self, parameters: &'static str) -> Row {
        Row { parameters, ..self }
    }

    pub const fn ignores(self, inert: &'static str) -> Row {
        Row { inert, ..self }
    }

    pub const fn keeps_mask(self) -> Row {
        Row { keeps_mask: true, ..self }
    }
}

/// Names, and a formula that gives an [`Expr`], a [`Flow`] or a `Vec` of either.
macro_rules! row {
    ($($name:literal)|+ => $formula:expr) => {
        $crate::row::Row {
            names: &[$($name),+],
            formula: |call| $crate::row::run(call, $formula),
            parameters: "",
            inert: "",
            keeps_mask: false,
        }
    };
}
pub(crate) use row;

pub fn run<'g, T: Results<'g>>(
    call: Call<'g>,
    formula: impl FnOnce(Call<'g>) -> Result<T>,
) -> Result<Vec<Flow<'g>>> {
    formula(call).map(Results::flows)
}

pub trait Results<'g> {
    fn flows(self) -> Vec<Flow<'g>>;
}

impl<'g> Results<'g> for Expr<'g> {
    fn flows(self) -> Vec<Flow<'g>> {
        vec![self.into()]
    }
}

impl<'g> Results<'g> for Flow<'g> {
    fn flows(self) -> Vec<Flow<'g>> {
        vec![self]
    }
}

impl<'g, T: Into<Flow<'g>>> Results<'g> for Vec<T> {
    fn flows(self) -> Vec<Flow<'g>> {
        self.into_iter().map(Into::into).collect()
    }
}

/// A title, and its rows.
pub type Family = (&'static str, &'static [Row]);

type Index = LazyLock<BTreeMap<&'static str, &'static Row>>;

static LAYERS: Index = LazyLock::new(|| index(layers::FAMILIES));
static FUNCTIONS: Index = LazyLock::new(|| index(functions::FAMILIES));

fn index(families: &[Family]) -> BTreeMap<&'static str, &'static Row> {
    let rows = families.iter().flat_map(|family| family.1);
    rows.flat_map(|row| row.names.iter().map(move |&name| (name, row))).collect()
}

pub fn of_class(class: &str) -> Option<&'static Row> {
    LAYERS.get(class).copied()
}

/// The name of the function that `layer` calls, if it is no true layer.
pub fn function_name(layer: &Layer) -> Option<&str> {
    // An `.h5` file tells the operation `Add` from the layer only by what its config lacks.
    let is_operation = match &layer.module {
        Some(module) => module.contains(".ops"),
        None => !layer.config.contains_key("trainable") && FUNCTIONS.contains_key(&*layer.class),
    };
    match &*layer.class {
        "TFOpLambda" | "SlicingOpLambda" => layer.config.get("function")?.text(),
        class => is_operation.then_some(class),
    }
}

pub fn of(layer: &Layer) -> Option<&'static Row> {
    match function_name(layer) {
        _ if !layer.is_built_in() => None,
        Some(function) => FUNCTIONS.get(function).copied(),
        None => of_class(&layer.class),
    }
}

/// The tables of `docs/keras.md`.
pub fn documentation() -> String {
    let listed = |names: &mut dyn Iterator<Item = &str>| {
        let mut names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
        names.sort();
        names.join(", ")
    };
    let names = |rows: &'static [Row]| rows.iter().flat_map(|row| row.names).copied();
    let mut text = String::from("| Family | Layers |\n|---|---|\n");
    for (title, rows) in layers::FAMILIES {
        text += &format!("| {title} | {} |\n", listed(&mut names(rows)));
    }
    text += &format!("| Activations by name | {} |\n", listed(&mut layers::activation_names()));
    text += "\n| Family | `keras.ops`, by class | `TFOpLambda`, under `tf.` |\n|---|---|---|\n";
    for (title, rows) in functions::FAMILIES {
        let [classes, functions] = [true, false].map(|is_class| {
            listed(&mut names(rows).filter(|name| name.starts_with(char::is_uppercase) == is_class))
        });
        text += &format!("| {title} | {classes} | {functions} |\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_has_two_rows() {
        for families in [layers::FAMILIES, functions::FAMILIES] {
            let rows = families.iter().flat_map(|family| family.1);
            assert_eq!(rows.map(|row| row.names.len()).sum::<usize>(), index(families).len());
        }
    }
}
