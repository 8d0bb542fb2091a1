//! Variables that the model writes become LiteRT's own.

use tfmill_ir::{Attr, Attrs, Builder, Ir, Op, OpState, Result, Type, View};
use tfmill_rewrite::{Greedy, Pass};
use tfmill_tf::data_type::is_resource;
use tfmill_tfl::{self as tfl, check_runtime};

use super::resources::Resource;
use tfmill_tfl_escape::explain;

/// The module attribute that holds the verdict of [`ANALYZE_VARIABLES`].
const VERDICT: &str = "tfl._legalize_tfl_variables";

pub static ANALYZE_VARIABLES: Pass = Pass::on_module(
    "tfl-analyze-variables-pass",
    "Notes whether all that takes a variable can do with a builtin one",
    |ir, module, _| {
        let is_fine = ir.descendants(module).into_iter().all(|op| !needs_tf_variable(ir, op));
        ir.set_attr(module, VERDICT, is_fine);
        Ok(())
    },
);

pub static LEGALIZE_VARIABLES: Pass = Pass::on_module(
    "tfl-legalize-variables-tf",
    "Turns the variables that are only read and assigned into builtin ones",
    legalize,
);

const BUILTINS: [(&str, &str); 3] = [
    ("tf.VarHandleOp", tfl::VarHandle::NAME),
    ("tf.ReadVariableOp", tfl::ReadVariable::NAME),
    ("tf.AssignVariableOp", tfl::AssignVariable::NAME),
];

fn builtin(ir: &Ir, op: Op) -> Option<&'static str> {
    BUILTINS.iter().find(|pair| ir.is(op, pair.0)).map(|pair| pair.1)
}

fn needs_tf_variable(ir: &Ir, op: Op) -> bool {
    let name = ir.name(op);
    // These take resources of other kinds, or only hand them on.
    let is_exempt = name.ends_with("Dataset")
        || ["Table", "TensorArray"].iter().any(|kind| name.contains(kind))
        || matches!(name, "tf.Identity" | "tf.WhileRegion" | "tf.Yield");
    let could_be_variable = |&value: &_| {
        let is_variable =
            |source| ir.is(source, "tf.VarHandleOp") || !ir.regions(source).is_empty();
        is_resource(ir.ty(value)) && ir.defining_op(value).is_none_or(is_variable)
    };
    ir.dialect_name(op) == "tf"
        && builtin(ir, op).is_none()
        && !is_exempt
        && ir.operands(op).iter().any(could_be_variable)
}

fn legalize(ir: &mut Ir, module: Op, run: &mut tfmill_rewrite::Run) -> Result {
    if ir.get(module, VERDICT) == Some(false) {
        return Ok(());
    }
    let variables = Resource::all(ir, module, "tf.VarHandleOp");
    for variable in &variables {
        let ops: Vec<Op> = variable.openers.iter().copied().chain(variable.users()).collect();
        match obstacle(ir, variable) {
            Some(why) => {
                let known: Vec<Op> =
                    ops.into_iter().filter(|&op| builtin(ir, op).is_some()).collect();
                known.into_iter().for_each(|op| explain(ir, op, &why));
            }
            None => {
                variable.shape_handles(ir, &[]);
                ops.into_iter().for_each(|op| make_builtin(ir, op));
                allow_resizing(ir, variable);
                run.count("variables", 1);
            }
        }
    }
    if variables.is_empty() { Ok(()) } else { Greedy::new(&[]).run(ir, module) }
}

/// Builtin and TensorFlow variables are separate worlds, so one op keeps all of them back.
fn obstacle(ir: &mut Ir, variable: &Resource) -> Option<String> {
    if !variable.is_traced {
        return Some("the variable is mixed up with a handle from elsewhere".into());
    }
    variable.users().find_map(|op| {
        let name = ir.name(op);
        let Some(builtin) = builtin(ir, op) else {
            return Some(format!(
                "the variable is also used by {}",
                name.trim_start_matches("tf.")
            ));
        };
        ir.rename(op, builtin);
        let fault = check_runtime(ir, op).err();
        ir.rename(op, name);
        fault.map(|fault| fault.message)
    })
}

fn make_builtin(ir: &mut Ir, op: Op) {
    let Some(name) = builtin(ir, op) else { return };
    let mut attrs = Attrs::new();
    if ir.is(op, "tf.VarHandleOp") {
        let text = |attr| ir.attr(op, attr).cloned().unwrap_or_else(|| Attr::from(""));
        attrs = attrs.with("container", text("container")).with("shared_name", text("shared_name"));
    }
    ir.rename(op, name);
    ir.edit_attrs(op, |old| *old = attrs);
}

/// Lets a variable with open sizes change its shape. A read has the present shape only if the file
/// states none, and XNNPACK, which holds on to the first one, leaves integers alone.
fn allow_resizing(ir: &mut Ir, variable: &Resource) {
    let mut reads = variable.users().filter_map(|op| ir.result_type(op));
    if reads.all(Type::is_static) {
        return;
    }
    let stored = |ty: Type| if ty.element() == Type::F32 { Type::I32 } else { ty.element() };
    for op in variable.users() {
        if let Some(read) = ir.result(op) {
            let (ty, b) = (ir.ty(read), &mut Builder::after(ir, op));
            b.set_type(read, Type::unranked(stored(ty)));
            let bits = b.build(OpState::of(tfl::Bitcast::NAME, &[read]).result(ty));
            let value = b.results(bits)[0];
            b.replace_uses_if(read, value, |_, used| used.op != bits);
        } else if let Some([_, value]) = ir.inputs(op) {
            let ty = ir.ty(value).with_element(stored(ir.ty(value)));
            let bits = Builder::before(ir, op).emit_as(ty, tfl::Bitcast { input: value });
            ir.set_operand(op, 1, bits);
        }
    }
}
