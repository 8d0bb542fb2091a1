//! Running blocks, loops, branches and calls.

use crate::kernels::layers::Images;
use crate::lists::{self, List};
use crate::node::{Memory, Node, fits};
use crate::quantized::Quantized;
use crate::state::State;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::sync::Arc;
use tfmill_ir::{
    Block, DType, Ir, Knowledge, Name, Op, Query, Result, Tensor, Traits, Type, Value, View, bail,
    ensure,
};
use tfmill_tfl::{self as tfl, Layer, LayerKind, Role};
use tfmill_vector_kernels::Taps;

/// Sees each tensor that is computed, and each argument.
pub type Observer<'a> = &'a mut dyn FnMut(Value, &Tensor);

/// Computes an op that has no kernel from its operands, if it can.
pub type StandIn = fn(&Ir, Op, &[Tensor]) -> Option<Vec<Tensor>>;

#[derive(Clone)]
pub enum Datum {
    Tensor(Tensor),
    /// Names a variable or a table.
    Handle(String),
    List(List),
    /// Comes from a custom op that was skipped.
    Unknown,
    /// An omitted operand, a control token, or a value that is no longer needed.
    Nothing,
}

impl Datum {
    pub fn tensor(&self) -> Option<&Tensor> {
        if let Datum::Tensor(tensor) = self { Some(tensor) } else { None }
    }
}

/// What a running op knows: the data of its operands.
struct Operands<'a> {
    values: &'a [Value],
    data: &'a [Datum],
    /// Of each value, if they are too many to search.
    places: Option<FxHashMap<Value, usize>>,
}

impl<'a> Operands<'a> {
    fn new(values: &'a [Value], data: &'a [Datum]) -> Operands<'a> {
        let places = (values.len() > 32).then(|| values.iter().copied().zip(0..).collect());
        Operands { values, data, places }
    }

    fn tensor(&self, value: Value) -> Option<&Tensor> {
        let place = match &self.places {
            Some(places) => places.get(&value).copied(),
            None => self.values.iter().position(|&own| own == value),
        };
        self.data[place?].tensor()
    }
}

impl Knowledge for Operands<'_> {
    fn ty(&self, ir: &Ir, value: Value) -> Type {
        self.tensor(value).map_or(ir.ty(value), Type::of)
    }

    fn constant(&self, _: &Ir, value: Value) -> Option<Tensor> {
        self.tensor(value).cloned()
    }

    fn is_running(&self) -> bool {
        true
    }
}

/// The pixels of `input` that a convolution has read for each pixel of `result`.
pub fn taps(ir: &Ir, op: Op, input: &Tensor, result: &Tensor) -> Option<Arc<Taps>> {
    let layer = Layer::of(ir, op)?;
    let (values, data) = ([ir.operand(op, layer.input)?], [Datum::Tensor(input.clone())]);
    let &[_, height, width, _] = &ir.ty(ir.operand(op, layer.weights)?).static_shape()?[..] else {
        return None;
    };
    let query = Query { ir, op, knowledge: &Operands::new(&values, &data) };
    let node = Node { query, memory: &Memory::default(), quantized: &Quantized::default() };
    let target = (layer.kind == LayerKind::Transposed).then(|| result.dims());
    Some(Images::<f32>::new(&node, layer.input, &[height, width], target.as_deref())?.taps)
}

/// The ops of a block but its constants and terminator, each with the values that nothing needs after it.
type Plan = Arc<[(Op, Vec<Value>)]>;

/// Runs the functions of one module. Variables keep their values from call to call. A clone shares
/// the weights that have been packed so far, and can run on another thread.
#[derive(Clone)]
pub struct Interpreter {
    ir: Arc<Ir>,
    quantized: Arc<Quantized>,
    /// By value, with the constants from the start. One table serves all functions, so none may call itself.
    values: Vec<Datum>,
    plans: FxHashMap<Block, Plan>,
    running: Vec<Op>,
    initializers: Vec<Op>,
    called_once: FxHashSet<Op>,
    state: State,
    memory: Memory,
    skips_custom_ops: bool,
    is_observed: bool,
    /// The op after which a run is broken off.
    last: Option<Op>,
    /// The op whose integer kernel last failed on the values that it got, as the runtime's would.
    pub failed_kernel: Option<Op>,
    pub stand_in: StandIn,
    /// The kinds of op that the stand-in has computed.
    pub stood_in_for: BTreeSet<Name>,
    is_cancelled: fn() -> bool,
}

