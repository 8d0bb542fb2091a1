//! `quant-add-quantization-unit-loc`: a layer's node and function, in a location that inlining and
//! lifting leave whole.

use crate::spot::Layer;
use prost::Message;
use std::sync::Arc;
use tfmill_ir::{Ir, Loc, Op, require};
use tfmill_rewrite::Pass;

pub static NAME_UNITS: Pass = Pass::on_functions(
    "quant-add-quantization-unit-loc",
    "Notes in the location of each layer which node of which function it was",
    |ir, function, _| {
        for op in ir.descendants(function) {
            if let Some(unit) = Unit::imported(ir, op, function) {
                ir.set_loc(op, unit.loc());
            }
        }
        Ok(())
    },
);

#[derive(Clone, PartialEq, Message)]
pub struct Unit {
    #[prost(string, tag = "1")]
    pub op_type: String,
    #[prost(string, tag = "2")]
    pub node: String,
    #[prost(string, tag = "3")]
    pub function: String,
}

const OPENING: &str = "QuantizationUnit(";

fn name_of(loc: &Loc) -> Option<&str> {
    match loc {
        Loc::Named(named) => Some(&named.0),
        Loc::CallSite(call) => name_of(&call.0),
        _ => None,
    }
}

impl Unit {
    /// From the location that importing gives: the op's type, and then the node's name.
    fn imported(ir: &Ir, op: Op, function: Op) -> Option<Unit> {
        let Loc::Fused(fused) = ir.loc(op) else { return None };
        let [op_type, name, ..] = &fused.0[..] else { return None };
        require!(
            Layer::of(ir, op).is_some() || matches!(ir.name(op), "tf.XlaConvV2" | "tf.XlaDotV2")
        );
        let (op_type, name) = (name_of(op_type)?.strip_suffix(':')?, name_of(name)?);
        let (node, function) = name.split_once('@').unwrap_or((name, ir.symbol_name(function)?));
        Some(Unit { op_type: op_type.into(), node: node.into(), function: function.into() })
    }

    fn loc(&self) -> Loc {
        let readable =
            (format!("{}@{}", self.node, self.function).into(), Loc::named(self.op_type.as_str()));
        let encoded = format!("{OPENING}{})", String::from_utf8_lossy(&self.encode_to_vec()));
        Loc::CallSite(Arc::new((Loc::Named(Arc::new(readable)), Loc::named(encoded))))
    }

    pub fn of(loc: &Loc) -> Option<Unit> {
        let Loc::CallSite(call) = loc else { return None };
        let Some(encoded) =
            name_of(&call.1).and_then(|it| it.strip_prefix(OPENING)?.strip_suffix(')'))
        else {
            return Unit::of(&call.0);
        };
        // The length of a long name is no text, so such a unit is known only by its readable half.
        Unit::decode(encoded.as_bytes()).ok().or_else(|| {
            let (node, function) = name_of(&call.0)?.split_once('@')?;
            Some(Unit { node: node.into(), function: function.into(), ..Unit::default() })
        })
    }
}
