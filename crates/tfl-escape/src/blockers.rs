//! Telling the user, in one message, all that stands in the way of a conversion.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Write;

use tfmill_ir::{Ir, Op, Query, Traits, Type, View};
use tfmill_tf::data_type::is_resource;
use tfmill_tf::signature::Trait;
use tfmill_tf::signature_of;
use tfmill_tfl::{self as tfl, check_runtime};

use super::{BUNDLED, REFUSAL};

const MOST_NODES: usize = 3;
const MOST_REASONS: usize = 3;
const MOST_TYPES: usize = 6;

const TRAINING_MODE: &str = "
the model was exported in training mode, with its random layers active: export it with \
training=False, as in `archive.add_endpoint(\"serve\", lambda x: model(x, training=False), ...)` \
of a keras.export.ExportArchive, or without its augmentation";

/// The ways out that the user allows.
#[derive(Clone, Copy, Default)]
pub struct Hatches {
    pub select_tf_ops: bool,
    pub custom_ops: bool,
    /// The target cannot run Select TF ops, so they are no way out to advise.
    pub lacks_flex: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hatch {
    SelectTf,
    Custom,
    /// A custom operator that needs no flag.
    Bundled,
}

impl Hatches {
    /// The allowed way to write `op`, if it needs one.
    pub(super) fn for_op(self, ir: &Ir, op: Op) -> Option<Hatch> {
        match best_hatch(ir, op)? {
            Hatch::SelectTf if self.select_tf_ops => Some(Hatch::SelectTf),
            Hatch::Bundled => Some(Hatch::Bundled),
            _ => self.custom_ops.then_some(Hatch::Custom),
        }
    }
}

fn best_hatch(ir: &Ir, op: Op) -> Option<Hatch> {
    tfmill_ir::require!(is_leftover(ir, op) && ir.dialect_name(op) == "tf");
    tfmill_ir::require!(dead_end(ir, op).is_none());
    Some(match signature_of(ir, op) {
        Some(_) if is_bundled(ir, op) => Hatch::Bundled,
        Some(_) => Hatch::SelectTf,
        None => Hatch::Custom,
    })
}

/// The kernel of `Mfcc` reads its frequencies as integers.
fn is_bundled(ir: &Ir, op: Op) -> bool {
    let limits = ["lower_frequency_limit", "upper_frequency_limit"];
    BUNDLED.contains(&ir.name(op).trim_start_matches("tf."))
        && limits.iter().filter_map(|name| ir.get::<f64>(op, name)).all(|it| it.fract() == 0.0)
}

/// Whether `op` seeds random numbers from a variable, as a Keras layer does while it trains.
fn draws_for_training(ir: &Ir, op: Op) -> bool {
    const MOST_OPS_BACK: usize = 32;
    let mut pending = VecDeque::from([op]);
    let mut sources = std::iter::from_fn(|| {
        let next = pending.pop_front()?;
        pending.extend(ir.operands(next).iter().filter_map(|&it| ir.defining_op(it)));
        Some(next)
    })
    .take(MOST_OPS_BACK);
    ir.name(op).starts_with("tf.StatelessRandomGetKeyCounter")
        && sources.any(|it| matches!(ir.name(it), tfl::ReadVariable::NAME | "tf.ReadVariableOp"))
}

/// Whether known sizes could let `op` convert: some rule is for it, and not its types are at fault.
fn may_lack_sizes(ir: &Ir, op: Op) -> bool {
    let why = ir.str_attr(op, REFUSAL);
    let has_rule =
        ir.dialect_name(op) != "tf" || why.is_some_and(|it| !it.contains("has no kernel"));
    let is_open = |ty: &Type| ty.is_tensor() && !ty.is_static();
    let is_list =
        ir.name(op).starts_with("tf.TensorList") || ir.name(op).starts_with("tf.TensorArray");
    (has_rule && ir.operand_types(op).iter().any(is_open))
        || (is_list && why.is_some_and(|it| it.contains("sizes") || it.contains("rank")))
}

/// Whether `op` is to become an operator, and is no builtin.
fn is_leftover(ir: &Ir, op: Op) -> bool {
    let is_structure = Traits::CONSTANT.and(Traits::TERMINATOR).and(Traits::FUNCTION);
    let is_stored = ir.attr(op, "value").is_some_and(|value| value.as_tensor().is_some());
    (!ir.has(op, is_structure) || (ir.is(op, "tf.Const") && !is_stored))
        && !matches!(ir.dialect_name(op), "tfl" | "tf_saved_model" | "quant" | "quantfork")
        && (ir.dialect_name(op) != "tf_executor" || ir.is(op, "tf_executor.graph"))
        && !(ir.is(op, "func.call") && ir.parent(op).is_some_and(|it| ir.dialect_name(it) == "tfl"))
}

/// Why no flag can save a TensorFlow op.
fn dead_end(ir: &Ir, op: Op) -> Option<&'static str> {
    let is_builtin_handle = |&value: &_| {
        is_resource(ir.ty(value))
            && ir.defining_op(value).is_some_and(|source| ir.dialect_name(source) == "tfl")
    };
    if ir.def(op).callee.is_some() {
        Some("it calls a function that cannot be inlined, such as a recursive one")
    } else if tfmill_tf::infer::misfit(&Query::new(ir, op)).is_some() {
        Some("the shapes of its operands do not fit it")
    } else if ir.is(op, "tf.XlaCallModule") {
        Some("it holds a StableHLO module, as JAX exports do")
    } else if !ir.regions(op).is_empty() || !ir.symbol_uses(op).is_empty() {
        Some("it runs a function, and a .tflite file holds none for TensorFlow")
    } else if ir.name(op).starts_with("tf.Placeholder") {
        Some("it is an input that nothing feeds; add it to --inputs")
    } else if ir.name(op).ends_with("PyFunc") || ir.is(op, "tf.PyFuncStateless") {
        Some("it calls Python code, which the model does not hold")
    } else if ir.operands(op).iter().any(is_builtin_handle) {
        Some("it takes a resource that is LiteRT's own")
    } else if signature_of(ir, op).is_some_and(|signature| !signature.has(Trait::Registered)) {
        Some("TensorFlow has no kernel for it")
    } else {
        None
    }
}

