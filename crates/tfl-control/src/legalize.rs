//! From TensorFlow's branches and loops to `tfl.if` and `tfl.while`.

use tfmill_ir::{
    Attr, Builder, Effect, Ir, Op, OpState, Region, Tensor, Type, Value, View, require,
};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, inline_call, rules};
use tfmill_tf_flow::calls::{CallSite, symbol};
use tfmill_tfl as tfl;

use super::end_region;

pub static LEGALIZE_CONTROL_FLOW: Pass = Pass::on_module(
    "tfl-legalize-tf-while",
    "Turns While, WhileRegion, IfRegion and CaseRegion into tfl.while and tfl.if",
    |ir, module, _| {
        for op in ir.descendants(module) {
            let b = &mut Builder::before(ir, op);
            let results = match b.name(op) {
                "tf.While" => loop_of_calls(b, op),
                "tf.WhileRegion" => loop_of_regions(b, op),
                "tf.IfRegion" => branch(b, op),
                "tf.CaseRegion" => case(b, op),
                _ => None,
            };
            results.into_iter().for_each(|results| ir.replace(op, &results));
        }
        Ok(())
    },
);

pub static OPTIMIZE_FUNCTIONAL_OPS: Pass = Pass::on_module(
    "tfl-optimize-functional-ops",
    "Removes each tf.If that has no use and no effect, and inlines those that are decided",
    |ir, module, _| Greedy::new(&[FUNCTIONAL_RULES]).run(ir, module),
);

static FUNCTIONAL_RULES: &[Rule] = rules!["tf.If" => drop_idle_branch, "tf.If" => inline_branch];

fn drop_idle_branch(rw: &mut Rewriter, op: Op) -> Option<()> {
    let is_pure = |&function: &Op| {
        let mut ops = rw.children(function).filter(|&op| rw.next(op).is_some());
        rw.body(function).is_some() && ops.all(|op| rw.effect(op) < Effect::Write)
    };
    require!(rw.is_unused(op));
    require!(rw.flag(op, "is_stateless") || CallSite::of(rw, op)?.functions.iter().all(is_pure));
    rw.erase(op);
    Some(())
}

fn inline_branch(rw: &mut Rewriter, op: Op) -> Option<()> {
    let condition = rw.const_tensor(rw.operand(op, 0)?).filter(|tensor| tensor.rank() == 0)?;
    let taken = CallSite::of(rw, op)?.functions[usize::from(!condition.get(0).is_true())];
    require!(!rw.reachable_symbols(&[taken]).contains(&rw.enclosing_function(op)?));
    let call = OpState::of("tf.LegacyCall", &rw.operands(op)[1..]).results(&rw.result_types(op));
    let call = call.attr("f", symbol(rw, taken));
    let call = rw.build(call);
    let results = rw.results(call).to_vec();
    rw.replace(op, &results);
    let (operands, first_new) = (rw.operands(call).to_vec(), rw.op_capacity());
    inline_call(rw, call, taken, false);
    // TensorFlow's ops take an operand that is more exact than the function declared.
    for operand in operands {
        let is_widening = |&op: &Op| {
            let made =
                rw.result_type(op).filter(|_| op.index() >= first_new && rw.is(op, "tf.Cast"));
            made.is_some_and(|ty| ty.refine(rw.ty(operand)) == Some(rw.ty(operand)))
        };
        for cast in rw.users(operand).filter(is_widening).collect::<Vec<_>>() {
            let widened = rw.results(cast)[0];
            rw.replace_uses_if(widened, operand, |ir, used| ir.dialect_name(used.op) == "tf");
        }
    }
    Some(())
}

fn build_loop(b: &mut Builder, op: Op, [condition, body]: [Region; 2]) -> Vec<Value> {
    let state = OpState::of(tfl::While::NAME, b.operands(op)).results(&b.result_types(op));
    let state = state.attr("is_stateless", b.flag(op, "is_stateless"));
    let built = b.build(state.region(condition).region(body));
    b.results(built).to_vec()
}

