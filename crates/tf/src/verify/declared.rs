//! What an op's signature says of its operands, results and attributes.

use super::{Subject, merged};
use crate::data_type::{self, are_compatible, deref};
use crate::signature::{Arg, ArgType, AttrDef, AttrKind, Literal, Trait};
use tfmill_ir::display::List;
use tfmill_ir::{Attr, Result, Type, TypeKind, Value, bail, ensure};
use tfmill_kernels::shape;

/// The quantizer writes the integers of these ops in 32 bits, and a graph's importer in 64.
const OF_ANY_WIDTH: [&str; 2] = ["CalibrationStatisticsSaver", "CustomAggregator"];

pub(super) fn check(s: Subject) -> Result {
    s.ports().try_for_each(|(arg, values)| port(s, arg, values))?;
    let takes_any_width = OF_ANY_WIDTH.contains(&s.signature.name);
    for (name, value) in s.ir.attrs(s.op).iter() {
        if let Some(def) = s.signature.attr(name).filter(|_| s.signature.inherent.contains(&name)) {
            attribute(def, value, takes_any_width)?;
        }
    }
    traits(s)
}

fn port(s: Subject, arg: &Arg, values: &[Value]) -> Result {
    let fixed;
    let allowed: &[Literal] = match arg.ty {
        ArgType::Fixed(data_type) => {
            fixed = [Literal::Type(data_type)];
            &fixed
        }
        ArgType::Attr(attr) | ArgType::ListAttr(attr) => {
            s.signature.attr(attr).map_or(&[], |attr| &attr.allowed)
        }
    };
    let leaves = |&value: &Value| match s.ir.ty(value).kind() {
        TypeKind::Tuple(parts) if s.signature.name == "XlaAllReduce" => parts.to_vec(),
        _ => vec![s.ir.ty(value)],
    };
    for ty in values.iter().flat_map(leaves) {
        ensure!(ty.is_tensor(), "needs a tensor for '{}', not {ty}", arg.name);
        if !allowed.is_empty() && !elements(allowed).any(|element| holds(ty, element)) {
            let choices: Vec<Type> = elements(allowed).collect();
            bail!("cannot have {ty} for '{}', which takes {}", arg.name, List(&choices));
        }
    }
    Ok(())
}

fn elements(allowed: &[Literal]) -> impl Iterator<Item = Type> {
    allowed.iter().filter_map(|literal| match literal {
        Literal::Type(named) => data_type::from_number(*named as i32),
        _ => None,
    })
}

/// Whether a tensor type holds `element`, or a reference to one.
fn holds(ty: Type, element: Type) -> bool {
    let actual = deref(ty).element();
    actual == element || actual.dialect_name().is_some_and(|n| element.dialect_name() == Some(n))
}

fn attribute(def: &AttrDef, value: &Attr, takes_any_width: bool) -> Result {
    let name = def.name;
    let entries = match value.as_array() {
        Some(entries) if def.is_list => entries,
        _ if def.is_list => bail!("needs a list as its attribute '{name}', not {value}"),
        _ => std::slice::from_ref(value),
    };
    for entry in entries {
        let (fits, wanted) = kind(def.kind, entry);
        let fits =
            fits || takes_any_width && def.kind == AttrKind::Int && matches!(entry, Attr::Int(..));
        ensure!(fits, "needs {wanted} in its attribute '{name}', not {entry}");
        let choices = || def.allowed.iter().filter_map(Literal::to_attr);
        if def.kind == AttrKind::String && choices().next().is_some() {
            let is_allowed = choices().any(|choice| choice == *entry);
            ensure!(
                is_allowed,
                "takes {} as '{name}', not {entry}",
                List(&Vec::from_iter(choices()))
            );
        }
    }
    match def.minimum {
        Some(least) if def.is_list && (entries.len() as i64) < least => {
            bail!("needs {least} or more entries in its attribute '{name}'")
        }
        Some(least) if !def.is_list && value.get::<i64>().is_some_and(|int| int < least) => {
            bail!("needs its attribute '{name}' to be at least {least}")
        }
        _ => Ok(()),
    }
}

/// Whether `value` is of the kind, and what to call the kind.
fn kind(kind: AttrKind, value: &Attr) -> (bool, &'static str) {
    match kind {
        AttrKind::String => (matches!(value, Attr::Str(_)), "a string"),
        AttrKind::Int => (matches!(value, Attr::Int(_, ty) if *ty == Type::I64), "an i64"),
        AttrKind::Float => (matches!(value, Attr::Float(_, ty) if *ty == Type::F32), "an f32"),
        AttrKind::Bool => (matches!(value, Attr::Bool(_)), "a Boolean"),
        AttrKind::Type => (matches!(value, Attr::Type(_)), "a type"),
        AttrKind::Shape => (matches!(value, Attr::Shape(_)), "a shape"),
        AttrKind::Tensor => (value.ty().is_some_and(Type::is_tensor), "a tensor"),
        AttrKind::Func => {
            (matches!(value, Attr::Symbol(_) | Attr::SymbolPath(_) | Attr::Func(..)), "a function")
        }
    }
}

fn traits(s: Subject) -> Result {
    let Subject { ir, op, signature } = s;
    let types = || ir.operands(op).iter().chain(ir.results(op)).map(|&value| ir.ty(value));
    let listed = || List(&Vec::from_iter(types())).to_string();
    let Some(first) = types().next() else { return Ok(()) };
    if signature.has(Trait::SameType) || signature.has(Trait::SameElementType) {
        let same = types().all(|ty| are_compatible(ty.element(), first.element()));
        ensure!(same, "needs one element type throughout, but has {}", listed());
    }
    if signature.has(Trait::SameType) || signature.has(Trait::SameShape) {
        let same = merged(types().filter_map(Type::shape)).is_some();
        ensure!(same, "needs one shape throughout, but has {}", listed());
    }
    if signature.has(Trait::Broadcastable) { broadcastable(s) } else { Ok(()) }
}

/// The operands broadcast against each other, and to the shape of the result.
pub(super) fn broadcastable(Subject { ir, op, .. }: Subject) -> Result {
    let shapes = || ir.operands(op).iter().map(|&operand| ir.shape(operand));
    let Ok(joint) = shapes().flatten().try_fold(Vec::new(), |a, b| shape::broadcast(&a, b)) else {
        bail!("cannot broadcast {} together", List(&ir.operand_types(op)));
    };
    for &result in ir.results(op) {
        let Some(actual) = ir.shape(result) else { continue };
        // An operand of unknown rank may add leading axes, and widen those of size 1.
        let fits = match shapes().all(|shape| shape.is_some()) {
            true => shape::merge(&joint, actual).is_ok(),
            false => joint.len() <= actual.len() && shape::broadcast(&joint, actual).is_ok(),
        };
        ensure!(fits, "cannot broadcast {} to {}", List(&ir.operand_types(op)), ir.ty(result));
    }
    Ok(())
}

/// For the ops that only MLIR has, whose signatures list no operands.
pub(super) fn all_tensors(Subject { ir, op, .. }: Subject) -> Result {
    let mut types = ir.operands(op).iter().chain(ir.results(op)).map(|&value| ir.ty(value));
    types.find(|ty| !ty.is_tensor()).map_or(Ok(()), |ty| bail!("takes and gives tensors, not {ty}"))
}
