//! A graph's functions, each decoded only when it is asked for.

use rustc_hash::FxHashMap;
use tfmill_tf_files::proto::{self, FunctionDef};
use tfmill_tf_files::{Bytes, Error, Message};

use crate::Result;
use tfmill_tf_files::error;

pub(crate) struct Library<'a> {
    functions: FxHashMap<&'a str, &'a Bytes>,
    gradients: &'a [proto::NamePair],
}

impl<'a> Library<'a> {
    pub fn new(library: &'a proto::Library) -> Self {
        let named = |encoded: &'a Bytes| Some((FunctionDef::peek_name(encoded)?, encoded));
        let functions = library.functions.iter().filter_map(named).collect();
        Self { functions, gradients: &library.gradients }
    }

    pub fn contains(&self, name: &str) -> bool {
        self.functions.contains_key(name)
    }

    pub fn decode(&self, name: &str) -> Result<FunctionDef> {
        let encoded = self.functions.get(name).ok_or_else(|| Self::missing(name))?;
        FunctionDef::decode(Bytes::clone(encoded))
            .map_err(|cause| Error::from(cause).within(format_args!("function '{name}'")))
    }

    pub fn missing(name: &str) -> Error {
        error!("the graph's library has no function '{name}'")
    }

    pub fn gradient(&self, name: &str) -> Option<&'a str> {
        self.gradients.iter().find(|pair| pair.key == name).map(|pair| pair.value.as_str())
    }
}