/// Deeper calls would exhaust the stack.
const DEEPEST_CALLS: usize = 200;

impl Interpreter {
    /// Works on a copy, whose ops and values have the same ids. A loop may be endless, so each turn
    /// asks `is_cancelled`.
    pub fn new(ir: &Ir, is_cancelled: fn() -> bool) -> Interpreter {
        let (module, mut ir) = (ir.module(), ir.clone());
        // A damaged one stays, and stops the run that reaches it.
        let _ = crate::sparse::densify(&mut ir, module);
        let quantized = Arc::new(Quantized::take_from(&mut ir));
        Interpreter {
            values: constants(&ir),
            initializers: tfmill_tf::saved_model::initializers(&ir, ir.module()),
            ir: Arc::new(ir),
            quantized,
            plans: FxHashMap::default(),
            running: Vec::new(),
            called_once: FxHashSet::default(),
            state: State::default(),
            memory: Memory::default(),
            skips_custom_ops: false,
            is_observed: true,
            last: None,
            failed_kernel: None,
            stand_in: |_, _, _| None,
            stood_in_for: BTreeSet::new(),
            is_cancelled,
        }
    }

    /// As [`Interpreter::run`], but custom ops are skipped, and so is all that depends on them.
    pub fn observe(
        &mut self,
        function: Op,
        inputs: &[Tensor],
        observe: Observer,
    ) -> Result<Vec<Option<Tensor>>> {
        self.skips_custom_ops = true;
        let outcome = self.start(function, inputs, observe);
        self.skips_custom_ops = false;
        Ok(outcome?.iter().map(|output| output.tensor().cloned()).collect())
    }

    /// As [`Interpreter::observe`], but only as far as `last`, an op in the function's own block.
    pub fn observe_until(
        &mut self,
        last: Op,
        function: Op,
        inputs: &[Tensor],
        observe: Observer,
    ) -> Result {
        self.last = Some(last);
        let outcome = self.observe(function, inputs, observe);
        self.last = None;
        outcome.map(drop)
    }

    /// As [`Interpreter::observe`], but nothing is dequantized for an observer.
    pub fn outputs(&mut self, function: Op, inputs: &[Tensor]) -> Result<Vec<Option<Tensor>>> {
        self.unobserved(|this, unseen| this.observe(function, inputs, unseen))
    }

    /// As [`Interpreter::run`], but nothing is dequantized for an observer.
    pub fn run_unobserved(&mut self, function: Op, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.unobserved(|this, unseen| this.run(function, inputs, unseen))
    }

    fn unobserved<T>(&mut self, work: impl FnOnce(&mut Self, Observer) -> T) -> T {
        self.is_observed = false;
        let outcome = work(self, &mut |_, _| {});
        self.is_observed = true;
        outcome
    }

    /// Runs one op by itself. `given` has the real numbers for its operands, but for constants.
    pub fn replay(
        &mut self,
        op: Op,
        given: &dyn Fn(Value) -> Option<Tensor>,
    ) -> Option<Vec<Tensor>> {
        self.unobserved(|this, unseen| this.alone(op, given, unseen))
    }

