//! The driver on epoll. `level.rs` and `edge.rs` are its two ways of asking for events.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Instant;

use five_servers_common::Buffer;
use nix::sys::epoll::EpollFlags;
use step01_blocking::Socket;
use step02_single_reactor::{Poller, Slab, Token};
use step04_coroutines::{Direction, arm_once};

use super::skip_reads::Input;
use super::{Driver, Event, Holding, Write, would_block};
use crate::Tuning;

/// When epoll is told about a socket. Each socket has one of these.
pub(super) trait Trigger: Default {
    /// The socket is new.
    fn on_attach(&mut self, _poller: &Poller, _socket: &Socket, _token: Token) -> io::Result<()> {
        Ok(())
    }

    /// A call has failed with `WouldBlock`, so an event must follow.
    fn on_blocked(&mut self, _: &Poller, _: &Socket, _: Token, _: Direction) -> io::Result<()> {
        Ok(())
    }

    /// Nothing is held up, and an event must follow a reset.
    fn on_paused(&mut self, _poller: &Poller, _socket: &Socket, _token: Token) -> io::Result<()> {
        Ok(())
    }

    /// epoll has reported the socket.
    fn on_event(&mut self) {}
}

pub(super) struct Epoll<T> {
    poller: Poller,
    sockets: Slab<Watched<T>>,
    skip_reads: bool,
}

struct Watched<T> {
    socket: Socket,
    /// Whether a read could find anything.
    known: Input,
    trigger: T,
}

impl<T> Epoll<T> {
    pub(super) fn new(tuning: &Tuning) -> io::Result<Self> {
        Ok(Self { poller: Poller::new()?, sockets: Slab::new(), skip_reads: tuning.skip_reads })
    }
}

impl<T: Trigger> Driver for Epoll<T> {
    fn attach(&mut self, socket: Socket) -> io::Result<Token> {
        let known = Input::new(self.skip_reads);
        let token = self.sockets.insert(Watched { socket, known, trigger: T::default() });
        let Watched { socket, trigger, .. } = &mut self.sockets[token];
        if let Err(error) = trigger.on_attach(&self.poller, socket, token) {
            self.detach(token);
            return Err(error);
        }
        Ok(token)
    }

    fn detach(&mut self, token: Token) {
        self.sockets.remove(token);
    }

    fn socket(&self, token: Token) -> &Socket {
        &self.sockets[token].socket
    }

    fn receive(&mut self, token: Token, input: &mut Buffer) -> io::Result<usize> {
        let Watched { socket, known, trigger } = &mut self.sockets[token];
        let received = known.receive(socket, input);
        if would_block(&received) {
            trigger.on_blocked(&self.poller, socket, token, Direction::Read)?;
        }
        received
    }

    fn write_with(&mut self, token: Token, write: Write) -> io::Result<()> {
        let Watched { socket, trigger, .. } = &mut self.sockets[token];
        let written = write(socket);
        if would_block(&written) {
            trigger.on_blocked(&self.poller, socket, token, Direction::Write)?;
        }
        written
    }

    fn watch_for_reset(&mut self, token: Token) -> io::Result<()> {
        let Watched { socket, trigger, .. } = &mut self.sockets[token];
        trigger.on_paused(&self.poller, socket, token)
    }

    fn watch(&mut self, descriptor: BorrowedFd, event: Event) -> io::Result<()> {
        arm_once(&self.poller, descriptor, event.key(), EpollFlags::EPOLLIN)
    }

    fn wait(&mut self, deadline: Option<Instant>) -> io::Result<()> {
        self.poller.wait(deadline)
    }

    fn next_event(&mut self) -> Option<Event> {
        let ready = self.poller.next_event()?;
        if let Some(watched) = self.sockets.get_mut(ready.key.into()) {
            watched.known.on_event(ready.flags);
            watched.trigger.on_event();
        }
        Some(Event::from_key(ready.key))
    }
}

impl<T> Holding for Epoll<T> {}
