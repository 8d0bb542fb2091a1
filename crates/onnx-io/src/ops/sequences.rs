//! Sequences whose length is known, and optionals. Neither leaves a trace in the result.

use super::prelude::*;

pub static OPS: &[Op] = rows![
    "ConcatFromSequence" => join,
    "Optional" => |node| Ok(node.item(0).clone()),
    "OptionalGetElement" => |node| Ok(node.item(0).clone()),
    "OptionalHasElement" => has_element,
    "SequenceAt" => at,
    "SequenceConstruct" => |node| node.all().map(Item::Sequence),
    "SequenceEmpty" => |_| Ok(Item::Sequence(Vec::new())),
    "SequenceErase" => erase,
    "SequenceInsert" => insert,
    "SequenceLength" => |node| Ok(node.graph.long(sequence(node)?.len() as i64)),
    "SequenceMap" => map,
    "SplitToSequence" => split,
];

const LONGEST: i64 = 1 << 12;

fn sequence<'g>(node: &Node<'g>) -> Result<Vec<Expr<'g>>> {
    let Item::Sequence(tensors) = node.item(0) else { bail!("its input is not a sequence") };
    ensure!(tensors.len() as i64 <= LONGEST, "its sequence has more than {LONGEST} tensors");
    Ok(tensors.clone())
}

/// The place among `count` that an input names in a sequence of `length`. By default, the last.
fn place(node: &Node, position: usize, length: usize, count: usize) -> Result<usize> {
    let given = node.int("position", position)?.unwrap_or(count as i64 - 1);
    let place = usize::try_from(if given < 0 { given + length as i64 } else { given }).ok();
    Ok(place.filter(|&place| place < count).ok_or("its position is outside the sequence")?)
}

fn has_element<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    Ok(node.graph.constant(Tensor::scalar(!matches!(node.item(0), Item::Absent))))
}

fn at<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (tensors, position) = (sequence(node)?, node.input(1)?);
    let is_uniform = tensors.iter().all(|it| it.ty() == tensors[0].ty() && it.ty().is_static());
    if position.as_tensor().is_none() && is_uniform && !tensors.is_empty() {
        let position = position.lone().wrapped(Known(tensors.len() as i64))?;
        return Ok(node.graph.pack(&tensors, 0).gather(position, 0));
    }
    Ok(tensors[place(node, 1, tensors.len(), tensors.len())?])
}

fn erase<'g>(node: &Node<'g>) -> Result<Item<'g>> {
    let mut tensors = sequence(node)?;
    tensors.remove(place(node, 1, tensors.len(), tensors.len())?);
    Ok(Item::Sequence(tensors))
}

fn insert<'g>(node: &Node<'g>) -> Result<Item<'g>> {
    let mut tensors = sequence(node)?;
    tensors.insert(place(node, 2, tensors.len(), tensors.len() + 1)?, node.input(1)?);
    Ok(Item::Sequence(tensors))
}

fn join<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let mut tensors = sequence(node)?;
    ensure!(!tensors.is_empty(), "its sequence is empty");
    let axis = node.need("axis")?;
    if node.flag("new_axis")? {
        tensors.iter_mut().for_each(|tensor| *tensor = tensor.expand_dims(axis));
    }
    Ok(node.graph.join(&tensors, tensors[0].axis(axis)?))
}

fn split<'g>(node: &Node<'g>) -> Result<Item<'g>> {
    let x = node.input(0)?;
    let axis = node.axis(x, 0)?;
    if let Some(sizes) = node.optional(1)?.filter(|sizes| sizes.rank() != Some(0)) {
        return Ok(Item::Sequence(super::shaping::split_into(x, axis, &node.sizes(sizes, 0)?)));
    }
    let (length, given) = (x.known(axis)?, node.int("size of a part", 1)?);
    let each = given.unwrap_or(1);
    ensure!(each > 0 && length / each <= LONGEST, "it cannot cut {length} into parts of {each}");
    let keeps_axis = given.is_some() || node.or("keepdims", true)?;
    let part = |start: i64| match keeps_axis {
        true => x.between(axis, start, start.saturating_add(each).min(length)),
        false => x.at(axis, start),
    };
    Ok(Item::Sequence((0..length).step_by(each as usize).map(part).collect()))
}

fn map<'g>(node: &Node<'g>) -> Result<Vec<Item<'g>>> {
    let body: std::rc::Rc<tfmill_onnx_files::Graph> = node.need("body")?;
    let mut outputs = vec![Vec::new(); body.outputs.len()];
    for at in 0..sequence(node)?.len() {
        let entry = |item: &Item<'g>| match item {
            Item::Sequence(tensors) => tensors.get(at).copied().map_or(Item::Absent, Item::Tensor),
            other => other.clone(),
        };
        let results = node.scope.enter(&body, node.inputs.iter().map(entry).collect())?;
        outputs.iter_mut().zip(Item::tensors(&results)?).for_each(|(all, it)| all.push(it));
    }
    Ok(outputs.into_iter().map(Item::Sequence).collect())
}
