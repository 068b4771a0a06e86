//! Cleans up after this process, however it ends.
//!
//! A guardian is a shell that reads a pipe to which nobody writes. When this process dies, even
//! of SIGKILL, the kernel closes the pipe and the shell does its job. `PR_SET_PDEATHSIG` would not
//! do: it fires when the parent *thread* ends, and misses the children of a wrapper script.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::unistd::{Pid, setpgid};

/// Does its job when it is dropped, or when this process dies.
#[derive(Debug)]
pub struct Guardian(Child);

impl Guardian {
    /// Leads a new process group, and kills all that have joined it.
    pub(super) fn of_new_group() -> io::Result<Self> {
        let guardian = Self::spawn(&mut shell("kill -s KILL 0"))?;
        // Under qemu-user, `spawn` can return before the child has made its group, and whatever
        // tried to join would fail. So we make it too. That fails only if the child was first.
        let _ = setpgid(guardian.group(), guardian.group());
        Ok(guardian)
    }

    /// Removes a temporary directory.
    pub fn of_directory(directory: &Path) -> io::Result<Self> {
        Self::spawn(shell(r#"rm -rf -- "$1""#).arg(directory))
    }

    fn spawn(command: &mut Command) -> io::Result<Self> {
        // Outside our own group, Ctrl-C does not reach it.
        command.process_group(0).stdin(Stdio::piped());
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().map(Self)
    }

    pub(super) fn group(&self) -> Pid {
        Pid::from_raw(self.0.id().cast_signed())
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.0.wait();
    }
}

fn shell(job: &str) -> Command {
    // An orphaned group with a stopped member is sent SIGHUP, just when the job must be done.
    let script = format!("trap '' HUP INT TERM; read -r nothing; {job}");
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &script, "guardian"]);
    command
}
