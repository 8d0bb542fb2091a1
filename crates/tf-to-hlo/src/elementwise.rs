//! Ops that work on each element alone. Those that broadcast become `chlo` ops first.

use tfmill_hlo::attrs::enum_attr;
use tfmill_hlo_passes::build::{DIALECT, HloExpr, list};
use tfmill_ir::{Attr, DType, Name, Type, intern, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub const RULES: &[Rule] = formulas![
    "tf.Const" | "arith.constant" => constant,
    "tf.Abs" | "tf.Bitcast" | "tf.Ceil" | "tf.ComplexAbs" | "tf.Cos" | "tf.Exp" | "tf.Expm1" | "tf.Floor"
    | "tf.Imag" | "tf.Invert" | "tf.IsFinite" | "tf.Log" | "tf.Log1p" | "tf.LogicalNot" | "tf.Neg"
    | "tf.Real" | "tf.Rint" | "tf.Round" | "tf.Rsqrt" | "tf.Sigmoid" | "tf.Sign" | "tf.Sin" | "tf.Sqrt"
    | "tf.Tan" | "tf.Tanh" => unary,
    "tf.Add" | "tf.AddV2" | "tf.Atan2" | "tf.BitwiseAnd" | "tf.BitwiseOr" | "tf.BitwiseXor"
    | "tf.Complex" | "tf.Div" | "tf.Equal" | "tf.Greater" | "tf.GreaterEqual" | "tf.LeftShift"
    | "tf.Less" | "tf.LessEqual" | "tf.LogicalAnd" | "tf.LogicalOr" | "tf.Maximum" | "tf.Minimum"
    | "tf.Mod" | "tf.Mul" | "tf.NotEqual" | "tf.Pow" | "tf.RealDiv" | "tf.RightShift" | "tf.Sub"
    | "tf.TruncateDiv" | "tf.TruncateMod" => binary,
    "tf.CheckNumerics" | "tf.Identity" | "tf.IdentityN" | "tf.PreventGradient" | "tf.Snapshot"
    | "tf.StopGradient" => identity,
    // XLA checks no assertions either.
    "tf.Assert" | "tf.NoOp" => |_| Some(Vec::<Expr>::new()),
    "tf.BiasAdd" => bias,
    "tf.Cast" => cast,
    "tf.ClipByValue" => clip,
    "tf.Conj" => conjugate,
    "tf.Elu" => |op| with_input(op, |x| x.greater(0.0).select(x, x.apply("tf.Expm1", &[]))),
    "tf.FloorDiv" => floor_div,
    "tf.FloorMod" => floor_mod,
    "tf.LeakyRelu" => leaky_relu,
    "tf.PopulationCount" => |op| with_input(op, |x| x.hlo("popcnt", &[]).emit().cast(Type::U8)),
    "tf.Relu" => |op| with_input(op, |x| x.max(0.0)),
    "tf.Relu6" => |op| with_input(op, |x| x.scalar(0.0).hlo("clamp", &[x, x.scalar(6.0)]).emit()),
    "tf.Select" | "tf.SelectV2" => select,
    "tf.Softplus" => |op| with_input(op, |x| x.max(0.0) + (-x.abs()).exp().log1p()),
    "tf.SoftsignGrad" => softsign_gradient,
];

fn is_numeric(ty: Type) -> bool {
    ty.dtype().is_some_and(|dtype| dtype != DType::String) && ty.dialect_name().is_none()
}

fn with_input<'g>(site: Site<'g>, formula: fn(Expr<'g>) -> Expr<'g>) -> Option<Expr<'g>> {
    site.inputs().map(|[x]| x).filter(|x| is_numeric(x.ty()) && x.rank().is_some()).map(formula)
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
        "Bitcast" => "bitcast_convert",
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

fn cast(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    if x.element() == site.ty().element() {
        return Some(x);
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

fn binary(site: Site) -> Option<Expr> {
    let [a, b] = site.inputs()?;
    let (name, ranks) = (binary_name(site.name(), a.element())?, [a.rank()?, b.rank()?]);
    require!(
        is_numeric(a.ty()) && tfmill_kernels::shape::broadcast(a.shape()?, b.shape()?).is_ok()
    );
    require!(
        site.get("incompatible_shape_error") != Some(false)
            || a.ty().is_static() && b.ty().is_static()
    );
    let mut draft = match name.starts_with(char::is_uppercase) {
        true => (a.op("chlo.broadcast_compare", &[b]))
            .attr("comparison_direction", enum_attr("chlo", "comparison_direction", name)),
        false => a.op(intern(&format!("chlo.broadcast_{name}")), &[b]),
    };
    let (low, high) = (ranks[0].min(ranks[1]) as i64, ranks[0].max(ranks[1]) as i64);
    if low != high && low > 0 {
        draft = draft.attr("broadcast_dimensions", list(&(high - low..high).collect::<Vec<_>>()));
    }
    let shape = tfmill_kernels::shape::broadcast(a.shape()?, b.shape()?).ok()?;
    Some(draft.emit_as(site.ty().refine(site.ty().with_shape(&shape))?))
}

fn bias(site: Site) -> Option<Expr> {
    let [x, bias] = site.inputs()?;
    let axis = tfmill_tf::image::Layout::of(&site.graph.ir(), site.op, x.rank()?)?.channel_axis();
    Some(x.hlo("add", &[bias.spread(&[axis as i64], x.shape()?)?]).emit())
}

fn clip(site: Site) -> Option<Expr> {
    let [x, low, high] = site.inputs()?;
    // With crossed limits, TensorFlow's result is the lower one and XLA's the upper one.
    require!(low.as_splat().zip(high.as_splat()).is_none_or(|(low, high)| low <= high));
    let (low, high) = (low.broadcast(x.shape()?)?, high.broadcast(x.shape()?)?);
    Some(low.hlo("clamp", &[x, high]).emit())
}

fn conjugate(site: Site) -> Option<Expr> {
    let [z] = site.inputs()?;
    let tfmill_ir::TypeKind::Complex(part) = z.element().kind() else { return Some(z) };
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
    let was_rounded_up = (quotient * b).not_equal(a) & a.less(0.0).not_equal(b.less(0.0));
    Some(was_rounded_up.select(quotient - 1.0, quotient))
}

fn floor_mod(site: Site) -> Option<Expr> {
    let [a, b] = site.inputs()?;
    require!(a.rank().and(b.rank()).is_some());
    let rest = a.apply("tf.Mod", &[b]);
    if a.ty().is_unsigned() {
        return Some(rest);
    }
    let has_wrong_sign = rest.not_equal(0.0) & b.less(0.0).not_equal(rest.less(0.0));
    Some(has_wrong_sign.select(b + rest, rest))
}

fn leaky_relu(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    let leaked = x * site.get::<f64>("alpha")?;
    Some(x.greater(0.0).select(x, leaked))
}

fn softsign_gradient(site: Site) -> Option<Expr> {
    let [gradient, x] = site.inputs()?;
    let denominator = x.abs() + 1.0;
    Some(gradient / (denominator * denominator))
}

fn select(site: Site) -> Option<Expr> {
    let [condition, a, b] = site.inputs()?;
    let shapes = [condition.shape()?, a.shape()?, b.shape()?];
    require!(is_numeric(a.ty()));
    if site.name() == "tf.Select" {
        let by_row = shapes[0].len() == 1 && shapes[1].len() > 1;
        let condition = if by_row { condition.spread(&[0], shapes[1])? } else { condition };
        return Some(condition.hlo("select", &[a, b]).emit_as(site.ty()));
    }
    Some(condition.op("chlo.broadcast_select", &[a, b]).emit_as(site.ty()))
}
