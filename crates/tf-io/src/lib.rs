//! Internal to tfmill: imports GraphDefs and SavedModels, and exports GraphDefs.

mod export;
mod frozen;
mod import;
mod library;
mod mangled;
mod model;
mod names;
mod saved_model;
mod tf_graph;

pub use export::{Entry, ExportOptions, export_graph, export_notes, node_def};
pub use import::lone_op;
pub use mangled::{from_proto_attr, to_proto_attr};
pub use model::{Imported, graph_file, import_model, translate_saved_model};
pub use names::natural_order;
pub use saved_model::View;
pub use tf_graph::{Feed, GraphOptions, import_graph};
pub use tfmill_tf_files::{Error, Result};
