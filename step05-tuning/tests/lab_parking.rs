//! Parking, as a service sees it from inside the server.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use five_servers_common::{Buffer, ConnectionInfo, ConnectionWaker, Next, Service, ServiceFactory};
use five_servers_examples::DEADLINE;
use step04_coroutines::{Coroutine, CoroutineId, JoinHandle, spawn};
use step05_tuning::{AnyStep, Io, StopHandle};

/// A server with one worker, which is told to stop when this is dropped.
struct Running {
    address: SocketAddr,
    stop: StopHandle,
}

impl Running {
    fn start<S: Service + 'static>(
        adjust: impl FnOnce(&mut AnyStep),
        make: impl Fn() -> S + Send + Sync + 'static,
    ) -> Self {
        let mut options = AnyStep::new(5, "127.0.0.1:0");
        (options.workers.workers, options.tuning.io) = (Some(0), Io::Level);
        adjust(&mut options);
        let (announce, announced) = mpsc::channel();
        thread::spawn(move || {
            let server = options.start(ServiceFactory::new(make)).unwrap();
            announce.send(Self { address: server.address(), stop: server.stop_handle() }).unwrap();
            server.run().unwrap();
        });
        announced.recv().expect("the server should start")
    }

    fn connect(&self) -> TcpStream {
        let client = TcpStream::connect(self.address).unwrap();
        client.set_nodelay(true).unwrap();
        client.set_read_timeout(Some(DEADLINE)).unwrap();
        client.set_write_timeout(Some(DEADLINE)).unwrap();
        client
    }

    /// Has another client served, by when the worker has dealt with all earlier events.
    fn catch_up(&self) {
        let mut other = self.connect();
        for _ in 0..3 {
            other.write_all(b"?").unwrap();
            other.read_exact(&mut [0]).expect("a second client should have its byte echoed");
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop.stop();
    }
}

/// What a [`Reporter`] saw.
#[derive(Debug, PartialEq)]
enum Call {
    Advance(String),
    InputEnded,
    Dropped,
}

type Report = (Call, Option<CoroutineId>);

/// Echoes, and reports each call. It closes after a `!`, and takes a `.` for part of a message.
struct Reporter {
    introduce: Sender<(Receiver<Report>, Option<ConnectionWaker>)>,
    report: Option<Sender<Report>>,
    is_wakeable: bool,
}

impl Reporter {
    fn report(&self, call: Call) {
        if let Some(report) = &self.report {
            let _ = report.send((call, Coroutine::current_id()));
        }
    }
}

impl Service for Reporter {
    fn opened(&mut self, connection: &ConnectionInfo, _: &mut Buffer) {
        let (report, reports) = mpsc::channel();
        self.report = Some(report);
        let _ = self.introduce.send((reports, self.is_wakeable.then(|| connection.waker())));
    }

    fn advance(&mut self, input: &mut Buffer, output: &mut Buffer) -> Next {
        self.report(Call::Advance(String::from_utf8_lossy(input).into_owned()));
        let next = match input.last() {
            Some(b'.') => return Next::ReadRest,
            Some(b'!') => Next::Close,
            _ => Next::Read,
        };
        output.append(input);
        input.clear();
        next
    }

    fn input_ended(&mut self, _: &mut Buffer, _: &mut Buffer) {
        self.report(Call::InputEnded);
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.report(Call::Dropped);
    }
}

/// A client, and the reports of the service at its other end.
struct Watched {
    client: TcpStream,
    reports: Receiver<Report>,
    waker: Option<ConnectionWaker>,
    server: Running,
}

impl Watched {
    fn new(is_wakeable: bool, adjust: impl FnOnce(&mut AnyStep)) -> Self {
        let (introduce, introduced) = mpsc::channel();
        let make = move || Reporter { introduce: introduce.clone(), report: None, is_wakeable };
        let server = Running::start(adjust, make);
        let client = server.connect();
        let (reports, waker) = introduced.recv_timeout(DEADLINE).expect("a service should open");
        Self { client, reports, waker, server }
    }

    /// Returns the coroutine in which the call was made.
    #[track_caller]
    fn expect(&self, expected: Call, why: &str) -> Option<CoroutineId> {
        let (call, coroutine) = self.reports.recv_timeout(DEADLINE).ok().unzip();
        assert_eq!(call, Some(expected), "{why}. The service's next call is on the left");
        coroutine.flatten()
    }
}

fn advance(input: &str) -> Call {
    Call::Advance(input.to_owned())
}

