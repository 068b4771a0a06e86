//! `--io uring`: queue the reads and writes in memory that the kernel shares, and make one system
//! call for a whole turn's worth.
//!
//! epoll says that a call would now succeed. io_uring makes the call, and says how it went. That
//! changes who owns what: the kernel holds a buffer, and the socket, until the completion arrives.
//! `ring.rs` and `provided.rs` keep that rule, and have all the `unsafe`. This file keeps track of
//! each connection.

mod batch_wait;
#[allow(unsafe_code)]
mod provided;
#[allow(unsafe_code)]
mod ring;

use std::io::{self, ErrorKind, Read};
use std::mem;
use std::os::fd::{AsFd, BorrowedFd};
use std::rc::Rc;
use std::time::Instant;

use five_servers_common::{Buffer, memory};
use nix::errno::Errno;
use nix::sys::socket::Shutdown;
use step01_blocking::Socket;
use step02_single_reactor::{Slab, Token};

use super::{Driver, Event, Holding, Write, would_block};
use crate::Tuning;
use crate::buffer_pool::BufferPool;
use ring::{Completion, Ring};

/// Through the ring, input is copied twice, and keeps coming whether or not we want more. So a
/// client that sends this much at once is read from directly, when a poll says so, as on epoll.
const BULK: usize = 4 * 1024;
/// Batching a larger send saves nothing, and its bytes would leave the cache while it waited.
const LARGEST_QUEUED_SEND: usize = 16 * 1024;

pub(super) struct Uring {
    /// Fields are dropped in order. This is first, so that its operations are cancelled before the
    /// sockets that they use are closed.
    ring: Ring,
    connections: Slab<Entry>,
    /// The buffers that `inbox` and `outbox` name. An idle connection needs neither, so an `Entry`
    /// holds only their tokens, which are smaller.
    boxes: Slab<Buffer>,
    buffers: Rc<BufferPool>,
}

/// A socket, and the operations that the ring has under way for it.
struct Entry {
    socket: Socket,
    /// What has been received and not yet asked for.
    inbox: Option<Token>,
    /// What a send found no room for.
    outbox: Option<Token>,
    input: Input,
    /// It has once sent [`BULK`] bytes together.
    is_bulky: bool,
    /// Its last completion filled a provided buffer, so the next is more of the same burst.
    is_in_burst: bool,
    /// A send is in the ring or in the outbox. A second one could overtake it.
    is_sending: bool,
    is_polling: bool,
    /// Someone is waiting for the send to complete.
    wants_to_write: bool,
    /// Closed as far as the server knows, and kept only until its operations have completed.
    is_detached: bool,
    failure: Option<Errno>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    Unwatched,
    Receiving,
    Cancelling,
    Polling,
    /// There are bytes in the socket, which the ring will not fetch.
    Readable,
    Ended,
}

impl Driver for Uring {
    fn attach(&mut self, socket: Socket) -> io::Result<Token> {
        Ok(self.connections.insert(Entry {
            socket,
            inbox: None,
            outbox: None,
            input: Input::Unwatched,
            is_bulky: false,
            is_in_burst: false,
            is_sending: false,
            is_polling: false,
            wants_to_write: false,
            is_detached: false,
            failure: None,
        }))
    }

    /// Closing the descriptor would not end the connection: each operation holds the socket open.
    /// Worse, one that is still queued would act on whichever socket got the number next.
    fn detach(&mut self, token: Token) {
        let connection = &mut self.connections[token];
        connection.is_detached = true;
        if let Some(outbox) = connection.outbox.take() {
            self.boxes.remove(outbox);
            connection.is_sending = false;
        }
        // To cancel by descriptor, the kernel would search every operation in the ring.
        if connection.is_reading() {
            let _ = connection.socket.shut_down(Shutdown::Read);
        }
        if connection.is_polling {
            self.ring.cancel_poll_room(token);
        }
        self.close_if_unused(token);
    }

    fn socket(&self, token: Token) -> &Socket {
        &self.connections[token].socket
    }

