//! Why a node or a model does not convert.

/// In words for the user.
pub struct Fault {
    pub message: String,
}

pub type Result<T = (), E = Fault> = std::result::Result<T, E>;

impl<T: std::fmt::Display> From<T> for Fault {
    fn from(cause: T) -> Fault {
        Fault { message: cause.to_string() }
    }
}

macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::fault::Fault { message: format!($($message)*) }) };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        match $condition {
            true => {}
            false => $crate::fault::bail!($($message)*),
        }
    };
}

pub(crate) use {bail, ensure};
