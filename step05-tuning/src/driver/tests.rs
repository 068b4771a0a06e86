//! What every driver promises, in the cases that the built-in services never bring about.

use std::io::{Read, Write as _};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::time::Duration;

use five_servers_examples::{DEADLINE, has_io_uring};

use super::*;

/// Gives `test` each driver, with an outbound socket in it and the other end of that socket.
fn with_each_driver(test: impl Fn(&mut dyn Driver, Token, TcpStream)) {
    for io in [Io::Level, Io::Edge, Io::Uring] {
        if io == Io::Uring && !has_io_uring() {
            continue;
        }
        eprintln!("on {io:?}");
        let buffers = Rc::new(BufferPool::new(4096, true));
        let mut driver = open(&Tuning { io, ..Tuning::default() }, &buffers).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let ours = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        ours.set_nonblocking(true).unwrap();
        let token = driver.get_mut().attach(OwnedFd::from(ours).into()).unwrap();
        test(driver.get_mut(), token, listener.accept().unwrap().0);
    }
}

fn has_event_within(driver: &mut dyn Driver, patience: Duration) -> bool {
    let deadline = Instant::now() + patience;
    while Instant::now() < deadline {
        driver.wait(Some(deadline)).unwrap();
        if std::iter::from_fn(|| driver.next_event()).count() > 0 {
            return true;
        }
    }
    false
}

/// Reads and writes, in this order, until both stay blocked. Returns how much was written.
fn block_both(driver: &mut dyn Driver, token: Token, order: [fn(&mut Ends) -> bool; 2]) -> usize {
    let mut ends = Ends { driver, token, written: 0 };
    loop {
        for is_blocked in order {
            while !is_blocked(&mut ends) {}
        }
        if !has_event_within(ends.driver, Duration::from_millis(100)) {
            return ends.written;
        }
    }
}

struct Ends<'a> {
    driver: &'a mut dyn Driver,
    token: Token,
    written: usize,
}

fn read(ends: &mut Ends) -> bool {
    would_block(&ends.driver.receive(ends.token, &mut Buffer::new()))
}

fn write(ends: &mut Ends) -> bool {
    let mut output = Buffer::new();
    output.append(&[0; 65536]);
    let sent = ends.driver.send(ends.token, &mut output);
    ends.written += 65536 - output.len();
    would_block(&sent)
}

#[test]
fn a_blocked_write_does_not_hide_input() {
    with_each_driver(|driver, token, mut peer| {
        block_both(driver, token, [read, write]);
        peer.write_all(b"hello").unwrap();
        let mut input = Buffer::new();
        while input.is_empty() {
            assert!(has_event_within(driver, DEADLINE), "the input brought no event");
            let _ = driver.receive(token, &mut input);
        }
        assert_eq!(&input[..], b"hello");
    });
}

#[test]
fn a_blocked_read_does_not_hide_room_to_write() {
    with_each_driver(|driver, token, mut peer| {
        let written = block_both(driver, token, [write, read]);
        peer.read_exact(&mut vec![0; written]).unwrap();
        assert!(has_event_within(driver, DEADLINE), "the room brought no event");
    });
}
