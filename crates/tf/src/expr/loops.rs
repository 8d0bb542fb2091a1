//! Loops whose state may change its shape, and that stack what each turn gives.
//!
//! They have the form of TensorFlow's own, a counter and tensor lists, which is the form that
//! `--rnn` recognizes.

use tfmill_ir::Type;
use tfmill_kernels::shape;

use super::{Expr, Graph, Size};

/// When a loop ends.
#[derive(Clone, Copy)]
pub struct Limit<'g> {
    /// It takes no more turns than this.
    pub turns: Option<Size<'g>>,
    /// It ends early once the first part of its state, a boolean scalar, is false.
    pub has_condition: bool,
}

impl<'g> Limit<'g> {
    pub fn of(turns: Size<'g>) -> Self {
        Limit { turns: Some(turns), has_condition: false }
    }
}

/// From the `i32` number of a turn and the state, the next state and then the rows to stack.
pub type Turn<'a, 'g, E> = &'a dyn Fn(Expr<'g>, &[Expr<'g>]) -> Result<Vec<Expr<'g>>, E>;

/// Gives the last state, and then the stacks.
pub fn repeat<'g, E: From<String>>(
    graph: Graph<'g>,
    limit: Limit<'g>,
    initial: &[Expr<'g>],
    turn: Turn<'_, 'g, E>,
) -> Result<Vec<Expr<'g>>, E> {
    let (state, rows) = settle_types(graph, initial, turn)?;
    let length = limit.turns.filter(|_| !limit.has_condition);
    let lists: Vec<Expr> = rows.iter().map(|&row| new_list(graph, row, length)).collect();
    let start = [&[graph.int(0)], initial, &lists].concat();
    let types: Vec<Type> =
        [start[0].ty()].into_iter().chain(state).chain(lists.iter().map(|it| it.ty())).collect();
    let first_list = 1 + initial.len();

    let condition = |args: &[Expr<'g>]| {
        let is_within = limit.turns.map(|turns| args[0].less(graph.size(turns)));
        let tests = is_within.into_iter().chain(limit.has_condition.then(|| args[1]));
        tests.reduce(|a, b| a & b).into_iter().collect()
    };
    let body = |args: &[Expr<'g>]| -> Result<_, E> {
        let mut next = [vec![args[0] + 1.0], turn(args[0], &args[1..first_list])?].concat();
        for (row, &list) in next.iter_mut().zip(args).skip(first_list) {
            *row = match length {
                Some(_) => list.op("tf.TensorListSetItem", &[args[0], *row]).emit_as(list.ty()),
                None => list.op("tf.TensorListPushBack", &[*row]).emit_as(list.ty()),
            };
        }
        Ok(next)
    };
    let op = graph.op("tf.WhileRegion", &start).attr("is_stateless", false);
    let op = op.region(&types, "tf.Yield", condition).try_region(&types, "tf.Yield", body)?;
    let mut results = op.emit_all(&types);
    declare_effects(graph);
    for (list, row) in results[first_list..].iter_mut().zip(rows) {
        let sizes = row.shape().map(|each| [&[length.map_or(-1, Size::or_open)], each].concat());
        let stack = list.op("tf.TensorListStack", &[item_shape(graph, row)]);
        *list = stack.emit_as(Type::shaped(sizes.as_deref(), row.element()));
    }
    Ok(results.split_off(1))
}

/// Marks the loop or the branch that was just built as stateless, unless it draws random numbers.
pub fn declare_effects(graph: Graph) {
    graph.edit(|builder| {
        let tfmill_ir::Position::End(block) = builder.position else { return };
        let Some(op) = builder.last(block) else { return };
        let draws =
            builder.descendants(op).iter().any(|&it| builder.name(it).starts_with("tf.Random"));
        builder.set_attr(op, "is_stateless", !draws);
    });
}

/// The types of the state and of the rows. Each trial opens the sizes that a turn has changed.
fn settle_types<'g, E: From<String>>(
    graph: Graph<'g>,
    initial: &[Expr<'g>],
    turn: Turn<'_, 'g, E>,
) -> Result<(Vec<Type>, Vec<Type>), E> {
    let mut state: Vec<Type> = initial.iter().map(|it| it.ty()).collect();
    loop {
        let arguments = [&[Type::tensor(&[], Type::I32)], &state[..]].concat();
        let mut next = types_from(graph, &arguments, &|args| turn(args[0], &args[1..]))?;
        if next.len() < state.len() {
            return Err(String::from("its body gives fewer values than it carries").into());
        }
        let rows = next.split_off(state.len());
        let joined = state.iter().zip(next).map(|(&before, after)| common_type(before, after));
        let joined = joined.collect::<Result<Vec<_>, _>>()?;
        if joined == state {
            return Ok((state, rows));
        }
        state = joined;
    }
}

pub type Body<'a, 'g, E> = &'a dyn Fn(&[Expr<'g>]) -> Result<Vec<Expr<'g>>, E>;

/// The types of what `body` makes of such arguments. Nothing of it is kept.
pub fn types_from<'g, E>(
    graph: Graph<'g>,
    arguments: &[Type],
    body: Body<'_, 'g, E>,
) -> Result<Vec<Type>, E> {
    let trial = graph.function("trial", arguments, body)?;
    Ok(graph.edit(|builder| {
        let types = builder.signature(trial).1.to_vec();
        builder.erase(trial);
        types
    }))
}

/// The most exact type that holds the values of both.
pub fn common_type(a: Type, b: Type) -> Result<Type, String> {
    if a.element() != b.element() {
        return Err(format!("one value is both {a} and {b}"));
    }
    let sizes = a.shape().zip(b.shape()).and_then(|(a, b)| shape::join(a, b));
    Ok(Type::shaped(sizes.as_deref(), a.element()))
}

fn item_shape(graph: Graph, row: Type) -> Expr {
    row.shape().map_or_else(|| graph.int(-1), |sizes| graph.ints(sizes))
}

fn new_list<'g>(graph: Graph<'g>, row: Type, length: Option<Size<'g>>) -> Expr<'g> {
    let op = match length {
        Some(length) => item_shape(graph, row).op("tf.TensorListReserve", &[graph.size(length)]),
        None => item_shape(graph, row).op("tf.EmptyTensorList", &[graph.int(-1)]),
    };
    op.emit_as(Type::tensor(&[], Type::dialect("tf_type.variant", &[row])))
}
