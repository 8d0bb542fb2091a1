//! The attributes that a node must have, and that an op leaves to its types.

use tfmill_ir::{Attr, Attrs, Result, Type};
use tfmill_tf::signature::{Arg, ArgType, Signature};
use tfmill_tf_files::proto::Value;

use super::attrs::{Values, data_type, data_types, shape, shapes};

/// How many of `count` tensors belong to each of `args`. Lists whose length nothing gives share
/// what is left equally.
pub(super) fn lengths(
    args: &[Arg],
    count: usize,
    segments: Option<&Attr>,
    values: &Values,
) -> Option<Vec<usize>> {
    let stated = |arg: &Arg| match (arg.number_attr, arg.ty) {
        (Some(attr), _) | (_, ArgType::ListAttr(attr)) => match values.get(attr)? {
            Value::Int(length) => usize::try_from(*length).ok(),
            Value::List(list) => Some(list.types.len()),
            _ => None,
        },
        _ => Some(1),
    };
    let open = args.iter().filter(|arg| stated(arg).is_none()).count();
    let left = count.saturating_sub(args.iter().filter_map(stated).fold(0, usize::saturating_add));
    let shared = || args.iter().map(|arg| stated(arg).unwrap_or_else(|| left / open)).collect();
    let lengths: Vec<usize> = segments.and_then(Attr::get).unwrap_or_else(shared);
    let total = lengths.iter().copied().fold(0, usize::saturating_add);
    (lengths.len() == args.len() && total == count).then_some(lengths)
}

/// Adds what `values` lacks and the types of the operands and results tell.
pub(super) fn add(
    signature: &Signature,
    attrs: &Attrs,
    operands: &[Type],
    results: &[Type],
    values: &mut Values,
) -> Result {
    let sides = [
        (&signature.inputs, operands, "operandSegmentSizes"),
        (&signature.outputs, results, "resultSegmentSizes"),
    ];
    for (args, mut types, segments) in sides {
        let lengths = lengths(args, types.len(), attrs.get(segments), values);
        for (arg, length) in args.iter().zip(lengths.unwrap_or_default()) {
            let own = types.split_off(..length).unwrap_or_default();
            let mut offer = |name: &str, value| _ = values.entry(name.into()).or_insert(value);
            arg.number_attr.into_iter().for_each(|attr| offer(attr, Value::Int(length as i64)));
            match (arg.ty, own.first()) {
                (ArgType::ListAttr(attr), _) => offer(attr, data_types(own)?),
                (ArgType::Attr(attr), Some(&ty)) => offer(attr, data_type(ty)?),
                _ => {}
            }
        }
    }
    // The handle of a variable or a list says what it holds.
    let held = results.iter().chain(operands).find_map(|ty| ty.params().first().copied());
    let subject = held.filter(|_| signature.name == "VarHandleOp").or(results.first().copied());
    for attr in
        signature.attrs.iter().filter(|attr| !values.contains_key(attr.name)).collect::<Vec<_>>()
    {
        let is_derived =
            signature.derived.contains(&attr.name) || signature.name.starts_with("Stateless");
        let value = match (attr.name, held, subject) {
            ("output_shapes" | "shapes", ..) if is_derived => shapes(results),
            ("shape", _, Some(ty)) if is_derived || signature.name == "Placeholder" => {
                Value::Shape(shape(ty))
            }
            ("dtype" | "element_dtype", Some(ty), _) => data_type(ty)?,
            _ => continue,
        };
        values.insert(attr.name.into(), value);
    }
    Ok(())
}
