//! Ops that work on each element alone. Those that broadcast become `chlo` ops first.

use crate::open_sizes::{
    assuming, broadcast_to, constant_like, constraint, retyped, shape_of, split_shapes,
    spread_like, spread_to, to_extents,
};
use tfmill_hlo::attrs::enum_attr;
use tfmill_hlo_passes::build::{DIALECT, HloExpr, list};
use tfmill_ir::{Attr, DType, Name, Type, TypeKind, intern, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Draft, Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "tf.Const" | "arith.constant" => constant,
    "tf.Abs" | "tf.Ceil" | "tf.ComplexAbs" | "tf.Cos" | "tf.Exp" | "tf.Expm1" | "tf.Floor"
    | "tf.Imag" | "tf.Invert" | "tf.IsFinite" | "tf.Log" | "tf.Log1p" | "tf.LogicalNot" | "tf.Neg"
    | "tf.Real" | "tf.Rint" | "tf.Round" | "tf.Rsqrt" | "tf.Sigmoid" | "tf.Sign" | "tf.Sin" | "tf.Sqrt"
    | "tf.Tan" | "tf.Tanh" => unary,
    "tf.Add" | "tf.AddV2" | "tf.Atan2" | "tf.BitwiseAnd" | "tf.BitwiseOr" | "tf.BitwiseXor"
    | "tf.Complex" | "tf.Div" | "tf.Equal" | "tf.Greater" | "tf.GreaterEqual" | "tf.LeftShift"
    | "tf.Less" | "tf.LessEqual" | "tf.LogicalAnd" | "tf.LogicalOr" | "tf.Maximum" | "tf.Minimum"
    | "tf.Mod" | "tf.Mul" | "tf.NotEqual" | "tf.Pow" | "tf.RealDiv" | "tf.RightShift" | "tf.Sub"
    | "tf.TruncateDiv" | "tf.TruncateMod" => binary,
    "tf.CheckNumerics" | "tf.CheckNumericsV2" | "tf.DeepCopy" | "tf.GuaranteeConst" | "tf.Identity"
    | "tf.IdentityN" | "tf.PreventGradient" | "tf.Snapshot" | "tf.StopGradient" => identity,
    // XLA checks no assertions either.
    "tf.Assert" | "tf.NoOp" => |_| Some(Vec::<Expr>::new()),
    "tf.BiasAdd" => bias,
    "tf.Bitcast" => bitcast,
    "tf.Cast" => cast,
    "tf.ClipByValue" => clip,
    "tf.Conj" => conjugate,
    "tf.FloorDiv" => floor_div,
    "tf.FloorMod" => floor_mod,
    "tf.NextAfter" => next_after,
    "tf.OnesLike" | "tf.ZerosLike" => fill_like,
    "tf.PopulationCount" => count_ones,
    "tf.Select" => select_rows,
    "tf.SelectV2" => select,
];

pub fn is_numeric(ty: Type) -> bool {
    ty.dtype().is_some_and(|dtype| dtype != DType::String) && ty.dialect_name().is_none()
}

/// Whether one op of StableHLO computes this one, whatever its type.
pub fn is_native(name: Name) -> bool {
    let is_listed = |rule: &Rule| matches!(rule.name, "unary" | "binary") && rule.applies_to(name);
    RULES.iter().any(is_listed) && name != "tf.TruncateDiv"
}

fn constant(site: Site) -> Option<Expr> {
    let value: Attr = site.get("value")?;
    require!(is_numeric(site.ty()) && site.ty().is_tensor());
    Some(site.graph.constant_in(DIALECT, value.as_tensor()?.clone()))
}

fn identity(site: Site) -> Option<Vec<Expr>> {
    Some(site.operands())
}

