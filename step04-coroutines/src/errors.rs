//! Two reasons for which every wait of a coroutine fails.

use std::{error, fmt, io};

/// The error of every wait once the scheduler's main coroutine has ended. Return when you meet it:
/// the scheduler cannot finish until you do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShuttingDown;

impl ShuttingDown {
    /// Whether this is what `error` is, for a loop that carries on after other errors.
    pub fn caused(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

impl fmt::Display for ShuttingDown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the scheduler is shutting down")
    }
}

impl error::Error for ShuttingDown {}

/// The error of every wait of a coroutine that has been [cancelled](crate::JoinHandle::cancel), or
/// whose [`scope`](crate::scope()) has failed. Return when you meet it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cancelled;

impl Cancelled {
    /// Whether this is what `error` is, for a loop that carries on after other errors.
    pub fn caused(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the coroutine was cancelled")
    }
}

impl error::Error for Cancelled {}
