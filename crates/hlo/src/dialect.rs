//! The three dialects, whose definitions are made from their [`Spec`]s on first use.

use crate::spec::{self, AttrSpec, Kind, Spec};
use crate::{attrs, shapes, syntax};
use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use tfmill_ir::{
    Arity, Attr, AttrDef, Dialect, Effect, Ir, Name, Op, OpDef, OpState, Port, Result, Traits,
    Type, bail, ensure, intern,
};
use tfmill_text::ResultNames;

pub static STABLEHLO: Dialect = Dialect {
    lookup: |name| lookup(name, &STABLEHLO),
    constant: |value, ty| constant("stablehlo.constant", value, ty),
    ..Dialect::new("stablehlo")
};

pub static MHLO: Dialect = Dialect {
    lookup: |name| lookup(name, &MHLO),
    constant: |value, ty| constant("mhlo.constant", value, ty),
    ..Dialect::new("mhlo")
};

pub static CHLO: Dialect = Dialect { lookup: |name| lookup(name, &CHLO), ..Dialect::new("chlo") };

/// Whether `op` belongs to one of the three dialects.
pub fn is_hlo(ir: &Ir, op: Op) -> bool {
    matches!(ir.dialect_name(op), "stablehlo" | "mhlo" | "chlo")
}

/// The name of a `stablehlo` or `mhlo` op without its prefix, and any other op's in full.
pub fn mnemonic(ir: &Ir, op: Op) -> Name {
    let name = ir.name(op);
    name.strip_prefix("stablehlo.").or(name.strip_prefix("mhlo.")).unwrap_or(name)
}

pub fn is(ir: &Ir, op: Op, name: &str) -> bool {
    mnemonic(ir, op) == name
}

/// Moves a `stablehlo` or `mhlo` op, but not those inside it, to the one of them called `dialect`.
pub fn change_dialect(ir: &mut Ir, op: Op, dialect: &str) {
    let from = ir.dialect_name(op);
    if from == dialect || !matches!(from, "stablehlo" | "mhlo") {
        return;
    }
    let name = format!("{dialect}.{}", mnemonic(ir, op));
    for attr in spec::lookup(&name).into_iter().flat_map(|spec| &spec.attrs) {
        let respelled = ir.attrs(op).get(attr.name).and_then(|value| match attr.kind {
            Kind::Ints => Some(attrs::int_list(dialect, &attrs::as_ints(value)?)),
            Kind::Bools => Some(attrs::bool_list(dialect, &attrs::as_ints(value)?)),
            Kind::Enum(kind) => Some(attrs::enum_attr(dialect, kind, attrs::as_keyword(value)?)),
            _ => Some(with_prefix(value, from, dialect)),
        });
        respelled.into_iter().for_each(|value| ir.set_attr(op, attr.name, value));
    }
    let tokens =
        [from, dialect].map(|prefix| Type::dialect(intern(&format!("{prefix}.token")), &[]));
    for result in ir.results(op).to_vec() {
        if ir.ty(result) == tokens[0] {
            ir.set_type(result, tokens[1]);
        }
    }
    ir.rename(op, &name);
}

fn with_prefix(attr: &Attr, from: &str, to: &str) -> Attr {
    match attr {
        Attr::Array(items) => {
            items.iter().map(|it| with_prefix(it, from, to)).collect::<Vec<_>>().into()
        }
        Attr::Opaque(text, ty) => {
            Attr::Opaque(text.replace(&format!("#{from}"), &format!("#{to}")).into(), *ty)
        }
        other => other.clone(),
    }
}

fn constant(name: Name, value: Attr, ty: Type) -> Option<OpState> {
    let exact = value.ty().unwrap_or(ty);
    value.as_tensor().is_some().then(|| OpState::new(name).attr("value", value).result(exact))
}

