//! Following and cancelling work from another thread, and containing its bugs.

use crate::Error;
use std::cell::RefCell;
use std::fmt;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

thread_local! {
    static CURRENT: RefCell<Option<Job>> = const { RefCell::new(None) };
}

/// A handle on the calls into this crate that one thread makes. Its clones are for other threads.
///
/// ```no_run
/// let job = tfmill::Job::default();
/// let handle = job.clone();
/// std::thread::spawn(move || {
///     std::thread::sleep(std::time::Duration::from_secs(60));
///     handle.cancel();
/// });
/// job.run(|| tfmill::convert("saved_model", "model.tflite", &Default::default()))?;
/// # Ok::<(), tfmill::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Job(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    stage: Option<Stage>,
    is_cancelled: bool,
    partial_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Stage {
    Doing(&'static str),
    Pass(&'static str),
    Converting(&'static str),
    Calibrating { done: usize, total: usize },
    Rounding { done: usize, total: usize },
    Weighing { done: usize, total: usize },
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Stage::Doing(what) => f.write_str(what),
            Stage::Pass(name) => write!(f, "running the pass {name}"),
            Stage::Converting(name) => write!(f, "in the stage '{name}'"),
            Stage::Calibrating { done, total } => {
                write!(f, "calibrating with sample {} of {total}", done + 1)
            }
            Stage::Rounding { done, total } => {
                write!(f, "rounding weights by the samples, part {} of {total}", done + 1)
            }
            Stage::Weighing { done, total } => {
                write!(f, "trying 4 bits on layer {} of {total}", done + 1)
            }
        }
    }
}

impl Job {
    /// A stack with room for the deepest nesting that the readers accept. Give it to the thread
    /// that reads untrusted models; it is only reserved, not touched.
    pub const STACK_BYTES: usize = 256 << 20;

    /// Does `work` on this thread, as this job. A panic in it becomes an error.
    pub fn run<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let (outer_job, outer_stage) = (CURRENT.replace(Some(self.clone())), self.state().stage);
        let outcome = catch_unwind(AssertUnwindSafe(work));
        CURRENT.set(outer_job);
        let stage = std::mem::replace(&mut self.state().stage, outer_stage);
        outcome.unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let cause = text.or(panic.downcast_ref().copied()).unwrap_or("no message");
            let when = stage.map(|stage| format!(" while {stage}")).unwrap_or_default();
            Err(E::from(Error::new(format!(
                "internal error{when}: {cause}. This is a bug in tfmill {}, not in your model; \
                 please report it",
                env!("CARGO_PKG_VERSION")
            ))))
        })
    }

    /// What the job is doing, in words for a person, or `None` between calls.
    pub fn stage(&self) -> Option<String> {
        self.state().stage.map(|stage| stage.to_string())
    }

    /// Makes the work fail at its next pass, sample or turn of a loop. Once this has returned, no half-written file
    /// is left and no file will be written, so the process may exit at once.
    pub fn cancel(&self) {
        let mut state = self.state();
        state.is_cancelled = true;
        // Where an open file cannot be removed, the work removes it as it fails.
        let _ = state.partial_file.take().map(std::fs::remove_file);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn current() -> Job {
        CURRENT.with_borrow(Clone::clone).unwrap_or_default()
    }

    fn unless_cancelled<T>(work: impl FnOnce(&mut State) -> io::Result<T>) -> io::Result<T> {
        let job = Job::current();
        let mut state = job.state();
        if state.is_cancelled { Err(io::Error::other("cancelled")) } else { work(&mut state) }
    }
}

/// The body of a public function: no panic gets out of it.
pub(crate) fn contain<T>(
    doing: &'static str,
    work: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    Job::current().run(|| enter(Stage::Doing(doing)).and_then(|()| work()))
}

/// Notes what comes next, and fails if the job is cancelled.
pub(crate) fn enter(stage: Stage) -> Result<(), Error> {
    let note = |state: &mut State| {
        state.stage = Some(stage);
        Ok(())
    };
    Job::unless_cancelled(note).map_err(Error::new)
}

pub(crate) fn is_cancelled() -> bool {
    Job::current().state().is_cancelled
}

/// Makes or renames a temporary file while [`Job::cancel`] waits. `work` sets the path to remove.
pub(crate) fn with_partial_file<T>(
    work: impl FnOnce(&mut Option<PathBuf>) -> io::Result<T>,
) -> io::Result<T> {
    Job::unless_cancelled(|state| work(&mut state.partial_file))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Module, ParseOptions, Pipeline, RunOptions};
    use tfmill_rewrite::Pass;

    #[test]
    fn a_panic_is_called_our_bug_and_names_its_pass() {
        static BROKEN: Pass = Pass::on_module("broken", "", |_, _, _| panic!("{} apples", 3));
        let mut module = Module::parse("module {}", &ParseOptions::default()).unwrap();
        let pipeline = Pipeline(tfmill_rewrite::Pipeline::of(&[&BROKEN]));
        let error = module.run(&pipeline, &RunOptions::default()).unwrap_err().to_string();
        assert!(error.contains("while running the pass broken: 3 apples. This is a bug in tfmill"));
    }

    #[test]
    fn cancelling_removes_the_partial_file_at_once_and_keeps_the_old_one() {
        let (folder, job) = (tempfile::tempdir().unwrap(), Job::default());
        let (path, files) =
            (folder.path().join("out"), || folder.path().read_dir().unwrap().count());
        std::fs::write(&path, "old").unwrap();
        let fill = |_: &std::fs::File| {
            assert_eq!((files(), job.stage().as_deref()), (2, Some("writing")));
            job.cancel();
            assert_eq!(files(), 1);
            Ok(())
        };
        let error = job.run(|| crate::output::replace_file(&path, fill)).unwrap_err();
        assert!(error.to_string().ends_with("cancelled"), "{error}");
        assert_eq!((std::fs::read(&path).unwrap(), job.stage()), (b"old".into(), None));
    }
}
