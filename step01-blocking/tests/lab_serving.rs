//! The life of one connection, over a transport that follows a script.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::task::Waker;
use std::time::Duration;

use five_servers_common::{
    Buffer, ConnectionInfo, Echo, FileRange, Job, JobOutcome, Lines, Next, Service, Session, Status,
};
use step01_blocking::{Clock, Transport, answer, linger, serve};

const ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

fn session(service: impl Service + 'static) -> Session {
    Session::open(Status::default().add_worker().admit(), ADDRESS, ADDRESS, || Box::new(service))
}

/// A transport that notes each call. When its input runs out, or it would sleep for ever, it fails.
#[derive(Default)]
struct Script {
    input: VecDeque<&'static str>,
    calls: Vec<String>,
    /// The first call that begins with this text fails, with this error.
    failure: Option<(&'static str, ErrorKind)>,
    /// The `Next` that each `flush_before` was told of.
    foretold: Vec<String>,
}

impl Script {
    fn note(&mut self, call: String) -> io::Result<()> {
        let failure = self.failure.take_if(|(name, _)| call.starts_with(*name));
        self.calls.push(call);
        assert!(self.calls.len() < 100, "it does not stop: {:?}", &self.calls[..10]);
        failure.map_or(Ok(()), |(_, kind)| Err(kind.into()))
    }
}

impl Transport for Script {
    fn receive(&mut self, input: &mut Buffer, clock: Clock) -> io::Result<usize> {
        self.note(format!("receive {clock:?}, holding {}", input.len()))?;
        let piece = self.input.pop_front().ok_or(ErrorKind::TimedOut)?;
        input.append(piece.as_bytes());
        Ok(piece.len())
    }

    fn flush(&mut self, output: &mut Buffer) -> io::Result<()> {
        let sent = String::from_utf8_lossy(&std::mem::take(output)).into_owned();
        if sent.is_empty() { Ok(()) } else { self.note(format!("flush {sent}")) }
    }

    fn flush_before(&mut self, next: &Next, output: &mut Buffer) -> io::Result<()> {
        self.foretold.push(format!("{next:?}"));
        self.flush(output)
    }

    fn has_input(&self) -> bool {
        !self.input.is_empty()
    }

    fn wait_for_news(&mut self, session: &mut Session, clock: Clock) -> io::Result<()> {
        session.begin_wait(|| Ok((ADDRESS, ADDRESS)), || Ok(Waker::noop().clone()))?;
        self.note(format!("wait_for_news {clock:?}"))
    }

    fn end_output(&mut self) -> io::Result<()> {
        self.note("end_output".into())
    }

    fn sleep(&mut self, duration: Duration) -> io::Result<()> {
        self.note(format!("sleep {duration:?}"))?;
        if duration == Duration::MAX { Err(ErrorKind::TimedOut.into()) } else { Ok(()) }
    }

    fn run_job(&mut self, job: Job) -> io::Result<JobOutcome> {
        self.note("run_job".into()).map(|()| job.run())
    }

