//! Interned names of ops, attributes and symbols.

use rustc_hash::FxHashSet;
use std::sync::{LazyLock, Mutex, PoisonError};

/// A name that lives as long as the process. Literals are names as they are.
pub type Name = &'static str;

/// Turns text read at run time into a [`Name`], storing each distinct one once.
pub fn intern(text: &str) -> Name {
    static NAMES: LazyLock<Mutex<FxHashSet<Name>>> = LazyLock::new(Mutex::default);
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    names.get(text).copied().unwrap_or_else(|| {
        let name: Name = Box::leak(text.into());
        names.insert(name);
        name
    })
}
