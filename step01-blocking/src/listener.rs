//! The listening socket: `socket`, `bind`, `listen` and `accept`.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use five_servers_common::options::ServerOptions;
use five_servers_common::{memory, warn_rarely};
use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::{
    self, AddressFamily, Backlog, SockFlag, SockType, SockaddrStorage, sockopt,
};

use crate::Socket;

/// How long to stop accepting after a failure. The usual one is running out of descriptors, and
/// trying again at once would only fail again.
pub const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Logs a failure to take a client, and says for how long to stop accepting.
pub fn back_off(error: &io::Error) -> Duration {
    warn_rarely!("cannot take another client: {error}");
    ACCEPT_PAUSE
}

/// A socket on which clients arrive.
#[derive(Debug)]
pub struct Listener {
    socket: OwnedFd,
    address: SocketAddr,
    flags: SockFlag,
}

/// A connection that has just been accepted, or made.
#[derive(Debug)]
#[non_exhaustive]
pub struct Client {
    /// Our end of it.
    pub socket: Socket,
    /// The client's address.
    pub peer: SocketAddr,
    /// The address that the client connected to.
    pub local: SocketAddr,
}

impl Client {
    /// A socket that has been connected in some other way.
    pub fn new(socket: Socket) -> io::Result<Self> {
        let (peer, local) = socket.addresses()?;
        Ok(Self::between(socket, peer, local))
    }

    /// The same, when its addresses are known.
    pub fn between(socket: Socket, peer: SocketAddr, local: SocketAddr) -> Self {
        Self { socket, peer, local }
    }
}

impl Listener {
    /// Starts listening. `flags` apply to the listener and to every socket that it accepts.
    ///
    /// Also raises the process's descriptor limit as far as it may go, since each client takes one,
    /// and sets its [budget for buffers](memory).
    pub fn bind(options: &ServerOptions, flags: SockFlag) -> io::Result<Self> {
        Self::bind_with(options, flags, |_| Ok(()))
    }

    /// Like [`bind`](Self::bind), with a chance to set socket options of your own first.
    pub fn bind_with(
        options: &ServerOptions,
        flags: SockFlag,
        configure: fn(&OwnedFd) -> nix::Result<()>,
    ) -> io::Result<Self> {
        raise_descriptor_limit();
        memory::set_budget(options.max_buffered);
        memory::ensure_headroom(0)?;
        let address = resolve(&options.listen)?;
        let listener = Self::listen(address, options.backlog, flags, configure);
        listener.map_err(|errno| explain(errno, address))
    }

