//! Adds to `one_client.rs`: a thread for each client, so a blocked `read` holds up nobody else.
//!
//! Run: `cargo run -p step01-blocking --example threads [ADDRESS]`
//!
//! Try: `nc 127.0.0.1 8888` in two terminals. Then `printf 'a\nb\n' | nc -N 127.0.0.1 8888`.
//!
//! Still wrong: it takes whatever one `read` returns for one message. TCP is a stream of bytes, so
//! two lines may get one reply, and one line two. `lines.rs` mends that.

use std::error::Error;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::thread;

use nix::sys::socket::{
    AddressFamily, Backlog, SockFlag, SockType, SockaddrStorage, accept, bind, getsockname, listen,
    setsockopt, socket, sockopt,
};
use nix::unistd::{read, write};

fn main() -> Result<(), Box<dyn Error>> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:8888".into());
    let listener = listen_on(address.parse()?)?;
    let bound: SockaddrStorage = getsockname(listener.as_raw_fd())?;
    println!("listening on {bound}");

    loop {
        match accept(&listener) {
            Ok(client) => {
                // Plain `thread::spawn` would panic, and end the server, when threads run out.
                if let Err(error) = thread::Builder::new().spawn(move || serve(client)) {
                    eprintln!("spawn: {error}");
                }
            }
            Err(error) => eprintln!("accept: {error}"),
        }
    }
}

fn listen_on(address: SocketAddr) -> nix::Result<OwnedFd> {
    let family = match address {
        SocketAddr::V4(_) => AddressFamily::Inet,
        SocketAddr::V6(_) => AddressFamily::Inet6,
    };
    let listener = socket(family, SockType::Stream, SockFlag::empty(), None)?;
    // Without this, a restart fails while the last run's connections linger in TIME_WAIT.
    setsockopt(&listener, sockopt::ReuseAddr, &true)?;
    bind(listener.as_raw_fd(), &SockaddrStorage::from(address))?;
    listen(&listener, Backlog::MAXCONN)?;
    Ok(listener)
}

/// Takes the socket by value: dropping it closes the connection.
fn serve(client: OwnedFd) {
    if let Err(error) = echo(&client) {
        eprintln!("client: {error}");
    }
}

fn echo(client: &OwnedFd) -> nix::Result<()> {
    let mut chunk = [0; 4096];
    loop {
        let count = read(client, &mut chunk)?;
        if count == 0 {
            return Ok(());
        }
        reply(client, &chunk[..count])?;
    }
}

fn reply(client: &OwnedFd, message: &[u8]) -> nix::Result<()> {
    let reply = [b"Echo: ", message].concat();
    let mut sent = 0;
    // Even a blocking write may take fewer bytes than it is offered.
    while sent < reply.len() {
        // Writing to a client that has gone raises SIGPIPE. Rust ignores that, so we get an error.
        sent += write(client, &reply[sent..])?;
    }
    Ok(())
}
