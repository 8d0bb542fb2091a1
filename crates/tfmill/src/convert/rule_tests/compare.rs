//! Runs a program, and compares its results with another's.

use super::notation::Program;
use crate::convert::pipelines;
use crate::execute::stand_in;
use crate::{Pipeline, RunOptions};
use tfmill_interp::Interpreter;
use tfmill_ir::{Result, Scalar, Tensor, ensure};

/// The outputs of all runs, one after the other.
pub type Results = Vec<Tensor>;

/// How far the floats of each run reach: where functions bend, and past the bound of ReLU6.
const REACHES: [f64; 2] = [1.5, 9.0];

pub fn results(program: &Program) -> Result<Results> {
    let mut module = program.module.clone();
    let lowering = Pipeline(pipelines::by_definition().followed_by(pipelines::from_hlo(false)));
    module.run(&lowering, &RunOptions::default()).map_err(|error| error.to_string())?;
    let mut results = Vec::new();
    for reach in REACHES {
        let mut interpreter = Interpreter::new(&module.ir, || false);
        interpreter.stand_in = stand_in::run;
        let inputs = (0..).zip(&program.inputs).map(|(seed, input)| input.values(seed, reach));
        let outputs = interpreter.run_unobserved(program.main, &inputs.collect::<Vec<_>>());
        results.extend(outputs.map_err(|error| error.to_string())?);
    }
    Ok(results)
}

pub fn same(found: &Results, expected: &Results, tolerance: f64) -> Result {
    let is_finite = |it: Scalar| it.as_f64().is_none_or(f64::is_finite);
    let tells = expected.iter().flat_map(Tensor::iter).any(is_finite);
    ensure!(tells, "is compared on no finite number");
    ensure!(found.len() == expected.len(), "gives another number of results");
    for (found, expected) in found.iter().zip(expected) {
        let is_same = (found.dtype(), found.shape()) == (expected.dtype(), expected.shape())
            && found.iter().zip(expected.iter()).all(|(a, b)| is_near(&a, &b, tolerance));
        ensure!(is_same, "gives {}, not {}", describe(found), describe(expected));
    }
    Ok(())
}

fn is_near(found: &Scalar, expected: &Scalar, tolerance: f64) -> bool {
    let near = |a: f64, b: f64| match b.is_finite() {
        true => (a - b).abs() <= tolerance * (1.0 + b.abs()),
        false => a == b || a.is_nan() && b.is_nan(),
    };
    match (found, expected) {
        (&Scalar::Float(a), &Scalar::Float(b)) => near(a, b),
        (&Scalar::Complex(a, i), &Scalar::Complex(b, j)) => near(a, b) && near(i, j),
        _ => found == expected,
    }
}

fn describe(tensor: &Tensor) -> String {
    let numbers: Vec<_> = tensor.iter().take(12).map(|it| it.parts().0 as f32).collect();
    format!("{:?}{:?} {numbers:?}", tensor.dtype(), tensor.shape())
}
