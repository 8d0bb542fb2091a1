//! A layer within its model.

use std::ops::Deref;
use std::rc::Rc;

use tfmill_keras_files::Layer;

#[derive(Clone)]
pub struct Place {
    root: Rc<Layer>,
    /// The positions among children that lead to it.
    steps: Vec<usize>,
    /// The names on that way, as in `base/conv1`.
    pub path: String,
}

impl Place {
    pub fn root(model: Layer) -> Place {
        Place { root: model.into(), steps: Vec::new(), path: String::new() }
    }

    pub fn child(&self, at: usize) -> Option<Place> {
        let name = &self.children.get(at)?.name;
        let path = if self.is_root() { name.clone() } else { format!("{}/{name}", self.path) };
        Some(Place { root: self.root.clone(), steps: [&self.steps[..], &[at]].concat(), path })
    }

    pub fn inner(&self) -> impl Iterator<Item = Place> {
        (0..).map_while(|at| self.child(at))
    }

    pub fn is_root(&self) -> bool {
        self.steps.is_empty()
    }
}

impl Deref for Place {
    type Target = Layer;

    fn deref(&self) -> &Layer {
        self.steps.iter().fold(&self.root, |layer, &at| &layer.children[at])
    }
}
