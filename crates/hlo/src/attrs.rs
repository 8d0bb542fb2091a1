//! Lists and enums, in the spelling of any of the dialects.

use tfmill_ir::{Attr, Ir, Op, Tensor, Type, require};

/// The integers or booleans of an `array<>` or a small `dense<>`.
pub fn as_ints(attr: &Attr) -> Option<Vec<i64>> {
    if let Some(tensor) = attr.as_tensor() {
        require!(tensor.len() <= 1 << 16);
        return tensor.to_i64s();
    }
    let item = |item: &Attr| item.get::<i64>().or(item.get::<bool>().map(i64::from));
    attr.as_array()?.iter().map(item).collect()
}

pub fn ints(ir: &Ir, op: Op, name: &str) -> Option<Vec<i64>> {
    as_ints(ir.attr(op, name)?)
}

/// A list of `count` integers, all `default` if the attribute is absent.
pub fn ints_or(ir: &Ir, op: Op, name: &str, count: usize, default: i64) -> Option<Vec<i64>> {
    let list = ir.attr(op, name).map_or(Some(Vec::new()), as_ints)?;
    if list.is_empty() { Some(vec![default; count]) } else { (list.len() == count).then_some(list) }
}

pub fn int_list(dialect: &str, values: &[i64]) -> Attr {
    match dialect {
        "mhlo" => Tensor::vector(values.to_vec()).into(),
        _ => Attr::DenseArray(Type::I64, values.iter().map(|&value| value.into()).collect()),
    }
}

pub fn bool_list(dialect: &str, values: &[i64]) -> Attr {
    let values = values.iter().map(|&value| value != 0);
    match dialect {
        "mhlo" => Tensor::vector(values.collect()).into(),
        _ => Attr::DenseArray(Type::BOOL, values.map(Attr::from).collect()),
    }
}

/// The `padding` of a window: the amounts before and after each axis.
pub fn padding(margins: &[(i64, i64)]) -> Attr {
    let amounts = margins.iter().flat_map(|&(low, high)| [low, high]).collect();
    Tensor::from_vec(&[margins.len(), 2], amounts).into()
}

/// `#stablehlo<kind VALUE>`. MHLO has another form for those of random numbers.
pub fn enum_attr(dialect: &str, kind: &str, value: &str) -> Attr {
    let text = match dialect == "mhlo" && kind.starts_with("rng_") {
        true => format!("#mhlo.{kind}<{value}>"),
        false => format!("#{dialect}<{kind} {value}>"),
    };
    Attr::Opaque(text.into(), None)
}

/// The `VALUE` of `#stablehlo<kind VALUE>` or `#stablehlo.kind<VALUE>`.
pub fn as_keyword(attr: &Attr) -> Option<&str> {
    let Attr::Opaque(text, _) = attr else { return None };
    text.trim_end_matches(['>', ' ']).rsplit(['<', ' ']).next()
}

pub fn keyword<'a>(ir: &'a Ir, op: Op, name: &str) -> Option<&'a str> {
    as_keyword(ir.attr(op, name)?)
}
