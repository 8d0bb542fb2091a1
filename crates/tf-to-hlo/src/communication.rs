//! Transfers between a device and its host, as `mhlo.send` and `mhlo.recv`.
//!
//! MHLO orders them by a token, which each takes from the one before. So a token is passed through
//! every branch, loop and call that leads to a transfer. A public function keeps its signature and
//! makes its own token; its callers get a private copy that takes theirs.

use crate::collectives::{Channels, Link};
use crate::sharding;
use std::collections::BTreeSet;
use tfmill_ir::{Attr, Attrs, Block, Builder, Ir, Mapping, Name, Op, OpState, Result, Type, Value};
use tfmill_rewrite::{Pass, Run};

pub static COMMUNICATION: Pass = Pass::on_module(
    "xla-legalize-tf-communication",
    "Lowers transfers to and from the host to MHLO, and orders them by tokens",
    legalize,
);

const TRANSFERS: [Name; 3] = ["tf._XlaHostComputeMlir", "tf.XlaRecvFromHost", "tf.XlaSendToHost"];

fn token_type() -> Type {
    Type::dialect("mhlo.token", &[])
}

fn callee(ir: &Ir, op: Op) -> Option<Op> {
    ir.is(op, "func.call").then(|| ir.callee(op)).flatten()
}

/// The transfers, and all ops and functions that lead to one.
fn carriers(ir: &Ir, module: Op) -> Result<BTreeSet<Op>> {
    let ops = ir.descendants(module);
    let calls: Vec<(Op, Op)> = ops.iter().filter_map(|&op| Some((op, callee(ir, op)?))).collect();
    let mut pending: Vec<Op> =
        ops.into_iter().filter(|&op| TRANSFERS.contains(&ir.name(op))).collect();
    let mut found = BTreeSet::new();
    while let Some(op) = pending.pop() {
        let Some(function) = ir.enclosing_function(op) else { continue };
        for outer in ir.ancestors(op).take_while(|&outer| outer != function) {
            if outer != op && !matches!(ir.name(outer), "mhlo.case" | "mhlo.if" | "mhlo.while") {
                let fault =
                    format!("talks to the host inside {}, which takes no token", ir.name(outer));
                return Err(ir.error(op, fault));
            }
            found.insert(outer);
        }
        if ir.regions(function).iter().any(|&region| ir.blocks(region).len() != 1) {
            return Err(ir.error(function, "talks to the host, and so must have one block"));
        }
        if found.insert(function) {
            pending.extend(calls.iter().filter(|call| call.1 == function).map(|call| call.0));
        }
    }
    Ok(found)
}

fn calls_of(ir: &Ir, module: Op, function: Op) -> Vec<Op> {
    let calls = ir.find_all(module, "func.call");
    calls.into_iter().filter(|&call| ir.callee(call) == Some(function)).collect()
}

fn legalize(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    let talking = carriers(ir, module)?;
    for function in ir.functions(module).into_iter().filter(|it| talking.contains(it)) {
        if ir.is_public(function) && !calls_of(ir, module, function).is_empty() {
            let copy = ir.clone_op(function, &mut Mapping::default());
            ir.set_public(copy, false);
            let name = ir.add_symbol(module, copy);
            for call in calls_of(ir, module, function) {
                ir.set_attr(call, "callee", Attr::Symbol(name));
            }
        }
    }
    let mut tokens =
        Tokens { carriers: carriers(ir, module)?, channels: Channels::of(ir, module, 1) };
    for function in ir.functions(module) {
        let Some(body) = ir.body(function).filter(|_| tokens.carriers.contains(&function)) else {
            continue;
        };
        if calls_of(ir, module, function).is_empty() {
            let start = OpState::new("mhlo.create_token");
            let token = Builder::at_start(ir, body).emit_as(token_type(), start);
            tokens.thread(ir, body, token);
        } else {
            let token = ir.add_arg(body, token_type());
            tokens.thread_and_yield(ir, body, token);
            ir.sync_signature(function);
        }
    }
    Ok(())
}

