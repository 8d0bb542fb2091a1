//! Moving the reads of variables before a computation, and their assignments after it.
//!
//! Different handles are taken to be different variables, unless they open the same name.

use super::forward::{Timeline, assign_after, content_type, is_plain_access, read_before};
use crate::analysis::variable_name;
use crate::calls::CallSite;
use crate::specialize::Specializer;
use crate::support::{bypass, is_resource, resources, substitute};
use rustc_hash::FxHashMap;
use tfmill_ir::{Block, Builder, Ir, Op, Result, Tensor, Value, ensure};
use tfmill_rewrite::Pass;

pub static LIFT_RESOURCE_OPS: Pass = Pass::on_module(
    "tf-resource-op-lifting",
    "Moves variable reads and assignments out of device clusters and the control flow in them",
    |ir, module, _| {
        let mut lifter = Lifter::new(ir, module);
        let is_outermost =
            |&op: &Op| ir.ancestors(op).filter(|&op| ir.is(op, CLUSTER)).count() == 1;
        let clusters: Vec<Op> =
            ir.find_all(module, CLUSTER).into_iter().filter(is_outermost).collect();
        clusters.into_iter().try_for_each(|cluster| lifter.op(ir, cluster))
    },
);

pub static LIFT_RESOURCE_OPS_IN_MAIN: Pass = Pass::on_module(
    "tf-resource-op-lifting-for-main-function",
    "Moves variable reads and assignments out of the control flow and calls of main",
    |ir, module, _| {
        let body = ir.lookup(module, "main").and_then(|main| ir.body(main));
        body.map_or(Ok(()), |body| Lifter::new(ir, module).block(ir, body))
    },
);

const CLUSTER: &str = "tf_device.cluster";

pub(super) struct Lifter {
    pub specializer: Specializer,
    /// How many calls deep the current block is.
    pub depth: usize,
}

impl Lifter {
    pub(super) fn new(ir: &Ir, module: Op) -> Lifter {
        Lifter { specializer: Specializer::new(ir, module, "resource_lifted"), depth: 0 }
    }

    /// Leaves the variables of `block` accessed only by reads and assignments that stand in it.
    pub(super) fn block(&mut self, ir: &mut Ir, block: Block) -> Result {
        for op in ir.ops(block).collect::<Vec<_>>() {
            self.op(ir, op)?;
        }
        for op in ir.ops(block).collect::<Vec<_>>() {
            dissolve_local(ir, op);
        }
        Ok(())
    }

