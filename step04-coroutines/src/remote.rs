//! Reaching a scheduler from another thread.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex};

use step02_single_reactor::Token;
use step03_multi_reactor::{LoopGone, Mailbox, Sender};

pub(crate) enum Errand {
    /// End this wait.
    Wake(Token),
    /// Call this, between coroutines.
    Run(Box<dyn FnOnce() + Send>),
}

/// A scheduler's mailbox.
pub(crate) struct Errands {
    mailbox: Mailbox<Errand>,
    remote: Remote,
}

/// The way to post to one scheduler.
#[derive(Clone)]
pub(crate) struct Remote(Arc<Sender<Errand>>);

/// The schedulers of one server, by their numbers.
pub(crate) type Workers = Arc<Mutex<BTreeMap<usize, Remote>>>;

impl Errands {
    pub(crate) fn new() -> io::Result<Self> {
        let mailbox = Mailbox::new()?;
        Ok(Self { remote: Remote(Arc::new(mailbox.sender())), mailbox })
    }

    pub(crate) fn remote(&self) -> &Remote {
        &self.remote
    }

    /// Whether anyone is in a position to post.
    pub(crate) fn has_senders(&self) -> bool {
        Arc::strong_count(&self.remote.0) > 1
    }

    pub(crate) fn take(&self) -> Vec<Errand> {
        self.mailbox.take()
    }
}

impl AsFd for Errands {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.mailbox.as_fd()
    }
}

impl Remote {
    /// If the scheduler has ended, so has the wait.
    pub(crate) fn wake(&self, wait: Token) {
        let _ = self.0.post(Errand::Wake(wait));
    }

    pub(crate) fn run(&self, errand: impl FnOnce() + Send + 'static) -> Result<(), LoopGone> {
        self.0.post(Errand::Run(Box::new(errand)))
    }
}

impl PartialEq for Remote {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