struct Tokens {
    carriers: BTreeSet<Op>,
    channels: Channels,
}

impl Tokens {
    /// Passes the token through the block, and gives the last one.
    fn thread(&mut self, ir: &mut Ir, block: Block, mut token: Value) -> Value {
        let carriers: Vec<Op> = ir.ops(block).filter(|op| self.carriers.contains(op)).collect();
        for op in carriers {
            if TRANSFERS.contains(&ir.name(op)) {
                token = self.transfer(ir, op, token);
                continue;
            }
            let blocks: Vec<Block> = ir.regions(op).iter().filter_map(|&it| ir.entry(it)).collect();
            match (ir.name(op), &blocks[..]) {
                ("func.call", _) => ir.add_operand(op, token),
                ("mhlo.while", &[test, body]) => {
                    ir.add_operand(op, token);
                    let [tested, carried] = [test, body].map(|it| ir.add_arg(it, token_type()));
                    self.thread(ir, test, tested);
                    self.thread_and_yield(ir, body, carried);
                }
                _ => blocks.iter().for_each(|&branch| self.thread_and_yield(ir, branch, token)),
            }
            token = ir.add_result(op, token_type());
        }
        token
    }

    fn thread_and_yield(&mut self, ir: &mut Ir, block: Block, token: Value) {
        let last = self.thread(ir, block, token);
        ir.last(block).into_iter().for_each(|terminator| ir.add_operand(terminator, last));
    }

    /// Sends all operands at once, and then receives all results at once.
    fn transfer(&mut self, ir: &mut Ir, op: Op, token: Value) -> Value {
        let (operands, types) = (ir.operands(op).to_vec(), ir.result_types(op));
        let builder = &mut Builder::before(ir, op);
        let mut sent = Vec::new();
        for (index, operand) in operands.into_iter().enumerate() {
            let send = OpState::of("mhlo.send", &[operand, token]);
            let send = send.attrs(self.attrs(builder, op, Link::ToHost, index));
            sent.push(builder.emit_as(token_type(), send));
        }
        let token = after_all(builder, &sent).unwrap_or(token);
        let (mut results, mut received) = (Vec::new(), Vec::new());
        for (index, ty) in types.into_iter().enumerate() {
            let recv = OpState::of("mhlo.recv", &[token]).results(&[ty, token_type()]);
            let recv = recv.attrs(self.attrs(builder, op, Link::FromHost, index));
            let recv = builder.build(recv);
            results.push(builder.results(recv)[0]);
            received.push(builder.results(recv)[1]);
        }
        let token = after_all(builder, &received).unwrap_or(token);
        ir.replace(op, &results);
        token
    }

    /// The host finds each value under the op's key, its direction and its place.
    fn attrs(&mut self, ir: &Ir, op: Op, link: Link, index: usize) -> Attrs {
        let (key, direction) = match link {
            Link::ToHost => ("send_key", "dtoh"),
            _ => ("recv_key", "htod"),
        };
        let key = ir.str_attr(op, key).or(ir.str_attr(op, "key")).unwrap_or_default();
        let meeting = Attrs::new()
            .with("_xla_host_transfer_handler_name", "tf_rendezvous")
            .with("_xla_host_transfer_rendezvous", format!("{key}_{direction}_{index}"));
        Attrs::new()
            .with("channel_handle", self.channels.open(link))
            .with("is_host_transfer", true)
            .with("mhlo.frontend_attributes", Attr::Dict(meeting.into()))
            .with(sharding::ATTR, sharding::of_transfer(ir.flag(op, "manual_sharding")))
    }
}

fn after_all(builder: &mut Builder, tokens: &[Value]) -> Option<Value> {
    match *tokens {
        [] | [_] => tokens.first().copied(),
        _ => Some(builder.emit_as(token_type(), OpState::of("mhlo.after_all", tokens))),
    }
}
