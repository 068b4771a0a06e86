//! Accepting clients from an event loop, also when there are no descriptors left for them.

use std::io::{self, ErrorKind};

use step01_blocking::{Client, Listener, back_off};

use crate::{EventLoop, TimerId, Token};

/// A flood of new clients must leave time for those already connected.
pub const LARGEST_BATCH: usize = 64;

/// A listener in an [`EventLoop`].
pub struct Acceptor<L> {
    listener: Listener,
    label: L,
    state: State,
}

enum State {
    Watching(Token),
    Paused(TimerId),
    Stopped,
}

impl<L: Copy> Acceptor<L> {
    /// Watches `listener`, which must be non-blocking. When the loop reports `label`, call
    /// [`accept`](Self::accept).
    pub fn new(listener: Listener, event_loop: &mut EventLoop<L>, label: L) -> io::Result<Self> {
        let state = State::Watching(event_loop.watch(&listener, label)?);
        Ok(Self { listener, label, state })
    }

    /// The listener.
    pub fn listener(&self) -> &Listener {
        &self.listener
    }

    /// Accepts the clients that are waiting.
    pub fn accept(&mut self, event_loop: &mut EventLoop<L>) -> Vec<Client> {
        let mut clients = Vec::new();
        let accepted =
            self.resume(event_loop).and_then(|()| accept_batch(&self.listener, &mut clients));
        if let Err(error) = accepted {
            // After EMFILE the client is still in the queue and the listener still readable, so
            // epoll would wake us again at once, for ever. Stop watching it for a while.
            self.stop_watching(event_loop);
            self.state = State::Paused(event_loop.set_timer(back_off(&error), self.label));
        }
        clients
    }

    /// Refuses clients from now on.
    pub fn stop(&mut self, event_loop: &mut EventLoop<L>) -> io::Result<()> {
        self.stop_watching(event_loop);
        self.listener.shut_down()
    }

    fn resume(&mut self, event_loop: &mut EventLoop<L>) -> io::Result<()> {
        if let State::Paused(_) = self.state {
            self.state = State::Watching(event_loop.watch(&self.listener, self.label)?);
        }
        Ok(())
    }

    fn stop_watching(&mut self, event_loop: &mut EventLoop<L>) {
        match self.state {
            State::Watching(token) => {
                let _ = event_loop.unwatch(&self.listener, token);
            }
            State::Paused(timer) => {
                event_loop.cancel_timer(timer);
            }
            State::Stopped => {}
        }
        self.state = State::Stopped;
    }
}

/// Moves the clients that are waiting at a non-blocking `listener` to `clients`, until that holds a
/// batch. After an error, it still holds those that were accepted.
pub fn accept_batch(listener: &Listener, clients: &mut Vec<Client>) -> io::Result<()> {
    while clients.len() < LARGEST_BATCH {
        match listener.accept() {
            Ok(client) => clients.push(client),
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
