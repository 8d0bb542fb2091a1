//! Checking that a module is all StableHLO, and giving it the form in which XLA takes it.

use crate::open_sizes::is_open;
use tfmill_ir::{Attrs, Diagnostic, Ir, Op, Result, Type, Value, bail};
use tfmill_rewrite::{Pass, Run, erase_dead_symbols, options};

pub static CHECK_EXPORT: Pass = Pass::on_module(
    "stablehlo-check-export",
    "Fails unless XLA can compile the module, and says what is in the way",
    check,
);

options! {
    pub struct VerifyLegalizationOptions {
        /// Refuse CHLO ops too
        legalize_chlo: bool = true,
    }
}

pub static VERIFY_LEGALIZATION: Pass<VerifyLegalizationOptions> = Pass::on_functions(
    "tfxla-verify-legalization",
    "Fails if an op is left that is not MHLO, or has open sizes",
    |ir, function, run| {
        let keeps_chlo = !run.options.legalize_chlo;
        for op in ir.descendants(function) {
            let fault = match ir.dialect_name(op) {
                "mhlo" | "stablehlo" if opens_size(ir, op) => "has an open size",
                "mhlo" | "stablehlo" | "func" | "arith" | "tensor" | "shape" => continue,
                "chlo" if keeps_chlo => continue,
                _ => "has not been legalized",
            };
            run.report(ir.error(op, fault));
        }
        Ok(())
    },
);

pub fn has_open_size(ir: &Ir, op: Op) -> bool {
    ir.result_types(op).into_iter().any(is_open)
}

/// Whether an op has an open size that it does not owe to the op before it.
fn opens_size(ir: &Ir, op: Op) -> bool {
    let is_inherited = |&it: &Value| is_open(ir.ty(it)) && ir.defining_op(it).is_some();
    has_open_size(ir, op) && !ir.operands(op).iter().any(is_inherited)
}

/// What StableHLO has no type for.
pub fn foreign(ty: Type) -> Option<&'static str> {
    match ty.dialect_name()?.strip_prefix("tf_type.")? {
        "string" => Some("strings"),
        "resource" => Some("mutable state or lookup tables"),
        "variant" => Some("tensor lists of unknown size"),
        _ => Some("TensorFlow's own types"),
    }
}

fn obstacle(ir: &Ir, op: Op) -> Option<Diagnostic> {
    let types = [ir.operand_types(op), ir.result_types(op)].concat();
    if let Some(what) = types.into_iter().find_map(foreign) {
        return Some(ir.error(
            op,
            format!("works on {what}, which StableHLO lacks: convert to .tflite instead"),
        ));
    }
    if crate::random::RULES.iter().any(|rule| rule.applies_to(ir.name(op))) {
        return Some(ir.error(
            op,
            "draws random numbers from a state, which StableHLO lacks: use a stateless op, or pass them in",
        ));
    }
    if has_open_size(ir, op) {
        return Some(ir.error(
            op,
            "has a result whose size depends on the data, and XLA needs every size known",
        ));
    }
    let is_known =
        matches!(ir.dialect_name(op), "stablehlo" | "func") || crate::control::is_structure(ir, op);
    (!is_known).then(|| ir.error(op, "has no lowering to StableHLO"))
}

fn entry_points(ir: &Ir) -> Vec<Op> {
    ir.functions(ir.module()).into_iter().filter(|&function| ir.is_public(function)).collect()
}

fn check(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    erase_dead_symbols(ir, module);
    for function in entry_points(ir) {
        for (index, &ty) in ir.signature(function).0.iter().enumerate() {
            let path = ir.arg_attrs(function, index).get("tf_saved_model.index_path");
            let name = path.and_then(|path| path.as_array()?.first()?.as_str());
            let name = name.map_or(index.to_string(), |name| format!("'{name}'"));
            if let Some(what) = foreign(ty) {
                bail!(
                    "has {what} as its input {name}, which StableHLO lacks: convert to .tflite instead"
                );
            }
            if is_open(ty) {
                bail!(
                    "has the input {name} of type {ty}, and XLA needs every size known: pin them with --input-shape"
                );
            }
        }
    }
    let ops = ir.descendants(module);
    let unsteady = || {
        ops.iter().find(|&&op| crate::control::is_structure(ir, op)).map(|&op| {
            ir.error(
                op,
                "has values whose sizes differ between its regions, and XLA needs every size known",
            )
        })
    };
    if let Some(fault) = ops.iter().find_map(|&op| obstacle(ir, op)).or_else(unsteady) {
        return Err(fault);
    }
    match entry_points(ir).len() {
        1 => Ok(()),
        count => bail!(
            "has {count} signatures, and StableHLO has one main function: choose with --signature"
        ),
    }
}

/// Calls the one entry point `main`, and drops the attributes that only TensorFlow reads.
pub fn make_main(ir: &mut Ir) {
    let module = ir.module();
    ir.edit_attrs(module, |attrs| *attrs = Attrs::new());
    for function in ir.functions(module) {
        let kept = ["sym_name", "sym_visibility", "function_type"];
        ir.edit_attrs(function, |attrs| *attrs = attrs.filtered(|name| kept.contains(&name)));
    }
    if let Some(&entry) = entry_points(ir).first().filter(|&&it| ir.symbol_name(it) != Some("main"))
    {
        if let Some(namesake) = ir.lookup(module, "main") {
            let free = ir.unique_symbol_name(module, "main");
            ir.rename_symbol(namesake, free);
        }
        ir.rename_symbol(entry, "main");
    }
}