    fn op(&mut self, ir: &mut Ir, op: Op) -> Result {
        let takes_handles = !resources(ir, ir.operands(op)).is_empty();
        match ir.name(op) {
            "tf.Identity" | "tf.IdentityN" if !ir.attrs(op).contains("_XlaSharding") => {
                bypass(ir, op)
            }
            "tf.Cast" if takes_handles => bypass(ir, op),
            // A variable that can be lifted is read, so it has to be initialized.
            "tf.VarIsInitializedOp" => {
                let yes = Builder::before(ir, op).constant_in("tf", Tensor::scalar(true));
                ir.results(op)
                    .to_vec()
                    .into_iter()
                    .for_each(|old| substitute(ir, old, yes, "tf.Cast"));
                ir.erase(op);
            }
            "tf.IfRegion" | "tf.CaseRegion" | "tf.WhileRegion" | CLUSTER => {
                self.region_op(ir, op).map_err(|error| error.or_at(ir, op))?;
            }
            _ if takes_handles && let Some(site) = CallSite::of(ir, op) => {
                self.call_site(ir, site).map_err(|error| error.or_at(ir, op))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn region_op(&mut self, ir: &mut Ir, op: Op) -> Result {
        let blocks: Vec<Block> =
            ir.regions(op).iter().filter_map(|&region| ir.entry(region)).collect();
        let is_loop = ir.is(op, "tf.WhileRegion");
        let carried = if is_loop { ir.operands(op).to_vec() } else { Vec::new() };
        for (index, &handle) in carried.iter().enumerate() {
            for &block in blocks.iter().filter(|_| is_resource(ir, handle)).collect::<Vec<_>>() {
                ir.replace_uses(ir.args(block)[index], handle);
            }
        }
        unify_captured_variables(ir, op);
        blocks.iter().try_for_each(|&block| self.block(ir, block))?;
        drop_handle_results(ir, op, &blocks[usize::from(is_loop)..], &carried)?;

        let mut assignments = Vec::new();
        for handle in resources(ir, &ir.captures(ir.regions(op))) {
            let is_liftable =
                |user| is_plain_access(ir, user, handle) && ir.parent(user) == Some(op);
            if ir.users(handle).filter(|&user| ir.contains(op, user)).all(is_liftable) {
                let last = hoist(ir, op, &blocks, handle)?;
                assignments.extend(last.map(|value| [handle, value]));
            }
        }
        assign_after(ir, op, &assignments);
        Ok(())
    }
}

/// Makes the regions of `op` use one handle for each variable.
fn unify_captured_variables(ir: &mut Ir, op: Op) {
    let mut first = FxHashMap::default();
    for handle in ir.captures(ir.regions(op)) {
        let Some(name) =
            ir.defined_by(handle, "tf.VarHandleOp").and_then(|op| variable_name(ir, op))
        else {
            continue;
        };
        let same = *first.entry(name).or_insert(handle);
        ir.replace_uses_if(handle, same, |ir, used| ir.contains(op, used.op));
    }
}

/// Removes the results that are handles from outside, which all of `producers` must agree on.
fn drop_handle_results(ir: &mut Ir, op: Op, producers: &[Block], carried: &[Value]) -> Result {
    let mut keep = vec![true; ir.results(op).len()];
    for result in resources(ir, ir.results(op)) {
        let index = ir.position(result);
        let yielded = producers.iter().filter_map(|&block| ir.yielded(block).get(index));
        let sources: Vec<Value> = carried.get(index).into_iter().chain(yielded).copied().collect();
        let Some(&source) = sources.first() else { continue };
        ensure!(
            sources.iter().all(|&other| other == source),
            "must always give one handle as result {index}"
        );
        if ir.regions(op).iter().all(|&region| !ir.is_defined_in(source, region)) {
            substitute(ir, result, source, "tf.Cast");
            keep[index] = false;
        }
    }
    if !carried.is_empty() {
        return ir.retain_loop_values(op, &keep).ok_or("is malformed".into());
    }
    let keep = |index: usize| keep.get(index) != Some(&false);
    for terminator in producers.iter().filter_map(|&block| ir.last(block)).collect::<Vec<_>>() {
        ir.retain_operands(terminator, keep);
    }
    ir.retain_results(op, keep);
    Ok(())
}

/// Takes the accesses of `handle` out of `op`. Returns the new result to assign, if it is written.
fn hoist(ir: &mut Ir, op: Op, blocks: &[Block], handle: Value) -> Result<Option<Value>> {
    let timelines: Vec<Timeline> =
        blocks.iter().map(|&block| Timeline::of(ir, handle, block)).collect();
    let Some(mut ty) = content_type(ir, handle, &timelines) else { return Ok(None) };
    let is_written = timelines.iter().any(|timeline| timeline.writes(ir));
    let is_carried = is_written && ir.is(op, "tf.WhileRegion");
    ensure!(!(is_carried && timelines[0].writes(ir)), "assigns to a variable in its condition");
    let needs_initial = |timeline: &Timeline| timeline.reads_initial(ir) || !timeline.writes(ir);
    let initial = timelines.iter().any(needs_initial).then(|| read_before(ir, op, handle, ty));
    initial.filter(|_| is_carried).into_iter().for_each(|initial| ir.add_operand(op, initial));

    for (index, (&block, timeline)) in blocks.iter().zip(timelines).enumerate() {
        let start = if is_carried { Some(ir.add_arg(block, ty)) } else { initial };
        let Some((last, terminator)) = timeline.forward(ir, start).zip(ir.last(block)) else {
            continue;
        };
        let is_bare_predicate = is_carried && index == 0 && ir.operands(terminator).len() == 1;
        if is_written && !is_bare_predicate {
            ir.add_operand(terminator, last);
        }
        if blocks.len() == 1 {
            ty = ir.ty(last);
        }
    }
    Ok(is_written.then(|| ir.add_result(op, ty)))
}

/// Removes a variable that nothing outside its block can see.
fn dissolve_local(ir: &mut Ir, op: Op) -> Option<()> {
    let is_anonymous = ir.is(op, "tf.VarHandleOp") && variable_name(ir, op).is_none();
    let (handle, block) = (ir.result(op)?, ir.block(op)?);
    tfmill_ir::require!(is_anonymous || ir.is(op, "tf.MlirLocalVarOp"));
    let is_simple = |user| is_plain_access(ir, user, handle) || ir.is(user, "tf.DestroyResourceOp");
    let timeline = Timeline::of(ir, handle, block);
    let is_local = ir.users(handle).all(|user| is_simple(user) && ir.block(user) == Some(block));
    tfmill_ir::require!(is_local && !timeline.reads_initial(ir));
    timeline.forward(ir, None);
    ir.users(handle).chain([op]).collect::<Vec<_>>().into_iter().for_each(|op| ir.erase(op));
    Some(())
}
