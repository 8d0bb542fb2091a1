//! The `vhlo` dialect: the versioned ops as text, on the builtin types. Tools for `.tflite` files
//! show StableHLO's operators so.

use crate::Version;
use crate::vhlo::{self, Versioned};
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use tfmill_ir::display::List;
use tfmill_ir::{Attr, AttrDef, Attrs, Dialect, Ir, Loc, Name, Op, OpDef, Result, Traits, intern};
use tfmill_rewrite::Pass;
use tfmill_text::{ResultNames, parse_attr};

pub static VHLO: Dialect = Dialect { lookup, ..Dialect::new("vhlo") };

pub static TO_VHLO: Pass = Pass::on_module(
    "stablehlo-legalize-vhlo",
    "Gives each StableHLO op its oldest versioned form",
    |ir, module, _| to_vhlo(ir, module),
);

pub static FROM_VHLO: Pass = Pass::on_module(
    "vhlo-legalize-stablehlo",
    "Turns versioned ops back into StableHLO",
    |ir, module, _| from_vhlo(ir, module),
);

/// A custom call's `api_version` is a number in StableHLO, and one of these here.
const API_VERSIONS: [&str; 5] =
    ["UNSPECIFIED", "ORIGINAL", "STATUS_RETURNING", "STATUS_RETURNING_UNIFIED", "TYPED_FFI"];
const MAX_NESTING: usize = 16;

static GENERATOR_RESULTS: ResultNames =
    ResultNames(|_, _, index| ["output_state", "output"].get(index).map(|it| it.to_string()));

fn versioned(name: &str) -> Option<&'static Versioned> {
    vhlo::lookup(name.strip_prefix("vhlo.")?).filter(|it| !matches!(it.mnemonic, "func" | "call"))
}

fn lookup(name: &str) -> Option<&'static OpDef> {
    static DEFS: Mutex<BTreeMap<Name, &'static OpDef>> = Mutex::new(BTreeMap::new());
    let (op, name) = (versioned(name)?, intern(name));
    let mut defs = DEFS.lock().unwrap_or_else(PoisonError::into_inner);
    Some(*defs.entry(name).or_insert_with(|| {
        let mut def = OpDef::new(name, &VHLO).any_regions(true);
        let declare = |&name| AttrDef { name, accepts: |it| it.is_some() };
        def.attrs = op.attrs.iter().map(declare).collect::<Vec<_>>().leak();
        Box::leak(Box::new(match op.mnemonic {
            "return" => def.traits(Traits::TERMINATOR),
            "rng_bit_generator" => def.interfaces(Box::leak(Box::new([&GENERATOR_RESULTS as _]))),
            _ => def,
        }))
    }))
}

pub fn to_vhlo(ir: &mut Ir, module: Op) -> Result {
    for op in ir.descendants(module) {
        if ir.dialect_name(op) == "stablehlo" {
            let (versioned, attrs) =
                vhlo::downgrade(ir, op, Version::NEWEST).map_err(|it| ir.error(op, it.message))?;
            let spell = |(name, value): (Name, &Attr)| {
                let api = value.get::<usize>().filter(|_| name == "api_version");
                let text = match api.and_then(|number| API_VERSIONS.get(number)) {
                    Some(api) => format!("#vhlo<api_version_v1 API_VERSION_{api}>"),
                    None => wrap(value),
                };
                (name, Attr::Opaque(text.into(), None))
            };
            ir.edit_attrs(op, |old| *old = attrs.iter().map(spell).collect());
            ir.rename(op, &format!("vhlo.{}", versioned.name));
        }
    }
    Ok(())
}

