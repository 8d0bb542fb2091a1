//! Making functions take and give the values of variables, in place of their handles.

use super::forward::{Timeline, assign_after, content_type, is_plain_access, read_before};
use super::lift::Lifter;
use crate::analysis::variable_name;
use crate::calls::{CallSite, Flow};
use crate::support::{is_resource, resources, substitute};
use rustc_hash::FxHashSet;
use tfmill_ir::{Block, Ir, Result, Value, bail, ensure};

impl Lifter {
    pub(super) fn call_site(&mut self, ir: &mut Ir, mut site: CallSite) -> Result {
        let inputs = site.inputs(ir).to_vec();
        expect_distinct(ir, &inputs)?;
        let bodies = self.specializer.claim(ir, &mut site, self.depth)?;
        for &body in &bodies {
            for (arg, &input) in ir.args(body).to_vec().into_iter().zip(&inputs) {
                ensure!(
                    is_resource(ir, arg) == is_resource(ir, input),
                    "passes a handle as a tensor"
                );
            }
        }
        self.depth += 1;
        bodies.iter().try_for_each(|&body| self.block(ir, body))?;
        self.depth -= 1;
        let producers = &bodies[bodies.len() - site.producers().len()..];
        bypass_handle_results(ir, &site, producers)?;

        let mut keep_inputs = vec![true; inputs.len()];
        let mut keep_results: Vec<bool> =
            ir.results(site.op).iter().map(|&r| !is_resource(ir, r)).collect();
        let mut assignments = Vec::new();
        for (index, &handle) in inputs.iter().enumerate() {
            if is_resource(ir, handle) {
                let passed = pass_by_value(ir, &site, &bodies, index)?;
                keep_inputs[index] = passed.is_some();
                assignments.extend(passed.flatten().map(|result| [handle, result]));
            }
        }
        if site.flow == Flow::Loop {
            keep_results.clone_from(&keep_inputs);
        }
        let keep_result = |index: usize| keep_results.get(index) != Some(&false);
        site.producers()
            .iter()
            .for_each(|&function| ir.retain_function_results(function, keep_result));
        site.functions.iter().for_each(|&f| ir.retain_function_args(f, |index| keep_inputs[index]));
        let first = site.first_input();
        ir.retain_operands(site.op, |index| index < first || keep_inputs[index - first]);
        ir.retain_results(site.op, keep_result);
        assign_after(ir, site.op, &assignments);
        Ok(())
    }
}

fn expect_distinct(ir: &Ir, inputs: &[Value]) -> Result {
    let mut seen = FxHashSet::default();
    for handle in resources(ir, inputs) {
        let name = ir.defined_by(handle, "tf.VarHandleOp").and_then(|op| variable_name(ir, op));
        ensure!(seen.insert(name.ok_or(handle)), "passes one variable twice");
    }
    Ok(())
}

/// Points the users of each result that is a handle at the input that it must be a copy of.
fn bypass_handle_results(ir: &mut Ir, site: &CallSite, producers: &[Block]) -> Result {
    for result in resources(ir, ir.results(site.op)) {
        let index = ir.position(result);
        let source =
            |&body: &Block| ir.args(body).iter().position(|&arg| arg == ir.yielded(body)[index]);
        let mut sources: Vec<Option<usize>> = producers.iter().map(source).collect();
        sources.extend((site.flow == Flow::Loop).then_some(Some(index)));
        sources.dedup();
        match sources[..] {
            [Some(position)] => substitute(ir, result, site.inputs(ir)[position], "tf.Cast"),
            _ if site.flow == Flow::Call => {
                return Err(ir.error(site.functions[0], "returns a handle that it was not given"));
            }
            _ => bail!("must always give the same one of its inputs as result {index}"),
        }
    }
    Ok(())
}

/// Turns the handle at `index` of the inputs into a value. Gives `None` if no function accesses it,
/// and else the result that holds its new value, if it gets one. A variable that is more than
/// read and assigned stays a handle.
fn pass_by_value(
    ir: &mut Ir,
    site: &CallSite,
    bodies: &[Block],
    index: usize,
) -> Result<Option<Option<Value>>> {
    let (handle, is_loop) = (site.inputs(ir)[index], site.flow == Flow::Loop);
    let mut timelines = Vec::new();
    for &body in bodies {
        let arg = ir.args(body)[index];
        let is_liftable = |user| {
            ir.block(user) == Some(body)
                && (is_plain_access(ir, user, arg) || ir.next(user).is_none())
        };
        if !ir.users(arg).all(is_liftable) {
            return Ok(Some(None));
        }
        timelines.push(Timeline::of(ir, arg, body));
    }
    let is_accessed = !timelines.iter().all(Timeline::is_empty);
    let Some(ty) = content_type(ir, handle, &timelines).filter(|_| is_accessed) else {
        return Ok(None);
    };
    let is_written = timelines.iter().any(|timeline| timeline.writes(ir));
    ensure!(!(is_loop && timelines[0].writes(ir)), "assigns to a variable in its condition");

    let initial = read_before(ir, site.op, handle, ty);
    ir.set_operand(site.op, site.first_input() + index, initial);
    let mut last_type = ty;
    for (position, (&body, timeline)) in bodies.iter().zip(timelines).enumerate() {
        let arg = ir.args(body)[index];
        ir.set_type(arg, ty);
        let Some((last, exit)) = timeline.forward(ir, Some(arg)).zip(ir.last(body)) else {
            continue;
        };
        match site.flow {
            Flow::Loop if position == 1 => ir.set_operand(exit, index, last),
            Flow::Call | Flow::Branch if is_written => ir.add_operand(exit, last),
            _ => {}
        }
        last_type = if site.flow == Flow::Call { ir.ty(last) } else { ty };
    }
    if is_loop {
        let result = ir.results(site.op)[index];
        ir.set_type(result, ty);
        return Ok(Some(is_written.then_some(result)));
    }
    Ok(Some(is_written.then(|| ir.add_result(site.op, last_type))))
}
