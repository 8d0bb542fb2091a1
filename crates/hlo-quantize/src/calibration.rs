//! The ops by which TensorFlow measures ranges while it runs a model on samples.

use crate::call::lifted;
use crate::method::{METHOD, Method};
use rustc_hash::FxHashSet;
use std::path::PathBuf;
use tfmill_ir::{Attr, Block, Builder, Ir, Op, OpState, Result, Type, Value};
use tfmill_rewrite::{Pass, Run, options};

const AGGREGATOR: &str = "tf.CustomAggregator";

/// TensorFlow's number for the method that keeps the least and the greatest element.
const MIN_MAX: i32 = 1;

pub static INSERT_AGGREGATORS: Pass = Pass::on_functions(
    "stablehlo-insert-aggregators",
    "Puts a CustomAggregator on the inputs and the result of each static_range_ptq spot",
    |ir, function, _| {
        for op in ir.descendants(function) {
            if ir.attrs(op).contains(METHOD)
                && matches!(Method::of(ir, op)?, Method::StaticRange(_))
            {
                aggregate_around(ir, op);
            }
        }
        Ok(())
    },
);

fn aggregate_around(ir: &mut Ir, call: Op) -> Option<()> {
    let name = ir.symbol_name(lifted(ir, call)?)?.to_string();
    for (index, operand) in ir.operands(call).to_vec().into_iter().enumerate() {
        let is_known =
            ir.const_tensor(operand).is_some() || ir.defined_by(operand, AGGREGATOR).is_some();
        if ir.element(operand) == Type::F32 && !is_known {
            let id = format!("{name}_arg_{index}");
            let measured = aggregate(&mut Builder::before(ir, call), operand, &id);
            ir.set_operand(call, index, measured);
        }
    }
    let result = ir.result(call).filter(|&result| ir.element(result) == Type::F32)?;
    if ir.single_user(result).is_none_or(|user| !ir.is(user, AGGREGATOR)) {
        let uses = ir.uses(result).to_vec();
        let measured = aggregate(&mut Builder::after(ir, call), result, &name);
        uses.into_iter().for_each(|used| ir.set_operand(used.op, used.index(), measured));
    }
    Some(())
}

fn aggregate(b: &mut Builder, value: Value, name: &str) -> Value {
    let (end, histogram) = (Type::tensor(&[], Type::F32), Type::tensor(&[0], Type::I64));
    let state = OpState::of(AGGREGATOR, &[value])
        .results(&[b.ty(value), end, end, histogram])
        .attr("id", format!("{name}_calibration_method_{MIN_MAX}"))
        .attr("calibration_method", MIN_MAX)
        .attr("num_bins", 0i32)
        .attr("min_percentile", 0f32)
        .attr("max_percentile", 0f32);
    b.emit(state)
}

options! {
    pub struct SaverOptions {
        /// The folder that the statistics are written to
        calibration_data_dir: PathBuf = PathBuf::new(),
        /// The ids of the aggregators whose statistics are not saved
        aggregator_ops_to_ignore: Vec<String> = Vec::new(),
    }
}

pub static INSERT_SAVERS: Pass<SaverOptions> = Pass::on_module(
    "tf-stablehlo-insert-calibration-statistics-saver",
    "Makes each block write what its CustomAggregators have measured to a file",
    insert_savers,
);

fn insert_savers(ir: &mut Ir, module: Op, run: &mut Run<SaverOptions>) -> Result {
    let mut savers = Vec::new();
    for function in ir.functions(module) {
        let owners = ir.descendants_post_order(function).into_iter().chain([function]);
        let regions = owners.flat_map(|op| ir.regions(op));
        let blocks: Vec<Block> = regions.flat_map(|&region| ir.blocks(region)).copied().collect();
        let (name, first) =
            (ir.symbol_name(function).unwrap_or_default().to_string(), savers.len());
        for block in blocks {
            // A function's name may hold slashes, which must not lead out of the folder.
            let file = format!("{}_{}.pb", name.replace(['/', '\\'], "_"), savers.len() - first);
            savers.extend(save(ir, block, &file, &run.options));
        }
    }
    mark_stateful(ir, module, savers);
    Ok(())
}

fn save(ir: &mut Ir, block: Block, file: &str, options: &SaverOptions) -> Option<Op> {
    let (mut statistics, mut ids, mut methods) = (Vec::new(), Vec::new(), Vec::new());
    for op in ir.ops(block).filter(|&op| ir.is(op, AGGREGATOR)) {
        let id: String = ir.get(op, "id")?;
        if !options.aggregator_ops_to_ignore.contains(&id) {
            statistics.extend(ir.results(op).iter().skip(1));
            methods.push(ir.get::<i32>(op, "calibration_method").unwrap_or_default());
            ids.push(id);
        }
    }
    let end = ir.last(block).filter(|_| !ids.is_empty())?;
    let state = OpState::of("tf.CalibrationStatisticsSaver", &statistics)
        .results(&[])
        .attr("ids", ids)
        .attr("calibration_methods", methods)
        .attr("output_file_path", &*options.calibration_data_dir.join(file).to_string_lossy());
    Some(Builder::before(ir, end).build(state))
}

/// Whatever holds or calls a saver has an effect now, and must not be pruned.
fn mark_stateful(ir: &mut Ir, module: Op, mut pending: Vec<Op>) {
    let mentions: Vec<_> =
        ir.functions(module).into_iter().flat_map(|it| ir.symbol_uses(it)).collect();
    let mut seen = FxHashSet::default();
    while let Some(op) = pending.pop() {
        if op == module || !seen.insert(op) {
            continue;
        }
        if ir.attrs(op).contains("is_stateless") {
            ir.set_attr(op, "is_stateless", Attr::Bool(false));
        } else if ir.is(op, "tf.PartitionedCall") {
            ir.rename(op, "tf.StatefulPartitionedCall");
        }
        let callers = mentions.iter().filter(|it| ir.symbol_name(op) == Some(it.1));
        pending.extend(callers.map(|it| it.0).chain(ir.parent(op)));
    }
}
