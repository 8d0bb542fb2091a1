//! `CombinedNonMaxSuppression`, as a loop that suppresses the boxes of one class in one image at a
//! time, and a choice of the best that remain.

use tfmill_ir::{DYNAMIC, Ir, Op, Type, Value, require};
use tfmill_tf::expr::{Expr, Results, Site, Size};

use super::{repeat, survivors, with_row};

/// The score of a place that holds no box. One that passes a threshold is higher.
const VACANT: f64 = f64::NEG_INFINITY;

#[derive(Clone, Copy)]
struct Limits {
    classes: i64,
    /// How many classes share each set of boxes: one or all.
    sharing: i64,
    per_class: i64,
    total: i64,
}

impl Limits {
    fn of(ir: &Ir, op: Op) -> Option<Limits> {
        let [boxes, scores, per_class, total, _, _] = ir.inputs(op)?;
        require!(ir.rank(boxes)? == 4 && ir.rank(scores)? == 3 && ir.results(op).len() == 4);
        let (sets, classes) = (ir.ty(boxes).dim(2)?, ir.ty(scores).dim(2)?);
        let (per_class, total) = (ir.const_int(per_class)?, ir.const_int(total)?);
        let candidates = i32::try_from(classes.checked_mul(per_class)?).ok()?.into();
        require!(classes.min(per_class).min(total) > 0 && [1, classes].contains(&sets));
        let total = if ir.flag(op, "pad_per_class") { total.min(candidates) } else { total };
        Some(Limits { classes, sharing: classes / sets, per_class, total })
    }
}

pub(super) fn lower(ir: &mut Ir, op: Op) -> Option<Vec<Value>> {
    let limits @ Limits { classes, sharing, per_class, .. } = Limits::of(ir, op)?;
    let (invariants, initial) = Site::at(ir, op, |site| {
        let ([boxes, scores, ..], g) = (site.inputs::<6>()?, site.graph);
        let (images, count) = (scores.size(0), scores.size(1));
        let rounds = times(scores, images, classes);
        let sets = times(scores, images, classes / sharing);
        let boxes = boxes.transpose(&[0, 2, 1, 3]).reshape_to(&[sets, count, Size::Known(4)]);
        let scores = scores.transpose(&[0, 2, 1]).reshape_to(&[rounds, count]);
        // The best of each class are picked from at least as many places.
        let spare = (per_class - count.or_open().max(0)).max(0);
        let boxes = boxes.pad(&[(0, 0), (0, spare), (0, 0)], 0.0);
        let scores = scores.pad(&[(0, 0), (0, spare)], VACANT);
        let blank = |sizes: &[i64]| {
            let sizes = sizes.iter().map(|&size| Size::Known(size));
            let shape = g.sizes(&[rounds].into_iter().chain(sizes).collect::<Vec<_>>());
            shape.apply("tf.Fill", &[scores.scalar(0.0)])
        };
        let initial = [g.int(0), blank(&[per_class, 4]), blank(&[per_class])];
        Some(([boxes, scores, g.size(rounds)].map(|it| it.value), initial.values()))
    })?;
    let ([all_boxes, all_scores, rounds], settings) = (invariants, ir.operands(op).to_vec());
    let results = repeat(
        ir,
        op,
        &initial,
        &|state| vec![state[0].less(state[0].graph.expr(rounds))],
        &|state| {
            let (round, g) = (state[0], state[0].graph);
            let boxes = g.expr(all_boxes).gather(round.floor_div(sharing as f64), 0);
            let scores = g.expr(all_scores).gather(round, 0);
            let [most, overlap, least] =
                [settings[2], settings[4], settings[5]].map(|it| g.expr(it));
            let scores = survivors(boxes, scores, most, overlap, least)
                .select(scores, scores.scalar(VACANT));
            let types = [Type::F32, Type::I32].map(|it| Type::tensor(&[per_class], it));
            let best = scores.op("tf.TopKV2", &[most]).emit_all(&types);
            let boxes = boxes.gather(best[1], 0);
            vec![round + 1.0, with_row(state[1], round, boxes), with_row(state[2], round, best[0])]
        },
    );
    let [_, boxes, scores] = results[..] else { return None };
    Site::at(ir, op, |site| {
        Some(choose(site, limits, site.graph.expr(boxes), site.graph.expr(scores)).values())
    })
}

/// The best boxes of each image, with their scores, their classes and their number.
fn choose<'g>(site: Site<'g>, limits: Limits, boxes: Expr<'g>, scores: Expr<'g>) -> [Expr<'g>; 4] {
    let (Limits { classes, per_class, total, .. }, g) = (limits, site.graph);
    let (candidates, taken) = (classes * per_class, total.min(classes * per_class));
    let types = [Type::F32, Type::I32].map(|it| Type::tensor(&[DYNAMIC, taken], it));
    let best = scores.reshape(&[-1, candidates]).op("tf.TopKV2", &[g.int(taken)]).emit_all(&types);
    let (scores, places) = (best[0], best[1]);
    let boxes = boxes.reshape(&[-1, candidates, 4]).op("tf.GatherV2", &[places, g.int(1)]);
    let boxes = boxes.attr("batch_dims", 1i64).emit();
    let boxes = if site.flag("clip_boxes") { boxes.max(0.0).min(1.0) } else { boxes };
    let classes = places.floor_div(per_class as f64).cast(Type::F32);

    let (is_valid, zero) = (scores.greater(VACANT), scores.scalar(0.0));
    let margins = [(0, 0), (0, total - taken), (0, 0)];
    let column = |values| is_valid.select(values, zero).pad(&margins[..2], 0.0);
    let boxes = is_valid.expand_dims(2).select(boxes, zero).pad(&margins, 0.0);
    [boxes, column(scores), column(classes), is_valid.cast(Type::I32).sum(1)]
}

fn times<'g>(near: Expr<'g>, size: Size<'g>, factor: i64) -> Size<'g> {
    match size {
        Size::Known(size) => Size::Known(size.saturating_mul(factor)),
        Size::Computed(size) => Size::Computed(size * near.graph.int(factor)),
    }
}