    fn send_file(&mut self, _: FileRange, _: &mut Buffer) -> io::Result<()> {
        self.note("send_file".into())
    }
}

/// Says each text, and asks for the thing beside it. A dot marks that its output has drained.
struct Asks(VecDeque<(&'static str, Next)>, bool);

impl Service for Asks {
    fn advance(&mut self, _: &mut Buffer, output: &mut Buffer) -> Next {
        let (text, next) = self.0.pop_front().unwrap_or(("", Next::Close));
        if !text.is_empty() && std::mem::take(&mut self.1) {
            output.append(b".");
        }
        output.append(text.as_bytes());
        next
    }

    fn job_finished(&mut self, _: JobOutcome, output: &mut Buffer) {
        output.append(b"done");
    }

    fn output_drained(&mut self) {
        self.1 = true;
    }
}

fn send_a_file() -> Next {
    Next::SendFile(FileRange::new(std::fs::File::open("/dev/zero").unwrap(), 0..1))
}

fn asking<const N: usize>(asks: [(&'static str, Next); N]) -> Session {
    session(Asks(asks.into(), false))
}

fn kind<T>(result: io::Result<T>) -> Result<T, ErrorKind> {
    result.map_err(|error| error.kind())
}

#[test]
fn answer_sends_the_output_before_it_does_what_is_asked() {
    let mut asks = VecDeque::from([
        ("a", Next::Sleep(Duration::from_secs(7))),
        ("b", Next::Run(Job::new(|| ()))),
        ("c", send_a_file()),
        ("d", Next::Read),
        ("", Next::ReadRest),
    ]);
    asks.extend((0..100).map(|_| ("", Next::Again)));
    let (mut script, mut session) = (Script::default(), session(Asks(asks, false)));
    let clocks = [(); 3]
        .map(|()| answer(&mut script, &mut session).expect("no call of the transport failed"));
    assert_eq!(
        clocks,
        [Some(Clock::Restart), Some(Clock::KeepRunning), None],
        "what `answer` returned for `Read`, `ReadRest` and `Close`, and what it should return"
    );
    let expected =
        "flush a; sleep 7s; flush .b; run_job; flush done.c; send_file; flush .d; sleep 0ns";
    assert_eq!(
        script.calls.join("; "),
        expected,
        "the calls that it made, and those that it should make; a dot shows a call of `output_drained`"
    );
}

#[test]
fn serve_answers_first_and_again_after_the_end_of_input() {
    /// Greets, and at the end of input says what it has heard and waits. So `linger` is not reached.
    struct Listens(bool);
    impl Service for Listens {
        fn opened(&mut self, _: &ConnectionInfo, output: &mut Buffer) {
            output.append(b"hello");
        }
        fn advance(&mut self, input: &mut Buffer, output: &mut Buffer) -> Next {
            if !self.0 {
                return if input.is_empty() { Next::Read } else { Next::ReadRest };
            }
            output.append(&std::mem::take(input));
            Next::Sleep(Duration::MAX)
        }
        fn input_ended(&mut self, _: &mut Buffer, _: &mut Buffer) {
            self.0 = true;
        }
    }
    let mut script = Script { input: ["ab", ""].into(), ..Script::default() };
    let served = kind(serve(&mut script, &mut session(Listens(false))));
    let expected =
        "flush hello; receive Restart, holding 0; receive KeepRunning, holding 2; flush ab";
    assert_eq!(
        script.calls[..script.calls.len().saturating_sub(1)].join("; "),
        expected,
        "the calls that it made, and those that it should make, for a service that greets and a client that sends \"ab\" and end of file"
    );
    assert_eq!(served, Err(ErrorKind::TimedOut), "the transport's error should be passed on");
}

#[test]
fn output_is_sent_with_word_of_what_comes_next() {
    let mut script = Script::default();
    let mut session = asking([("a", Next::Sleep(Duration::from_secs(7))), ("b", Next::Close)]);
    answer(&mut script, &mut session).expect("no call of the transport failed");
    assert_eq!(
        script.foretold,
        ["Sleep(7s)", "Close"],
        "each output should go to `flush_before`, with the `Next` that came with it"
    );
}

#[test]
fn a_file_that_fails_is_left_to_the_session_to_judge() {
    use ErrorKind::{ConnectionReset, UnexpectedEof};
    for (error, expected) in [(UnexpectedEof, Ok(None)), (ConnectionReset, Err(ConnectionReset))] {
        let mut script = Script { failure: Some(("send_file", error)), ..Script::default() };
        let answered = answer(&mut script, &mut asking([("", send_a_file()), ("", Next::Read)]));
        assert_eq!(
            kind(answered),
            expected,
            "`send_file` failed with {error:?}; `Session::file_failed` should decide whether that is an error or a close"
        );
    }
}

#[test]
fn an_error_of_the_transport_ends_serve() {
    for call in ["flush", "sleep 7s", "run_job", "sleep 0ns", "receive"] {
        let mut asks = VecDeque::from([
            ("a", Next::Sleep(Duration::from_secs(7))),
            ("", Next::Run(Job::new(|| ()))),
        ]);
        asks.extend((0..100).map(|_| ("", Next::Again)).chain([("", Next::Read)]));
        let mut script =
            Script { failure: Some((call, ErrorKind::BrokenPipe)), ..Script::default() };
        let served = kind(serve(&mut script, &mut session(Asks(asks, false))));
        assert_eq!(
            served,
            Err(ErrorKind::BrokenPipe),
            "`serve` should return the error of `{call}`; it made the calls {:?}",
            script.calls
        );
    }
}

#[test]
fn requests_that_are_waiting_when_the_server_stops_are_answered() {
    let (mut script, mut session) = (Script::default(), session(Echo));
    answer(&mut script, &mut session).expect("no call of the transport failed");
    script.input.extend(["one, ", "two, ", "three"]);
    session.server().begin_stopping();
    answer(&mut script, &mut session)
        .expect("it should receive only while `must_catch_up` says to");
    assert!(
        script.calls.last().is_some_and(|call| call == "flush one, two, three"),
        "the server stopped with three reads waiting, and all should be received before the next `advance`; it made the calls {:?}",
        script.calls
    );
}

#[test]
fn a_wakeable_session_waits_for_news_and_does_not_receive() {
    struct Wakeable;
    impl Service for Wakeable {
        fn opened(&mut self, connection: &ConnectionInfo, _: &mut Buffer) {
            connection.waker();
        }
        fn advance(&mut self, _: &mut Buffer, _: &mut Buffer) -> Next {
            Next::ReadRest
        }
    }
    let mut script = Script {
        failure: Some(("wait_for_news KeepRunning", ErrorKind::BrokenPipe)),
        ..Script::default()
    };
    let served = kind(serve(&mut script, &mut session(Wakeable)));
    assert_eq!(
        script.calls,
        ["wait_for_news Restart", "wait_for_news KeepRunning"],
        "the calls that it made for a wakeable session that asks for `Read` and then `ReadRest`, and those that it should make"
    );
    assert_eq!(
        served,
        Err(ErrorKind::BrokenPipe),
        "the error of `wait_for_news` should be returned"
    );
}

#[test]
fn serve_ends_by_lingering() {
    let mut script = Script { input: [""].into(), ..Script::default() };
    serve(&mut script, &mut asking([])).expect("no call of the transport failed");
    assert_eq!(
        script.calls.first().map(String::as_str),
        Some("end_output"),
        "the service asked to close, so `serve` should call `linger`"
    );
}

#[test]
fn linger_ends_the_output_and_discards_input_for_one_timeout() {
    let mut script = Script { input: ["more", "and more", ""].into(), ..Script::default() };
    linger(&mut script, &mut session(Lines::default()))
        .expect("`linger` should stop receiving at end of file");
    let later = "receive KeepRunning, holding 0";
    let expected = ["end_output", "receive Restart, holding 0", later, later];
    assert_eq!(script.calls, expected, "the calls that it made, and those that it should make");
}

#[test]
fn an_error_of_the_transport_ends_linger() {
    for call in ["end_output", "receive Restart", "receive KeepRunning"] {
        let failure = Some((call, ErrorKind::BrokenPipe));
        let mut script = Script { input: ["more", ""].into(), failure, ..Script::default() };
        let lingered = kind(linger(&mut script, &mut session(Echo)));
        assert_eq!(
            lingered,
            Err(ErrorKind::BrokenPipe),
            "`linger` should return the error of `{call}`"
        );
    }
}
