//! `tfl-raise-custom-ops`.

use tfmill_ir::{Builder, Ir, Op, OpState, Position, View};
use tfmill_rewrite::{Pass, options};
use tfmill_tf::signature::Trait;
use tfmill_tf::signature_of;
use tfmill_tfl as tfl;

options! {
    pub struct RaiseCustomOpsOptions {
        /// Further ops to wrap, by name
        test_raise_tf_targets: Vec<String> = Vec::new(),
    }
}

pub static RAISE_CUSTOM_OPS: Pass<RaiseCustomOpsOptions> = Pass::on_functions(
    "tfl-raise-custom-ops",
    "Wraps the TensorFlow ops that MLIR does not define in tfl.custom_tf, where no rule sees them",
    |ir, function, run| {
        let targets = &run.options.test_raise_tf_targets;
        let is_unknown = |op| !signature_of(ir, op).is_some_and(|it| it.has(Trait::Mlir));
        let mut ops = ir.descendants(function);
        ops.retain(|&op| {
            ir.dialect_name(op) == "tf"
                && ir.next(op).is_some()
                && ir.captures(ir.regions(op)).is_empty()
                && (is_unknown(op) || targets.iter().any(|it| it == ir.name(op)))
                && !ir.parent(op).is_some_and(|parent| ir.is(parent, tfl::CustomTf::NAME))
        });
        ops.into_iter().for_each(|op| wrap(ir, op));
        Ok(())
    },
);

fn wrap(ir: &mut Ir, op: Op) {
    let (region, block) = ir.new_body(&ir.operand_types(op));
    let state = OpState::of(tfl::CustomTf::NAME, ir.operands(op)).results(&ir.result_types(op));
    let state = state.attrs(ir.attrs(op).clone()).region(region);
    let wrapper = Builder::before(ir, op).build(state);
    let (results, args) = (ir.results(op).to_vec(), ir.args(block).to_vec());
    for (&inner, outer) in results.iter().zip(ir.results(wrapper).to_vec()) {
        ir.replace_uses(inner, outer);
    }
    ir.place(op, Position::End(block));
    ir.set_operands(op, &args);
    Builder::after(ir, op).build(OpState::of(tfl::Yield::NAME, &results).results(&[]));
}
