//! Arithmetic, comparisons and logic on each element.

use super::ALL;
use super::prelude::*;
use crate::item::Integers;

pub static OPS: &[Op] = rows![
    "Abs" => unary("tf.Abs"),
    "Acos" => unary("tf.Acos"),
    "Acosh" => unary("tf.Acosh"),
    "Add" => add,
    "And" => binary("tf.LogicalAnd"),
    "Asin" => unary("tf.Asin"),
    "Asinh" => unary("tf.Asinh"),
    "Atan" => unary("tf.Atan"),
    "Atanh" => unary("tf.Atanh"),
    "BitShift" => bit_shift,
    "BitwiseAnd" => binary("tf.BitwiseAnd"),
    "BitwiseNot" => unary("tf.Invert"),
    "BitwiseOr" => binary("tf.BitwiseOr"),
    "BitwiseXor" => binary("tf.BitwiseXor"),
    "Cast" => |node| cast(node, node.element("to")?.ok_or("it names no type")?),
    "CastLike" => |node| cast(node, node.input(1)?.element()),
    "Ceil" => unary("tf.Ceil"),
    "Clip" Compares(ALL) => clip,
    "Cos" => unary("tf.Cos"),
    "Cosh" => unary("tf.Cosh"),
    "Div" => |node| quotient(node, "tf.Div"),
    "Equal" Compares(ALL) => binary("tf.Equal"),
    "Erf" => unary("tf.Erf"),
    "Exp" => unary("tf.Exp"),
    "Floor" => unary("tf.Floor"),
    "Greater" Compares(ALL) => binary("tf.Greater"),
    "GreaterOrEqual" Compares(ALL) => binary("tf.GreaterEqual"),
    "IsInf" => is_infinite,
    "IsNaN" => unary("tf.IsNan"),
    "Less" Compares(ALL) => binary("tf.Less"),
    "LessOrEqual" Compares(ALL) => binary("tf.LessEqual"),
    "Log" => unary("tf.Log"),
    "Max" Compares(ALL) => |node| variadic(node, "tf.Maximum"),
    "Mean" => |node| Ok(variadic(node, "tf.AddV2")? / node.all()?.len() as f64),
    "Min" Compares(ALL) => |node| variadic(node, "tf.Minimum"),
    "Mod" => |node| quotient(node, if node.flag("fmod")? { "tf.Mod" } else { "tf.FloorMod" }),
    "Mul" => binary("tf.Mul"),
    "Neg" => unary("tf.Neg"),
    "Not" => unary("tf.LogicalNot"),
    "Or" => binary("tf.LogicalOr"),
    "Pow" => power,
    "Reciprocal" => reciprocal,
    "Round" => unary("tf.Round"),
    "Sign" => unary("tf.Sign"),
    "Sin" => unary("tf.Sin"),
    "Sinh" => unary("tf.Sinh"),
    "Sqrt" => unary("tf.Sqrt"),
    "Sub" => binary("tf.Sub"),
    "Sum" => |node| variadic(node, "tf.AddV2"),
    "Tan" => unary("tf.Tan"),
    "Where" Moves(1..3) => |node| node.first().map(|[test, a, b]| test.select(a, b)),
    "Xor" => binary("tf.NotEqual"),
];

pub(super) fn unary<'g>(name: Name) -> impl Fn(&Node<'g>) -> Result<Expr<'g>> {
    move |node| Ok(node.input(0)?.apply(name, &[]))
}

fn binary<'g>(name: Name) -> impl Fn(&Node<'g>) -> Result<Expr<'g>> {
    move |node| operands(node).map(|[x, y]| x.apply(name, &[y]))
}

/// Before opset 7, the second operand lines up with the first from a given axis on.
fn operands<'g>(node: &Node<'g>) -> Result<[Expr<'g>; 2]> {
    let [x, y] = node.first()?;
    if node.opset >= 7 || !node.flag("broadcast")? || node.get::<i64>("axis")?.is_none() {
        return Ok([x, y]);
    }
    Ok([x, y.trailed(x.ranked()? - node.axis(x, 0)? - y.ranked()?)])
}

