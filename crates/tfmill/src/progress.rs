//! The one line on a terminal that tells how far the work is.

use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use crate::Job;

const ERASE_LINE: &str = "\r\x1b[K";
/// Shorter work shows nothing.
const PATIENCE: Duration = Duration::from_secs(1);

/// Changes only while stderr is locked.
static IS_SHOWN: AtomicBool = AtomicBool::new(false);

/// Shows the stage of a [`Job`] in one line of stderr, if that is a terminal.
#[derive(Debug)]
pub struct Progress {
    job: Job,
    start: Instant,
}

impl Progress {
    /// How often [`Progress::update`] should be called.
    pub const TICK: Duration = Duration::from_millis(50);

    /// Starts the clock.
    pub fn of(job: &Job) -> Progress {
        Progress { job: job.clone(), start: Instant::now() }
    }

    /// Draws the line, once the job has taken a second.
    pub fn update(&self) {
        let time = self.start.elapsed();
        if time > PATIENCE {
            draw(self.job.stage().map(|stage| format!("{} s: {stage}", time.as_secs())));
        }
    }

    /// Removes the line, as before printing something else.
    pub fn erase() {
        draw(None);
    }

    /// Follows the current job from another thread while this one does `work`.
    pub(crate) fn during<T>(work: impl FnOnce() -> T) -> T {
        let (progress, (running, ended)) = (Progress::of(&Job::current()), channel::<()>());
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(Progress::TICK) == Err(RecvTimeoutError::Timeout) {
                    progress.update();
                }
                Progress::erase();
            });
            let _until_the_end = running;
            work()
        })
    }
}

fn draw(line: Option<String>) {
    // The lock may be held by a writer that waits for a full pipe.
    if !std::io::stderr().is_terminal() || std::env::var_os("TERM").is_some_and(|it| it == "dumb") {
        return;
    }
    let mut stderr = std::io::stderr().lock();
    if IS_SHOWN.swap(line.is_some(), Relaxed) || line.is_some() {
        let _ = write!(stderr, "{ERASE_LINE}{}", line.unwrap_or_default());
    }
}
