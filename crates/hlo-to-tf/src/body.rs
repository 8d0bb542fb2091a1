//! The bodies of reductions, sorts and scatters. They are written for scalars, and are computed
//! here for whole tensors at once.

use crate::site::HloSite;
use crate::{bits, elementwise};
use tfmill_hlo_passes::build::{HloExpr, list};
use tfmill_ir::{Mapping, Op, Traits, Type, Value, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const LAST_RESORTS: &[Rule] = lowerings!["map" => map];

/// A region whose ops all work on each element alone.
pub struct Body<'g> {
    args: Vec<Expr<'g>>,
    steps: Vec<Site<'g>>,
    results: Vec<Value>,
}

impl<'g> Body<'g> {
    /// The first region of the op, if it takes and gives so many scalars.
    pub fn of(site: Site<'g>, takes: usize, gives: usize) -> Option<Body<'g>> {
        let (args, ops, results) = site.read(|ir, op| {
            let block = ir.body(op)?;
            let is_step = |&it: &Op| ir.block(it) == Some(block) && ir.next(it).is_some();
            let ops: Vec<Op> = ir.children(op).filter(is_step).collect();
            Some((ir.args(block).to_vec(), ops, ir.yielded(block).to_vec()))
        })?;
        let steps = ops.into_iter().map(|op| site.graph.site(op)).collect();
        let body = Body { args: site.graph.exprs(&args), steps, results };
        let are_scalars = |values: &[Expr]| values.iter().all(|it| it.rank() == Some(0));
        let is_fit = |step: &Site| {
            let is_constant = step.read(|ir, op| ir.has(op, Traits::CONSTANT));
            let mut rules = elementwise::RULES.iter().chain(bits::COMPLETING);
            (is_constant || is_copy(*step) || rules.any(|rule| rule.applies_to(step.name())))
                && are_scalars(&[step.operands(), step.results()].concat())
        };
        require!(takes > 0 && (body.args.len(), body.results.len()) == (takes, gives));
        require!(are_scalars(&body.args) && are_scalars(&site.graph.exprs(&body.results)));
        body.steps.iter().all(is_fit).then_some(body)
    }

    /// Copies the ops for `args`, which have one shape or are scalars. `like` has that shape.
    pub fn apply(&self, args: &[Expr<'g>], like: Expr<'g>) -> Vec<Expr<'g>> {
        let (graph, mut copies) = (like.graph, Mapping::default());
        for (own, arg) in self.args.iter().zip(args) {
            copies.insert(own.value, arg.cast(own.element()).value);
        }
        for step in &self.steps {
            let operands: Vec<Expr> =
                step.operands().iter().map(|it| graph.expr(copies.get(it.value))).collect();
            let copy = if is_copy(*step) {
                operands[0]
            } else if operands.iter().all(|it| it.rank() == Some(0)) {
                step.copy(&operands).emit_as(step.ty())
            } else {
                let operands: Vec<Expr> =
                    operands.into_iter().map(|it| filling(it, like)).collect();
                step.copy(&operands).emit_as(like.ty().with_element(step.ty().element()))
            };
            copies.insert(step.results()[0].value, copy.value);
        }
        self.results.iter().map(|&it| filling(graph.expr(copies.get(it)), like)).collect()
    }

    /// Combines what has been gathered so far with what comes next.
    pub fn combine(&self, earlier: &[Expr<'g>], later: &[Expr<'g>]) -> Vec<Expr<'g>> {
        let like = if later[0].rank() == Some(0) { earlier[0] } else { later[0] };
        self.apply(&[earlier, later].concat(), like)
    }
}

/// Whether the op, on a scalar, changes nothing.
fn is_copy(site: Site) -> bool {
    matches!(site.mnemonic(), "broadcast_in_dim" | "reshape")
}

/// A scalar in the shape of `like`, by a broadcast that the rules for its users see through.
pub fn filling<'g>(x: Expr<'g>, like: Expr<'g>) -> Expr<'g> {
    if x.rank() != Some(0) || like.rank() == Some(0) {
        return x;
    }
    let broadcast = match like.ty().is_static() {
        true => x.hlo("broadcast_in_dim", &[]),
        false => x.hlo("dynamic_broadcast_in_dim", &[like.measure(Type::I32)]),
    };
    broadcast.attr("broadcast_dimensions", list(&[])).emit_as(like.ty().with_element(x.element()))
}

/// The inputs of a reduction, and as many initial values.
pub fn inputs_and_initial<'g>(site: Site<'g>) -> Option<[Vec<Expr<'g>>; 2]> {
    let (mut inputs, count) = (site.operands(), site.types().len());
    require!(count > 0 && inputs.len() == 2 * count);
    let initial = inputs.split_off(count);
    let is_fit = initial.iter().all(|it| it.rank() == Some(0))
        && inputs.iter().all(|it| it.rank().is_some());
    is_fit.then_some([inputs, initial])
}

fn map(site: Site) -> Option<Vec<Expr>> {
    let inputs = site.operands();
    Some(Body::of(site, inputs.len(), 1)?.apply(&inputs, inputs[0]))
}
