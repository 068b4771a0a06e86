//! Passes bytes between the checks and a production program, and gets one thing wrong.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::faults::Fault;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Requests,
    Replies,
}

pub(crate) fn run(listener: &TcpListener, server: SocketAddr, fault: Fault) -> io::Result<()> {
    if fault == Fault::Spins {
        thread::spawn(|| {
            loop {
                thread::yield_now();
            }
        });
    }
    for client in listener.incoming() {
        let (client, server) = (client?, TcpStream::connect(server)?);
        let connection = thread::spawn(move || {
            thread::scope(|scope| {
                scope.spawn(|| carry(&client, &server, Way::Requests, fault));
                carry(&server, &client, Way::Replies, fault);
            });
        });
        if fault == Fault::OneClientAtATime {
            connection.join().expect("it does not panic");
        }
    }
    Ok(())
}

fn carry(from: &TcpStream, mut to: &TcpStream, way: Way, fault: Fault) {
    let _ = to.set_nodelay(true);
    let (queue, queued) = mpsc::sync_channel(if fault == Fault::Hoards { 100_000 } else { 0 });
    thread::scope(|scope| {
        scope.spawn(move || read_pieces(from, way, fault, &queue));
        let sent = queued.iter().try_for_each(|piece| to.write_all(&piece));
        if fault == Fault::OutlivesItsClient {
            return queued.iter().for_each(drop);
        }
        drop(queued);
        let _ = to.shutdown(Shutdown::Write);
        if sent.is_err() {
            let _ = from.shutdown(Shutdown::Both);
        }
    });
}

fn read_pieces(mut from: &TcpStream, way: Way, fault: Fault, queue: &mpsc::SyncSender<Vec<u8>>) {
    let mut buffer = vec![0; 32 * 1024];
    if let (Fault::OneDeadline, Way::Replies) = (fault, way) {
        let from = from.try_clone().expect("a descriptor");
        thread::spawn(move || {
            thread::sleep(Duration::from_secs(1));
            from.shutdown(Shutdown::Both)
        });
    }
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        if queue.send(spoil(&buffer[..count], way, fault)).is_err() {
            return;
        }
    }
    match (fault, way) {
        (Fault::AsksAtTheEnd(last), Way::Requests) | (Fault::SaysAtTheEnd(last), Way::Replies) => {
            let _ = queue.send(last.into());
        }
        _ => {}
    }
}

fn spoil(piece: &[u8], way: Way, fault: Fault) -> Vec<u8> {
    static HAS_SAID: AtomicBool = AtomicBool::new(false);
    match (fault, way) {
        (Fault::SaysOnlyOnce(start), Way::Replies)
            if piece.starts_with(start.as_bytes()) && HAS_SAID.swap(true, Relaxed) =>
        {
            Vec::new()
        }
        (Fault::Asks(right, wrong), Way::Requests) | (Fault::Says(right, wrong), Way::Replies) => {
            replace(piece, right.as_bytes(), wrong.as_bytes())
        }
        (Fault::Runs(right, wrong), Way::Requests) => replace(piece, &resp(right), &resp(wrong)),
        (Fault::DropsFragments, Way::Requests) if !piece.ends_with(b"\n") => Vec::new(),
        (Fault::KeepsOnlyUpTo(end), Way::Requests) => {
            let place = piece.windows(end.len()).position(|it| it == end.as_bytes());
            piece[..place.map_or(piece.len(), |place| place + end.len())].to_vec()
        }
        _ => piece.to_vec(),
    }
}

fn replace(mut rest: &[u8], right: &[u8], wrong: &[u8]) -> Vec<u8> {
    let mut changed = Vec::new();
    while let Some(place) = rest.windows(right.len()).position(|it| it == right) {
        changed.extend([&rest[..place], wrong].concat());
        rest = &rest[place + right.len()..];
    }
    [&changed, rest].concat()
}

fn resp(command: &str) -> Vec<u8> {
    five_servers_project::transactions::encode(command).into_bytes()
}
