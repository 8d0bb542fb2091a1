//! Opening resources by name where they are used, so that their handles need not travel.

use crate::analysis::variable_name;
use crate::calls::{CallSite, Flow, symbol_users};
use crate::support::{resources, returns};
use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Builder, Ir, Mapping, Name, Op, OpState, Origin, Traits, Value, require};
use tfmill_rewrite::Pass;

pub static LOCALIZE_VAR_HANDLES: Pass = Pass::on_module(
    "tf-localize-var-handles",
    "Repeats the op that opens a variable or an iterator before each op that accesses it",
    |ir, module, _| {
        let users = symbol_users(ir, module);
        let accesses =
            ir.descendants(module).into_iter().filter(|&op| ACCESSES.contains(&ir.name(op)));
        let handles = accesses
            .flat_map(|op| resources(ir, ir.operands(op)).into_iter().map(move |h| (op, h)));
        let found: Vec<_> =
            handles.filter_map(|(op, h)| Some((op, h, only_opener(ir, &users, h)?))).collect();
        found.into_iter().for_each(|(op, handle, opener)| reopen(ir, op, handle, opener));
        Ok(())
    },
);

pub static NAME_ANONYMOUS_ITERATORS: Pass = Pass::on_module(
    "tf-name-anonymous-iterators",
    "Turns each anonymous iterator into an Iterator with a name of its own",
    |ir, module, _| {
        let ops = ir.descendants(module);
        let taken: FxHashSet<String> =
            ops.iter().filter_map(|&op| ir.get(op, "shared_name")).collect();
        let mut names = (1..).map(|n| format!("_iterator{n}")).filter(|name| !taken.contains(name));
        for op in ops {
            let has_deleter = ir.results(op).iter().skip(1).any(|&deleter| ir.is_used(deleter));
            if ir.name(op).starts_with("tf.AnonymousIterator") && !has_deleter {
                ir.retain_results(op, |index| index == 0);
                ir.rename(op, "tf.Iterator");
                ir.set_attr(op, "container", "");
                ir.set_attr(op, "shared_name", names.next().unwrap_or_default());
            }
        }
        Ok(())
    },
);

const ACCESSES: &[Name] =
    &["tf.AssignVariableOp", "tf.IteratorGetNext", "tf.MakeIterator", "tf.ReadVariableOp"];

/// The one op or global tensor that `handle` always comes from.
fn only_opener(ir: &Ir, users: &FxHashMap<Op, Vec<Op>>, handle: Value) -> Option<Op> {
    let mut opener = None;
    let mut seen = FxHashSet::from_iter([handle]);
    let mut pending = vec![handle];
    while let Some(value) = pending.pop() {
        match opener_of(ir, value) {
            Some(found) => require!(*opener.get_or_insert(found) == found),
            None => {
                pending.extend(sources(ir, users, value)?.into_iter().filter(|&v| seen.insert(v)))
            }
        }
    }
    opener.filter(|&opener| ir.defining_op(handle) != Some(opener))
}

fn opener_of(ir: &Ir, value: Value) -> Option<Op> {
    match ir.origin(value) {
        Origin::Result(op, _) => {
            let opens = matches!(ir.name(op), "tf.VarHandleOp" | "tf.Iterator");
            (opens && variable_name(ir, op).is_some()).then_some(op)
        }
        Origin::Argument(block, index) => {
            let function = ir.block_owner(block).filter(|&owner| ir.body(owner) == Some(block))?;
            let bound = ir.arg_attrs(function, index).get("tf_saved_model.bound_input")?;
            ir.lookup(function, bound.as_symbol()?)
        }
    }
}

/// All the values that flow straight into `value`, if they are known.
fn sources(ir: &Ir, users: &FxHashMap<Op, Vec<Op>>, value: Value) -> Option<Vec<Value>> {
    let index = ir.position(value);
    let op = ir.defining_op(value).or_else(|| ir.block_owner(ir.defining_block(value)?))?;
    let returned = |&function: &Op| -> Vec<Option<Value>> {
        let exits = returns(ir, function).into_iter().map(|exit| ir.operand(exit, index));
        exits.chain(ir.body(function).is_none().then_some(None)).collect()
    };
    // What enters the functions of a call site, or leaves a loop.
    let entering = |site: CallSite| {
        let again = site.producers().iter().filter(|_| site.flow == Flow::Loop).flat_map(returned);
        again.chain([site.inputs(ir).get(index).copied()]).collect::<Vec<_>>()
    };
    let yielded = |region: usize| ir.yielded(ir.region_body(op, region)?).get(index).copied();
    let sources = match (ir.name(op), CallSite::of(ir, op)) {
        ("tf.Identity" | "tf.IdentityN" | "tf.Cast", _) => vec![ir.operand(op, index)],
        ("tf.IfRegion" | "tf.CaseRegion", _) => (0..ir.regions(op).len()).map(yielded).collect(),
        ("tf.WhileRegion", _) => vec![ir.operand(op, index), yielded(1)],
        (_, Some(site)) if site.flow == Flow::Loop => entering(site),
        (_, Some(site)) => site.functions.iter().flat_map(returned).collect(),
        _ => {
            require!(
                ir.has(op, Traits::FUNCTION)
                    && !ir.is_public(op)
                    && ir.body(op) == ir.defining_block(value)
            );
            let sites: Option<Vec<_>> =
                users.get(&op)?.iter().map(|&user| CallSite::of(ir, user)).collect();
            sites?.into_iter().flat_map(entering).collect()
        }
    };
    sources.into_iter().collect()
}

fn reopen(ir: &mut Ir, user: Op, handle: Value, opener: Op) {
    let b = &mut Builder::before(ir, user);
    let local = match b.attr(opener, "sym_name").cloned().zip(b.get(opener, "type")) {
        Some((name, content)) => {
            let state =
                OpState::new("tf.VarHandleOp").attr("container", "").attr("shared_name", name);
            b.build(state.result(tfmill_tf::data_type::handle(content)))
        }
        None if b.results(opener).is_empty() => return,
        None => b.insert_copy(opener, &mut Mapping::default()),
    };
    ir.replace_uses_if(handle, ir.results(local)[0], |_, used| used.op == user);
}
