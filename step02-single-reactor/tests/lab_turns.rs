//! What a turn of the loop does with connections: their jobs, events, timers and bells.

use std::io::{Read, Write};
use std::iter;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::time::Duration;

use five_servers_common::{
    Buffer, ConnectionInfo, ConnectionWaker, Job, Next, Service, Session, Status,
};
use five_servers_examples::wait_until;
use step02_single_reactor::{EventLoop, Notice};

type Loop = EventLoop<&'static str>;

const HOUR: Duration = Duration::from_secs(3600);

/// Gives the loop a connection. Returns its client, and what counts it.
fn connect(event_loop: &mut Loop, service: impl Service + 'static) -> (UnixStream, Status) {
    let (client, server) = UnixStream::pair().unwrap();
    client.set_nonblocking(true).and(server.set_nonblocking(true)).unwrap();
    let (status, address) = (Status::default(), SocketAddr::from(([0; 4], 0)));
    let session =
        Session::open(status.add_worker().admit(), address, address, || Box::new(service));
    event_loop.add_connection(OwnedFd::from(server).into(), |_| session);
    (client, status)
}

fn finish_turn(event_loop: &mut Loop) -> Vec<&'static str> {
    let label = |notice| if let Notice::Ready(label) = notice { label } else { "a job" };
    iter::from_fn(|| event_loop.next_notice()).map(label).take(9).collect()
}

/// One turn, which ends with a timer that is due at once.
fn turn(event_loop: &mut Loop) -> Vec<&'static str> {
    event_loop.set_timer(Duration::ZERO, "timer");
    event_loop.wait().unwrap();
    finish_turn(event_loop)
}

/// Asks for these things in turn, and then to close.
struct Asks(Vec<Next>);

impl Service for Asks {
    fn advance(&mut self, _: &mut Buffer, _: &mut Buffer) -> Next {
        if self.0.is_empty() { Next::Close } else { self.0.remove(0) }
    }
}

fn job() -> Next {
    Next::Run(Job::new(|| ()))
}

#[test]
fn a_queued_job_is_handed_out_without_sleeping() {
    let mut event_loop = Loop::new(HOUR).unwrap();
    let _client = connect(&mut event_loop, Asks(vec![job()]));
    event_loop.set_timer(Duration::from_secs(10), "it slept");
    event_loop.wait().unwrap();
    assert_eq!(
        finish_turn(&mut event_loop),
        ["a job"],
        "a job was queued, so `wait` should not sleep, and the job should be returned"
    );
}

#[test]
fn jobs_come_before_events_even_those_that_an_event_has_just_queued() {
    let mut event_loop = Loop::new(HOUR).unwrap();
    let (mut bell, watched) = UnixStream::pair().unwrap();
    let _first = connect(&mut event_loop, Asks(vec![job()]));
    let token = event_loop.watch(&watched, "socket").unwrap();
    bell.write_all(b"!").unwrap();
    assert_eq!(
        turn(&mut event_loop),
        ["a job", "socket", "timer"],
        "a job, an event and a timer are all waiting, and should come in that order"
    );

    event_loop.unwatch(&watched, token).unwrap();
    let (mut client, _) = connect(&mut event_loop, Asks(vec![Next::Read, job()]));
    client.write_all(b"!").unwrap();
    assert_eq!(
        turn(&mut event_loop),
        ["a job", "timer"],
        "a connection's event makes it ask for a job, which should be returned next"
    );
}

#[test]
fn a_connection_is_told_the_flags_of_its_event() {
    let mut event_loop = Loop::new(HOUR).unwrap();
    let (client, status) = connect(&mut event_loop, Asks(vec![Next::Sleep(HOUR)]));
    drop(client);
    assert_eq!(
        turn(&mut event_loop),
        ["timer"],
        "the turn should go on after a connection's event"
    );
    assert_eq!(
        status.connections(),
        0,
        "the client of a sleeping connection hung up; `on_ready` closes it if it is given the event's flags"
    );
}

#[test]
fn the_timers_of_connections_are_acted_on_and_do_not_end_the_turn() {
    let mut event_loop = Loop::new(HOUR).unwrap();
    let (mut client, _) = connect(&mut event_loop, Asks(vec![Next::Sleep(Duration::ZERO)]));
    assert_eq!(turn(&mut event_loop), ["timer"], "the turn should go on after a `Timer::Wake`");
    assert_eq!(
        client.read(&mut [0]).ok(),
        Some(0),
        "its sleep is over, so the connection should have been resumed, and sent end of file"
    );

    let mut event_loop = Loop::new(Duration::from_millis(20)).unwrap();
    let (_client, status) = connect(&mut event_loop, Asks(vec![Next::Read]));
    wait_until("`check_idle` closes a silent connection", || {
        assert_eq!(
            turn(&mut event_loop),
            ["timer"],
            "the turn should go on after a `Timer::CheckIdle`"
        );
        status.connections() == 0
    });
}

#[test]
fn a_bell_wakes_its_connection_and_does_not_end_the_turn() {
    struct Wakeable(mpsc::Sender<ConnectionWaker>, mpsc::Sender<()>);
    impl Service for Wakeable {
        fn opened(&mut self, connection: &ConnectionInfo, _: &mut Buffer) {
            self.0.send(connection.waker()).unwrap();
        }
        fn advance(&mut self, _: &mut Buffer, _: &mut Buffer) -> Next {
            self.1.send(()).unwrap();
            Next::Read
        }
    }
    let ((tell, wakers), (report, calls)) = (mpsc::channel(), mpsc::channel());
    let mut event_loop = Loop::new(HOUR).unwrap();
    // A waker asks for the socket's addresses, so this has to be TCP.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let _client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (socket, peer) = listener.accept().unwrap();
    socket.set_nonblocking(true).unwrap();
    let ticket = Status::default().add_worker().admit();
    let session = Session::open(ticket, peer, peer, || Box::new(Wakeable(tell, report)));
    event_loop.add_connection(OwnedFd::from(socket).into(), |_| session);
    turn(&mut event_loop);
    calls.try_iter().for_each(drop);

    wakers.recv().unwrap().wake();
    assert_eq!(
        turn(&mut event_loop),
        ["timer"],
        "the turn should go on after an event of `Source::Bells`"
    );
    assert!(
        calls.try_recv().is_ok(),
        "a connection was woken, so `answer_bells` should have called its service"
    );
}
