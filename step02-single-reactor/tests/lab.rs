//! The parts of the server one at a time, so that a lab's task can be tested before the next is done.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};
use std::{iter, thread};

use five_servers_common::options::ServerOptions;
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
        poller.wait(deadline).expect("a wait should not fail, whatever its deadline");
        let events = Vec::from_iter(iter::from_fn(|| poller.next_event()).take(9));
        assert!(
            events.iter().all(|event| event.flags == EpollFlags::EPOLLIN),
            "each event should have epoll's flags, which are EPOLLIN here: {events:?}"
        );
        let mut keys = Vec::from_iter(events.iter().map(|event| event.key));
        keys.sort();
        keys
    };
    assert_eq!(keys(Some(Instant::now() - MOMENT)), [], "a deadline that has passed does not wait");
    pairs[0].0.write_all(b"x").unwrap();
    pairs[2].0.write_all(b"x").unwrap();
    assert_eq!(
        keys(None),
        [10, 12],
        "the sockets with these keys have input, and each should be reported once"
    );
    pairs[0].1.read_exact(&mut [0]).unwrap();
    assert_eq!(
        keys(Some(Instant::now() + 1_000_000 * MINUTE)),
        [12],
        "only the socket with key 12 still has input"
    );

    poller.wait(None).unwrap();
    pairs[2].1.read_exact(&mut [0]).unwrap();
    poller.wait(Some(Instant::now())).unwrap();
    let left = poller.next_event();
    assert!(
        left.is_none(),
        "nothing was ready at the last wait, but {left:?} is left from the one before"
    );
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
        assert!(
            poller.next_event().is_some(),
            "signals came during a wait of 65.54 s, and it ended with nothing ready"
        );
    });
}

#[test]
fn a_stale_token_finds_nothing_though_its_slot_is_used_again() {
    let mut slab = Slab::new();
    let (old, other) = (slab.insert("old"), slab.insert("other"));
    assert_eq!(slab.remove(old), Some("old"), "`remove` should return the token's value");
    assert_eq!(slab.remove(old), None, "a second `remove` with one token should find nothing");
    let unborn = Token::from(u64::from(old) + (1 << 32));
    assert_eq!(
        slab.remove(unborn),
        None,
        "a vacant slot should give nothing, whatever the token's generation"
    );
    assert_eq!(
        slab.len(),
        1,
        "of two values one was removed, so its slot should be in `vacant` just once"
    );
    let new = slab.insert("new");
    assert_eq!(
        new.index(),
        old.index(),
        "a value was removed and another inserted, so the slot should be used again"
    );
    for (stale, what) in [
        (old, "a removed value, whose slot now holds another"),
        (Token::from(99), "a slot that does not exist"),
    ] {
        assert_eq!(slab.get(stale), None, "`get` should find nothing for the token of {what}");
        assert_eq!(
            slab.get_mut(stale),
            None,
            "`get_mut` should find nothing for the token of {what}"
        );
        assert_eq!(
            slab.remove(stale),
            None,
            "`remove` should find nothing for the token of {what}"
        );
    }
    *slab.get_mut(new).expect("`get_mut` should find the value of a live token") = "changed";
    assert_eq!(
        (slab.get(new), slab.get(other)),
        (Some(&"changed"), Some(&"other")),
        "one of two live values was changed through `get_mut`, and `get` should find each"
    );
}

fn minutes_to_next<T>(timers: &mut Timers<T>, now: Instant) -> Option<u64> {
    timers.next_deadline().map(|deadline| (deadline - now).as_secs() / 60)
}

#[test]
fn timers_fire_in_order_and_only_when_due() {
    let (mut timers, now) = (Timers::new(), Instant::now());
    for (minutes, name) in [(3, "last"), (1, "first"), (2, "second"), (2, "third")] {
        timers.add(now + minutes * MINUTE, name);
    }
    assert_eq!(
        minutes_to_next(&mut timers, now),
        Some(1),
        "timers are set for minutes 3, 1, 2 and 2; which is the next deadline?"
    );
    assert_eq!(timers.pop_due(now), None, "at minute 0, no timer is due");
    let due = Vec::from_iter(iter::from_fn(|| timers.pop_due(now + 2 * MINUTE)).take(9));
    assert_eq!(
        due,
        ["first", "second", "third"],
        "at minute 2, the timers for minutes 1, 2 and 2 are due, in that order"
    );
    assert_eq!(minutes_to_next(&mut timers, now), Some(3), "only the timer for minute 3 is left");
}

