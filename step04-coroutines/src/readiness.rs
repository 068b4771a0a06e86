//! Which coroutines are waiting for which descriptors.
//!
//! Each wait arms its descriptor for one event. That costs an `epoll_ctl` for every wait, but a
//! descriptor that nobody is waiting for can never wake the loop, and closing one needs no care.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::Instant;

use nix::sys::epoll::EpollFlags;
use step02_single_reactor::Poller;

use crate::Waker;
use crate::remote::{Errand, Errands, Remote};

/// Every other key is a descriptor's number.
const MAILBOX: u64 = u64::MAX;

/// What a coroutine wants to do with a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Read or accept.
    Read,
    /// Write, or finish connecting.
    Write,
}

/// A scheduler's epoll instance, and the coroutines that wait on it.
pub struct Readiness {
    poller: RefCell<Poller>,
    /// Indexed by descriptor. The kernel hands out the lowest free number, so this stays dense.
    waiters: RefCell<Vec<Vec<(Direction, Waker)>>>,
    waiter_count: Cell<usize>,
    /// From other threads.
    errands: Errands,
}

impl Readiness {
    pub(crate) fn new() -> io::Result<Self> {
        let (poller, errands) = (Poller::new()?, Errands::new()?);
        poller.add(&errands, MAILBOX, EpollFlags::EPOLLIN)?;
        let (poller, waiter_count) = (RefCell::new(poller), Cell::new(0));
        Ok(Self { poller, waiters: RefCell::default(), waiter_count, errands })
    }

    /// Sleeps until a descriptor is ready or `deadline` has passed, and wakes those who waited.
    pub fn wait(&self, deadline: Option<Instant>) -> io::Result<()> {
        let mut poller = self.poller.borrow_mut();
        poller.wait(deadline)?;
        while let Some(event) = poller.next_event() {
            match event.key {
                MAILBOX => self.run_errands(),
                descriptor => self.wake_waiters(descriptor as usize),
            }
        }
        Ok(())
    }

    fn run_errands(&self) {
        for errand in self.errands.take() {
            match errand {
                Errand::Wake(wait) => Waker::new(wait).wake(),
                Errand::Run(errand) => errand(),
            }
        }
    }

    /// The event has disarmed the descriptor, so we wake all its waiters. One that wanted the other
    /// direction finds nothing to do, and arms it again.
    fn wake_waiters(&self, descriptor: usize) {
        for (_, waker) in self.waiters.borrow_mut()[descriptor].drain(..) {
            self.waiter_count.set(self.waiter_count.get() - 1);
            waker.wake();
        }
    }

    pub(crate) fn has_waiters(&self) -> bool {
        self.waiter_count.get() > 0
    }

    /// Whether another thread is in a position to end a wait.
    pub(crate) fn is_reachable(&self) -> bool {
        self.errands.has_senders()
    }

    /// A descriptor that is readable when [`wait`](Self::wait) would not block.
    pub fn descriptor(&self) -> io::Result<OwnedFd> {
        self.poller.borrow().as_fd().try_clone_to_owned()
    }

    pub(crate) fn watch(
        &self,
        fd: BorrowedFd,
        direction: Direction,
        waker: Waker,
    ) -> io::Result<()> {
        let (mut waiters, index) = (self.waiters.borrow_mut(), fd.as_raw_fd() as usize);
        if waiters.len() <= index {
            waiters.resize_with(index + 1, Vec::new);
        }
        waiters[index].push((direction, waker));
        self.waiter_count.set(self.waiter_count.get() + 1);

        let mut interest = EpollFlags::empty();
        for (direction, _) in &waiters[index] {
            interest |= match direction {
                Direction::Read => EpollFlags::EPOLLIN,
                Direction::Write => EpollFlags::EPOLLOUT,
            };
        }
        arm_once(&self.poller.borrow(), fd, index as u64, interest)
    }

    /// For a descriptor that nobody else waits for. epoll reports an error whatever it is asked
    /// for.
    pub(crate) fn watch_for_errors(&self, fd: BorrowedFd, waker: Waker) -> io::Result<()> {
        self.watch(fd, Direction::Read, waker)?;
        arm_once(&self.poller.borrow(), fd, fd.as_raw_fd() as u64, EpollFlags::empty())
    }

    /// The descriptor stays armed. At worst, that brings one event that wakes nobody.
    pub(crate) fn unwatch(&self, fd: BorrowedFd, waker: Waker) {
        let waiters = &mut self.waiters.borrow_mut()[fd.as_raw_fd() as usize];
        let before = waiters.len();
        waiters.retain(|&(_, other)| other != waker);
        self.waiter_count.set(self.waiter_count.get() - (before - waiters.len()));
    }

    pub(crate) fn remote(&self) -> &Remote {
        self.errands.remote()
    }
}

/// Has `poller` report `key` once, as soon as `fd` is ready for any of `interest`. That replaces
/// whatever it was armed for.
pub fn arm_once(poller: &Poller, fd: BorrowedFd, key: u64, interest: EpollFlags) -> io::Result<()> {
    let flags = interest | EpollFlags::EPOLLONESHOT;
    match poller.modify(fd, key, flags) {
        // This is the descriptor's first wait.
        Err(error) if error.kind() == ErrorKind::NotFound => poller.add(fd, key, flags),
        result => result,
    }
}
