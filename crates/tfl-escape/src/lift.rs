//! `tfl-lift-tflite-flex-ops`.

use tfmill_ir::{Builder, Ir, Op, Query, Result, View, bail, ensure};
use tfmill_rewrite::{Pass, replace_op};
use tfmill_tf::data_type::is_resource;
use tfmill_tf_files::Message;
use tfmill_tf_files::proto::NodeDef;
use tfmill_tfl::{self as tfl, ConstBytes};
use tfmill_tflite_files::flex::Reader;

use super::FLEX;

pub static LIFT_FLEX_OPS: Pass = Pass::on_functions(
    "tfl-lift-tflite-flex-ops",
    "Turns Select TF ops back into the TensorFlow ops that they carry",
    |ir, function, run| {
        for op in ir.find_all(function, tfl::Custom::NAME) {
            if ir.str_attr(op, "custom_code").is_some_and(|code| code.starts_with(FLEX))
                && let Err(fault) = lift(ir, op)
            {
                run.report(ir.warning(op, format!("{}, so it stays as it is", fault.message)));
            }
        }
        Ok(())
    },
);

fn lift(ir: &mut Ir, op: Op) -> Result {
    let options = ir.get::<ConstBytes>(op, "custom_option").unwrap_or_default().0;
    let node = Reader::root(&options).and_then(|pair| pair.item(1)?.string());
    let Some(node) = node.and_then(|node| NodeDef::decode(node).ok()) else {
        bail!("is a Select TF op whose options hold no NodeDef");
    };
    let state = tfmill_tf_io::lone_op(ir, &node);
    let mut state = state.map_err(|why| format!("cannot stand for {}: {why}", node.op))?;
    let (own, found) = (state.results.take().unwrap_or_default(), ir.result_types(op));
    ensure!(own.len() == found.len(), "has {} results, but its node {}", found.len(), own.len());
    state.operands = ir.operands(op).to_vec();
    // Older files store handles as integers.
    let types = own.into_iter().zip(found).map(|(own, found)| match is_resource(own) {
        true if !is_resource(found) => found.with_element(own.element()),
        _ => found,
    });
    let lifted = Builder::before(ir, op).build(state.results(&types.collect::<Vec<_>>()));
    let results = ir.results(lifted).to_vec();
    for (&result, inferred) in
        results.iter().zip(Query::new(ir, lifted).infer().unwrap_or_default())
    {
        ir.set_type(result, ir.ty(result).refine(inferred).unwrap_or(ir.ty(result)));
    }
    replace_op(ir, op, &results);
    Ok(())
}