/// On edges, a new socket is reported as writable, which is an event for nothing.
fn assert_parks_between_events(is_wakeable: bool) {
    let mut it = Watched::new(is_wakeable, |options| options.tuning.io = Io::Edge);
    let mut last = it.expect(advance(""), "a new connection should begin by answering");
    let mut expect_after_parking = |it: &Watched, call, why| {
        let coroutine = it.expect(call, why);
        assert_ne!(coroutine, last, "an idle connection should be parked, and lose its coroutine");
        last = coroutine;
    };
    for _ in 0..2 {
        it.server.catch_up();
        it.client.write_all(b"x").unwrap();
        let why = "the client sent an x. Until then, no event should have led to an answer";
        expect_after_parking(&it, advance("x"), why);
        if let Some(waker) = &it.waker {
            it.server.catch_up();
            waker.wake();
            expect_after_parking(&it, advance(""), "it was woken, and should answer");
        }
    }
    it.server.catch_up();
    it.client.shutdown(Shutdown::Write).unwrap();
    expect_after_parking(&it, Call::InputEnded, "the session should be told of end of file");
    it.expect(advance(""), "it should answer once more after end of file");
    it.expect(Call::Dropped, "its input has ended, so it should close");
}

#[test]
fn a_parked_connection_answers_input_and_end_of_file_and_no_other_event() {
    assert_parks_between_events(false);
}

#[test]
fn one_that_is_wakeable_is_parked_too_and_also_answers_its_waker() {
    assert_parks_between_events(true);
}

#[test]
fn a_connection_that_is_to_close_lingers_and_then_closes() {
    let mut it = Watched::new(false, |_| ());
    it.expect(advance(""), "a new connection should begin by answering");
    it.client.write_all(b"!").unwrap();
    it.expect(advance("!"), "the client's byte should be answered");
    let mut reply = String::new();
    it.client.read_to_string(&mut reply).expect("the service closed, so end of file should come");
    assert_eq!(reply, "!", "the last reply should come before end of file");
    it.server.catch_up();
    assert!(
        it.reports.try_recv().is_err(),
        "the service asked to close. The connection should linger until the client closes too"
    );
    it.client.shutdown(Shutdown::Write).unwrap();
    it.expect(Call::Dropped, "the client has closed too, so the connection should close");
}

#[test]
fn a_client_that_drips_a_message_does_not_restart_its_idle_clock() {
    const TIMEOUT: Duration = Duration::from_millis(500);
    for is_wakeable in [false, true] {
        let mut it = Watched::new(is_wakeable, |options| options.server.idle_timeout = TIMEOUT);
        it.client.set_read_timeout(Some(TIMEOUT / 50)).unwrap();
        let start = Instant::now();
        while !it.reports.try_iter().any(|(call, _)| call == Call::Dropped) {
            assert!(
                start.elapsed() < 12 * TIMEOUT,
                "a client dripped one message for twelve timeouts, and should have been closed. \
                 The next wait should begin with the clock that `answer` returns"
            );
            let _ = it.client.write_all(b".");
            let _ = it.client.read(&mut [0]);
        }
    }
}

/// Sends itself a byte in each call, so that its socket is never empty, and never replies.
struct Feeder {
    clients: Arc<Mutex<Receiver<TcpStream>>>,
    client: Option<TcpStream>,
    other: Option<JoinHandle<()>>,
    calls: usize,
    report: Sender<bool>,
    is_wakeable: bool,
}

const FEEDS: usize = 100;

impl Service for Feeder {
    fn opened(&mut self, connection: &ConnectionInfo, _: &mut Buffer) {
        self.client = self.clients.lock().unwrap().recv().ok();
        self.other = spawn(|| ()).ok();
        if self.is_wakeable {
            drop(connection.waker());
        }
    }

    fn advance(&mut self, input: &mut Buffer, _: &mut Buffer) -> Next {
        self.calls += 1;
        if self.calls < FEEDS {
            self.client.as_ref().unwrap().write_all(b"x").unwrap();
        } else if self.calls == FEEDS {
            let _ = self.report.send(self.other.as_ref().unwrap().is_finished());
        }
        input.clear();
        Next::Read
    }
}

#[test]
fn a_connection_that_always_has_input_gives_way_and_then_goes_on() {
    for is_wakeable in [false, true] {
        let ((hand_over, clients), (report, reports)) = (mpsc::channel(), mpsc::channel());
        let clients = Arc::new(Mutex::new(clients));
        let make = move || {
            let (clients, report) = (clients.clone(), report.clone());
            Feeder { clients, client: None, other: None, calls: 0, report, is_wakeable }
        };
        let server = Running::start(|options| options.tuning.skip_reads = false, make);
        hand_over.send(server.connect()).unwrap();
        let kind = if is_wakeable { "a wakeable connection" } else { "a connection" };
        let Ok(gave_way) = reports.recv_timeout(DEADLINE) else {
            panic!(
                "{kind} had input at each of {FEEDS} reads, but stalled. It should park only when \
                 a read is blocked, and not when it has input or is told to yield"
            );
        };
        assert!(gave_way, "{kind} read {FEEDS} times, and should have yielded when told to");
    }
}
