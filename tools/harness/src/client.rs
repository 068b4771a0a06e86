//! What a test does with a connection.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};

use nix::libc::linger;
use nix::sys::socket::{setsockopt, sockopt};

use crate::{Server, procfs, wait_until};

/// Sends all of `text`.
#[track_caller]
pub fn send(mut client: &TcpStream, text: &str) {
    client.write_all(text.as_bytes()).expect("send");
}

/// Asserts that `text` arrives next.
#[track_caller]
pub fn expect(client: &TcpStream, text: &str) {
    let mut received = Vec::new();
    let result = client.take(text.len() as u64).read_to_end(&mut received);
    assert_eq!(String::from_utf8_lossy(&received), text, "{result:?}");
}

/// Sends `request`, and asserts that `reply` arrives next.
#[track_caller]
pub fn exchange(client: &TcpStream, request: &str, reply: &str) {
    send(client, request);
    expect(client, reply);
}

/// Half-closes, and returns all that arrives before the server closes too.
#[track_caller]
pub fn finish(mut client: &TcpStream) -> String {
    client.shutdown(Shutdown::Write).expect("half-close");
    let mut rest = String::new();
    client.read_to_string(&mut rest).expect("end of file");
    rest
}

/// Closes, and waits until the kernel of a [stopped](Server::while_stopped) server knows of it. A
/// drop closes nothing while a child that another test is starting has a copy of the descriptor.
#[track_caller]
pub fn hang_up(client: TcpStream) {
    let [theirs, ours] =
        [client.peer_addr(), client.local_addr()].map(|it| it.expect("an address"));
    client.shutdown(Shutdown::Write).expect("half-close");
    wait_until("the end of file arrives", || procfs::is_in_close_wait(theirs.port(), ours.port()));
}

/// Closes with a reset, so that the server's next call on the connection fails.
#[track_caller]
pub fn reset(client: TcpStream) {
    let at_once = linger { l_onoff: 1, l_linger: 0 };
    setsockopt(&client, sockopt::Linger, &at_once).expect("SO_LINGER");
}

/// Sends to an echo server without reading, until the server stops taking more. Asserts that it
/// then sleeps, still serves others, and returns every byte after a half-close.
#[track_caller]
pub fn assert_echoes_to_a_slow_reader(server: &Server) {
    /// Well above what the kernel's buffers hold, so only a server that hoards gets this far.
    const TOO_MUCH: usize = 256 << 20;
    /// A prime, so that a lost or repeated chunk shifts the pattern.
    const PERIOD: usize = 251;
    let pattern: Vec<u8> = (0..PERIOD as u8).cycle().take(PERIOD * 256).collect();

    let mut client = server.connect();
    client.set_nonblocking(true).expect("O_NONBLOCK");
    let mut sent = 0;
    let mut server_has_slept = false;
    loop {
        match client.write(&pattern[sent % PERIOD..]) {
            Ok(count) => {
                sent += count;
                assert!(sent < TOO_MUCH, "the server never pushes back");
                server_has_slept = false;
            }
            Err(error) if error.kind() != ErrorKind::WouldBlock => panic!("send: {error}"),
            Err(_) if server_has_slept => break,
            Err(_) => {
                server.wait_until_asleep();
                server_has_slept = true;
            }
        }
    }
    exchange(&server.connect(), "still there?", "still there?");

    client.set_nonblocking(false).expect("O_NONBLOCK");
    client.shutdown(Shutdown::Write).expect("half-close");
    let mut received = Vec::new();
    let mut reply = client.take(sent as u64 + 1);
    reply.read_to_end(&mut received).expect("end of file");
    assert_eq!(received.len(), sent);
    let mut chunks = received.chunks(pattern.len());
    assert!(chunks.all(|chunk| pattern.starts_with(chunk)), "bytes differ");
}
