//! Between StableHLO's attributes and those of its versioned ops, which spell out every default
//! and have one attribute for each field of the dimension numbers.

use crate::Version;
use std::sync::LazyLock;
use tfmill_hlo::attrs::{self, as_ints, as_keyword, enum_attr};
use tfmill_hlo::dimensions::{Convolution, Dot, Fields, Gather, Scatter};
use tfmill_hlo::spec::{self, Kind};
use tfmill_ir::{Attr, Attrs, Ir, Name, Op, Result, Tensor, bail, ensure, intern};

const DIALECT: &str = "stablehlo";

/// One version of one op.
pub struct Versioned {
    pub name: Name,
    pub mnemonic: Name,
    since: Version,
    pub attrs: Vec<Name>,
}

static OPS: LazyLock<Vec<Versioned>> = LazyLock::new(|| {
    let lines = include_str!("../data/vhlo.txt").lines().filter(|line| !line.starts_with('#'));
    let ops = |line: Name| {
        let mut words = line.split(' ');
        let (names, since) = (words.next()?, Version::parse(words.next()?).ok()?);
        Some(names.split(',').filter_map(move |name| {
            let mnemonic = name.rsplit_once("_v")?.0;
            Some(Versioned { name, mnemonic, since, attrs: words.clone().collect() })
        }))
    };
    lines.filter_map(ops).flatten().collect()
});

pub fn lookup(name: &str) -> Option<&'static Versioned> {
    OPS.iter().find(|op| op.name == name)
}

/// Whether an attribute only asks for an accuracy or a tiling. Such hints are not kept.
pub fn is_hint(name: &str) -> bool {
    let endings = ["_precision_type", "_component_count", "_accumulation", "accumulation_type"];
    matches!(name, "result_accuracy" | "result_tilings" | "num_primitive_operations")
        || endings.iter().any(|ending| name.ends_with(ending))
}

/// What an absent attribute stands for, in an op whose windows have `rank` axes.
fn default(mnemonic: &str, name: &str, rank: usize) -> Option<Attr> {
    Some(match name {
        "window_strides" | "lhs_dilation" | "rhs_dilation" | "base_dilations"
        | "window_dilations" => Tensor::vector(vec![1i64; rank]).into(),
        "padding" => attrs::padding(&vec![(0, 0); rank]),
        "window_reversal" => Tensor::vector(vec![false; rank]).into(),
        "known_expanding_dimensions" | "known_nonexpanding_dimensions" => {
            Tensor::vector(Vec::<i64>::new()).into()
        }
        "compare_type" => enum_attr(DIALECT, "comparison_type", "NOTYPE"),
        "precision_config" => vec![enum_attr(DIALECT, "precision", "DEFAULT"); 2].into(),
        "has_side_effect" | "indices_are_sorted" | "unique_indices" | "is_stable" => false.into(),
        "lower" if mnemonic == "cholesky" => false.into(),
        "dimension" if mnemonic == "sort" => (-1i64).into(),
        "called_computations"
        | "operand_layouts"
        | "result_layouts"
        | "arg_attrs"
        | "res_attrs"
        | "output_operand_aliases" => Vec::<Attr>::new().into(),
        "backend_config" | "sym_visibility" => "".into(),
        "api_version" => 1i32.into(),
        "version" => 0i32.into(),
        "composite_attributes" => Attrs::new().into(),
        _ => return None,
    })
}

pub fn is_default(mnemonic: &str, name: &str, value: &Attr) -> bool {
    let rank = value.as_tensor().and_then(|it| it.shape().first().copied()).unwrap_or(0);
    default(mnemonic, name, rank.min(64)).is_some_and(|default| {
        default == *value || value.as_array().is_some_and(<[Attr]>::is_empty)
    })
}

/// The attribute that holds an op's dimension numbers.
fn dimensions_attr(mnemonic: &str) -> Option<Name> {
    Some(match mnemonic {
        "dot_general" => Dot::ATTR,
        "scatter" => Scatter::ATTR,
        "gather" | "dynamic_gather" | "convolution" | "dynamic_conv" => Gather::ATTR,
        _ => return None,
    })
}

fn is_field(mnemonic: &str, name: &str) -> bool {
    dimensions_attr(mnemonic).is_some()
        && ["_dimension", "_dimensions", "_dim", "_dims", "_map"]
            .iter()
            .any(|it| name.ends_with(it))
}

fn as_symbols(attr: &Attr) -> Option<Attr> {
    match attr.as_array() {
        Some(items) => Some(items.iter().map(as_symbols).collect::<Option<Vec<_>>>()?.into()),
        None => Some(Attr::Symbol(intern(attr.as_str()?))),
    }
}

