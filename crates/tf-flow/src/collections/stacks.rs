//! Stacks: a variable for the buffer, and one for the length.

use super::buffer::{self, load, store};
use super::walk::{Collection, Kind, Known, accesses};
use tfmill_ir::{Builder, Op, Result, Type, Value};

pub(super) static KIND: Kind =
    Kind { suffix: "stack_decomposed", is_handle: true, lower, prepare: |_, _, _| {} };

fn lower(b: &mut Builder, known: &mut Known, op: Op) -> Result<Option<Vec<Value>>> {
    Ok(Some(match (b.name(op), &b.operands(op).to_vec()[..]) {
        ("tf.StackV2", &[bound]) => vec![create(b, known, op, bound)?],
        ("tf.StackPushV2", &[_, item]) => {
            let (stack, state) = known.operand(b, op, 0)?;
            let (items, length) = (load(b, stack), load(b, state.length()?));
            let items = buffer::set(b, items, length, item);
            store(b, stack, items);
            let length = buffer::step(b, length, "tf.AddV2");
            store(b, state.length()?, length);
            vec![item]
        }
        ("tf.StackPopV2", _) => {
            let (stack, state) = known.operand(b, op, 0)?;
            let (items, length) = (load(b, stack), load(b, state.length()?));
            let last = buffer::step(b, length, "tf.Sub");
            let item = buffer::get(b, items, last);
            store(b, state.length()?, last);
            vec![item]
        }
        ("tf.StackCloseV2", _) => known.operand(b, op, 0).map(|_| Vec::new())?,
        _ => return Ok(None),
    }))
}

fn create(b: &mut Builder, known: &mut Known, op: Op, bound: Value) -> Result<Value> {
    let users = b.result(op).map_or(Vec::new(), |handle| accesses(b, handle));
    let pushes = users.into_iter().filter(|&user| b.is(user, "tf.StackPushV2"));
    let item = pushes.filter_map(|push| Some(b.ty(b.operand(push, 1)?))).find(|ty| ty.is_static());
    let ty = buffer::sized(b, bound, item)?;
    let items = buffer::zeros(b, ty);
    let (stack, length) =
        (buffer::variable(b, ty), buffer::variable(b, Type::tensor(&[1], Type::I32)));
    let zero = buffer::ints(b, &[0]);
    store(b, length, zero);
    store(b, stack, items);
    Ok(known.add(stack, Collection::with_length(length)))
}
