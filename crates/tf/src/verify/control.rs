//! The checks of ops that call functions or hold regions.

use super::{Subject, declared};
use crate::data_type::are_compatible;
use tfmill_ir::{Block, Ir, Op, Result, Traits, Type, bail, ensure};

/// A list of types, and what to call it.
type Row<'a> = (&'a str, &'a [Type]);

/// Each value could have its type in both rows.
pub(crate) fn agree((a_name, a): Row, (b_name, b): Row) -> Result {
    ensure!(a.len() == b.len(), "has {} {a_name} but {} {b_name}", a.len(), b.len());
    for (index, (&a, &b)) in a.iter().zip(b).enumerate() {
        ensure!(
            are_compatible(a, b),
            "has {a} among its {a_name} but {b} among its {b_name}, at {index}"
        );
    }
    Ok(())
}

/// The function that the attribute `attr` names.
pub(crate) fn function(ir: &Ir, op: Op, attr: &str) -> Result<Op> {
    let function = ir.resolve(op, attr).filter(|&symbol| ir.has(symbol, Traits::FUNCTION));
    function.ok_or_else(|| format!("needs '{attr}' to name a function of the module").into())
}

pub(super) fn functions(Subject { ir, op, .. }: Subject, attr: &str) -> Result<Vec<Op>> {
    let names = ir.attr(op, attr).and_then(|names| names.as_array()).unwrap_or_default();
    let find = |name: &tfmill_ir::Attr| {
        let symbol = name.as_symbol().and_then(|name| ir.lookup(op, name));
        let function = symbol.filter(|&symbol| ir.has(symbol, Traits::FUNCTION));
        function.ok_or_else(|| format!("names {name}, which is no function of the module").into())
    };
    names.iter().map(find).collect()
}

pub(super) fn call(Subject { ir, op, .. }: Subject) -> Result {
    let (given, taken) = (ir.operands(op).len(), ir.signature(function(ir, op, "f")?).0.len());
    ensure!(given == taken, "passes {given} arguments to a function that takes {taken}");
    Ok(())
}

pub(super) fn if_op(s: Subject) -> Result {
    branches(s, &[function(s.ir, s.op, "then_branch")?, function(s.ir, s.op, "else_branch")?])
}

pub(super) fn case_op(s: Subject) -> Result {
    branches(s, &functions(s, "branches")?)
}

fn branches(Subject { ir, op, .. }: Subject, functions: &[Op]) -> Result {
    let (inputs, results) = (ir.types(&ir.operands(op)[1..]), ir.result_types(op));
    for &function in functions {
        let (taken, given) = ir.signature(function);
        agree(("inputs", &inputs), ("branch arguments", taken))?;
        agree(("results", &results), ("branch results", given))?;
        let first = ir.signature(functions[0]).0;
        agree(("first branch's arguments", first), ("other branch's arguments", taken))?;
    }
    Ok(())
}

pub(super) fn while_op(Subject { ir, op, .. }: Subject) -> Result {
    let (cond_args, predicate) = ir.signature(function(ir, op, "cond")?);
    let (body_args, body_results) = ir.signature(function(ir, op, "body")?);
    ensure!(predicate.len() == 1, "needs a condition with one result, not {}", predicate.len());
    loop_types(ir, op, cond_args, body_args, body_results)
}

fn loop_types(ir: &Ir, op: Op, cond: &[Type], body: &[Type], yielded: &[Type]) -> Result {
    let (inputs, results) = (ir.operand_types(op), ir.result_types(op));
    let [inputs, results, cond, body, yielded]: [Row; 5] = [
        ("inputs", &inputs),
        ("results", &results),
        ("condition's arguments", cond),
        ("body's arguments", body),
        ("body's results", yielded),
    ];
    let always = [(inputs, cond), (inputs, body), (cond, body), (results, yielded)];
    // Under a shape invariant, an iteration may change the shapes.
    let if_shapes_stay = [(inputs, results), (yielded, cond), (yielded, body)];
    let checked = if ir.flag(op, "shape_invariant") { &[][..] } else { &if_shapes_stay };
    ensure!(inputs.1.len() == results.1.len(), "needs one result for each input");
    always.iter().chain(checked).try_for_each(|&(a, b)| agree(a, b))
}

pub(super) fn region_op(s: Subject) -> Result {
    let Subject { ir, op, .. } = s;
    declared::all_tensors(s)?;
    ensure!(!ir.regions(op).is_empty(), "needs a branch");
    ensure!(ir.regions(op).iter().all(|&r| ir.blocks(r).len() == 1), "needs regions of one block");
    let selector = match ir.name(op) {
        "tf.IfRegion" => Type::tensor(&[], Type::BOOL),
        "tf.CaseRegion" => Type::tensor(&[], Type::I32),
        _ => return Ok(()),
    };
    agree(("operands", &ir.operand_types(op)), ("expected operands", &[selector]))?;
    ensure!(blocks(ir, op).all(|block| ir.args(block).is_empty()), "has a branch with arguments");
    Ok(())
}

fn blocks(ir: &Ir, op: Op) -> impl Iterator<Item = Block> {
    ir.regions(op).iter().filter_map(|&region| ir.entry(region))
}

pub(super) fn yield_op(Subject { ir, op, .. }: Subject) -> Result {
    let parent = ir.parent(op).map(|parent| ir.name(parent)).unwrap_or_default();
    ensure!(parent.starts_with("tf.") && parent.ends_with("Region"), "cannot end a '{parent}'");
    Ok(())
}

pub(super) fn regions(ir: &Ir, op: Op) -> Result {
    let ends_in_yield = |block| ir.last(block).is_some_and(|last| ir.is(last, "tf.Yield"));
    ensure!(blocks(ir, op).all(ends_in_yield), "needs regions that end in 'tf.Yield'");
    match ir.name(op) {
        "tf.IfRegion" | "tf.CaseRegion" => blocks(ir, op).try_for_each(|block| {
            agree(
                ("results", &ir.result_types(op)),
                ("yielded values", &ir.types(ir.yielded(block))),
            )
        }),
        "tf.WhileRegion" => while_regions(ir, op),
        _ => Ok(()),
    }
}

fn while_regions(ir: &Ir, op: Op) -> Result {
    let [cond, body] = blocks(ir, op).collect::<Vec<_>>()[..] else { bail!("needs two regions") };
    let Some((&predicate, forwarded)) = ir.yielded(cond).split_first() else {
        bail!("needs a condition that yields a predicate");
    };
    let predicate = ir.ty(predicate);
    let is_predicate = are_compatible(predicate, Type::tensor(&[], Type::BOOL));
    ensure!(is_predicate, "needs a scalar Boolean from its condition, not {predicate}");
    ensure!(
        forwarded.is_empty() || forwarded == ir.args(cond),
        "needs its condition to yield, after the predicate, nothing or its own arguments"
    );
    let [cond, yielded, body] =
        [ir.args(cond), ir.yielded(body), ir.args(body)].map(|v| ir.types(v));
    loop_types(ir, op, &cond, &body, &yielded)
}
