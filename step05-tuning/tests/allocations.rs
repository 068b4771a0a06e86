//! Once it is warm, the server answers keep-alive requests without allocating.
#![allow(unsafe_code)]

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;

use five_servers_examples::DEADLINE;

const CLIENTS: usize = 8;
const ROUNDS: usize = 250;

thread_local! {
    /// Where this thread's allocations are counted. Only a server's thread has such a place.
    static COUNT: Cell<Option<&'static AtomicUsize>> = const { Cell::new(None) };
}

struct Counting;

// SAFETY: all the work is left to the system's allocator. The provided `realloc` and
// `alloc_zeroed` go through `alloc`, so they are counted too.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNT.get().map(|count| count.fetch_add(1, Relaxed));
        // SAFETY: our caller makes the same promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: it came from `System`, through `alloc`.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Starts a server that serves on one thread, until this process ends.
fn start(flags: &str, count: &'static AtomicUsize) -> SocketAddr {
    let line = format!("--workers 0 --idle-timeout 3600 {flags}");
    let (announce, announced) = mpsc::channel();
    thread::spawn(move || {
        COUNT.set(Some(count));
        let server = support::start_server(&line)?;
        announce.send(server.address()).unwrap();
        server.run()
    });
    announced.recv().expect("the server starts")
}

/// How often the server allocates for `ROUNDS` requests on each connection.
fn allocations(flags: &str, requests_at_once: usize) -> usize {
    let count = Box::leak(Box::new(AtomicUsize::new(0)));
    let address = start(flags, count);
    let clients = [(); CLIENTS].map(|()| TcpStream::connect(address).unwrap());
    let requests = "GET /plaintext HTTP/1.1\r\nHost: test\r\n\r\n".repeat(requests_at_once);
    let exchange = |mut client: &TcpStream| {
        client.set_read_timeout(Some(DEADLINE)).unwrap();
        client.write_all(requests.as_bytes()).unwrap();
        let (mut replies, mut room) = (0, [0; 4096]);
        while replies < requests_at_once {
            let length = client.read(&mut room).unwrap();
            assert!(length > 0, "the server closed the connection");
            replies += room[..length].iter().filter(|&&byte| byte == b'!').count();
        }
    };
    // One request at a time, so that how full the pools get does not depend on timing.
    let run = || (0..ROUNDS).for_each(|_| clients.iter().for_each(exchange));
    run();
    let warm = count.load(Relaxed);
    run();
    count.load(Relaxed) - warm
}

#[test]
fn a_keep_alive_request_allocates_nothing() {
    thread::scope(|scope| {
        for flags in ["", "--io edge", "--io level", "--runtime stackless --io edge"] {
            scope.spawn(move || assert_eq!(allocations(flags, 1), 0, "with {flags:?}"));
            scope.spawn(move || assert_eq!(allocations(flags, 16), 0, "pipelined, with {flags:?}"));
        }
    });
}

#[test]
fn without_the_buffer_pool_every_request_allocates() {
    assert!(allocations("--buffer-pool off", 1) >= CLIENTS * ROUNDS);
}
