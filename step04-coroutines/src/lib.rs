//! Step 4: step 1's straight-line code on step 2's event loop.
//!
//! Each connection gets a stack of its own. Where a call would block, we switch to another stack,
//! and the connection's own stack remembers where it stopped.
//!
//! Read in this order:
//!
//! 1. `stack.rs` and `switch/`: a second stack, and how to move to it.
//! 2. `coroutine.rs`: a function that can be suspended and resumed.
//! 3. `scheduler.rs`, `readiness.rs` and `run.rs`: which coroutine runs next.
//! 4. `wait.rs`: calls that look as if they block.
//! 5. `transport.rs`, `worker.rs`, `reception.rs` and `server.rs`: step 1's `serve`, unchanged, on
//!    all this. `bell.rs` is for a service that has a waker.
//! 6. `spawn.rs`, `net.rs`, `local.rs` and `blocking.rs`: the rest of a small runtime.
//! 7. [`sync`]: channels and a mutex. `task_state.rs`, `timeout.rs`, `errors.rs`, `first_of.rs` and
//!    `scope.rs`: giving up a wait.
//! 8. `function.rs`, `stream/` and `port.rs`: a server from a plain function. `spawner.rs` and
//!    `remote.rs`: reaching another worker.
//! 9. `overflow.rs`, `deadlock.rs` and `valgrind.rs`: finding out what went wrong.
//! 10. `own_loop.rs`: running the scheduler from another loop. Step 5 needs that.
//!
//! The runtime's files depend on each other in one direction: `run.rs` on `spawn.rs`, that on
//! `wait.rs` and `local.rs`, and they on `scheduler.rs`.
//!
//! The runtime is yours to use:
//!
//! ```
//! use std::io::{BufRead, BufReader, Write};
//! use step04_coroutines::{TcpListener, TcpStream, run, spawn};
//!
//! let reply = run(|| -> std::io::Result<String> {
//!     let listener = TcpListener::bind("127.0.0.1:0")?;
//!     let address = listener.local_addr()?;
//!     spawn(move || listener.accept()?.0.write_all(b"hello\n"))?;
//!
//!     let mut lines = BufReader::new(TcpStream::connect(address)?).lines();
//!     lines.next().expect("one line")
//! })??;
//! assert_eq!(reply, "hello");
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! # Thread-locals
//!
//! Everything from [`spawn`] up is safe, but for three uses of thread-locals that no stackful
//! runtime can see. Each can free a value that a suspended coroutine still borrows. To *wait* is to
//! make any call that can suspend, even a `send` that finds room.
//!
//! - Do not wait, or run a coroutine with [`start`] or [`run_ready`], in the initialiser of a
//!   `thread_local!`. A second coroutine would run it too, and replace the first one's value.
//! - Do not wait inside a callback of a library such as `scoped-tls`, which assumes that frames end
//!   in the reverse of the order in which they began.
//! - Do not call `process::exit`, which destroys thread-locals, if the destructor of one waits or
//!   resumes a coroutine, or if a suspended coroutine has lent one to another thread. Any wait
//!   counts, even a `sleep`, because other coroutines run meanwhile. To be safe from all of these,
//!   return from [`run`] and exit after it.
//!
//! [`coroutine_local!`] has none of these hazards.

mod any_server;
mod bell;
mod blocking;
#[allow(unsafe_code)]
mod coroutine;
mod deadlock;
mod errors;
mod first_of;
mod function;
mod id;
mod local;
mod net;
mod options;
#[allow(unsafe_code)]
mod overflow;
mod own_loop;
mod port;
mod readiness;
mod reception;
mod remote;
mod run;
mod scheduler;
mod scope;
mod server;
mod spawn;
mod spawner;
#[allow(unsafe_code)]
mod stack;
mod stream;
#[allow(unsafe_code)]
mod switch;
pub mod sync;
mod task_state;
mod timeout;
mod transport;
#[allow(unsafe_code)]
mod valgrind;
mod wait;
mod worker;

pub use blocking::{CLIENT_CHECK_INTERVAL, run_job, run_job_on, run_job_while, spawn_blocking};
pub use coroutine::{Coroutine, State, Unwinding};
pub use errors::{Cancelled, ShuttingDown};
pub use first_of::{Waitable, first_of};
pub use id::CoroutineId;
pub use local::LocalKey;
pub use net::{Readable, TcpListener, TcpStream};
pub use options::StackOptions;
pub use own_loop::{poll_descriptors, run_ready};
pub use readiness::{Direction, Readiness, arm_once};
pub use reception::Reception;
pub use run::{Scheduler, run};
pub use scheduler::{BUDGET, Waker, is_in_coroutine, wake_all};
pub use scope::{Scope, scope};
pub use server::Server;
pub use spawn::{JoinError, JoinHandle, spawn, start};
pub use spawner::{RemoteHandle, Spawner, Workers};
pub use stack::{FreshStacks, Stack, StackSource};
pub use step01_blocking::{AnyServer, StopHandle};
pub use stream::{Reader, Stream, Writer};
pub use timeout::{shielded, timeout};
pub use wait::{retry_until_ready, sleep, spend_budget, wait, wait_until_ready, yield_now};
pub use worker::{Engine, Worker};

/// What a runtime needs in order to give [`Stream`]s a driver of its own, as step 5 does.
pub mod driving {
    pub use crate::function::Function;
    pub use crate::port::{Attach, Port};
    pub use crate::spawn::discard;
    pub use crate::stream::{Endpoint, Search};
}

// The type of nix that this crate's functions take.
pub use nix::sys::epoll::EpollFlags;
