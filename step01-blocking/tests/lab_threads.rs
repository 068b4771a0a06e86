//! The accept loop, in this process.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc;
use std::thread;

use five_servers_common::options::ServerOptions;
use five_servers_common::{Buffer, ConnectionInfo, Next, Service, ServiceFactory};
use five_servers_examples::{DEADLINE, reset, wait_until};
use step01_blocking::{AnyServer, Server};

/// Greets a client with both addresses.
struct Greeter;

impl Service for Greeter {
    fn opened(&mut self, connection: &ConnectionInfo, output: &mut Buffer) {
        output.append(format!("peer {}, local {}\n", connection.peer, connection.local).as_bytes());
    }

    fn advance(&mut self, _: &mut Buffer, _: &mut Buffer) -> Next {
        Next::Read
    }
}

/// Notes whether `back_off` has been called, which it shows by a warning.
struct BackOffs(AtomicBool);

impl log::Log for BackOffs {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        self.0.fetch_or(record.args().to_string().contains("cannot take another client"), SeqCst);
    }

    fn flush(&self) {}
}

#[test]
fn sessions_get_their_addresses_and_neither_a_reset_nor_stopping_is_a_failure_to_accept() {
    static BACK_OFFS: BackOffs = BackOffs(AtomicBool::new(false));
    log::set_logger(&BACK_OFFS).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
    let (report, started) = mpsc::channel();
    let running = thread::spawn(move || {
        let services = ServiceFactory::new(|| Greeter);
        let server = Server::start(&ServerOptions::new("127.0.0.1:0"), 10, services).unwrap();
        report.send((server.address(), server.stop_handle())).unwrap();
        server.run()
    });
    let (address, stop) = started.recv_timeout(DEADLINE).expect("the server should start");

    for _ in 0..3 {
        let (client, mut greeting) = (TcpStream::connect(address).unwrap(), String::new());
        client.set_read_timeout(Some(DEADLINE)).unwrap();
        BufReader::new(&client)
            .read_line(&mut greeting)
            .expect("each client should be greeted, though the last one reset");
        let expected = format!("peer {}, local {address}\n", client.local_addr().unwrap());
        assert_eq!(
            greeting, expected,
            "the addresses that `Session::open` was given, and those that it should get"
        );
        reset(client);
    }
    assert!(!BACK_OFFS.0.load(SeqCst), "it backed off, though no `accept` had failed");

    stop.stop();
    wait_until("the server ends, having been told to stop", || running.is_finished());
    running.join().expect("the server should not panic").expect("the server should end well");
    assert!(!BACK_OFFS.0.load(SeqCst), "it called `back_off` for the error that stopping causes");
}
