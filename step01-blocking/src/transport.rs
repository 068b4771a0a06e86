//! Waiting by blocking the thread.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use five_servers_common::{Buffer, Job, JobOutcome};
use nix::sys::socket::{Shutdown, setsockopt, sockopt};
use nix::sys::time::TimeVal;

use crate::{Clock, IdleClock, Socket, Transport};

/// A [`Transport`] on a blocking socket.
pub(crate) struct Blocking<'a> {
    socket: &'a Socket,
    idle: IdleClock,
    /// Set while we wait with no request begun, for the thread that stops the server to see.
    between_requests: &'a AtomicBool,
}

impl<'a> Blocking<'a> {
    pub(crate) fn new(
        socket: &'a Socket,
        idle: IdleClock,
        between_requests: &'a AtomicBool,
    ) -> io::Result<Self> {
        // A blocked call gives up after this long, which is our chance to check the idle clock.
        let interval = idle.interval();
        let interval = TimeVal::new(interval.as_secs() as _, interval.subsec_micros().into());
        setsockopt(socket, sockopt::ReceiveTimeout, &interval)?;
        setsockopt(socket, sockopt::SendTimeout, &interval)?;
        Ok(Self { socket, idle, between_requests })
    }

    /// Repeats a system call until it succeeds, fails, or the client has been idle too long.
    fn retry<T>(&mut self, mut call: impl FnMut(&Socket) -> io::Result<T>) -> io::Result<T> {
        loop {
            match call(self.socket) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.idle.check(self.socket)?
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }
}

impl Transport for Blocking<'_> {
    fn receive(&mut self, input: &mut Buffer, clock: Clock) -> io::Result<usize> {
        self.idle.begin_wait(clock, self.socket)?;
        log::trace!("blocking in recv");
        self.between_requests.store(input.is_empty(), Ordering::Relaxed);
        let received = self.retry(|socket| socket.receive(input));
        self.between_requests.store(false, Ordering::Relaxed);
        received
    }

    fn has_input(&self) -> bool {
        self.socket.has_input()
    }

    fn flush(&mut self, output: &mut Buffer) -> io::Result<()> {
        while !output.is_empty() {
            self.idle.restart();
            log::trace!("blocking in send, with {} bytes to go", output.len());
            self.retry(|socket| socket.send(output))?;
        }
        Ok(())
    }

    fn end_output(&mut self) -> io::Result<()> {
        self.socket.shut_down(Shutdown::Write)
    }

    fn sleep(&mut self, duration: Duration) -> io::Result<()> {
        thread::sleep(duration);
        Ok(())
    }

    fn run_job(&mut self, job: Job) -> io::Result<JobOutcome> {
        Ok(job.run())
    }
}
