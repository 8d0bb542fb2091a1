//! Overriding how a model batches its requests.

use tfmill_ir::{Attr, Ir, Name, Op};
use tfmill_rewrite::{Pass, options};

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
