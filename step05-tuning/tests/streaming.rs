//! Handlers that stream, close and upgrade, on every engine.

#[path = "support/engines.rs"]
mod engines;

use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use engines::{Engine, Running, on_every_engine};
use five_servers_common::ServiceFactory;
use five_servers_common::http::{self, Request, Response};
use five_servers_common::{Buffer, ConnectionInfo, FeedError, Feeder, Next, Service, feed};
use five_servers_examples::wait_until;
use five_servers_examples::{DEADLINE, comes_true, exchange, expect, finish, reset, send};

/// Greets with its client's address, and then shouts.
struct Shout;

impl Service for Shout {
    fn opened(&mut self, connection: &ConnectionInfo, output: &mut Buffer) {
        write!(output, "{} {} ", connection.peer, connection.local).unwrap();
    }

    fn advance(&mut self, input: &mut Buffer, output: &mut Buffer) -> Next {
        output.append(&input.to_ascii_uppercase());
        input.clear();
        Next::Read
    }
}

struct Site {
    server: Running,
    /// One for each request for `/stream`.
    feeders: Receiver<Feeder>,
}

/// More than a feed holds, and all made before there is anyone to take it.
fn made_at_once(length: usize) -> Response {
    let (mut feeder, feed) = feed();
    feeder.write_all(&vec![b'x'; length]).unwrap();
    Response::stream("text/plain", feed)
}

impl Site {
    fn new(engine: Engine) -> Self {
        let (report, feeders) = mpsc::channel();
        let server = engine.serve(http::factory(move |request: &Request| match request.path() {
            "/stream" => {
                let (feeder, feed) = feed();
                report.send(feeder).unwrap();
                Response::stream("text/plain", feed).with_header("Transfer-Encoding", "chunked")
            }
            "/short" => made_at_once(1),
            "/long" => made_at_once(300_000),
            "/job" => Response::from_job(|| made_at_once(300_000)),
            "/close" => Response::text("bye").with_header("Connection", "Close"),
            "/shout" => {
                Response::upgrade(request, "shout", || ServiceFactory::new(|| Shout).make())
            }
            _ => Response::text("plain"),
        }));
        Self { server, feeders }
    }

    /// Sends `requests`, of which the first is for `/stream`, and reads the head of its response.
    fn stream(&self, requests: &str) -> (TcpStream, Feeder, String) {
        let client = self.server.connect();
        send(&client, requests);
        let head = read_head(&client);
        (client, self.feeders.recv_timeout(DEADLINE).unwrap(), head)
    }
}

fn get(path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: test\r\n\r\n")
}

fn read_until(mut client: &TcpStream, end: &str) -> String {
    let mut text = String::new();
    while !text.ends_with(end) {
        let mut byte = [0];
        client.read_exact(&mut byte).unwrap();
        text.push(byte[0].into());
    }
    text
}

fn read_head(client: &TcpStream) -> String {
    read_until(client, "\r\n\r\n")
}

/// Reads a whole body in chunks, and returns its length.
fn read_chunks(client: &TcpStream) -> usize {
    let mut total = 0;
    loop {
        let length = u64::from_str_radix(read_until(client, "\r\n").trim(), 16).unwrap();
        total += io::copy(&mut client.take(length), &mut io::sink()).unwrap() as usize;
        expect(client, "\r\n");
        if length == 0 {
            return total;
        }
    }
}

fn on_every_site(test: impl Fn(Site) + Sync) {
    on_every_engine(|engine| test(Site::new(engine)));
}

#[test]
fn each_piece_leaves_as_it_is_made_and_a_request_behind_waits_its_turn() {
    on_every_site(|site| {
        let (client, feeder, head) = site.stream(&(get("/stream") + &get("/")));
        assert!(
            head.contains("Transfer-Encoding: chunked\r\n") && !head.contains("Length"),
            "{head}"
        );
        feeder.send(b"").unwrap();
        feeder.send(b"one").unwrap();
        expect(&client, "3\r\none\r\n");
        send(&client, &get("/"));
        client.shutdown(Shutdown::Write).unwrap();
        feeder.send(&[b'x'; 16]).unwrap();
        drop(feeder);
        expect(&client, "10\r\nxxxxxxxxxxxxxxxx\r\n0\r\n\r\nHTTP/1.1 200");
        assert_eq!(io::read_to_string(&client).unwrap().matches("\r\n\r\nplain").count(), 2);
    });
}

