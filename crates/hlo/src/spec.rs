//! The tables of ops, read from `data/`.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use tfmill_ir::Name;

/// One op, without the prefix of its dialect. A count of `None` is any number.
#[derive(Clone)]
pub struct Spec {
    pub operands: Option<usize>,
    pub results: Option<usize>,
    pub regions: Option<usize>,
    /// The name of its custom form.
    pub form: Name,
    pub attrs: Vec<AttrSpec>,
}

#[derive(Clone, Copy)]
pub struct AttrSpec {
    pub name: Name,
    pub kind: Kind,
    pub optional: bool,
    /// What the custom form calls it.
    pub keyword: Option<Name>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Any,
    Bool,
    Bools,
    Enum(Name),
    Int,
    Ints,
    String,
    Symbol,
    Tensor,
}

type Table = LazyLock<BTreeMap<Name, Spec>>;

static HLO: Table = LazyLock::new(|| table(include_str!("../data/hlo.txt")));
static CHLO: Table = LazyLock::new(|| table(include_str!("../data/chlo.txt")));

/// The op with this full name.
pub fn lookup(name: &str) -> Option<&'static Spec> {
    match name.split_once('.')? {
        ("stablehlo" | "mhlo", mnemonic) => HLO.get(mnemonic),
        ("chlo", mnemonic) => CHLO.get(mnemonic),
        _ => None,
    }
}

fn table(text: &'static str) -> BTreeMap<Name, Spec> {
    let mut specs = BTreeMap::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let words: Vec<Name> = line.split(' ').collect();
        if let [names, operands, results, regions, form, ref attrs @ ..] = words[..] {
            let [operands, results, regions] = [operands, results, regions].map(|n| n.parse().ok());
            let attrs = attrs.iter().filter_map(|word| attr(word)).collect();
            let spec = Spec { operands, results, regions, form, attrs };
            specs.extend(names.split(',').map(|name| (name, spec.clone())));
        }
    }
    specs
}

fn attr(word: Name) -> Option<AttrSpec> {
    let (name, rest) = word.split_once(':')?;
    let (kind, keyword) = rest.split_once('=').map_or((rest, None), |(a, b)| (a, Some(b)));
    let optional = kind.ends_with('?');
    let kind = match kind.trim_end_matches('?') {
        "bool" => Kind::Bool,
        "bools" => Kind::Bools,
        "int" => Kind::Int,
        "ints" => Kind::Ints,
        "string" => Kind::String,
        "symbol" => Kind::Symbol,
        "tensor" => Kind::Tensor,
        other => other.strip_prefix('#').map_or(Kind::Any, Kind::Enum),
    };
    Some(AttrSpec { name, kind, optional, keyword })
}
