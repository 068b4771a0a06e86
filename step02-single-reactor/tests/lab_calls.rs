//! Which system calls are made, and what happens when one fails.
//!
//! The linker prefers a function in this file to the C library's of the same name. So ours see each
//! call on its way to the kernel.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};
use std::{iter, mem, ptr};

use five_servers_common::options::ServerOptions;
use five_servers_common::{Buffer, Next, Service, Session, Status};
use five_servers_examples::{DEADLINE, wait_until};
use libc::{c_int, epoll_event, sockaddr, socklen_t};
use nix::errno::Errno;
use nix::sys::socket::SockFlag;
use step01_blocking::{ACCEPT_PAUSE, Listener};
use step02_single_reactor::{
    Acceptor, EpollFlags, EventLoop, LARGEST_ACCEPT_BATCH, Notice, Poller, Token, accept_batch,
};

const HOUR: Duration = Duration::from_secs(3600);

thread_local! {
    /// The next call of this name to fail, how many succeed before it, and its error.
    static FAILURE: Cell<Option<(&'static str, usize, Errno)>> = const { Cell::new(None) };
    static LAST_TIMEOUT: Cell<Option<c_int>> = const { Cell::new(None) };
    /// The interest in each `EPOLL_CTL_MOD`.
    static CHANGES: RefCell<Vec<EpollFlags>> = const { RefCell::new(Vec::new()) };
}

fn unless_it_fails(call: &str, make: impl FnOnce() -> c_int) -> c_int {
    match FAILURE.get() {
        Some((name, 0, errno)) if name == call => {
            FAILURE.set(None);
            errno.set();
            return -1;
        }
        Some((name, before, errno)) if name == call => FAILURE.set(Some((name, before - 1, errno))),
        _ => {}
    }
    make()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn epoll_wait(
    epoll: c_int,
    events: *mut epoll_event,
    room: c_int,
    timeout: c_int,
) -> c_int {
    LAST_TIMEOUT.set(Some(timeout));
    // SAFETY: with no mask this is `epoll_wait`, and the rest are the caller's arguments.
    unless_it_fails("epoll_wait", || unsafe {
        libc::epoll_pwait(epoll, events, room, timeout, ptr::null())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn epoll_ctl(
    epoll: c_int,
    operation: c_int,
    fd: c_int,
    event: *mut epoll_event,
) -> c_int {
    if operation == libc::EPOLL_CTL_MOD {
        // SAFETY: this operation must be given an event.
        let interest = unsafe { event.read() }.events;
        CHANGES.with_borrow_mut(|all| all.push(EpollFlags::from_bits_retain(interest as c_int)));
    }
    // SAFETY: these are the caller's arguments, for the call that it meant to make.
    unless_it_fails("epoll_ctl", || unsafe {
        libc::syscall(libc::SYS_epoll_ctl, epoll, operation, fd, event) as c_int
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn accept4(
    fd: c_int,
    address: *mut sockaddr,
    length: *mut socklen_t,
    flags: c_int,
) -> c_int {
    // SAFETY: these are the caller's arguments, for the call that it meant to make.
    unless_it_fails("accept4", || unsafe {
        libc::syscall(libc::SYS_accept4, fd, address, length, flags) as c_int
    })
}

#[test]
fn epoll_is_given_the_timeout_that_fits_the_deadline() {
    let (mut poller, (mut client, server)) = (Poller::new().unwrap(), UnixStream::pair().unwrap());
    poller.add(&server, 1, EpollFlags::EPOLLIN).unwrap();
    client.write_all(b"so that no wait sleeps").unwrap();
    let mut timeout_for = |deadline| {
        poller.wait(deadline).expect("a wait should not fail, whatever its deadline");
        LAST_TIMEOUT.take().expect("`wait` should call `Epoll::wait`")
    };
    let now = Instant::now();
    assert_eq!(
        timeout_for(None),
        -1,
        "with no deadline, the timeout should be `EpollTimeout::NONE`"
    );
    assert_eq!(
        timeout_for(Some(now - Duration::from_secs(1))),
        0,
        "for a deadline that has passed, the timeout should be zero"
    );
    for days in [30, 50, 36_500] {
        let timeout = timeout_for(Some(now + 24 * days * HOUR));
        assert_eq!(
            timeout,
            c_int::MAX,
            "for a deadline {days} days off, the timeout should be `EpollTimeout::MAX`"
        );
    }
    let deadline = Instant::now() + HOUR;
    let timeout = timeout_for(Some(deadline));
    let least = (deadline - Instant::now()).as_millis() as c_int;
    assert!(
        (least..=3_600_001).contains(&timeout),
        "for a deadline an hour off, the timeout should be 3,600,000 ms, and it was {timeout}"
    );
}

#[test]
fn a_wait_returns_any_error_but_an_interruption() {
    FAILURE.set(Some(("epoll_wait", 0, Errno::EBADF)));
    let waited =
        Poller::new().unwrap().wait(Some(Instant::now())).map_err(|error| error.raw_os_error());
    assert_eq!(
        waited,
        Err(Some(libc::EBADF)),
        "`epoll_wait` failed with EBADF, which `wait` should return"
    );
}

fn turn(event_loop: &mut EventLoop<&'static str>, longest: Duration) -> Vec<&'static str> {
    let timer = event_loop.set_timer(longest, "nothing came");
    event_loop.wait().unwrap();
    let label = |notice| if let Notice::Ready(label) = notice { label } else { "a job" };
    let labels = iter::from_fn(|| event_loop.next_notice()).map(label).take(9).collect();
    event_loop.cancel_timer(timer);
    labels
}

/// Asks for one thing, and then to close.
struct Asks(Option<Next>);

impl Service for Asks {
    fn advance(&mut self, _: &mut Buffer, _: &mut Buffer) -> Next {
        self.0.take().unwrap_or(Next::Close)
    }
}

/// A loop with one connection, which is registered for `EPOLLIN` before it asks for `first`.
fn connection(first: Next) -> (EventLoop<&'static str>, Token, UnixStream, Status) {
    let (mut event_loop, (client, server)) =
        (EventLoop::new(HOUR).unwrap(), UnixStream::pair().unwrap());
    client.set_nonblocking(true).and(server.set_nonblocking(true)).unwrap();
    let (status, address) = (Status::default(), SocketAddr::from(([0; 4], 0)));
    let session = Session::open(status.add_worker().admit(), address, address, || {
        Box::new(Asks(Some(first)))
    });
    let token = event_loop.add_connection(OwnedFd::from(server).into(), |_| session);
    (event_loop, token, client, status)
}

#[track_caller]
fn assert_changes(expected: &[EpollFlags], after: &str) {
    assert_eq!(
        CHANGES.take(),
        expected,
        "the calls of `Poller::modify` that were made, and those that should be, after {after}"
    );
}

#[test]
fn the_poller_is_told_of_each_change_of_interest_and_of_nothing_else() {
    let (mut event_loop, token, mut client, _) = connection(Next::Read);
    event_loop.send(token, b"short");
    assert_changes(&[], "a connection that is reading sent a reply that fitted");
    event_loop.send(token, &vec![0; 1 << 20]);
    assert_changes(&[EpollFlags::EPOLLOUT], "it was given more output than fits");
    event_loop.send(token, b"more");
    assert_changes(&[], "it was given more, while output was waiting");
    let mut received = Vec::new();
    wait_until("the client has all the output", || {
        let _ = client.read_to_end(&mut received);
        turn(&mut event_loop, Duration::ZERO);
        received.len() >= "short".len() + (1 << 20) + "more".len()
    });
    assert_changes(&[EpollFlags::EPOLLIN], "the output was sent, over several turns");
    event_loop.close(token);
    assert_changes(&[], "it went from reading to lingering");

    let (mut event_loop, token, _client, _) = connection(Next::Sleep(HOUR));
    assert_changes(&[EpollFlags::empty()], "a new connection went to sleep");
    event_loop.send(token, &vec![0; 1 << 20]);
    assert_changes(
        &[EpollFlags::EPOLLOUT],
        "a sleeping connection was given more output than fits",
    );
}

#[test]
fn a_change_of_interest_that_fails_closes_the_connection() {
    let (mut event_loop, token, _client, status) = connection(Next::Read);
    FAILURE.set(Some(("epoll_ctl", 0, Errno::ENOMEM)));
    event_loop.send(token, &vec![0; 1 << 20]);
    assert_eq!(
        status.connections(),
        0,
        "`Poller::modify` failed; `update_interest` should return that, so that the loop closes the connection"
    );
}

fn listener() -> Listener {
    Listener::bind(&ServerOptions::new("127.0.0.1:0"), SockFlag::SOCK_NONBLOCK).unwrap()
}

/// Connects clients to a listener that has none waiting, and returns once all are in its queue.
fn queue_up(listener: &Listener, count: usize) -> Vec<TcpStream> {
    let clients =
        Vec::from_iter((0..count).map(|_| TcpStream::connect(listener.address()).unwrap()));
    wait_until("the clients are in the listen queue", || {
        let (fd, mut info) = (listener.as_fd().as_raw_fd(), [0_u32; 8]);
        let (room, mut length) = (info.as_mut_ptr().cast(), mem::size_of_val(&info) as socklen_t);
        // SAFETY: the call writes at most `length` bytes, which is the size of `info`.
        unsafe { libc::getsockopt(fd, libc::IPPROTO_TCP, libc::TCP_INFO, room, &raw mut length) };
        // `tcpi_unacked`, which for a listener is the length of its queue.
        info[6] as usize == count
    });
    clients
}

#[test]
fn a_batch_is_all_who_are_waiting_up_to_the_limit() {
    let listener = listener();
    let _clients = queue_up(&listener, LARGEST_ACCEPT_BATCH + 6);
    for (waiting, expected) in [(LARGEST_ACCEPT_BATCH + 6, LARGEST_ACCEPT_BATCH), (6, 6), (0, 0)] {
        let mut batch = Vec::new();
        accept_batch(&listener, &mut batch).expect("an empty queue is no error");
        assert_eq!(
            batch.len(),
            expected,
            "the size of the batch, when {waiting} clients were waiting"
        );
    }
}

#[test]
fn after_any_error_the_acceptor_keeps_its_clients_pauses_and_resumes() {
    for errno in [Errno::EMFILE, Errno::ENOBUFS] {
        let mut event_loop = EventLoop::new(HOUR).unwrap();
        let mut acceptor = Acceptor::new(listener(), &mut event_loop, "listener").unwrap();
        let _clients = queue_up(acceptor.listener(), 3);
        for (call, before) in [("accept4", 2), ("epoll_ctl", 0)] {
            let what =
                format!("`{call}` failed with {errno:?} after {before} clients had been accepted");
            FAILURE.set(Some((call, before, errno)));
            let start = Instant::now();
            let accepted = acceptor.accept(&mut event_loop).len();
            assert_eq!(accepted, before, "{what}, and just those should be returned");
            assert_eq!(
                turn(&mut event_loop, DEADLINE / 3),
                ["listener"],
                "{what}, so a timer should report the acceptor's label, once"
            );
            let paused = start.elapsed();
            assert!(
                paused >= ACCEPT_PAUSE,
                "{what}, and it was reported again after {paused:?}; it should not be watched for {ACCEPT_PAUSE:?}"
            );
        }
        assert_eq!(
            acceptor.accept(&mut event_loop).len(),
            1,
            "the pause is over, so the client who is left should be accepted"
        );
        let _newcomer = queue_up(acceptor.listener(), 1);
        assert_eq!(
            turn(&mut event_loop, DEADLINE / 3),
            ["listener"],
            "the pause is over, so the listener should be watched again"
        );
    }
}
