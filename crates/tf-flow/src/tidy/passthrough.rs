//! Inlining the MLIR text that a `tf.MlirPassthroughOp` carries.

use crate::specialize::only_block;
use crate::support::cast_all;
use rustc_hash::FxHashMap;
use tfmill_ir::{Block, Builder, Ir, Loc, Op, OpState, Position, Result, Value, ensure};
use tfmill_rewrite::Pass;
use tfmill_text::ParseOptions;
use tfmill_tf::data_type::are_compatible;

pub static MATERIALIZE_PASSTHROUGH_OPS: Pass = Pass::on_functions(
    "tf-materialize-passthrough-op",
    "Replaces each MlirPassthroughOp by the body of the main function in its text",
    |ir, function, _| {
        let ops = ir.find_all(function, "tf.MlirPassthroughOp");
        ops.into_iter().try_for_each(|op| materialize(ir, op).map_err(|error| error.or_at(ir, op)))
    },
);

fn materialize(ir: &mut Ir, op: Op) -> Result {
    let text = ir.str_attr(op, "mlir_module").unwrap_or_default();
    let options = ParseOptions { file: "mlir_module", lines_before: 0, allow_unregistered: true };
    let parsed = tfmill_text::parse(text.as_bytes(), ir.dialects(), options);
    let source = parsed.and_then(|source| match tfmill_ir::verify(&source, source.module()) {
        faults if faults.is_empty() => Ok(source),
        faults => Err(faults),
    });
    let source = source.map_err(|faults| format!("holds a faulty module: {}", faults[0]))?;
    let main =
        source.lookup(source.module(), "main").filter(|&main| source.symbol_uses(main).is_empty());
    let body = main.and_then(|main| only_block(&source, main));
    let body = body.ok_or("needs a main function of one block that names no other symbol")?;
    for (own, theirs) in
        [(ir.operands(op), source.args(body)), (ir.results(op), source.yielded(body))]
    {
        let fit = own.iter().zip(theirs).all(|(&a, &b)| are_compatible(ir.ty(a), source.ty(b)));
        ensure!(
            fit && own.len() == theirs.len(),
            "does not have the signature of its main function"
        );
    }

    let mut copier =
        Copier { source: &source, values: FxHashMap::default(), loc: ir.loc(op).clone() };
    let copy = copier.block(ir, body)?;
    let (inputs, taken, given) =
        (ir.operands(op).to_vec(), ir.types(ir.args(copy)), ir.result_types(op));
    let args = cast_all(&mut Builder::before(ir, op), &inputs, &taken);
    let results = ir.inline_block(copy, &args, op);
    let results = cast_all(&mut Builder::before(ir, op), &results, &given);
    ir.replace(op, &results);
    Ok(())
}

/// Copies from one module into another.
struct Copier<'a> {
    source: &'a Ir,
    values: FxHashMap<Value, Value>,
    loc: Loc,
}

impl Copier<'_> {
    fn block(&mut self, ir: &mut Ir, block: Block) -> Result<Block> {
        let source = self.source;
        let copy = ir.new_block(&source.types(source.args(block)));
        self.values.extend(source.args(block).iter().zip(ir.args(copy)));
        for op in source.ops(block) {
            let operands = source.operands(op).iter().map(|value| self.values.get(value).copied());
            let operands =
                operands.collect::<Option<Vec<_>>>().filter(|_| source.successors(op).is_empty());
            let operands = operands.ok_or("holds branches or cycles, which cannot be inlined")?;
            let mut state = OpState::of(source.name(op), &operands).attrs(source.attrs(op).clone());
            for &region in source.regions(op) {
                let new_region = ir.new_region();
                for &inner in source.blocks(region) {
                    let inner = self.block(ir, inner)?;
                    ir.insert_block(new_region, usize::MAX, inner);
                }
                state.regions.push(new_region);
            }
            let new_op = ir.create(state.results(&source.result_types(op)), self.loc.clone());
            ir.place(new_op, Position::End(copy));
            self.values.extend(source.results(op).iter().zip(ir.results(new_op)));
        }
        Ok(copy)
    }
}
