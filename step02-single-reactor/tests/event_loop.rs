//! The cases that can be staged only from inside a turn of the loop.

use std::io::{Read, Seek, Write};
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use five_servers_common::{
    Buffer, Echo, FileRange, Job, JobOutcome, Next, Service, Session, Status,
};
use step02_single_reactor::{EventLoop, Notice, Token};

const MINUTE: Duration = Duration::from_secs(60);

fn new_loop() -> EventLoop<&'static str> {
    EventLoop::new(MINUTE).unwrap()
}

/// The client's end and the server's. Unlike TCP, a write is ready at the other end at once.
fn socket_pair() -> (UnixStream, OwnedFd) {
    let (client, server) = UnixStream::pair().unwrap();
    client.set_read_timeout(Some(MINUTE)).unwrap();
    server.set_nonblocking(true).unwrap();
    (client, server.into())
}

fn add(
    event_loop: &mut EventLoop<&str>,
    socket: OwnedFd,
    service: impl Service + 'static,
) -> Token {
    let (ticket, address) = (Status::default().add_worker().admit(), SocketAddr::from(([0; 4], 0)));
    let session = Session::open(ticket, address, address, || Box::new(service));
    event_loop.add_connection(socket.into(), |_| session)
}

fn finish_turn(event_loop: &mut EventLoop<&'static str>) -> Vec<&'static str> {
    let label = |notice| match notice {
        Notice::Ready(label) => label,
        Notice::Job(..) => "a job",
    };
    std::iter::from_fn(|| event_loop.next_notice()).map(label).collect()
}

/// Asks for these things in turn, and then for input.
struct Asks(Vec<Next>);

impl Service for Asks {
    fn advance(&mut self, _: &mut Buffer, _: &mut Buffer) -> Next {
        if self.0.is_empty() { Next::Read } else { self.0.remove(0) }
    }

    fn job_finished(&mut self, _: JobOutcome, output: &mut Buffer) {
        output.append(b"job finished");
    }
}

#[test]
fn a_newcomer_sees_nothing_of_an_event_for_the_connection_it_replaced() {
    let mut event_loop = new_loop();
    let (mut bell, watched) = socket_pair();
    event_loop.watch(watched.as_fd(), "bell").unwrap();
    let (old_client, old_socket) = socket_pair();
    let old = add(&mut event_loop, old_socket, Echo);

    // The hang-up joins the batch behind the bell. It would close a connection that is asleep.
    bell.write_all(b"!").unwrap();
    drop(old_client);
    event_loop.wait().unwrap();
    assert!(matches!(event_loop.next_notice(), Some(Notice::Ready("bell"))));

    event_loop.abort(old);
    let (mut new_client, new_socket) = socket_pair();
    let new = add(&mut event_loop, new_socket, Asks(vec![Next::Sleep(MINUTE)]));
    assert_eq!(new.index(), old.index(), "the test needs the slot to be reused");
    finish_turn(&mut event_loop);

    event_loop.send(old, b"for the old one");
    event_loop.send(new, b"alive");
    event_loop.abort(new);
    let mut received = String::new();
    new_client.read_to_string(&mut received).unwrap();
    assert_eq!(received, "alive");
}

#[test]
fn a_job_that_outlives_its_connection_is_not_given_to_the_next() {
    let mut event_loop = new_loop();
    let (_old_client, old_socket) = socket_pair();
    let old = add(&mut event_loop, old_socket, Asks(vec![Next::Run(Job::new(|| ()))]));
    assert_eq!(finish_turn(&mut event_loop), ["a job"]);
    event_loop.abort(old);

    let (mut new_client, new_socket) = socket_pair();
    let new = add(&mut event_loop, new_socket, Asks(vec![Next::Run(Job::new(|| ()))]));
    event_loop.finish_job(old, JobOutcome::Refused);
    event_loop.abort(new);
    assert_eq!(new_client.read(&mut [0; 20]).unwrap(), 0);
}

#[test]
fn a_timer_cancelled_by_another_in_the_same_turn_never_fires() {
    let mut event_loop = new_loop();
    event_loop.set_timer(Duration::ZERO, "first");
    let second = event_loop.set_timer(Duration::ZERO, "second");
    event_loop.set_timer(Duration::ZERO, "third");
    event_loop.wait().unwrap();
    assert!(
        matches!(event_loop.next_notice(), Some(Notice::Ready("first"))),
        "three timers are due, and the one set first should be reported first"
    );
    assert_eq!(
        event_loop.cancel_timer(second),
        Some("second"),
        "the second timer has not been reported, so it should still be there to cancel"
    );
    assert_eq!(
        finish_turn(&mut event_loop),
        ["third"],
        "the second of three due timers was cancelled, so only the third is left"
    );
}

#[test]
fn a_timer_of_900_microseconds_takes_one_wait_and_is_never_early() {
    let (mut event_loop, delay) = (new_loop(), Duration::from_micros(900));
    for _ in 0..20 {
        let start = Instant::now();
        event_loop.set_timer(delay, "due");
        event_loop.wait().unwrap();
        let why = "a timer should fire after one wait, if the timeout is rounded up and the time is noted after the wait";
        assert_eq!(finish_turn(&mut event_loop), ["due"], "{why}");
        assert!(start.elapsed() >= delay, "a timer of {delay:?} was reported early");
    }
}

#[test]
fn the_longest_timer_neither_overflows_nor_fires() {
    let mut event_loop = new_loop();
    event_loop.set_timer(Duration::MAX, "never");
    let (mut bell, watched) = socket_pair();
    event_loop.watch(watched.as_fd(), "bell").unwrap();
    bell.write_all(b"!").unwrap();
    event_loop.wait().unwrap();
    assert_eq!(finish_turn(&mut event_loop), ["bell"]);
}

#[test]
fn bytes_sent_during_a_download_follow_it_and_a_close_follows_them() {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&[b'f'; 300_000]).unwrap();
    let length = file.stream_position().unwrap();
    let download = Next::SendFile(FileRange::new(file, 0..length));

    let mut event_loop = new_loop();
    let (mut client, socket) = socket_pair();
    let token = add(&mut event_loop, socket, Asks(vec![download]));
    event_loop.send(token, b"after");
    event_loop.close(token);

    let (done, watched) = socket_pair();
    event_loop.watch(watched.as_fd(), "done").unwrap();
    let reader = std::thread::spawn(move || {
        let (mut received, _done) = (Vec::new(), done);
        client.read_to_end(&mut received).unwrap();
        received
    });
    while finish_turn(&mut event_loop).is_empty() {
        event_loop.wait().unwrap();
    }
    assert!(reader.join().unwrap() == [&[b'f'; 300_000][..], b"after"].concat());
}

