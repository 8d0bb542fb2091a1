//! From TensorFlow's control flow to that of the `cf` and `scf` dialects.

use crate::calls::{CallSite, call};
use crate::support::cast_all;
use tfmill_ir::{Attr, Block, Builder, Ir, Op, OpState, Position, Type, Value};
use tfmill_rewrite::{Pass, Rewriter, rules};

pub static FUNCTIONAL_TO_CFG: Pass = Pass::on_functions(
    "tf-functional-control-flow-to-cfg",
    "Turns the If and While ops at the top of each function into blocks and branches",
    |ir, function, _| {
        for op in ir.children(function).collect::<Vec<_>>() {
            match (ir.name(op), CallSite::of(ir, op)) {
                ("tf.If", Some(site)) => branch(ir, &site),
                ("tf.While", Some(site)) => repeat(ir, &site),
                _ => None,
            };
        }
        Ok(())
    },
);

pub static REGIONS_TO_SCF: Pass = Pass::rules(
    "convert-tf-control-flow-to-scf",
    "Turns IfRegion and WhileRegion into scf.if and scf.while",
    &[rules!["tf.IfRegion" => to_scf_if, "tf.WhileRegion" => to_scf_while]],
);

/// A new block after the one that holds `op`.
fn block_after(ir: &mut Ir, op: Op, args: &[Type]) -> Option<Block> {
    let home = ir.block(op)?;
    let region = ir.block_region(home)?;
    let (index, block) = (ir.blocks(region).iter().position(|&b| b == home)?, ir.new_block(args));
    ir.insert_block(region, index + 1, block);
    Some(block)
}

/// Moves what follows `op` into a new block, whose arguments stand for the results.
fn split_after(ir: &mut Ir, op: Op, args: &[Type]) -> Option<Block> {
    let tail = block_after(ir, op, args)?;
    while let Some(next) = ir.next(op) {
        ir.place(next, Position::End(tail));
    }
    let (args, results) = (ir.args(tail).to_vec(), ir.results(op).to_vec());
    let types = ir.types(&results);
    let values = cast_all(&mut Builder::at_start(ir, tail), &args, &types);
    results.into_iter().zip(values).for_each(|(old, new)| ir.replace_uses(old, new));
    Some(tail)
}

fn jump(b: &mut Builder, target: Block, values: &[Value]) {
    let values = cast_all(b, values, &b.types(b.args(target)));
    b.build(OpState { successors: vec![target], ..OpState::of("cf.br", &values) });
}

/// Both targets take `values`.
fn fork(b: &mut Builder, predicate: Value, targets: [Block; 2], values: &[Value]) {
    let truth = b.emit_as(Type::tensor(&[], Type::BOOL), OpState::of("tf.ToBool", &[predicate]));
    let truth = b.apply("tensor.extract", &[truth]);
    let values = cast_all(b, values, &b.types(b.args(targets[0])));
    let segments = Attr::dense_i32_array([1, values.len() as i32, values.len() as i32]);
    let state = OpState::of("cf.cond_br", &[&[truth], &values[..], &values[..]].concat());
    b.build(OpState { successors: targets.into(), ..state.attr("operandSegmentSizes", segments) });
}

fn branch(ir: &mut Ir, site: &CallSite) -> Option<()> {
    let (op, inputs) = (site.op, site.inputs(ir).to_vec());
    let tail = split_after(ir, op, &ir.result_types(op))?;
    let (otherwise, then) = (block_after(ir, op, &[])?, block_after(ir, op, &[])?);
    let b = &mut Builder::before(ir, op);
    for (block, &function) in [then, otherwise].into_iter().zip(&site.functions) {
        let results = call(&mut b.inside(block), function, &inputs);
        jump(&mut b.inside(block), tail, &results);
    }
    fork(b, b.operand(op, 0)?, [then, otherwise], &[]);
    ir.erase(op);
    Some(())
}

fn repeat(ir: &mut Ir, site: &CallSite) -> Option<()> {
    let (op, [cond, body]) = (site.op, site.functions[..].try_into().ok()?);
    let tail = split_after(ir, op, ir.signature(body).0)?;
    let step = block_after(ir, op, ir.signature(body).0)?;
    let test = block_after(ir, op, ir.signature(cond).0)?;
    let [inputs, tested, stepped] =
        [ir.operands(op), ir.args(test), ir.args(step)].map(<[_]>::to_vec);
    let b = &mut Builder::before(ir, op);
    jump(b, test, &inputs);
    let predicate = *call(&mut b.inside(test), cond, &tested).first()?;
    fork(&mut b.inside(test), predicate, [step, tail], &tested);
    let results = call(&mut b.inside(step), body, &stepped);
    jump(&mut b.inside(step), test, &results);
    ir.erase(op);
    Some(())
}

/// Ends `block` in the op `name`, with `first` and then `values` as these types.
fn terminate(
    ir: &mut Ir,
    block: Block,
    name: &str,
    first: Option<Value>,
    values: &[Value],
    types: &[Type],
) -> Option<()> {
    let terminator = ir.last(block)?;
    let b = &mut Builder::before(ir, terminator);
    let mut operands =
        Vec::from_iter(first.map(|predicate| b.apply("tensor.extract", &[predicate])));
    operands.extend(cast_all(b, values, types));
    ir.set_operands(terminator, &operands);
    ir.rename(terminator, name);
    Some(())
}

fn with_regions_of(rw: &mut Rewriter, op: Op, mut state: OpState) -> Vec<Value> {
    state.regions =
        rw.regions(op).to_vec().into_iter().map(|region| rw.take_region(region)).collect();
    let converted = rw.build(state);
    rw.results(converted).to_vec()
}

fn to_scf_if(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let (predicate, types) = (rw.operand(op, 0)?, rw.result_types(op));
    for block in [rw.region_body(op, 0)?, rw.region_body(op, 1)?] {
        let yielded = rw.yielded(block).to_vec();
        terminate(rw, block, "scf.yield", None, &yielded, &types)?;
    }
    let condition = rw.apply("tensor.extract", &[predicate]);
    Some(with_regions_of(rw, op, OpState::of("scf.if", &[condition]).results(&types)))
}

fn to_scf_while(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let (cond, body) = (rw.region_body(op, 0)?, rw.region_body(op, 1)?);
    let (predicate, results) = (*rw.yielded(cond).first()?, rw.result_types(op));
    let [inputs, tested, stepped] =
        [rw.operands(op), rw.args(cond), rw.yielded(body)].map(<[_]>::to_vec);
    let (cond_types, body_types) = (rw.types(&tested), rw.types(rw.args(body)));
    terminate(rw, cond, "scf.condition", Some(predicate), &tested, &body_types)?;
    terminate(rw, body, "scf.yield", None, &stepped, &cond_types)?;
    let state = OpState::of("scf.while", &cast_all(rw, &inputs, &cond_types)).results(&body_types);
    let values = with_regions_of(rw, op, state);
    Some(cast_all(rw, &values, &results))
}
