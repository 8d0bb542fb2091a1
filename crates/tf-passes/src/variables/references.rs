//! TensorFlow 1 reference variables become resource variables.

use tfmill_ir::{Builder, Ir, Name, Op, OpState, Position, Result, Type, Use, Value, bail};
use tfmill_rewrite::Pass;
use tfmill_tf::data_type::{deref, handle, is_ref};
use tfmill_tf::{executor, signature};

pub static REFERENCES_TO_RESOURCES: Pass = Pass::on_functions(
    "tf-references-to-resources",
    "Turns reference variables, and the ops that assign to them, into resource ones",
    |ir, function, _| {
        let variables = variables(ir, function);
        let writes = |&op: &Op| WRITERS.iter().any(|pair| ir.is(op, pair.0));
        let copies = if !variables.is_empty() && ir.descendants(function).iter().any(writes) {
            Copies::Alias
        } else {
            Copies::Read
        };
        for variable in variables {
            let name = ir.str_attr(variable, "shared_name").filter(|name| !name.is_empty());
            let name = name.or(ir.loc(variable).node_name()).unwrap_or_default().to_string();
            convert(ir, variable, &name, copies)?;
        }
        Ok(())
    },
);

pub(super) static READONLY_REFERENCES_TO_RESOURCES: Pass = Pass::on_functions(
    "tf-readonly-references-to-resources",
    "As tf-references-to-resources, for variables that only identities read",
    |ir, function, _| {
        for variable in variables(ir, function) {
            if ir.is_unused(variable) {
                ir.erase(variable);
            } else {
                let name =
                    colocated_name(ir, variable).map_err(|error| error.or_at(ir, variable))?;
                convert(ir, variable, &name, Copies::Read)?;
            }
        }
        Ok(())
    },
);

/// Ops that write through a reference and return it, and their counterparts, which return nothing.
const WRITERS: [(Name, Name); 11] = [
    ("tf.Assign", "tf.AssignVariableOp"),
    ("tf.AssignAdd", "tf.AssignAddVariableOp"),
    ("tf.AssignSub", "tf.AssignSubVariableOp"),
    ("tf.ScatterAdd", "tf.ResourceScatterAdd"),
    ("tf.ScatterDiv", "tf.ResourceScatterDiv"),
    ("tf.ScatterMax", "tf.ResourceScatterMax"),
    ("tf.ScatterMin", "tf.ResourceScatterMin"),
    ("tf.ScatterMul", "tf.ResourceScatterMul"),
    ("tf.ScatterNdUpdate", "tf.ResourceScatterNdUpdate"),
    ("tf.ScatterSub", "tf.ResourceScatterSub"),
    ("tf.ScatterUpdate", "tf.ResourceScatterUpdate"),
];

/// What a `tf.Identity` of a reference does.
#[derive(Clone, Copy, PartialEq)]
enum Copies {
    Read,
    /// In TensorFlow it shares the variable's memory, so its readers see later updates.
    Alias,
}

fn variables(ir: &Ir, function: Op) -> Vec<Op> {
    let is_variable = |&op: &Op| {
        matches!(ir.name(op), "tf.VariableV2" | "tf.Variable") && ir.results(op).len() == 1
    };
    ir.descendants(function).into_iter().filter(is_variable).collect()
}

/// The name that a variable shares, or else that it or its first reader is colocated with.
fn colocated_name(ir: &Ir, variable: Op) -> Result<String> {
    let readers: Vec<Op> = ir.users(ir.results(variable)[0]).collect();
    if let Some(&other) = readers.iter().find(|&&op| !ir.is(op, "tf.Identity")) {
        bail!("is used by {}, which may write it", ir.name(other));
    }
    if let Some(name) = ir.str_attr(variable, "shared_name").filter(|name| !name.is_empty()) {
        return Ok(name.into());
    }
    let classes =
        [variable].iter().chain(&readers).find_map(|&op| ir.get::<Vec<String>>(op, "_class"));
    let classes = classes.ok_or("has no name in 'shared_name' or '_class'")?;
    match classes.iter().filter_map(|class| class.strip_prefix("loc:@")).collect::<Vec<_>>()[..] {
        [name] => Ok(name.into()),
        _ => bail!("needs exactly one \"loc:@\" name in '_class'"),
    }
}

