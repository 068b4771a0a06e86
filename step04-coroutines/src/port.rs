//! A socket, as whatever does a thread's waiting holds it. Step 5 implements this for its drivers.

use std::cell::Ref;
use std::io;
use std::rc::Rc;

use five_servers_common::Buffer;
use step01_blocking::Socket;

use crate::Direction;

/// A non-blocking socket whose waiters have wakers of type `W`. Dropping it closes the socket.
///
/// No method waits. One that cannot go on fails with `WouldBlock`, and has done nothing.
pub trait Port<W> {
    /// Appends to `input` some of what has arrived, and returns how much. Zero is end of file.
    fn receive(&self, input: &mut Buffer) -> io::Result<usize>;

    /// Takes some of `bytes`, to be sent now or later, and returns how many.
    fn send(&self, bytes: &[u8]) -> io::Result<usize>;

    /// Calls `write` with the socket, once all that `send` has taken has reached it.
    fn write_with(&self, write: &mut dyn FnMut(&Socket) -> io::Result<()>) -> io::Result<()>;

    /// Whether `receive` may have bytes to return. If this is false, none have arrived.
    fn has_input(&self) -> bool;

    /// The socket. Let go of it before any other call.
    fn socket(&self) -> Ref<'_, Socket>;

    /// Has `waker` woken when a call that has just failed with `WouldBlock` is worth making again.
    fn watch(&self, direction: Direction, waker: W) -> io::Result<()>;

    /// Forgets a waker, if keeping it would do harm.
    fn unwatch(&self, _waker: W) {}
}

/// Takes over a socket.
pub type Attach<W> = Rc<dyn Fn(Socket) -> io::Result<Box<dyn Port<W>>>>;
