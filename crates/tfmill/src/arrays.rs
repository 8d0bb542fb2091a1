//! Arrays in memory: the inputs and outputs of a run, or samples.

use crate::Error;
use std::fmt;
use std::path::Path;
use tfmill_ir::{Bytes, Tensor, Type};
use tfmill_tensor::element_count;

/// The Rust types that an [`Array`] can be made of: the integers, `f32`, `f64` and `bool`.
pub trait Element: tfmill_tensor::Element {}

impl<T: tfmill_tensor::Element> Element for T {}

/// An array of any rank. Clones share the elements.
#[derive(Clone)]
pub struct Array(pub(crate) Tensor);

impl Array {
    /// In `elements` the last axis varies fastest.
    pub fn new<T: Element>(shape: &[usize], elements: Vec<T>) -> Result<Array, Error> {
        match element_count(shape).map_err(Error::new)? == elements.len() {
            true => Ok(Array(Tensor::from_vec(shape, elements))),
            false => Err(Error::new(format!(
                "{} elements do not have the shape {shape:?}",
                elements.len()
            ))),
        }
    }

    /// From what `numpy.save` writes, which may also hold strings or complex numbers.
    pub fn from_npy(content: impl AsRef<[u8]> + Send + 'static) -> Result<Array, Error> {
        tfmill_npz::decode(Bytes::from_owner(content)).map(Array).map_err(Error::new)
    }

    /// What `numpy.load` reads.
    pub fn to_npy(&self) -> Result<Vec<u8>, Error> {
        tfmill_npz::encode(&self.0).map_err(Error::new)
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The type of the elements, as in [`crate::Port::dtype`].
    pub fn dtype(&self) -> String {
        tfmill_report::element_name(Type::of(&self.0))
    }

    /// The elements, if they are of the type `T`.
    pub fn to_vec<T: Element>(&self) -> Option<Vec<T>> {
        (self.0.dtype() == T::DTYPE).then(|| self.0.to_vec())
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype(), self.shape())
    }
}

/// Named arrays in order, as an `.npz` file holds them. Collect them from pairs.
///
/// Arrays called `arr_0`, `arr_1` and so on stand for a model's inputs in order.
#[derive(Clone, Debug, Default)]
pub struct Arrays(pub(crate) Vec<(String, Array)>);

impl Arrays {
    /// Maps an `.npz` or `.npy` file.
    pub fn read(path: impl AsRef<Path>) -> Result<Arrays, Error> {
        let path = path.as_ref();
        let arrays = tfmill_npz::read(path).map_err(|error| {
            let error = Error::new(format!("cannot read {}: {error}", path.display()));
            let content = path.is_file().then(|| tfmill_tensor::map_file(path).ok()).flatten();
            match content.filter(|it| !it.starts_with(b"PK") && !it.starts_with(b"\x93NUMPY")) {
                Some(content) => error.of_content(&content, None),
                None => error,
            }
        })?;
        Ok(arrays.into_iter().map(|(name, tensor)| (name, Array(tensor))).collect())
    }

    /// Writes an `.npz` file.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let arrays: Vec<_> = self.iter().map(|(name, it)| (name.into(), it.0.clone())).collect();
        crate::write_file(path, &tfmill_npz::write(&arrays).map_err(Error::new)?)
    }

    /// The array with this name.
    pub fn get(&self, name: &str) -> Option<&Array> {
        self.iter().find(|(own, _)| *own == name).map(|(_, array)| array)
    }

    /// Each name and its array.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Array)> {
        self.0.iter().map(|(name, array)| (name.as_str(), array))
    }
}

impl<N: Into<String>> FromIterator<(N, Array)> for Arrays {
    fn from_iter<I: IntoIterator<Item = (N, Array)>>(pairs: I) -> Arrays {
        Arrays(pairs.into_iter().map(|(name, array)| (name.into(), array)).collect())
    }
}
