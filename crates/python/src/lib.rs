//! Internal to tfmill: `tfmill._native`, through which the Python package calls the commands.
#![cfg(feature = "extension")]

mod memory;

use memory::{Given, Spool};
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use std::ffi::OsString;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;
use tfmill::Job;
use tfmill_cli::embedded::{self, Refusal};

/// How long Ctrl-C may go unnoticed.
const TICK: Duration = Duration::from_millis(20);

pyo3::import_exception!(tfmill._errors, ConverterError);
pyo3::import_exception!(tfmill._errors, SettingError);

/// Runs a command. Gives its answer as JSON, and what it made for an `Output` among the things.
#[pyfunction]
fn call<'py>(
    py: Python<'py>,
    arguments: Vec<OsString>,
    things: Vec<Given>,
) -> PyResult<(String, Bound<'py, PyAny>)> {
    let things = memory::things(things)?;
    let answer = supervise(py, move |job| embedded::call(job, arguments, things))?;
    Ok((answer.json, memory::to_python(py, answer.product)?))
}

/// Takes the arguments of `inspect`.
#[pyfunction]
fn outline(py: Python, arguments: Vec<OsString>, things: Vec<Given>) -> PyResult<String> {
    let things = memory::things(things)?;
    supervise(py, move |job| embedded::outline(job, arguments, things))
}

/// Waits for `work` without the GIL, and cancels it at Ctrl-C.
fn supervise<T: Send + 'static>(
    py: Python,
    work: impl FnOnce(&Job) -> Result<T, Refusal> + Send + 'static,
) -> PyResult<T> {
    let job = Job::default();
    let its_job = job.clone();
    let (_pool, receiver) = start(move || work(&its_job))?;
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
    work: impl FnOnce() -> T + Send + 'static,
) -> PyResult<(rayon::ThreadPool, Receiver<T>)> {
    let pool = rayon::ThreadPoolBuilder::new().spawn_handler(|worker| {
        let mut builder = thread::Builder::new();
        if worker.index() == 0 {
            builder = builder.stack_size(Job::STACK_BYTES);
        }
        builder.spawn(|| worker.run()).map(drop)
    });
    let pool = pool.build().map_err(|error| PyOSError::new_err(error.to_string()))?;
    let ((sender, receiver), work) = (channel(), Mutex::new(Some(work)));
    pool.spawn_broadcast(move |worker| {
        if worker.index() == 0
            && let Some(work) = work.lock().ok().and_then(|mut it| it.take())
        {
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
    module.add_class::<Spool>()?;
    module.add_function(wrap_pyfunction!(outline, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(flags, module)?)
}
