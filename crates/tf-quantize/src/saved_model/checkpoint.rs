//! Variables that get their values from a checkpoint, in place of constants.
//!
//! The model is run once to write the checkpoint. Its constants can then go.

use super::{SAVE_FUNCTION, add_file_prefix, file_prefix, restorer};
use tfmill_ir::{
    Builder, DType, Ir, Loc, Mapping, Op, OpState, Scalar, Tensor, Type, Value, require,
};
use tfmill_rewrite::Pass;

pub static INSERT_SAVE: Pass = Pass::on_module(
    "quant-insert-save-op",
    "Adds a function that writes the initialized variables to a checkpoint",
    |ir, module, _| {
        insert_save(ir, module);
        Ok(())
    },
);

pub static INSERT_RESTORE: Pass = Pass::on_module(
    "quant-insert-restore-op",
    "Has the initializer read its variables from a checkpoint",
    |ir, module, _| {
        insert_restore(ir, module);
        Ok(())
    },
);

pub static REMOVE_CONSTANT_INITS: Pass = Pass::on_module(
    "quant-remove-var-init-by-const",
    "Removes the constants that the initializer assigns to variables",
    |ir, module, _| {
        let assignments = restorer(ir, module).map(|it| assignments(ir, it)).unwrap_or_default();
        for (op, handle) in assignments {
            let Some(constant) = ir.defined_by(ir.operands(op)[1], "tf.Const") else { continue };
            for op in [op, handle, constant] {
                if ir.is_unused(op) {
                    ir.erase(op);
                }
            }
        }
        Ok(())
    },
);

/// Each assignment in a function, and the op that gives its variable.
fn assignments(ir: &Ir, function: Op) -> Vec<(Op, Op)> {
    let with_handle = |op: Op| {
        let [variable, _] = ir.inputs(op).filter(|_| ir.is(op, "tf.AssignVariableOp"))?;
        Some((op, ir.defined_by(variable, "tf.VarHandleOp")?))
    };
    ir.children(function).filter_map(with_handle).collect()
}

struct Variable {
    handle: Op,
    name: String,
    content: Type,
}

/// Those that the initializer assigns, once each. `None` if there are none.
fn variables(ir: &Ir, initializer: Op) -> Option<Vec<Variable>> {
    let mut seen = rustc_hash::FxHashSet::default();
    let variable = |(op, handle): (Op, Op)| {
        let name = ir.get::<String>(handle, "shared_name").filter(|it| seen.insert(it.clone()))?;
        let declared = ir.result_type(handle)?.element().params().first().copied();
        Some(Variable { handle, name, content: declared.unwrap_or(ir.operand_types(op)[1]) })
    };
    let found: Vec<_> = assignments(ir, initializer).into_iter().filter_map(variable).collect();
    (!found.is_empty()).then_some(found)
}

/// The operands that say where the variables are: the file, their names, and that each is whole.
fn places(b: &mut Builder, prefix: Value, variables: &[Variable]) -> Option<Vec<Value>> {
    let strings = |text: fn(&Variable) -> &str| {
        let scalars: Vec<_> =
            variables.iter().map(|it| Scalar::String(text(it).to_string().into())).collect();
        Tensor::from_scalars(DType::String, &[scalars.len()], &scalars).ok()
    };
    let (names, slices) = (strings(|it| &it.name)?, strings(|_| "")?);
    Some(vec![prefix, b.constant_in("tf", names), b.constant_in("tf", slices)])
}

pub fn assign(handle: Value, value: Value) -> OpState {
    OpState::of("tf.AssignVariableOp", &[handle, value]).attr("validate_shape", false).results(&[])
}

fn insert_restore(ir: &mut Ir, module: Op) -> Option<()> {
    let initializer = restorer(ir, module).filter(|&it| file_prefix(ir, it).is_none())?;
    let (variables, end) = (variables(ir, initializer)?, ir.function_return(initializer)?);
    let prefix = add_file_prefix(ir, initializer)?;
    let b = &mut Builder::before(ir, end);
    let types: Vec<_> = variables.iter().map(|it| it.content).collect();
    let operands = places(b, prefix, &variables)?;
    let restore = b.build(OpState::of("tf.RestoreV2", &operands).results(&types));
    for (variable, value) in variables.into_iter().zip(b.results(restore).to_vec()) {
        // A loader finds a variable by the name of its node.
        b.set_loc(variable.handle, Loc::named(variable.name));
        b.build(assign(b.results(variable.handle)[0], value));
    }
    Some(())
}

fn insert_save(ir: &mut Ir, module: Op) -> Option<()> {
    require!(ir.lookup(module, SAVE_FUNCTION).is_none());
    let variables = variables(ir, restorer(ir, module)?)?;
    let string = Type::tensor(&[], Type::string());
    let function = ir.new_function(SAVE_FUNCTION, &[string], &[], Loc::named(SAVE_FUNCTION));
    ir.add_symbol(module, function);
    let (body, prefix) = (ir.body(function)?, ir.function_args(function)[0]);
    let b = &mut Builder::at_end(ir, body);
    let handles: Vec<_> =
        variables.iter().map(|it| b.insert_copy(it.handle, &mut Mapping::default())).collect();
    let read = |(handle, variable): (Op, &Variable)| {
        let state = OpState::of("tf.ReadVariableOp", b.results(handle));
        b.emit_as(variable.content, state)
    };
    let values: Vec<_> = handles.into_iter().zip(&variables).map(read).collect();
    let operands = [places(b, prefix, &variables)?, values].concat();
    b.build(OpState::of("tf.SaveV2", &operands).results(&[]));
    b.build(OpState::new("func.return").results(&[]));
    Some(())
}
