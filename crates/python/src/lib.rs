//! Internal to tfmill: `tfmill._native`, through which the Python package calls the commands.
#![cfg(feature = "extension")]

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use std::ffi::OsString;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;
use tfmill::Job;
use tfmill_cli::embedded;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How long Ctrl-C may go unnoticed.
const TICK: Duration = Duration::from_millis(20);

pyo3::import_exception!(tfmill._errors, ConverterError);
pyo3::import_exception!(tfmill._errors, SettingError);

/// Runs a command without the GIL, and returns its answer as JSON.
#[pyfunction]
fn call(py: Python, arguments: Vec<OsString>, text: &[u8]) -> PyResult<String> {
    let job = Job::default();
    let (its_job, text) = (job.clone(), text.to_vec());
    let (_pool, receiver) = start(move || embedded::call(&its_job, arguments.clone(), &text))?;
    let answer = py.detach(move || {
        loop {
            match receiver.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())?,
                ended => return ended.map_err(|error| PyOSError::new_err(error.to_string())),
            }
        }
    });
    // The work is left to end by itself, as a pass or a sample may take long.
    answer.inspect_err(|_| job.cancel())?.map_err(|refusal| match refusal.is_usage {
        true => SettingError::new_err(refusal.message),
        false => ConverterError::new_err(refusal.message),
    })
}

/// Starts `work` on a deep stack, in a pool of its own. Rayon's global pool would have no threads
/// in a process that `multiprocessing` forks later.
fn start<T: Send + 'static>(
    work: impl Fn() -> T + Send + Sync + 'static,
) -> PyResult<(rayon::ThreadPool, Receiver<T>)> {
    let pool = rayon::ThreadPoolBuilder::new().spawn_handler(|worker| {
        let mut builder = thread::Builder::new();
        if worker.index() == 0 {
            builder = builder.stack_size(Job::STACK_BYTES);
        }
        builder.spawn(|| worker.run()).map(drop)
    });
    let pool = pool.build().map_err(|error| PyOSError::new_err(error.to_string()))?;
    let (sender, receiver) = channel();
    pool.spawn_broadcast(move |worker| {
        if worker.index() == 0 {
            // Nobody listens after Ctrl-C.
            let _ = sender.send(work());
        }
    });
    Ok((pool, receiver))
}

/// Is the `tfmill` command from here on, and returns its exit status.
#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| tfmill_cli::main(arguments))
}

/// The long flags of a command, each with the values that it is limited to.
#[pyfunction]
fn flags(command: &str) -> Vec<(String, Vec<String>)> {
    embedded::flags(command)
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(call, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(flags, module)?)
}