fn variadic<'g>(node: &Node<'g>, name: Name) -> Result<Expr<'g>> {
    let inputs = node.all()?;
    Ok(inputs[1..].iter().fold(inputs[0], |total, &it| total.apply(name, &[it])))
}

/// The bias of a quantized layer is added to its sums, which are mostly wanted as floats next.
fn add<'g>(node: &Node<'g>) -> Result<Item<'g>> {
    let [x, y] = operands(node)?;
    Ok(match node.item(0) {
        Item::Integers(sums) if x.element() == Type::I32 => {
            let floats = sums.floats + y.floats();
            Item::Integers(Integers { stored: x + y, floats, origin: None })
        }
        _ => Item::Tensor(x + y),
    })
}

/// Neither a quotient nor a remainder is larger than its operands, if the divisor is not negative.
fn quotient<'g>(node: &Node<'g>, name: Name) -> Result<Expr<'g>> {
    let [x, y] = operands(node)?;
    let may_narrow = x.element() == Type::I64 && y.is_natural();
    Ok(match may_narrow.then(|| x.narrowed().zip(y.narrowed())).flatten() {
        Some((x, y)) => x.apply(name, &[y]).cast(Type::I64),
        None => x.apply(name, &[y]),
    })
}

fn reciprocal<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let x = node.input(0)?;
    Ok(x.made_by("tf.Sqrt").map_or_else(|| 1.0 / x, |[squared]| squared.rsqrt()))
}

fn cast<'g>(node: &Node<'g>, to: Type) -> Result<Expr<'g>> {
    let x = node.input(0)?;
    let is_text = [x.element(), to].map(|it| it == Type::string());
    ensure!(is_text[0] == is_text[1], "no builtin turns numbers into text, or back");
    Ok(match node.item(0) {
        Item::Integers(integers) if to == Type::F32 => integers.floats,
        _ if x.element() == Type::I64 && to != Type::I64 => x.narrowed().unwrap_or(x).cast(to),
        _ => x.cast(to),
    })
}

fn clip<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let mut x = node.input(0)?;
    for (position, name, op) in [(1, "min", "tf.Maximum"), (2, "max", "tf.Minimum")] {
        let stated = node.get(name)?.map(|bound| x.scalar(bound));
        if let Some(bound) = node.optional(position)?.or(stated) {
            x = x.apply(op, &[bound.lone()]);
        }
    }
    Ok(x)
}

fn bit_shift<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let goes_left = node.choice("direction", &["LEFT", "RIGHT"])? == "LEFT";
    binary(if goes_left { "tf.LeftShift" } else { "tf.RightShift" })(node)
}

fn is_infinite<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let x = node.input(0)?;
    Ok(match (node.or("detect_negative", true)?, node.or("detect_positive", true)?) {
        (true, true) => x.apply("tf.IsInf", &[]),
        (true, false) => x.equal(f64::NEG_INFINITY),
        (false, true) => x.equal(f64::INFINITY),
        (false, false) => x.less(x),
    })
}

fn power<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let [x, y] = operands(node)?;
    let is_plain =
        y.rank() == Some(0) || (y.ty().num_elements() == Some(1) && y.rank() <= x.rank());
    Ok(match y.as_splat().filter(|_| is_plain) {
        Some(2.0) => x.square(),
        _ if x.ty().is_float() => x.pow(y.cast(x.element())),
        _ if y.ty().is_float() => x.cast(y.element()).pow(y).cast(x.element()),
        _ => whole_power(x, y.index()),
    })
}

/// By squaring, since the kernel takes neither 64 bits nor a negative exponent.
fn whole_power<'g>(x: Expr<'g>, exponent: Expr<'g>) -> Expr<'g> {
    const BITS: usize = 6;
    // Beyond 63 only 0, 1 and -1 have a power that fits, and theirs depends on the parity alone.
    let mut rest = exponent.abs().min(exponent.floor_mod(2.0) + 62.0);
    let (mut power, mut factor) = (x.scalar(1.0), x);
    for _ in 0..BITS {
        power = power * factor.only_if(rest.floor_mod(2.0).equal(1.0), 1.0);
        (factor, rest) = (factor * factor, rest.floor_div(2.0));
    }
    power.only_if(exponent.greater_equal(0.0) | x.abs().equal(1.0), 0.0)
}
