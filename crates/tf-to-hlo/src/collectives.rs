//! Ops in which the replicas of a program exchange values.

use tfmill_hlo::dimensions::Fields;
use tfmill_hlo_passes::build::{HloExpr, axis_of, combining, filled, op};
use tfmill_ir::{Attr, Ir, Name, Op, Result, Scalar, Tensor, Type, require};
use tfmill_rewrite::{Pass, Rule, replace_op};
use tfmill_tf::expr::{Draft, Expr, Site};

/// These name their replicas, and need no channel.
pub const RULES: &[Rule] = lowerings![
    "tf.AllToAll" => all_to_all,
    "tf.CollectivePermute" => permute,
    "tf.CrossReplicaSum" => replica_sum,
    "tf.XlaReduceScatter" => reduce_scatter,
    "tf.XlaReplicaId" => replica_id,
];

pub static COLLECTIVES: Pass = Pass::on_module(
    "xla-legalize-tf-collective",
    "Lowers the collectives of a group of devices to MHLO, and notes the group on the module",
    |ir, module, _| {
        let mut channels = Channels::of(ir, module, FIRST_CHANNEL);
        let ops = ir.descendants(module).into_iter().rev();
        let collectives: Vec<Op> = ops.filter(|&op| GROUPED.contains(&ir.name(op))).collect();
        for collective in collectives {
            lower(ir, module, collective, &mut channels)?;
        }
        for assignment in ir.find_all(module, "tf.CollectiveAssignGroupV2") {
            if ir.is_unused(assignment) {
                ir.erase(assignment);
            }
        }
        Ok(())
    },
);

const GROUPED: [Name; 5] = [
    "tf.CollectiveAllToAllV2",
    "tf.CollectiveGatherV2",
    "tf.CollectiveReduceScatterV2",
    "tf.CollectiveReduceV2",
    "tf.XlaAllReduce",
];

/// The channels below are left to transfers to the host.
const FIRST_CHANNEL: i64 = 10_000;
/// No group has more devices.
const LARGEST_GROUP: i64 = 1 << 20;

/// Between whom a channel runs, by XLA's numbers.
#[derive(Clone, Copy)]
pub enum Link {
    Devices = 1,
    ToHost = 2,
    FromHost = 3,
}

/// Hands out the channels that no op has yet.
pub struct Channels {
    taken: Vec<i64>,
    next: i64,
}

impl Channels {
    pub fn of(ir: &Ir, module: Op, first: i64) -> Channels {
        let handle = |op| Fields::of(ir.attr(op, "channel_handle")?)?.0.remove("handle");
        let taken = ir.descendants(module).into_iter().filter_map(handle).flatten().collect();
        Channels { taken, next: first }
    }

    pub fn open(&mut self, link: Link) -> Attr {
        while self.taken.contains(&self.next) {
            self.next += 1;
        }
        let text = format!("#mhlo.channel_handle<handle = {}, type = {}>", self.next, link as i32);
        self.next += 1;
        Attr::Opaque(text.into(), None)
    }
}

/// The replicas that work together: a row for each group.
struct Groups {
    members: Tensor,
    count: i64,
    size: i64,
}

impl Groups {
    fn assigned(assignment: Expr) -> Option<Groups> {
        let &[count, size] = assignment.static_shape()? else { return None };
        let members = Tensor::from_vec(&[count as usize, size as usize], assignment.as_ints()?);
        Some(Groups { members, count, size })
    }

    /// Those of one of [`GROUPED`], and the key that the runtime knows all their devices by.
    fn of(site: Site) -> Option<(Groups, i64)> {
        let stated = site.operand(1)?;
        if site.name() == "tf.XlaAllReduce" {
            return Some((Groups::assigned(stated)?, 0));
        }
        if let Some([assignment, _, _]) = stated.made_by("tf.CollectiveAssignGroupV2") {
            return Some((Groups::assigned(assignment)?, 0));
        }
        let size = stated.as_int().filter(|size| (1..=LARGEST_GROUP).contains(size))?;
        let members = Tensor::from_vec(&[1, size as usize], (0..size).collect());
        Some((Groups { members, count: 1, size }, site.operand(2)?.as_int()?))
    }

    fn op<'g>(&self, x: Expr<'g>, mnemonic: &str) -> Draft<'g> {
        x.hlo(mnemonic, &[]).attr("replica_groups", self.members.clone())
    }

    /// Combines as the op says, with `draft`, which has the result type `ty`.
    fn reduce<'g>(&self, site: Site<'g>, draft: Draft<'g>, ty: Type) -> Option<Expr<'g>> {
        let merge = site.get::<String>("reduce_op").or(site.get("merge_op"));
        let combiner = match merge.as_deref().unwrap_or("Add") {
            "Add" | "Mean" => "add",
            "Mul" => "multiply",
            "Max" => "maximum",
            "Min" => "minimum",
            _ => return None,
        };
        let total = || combining(draft, combiner, ty.element()).emit_as(ty);
        if !site.says("reduce_op", "Mean") && !site.says("final_op", "Div") {
            return Some(total());
        }
        let count = filled(site.graph, ty, Scalar::Int(self.size))?;
        Some(total().hlo("divide", &[count]).emit_as(ty))
    }
}