pub fn from_vhlo(ir: &mut Ir, module: Op) -> Result {
    for op in ir.descendants(module) {
        let Some(versioned) = versioned(ir.name(op)) else { continue };
        let plain = |(name, value)| {
            let malformed = || ir.error(op, format!("has a malformed '{name}'"));
            Ok((name, unwrap(value, MAX_NESTING).ok_or_else(malformed)?))
        };
        let attrs = ir.attrs(op).iter().map(plain).collect::<Result<_>>()?;
        let mut attrs = vhlo::upgrade(versioned, attrs).map_err(|it| it.or_at(ir, op))?;
        if let Some(value) = filled(ir, op, &attrs) {
            attrs.set("value", value);
        }
        // Tensors are named after their op if it has no name of its own.
        if ir.loc(op).node_name().is_none() {
            ir.set_loc(op, Loc::Named((ir.name(op).into(), ir.loc(op).clone()).into()));
        }
        ir.edit_attrs(op, |old| *old = attrs);
        ir.rename(op, &format!("stablehlo.{}", versioned.mnemonic));
    }
    Ok(())
}

/// A versioned constant may give one element for all.
fn filled(ir: &Ir, op: Op, attrs: &Attrs) -> Option<tfmill_ir::Tensor> {
    let scalar = attrs.get("value")?.as_tensor().filter(|value| value.rank() == 0)?;
    scalar.broadcast_to(&ir.result_type(op)?.static_shape()?).ok()
}

fn wrap(attr: &Attr) -> String {
    let (kind, body) = match attr {
        Attr::Array(items) => {
            ("array", format!("[{}]", List(&items.iter().map(wrap).collect::<Vec<_>>())))
        }
        Attr::Dict(attrs) => {
            let entry =
                |(key, value): (Name, _)| format!("{} = {}", wrap(&key.into()), wrap(value));
            ("dict", format!("{{{}}}", List(&attrs.iter().map(entry).collect::<Vec<_>>())))
        }
        Attr::Bool(_) => ("bool", attr.to_string()),
        Attr::Int(..) => ("integer", attr.to_string()),
        Attr::Float(_, ty) => {
            ("float", attr.to_string().replace(&format!(": {ty}"), &format!(": !vhlo.{ty}_v1")))
        }
        Attr::Str(_) => ("string", attr.to_string()),
        Attr::Symbol(name) => return wrap(&Attr::from(*name)),
        Attr::Dense(..) => ("tensor", attr.to_string()),
        _ => {
            let text = attr.to_string();
            return match text.strip_prefix("#stablehlo<").and_then(|it| it.split_once(' ')) {
                Some((kind, rest)) => format!("#vhlo<{kind}_v1 {rest}"),
                None => text,
            };
        }
    };
    format!("#vhlo.{kind}_v1<{body}>")
}

fn unwrap(attr: &Attr, depth: usize) -> Option<Attr> {
    let Attr::Opaque(text, _) = attr else { return Some(attr.clone()) };
    let Some(text) = text.strip_prefix("#vhlo") else { return Some(attr.clone()) };
    let text = text.strip_suffix('>')?;
    if let Some(text) = text.strip_prefix('<') {
        let (kind, value) = text.split_once("_v1 ")?;
        let Some(api) = value.strip_prefix("API_VERSION_") else {
            return Some(tfmill_hlo::attrs::enum_attr("stablehlo", kind, value));
        };
        return Some((API_VERSIONS.iter().position(|it| *it == api)? as i32).into());
    }
    let items = |list: &str| -> Option<Vec<Attr>> {
        let inner = |item| unwrap(item, depth.checked_sub(1)?);
        parse_attr(list).ok()?.as_array()?.iter().map(inner).collect()
    };
    Some(match text.split_once("_v1<")? {
        (".array", list) => items(list)?.into(),
        (".dict", entries) => {
            // Keys are attributes too, so it reads as a list of keys and values in turn.
            let entries = entries.trim().strip_prefix('{')?.strip_suffix('}')?;
            let flat = items(&format!("[{}]", entries.replace("\"> = #", "\">, #")))?;
            let entry = |pair: &[Attr]| Some((intern(pair[0].as_str()?), pair.get(1)?.clone()));
            flat.chunks(2).map(entry).collect::<Option<Attrs>>()?.into()
        }
        (".float", number) => parse_attr(&number.replace("!vhlo.", "").replace("_v1", "")).ok()?,
        (_, body) => parse_attr(body).ok()?,
    })
}
