//! Reads arithmetic as algebra, so that one rule recognizes a formula however it is written.
//!
//! It reads `tf` ops as well as `tfl` ones, since some formulas must be found before their parts
//! are lowered. It looks only through values that nothing else needs.

use tfmill_ir::{Ir, Op, Value, require};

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
    /// The first value plus the second times a sign.
    Sum(Value, Value, f64),
    Product(Vec<Value>, f64),
}

fn step(ir: &Ir, op: Op) -> Option<Step> {
    Some(match (ir.name(op), ir.operands(op)) {
        ("tfl.add", &[a, b]) => Step::Sum(a, b, 1.0),
        ("tfl.sub", &[a, b]) => Step::Sum(a, b, -1.0),
        ("tfl.mul", &[a, b]) => Step::Product(vec![a, b], 1.0),
        ("tfl.div", &[a, b]) => Step::Product(vec![a], ir.const_splat(b)?.recip()),
        ("tfl.neg", &[a]) => Step::Product(vec![a], -1.0),
        ("tfl.square", &[a]) => Step::Product(vec![a, a], 1.0),
        ("tfl.pow", &[a, b]) => {
            let exponent = ir.const_splat(b)?;
            Step::Product(vec![a; (1..=MAX_DEGREE).find(|&n| n as f64 == exponent)?], 1.0)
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
        let Step::Product(values, scale) = step(ir, op)? else { return None };
        let mut product = Product { scale, factors: Vec::new() };
        values.into_iter().for_each(|value| product.multiply(ir, value, 1));
        Some(product)
    }

    fn multiply(&mut self, ir: &Ir, value: Value, depth: usize) {
        match (inner_step(ir, value, depth), ir.const_splat(value)) {
            (_, Some(number)) => self.scale *= number,
            (Some(Step::Product(values, scale)), _) => {
                self.scale *= scale;
                values.into_iter().for_each(|value| self.multiply(ir, value, depth + 1));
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
            Step::Sum(a, b, sign) => {
                let (a, b) = (Self::read(ir, a, depth)?, Self::read(ir, b, depth)?);
                let coefficients =
                    std::array::from_fn(|i| a.coefficients[i] + sign * b.coefficients[i]);
                Some(Polynomial { variable: a.shared_variable(&b)?, coefficients })
            }
            Step::Product(values, scale) => values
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
