//! `tf-to-quant`: states the grid of each fake quantization by a pair of casts, which suit any back end.

use tfmill_ir::{Builder, Ir, Op, OpState, QuantType, Query, Tensor, require};
use tfmill_rewrite::{Greedy, Pass};
use tfmill_tf::fake_quant::FakeQuant;

pub static TF_TO_QUANT: Pass = Pass::on_functions(
    "tf-to-quant",
    "Follows each fake quantization of a known range with casts to its quantized type and back",
    |ir, function, _| {
        for op in ir.descendants(function) {
            state_type(ir, op);
        }
        Greedy::new(&[]).run(ir, function)
    },
);

const QUANTIZE: &str = "quantfork.qcast";

fn state_type(ir: &mut Ir, op: Op) -> Option<()> {
    require!(ir.name(op).starts_with("tf.FakeQuantWithMinMax"));
    for (index, operand) in ir.operands(op).to_vec().into_iter().enumerate() {
        let source = |&value: &_| ir.operand(ir.defined_by(value, "tf.Identity")?, 0);
        let source = std::iter::successors(Some(operand), source).last()?;
        ir.set_operand(op, index, source);
    }
    let (rounded, q) = (ir.result(op)?, Query::new(ir, op));
    let FakeQuant(trained) = FakeQuant::of(&q)?;
    let weights = q.constant(0).and_then(|weights| trained.snap(&weights));
    let quant = stated_type(&q, &trained, weights.as_ref())?;
    let (ty, uses) = (ir.ty(rounded), ir.uses(rounded).to_vec());
    require!(!uses.iter().any(|used| ir.is(used.op, QUANTIZE)));
    let mut b = Builder::after(ir, op);
    let rounded = weights.map_or(rounded, |weights| b.constant_in("tf", weights));
    let stored = b.emit_as(ty.with_element(quant.ty()), OpState::of(QUANTIZE, &[rounded]));
    let real = b.emit_as(ty, OpState::of("quantfork.dcast", &[stored]));
    uses.into_iter().for_each(|used| ir.set_operand(used.op, used.index(), real));
    Some(())
}

/// A signed type whose casts change no value. That is the trained grid, but weights get one that uses
/// all of their storage if they lie on that too.
fn stated_type(q: &Query, trained: &QuantType, weights: Option<&Tensor>) -> Option<QuantType> {
    let bits = trained.bits.next_power_of_two().max(4);
    let storage = QuantType::storage(true, bits, q.flag("narrow_range"));
    let (axis, ranges) = FakeQuant::ranges(q)?;
    let grid = |&(min, max): &(f32, f32)| storage.grid_for(min.into(), max.into());
    let whole = storage.with_grids(axis, &ranges.iter().map(grid).collect::<Vec<_>>());
    let holds = |weights: &Tensor| whole.snap(weights).is_some_and(|it| it.same_contents(weights));
    match bits > trained.bits && weights.is_some_and(holds) {
        true => Some(whole),
        false => Some(QuantType { bits, ..trained.with_sign(true) }),
    }
}
