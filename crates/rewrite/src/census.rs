//! Which rules some work could apply, and which it did. Tests ask, so that no list of rules is kept
//! by hand. While nobody asks, a driver pays one look at a thread-local for each run and each match.

use crate::Rule;
use std::cell::RefCell;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Census {
    /// The rules that a driver was given, but for those that ops bring with them.
    pub offered: BTreeSet<Rule>,
    /// The rules that returned a rewrite, even one that the driver then dropped as illegal.
    pub fired: BTreeSet<Rule>,
}

thread_local! {
    static CURRENT: RefCell<Option<Census>> = const { RefCell::new(None) };
}

impl Census {
    /// Counts what `work` does on this thread.
    pub fn of<T>(work: impl FnOnce() -> T) -> (T, Census) {
        let outer = CURRENT.replace(Some(Census::default()));
        let outcome = work();
        (outcome, CURRENT.replace(outer).unwrap_or_default())
    }

    /// Every driver tells its rules here before it starts.
    pub fn offer<'a>(rules: impl IntoIterator<Item = &'a Rule>) {
        Census::note(|census| census.offered.extend(rules));
    }

    pub(crate) fn note(change: impl FnOnce(&mut Census)) {
        CURRENT.with_borrow_mut(|current| current.as_mut().map(change));
    }
}