fn unary(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    require!(is_numeric(x.ty()) && is_numeric(site.ty()) && x.rank().is_some());
    let mnemonic = match site.name().strip_prefix("tf.")? {
        "Round" | "Rint" if !x.ty().is_float() => return Some(x),
        "Round" | "Rint" => "round_nearest_even",
        "ComplexAbs" => "abs",
        "Cos" => "cosine",
        "Exp" => "exponential",
        "Expm1" => "exponential_minus_one",
        "Invert" | "LogicalNot" => "not",
        "IsFinite" => "is_finite",
        "Log1p" => "log_plus_one",
        "Neg" => "negate",
        "Sigmoid" => "logistic",
        "Sin" => "sine",
        same => &same.to_lowercase(),
    };
    Some(x.hlo(mnemonic, &[]).emit_as(site.ty()))
}

/// StableHLO does not reinterpret complex numbers, so they pass as pairs of their parts.
fn bitcast(site: Site) -> Option<Expr> {
    let ([x], ty) = (site.inputs()?, site.ty());
    require!(is_numeric(x.ty()) && is_numeric(ty) && x.rank().is_some());
    match (x.element().kind(), ty.element().kind()) {
        (&TypeKind::Complex(part), _) => {
            require!(ty.element() == part);
            let parts = ["tf.Real", "tf.Imag"].map(|name| x.op(name, &[]).emit_to(part));
            Some(site.graph.pack(&parts, -1))
        }
        (_, &TypeKind::Complex(part)) => {
            require!(x.element() == part);
            Some(x.at(-1, 0).op("tf.Complex", &[x.at(-1, 1)]).emit_as(ty))
        }
        _ => Some(x.hlo("bitcast_convert", &[]).emit_as(ty)),
    }
}

fn cast(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    if x.element() == site.ty().element() {
        let loses_sizes = x.ty().is_static() && is_numeric(x.ty()) && site.result()?.has_one_use();
        let is_returned = site.read(|ir, op| {
            ir.single_user(ir.result(op)?).filter(|&user| ir.is(user, "func.return"))
        });
        return Some(if loses_sizes && is_returned.is_some() { retyped(x, site.ty()) } else { x });
    }
    require!(is_numeric(x.ty()) && is_numeric(site.ty()) && !site.flag("Truncate"));
    Some(x.hlo("convert", &[]).emit_as(site.ty()))
}

/// The name of the `chlo` op after `broadcast_`, or the direction of a comparison.
fn binary_name(name: Name, element: Type) -> Option<Name> {
    Some(match name.strip_prefix("tf.")? {
        "Add" | "AddV2" => "add",
        "Atan2" => "atan2",
        "BitwiseAnd" | "LogicalAnd" => "and",
        "BitwiseOr" | "LogicalOr" => "or",
        "BitwiseXor" => "xor",
        "Complex" => "complex",
        "Div" | "RealDiv" => "divide",
        "TruncateDiv" if element.is_int() => "divide",
        "LeftShift" => "shift_left",
        "Maximum" => "maximum",
        "Minimum" => "minimum",
        "Mod" | "TruncateMod" => "remainder",
        "Mul" => "multiply",
        "Pow" => "power",
        "RightShift" if element.is_unsigned() => "shift_right_logical",
        "RightShift" => "shift_right_arithmetic",
        "Sub" => "subtract",
        "Equal" => "EQ",
        "NotEqual" => "NE",
        "Greater" => "GT",
        "GreaterEqual" => "GE",
        "Less" => "LT",
        "LessEqual" => "LE",
        _ => return None,
    })
}

/// The `chlo` op for a name from [`binary_name`].
fn broadcasting<'g>(a: Expr<'g>, name: Name, b: Expr) -> Draft<'g> {
    match name.starts_with(char::is_uppercase) {
        true => (a.op("chlo.broadcast_compare", &[b]))
            .attr("comparison_direction", enum_attr("chlo", "comparison_direction", name)),
        false => a.op(intern(&format!("chlo.broadcast_{name}")), &[b]),
    }
}

/// Compares with a scalar, which has no axes to be placed.
fn against<'g>(x: Expr<'g>, direction: Name, scalar: Expr) -> Expr<'g> {
    broadcasting(x, direction, scalar).emit_as(x.ty().with_element(Type::BOOL))
}

