//! Finding an earlier op that is like a given one, without copying what makes them alike.

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use std::hash::{BuildHasher, Hash};
use tfmill_ir::Op;

/// Ops by the hash of their key. Only those that share a hash are read again.
#[derive(Default)]
pub(crate) struct Twins(FxHashMap<u64, SmallVec<[Op; 2]>>);

/// An op's place among the [`Twins`].
pub(crate) struct Entry(u64);

impl Twins {
    /// The known op with the same key. If there is none, `op` becomes known.
    pub(crate) fn find_or_add<K: Eq + Hash>(
        &mut self,
        op: Op,
        key: impl Fn(Op) -> K,
    ) -> Result<Op, Entry> {
        let own = key(op);
        let hash = FxBuildHasher.hash_one(&own);
        let known = self.0.entry(hash).or_default();
        known.iter().copied().find(|&other| key(other) == own).ok_or_else(|| {
            known.push(op);
            Entry(hash)
        })
    }

    /// Entries go in the reverse of the order in which they came.
    pub(crate) fn forget(&mut self, Entry(hash): Entry) {
        self.0.get_mut(&hash).and_then(SmallVec::pop);
    }
}
