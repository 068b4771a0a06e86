//! Step 4's `Stream` again, with `async` and `.await`. The rules are in its `Endpoint`.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, ErrorKind, Read};
use std::net::{SocketAddr, ToSocketAddrs};
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use five_servers_common::{Buffer, Status};
use step04_coroutines::driving::{Endpoint, Search};
use step04_coroutines::{BUDGET, Direction};

use super::stackless::Shared;
use super::task::{sleep, spawn_blocking, wait};

/// A TCP connection. It behaves as step 4's [`Stream`](step04_coroutines::Stream) does, and each
/// method is described there. Dropping a call's future loses nothing, except for `write_all`.
///
/// Its halves are its fields, so two tasks can have one each. It therefore counts as split: at a
/// shutdown `wait_for_message` returns false, and any other read waits as long as the grace lasts.
#[non_exhaustive]
pub struct AsyncStream {
    /// The reading half.
    pub reader: AsyncReader,
    /// The writing half.
    pub writer: AsyncWriter,
}

/// The reading half of an [`AsyncStream`].
pub struct AsyncReader {
    open: Rc<Open>,
    input: Buffer,
}

/// The writing half of an [`AsyncStream`]. Dropping it alone does not send end of file.
pub struct AsyncWriter {
    open: Rc<Open>,
}

/// Closes the connection when it is dropped. A destructor cannot `await`, so a task does that.
struct Open(Rc<Budgeted>);

struct Budgeted {
    endpoint: Endpoint<Waker>,
    /// Calls left before the other tasks must have a turn.
    budget: Cell<u32>,
}

impl AsyncStream {
    /// Connects to a `SocketAddr` or to `"host:port"`, trying each address of the host in turn.
    pub async fn connect(address: impl Display) -> io::Result<Self> {
        let address = address.to_string();
        let addresses = match address.parse() {
            Ok(numeric) => vec![numeric],
            Err(_) => {
                spawn_blocking(move || address.to_socket_addrs().map(Vec::from_iter)).await??
            }
        };
        let mut result = Err(io::Error::new(ErrorKind::NotFound, "the host has no address"));
        for address in addresses {
            result = Self::connect_to(address).await;
            if result.is_ok() {
                break;
            }
        }
        result
    }

    async fn connect_to(address: SocketAddr) -> io::Result<Self> {
        let endpoint = Endpoint::connect(address, |socket| Shared::current().ports.attach(socket))?;
        let connecting = Budgeted { endpoint, budget: Cell::new(BUDGET) };
        connecting.retry(Direction::Write, Endpoint::finish_connecting).await?;
        Ok(Self::new(connecting.endpoint))
    }

    pub(super) fn new(endpoint: Endpoint<Waker>) -> Self {
        endpoint.stop_guessing();
        let open = Rc::new(Open(Rc::new(Budgeted { endpoint, budget: Cell::new(BUDGET) })));
        let reader = AsyncReader { open: Rc::clone(&open), input: Buffer::new() };
        Self { reader, writer: AsyncWriter { open } }
    }

    /// Its two halves. The connection closes when both have been dropped.
    pub fn split(self) -> (AsyncReader, AsyncWriter) {
        (self.reader, self.writer)
    }

    /// Replaces its idle timeout. `Duration::MAX` is for ever.
    pub fn set_idle_timeout(&self, timeout: Duration) {
        self.writer.open.0.endpoint.set_idle_timeout(timeout);
    }

    /// The address of the other end.
    pub fn peer_addr(&self) -> SocketAddr {
        self.writer.open.0.endpoint.peer_addr()
    }

    /// The address of this end.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.writer.open.0.endpoint.local_addr()
    }

    /// The server that accepted it.
    pub fn server(&self) -> Option<&Status> {
        self.writer.open.0.endpoint.server()
    }
}

impl AsyncReader {
    /// Waits for input, and moves some into `room`. Zero is end of file.
    pub async fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        if self.input.is_empty() && !room.is_empty() {
            self.fill_more().await?;
        }
        let count = self.buffered().read(room)?;
        self.consume(count);
        Ok(count)
    }

    /// Waits for the first byte of the next message. False means that there will be none.
    pub async fn wait_for_message(&mut self) -> io::Result<bool> {
        let input = &mut self.input;
        Ok(!input.is_empty()
            || self.open.0.retry(Direction::Read, |it| it.receive_message(input)).await?)
    }

    /// The input up to and including `delimiter`, or its first `limit` bytes, or all that came.
    pub async fn peek_until(&mut self, delimiter: u8, limit: usize) -> io::Result<&[u8]> {
        let mut search = Search::new(delimiter, limit);
        loop {
            if let Some(length) = search.length_in(&self.input) {
                return Ok(&self.input[..length]);
            }
            if self.fill_more().await? == 0 {
                return Ok(&self.input);
            }
        }
    }

    /// Adds to what is [`buffered`](Self::buffered), and returns how much. Zero is end of file.
    pub async fn fill_more(&mut self) -> io::Result<usize> {
        self.open.0.retry(Direction::Read, |it| it.receive(&mut self.input)).await
    }

    /// The input that has arrived and has not been consumed.
    pub fn buffered(&self) -> &[u8] {
        &self.input
    }

    /// Drops `count` bytes of what is buffered.
    pub fn consume(&mut self, count: usize) {
        self.input.consume(count);
    }
}

impl AsyncWriter {
    /// Waits for room, sends some of `bytes`, and returns how many.
    pub async fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.open.0.retry(Direction::Write, |it| it.send(bytes)).await
    }

    /// Sends all of `bytes`.
    pub async fn write_all(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[self.write(bytes).await?..];
        }
        Ok(())
    }

    /// Sends end of file, behind what has been written. Reading can go on.
    pub async fn end_output(&mut self) -> io::Result<()> {
        self.open.0.retry(Direction::Write, Endpoint::end_output).await
    }
}

impl Budgeted {
    /// Repeats `call` until it does not block.
    async fn retry<T>(
        &self,
        direction: Direction,
        mut call: impl FnMut(&Endpoint<Waker>) -> io::Result<T>,
    ) -> io::Result<T> {
        let Self { endpoint, budget } = self;
        match budget.get().checked_sub(1) {
            Some(left) => budget.set(left),
            None => {
                // This comes first, since our future may be dropped at the `await`.
                budget.set(BUDGET);
                sleep(Duration::ZERO).await;
            }
        }
        loop {
            match call(endpoint) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                result => return result,
            }
            wait(endpoint.prepare_to_wait()?, |waker| endpoint.watch(direction, waker)).await?;
            budget.set(BUDGET);
        }
    }

    async fn close(&self) -> io::Result<()> {
        self.endpoint.begin_closing();
        self.retry(Direction::Write, Endpoint::end_output).await?;
        let mut scrap = Buffer::new();
        while !self.retry(Direction::Read, |it| it.linger(&mut scrap)).await? {}
        Ok(())
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        if let Some(shared) = Shared::find() {
            let closing = Rc::clone(&self.0);
            shared.spawned.borrow_mut().push(Box::pin(async move { drop(closing.close().await) }));
        }
    }
}
