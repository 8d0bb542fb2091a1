//! `tfl-trim-funcs-tf`.

use tfmill_ir::{Ir, Op, Result, bail, ensure};
use tfmill_rewrite::{Pass, Run, options};

options! {
    pub struct TrimFunctionsOptions {
        /// The functions to keep; none keeps all
        trim_funcs_allowlist: Vec<String> = Vec::new(),
    }
}

pub static TRIM_FUNCTIONS: Pass<TrimFunctionsOptions> = Pass::on_module(
    "tfl-trim-funcs-tf",
    "Keeps only the listed functions and what they need, and calls the first one main",
    trim,
);

fn trim(ir: &mut Ir, module: Op, run: &mut Run<TrimFunctionsOptions>) -> Result {
    let mut listed = Vec::new();
    for name in &run.options.trim_funcs_allowlist {
        let Some(function) = ir.lookup(module, name) else { bail!("has no function '{name}'") };
        listed.push(function);
    }
    let Some(&first) = listed.first() else { return Ok(()) };
    let kept = ir.reachable_symbols(&listed);
    let functions = ir.functions(module).into_iter();
    functions.filter(|function| !kept.contains(function)).for_each(|function| ir.erase(function));
    match ir.lookup(module, "main") {
        Some(main) => ensure!(listed.contains(&main), "needs a 'main' that is not listed"),
        None => ir.rename_symbol(first, "main"),
    }
    Ok(())
}
