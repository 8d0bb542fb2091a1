//! The main thread, which watches the work: for signals, for bugs, and to show progress.

use crate::terminal::{self, Failure};
use signal_hook::{consts, flag, low_level};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{RecvTimeoutError, channel};
use tfmill::{Job, Progress};

/// `EX_SOFTWARE`, so that no script takes a bug for a refusal.
const INTERNAL_ERROR: u8 = 70;

static HAS_PANICKED: AtomicBool = AtomicBool::new(false);

/// Does `work` on a thread with a deep stack, and returns the exit status.
pub fn run(work: impl FnOnce() -> Result<(), Failure> + Send + 'static) -> u8 {
    note_panics();
    let (signal, job) = (catch_signals(), Job::default());
    let progress = Progress::of(&job);
    let ((sender, receiver), its_job) = (channel(), job.clone());
    let worker = move || {
        // As one of the pool, this thread shares work out without going to sleep for each kernel.
        let _ = rayon::ThreadPoolBuilder::new().use_current_thread().build_global();
        sender.send(its_job.run(work).map_or_else(Failure::report, |()| 0))
    };
    if let Err(error) = std::thread::Builder::new().stack_size(Job::STACK_BYTES).spawn(worker) {
        return Failure::Message(format!("cannot start a thread: {error}")).report();
    }
    loop {
        let status = receiver.recv_timeout(Progress::TICK);
        if let number @ 1.. = signal.load(SeqCst) {
            job.cancel();
            Progress::erase();
            // Dying of the signal is what stops a shell's loop, too.
            let _ = low_level::emulate_default_handler(number as i32);
            return 128 + number as u8;
        }
        if status != Err(RecvTimeoutError::Timeout) {
            Progress::erase();
            return status.ok().filter(|_| !HAS_PANICKED.load(SeqCst)).unwrap_or(INTERNAL_ERROR);
        }
        terminal::show_progress(&progress);
    }
}

/// The error tells of a panic, so the hook adds only the place, or a backtrace on request.
fn note_panics() {
    let standard = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let is_first = !HAS_PANICKED.swap(true, SeqCst);
        if std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0") {
            standard(panic);
        } else if let Some(place) = panic.location().filter(|_| is_first) {
            terminal::tell(format_args!("note: tfmill stopped at {place}"));
        }
    }));
}

/// Where the number of a signal that ends the process will be. One that cannot be caught keeps its
/// usual effect.
fn catch_signals() -> Arc<AtomicUsize> {
    let caught = Arc::new(AtomicUsize::new(0));
    let catch = |signal| drop(flag::register_usize(signal, caught.clone(), signal as usize));
    catch(consts::SIGINT);
    catch(consts::SIGTERM);
    #[cfg(unix)]
    {
        use std::io::IsTerminal;
        // `nohup` takes the terminal away, and then a hang-up is to stay ignored.
        if std::io::stderr().is_terminal() {
            catch(consts::SIGHUP);
        }
        // A write beyond `ulimit -f` then fails as on a full disk.
        let _ = flag::register(consts::SIGXFSZ, Arc::default());
    }
    caught
}
