//! Step 5: step 4 made fast, one measured change at a time. Each change has a file and a switch.
//!
//! Follow one request first. Five files decide what happens to it:
//!
//! 1. `worker.rs`: a thread's loop learns that the socket has an event.
//! 2. `stackful.rs`: a coroutine is started for it, and has the request read.
//! 3. `connection.rs`: each read and write, as far as it can go without waiting.
//! 4. `driver/epoll.rs`, or by default `driver/uring/mod.rs`: the kernel is asked.
//! 5. Step 1's `serve.rs`: `answer` calls the service, and sends its reply back through 2, 3 and 4.
//!
//! What those call in other files is a pool, a table or one system call, which you can step over.
//!
//! Then `server.rs` starts all that up, and `options.rs` has the switches. Each optimisation can be
//! read alone:
//!
//! - Fewer system calls: `edge.rs`, `skip_reads.rs` and `uring/` in `driver/`, against `level.rs`;
//!   and `lean_accept.rs`.
//! - Less memory: `parking.rs`, `stack_pool.rs`, `light_guards.rs` and `buffer_pool.rs`.
//! - Fewer copies and packets: `sendfile.rs` and `gather_writes.rs`.
//! - Files: `cache.rs` and `disk.rs` in `files/`, and `short_turns.rs`.
//! - Cores: `reuse_port.rs` and `pinning.rs`.
//!
//! `stackless/` takes the place of 2 and 5, with `async` and `await`. `reactor.rs` and `waiters.rs`
//! hold what a thread's connections share, and `scheduling.rs` sets up step 4's scheduler.
//! `woken.rs`, and each file called `waking.rs`, are for connections that wait for more than their
//! client. `any_step.rs` starts any of the five servers, for a program of your own, and `function/`
//! serves clients with a function in place of a service.

mod any_server;
mod any_step;
mod buffer_pool;
mod connection;
mod driver;
mod files;
mod function;
mod gather_writes;
mod lean_accept;
#[allow(unsafe_code)]
mod light_guards;
mod options;
mod parking;
mod pinning;
mod reactor;
mod retired_stacks;
mod reuse_port;
mod scheduling;
mod sendfile;
mod server;
mod short_turns;
mod stack_pool;
mod stackful;
mod stackless;
mod waiters;
mod woken;
mod worker;

pub use any_step::AnyStep;
pub use function::task;
pub use light_guards::LightlyGuardedStacks;
pub use options::{Io, Runtime, Tuning};
pub use server::Server;
pub use stack_pool::StackPool;
pub use step01_blocking::{AnyServer, StopHandle};
pub use step03_multi_reactor::{OwnBalancer, Seat, WorkerOptions};
pub use step04_coroutines::Stream;