fn loop_of_calls(b: &mut Builder, op: Op) -> Option<Vec<Value>> {
    let functions: [Op; 2] = CallSite::of(b, op)?.functions.try_into().ok()?;
    let regions = functions.map(|function| {
        let ((inputs, outputs), callee): (_, Attr) = (b.signature(function), symbol(b, function));
        b.set_public(function, false);
        let (region, block) = b.new_body(inputs);
        let call = OpState::of("func.call", b.args(block)).attr("callee", callee).results(outputs);
        let b = &mut b.inside(block);
        let call = b.build(call);
        let results = b.results(call).to_vec();
        end_region(b, &results);
        region
    });
    Some(build_loop(b, op, regions))
}

fn loop_of_regions(b: &mut Builder, op: Op) -> Option<Vec<Value>> {
    let condition = b.region_body(op, 0)?;
    let (&predicate, handed_on) = b.yielded(condition).split_first()?;
    require!(
        is_predicate(b, predicate) && (handed_on.is_empty() || handed_on == b.args(condition))
    );
    let (regions, end): ([Region; 2], _) = (b.regions(op).try_into().ok()?, b.last(condition)?);
    b.set_operands(end, &[predicate]);
    let regions = regions.map(|region| adopt(b, region));
    Some(build_loop(b, op, regions))
}

fn is_predicate(ir: &Ir, value: Value) -> bool {
    ir.element(value) == Type::BOOL
}

/// Takes the blocks of a TensorFlow op's region.
fn adopt(ir: &mut Ir, region: Region) -> Region {
    if let Some(end) = ir.entry(region).and_then(|block| ir.last(block)) {
        ir.rename(end, tfl::Yield::NAME);
        ir.edit_attrs(end, std::mem::take);
    }
    ir.take_region(region)
}

fn build_branch(b: &mut Builder, holds: Value, regions: [Region; 2], types: &[Type]) -> Vec<Value> {
    let state = OpState::of(tfl::If::NAME, &[holds]).results(types);
    let built = b.build(state.region(regions[0]).region(regions[1]));
    b.results(built).to_vec()
}

fn branch(b: &mut Builder, op: Op) -> Option<Vec<Value>> {
    let holds = b.operand(op, 0).filter(|&value| is_predicate(b, value))?;
    let regions: [Region; 2] = b.regions(op).try_into().ok()?;
    let (regions, types) = (regions.map(|region| adopt(b, region)), b.result_types(op));
    Some(build_branch(b, holds, regions, &types))
}

fn case(b: &mut Builder, op: Op) -> Option<Vec<Value>> {
    let index = b.operand(op, 0).filter(|&index| b.element(index) == Type::I32)?;
    let (regions, types) = (b.regions(op).to_vec(), b.result_types(op));
    require!(regions.len() > 1);
    let regions: Vec<Region> = regions.into_iter().map(|region| adopt(b, region)).collect();
    // An index out of range takes the last branch.
    let (is_negative, last) = (is_below(b, index, 0), int(b, regions.len() - 1));
    let index = b.emit_as(b.ty(index), tfl::SelectV2 { condition: is_negative, x: last, y: index });
    Some(bisect(b, index, 0, &regions, &types))
}

/// Picks among two or more `regions`, the first of which has the number `first`.
fn bisect(
    b: &mut Builder,
    index: Value,
    first: usize,
    regions: &[Region],
    types: &[Type],
) -> Vec<Value> {
    let (low, high) = regions.split_at(regions.len() / 2);
    let halves = [(first, low), (first + low.len(), high)].map(|(first, half)| {
        if let &[only] = half {
            return only;
        }
        let (region, block) = b.new_body(&[]);
        let b = &mut b.inside(block);
        let results = bisect(b, index, first, half, types);
        end_region(b, &results);
        region
    });
    let is_low = is_below(b, index, first + low.len());
    build_branch(b, is_low, halves, types)
}

fn int(b: &mut Builder, value: usize) -> Value {
    b.constant_in("tfl", Tensor::scalar(value as i32))
}

fn is_below(b: &mut Builder, index: Value, bound: usize) -> Value {
    let bound = int(b, bound);
    b.emit_as(b.ty(index).with_element(Type::BOOL), tfl::Less { lhs: index, rhs: bound })
}
