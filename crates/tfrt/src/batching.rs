//! Overriding how a model batches its requests.

use tfmill_ir::{Attr, Ir, Name, Op, Result};
use tfmill_rewrite::{Options, Pass, PassOption, Run};

const PRIORITY_THREADS: Name = "tfrt-batch-queue-global-prioritization-num-threads";
const SIZES: Name = "tfrt-allowed-batch-sizes";
const PADDING: Name = "tfrt-batch-padding-policy";

pub(crate) static RECONFIGURE: Pass = Pass::on_module(
    "tfrt-reconfig-batch-op",
    "Overrides the settings of each tf.BatchFunction; 0 or nothing keeps a setting",
    reconfigure,
)
.options(&[
    PassOption::new("tfrt-min-num-batch-threads", "1", "The least number of threads"),
    PassOption::new("tfrt-min-max-enqueued-batches", "1", "The least length of the queue"),
    PassOption::new("tfrt-num-batch-threads", "0", "The number of threads"),
    PassOption::new("tfrt-max-enqueued-batches", "0", "The length of the queue"),
    PassOption::new("tfrt-max-batch-size", "0", "The largest batch"),
    PassOption::new("tfrt-batch-timeout-micros", "0", "How long a batch waits to fill"),
    PassOption::new(SIZES, "", "The sizes that batches are padded to"),
    PassOption::new(PADDING, "", "How a batch gets to an allowed size"),
    PassOption::new(
        PRIORITY_THREADS,
        "0",
        "Serve all priorities from one queue, with this many threads",
    ),
]);

/// Each attribute with the option for its least value and the one for its exact value.
const COUNTS: [(Name, Option<Name>, Name); 4] = [
    ("num_batch_threads", Some("tfrt-min-num-batch-threads"), "tfrt-num-batch-threads"),
    ("max_enqueued_batches", Some("tfrt-min-max-enqueued-batches"), "tfrt-max-enqueued-batches"),
    ("max_batch_size", None, "tfrt-max-batch-size"),
    ("batch_timeout_micros", None, "tfrt-batch-timeout-micros"),
];

const LOW_PRIORITY: [Name; 4] = [
    "low_priority_allowed_batch_sizes",
    "low_priority_batch_timeout_micros",
    "low_priority_max_batch_size",
    "low_priority_max_enqueued_batches",
];

fn reconfigure(ir: &mut Ir, module: Op, run: &mut Run) -> Result {
    ir.find_all(module, "tf.BatchFunction")
        .into_iter()
        .try_for_each(|op| apply(ir, op, &run.options))
}

fn apply(ir: &mut Ir, op: Op, options: &Options) -> Result {
    for (name, least, exact) in COUNTS {
        let least = least.map_or(Ok(0), |option| options.parse::<i64>(option))?;
        let exact = Some(options.parse::<i64>(exact)?).filter(|&exact| exact > 0);
        ir.set_attr(op, name, exact.unwrap_or(ir.get(op, name).unwrap_or(0).max(least)));
    }
    let sizes =
        options.list(SIZES).into_iter().map(str::parse::<i64>).collect::<Result<Vec<_>, _>>();
    let sizes = sizes.map_err(|_| format!("needs numbers for the option '{SIZES}'"))?;
    if !sizes.is_empty() {
        ir.set_attr(op, "allowed_batch_sizes", sizes);
    }
    if !options.text(PADDING).is_empty() {
        ir.set_attr(op, "batch_padding_policy", options.text(PADDING));
    }
    let threads: i64 = options.parse(PRIORITY_THREADS)?;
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
    Ok(())
}
