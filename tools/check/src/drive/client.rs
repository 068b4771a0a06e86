//! One connection to the server.

use std::fmt::Display;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::{AsFd, AsRawFd};
use std::thread;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, sockopt};

use super::{KIB, Server, http};
use crate::remark::{QUOTED, show_start};
use crate::{Outcome, Remark, Service, Stop, show};

/// Fixed, so that a client that stops reading soon holds the server up on any machine.
const RECEIVE_BUFFER: usize = 64 * KIB;

/// A connection that remembers what it sent last, for the remark if the answer is wrong.
pub struct Client {
    pub(super) stream: TcpStream,
    pub(super) patience: Duration,
    service: Service,
    /// Received bytes. Those before `consumed` have been dealt with.
    received: Vec<u8>,
    consumed: usize,
    sent: Sent,
}

/// The last run of sends that no receive interrupted.
#[derive(Default)]
struct Sent {
    start: Vec<u8>,
    length: usize,
    half_closed: bool,
    answered: bool,
}

impl Client {
    pub(super) fn connect(server: &Server, from_host: Option<u8>) -> Outcome<Self> {
        server.expect_running()?;
        let patience = server.session.patience();
        let family =
            if server.address.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 };
        let socket = socket::socket(family, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
        socket::setsockopt(&socket, sockopt::RcvBuf, &RECEIVE_BUFFER)?;
        if let Some(host) = from_host {
            let source = socket::SockaddrIn::new(127, 0, 0, host, 0);
            socket::bind(socket.as_raw_fd(), &source)?;
        }
        let stream = TcpStream::from(socket);
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(patience))?;
        // This one bounds `connect` too.
        stream.set_write_timeout(Some(patience))?;
        let address = socket::SockaddrStorage::from(server.address);
        socket::connect(stream.as_raw_fd(), &address).map_err(|error| match error {
            nix::Error::EINPROGRESS => Stop::failed("a connection", "the listen queue stayed full"),
            _ => Stop::failed("a connection", error),
        })?;
        Ok(Self::new(stream, server.session.check.service, patience))
    }

    /// Our end of a connection that the server has made to us.
    pub fn accepted(stream: TcpStream, patience: Duration) -> Outcome<Self> {
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(patience))?;
        stream.set_write_timeout(Some(patience))?;
        Ok(Self::new(stream, Service::Http, patience))
    }

    fn new(stream: TcpStream, service: Service, patience: Duration) -> Self {
        Self { stream, patience, service, received: Vec::new(), consumed: 0, sent: Sent::default() }
    }

    /// A second handle on the connection, for a thread that sends.
    pub(super) fn twin(&self) -> Outcome<Self> {
        let stream = self.stream.try_clone()?;
        Ok(Self::new(stream, self.service, self.patience))
    }

    pub(super) fn adopt_record_of(&mut self, twin: Self) {
        self.sent = twin.sent;
    }

    /// The socket itself.
    pub fn socket(&self) -> &TcpStream {
        &self.stream
    }

    /// Sends all of `bytes`.
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> Outcome {
        self.record(bytes.as_ref());
        let result = self.stream.write_all(bytes.as_ref());
        result.map_err(|error| self.failure("the server to take it all", self.describe(&error)))
    }

    /// Sends each byte in a packet of its own.
    pub fn send_bytewise(&mut self, bytes: impl AsRef<[u8]>) -> Outcome {
        bytes.as_ref().iter().try_for_each(|&byte| {
            thread::sleep(Duration::from_millis(1));
            self.send([byte])
        })
    }

    /// Ends the client's input, and goes on reading.
    pub fn half_close(&mut self) {
        self.sent.half_closed = true;
        // If the connection is already broken, the next read says how.
        let _ = self.stream.shutdown(Shutdown::Write);
    }

    /// Closes with a reset. This also leaves no port in TIME_WAIT, which matters for crowds.
    pub fn reset(self) {
        super::kernel::disconnect(&self.stream);
    }

    /// Sends a small request, whatever the service, and expects its answer.
    pub fn ping(&mut self) -> Outcome {
        self.send_ping()?;
        self.expect_pong()
    }

    /// The first half of [`ping`](Self::ping).
    pub fn send_ping(&mut self) -> Outcome {
        match self.service {
            Service::Echo | Service::Lines => self.send("ping\n"),
            Service::Http => self.send(http::get("/plaintext")),
        }
    }

    /// The second half of [`ping`](Self::ping).
    pub fn expect_pong(&mut self) -> Outcome {
        match self.service {
            Service::Echo => self.expect("ping\n"),
            Service::Lines => self.expect("Echo: ping\n"),
            Service::Http => self.expect_ok(http::HELLO).map(drop),
        }
    }

    /// Expects exactly these bytes next. Fails at the first wrong one.
    pub fn expect(&mut self, expected: impl AsRef<[u8]>) -> Outcome {
        let expected = expected.as_ref();
        loop {
            let so_far = &self.unread()[..self.unread().len().min(expected.len())];
            if !expected.starts_with(so_far) {
                return Err(self.mismatch(expected, self.unread()));
            }
            if so_far.len() == expected.len() {
                self.consume(expected.len());
                return Ok(());
            }
            self.receive_more(|| show(expected))?;
        }
    }

    /// Reads the next `length` bytes, whatever they are.
    pub fn read_exactly(&mut self, length: usize) -> Outcome<Vec<u8>> {
        while self.unread().len() < length {
            self.receive_more(|| format!("{length} more bytes"))?;
        }
        Ok(self.take(length))
    }

    /// Reads up to the next CRLF, and leaves that off. `expected` describes it, in case none comes.
    pub fn line(&mut self, expected: &str) -> Outcome<String> {
        const LONGEST: usize = 64 * KIB;
        loop {
            if let Some(length) = self.unread().windows(2).position(|pair| pair == b"\r\n") {
                let line = String::from_utf8_lossy(&self.unread()[..length]).into_owned();
                self.consume(length + 2);
                return Ok(line);
            } else if self.unread().len() > LONGEST {
                return Err(self.failure(expected, format!("received {}", show(self.unread()))));
            }
            self.receive_more(|| format!("{expected}, ended by CRLF"))?;
        }
    }

    /// Whether the connection has ended, with nothing left to read. It does not wait.
    pub fn has_ended(&mut self) -> Outcome<bool> {
        let has_news = self.unread().is_empty() && self.hears_within(Duration::ZERO)?;
        Ok(has_news && !matches!(self.receive(), Ok(1..)))
    }

    /// Expects end of file next.
    pub fn expect_end(&mut self) -> Outcome {
        let ending = match self.unread() {
            [] => self.receive(),
            _ => Ok(1),
        };
        let happened = match ending {
            Ok(0) => return Ok(()),
            Ok(_) => format!("received {}", show(self.unread())),
            Err(error) => self.describe(&error),
        };
        Err(self.failure("end of file", happened))
    }

    /// Reads until the connection ends, by end of file or a reset. Returns what came before.
    pub fn read_until_closed(&mut self) -> Outcome<Vec<u8>> {
        const MOST: usize = 64 * super::MIB;
        while self.unread().len() < MOST {
            match self.receive() {
                Ok(1..) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Ok(0) | Err(_) => return Ok(self.take(self.unread().len())),
            }
        }
        let happened = format!("received {}, and it stayed open", show(self.unread()));
        Err(self.failure("the server to close the connection", happened))
    }

    /// Whether bytes or an ending arrive within `window`.
    pub fn hears_within(&self, window: Duration) -> Outcome<bool> {
        let mut socket = [PollFd::new(self.stream.as_fd(), PollFlags::POLLIN)];
        let timeout = PollTimeout::try_from(window).unwrap_or(PollTimeout::MAX);
        Ok(!self.unread().is_empty() || poll(&mut socket, timeout)? > 0)
    }

    /// Whether the server has reset the connection.
    pub fn is_broken(&self) -> Outcome<bool> {
        // With no event asked for, only a hang-up or an error is reported.
        let mut socket = [PollFd::new(self.stream.as_fd(), PollFlags::empty())];
        Ok(poll(&mut socket, PollTimeout::ZERO)? > 0)
    }

    /// Expects nothing to arrive, and the connection to stay open, for `window`.
    pub fn expect_silence(&mut self, window: Duration, why: &str) -> Outcome {
        if !self.hears_within(window)? {
            return Ok(());
        }
        let expected = format!("nothing yet, because {why}");
        if self.unread().is_empty() {
            self.receive_more(|| expected.clone())?;
        }
        Err(self.failure(expected, format!("received {}", show(self.unread()))))
    }

    /// A failure that quotes what this client sent.
    pub fn failure(&self, expected: impl Display, happened: impl Display) -> Stop {
        Stop::Failed(Remark {
            sent: self.sent_text(),
            expected: expected.to_string(),
            happened: happened.to_string(),
            cause: None,
        })
    }

    pub(super) fn sent_text(&self) -> String {
        let bytes = show_start(&self.sent.start, self.sent.length);
        if self.sent.half_closed { format!("{bytes}, then a half-close") } else { bytes }
    }

    /// Quotes both from shortly before the first difference.
    pub(super) fn mismatch(&self, expected: &[u8], got: &[u8]) -> Stop {
        let same = expected.iter().zip(got).take_while(|(a, b)| a == b).count();
        let (from, place) = match same {
            ..16 => (0, String::new()),
            _ => (same - 8, format!("from byte {}, ", same - 8)),
        };
        self.failure(
            format!("{place}{}", show(&expected[from..])),
            format!("{place}received {}", show(&got[from..])),
        )
    }

    pub(super) fn record(&mut self, bytes: &[u8]) {
        if self.sent.answered {
            self.sent = Sent::default();
        }
        let room = QUOTED - self.sent.start.len();
        let kept = &bytes[..bytes.len().min(room)];
        self.sent.start.extend_from_slice(kept);
        self.sent.length += bytes.len();
    }

    pub(super) fn unread(&self) -> &[u8] {
        &self.received[self.consumed..]
    }

    pub(super) fn consume(&mut self, count: usize) {
        self.consumed += count;
    }

    pub(super) fn take(&mut self, count: usize) -> Vec<u8> {
        let bytes = self.unread()[..count].to_vec();
        self.consume(count);
        bytes
    }

    /// Receives at least one more byte, or fails with what was `expected`.
    pub(super) fn receive_more(&mut self, expected: impl FnOnce() -> String) -> Outcome {
        let ending = match self.receive() {
            Ok(1..) => return Ok(()),
            Ok(0) => "the server closed the connection".to_owned(),
            Err(error) => self.describe(&error),
        };
        let happened = match self.unread() {
            [] => ending,
            unread => format!("received {}, then {ending}", show(unread)),
        };
        Err(self.failure(expected(), happened))
    }

    fn receive(&mut self) -> io::Result<usize> {
        self.received.drain(..std::mem::take(&mut self.consumed));
        self.sent.answered = true;
        let mut buffer = [0; 32 * KIB];
        let count = loop {
            match self.stream.read(&mut buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        self.received.extend_from_slice(&buffer[..count]);
        Ok(count)
    }

    pub(super) fn describe(&self, error: &io::Error) -> String {
        match error.kind() {
            ErrorKind::WouldBlock => format!("no byte moved for {:?}", self.patience),
            ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
                "the server reset the connection".to_owned()
            }
            _ => error.to_string(),
        }
    }
}
