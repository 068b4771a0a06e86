//! Blocking work that a service hands to its server.

use std::any::Any;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};

/// Work that blocks its thread, such as a database query. Each server decides where to run it.
pub struct Job {
    work: Box<dyn FnOnce() -> Box<dyn Any + Send> + Send>,
    is_for_disk: bool,
}

impl Job {
    /// A job whose result comes back in [`JobOutcome::Done`].
    pub fn new<T: Any + Send>(work: impl FnOnce() -> T + Send + 'static) -> Self {
        Self { work: Box::new(|| Box::new(work())), is_for_disk: false }
    }

    /// A job that only waits for a disk. Step 5 keeps these apart from the others, so that a file
    /// never queues behind a slow query.
    pub fn for_disk(work: impl FnOnce() + Send + 'static) -> Self {
        Self { is_for_disk: true, ..Self::new(work) }
    }

    /// Whether [`for_disk`](Self::for_disk) made it.
    pub fn is_for_disk(&self) -> bool {
        self.is_for_disk
    }

    /// Runs the job on this thread.
    pub fn run(self) -> JobOutcome {
        match panic::catch_unwind(AssertUnwindSafe(self.work)) {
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
