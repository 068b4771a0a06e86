//! A queue that any thread can post to, and that epoll can watch.
//!
//! A loop sleeps in `epoll_wait`, where a condition variable cannot reach it. An eventfd can: it
//! is a counter that is readable while it is not zero.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex};
use std::{error, fmt, io, mem};

use nix::sys::eventfd::{EfdFlags, EventFd};

/// The receiving end. It is readable while messages are waiting.
pub struct Mailbox<T>(Arc<Shared<T>>);

/// The posting end. Messages from one thread arrive in the order in which they were posted.
pub struct Sender<T>(Arc<Shared<T>>);

struct Shared<T> {
    /// `None` once the mailbox has been dropped.
    queue: Mutex<Option<Vec<T>>>,
    /// Open for as long as any sender lives. Otherwise a late sender could write to some other file
    /// that had been given the same descriptor.
    bell: EventFd,
}

impl<T> Mailbox<T> {
    /// An empty mailbox.
    pub fn new() -> io::Result<Self> {
        let bell = EventFd::from_flags(EfdFlags::EFD_NONBLOCK | EfdFlags::EFD_CLOEXEC)?;
        Ok(Self(Arc::new(Shared { queue: Mutex::new(Some(Vec::new())), bell })))
    }

    /// A way to post to this mailbox.
    pub fn sender(&self) -> Sender<T> {
        Sender(Arc::clone(&self.0))
    }

    /// Takes all the messages. Swapping the queue out means that the lock is not held while they
    /// are acted on, so acting on one may post another.
    pub fn take(&self) -> Vec<T> {
        // Reset the bell first. In the other order, a message posted in between would ring a bell
        // that we then silence, and would sit in a queue that nobody rings for again.
        let _ = self.0.bell.read();
        let mut queue = self.0.queue.lock().unwrap();
        mem::take(queue.as_mut().expect("the mailbox has not been dropped"))
    }
}

impl<T> Sender<T> {
    /// Queues `message` and wakes the loop.
    pub fn post(&self, message: T) -> Result<(), LoopGone> {
        let was_empty = {
            let mut queue = self.0.queue.lock().unwrap();
            let queue = queue.as_mut().ok_or(LoopGone)?;
            queue.push(message);
            queue.len() == 1
        };
        // If it was not empty, whoever posted the first message has rung, or is about to.
        if was_empty {
            self.0.bell.write(1).expect("the counter is far from full");
        }
        Ok(())
    }
}

impl<T> Drop for Mailbox<T> {
    fn drop(&mut self) {
        // Dropped after the lock is released, since a message's destructor may try to post.
        let undelivered = self.0.queue.lock().unwrap().take();
        drop(undelivered);
    }
}

impl<T> AsFd for Mailbox<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.bell.as_fd()
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// The loop that a message was meant for has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoopGone;

impl fmt::Display for LoopGone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the event loop has stopped")
    }
}

impl error::Error for LoopGone {}

impl From<LoopGone> for io::Error {
    fn from(gone: LoopGone) -> Self {
        Self::other(gone)
    }
}
