//! The parts of the server one at a time, so that a lab's task can be tested before the next is done.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};
use std::{iter, thread};

use five_servers_common::options::ServerOptions;
use five_servers_common::{Buffer, Echo, Job, Lines, Next, Service, Session, Status};
use nix::sys::epoll::EpollFlags;
use nix::sys::pthread::{pthread_kill, pthread_self};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::sys::socket::SockFlag;
use step01_blocking::{ACCEPT_PAUSE, Listener};
use step02_single_reactor::{Acceptor, EventLoop, Notice, Poller, Slab, Timers, Token};

const MINUTE: Duration = Duration::from_secs(60);
const MOMENT: Duration = Duration::from_millis(30);

/// Unlike TCP, a write is ready at the other end at once.
fn socket_pair() -> (UnixStream, UnixStream) {
    let (client, server) = UnixStream::pair().unwrap();
    client.set_nonblocking(true).unwrap();
    server.set_nonblocking(true).unwrap();
    (client, server)
}

#[test]
fn a_wait_reports_each_ready_descriptor_once_by_its_key() {
    let (mut poller, mut pairs) = (Poller::new().unwrap(), [(); 3].map(|()| socket_pair()));
    for (key, (_, server)) in (10..).zip(&pairs) {
        poller.add(server, key, EpollFlags::EPOLLIN).unwrap();
    }
    let mut keys = |deadline| {
        poller.wait(deadline).unwrap();
        let events = Vec::from_iter(iter::from_fn(|| poller.next_event()).take(9));
        assert!(events.iter().all(|event| event.flags == EpollFlags::EPOLLIN), "{events:?}");
        let mut keys = Vec::from_iter(events.iter().map(|event| event.key));
        keys.sort();
        keys
    };
    assert_eq!(keys(Some(Instant::now() - MOMENT)), [], "a deadline that has passed does not wait");
    pairs[0].0.write_all(b"x").unwrap();
    pairs[2].0.write_all(b"x").unwrap();
    assert_eq!(keys(None), [10, 12]);
    pairs[0].1.read_exact(&mut [0]).unwrap();
    assert_eq!(keys(Some(Instant::now() + 1_000_000 * MINUTE)), [12]);
}

#[test]
fn a_wait_never_ends_before_its_deadline() {
    let mut poller = Poller::new().unwrap();
    for microseconds in [300, 900, 1900, 2500].repeat(5) {
        let deadline = Instant::now() + Duration::from_micros(microseconds);
        poller.wait(Some(deadline)).unwrap();
        assert!(Instant::now() >= deadline, "a wait of {microseconds} µs ended early");
    }
}

#[test]
#[allow(unsafe_code)]
fn a_wait_goes_on_after_a_signal() {
    extern "C" fn do_nothing(_: libc::c_int) {}
    let action = SigAction::new(SigHandler::Handler(do_nothing), SaFlags::empty(), SigSet::empty());
    // SAFETY: the handler does nothing, and the old one is not used.
    unsafe { sigaction(Signal::SIGUSR1, &action) }.unwrap();

    let ((mut client, server), waiter) = (socket_pair(), pthread_self());
    let mut poller = Poller::new().unwrap();
    poller.add(&server, 1, EpollFlags::EPOLLIN).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..3 {
                thread::sleep(MOMENT);
                pthread_kill(waiter, Signal::SIGUSR1).unwrap();
            }
            client.write_all(b"x").unwrap();
        });
        // A little more than 16 bits of milliseconds.
        let deadline = Instant::now() + Duration::from_millis(65_540);
        poller.wait(Some(deadline)).expect("EINTR is no reason to fail");
        assert!(poller.next_event().is_some(), "the wait ended with nothing ready");
    });
}

#[test]
fn a_stale_token_finds_nothing_though_its_slot_is_used_again() {
    let mut slab = Slab::new();
    let (old, other) = (slab.insert("old"), slab.insert("other"));
    assert_eq!((slab.remove(old), slab.remove(old), slab.len()), (Some("old"), None, 1));
    let new = slab.insert("new");
    assert_eq!(new.index(), old.index(), "the slot should be used again");
    for stale in [old, Token::from(99)] {
        assert_eq!(slab.get(stale), None);
        assert_eq!(slab.get_mut(stale), None);
        assert_eq!(slab.remove(stale), None);
    }
    *slab.get_mut(new).unwrap() = "changed";
    assert_eq!((slab.get(new), slab.get(other)), (Some(&"changed"), Some(&"other")));
}

