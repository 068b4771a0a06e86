//! A server or a tool that a check has started.

use std::io;
use std::ops::Deref;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use five_servers_harness::process::{self, Stderr};
use nix::sys::signal::{Signal, killpg};

use crate::remark::UNWRITTEN;
use crate::{Outcome, Stop};

/// The harness's process, with failures that explain themselves.
pub struct Process(process::Process);

impl Process {
    pub(super) fn spawn(mut command: Command, stderr: Stderr) -> io::Result<Self> {
        // A `todo!` may end only one thread, and the check would then wait out its patience.
        let kill_at_a_todo = |printed: &[u8], group| {
            if String::from_utf8_lossy(printed).contains(UNWRITTEN) {
                let _ = killpg(group, Signal::SIGKILL);
            }
        };
        process::Process::spawn_with(&mut command, stderr, kill_at_a_todo).map(Self)
    }

    /// Waits for it to exit with `code`.
    pub fn expect_exit(&self, code: i32, patience: Duration) -> Outcome {
        let status = self.wait(patience);
        // A shell reports a death by signal in this way too.
        if status.and_then(|it| it.code().or(it.signal().map(|n| 128 + n))) == Some(code) {
            return Ok(());
        }
        let happened = self.ending().unwrap_or(format!("was still running after {patience:?}"));
        Err(Stop::failed(format!("exit status {code}"), format!("it {happened}")))
    }
}

impl Deref for Process {
    type Target = process::Process;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
