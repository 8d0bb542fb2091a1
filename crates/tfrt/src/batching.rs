//! How a model batches its requests.

use rustc_hash::FxHashMap;
use tfmill_ir::{Attr, Ir, Mapping, Name, Op, Result, intern};
use tfmill_rewrite::{Pass, Run, options};
use tfmill_tf_flow::calls::{symbol, symbol_users};

options! {
    pub(crate) struct Overrides {
        /// The least number of threads
        least_threads as "tfrt-min-num-batch-threads": i64 = 1,
        /// The least length of the queue
        least_queue as "tfrt-min-max-enqueued-batches": i64 = 1,
        /// The number of threads
        threads as "tfrt-num-batch-threads": i64 = 0,
        /// The length of the queue
        queue as "tfrt-max-enqueued-batches": i64 = 0,
        /// The largest batch
        largest_batch as "tfrt-max-batch-size": i64 = 0,
        /// How long a batch waits to fill
        timeout as "tfrt-batch-timeout-micros": i64 = 0,
        /// The sizes that batches are padded to
        sizes as "tfrt-allowed-batch-sizes": Vec<i64> = Vec::new(),
        /// How a batch gets to an allowed size
        padding as "tfrt-batch-padding-policy": Option<String> = None,
        /// Serve all priorities from one queue, with this many threads
        priority_threads as "tfrt-batch-queue-global-prioritization-num-threads": i64 = 0,
    }
}

pub(crate) static RECONFIGURE: Pass<Overrides> = Pass::on_module(
    "tfrt-reconfig-batch-op",
    "Overrides the settings of each tf.BatchFunction; 0 or nothing keeps a setting",
    |ir, module, run| {
        for op in ir.find_all(module, "tf.BatchFunction") {
            reconfigure(ir, op, &run.options);
        }
        Ok(())
    },
);

pub(crate) static SHARE_FUNCTIONS: Pass = Pass::on_module(
    "tfrt-deduplicate-functions-invoked-by-batch-function",
    "Gives one function to the tf.BatchFunction ops that share a queue",
    share_functions,
);

/// A queue runs one function for all requests, whichever op they came by.
fn share_functions(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    let (mut queues, mut replaced) = (FxHashMap::default(), Vec::new());
    for op in ir.find_all(module, "tf.BatchFunction") {
        let is_shared = ir.str_attr(op, "shared_name").is_some_and(|name| !name.is_empty());
        let Some(own) = ir.resolve(op, "f").filter(|_| is_shared) else { continue };
        let queue = ["container", "shared_name"].map(|name| ir.attr(op, name).cloned());
        let first = *queues.entry(queue).or_insert(own);
        if first != own {
            if nameless_text(ir, first) != nameless_text(ir, own) {
                return Err(ir.error(op, "shares its queue with an op that has another function"));
            }
            ir.set_attr(op, "f", symbol(ir, first));
            replaced.push(own);
        }
    }
    let users = symbol_users(ir, module);
    for function in replaced {
        if !ir.is_erased(function) && !ir.is_public(function) && !users.contains_key(&function) {
            ir.erase(function);
        }
    }
    Ok(())
}

/// The text of `function` and of all that it calls, with numbers for their names.
fn nameless_text(ir: &mut Ir, function: Op) -> Vec<String> {
    let reached = ir.reachable_symbols(&[function]);
    let names: Vec<Name> =
        reached.iter().filter_map(|&op| ir.symbol_name(op)).map(intern).collect();
    let number =
        |name| names.iter().position(|&it| it == name).map_or(name, |it| intern(&it.to_string()));
    let text = |&original: &Op| {
        let copy = ir.clone_op(original, &mut Mapping::default());
        ir.edit_attrs(copy, |attrs| {
            *attrs = attrs.filtered(|name| name == "function_type").with("sym_name", "f")
        });
        for op in ir.descendants(copy) {
            ir.edit_attrs(op, |attrs| *attrs = attrs.map_symbols(&number));
        }
        let text = tfmill_text::print(ir, copy, tfmill_text::PrintOptions::default());
        ir.erase(copy);
        text
    };
    reached.iter().map(text).collect()
}

const LOW_PRIORITY: [Name; 4] = [
    "low_priority_allowed_batch_sizes",
    "low_priority_batch_timeout_micros",
    "low_priority_max_batch_size",
    "low_priority_max_enqueued_batches",
];

fn reconfigure(ir: &mut Ir, op: Op, overrides: &Overrides) {
    let mut set = |name: Name, least: i64, exact: i64| {
        let own = ir.get(op, name).unwrap_or(0).max(least);
        ir.set_attr(op, name, if exact > 0 { exact } else { own });
    };
    set("num_batch_threads", overrides.least_threads, overrides.threads);
    set("max_enqueued_batches", overrides.least_queue, overrides.queue);
    set("max_batch_size", 0, overrides.largest_batch);
    set("batch_timeout_micros", 0, overrides.timeout);
    if !overrides.sizes.is_empty() {
        ir.set_attr(op, "allowed_batch_sizes", overrides.sizes.clone());
    }
    if let Some(padding) = &overrides.padding {
        ir.set_attr(op, "batch_padding_policy", padding.as_str());
    }
    let threads = overrides.priority_threads;
    if threads > 0 {
        ir.set_attr(op, "num_batch_threads", threads);
        ir.set_attr(op, "mixed_priority_policy", "priority_merge");
        for name in LOW_PRIORITY {
            let is_set = |own: &Attr| {
                own.get::<i64>() != Some(0) && own.as_array().is_none_or(|list| !list.is_empty())
            };
            let usual = ir.attr(op, name.trim_start_matches("low_priority_")).cloned();
            if let Some(usual) = usual.filter(|_| !ir.attr(op, name).is_some_and(is_set)) {
                ir.set_attr(op, name, usual);
            }
        }
    }
}