fn lower(ir: &mut Ir, module: Op, collective: Op, channels: &mut Channels) -> Result {
    let Some((groups, key)) = Site::at(ir, collective, Groups::of) else {
        return Err(ir.error(collective, "needs a group that is constant"));
    };
    let facts = [
        ("tf2xla.collective_info.group_size", groups.count * groups.size),
        ("tf2xla.collective_info.group_key", key),
    ];
    for (name, value) in facts {
        if let Some(other) = ir.get::<i64>(module, name).filter(|&other| other != value) {
            let fault = format!("has {value} for {name}, and a program has only one: {other}");
            return Err(ir.error(collective, fault));
        }
        ir.set_attr(module, name, value as i32);
    }
    let first_new = ir.op_capacity();
    let result = Site::at(ir, collective, |site| Some(exchange(site, &groups, channels)?.value));
    let result = result
        .ok_or_else(|| ir.error(collective, "needs a tensor, and known sizes to take a mean"))?;
    let earlier = std::iter::successors(ir.previous(collective), |&it| ir.previous(it));
    for made in earlier.take_while(|it| it.index() >= first_new).collect::<Vec<_>>() {
        for op in [vec![made], ir.descendants(made)].concat() {
            tfmill_hlo::change_dialect(ir, op, "mhlo");
        }
    }
    replace_op(ir, collective, &[result]);
    Ok(())
}

/// The ops that cut or join do so along the first axis.
fn exchange<'g>(site: Site<'g>, groups: &Groups, channels: &mut Channels) -> Option<Expr<'g>> {
    let (x, ty) = (site.operand(0).filter(|x| x.ty().is_tensor())?, site.ty());
    let mut start = |mnemonic| match site.says("mode", "CrossReplica") {
        true => groups.op(x, mnemonic),
        false => groups.op(x, mnemonic).attr("channel_handle", channels.open(Link::Devices)),
    };
    match site.name() {
        "tf.CollectiveGatherV2" => {
            Some(start("all_gather").attr("all_gather_dim", 0i64).emit_as(ty))
        }
        "tf.CollectiveAllToAllV2" => {
            Some(regrouping(groups.op(x, "all_to_all"), 0, 0, groups.size).emit_as(ty))
        }
        "tf.CollectiveReduceScatterV2" => {
            groups.reduce(site, start("reduce_scatter").attr("scatter_dimension", 0i64), ty)
        }
        _ => groups.reduce(site, start("all_reduce"), x.ty()),
    }
}

fn regrouping(draft: Draft, split: i64, concat: i64, count: i64) -> Draft {
    draft.attr("split_dimension", split).attr("concat_dimension", concat).attr("split_count", count)
}

fn all_to_all(site: Site) -> Option<Expr> {
    let [x, assignment] = site.inputs()?;
    let axis = |name| axis_of(site.get(name)?, x.rank()?);
    let (split, concat) = (axis("split_dimension")?, axis("concat_dimension")?);
    let draft = Groups::assigned(assignment)?.op(x, "all_to_all");
    Some(regrouping(draft, split, concat, site.get("split_count")?).emit_as(site.ty()))
}

fn permute(site: Site) -> Option<Expr> {
    let [x, pairs] = site.inputs()?;
    let pairs = Groups::assigned(pairs).filter(|pairs| pairs.size == 2)?.members;
    Some(x.hlo("collective_permute", &[]).attr("source_target_pairs", pairs).emit_as(x.ty()))
}

fn replica_sum(site: Site) -> Option<Expr> {
    let [x, assignment] = site.inputs()?;
    let groups = Groups::assigned(assignment)?;
    groups.reduce(site, groups.op(x, "all_reduce"), x.ty())
}

fn reduce_scatter(site: Site) -> Option<Expr> {
    let [x, assignment, axis] = site.inputs()?;
    let (groups, axis) = (Groups::assigned(assignment)?, axis_of(axis.as_int()?, x.rank()?)?);
    require!(site.ty().rank().is_some());
    groups.reduce(site, groups.op(x, "reduce_scatter").attr("scatter_dimension", axis), site.ty())
}

fn replica_id(site: Site) -> Option<Expr> {
    Some(op(site.graph, "replica_id", &[]).emit_as(Type::tensor(&[], Type::U32)).cast(Type::I32))
}