#[test]
fn timers_fire_in_order_and_only_when_due() {
    let (mut timers, now) = (Timers::new(), Instant::now());
    for (minutes, name) in [(3, "last"), (1, "first"), (2, "second"), (2, "third")] {
        timers.add(now + minutes * MINUTE, name);
    }
    assert_eq!((timers.next_deadline(), timers.pop_due(now)), (Some(now + MINUTE), None));
    let due = Vec::from_iter(iter::from_fn(|| timers.pop_due(now + 2 * MINUTE)).take(9));
    assert_eq!(due, ["first", "second", "third"]);
    assert_eq!(timers.next_deadline(), Some(now + 3 * MINUTE));
}

#[test]
fn a_cancelled_timer_neither_fires_nor_sets_the_deadline() {
    let (mut timers, now) = (Timers::new(), Instant::now());
    let [a, b, _, d, _] =
        [0, 1, 2, 3, 4].map(|minutes| timers.add(now + minutes * MINUTE, minutes));
    assert_eq!((timers.cancel(a), timers.cancel(a)), (Some(0), None));
    assert_eq!(timers.next_deadline(), Some(now + MINUTE));
    assert_eq!((timers.pop_due(now + 9 * MINUTE), timers.cancel(b)), (Some(1), None));
    assert_eq!((timers.pop_due(now + 9 * MINUTE), timers.cancel(d)), (Some(2), Some(3)));
    assert_eq!((timers.pop_due(now + 9 * MINUTE), timers.next_deadline()), (Some(4), None));
}

#[test]
fn cancelled_timers_do_not_pile_up() {
    let (mut timers, now) = (Timers::new(), Instant::now());
    timers.add(now, ());
    for _ in 0..1000 {
        let timer = timers.add(now + MINUTE, ());
        timers.cancel(timer);
    }
    let entries = format!("{timers:?}").matches("deadline").count();
    assert!(entries <= 10, "the heap holds {entries} entries, for one live timer");
}

