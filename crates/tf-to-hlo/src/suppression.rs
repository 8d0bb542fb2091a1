//! Non-maximum suppression with a result of fixed size. `tfl-lower-combined-nms` brings the other
//! kinds down to this one.

use crate::factorizations::only;
use crate::loops::while_any;
use tfmill_hlo_passes::build::{HloExpr, iota};
use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings!["tf.NonMaxSuppressionV4" => suppress];

/// Each turn takes the best box that is still open, and closes those that overlap it.
fn suppress<'g>(site: Site<'g>) -> Option<[Expr<'g>; 2]> {
    let ([boxes, scores, most, overlap, least], graph) = (site.inputs()?, site.graph);
    let (count, most) = (scores.ty().dim(0)?, most.as_int().filter(|&most| most >= 0)?);
    require!(site.flag("pad_to_max_output_size") && count > 0 && boxes.shape()? == [count, 4]);
    let [boxes, scores, overlap, least] =
        [boxes, scores, overlap, least].map(|it| it.cast(Type::F32));
    let (one, other) = (boxes.part(1, 0, 2)?, boxes.part(1, 2, 4)?);
    let (low, high) = (one.min(other), one.max(other));
    let area = |sides: Expr<'g>| sides.reduce("tf.Prod", graph.ints(&[1]), false);
    let areas = area(high - low);
    let [places, slots] = [count, most].map(|size| iota(graph, &[size], 0, Type::I32));
    let initial = [scores.greater(least), graph.int(0).broadcast(&[most])?, graph.int(0)];
    let [_, taken, total] = while_any(most, initial, |turn, [is_open, taken, _]| {
        let open = is_open.select(scores, scores.scalar(f64::NEG_INFINITY));
        let best = open.op("tf.ArgMax", &[graph.int(0)]).emit_to(Type::I32);
        let shared = area((high.min(high.gather(best, 0)) - low.max(low.gather(best, 0))).max(0.0));
        let share = only(shared / (areas + areas.gather(best, 0) - shared), shared.greater(0.0));
        let stays = is_open & !share.greater(overlap) & places.not_equal(best);
        [stays, slots.equal(turn).select(best, taken), turn + 1.0]
    });
    Some([taken, total])
}
