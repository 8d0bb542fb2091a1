//! How a spot is to be quantized, which its call says as a protobuf in text form.

use tfmill_ir::{Ir, Op, Result, bail};

pub const METHOD: &str = "_quantization_method";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    None,
    StaticRange(Scales),
    WeightOnly(Scales),
}

/// The scales that a method asks for its weights.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scales {
    Unstated,
    PerChannel,
    Along(usize),
}

impl Method {
    pub fn of(ir: &Ir, call: Op) -> Result<Method> {
        let text = ir.str_attr(call, METHOD).unwrap_or_default();
        Method::parse(text).map_err(|fault| ir.error(call, fault.message))
    }

    pub fn parse(text: &str) -> Result<Method> {
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        let specs = words.iter().position(|&word| word == "dimension_specs");
        let scales = match specs.map(|at| &words[at + 1..]) {
            Some(["dimension", axis, ..]) if let Ok(axis) = axis.parse() => Scales::Along(axis),
            Some(_) => Scales::PerChannel,
            None => Scales::Unstated,
        };
        Ok(match words.first().copied() {
            None | Some("static_range_ptq") => Method::StaticRange(scales),
            Some("weight_only_ptq") => Method::WeightOnly(scales),
            Some("no_quantization") => Method::None,
            Some(other) => bail!("has the unknown quantization method '{other}'"),
        })
    }
}