    fn alone(
        &mut self,
        op: Op,
        given: &dyn Fn(Value) -> Option<Tensor>,
        unseen: Observer,
    ) -> Option<Vec<Tensor>> {
        let ir = self.ir.clone();
        for &operand in ir.operands(op) {
            if !is_constant(&ir, operand) {
                self.bind(&[operand], vec![Datum::Tensor(given(operand)?)], unseen).ok()?;
            }
        }
        let data = self.op(op, unseen).ok()?;
        self.bind(ir.results(op), data, unseen).ok()?;
        let results = self.real(ir.results(op), self.read(ir.results(op)));
        let values = ir.operands(op).iter().chain(ir.results(op));
        for value in values.filter(|&&value| !is_constant(&ir, value)) {
            self.values[value.index()] = Datum::Nothing;
        }
        results.iter().map(|result| result.tensor().cloned()).collect()
    }

    /// Quantized inputs and outputs are the real numbers that they stand for.
    pub fn run(
        &mut self,
        function: Op,
        inputs: &[Tensor],
        observe: Observer,
    ) -> Result<Vec<Tensor>> {
        let outputs = self.start(function, inputs, observe)?;
        let tensors = outputs.iter().map(|output| output.tensor().cloned()).collect::<Option<_>>();
        tensors.ok_or_else(|| "an output is not a plain tensor".into())
    }

    /// Frees the packed weights. An op that runs again packs its own anew.
    pub fn forget_weights(&mut self) {
        self.memory.prepared.take();
    }

    /// Has each fused LSTM start a new sequence. Gives the largest magnitude that its cell had.
    pub fn reset_lstms(&mut self) -> Vec<(Op, f32)> {
        self.memory.recurrent.take().into_iter().map(|(op, state)| (op, state.peak)).collect()
    }

    fn start(&mut self, function: Op, inputs: &[Tensor], observe: Observer) -> Result<Vec<Datum>> {
        for initializer in std::mem::take(&mut self.initializers) {
            self.call(initializer, Vec::new(), observe)?;
        }
        self.failed_kernel = None;
        let outputs =
            self.call(function, inputs.iter().cloned().map(Datum::Tensor).collect(), observe)?;
        Ok(self.real(self.ir.body(function).map_or(&[], |body| self.ir.yielded(body)), outputs))
    }

    fn call(&mut self, function: Op, inputs: Vec<Datum>, observe: Observer) -> Result<Vec<Datum>> {
        let body = self.ir.body(function).ok_or("calls a function without a body")?;
        ensure!(!self.running.contains(&function), "calls a function that is already running");
        ensure!(self.running.len() < DEEPEST_CALLS, "is nested in too many calls");
        self.running.push(function);
        let outputs = self.block(body, inputs, observe);
        self.running.pop();
        outputs
    }

    fn block(&mut self, block: Block, inputs: Vec<Datum>, observe: Observer) -> Result<Vec<Datum>> {
        let ir = self.ir.clone();
        self.bind(ir.args(block), inputs, observe)?;
        let plan = self.plans.entry(block).or_insert_with(|| plan(&ir, block)).clone();
        for (op, spent) in plan.iter() {
            let done =
                self.op(*op, observe).and_then(|data| self.bind(ir.results(*op), data, observe));
            done.map_err(|error| error.or_at(&ir, *op))?;
            spent.iter().for_each(|value| self.values[value.index()] = Datum::Nothing);
            if self.last == Some(*op) {
                break;
            }
        }
        Ok(self.read(ir.yielded(block)))
    }

    fn read(&self, values: &[Value]) -> Vec<Datum> {
        values.iter().map(|value| self.values[value.index()].clone()).collect()
    }

    /// The data of these values, with real numbers for steps.
    fn real(&self, values: &[Value], data: Vec<Datum>) -> Vec<Datum> {
        let real = |(&value, datum): (&Value, Datum)| match datum {
            Datum::Tensor(held) => Datum::Tensor(self.quantized.real(value, &held)),
            other => other,
        };
        values.iter().zip(data).map(real).collect()
    }

