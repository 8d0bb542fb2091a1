//! Finding each layer's weights. The two containers have nothing in common here.

pub mod by_class;
pub mod by_position;
mod inventory;
