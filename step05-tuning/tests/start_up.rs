//! How clients come in as the server starts, and how they go out.

mod support;

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use five_servers_common::options::ServerOptions;
use five_servers_common::{Buffer, Next, Service, ServiceFactory};
use five_servers_examples::DEADLINE;
use step05_tuning::Server;

fn expect_clients_to_wait_for_run(flags: &str) {
    let line = format!("--service echo {flags}");
    let ((announce, announced), (release, released)) = (mpsc::channel(), mpsc::channel());
    thread::spawn(move || {
        let server = support::start_server(&line)?;
        announce.send(server.address()).unwrap();
        released.recv().unwrap();
        server.run()
    });

    // Enough of them that each worker's listener is all but sure to be dealt one.
    let address = announced.recv().expect("the server starts");
    let mut clients = [(); 16].map(|()| TcpStream::connect(address).unwrap());
    for client in &mut clients {
        client.write_all(b"x").unwrap();
    }
    clients[0].set_read_timeout(Some(Duration::from_millis(200))).unwrap();
    let early = clients[0].read(&mut [0]).map_err(|error| error.kind());
    assert_eq!(early, Err(ErrorKind::WouldBlock), "served too soon, with {flags}");

    release.send(()).unwrap();
    for mut client in clients {
        client.set_read_timeout(Some(DEADLINE)).unwrap();
        assert_eq!(client.read(&mut [0]).ok(), Some(1), "never served, with {flags}");
    }
}

/// A client costs a descriptor, so none is accepted while the start-up may still need one.
#[test]
fn clients_who_come_early_wait_until_the_server_runs() {
    thread::scope(|scope| {
        for runtime in ["stackful", "stackless"] {
            for (io, workers) in [("auto", 2), ("level", 1), ("edge", 0)] {
                let flags = format!("--runtime {runtime} --io {io} --workers {workers}");
                scope.spawn(move || expect_clients_to_wait_for_run(&flags));
            }
        }
    });
}

struct SlowToClose(Sender<bool>);

impl Service for SlowToClose {
    fn advance(&mut self, _: &mut Buffer, _: &mut Buffer) -> Next {
        Next::Read
    }

    fn closed(&mut self) {
        self.0.send(step04_coroutines::sleep(Duration::from_millis(1)).is_ok()).unwrap();
    }
}

#[test]
fn a_parked_service_can_wait_while_it_is_closed() {
    let (report, has_slept) = mpsc::channel();
    thread::spawn(move || {
        let mut options = ServerOptions::new("127.0.0.1:0");
        options.idle_timeout = Duration::from_millis(20);
        let services = ServiceFactory::new(move || SlowToClose(report.clone()));
        let server = Server::start(&options, &Default::default(), &Default::default(), services)?;
        let _silent = TcpStream::connect(server.address())?;
        server.run()
    });
    assert_eq!(has_slept.recv_timeout(DEADLINE), Ok(true));
}
