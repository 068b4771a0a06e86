//! Blocking work that a service hands to its server.

use std::any::Any;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};

/// Work that blocks its thread, such as a database query. Each server decides where to run it.
pub struct Job(Box<dyn FnOnce() -> Box<dyn Any + Send> + Send>);

impl Job {
    /// A job whose result comes back in [`JobOutcome::Done`].
    pub fn new<T: Any + Send>(work: impl FnOnce() -> T + Send + 'static) -> Self {
        Self(Box::new(|| Box::new(work())))
    }

    /// Runs the job on this thread.
    pub fn run(self) -> JobOutcome {
        match panic::catch_unwind(AssertUnwindSafe(self.0)) {
            Ok(result) => JobOutcome::Done(result),
            Err(_) => JobOutcome::Panicked,
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Job")
    }
}

/// How a [`Job`] ended.
#[derive(Debug)]
pub enum JobOutcome {
    /// It returned this; `downcast` gives back its type.
    Done(Box<dyn Any + Send>),
    /// It never ran, because too many jobs were waiting.
    Refused,
    /// It panicked.
    Panicked,
}