/// The nodes of one kind of op that block the conversion.
#[derive(Default)]
pub struct Group {
    /// The names of the first few.
    pub nodes: Vec<String>,
    pub count: usize,
    pub reasons: Vec<String>,
    hatch: Option<Hatch>,
    lacks_sizes: bool,
    has_float64: bool,
    is_for_training: bool,
}

impl Group {
    /// The flag that lets these ops through.
    pub fn flag(&self) -> Option<&'static str> {
        match self.hatch? {
            Hatch::SelectTf => Some("--select-tf-ops"),
            Hatch::Custom => Some("--allow-custom-ops"),
            Hatch::Bundled => None,
        }
    }
}

/// Lists the ops of `module` that a file cannot hold, unless there are none.
pub fn refusal(ir: &Ir, module: Op, hatches: Hatches) -> Option<String> {
    let groups = blockers(ir, module, hatches);
    (!groups.is_empty()).then(|| describe(&groups, has_open_inputs(ir, module)))
}

/// The ops of `module` that a file cannot hold, by their name.
pub fn blockers(ir: &Ir, module: Op, hatches: Hatches) -> BTreeMap<&'static str, Group> {
    let mut groups: BTreeMap<&str, Group> = BTreeMap::new();
    for op in ir.descendants(module) {
        let reason = match is_leftover(ir, op) {
            true if hatches.for_op(ir, op).is_some() => continue,
            true => reason(ir, op),
            false => match check_runtime(ir, op) {
                Ok(()) => continue,
                Err(fault) => fault.message,
            },
        };
        let group = groups.entry(ir.name(op).trim_start_matches("tf.")).or_default();
        let node = ir.loc(op).node_name().map(String::from);
        if node.as_ref().is_none_or(|node| !group.nodes.contains(node)) {
            group.count += 1;
            group.nodes.extend(node.filter(|_| group.nodes.len() < MOST_NODES));
        }
        if group.reasons.len() < MOST_REASONS && !group.reasons.contains(&reason) {
            group.reasons.push(reason);
        }
        let is_open_to_target = |hatch: &Hatch| *hatch != Hatch::SelectTf || !hatches.lacks_flex;
        group.hatch = group.hatch.or(best_hatch(ir, op).filter(is_open_to_target));
        group.lacks_sizes |= may_lack_sizes(ir, op);
        group.is_for_training |= draws_for_training(ir, op);
        let mut types = ir.operand_types(op).into_iter().chain(ir.result_types(op));
        group.has_float64 |= !ir.is(op, "tf.Bitcast")
            && types.any(|ty| [Type::F64, Type::C128].contains(&ty.element()));
    }
    groups
}

