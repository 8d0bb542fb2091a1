//! The channels between a cluster and its host.

use super::{inputs, is_on_host, is_transferable};
use crate::marks::{self, OUTSIDE};
use crate::topology::Host;
use crate::wrappers::{end_of, is_within, unique};
use crate::{program, sharding};
use rustc_hash::FxHashSet;
use tfmill_ir::{
    Attr, Attrs, Block, Builder, Bytes, Ir, Mapping, Name, Op, OpState, Position, Result, Type,
    Value,
};

/// On a host op: each core's host runs it on that core's share of the inputs.
pub(super) const PER_CORE: Name = "_xla_map_outside_compilation";

pub(super) struct Link {
    cluster: Op,
    /// What names the program and the core to talk to: the last operands of each host transfer.
    address: Vec<Value>,
    attrs: Attrs,
    /// Present if each core has a host computation of its own.
    cores: Option<usize>,
    next_channel: usize,
    /// The ops whose results the device no longer has.
    moved: FxHashSet<Op>,
}

fn has_open_result(ir: &Ir, op: Op) -> bool {
    ir.result_types(op).iter().any(|ty| !ty.is_static())
}

fn holds(ir: &Ir, group: &[Op], op: Op) -> bool {
    group.iter().any(|&member| ir.contains(member, op))
}

impl Link {
    pub fn new(ir: &mut Ir, cluster: Op, body: Block, host: &Host, cores: Option<usize>) -> Link {
        let kind = ir
            .str_attr(cluster, marks::DEVICE_TYPE)
            .filter(|kind| !kind.is_empty())
            .unwrap_or("TPU");
        let mut attrs = Attrs::new()
            .with("device_type", kind)
            .with("_xla_has_host_transfer", true)
            .with(OUTSIDE, "");
        let b = &mut Builder::new(ir, end_of(ir, body));
        let key = OpState::new("tf._XlaCompileMlirPlaceholderProgramKey");
        let mut address = vec![b.emit_as(Type::tensor(&[3], Type::string()), key)];
        match host.ordinal {
            Some(ordinal) => _ = attrs.set("device_ordinal", ordinal),
            None => {
                let ordinal =
                    OpState::new("tf._TPUDeviceOrdinalPlaceholder").attr("logical_core", 0i64);
                address.push(b.emit_as(Type::tensor(&[], Type::I64), ordinal));
            }
        }
        Link { cluster, address, attrs, cores, next_channel: 0, moved: FxHashSet::default() }
    }

    pub fn finish(self, ir: &mut Ir) {
        for value in self.address {
            if let Some(op) = ir.defining_op(value).filter(|&op| ir.is_unused(op)) {
                ir.erase(op);
            }
        }
    }

    fn new_channel(&mut self) -> usize {
        self.next_channel += 1;
        self.next_channel - 1
    }

    fn on_host(
        &mut self,
        ir: &mut Ir,
        at: Position,
        names: [Name; 2],
        key: &str,
        sent: &[Value],
        received: &[Type],
    ) -> Op {
        let state = OpState::of(names[self.address.len() - 1], &[sent, &self.address].concat());
        let op = Builder::new(ir, at)
            .build(state.results(received).attrs(self.attrs.clone()).attr("key", key));
        self.moved.insert(op);
        op
    }

    fn receive(&mut self, ir: &mut Ir, at: Position, key: &str, types: &[Type]) -> Op {
        self.on_host(ir, at, ["tf._XlaRecvAtHost", "tf._XlaRecvAtHostV2"], key, &[], types)
    }

    /// Makes the host's loop end when the device's does. Returns the place for the host's part of
    /// the condition.
    pub fn send_condition(&mut self, ir: &mut Ir, device: Block, host: Block) -> Option<Position> {
        let condition = *ir.yielded(device).first()?;
        let key = format!("while_condition_channel_{}", self.new_channel());
        let send =
            OpState::of("tf.XlaSendToHost", &[condition]).results(&[]).attr("key", key.as_str());
        Builder::new(ir, end_of(ir, device)).build(send);
        let receive = self.receive(ir, end_of(ir, host), &key, &[ir.ty(condition)]);
        ir.add_operand(ir.last(host)?, ir.result(receive)?);
        Some(Position::Before(receive))
    }

    /// The host can return a result of the cluster by itself, unless it only has a share.
    fn is_device_user(&self, ir: &Ir, user: Op) -> bool {
        let is_return = ir.parent(user) == Some(self.cluster) && ir.next(user).is_none();
        !is_on_host(ir, user) && (!is_return || self.cores.is_some())
    }