    fn bind(&mut self, values: &[Value], data: Vec<Datum>, observe: Observer) -> Result {
        ensure!(
            values.len() == data.len(),
            "has {} values where {} are due",
            data.len(),
            values.len()
        );
        for (&value, mut datum) in values.iter().zip(data) {
            if let Datum::Tensor(tensor) = &mut datum {
                ensure!(
                    fits(tensor.shape()),
                    "gives a tensor too large to hold: {:?}",
                    tensor.shape()
                );
                *tensor = self.quantized.hold(value, tensor).as_ref().unwrap_or(tensor).evaluated();
                if self.is_observed {
                    observe(value, &self.quantized.real(value, tensor));
                }
            }
            self.values[value.index()] = datum;
        }
        Ok(())
    }

    fn op(&mut self, op: Op, observe: Observer) -> Result<Vec<Datum>> {
        let ir = self.ir.clone();
        let mut operands = self.read(ir.operands(op));
        let is_skipped = self.skips_custom_ops && ir.is(op, tfl::Custom::NAME);
        if is_skipped || operands.iter().any(|operand| matches!(operand, Datum::Unknown)) {
            return Ok(vec![Datum::Unknown; ir.results(op).len()]);
        }
        let region = |index| ir.region_body(op, index).ok_or("lacks a region");
        match ir.name(op) {
            tfl::While::NAME | "tf.WhileRegion" => {
                while is_true(&self.block(region(0)?, operands.clone(), observe)?)? {
                    if (self.is_cancelled)() {
                        bail!("was cancelled");
                    }
                    operands = self.block(region(1)?, operands, observe)?;
                }
                Ok(operands)
            }
            tfl::If::NAME | "tf.IfRegion" => {
                self.block(region(usize::from(!is_true(&operands)?))?, Vec::new(), observe)
            }
            "tf.CaseRegion" => {
                let last = ir.regions(op).len().saturating_sub(1);
                let known = Operands::new(ir.operands(op), &operands);
                let index = Query { ir: &ir, op, knowledge: &known }.int(0);
                let index = usize::try_from(index.ok_or("has no branch index")?).unwrap_or(last);
                self.block(region(index.min(last))?, Vec::new(), observe)
            }
            "tf.If" => {
                let branch = if is_true(&operands)? { "then_branch" } else { "else_branch" };
                self.call(
                    ir.resolve(op, branch).ok_or("lacks a branch")?,
                    operands.split_off(1),
                    observe,
                )
            }
            tfl::ControlNode::NAME => {
                Ok([self.block(region(0)?, Vec::new(), observe)?, vec![Datum::Nothing]].concat())
            }
            tfl::CallOnce::NAME => {
                let name = ir.str_attr(op, "session_init_function").unwrap_or_default();
                let function = ir.lookup(op, name).ok_or("lacks its function")?;
                match self.called_once.insert(function) {
                    true => self.call(function, Vec::new(), observe),
                    false => Ok(Vec::new()),
                }
            }
            "tf.Identity" | "tf.IdentityN" | "quantfork.stats" => Ok(operands),
            "tf.Assert" => is_true(&operands)?.then(Vec::new).ok_or("fails".into()),
            "tf.NoOp" | "tf.PrintV2" => Ok(Vec::new()),
            _ => match ir.callee(op) {
                Some(function) => self.call(function, operands, observe),
                None if self.quantized.ops.contains(&op) => {
                    match self.in_integers(op, &operands)? {
                        Some(results) => Ok(results.into_iter().map(Datum::Tensor).collect()),
                        None => self.compute(&ir, op, &self.real(ir.operands(op), operands)),
                    }
                }
                None => self.compute(&ir, op, &operands),
            },
        }
    }

