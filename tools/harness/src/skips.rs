//! Skipping a test that cannot run here.
//!
//! In CI nobody reads the reasons for skips, so a test could stop running unnoticed. There, a skip
//! is a failure unless it is one of a few that are expected.

use std::env;
use std::io::{self, Write};
use std::process::Command;

use crate::machine::{find_program, io_uring_obstacle, setting, version_of};

/// How the reason for each begins. No script can mend these by installing something.
const EXPECTED_IN_CI: [&str; 6] = [
    "it is running under emulation",
    "root is exempt from the limit on threads",
    "this machine has no IPv6 loopback",
    "vm.max_map_count is too high to reach",
    "this kernel is older than",
    "this file system cannot",
];

/// Whether a test may be skipped for this reason.
pub fn may_skip(reason: &str) -> bool {
    env::var_os("CI").is_none() || EXPECTED_IN_CI.iter().any(|start| reason.starts_with(start))
}

/// Says that the running test is skipped, or fails it if it [may not be](may_skip).
#[track_caller]
pub fn skip(reason: &str) {
    assert!(may_skip(reason), "CI is set, so this test may not be skipped: {reason}");
    // Not `eprintln!`, which the test harness hides when the test passes.
    let _ = writeln!(io::stderr(), "skipped a test: {reason}");
}

/// A command that starts an outside tool, or `None` if the test is [skipped](skip).
#[track_caller]
pub fn tool(name: &str) -> Option<Command> {
    if env::var_os("FIVE_SERVERS_EMULATED").is_some() {
        skip(&format!("it is running under emulation, which {name} cannot see into"));
        return None;
    }
    let program = find_program(name);
    if program.is_none() {
        skip(&format!("{name} is not installed"));
    }
    program.map(Command::new)
}

/// Whether a server can have io_uring. If not, the test is [skipped](skip).
#[track_caller]
pub fn has_io_uring() -> bool {
    let Some(obstacle) = io_uring_obstacle() else { return true };
    if env::var_os("FIVE_SERVERS_EMULATED").is_some() {
        skip("it is running under emulation, which has no io_uring");
    } else {
        skip(&obstacle);
    }
    false
}

/// Whether this is at least that version of Linux. If not, the test is [skipped](skip).
#[track_caller]
pub fn has_kernel(wanted: [u32; 2]) -> bool {
    let is_new_enough = version_of(&setting("kernel/osrelease"))[..] >= wanted[..];
    if !is_new_enough {
        skip(&format!("this kernel is older than {}.{}", wanted[0], wanted[1]));
    }
    is_new_enough
}