#[test]
fn a_burst_of_64_kib_takes_only_a_few_turns() {
    let (mut event_loop, (mut client, socket)) = (new_loop(), socket_pair());
    add(&mut event_loop, socket, Echo);
    let mut burst = vec![b'x'; 64 * 1024];
    client.write_all(&burst).unwrap();
    for _ in 0..8 {
        event_loop.set_timer(Duration::ZERO, "do not block");
        event_loop.wait().unwrap();
        finish_turn(&mut event_loop);
    }
    client.set_nonblocking(true).unwrap();
    client
        .read_exact(&mut burst)
        .expect("64 KiB were sent at once, and eight turns should be enough to echo them");
}

#[test]
fn bytes_sent_during_a_download_are_reported_as_drained_before_the_next_download() {
    struct TwoDownloads(mpsc::Sender<&'static str>, usize);
    impl Service for TwoDownloads {
        fn advance(&mut self, _: &mut Buffer, _: &mut Buffer) -> Next {
            self.0.send("advance").unwrap();
            self.1 += 1;
            let file = FileRange::new(std::fs::File::open("/dev/zero").unwrap(), 0..10);
            if self.1 <= 2 { Next::SendFile(file) } else { Next::Read }
        }
        fn output_drained(&mut self) {
            self.0.send("drained").unwrap();
        }
    }
    let (mut event_loop, (_client, socket)) = (new_loop(), socket_pair());
    let (report, calls) = mpsc::channel();
    let token = add(&mut event_loop, socket, TwoDownloads(report, 0));
    event_loop.send(token, b"between");
    assert_eq!(Vec::from_iter(calls.try_iter()), ["advance", "drained", "advance"]);
}
