//! Variables, loop values and the results of branches: what holds a tensor without computing.

use crate::keep_float::is_kept;
use crate::roles::is_real;
use std::collections::BTreeMap;
use tfmill_ir::{Block, Ir, Op, Value, require};

/// One stored tensor. All that goes in and comes out must have one type.
#[derive(Default)]
pub struct Carrier {
    /// The operands by which it is written.
    pub inlets: Vec<(Op, usize)>,
    /// The values by which it is read.
    pub outlets: Vec<Value>,
}

impl Carrier {
    /// Those that hold real numbers, unless the user keeps them in float.
    pub fn all(ir: &Ir) -> Vec<Carrier> {
        let mut all = variables(ir);
        for op in ir.descendants(ir.module()).into_iter().filter(|&op| !is_kept(ir, op)) {
            all.extend((0..ir.results(op).len()).filter_map(|index| match ir.name(op) {
                "tfl.while" => loop_value(ir, op, index),
                "tfl.if" => branch_result(ir, op, index),
                _ => None,
            }));
        }
        all.retain(|it| it.members(ir).all(|value| is_real(ir, value)));
        all
    }

    pub fn written<'a>(&'a self, ir: &'a Ir) -> impl Iterator<Item = Value> + 'a {
        self.inlets.iter().filter_map(|&(op, index)| ir.operand(op, index))
    }

    pub fn members<'a>(&'a self, ir: &'a Ir) -> impl Iterator<Item = Value> + 'a {
        self.outlets.iter().copied().chain(self.written(ir))
    }
}

fn yielded(ir: &Ir, block: Block, index: usize) -> Option<(Op, usize)> {
    ir.last(block).filter(|&end| index < ir.operands(end).len()).map(|end| (end, index))
}

fn loop_value(ir: &Ir, op: Op, index: usize) -> Option<Carrier> {
    let (condition, body) = (ir.region_body(op, 0)?, ir.region_body(op, 1)?);
    let values = [ir.results(op), ir.args(condition), ir.args(body)];
    Some(Carrier {
        inlets: vec![(op, index), yielded(ir, body, index)?],
        outlets: values.iter().map(|values| values.get(index).copied()).collect::<Option<_>>()?,
    })
}

fn branch_result(ir: &Ir, op: Op, index: usize) -> Option<Carrier> {
    let inlet = |branch| yielded(ir, ir.region_body(op, branch)?, index);
    Some(Carrier { inlets: vec![inlet(0)?, inlet(1)?], outlets: vec![ir.results(op)[index]] })
}

/// The variables whose handles go nowhere but to reads and writes.
fn variables(ir: &Ir) -> Vec<Carrier> {
    let mut users = BTreeMap::<_, Vec<Op>>::new();
    for op in ir.find_all(ir.module(), "tfl.var_handle") {
        let name = ["container", "shared_name"].map(|attr| ir.str_attr(op, attr));
        users.entry(name).or_default().extend(ir.results(op).iter().flat_map(|&it| ir.users(it)));
    }
    let variable = |users: Vec<Op>| {
        let mut carrier = Carrier::default();
        for op in users {
            require!(!is_kept(ir, op));
            match ir.name(op) {
                "tfl.read_variable" => carrier.outlets.extend(ir.result(op)),
                "tfl.assign_variable" => carrier.inlets.push((op, 1)),
                _ => return None,
            }
        }
        Some(carrier)
    };
    users.into_values().filter_map(variable).collect()
}
