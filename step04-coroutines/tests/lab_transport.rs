//! What the contract's checks do not pin down about `Suspending::retry`.
//!
//! The linker prefers our `send` to the C library's, so we can make a call fail.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::mpsc::{self, Sender};
use std::thread;

use five_servers_common::options::{ServerOptions, defaults};
use five_servers_common::{Buffer, Next, Service, ServiceFactory};
use five_servers_examples::DEADLINE;
use libc::{c_int, c_void};
use nix::errno::Errno;
use step04_coroutines::{AnyServer, BUDGET, JoinHandle, Server, spawn, spend_budget, yield_now};

thread_local! {
    static NEXT_SEND_FAILS: Cell<bool> = const { Cell::new(false) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn send(fd: c_int, bytes: *const c_void, length: usize, flags: c_int) -> isize {
    if NEXT_SEND_FAILS.take() {
        Errno::ENOBUFS.set();
        return -1;
    }
    // SAFETY: `send` is `sendto` with no address, and the rest are the caller's arguments.
    unsafe { libc::sendto(fd, bytes, length, flags, std::ptr::null(), 0) }
}

fn with_a_client(services: ServiceFactory, test: impl FnOnce(TcpStream)) {
    let (announce, announced) = mpsc::channel();
    let server = thread::spawn(move || {
        let options = ServerOptions::new("127.0.0.1:0");
        let server = Server::start(&options, &defaults(), &defaults(), services).unwrap();
        announce.send((server.address(), server.stop_handle())).unwrap();
        server.run().unwrap();
    });
    let (address, stop) = announced.recv().expect("the server should start");
    let client = TcpStream::connect(address).unwrap();
    client.set_read_timeout(Some(DEADLINE)).unwrap();
    test(client);
    stop.stop();
    server.join().unwrap();
}

/// Spends as much as the client's byte says, echoes it, and reports whether the write gave way.
struct Spender {
    other: Option<JoinHandle<()>>,
    report: Sender<bool>,
}

impl Service for Spender {
    fn advance(&mut self, input: &mut Buffer, output: &mut Buffer) -> Next {
        if let Some(&amount) = input.first() {
            yield_now().unwrap();
            (0..amount).try_for_each(|_| spend_budget()).unwrap();
            self.other = Some(spawn(|| ()).unwrap());
            output.append(input);
            input.clear();
        }
        Next::Read
    }

    fn output_drained(&mut self) {
        if let Some(other) = self.other.take() {
            self.report.send(other.is_finished()).unwrap();
        }
    }
}

#[test]
fn a_write_that_does_not_block_gives_way_only_when_the_budget_is_spent() {
    let (report, reports) = mpsc::channel();
    let services = ServiceFactory::new(move || Spender { other: None, report: report.clone() });
    with_a_client(services, |mut client| {
        for (left, should) in [(1, "not yield"), (0, "yield first")] {
            client.write_all(&[BUDGET as u8 - left]).unwrap();
            client.read_exact(&mut [0]).expect("a byte was sent, and should be echoed");
            assert_eq!(
                reports.recv_timeout(DEADLINE),
                Ok(left == 0),
                "with {left} left in the budget, a write that does not block should {should}"
            );
        }
    });
}

#[test]
fn a_write_that_fails_is_not_repeated() {
    struct Unlucky;
    impl Service for Unlucky {
        fn advance(&mut self, _: &mut Buffer, output: &mut Buffer) -> Next {
            NEXT_SEND_FAILS.set(true);
            output.append(b"!");
            Next::Read
        }
    }
    with_a_client(ServiceFactory::new(|| Unlucky), |mut client| {
        let read = client.read(&mut [0]).map_err(|error| error.kind());
        assert!(
            matches!(read, Ok(0) | Err(ErrorKind::ConnectionReset)),
            "`send` failed once with ENOBUFS. `retry` should return that, which closes the \
             connection, but the client's read gave {read:?}"
        );
    });
}
