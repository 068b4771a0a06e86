//! `--io`: the ways of moving bytes without blocking, behind one trait.

mod edge;
mod epoll;
mod level;
mod skip_reads;
#[cfg(test)]
mod tests;
mod uring;

use std::cell::RefCell;
use std::io;
use std::os::fd::BorrowedFd;
use std::rc::Rc;
use std::time::Instant;

use five_servers_common::Buffer;
use step01_blocking::Socket;
use step02_single_reactor::Token;

use crate::buffer_pool::BufferPool;
use crate::{Io, Tuning};
use edge::Edge;
use epoll::Epoll;
use level::Level;
use uring::Uring;

/// A system call that writes to a socket.
pub(crate) type Write<'a> = &'a mut dyn FnMut(&Socket) -> io::Result<()>;

/// Owns one thread's sockets, whether they were accepted or are connecting.
///
/// No method but `wait` blocks. One that cannot go on fails with `WouldBlock`, and an event for
/// that token follows when it is worth trying again. A read and a write may be held up at the same
/// time. After an event, try both.
pub(crate) trait Driver: Holding {
    /// Takes over a socket.
    fn attach(&mut self, socket: Socket) -> io::Result<Token>;

    /// Closes a socket.
    fn detach(&mut self, token: Token);

    /// The socket of a token that has not been detached.
    fn socket(&self, token: Token) -> &Socket;

    /// Appends to `input` some of what has arrived, and returns how much. Zero is end of file.
    fn receive(&mut self, token: Token, input: &mut Buffer) -> io::Result<usize>;

    /// Removes some or all of `output`. The driver sends that, now or later, without another call.
    fn send(&mut self, token: Token, output: &mut Buffer) -> io::Result<()> {
        self.write_with(token, &mut |socket| socket.send(output))
    }

    /// Calls `write` with the socket, or says `WouldBlock` if that could overtake a `send`.
    fn write_with(&mut self, token: Token, write: Write) -> io::Result<()>;

    /// Has a reset bring an event, though no call on the socket is held up.
    fn watch_for_reset(&mut self, token: Token) -> io::Result<()>;

    /// Brings `event` once, as soon as `descriptor` is readable.
    fn watch(&mut self, descriptor: BorrowedFd, event: Event) -> io::Result<()>;

    /// Sleeps until there are events or `deadline` has passed.
    fn wait(&mut self, deadline: Option<Instant>) -> io::Result<()>;

    /// The next event that the last wait brought.
    fn next_event(&mut self) -> Option<Event>;
}

/// The bytes that a driver keeps, which the socket does not show. On epoll there are none.
pub(crate) trait Holding {
    /// Whether the driver has input that `receive` has yet to be asked for.
    fn holds_input(&self, _token: Token) -> bool {
        false
    }

    /// Whether it may have such input, and will know only after the next wait.
    fn may_hold_input(&mut self) -> bool {
        false
    }

    /// Whether `send` has taken output that has yet to reach the socket.
    fn holds_output(&self, _token: Token) -> bool {
        false
    }
}

/// A driver for this thread.
pub(crate) fn open(
    tuning: &Tuning,
    buffers: &Rc<BufferPool>,
) -> io::Result<Box<RefCell<dyn Driver>>> {
    Ok(match tuning.io {
        Io::Level => Box::new(RefCell::new(Epoll::<Level>::new(tuning)?)),
        Io::Edge => Box::new(RefCell::new(Epoll::<Edge>::new(tuning)?)),
        Io::Uring | Io::Auto => Box::new(RefCell::new(Uring::new(tuning, buffers)?)),
    })
}

/// Something to look at again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    Socket(Token),
    /// The worker's own listener.
    Listener,
    /// The worker's mailbox.
    Mailbox,
    /// The epoll instance of step 4's scheduler.
    Scheduler,
}

/// No slab grows large enough for its tokens to collide with these.
const LISTENER_KEY: u64 = u64::MAX;
const MAILBOX_KEY: u64 = u64::MAX - 1;
const SCHEDULER_KEY: u64 = u64::MAX - 2;

impl Event {
    /// The 64 bits that the kernel keeps for us.
    fn key(self) -> u64 {
        match self {
            Self::Socket(token) => token.into(),
            Self::Listener => LISTENER_KEY,
            Self::Mailbox => MAILBOX_KEY,
            Self::Scheduler => SCHEDULER_KEY,
        }
    }

    fn from_key(key: u64) -> Self {
        match key {
            LISTENER_KEY => Self::Listener,
            MAILBOX_KEY => Self::Mailbox,
            SCHEDULER_KEY => Self::Scheduler,
            token => Self::Socket(token.into()),
        }
    }
}

pub(crate) fn would_block<T>(result: &io::Result<T>) -> bool {
    matches!(result, Err(error) if error.kind() == io::ErrorKind::WouldBlock)
}