    /// The device needs what it uses, and the inputs of a host op whose shapes it must work out.
    fn is_routed_by_device(&self, ir: &Ir, value: Value, user: Op, is_open: bool) -> bool {
        let outermost = ir.ancestors(user).filter(|&op| super::is_marked(ir, op)).last();
        self.is_device_user(ir, user)
            || (is_transferable(ir.ty(value))
                && outermost.is_some_and(|op| {
                    !self.moved.contains(&op) && (is_open || has_open_result(ir, op))
                }))
    }

    /// The results of `group` that go to the device.
    fn outputs(&self, ir: &Ir, group: &[Op]) -> Vec<Value> {
        let users = |value| ir.users(value).filter(|&user| !holds(ir, group, user));
        let is_open = group.iter().any(|&op| has_open_result(ir, op));
        let results = group.iter().flat_map(|&op| ir.results(op).to_vec());
        results
            .filter(|&value| {
                users(value).any(|user| self.is_routed_by_device(ir, value, user, is_open))
            })
            .collect()
    }

    /// Whether `group` gives values of open shape, and only to further host ops.
    pub fn can_wait(&self, ir: &Ir, group: &[Op]) -> bool {
        let outputs = self.outputs(ir, group);
        outputs.iter().any(|&value| !ir.ty(value).is_static())
            && !outputs
                .iter()
                .flat_map(|&value| ir.users(value))
                .any(|user| self.is_device_user(ir, user))
    }

    /// The inputs of `group` that come from the device. To work out open shapes, it needs them all.
    fn inputs(&self, ir: &Ir, group: &[Op], is_open: bool) -> Vec<Value> {
        let mut values = unique(group.iter().flat_map(|&op| inputs(ir, op)));
        values.retain(|&value| {
            let def = ir.defining_op(value);
            let is_devices =
                is_within(ir, value, self.cluster) && !def.is_some_and(|op| is_on_host(ir, op));
            let is_reachable =
                !def.is_some_and(|op| group.contains(&op) || self.moved.contains(&op));
            is_devices || (is_open && is_reachable && is_transferable(ir.ty(value)))
        });
        values
    }

    /// Moves `group` to `host`, and leaves one op in its place that exchanges values with it.
    pub fn transfer(&mut self, ir: &mut Ir, group: &[Op], host: Position) -> Result {
        let Some((&last, block)) = group.last().zip(group.first().and_then(|&op| ir.block(op)))
        else {
            return Ok(());
        };
        let outputs = self.outputs(ir, group);
        let is_open = outputs.iter().any(|&value| !ir.ty(value).is_static());
        let sent = self.inputs(ir, group, is_open);
        if let Some(&value) =
            sent.iter().chain(&outputs).find(|&&value| !is_transferable(ir.ty(value)))
        {
            return Err(
                ir.error(last, format!("cannot exchange a {} with the device", ir.ty(value)))
            );
        }
        self.moved.extend(group);
        if sent.is_empty() && outputs.is_empty() {
            group.iter().for_each(|&op| ir.place(op, host));
            return Ok(());
        }

        let channel = self.new_channel();
        let send_key = match group.len() == 1 && ir.is(last, "tf.IfRegion") && sent.len() == 1 {
            true => format!("if_predicate_channel_{channel}"),
            false => format!("host_compute_channel_{channel}_args"),
        };
        let recv_key = format!("host_compute_channel_{channel}_retvals");
        let shapes =
            if is_open { shape_function(ir, group, &sent, &outputs) } else { String::new() };
        let exchange = OpState::new("tf._XlaHostComputeMlir").attr("host_mlir_module", shapes);
        let exchange =
            exchange.attr("send_key", send_key.as_str()).attr("recv_key", recv_key.as_str());
        let returned = self.exchange(ir, last, exchange, &sent, &outputs)?;

        let any_open = group.iter().any(|&op| has_open_result(ir, op));
        for (&value, on_device) in outputs.iter().zip(returned) {
            ir.replace_uses_if(value, on_device, |ir, used| {
                !holds(ir, group, used.op) && self.is_routed_by_device(ir, value, used.op, any_open)
            });
        }
        if !sent.is_empty() {
            let receive = self.receive(ir, host, &send_key, &ir.types(&sent));
            for (&value, copy) in sent.iter().zip(ir.results(receive).to_vec()) {
                ir.replace_uses_if(value, copy, |ir, used| {
                    let later =
                        ir.ancestor_in(block, used.op).filter(|&op| super::is_marked(ir, op));
                    holds(ir, group, used.op)
                        || later.is_some_and(|op| !is_open && !has_open_result(ir, op))
                });
            }
        }
        group.iter().for_each(|&op| ir.place(op, host));
        if !outputs.is_empty() {
            self.on_host(
                ir,
                host,
                ["tf._XlaSendFromHost", "tf._XlaSendFromHostV2"],
                &recv_key,
                &outputs,
                &[],
            );
        }
        Ok(())
    }

