//! Errors, warnings and remarks as plain data.

use crate::{Ir, Loc, Op};
use std::fmt;

pub type Result<T = (), E = Diagnostic> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
    Remark,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    pub loc: Loc,
    pub message: String,
}

impl Diagnostic {
    pub fn error(loc: Loc, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Error, loc, message: message.into() }
    }

    /// Blames `op`, unless the diagnostic already has a place.
    #[must_use]
    pub fn or_at(self, ir: &Ir, op: Op) -> Diagnostic {
        match self.loc {
            Loc::Unknown if !self.message.starts_with('\'') => {
                Diagnostic { severity: self.severity, ..ir.error(op, self.message) }
            }
            _ => self,
        }
    }
}

impl From<String> for Diagnostic {
    fn from(message: String) -> Diagnostic {
        Diagnostic::error(Loc::Unknown, message)
    }
}

impl From<&str> for Diagnostic {
    fn from(message: &str) -> Diagnostic {
        Diagnostic::error(Loc::Unknown, message)
    }
}

impl Ir {
    /// An error at `op` that reads `'name' op message`.
    pub fn error(&self, op: Op, message: impl fmt::Display) -> Diagnostic {
        Diagnostic::error(self.loc(op).clone(), format!("'{}' op {message}", self.name(op)))
    }

    pub fn warning(&self, op: Op, message: impl fmt::Display) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..self.error(op, message) }
    }

    pub fn remark(&self, op: Op, message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            severity: Severity::Remark,
            loc: self.loc(op).clone(),
            message: message.into(),
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Remark => "remark",
        })
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Diagnostic { severity, loc, message } = self;
        match (loc.position(), loc.node_name()) {
            (Some((file, line, column)), _) => {
                write!(f, "{file}:{line}:{column}: {severity}: {message}")
            }
            (None, Some(node)) => write!(f, "{severity}: node '{node}': {message}"),
            (None, None) => write!(f, "{severity}: {message}"),
        }
    }
}

impl std::error::Error for Diagnostic {}

/// Returns an error with a formatted message. The verifier and the pass manager give it a place.
#[macro_export]
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::Diagnostic::from(format!($($message)*)).into()) };
}

/// Returns an error with a formatted message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        match $condition {
            true => {}
            false => $crate::bail!($($message)*),
        }
    };
}

/// Returns `None` unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr) => {
        ($condition).then_some(())?
    };
}
