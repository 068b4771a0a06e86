use std::cell::Cell;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{self, Shutdown};
use std::time::{Duration, Instant};

use crate::scheduler;

/// Looks like the standard library's, and suspends the coroutine where that would block.
pub struct TcpStream {
    socket: net::TcpStream,
    read_timeout: Cell<Option<Duration>>,
    key: u64,
}

impl TcpStream {
    pub fn new(socket: net::TcpStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let key = scheduler::register(&socket)?;
        Ok(Self {
            socket,
            read_timeout: Cell::new(None),
            key,
        })
    }

    /// Repeats a system call until it has something other than "not now" to say.
    fn retry(
        &self,
        timeout: Option<Duration>,
        mut call: impl FnMut(&net::TcpStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let deadline = timeout.map(|timeout| Instant::now() + timeout);
        loop {
            match call(&self.socket) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                result => return result,
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Err(ErrorKind::TimedOut.into());
            }
            scheduler::wait(self.key, deadline);
        }
    }

    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.socket.shutdown(how)
    }

    pub fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.read_timeout.set(timeout);
        Ok(())
    }
}

impl Read for &TcpStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let timeout = self.read_timeout.get();
        self.retry(timeout, |mut socket| socket.read(buffer))
    }
}

impl Write for &TcpStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(None, |mut socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
