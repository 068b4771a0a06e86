//! One connection in a loop, seen from its client and from its service.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{iter, thread};

use five_servers_common::{Buffer, Echo, FileRange, Lines, Next, Service, Session, Status};
use five_servers_examples::wait_until;
use step02_single_reactor::{EventLoop, Notice, Token};

const MINUTE: Duration = Duration::from_secs(60);
const MOMENT: Duration = Duration::from_millis(30);

/// Unlike TCP, a write is ready at the other end at once.
fn socket_pair() -> (UnixStream, UnixStream) {
    let (client, server) = UnixStream::pair().unwrap();
    client.set_nonblocking(true).unwrap();
    server.set_nonblocking(true).unwrap();
    (client, server)
}

fn turn(event_loop: &mut EventLoop<&'static str>) -> Vec<&'static str> {
    event_loop.wait().unwrap();
    let label = |notice| if let Notice::Ready(label) = notice { label } else { "a job" };
    iter::from_fn(|| event_loop.next_notice()).map(label).take(9).collect()
}

/// A loop with one connection, and that connection's client.
struct Stage {
    event_loop: EventLoop<&'static str>,
    client: UnixStream,
    token: Token,
    status: Status,
}

impl Stage {
    fn new(service: impl Service + 'static) -> Self {
        Self::with(service, 60 * MINUTE, socket_pair())
    }

    fn with(
        service: impl Service + 'static,
        idle_timeout: Duration,
        (client, server): (UnixStream, UnixStream),
    ) -> Self {
        let mut event_loop = EventLoop::new(idle_timeout).unwrap();
        let (status, address) = (Status::default(), SocketAddr::from(([0; 4], 0)));
        let session =
            Session::open(status.add_worker().admit(), address, address, || Box::new(service));
        let token = event_loop.add_connection(OwnedFd::from(server).into(), |_| session);
        Self { event_loop, client, token, status }
    }

    /// Turns the loop until it has slept through a whole wait.
    fn settle(&mut self, complaint: &str) {
        for _ in 0..20 {
            let timer = self.event_loop.set_timer(MOMENT, "rested");
            if turn(&mut self.event_loop) == ["rested"] {
                return;
            }
            self.event_loop.cancel_timer(timer);
        }
        panic!("the loop does not rest: {complaint}");
    }

    /// One turn, which does not sleep.
    fn turn_once(&mut self) {
        self.event_loop.set_timer(Duration::ZERO, "do not sleep");
        turn(&mut self.event_loop);
    }

    fn is_open(&self) -> bool {
        self.status.connections() == 1
    }

    fn read(&mut self) -> String {
        let (bytes, has_ended) = self.read_bytes();
        String::from_utf8_lossy(&bytes).into_owned() + if has_ended { "<end of file>" } else { "" }
    }

    /// What the client can read now, and whether end of file is behind it.
    fn read_bytes(&mut self) -> (Vec<u8>, bool) {
        let mut bytes = Vec::new();
        let result = self.client.read_to_end(&mut bytes).map_err(|error| error.kind());
        (bytes, result != Err(ErrorKind::WouldBlock))
    }
}

/// Asks for these things in turn and then for input, and reports each call.
struct Spy(std::vec::IntoIter<Next>, Sender<String>);

fn spy<const N: usize>(asks: [Next; N]) -> (Spy, Receiver<String>) {
    let (report, calls) = mpsc::channel();
    (Spy(Vec::from(asks).into_iter(), report), calls)
}

impl Service for Spy {
    fn advance(&mut self, input: &mut Buffer, _: &mut Buffer) -> Next {
        let _ = self.1.send(format!("advance({})", String::from_utf8_lossy(input)));
        self.0.next().unwrap_or(Next::Read)
    }

    fn input_ended(&mut self, _: &mut Buffer, _: &mut Buffer) {
        let _ = self.1.send("input_ended".into());
    }

    fn output_drained(&mut self) {
        let _ = self.1.send("output_drained".into());
    }
}

/// The calls since the last look.
fn seen(calls: &Receiver<String>) -> String {
    Vec::from_iter(calls.try_iter()).join(", ")
}

fn count(calls: &Receiver<String>, name: &str) -> usize {
    seen(calls).matches(name).count()
}

fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

#[test]
fn a_slow_reader_gets_every_byte_and_then_the_loop_rests() {
    let (spy, calls) = spy([]);
    let (mut stage, bytes, mut received) = (Stage::new(spy), pattern(1 << 20), Vec::new());
    stage.event_loop.send(stage.token, &bytes);
    while received.len() < bytes.len() {
        stage.settle("its client is not reading");
        let more = stage.read_bytes().0;
        assert!(
            !more.is_empty(),
            "the client made room, but sending stopped after {} bytes of {}",
            received.len(),
            bytes.len()
        );
        received.extend(more);
    }
    assert!(received == bytes, "1 MiB was sent in parts, and the client got other bytes");
    stage.settle("all has been sent. Does `update_interest` remember what it told the poller?");
    assert_eq!(
        count(&calls, "output_drained"),
        1,
        "the output emptied once, so `output_drained` should be called once"
    );
}

#[test]
fn nothing_is_read_while_output_waits() {
    let mut stage = Stage::new(Echo);
    stage.event_loop.send(stage.token, &pattern(1 << 20));
    while stage.client.write(&[0; 4096]).is_ok() {}
    stage.settle("it should want only EPOLLOUT");
    assert!(
        stage.client.write(&[0; 4096]).is_err(),
        "it has read from a client that does not read"
    );
}

#[test]
fn a_sleeping_connection_is_not_woken_by_input_or_a_half_close() {
    let mut stage = Stage::new(spy([Next::Sleep(MINUTE)]).0);
    stage.client.write_all(b"more").unwrap();
    stage.client.shutdown(Shutdown::Write).unwrap();
    stage.settle("a connection that waits for a timer should want no event");
    assert_eq!(stage.status.connections(), 1, "a client that half-closes is still owed its reply");
}

#[test]
fn a_connection_does_not_go_on_until_its_output_has_gone() {
    let mut stage = Stage::new(Echo);
    stage.event_loop.send(stage.token, &pattern(1 << 20));
    // Once with a buffer that is full, and then each time with one that takes a part.
    stage.event_loop.close(stage.token);
    let mut received = 0;
    wait_until("the client has end of file", || {
        let (bytes, has_ended) = stage.read_bytes();
        received += bytes.len();
        stage.turn_once();
        has_ended
    });
    assert_eq!(
        received,
        1 << 20,
        "a close came behind 1 MiB of output, and cut it short; `flush` should return true only when the output is empty"
    );
}

#[test]
fn a_send_that_fails_closes_the_connection() {
    let mut stage = Stage::new(Echo);
    stage.client.shutdown(Shutdown::Read).unwrap();
    stage.event_loop.send(stage.token, b"");
    assert!(stage.is_open(), "with no output, `flush` should not call `send`");
    stage.event_loop.send(stage.token, b"too late");
    assert!(
        !stage.is_open(),
        "`send` failed with EPIPE; `flush` should return that, so that the loop closes the connection"
    );
}

#[test]
fn sending_all_or_a_part_restarts_the_idle_clock() {
    const TIMEOUT: Duration = Duration::from_millis(400);
    for length in [1, 1 << 20] {
        wait_until("a try is not spoilt by a stall as long as the timeout", || {
            let mut stage = Stage::with(Echo, TIMEOUT, socket_pair());
            thread::sleep(TIMEOUT);
            // The idle check is now due. It finds the kernel's queue as empty as it was before, so
            // only `flush` can have told the clock of the progress.
            stage.event_loop.wait().unwrap();
            let start = Instant::now();
            stage.event_loop.send(stage.token, &vec![0; length]);
            stage.read_bytes();
            stage.event_loop.next_notice();
            assert!(
                stage.is_open() || start.elapsed() >= TIMEOUT,
                "it was closed as idle just after sending from an output of {length} bytes; `flush` should restart the idle clock"
            );
            stage.is_open()
        });
    }
}

#[test]
fn a_flush_that_sends_nothing_leaves_the_idle_clock_running() {
    for (length, what) in [(0, "no output"), (1 << 20, "a full buffer")] {
        let mut stage = Stage::with(Echo, Duration::from_millis(400), socket_pair());
        stage.event_loop.send(stage.token, &vec![0; length]);
        wait_until(
            &format!(
                "a connection is closed as idle, though `flush` keeps being called with {what}"
            ),
            || {
                stage.event_loop.send(stage.token, b"");
                stage.turn_once();
                !stage.is_open()
            },
        );
    }
}

#[test]
fn output_is_not_reported_as_drained_in_the_middle_of_a_file() {
    let file = FileRange::new(File::open("/dev/zero").unwrap(), 0..1 << 30);
    let (spy, calls) = spy([Next::SendFile(file)]);
    let (mut stage, mut received) = (Stage::new(spy), 0);
    wait_until("the client has the file's first mebibyte", || {
        stage.turn_once();
        received += stage.read_bytes().0.len();
        received >= 1 << 20
    });
    assert_eq!(
        count(&calls, "output_drained"),
        0,
        "calls of `output_drained` while most of a file has yet to be sent"
    );
}

#[test]
fn an_event_gets_one_read() {
    // One read takes only one datagram.
    let (client, server) = UnixDatagram::pair().unwrap();
    server.set_nonblocking(true).unwrap();
    client.send(b"one").and_then(|_| client.send(b"two")).unwrap();
    let pair = [client, server].map(|end| UnixStream::from(OwnedFd::from(end)));
    let (spy, calls) = spy([]);
    let mut stage = Stage::with(spy, MINUTE, pair.into());
    seen(&calls);
    stage.turn_once();
    assert_eq!(
        seen(&calls),
        "advance(one)",
        "\"one\" and \"two\" take a read each; a turn should read once, and then call the service"
    );
    stage.turn_once();
    assert_eq!(seen(&calls), "advance(onetwo)", "the next turn should make the next read");
}

#[test]
fn a_read_that_finds_nothing_changes_nothing() {
    let (spy, calls) = spy([]);
    let mut stage = Stage::new(spy);
    stage.client.write_all(b"half").unwrap();
    stage.turn_once();
    seen(&calls);
    // This reads, though epoll has reported nothing.
    stage.event_loop.close_idle();
    assert_eq!(seen(&calls), "", "a read gave `WouldBlock`, so the service should not be called");
    assert!(stage.is_open(), "a read gave `WouldBlock`, which should not close the connection");
}

#[test]
fn a_reset_closes_the_connection_and_is_not_taken_for_end_of_file() {
    let (spy, calls) = spy([]);
    let mut stage = Stage::new(spy);
    // Closing with input unread is what makes a reset.
    stage.event_loop.send(stage.token, b"unread");
    stage.client = socket_pair().0;
    seen(&calls);
    stage.turn_once();
    let why = "a read failed with ECONNRESET, and `receive` should return that error";
    assert_eq!(seen(&calls), "", "{why}, without a call of the service");
    assert!(!stage.is_open(), "{why}, so that the loop closes the connection");
}

#[test]
fn a_client_that_half_closes_gets_its_replies_and_then_is_closed() {
    let mut stage = Stage::new(Lines::default());
    stage.client.write_all(b"one\ntwo").unwrap();
    stage.settle("it has read all that there is");
    assert_eq!(
        stage.read(),
        "Echo: one\n",
        "the client sent a line and a half, and should have the reply to the first"
    );
    // This finds nothing to read, and so meets `WouldBlock`. Half a line keeps the connection.
    stage.event_loop.close_idle();
    stage.client.shutdown(Shutdown::Write).unwrap();
    stage.settle("end of file stays readable until the socket is closed");
    let why = "`WouldBlock` must not close the connection, and end of file must reach the session";
    assert_eq!(
        stage.read(),
        "Echo: two\n<end of file>",
        "the client half-closed, and is owed the reply to its last line: {why}"
    );
    assert!(
        !stage.is_open(),
        "both sides have sent end of file, so the connection should be closed"
    );
}

#[test]
fn a_lingering_connection_discards_input_until_the_client_has_finished() {
    let mut stage = Stage::new(Echo);
    stage.event_loop.close(stage.token);
    stage.client.write_all(b"too late").unwrap();
    stage.settle("it has read all that there is");
    assert_eq!(
        stage.read(),
        "<end of file>",
        "input that comes while it lingers should get no reply"
    );
    assert!(stage.is_open(), "it should linger until the client has sent end of file");
    // Only a connection that holds no input is idle.
    stage.event_loop.close_idle();
    assert_eq!(
        stage.status.connections(),
        0,
        "input came while it lingered, and it has kept that and not discarded it"
    );

    let mut stage = Stage::new(Echo);
    stage.event_loop.close(stage.token);
    stage.client.shutdown(Shutdown::Write).unwrap();
    stage.settle("end of file stays readable until the socket is closed");
    assert!(!stage.is_open(), "end of file came while it lingered, so it should be finished");
}
