//! Internal to tfmill: what a model consists of, and the page that shows it.
//!
//! A [`Model`] is a module as its user thinks of it: graphs of operators, with the constants as
//! their weights. A [`Page`] puts it, as JSON, into one HTML file with the scripts of `page/`.

mod arithmetic;
mod lineage;
mod memory;
mod model;
mod page;
mod types;

pub use arithmetic::multiply_adds;
pub use lineage::lineage;
pub use memory::peak_activation_bytes;
pub use model::{Entry, Model, OpTotal, Weight, count_operators};
pub use page::{LayerError, Obstacle, Page, Step};
pub use types::element_name;
