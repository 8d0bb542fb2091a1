//! Clustering for a compiler that must know some of its inputs before it runs.
//!
//! Such a compiler specializes a cluster on the rank, the shape or the value of an input. A policy
//! says which ops it takes, and what it must know of their operands for that.

use crate::schedule::Dependencies;
use crate::wrappers::{CLUSTER, inner_ops};
use rustc_hash::FxHashMap;
use tfmill_ir::{Ir, Op, OpState, Result, Traits, Value};
use tfmill_rewrite::{Pass, Run, options};
use tfmill_tf_flow::analysis::ModuleAccesses;

options! {
    pub(super) struct ClusterByPolicyOptions {
        /// The names of the ops that may be clustered
        oplist: Vec<String> = Vec::new(),
        /// Smaller clusters are not formed
        min_cluster_size: usize = 1,
        /// The 'policy' attribute of the clusters
        policy_name: String = String::new(),
    }
}

pub(super) static CLUSTER_BY_POLICY: Pass<ClusterByPolicyOptions> = Pass::on_module(
    "cluster-ops-by-policy",
    "Clusters connected ops of the listed kinds, as far as their shapes can be known beforehand",
    cluster,
);

/// What must be known of a value. Each includes the ones before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Constraint {
    Rank,
    Shape,
    Value,
}

#[derive(Default)]
pub struct Constraints(FxHashMap<Value, Constraint>);

/// Given what must be known of an op's results, what must be known of each operand. `None` if the
/// op cannot provide that.
type Policy = fn(&Ir, Op, Option<Constraint>) -> Option<Vec<Option<Constraint>>>;

impl Constraints {
    pub fn on(&self, value: Value) -> Option<Constraint> {
        self.0.get(&value).copied()
    }

    /// Keeps the stronger of two constraints on one value.
    pub fn require(&mut self, value: Value, constraint: Constraint) {
        let known = self.0.entry(value).or_insert(constraint);
        *known = constraint.max(*known);
    }

    /// Carries the constraints on the results of `op` to its operands, if `policy` can.
    pub fn propagate(&mut self, ir: &Ir, op: Op, policy: Policy) -> bool {
        let wanted = ir.results(op).iter().filter_map(|result| self.0.get(result)).max();
        let Some(needed) = policy(ir, op, wanted.copied()) else { return false };
        for (&operand, constraint) in ir.operands(op).iter().zip(needed) {
            constraint.into_iter().for_each(|constraint| self.require(operand, constraint));
        }
        true
    }
}

/// The operands whose values decide the shape of a result.
fn shaping_operands(name: &str) -> &'static [usize] {
    match name.trim_start_matches("tf.") {
        "Fill" | "Split" => &[0],
        "Reshape" | "Transpose" | "BroadcastTo" | "ExpandDims" | "Tile" | "Pad" | "Sum"
        | "Mean" | "Max" | "Min" | "Prod" | "All" | "Any" | "ArgMax" | "ArgMin" => &[1],
        "Slice" => &[1, 2],
        "Range" => &[0, 1, 2],
        "StridedSlice" => &[1, 2, 3],
        _ => &[],
    }
}

/// Only constants and shapes have values before the cluster runs.
pub fn static_shapes(
    ir: &Ir,
    op: Op,
    wanted: Option<Constraint>,
) -> Option<Vec<Option<Constraint>>> {
    let each = match (ir.name(op), wanted) {
        ("tf.Shape", Some(Constraint::Value)) => Some(Constraint::Shape),
        ("tf.Shape", _) | ("tf.Rank", Some(Constraint::Value)) => Some(Constraint::Rank),
        (_, Some(Constraint::Value)) if !ir.has(op, Traits::CONSTANT) => return None,
        _ => wanted,
    };
    let shaping = shaping_operands(ir.name(op));
    let of = |index| if shaping.contains(&index) { Some(Constraint::Value) } else { each };
    Some((0..ir.operands(op).len()).map(of).collect())
}

/// Grows each cluster from its last op towards the producers, which meet the constraints so far.
fn cluster(ir: &mut Ir, module: Op, run: &mut Run<ClusterByPolicyOptions>) -> Result {
    let accesses = ModuleAccesses::of(ir, module);
    let functions = ir.functions(module).into_iter();
    let orders: Vec<_> = functions.map(|it| (it, Dependencies::of(ir, it, &accesses))).collect();
    orders
        .iter()
        .try_for_each(|(function, order)| cluster_function(ir, *function, order, &run.options))
}

fn cluster_function(
    ir: &mut Ir,
    function: Op,
    order: &Dependencies,
    options: &ClusterByPolicyOptions,
) -> Result {
    let (listed, least) = (&options.oplist, options.min_cluster_size);
    let mut free = inner_ops(ir, function);
    free.retain(|&op| listed.iter().any(|it| it == ir.name(op)));
    while let Some(root) = free.pop() {
        let (mut constraints, mut members) = (Constraints::default(), vec![root]);
        constraints.propagate(ir, root, static_shapes);
        for index in (0..free.len()).rev() {
            let op = free[index];
            let mut users = ir.results(op).iter().flat_map(|&result| ir.users(result));
            if users.any(|user| members.contains(&user))
                && constraints.propagate(ir, op, static_shapes)
            {
                members.push(free.remove(index));
            }
        }
        while !members.is_empty() {
            let group = order.take_group(ir, &mut members);
            if group.len() >= least {
                let name = Some(options.policy_name.as_str()).filter(|name| !name.is_empty());
                let attrs = name.map(|name| ("policy", name.into())).into_iter().collect();
                order.enclose(ir, OpState::new(CLUSTER).attrs(attrs), &group);
            }
        }
    }
    Ok(())
}
