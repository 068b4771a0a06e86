//! Channels and a mutex that suspend a coroutine, where the standard library's would block its
//! thread.
//!
//! Each comes in two kinds. [`OneThread`] is for the coroutines of one scheduler. It takes no lock,
//! and [`run`](crate::run()) can report a deadlock on it. [`AnyThread`] can also be shared with
//! other schedulers, and with plain threads, which it blocks.

mod any_thread;
mod channel;
mod mutex;
mod reach;
mod send_error;
mod wait_queue;

pub use any_thread::AnyThread;
pub use channel::{Receiver, Sender, channel, thread_channel};
pub use mutex::{Mutex, MutexGuard};
pub use reach::{OneThread, Reach};
pub use send_error::SendError;
