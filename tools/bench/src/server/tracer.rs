//! Counts a server's system calls with `ptrace`, which a process may use on its own children.
//!
//! Each call stops the server twice and so slows it several times over. More requests then arrive
//! during each turn of its loop, and its waits are shared among more of them than they otherwise
//! would be. Calls made for each request are counted exactly.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};

use super::{Family, Server};
use crate::machine;

/// Traces a server for the rest of its life, which ends when this is dropped.
pub(crate) struct Tracer {
    server: Server,
    stops: Arc<AtomicU64>,
    thread: Option<JoinHandle<()>>,
}

impl Tracer {
    pub(crate) fn attach(server: Server) -> Result<Self> {
        let stops = Arc::new(AtomicU64::new(0));
        let (family, cores) = (server.family(), server.placement.server.clone());
        let (report, attached) = mpsc::channel();
        let counter = Arc::clone(&stops);
        // Only the thread that attached may resume a tracee.
        let thread = thread::spawn(move || {
            let _ = report.send(machine::pin(&cores).and_then(|()| seize(&family)));
            follow(&counter);
        });
        let tracer = Self { server, stops, thread: Some(thread) };
        attached.recv()??;
        Ok(tracer)
    }

    /// The calls so far, once the server has come to rest.
    pub(crate) fn system_calls(&self) -> Result<u64> {
        self.server.family().settle()?;
        Ok(self.stops.load(Ordering::Relaxed) / 2)
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        self.server.process.signal_all(Signal::SIGKILL);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn seize(family: &Family) -> Result<()> {
    let options = Options::PTRACE_O_TRACESYSGOOD | Options::PTRACE_O_TRACECLONE;
    for (index, thread) in family.threads().enumerate() {
        let seized = ptrace::seize(thread, options).and_then(|()| ptrace::interrupt(thread));
        // Any thread but the first may have ended since it was listed.
        if index == 0 {
            seized.context("ptrace is refused")?;
        }
    }
    Ok(())
}

/// Resumes each thread that stops, until none is left.
fn follow(stops: &AtomicU64) {
    // Without `__WNOTHREAD`, this would wait for the other servers too.
    while let Ok(status) = waitpid(None, Some(WaitPidFlag::__WALL | WaitPidFlag::__WNOTHREAD)) {
        let _ = match status {
            WaitStatus::PtraceSyscall(thread) => {
                stops.fetch_add(1, Ordering::Relaxed);
                ptrace::syscall(thread, None)
            }
            WaitStatus::PtraceEvent(thread, ..) => ptrace::syscall(thread, None),
            WaitStatus::Stopped(thread, signal) => ptrace::syscall(thread, signal),
            _ => Ok(()),
        };
    }
}
