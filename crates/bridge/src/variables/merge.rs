//! Letting a TPU program read and update its variables in place.

use super::{assignment, variable_read};
use crate::rewrite::annotate::clusters;
use crate::rewrite::{EXECUTE, EXECUTE_AND_UPDATE, launches_of};
use crate::schedule::between;
use crate::wrappers::{self, PARALLEL, REPLICATE, bodies, enclosing, skip_identities, unwrapped};
use crate::{marks, replicate};
use tfmill_ir::{Builder, Ir, Op, OpState, Value, require};
use tfmill_rewrite::Pass;
use tfmill_tf_flow::analysis::ModuleAccesses;

pub(crate) static MERGE_WITH_EXECUTE: Pass = Pass::on_module(
    "tf-tpu-merge-variables-with-execute",
    "Moves the reads and writes of a TPU's own variables into the op that runs its program",
    |ir, module, _| {
        let accesses = ModuleAccesses::of(ir, module);
        for (launch, execute) in launches_of(ir, module, EXECUTE) {
            let anchor = ir.parent(launch).filter(|&op| ir.is(op, PARALLEL)).unwrap_or(launch);
            Site { launch, execute, anchor, accesses: &accesses }.merge(ir);
        }
        Ok(())
    },
);

pub(crate) static READ_FOR_WRITE: Pass = Pass::on_module(
    "tf-tpu-resource-read-for-write",
    "Makes a cluster read the variables that it only writes, so that it can update them in place",
    |ir, module, _| {
        for (cluster, function) in clusters(ir, module) {
            let target =
                |&result: &Value| Some((ir.operand(assignment(ir, result)?, 0)?, ir.ty(result)));
            let written: Vec<_> = ir.results(cluster).iter().filter_map(target).collect();
            for &(handle, ty) in &written {
                let is_once = written.iter().filter(|other| other.0 == handle).count() == 1;
                let is_read =
                    ir.operands(cluster).iter().any(|&input| is_value_of(ir, input, handle));
                if let (true, false, Some(body)) =
                    (is_once && precedes(ir, handle, cluster), is_read, ir.body(function))
                {
                    let old = Builder::before(ir, cluster)
                        .emit_as(ty, OpState::of("tf.ReadVariableOp", &[handle]));
                    ir.add_operand(cluster, old);
                    ir.add_arg(body, ty);
                    ir.sync_signature(function);
                }
            }
        }
        Ok(())
    },
);

/// Whether `value` is there by the time `op` runs.
pub(super) fn precedes(ir: &Ir, value: Value, op: Op) -> bool {
    let sibling = ir.defining_block(value).and_then(|block| ir.ancestor_in(block, op));
    sibling
        .is_some_and(|sibling| ir.defining_op(value).is_none_or(|def| ir.is_before(def, sibling)))
}

/// Whether `input` was read from `handle`, at least for the first replica.
fn is_value_of(ir: &Ir, input: Value, handle: Value) -> bool {
    let input = skip_identities(ir, unwrapped(ir, input));
    let first = replicate::inputs(ir, input).and_then(|inputs| inputs.first().copied());
    variable_read(ir, first.unwrap_or(input)) == Some(handle)
}

struct Site<'a> {
    launch: Op,
    execute: Op,
    /// The launch, or the parallel execution around it.
    anchor: Op,
    accesses: &'a ModuleAccesses,
}

impl Site<'_> {
    /// Whether `access` may move to the program past `others`.
    fn is_clear(&self, ir: &Ir, access: Op, others: Vec<Op>) -> bool {
        let aliases =
            ir.enclosing_function(access).and_then(|function| self.accesses.aliases(function));
        aliases.is_some_and(|aliases| {
            let own = self.accesses.of_op(ir, aliases, access);
            others
                .into_iter()
                .all(|other| !own.conflicts_with(&self.accesses.of_op(ir, aliases, other)))
        })
    }

    /// The read that gives `input`, and its variable, if the program can do the reading.
    fn read(&self, ir: &Ir, input: Value) -> Option<(Op, Value)> {
        let (read, handle) = (ir.defining_op(input)?, variable_read(ir, input)?);
        let is_local = match enclosing(ir, self.launch, REPLICATE) {
            Some(replicate) => wrappers::is_within(ir, handle, replicate),
            None => marks::device(ir, self.launch)
                .is_some_and(|tpu| marks::device_of(ir, handle) == Some(tpu)),
        };
        let reads = ir
            .operands(self.execute)
            .iter()
            .filter(|&&other| variable_read(ir, other) == Some(handle));
        require!(is_local && reads.count() == 1 && ir.block(read) == ir.block(self.anchor));
        self.is_clear(ir, read, between(ir, read, self.anchor)).then_some((read, handle))
    }

    /// The one assignment of a result to `handle`, if the program can do the writing.
    fn write(&self, ir: &Ir, handle: Value) -> Option<(Op, Value)> {
        let mut writes = ir.results(self.anchor).iter().filter_map(|&result| {
            let assign = assignment(ir, result).filter(|&op| ir.operand(op, 0) == Some(handle))?;
            Some((assign, unwrapped(ir, result)))
        });
        let (assign, value) = writes.next()?;
        require!(
            writes.next().is_none()
                && ir.defining_op(value) == Some(self.execute)
                && ir.has_one_use(value)
        );
        require!(ir.block(assign) == ir.block(self.anchor));
        self.is_clear(ir, assign, between(ir, self.anchor, assign)).then_some((assign, value))
    }

    fn merge(&self, ir: &mut Ir) {
        let inputs = ir.operands(self.execute).iter().enumerate();
        let reads: Vec<_> =
            inputs.filter_map(|(index, &input)| Some((index, self.read(ir, input)?))).collect();
        if reads.is_empty() {
            return;
        }
        let writes: Vec<_> = reads.iter().map(|&(_, (_, handle))| self.write(ir, handle)).collect();
        let updates =
            writes.iter().map(|write| write.map_or(-1, |(_, value)| ir.position(value) as i64));
        ir.set_attr(self.execute, "device_var_updates_indices", updates.collect::<Vec<_>>());
        ir.set_attr(
            self.execute,
            "device_var_reads_indices",
            reads.iter().map(|read| read.0).collect::<Vec<_>>(),
        );
        ir.rename(self.execute, EXECUTE_AND_UPDATE);
        ir.edit_attrs(self.execute, |attrs| {
            *attrs = attrs.filtered(|name| !matches!(name, "Targs" | "Tresults"))
        });
        for (index, (read, handle)) in reads {
            ir.set_operand(self.execute, index, handle);
            if ir.is_unused(read) {
                ir.erase(read);
            }
        }
        let (assigns, stored): (Vec<Op>, Vec<Value>) = writes.into_iter().flatten().unzip();
        assigns.into_iter().for_each(|assign| ir.erase(assign));
        self.drop_results(ir, &stored);
    }

    fn drop_results(&self, ir: &mut Ir, dropped: &[Value]) {
        let layers = wrappers::unique([self.anchor, self.launch]);
        layers.iter().for_each(|&wrapper| wrappers::open(ir, wrapper));
        for body in layers.iter().flat_map(|&wrapper| bodies(ir, wrapper)).collect::<Vec<_>>() {
            let kept: Vec<Value> =
                ir.yielded(body).iter().copied().filter(|value| !dropped.contains(value)).collect();
            wrappers::set_returned(ir, body, &kept);
        }
        let results = ir.results(self.execute).to_vec();
        ir.retain_results(self.execute, |index| !dropped.contains(&results[index]));
        layers.iter().rev().for_each(|&wrapper| wrappers::close(ir, wrapper));
    }
}
