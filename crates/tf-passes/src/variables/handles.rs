//! Follows resource handles through a whole module, across calls, branches and loops.

use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{
    Attr, Block, Builder, Ir, Loc, Op, OpState, Origin, Result, Scalar, Tensor, Traits, Type, Value,
};
use tfmill_rewrite::replace_op;
use tfmill_tf::data_type::is_resource;
use tfmill_tf::saved_model::bound_input;
use tfmill_tf::signature_of;
use tfmill_tf_flow::calls::CallSite;

/// Values that hold the same handle, or any of the same few.
#[derive(Default)]
pub struct Class {
    pub values: Vec<Value>,
    /// One op for each resource: the first that makes its handle, or its global tensor.
    pub sources: Vec<Op>,
    /// Whether a handle comes from a caller that the module does not show.
    pub is_open: bool,
    /// The ops that [`freeze`] can replace.
    pub readers: Vec<Op>,
    /// The ops that write the resource, or might.
    pub writers: Vec<Op>,
}

impl Class {
    /// The resource, if it can only be one.
    pub fn source(&self) -> Option<Op> {
        self.sources.first().copied().filter(|_| self.sources.len() == 1 && !self.is_open)
    }
}

const READERS: [&str; 6] = [
    "tf.DisableCopyOnRead",
    "tf.ReadVariableOp",
    "tf.ResourceGather",
    "tf.ResourceGatherNd",
    "tf.VarIsInitializedOp",
    "tf.VariableShape",
];

/// A disjoint-set forest of values.
struct Flow<'a> {
    ir: &'a Ir,
    parents: FxHashMap<Value, Value>,
    /// The ops whose handles only go on to values that are joined with them.
    forwarders: FxHashSet<Op>,
}

/// The classes of all handles in `module`, in the order of their first values.
pub(crate) fn classes(ir: &Ir, module: Op) -> Vec<Class> {
    let ops = ir.descendants(module);
    let mut flow = Flow { ir, parents: FxHashMap::default(), forwarders: FxHashSet::default() };
    let mut handles = Vec::new();
    for &op in &ops {
        let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
        let values = ir.results(op).iter().chain(blocks.flat_map(|&block| ir.args(block)));
        handles.extend(values.copied().filter(|&value| is_resource(ir.ty(value))));
    }
    if handles.is_empty() {
        return Vec::new();
    }
    ops.iter().for_each(|&op| _ = flow.connect(op));
    let mentions =
        ir.symbol_uses(module).into_iter().filter(|(user, _)| !flow.forwarders.contains(user));
    let exposed: FxHashSet<Op> =
        mentions.filter_map(|(user, name)| ir.lookup(user, name)).collect();
    let is_exposed = |function: Op| ir.is_public(function) || exposed.contains(&function);

    // Ops that name the same resource make the same handle.
    let mut named = FxHashMap::default();
    let mut sources = FxHashMap::default();
    for &value in &handles {
        let source = match ir.origin(value) {
            Origin::Result(op, _) => (!flow.forwarders.contains(&op)).then_some(op),
            Origin::Argument(block, index) => {
                function_of(ir, block).and_then(|owner| bound_input(ir, owner, index))
            }
        };
        let Some(source) = source else { continue };
        let name = ir.str_attr(source, "shared_name").filter(|name| !name.is_empty());
        let key = name.map_or(Err(source), |name| {
            Ok((ir.name(source), ir.str_attr(source, "container").unwrap_or(""), name))
        });
        let first = *named.entry(key).or_insert(value);
        flow.join(first, value);
        sources.entry(first).or_insert(source);
    }

    let (mut positions, mut classes) = (FxHashMap::default(), Vec::new());
    for &value in &handles {
        let position = *positions.entry(flow.root(value)).or_insert(classes.len());
        classes.resize_with(classes.len().max(position + 1), Class::default);
        let class = &mut classes[position];
        class.values.push(value);
        class.sources.extend(sources.get(&value));
        if let Origin::Argument(block, index) = ir.origin(value)
            && let Some(owner) =
                ir.block_owner(block).filter(|owner| !flow.forwarders.contains(owner))
            && ir.block_region(block).and_then(|region| ir.entry(region)) == Some(block)
        {
            class.is_open |= is_exposed(owner) && bound_input(ir, owner, index).is_none();
        }
        for user in ir.users(value) {
            let leaves = ir.is(user, "func.return") && ir.parent(user).is_some_and(is_exposed);
            // What an unknown op does with its regions is unknown too.
            let is_followed = ir.ancestors(user).all(|op| {
                !ir.has(op, Traits::UNKNOWN)
                    && (ir.dialect_name(op) != "tf" || signature_of(ir, op).is_some())
            });
            if READERS.contains(&ir.name(user)) && is_followed {
                class.readers.push(user);
            } else if leaves || !(flow.forwarders.contains(&user) || ir.is(user, "func.return")) {
                class.writers.push(user);
            }
        }
    }
    classes
}

