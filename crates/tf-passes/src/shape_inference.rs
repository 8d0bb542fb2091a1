//! `tf-shape-inference`: makes each type as precise as the operands and callers allow.
//!
//! Types only ever narrow, and each is true when it is set, with one exception: a loop is first
//! assumed to keep the shapes it starts with, and if it does not, all that followed is undone.

mod backward;
mod calls;
mod facts;
mod finish;
mod host;
mod loops;

use rustc_hash::FxHashMap;
use tfmill_ir::{Diagnostic, Effect, Ir, Op, Query, Result, Traits, Type, Value, bail, ensure};
use tfmill_kernels::shape;
use tfmill_rewrite::{Pass, Run, options};
use tfmill_tf::partial;

use facts::Facts;

options! {
    pub struct ShapeInferenceOptions {
        /// Shapes for the arguments of @main, such as 1,?,3:4
        input_arg_shapes: String = String::new(),
    }
}

pub static SHAPE_INFERENCE: Pass<ShapeInferenceOptions> = Pass::on_module(
    "tf-shape-inference",
    "Refines the types of values, also across calls and loops",
    run,
);

pub static CHECK_SHAPES: Pass = Pass::on_module(
    "tf-check-shapes",
    "Reports the ops whose operands do not fit them",
    |ir, module, run| {
        ir.descendants(module)
            .into_iter()
            .filter_map(|op| misfit(&Query::new(ir, op)))
            .for_each(|error| run.report(error));
        Ok(())
    },
);

/// How often facts that flow against the order of ops are carried round again.
const MOST_ROUNDS: usize = 10;
/// Nested loops multiply the visits to an op. Past this many on average, no op is visited again.
const VISITS_PER_OP: usize = 100;
/// Larger constants are data, on which no shape depends.
const MOST_EVALUATED_ELEMENTS: i64 = 256;

fn run(ir: &mut Ir, module: Op, run: &mut Run<ShapeInferenceOptions>) -> Result {
    let shapes = run.options.input_arg_shapes.as_str();
    if !shapes.is_empty() {
        pin_arguments(ir, module, shapes)?;
    }
    infer_shapes(ir, module);
    // XLA compiles every branch, so what does not fit there is wrong whether it runs or not.
    let compiled =
        ir.descendants(module).into_iter().filter(|&op| ir.name(op).starts_with("tf.XlaConv"));
    compiled.filter_map(|op| misfit(&Query::new(ir, op))).for_each(|error| run.report(error));
    Ok(())
}

fn misfit(query: &Query) -> Option<Diagnostic> {
    tfmill_ir::require!(query.ir.dialect_name(query.op) == "tf");
    Some(query.ir.error(
        query.op,
        format!("does not fit its operands: {}", tfmill_tf::infer::misfit(query)?),
    ))
}

fn pin_arguments(ir: &mut Ir, module: Op, shapes: &str) -> Result {
    let Some(main) = ir.lookup(module, "main") else {
        bail!("has no function @main to give the input shapes to")
    };
    let (args, shapes) = (ir.function_args(main).to_vec(), shapes.split(':').collect::<Vec<_>>());
    ensure!(
        args.len() == shapes.len(),
        "has {} arguments in @main, but {} input shapes",
        args.len(),
        shapes.len()
    );
    for (arg, text) in args.into_iter().zip(shapes) {
        let size = |size: &str| if size == "?" { Some(shape::OPEN) } else { size.parse().ok() };
        let sizes: Option<Vec<i64>> = text.split_terminator(',').map(size).collect();
        let Some(ty) = sizes.and_then(|sizes| ir.ty(arg).refine(ir.ty(arg).with_shape(&sizes)))
        else {
            bail!("cannot give the shape '{text}' to an argument of type {}", ir.ty(arg));
        };
        ir.set_type(arg, ty);
    }
    ir.sync_signature(main);
    Ok(())
}

/// Refines the types in every function of `module`.
pub fn infer_shapes(ir: &mut Ir, module: Op) {
    let mut mentions: FxHashMap<Op, Vec<Op>> = FxHashMap::default();
    for (user, name) in ir.symbol_uses(module) {
        if let Some(function) = ir.lookup(module, name) {
            mentions.entry(function).or_default().push(user);
        }
    }
    let mut functions = ir.functions(module);
    functions.sort_by_key(|function| mentions.contains_key(function));
    let visits = ir.op_capacity() * VISITS_PER_OP;
    let mut inference = Inference {
        ir,
        facts: Facts::default(),
        mentions,
        stack: Vec::new(),
        visits,
        unsettled: false,
        stale_callers: false,
    };
    for _ in 0..MOST_ROUNDS {
        functions.iter().for_each(|&function| inference.visit_function(function));
        if !std::mem::take(&mut inference.stale_callers) {
            break;
        }
        inference.facts.forget_visits();
    }
    let declared = inference.facts.declared_types();
    finish::reconcile(ir, &functions, &declared);
}

struct Inference<'a> {
    ir: &'a mut Ir,
    facts: Facts,
    /// The ops that name each function.
    mentions: FxHashMap<Op, Vec<Op>>,
    /// The functions that are being visited.
    stack: Vec<Op>,
    /// How many more visits to ops there may be before none is repeated.
    visits: usize,
    /// Whether the sweep has met an op that could learn from later ones.
    unsettled: bool,
    /// Whether a function has changed after some of its callers were visited.
    stale_callers: bool,
}

/// What is known of a value that has one type or the other.
fn join(a: Type, b: Type) -> Type {
    if a == b || !a.is_tensor() {
        return a;
    }
    let element = match (a.dialect_name(), a.params(), b.params()) {
        (Some(name), &[a], &[b]) if a.element() == b.element() => {
            Type::dialect(name, &[join(a, b)])
        }
        (Some(name), a, b) if a != b => Type::dialect(name, &[]),
        _ => a.element(),
    };
    Type::shaped(a.shape().zip(b.shape()).and_then(|(a, b)| shape::join(a, b)).as_deref(), element)
}

