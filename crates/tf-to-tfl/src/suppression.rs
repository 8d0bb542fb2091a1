//! Non-maximum suppression, with TensorFlow's results.
//!
//! LiteRT's kernel differs in four ways. It takes boxes of equal score in any order. It drops a
//! box that it has taken by its overlap with itself, so it takes one without area again and again.
//! It suppresses an overlap that equals the threshold. And it heeds that threshold in soft
//! suppression too. So the kernel gets only what it does right, and soft suppression is a loop.

mod combined;
mod single;

use tfmill_ir::{Builder, Ir, Op, OpState, Type, Value};
use tfmill_rewrite::{Pass, replace_op};
use tfmill_tf::expr::{Expr, Results, Site, Size};

const COMBINED: &str = "tf.CombinedNonMaxSuppression";
/// Marks an op that this pass has made for the kernel.
const FOR_KERNEL: &str = "_tfl_for_kernel";

pub static LOWER_SUPPRESSION: Pass = Pass::on_functions(
    "tfl-lower-combined-nms",
    "Spells out each kind of non-maximum suppression so that LiteRT gives TensorFlow's results",
    |ir, function, _| {
        for op in ir.descendants(function) {
            let lower = if ir.is(op, COMBINED) { combined::lower } else { single::lower };
            if let Some(results) = is_suppression(ir, op).then(|| lower(ir, op)).flatten() {
                replace_op(ir, op, &results);
            }
        }
        Ok(())
    },
);

pub fn is_suppression(ir: &Ir, op: Op) -> bool {
    let version = ir.name(op).strip_prefix("tf.NonMaxSuppression");
    let is_single = matches!(version, Some("" | "V2" | "V3" | "V4" | "V5"));
    ir.is(op, COMBINED) || (is_single && !ir.flag(op, FOR_KERNEL))
}

/// Which boxes hard suppression leaves, among at least one. The best `most` of them are the result.
fn survivors<'g>(
    boxes: Expr<'g>,
    scores: Expr<'g>,
    most: Expr<'g>,
    overlap: Expr<'g>,
    least_score: Expr<'g>,
) -> Expr<'g> {
    let g = boxes.graph;
    let has_no_extent = boxes.slice(1, 0, Some(2), 1).equal(boxes.slice(1, 2, None, 1));
    let mut is_apart = has_no_extent.reduce("tf.Any", g.ints(&[1]), false);
    // Legalizing moves a constant threshold up to the next number. This does so for any other.
    let mut threshold = overlap;
    if !overlap.as_splat().is_some_and(|it| (0.0..1.0).contains(&it)) {
        is_apart = is_apart | overlap.greater_equal(1.0);
        let next = overlap + overlap * (0.75 * f64::from(f32::EPSILON));
        threshold = next.max(f64::from(f32::MIN_POSITIVE)).min(1.0);
    }
    let slots = most.as_int().map_or_else(|| most.max(1.0), |most| g.int(most.max(1)));
    let operands = [is_apart.select(least_score, scores), slots, threshold, least_score];
    let kernel = boxes.op("tf.NonMaxSuppressionV4", &operands).attr("pad_to_max_output_size", true);
    let types = [Type::tensor(&[-1], Type::I32), Type::tensor(&[], Type::I32)];
    let taken = kernel.attr(FOR_KERNEL, true).emit_all(&types);
    let votes = g.iota(Size::Computed(slots)).less(taken[1]).cast(Type::I32);
    let votes = taken[0].expand_dims(1).apply("tf.ScatterNd", &[votes, scores.measure(Type::I32)]);
    votes.greater(0.0) | (is_apart & scores.greater(least_score))
}

fn with_row<'g>(all: Expr<'g>, index: Expr<'g>, row: Expr<'g>) -> Expr<'g> {
    let mut corner = vec![Size::Known(0); all.rank().unwrap_or(1)];
    corner[0] = Size::Computed(index);
    all.apply("tf.XlaDynamicUpdateSlice", &[row.expand_dims(0), all.graph.sizes(&corner)])
}

type Formula<'a> = &'a dyn for<'g> Fn(&[Expr<'g>]) -> Vec<Expr<'g>>;

/// A loop before `op`. Gives its last state.
fn repeat(ir: &mut Ir, op: Op, initial: &[Value], goes_on: Formula, next: Formula) -> Vec<Value> {
    let types = ir.types(initial);
    let [condition, body] = [goes_on, next].map(|formula| region(ir, op, &types, formula));
    let state = OpState::of("tf.WhileRegion", initial).attr("is_stateless", true).results(&types);
    let rounds = Builder::before(ir, op).build(state.region(condition).region(body));
    ir.results(rounds).to_vec()
}

/// A region that yields what `formula` makes of its arguments.
fn region(ir: &mut Ir, op: Op, types: &[Type], formula: Formula) -> tfmill_ir::Region {
    let (region, block) = ir.new_body(types);
    let end = Builder::before(ir, op).inside(block).build(OpState::new("tf.Yield").results(&[]));
    let args = ir.args(block).to_vec();
    let results = Site::at(ir, end, |site| {
        formula(&args.iter().map(|&arg| site.graph.expr(arg)).collect::<Vec<_>>()).values()
    });
    ir.set_operands(end, &results);
    region
}
