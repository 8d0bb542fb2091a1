//! Moving the regions of `tfl.while` and `tfl.if` into functions, which they then call.

use tfmill_ir::{Attr, Builder, Ir, Mapping, Op, OpState, Region, Value, View, require};
use tfmill_rewrite::Pass;
use tfmill_tf_flow::control::{outline_region, sink_constants};
use tfmill_tfl as tfl;

use super::end_region;

pub static OUTLINE_LOOPS: Pass = Pass::on_module(
    "tfl-while-loop-outline",
    "Moves the condition and the body of each tfl.while into functions",
    |ir, module, _| {
        outline_all(ir, module, tfl::While::NAME, outline_loop);
        Ok(())
    },
);

pub static OUTLINE_BRANCHES: Pass = Pass::on_module(
    "tfl-if-outline",
    "Moves the branches of each tfl.if into functions",
    |ir, module, _| {
        outline_all(ir, module, tfl::If::NAME, outline_branch);
        Ok(())
    },
);

fn outline_all(ir: &mut Ir, module: Op, kind: &str, outline: fn(&mut Ir, Op, &str) -> Option<()>) {
    let mut ops = ir.descendants_post_order(module);
    ops.retain(|&op| ir.is(op, kind));
    let mut unnamed = (0..).map(|n| if n == 0 { kind.into() } else { format!("{kind}{n}") });
    for op in ops {
        let name = ir.loc(op).node_name().map(String::from).or_else(|| unnamed.next());
        outline(ir, op, &name.unwrap_or_default());
    }
}

fn outline_loop(ir: &mut Ir, op: Op, name: &str) -> Option<()> {
    let regions: [Region; 2] = ir.regions(op).try_into().ok()?;
    require!(!regions.iter().all(|&it| only_calls(ir, it)) || !ir.captures(&regions).is_empty());
    sink_constants(ir, &regions);
    regions.into_iter().try_for_each(|region| sink_quantized_constants(ir, region))?;
    let captures = ir.captures(&regions);
    // A control node gives exactly the results that its op has.
    require!(
        captures.is_empty() || !ir.parent(op).is_some_and(|it| ir.is(it, tfl::ControlNode::NAME))
    );
    let body = ir.entry(regions[1])?;
    let b = &mut Builder::before(ir, ir.last(body)?);
    let (end, types) = (b.root(), b.types(b.args(body)));
    for (at, (value, ty)) in b.operands(end).to_vec().into_iter().zip(types).enumerate() {
        if b.ty(value) != ty {
            let cast = b.emit_as(ty, tfl::Cast { input: value });
            b.set_operand(end, at, cast);
        }
    }
    // What the regions capture goes round the loop.
    for &value in &captures {
        ir.add_operand(end, value);
        ir.add_operand(op, value);
        ir.add_result(op, ir.ty(value));
    }
    for (region, role) in regions.into_iter().zip(["cond", "body"]) {
        let function = outline_region(ir, region, &captures, &format!("{name}_{role}"))?;
        let block = ir.new_block(ir.signature(function).0);
        ir.insert_block(region, 0, block);
        let args = ir.args(block).to_vec();
        call(ir, region, function, &args)?;
    }
    Some(())
}

/// Kernels prepare their weights only if those are constants, and not values of the loop.
fn sink_quantized_constants(ir: &mut Ir, region: Region) -> Option<()> {
    for value in ir.captures(&[region]) {
        let Some(constant) = ir.defined_by(value, tfl::QConst::NAME) else { continue };
        let block = ir.entry(region)?;
        let copy = Builder::at_start(ir, block).insert_copy(constant, &mut Mapping::default());
        let copy = ir.result(copy)?;
        ir.replace_uses_if(value, copy, |ir, used| ir.ancestor_in(block, used.op).is_some());
    }
    Some(())
}

fn outline_branch(ir: &mut Ir, op: Op, name: &str) -> Option<()> {
    let regions: [Region; 2] = ir.regions(op).try_into().ok()?;
    require!(!regions.iter().all(|&region| only_calls(ir, region)));
    let captures = ir.captures(&regions);
    for (region, role) in regions.into_iter().zip(["then", "else"]) {
        let function = outline_region(ir, region, &captures, &format!("{name}_{role}"))?;
        let block = ir.new_block(&[]);
        ir.insert_block(region, 0, block);
        call(ir, region, function, &captures)?;
    }
    Some(())
}

fn only_calls(ir: &Ir, region: Region) -> bool {
    let ops: Vec<Op> = ir.entry(region).into_iter().flat_map(|block| ir.ops(block)).collect();
    matches!(ops[..], [call, _] if ir.is(call, "func.call"))
}

/// Adds `function` to the module, and fills the empty block of `region` with a call of it.
fn call(ir: &mut Ir, region: Region, function: Op, operands: &[Value]) -> Option<()> {
    let name = ir.add_symbol(ir.region_owner(region)?, function);
    let call = OpState::of("func.call", operands).results(ir.signature(function).1);
    let b = &mut Builder::at_end(ir, ir.entry(region)?);
    let call = b.build(call.attr("callee", Attr::Symbol(name)));
    let results = b.results(call).to_vec();
    end_region(b, &results);
    Some(())
}