fn binary(site: Site) -> Option<Expr> {
    let [a, b] = site.inputs()?;
    let (name, ranks) = (binary_name(site.name(), a.element())?, [a.rank()?, b.rank()?]);
    let shape = shape::broadcast(a.shape()?, b.shape()?).ok().filter(|_| is_numeric(a.ty()))?;
    require!(
        site.get("incompatible_shape_error") != Some(false)
            || a.ty().is_static() && b.ty().is_static()
    );
    let mut draft = broadcasting(a, name, b);
    let (low, high) = (ranks[0].min(ranks[1]) as i64, ranks[0].max(ranks[1]) as i64);
    if low != high {
        draft = draft.attr("broadcast_dimensions", list(&(high - low..high).collect::<Vec<_>>()));
    }
    Some(draft.emit_as(site.ty().refine(site.ty().with_shape(&shape))?))
}

pub fn unranked(site: Site) -> Option<Expr> {
    let [a, b] = site.inputs().filter(|[a, b]| a.rank().and(b.rank()).is_none())?;
    require!(is_numeric(a.ty()) && site.get("incompatible_shape_error") != Some(false));
    Some(broadcasting(a, binary_name(site.name(), a.element())?, b).emit_as(site.ty()))
}

fn bias(site: Site) -> Option<Expr> {
    let [x, bias] = site.inputs().filter(|[_, bias]| bias.rank() == Some(1))?;
    let axis = tfmill_tf::image::Layout::of(&site.graph.ir(), site.op, x.rank()?)?.channel_axis();
    let sum = x.hlo("add", &[spread_like(bias, &[axis as i64], x)?]).emit();
    Some(retyped(sum, site.ty()))
}

fn clip<'g>(site: Site<'g>) -> Option<Expr<'g>> {
    let [x, low, high] = site.inputs().filter(|all| all.iter().all(|it| it.rank().is_some()))?;
    // With crossed limits, TensorFlow's result is the lower one and XLA's the upper one.
    require!(low.as_splat().zip(high.as_splat()).is_none_or(|(low, high)| low <= high));
    let (shape, mut sizes) = (x.shape()?, None);
    let [low, high] = [low, high].map(|limit: Expr<'g>| match limit.rank() == x.rank() {
        true => limit,
        false => broadcast_to(limit, *sizes.get_or_insert_with(|| x.measure(Type::I32)), shape),
    });
    Some(low.hlo("clamp", &[x, high]).emit())
}

fn fill_like(site: Site) -> Option<Expr> {
    let [x] = site.inputs().filter(|[x]| is_numeric(x.ty()))?;
    constant_like(x, f64::from(site.name() == "tf.OnesLike"))
}

fn count_ones(site: Site) -> Option<Expr> {
    let [x] = site.inputs().filter(|[x]| x.rank().is_some())?;
    Some(x.hlo("popcnt", &[]).emit().cast(Type::U8))
}

/// The floats of one sign are in the order of their bits.
fn next_after(site: Site) -> Option<Expr> {
    let [from, to] = site.inputs()?;
    let int = if from.element() == Type::F64 { Type::I64 } else { Type::I32 };
    let shape = shape::broadcast(from.static_shape()?, to.static_shape()?).ok()?;
    let (from, to) = (from.broadcast(&shape)?, to.broadcast(&shape)?);
    let [start, goal] =
        [from, to].map(|x| x.hlo("bitcast_convert", &[]).emit_as(x.ty().with_element(int)));
    // By the bits, since XLA may take the least floats for zero.
    let [size, goal_size] = [start, goal].map(|bits| {
        let doubled = bits.apply("tf.LeftShift", &[bits.scalar(1.0)]);
        doubled.hlo("shift_right_logical", &[start.apply("tf.OnesLike", &[])]).emit()
    });
    let grows = start.less(0.0).equal(goal.less(0.0)) & goal_size.greater(size);
    let moved = grows.select(start + 1.0, start - 1.0);
    let moved = size.equal(0.0).select(goal - goal_size + 1.0, moved);
    let moved = moved.hlo("bitcast_convert", &[]).emit_as(from.ty());
    let is_there = start.equal(goal) | (size.equal(0.0) & goal_size.equal(0.0));
    Some(from.not_equal(from).select(from, (is_there | to.not_equal(to)).select(to, moved)))
}

