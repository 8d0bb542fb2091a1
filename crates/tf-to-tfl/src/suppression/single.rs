//! The versions of `NonMaxSuppression`, which choose among the boxes of one class.

use tfmill_ir::{DYNAMIC, Ir, Op, Type, Value, require};
use tfmill_tf::expr::{Expr, Graph, Results, Site};

use super::{repeat, survivors, with_row};

/// The operands of the last version. There is at least one box.
struct Task<T> {
    boxes: T,
    scores: T,
    most: T,
    overlap: T,
    least_score: T,
    sigma: T,
}

impl Task<Value> {
    /// The earlier versions lack operands, or hold them as attributes.
    fn of(site: Site) -> Option<Self> {
        let (mut operands, g) = (site.operands(), site.graph);
        let [boxes, scores, most, ..] = operands[..] else { return None };
        require!(operands.iter().all(|it| [Type::F32, Type::I32].contains(&it.element())));
        operands.extend(site.get("iou_threshold").map(|threshold| scores.scalar(threshold)));
        let or = |at: usize, default| {
            operands.get(at).copied().unwrap_or_else(|| scores.scalar(default))
        };
        let spare = i64::from(scores.ty().dim(0).is_none_or(|count| count == 0));
        let count = scores.ty().dim(0).unwrap_or(DYNAMIC);
        let shaped = |x: Expr<'_>, sizes: &[i64]| {
            let x = g.expr(x.value);
            if x.rank().is_some() { x } else { x.reshape(sizes) }
        };
        Some(Task {
            boxes: shaped(boxes, &[count, 4]).pad(&[(0, spare), (0, 0)], 0.0).value,
            scores: shaped(scores, &[count]).pad(&[(0, spare)], f64::NEG_INFINITY).value,
            most: most.value,
            overlap: operands.get(3)?.value,
            least_score: or(4, f32::MIN.into()).value,
            sigma: or(5, 0.0).value,
        })
    }

    fn within<'g>(&self, g: Graph<'g>) -> Task<Expr<'g>> {
        let Task { boxes, scores, most, overlap, least_score, sigma } = *self;
        let [boxes, scores, most, overlap, least_score, sigma] =
            [boxes, scores, most, overlap, least_score, sigma].map(|it| g.expr(it));
        Task { boxes, scores, most, overlap, least_score, sigma }
    }
}

pub(super) fn lower(ir: &mut Ir, op: Op) -> Option<Vec<Value>> {
    let task = Site::at(ir, op, Task::of)?;
    let chosen = match ir.const_splat(task.sigma) {
        Some(0.0) => Site::at(ir, op, |site| hard(task.within(site.graph)).values()),
        _ => soft(ir, op, &task),
    };
    Site::at(ir, op, |site| {
        let [count, indices, scores] =
            <[Value; 3]>::try_from(chosen.get(..3)?).ok()?.map(|it| site.graph.expr(it));
        let kept =
            if site.flag("pad_to_max_output_size") { site.graph.expr(task.most) } else { count };
        Some(match site.types().len() {
            1 => indices.first_rows(kept).values(),
            2 => [indices.first_rows(kept), count].values(),
            _ => [indices.first_rows(kept), scores.first_rows(kept), count].values(),
        })
    })
}

/// The shape of the results, which have a spare place.
fn places(most: Expr) -> Expr {
    most.as_int().map_or_else(|| (most + 1.0).expand_dims(0), |it| most.graph.ints(&[it + 1]))
}

/// How many boxes are taken, then their indices and their scores, padded with zeros. The kernel
/// gets the boxes in TensorFlow's order, with their ranks for scores.
fn hard(Task { boxes, scores, most, overlap, least_score, .. }: Task<Expr>) -> [Expr; 3] {
    let (g, count) = (scores.graph, scores.size(0));
    let is_candidate = scores.greater(least_score);
    let types = [scores.ty(), scores.ty().with_element(Type::I32)];
    let order = scores.op("tf.TopKV2", &[g.size(count)]).emit_all(&types)[1];
    let ranks = is_candidate.gather(order, 0).select(g.size(count) - g.iota(count), g.int(0));
    let is_kept =
        survivors(boxes.gather(order, 0), ranks.cast(Type::F32), most, overlap, scores.scalar(0.0));
    let kept = is_kept.cast(Type::I32);
    let targets = kept.op("tf.Cumsum", &[g.int(0)]).attr("exclusive", true).emit().min(most);
    let targets = is_kept.select(targets, most).expand_dims(1);
    let place = |values| targets.apply("tf.ScatterNd", &[values, places(most)]);
    [kept.sum(0).min(most), place(order), place(scores.gather(order, 0))]
}

/// The same, by a loop that takes the best box and lowers the scores of those that overlap it.
fn soft(ir: &mut Ir, op: Op, task: &Task<Value>) -> Vec<Value> {
    let initial = Site::at(ir, op, |site| {
        let (Task { scores, most, least_score, .. }, g) = (task.within(site.graph), site.graph);
        let blank = |zero| places(most).apply("tf.Fill", &[zero]);
        [g.int(0), blank(g.int(0)), blank(scores.scalar(0.0)), scores, scores.greater(least_score)]
            .values()
    });
    repeat(
        ir,
        op,
        &initial,
        &|state| {
            let (count, is_open, g) = (state[0], state[4], state[0].graph);
            vec![count.less(g.expr(task.most)) & is_open.reduce("tf.Any", g.ints(&[0]), false)]
        },
        &|state| {
            let [count, indices, taken, scores, is_open] = std::array::from_fn(|at| state[at]);
            let (Task { boxes, overlap, least_score, sigma, .. }, g) =
                (task.within(count.graph), count.graph);
            let open = is_open.select(scores, scores.scalar(f64::NEG_INFINITY));
            let best = open.op("tf.ArgMax", &[g.int(0)]).emit_to(Type::I32);
            let (shared, is_soft) = (overlaps(boxes, best), sigma.greater(0.0));
            let rate = is_soft.select(-0.5 / sigma, sigma.scalar(0.0));
            let lowered = scores * (rate * shared * shared).exp();
            let stays = lowered.greater(least_score) & (is_soft | shared.less_equal(overlap));
            vec![
                count + 1.0,
                with_row(indices, count, best),
                with_row(taken, count, scores.gather(best, 0)),
                lowered,
                is_open & stays & g.iota(scores.size(0)).not_equal(best),
            ]
        },
    )
}

/// The intersection over the union of each box with the one at `index`.
fn overlaps<'g>(boxes: Expr<'g>, index: Expr<'g>) -> Expr<'g> {
    let [first, second] = [boxes.slice(1, 0, Some(2), 1), boxes.slice(1, 2, None, 1)];
    let (low, high) = (first.min(second), first.max(second));
    let area = |sides: Expr<'g>| sides.at(1, 0) * sides.at(1, 1);
    let common = area((high.min(high.gather(index, 0)) - low.max(low.gather(index, 0))).max(0.0));
    let areas = area(high - low);
    common.greater(0.0).select(common / (areas + areas.gather(index, 0) - common), common)
}
