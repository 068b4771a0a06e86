//! A socket of the driver's, for a function's stream.

use std::cell::{Ref, RefCell};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::rc::Rc;

use five_servers_common::Buffer;
use nix::sys::socket::{MsgFlags, send};
use step01_blocking::Socket;
use step02_single_reactor::Token;
use step04_coroutines::Direction;
use step04_coroutines::driving::{Endpoint, Port};

use crate::connection::Newcomer;
use crate::driver::Write;
use crate::reactor::Reactor;
use crate::waiters::Waiters;

/// A ring sends later, so it must own the bytes. A large write is not worth copying for that.
const LARGEST_COPIED_SEND: usize = 16 * 1024;

/// One thread's driver, and those who wait for its sockets with wakers of type `W`.
pub(super) struct Ports<W> {
    pub(super) reactor: Rc<Reactor>,
    pub(super) waiters: RefCell<Waiters<W>>,
}

struct DrivenPort<W> {
    ports: Rc<Ports<W>>,
    token: Token,
}

impl<W: 'static> Ports<W> {
    pub(super) fn new(reactor: &Rc<Reactor>) -> Rc<Self> {
        Rc::new(Self { reactor: Rc::clone(reactor), waiters: RefCell::new(Waiters::new()) })
    }

    pub(super) fn attach(self: &Rc<Self>, socket: Socket) -> io::Result<Box<dyn Port<W>>> {
        let token = self.reactor.driver().attach(socket)?;
        Ok(Box::new(DrivenPort { ports: Rc::clone(self), token }))
    }

    pub(super) fn adopt(self: &Rc<Self>, newcomer: Newcomer) -> Endpoint<W> {
        let port = DrivenPort { ports: Rc::clone(self), token: newcomer.token };
        Endpoint::new(Box::new(port), newcomer.peer, Some(newcomer.ticket))
    }
}

impl<W> DrivenPort<W> {
    fn send_directly(&self, bytes: &[u8]) -> io::Result<usize> {
        let mut count = 0;
        self.write_with(&mut |socket| {
            count = send(socket.as_fd().as_raw_fd(), bytes, MsgFlags::MSG_NOSIGNAL)?;
            Ok(())
        })?;
        Ok(count)
    }
}

impl<W> Port<W> for DrivenPort<W> {
    /// A stream holds no buffer while it waits for a message.
    fn receive(&self, input: &mut Buffer) -> io::Result<usize> {
        let reactor = &self.ports.reactor;
        reactor.buffers.equip(input);
        let received = reactor.driver().receive(self.token, input);
        reactor.buffers.reclaim(input);
        received
    }

    fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        let reactor = &self.ports.reactor;
        if !(1..=LARGEST_COPIED_SEND).contains(&bytes.len()) {
            return self.send_directly(bytes);
        }
        let mut copy = reactor.buffers.take();
        copy.append(bytes);
        let sent = reactor.driver().send(self.token, &mut copy).map(|()| bytes.len() - copy.len());
        reactor.buffers.give_back(copy);
        sent
    }

    fn write_with(&self, write: Write) -> io::Result<()> {
        self.ports.reactor.driver().write_with(self.token, write)
    }

    fn has_input(&self) -> bool {
        let reactor = &self.ports.reactor;
        reactor.has_input(self.token) || reactor.driver().may_hold_input()
    }

    fn socket(&self) -> Ref<'_, Socket> {
        self.ports.reactor.socket(self.token)
    }

    fn watch(&self, direction: Direction, waker: W) -> io::Result<()> {
        self.ports.waiters.borrow_mut().insert(self.token, direction, waker);
        Ok(())
    }
}

impl<W> Drop for DrivenPort<W> {
    fn drop(&mut self) {
        self.ports.reactor.driver().detach(self.token);
    }
}
