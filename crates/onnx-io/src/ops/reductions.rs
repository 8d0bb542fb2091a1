//! Reductions and running sums.

use super::prelude::*;

pub static OPS: &[Op] = rows![
    "ArgMax" Compares(0..1) => |node| position(node, "tf.ArgMax"),
    "ArgMin" Compares(0..1) => |node| position(node, "tf.ArgMin"),
    "CumSum" => running_sum,
    "ReduceL1" => |node| Reduction::of(node).map(|it| it.sum(it.x.abs())),
    "ReduceL2" => |node| Reduction::of(node).map(|it| in_floats(it.sum(it.x * it.x), Expr::sqrt)),
    "ReduceLogSum" => |node| Reduction::of(node).map(|it| in_floats(it.sum(it.x), Expr::log)),
    "ReduceLogSumExp" => log_sum_exp,
    "ReduceMax" => |node| extreme(node, "tf.Max", "tf.Any", f64::NEG_INFINITY),
    "ReduceMean" => |node| Reduction::of(node).map(|it| it.apply(it.x, "tf.Mean", f64::NAN)),
    "ReduceMin" => |node| extreme(node, "tf.Min", "tf.All", f64::INFINITY),
    "ReduceProd" => |node| Reduction::of(node).map(|it| it.apply(it.x, "tf.Prod", 1.0)),
    "ReduceSum" => |node| Reduction::of(node).map(|it| it.sum(it.x)),
    "ReduceSumSquare" => |node| Reduction::of(node).map(|it| it.sum(it.x * it.x)),
];

struct Reduction<'g> {
    x: Expr<'g>,
    /// `None` if nothing is to be reduced.
    axes: Option<Expr<'g>>,
    keeps_axes: bool,
}

impl<'g> Reduction<'g> {
    fn of(node: &Node<'g>) -> Result<Self> {
        let (x, graph) = (node.input(0)?, node.graph);
        let axes = match node.optional(1)?.filter(|it| it.as_tensor().is_none() && !it.is_void()) {
            Some(computed) => Some(computed.valid_index()),
            None => match node.ints("axes", 1).ok().flatten().filter(|axes| !axes.is_empty()) {
                Some(axes) if x.rank().is_none() => Some(graph.longs(&axes).index()),
                Some(axes) => Some(graph.ints(&x.axes(&axes)?)),
                None if node.flag("noop_with_empty_axes")? || x.ranked()? == 0 => None,
                None => Some(graph.ints(&(0..x.ranked()?).collect::<Vec<_>>())),
            },
        };
        Ok(Reduction { x, axes, keeps_axes: node.or("keepdims", true)? })
    }

    /// The kernels do not all give `of_nothing` for an empty tensor.
    fn apply(&self, x: Expr<'g>, name: Name, of_nothing: f64) -> Expr<'g> {
        let Some(axes) = self.axes else { return x };
        let reduced = x.reduce(name, axes, self.keeps_axes);
        match reduced.static_shape().filter(|_| x.is_void()) {
            Some(shape) => x
                .scalar(of_nothing)
                .broadcast_to(&shape.iter().map(|&it| Known(it)).collect::<Vec<_>>()),
            None => reduced,
        }
    }

    fn sum(&self, x: Expr<'g>) -> Expr<'g> {
        self.apply(x, "tf.Sum", 0.0)
    }
}

fn in_floats<'g>(x: Expr<'g>, function: fn(Expr<'g>) -> Expr<'g>) -> Expr<'g> {
    if x.ty().is_float() { function(x) } else { function(x.floats()).cast(x.element()) }
}

fn extreme<'g>(node: &Node<'g>, name: Name, logical: Name, start: f64) -> Result<Expr<'g>> {
    let it = Reduction::of(node)?;
    Ok(match it.axes {
        _ if it.x.element() == Type::BOOL => it.apply(it.x, logical, f64::from(start > 0.0)),
        Some(axes) if it.x.ty().is_int() => it.x.reduce(name, axes, it.keeps_axes),
        _ => it.apply(it.x, name, start),
    })
}

/// Less the largest, no exponential overflows.
fn log_sum_exp<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let it = Reduction::of(node)?;
    let Some(axes) = it.axes.filter(|_| !it.x.is_void()) else {
        return Ok(it.apply(it.x, "tf.Max", f64::NEG_INFINITY));
    };
    let x = if it.x.ty().is_float() { it.x } else { it.x.floats() };
    let peak = x.reduce("tf.Max", axes, true).clamp(f64::from(f32::MIN), f64::from(f32::MAX));
    let shift = if it.keeps_axes { peak } else { peak.reduce("tf.Max", axes, false) };
    Ok((it.sum((x - peak).exp()).log() + shift).cast(it.x.element()))
}

fn position<'g>(node: &Node<'g>, name: Name) -> Result<Expr<'g>> {
    let (x, graph) = (node.input(0)?, node.graph);
    let axis = node.axis(x, 0)?;
    let first_in = |x: Expr<'g>| x.op(name, &[graph.int(axis)]).emit_to(Type::I32);
    let found = match node.flag("select_last_index")? {
        true => {
            graph.size(x.size(axis).plus(-1))
                - first_in(x.apply("tf.ReverseV2", &[graph.ints(&[axis])]))
        }
        false => first_in(x),
    };
    Ok(if node.or("keepdims", true)? { found.expand_dims(axis) } else { found }.cast(Type::I64))
}

fn running_sum<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let [x, axis] = node.first()?;
    let op = x.op("tf.Cumsum", &[axis.valid_index().lone()]);
    Ok(op.attr("exclusive", node.flag("exclusive")?).attr("reverse", node.flag("reverse")?).emit())
}