/// The function whose entry block this is.
fn function_of(ir: &Ir, block: Block) -> Option<Op> {
    ir.block_owner(block)
        .filter(|&owner| ir.is(owner, "func.func") && ir.body(owner) == Some(block))
}

impl Flow<'_> {
    fn root(&mut self, value: Value) -> Value {
        let root = std::iter::successors(Some(value), |value| self.parents.get(value).copied())
            .last()
            .unwrap_or(value);
        let mut at = value;
        while at != root {
            at = self.parents.insert(at, root).unwrap_or(root);
        }
        root
    }

    fn join(&mut self, a: Value, b: Value) {
        let (a, b) = (self.root(a), self.root(b));
        if a != b {
            self.parents.insert(b, a);
        }
    }

    fn join_all(&mut self, from: &[Value], to: &[Value]) {
        for (&from, &to) in from.iter().zip(to) {
            if is_resource(self.ir.ty(from)) {
                self.join(from, to);
            }
        }
    }

    /// Joins what `op` passes on, if it is an op that does.
    fn connect(&mut self, op: Op) -> Option<()> {
        let ir = self.ir;
        let (operands, results) = (ir.operands(op), ir.results(op));

        let own =
            || ir.regions(op).iter().map(|&region| ir.entry(region)).collect::<Option<Vec<_>>>();
        let (blocks, arguments) = match ir.name(op) {
            "tf.Identity" | "tf.IdentityN" | "tf.Cast" => {
                self.join_all(operands, results);
                (vec![], operands)
            }
            "cf.br" | "cf.cond_br" => {
                let args: Vec<Value> =
                    ir.successors(op).iter().flat_map(|&block| ir.args(block)).copied().collect();
                self.join_all(&operands[operands.len().checked_sub(args.len())?..], &args);
                (vec![], operands)
            }
            "tf.BatchFunction" => (vec![ir.body(ir.resolve(op, "f")?)?], operands),
            "tf.WhileRegion" => (own()?, operands),
            "tf.IfRegion" | "tf.CaseRegion" | "tf_executor.graph" | "tf_executor.island" => {
                (own()?, &[][..])
            }
            _ => {
                let site = CallSite::of(ir, op)?;
                (
                    site.functions
                        .iter()
                        .map(|&function| ir.body(function))
                        .collect::<Option<_>>()?,
                    site.inputs(ir),
                )
            }
        };
        let is_loop = matches!(ir.name(op), "tf.While" | "tf.WhileRegion");
        if is_loop {
            self.join_all(operands, results);
        }
        for (index, &block) in blocks.iter().enumerate() {
            // A loop's condition yields its verdict first.
            let yielded = ir.yielded(block).get(usize::from(is_loop && index == 0)..);
            self.join_all(arguments, ir.args(block));
            self.join_all(yielded.unwrap_or_default(), results);
            self.forwarders.extend(ir.last(block));
        }
        self.forwarders.insert(op);
        Some(())
    }
}

pub fn zeros(ty: Type) -> Option<Attr> {
    Some(Tensor::splat(ty.dtype()?, &ty.static_shape()?, Scalar::Int(0)).ok()?.into())
}

