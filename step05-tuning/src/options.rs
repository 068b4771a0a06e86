//! The switches. No default may make throughput or latency clearly worse.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, Args, ValueEnum};
use five_servers_common::options::{defaults, parse_size};
use step04_coroutines::StackOptions;

use crate::buffer_pool::LARGEST_KEPT;

/// Which optimisations are on.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Tuning")]
#[non_exhaustive]
pub struct Tuning {
    /// How sockets are waited for
    #[arg(long, value_name = "NAME", default_value = "auto", ignore_case = true)]
    pub io: Io,

    /// Which kind of coroutine serves a connection
    #[arg(long, value_name = "NAME", default_value = "stackful", ignore_case = true)]
    pub runtime: Runtime,

    /// On epoll, makes no read that is known to find nothing
    #[arg(long, on_or_off = "on")]
    pub skip_reads: bool,

    /// On io_uring and under load, delays replies to save CPU
    #[arg(long, on_or_off = "off")]
    pub batch_wait: bool,

    /// Keeps the stacks of finished coroutines for new ones
    #[arg(long, on_or_off = "on")]
    pub stack_pool: bool,

    /// Guards stacks with MADV_GUARD_INSTALL, where the kernel has it
    #[arg(long, on_or_off = "on")]
    pub light_guards: bool,

    /// Keeps empty buffers for the next request
    #[arg(long, on_or_off = "on")]
    pub buffer_pool: bool,

    /// The size that a buffer starts with
    #[arg(long, value_name = "SIZE", default_value = "4K", value_parser = parse_buffer_size)]
    pub buffer_size: usize,

    /// Takes the stack and the buffers from a connection that waits for input
    #[arg(long, on_or_off = "on")]
    pub park_idle: bool,

    /// Sends files without copying them
    #[arg(long, on_or_off = "on")]
    pub sendfile: bool,

    /// Keeps files open, and reads a small one once for a whole turn; never stale
    #[arg(long, on_or_off = "on")]
    pub file_cache: bool,

    /// Has other threads wait for a file that is not in memory
    #[arg(long, on_or_off = "on")]
    pub disk_pool: bool,

    /// Sends a file in smaller pieces while others want quick replies
    #[arg(long, on_or_off = "on")]
    pub short_turns: bool,

    /// Sends a reply in one packet with the file or the end of file that follows it
    #[arg(long, on_or_off = "on")]
    pub gather_writes: bool,

    /// Accepts clients with fewer system calls, where each worker has a listener of its own
    #[arg(long, on_or_off = "on")]
    pub lean_accept: bool,

    /// Gives each worker a listener of its own, unless a balancer is given
    #[arg(long, on_or_off = "on")]
    pub reuse_port: bool,

    /// Keeps each worker on one core
    #[arg(long, on_or_off = "off")]
    pub pin: bool,

    /// The size of the stacks.
    #[command(flatten)]
    pub stacks: StackOptions,
}

impl Default for Tuning {
    fn default() -> Self {
        defaults()
    }
}

/// A way of waiting for sockets.
#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Io {
    /// The fastest that works here
    Auto,
    /// Level-triggered epoll, armed for each wait, as in step 4
    Level,
    /// Edge-triggered epoll, registered once
    Edge,
    /// io_uring, which needs Linux 6.1
    Uring,
}

/// A kind of coroutine.
#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Runtime {
    /// Step 4's, each with a stack
    Stackful,
    /// `async` functions, on a hand-written executor
    Stackless,
}

fn parse_buffer_size(text: &str) -> Result<usize, String> {
    match parse_size(text)? {
        size @ 1024..=LARGEST_KEPT => Ok(size),
        _ => Err("expected a size from 1K to 128K".to_owned()),
    }
}

/// Lets `#[arg(on_or_off = "on")]` declare a switch with its default.
trait Switch {
    fn on_or_off(self, default: &'static str) -> Self;
}

impl Switch for Arg {
    fn on_or_off(self, default: &'static str) -> Self {
        let parser = PossibleValuesParser::new(["on", "off"]).map(|s| s.eq_ignore_ascii_case("on"));
        let switch = self.action(ArgAction::Set).value_parser(parser).ignore_case(true);
        switch
            .value_name("on|off")
            .hide_possible_values(true)
            .default_value(default)
            .required(false)
    }
}
