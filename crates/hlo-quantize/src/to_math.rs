//! Spelling quantized types out in integers, for consumers such as XLA that have no such types.
//!
//! Each rule reads the integers of its operands through a `bitcast_convert`, and hands its own on
//! through another. When only ops that carry integers unchanged are left, every quantized type
//! becomes its storage type, and those casts vanish.

mod codes;
mod products;

use crate::retype::Retyping;
use crate::same_scale::moved_operands;
use codes::{Codes, spread_like};
use tfmill_hlo::mnemonic;
use tfmill_hlo_passes::build::{DIALECT, HloExpr, op};
use tfmill_ir::{Ir, Op, OpState, QuantType, Result, Type, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, Run, rules};
use tfmill_tf::expr::{Expr, Site, expand};
use tfmill_tf::formulas;

pub static TO_MATH: Pass = Pass::on_module(
    "stablehlo-legalize-quant-to-math",
    "Turns StableHLO and MHLO on quantized types into StableHLO on plain integers and floats",
    legalize,
);

pub const STORE: Retyping =
    Retyping::of(|ty| ty.dtype().filter(|_| ty.quant().is_some()).map_or(ty, Type::from_dtype));

const IN_INTEGERS: &[Rule] = formulas![
    "stablehlo.constant" => constant,
    "stablehlo.uniform_quantize" => quantize,
    "stablehlo.uniform_dequantize" => dequantize,
    "stablehlo.add" => add,
    "stablehlo.convolution" | "stablehlo.dot" | "stablehlo.dot_general" => products::lower,
    "chlo.broadcast_add" | "chlo.broadcast_maximum" | "chlo.broadcast_minimum" => spell_out_broadcast,
];

const OTHERWISE: &[Rule] = rules![
    "stablehlo.reduce" | "stablehlo.reduce_window" => promote_to_body,
    _ => |rw, op| {
        require!(STORE.touches(rw, op) && !carries_codes(rw, op));
        expand(rw, op, |site| Some(through_floats(site)?.iter().map(|it| it.value).collect()))
    },
];

fn legalize(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    for op in ir.descendants(module) {
        tfmill_hlo::change_dialect(ir, op, DIALECT);
    }
    Greedy::conversion(&[IN_INTEGERS, OTHERWISE]).run(ir, module)?;
    let is_left = |&op: &Op| STORE.touches(ir, op) && !carries_codes(ir, op);
    if let Some(op) = ir.descendants(module).into_iter().find(is_left) {
        return Err(ir.error(op, "cannot be spelled out in integers with these quantized types"));
    }
    STORE.apply(ir, module)?;
    for cast in ir.find_all(module, "stablehlo.bitcast_convert") {
        if ir.operand_types(cast) == ir.result_types(cast) {
            let same = ir.operands(cast).to_vec();
            ir.replace(cast, &same);
        }
    }
    Ok(())
}

/// Whether `op` does to the stored integers just what it does to the numbers that they stand for.
fn carries_codes(ir: &Ir, op: Op) -> bool {
    let types = || ir.operands(op).iter().chain(ir.results(op)).map(|&value| ir.ty(value));
    let grids: Vec<&QuantType> = types().filter_map(Type::quant).collect();
    let has_one_type = grids.windows(2).all(|pair| pair[0] == pair[1]);
    match mnemonic(ir, op) {
        "bitcast_convert"
        | "case"
        | "composite"
        | "func.call"
        | "func.return"
        | "get_dimension_size"
        | "get_tuple_element"
        | "if"
        | "optimization_barrier"
        | "return"
        | "shape.shape_of"
        | "tuple"
        | "while" => true,
        // Their bodies say what becomes of the elements, and are spelled out like any other ops.
        "map" | "reduce" | "reduce_window" | "scatter" | "select_and_scatter" | "sort" => {
            let args = ir.body(op).map_or(&[][..], |body| ir.args(body));
            let mut operands = ir.operands(op).iter().filter_map(|&it| ir.ty(it).quant());
            operands.all(|quant| args.iter().any(|&arg| ir.ty(arg).quant() == Some(quant)))
        }
        // The axis of the grids moves along with the elements.
        "broadcast_in_dim" | "dynamic_broadcast_in_dim" | "reshape" | "transpose" => {
            let anywhere = |quant: &QuantType| quant.with_grids(Some(0), &quant.grids());
            matches!(grids[..], [from, to] if anywhere(from) == anywhere(to))
        }
        "clamp" | "maximum" | "minimum" | "select" => has_one_type,
        _ => {
            let is_per_tensor = grids.iter().all(|quant| quant.axis().is_none());
            moved_operands(ir, op).is_some() && has_one_type && is_per_tensor
        }
    }
}

fn constant(site: Site) -> Option<Expr> {
    let stored = site.result()?.as_tensor().filter(|_| site.ty().quant().is_some())?;
    let stored = site.graph.constant_in(DIALECT, stored.cast(site.ty().dtype()?).ok()?);
    Some(codes::typed(stored, site.ty()))
}

