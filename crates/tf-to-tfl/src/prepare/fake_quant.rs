//! Fake quantization that `tfl-raise-custom-ops` has shielded from folding.

use tfmill_ir::{Mapping, Op, OpState, QuantType, Query, Value, View, require};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tf::fake_quant::FakeQuant;
use tfmill_tfl::{CustomTf, Dequantize, Quantize};

pub(super) static RULES: &[Rule] = rules![
    CustomTf => |rw, _| unwrap_and_state_type(rw, rw.root()),
    "tf.Reshape" | "tf.Transpose" => rearrange_first,
];

/// The round trip changes no value, but tells later passes the grid.
fn unwrap_and_state_type(rw: &mut Rewriter, wrapper: Op) -> Option<Value> {
    let body = rw.body(wrapper)?;
    let inner = rw.first(body).filter(|&op| rw.name(op).starts_with("tf.FakeQuantWithMinMax"))?;
    require!(rw.operands(inner) == rw.args(body) && rw.results(inner) == rw.yielded(body));
    let mut mapping = Mapping::default();
    mapping.insert_all(rw.args(body), rw.operands(wrapper));
    let op = rw.insert_copy(inner, &mut mapping);
    let input = rw.result(op)?;
    let is_stated = rw.users(rw.result(wrapper)?).any(|user| rw.is(user, Quantize::NAME));
    let Some(FakeQuant(exact)) = FakeQuant::of(&Query::new(rw, op)).filter(|_| !is_stated) else {
        return Some(input);
    };
    let stored = QuantType { bits: exact.bits.next_power_of_two().max(4), ..exact };
    let qtype = rw.root_type().with_element(stored.ty());
    let input = rw.emit_as(qtype, Quantize { input, qtype });
    Some(rw.emit_as(rw.root_type(), Dequantize { input }))
}

/// A range that is computed stays arithmetic, which would keep this op from those before it.
fn rearrange_first(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [rounded, how] = rw.inputs(op)?;
    let fake = rw.defined_by(rounded, "tf.FakeQuantWithMinMaxVars")?;
    let [input, min, max] = rw.inputs(fake)?;
    require!(rw.has_one_use(rounded) && FakeQuant::ranges(&Query::new(rw, fake)).is_none());
    let moved = rw.emit_as(rw.root_type(), OpState::of(rw.name(op), &[input, how]));
    let state = OpState::of(rw.name(fake), &[moved, min, max]).attrs(rw.attrs(fake).clone());
    Some(rw.emit_as(rw.root_type(), state))
}
