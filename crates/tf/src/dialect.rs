//! The `tf` dialect. An op's definition is put together on first use, from its signature and from
//! the tables of hooks in this crate.

use crate::signature::{self, Arg, Literal, Signature, Trait};
use crate::{canonicalize, data_type, effects, eval, fold, infer, regions};
use rustc_hash::FxHashMap;
use std::any::Any;
use std::sync::{LazyLock, Mutex, PoisonError};
use tfmill_ir::{
    Arity, Attr, AttrDef, Attrs, Bytes, Dialect, Ir, Name, Op, OpDef, OpState, Port, Traits, intern,
};
use tfmill_text::ResultNames;

pub static DIALECT: Dialect = Dialect {
    lookup,
    constant: |value, ty| {
        (value.ty()?.is_tensor()).then(|| OpState::new("tf.Const").attr("value", value).result(ty))
    },
    cast: |ir, value, ty| {
        let cast = OpState::of("tf.Cast", &[value]).attr("Truncate", false).result(ty);
        (ty.is_tensor() && ir.ty(value).is_tensor()).then_some(cast)
    },
    default_attr: |def, name| def.interface::<Registered>()?.defaults.get(name),
    types: Some(|_| false),
    ..Dialect::new("tf")
};

/// The interface of each op that has a signature.
struct Registered {
    signature: &'static Signature,
    defaults: Attrs,
}

/// The signature of a `tf` op, unless it is a custom one.
pub fn signature_of(ir: &Ir, op: Op) -> Option<&'static Signature> {
    Some(ir.def(op).interface::<Registered>()?.signature)
}

/// Every `tf.` name is an op: models may bring ops of their own.
fn lookup(name: &str) -> Option<&'static OpDef> {
    static DEFS: LazyLock<Mutex<FxHashMap<Name, &OpDef>>> = LazyLock::new(Mutex::default);
    let name = intern(name);
    let signature = signature::lookup(name.strip_prefix("tf.")?);
    let custom =
        OpDef::new(name, &DIALECT).traits(Traits::MAY_TERMINATE.and(Traits::NO_TERMINATOR));
    let mut defs = DEFS.lock().unwrap_or_else(PoisonError::into_inner);
    Some(
        defs.entry(name)
            .or_insert_with(|| leak(signature.map_or(custom, |known| define(name, known)))),
    )
}

/// The ops whose results are printed by name, and not by number.
const RESULT_NAMES: &[(Name, &[&str])] = &[
    ("tf.Const", &["cst"]),
    ("tf.CustomAggregator", &["output", "min", "max", "histogram"]),
    ("tf.TPUCompileMlirAndExecute", &["rendezvous_key_base", "results"]),
];

fn define(name: Name, signature: &'static Signature) -> OpDef {
    let mut def = OpDef::new(name, &DIALECT).traits(traits(signature));
    if signature.has(Trait::Mlir) {
        def = def
            .regions(0)
            .verify(crate::verify::verify)
            .verify_regions(crate::verify::verify_regions);
        def.attrs = inherent_attrs(signature).leak();
        if signature.has(Trait::Registered) {
            if signature.has(Trait::OperandSegments) || has_one_length(&signature.inputs) {
                def.operands = ports(&signature.inputs);
            }
            def.results = ports(&signature.outputs);
        }
    }
    def = regions::complete(signature.name, def)
        .infer(infer::infer)
        .eval(eval::eval)
        .fold(fold::fold);

    let mut interfaces: Vec<&'static (dyn Any + Sync)> =
        vec![leak(Registered { signature, defaults: defaults(signature) })];
    if def.callee.is_some() {
        interfaces.push(&regions::INLINING);
    }
    if let Some(rules) = canonicalize::rules_of(name) {
        interfaces.push(leak(rules));
    }
    if RESULT_NAMES.iter().any(|&(op, _)| op == name) {
        interfaces.push(&ResultNames(|ir, op, index| {
            let (_, names) = RESULT_NAMES.iter().find(|&&(name, _)| ir.is(op, name))?;
            names.get(index).map(|&name| name.into())
        }));
    }
    if signature.name == "CustomAggregator" {
        const NAMES: [&str; 4] = ["output", "min", "max", "histogram"];
        interfaces.push(&ResultNames(|_, _, index| NAMES.get(index).map(|it| it.to_string())));
    }
    def.interfaces(interfaces.leak())
}

fn traits(signature: &Signature) -> Traits {
    let own = if signature.name == "Const" { Traits::CONSTANT } else { effects::traits(signature) };
    let translated = [
        (Trait::MlirCommutative, Traits::COMMUTATIVE),
        (Trait::Idempotent, Traits::IDEMPOTENT),
        (Trait::Involution, Traits::INVOLUTION),
        (Trait::NoConstantFold, Traits::NO_CONSTANT_FOLD),
    ];
    translated
        .into_iter()
        .filter(|pair| signature.has(pair.0))
        .fold(own, |all, pair| all.and(pair.1))
}

fn inherent_attrs(signature: &Signature) -> Vec<AttrDef> {
    let segments = [
        (Trait::OperandSegments, "operandSegmentSizes"),
        (Trait::ResultSegments, "resultSegmentSizes"),
    ];
    let segments = segments.into_iter().filter(|pair| signature.has(pair.0)).map(|pair| pair.1);
    let define = |name| match signature.required.contains(&name) {
        true => AttrDef { name, accepts: |value| value.is_some() },
        false => AttrDef { name, accepts: |_| true },
    };
    signature.inherent.iter().copied().chain(segments).map(define).collect()
}

/// Whether all lists are equally long, so that their total tells where each begins.
fn has_one_length(args: &[Arg]) -> bool {
    let mut lengths = args.iter().filter_map(|arg| match arg.ty {
        signature::ArgType::ListAttr(attr) => Some(attr),
        _ => arg.number_attr,
    });
    lengths.next().is_none_or(|first| lengths.all(|other| other == first))
}

fn ports(args: &[Arg]) -> &'static [Port] {
    let port = |arg: &Arg| Port {
        name: arg.name,
        arity: if arg.is_list() { Arity::Variadic } else { Arity::One },
    };
    args.iter().map(port).collect::<Vec<_>>().leak()
}

/// Derived attributes have no default: the types say what they are.
fn defaults(signature: &Signature) -> Attrs {
    let stored = signature.attrs.iter().filter(|attr| !signature.derived.contains(&attr.name));
    stored.filter_map(|attr| Some((attr.name, attr.default.as_ref()?.to_attr()?))).collect()
}

impl Literal {
    /// `None` for a tensor, which only the protobuf readers can decode.
    pub fn to_attr(&self) -> Option<Attr> {
        Some(match self {
            Literal::String(text) => Bytes::copy_from_slice(text).into(),
            Literal::Int(value) => (*value).into(),
            Literal::Float(value) => (*value).into(),
            Literal::Bool(value) => (*value).into(),
            Literal::Type(named) => data_type::from_number(*named as i32)?.into(),
            Literal::Shape(shape) => Attr::shape(shape.as_deref()),
            Literal::Func(name) => Attr::Symbol(intern(name)),
            Literal::List(items) => {
                items.iter().map(Literal::to_attr).collect::<Option<Vec<_>>>()?.into()
            }
            Literal::Tensor(_) => return None,
        })
    }
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