    /// Builds the device's side before `op`, and returns the device's copies of `outputs`.
    fn exchange(
        &self,
        ir: &mut Ir,
        op: Op,
        mut state: OpState,
        sent: &[Value],
        outputs: &[Value],
    ) -> Result<Vec<Value>> {
        let Some(cores) = self.cores else {
            state.operands = sent.to_vec();
            let state = state.results(&ir.types(outputs));
            let exchange = Builder::before(ir, op).build(state);
            return Ok(ir.results(exchange).to_vec());
        };
        let shares = |values: &[Value]| {
            values.iter().map(|&value| share(ir, op, value, cores)).collect::<Result<Vec<_>>>()
        };
        let (sent_shares, output_shares) = (shares(sent)?, shares(outputs)?);
        let stated = common_sharding(ir, op, sent)?;
        let b = &mut Builder::before(ir, op);
        let convert = |b: &Builder, name, value, whole: Value| {
            let by_rows =
                || sharding::encode(&sharding::by_rows(b.rank(whole).unwrap_or(1), cores as i64));
            let state = OpState::of(name, &[value])
                .attr("manual_sharding", stated.clone().unwrap_or_else(by_rows));
            state.attr("dim", -1i64).attr("unspecified_dims", Vec::<Attr>::new())
        };
        for (&value, ty) in sent.iter().zip(sent_shares) {
            state
                .operands
                .push(b.emit_as(ty, convert(b, "tf.XlaSpmdFullToShardShape", value, value)));
        }
        let exchange = b.build(state.results(&output_shares).attr("manual_sharding", true));
        let parts = b.results(exchange).to_vec();
        let join = |(&value, part): (&Value, Value)| {
            let join = convert(b, "tf.XlaSpmdShardToFullShape", part, value);
            b.emit_as(b.ty(value), join.attr("full_shape", Attr::shape(b.shape(value))))
        };
        Ok(outputs.iter().zip(parts).map(join).collect())
    }
}

/// The type of one core's rows of `value`.
fn share(ir: &Ir, op: Op, value: Value, cores: usize) -> Result<Type> {
    let ty = ir.ty(value);
    match ty.shape() {
        Some([rows, rest @ ..]) if ty.is_static() && rows % cores as i64 == 0 => {
            Ok(ty.with_shape(&[&[rows / cores as i64], rest].concat()))
        }
        _ => Err(ir.error(op, format!("cannot share the rows of {ty} among {cores} cores"))),
    }
}

fn common_sharding(ir: &Ir, op: Op, values: &[Value]) -> Result<Option<Bytes>> {
    let stated: Vec<_> =
        values.iter().map(|&value| sharding::stated(ir, ir.defining_op(value)?)).collect();
    if stated.iter().any(|each| each.is_none() || *each != stated[0]) {
        return Err(
            ir.error(op, "runs for each core, so all its inputs need one explicit sharding")
        );
    }
    Ok(stated.into_iter().next().flatten())
}

/// A copy of `group` as a function, from which the compiler infers the shapes of `outputs`.
fn shape_function(ir: &mut Ir, group: &[Op], sent: &[Value], outputs: &[Value]) -> String {
    let function =
        ir.new_function("host_func", &ir.types(sent), &ir.types(outputs), ir.loc(group[0]).clone());
    let mut mapping = Mapping::default();
    mapping.insert_all(sent, ir.function_args(function));
    ir.add_symbol(group[0], function);
    if let Some(body) = ir.body(function) {
        let mut unknown = unique(group.iter().flat_map(|&op| inputs(ir, op)));
        unknown.retain(|value| {
            !sent.contains(value) && !ir.defining_op(*value).is_some_and(|op| group.contains(&op))
        });
        let b = &mut Builder::at_end(ir, body);
        for value in unknown {
            mapping.insert(value, b.emit_as(b.ty(value), OpState::new("tf.Placeholder")));
        }
        group.iter().for_each(|&op| _ = b.insert_copy(op, &mut mapping));
        let results: Vec<Value> = outputs.iter().map(|&value| mapping.get(value)).collect();
        b.build(OpState::of("func.return", &results));
    }
    let text = program::serialize(ir, function, "host_func", Attrs::new());
    ir.erase(function);
    text
}
