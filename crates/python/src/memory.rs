//! Models and arrays between Python's memory and ours. An array travels in its `.npy` form.

use crate::ConverterError;
use bytes::Bytes;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use tfmill::{Array, Arrays, SampleSpool};
use tfmill_cli::embedded::{Product, Thing};

type Named = Vec<(String, PyBackedBytes)>;

/// A [`Thing`] as Python gives it.
#[derive(FromPyObject)]
pub enum Given {
    Bytes(PyBackedBytes),
    Samples(Py<Spool>),
    /// `None` asks for the output.
    Arrays(Option<Named>),
}

/// Takes a generator's samples as they come.
#[pyclass]
#[derive(Default)]
pub struct Spool(SampleSpool);

#[pymethods]
impl Spool {
    #[new]
    fn new() -> Spool {
        Spool::default()
    }

    fn push(&mut self, signature: Option<&str>, sample: Named) -> PyResult<()> {
        self.0.push(signature, arrays(sample)?).map_err(raise)
    }
}

pub fn things(given: Vec<Given>) -> PyResult<Vec<Thing>> {
    let thing = |given| {
        Ok(match given {
            Given::Bytes(content) => Thing::Bytes(Bytes::from_owner(content)),
            Given::Samples(spool) => {
                let spool = Python::attach(|py| std::mem::take(&mut spool.borrow_mut(py).0));
                Thing::Samples(spool.finish().map_err(raise)?)
            }
            Given::Arrays(Some(named)) => Thing::Arrays(arrays(named)?),
            Given::Arrays(None) => Thing::Output,
        })
    };
    given.into_iter().map(thing).collect()
}

pub fn to_python(py: Python<'_>, product: Option<Product>) -> PyResult<Bound<'_, PyAny>> {
    match product {
        None => ().into_bound_py_any(py),
        Some(Product::Model(content)) => PyBytes::new(py, &content).into_bound_py_any(py),
        Some(Product::Arrays(arrays)) => {
            let named = arrays.iter().map(|(name, it)| Ok((name, PyBytes::new(py, &it.to_npy()?))));
            named.collect::<Result<Vec<_>, _>>().map_err(raise)?.into_bound_py_any(py)
        }
    }
}

fn arrays(named: Named) -> PyResult<Arrays> {
    let array = |(name, content)| match Array::from_npy(content) {
        Ok(array) => Ok((name, array)),
        Err(error) => {
            Err(ConverterError::new_err(format!("the array '{name}': {}", words(&error))))
        }
    };
    named.into_iter().map(array).collect()
}

fn raise(error: tfmill::Error) -> PyErr {
    ConverterError::new_err(words(&error))
}

fn words(error: &tfmill::Error) -> String {
    error.to_string().trim_start_matches("error: ").into()
}
