//! Ops that are defined on the bits of a number.

use crate::elementwise::{aligned_operands, binary_name, compared, is_total_order};
use crate::site::{HloSite, producer, splat};
use tfmill_ir::{Signedness, Tensor, Type, TypeKind, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const COMPLETING: &[Rule] = lowerings![
    "compare" => total_order,
    "convert" => half_of_counter,
    "count_leading_zeros" => leading_zeros,
    "popcnt" => ones_by_table,
    "reduce_precision" => reduce_precision,
    "shift_left" | "shift_right_arithmetic" | "shift_right_logical" => shift,
];

const MANTISSA_BITS: i32 = 23;
const EXPONENT_BITS: i32 = 8;

fn width(x: Expr) -> Option<u32> {
    let &TypeKind::Int(bits @ (8 | 16 | 32 | 64), _) = x.element().kind() else { return None };
    Some(bits)
}

fn bitcast(x: Expr, element: Type) -> Expr {
    x.op("tf.Bitcast", &[]).emit_to(element)
}

/// A float that `f32` holds exactly, as that.
fn single(x: Expr) -> Option<Expr> {
    (x.ty().is_float() && x.element() != Type::F64).then(|| x.cast(Type::F32))
}

/// Shifting by the width or more leaves zeros, or copies of the sign. `tf` would shift by less.
fn shift(site: Site) -> Option<Expr> {
    let ([x, count], element) = (site.inputs()?, site.ty().element());
    let bits = width(x)?;
    let by = |count| match binary_name(site.mnemonic(), element) {
        Some(name) => x.apply(name, &[count]),
        None => {
            let sign =
                if element.is_unsigned() { Signedness::Signless } else { Signedness::Unsigned };
            let [x, count] = [x, count].map(|it| bitcast(it, Type::new(TypeKind::Int(bits, sign))));
            bitcast(x.apply("tf.RightShift", &[count]), element)
        }
    };
    if splat(count).is_some_and(|count| (0.0..f64::from(bits)).contains(&count)) {
        return Some(by(count));
    }
    let long = count.cast(Type::I64);
    let is_within = long.greater_equal(0.0) & long.less(f64::from(bits));
    Some(match site.mnemonic() {
        "shift_right_arithmetic" => by(is_within.select(count, x.scalar(f64::from(bits - 1)))),
        _ => is_within.select(by(count), x.scalar(0.0)),
    })
}

/// Looks up each byte.
fn ones_by_table(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    let table = Tensor::vector((0..=u8::MAX).map(|byte| byte.count_ones() as i32).collect());
    let bytes = match width(x)? {
        8 => x.cast(Type::U8).expand_dims(-1),
        _ => x
            .op("tf.Bitcast", &[])
            .emit_as(Type::tensor(&[x.shape()?, &[width(x)? as i64 / 8]].concat(), Type::U8)),
    };
    Some(site.graph.constant(table).gather(bytes.cast(Type::I32), 0).sum(-1).cast(x.element()))
}

/// There is a leading zero for each power of two above the number, unless that is negative.
fn leading_zeros(site: Site) -> Option<Expr> {
    let [x] = site.inputs().filter(|[x]| x.element() != Type::U64)?;
    let sign_bits = u32::from(!x.ty().is_unsigned());
    let powers: Vec<i64> = (0..width(x)? - sign_bits).map(|bit| 1 << bit).collect();
    let long = x.cast(Type::I64);
    let above = long.expand_dims(-1).less(site.graph.longs(&powers)).cast(Type::I32).sum(-1);
    Some(long.less(0.0).select(site.graph.int(0), above + f64::from(sign_bits)).cast(x.element()))
}

/// The bits of floats ascend with them, once those of the negative ones are turned around.
fn total_order(site: Site) -> Option<Expr> {
    require!(is_total_order(site));
    let [a, b] = aligned_operands(site)?[..] else { return None };
    let key = |x| {
        let bits = bitcast(single(x)?, Type::I32);
        let turned = bits.apply("tf.BitwiseXor", &[bits.scalar(i32::MAX.into())]);
        Some(bits.less(0.0).select(turned, bits))
    };
    compared(site, key(a)?, key(b)?)
}

/// Rounds the mantissa to even. What the exponent then cannot reach becomes infinity or zero.
fn reduce_precision<'g>(site: Site<'g>) -> Option<Expr<'g>> {
    let x = single(site.inputs::<1>()?[0])?;
    let (exponent, mantissa) =
        (site.get::<i32>("exponent_bits")?, site.get::<i32>("mantissa_bits")?);
    require!(exponent >= 1 && mantissa >= 0);
    let mut rounded = x;
    if mantissa < MANTISSA_BITS {
        let (bits, dropped) = (bitcast(x, Type::I32), MANTISSA_BITS - mantissa);
        let unit = f64::from(dropped).exp2();
        let kept = |bits: Expr<'g>| bits.apply("tf.RightShift", &[site.graph.int(dropped.into())]);
        let nearest = kept(bits + kept(bits).floor_mod(2.0) + (unit / 2.0 - 1.0)) * unit;
        rounded = bitcast(nearest, Type::F32);
    }
    if exponent < EXPONENT_BITS {
        let (size, most) = (rounded.abs(), f64::from(1 << (exponent - 1)));
        let infinity = x.less(0.0).select(x.scalar(f64::NEG_INFINITY), x.scalar(f64::INFINITY));
        rounded = size.less((2.0 - most).exp2()).select(x.scalar(0.0), rounded);
        rounded = size.greater_equal(most.exp2()).select(infinity, rounded);
    }
    Some(x.equal(x).select(rounded, x).cast(site.ty().element()))
}

/// JAX numbers the elements of a random array in `u64`, which no builtin takes, and then keeps the
/// two halves of each number. `i64` gives the same bits.
fn half_of_counter(site: Site) -> Option<Expr> {
    let [x] = site.inputs().filter(|[x]| x.element() == Type::U64)?;
    require!(site.ty().element() == Type::U32);
    let half = match producer(x, "shift_right_logical").and_then(|it| it.inputs()) {
        Some([whole, count]) if splat(count) == Some(32.0) => {
            signed(whole, MOST_DEPTH)?.floor_div(32f64.exp2())
        }
        _ => signed(x, MOST_DEPTH)?,
    };
    Some(half.cast(Type::U32))
}

/// Enough for a sum with a term for each axis.
const MOST_DEPTH: usize = 14;

/// The ops that make `x`, repeated in `i64`.
fn signed(x: Expr, depth: usize) -> Option<Expr> {
    if x.element() != Type::U64 {
        return Some(x);
    }
    if x.as_tensor().is_some() {
        return Some(x.cast(Type::I64));
    }
    let site = x.producer()?;
    require!(matches!(
        site.mnemonic(),
        "add"
            | "broadcast_in_dim"
            | "convert"
            | "dynamic_broadcast_in_dim"
            | "dynamic_iota"
            | "iota"
            | "multiply"
    ));
    let operand = |it: Expr| {
        signed(x.graph.expr(it.value), depth.checked_sub(1)?).filter(|it| it.ty().is_int())
    };
    let operands: Vec<Expr> = site.operands().into_iter().map(operand).collect::<Option<_>>()?;
    Some(site.copy(&operands).emit_as(x.ty().with_element(Type::I64)))
}
