//! Variables, loop values and the results of branches: what holds a tensor without computing.
//!
//! A carrier is found from the op that owns it, or for a variable from the name that its handles
//! share. It lists each place where the tensor is written and read, so that all can be given one
//! grid at once.

use crate::constants::constant_ranges;
use crate::keep_float::is_kept;
use crate::roles::{Role, fixed_type, is_real, real_operands, role};
use std::collections::BTreeMap;
use tfmill_ir::{Block, Grid, Ir, Op, QuantType, Value, View, require};
use tfmill_tfl as tfl;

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
                tfl::While::NAME => loop_value(ir, op, index),
                tfl::If::NAME => branch_result(ir, op, index),
                _ => None,
            }));
        }
        all.retain(|it| it.members(ir).all(|value| is_real(ir, value)));
        all
    }

    /// The range of the grid on which kernels such as that of tanh give all that is written.
    pub fn fixed_range(&self, ir: &Ir, bits: u32) -> Option<(f32, f32)> {
        let computed = self.written(ir).filter(|&value| ir.constant_attr(value).is_none());
        let grids: Vec<_> = computed.map(|value| fixed_grid(ir, value)).collect::<Option<_>>()?;
        let grid = *grids.first().filter(|first| grids.iter().all(|it| it == *first))?;
        let quant = fixed_type(grid, &QuantType::storage(true, bits, false));
        let (scale, zero_point) = *quant.grids().first()?;
        // Symmetric grids are chosen by their reach.
        let lowest = if bits == 16 { -quant.range.1 } else { quant.range.0 };
        let [min, max] =
            [lowest, quant.range.1].map(|end| ((end - zero_point) as f64 * scale) as f32);
        let holds = |(low, high): (f32, f32)| min <= low && high <= max + scale as f32;
        constant_ranges(ir, self.written(ir)).into_iter().all(holds).then_some((min, max))
    }

    pub fn written<'a>(&'a self, ir: &'a Ir) -> impl Iterator<Item = Value> + 'a {
        self.inlets.iter().filter_map(|&(op, index)| ir.operand(op, index))
    }

    pub fn members<'a>(&'a self, ir: &'a Ir) -> impl Iterator<Item = Value> + 'a {
        self.outlets.iter().copied().chain(self.written(ir))
    }
}

fn fixed_grid(ir: &Ir, mut value: Value) -> Option<Grid> {
    loop {
        let op = ir.defining_op(value)?;
        match (role(ir, op)?, &real_operands(ir, op)[..]) {
            (Role::Fixed(grid), _) => return Some(grid),
            (role, &[(_, input)]) if role.keeps_grid() => value = input,
            _ => return None,
        }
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
    for op in ir.find_all(ir.module(), tfl::VarHandle::NAME) {
        let name = ["container", "shared_name"].map(|attr| ir.str_attr(op, attr));
        users.entry(name).or_default().extend(ir.results(op).iter().flat_map(|&it| ir.users(it)));
    }
    let variable = |users: Vec<Op>| {
        let mut carrier = Carrier::default();
        for op in users {
            require!(!is_kept(ir, op));
            match ir.name(op) {
                tfl::ReadVariable::NAME => carrier.outlets.extend(ir.result(op)),
                tfl::AssignVariable::NAME => carrier.inlets.push((op, 1)),
                _ => return None,
            }
        }
        Some(carrier)
    };
    users.into_values().filter_map(variable).collect()
}