    fn receive(&mut self, token: Token, input: &mut Buffer) -> io::Result<usize> {
        let connection = &mut self.connections[token];
        if let Some(inbox) = connection.inbox {
            let count = hand_over(&mut self.boxes[inbox], input)?;
            if self.boxes[inbox].is_empty() {
                connection.inbox = None;
                self.buffers.give_back(self.boxes.remove(inbox).expect("the inbox is there"));
            }
            return Ok(count);
        }
        if let Some(errno) = connection.failure {
            return Err(errno.into());
        }
        if connection.input == Input::Readable {
            connection.input = Input::Unwatched;
            let received = connection.socket.receive(input);
            if !would_block(&received) {
                return received;
            }
        }
        match connection.input {
            Input::Ended => return Ok(0),
            Input::Unwatched if connection.is_bulky || memory::is_scarce() => {
                self.ring.poll_input(connection.socket.as_fd(), Event::Socket(token));
                connection.input = Input::Polling;
            }
            Input::Unwatched => {
                self.ring.receive(connection.socket.as_fd(), token);
                connection.input = Input::Receiving;
            }
            _ => {}
        }
        Err(ErrorKind::WouldBlock.into())
    }

    /// Does not wait for the completion, so the coroutine can end and give up its stack.
    fn send(&mut self, token: Token, output: &mut Buffer) -> io::Result<()> {
        if output.len() > LARGEST_QUEUED_SEND {
            return self.write_with(token, &mut |socket| socket.send(output));
        }
        let connection = &mut self.connections[token];
        connection.claim_output()?;
        connection.is_sending = true;
        self.ring.send(connection.socket.as_fd(), token, mem::replace(output, self.buffers.take()));
        Ok(())
    }

    fn write_with(&mut self, token: Token, write: Write) -> io::Result<()> {
        let connection = &mut self.connections[token];
        connection.claim_output()?;
        // This call may be a long one, and others' small replies should not wait behind it.
        self.ring.hurry_sends();
        let written = write(&connection.socket);
        if would_block(&written) {
            self.watch_for_room(token);
        }
        written
    }

    /// A poll for room reports an error too.
    fn watch_for_reset(&mut self, token: Token) -> io::Result<()> {
        self.watch_for_room(token);
        Ok(())
    }

    fn watch(&mut self, descriptor: BorrowedFd, event: Event) -> io::Result<()> {
        self.ring.poll_input(descriptor, event);
        Ok(())
    }

    fn wait(&mut self, deadline: Option<Instant>) -> io::Result<()> {
        self.ring.submit_and_wait(deadline)
    }

    fn next_event(&mut self) -> Option<Event> {
        loop {
            let (token, is_news) = match self.ring.next_completion()? {
                Completion::Readable(Event::Socket(token)) => {
                    self.connections[token].input = Input::Readable;
                    (token, true)
                }
                Completion::Readable(other) => return Some(other),
                Completion::Room { token, is_last } => {
                    self.on_room(token, is_last);
                    (token, true)
                }
                Completion::Sent { token, rest, result } => {
                    (token, self.on_sent(token, rest, result))
                }
                Completion::Received { token, result, is_last } => {
                    self.on_received(token, result, is_last);
                    (token, true)
                }
            };
            if self.connections[token].is_detached {
                self.close_if_unused(token);
            } else if is_news {
                return Some(Event::Socket(token));
            }
        }
    }
}

impl Holding for Uring {
    fn holds_input(&self, token: Token) -> bool {
        self.connections[token].inbox.is_some()
    }

    fn holds_output(&self, token: Token) -> bool {
        self.connections[token].is_sending
    }

    /// `hurry_sends` submits receives too, and one of those may have taken bytes from its socket.
    fn may_hold_input(&mut self) -> bool {
        self.ring.has_completions()
    }
}

impl Uring {
    pub(super) fn new(tuning: &Tuning, buffers: &Rc<BufferPool>) -> io::Result<Self> {
        let ring = Ring::new(tuning.batch_wait).map_err(explain)?;
        Ok(Self { ring, connections: Slab::new(), boxes: Slab::new(), buffers: Rc::clone(buffers) })
    }

