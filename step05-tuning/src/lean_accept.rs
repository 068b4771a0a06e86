//! `--lean-accept`: make no `accept` that finds nothing, and no call to ask who has come.
//!
//! A read that fails is cheap. An `accept` that fails is not: the kernel makes a socket, an inode
//! and a file before it looks at the queue, and then has to destroy them. `poll` only looks.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::fd::AsFd;

use five_servers_common::memory;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::net::{SocketFlags, acceptfrom_with, getsockname};
use step01_blocking::{Client, Listener};
use step02_single_reactor::LARGEST_ACCEPT_BATCH;

/// Like step 2's `accept_batch`, for a listener that has just been reported as readable.
pub(crate) fn accept_batch(listener: &Listener, clients: &mut Vec<Client>) -> io::Result<()> {
    loop {
        match accept(listener) {
            Ok(client) => clients.push(client),
            // Step 2 knows which errors concern only one client, and meets any other again.
            Err(_) => return step02_single_reactor::accept_batch(listener, clients),
        }
        if clients.len() == LARGEST_ACCEPT_BATCH || !has_another(listener) {
            return Ok(());
        }
    }
}

fn accept(listener: &Listener) -> io::Result<Client> {
    memory::ensure_headroom(0)?;
    let (socket, peer) = acceptfrom_with(listener, SocketFlags::NONBLOCK | SocketFlags::CLOEXEC)?;
    let peer = SocketAddr::try_from(peer.ok_or(ErrorKind::NotConnected)?)?;
    // A listener on 0.0.0.0 or `::` has many addresses, so we ask which one the client used.
    let local = if listener.address().ip().is_unspecified() {
        getsockname(&socket)?.try_into()?
    } else {
        listener.address()
    };
    Ok(Client::between(socket.into(), peer, local))
}

fn has_another(listener: &Listener) -> bool {
    poll(&mut [PollFd::new(listener.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1)
}
