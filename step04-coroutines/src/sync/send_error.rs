//! A message that comes back to its sender.

use std::{error, fmt, io};

/// A message that was not sent, and why.
#[non_exhaustive]
pub struct SendError<T> {
    /// What was to be sent.
    pub message: T,
    /// `BrokenPipe` if the channel is closed, `WouldBlock` if `try_send` found it full, and
    /// otherwise the error that ended the wait.
    pub cause: io::Error,
}

/// It leaves out the message, so that `T` need not be `Debug`.
impl<T> fmt::Debug for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SendError").field("cause", &self.cause).finish_non_exhaustive()
    }
}

impl<T> fmt::Display for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot send on a channel: {}", self.cause)
    }
}

impl<T> error::Error for SendError<T> {}

/// For `?`, which drops the message.
impl<T> From<SendError<T>> for io::Error {
    fn from(error: SendError<T>) -> Self {
        error.cause
    }
}