fn lookup(name: &str, dialect: &'static Dialect) -> Option<&'static OpDef> {
    static DEFS: Mutex<BTreeMap<Name, &'static OpDef>> = Mutex::new(BTreeMap::new());
    let (spec, name) = (spec::lookup(name)?, intern(name));
    let mut defs = DEFS.lock().unwrap_or_else(PoisonError::into_inner);
    Some(*defs.entry(name).or_insert_with(|| Box::leak(Box::new(define(name, spec, dialect)))))
}

fn define(name: Name, spec: &Spec, dialect: &'static Dialect) -> OpDef {
    let mnemonic = &name[dialect.name.len() + 1..];
    let mut def = OpDef::new(name, dialect).traits(traits(mnemonic)).verify(verify);
    def.regions = spec.regions;
    def.attrs = spec.attrs.iter().map(declare).collect::<Vec<_>>().leak();
    if let Some(count) = spec.operands {
        def.operands = vec![Port { name: "operand", arity: Arity::One }; count].leak();
    }
    def.infer = Some(shapes::infer);
    if name == "mhlo.convert" {
        def.fold = Some(|ir, op| {
            let same = ir.operand(op, 0).filter(|&it| Some(ir.ty(it)) == ir.result_type(op))?;
            Some(vec![tfmill_ir::Folded::Value(same)])
        });
    }
    if mnemonic == "custom_call" {
        def.effect =
            Some(
                |ir, op| {
                    if ir.flag(op, "has_side_effect") { Effect::Write } else { Effect::None }
                },
            );
    }
    let mut interfaces: Vec<&'static (dyn Any + Sync)> = vec![&RESULT_NAMES];
    if let Some(syntax) = syntax::named(spec.form) {
        interfaces.push(syntax);
    }
    def.interfaces(interfaces.leak())
}

fn traits(mnemonic: &str) -> Traits {
    match mnemonic {
        "constant" => Traits::PURE.and(Traits::CONSTANT),
        "return" => Traits::PURE.and(Traits::TERMINATOR),
        "while" | "if" | "case" => Traits::RECURSIVE_EFFECTS,
        "infeed" | "outfeed" | "send" | "recv" | "all_gather" | "all_reduce" | "all_to_all"
        | "collective_permute" | "reduce_scatter" | "composite" | "custom_call" => {
            Traits::KEEPS_CONSTANTS
        }
        "rng" => Traits::READ_ONLY,
        _ => Traits::PURE.and(Traits::KEEPS_CONSTANTS),
    }
}

static RESULT_NAMES: ResultNames = ResultNames(|ir, op, index| {
    let names: &[&str] = match ir.name(op) {
        "stablehlo.constant" if ir.result_type(op)?.element().dtype()?.is_int() => &["c"],
        "stablehlo.constant" if ir.result_type(op)?.element() == Type::BOOL => &["c"],
        "stablehlo.constant" => &["cst"],
        _ => match mnemonic(ir, op) {
            "chlo.top_k" => &["values", "indices"],
            "batch_norm_training" => &["output", "batch_mean", "batch_var"],
            "batch_norm_grad" => &["grad_operand", "grad_scale", "grad_offset"],
            "rng_bit_generator" => &["output_state", "output"],
            _ => &[],
        },
    };
    names.get(index).map(|name| name.to_string())
});

fn declare(attr: &AttrSpec) -> AttrDef {
    let accepts: fn(Option<&Attr>) -> bool =
        if attr.optional { |_| true } else { |it| it.is_some() };
    AttrDef { name: attr.name, accepts }
}

fn has_kind(value: &Attr, kind: Kind) -> bool {
    match kind {
        Kind::Any => true,
        Kind::Bool => value.get::<bool>().is_some(),
        Kind::Enum(_) => attrs::as_keyword(value).is_some(),
        Kind::Int => value.get::<i64>().is_some(),
        Kind::Ints | Kind::Bools => attrs::as_ints(value).is_some(),
        Kind::String => matches!(value, Attr::Str(_)),
        Kind::Symbol => value.as_symbol().is_some(),
        Kind::Tensor => value.as_tensor().is_some(),
    }
}

fn verify(ir: &Ir, op: Op) -> Result {
    let Some(spec) = spec::lookup(ir.name(op)) else { return Ok(()) };
    let results = ir.results(op).len();
    ensure!(spec.results.is_none_or(|count| count == results), "cannot have {results} results");
    for attr in &spec.attrs {
        if let Some(value) = ir.attrs(op).get(attr.name).filter(|it| !has_kind(it, attr.kind)) {
            bail!("cannot have {value} as its attribute '{}'", attr.name);
        }
    }
    let has_one_block = |&region| ir.blocks(region).len() == 1;
    ensure!(ir.regions(op).iter().all(has_one_block), "needs one block in each region");
    shapes::verify(ir, op)
}