fn turn(event_loop: &mut EventLoop<&'static str>) -> Vec<&'static str> {
    event_loop.wait().unwrap();
    let label = |notice| if let Notice::Ready(label) = notice { label } else { "a job" };
    iter::from_fn(|| event_loop.next_notice()).map(label).take(9).collect()
}

#[test]
fn a_turn_reports_descriptors_and_then_timers_and_leaves_new_timers_for_the_next() {
    let (mut event_loop, (mut client, server)) = (EventLoop::new(MINUTE).unwrap(), socket_pair());
    event_loop.set_timer(Duration::ZERO, "timer");
    let token = event_loop.watch(&server, "socket").unwrap();
    client.write_all(b"x").unwrap();
    assert_eq!(turn(&mut event_loop), ["socket", "timer"]);

    event_loop.set_timer(Duration::ZERO, "due");
    event_loop.wait().unwrap();
    event_loop.unwatch(&server, token).unwrap();
    event_loop.set_timer(Duration::from_nanos(1), "new timer");
    thread::sleep(MOMENT);
    let notice = event_loop.next_notice();
    assert!(matches!(notice, Some(Notice::Ready("due"))), "a stale event does not end the turn");
    assert!(event_loop.next_notice().is_none(), "the other timer is too new");
    assert_eq!(turn(&mut event_loop), ["new timer"]);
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
        let (mut event_loop, (client, server)) =
            (EventLoop::new(60 * MINUTE).unwrap(), socket_pair());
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

    /// What the client can read now, and whether end of file is behind it.
    fn read(&mut self) -> (Vec<u8>, bool) {
        let mut bytes = Vec::new();
        let result = self.client.read_to_end(&mut bytes).map_err(|error| error.kind());
        (bytes, result != Err(ErrorKind::WouldBlock))
    }
}

#[test]
fn a_queued_job_is_handed_out_without_sleeping() {
    struct Asks;
    impl Service for Asks {
        fn advance(&mut self, _: &mut Buffer, _: &mut Buffer) -> Next {
            Next::Run(Job::new(|| ()))
        }
    }
    let mut stage = Stage::new(Asks);
    stage.event_loop.set_timer(MINUTE / 6, "it slept");
    assert_eq!(turn(&mut stage.event_loop), ["a job"]);
}

fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

#[test]
fn a_slow_reader_gets_every_byte_and_then_the_loop_rests() {
    /// Reports each time that its output has drained.
    struct Notices(std::sync::mpsc::Sender<()>);
    impl Service for Notices {
        fn advance(&mut self, _: &mut Buffer, _: &mut Buffer) -> Next {
            Next::Read
        }
        fn output_drained(&mut self) {
            self.0.send(()).unwrap();
        }
    }
    let (report, drained) = std::sync::mpsc::channel();
    let (mut stage, bytes, mut received) =
        (Stage::new(Notices(report)), pattern(1 << 20), Vec::new());
    stage.event_loop.send(stage.token, &bytes);
    while received.len() < bytes.len() {
        stage.settle("its client is not reading");
        let more = stage.read().0;
        assert!(!more.is_empty(), "it stopped after {} bytes of {}", received.len(), bytes.len());
        received.extend(more);
    }
    assert!(received == bytes, "the bytes are not those that were sent");
    stage.settle("all has been sent. Does `update_interest` remember what it told the poller?");
    assert_eq!(drained.try_iter().count(), 1, "calls of `output_drained`");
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
    struct Sleeps;
    impl Service for Sleeps {
        fn advance(&mut self, _: &mut Buffer, _: &mut Buffer) -> Next {
            Next::Sleep(MINUTE)
        }
    }
    let mut stage = Stage::new(Sleeps);
    stage.client.write_all(b"more").unwrap();
    stage.client.shutdown(Shutdown::Write).unwrap();
    stage.settle("a connection that waits for a timer should want no event");
    assert_eq!(stage.status.connections(), 1, "a client that half-closes is still owed its reply");
}

#[test]
fn a_client_that_half_closes_gets_its_replies_and_then_is_closed() {
    let mut stage = Stage::new(Lines::default());
    stage.client.write_all(b"one\ntwo").unwrap();
    stage.settle("it has read all that there is");
    assert_eq!(stage.read(), (b"Echo: one\n".to_vec(), false));
    // This finds nothing to read, and so meets `WouldBlock`. Half a line keeps the connection.
    stage.event_loop.close_idle();
    stage.client.shutdown(Shutdown::Write).unwrap();
    stage.settle("end of file stays readable until the socket is closed");
    let why = "`WouldBlock` must not close the connection, and end of file must reach the session";
    assert_eq!(stage.read(), (b"Echo: two\n".to_vec(), true), "the last line is owed: {why}");
    assert_eq!(stage.status.connections(), 0);
}

#[test]
fn a_lingering_connection_discards_input_until_the_client_has_finished() {
    let mut stage = Stage::new(Echo);
    stage.event_loop.close(stage.token);
    stage.client.write_all(b"too late").unwrap();
    stage.settle("it has read all that there is");
    assert_eq!((stage.read(), stage.status.connections()), ((Vec::new(), true), 1));
    // Only a connection that holds no input is idle.
    stage.event_loop.close_idle();
    assert_eq!(stage.status.connections(), 0, "it has kept the input");

    let mut stage = Stage::new(Echo);
    stage.event_loop.close(stage.token);
    stage.client.shutdown(Shutdown::Write).unwrap();
    stage.settle("end of file stays readable until the socket is closed");
    assert_eq!(stage.status.connections(), 0);
}

#[test]
fn an_acceptor_takes_a_batch_at_a_time_and_an_empty_queue_is_no_error() {
    let listener = Listener::bind(&ServerOptions::new("127.0.0.1:0"), SockFlag::SOCK_NONBLOCK);
    let mut event_loop = EventLoop::new(MINUTE).unwrap();
    let mut acceptor = Acceptor::new(listener.unwrap(), &mut event_loop, "listener").unwrap();
    let clients = [(); 70].map(|()| TcpStream::connect(acceptor.listener().address()).unwrap());
    let mut accepted = 0;
    while accepted < clients.len() {
        assert_eq!(turn(&mut event_loop), ["listener"]);
        let batch = acceptor.accept(&mut event_loop).len();
        assert!((1..=64).contains(&batch), "it took {batch} clients in one turn");
        accepted += batch;
    }
    event_loop.set_timer(2 * ACCEPT_PAUSE, "rested");
    assert_eq!(turn(&mut event_loop), ["rested"], "it has paused, though nothing was wrong");
}
