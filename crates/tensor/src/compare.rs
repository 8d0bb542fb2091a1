//! Two notions of equality: a quick one for the IR, and an exact one for export.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHasher;

use crate::mapping::is_mapped;
use crate::recipe::Recipe;
use crate::tensor::{SMALL, growing_runs};
use crate::{DType, Tensor};

/// Whether `bytes` are known by their address, since reading them would touch the disk.
fn is_weight(bytes: &[u8]) -> bool {
    bytes.len() > SMALL * 16 && is_mapped(bytes)
}

impl PartialEq for Recipe {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Stored(a, this), Self::Stored(b, that)) => {
                let same_place = std::ptr::eq(&a[..], &b[..]);
                this == that && (same_place || (!is_weight(a) && !is_weight(b) && a == b))
            }
            (Self::Staged(a, _, this), Self::Staged(b, _, that)) => this == that && a == b,
            (Self::Zip(this, a, b), Self::Zip(that, c, d)) => this == that && a == c && b == d,
            (Self::Cast(this, a), Self::Cast(that, b)) => this == that && a == b,
            _ => false,
        }
    }
}

fn hash_recipe(recipe: &Recipe, state: &mut dyn Hasher) {
    match recipe {
        Recipe::Stored(bytes, layout) => {
            state.write_usize(layout.offset);
            if is_weight(bytes) {
                state.write_usize(bytes.as_ptr().addr());
            } else {
                // Masks and tables often begin alike.
                let (head, rest) = bytes.split_at(bytes.len().min(SMALL * 16));
                state.write(head);
                state.write(&rest[rest.len().saturating_sub(SMALL)..]);
            }
        }
        Recipe::Staged(inner, ..) | Recipe::Cast(_, inner) => hash_recipe(inner, state),
        Recipe::Zip(_, lhs, rhs) => {
            hash_recipe(lhs, state);
            hash_recipe(rhs, state);
        }
    }
}

/// Equal tensors have the same bits. Large ones with the same bits but different recipes, or from
/// different places of a file, are not equal: see [`Tensor::same_contents`].
impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        if Arc::ptr_eq(&self.0, &other.0) {
            return true;
        }
        self.dtype() == other.dtype()
            && self.shape() == other.shape()
            && match self.dtype() {
                DType::String => self.same_contents(other),
                _ => self.0.recipe == other.0.recipe,
            }
    }
}

impl Eq for Tensor {}

impl Hash for Tensor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(*self.0.hash.get_or_init(|| {
            let mut state = FxHasher::default();
            (self.dtype(), self.shape()).hash(&mut state);
            match self.dtype() {
                DType::String => state.write_u64(self.content_hash()),
                _ => hash_recipe(&self.0.recipe, &mut state),
            }
            state.finish()
        }));
    }
}

impl Tensor {
    /// A hash of a few elements, equal for tensors with the [same contents](Self::same_contents).
    pub fn content_hash(&self) -> u64 {
        let mut state = FxHasher::default();
        (self.dtype(), self.len()).hash(&mut state);
        if self.dtype() == DType::String {
            if let Some(crate::Scalar::String(first)) = (!self.is_empty()).then(|| self.get(0)) {
                state.write(&first);
            }
        } else if self.len() <= SMALL {
            state.write(&self.bytes());
        } else {
            // Each element of a transposed weight lies on another page.
            for at in [0, self.len() / 2 + 1, self.len() - 1] {
                state.write(self.read(at..at + 1, &mut Vec::new()));
            }
            self.release();
        }
        state.finish()
    }

    /// Whether the types and elements match bit for bit, whatever the shapes. Stops at the first
    /// difference.
    pub fn same_contents(&self, other: &Self) -> bool {
        if self.dtype() != other.dtype() || self.len() != other.len() {
            return false;
        }
        if self.is_empty() || (self.0.recipe.is_constant() && other.0.recipe.is_constant()) {
            let first = 0..self.len().min(1);
            if self.dtype() == DType::String {
                return self.as_splat() == other.as_splat();
            }
            return self.read(first.clone(), &mut Vec::new()) == other.read(first, &mut Vec::new());
        }
        if self.dtype() == DType::String {
            return self.iter().eq(other.iter());
        }
        if self.0.recipe == other.0.recipe {
            return true;
        }
        let (mut left, mut right) = (Vec::new(), Vec::new());
        let mut runs = growing_runs(self.len());
        let same = runs.all(|run| self.read(run.clone(), &mut left) == other.read(run, &mut right));
        if self.len() > SMALL {
            self.release();
            other.release();
        }
        same
    }

    /// Stops the mapped pages under this tensor from counting as resident memory.
    pub fn release(&self) {
        self.0.recipe.release(self.dtype());
    }
}
