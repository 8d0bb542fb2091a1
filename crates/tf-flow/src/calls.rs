//! The call graph, and the ops that pass their operands on to functions.

use crate::support::cast_all;
use rustc_hash::FxHashMap;
use tfmill_ir::{Attr, Builder, Ir, Mapping, Name, Op, OpState, Traits, Value};

/// How an op runs the functions that it names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Call,
    /// The first operand picks one of the functions: `tf.If` and `tf.Case`.
    Branch,
    /// The functions are the condition and the body.
    Loop,
}

/// A call, `tf.If`, `tf.Case` or `tf.While`.
pub struct CallSite {
    pub op: Op,
    pub flow: Flow,
    pub functions: Vec<Op>,
}

impl CallSite {
    /// `None` for other ops, and if a function is missing or does not fit the op.
    pub fn of(ir: &Ir, op: Op) -> Option<CallSite> {
        let named = |attrs: [&str; 2]| attrs.iter().map(|attr| ir.resolve(op, attr)).collect();
        let (flow, functions): (Flow, Option<Vec<Op>>) = match ir.name(op) {
            "tf.If" => (Flow::Branch, named(["then_branch", "else_branch"])),
            "tf.While" => (Flow::Loop, named(["cond", "body"])),
            "tf.Case" => {
                let branches = ir.attr(op, "branches")?.as_array()?.iter();
                (Flow::Branch, branches.map(|name| ir.lookup(op, name.as_symbol()?)).collect())
            }
            _ => (Flow::Call, Some(vec![ir.callee(op)?])),
        };
        let site = CallSite { op, flow, functions: functions? };
        let inputs = ir.operands(op).len().checked_sub(site.first_input())?;
        let takes = |&f: &Op| ir.has(f, Traits::FUNCTION) && ir.signature(f).0.len() == inputs;
        let gives = |&f: &Op| ir.signature(f).1.len() == ir.results(op).len();
        let fits = site.functions.iter().all(takes) && site.producers().iter().all(gives);
        (fits && (flow != Flow::Loop || inputs == ir.results(op).len())).then_some(site)
    }

    /// The position of the operand that becomes each function's first argument.
    pub fn first_input(&self) -> usize {
        usize::from(self.flow == Flow::Branch)
    }

    /// The operands that become arguments.
    pub fn inputs<'a>(&self, ir: &'a Ir) -> &'a [Value] {
        &ir.operands(self.op)[self.first_input()..]
    }

    /// The functions whose results become the op's.
    pub fn producers(&self) -> &[Op] {
        &self.functions[usize::from(self.flow == Flow::Loop)..]
    }

    /// Points the op at other functions.
    pub fn retarget(&mut self, ir: &mut Ir, functions: Vec<Op>) {
        let symbols: Vec<Attr> = functions.iter().map(|&function| symbol(ir, function)).collect();
        let attrs: &[Name] = match ir.name(self.op) {
            "tf.If" => &["then_branch", "else_branch"],
            "tf.While" => &["cond", "body"],
            "tf.Case" => &[],
            _ if ir.attrs(self.op).contains("callee") => &["callee"],
            _ => &["f"],
        };
        for (attr, symbol) in attrs.iter().zip(&symbols) {
            ir.set_attr(self.op, attr, symbol.clone());
        }
        if attrs.is_empty() {
            ir.set_attr(self.op, "branches", symbols);
        }
        self.functions = functions;
    }
}

/// A reference to `function`.
pub fn symbol(ir: &Ir, function: Op) -> Attr {
    Attr::Symbol(tfmill_ir::intern(ir.symbol_name(function).unwrap_or_default()))
}

/// Calls `function` with `func.call`, casting the inputs as that needs.
pub fn call(b: &mut Builder, function: Op, inputs: &[Value]) -> Vec<Value> {
    let (input_types, result_types) = b.signature(function);
    let state = OpState::of("func.call", &cast_all(b, inputs, input_types));
    let call = b.build(state.attr("callee", symbol(b, function)).results(result_types));
    b.results(call).to_vec()
}

/// Adds a private copy of `function` to its module, under `name` or a variant of it.
pub fn copy_function(ir: &mut Ir, function: Op, name: &str) -> Op {
    let copy = ir.clone_op(function, &mut Mapping::default());
    ir.set_attr(copy, "sym_name", name);
    ir.set_public(copy, false);
    ir.add_symbol(function, copy);
    copy
}

/// The functions that `root`, or an op inside it, names: once for each mention.
pub fn mentioned_functions(ir: &Ir, root: Op) -> Vec<Op> {
    let mentions = ir.symbol_uses(root).into_iter();
    let symbols = mentions.filter_map(|(user, name)| ir.lookup(user, name));
    symbols.filter(|&symbol| ir.has(symbol, Traits::FUNCTION)).collect()
}

/// The functions of a module in an order that suits analyses which need their callees' results.
pub struct CallOrder {
    /// Each function after all that it mentions, as far as recursion allows.
    pub callees_first: Vec<Op>,
    pub is_recursive: bool,
}

impl CallOrder {
    pub fn of(ir: &Ir, module: Op) -> CallOrder {
        let mut order = CallOrder { callees_first: Vec::new(), is_recursive: false };
        let mut finished: FxHashMap<Op, bool> = FxHashMap::default();
        let mut pending: Vec<_> = ir.functions(module).into_iter().map(|f| (f, false)).collect();
        pending.reverse();
        while let Some((function, is_leaving)) = pending.pop() {
            if is_leaving {
                finished.insert(function, true);
                order.callees_first.push(function);
            } else if let Some(is_finished) = finished.get(&function) {
                order.is_recursive |= !is_finished;
            } else {
                finished.insert(function, false);
                pending.push((function, true));
                pending.extend(mentioned_functions(ir, function).into_iter().map(|f| (f, false)));
            }
        }
        order
    }
}

/// For each symbol of `module`, the ops that mention it: once for each mention.
pub fn symbol_users(ir: &Ir, module: Op) -> FxHashMap<Op, Vec<Op>> {
    let mut users: FxHashMap<Op, Vec<Op>> = FxHashMap::default();
    for (user, name) in ir.symbol_uses(module) {
        ir.lookup(user, name).into_iter().for_each(|f| users.entry(f).or_default().push(user));
    }
    users
}