fn conjugate(site: Site) -> Option<Expr> {
    let [z] = site.inputs()?;
    let TypeKind::Complex(part) = z.element().kind() else { return Some(z) };
    let [real, imaginary] =
        ["real", "imag"].map(|name| z.hlo(name, &[]).emit_as(z.ty().with_element(*part)));
    Some(real.hlo("complex", &[-imaginary]).emit_as(z.ty()))
}

fn floor_div(site: Site) -> Option<Expr> {
    let [a, b] = site.inputs()?;
    require!(a.rank().and(b.rank()).is_some());
    if a.ty().is_float() {
        let wide = if a.element() == Type::BF16 { Type::F32 } else { a.element() };
        return Some((a.cast(wide) / b.cast(wide)).floor().cast(a.element()));
    }
    let quotient = a / b;
    if a.ty().is_unsigned() {
        return Some(quotient);
    }
    let is_inexact = (quotient * b).not_equal(a);
    let [a_is_negative, b_is_negative] = [a, b].map(|x| against(x, "LT", x.scalar(0.0)));
    let was_rounded_up = is_inexact & a_is_negative.not_equal(b_is_negative);
    Some(was_rounded_up.hlo("select", &[quotient - 1.0, quotient]).emit())
}

fn floor_mod(site: Site) -> Option<Expr> {
    let [a, b] = site.inputs()?;
    require!(a.rank().and(b.rank()).is_some());
    let rest = a.apply("tf.Mod", &[b]);
    if a.ty().is_unsigned() {
        return Some(rest);
    }
    let (is_inexact, zero) = (against(rest, "NE", rest.scalar(0.0)), b.scalar(0.0));
    let has_wrong_sign = is_inexact & against(b, "LT", zero).not_equal(rest.less(zero));
    Some(has_wrong_sign.hlo("select", &[b + rest, rest]).emit())
}

fn select(site: Site) -> Option<Expr> {
    let [condition, a, b] = site.inputs()?;
    require!(is_numeric(a.ty()) && condition.rank().and(a.rank()).and(b.rank()).is_some());
    Some(condition.op("chlo.broadcast_select", &[a, b]).emit_as(site.ty()))
}

/// The condition is a scalar, or has an element for each row or for each element.
fn select_rows<'g>(site: Site<'g>) -> Option<Expr<'g>> {
    let operands @ [condition, a, b] = site.inputs()?;
    let (rank, shape, _) = (condition.rank()?, a.shape()?, b.rank()?);
    require!(is_numeric(a.ty()));
    let by_row = rank == 1 && shape.len() > 1;
    let choose = |sizes: &dyn Fn() -> Expr<'g>| {
        let condition =
            if by_row { spread_to(condition, &[0], to_extents(sizes()), shape) } else { condition };
        condition.hlo("select", &[a, b]).emit_as(site.ty())
    };
    if operands.iter().all(|it| it.ty().is_static()) {
        return Some(choose(&|| shape_of(a)));
    }
    let [condition_sizes, sizes, other_sizes] = operands.map(shape_of);
    let mut witness = constraint("shape.cstr_eq", &[sizes, other_sizes]);
    if rank > 0 {
        let wanted = if by_row { split_shapes([sizes], 1)[0][0] } else { sizes };
        let fits = constraint("shape.cstr_eq", &[condition_sizes, wanted]);
        witness = constraint("shape.assuming_all", &[witness, fits]);
    }
    Some(assuming(witness, site.ty(), || choose(&|| sizes)))
}
