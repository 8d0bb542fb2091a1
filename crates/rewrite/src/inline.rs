//! The inliner. It works from callers down, so each op is moved or copied once.

use crate::{Greedy, Pass, choices, erase_dead_symbols, options};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use tfmill_ir::{Builder, Ir, Loc, Mapping, Op, OpState, Result, Type, Value, ensure, require};

#[derive(Clone, Copy)]
pub enum Afterwards {
    Nothing,
    Canonicalize,
}

choices!(Afterwards { "" => Nothing, "canonicalize" => Canonicalize });

options! {
    pub struct InlineOptions {
        /// What to run afterwards: canonicalize or nothing
        afterwards as "default-pipeline": Afterwards = Afterwards::Canonicalize,
        /// Also inline functions that are marked to stay apart, or that hold stateful ops
        force: bool = false,
    }
}

pub static INLINE: Pass<InlineOptions> = Pass::on_module(
    "inline",
    "Inlines calls and removes the functions left unused",
    |ir, module, run| {
        let force = run.options.force;
        inline_calls(ir, module, &|ir, call, callee, is_last_use| {
            let inlining = ir.def(call).interface::<Inlining>().filter(|_| !force);
            inlining.is_none_or(|inlining| (inlining.allows)(ir, call, callee, is_last_use))
        })?;
        match run.options.afterwards {
            Afterwards::Nothing => Ok(()),
            Afterwards::Canonicalize => Greedy::canonical(&[]).run(ir, module),
        }
    },
);

/// Calls that nest can double a program at each level.
const MOST_OPS: usize = 8_000_000;

/// The interface by which a call op limits or completes its inlining.
pub struct Inlining {
    /// Given the call, the callee, and whether the body would be moved rather than copied.
    pub allows: fn(&Ir, Op, Op, bool) -> bool,
    /// Runs for each op that takes the place of the call, given the call first.
    pub adopt: fn(&mut Ir, Op, Op),
}

/// Inlines the calls that `allows` accepts (see [`Inlining::allows`]), other than recursive ones.
pub fn inline_calls(ir: &mut Ir, module: Op, allows: &dyn Fn(&Ir, Op, Op, bool) -> bool) -> Result {
    erase_dead_symbols(ir, module);
    let mut mentions: FxHashMap<Op, usize> = FxHashMap::default();
    count_mentions(ir, module, &mut mentions);
    let (order, recursive) = callers_first(ir, module);
    for function in order.into_iter().chain(recursive.iter().copied()) {
        let is_unused =
            !ir.is_public(function) && mentions.get(&function).is_none_or(|&count| count == 0);
        if ir.is_erased(function) || is_unused {
            continue;
        }
        let mut pending = ir.descendants(function);
        pending.reverse();
        while let Some(call) = pending.pop() {
            let Some(callee) = ir.callee(call).filter(|callee| !recursive.contains(callee)) else {
                continue;
            };
            let is_last_use = !ir.is_public(callee) && mentions.get(&callee) == Some(&1);
            if !allows(ir, call, callee, is_last_use) {
                continue;
            }
            let Some(inlined) = inline_call(ir, call, callee, is_last_use) else { continue };
            ensure!(
                ir.op_capacity() < MOST_OPS,
                "would have more than {MOST_OPS} ops once inlined"
            );
            mentions.entry(callee).and_modify(|count| *count -= 1);
            for op in inlined.into_iter().rev() {
                if !is_last_use {
                    count_mentions(ir, op, &mut mentions);
                }
                pending.extend(ir.descendants(op).into_iter().rev().chain([op]));
            }
        }
    }
    erase_dead_symbols(ir, module);
    Ok(())
}

fn count_mentions(ir: &Ir, root: Op, mentions: &mut FxHashMap<Op, usize>) {
    for (user, name) in ir.symbol_uses(root) {
        ir.lookup(user, name)
            .into_iter()
            .for_each(|symbol| *mentions.entry(symbol).or_default() += 1);
    }
}

/// The functions with callers before their callees, and apart from them those on a cycle of calls
/// or leading to one.
fn callers_first(ir: &Ir, module: Op) -> (Vec<Op>, Vec<Op>) {
    let functions = ir.functions(module);
    let mut callers: FxHashMap<Op, Vec<Op>> = FxHashMap::default();
    let mut open_calls: FxHashMap<Op, usize> = FxHashMap::default();
    for &function in &functions {
        for callee in ir.descendants(function).into_iter().filter_map(|op| ir.callee(op)) {
            callers.entry(callee).or_default().push(function);
            *open_calls.entry(function).or_default() += 1;
        }
    }
    let mut order: Vec<Op> =
        functions.iter().copied().filter(|op| !open_calls.contains_key(op)).collect();
    let mut next = 0;
    while let Some(&callee) = order.get(next) {
        for caller in callers.remove(&callee).unwrap_or_default() {
            let count = open_calls.entry(caller).or_default();
            *count -= 1;
            order.extend((*count == 0).then_some(caller));
        }
        next += 1;
    }
    order.reverse();
    (
        order,
        functions
            .into_iter()
            .filter(|op| open_calls.get(op).is_some_and(|&count| count > 0))
            .collect(),
    )
}

/// Replaces `call` by the body of `callee`, which is erased if `consume` is set. Returns the ops
/// of that body, or `None` if it has several blocks or does not fit the call.
pub fn inline_call(ir: &mut Ir, call: Op, callee: Op, consume: bool) -> Option<Vec<Op>> {
    let region = *ir.regions(callee).first()?;
    let (inputs, outputs) = ir.signature(callee);
    let (operands, expected) = (ir.operands(call).to_vec(), ir.result_types(call));
    require!(
        ir.blocks(region).len() == 1
            && inputs.len() == operands.len()
            && outputs.len() == expected.len()
    );
    let returned = ir.returned(callee).to_vec();
    let pairs = operands.iter().zip(inputs).chain(returned.iter().zip(&expected));
    require!(
        pairs
            .into_iter()
            .all(|(&value, &ty)| ir.ty(value) == ty || cast(ir, call, value, ty).is_some())
    );

    let args = convert(ir, call, &operands, inputs);
    let region = if consume { region } else { ir.clone_region(region, &mut Mapping::default()) };
    let body = ir.entry(region)?;
    let mut inlined: Vec<Op> = ir.ops(body).collect();
    inlined.pop();
    let results = ir.inline_block(body, &args, call);
    for &op in &inlined {
        ir.set_loc(op, Loc::CallSite(Arc::new((ir.loc(op).clone(), ir.loc(call).clone()))));
        ir.def(call)
            .interface::<Inlining>()
            .into_iter()
            .for_each(|inlining| (inlining.adopt)(ir, call, op));
    }
    let results = convert(ir, call, &results, &expected);
    ir.replace(call, &results);
    if consume {
        ir.erase(callee);
    }
    Some(inlined)
}

fn cast(ir: &Ir, call: Op, value: Value, ty: Type) -> Option<OpState> {
    (ir.def(call).dialect.cast)(ir, value, ty).filter(|_| ir.ty(value) != ty)
}

fn convert(ir: &mut Ir, call: Op, values: &[Value], types: &[Type]) -> Vec<Value> {
    let convert_one = |(&value, &ty)| {
        cast(ir, call, value, ty).map_or(value, |cast| Builder::before(ir, call).emit(cast))
    };
    values.iter().zip(types).map(convert_one).collect()
}
