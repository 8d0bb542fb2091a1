//! A `tf` op's attributes as a runtime kernel takes them.

use tfmill_ir::{Attr, Attrs, Ir, Op, Result, Type, intern};
use tfmill_tf::data_type::from_number;
use tfmill_tf_files::proto::Value as Proto;
use tfmill_tf_flow::calls::CallSite;

/// The name under which the kernel of `user` finds `function` in the model's own library. XLA
/// compiles the function as it is now, and so does a call or a loop run it.
pub(super) fn original_name(ir: &Ir, user: Op, function: Op) -> Option<&str> {
    let is_ours = ir.name(user).starts_with("tf.XlaLaunch") || CallSite::of(ir, user).is_some();
    ir.str_attr(function, "tf._original_func_name").filter(|_| !is_ours)
}

/// What the kernel of `op` is told.
pub(super) fn attributes(ir: &Ir, op: Op) -> Result<Attrs> {
    let is_ours = |name: &str| {
        matches!(name, "device" | "_output_shapes" | "operandSegmentSizes" | "resultSegmentSizes")
    };
    let mut all = ir.attrs(op).filtered(|name| !is_ours(name) && !name.contains('.'));
    all.extend(derived(ir, op)?);
    Ok(all.iter().map(|(name, value)| (name, convert(value))).collect())
}

/// `op_name`, `op_attrs` and `op_func_attrs`.
pub(super) fn describe(ir: &Ir, op: Op) -> Result<Attrs> {
    let (mut attrs, mut functions) = (Vec::<Attr>::new(), Vec::<Attr>::new());
    for (name, value) in attributes(ir, op)? {
        match function_names(ir, op, &value) {
            Some(names) => functions.push(vec![name.into(), names].into()),
            None => attrs.push(vec![name.into(), value].into()),
        }
    }
    Ok(Attrs::new()
        .with("op_name", ir.name(op))
        .with("op_attrs", attrs)
        .with("op_func_attrs", functions))
}

/// The attributes that the op's types imply.
fn derived(ir: &Ir, op: Op) -> Result<Attrs> {
    let Some(signature) =
        tfmill_tf::signature_of(ir, op).filter(|signature| !signature.derived.is_empty())
    else {
        return Ok(Attrs::new());
    };
    let node = tfmill_tf_io::node_def(ir, op)?;
    let entries = node.attrs.iter().filter_map(|entry| {
        let name = signature.derived.iter().find(|&&name| name == entry.key)?;
        let shape =
            |shape: &tfmill_tf_files::proto::TensorShape| Attr::shape(shape.sizes().as_deref());
        let value: Attr = match entry.value.value.as_ref()? {
            Proto::Int(count) => (*count).into(),
            Proto::Type(number) => from_number(*number)?.into(),
            Proto::Shape(sizes) => shape(sizes),
            Proto::List(list) => {
                let types =
                    list.types.iter().filter_map(|&number| from_number(number)).map(Attr::from);
                types.chain(list.shapes.iter().map(shape)).collect::<Vec<_>>().into()
            }
            _ => return None,
        };
        Some((*name, value))
    });
    Ok(entries.collect())
}

fn function_names(ir: &Ir, user: Op, attr: &Attr) -> Option<Attr> {
    match attr {
        Attr::Symbol(name) | Attr::Func(name, _) => {
            let original = ir.lookup(user, name).and_then(|it| original_name(ir, user, it));
            Some(original.unwrap_or(name).into())
        }
        Attr::Array(list) if !list.is_empty() => list
            .iter()
            .map(|it| function_names(ir, user, it))
            .collect::<Option<Vec<_>>>()
            .map(Attr::from),
        _ => None,
    }
}

/// TensorFlow's own types and shapes have names of their own in the runtime.
fn convert(attr: &Attr) -> Attr {
    match attr {
        Attr::Type(ty) => match ty.dialect_name().and_then(|name| name.strip_prefix("tf_type.")) {
            Some(name) => Type::dialect(intern(&format!("corert.{name}")), &[]).into(),
            None => attr.clone(),
        },
        Attr::Shape(_) => {
            Attr::Opaque(attr.to_string().replace("#tf_type.", "#corert.").into(), None)
        }
        Attr::Array(list) => list.iter().map(convert).collect::<Vec<_>>().into(),
        _ => attr.clone(),
    }
}
