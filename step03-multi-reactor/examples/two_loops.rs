//! Adds to step 2's `partial_writes.rs`: a thread that only accepts. It puts each socket in a
//! queue, and wakes the epoll loop through an eventfd.
//!
//! Run: `cargo run -p step03-multi-reactor --example two_loops [ADDRESS]`
//!
//! Try: connect while it runs under `strace -f`, and find the eight-byte write and its read.
//!
//! Still wrong: one thread still serves every client. This step's crate runs a loop on each core.

use std::collections::HashMap;
use std::io::{self, ErrorKind::WouldBlock, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::{Arc, mpsc};
use std::thread;

use nix::errno::Errno;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use nix::sys::eventfd::EventFd;

struct Client {
    socket: TcpStream,
    /// What the kernel had no room for. We read no more until it has gone, so it stays small.
    unsent: Vec<u8>,
}

fn main() -> io::Result<()> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:8888".into());
    let listener = TcpListener::bind(address)?;
    let (sender, queue) = mpsc::channel();
    // epoll cannot watch a queue, but it can watch this counter, which is readable above zero.
    let bell = Arc::new(EventFd::new()?);
    let epoll = Epoll::new(EpollCreateFlags::empty())?;
    epoll.add(&bell, watch(&bell, EpollFlags::EPOLLIN))?;
    println!("listening on {}", listener.local_addr()?);
    let ringer = Arc::clone(&bell);
    let acceptor = thread::Builder::new().name("acceptor".into());
    acceptor.spawn(move || accept_loop(&listener, &sender, &ringer))?;

    let mut clients = HashMap::new();
    let mut events = [EpollEvent::empty(); 64];
    loop {
        let count = match epoll.wait(&mut events, EpollTimeout::NONE) {
            Err(Errno::EINTR) => continue, // Ctrl-Z and `fg` are enough to cause this.
            result => result?,
        };
        for event in &events[..count] {
            if event.data() == token(&bell) {
                // Reset the bell first, or we could erase the ring for a socket that came meanwhile.
                bell.read()?;
                for socket in queue.try_iter() {
                    match admit(socket, &epoll) {
                        Ok(client) => _ = clients.insert(token(&client.socket), client),
                        Err(error) => eprintln!("admit: {error}"),
                    }
                }
            } else if let Some(client) = clients.get_mut(&event.data())
                && !serve(client, &epoll)
            {
                // Closing a socket's only descriptor also takes it out of epoll.
                clients.remove(&event.data());
            }
        }
    }
}

fn accept_loop(listener: &TcpListener, queue: &mpsc::Sender<TcpStream>, bell: &EventFd) {
    loop {
        match listener.accept() {
            Ok((socket, _)) => {
                queue.send(socket).expect("the loop is running");
                bell.write(1).expect("the counter has room");
            }
            Err(error) => eprintln!("accept: {error}"),
        }
    }
}

/// A descriptor's number is unique for as long as it stays open.
fn token(file: &impl AsRawFd) -> u64 {
    file.as_raw_fd() as u64
}

fn watch(file: &impl AsRawFd, interest: EpollFlags) -> EpollEvent {
    EpollEvent::new(interest, token(file))
}

fn admit(socket: TcpStream, epoll: &Epoll) -> io::Result<Client> {
    socket.set_nonblocking(true)?;
    epoll.add(&socket, watch(&socket, EpollFlags::EPOLLIN))?;
    let unsent = Vec::new();
    Ok(Client { socket, unsent })
}

/// Returns whether to keep the client.
fn serve(client: &mut Client, epoll: &Epoll) -> bool {
    echo(client, epoll).unwrap_or_else(|error| {
        eprintln!("client: {error}");
        false
    })
}

fn echo(Client { socket, unsent }: &mut Client, epoll: &Epoll) -> io::Result<bool> {
    let was_reading = unsent.is_empty();
    if was_reading {
        let mut chunk = [0; 4096];
        match socket.read(&mut chunk) {
            Ok(0) => return Ok(false),
            Ok(count) => unsent.extend_from_slice(&chunk[..count]),
            Err(error) if error.kind() == WouldBlock => return Ok(true),
            Err(error) => return Err(error),
        }
    }
    match socket.write(unsent) {
        Ok(count) => _ = unsent.drain(..count),
        Err(error) if error.kind() == WouldBlock => {}
        Err(error) => return Err(error),
    }
    // An idle socket is always writable: watching for that all the time would spin the loop.
    match (was_reading, unsent.is_empty()) {
        (true, false) => epoll.modify(&*socket, &mut watch(socket, EpollFlags::EPOLLOUT))?,
        (false, true) => epoll.modify(&*socket, &mut watch(socket, EpollFlags::EPOLLIN))?,
        _ => {}
    }
    Ok(true)
}
