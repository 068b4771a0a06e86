//! A running server: connecting to it and signalling it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::resource::Resource;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Client, Process, Session, eventually, kernel, procfs};
use crate::{Outcome, Stop, ensure};

/// A server that has said where it listens.
pub struct Server<'s> {
    /// The run that started it.
    pub session: &'s Session,
    /// The program that was started, which may be a wrapper.
    pub process: Arc<Process>,
    /// Where it listens.
    pub address: SocketAddr,
    /// The process that holds the listening socket.
    pub(super) pid: Pid,
    told_to_stop: AtomicBool,
}

impl<'s> Server<'s> {
    pub(super) fn new(
        session: &'s Session,
        process: Arc<Process>,
        pid: Pid,
        address: SocketAddr,
    ) -> Self {
        Self { session, process, address, pid, told_to_stop: AtomicBool::new(false) }
    }

    /// The id of the process that holds the listening socket.
    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Records something done or measured, for the report.
    pub fn note(&self, note: impl Into<String>) {
        self.session.note(note);
    }

    /// A new connection.
    pub fn connect(&self) -> Outcome<Client> {
        Client::connect(self, None)
    }

    /// A new connection from another loopback address, `127.0.0.host`.
    pub fn connect_from(&self, host: u8) -> Outcome<Client> {
        Client::connect(self, Some(host))
    }

    /// A new connection that has had one answer, and so is known to be accepted.
    pub fn served_client(&self) -> Outcome<Client> {
        let mut client = self.connect()?;
        client.ping()?;
        Ok(client)
    }

    /// `count` connections that have sent nothing.
    pub fn crowd(&self, count: usize) -> Outcome<Vec<Client>> {
        (0..count).map(|_| self.connect()).collect()
    }

    /// `count` connections that have each had one answer.
    pub fn served_crowd(&self, count: usize) -> Outcome<Vec<Client>> {
        let mut clients = self.crowd(count)?;
        clients.iter_mut().try_for_each(Client::send_ping)?;
        clients.iter_mut().try_for_each(Client::expect_pong)?;
        Ok(clients)
    }

    /// Expects a new client to be answered.
    pub fn expect_service(&self) -> Outcome {
        self.served_client().map(drop)
    }

    /// Sends a signal that should end the server.
    pub fn signal(&self, signal: Signal) -> Outcome {
        self.send(signal)?;
        self.told_to_stop.store(true, Ordering::Relaxed);
        self.note(format!("sent the server {signal}"));
        Ok(())
    }

    /// Runs `action` with the server stopped, so that it finds all the events waiting at once.
    pub fn while_stopped<T>(&self, action: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        self.send(Signal::SIGSTOP)?;
        eventually(self.session.patience(), || {
            Ok(procfs::thread_states(self.pid).all(|state| "TtZX".contains(state)))
        })?;
        let result = action();
        self.send(Signal::SIGCONT)?;
        result
    }

    /// Runs `action` with one of the server's soft limits lowered.
    pub fn while_limited<T>(
        &self,
        resource: Resource,
        limit: u64,
        action: impl FnOnce() -> Outcome<T>,
    ) -> Outcome<T> {
        self.expect_running()?;
        let previous = kernel::set_soft_limit(self.pid, resource, limit)
            .map_err(|error| Stop::Skipped(format!("prlimit is refused here ({error})")))?;
        self.note(format!("lowered the server's {resource:?} to {limit}"));
        let value = action()?;
        kernel::set_soft_limit(self.pid, resource, previous)?;
        self.note("raised the limit again");
        Ok(value)
    }

    /// Waits for the server to exit with `code`.
    pub fn expect_exit(&self, code: i32) -> Outcome {
        self.process.expect_exit(code, self.session.patience())
    }

    /// Ends the server with SIGTERM, and returns all of its standard error.
    pub fn stop(&self) -> Outcome<String> {
        self.signal(Signal::SIGTERM)?;
        let patience = self.session.patience();
        self.process.wait(patience);
        self.process.kill();
        Ok(self.process.stderr.finish(patience))
    }

    pub(crate) fn expect_no_crash(&self) -> Outcome {
        if self.told_to_stop.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.expect_running()
    }

    /// Once it has gone, its port and its process id may be someone else's.
    pub(super) fn expect_running(&self) -> Outcome {
        let running = self.process.status().is_none();
        ensure(running, "the server to keep running", "it has ended")
    }

    fn send(&self, signal: Signal) -> Outcome {
        self.expect_running()?;
        Ok(kill(self.pid, signal)?)
    }
}
