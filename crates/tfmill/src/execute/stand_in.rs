//! Running a TensorFlow op that the interpreter has no kernel for, by converting it alone.

use crate::{Module, Pipeline, RunOptions, convert, job, registry};
use tfmill_interp::Interpreter;
use tfmill_ir::{Builder, Ir, Op, OpState, Tensor, Type};

pub(crate) fn run(ir: &Ir, op: Op, operands: &[Tensor]) -> Option<Vec<Tensor>> {
    tfmill_ir::require!(ir.dialect_name(op) == "tf" && ir.regions(op).is_empty());
    // Many rules need to know sizes, axes and thresholds.
    let is_known = |index: usize| {
        operands[index].rank() <= 1 || ir.constant_attr(ir.operands(op)[index]).is_some()
    };
    let given = (0..operands.len()).filter(|&index| !is_known(index));
    let inputs: Vec<_> = given.map(|index| operands[index].clone()).collect();

    let mut alone = Ir::new(registry::DIALECTS);
    let types: Vec<_> = inputs.iter().map(Type::of).collect();
    let (module, results) = (alone.module(), ir.result_types(op));
    let function = alone.new_function("main", &types, &results, ir.loc(op).clone());
    alone.add_symbol(module, function);
    let mut arguments = alone.function_args(function).to_vec().into_iter();
    let body = alone.body(function)?;
    let b = &mut Builder::at_end(&mut alone, body);
    let operand = |index: usize| match is_known(index) {
        true => Some(b.constant_in("tf", operands[index].clone())),
        false => arguments.next(),
    };
    let values: Vec<_> = (0..operands.len()).map(operand).collect::<Option<_>>()?;
    let copy =
        b.build(OpState::of(ir.name(op), &values).attrs(ir.attrs(op).clone()).results(&results));
    let outputs = b.results(copy).to_vec();
    b.build(OpState::of("func.return", &outputs));

    let mut module = Module::verified(alone).ok()?;
    module.run(&Pipeline(convert::pipelines::for_lone_op()), &RunOptions::default()).ok()?;
    Interpreter::new(&module.ir, job::is_cancelled).run(function, &inputs, &mut |_, _| {}).ok()
}
