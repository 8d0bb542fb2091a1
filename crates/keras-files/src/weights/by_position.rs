//! The weights of an `.h5` file: one list for each of the model's own layers.
//!
//! The list of a nested model or a wrapper has all that were being trained first, and then the rest.
//! The names in it mostly tell the layers, but they drift, so the position decides where they do not.

use std::collections::{BTreeMap, BTreeSet};

use tfmill_hdf5::Group;

use super::inventory;
use crate::{Layer, Result, Version};

pub fn bind(model: &mut Layer, weights: &Group, version: Version) -> Result<()> {
    for layer in &mut model.children {
        let Some(group) = weights.group(&layer.name)? else { continue };
        let names = weight_names(&group)?;
        let tensors: Vec<_> = names.iter().map(|name| group.array(name)).collect::<Result<_>>()?;
        if layer.children.is_empty() {
            layer.weights = tensors;
            continue;
        }
        // If they do not add up, a layer among them is code, which is refused as such.
        for (path, positions) in owners(layer, &names, version).unwrap_or_default() {
            let owner = path.iter().fold(&mut *layer, |layer, &at| &mut layer.children[at]);
            owner.weights = positions.into_iter().map(|at| tensors[at].clone()).collect();
        }
    }
    Ok(())
}

/// A long list is split over `weight_names0`, `weight_names1` and so on.
fn weight_names(group: &Group) -> Result<Vec<String>> {
    let mut names = group.strings("weight_names")?.unwrap_or_default();
    for piece in 0.. {
        let Some(more) = group.strings(&format!("weight_names{piece}"))? else { break };
        names.extend(more);
    }
    Ok(names)
}

/// The way to a layer, by the positions among children.
type Path = Vec<usize>;

/// A weight that a layer must have.
#[derive(Clone)]
struct Slot<'a> {
    path: Path,
    owner: &'a Layer,
    index: usize,
    is_trained: bool,
}

/// For each layer within `layer`, where its weights stand in the list.
fn owners(layer: &Layer, names: &[String], version: Version) -> Option<BTreeMap<Path, Vec<usize>>> {
    let slots = listed(layer, &[], version);
    // A layer that is mentioned twice is stored once.
    let has_repeats = slots.len() != names.len();
    let (mut positions, mut owners) = (BTreeMap::new(), BTreeMap::<Path, Vec<usize>>::new());
    for slot in &slots {
        let key = (&slot.owner.name, slot.index, (!has_repeats).then_some(&slot.path));
        let next = positions.len();
        owners.entry(slot.path.clone()).or_default().push(*positions.entry(key).or_insert(next));
    }
    (positions.len() == names.len()).then(|| by_name(&slots, names).unwrap_or(owners))
}

/// If the names leave no doubt. Old files do not say whether a nested model was frozen.
fn by_name(slots: &[Slot], names: &[String]) -> Option<BTreeMap<Path, Vec<usize>>> {
    let mut folders = BTreeMap::<&str, Vec<usize>>::new();
    for (at, name) in names.iter().enumerate() {
        folders.entry(name.rsplit('/').nth(1)?).or_default().push(at);
    }
    let (mut owners, mut taken) = (BTreeMap::<Path, Vec<usize>>::new(), BTreeSet::new());
    for slot in slots {
        let position = *folders.get(&*slot.owner.name)?.get(slot.index)?;
        taken.insert(position).then_some(())?;
        owners.entry(slot.path.clone()).or_default().push(position);
    }
    Some(owners)
}

/// The weights of `layer` and of all within it, in the order of the file.
fn listed<'a>(layer: &'a Layer, path: &[usize], version: Version) -> Vec<Slot<'a>> {
    let mut slots = gathered(layer, path, version);
    if version.0 == 2 || layer.flag("trainable", true) {
        slots.sort_by_key(|slot| !slot.is_trained);
    }
    slots
}

/// In Keras 2 a frozen layer hands on all of its weights as frozen, in the order of its own list.
/// In Keras 3 each weight goes by the layer that owns it.
fn gathered<'a>(layer: &'a Layer, path: &[usize], version: Version) -> Vec<Slot<'a>> {
    let (count, is_trainable) = (inventory::count(layer), layer.flag("trainable", true));
    let own = (0..count.trained + count.measured).map(|index| Slot {
        path: path.into(),
        owner: layer,
        index,
        is_trained: is_trainable && index < count.trained,
    });
    let children = layer.children.iter().enumerate();
    let inner = children.flat_map(|(at, child)| gathered(child, &[path, &[at]].concat(), version));
    let mut slots: Vec<_> = own.chain(inner).collect();
    if version.0 == 2 && !is_trainable {
        slots.sort_by_key(|slot| layer.is_model() && !slot.is_trained);
        slots.iter_mut().for_each(|slot| slot.is_trained = false);
    }
    slots
}