#[test]
fn many_streams_may_be_pipelined_and_may_be_made_before_they_are_sent() {
    on_every_site(|site| {
        let client = site.server.connect();
        send(&client, &(get("/short").repeat(100) + &get("/long") + &get("/job")));
        for length in [1; 100].into_iter().chain([300_000; 2]) {
            assert!(read_head(&client).starts_with("HTTP/1.1 200"));
            assert_eq!(read_chunks(&client), length);
        }
        assert_eq!(finish(&client), "");
    });
}

#[test]
fn http_1_0_gets_bare_bytes_and_then_end_of_file_even_after_a_half_close() {
    on_every_site(|site| {
        let (client, feeder, head) =
            site.stream("GET /stream HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
        assert!(head.contains("Connection: close") && !head.contains("chunked"), "{head}");
        client.shutdown(Shutdown::Write).unwrap();
        assert!(feeder.rest(Duration::from_millis(100)));
        feeder.send(b"bare").unwrap();
        drop(feeder);
        assert_eq!(io::read_to_string(&client).unwrap(), "bare");
    });
}

#[test]
fn head_gets_no_body_and_its_producer_is_told() {
    on_every_site(|site| {
        let (client, feeder, head) = site.stream(&get("/stream").replace("GET", "HEAD"));
        assert!(head.contains("Transfer-Encoding: chunked"), "{head}");
        assert_eq!(feeder.send(b"unwanted"), Err(FeedError::Gone));
        exchange(&client, &get("/"), "HTTP/1.1 200");
    });
}

#[test]
fn a_producer_is_held_to_its_clients_pace() {
    const TOO_MUCH: usize = 64 << 20;
    on_every_site(|site| {
        let (client, feeder, _) = site.stream(&get("/stream"));
        let (piece, mut sent) = (vec![0; 50_000], 0);
        while comes_true(Duration::from_millis(300), || feeder.try_send(&piece).is_ok()) {
            sent += piece.len();
            assert!(sent < TOO_MUCH, "the server keeps whatever it is given");
        }
        thread::spawn(move || (0..20).try_for_each(|_| feeder.send(&piece)));
        assert_eq!(read_chunks(&client), sent + 1_000_000);
    });
}

#[test]
fn a_producer_learns_that_its_client_has_gone() {
    on_every_site(|site| {
        let (client, feeder, _) = site.stream(&get("/stream"));
        reset(client);
        assert!(!feeder.rest(DEADLINE) && feeder.is_gone());

        let (client, feeder, _) = site.stream(&get("/stream"));
        drop(client);
        wait_until("a write has shown it", || feeder.send(b"x") == Err(FeedError::Gone));

        let (client, mut feeder, _) = site.stream(&get("/stream"));
        let blocked = thread::spawn(move || io::copy(&mut io::repeat(0), &mut feeder));
        client.peek(&mut [0]).unwrap();
        reset(client);
        wait_until("the producer has ended", || blocked.is_finished());
        assert_eq!(blocked.join().unwrap().unwrap_err().kind(), ErrorKind::BrokenPipe);
    });
}

#[test]
fn a_quiet_stream_is_idle_only_once_its_client_has_closed() {
    on_every_engine(|mut engine| {
        engine.0.server.idle_timeout = Duration::from_secs(1);
        let site = Site::new(engine);
        let (client, feeder, _) = site.stream("GET /stream HTTP/1.0\r\n\r\n\r\n");
        assert!(feeder.rest(Duration::from_secs(2)));
        client.shutdown(Shutdown::Write).unwrap();
        assert!(!feeder.rest(DEADLINE));
        assert_eq!(io::read_to_string(&client).unwrap_err().kind(), ErrorKind::ConnectionReset);
    });
}

#[test]
fn a_body_whose_producer_fails_never_looks_whole() {
    on_every_site(|site| {
        let (client, feeder, _) = site.stream(&(get("/stream") + &get("/")));
        let producer = thread::spawn(move || {
            feeder.send(b"half").unwrap();
            panic!("a bug in the producer");
        });
        assert!(producer.join().is_err());
        assert_eq!(io::read_to_string(&client).unwrap(), "4\r\nhalf\r\n");

        let (client, feeder, _) = site.stream("GET /stream HTTP/1.0\r\n\r\n");
        feeder.abort();
        assert_eq!(io::read_to_string(&client).unwrap_err().kind(), ErrorKind::ConnectionReset);
    });
}

#[test]
fn a_server_that_stops_tells_the_producer_and_lets_it_finish() {
    on_every_site(|site| {
        let (client, feeder, _) = site.stream(&(get("/stream") + &get("/")));
        site.server.stop.stop();
        assert!(!feeder.rest(DEADLINE) && !feeder.is_gone());
        thread::sleep(Duration::from_millis(100));
        feeder.send(b"end").unwrap();
        drop(feeder);
        assert_eq!(read_chunks(&client), 3);
        assert!(read_head(&client).contains("Connection: close"));
        assert_eq!(io::read_to_string(&client).unwrap(), "plain");
        site.server.expect_to_end();
    });
}

#[test]
fn a_handler_is_never_blocked_by_a_full_feed() {
    on_every_engine(|engine| {
        let (feeder, _feed) = feed();
        while feeder.try_send(&[0; 1000]).is_ok() {}
        let tell = move |_: &Request| Response::text(format!("{:?}", feeder.send(b"x")));
        let server = engine.serve(http::factory(tell));
        let client = server.connect();
        send(&client, &get("/"));
        assert!(finish(&client).ends_with("Err(Full)"));
    });
}

#[test]
fn a_handler_can_close_the_connection() {
    on_every_site(|site| {
        let client = site.server.connect();
        send(&client, &(get("/close") + &get("/")));
        let replies = io::read_to_string(&client).unwrap();
        assert!(replies.ends_with("Connection: close\r\n\r\nbye"), "{replies}");
    });
}

#[test]
fn an_upgrade_hands_over_the_connection_with_what_has_been_read() {
    on_every_site(|site| {
        let client = site.server.connect();
        let asking = "GET /shout HTTP/1.1\r\nHost: test\r\nConnection: keep-alive, Upgrade\r\n\
                      Upgrade: other, SHOUT\r\n\r\n";
        send(&client, &(get("/shout") + asking + "early "));
        let refusal = read_head(&client);
        assert!(
            refusal.starts_with("HTTP/1.1 426") && refusal.contains("Upgrade: shout"),
            "{refusal}"
        );
        read_until(&client, "\n");

        let head = Vec::from_iter(read_head(&client).as_bytes().lines().map(Result::unwrap));
        assert_eq!(head[0], "HTTP/1.1 101 Switching Protocols");
        assert_eq!(head[2..], ["Upgrade: shout", "Connection: upgrade", ""]);
        let (ours, theirs) = (client.local_addr().unwrap(), client.peer_addr().unwrap());
        expect(&client, &format!("{ours} {theirs} EARLY "));
        send(&client, "late");
        assert_eq!(finish(&client), "LATE");
    });
}

#[test]
fn a_stream_that_outlasts_the_grace_is_reset_whether_its_client_reads_or_not() {
    on_every_engine(|mut engine| {
        engine.0.server.grace = Duration::from_millis(100);
        let site = Site::new(engine);
        let (reading, _quiet, _) = site.stream("GET /stream HTTP/1.0\r\n\r\n");
        let (stalled, feeder, _) = site.stream("GET /stream HTTP/1.0\r\n\r\n");
        thread::spawn(move || while feeder.send(&[0; 4096]).is_ok() {});
        site.server.stop.stop();
        site.server.expect_to_end();
        for mut client in [reading, stalled] {
            let ending = io::copy(&mut client, &mut io::sink()).map_err(|error| error.kind());
            assert_eq!(ending, Err(ErrorKind::ConnectionReset));
        }
    });
}
