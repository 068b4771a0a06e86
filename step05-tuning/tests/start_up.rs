//! A client costs a descriptor, so none is accepted while the start-up may still need one.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use clap::Parser;
use five_servers_common::options::{ServerOptions, ServiceOptions};
use five_servers_examples::DEADLINE;
use step03_multi_reactor::WorkerOptions;
use step05_tuning::{Server, Tuning};

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    service: ServiceOptions,
    #[command(flatten)]
    server: ServerOptions,
    #[command(flatten)]
    workers: WorkerOptions,
    #[command(flatten)]
    tuning: Tuning,
}

fn expect_clients_to_wait_for_run(flags: &str) {
    let line = format!("test --listen 127.0.0.1:0 --service echo {flags}");
    let Options { service, server, workers, tuning } = Options::parse_from(line.split_whitespace());
    let ((announce, announced), (release, released)) = (mpsc::channel(), mpsc::channel());
    thread::spawn(move || {
        let server = Server::start(&server, &workers, &tuning, service.factory()?)?;
        announce.send(server.address()).unwrap();
        released.recv().unwrap();
        server.run()
    });

    // Enough of them that each worker's listener is all but sure to be dealt one.
    let address = announced.recv().expect("the server starts");
    let mut clients = [(); 16].map(|()| TcpStream::connect(address).unwrap());
    clients.iter_mut().for_each(|client| client.write_all(b"x").unwrap());
    clients[0].set_read_timeout(Some(Duration::from_millis(200))).unwrap();
    let early = clients[0].read(&mut [0]).map_err(|error| error.kind());
    assert_eq!(early, Err(ErrorKind::WouldBlock), "served too soon, with {flags}");

    release.send(()).unwrap();
    for mut client in clients {
        client.set_read_timeout(Some(DEADLINE)).unwrap();
        assert_eq!(client.read(&mut [0]).ok(), Some(1), "never served, with {flags}");
    }
}

#[test]
fn clients_who_come_early_wait_until_the_server_runs() {
    for runtime in ["stackful", "stackless"] {
        for (io, workers) in [("auto", 2), ("level", 1), ("edge", 0)] {
            let flags = format!("--runtime {runtime} --io {io} --workers {workers}");
            expect_clients_to_wait_for_run(&flags);
        }
    }
}