fn convert(ir: &mut Ir, variable: Op, name: &str, copies: Copies) -> Result {
    let reference = ir.results(variable)[0];
    let content = deref(ir.ty(reference));
    ir.rename(variable, "tf.VarHandleOp");
    ir.edit_attrs(variable, |attrs| {
        *attrs =
            attrs.filtered(|name| matches!(name, "container" | "device")).with("shared_name", name);
    });
    ir.set_type(reference, handle(content));
    let mut pending = ir.uses(reference).to_vec();
    while let Some(used) = pending.pop() {
        for value in rewrite_use(ir, used, content, copies, &mut pending)? {
            if ir.ty(value) != handle(content) {
                ir.set_type(value, handle(content));
                pending.extend(ir.uses(value));
            }
        }
    }
    Ok(())
}

/// Adapts one op to getting a handle. Returns the references that it passes on.
fn rewrite_use(
    ir: &mut Ir,
    used: Use,
    content: Type,
    copies: Copies,
    pending: &mut Vec<Use>,
) -> Result<Vec<Value>> {
    let (op, index) = (used.op, used.index());
    let variable = ir.operands(op)[index];
    let references = |values: &[Value]| {
        let passes_on = |&value: &Value| is_ref(ir.ty(value)) || ir.ty(value) == handle(content);
        values.iter().copied().filter(passes_on).collect::<Vec<_>>()
    };
    let passed = match ir.name(op) {
        "tf_executor.yield" => {
            ir.parent(op).map(|island| ir.results(island)[index]).into_iter().collect()
        }
        "tf_executor.NextIteration.Sink" => {
            references(ir.defining_op(ir.operands(op)[0]).map_or(&[], |source| ir.results(source)))
        }
        "tf_executor.Switch" if index > 0 => Vec::new(),
        _ if ir.dialect_name(op) == "tf_executor" => references(ir.results(op)),
        "tf.Identity" if copies == Copies::Alias => ir.results(op).to_vec(),
        "tf.RefIdentity" => {
            ir.rename(op, "tf.Identity");
            ir.results(op).to_vec()
        }
        "tf.IsVariableInitialized" => {
            ir.rename(op, "tf.VarIsInitializedOp");
            return Ok(Vec::new());
        }
        name if index == 0 && takes_reference(name) => {
            let Some(&(_, counterpart)) = WRITERS.iter().find(|pair| pair.0 == name) else {
                return Err(ir.error(
                    op,
                    "updates a TensorFlow 1 variable, and has no counterpart for resources",
                ));
            };
            for result in ir.results(op).to_vec() {
                pending.extend(ir.uses(result));
                ir.replace_uses(result, variable);
            }
            ir.retain_results(op, |_| false);
            ir.rename(op, counterpart);
            ir.edit_attrs(op, |attrs| *attrs = attrs.filtered(|name| name == "device"));
            return Ok(Vec::new());
        }
        _ => Vec::new(),
    };
    if passed.is_empty() {
        read_for(ir, used, content);
    }
    Ok(passed)
}

fn takes_reference(name: &str) -> bool {
    let signature = name.strip_prefix("tf.").and_then(signature::lookup);
    signature.and_then(|signature| signature.inputs.first()).is_some_and(|input| input.is_ref)
}

/// Gives a use the variable's value as it is at that point.
fn read_for(ir: &mut Ir, used: Use, content: Type) {
    let read = OpState::of("tf.ReadVariableOp", &ir.operands(used.op)[used.index()..][..1])
        .result(content);
    let mut read = Builder::before(ir, used.op).build(read);
    if ir.parent(used.op).is_some_and(|parent| ir.is(parent, "tf_executor.graph")) {
        let controls = executor::split_controls(ir, ir.operands(used.op)).1.to_vec();
        read = executor::wrap(ir, read, &controls);
        ir.place(read, Position::Before(used.op));
    }
    ir.set_operand(used.op, used.index(), ir.results(read)[0]);
    // A variable that is an output is returned by value.
    if let Some(graph) = ir.parent(used.op).filter(|_| ir.is(used.op, "tf_executor.fetch")) {
        ir.set_type(ir.results(graph)[used.index()], content);
    }
    if matches!(ir.name(used.op), "tf_executor.fetch" | "func.return") {
        ir.enclosing_function(used.op).into_iter().for_each(|function| ir.sync_signature(function));
    }
}