/// Makes each reader of `class` read the constant `value` instead.
pub(crate) fn freeze(ir: &mut Ir, class: &Class, value: &Attr, name: Option<&Loc>) {
    for &reader in &class.readers {
        let (operands, types) = (ir.operands(reader)[1..].to_vec(), ir.result_types(reader));
        let mut builder = Builder::before(ir, reader);
        let own = builder.loc.clone();
        builder.loc = name.unwrap_or(&own).clone();
        let result = match builder.name(reader) {
            "tf.DisableCopyOnRead" => None,
            "tf.VarIsInitializedOp" => Some(builder.constant(Tensor::scalar(true))),
            "tf.ReadVariableOp" => Some(builder.constant(value.clone())),
            kind => {
                let operands = [vec![builder.constant(value.clone())], operands].concat();
                builder.loc = own;
                let mut state = OpState::of("tf.Shape", &operands).results(&types);
                if kind == "tf.ResourceGatherNd" {
                    state.name = "tf.GatherNd";
                } else if kind == "tf.ResourceGather" {
                    let batch_dims = builder.get::<i64>(reader, "batch_dims").unwrap_or(0);
                    state.name = "tf.GatherV2";
                    state.attrs.set("batch_dims", batch_dims);
                    state.operands.push(builder.constant(Tensor::scalar(batch_dims as i32)));
                }
                Some(builder.emit(state))
            }
        };
        replace_op(ir, reader, result.as_slice());
    }
}

/// Removes handles that are only passed on, from every op and signature that they pass through.
pub(crate) fn remove(ir: &mut Ir, handles: &[Value]) -> Result {
    let gone: FxHashSet<Value> = handles.iter().copied().collect();
    let kept =
        |values: &[Value]| values.iter().map(|value| !gone.contains(value)).collect::<Vec<_>>();
    let mut seen = FxHashSet::default();
    let users: Vec<Op> =
        handles.iter().flat_map(|&value| ir.users(value)).filter(|&op| seen.insert(op)).collect();
    for user in users {
        let keep = kept(ir.operands(user));
        if let Some(ranges) =
            ir.operand_ranges(user).filter(|_| ir.attrs(user).contains("operandSegmentSizes"))
        {
            let sizes = ranges
                .into_iter()
                .map(|range| keep[range].iter().filter(|&&keep| keep).count() as i32);
            ir.set_attr(user, "operandSegmentSizes", Attr::dense_i32_array(sizes));
        }
        match ir.parent(user).filter(|_| ir.is(user, "func.return")) {
            Some(function) => ir.retain_function_results(function, |index| keep[index]),
            None => ir.retain_operands(user, |index| keep[index]),
        }
    }
    let (mut seen_ops, mut seen_blocks) = (FxHashSet::default(), FxHashSet::default());
    for origin in handles.iter().map(|&value| ir.origin(value)).collect::<Vec<_>>() {
        match origin {
            Origin::Result(op, _) if seen_ops.insert(op) => {
                let keep = kept(ir.results(op));
                ir.retain_results(op, |index| keep[index]);
                let runs_code = !ir.regions(op).is_empty() || !ir.symbol_uses(op).is_empty();
                if ir.results(op).is_empty() && !runs_code {
                    ir.erase(op);
                }
            }
            Origin::Argument(block, _) if seen_blocks.insert(block) => {
                let keep = kept(ir.args(block));
                match function_of(ir, block) {
                    Some(function) => retain_args(ir, function, &keep)?,
                    None => ir.retain_args(block, |index| keep[index]),
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn retain_args(ir: &mut Ir, function: Op, keep: &[bool]) -> Result {
    if let Some(shapes) = ir.get::<Vec<Attr>>(function, "tf._input_shapes") {
        if shapes.len() != keep.len() {
            let message =
                format!("has {} arguments, but {} in 'tf._input_shapes'", keep.len(), shapes.len());
            return Err(ir.error(function, message));
        }
        let kept: Vec<Attr> =
            shapes.into_iter().zip(keep).filter(|pair| *pair.1).map(|pair| pair.0).collect();
        ir.set_attr(function, "tf._input_shapes", kept);
    }
    ir.retain_function_args(function, |index| keep[index]);
    Ok(())
}
