//! Optionals: their first component, the others, and a flag that says whether they are there.

use super::buffer;
use super::walk::{Collection, Kind, Known};
use tfmill_ir::{Builder, Op, Result, Tensor, Value, ensure};

pub(super) static KIND: Kind =
    Kind { suffix: "optionals_decomposed", is_handle: false, lower, prepare: |_, _, _| {} };

fn lower(b: &mut Builder, known: &mut Known, op: Op) -> Result<Option<Vec<Value>>> {
    let is_known = b.operand(op, 0).is_some_and(|optional| known.has(optional));
    let (components, is_present) = match b.name(op) {
        name if name.starts_with("tf.Optional") && b.is_unused(op) => return Ok(Some(Vec::new())),
        "tf.OptionalFromValue" => (b.operands(op).to_vec(), true),
        "tf.OptionalNone" => {
            let types = b.root_type().params();
            let is_typed = !types.is_empty() && types.iter().all(|ty| ty.is_static());
            ensure!(is_typed, "must say in its result type which shapes it stands in for");
            (types.iter().map(|&ty| buffer::zeros(b, ty)).collect(), false)
        }
        name @ ("tf.OptionalHasValue" | "tf.OptionalGetValue") if is_known => {
            let (first, optional) = known.operand(b, op, 0)?;
            let mut parts = vec![known.plain(b, first)];
            parts.extend(optional.companions.iter().map(|&(_, value)| value));
            let flag = Vec::from_iter(parts.pop());

            let values = if name == "tf.OptionalHasValue" { flag } else { parts };
            ensure!(values.len() == b.results(op).len(), "has other components than its optional");
            return Ok(Some(values));
        }
        _ => return Ok(None),
    };
    let (&first, others) = components.split_first().ok_or("needs a component")?;
    let flag = b.constant_in("tf", Tensor::scalar(is_present));
    let companions = others.iter().chain([&flag]).map(|&value| (String::new(), value)).collect();
    let first = b.apply("tf.Identity", &[first]);
    Ok(Some(vec![known.add(first, Collection { companions, ..Collection::default() })]))
}
