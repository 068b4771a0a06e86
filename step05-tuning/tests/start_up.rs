//! A client costs a descriptor, so none is accepted while the start-up may still need one.

mod support;

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use five_servers_examples::DEADLINE;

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
