//! A worker's own connections, and handles that outlast an upgrade.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use five_servers_common::http::{Handler, Http, Request, Response, Routes};
use five_servers_common::options::ServerOptions;
use five_servers_common::{Buffer, ConnectionInfo, Echo, Next, Service, feed};
use five_servers_examples::{DEADLINE, exchange, expect, finish, send, wait_until};
use step01_blocking::{AnyServer, StopHandle};
use step03_multi_reactor::{ConnectionHandle, LoopHandle, Server, Target, Worker};

struct Running {
    address: SocketAddr,
    worker: LoopHandle<Worker>,
    stop: StopHandle,
    clients: mpsc::Receiver<ConnectionHandle>,
}

fn handle(request: &Request) -> Response {
    match request.path() {
        "/upgrade" => Response::upgrade(request, "echo", || Echo),
        "/stream" => {
            let (feeder, feed) = feed();
            thread::spawn(move || {
                feeder.send(b"one").unwrap();
                feeder.rest(Duration::from_millis(300));
                feeder.send(b"two")
            });
            Response::stream("text/plain", feed)
        }
        _ => Routes::default().handle(request),
    }
}

/// Greets, and then waits for ever.
struct Greeter;

impl Service for Greeter {
    fn opened(&mut self, connection: &ConnectionInfo, output: &mut Buffer) {
        connection.waker().set_idle_timeout(Some(Duration::MAX));
        output.append(b"hello ");
    }

    fn advance(&mut self, input: &mut Buffer, _output: &mut Buffer) -> Next {
        input.clear();
        Next::Read
    }
}

fn start() -> Running {
    start_with(ServerOptions::new("127.0.0.1:0"), |_| Http::new(Arc::new(handle)))
}

fn start_with<S: Service + 'static>(
    options: ServerOptions,
    make_service: fn(&ConnectionHandle) -> S,
) -> Running {
    let (report, started) = mpsc::channel();
    thread::spawn(move || {
        let (joined, clients) = mpsc::channel();
        let builder = Server::builder(&options).workers(1);
        let server = builder.start_with_handles(move |client| {
            let _ = joined.send(client.clone());
            make_service(&client)
        })?;
        let (worker, stop) = (server.worker_loops()[0].clone(), server.stop_handle());
        report.send(Running { address: server.address(), worker, stop, clients }).unwrap();
        server.run()
    });
    started.recv().unwrap()
}

fn patient(stream: TcpStream) -> TcpStream {
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream
}

#[test]
fn a_connection_that_it_has_made_is_served_counted_and_stopped_like_a_client() {
    let (server, listener) = (start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let target = Target::new(listener.local_addr().unwrap().to_string());
    let connect = |worker: &mut Worker| {
        worker.connect(target, |worker, result| {
            worker.serve(result.unwrap(), Echo).send("hi").unwrap()
        });
    };
    server.worker.run_in_loop(connect).unwrap();
    let far = patient(listener.accept().unwrap().0);
    expect(&far, "hi");
    exchange(&far, "ping", "ping");

    let client = patient(TcpStream::connect(server.address).unwrap());
    send(&client, "GET /stats HTTP/1.0\r\n\r\n");
    let stats = finish(&client);
    assert!(stats.contains(r#"{"connections":2,"accepted":1,"#), "{stats}");
    server.stop.stop();
    assert_eq!(io::read_to_string(&far).unwrap(), "");
}

#[test]
fn a_connect_that_is_cancelled_drops_its_closure_and_never_connects() {
    let (server, listener) = (start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let target = Target::new(listener.local_addr().unwrap().to_string());
    let (report, outcome) = mpsc::channel();
    let connect_and_cancel = |worker: &mut Worker| {
        let id = worker.connect(target, move |_, _| report.send(()).unwrap());
        worker.cancel_connect(id);
    };
    server.worker.run_in_loop(connect_and_cancel).unwrap();
    assert_eq!(outcome.recv_timeout(DEADLINE), Err(mpsc::RecvTimeoutError::Disconnected));
    thread::sleep(Duration::from_millis(100));
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    server.stop.stop();
}

#[test]
fn a_handle_still_reaches_its_connection_after_an_upgrade() {
    let server = start();
    let client = patient(TcpStream::connect(server.address).unwrap());
    send(
        &client,
        "GET /upgrade HTTP/1.1\r\nHost: x\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n!",
    );
    assert!(io::Read::bytes(io::BufReader::new(&client)).any(|byte| byte.unwrap() == b'!'));
    let handle = server.clients.recv_timeout(DEADLINE).unwrap();
    handle.send("pushed").unwrap();
    expect(&client, "pushed");
    drop(client);
    wait_until("the handle knows", || handle.send("").is_err());
    server.stop.stop();
}

#[test]
fn a_handle_waits_for_the_end_of_a_stream() {
    let server = start();
    let client = patient(TcpStream::connect(server.address).unwrap());
    send(&client, "GET /stream HTTP/1.1\r\nHost: x\r\n\r\n");
    client.peek(&mut [0]).unwrap();
    let handle = server.clients.recv_timeout(DEADLINE).unwrap();
    handle.send("pushed").and_then(|()| handle.close()).unwrap();
    let received = io::read_to_string(&client).unwrap();
    assert!(received.ends_with("two\r\n0\r\n\r\npushed"), "{received}");
    server.stop.stop();
}

#[test]
fn a_handle_does_not_overtake_a_greeting() {
    let server = start_with(ServerOptions::new("127.0.0.1:0"), |_| Greeter);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let target = Target::new(listener.local_addr().unwrap().to_string());
    let connect = |worker: &mut Worker| {
        worker.connect(target, |worker, result| {
            worker.serve(result.unwrap(), Greeter).send("pushed").unwrap()
        });
    };
    server.worker.run_in_loop(connect).unwrap();
    expect(&patient(listener.accept().unwrap().0), "hello pushed");
    server.stop.stop();
}

#[test]
fn pushed_output_that_nobody_takes_is_held_to_the_servers_timeout() {
    let mut options = ServerOptions::new("127.0.0.1:0");
    options.idle_timeout = Duration::from_millis(300);
    let server = start_with(options, |_| Greeter);
    let client = patient(TcpStream::connect(server.address).unwrap());
    expect(&client, "hello ");
    let handle = server.clients.recv_timeout(DEADLINE).unwrap();
    handle.send(vec![0; 12 << 20]).unwrap();
    wait_until("the client is dropped", || handle.send("").is_err());
    server.stop.stop();
}