fn quantize(site: Site) -> Option<Expr> {
    let ([x], quant) = (site.inputs()?, site.ty().quant()?);
    let integers = match x.ty().quant() {
        Some(_) => Codes::of(x)?.requantize(quant)?,
        None => codes::quantize(x, quant)?,
    };
    Some(codes::typed(integers, site.ty()))
}

fn dequantize(site: Site) -> Option<Expr> {
    let mut codes = Codes::of(site.operand(0)?)?;
    if codes.integers.as_tensor().is_some_and(|weights| weights.len() > 1) {
        // A compiler would fold the weights back into floats.
        let barrier = codes.integers.hlo("optimization_barrier", &[]);
        codes.integers = barrier.emit_as(codes.integers.ty());
    }
    codes.dequantize(site.ty().element())
}

/// Only terms with the scales of their sum add up in integers.
fn add(site: Site) -> Option<Expr> {
    let ([lhs, rhs], quant) = (site.inputs()?, site.ty().quant()?);
    require!(
        [lhs, rhs]
            .iter()
            .all(|it| it.ty().quant().is_some_and(|own| codes::have_same_scales(own, quant)))
    );
    let sum = Codes::of(lhs)?.add(Codes::of(rhs)?, quant)?;
    Some(codes::typed(sum, site.ty()))
}

/// chlo.broadcast_add(x, y)  =>  add(x, broadcast(y)), if only one operand has to grow
fn spell_out_broadcast(site: Site) -> Option<Expr> {
    let (operands, shape) = (site.inputs::<2>()?, site.ty().shape()?);
    let whole = *operands.iter().find(|it| it.shape() == Some(shape))?;
    let stated = site.read(|ir, op| tfmill_hlo::attrs::ints(ir, op, "broadcast_dimensions"));
    let [lhs, rhs] = operands.map(|x| {
        let quant = x.ty().quant()?;
        if x.value == whole.value {
            return Some(x);
        }
        let (own, rank) = (x.static_shape()?.len(), shape.len());
        let last = Vec::from_iter(rank.checked_sub(own)? as i64..rank as i64);
        let axes = stated.clone().filter(|axes| axes.len() == own && own < rank).unwrap_or(last);
        let moved = match quant.axis() {
            Some(axis) => quant.with_grids(Some(*axes.get(axis)? as usize), &quant.grids()),
            None => quant.clone(),
        };
        require!(
            moved.axis().is_none_or(|axis| shape.get(axis) == Some(&(moved.grids().len() as i64)))
        );
        spread_like(x, &axes, whole, moved.ty())
    });
    let mnemonic = site.name().strip_prefix("chlo.broadcast_")?;
    Some(op(site.graph, mnemonic, &[lhs?, rhs?]).emit_as(site.ty()))
}

/// A reduction may combine its elements in a wider type, which its body states.
fn promote_to_body(rw: &mut Rewriter, op: Op) -> Option<()> {
    require!(!carries_codes(rw, op));
    let elements: Vec<Type> = rw.args(rw.body(op)?).iter().map(|&arg| rw.element(arg)).collect();
    let mut operands = rw.operands(op).to_vec();
    require!(operands.len() == elements.len());
    for (operand, element) in operands.iter_mut().zip(elements) {
        if rw.element(*operand) != element && rw.ty(*operand).quant().is_some() {
            let ty = rw.ty(*operand).with_element(element.quant().map(|_| element)?);
            *operand = rw.emit(OpState::of("stablehlo.uniform_quantize", &[*operand]).result(ty));
        }
    }
    rw.set_operands(op, &operands);
    Some(())
}

/// Whether `op` is a function of tensors that floats can go through as well.
fn is_arithmetic(ir: &Ir, op: Op) -> bool {
    let others = ["constant", "custom_call", "uniform_dequantize", "uniform_quantize"];
    tfmill_hlo::is_hlo(ir, op)
        && ir.has(op, tfmill_ir::Traits::PURE)
        && ir.regions(op).is_empty()
        && !others.contains(&mnemonic(ir, op))
        && ir.operands(op).iter().chain(ir.results(op)).all(|&value| ir.ty(value).is_tensor())
}

/// op(x)  =>  quantize(op(dequantize(x))), which is how StableHLO defines it
fn through_floats(site: Site) -> Option<Vec<Expr>> {
    require!(site.read(is_arithmetic));
    let real =
        |ty: Type| ty.quant().map_or(Some(ty), |quant| Some(ty.with_element(quant.expressed?)));
    fn convert<'g>(x: Expr<'g>, mnemonic: &str, ty: Type) -> Expr<'g> {
        if x.element() == ty.element() { x } else { x.hlo(mnemonic, &[]).emit_as(ty) }
    }
    let types: Vec<Type> = site.types().into_iter().map(real).collect::<Option<_>>()?;
    let operands =
        site.operands().into_iter().map(|x| Some(convert(x, "uniform_dequantize", real(x.ty())?)));
    let operands: Vec<Expr> = operands.collect::<Option<_>>()?;
    let results = site.copy(&operands).emit_all(&types).into_iter().zip(site.types());
    Some(results.map(|(x, ty)| convert(x, "uniform_quantize", ty)).collect())
}
