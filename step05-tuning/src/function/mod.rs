//! Servers from a function of the user's own, plain or `async`, in place of a service.

mod async_stream;
mod contained;
mod port;
mod stackful;
mod stackless;
pub mod task;

pub(crate) use stackful::StackfulFunctions;
pub(crate) use stackless::{AsyncFunction, StacklessFunctions};
