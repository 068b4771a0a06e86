//! Builds, starts and observes programs, for all the tools and tests.
//!
//! The modules are the plumbing: [`cargo`] builds, [`process`] starts, [`limited`] runs to the end,
//! [`terminal`] types into a shell, [`procfs`] and [`machine`] observe, [`instruments`] tries the
//! reader's tools, [`program`] is each tool's `main`, and [`course`] knows where things are.
//!
//! What is at the top is for the steps' tests, which know this crate as `five_servers_examples`, as
//! instructors' overlays do. There a failure is a panic, and every wait ends at [`DEADLINE`].
//!
//! Under qemu-user, run the tests with `G_SLICE=always-malloc` in the environment. Otherwise
//! qemu 7.2 can fork while another thread holds a GLib lock, and starting a program then hangs.
//!
//! ```no_run
//! use five_servers_harness::{Server, example, exchange, run};
//!
//! let server = Server::example("epoll");
//! exchange(&server.connect(), "ping", "ping");
//!
//! assert!(run(&mut example("two_stacks")).status.success());
//! ```

pub mod cargo;
mod client;
pub mod course;
mod example;
pub mod instruments;
pub mod limited;
pub mod machine;
mod order;
pub mod process;
pub mod procfs;
pub mod program;
mod server;
mod skips;
pub mod terminal;

use std::thread;
use std::time::{Duration, Instant};

pub use client::{assert_echoes_to_a_slow_reader, exchange, expect, finish, hang_up, reset, send};
pub use example::{Output, command, example, example_path, run};
pub use order::{Log, OnDrop};
pub use server::Server;
pub use skips::{has_io_uring, has_kernel, may_skip, skip, tool};

/// Long enough for a busy machine under emulation. Only a failing test waits this long. In a lab it
/// is shorter, so that a test can explain itself before the grader stops it.
pub const DEADLINE: Duration =
    Duration::from_secs(if option_env!("FIVE_SERVERS_LAB").is_some() { 15 } else { 60 });

/// Polls for something that offers no event to block on. `what` completes "waiting until".
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(comes_true(DEADLINE, condition), "gave up waiting until {what}");
}

/// Asks `condition` until it holds or `patience` runs out, and returns whether it held.
pub fn comes_true(patience: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    let mut pause = Duration::from_millis(1);
    loop {
        // Read first, so that there is always one more look after the deadline.
        let has_expired = start.elapsed() > patience;
        if condition() {
            return true;
        } else if has_expired {
            return false;
        }
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(25));
    }
}
