//! The standard library's sockets, made to suspend a coroutine where they would block a thread.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{self, Shutdown, SocketAddr, ToSocketAddrs};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{self, AddressFamily, Backlog, SockFlag, SockType, SockaddrStorage};
use step01_blocking::Client;
use step02_single_reactor::deadline_after;

use crate::first_of::Waitable;
use crate::scheduler::{Core, Waker};
use crate::{Direction, retry_until_ready, spawn_blocking};

/// A socket on which clients arrive.
#[derive(Debug)]
pub struct TcpListener(net::TcpListener);

impl TcpListener {
    /// Listens on `address`. A host name is resolved on this thread, so bind before serving.
    pub fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        let listener = net::TcpListener::bind(address)?;
        // The standard library's queue is short. Listening again changes its length.
        socket::listen(&listener, Backlog::MAXCONN)?;
        listener.set_nonblocking(true)?;
        Ok(Self(listener))
    }

    /// Waits for a client. After an error such as `EMFILE`, [`sleep`](crate::sleep) a little before
    /// trying again.
    #[track_caller]
    pub fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        let (stream, peer) = retry_until_ready(self, Direction::Read, None, || self.0.accept())?;
        stream.set_nonblocking(true)?;
        Ok((TcpStream::new(stream), peer))
    }

    /// The address listened on.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

/// A TCP connection.
///
/// `&TcpStream` reads and writes too, so with an `Rc` one coroutine can read while another writes.
/// A read returns `Ok(0)` at end of file, and fails with `TimedOut` when its timeout has passed.
#[derive(Debug)]
pub struct TcpStream {
    stream: net::TcpStream,
    read_timeout: Cell<Option<Duration>>,
    write_timeout: Cell<Option<Duration>>,
}

impl TcpStream {
    fn new(stream: net::TcpStream) -> Self {
        Self { stream, read_timeout: Cell::new(None), write_timeout: Cell::new(None) }
    }

    /// Connects to a `SocketAddr` or to `"host:port"`, trying each address of the host in turn.
    #[track_caller]
    pub fn connect(address: impl Display) -> io::Result<Self> {
        let mut result = Err(io::Error::new(ErrorKind::NotFound, "the host has no address"));
        for address in resolve(address.to_string())? {
            result = Self::connect_by(address, None);
            if result.is_ok() {
                break;
            }
        }
        result
    }

    /// Connects, or fails with `TimedOut`.
    #[track_caller]
    pub fn connect_timeout(address: SocketAddr, timeout: Duration) -> io::Result<Self> {
        Self::connect_by(address, Some(deadline_after(timeout)))
    }

    #[track_caller]
    fn connect_by(address: SocketAddr, deadline: Option<Instant>) -> io::Result<Self> {
        let socket = new_socket(address)?;
        retry_until_ready(&socket, Direction::Write, deadline, || try_connect(&socket, address))?;
        Ok(Self::new(socket.into()))
    }

    /// Sets how long one read may wait. `None` is for ever.
    pub fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        set_timeout(&self.read_timeout, timeout)
    }

    /// Sets how long one write may wait. `None` is for ever.
    pub fn set_write_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        set_timeout(&self.write_timeout, timeout)
    }

    /// Sets whether small writes leave at once (`TCP_NODELAY`).
    pub fn set_nodelay(&self, nodelay: bool) -> io::Result<()> {
        self.stream.set_nodelay(nodelay)
    }

    /// Ends one or both directions. Ending both also wakes the coroutines that wait on either.
    pub fn shutdown(&self, direction: Shutdown) -> io::Result<()> {
        self.stream.shutdown(direction)
    }

    /// The address of the other end.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.stream.peer_addr()
    }

    /// The address of this end.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.stream.local_addr()
    }
}

/// Zero is refused, as the standard library refuses it: some mean "never" by it, and some "now".
fn set_timeout(setting: &Cell<Option<Duration>>, timeout: Option<Duration>) -> io::Result<()> {
    if timeout == Some(Duration::ZERO) {
        return Err(io::Error::new(ErrorKind::InvalidInput, "a timeout cannot be zero"));
    }
    setting.set(timeout);
    Ok(())
}

pub(crate) fn new_socket(address: SocketAddr) -> io::Result<OwnedFd> {
    let family = if address.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 };
    let flags = SockFlag::SOCK_NONBLOCK | SockFlag::SOCK_CLOEXEC;
    Ok(socket::socket(family, SockType::Stream, flags, None)?)
}

/// The first call starts the handshake, and later ones report how it is going.
pub(crate) fn try_connect(socket: impl AsFd, address: SocketAddr) -> io::Result<()> {
    match socket::connect(socket.as_fd().as_raw_fd(), &SockaddrStorage::from(address)) {
        Ok(()) | Err(Errno::EISCONN) => Ok(()),
        Err(Errno::EINPROGRESS | Errno::EALREADY) => Err(ErrorKind::WouldBlock.into()),
        // EAGAIN here means that the local ports have run out. Waiting would not help.
        Err(Errno::EAGAIN) => Err(ErrorKind::AddrNotAvailable.into()),
        Err(errno) => Err(errno.into()),
    }
}

#[track_caller]
pub(crate) fn resolve(address: String) -> io::Result<Vec<SocketAddr>> {
    match address.parse() {
        Ok(numeric) => Ok(vec![numeric]),
        Err(_) => spawn_blocking(move || address.to_socket_addrs().map(Vec::from_iter))?,
    }
}

/// For an [`Engine`](crate::Engine) of your own.
impl TryFrom<Client> for TcpStream {
    type Error = io::Error;

    fn try_from(client: Client) -> io::Result<Self> {
        let stream = net::TcpStream::from(OwnedFd::from(client.socket));
        stream.set_nonblocking(true)?;
        Ok(Self::new(stream))
    }
}

impl Read for &TcpStream {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        let deadline = self.read_timeout.get().map(deadline_after);
        retry_until_ready(*self, Direction::Read, deadline, || (&self.stream).read(room))
    }
}

impl Write for &TcpStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let deadline = self.write_timeout.get().map(deadline_after);
        retry_until_ready(*self, Direction::Write, deadline, || (&self.stream).write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for TcpStream {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        (&*self).read(room)
    }
}

impl Write for TcpStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsFd for TcpListener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl AsFd for TcpStream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}

/// For [`first_of`](crate::first_of()): a non-blocking descriptor that can be read, such as a
/// [`TcpStream`], or a [`TcpListener`] that has a client.
pub struct Readable<T>(pub T);

impl<T: AsFd> Waitable for Readable<T> {
    fn is_ready(&self) -> bool {
        poll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1)
    }

    fn watch(&self, waker: Waker) -> io::Result<()> {
        Core::current().0.readiness.watch(self.0.as_fd(), Direction::Read, waker)
    }

    fn unwatch(&self, waker: Waker) {
        Core::current().0.readiness.unwatch(self.0.as_fd(), waker);
    }
}
