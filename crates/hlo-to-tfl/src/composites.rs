//! `composite-lowering`: the composites of PyTorch's and JAX's exporters that have a builtin.
//!
//! A composite becomes one only if every attribute of it is understood. What a rule declines keeps
//! its decomposition.

mod images;
pub mod marks;
pub mod quantization;

use tfmill_hlo::mnemonic;
use tfmill_ir::{Attrs, FromAttr, Ir, Op, OpState, Type, Value, View, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, rules};
use tfmill_tfl::{self as tfl, check_runtime};

pub static LOWER_COMPOSITES: Pass = Pass::on_functions(
    "composite-lowering",
    "Turns the composites that stand for a builtin into that",
    |ir, function, _| {
        let is_legal = |ir: &Ir, op| check_runtime(ir, op).is_ok();
        Greedy { is_legal, ..Greedy::conversion(&[RULES]) }.run(ir, function)
    },
);

static RULES: &[Rule] = rules![
    "stablehlo.composite" | "mhlo.composite" => named_hard_swish,
    "stablehlo.composite" | "mhlo.composite" => named_gelu,
    "stablehlo.composite" | "mhlo.composite" => named_lookup,
    "stablehlo.composite" | "mhlo.composite" => named_random,
    "stablehlo.composite" | "mhlo.composite" => images::named_average_pool,
    "stablehlo.composite" | "mhlo.composite" => images::named_bilinear,
    "stablehlo.composite" | "mhlo.composite" => images::named_nearest,
];

/// Whether the module has a composite, or a custom call that may stand for one.
pub fn has_composites(ir: &Ir) -> bool {
    let is_one = |op| matches!(mnemonic(ir, op), "composite" | "custom_call");
    ir.descendants(ir.module()).into_iter().any(is_one)
}

/// A composite of `N` operands and one result.
struct Composite<const N: usize> {
    inputs: [Value; N],
    attrs: Attrs,
    ty: Type,
}

impl<const N: usize> Composite<N> {
    /// `None` unless `op` has one of these names, and no attributes but the `known` ones.
    fn of(ir: &Ir, op: Op, names: &[&str], known: &[&str]) -> Option<Self> {
        require!(mnemonic(ir, op) == "composite" && names.contains(&ir.str_attr(op, "name")?));
        let attrs: Attrs = ir.get(op, "composite_attributes").unwrap_or_default();
        require!(attrs.iter().all(|(name, _)| known.contains(&name)));
        // JAX passes the symbolic sizes first, and the constants that the decomposition needs.
        let (implied, &inputs) = ir.operands(op).split_last_chunk()?;
        let is_size = |value| ir.ty(value).is_int() && ir.rank(value) == Some(0);
        require!(implied.iter().all(|&value| is_size(value) || ir.constant_attr(value).is_some()));
        let [ty] = ir.result_types(op)[..] else { return None };
        Some(Composite { inputs, attrs, ty })
    }

    /// `None` if the attribute is there, but is no `T`.
    fn get_or<T: FromAttr>(&self, name: &str, default: T) -> Option<T> {
        self.attrs.get(name).map_or(Some(default), T::from_attr)
    }
}

impl Composite<1> {
    /// The operand, if the result has its type and that is float32.
    fn elementwise(&self, ir: &Ir) -> Option<Value> {
        let [input] = self.inputs;
        (ir.ty(input) == self.ty && self.ty.element() == Type::F32).then_some(input)
    }
}

fn named_hard_swish(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let it = Composite::of(rw, op, &["aten.hardswish.default"], &[])?;
    let input = it.elementwise(rw)?;
    Some(rw.emit_as(it.ty, tfl::HardSwish { input }))
}

fn named_gelu(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let it = Composite::of(rw, op, &["aten.gelu.default", "tfl.gelu"], &["approximate"])?;
    let (input, kind) = (it.elementwise(rw)?, it.attrs.get("approximate")?);
    let approximate = match kind.as_str() {
        Some("none") => false,
        Some("tanh") => true,
        _ => kind.get()?,
    };
    Some(rw.emit_as(it.ty, tfl::Gelu { input, approximate }))
}

/// Like PyTorch, the builtin fails on an index that is out of range.
fn named_lookup(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let it = Composite::of(rw, op, &["odml.embedding_lookup"], &[])?;
    let [lookup, value] = it.inputs;
    let (&[count], &[_, width]) = (rw.shape(lookup)?, rw.shape(value)?) else { return None };
    require!(rw.element(value) == Type::F32 && it.ty == Type::tensor(&[count, width], Type::F32));
    Some(rw.emit_as(it.ty, tfl::EmbeddingLookup { lookup, value }))
}

fn named_random(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let name = match rw.str_attr(op, "name")? {
        "odml.random_uniform" => tfl::RandomUniform::NAME,
        "odml.random_standard_normal" => tfl::RandomStandardNormal::NAME,
        _ => return None,
    };
    let it = Composite::<1>::of(rw, op, &[rw.str_attr(op, "name")?], &["seed", "seed2"])?;
    require!(rw.shape(it.inputs[0])? == [it.ty.rank()? as i64]);
    let state = OpState::of(name, &it.inputs)
        .attr("seed", it.get_or("seed", 0i64)?)
        .attr("seed2", it.get_or("seed2", 0i64)?);
    Some(rw.emit_as(it.ty, state))
}
