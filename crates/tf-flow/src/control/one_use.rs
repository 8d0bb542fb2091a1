//! Giving each mention of a function a copy of its own.

use crate::calls::{CallOrder, copy_function};
use crate::specialize::MOST_OPS;
use rustc_hash::FxHashSet;
use std::cell::RefCell;
use tfmill_ir::{Ir, Name, Op, Result, Traits, ensure, intern};
use tfmill_rewrite::Pass;

pub static GUARANTEE_ALL_FUNCS_ONE_USE: Pass = Pass::on_module(
    "tf-guarantee-all-funcs-one-use",
    "Copies functions until each is mentioned once, so that it can be specialized",
    |ir, module, _| guarantee_one_use(ir, module),
);

fn guarantee_one_use(ir: &mut Ir, module: Op) -> Result {
    ensure!(!CallOrder::of(ir, module).is_recursive, "has recursive calls, which never unfold");
    let mut taken = FxHashSet::default();
    let mut copies = 0;
    let mut pending: Vec<Op> = ir.functions(module);
    pending.reverse();
    while let Some(function) = pending.pop() {
        for user in ir.descendants(function) {
            let mut names = Vec::new();
            for (_, attr) in ir.attrs(user).iter() {
                attr.for_each_symbol(&mut |name| names.push(name));
            }
            let mut renamed: Vec<Name> = Vec::new();
            for &name in &names {
                let callee = ir.lookup(user, name).filter(|&op| ir.has(op, Traits::FUNCTION));
                let shared = callee.filter(|&op| ir.body(op).is_some() && !taken.insert(op));
                renamed.push(shared.map_or(name, |callee| {
                    let copy = copy_function(ir, callee, &format!("{name}_{copies}"));
                    copies += 1;
                    taken.insert(copy);
                    pending.push(copy);
                    intern(ir.symbol_name(copy).unwrap_or(name))
                }));
            }
            if renamed != names {
                let renamed = RefCell::new(renamed.into_iter());
                let next = |name| renamed.borrow_mut().next().unwrap_or(name);
                ir.edit_attrs(user, |attrs| *attrs = attrs.map_symbols(&next));
            }
            ensure!(ir.op_capacity() < MOST_OPS, "would grow to more than {MOST_OPS} ops");
        }
    }
    Ok(())
}
