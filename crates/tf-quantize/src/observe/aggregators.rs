//! `CustomAggregator` ops, which note the range of what passes through them.

use super::{marked_calls, spot_name};
use crate::casts::{self, STATS};
use crate::spot::Lifted;
use tfmill_ir::{Ir, Op, OpState, Result, Tensor, Type, Value, require};
use tfmill_rewrite::{Pass, Rewriter, Run, choices, options, rules};

/// With the numbers that the op knows them by.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Calibration {
    MinMax = 1,
    AverageMinMax,
    Percentile,
    MseBruteforce,
    MseMaxFrequency,
    MseSymmetric,
}

choices!(Calibration {
    "MIN_MAX" => MinMax,
    "AVERAGE_MIN_MAX" => AverageMinMax,
    "HISTOGRAM_PERCENTILE" => Percentile,
    "HISTOGRAM_MSE_BRUTEFORCE" => MseBruteforce,
    "HISTOGRAM_MSE_MAX_FREQUENCY" => MseMaxFrequency,
    "HISTOGRAM_MSE_SYMMETRIC" => MseSymmetric,
});

options! {
    pub struct AggregatorOptions {
        /// The method of calibration, such as MIN_MAX or HISTOGRAM_PERCENTILE
        method as "test-case": Calibration = Calibration::MinMax,
    }
}

pub static INSERT_AGGREGATORS: Pass<AggregatorOptions> = Pass::on_module(
    "quant-insert-custom-aggregation-ops",
    "Has each value that goes into or out of a composite function note its range",
    insert_all,
);

pub static AGGREGATORS_TO_STATS: Pass = Pass::rules(
    "quant-convert-tf-custom-aggregator-op-to-quant-stats",
    "Replaces each aggregator by the range that it has noted, or else by its operand",
    &[rules!["tf.CustomAggregator" => as_stats]],
);

const AGGREGATOR: &str = "tf.CustomAggregator";
const BINS: i32 = 512;
const PERCENTILES: [f32; 2] = [0.001, 99.999];

fn insert_all(ir: &mut Ir, module: Op, run: &mut Run<AggregatorOptions>) -> Result {
    let method = run.options.method;
    for (call, attr) in marked_calls(ir, module).into_iter().rev() {
        let stated = ir.str_attr(call, "_quantization_method");
        if stated.is_some_and(|it| !it.trim_start().starts_with("static_range_ptq")) {
            continue;
        }
        // A bias takes its grid from the input and the weights.
        let count = Lifted::of(ir, call).map_or(ir.operands(call).len(), |it| it.spot.layer.count);
        let name = spot_name(ir, call, attr);
        for index in 0..count {
            insert(ir, ir.operands(call)[index], &format!("{name}_arg_{index}"), method);
        }
        insert(ir, ir.results(call)[0], &name, method);
    }
    Ok(())
}

fn insert(ir: &mut Ir, value: Value, name: &str, method: Calibration) -> Option<()> {
    let has_grid = |op: Op| matches!(ir.name(op), AGGREGATOR | casts::QUANTIZE | casts::DEQUANTIZE);
    require!(ir.element(value) == Type::F32 && ir.constant_attr(value).is_none());
    require!(!ir.defining_op(value).is_some_and(has_grid) && !ir.users(value).any(has_grid));
    let bins = if method >= Calibration::Percentile { BINS } else { 0 };
    let [low, high] = if method == Calibration::Percentile { PERCENTILES } else { [0.0; 2] };
    let (end, histogram) = (Type::tensor(&[], Type::F32), Type::tensor(&[bins.into()], Type::I64));
    let state = OpState::of(AGGREGATOR, &[value])
        .results(&[ir.ty(value), end, end, histogram])
        .attr("id", format!("{name}_calibration_method_{}", method as i32))
        .attr("calibration_method", method as i32)
        .attr("num_bins", bins)
        .attr("min_percentile", low)
        .attr("max_percentile", high);
    ir.intercept(value, |b| {
        let aggregator = b.build(state);
        b.results(aggregator)[0]
    });
    Some(())
}

fn as_stats(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let (input, mut results) = (rw.operand(op, 0)?, rw.results(op).to_vec());
    require!(!results.iter().skip(1).any(|&it| rw.is_used(it)));
    *results.first_mut()? = match rw.get::<f32>(op, "min").zip(rw.get::<f32>(op, "max")) {
        Some((min, max)) => {
            let stats =
                OpState::of(STATS, &[input]).attr("layerStats", Tensor::vector(vec![min, max]));
            rw.emit_as(rw.ty(input), stats)
        }
        None => input,
    };
    Some(results)
}
