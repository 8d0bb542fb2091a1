//! Types that flow into functions and back out.

use tfmill_ir::{Attr, Ir, Op, Type, Value};
use tfmill_tf_flow::calls::{CallSite, Flow};

use super::{Inference, join, refined};

/// Deeper callees wait for the next round, which keeps the stack short.
const DEEPEST_CALL: usize = 100;

/// The functions of which a call or a branch runs one, and the values that it passes.
pub fn call_parts(ir: &Ir, op: Op) -> Option<(Vec<Op>, &[Value])> {
    if ir.is(op, "tf.TPUPartitionedCall") {
        let (_device, passed) = ir.operands(op).split_last()?;
        let callee = ir.resolve(op, "f").filter(|&f| ir.function_args(f).len() == passed.len())?;
        return Some((vec![callee], passed));
    }
    let site = CallSite::of(ir, op).filter(|site| site.flow != Flow::Loop)?;
    let passed = site.inputs(ir);
    Some((site.functions, passed))
}

/// What the maker of the dataset that `op` reads states of its elements.
fn element_shapes(ir: &Ir, op: Op) -> Option<Vec<Attr>> {
    let maker = ir.defining_op(ir.operand(op, 0)?)?;
    // Other ops with this attribute describe their own results by it.
    let makes_dataset = ir.name(maker).contains("Dataset") && !ir.name(maker).contains("DatasetTo");
    ir.get(maker, "output_shapes").filter(|_| makes_dataset && !ir.is(maker, "tf.ReduceDataset"))
}

/// The op by which a function returns, if it has just one.
pub fn only_return(ir: &Ir, function: Op) -> Option<Op> {
    let last_ops =
        ir.blocks(*ir.regions(function).first()?).iter().filter_map(|&block| ir.last(block));
    let mut returns = last_ops.filter(|&op| ir.successors(op).is_empty());
    returns.next().filter(|_| returns.next().is_none())
}

impl Inference<'_> {
    pub(super) fn visit_function(&mut self, function: Op) {
        if self.stack.len() >= DEEPEST_CALL {
            self.stale_callers = true;
        } else if !self.stack.contains(&function) && self.facts.begin_visit(function) {
            self.stack.push(function);
            self.settle(&self.ir.children(function).collect::<Vec<_>>());
            self.stack.pop();
        }
    }

    /// The ops that name `function`, unless the world outside calls it too.
    pub(super) fn all_callers(&self, function: Op) -> &[Op] {
        let is_entry = ["tf_saved_model.exported_names", "tf.entry_function"]
            .iter()
            .any(|attr| self.ir.attrs(function).contains(attr));
        self.mentions
            .get(&function)
            .filter(|_| !is_entry || !self.ir.is_public(function))
            .map_or(&[], Vec::as_slice)
    }

    /// Lets `narrow` refine the arguments of a function, then brings its body up to date.
    pub(super) fn enter(&mut self, function: Op, narrow: impl FnOnce(&mut Self, &[Value])) {
        let (mark, args) = (self.facts.changes(), self.ir.function_args(function).to_vec());
        narrow(self, &args);
        if self.facts.changes() != mark {
            self.facts.forget_visit(function);
            self.stale_callers |=
                self.all_callers(function).len() > 1 || self.stack.contains(&function);
        }
        self.visit_function(function);
    }

    pub(super) fn returned(&self, function: Op) -> Vec<Value> {
        only_return(self.ir, function).map(|op| self.ir.operands(op).to_vec()).unwrap_or_default()
    }

    pub(super) fn visit_call(&mut self, op: Op) {
        let Some((callees, passed)) = call_parts(self.ir, op) else { return };
        let passed = passed.to_vec();
        for &callee in &callees {
            self.enter(callee, |this, args| {
                for (index, (&arg, &value)) in args.iter().zip(&passed).enumerate() {
                    if this.all_callers(callee) == [op] {
                        this.forward(value, arg);
                    } else if let Some(ty) = this.passed_by_all(callee, arg, index) {
                        this.refine(arg, ty);
                    }
                }
            });
        }
        self.merge_results(
            op,
            &callees.iter().map(|&callee| self.returned(callee)).collect::<Vec<_>>(),
        );
    }

    /// What every caller knows of an argument, if that is news. Later callers are asked first,
    /// since they are the least likely to know more.
    fn passed_by_all(&self, callee: Op, arg: Value, index: usize) -> Option<Type> {
        let (declared, mut common) = (self.ir.ty(arg), None);
        for &caller in self.all_callers(callee).iter().rev() {
            let (_, passed) =
                call_parts(self.ir, caller).filter(|(callees, _)| callees.contains(&callee))?;
            let ty = self.ir.ty(passed[index]);
            common = Some(common.map_or(ty, |common| join(common, ty)))
                .filter(|&ty| refined(declared, ty) != declared);
            common?;
        }
        common
    }

    /// Visits the functions that an op applies to scalars or to the elements of a dataset.
    pub(super) fn visit_computations(&mut self, op: Op, name: &str) {
        let attrs: &[&str] = match name {
            "tf.XlaReduceWindow" => &["computation"],
            "tf.XlaSelectAndScatter" => &["select", "scatter"],
            "tf.XlaReduce" | "tf.XlaVariadicReduce" | "tf.XlaVariadicReduceV2" => &["reducer"],
            "tf.XlaScatter" => &["update_computation"],
            "tf.XlaVariadicSort" => &["comparator"],
            "tf.MapDataset" | "tf.FlatMapDataset" | "tf.ReduceDataset" => &["f"],
            "tf.TakeWhileDataset" | "tf.FilterDataset" => &["predicate"],
            _ => return,
        };
        for attr in attrs {
            let Some(function) =
                self.ir.resolve(op, attr).filter(|&function| self.all_callers(function) == [op])
            else {
                continue;
            };
            self.enter(function, |this, args| {
                if name.starts_with("tf.Xla") {
                    return args
                        .iter()
                        .for_each(|&arg| this.refine(arg, this.ir.ty(arg).with_shape(&[])));
                }
                // The captured values come last, both here and there.
                let state =
                    this.ir.attr(op, "Tstate").and_then(Attr::as_array).map_or(0, <[Attr]>::len);
                let captured = this.ir.operands(op).get(1 + state..).unwrap_or_default().to_vec();
                captured
                    .iter()
                    .rev()
                    .zip(args.iter().rev())
                    .for_each(|(&value, &arg)| this.forward(value, arg));
                // The parts of an element stand between the state and those.
                let parts = args.get(state..args.len().saturating_sub(captured.len()));
                let shapes = element_shapes(this.ir, op).unwrap_or_default();
                if let Some(parts) = parts.filter(|parts| parts.len() == shapes.len()) {
                    for (&part, shape) in parts.iter().zip(shapes) {
                        if let Attr::Shape(Some(sizes)) = shape {
                            this.refine(part, this.ir.ty(part).with_shape(&sizes));
                        }
                    }
                }
            });
        }
    }
}
