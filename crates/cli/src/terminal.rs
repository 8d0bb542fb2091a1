//! Standard streams and exit codes.

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};
use std::fmt::{self, Display};
use std::io::{ErrorKind, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tfmill::{Diagnostic, Progress};

/// Longer source lines are constants, which would only bury the message.
const LONGEST_QUOTED_LINE: usize = 400;
const LABELS: [(&str, Style); 4] = [
    ("error:", AnsiColor::Red.on_default().bold()),
    ("warning:", AnsiColor::Yellow.on_default().bold()),
    ("remark:", AnsiColor::Blue.on_default().bold()),
    ("note:", Style::new().bold()),
];

static IS_QUIET: AtomicBool = AtomicBool::new(false);
static WANTS_PROGRESS: AtomicBool = AtomicBool::new(true);

pub enum Failure {
    /// The command line makes no sense.
    Usage(String),
    /// It does not parse, or asks for help.
    Parser(clap::Error),
    Message(String),
    Work(tfmill::Error),
    /// The diagnostics have been printed.
    Reported,
}

impl Failure {
    pub fn is_usage(&self) -> bool {
        matches!(self, Failure::Usage(_) | Failure::Parser(_))
    }

    /// Prints what has not been printed, and returns the exit status.
    pub fn report(self) -> u8 {
        match &self {
            Failure::Parser(error) => {
                let _ = error.print();
                return error.exit_code() as u8;
            }
            Failure::Work(error) => error.diagnostics().iter().for_each(tell),
            Failure::Reported => {}
            _ => tell(&self),
        }
        if self.is_usage() { 2 } else { 1 }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Failure::Usage(message) | Failure::Message(message) => write!(f, "error: {message}"),
            // What follows the first paragraph is for a terminal.
            Failure::Parser(error) => {
                f.write_str(error.to_string().split("\n\n").next().unwrap_or_default())
            }
            Failure::Work(error) => error.fmt(f),
            Failure::Reported => Ok(()),
        }
    }
}

impl From<tfmill::Error> for Failure {
    fn from(error: tfmill::Error) -> Failure {
        Failure::Work(error)
    }
}

pub fn set_quiet(quiet: bool) {
    IS_QUIET.store(quiet, Relaxed);
}

/// For work that prints to stderr as it goes.
pub fn forgo_progress() {
    WANTS_PROGRESS.store(false, Relaxed);
}

pub fn show_progress(progress: &Progress) {
    if WANTS_PROGRESS.load(Relaxed) && !IS_QUIET.load(Relaxed) {
        progress.update();
    }
}

/// Prints a line on stderr, which may be closed.
pub fn tell(message: impl Display) {
    let mut text = printable(&message.to_string());
    let label = LABELS.iter().filter_map(|label| Some((text.find(label.0)?, label))).min();
    if let Some((at, (label, style))) = label
        && AutoStream::choice(&std::io::stderr()) != ColorChoice::Never
    {
        text.replace_range(at..at + label.len(), &format!("{style}{label}{style:#}"));
    }
    let mut stderr = std::io::stderr().lock();
    Progress::erase();
    let _ = writeln!(stderr, "{text}");
}

/// As [`tell`], unless `--quiet` is given.
pub fn inform(message: impl Display) {
    if !IS_QUIET.load(Relaxed) {
        tell(message);
    }
}

/// Spells out control characters, so that no name in a model can steer the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c.is_control() && !matches!(c, '\n' | '\t') {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown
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
        if diagnostics.is_empty() {
            return;
        }
        let lines: Vec<_> = self.bytes.split(|&byte| byte == b'\n').collect();
        for diagnostic in diagnostics {
            tell(diagnostic);
            self.excerpt(&lines, diagnostic).into_iter().for_each(tell);
        }
    }

    fn excerpt(&self, lines: &[&[u8]], diagnostic: &Diagnostic) -> Option<String> {
        let position =
            diagnostic.position.as_ref().filter(|position| position.file == self.name)?;
        let line = lines.get((position.line as usize).checked_sub(1)?)?;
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
    forgo_progress();
    Progress::erase();
    let mut stdout = std::io::stdout();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Message(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}
