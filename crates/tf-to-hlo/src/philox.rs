//! The stateless random ops, with the very numbers of TensorFlow's kernels.
//!
//! Those run Philox 4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3") on a
//! counter that goes up by one for every four words. XLA's own generator lays the words out as it
//! likes, so the rounds are spelled out here. A word of 32 bits is held in 64, which has room for
//! the product of two.

use crate::device::{PHILOX, XLA_DEFAULT};
use std::f64::consts::TAU;
use tfmill_hlo_passes::build::{HloExpr, iota, result_shape};
use tfmill_ir::{Type, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "tf.StatelessRandomGetAlg" => algorithm,
    "tf.StatelessRandomGetKeyCounter" | "tf.StatelessRandomGetKeyCounterAlg" => key_and_counter,
    "tf.StatelessRandomNormal" | "tf.StatelessRandomNormalV2" => stateless_normal,
    "tf.StatelessRandomUniform" | "tf.StatelessRandomUniformV2" => stateless_uniform,
    "tf.StatelessRandomUniformFullInt" | "tf.StatelessRandomUniformFullIntV2"
    | "tf.StatelessRandomUniformInt" | "tf.StatelessRandomUniformIntV2" => stateless_integers,
];

const MULTIPLIERS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
const ROUNDS: usize = 10;
/// The key under which a seed is scrambled.
const SEED_KEY: [u32; 2] = [0x3EC8_F720, 0x0246_1E29];
/// The kernels take the logarithm of nothing smaller.
const LEAST_UNIFORM: f64 = 1e-7;

fn low_bits(x: Expr, count: i32) -> Expr {
    x.apply("tf.BitwiseAnd", &[x.scalar(2f64.powi(count) - 1.0)])
}

/// The low word and the high one.
fn split(x: Expr) -> [Expr; 2] {
    [low_bits(x, 32), x.apply("tf.RightShift", &[x.scalar(32.0)])]
}

fn join<'g>(low: Expr<'g>, high: Expr<'g>) -> Expr<'g> {
    low + high * 2f64.powi(32)
}

fn philox<'g>(mut key: [Expr<'g>; 2], counter: [Expr<'g>; 2]) -> [Expr<'g>; 4] {
    let xor = |a: Expr<'g>, b| a.apply("tf.BitwiseXor", &[b]);
    let [[mut a, mut b], [mut c, mut d]] = counter.map(split);
    for _ in 0..ROUNDS {
        let [low_a, high_a] = split(a * f64::from(MULTIPLIERS[0]));
        let [low_c, high_c] = split(c * f64::from(MULTIPLIERS[1]));
        [a, b, c, d] = [xor(xor(high_c, b), key[0]), low_c, xor(xor(high_a, d), key[1]), low_a];
        key = [0, 1].map(|side| low_bits(key[side] + f64::from(KEY_STEPS[side]), 32));
    }
    [a, b, c, d]
}

/// A key, and the low and the high half of a counter.
struct Stream<'g> {
    key: Expr<'g>,
    counter: [Expr<'g>; 2],
}

impl<'g> Stream<'g> {
    fn seeded(seed: Expr<'g>) -> Option<Self> {
        require!(seed.shape()? == [2]);
        let seed = seed.cast(Type::I64).cast(Type::U64);
        let key = SEED_KEY.map(|word| seed.scalar(word.into()));
        let [a, b, c, d] = philox(key, [seed.at(0, 0), seed.at(0, 1)]);
        Some(Stream { key: join(a, b), counter: [seed.scalar(0.0), join(c, d)] })
    }

    fn of(site: Site<'g>) -> Option<Self> {
        if !site.name().ends_with("V2") {
            return Stream::seeded(site.operand(1)?);
        }
        let [_, key, counter, algorithm, ..] = site.operands()[..] else { return None };
        require!([PHILOX, XLA_DEFAULT].map(i64::from).contains(&algorithm.as_int()?));
        require!(key.shape()? == [1] && counter.shape()? == [2]);
        Some(Stream { key: key.at(0, 0), counter: [counter.at(0, 0), counter.at(0, 1)] })
    }

    /// At least `count` words, and a multiple of four.
    fn words(&self, count: i64) -> Expr<'g> {
        let (graph, blocks) = (self.key.graph, count / 4 + 1);
        let low = self.counter[0] + iota(graph, &[blocks], 0, Type::U64);
        let high = self.counter[1] + low.less(self.counter[0]).cast(Type::U64);
        graph.pack(&philox(split(self.key), [low, high]), 1).shaped(&[4 * blocks])
    }
}

fn alternate(x: Expr) -> [Expr; 2] {
    [0, 1].map(|start| x.slice(0, start, None, 2))
}

/// Applies `formula` to enough words for the op's result, which takes two for 64 bits.
fn draw<'g>(
    site: Site<'g>,
    formula: impl FnOnce(Expr<'g>) -> Option<Expr<'g>>,
) -> Option<Expr<'g>> {
    let (shape, is_wide) = (result_shape(site)?, site.ty().dtype()?.size() == 8);
    let count = shape::product(shape);
    require!((0..i64::MAX / 4).contains(&count));
    let words = Stream::of(site)?.words(count * (1 + i64::from(is_wide)));
    Some(formula(words)?.cast(site.ty().element()).part(0, 0, count)?.shaped(shape))
}

/// Numbers from 0 up to 1, whose digits are the low bits of the words.
fn fractions(words: Expr, element: Type) -> Option<Expr> {
    let kinds = [(Type::BF16, 7), (Type::F16, 10), (Type::F32, 23), (Type::F64, 52)];
    let (_, bits) = kinds.into_iter().find(|kind| kind.0 == element)?;
    let digits = match bits {
        ..=32 => low_bits(words, bits),
        _ => {
            let [high, low] = alternate(words);
            join(low, low_bits(high, bits - 32))
        }
    };
    Some(digits.cast(element) * 2f64.powi(-bits))
}

fn stateless_uniform(site: Site) -> Option<Expr> {
    draw(site, |words| fractions(words, site.ty().element()))
}

/// By Box and Muller.
fn stateless_normal(site: Site) -> Option<Expr> {
    let element = if site.ty().element() == Type::F64 { Type::F64 } else { Type::F32 };
    draw(site, |words| {
        let [size, turn] = alternate(fractions(words, element)?);
        let (radius, angle) = ((size.max(LEAST_UNIFORM).log() * -2.0).sqrt(), turn * TAU);
        Some(site.graph.pack(&[angle.sin() * radius, angle.cos() * radius], 1).reshape(&[-1]))
    })
}

fn stateless_integers(site: Site) -> Option<Expr> {
    draw(site, |mut bits| {
        if site.ty().dtype()?.size() == 8 {
            let [low, high] = alternate(bits);
            bits = join(low, high);
        }
        if site.name().contains("Full") {
            return Some(bits);
        }
        let limits =
            site.operands().last_chunk::<2>()?.map(|it| it.cast(Type::I64).cast(Type::U64));
        Some(limits[0] + bits.floor_mod(limits[1] - limits[0]))
    })
}

fn algorithm(site: Site) -> Option<Expr> {
    Some(site.graph.int(PHILOX.into()))
}

fn key_and_counter(site: Site) -> Option<Vec<Expr>> {
    let Stream { key, counter } = Stream::seeded(site.operand(0)?)?;
    let results = [key.shaped(&[1]), site.graph.pack(&counter, 0), algorithm(site)?];
    Some(results.get(..site.types().len())?.to_vec())
}
