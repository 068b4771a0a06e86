//! The servers behind the proxy. They have no threads: a check takes each request, and answers it.

use std::io::ErrorKind;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::AsRawFd;
use std::time::Duration;

use five_servers_check::drive::{Client, KIB, Session, poll_for};
use five_servers_check::{Outcome, Stop, ensure, show};
use nix::sys::socket::{self, AddressFamily, Backlog, SockFlag, SockType, SockaddrIn, sockopt};

use super::head_for;

const MOST_HEADERS: usize = 100;

/// Some back ends on loopback. The proxy may use new connections to them or old ones, as it likes.
pub struct BackEnds {
    /// One that is not listening still holds its port, so nobody else can get the proxy's traffic.
    sockets: Vec<TcpListener>,
    /// Connections between requests, each with the index of its back end.
    idle: Vec<(usize, Client)>,
    connections: usize,
    patience: Duration,
}

/// A request whose head a back end has read.
pub struct Visit {
    /// The index of that back end.
    pub back_end: usize,
    /// Its connection from the proxy.
    pub link: Client,
    /// Such as `GET / HTTP/1.1`.
    pub line: String,
    headers: Vec<String>,
}

impl BackEnds {
    /// Back ends that take connections.
    pub fn listening(session: &Session, count: usize) -> Outcome<Self> {
        let mut back = Self::refusing(session, count)?;
        (0..count).try_for_each(|index| back.listen(index))?;
        Ok(back)
    }

    /// Back ends that refuse them, until they are told to [`listen`](Self::listen).
    pub fn refusing(session: &Session, count: usize) -> Outcome<Self> {
        let mut sockets = Vec::new();
        for _ in 0..count {
            let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
            let socket = socket::socket(AddressFamily::Inet, SockType::Stream, flags, None)?;
            // Fixed, so that one that stops reading soon holds the proxy up on any machine.
            socket::setsockopt(&socket, sockopt::RcvBuf, &(64 * KIB))?;
            socket::bind(socket.as_raw_fd(), &SockaddrIn::new(127, 0, 0, 1, 0))?;
            sockets.push(socket.into());
        }
        Ok(Self { sockets, idle: Vec::new(), connections: 0, patience: session.patience() })
    }

    /// Has one of them take connections.
    pub fn listen(&mut self, index: usize) -> Outcome {
        Ok(socket::listen(&self.sockets[index], Backlog::MAXCONN)?)
    }

    pub(super) fn addresses(&self) -> Outcome<Vec<SocketAddr>> {
        self.sockets.iter().map(|socket| Ok(socket.local_addr()?)).collect()
    }

    /// How many connections they have taken between them.
    pub fn connections(&self) -> usize {
        self.connections
    }

    /// Expects the next request to have this method and target.
    pub fn expect(&mut self, method_and_target: &str) -> Outcome<Visit> {
        let line = format!("{method_and_target} HTTP/1.1");
        let expected = format!("a back end to get {line:?}");
        let visit = self.wait_for(&expected)?;
        ensure(visit.line == line, expected, visit.shown())?;
        Ok(visit)
    }

    /// Waits for a request, at any of them.
    pub fn next_visit(&mut self) -> Outcome<Visit> {
        self.wait_for("a request to reach a back end")
    }

    fn wait_for(&mut self, expected: &str) -> Outcome<Visit> {
        let patience = self.patience;
        poll_for(patience, || self.look())?.ok_or_else(|| {
            Stop::failed(expected, format!("none came in {patience:?}. Did the proxy refuse it?"))
        })
    }

    /// A request, if one has begun to come.
    pub fn look(&mut self) -> Outcome<Option<Visit>> {
        self.accept()?;
        for place in (0..self.idle.len()).rev() {
            let link = &mut self.idle[place].1;
            let has_news = link.hears_within(Duration::ZERO)?;
            if has_news && link.has_ended()? {
                self.idle.remove(place);
            } else if has_news {
                let (back_end, link) = self.idle.remove(place);
                return Visit::read(back_end, link).map(Some);
            }
        }
        Ok(None)
    }

    fn accept(&mut self) -> Outcome {
        for (index, socket) in self.sockets.iter().enumerate() {
            loop {
                match socket.accept() {
                    Ok((stream, _)) => {
                        self.idle.push((index, Client::accepted(stream, self.patience)?))
                    }
                    // The second is what a socket says that is not listening.
                    Err(error)
                        if matches!(
                            error.kind(),
                            ErrorKind::WouldBlock | ErrorKind::InvalidInput
                        ) =>
                    {
                        break;
                    }
                    Err(error) => return Err(error.into()),
                }
                self.connections += 1;
            }
        }
        Ok(())
    }

    /// Sends a 200 with this body, and keeps the connection.
    pub fn answer(&mut self, mut visit: Visit, body: &str) -> Outcome {
        visit.link.send(head_for(body.len()) + body)?;
        self.keep(visit);
        Ok(())
    }

    /// Keeps the connection of a request that has been answered.
    pub fn keep(&mut self, visit: Visit) {
        self.idle.push((visit.back_end, visit.link));
    }

    /// Closes the connections that are between requests.
    pub fn close_idle(&mut self) {
        for (_, mut link) in self.idle.drain(..) {
            // A child that another check is starting may have a copy of the descriptor.
            link.half_close();
        }
    }
}

impl Visit {
    fn read(back_end: usize, mut link: Client) -> Outcome<Self> {
        let (line, mut headers) = (link.line("a request's first line, at a back end")?, Vec::new());
        loop {
            let header = link.line("the rest of a request's head, at a back end")?;
            if header.is_empty() {
                return Ok(Self { back_end, link, line, headers });
            }
            headers.push(header);
            ensure(
                headers.len() <= MOST_HEADERS,
                "a head that ends",
                "a back end got one that did not",
            )?;
        }
    }

    /// The values of the headers with this name.
    pub fn header(&self, name: &str) -> Vec<&str> {
        let pairs = self.headers.iter().filter_map(|header| header.split_once(':'));
        pairs
            .filter(|(it, _)| it.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.trim())
            .collect()
    }

    /// Expects exactly one header with this name and value, or none with the name.
    pub fn expect_header(&self, name: &str, value: Option<&str>) -> Outcome {
        let expected = match value {
            Some(value) => format!("the back end to get \"{name}: {value}\", once"),
            None => format!("the back end to get no {name}"),
        };
        ensure(self.header(name) == value.as_slice(), expected, self.shown())
    }

    /// Expects this body, in chunks or not.
    pub fn expect_body(&mut self, expected: &str) -> Outcome {
        if self.header("Transfer-Encoding").is_empty() {
            self.expect_header("Content-Length", Some(&expected.len().to_string()))?;
            return self.link.expect(expected);
        }
        self.expect_header("Content-Length", None)?;
        let body = self.link.chunked_body()?;
        let happened = format!("it got {}", show(&body));
        ensure(body == expected.as_bytes(), format!("the back end to get {expected:?}"), happened)
    }

    fn shown(&self) -> String {
        let lines = [&self.line].into_iter().chain(&self.headers);
        format!("it got {}", Vec::from_iter(lines.map(|it| show(it.as_bytes()))).join("\n"))
    }
}
