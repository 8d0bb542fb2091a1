//! Types of the ops on tensor lists. A list's subtype is the type of each of its items.

use tfmill_ir::Type;
use tfmill_kernels::shape::OPEN;

use super::{all, array, each};
use crate::node::{Known, Node, Shape, Stuck, known};

pub fn result_types(n: Node) -> Known<Vec<Type>> {
    match n.name() {
        "TensorListReserve" | "EmptyTensorList" => new_list(n, item_shape(n, 0)),
        "TensorListScatter" | "TensorListScatterV2" | "TensorListSplit" => {
            new_list(n, item_shape(n, if n.name() == "TensorListSplit" { 1 } else { 2 }))
        }
        "TensorListFromTensor" => new_list(n, item_shape(n, 1)),
        "TensorListSetItem"
        | "TensorListPushBack"
        | "TensorListResize"
        | "TensorListScatterIntoExistingList" => Ok(vec![same_list(n)?]),
        "TensorListPopBack" => {
            let mut types = each(n, [Ok(vec![]), read_item(n, 1)])?;
            *known(types.first_mut())? = same_list(n)?;
            Ok(types)
        }
        "TensorListGetItem" => all(n, read_item(n, 2)),
        "TensorListStack" => all(n, Ok([vec![n.attr("num_elements")?], read_item(n, 1)?].concat())),
        "TensorListGather" => all(n, Ok([n.ranked(1, 1)?, read_item(n, 2)?].concat())),
        "TensorListConcat" | "TensorListConcatV2" => {
            let joined =
                read_item(n, 1).and_then(|item| Ok([&[OPEN], known(item.get(1..))?].concat()));
            each(n, [joined, Ok(vec![OPEN])])
        }
        "TensorListLength" => all(n, Ok(vec![])),
        "TensorListElementShape" if n.held(0)?.rank().is_some() => {
            all(n, array::shape_of(n.held(0)?))
        }
        _ => Err(Stuck::Unknown),
    }
}

/// An `element_shape` operand, where a scalar stands for an unknown rank.
fn item_shape(n: Node, operand: usize) -> Shape {
    known((n.shape(operand)?.len() == 1).then_some(()))?;
    n.sizes(operand)
}

/// What the list and the `element_shape` operand together say of an item that is read.
fn read_item(n: Node, operand: usize) -> Shape {
    let held = n.held(0).and_then(|held| Ok(known(held.shape())?.to_vec()));
    match (held, item_shape(n, operand)) {
        (Ok(held), Ok(given)) => Ok(tfmill_kernels::shape::merge(&held, &given)?),
        (held, given) => held.or(given),
    }
}

fn same_list(n: Node) -> Known<Type> {
    Ok(Type::tensor(&[], n.ty(0)?.element()))
}

fn new_list(n: Node, item: Shape) -> Known<Vec<Type>> {
    let declared = n.0.result_type(0).and_then(|list| list.params().first().copied());
    let from_tensor =
        || n.0.ty(0).filter(|_| !matches!(n.name(), "TensorListReserve" | "EmptyTensorList"));
    let element = declared.or_else(from_tensor).or_else(|| n.0.get("element_dtype"));
    let held = element.map(|element| Type::shaped(item.ok().as_deref(), element.element()));
    Ok(vec![Type::tensor(&[], Type::dialect("tf_type.variant", held.as_slice()))])
}
