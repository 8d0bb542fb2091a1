//! Non-maximum suppression.

use tfmill_tf::expr::loops::{Limit, repeat};

use super::prelude::*;
use crate::fault::Fault;

pub static OPS: &[Op] = rows!["NonMaxSuppression" => suppress];

/// Gives a row of the image, the class and the box for each that is kept.
fn suppress<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let ([boxes, scores], graph) = (node.first()?, node.graph);
    let (mut boxes, scores) = (boxes.shaped(&[-1, -1, 4])?, scores.of_rank(3)?);
    if node.flag("center_point_box")? {
        let (centers, halves) = (boxes.between(2, 0, 2), boxes.between(2, 2, 4) * 0.5);
        boxes = graph.join(&[centers - halves, centers + halves], 2);
    }
    let given = |position, default: Expr<'g>| -> Result<_> {
        Ok(node.optional(position)?.filter(|it| !it.is_void()).unwrap_or(default))
    };
    let most = given(2, graph.int(0))?.index().lone().clamp(0.0, graph.size(scores.size(2)));
    let (overlap, least) =
        (given(3, graph.float(0.0))?.lone(), given(4, graph.float(f32::MIN.into()))?.lone());
    let choose = |boxes: Expr<'g>, scores| {
        let op = boxes.op("tf.NonMaxSuppressionV3", &[scores, most, overlap, least]);
        op.emit_as(Type::tensor(&[-1], Type::I32))
    };
    let (tasks, classes) =
        (graph.product(&[scores.size(0), scores.size(1)]), graph.size(scores.size(1)));
    if let Known(1) = tasks {
        let chosen = choose(boxes.reshape(&[-1, 4]), scores.flat());
        return Ok(chosen.expand_dims(1).pad(&[(0, 0), (2, 0)], 0.0).cast(Type::I64));
    }
    let scores = scores.reshape_to(&[tasks, scores.size(2)]);
    // Each row is filled up with -1, and has room for at least one.
    let room = most.max(1.0);
    let table = repeat::<Fault>(graph, Limit::of(tasks), &[], &|task, _| {
        let chosen = choose(boxes.gather(task.floor_div(classes), 0), scores.gather(task, 0));
        let filled = graph.join(&[chosen, graph.int(-1).broadcast_to(&[Computed(room)])], 0);
        Ok(vec![filled.gather(graph.iota(Computed(room)), 0)])
    })?[0]
        .flat();
    let kept = table.greater_equal(0.0).places().flat();
    let task = kept.floor_div(room);
    let columns = [task.floor_div(classes), task.floor_mod(classes), table.gather(kept, 0)];
    Ok(graph.pack(&columns, 1).cast(Type::I64))
}
