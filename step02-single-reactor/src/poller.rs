//! epoll: sleep until any of many descriptors is ready.
//!
//! It is level-triggered unless the flags say otherwise: a descriptor is reported by every wait
//! for as long as it stays ready. Work left undone is therefore never lost, and an interest that
//! we do not act on makes the loop spin.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use nix::errno::Errno;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};

/// More ready descriptors than this wait for the next turn; the kernel serves them in rotation.
const LARGEST_BATCH: usize = 1024;

/// An epoll instance, and the batch of events from its last wait.
#[derive(Debug)]
pub struct Poller {
    epoll: Epoll,
    batch: Vec<EpollEvent>,
    untaken: Range<usize>,
}

/// A descriptor is ready.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    /// What the descriptor was registered with.
    pub key: u64,
    /// What it is ready for. `EPOLLERR` and `EPOLLHUP` come whether asked for or not.
    pub flags: EpollFlags,
}

impl Poller {
    /// A poller that watches nothing.
    pub fn new() -> io::Result<Self> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        Ok(Self { epoll, batch: vec![EpollEvent::empty(); LARGEST_BATCH], untaken: 0..0 })
    }

    /// Starts watching `descriptor`.
    pub fn add(&self, descriptor: impl AsFd, key: u64, interest: EpollFlags) -> io::Result<()> {
        Ok(self.epoll.add(descriptor, EpollEvent::new(interest, key))?)
    }

    /// Changes what `descriptor` is watched for.
    pub fn modify(&self, descriptor: impl AsFd, key: u64, interest: EpollFlags) -> io::Result<()> {
        Ok(self.epoll.modify(descriptor, &mut EpollEvent::new(interest, key))?)
    }

    /// Stops watching `descriptor`. An event already in the batch is still delivered.
    pub fn remove(&self, descriptor: impl AsFd) -> io::Result<()> {
        Ok(self.epoll.delete(descriptor)?)
    }

    /// Sleeps until something is ready or `deadline` has passed, and takes a new batch.
    pub fn wait(&mut self, deadline: Option<Instant>) -> io::Result<()> {
        let count = loop {
            match self.epoll.wait(&mut self.batch, timeout_until(deadline)) {
                // A signal interrupted the wait. That can happen even in a program with no signal
                // handlers: Ctrl-Z and then `fg` is enough.
                Err(Errno::EINTR) => {}
                result => break result?,
            }
        };
        log::trace!("epoll_wait: {count} ready");
        self.untaken = 0..count;
        Ok(())
    }

    /// The next event of the batch.
    #[inline]
    pub fn next_event(&mut self) -> Option<Event> {
        let event = self.batch[self.untaken.next()?];
        Some(Event { key: event.data(), flags: event.events() })
    }
}

/// An epoll descriptor is itself readable while it has events to report.
impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.0.as_fd()
    }
}

/// epoll counts in milliseconds. Rounding 0.9 down to 0 would spin until the deadline.
fn timeout_until(deadline: Option<Instant>) -> EpollTimeout {
    let Some(deadline) = deadline else { return EpollTimeout::NONE };
    let left = deadline.saturating_duration_since(Instant::now());
    EpollTimeout::try_from(left.as_nanos().div_ceil(1_000_000)).unwrap_or(EpollTimeout::MAX)
}
