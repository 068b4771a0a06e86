//! The two directions of a stream, which two coroutines can use at once.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::rc::Rc;
use std::time::Instant;

use five_servers_common::Buffer;

use super::Search;
use super::waiting::{Open, retry};
use crate::Direction;
use crate::first_of::Waitable;
use crate::scheduler::Waker;

/// The reading half of a [`Stream`](super::Stream), which describes its methods.
pub struct Reader {
    pub(super) open: Rc<Open>,
    /// In a cell, because [`Waitable`] can tell that input has come only by fetching it.
    input: RefCell<Buffer>,
    next_check: Cell<Option<Instant>>,
}

/// The writing half of a [`Stream`](super::Stream). Dropping it alone does not send end of file.
pub struct Writer {
    pub(super) open: Rc<Open>,
}

impl Reader {
    pub(super) fn new(open: Rc<Open>) -> Self {
        Self { open, input: RefCell::default(), next_check: Cell::new(None) }
    }

    /// As [`Stream::wait_for_message`](super::Stream::wait_for_message).
    #[track_caller]
    pub fn wait_for_message(&mut self) -> io::Result<bool> {
        let (endpoint, input) = (self.open.endpoint(), self.input.get_mut());
        Ok(!input.is_empty()
            || retry(endpoint, Direction::Read, || endpoint.receive_message(input))?)
    }

    /// As [`Stream::peek_until`](super::Stream::peek_until).
    #[track_caller]
    pub fn peek_until(&mut self, delimiter: u8, limit: usize) -> io::Result<&[u8]> {
        let mut search = Search::new(delimiter, limit);
        loop {
            if let Some(length) = search.length_in(self.buffered()) {
                return Ok(&self.buffered()[..length]);
            }
            if self.fill_more()? == 0 {
                return Ok(self.buffered());
            }
        }
    }

    /// As [`Stream::fill_more`](super::Stream::fill_more).
    #[track_caller]
    pub fn fill_more(&mut self) -> io::Result<usize> {
        let (endpoint, input) = (self.open.endpoint(), self.input.get_mut());
        retry(endpoint, Direction::Read, || endpoint.receive(input))
    }

    /// As [`Stream::buffered`](super::Stream::buffered).
    pub fn buffered(&mut self) -> &[u8] {
        self.input.get_mut()
    }
}

impl BufRead for Reader {
    #[track_caller]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.buffered().is_empty() {
            self.fill_more()?;
        }
        Ok(self.buffered())
    }

    fn consume(&mut self, count: usize) {
        self.input.get_mut().consume(count);
    }
}

impl Read for Reader {
    #[track_caller]
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        if room.is_empty() {
            return Ok(0);
        }
        let count = self.fill_buf()?.read(room)?;
        self.consume(count);
        Ok(count)
    }
}

/// Ready when there is input, or the connection has ended, failed or been idle for too long. It is
/// also ready when its server is stopping, so call `wait_for_message` next.
impl Waitable for Reader {
    fn is_ready(&self) -> bool {
        let (endpoint, input) = (self.open.endpoint(), &mut *self.input.borrow_mut());
        let would_block = |error: io::Error| error.kind() == ErrorKind::WouldBlock;
        if !input.is_empty() || !endpoint.look_for_message(input).is_err_and(would_block) {
            return true;
        }
        self.next_check.set(endpoint.prepare_to_wait().ok());
        self.next_check.get().is_none()
    }

    fn watch(&self, waker: Waker) -> io::Result<()> {
        self.open.endpoint().watch(Direction::Read, waker)
    }

    fn unwatch(&self, waker: Waker) {
        self.open.endpoint().unwatch(waker);
    }

    fn deadline(&self) -> Option<Instant> {
        self.next_check.get()
    }
}

impl Writer {
    /// As [`Stream::end_output`](super::Stream::end_output).
    #[track_caller]
    pub fn end_output(&mut self) -> io::Result<()> {
        let endpoint = self.open.endpoint();
        retry(endpoint, Direction::Write, || endpoint.end_output())
    }
}

impl Write for Writer {
    #[track_caller]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let endpoint = self.open.endpoint();
        retry(endpoint, Direction::Write, || endpoint.send(bytes))
    }

    /// One write, where the standard library's would make one for each piece.
    fn write_fmt(&mut self, arguments: fmt::Arguments) -> io::Result<()> {
        self.write_all(arguments.to_string().as_bytes())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
