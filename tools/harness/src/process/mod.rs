//! A child process that cannot outlive us, with all that it prints.

mod guardian;
mod output;

use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use nix::fcntl::OFlag;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, pipe2};

pub use guardian::Guardian;
pub use output::Output;

use crate::{comes_true, procfs};

/// What a process's standard error is connected to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stderr {
    /// An ordinary pipe.
    Collected,
    /// A pipe that keeps writes apart, so that a line written in pieces shows.
    WriteByWrite,
    /// A pipe whose reader has gone, as after `| head`.
    Broken,
}

/// A program with no input, in a process group of its own with whatever it starts. Dropping this
/// kills them all.
#[derive(Debug)]
pub struct Process {
    /// Its standard output.
    pub stdout: Output,
    /// Its standard error.
    pub stderr: Output,
    /// How it was started, for a report.
    pub command_line: String,
    child: Mutex<Child>,
    guardian: Guardian,
}

impl Process {
    /// Starts a program.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        Self::spawn_with(command, Stderr::Collected, |_, _| {})
    }

    /// Also shows `look` each piece of its standard error, with the id of its group.
    pub fn spawn_with(
        command: &mut Command,
        stderr: Stderr,
        look: impl Fn(&[u8], Pid) + Send + 'static,
    ) -> io::Result<Self> {
        let (reader, writer) = match stderr {
            Stderr::WriteByWrite => pipe2(OFlag::O_CLOEXEC | OFlag::O_DIRECT)?,
            Stderr::Collected | Stderr::Broken => pipe2(OFlag::O_CLOEXEC)?,
        };
        let reader = (stderr != Stderr::Broken).then_some(reader);
        let mut process = Self::start(command, Some(writer))?;
        if let Some(reader) = reader {
            let group = process.guardian.group();
            process.stderr = Output::watch(File::from(reader), move |piece| look(piece, group))?;
        }
        Ok(process)
    }

    /// Starts a program whose errors go to [`stdout`](Self::stdout) too, as on a terminal.
    pub fn spawn_merged(command: &mut Command) -> io::Result<Self> {
        Self::start(command, None)
    }

    fn start(command: &mut Command, stderr: Option<OwnedFd>) -> io::Result<Self> {
        let guardian = Guardian::of_new_group()?;
        let (reader, writer) = io::pipe()?;
        match stderr {
            Some(stderr) => command.stderr(stderr),
            None => command.stderr(writer.try_clone()?),
        };
        command.process_group(guardian.group().as_raw()).stdin(Stdio::null()).stdout(writer);
        let child = command.spawn();
        // While the command holds the writing ends, the pipes cannot reach end of file.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self {
            child: Mutex::new(child?),
            stdout: Output::collect(reader)?,
            stderr: Output::ended(),
            command_line: command_line(command),
            guardian,
        })
    }

    /// The address on its first line, if that line is `listening on ADDRESS`.
    pub fn announced_address(&self, patience: Duration) -> Option<SocketAddr> {
        let printed = self.stdout.first_line(patience);
        printed.split_once('\n')?.0.strip_prefix("listening on ")?.parse().ok()
    }

    /// The process that listens on `port`: this one, or one that it has started.
    pub fn listener_on(&self, port: u16) -> Option<Pid> {
        procfs::listeners(port).find_map(|socket| {
            if procfs::holds(self.pid(), &socket) {
                return Some(self.pid());
            }
            self.family().find(|&pid| procfs::holds(pid, &socket))
        })
    }

    /// How it ended, if it has.
    pub fn status(&self) -> Option<ExitStatus> {
        self.child.lock().unwrap().try_wait().ok().flatten()
    }

    /// The same, in words: "was killed by SIGPIPE".
    pub fn ending(&self) -> Option<String> {
        let status = self.status()?;
        Some(match (status.code(), status.signal().map(Signal::try_from)) {
            (Some(code), _) => format!("exited with status {code}"),
            (_, Some(Ok(signal))) => format!("was killed by {signal}"),
            _ => format!("ended ({status})"),
        })
    }

    /// Waits for it to end, for no longer than `patience`.
    pub fn wait(&self, patience: Duration) -> Option<ExitStatus> {
        comes_true(patience, || self.status().is_some());
        self.status()
    }

    /// Its process id.
    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.lock().unwrap().id().cast_signed())
    }

    /// It and what it has started, of which any may have ended.
    pub fn family(&self) -> impl Iterator<Item = Pid> + use<> {
        let guardian = self.guardian.group();
        procfs::members(guardian).filter(move |&pid| pid != guardian)
    }

    /// Sends a signal to it and to all that it has started.
    pub fn signal_all(&self, signal: Signal) {
        // The group's number cannot have been reused, because its leader is reaped only on drop.
        let _ = killpg(self.guardian.group(), signal);
    }

    /// Kills them all, and waits for this one.
    pub fn kill(&self) {
        self.signal_all(Signal::SIGKILL);
        let mut child = self.child.lock().unwrap();
        if let Ok(None) = child.try_wait() {
            // It may have left the group, and then the wait would never end.
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

fn command_line(command: &Command) -> String {
    let variables = command.get_envs();
    let variables = variables
        .filter_map(|(name, value)| Some(format!("{}={}", name.display(), value?.display())));
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let words = words.map(|word| word.display().to_string());
    variables.chain(words).collect::<Vec<_>>().join(" ")
}
