//! Internal to tfmill: Keras models, imported as TensorFlow's ops.
//!
//! Each class of layer, and each function that Keras records between layers, is a row in a table
//! and a short formula. A formula asks its [`call::Call`] for inputs, options and weights. Whatever
//! it has not asked for by its end is refused, so an option that is new to us is never ignored.

mod call;
mod constants;
mod functions;
mod layers;
mod order;
mod place;
mod refusal;
mod row;
mod signature;
mod state;
mod tidy;
mod walk;
mod words;

pub use row::documentation;

use std::rc::Rc;

use tfmill_input::Selection;
use tfmill_ir::Ir;
use tfmill_keras_files::{Layer, Version};
use tfmill_tf::expr::Graph;

use place::Place;
use walk::Importer;

/// Errors are messages for the user. The caller puts the file's name before them.
pub type Result<T> = std::result::Result<T, String>;

/// Adds the model's one signature to an empty module. Gives what the user should hear of it.
pub fn import(
    ir: &mut Ir,
    model: Layer,
    version: Version,
    selection: &Selection,
) -> Result<Vec<String>> {
    let model = Place::root(model);
    refusal::check_root(&model)?;
    let inputs = signature::inputs(&model, selection)?;
    let (main, outputs, ends, notes) = Graph::in_module(ir, |graph| -> Result<_> {
        let (importer, mut names) = (Rc::new(Importer::new(graph, version)), Vec::new());
        let types: Vec<_> = inputs.iter().map(|input| input.ty).collect();
        let main = graph.function(signature::KEY, &types, |arguments| -> Result<_> {
            let given = signature::in_model_order(&inputs, arguments);
            let results = importer.run_model(&model, given);
            let outputs = signature::outputs(&importer, &model, results, selection)?;
            names = outputs.iter().map(|output| output.0.clone()).collect();
            Ok(outputs.into_iter().map(|output| output.1).collect())
        })?;
        importer.state.write_initializer(graph)?;
        Ok((main, names, importer.ends(), importer.notes.take()))
    })?;
    tidy::sweep(ir, main);
    tidy::name_inner_ops(ir, main, &ends);
    signature::export(ir, main, inputs, &outputs, selection);
    Ok(notes.into_iter().map(String::from).collect())
}
