//! A socket that waits on the scheduler's own epoll instance.

use std::cell::{Ref, RefCell};
use std::io;
use std::os::fd::{AsFd, AsRawFd};

use five_servers_common::Buffer;
use nix::sys::socket::{MsgFlags, send};
use step01_blocking::Socket;

use crate::Direction;
use crate::port::Port;
use crate::scheduler::{Core, Waker};

struct PlainPort(RefCell<Socket>);

/// Gives `socket` to the thread's driver, if it has one.
#[track_caller]
pub(super) fn attach(socket: Socket) -> io::Result<Box<dyn Port<Waker>>> {
    match &Core::current().0.attach {
        Some(attach) => attach(socket),
        None => Ok(Box::new(PlainPort(RefCell::new(socket)))),
    }
}

impl Port<Waker> for PlainPort {
    fn receive(&self, input: &mut Buffer) -> io::Result<usize> {
        self.socket().receive(input)
    }

    fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        Ok(send(self.socket().as_fd().as_raw_fd(), bytes, MsgFlags::MSG_NOSIGNAL)?)
    }

    fn write_with(&self, write: &mut dyn FnMut(&Socket) -> io::Result<()>) -> io::Result<()> {
        write(&self.socket())
    }

    fn has_input(&self) -> bool {
        self.socket().has_input()
    }

    fn socket(&self) -> Ref<'_, Socket> {
        self.0.borrow()
    }

    fn watch(&self, direction: Direction, waker: Waker) -> io::Result<()> {
        Core::current().0.readiness.watch(self.socket().as_fd(), direction, waker)
    }

    fn unwatch(&self, waker: Waker) {
        Core::current().0.readiness.unwatch(self.socket().as_fd(), waker);
    }
}
