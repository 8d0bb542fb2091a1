//! Reads arithmetic as algebra, so that one rule recognizes a formula however it is written.
//!
//! From an op it walks back through sums, products and small powers, and multiplies them out into
//! a [`Product`] of values or a [`Polynomial`] in one. Whatever else it meets is a variable. It looks
//! only through values that nothing else needs, so a rule that replaces the formula saves them all.

use tfmill_ir::{Ir, Op, Value, View, require};
use tfmill_tfl::{Add, Div, Mul, Neg, Pow, Square, Sub};

use crate::matching::{fusable, is_linear};

/// No formula that rules look for is nested deeper, or has a higher degree.
const MAX_DEPTH: usize = 6;
const MAX_DEGREE: usize = 3;
/// People write constants such as 1/6 with five digits.
const TOLERANCE: f64 = 3e-5;

pub fn is_near(a: f64, b: f64) -> bool {
    (a - b).abs() <= TOLERANCE * b.abs()
}

enum Step {
    /// `lhs + sign * rhs`
    Sum {
        lhs: Value,
        rhs: Value,
        sign: f64,
    },
    Product(Product),
}

fn step(ir: &Ir, op: Op) -> Option<Step> {
    let product = |factors, scale| Step::Product(Product { scale, factors });
    Some(match (ir.name(op), ir.operands(op)) {
        (Add::NAME, &[lhs, rhs]) => Step::Sum { lhs, rhs, sign: 1.0 },
        (Sub::NAME, &[lhs, rhs]) => Step::Sum { lhs, rhs, sign: -1.0 },
        (Mul::NAME, &[a, b]) => product(vec![a, b], 1.0),
        (Div::NAME, &[a, b]) => product(vec![a], ir.const_splat(b)?.recip()),
        (Neg::NAME, &[a]) => product(vec![a], -1.0),
        (Square::NAME, &[a]) => product(vec![a, a], 1.0),
        (Pow::NAME, &[a, b]) => {
            let exponent = ir.const_splat(b)?;
            product(vec![a; (1..=MAX_DEGREE).find(|&n| n as f64 == exponent)?], 1.0)
        }
        _ => return None,
    })
}

fn inner_step(ir: &Ir, value: Value, depth: usize) -> Option<Step> {
    step(ir, fusable(ir, value).filter(|&op| depth < MAX_DEPTH && is_linear(ir, op))?)
}

/// A number times values.
pub struct Product {
    pub scale: f64,
    pub factors: Vec<Value>,
}

impl Product {
    /// What a float op without an activation multiplies.
    pub fn of(ir: &Ir, op: Op) -> Option<Product> {
        require!(is_linear(ir, op) && ir.result_type(op)?.is_float());
        let Step::Product(Product { scale, factors }) = step(ir, op)? else { return None };
        let mut product = Product { scale, factors: Vec::new() };
        factors.into_iter().for_each(|value| product.multiply(ir, value, 1));
        Some(product)
    }

    fn multiply(&mut self, ir: &Ir, value: Value, depth: usize) {
        match (inner_step(ir, value, depth), ir.const_splat(value)) {
            (_, Some(number)) => self.scale *= number,
            (Some(Step::Product(Product { scale, factors })), _) => {
                self.scale *= scale;
                factors.into_iter().for_each(|value| self.multiply(ir, value, depth + 1));
            }
            _ => self.factors.push(value),
        }
    }
}

/// A polynomial in one value.
#[derive(Clone, Copy)]
pub struct Polynomial {
    /// `None` for a constant.
    pub variable: Option<Value>,
    /// From the constant term upwards.
    pub coefficients: [f64; MAX_DEGREE + 1],
}

impl Polynomial {
    pub fn of(ir: &Ir, value: Value) -> Option<Polynomial> {
        Self::read(ir, value, 0)
    }

    /// What `op` computes before its activation.
    pub fn before_activation(ir: &Ir, op: Op) -> Option<Polynomial> {
        Self::combine(ir, step(ir, op)?, 1)
    }

    /// Whether it has just these coefficients, once multiplied by `scale`.
    pub fn is(&self, scale: f64, coefficients: &[f64]) -> bool {
        let expected = coefficients.iter().chain(std::iter::repeat(&0.0));
        self.coefficients.iter().zip(expected).all(|(&found, &it)| is_near(scale * found, it))
    }

    fn constant(number: f64) -> Polynomial {
        Polynomial { variable: None, coefficients: [number, 0.0, 0.0, 0.0] }
    }

    fn read(ir: &Ir, value: Value, depth: usize) -> Option<Polynomial> {
        match (ir.const_splat(value), inner_step(ir, value, depth)) {
            (Some(number), _) => Some(Self::constant(number)),
            (_, Some(step)) => Self::combine(ir, step, depth + 1),
            _ => Some(Polynomial { variable: Some(value), coefficients: [0.0, 1.0, 0.0, 0.0] }),
        }
    }

    fn combine(ir: &Ir, step: Step, depth: usize) -> Option<Polynomial> {
        match step {
            Step::Sum { lhs, rhs, sign } => {
                let (a, b) = (Self::read(ir, lhs, depth)?, Self::read(ir, rhs, depth)?);
                let coefficients =
                    std::array::from_fn(|i| a.coefficients[i] + sign * b.coefficients[i]);
                Some(Polynomial { variable: a.shared_variable(&b)?, coefficients })
            }
            Step::Product(Product { scale, factors }) => factors
                .into_iter()
                .try_fold(Self::constant(scale), |a, b| a.times(&Self::read(ir, b, depth)?)),
        }
    }

    fn shared_variable(&self, other: &Polynomial) -> Option<Option<Value>> {
        require!(self.variable.zip(other.variable).is_none_or(|(a, b)| a == b));
        Some(self.variable.or(other.variable))
    }

    fn times(&self, other: &Polynomial) -> Option<Polynomial> {
        let mut coefficients = [0.0; MAX_DEGREE + 1];
        for (i, a) in self.coefficients.iter().enumerate().filter(|(_, a)| **a != 0.0) {
            for (j, b) in other.coefficients.iter().enumerate().filter(|(_, b)| **b != 0.0) {
                *coefficients.get_mut(i + j)? += a * b;
            }
        }
        Some(Polynomial { variable: self.shared_variable(other)?, coefficients })
    }
}