fn reason(ir: &Ir, op: Op) -> String {
    let known = dead_end(ir, op).or(ir.str_attr(op, REFUSAL));
    if let Some(why) = known.filter(|_| ir.dialect_name(op) == "tf") {
        return why.into();
    }
    if let Some(target) = ir.str_attr(op, "call_target_name") {
        return format!("it calls {target}, and no builtins compute that for these operands");
    }
    if ir.dialect_name(op) == "tf" && signature_of(ir, op).is_none() {
        return "TensorFlow does not define it".into();
    }
    let (operands, results) = (ir.operand_types(op), ir.result_types(op));
    format!("no builtin computes it from {} to {}", spell_all(&operands), spell_all(&results))
}

fn spell_all(types: &[Type]) -> String {
    let mut spelled: Vec<String> = types.iter().take(MOST_TYPES).map(|&ty| spell(ty)).collect();
    spelled.extend((types.len() > MOST_TYPES).then(|| "...".into()));
    format!("({})", spelled.join(", "))
}

/// Such as `f32[?, 3]`, or `string[*]` where the rank is not known.
fn spell(ty: Type) -> String {
    let element = match ty.dialect_name() {
        Some(name) => name.trim_start_matches("tf_type.").to_string(),
        None if ty.element() == Type::BOOL => "bool".into(),
        None => ty.element().to_string(),
    };
    let size = |&size: &i64| if size < 0 { "?".into() } else { size.to_string() };
    let sizes = ty.shape().map(|sizes| sizes.iter().map(size).collect::<Vec<_>>().join(", "));
    format!("{element}[{}]", sizes.as_deref().unwrap_or("*"))
}

fn has_open_inputs(ir: &Ir, module: Op) -> bool {
    let entries = ir.functions(module).into_iter().filter(|&function| ir.is_public(function));
    entries.flat_map(|function| ir.signature(function).0).any(|ty| !ty.is_static())
}

fn describe(groups: &BTreeMap<&str, Group>, has_open_inputs: bool) -> String {
    let mut text = match groups.len() {
        1 => "one op does not convert to LiteRT's builtins:".to_string(),
        count => format!("{count} ops do not convert to LiteRT's builtins:"),
    };
    for (name, Group { nodes, count, reasons, .. }) in groups {
        let nodes: Vec<_> = nodes.iter().map(|name| format!("'{name}'")).collect();
        let places = match (nodes.len(), count - nodes.len()) {
            (0, 1) => String::new(),
            (0, count) => format!(", {count} times"),
            (_, 0) => format!(" at {}", nodes.join(", ")),
            (_, more) => format!(" at {} and {more} more", nodes.join(", ")),
        };
        let _ = write!(text, "\n  {name}{places}\n    {}", reasons.join("\n    "));
    }
    // No flag helps: a file that kept these ops would disturb each input at random.
    if groups.values().any(|group| group.is_for_training) {
        return text + TRAINING_MODE;
    }
    let mut advise = |applies: &dyn Fn(&Group) -> bool, flag: &str, effect: &str| {
        let names: Vec<&str> = groups.iter().filter(|it| applies(it.1)).map(|it| *it.0).collect();
        let names = match names.len() {
            0 => return,
            count if count > 1 && count == groups.len() => "them".into(),
            _ => names.join(", "),
        };
        let _ = write!(text, "\n{flag} {}", effect.replace("{}", &names));
    };
    advise(
        &|group| group.has_float64,
        "--narrow-float64",
        "computes {} in float32, with fewer digits",
    );
    advise(
        &|group| group.hatch == Some(Hatch::SelectTf),
        "--select-tf-ops",
        "leaves {} to TensorFlow; the application then needs the Flex delegate",
    );
    advise(
        &|group| group.hatch == Some(Hatch::Custom),
        "--allow-custom-ops",
        "leaves {} to kernels that the application supplies",
    );
    advise(
        &|group| group.lacks_sizes && has_open_inputs,
        "--input-shape NAME=SIZES",
        "pins open sizes, which may be all that holds back {}",
    );
    text
}
