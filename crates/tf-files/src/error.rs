//! Why a file cannot be read.

use std::fmt;

use crate::error;

pub type Result<T> = std::result::Result<T, Error>;

/// A message for the user, which grows a prefix at each level that knows more of the place.
#[derive(Clone, Debug, PartialEq)]
pub struct Error(pub String);

impl Error {
    pub fn within(self, place: impl fmt::Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self(message)
    }
}

impl From<prost::DecodeError> for Error {
    fn from(error: prost::DecodeError) -> Self {
        let cause = error.to_string();
        // The full text lists every enclosing field, up to a hundred of them.
        match cause.rsplit(": ").next().unwrap_or_default() {
            "recursion limit reached" => error!("its messages are nested too deeply"),
            "buffer underflow" => error!("it is cut short or damaged"),
            cause => error!("it is damaged ({cause})"),
        }
    }
}

/// Makes an [`Error`] from a format string.
#[macro_export]
macro_rules! error {
    ($($message:tt)*) => { $crate::Error(format!($($message)*)) };
}

/// Returns an [`Error`] made from a format string.
#[macro_export]
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::error!($($message)*)) };
}

impl From<tfmill_tensor::Error> for Error {
    fn from(error: tfmill_tensor::Error) -> Self {
        Self(error.to_string())
    }
}