    fn in_integers(&mut self, op: Op, operands: &[Datum]) -> Result<Option<Vec<Tensor>>> {
        let (ir, quantized) = (&*self.ir, &*self.quantized);
        let is_steps = |(value, datum): (&Value, &Datum)| {
            quantized.steps.contains_key(value)
                && datum.tensor().is_some_and(|held| held.dtype() == DType::I16)
        };
        // What is picked from constants alone is read lazily, such as a few rows of a large table.
        let role = Role::of(ir, op);
        if quantized.hybrids.contains_key(&op)
            || role == Some(Role::Picks) && !ir.operands(op).iter().zip(operands).any(is_steps)
        {
            return Ok(None);
        }
        // A layer packs its weights straight from their codes.
        let weights = role.and_then(Role::layer).map(|layer| layer.weights);
        let steps = |(at, (&value, datum)): (usize, (&Value, &Datum))| {
            let constant = (weights != Some(at)).then(|| quantized.constant_steps(value)).flatten();
            constant.map_or_else(|| datum.clone(), Datum::Tensor)
        };
        let data: Vec<_> = ir.operands(op).iter().zip(operands).enumerate().map(steps).collect();
        let query = Query { ir, op, knowledge: &Operands::new(ir.operands(op), &data) };
        let outcome =
            crate::kernels::integer::run(&Node { query, memory: &self.memory, quantized });
        outcome.inspect_err(|_| self.failed_kernel = Some(op))
    }

    fn compute(&mut self, ir: &Ir, op: Op, operands: &[Datum]) -> Result<Vec<Datum>> {
        let query = Query { ir, op, knowledge: &Operands::new(ir.operands(op), operands) };
        let node = Node { query, memory: &self.memory, quantized: &self.quantized };
        if let Some(tensors) = crate::kernels::run(&node).or_else(|| query.eval()) {
            return Ok(tensors.into_iter().map(Datum::Tensor).collect());
        }
        if let Some(data) =
            self.state.run(&query, operands).or_else(|| lists::run(&query, operands))
        {
            return Ok(data);
        }
        let tensors: Option<Vec<_>> = operands.iter().map(|it| it.tensor().cloned()).collect();
        if let Some(results) = tensors.and_then(|tensors| (self.stand_in)(ir, op, &tensors)) {
            self.stood_in_for.insert(ir.name(op));
            return Ok(results.into_iter().map(Datum::Tensor).collect());
        }
        let types = (0..operands.len()).filter_map(|index| Some(query.ty(index)?.to_string()));
        let code =
            ir.str_attr(op, "custom_code").map(|code| format!("{code} ")).unwrap_or_default();
        bail!("{code}cannot be run by tfmill on ({})", types.collect::<Vec<_>>().join(", "))
    }
}

/// The first datum as a condition. As in TensorFlow, anything but one element counts by its size.
fn is_true(data: &[Datum]) -> Result<bool> {
    let condition = data.first().and_then(Datum::tensor).ok_or("has no condition")?;
    let is_single = condition.len() == 1
        && (condition.rank() == 0 || condition.dtype() == tfmill_ir::DType::Bool);
    Ok(if is_single { condition.get(0).is_true() } else { !condition.is_empty() })
}

fn is_constant(ir: &Ir, value: Value) -> bool {
    ir.defining_op(value).is_some_and(|op| ir.has(op, Traits::CONSTANT))
}

fn constants(ir: &Ir) -> Vec<Datum> {
    let mut values = vec![Datum::Nothing; ir.value_capacity()];
    for op in ir.descendants(ir.module()).into_iter().filter(|&op| ir.has(op, Traits::CONSTANT)) {
        if let Some((value, tensor)) = ir.result(op).zip(ir.get(op, "value")) {
            values[value.index()] = Datum::Tensor(tensor);
        }
    }
    values
}

fn plan(ir: &Ir, block: Block) -> Plan {
    let mut ops: Vec<Op> = ir.ops(block).collect();
    ops.pop();
    ops.retain(|&op| !ir.has(op, Traits::CONSTANT));
    let mut spent: FxHashMap<Op, Vec<Value>> = FxHashMap::default();
    for &op in &ops {
        for &result in ir.results(op) {
            let users = ir.users(result).filter_map(|user| ir.ancestor_in(block, user));
            let last =
                users.fold(op, |last, user| if ir.is_before(last, user) { user } else { last });
            spent.entry(last).or_default().push(result);
        }
    }
    ops.into_iter().map(|op| (op, spent.remove(&op).unwrap_or_default())).collect()
}