    fn on_received(&mut self, token: Token, result: nix::Result<usize>, is_last: bool) {
        let connection = &mut self.connections[token];
        if is_last {
            connection.input = Input::Readable;
        }
        match result {
            Ok(0) => connection.input = Input::Ended,
            Ok(count) => {
                let inbox =
                    connection.inbox.get_or_insert_with(|| self.boxes.insert(self.buffers.take()));
                let inbox = &mut self.boxes[*inbox];
                inbox.append(self.ring.received_bytes());
                let is_full = count == provided::SIZE;
                connection.is_bulky |= inbox.len() >= BULK || (is_full && connection.is_in_burst);
                connection.is_in_burst = is_full;
                // A receive that finds bytes may overlook the shutdown of `detach`, and wait on.
                let must_stop = connection.is_bulky || connection.is_detached;
                if must_stop && connection.input == Input::Receiving {
                    connection.input = Input::Cancelling;
                    self.ring.cancel_receive(token);
                }
            }
            // The bytes are still in the socket, where the next `receive` will look.
            Err(Errno::ENOBUFS | Errno::ECANCELED) => {}
            Err(errno) => connection.failure = Some(errno),
        }
    }

    /// Returns whether the connection needs an event: it is waiting to write, or the send failed.
    fn on_sent(&mut self, token: Token, rest: Buffer, result: nix::Result<()>) -> bool {
        let connection = &mut self.connections[token];
        if result.is_ok() && !rest.is_empty() && !connection.is_detached {
            connection.outbox = Some(self.boxes.insert(rest));
            // Whoever is waiting to write may want to know that it is now the client's fault.
            let is_waiting = connection.wants_to_write;
            self.watch_for_room(token);
            return is_waiting;
        }
        self.buffers.give_back(rest);
        connection.is_sending = false;
        if connection.failure.is_none() {
            connection.failure = result.err();
        }
        let was_waiting = connection.wants_to_write;
        connection.wants_to_write = false;
        was_waiting || result.is_err()
    }

    fn watch_for_room(&mut self, token: Token) {
        let connection = &mut self.connections[token];
        if !connection.is_polling {
            connection.is_polling = true;
            self.ring.poll_room(connection.socket.as_fd(), token);
        }
    }

    fn on_room(&mut self, token: Token, is_last: bool) {
        let connection = &mut self.connections[token];
        connection.is_polling = !is_last;
        if let Some(outbox) = connection.outbox.take() {
            let rest = self.boxes.remove(outbox).expect("the outbox is there");
            self.ring.send(connection.socket.as_fd(), token, rest);
        }
    }

    fn close_if_unused(&mut self, token: Token) {
        if self.connections[token].is_in_use() {
            return;
        }
        if let Some(Entry { inbox: Some(inbox), .. }) = self.connections.remove(token) {
            self.boxes.remove(inbox);
        }
    }
}

impl Entry {
    fn is_in_use(&self) -> bool {
        self.is_sending || self.is_polling || self.is_reading()
    }

    fn is_reading(&self) -> bool {
        matches!(self.input, Input::Receiving | Input::Cancelling | Input::Polling)
    }

    /// Checks that the connection may write now. If an earlier send is still under way, it fails
    /// with `WouldBlock`, and notes that the end of that send must bring an event.
    fn claim_output(&mut self) -> io::Result<()> {
        self.wants_to_write = self.is_sending;
        match self.failure {
            Some(errno) => Err(errno.into()),
            None if self.is_sending => Err(ErrorKind::WouldBlock.into()),
            None => Ok(()),
        }
    }
}

/// Moves received bytes into `input`, and returns how many. Behind an unfinished message, or from a
/// large inbox, go only as many as a read would bring. The session must ask for any more room, and
/// can be refused.
fn hand_over(inbox: &mut Buffer, input: &mut Buffer) -> io::Result<usize> {
    if input.is_empty() && inbox.len() <= BULK {
        mem::swap(input, inbox);
        return Ok(input.len());
    }
    let count = input.fill(|room| (&inbox[..]).read(room))?;
    inbox.consume(count);
    Ok(count)
}

fn explain(error: io::Error) -> io::Error {
    let hint = match error.raw_os_error() {
        Some(libc::EPERM) => {
            " (a container's seccomp filter or kernel.io_uring_disabled forbids it)"
        }
        Some(libc::ENOMEM) => " (its rings count against `ulimit -l`)",
        Some(libc::ENOSYS) => " (the kernel lacks it, or a container's seccomp filter hides it)",
        Some(libc::EINVAL) => " (it needs Linux 6.1)",
        _ => "",
    };
    io::Error::new(error.kind(), format!("io_uring is refused: {error}{hint}"))
}