/// The StableHLO attributes of a versioned op.
pub fn upgrade(op: &Versioned, mut attrs: Attrs) -> Result<Attrs> {
    let spec = spec::lookup(&format!("{DIALECT}.{}", op.mnemonic));
    let mut fields = Fields(Default::default());
    for &name in &op.attrs {
        let Some(value) = attrs.remove(name) else { continue };
        if is_hint(name) || is_default(op.mnemonic, name, &value) {
            continue;
        }
        let unfit = || format!("vhlo.{} has a malformed '{name}'", op.name);
        if is_field(op.mnemonic, name) {
            let list = value.get::<i64>().map(|one| vec![one]).or(as_ints(&value));
            fields.0.insert(name, list.ok_or_else(unfit)?);
            continue;
        }
        let declared = spec.and_then(|spec| spec.attrs.iter().find(|attr| attr.name == name));
        let value = match (name, declared.map(|attr| attr.kind)) {
            ("callee" | "decomposition" | "called_computations", _) => as_symbols(&value),
            (_, Some(Kind::Ints)) => as_ints(&value).map(|it| attrs::int_list(DIALECT, &it)),
            (_, Some(Kind::Bools)) => as_ints(&value).map(|it| attrs::bool_list(DIALECT, &it)),
            _ => Some(value),
        };
        attrs.set(name, value.ok_or_else(unfit)?);
    }
    if let Some(name) = dimensions_attr(op.mnemonic) {
        let value = match op.mnemonic {
            "dot_general" => Dot::from_fields(&fields).attr(DIALECT),
            "scatter" => Scatter::from_fields(&fields).attr(DIALECT),
            "gather" | "dynamic_gather" => Gather::from_fields(&fields).attr(DIALECT),
            _ => Convolution::from_fields(&fields)
                .ok_or("a convolution has malformed axes")?
                .attr(DIALECT),
        };
        attrs.set(name, value);
    }
    Ok(attrs)
}

fn convolution_fields(layout: &Convolution) -> Fields<'static> {
    let (rank, Convolution { input, kernel, output }) = (layout.input.len(), layout);
    let parts = [
        ("input_batch_dimension", &input[..1]),
        ("input_spatial_dimensions", &input[1..rank - 1]),
        ("input_feature_dimension", &input[rank - 1..]),
        ("kernel_spatial_dimensions", &kernel[..rank - 2]),
        ("kernel_input_feature_dimension", &kernel[rank - 2..rank - 1]),
        ("kernel_output_feature_dimension", &kernel[rank - 1..]),
        ("output_batch_dimension", &output[..1]),
        ("output_spatial_dimensions", &output[1..rank - 1]),
        ("output_feature_dimension", &output[rank - 1..]),
    ];
    Fields(parts.into_iter().map(|(name, axes)| (name, axes.to_vec())).collect())
}

/// The oldest version that can express `op`, and its attributes.
pub fn downgrade(ir: &Ir, op: Op, target: Version) -> Result<(&'static Versioned, Attrs)> {
    let (dialect, mnemonic) = ir.name(op).split_once('.').unwrap_or_default();
    let numbers = dimensions_attr(mnemonic);
    let layout = Convolution::of(ir, op);
    let fields = match &layout {
        Some(layout) => Some(convolution_fields(layout)),
        None => numbers.and_then(|name| Fields::of(ir.attr(op, name)?)),
    };
    let fields = fields.map(|fields| fields.0).unwrap_or_default();
    let fits = |it: &&Versioned| {
        it.mnemonic == mnemonic && fields.keys().all(|name| it.attrs.contains(name))
    };
    let Some(versioned) = OPS.iter().find(fits).filter(|_| matches!(dialect, DIALECT | "func"))
    else {
        bail!("cannot be written to a StableHLO artifact")
    };
    ensure!(versioned.since <= target, "needs StableHLO {}, not {target}", versioned.since);
    let rank = match layout {
        Some(layout) => layout.input.len() - 2,
        None => ir.operand(op, 0).and_then(|it| ir.rank(it)).unwrap_or(0),
    };
    let mut attrs =
        ir.attrs(op).filtered(|it| Some(it) != numbers && !is_hint(it) && it != "algorithm");
    for &name in &versioned.attrs {
        let list = || fields.get(name).cloned().unwrap_or_default();
        let value = match attrs.get(name) {
            _ if is_field(mnemonic, name) && name.ends_with(['s', 'p']) => {
                Tensor::vector(list()).into()
            }
            _ if is_field(mnemonic, name) => list().first().copied().unwrap_or(0).into(),
            Some(list @ Attr::DenseArray(..)) => {
                let values = as_ints(list).unwrap_or_default();
                let dense =
                    if name == "window_reversal" { attrs::bool_list } else { attrs::int_list };
                dense("mhlo", &values)
            }
            Some(value) => value.clone(),
            None => default(mnemonic, name, rank).ok_or(format!("needs the attribute '{name}'"))?,
        };
        attrs.set(name, value);
    }
    Ok((versioned, attrs))
}

/// The code and the value of an enum attribute.
pub fn enum_codes(attr: &Attr) -> Option<(u64, u64)> {
    let (Attr::Opaque(text, _), value) = (attr, as_keyword(attr)?) else { return None };
    let kind = text.strip_prefix("#stablehlo<")?.split(' ').next()?;
    let (code, _, values) = crate::encoding::ENUMS.iter().find(|entry| entry.1 == kind)?;
    Some((*code, values.iter().position(|it| *it == value)? as u64))
}
