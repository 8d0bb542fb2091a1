//! Spelling out a compiled `tf.ReduceDataset` as a loop, so that only its step is compiled.

use crate::marks::{DEVICE_TYPE, REPLICATION};
use crate::wrappers::{constant, region, results};
use tfmill_ir::{Attr, Attrs, Builder, Ir, Op, OpState, Result, Tensor, Type};
use tfmill_rewrite::Pass;
use tfmill_tf_flow::calls::symbol;

pub(crate) static DECOMPOSE_REDUCE: Pass = Pass::on_functions(
    "tf-decompose-reduce-dataset",
    "Turns each compiled tf.ReduceDataset into a loop over an iterator",
    |ir, function, _| {
        let mut ops = ir.find_all(function, "tf.ReduceDataset");
        ops.retain(|&op| ir.attr(op, DEVICE_TYPE).is_some());
        ops.into_iter().try_for_each(|op| decompose(ir, op))
    },
);

fn scalar(element: Type) -> Type {
    Type::tensor(&[], element)
}

/// The step takes the state, then an element, then the values that the op passes to it.
fn decompose(ir: &mut Ir, op: Op) -> Result {
    let misfit =
        ir.error(op, "needs a function that takes its state, an element and its arguments");
    let (step, operands) = (ir.resolve(op, "f").ok_or(misfit.clone())?, ir.operands(op).to_vec());
    let (&dataset, carried) = operands.split_first().ok_or(misfit.clone())?;
    let (states, (inputs, outputs)) = (ir.results(op).len(), ir.signature(step));
    let element = carried
        .len()
        .checked_sub(states)
        .and_then(|extra| inputs.get(states..inputs.len().checked_sub(extra)?));
    let element = element.filter(|_| outputs.len() == states).ok_or(misfit)?;

    let structure = Attrs::new()
        .with("output_types", element.iter().map(|ty| ty.element()).collect::<Vec<_>>())
        .with(
            "output_shapes",
            element.iter().map(|ty| Attr::shape(ty.shape())).collect::<Vec<_>>(),
        );
    let marks = ir.attrs(op).filtered(|name| [DEVICE_TYPE, REPLICATION, "device"].contains(&name));
    let call = OpState::new("func.call").attrs(marks).attr("callee", symbol(ir, step));
    let b = &mut Builder::before(ir, op);
    let handle = scalar(Type::dialect("tf_type.resource", &[]));
    let iterator =
        b.emit_as(handle, OpState::new("tf.AnonymousIteratorV3").attrs(structure.clone()));
    b.build(OpState::of("tf.MakeIterator", &[dataset, iterator]).results(&[]));
    let initial = [&[constant(b, Tensor::scalar(true), Attrs::new())], carried].concat();
    let types = b.types(&initial);

    let condition = region(b, &types, |_, args| vec![args[0]]);
    let body = region(b, &types, |b, args| {
        let (state, extra) = args[1..].split_at(states);
        let next = OpState::of("tf.IteratorGetNextAsOptional", &[iterator]).attrs(structure);
        let next = b.emit_as(scalar(Type::dialect("tf_type.variant", &[])), next);
        let has_value = b.emit_as(types[0], OpState::of("tf.OptionalHasValue", &[next]));
        let advance = region(b, &[], |b, _| {
            let values = results(b, OpState::of("tf.OptionalGetValue", &[next]), element);
            results(b, OpState { operands: [state, &values, extra].concat(), ..call }, outputs)
        });
        let keep = region(b, &[], |_, _| state.to_vec());
        let choice = OpState::of("tf.IfRegion", &[has_value]).attr("is_stateless", false);
        let state = results(b, choice.region(advance).region(keep), &types[1..=states]);
        [&[has_value], &state[..], extra].concat()
    });
    let repeat = OpState::of("tf.WhileRegion", &initial).attr("is_stateless", false);
    let finals = results(b, repeat.region(condition).region(body), &types);
    ir.replace(op, &finals[1..=states]);
    Ok(())
}
