//! Adds to `threads.rs`: framing. A message ends at a newline, however the reads cut it up.
//!
//! Run: `cargo run -p step01-blocking --example lines [ADDRESS]`
//!
//! Try: `(printf 'a\nb\nhal'; sleep 1; printf 'f\n') | nc -N 127.0.0.1 8888`.
//!
//! Still wrong: even a silent client costs a thread, for as long as it likes. This step's crate
//! adds timeouts and a limit; step 2's `busy_polling.rs` does without the threads.

use std::error::Error;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::thread;

use nix::errno::Errno;
use nix::sys::socket::{
    AddressFamily, Backlog, SockFlag, SockType, SockaddrStorage, accept, bind, getsockname, listen,
    setsockopt, socket, sockopt,
};
use nix::unistd::{read, write};

/// Without a limit, one line that never ends would take all our memory.
const MAX_UNFINISHED: usize = 64 * 1024;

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
    let mut line = Vec::new();
    loop {
        let count = read(client, &mut chunk)?;
        if count == 0 {
            break;
        }
        for piece in chunk[..count].split_inclusive(|&byte| byte == b'\n') {
            line.extend_from_slice(piece);
            if line.ends_with(b"\n") {
                reply(client, &line)?;
                line.clear();
            } else if line.len() > MAX_UNFINISHED {
                return Err(Errno::EMSGSIZE);
            }
        }
    }
    // The end of input also ends a line.
    if !line.is_empty() {
        line.push(b'\n');
        reply(client, &line)?;
    }
    Ok(())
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