impl Inference<'_> {
    /// Adds what `ty` says to the type of `value`, unless they contradict each other.
    fn refine(&mut self, value: Value, ty: Type) {
        self.facts.set_type(self.ir, value, refined(self.ir.ty(value), ty));
    }

    /// `target` is `source` under another name.
    fn forward(&mut self, source: Value, target: Value) {
        self.refine(target, self.ir.ty(source));
        self.facts.copy(self.ir, source, target);
    }

    /// Each result of `op` is the matching value of one of the alternatives.
    fn merge_results(&mut self, op: Op, alternatives: &[Vec<Value>]) {
        for (index, result) in self.ir.results(op).to_vec().into_iter().enumerate() {
            let sources: Option<Vec<Value>> =
                alternatives.iter().map(|values| values.get(index).copied()).collect();
            match sources.as_deref().unwrap_or_default() {
                [] => {}
                &[only] => self.forward(only, result),
                [first, rest @ ..] => {
                    self.refine(
                        result,
                        self.ir.types(rest).into_iter().fold(self.ir.ty(*first), join),
                    );
                }
            }
        }
    }

    /// Visits `ops` until they teach nothing more.
    fn settle(&mut self, ops: &[Op]) {
        let outer = self.unsettled;
        for _ in 0..MOST_ROUNDS {
            let mark = self.facts.changes();
            self.unsettled = false;
            ops.iter().for_each(|&op| self.visit(op));
            if !self.unsettled || self.facts.changes() == mark || self.visits == 0 {
                break;
            }
        }
        self.unsettled = outer;
    }

    fn sweep(&mut self, op: Op) {
        self.ir.children(op).collect::<Vec<_>>().into_iter().for_each(|child| self.visit(child));
    }

    fn yielded(&self, op: Op) -> Vec<Vec<Value>> {
        let blocks = self.ir.regions(op).iter().filter_map(|&region| self.ir.blocks(region).last());
        blocks.map(|&block| self.ir.yielded(block).to_vec()).collect()
    }

    fn visit(&mut self, op: Op) {
        self.visits = self.visits.saturating_sub(1);
        match self.ir.name(op) {
            "tf.While" | "tf.WhileRegion" => self.visit_loop(op),
            "tf.If" | "tf.Case" | "tf.TPUPartitionedCall" => self.visit_call(op),
            _ if self.ir.def(op).callee.is_some() => self.visit_call(op),
            "tf.IfRegion" | "tf.CaseRegion" => {
                self.sweep(op);
                self.merge_results(op, &self.yielded(op));
            }
            "tf_executor.graph"
            | "tf_executor.island"
            | "tf_device.launch"
            | "tf_device.cluster"
            | "tf_device.parallel_execute" => {
                self.sweep(op);
                self.merge_results(op, &[self.yielded(op).concat()]);
            }
            "tf._XlaHostComputeMlir" => self.visit_host_module(op),
            "tf.XlaHostCompute" => self.visit_host_function(op),
            "tf_executor.LoopCond" | "tensor.cast" => {
                self.merge_results(op, &[self.ir.operands(op).to_vec()])
            }
            name => {
                if !self.ir.regions(op).is_empty() && !self.ir.has(op, Traits::SYMBOL_TABLE) {
                    self.sweep(op);
                }
                self.infer(op);
                self.evaluate(op);
                self.learn_from_users(op, name);
                self.visit_computations(op, name);
            }
        }
    }

    fn infer(&mut self, op: Op) {
        let is_final = |&result: &Value| {
            self.ir.ty(result).is_static() && self.ir.ty(result).dialect_name().is_none()
        };
        if self.ir.results(op).iter().all(is_final) {
            return;
        }
        let types = Query { ir: self.ir, op, knowledge: &self.facts }.infer().unwrap_or_default();
        for (index, ty) in types.into_iter().enumerate().take(self.ir.results(op).len()) {
            self.refine(self.ir.results(op)[index], ty);
        }
    }

    /// Works out the elements of short results, in whole or in part.
    fn evaluate(&mut self, op: Op) {
        let ir = &*self.ir;
        let is_short = |&value: &Value| {
            ir.ty(value).num_elements().is_some_and(|len| len <= MOST_EVALUATED_ELEMENTS)
        };
        let Some(first) = ir.result(op).filter(|_| ir.results(op).iter().all(is_short)) else {
            return;
        };
        if ir.has(op, Traits::CONSTANT)
            || self.facts.is_constant(first)
            || ir.effect(op) == Effect::Write
        {
            return;
        }
        let is_cheap = |value: &Value| ir.constant_attr(*value).is_none() || is_short(value);
        let query = Query { ir, op, knowledge: &self.facts };
        if let Some(tensors) = ir.operands(op).iter().all(is_cheap).then(|| query.eval()).flatten()
        {
            ir.results(op)
                .iter()
                .zip(tensors)
                .for_each(|(&result, tensor)| self.facts.set_constant(ir, result, tensor));
        } else if ir.ty(first).is_int() && ir.dialect_name(op) == "tf" {
            let partials = partial::evaluate(&query).unwrap_or_default();
            ir.results(op)
                .iter()
                .zip(partials)
                .for_each(|(&result, partial)| self.facts.set_partial(ir, result, partial));
        }
    }
}

/// `ty` and what `more` adds to it. If their elements disagree, only the shape is taken.
fn refined(ty: Type, more: Type) -> Type {
    ty.refine(more).or_else(|| ty.refine(more.with_element(ty.element()))).unwrap_or(ty)
}
