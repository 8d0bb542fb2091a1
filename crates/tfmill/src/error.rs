//! Errors and diagnostics.

use crate::frontend::{Frontend, mistaken_for};
use std::fmt;
use std::path::Path;

/// How serious a [`Diagnostic`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Severity {
    /// The work failed.
    Error,
    /// The work went on, but the result may surprise.
    Warning,
    /// Something that a pass was asked to tell.
    Remark,
}

/// A place in a text file, counted from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// The name that the file was read under.
    pub file: String,
    /// The line.
    pub line: u32,
    /// The byte within the line.
    pub column: u32,
}

/// One message about the input.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnostic {
    /// How serious it is.
    pub severity: Severity,
    /// Where it applies, if the input was text.
    pub position: Option<Position>,
    /// The graph node that it applies to.
    pub node: Option<String>,
    /// What happened. The wording may change between releases.
    pub message: String,
}

impl Diagnostic {
    pub(crate) fn all(inner: Vec<tfmill_ir::Diagnostic>) -> Vec<Diagnostic> {
        inner.into_iter().map(Diagnostic::new).collect()
    }

    fn new(inner: tfmill_ir::Diagnostic) -> Diagnostic {
        let position = inner.loc.position();
        Diagnostic {
            severity: match inner.severity {
                tfmill_ir::Severity::Error => Severity::Error,
                tfmill_ir::Severity::Warning => Severity::Warning,
                tfmill_ir::Severity::Remark => Severity::Remark,
            },
            position: position.map(|(file, line, column)| Position {
                file: file.into(),
                line,
                column,
            }),
            node: inner.loc.node_name().map(Into::into),
            message: inner.message,
        }
    }
}

/// Why something failed: at least one error, among any warnings that came with it.
#[derive(Clone, Debug)]
pub struct Error(Vec<Diagnostic>);

impl Error {
    pub(crate) fn new(message: impl fmt::Display) -> Error {
        Error::of(vec![message.to_string().into()])
    }

    pub(crate) fn of(diagnostics: Vec<tfmill_ir::Diagnostic>) -> Error {
        Error(Diagnostic::all(diagnostics))
    }

    /// Adds what `content` is instead, if it is plainly not in the format that was wanted.
    pub(crate) fn of_content(mut self, content: &[u8], wanted: Option<&Frontend>) -> Error {
        if let Some((other, first)) = mistaken_for(content, wanted).zip(self.0.first_mut()) {
            first.message += &format!("; {other}");
            self.0.truncate(1);
        }
        self
    }

    /// Names the file in each message that does not.
    pub(crate) fn in_file(mut self, file: &Path) -> Error {
        for diagnostic in self.0.iter_mut().filter(|it| it.position.is_none()) {
            diagnostic.message.insert_str(0, &format!("{}: ", file.display()));
        }
        self
    }

    /// The messages, in the order in which they arose.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Diagnostic { severity, message, .. } = self;
        match (&self.position, &self.node) {
            (Some(Position { file, line, column }), _) => {
                write!(f, "{file}:{line}:{column}: {severity}: {message}")
            }
            (None, Some(node)) => write!(f, "{severity}: node '{node}': {message}"),
            (None, None) => write!(f, "{severity}: {message}"),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Error {}
