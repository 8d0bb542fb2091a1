//! A model's checkpoint, opened when it is first needed.

use std::path::{Path, PathBuf};

use tfmill_input::links;
use tfmill_ir::Tensor;
use tfmill_tf_files::Message;
use tfmill_tf_files::bundle::{Bundle, Checksums};
use tfmill_tf_files::proto::CheckpointGraph;

use crate::Result;

pub(super) struct Checkpoint {
    main: PathBuf,
    bundle: Option<Bundle>,
    objects: Option<CheckpointGraph>,
}

impl Checkpoint {
    pub fn new(main: &Path) -> Self {
        Self { main: main.to_owned(), bundle: None, objects: None }
    }

    pub fn tensor(&mut self, key: &str, part: &str) -> Result<Tensor> {
        match &mut self.bundle {
            Some(bundle) => bundle,
            unopened => {
                let prefix = links::folder_of(&self.main).join("variables").join("variables");
                unopened.insert(Bundle::open(&prefix, &self.main)?)
            }
        }
        .tensor(key, part)
    }

    /// The key of a variable of TensorFlow 2's object graph, if its value was saved.
    pub fn key_of(&mut self, object: usize) -> Result<Option<String>> {
        if self.objects.is_none() {
            let encoded = self.tensor("_CHECKPOINTABLE_OBJECT_GRAPH", "")?.bytes();
            self.objects = Some(CheckpointGraph::decode(encoded)?);
        }
        let object = self.objects.as_ref().and_then(|graph| graph.objects.get(object));
        let mut saved = object.into_iter().flat_map(|object| &object.tensors);
        Ok(saved.find(|tensor| tensor.name == "VARIABLE_VALUE").map(|tensor| tensor.key.clone()))
    }

    pub fn into_checksums(self) -> Checksums {
        self.bundle.map(Bundle::into_checksums).unwrap_or_default()
    }
}