#[test]
fn a_cancelled_timer_neither_fires_nor_sets_the_deadline() {
    let (mut timers, now) = (Timers::new(), Instant::now());
    let [a, b, _, d, _] =
        [0, 1, 2, 3, 4].map(|minutes| timers.add(now + minutes * MINUTE, minutes));
    let late = now + 9 * MINUTE;
    assert_eq!(
        timers.cancel(a),
        Some(0),
        "cancelling the timer for minute 0 should return its value"
    );
    assert_eq!(timers.cancel(a), None, "cancelling it again should find nothing");
    assert_eq!(
        minutes_to_next(&mut timers, now),
        Some(1),
        "minute 0 is cancelled, so minute 1 is the next deadline"
    );
    assert_eq!(timers.pop_due(late), Some(1), "minute 0 is cancelled, so minute 1 fires first");
    assert_eq!(timers.cancel(b), None, "minute 1 has fired, so cancelling it should find nothing");
    assert_eq!(timers.pop_due(late), Some(2), "minute 2 should fire after minute 1");
    assert_eq!(
        timers.cancel(d),
        Some(3),
        "cancelling the timer for minute 3 should return its value"
    );
    assert_eq!(timers.pop_due(late), Some(4), "minute 3 is cancelled, so minute 4 fires next");
    assert_eq!(
        minutes_to_next(&mut timers, now),
        None,
        "every timer has fired or been cancelled, so there is no deadline"
    );
}

#[test]
fn cancelled_timers_at_the_top_neither_hide_the_next_nor_fire_it_early() {
    let (mut timers, now) = (Timers::new(), Instant::now());
    let ids = Vec::from_iter((0..20).map(|minutes| timers.add(now + minutes * MINUTE, minutes)));
    let cancel =
        |timers: &mut Timers<u32>, minutes: [usize; 2]| minutes.map(|it| timers.cancel(ids[it]));
    cancel(&mut timers, [0, 1]);
    assert_eq!(
        timers.pop_due(now + MINUTE),
        None,
        "minutes 0 and 1 are cancelled, so at minute 1 nothing is due"
    );
    assert_eq!(timers.pop_due(now + 2 * MINUTE), Some(2), "at minute 2, its timer is due");
    cancel(&mut timers, [3, 4]);
    assert_eq!(
        timers.pop_due(now + 5 * MINUTE),
        Some(5),
        "minutes 3 and 4 are cancelled, so at minute 5 its own timer fires"
    );
    cancel(&mut timers, [6, 7]);
    assert_eq!(
        minutes_to_next(&mut timers, now),
        Some(8),
        "minutes 6 and 7 are cancelled, so minute 8 is the next deadline"
    );
}

#[test]
fn cancelled_timers_do_not_pile_up() {
    let (mut timers, now) = (Timers::new(), Instant::now());
    timers.add(now, "live");
    for at_once in [1; 100].into_iter().chain([100, 101, 102]) {
        let doomed = Vec::from_iter((0..at_once).map(|_| timers.add(now + MINUTE, "cancelled")));
        for timer in doomed {
            timers.cancel(timer);
        }
        let entries = format!("{timers:?}").matches("deadline").count();
        assert!(
            entries <= 10,
            "timers were added and then cancelled, {at_once} at a time. The heap holds {entries} entries for one live timer, and may hold 10"
        );
    }
    assert_eq!(
        timers.pop_due(now),
        Some("live"),
        "clearing out cancelled timers should keep the live one"
    );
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
    assert_eq!(
        turn(&mut event_loop),
        ["socket", "timer"],
        "a socket is readable and a timer is due, and one turn should report both, in that order"
    );

    event_loop.set_timer(Duration::ZERO, "due");
    event_loop.wait().unwrap();
    event_loop.unwatch(&server, token).unwrap();
    event_loop.set_timer(Duration::from_nanos(1), "new timer");
    thread::sleep(MOMENT);
    let notice = event_loop.next_notice();
    assert!(
        matches!(notice, Some(Notice::Ready("due"))),
        "the event of a socket that is no longer watched should be passed over, and the timer behind it reported; it gave {notice:?}"
    );
    assert!(
        event_loop.next_notice().is_none(),
        "a timer that fell due after the loop woke should wait for the next turn"
    );
    assert_eq!(
        turn(&mut event_loop),
        ["new timer"],
        "the timer that was set in the last turn is due in this one"
    );
}

#[test]
fn an_acceptor_takes_a_batch_at_a_time_and_an_empty_queue_is_no_error() {
    let listener = Listener::bind(&ServerOptions::new("127.0.0.1:0"), SockFlag::SOCK_NONBLOCK);
    let mut event_loop = EventLoop::new(MINUTE).unwrap();
    let mut acceptor = Acceptor::new(listener.unwrap(), &mut event_loop, "listener").unwrap();
    let clients = [(); 70].map(|()| TcpStream::connect(acceptor.listener().address()).unwrap());
    let mut accepted = 0;
    while accepted < clients.len() {
        assert_eq!(
            turn(&mut event_loop),
            ["listener"],
            "{accepted} of 70 clients have been accepted, so the listener should be reported"
        );
        let batch = acceptor.accept(&mut event_loop).len();
        assert!(
            (1..=64).contains(&batch),
            "clients were waiting, and it took {batch} in one turn; it should take from 1 to 64"
        );
        accepted += batch;
    }
    event_loop.set_timer(2 * ACCEPT_PAUSE, "rested");
    assert_eq!(
        turn(&mut event_loop),
        ["rested"],
        "it has paused, though an empty queue is no error"
    );
}
