//! Standard streams and exit codes.

use std::fmt::Display;
use std::io::{ErrorKind, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use tfmill::Diagnostic;

/// Longer source lines are constants, which would only bury the message.
const LONGEST_QUOTED_LINE: usize = 400;

pub enum Failure {
    /// The command line makes no sense.
    Usage(String),
    Message(String),
    /// The diagnostics have been printed.
    Reported,
}

impl Failure {
    pub fn exit(self) -> ExitCode {
        if let Failure::Usage(message) | Failure::Message(message) = &self {
            tell(format_args!("error: {message}"));
        }
        ExitCode::from(if matches!(self, Failure::Usage(_)) { 2 } else { 1 })
    }
}

impl From<tfmill::Error> for Failure {
    fn from(error: tfmill::Error) -> Failure {
        tell(error);
        Failure::Reported
    }
}

/// Prints a line on stderr, which may be closed.
pub fn tell(message: impl Display) {
    let _ = writeln!(std::io::stderr(), "{message}");
}

/// The contents of a file, or of stdin for `-`.
pub struct Source {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Source {
    pub fn read(path: &Path) -> Result<Source, Failure> {
        let mut bytes = Vec::new();
        let (name, outcome) = if path == "-" {
            ("<stdin>".to_string(), std::io::stdin().read_to_end(&mut bytes))
        } else {
            (
                path.display().to_string(),
                std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
            )
        };
        outcome.map_err(|error| Failure::Message(format!("cannot read {name}: {error}")))?;
        Ok(Source { name, bytes })
    }

    /// Prints each diagnostic, with the line that it points to.
    pub fn report(&self, diagnostics: &[Diagnostic]) {
        for diagnostic in diagnostics {
            tell(diagnostic);
            self.excerpt(diagnostic).into_iter().for_each(tell);
        }
    }

    fn excerpt(&self, diagnostic: &Diagnostic) -> Option<String> {
        let position =
            diagnostic.position.as_ref().filter(|position| position.file == self.name)?;
        let line = self
            .bytes
            .split(|&byte| byte == b'\n')
            .nth((position.line as usize).checked_sub(1)?)?;
        let before = line
            .get(..(position.column as usize).checked_sub(1)?)
            .filter(|_| line.len() <= LONGEST_QUOTED_LINE)?;
        let indent: String = String::from_utf8_lossy(before)
            .chars()
            .map(|c| if c == '\t' { c } else { ' ' })
            .collect();
        Some(format!("{}\n{indent}^", String::from_utf8_lossy(line).trim_end()))
    }
}

/// Writes a file, or to stdout for `-`.
pub fn write_output(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    if path != "-" {
        return Ok(tfmill::write_file(path, bytes)?);
    }
    let mut stdout = std::io::stdout();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Message(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}