    fn listen(
        address: SocketAddr,
        backlog: u32,
        flags: SockFlag,
        configure: fn(&OwnedFd) -> nix::Result<()>,
    ) -> nix::Result<Self> {
        let family = if address.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 };
        let flags = flags | SockFlag::SOCK_CLOEXEC;
        let socket = socket::socket(family, SockType::Stream, flags, None)?;
        // Lets a restarted server bind while its old connections sit in TIME_WAIT.
        socket::setsockopt(&socket, sockopt::ReuseAddr, &true)?;
        // We gather replies ourselves, so the kernel must not hold them back to do the same.
        // Accepted sockets inherit this.
        socket::setsockopt(&socket, sockopt::TcpNoDelay, &true)?;
        configure(&socket)?;
        socket::bind(socket.as_raw_fd(), &SockaddrStorage::from(address))?;
        socket::listen(&socket, backlog_of(backlog))?;
        let address = ip_address(socket::getsockname(socket.as_raw_fd())?)?;
        Ok(Self { socket, address, flags })
    }

    /// The address listened on, with the real port if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Takes the next client from the listen queue.
    ///
    /// Never stop serving because this failed: [`back_off`], and try again.
    pub fn accept(&self) -> io::Result<Client> {
        memory::ensure_headroom(0)?;
        loop {
            match self.accept_once() {
                Err(errno) if concerns_one_client(errno) => log::debug!("lost a client: {errno}"),
                result => return Ok(result?),
            }
        }
    }

    fn accept_once(&self) -> nix::Result<Client> {
        let socket = socket::accept4(&self.socket, self.flags)?;
        let peer = ip_address(socket::getpeername(socket.as_raw_fd())?)?;
        // A listener on 0.0.0.0 or `::` has many addresses, so we ask which one the client used.
        let local = if self.address.ip().is_unspecified() {
            ip_address(socket::getsockname(socket.as_raw_fd())?)?
        } else {
            self.address
        };
        Ok(Client { socket: socket.into(), peer, local })
    }

    /// Fails unless there is memory to spare, and this many descriptors. A server asks this last of
    /// all when it starts, so that it does not announce itself and then prove unable to serve
    /// anyone.
    pub fn ensure_room_to_serve(&self, descriptors: usize) -> io::Result<()> {
        memory::ensure_headroom(0)?;
        let spare: io::Result<Vec<_>> = (0..descriptors).map(|_| self.socket.try_clone()).collect();
        spare.map(drop).map_err(|error| {
            let message =
                format!("cannot take a client: {error}; raise the limit with `ulimit -n`");
            io::Error::new(error.kind(), message)
        })
    }

    /// Refuses clients from now on, and makes an `accept` that is blocked return an error.
    pub fn shut_down(&self) -> io::Result<()> {
        Ok(socket::shutdown(self.socket.as_raw_fd(), socket::Shutdown::Read)?)
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// A connection can fail while it waits in the queue, and `accept` or `getpeername` then says so.
/// accept(2) also lists EOPNOTSUPP, but a listener can fail with that for ever, and we would spin.
fn concerns_one_client(errno: Errno) -> bool {
    use Errno::{ECONNABORTED, EHOSTDOWN, EHOSTUNREACH, EINTR, ENETDOWN, ENETUNREACH};
    use Errno::{ENONET, ENOPROTOOPT, ENOTCONN, EPROTO};
    matches!(errno, ECONNABORTED | ENOTCONN | EINTR | EPROTO | ENOPROTOOPT)
        || matches!(errno, ENETDOWN | ENETUNREACH | EHOSTDOWN | EHOSTUNREACH | ENONET)
}

/// A name with both kinds of address gets its IPv4 one, which more clients can reach.
fn resolve(name: &str) -> io::Result<SocketAddr> {
    let failure = |cause: &dyn std::fmt::Display| {
        io::Error::other(format!("cannot resolve {name:?}: {cause}; try --listen 127.0.0.1:8888"))
    };
    let addresses = name.to_socket_addrs().map_err(|error| failure(&error))?;
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| failure(&"it has no address"))
}

pub(crate) fn ip_address(address: SockaddrStorage) -> nix::Result<SocketAddr> {
    if let Some(&v4) = address.as_sockaddr_in() {
        Ok(v4.into())
    } else if let Some(&v6) = address.as_sockaddr_in6() {
        Ok(v6.into())
    } else {
        Err(Errno::EAFNOSUPPORT)
    }
}

/// nix takes no number above `SOMAXCONN`, so a larger one asks for the most the kernel allows.
fn backlog_of(length: u32) -> Backlog {
    Backlog::new(length.try_into().unwrap_or(i32::MAX)).unwrap_or(Backlog::MAXALLOWABLE)
}

fn raise_descriptor_limit() {
    let limit = Resource::RLIMIT_NOFILE;
    if let Err(errno) = getrlimit(limit).and_then(|(_, hard)| setrlimit(limit, hard, hard)) {
        log::warn!("cannot raise the descriptor limit: {errno}");
    }
}

fn explain(errno: Errno, address: SocketAddr) -> io::Error {
    let remedy = match errno {
        Errno::EADDRINUSE => "stop the program that has the port, or give --listen another",
        Errno::EACCES => "ports below 1024 need privileges, so give --listen a higher one",
        Errno::EMFILE => "raise the limit with `ulimit -n`",
        _ => "give --listen an address of this machine, such as 127.0.0.1:8888",
    };
    let message = format!("cannot listen on {address}: {}; {remedy}", errno.desc());
    io::Error::new(io::Error::from(errno).kind(), message)
}
