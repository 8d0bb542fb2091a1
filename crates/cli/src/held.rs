//! What a program that calls a command holds in memory, in place of files.
//!
//! An argument that is a zero byte and a number, as no path can be, names one of these things.

use bytes::Bytes;
use std::cell::RefCell;
use std::path::Path;
use tfmill::{Arrays, ModelSource, Normalization, Samples};

pub enum Thing {
    /// A model, or the module for `opt`.
    Bytes(Bytes),
    Arrays(Arrays),
    Samples(Vec<Samples>),
    /// Asks for what the command would write.
    Output,
}

/// What a command made for a [`Thing::Output`].
pub enum Product {
    Model(Vec<u8>),
    Arrays(Arrays),
}

/// On the command line this is empty.
#[derive(Default)]
pub struct Held {
    things: Vec<Thing>,
    product: RefCell<Option<Product>>,
}

impl Held {
    pub fn new(things: Vec<Thing>) -> Held {
        Held { things, product: RefCell::default() }
    }

    pub fn get(&self, argument: &Path) -> Option<&Thing> {
        self.things.get(argument.to_str()?.strip_prefix('\0')?.parse::<usize>().ok()?)
    }

    pub fn model(&self, argument: &Path) -> ModelSource {
        match self.get(argument) {
            Some(Thing::Bytes(content)) => ModelSource::from_bytes(content.clone()),
            _ => argument.into(),
        }
    }

    /// The value of `--input`.
    pub fn input(&self, argument: &Path, normalize: Option<Normalization>) -> Samples {
        let mut samples = match self.get(argument) {
            Some(Thing::Arrays(arrays)) => Samples::from_arrays(arrays.clone()),
            _ => Samples::new(argument),
        };
        samples.normalize = normalize;
        samples
    }

    pub fn text(&self) -> &[u8] {
        match &self.things[..] {
            [Thing::Bytes(text)] => text,
            _ => &[],
        }
    }

    pub fn wants(&self, output: &Path) -> bool {
        matches!(self.get(output), Some(Thing::Output))
    }

    pub fn deliver(&self, product: Product) {
        self.product.replace(Some(product));
    }

    pub fn into_product(self) -> Option<Product> {
        self.product.into_inner()
    }
}
