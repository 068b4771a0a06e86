//! The optimisations one at a time, so that a lab's task can be tested before the next is done.
//! Those that are private to the crate are compiled here a second time.

#![allow(dead_code)]

#[path = "../src/buffer_pool.rs"]
mod buffer_pool;
#[path = "../src/stackless/executor.rs"]
mod executor;
#[path = "../src/sendfile.rs"]
mod sendfile;
#[path = "../src/driver/skip_reads.rs"]
mod skip_reads;

use std::cell::{Cell, RefCell};
use std::fs::{self, File};
use std::future::poll_fn;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::sync::mpsc;
use std::task::{Poll, Waker};
use std::thread;

use five_servers_check::{STEPS, Verdict, find};
use five_servers_common::{Buffer, FileRange};
use five_servers_examples::{Server, command, exchange};
use nix::sys::epoll::EpollFlags;
use step01_blocking::Socket;
use step04_coroutines::{Stack, StackSource};
use step05_tuning::StackPool;

use buffer_pool::{BufferPool, LARGEST_KEPT};
use executor::Executor;
use skip_reads::Input;

const SERVER: &str = env!("CARGO_BIN_EXE_step05-tuning");

#[test]
fn the_stack_pool_hands_out_the_newest_and_passes_on_what_it_cannot_keep() {
    /// Gives each stack a size of its own, by which it is known again.
    struct Growing(usize, Rc<Cell<usize>>);
    impl StackSource for Growing {
        fn take(&mut self) -> io::Result<Stack> {
            self.0 += 1;
            Stack::new(self.0 << 16)
        }
        fn give_back(&mut self, stack: Stack) {
            self.1.set(stack.size() >> 16);
        }
    }
    let passed_on = Rc::default();
    let mut pool = StackPool::new(Growing(0, Rc::clone(&passed_on)), 2);
    let take_three = |pool: &mut StackPool<Growing>| [(); 3].map(|()| pool.take().unwrap());
    for stack in take_three(&mut pool) {
        pool.give_back(stack);
    }
    assert_eq!(passed_on.get(), 3, "the third should go back to the source");
    assert_eq!(take_three(&mut pool).map(|stack| stack.size() >> 16), [2, 1, 4]);
}

#[test]
fn a_buffer_comes_back_empty_and_only_an_empty_one_is_reclaimed() {
    let (pool, mut used) = (BufferPool::new(4096, true), Buffer::with_capacity(5000));
    used.append(b"secret");
    pool.reclaim(&mut used);
    assert_eq!(&used[..], b"secret");
    pool.give_back(used);

    let mut empty = Buffer::with_capacity(6000);
    pool.reclaim(&mut empty);
    assert_eq!(empty.capacity(), 0);
    let taken = [(); 3].map(|()| pool.take()).map(|buffer| (buffer.capacity(), buffer.len()));
    assert_eq!(taken, [(6000, 0), (5000, 0), (4096, 0)]);
}

#[test]
fn the_buffer_pool_is_bounded() {
    let kept = |pool: &BufferPool, capacity| {
        (0..100).for_each(|_| pool.give_back(Buffer::with_capacity(capacity)));
        (0..100).filter(|_| pool.take().capacity() == capacity).count()
    };
    let pool = BufferPool::new(4096, true);
    assert_eq!([kept(&pool, 1024), kept(&pool, LARGEST_KEPT + 1)], [0, 0], "too small, too large");
    assert_eq!(
        [kept(&pool, LARGEST_KEPT), kept(&pool, LARGEST_KEPT)],
        [16, 16],
        "2 MiB, each time"
    );
    assert_eq!(kept(&BufferPool::new(4096, false), 8192), 0, "a pool that is switched off");
}

/// The client's end and the server's. Unlike TCP, a write is ready at the other end at once.
fn socket_pair() -> (UnixStream, Socket) {
    let (client, server) = UnixStream::pair().unwrap();
    server.set_nonblocking(true).unwrap();
    (client, OwnedFd::from(server).into())
}

/// `None` is `WouldBlock`.
fn read(known: &mut Input, socket: &Socket) -> Option<usize> {
    let received = known.receive(socket, &mut Buffer::with_capacity(4096));
    received.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::WouldBlock)).ok()
}

#[test]
fn after_a_short_read_nothing_is_read_until_an_event() {
    let ((mut client, socket), mut known) = (socket_pair(), Input::new(true));
    for _ in 0..2 {
        client.write_all(b"hello").unwrap();
        known.on_event(EpollFlags::EPOLLOUT);
        assert_eq!(read(&mut known, &socket), None, "it should not have asked the kernel");
        known.on_event(EpollFlags::EPOLLIN | EpollFlags::EPOLLOUT);
        assert_eq!(read(&mut known, &socket), Some(5));
    }
    let mut switched_off = Input::new(false);
    for _ in 0..2 {
        client.write_all(b"hello").unwrap();
        assert_eq!(read(&mut switched_off, &socket), Some(5));
        switched_off.on_event(EpollFlags::EPOLLIN);
    }
    assert_eq!(switched_off, Input::AlwaysAsk);
}

#[test]
fn a_read_that_fills_its_room_is_followed_by_another() {
    let ((mut client, socket), mut known) = (socket_pair(), Input::new(true));
    client.write_all(&[0; 8192]).unwrap();
    known.on_event(EpollFlags::EPOLLIN);
    let counts = [(); 3].map(|()| read(&mut known, &socket));
    assert_eq!(counts, [Some(4096), Some(4096), None], "`None` is `WouldBlock`");
    assert_eq!(known, Input::Empty, "EAGAIN also shows that the socket is empty");

    client.write_all(&[0; 65537]).unwrap();
    known.on_event(EpollFlags::EPOLLIN);
    known.receive(&socket, &mut Buffer::with_capacity(1 << 20)).unwrap();
    assert_eq!(read(&mut known, &socket), Some(1), "`fill` may lend less than the buffer has");
}

#[test]
fn an_end_of_file_that_came_with_the_data_is_seen() {
    let ((mut client, socket), mut known) = (socket_pair(), Input::new(true));
    client.write_all(b"hello").unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    known.on_event(EpollFlags::EPOLLIN | EpollFlags::EPOLLRDHUP);
    assert_eq!([(); 2].map(|()| read(&mut known, &socket)), [Some(5), Some(0)]);
}

fn assert_checks_pass(flags: &str, checks: &[&str]) {
    let flags = format!("--workers 0 --sendfile off {flags}");
    let subject = STEPS[4].subject(SERVER).with_arguments(flags.split(' '));
    for name in checks {
        if let Verdict::Failed(failure) = find(name).expect(name).run(&subject).verdict {
            panic!("{name}\n{failure}");
        }
    }
}

const NOTHING_IS_LOST: &[&str] = &[
    "echo::answers_many_messages_on_one_connection",
    "echo::a_burst_larger_than_one_read_is_all_returned",
    "echo::data_and_a_half_close_may_arrive_together",
    "echo::a_half_close_behind_unsent_output_loses_nothing",
    "lines::a_last_line_needs_no_ending",
    "limits::an_upload_sent_without_waiting_gets_the_whole_413",
];

#[test]
fn on_edges_nothing_is_lost() {
    let checks = [NOTHING_IS_LOST, &["echo::bytes_behind_urgent_data_are_not_stranded"]].concat();
    assert_checks_pass("--io edge --park-idle off", &checks);
}

#[test]
fn on_edges_waiting_is_free() {
    assert_checks_pass("--io edge --park-idle off", &["waiting::idle_clients_cost_no_cpu"]);
}

#[test]
fn parked_connections_are_served_as_before() {
    assert_checks_pass("--io level", NOTHING_IS_LOST);
}

#[test]
fn idle_connections_hold_no_stacks() {
    // With these flags, each stack is two mappings.
    let flags = "--listen 127.0.0.1:0 --service echo --workers 0 --io level --light-guards off";
    let server = Server::start(command(SERVER).args(flags.split(' ')));
    let clients = Vec::from_iter((0..200).map(|_| server.connect()));
    for client in &clients {
        exchange(client, "ping", "ping");
    }
    let mappings =
        fs::read_to_string(format!("/proc/{}/maps", server.pid())).unwrap().lines().count();
    assert!(mappings < 200, "200 idle clients have left it with {mappings} mappings");
}

#[test]
fn sendfile_sends_a_range_in_pieces_and_leaves_the_files_position_alone() {
    let ((mut client, socket), mut file) = (socket_pair(), File::open(SERVER).unwrap());
    let mut range = FileRange::new(file.try_clone().unwrap(), 100..600_000);
    client.set_nonblocking(true).unwrap();
    let mut received = Vec::new();
    for _ in 0..1000 {
        if !range.is_empty() {
            sendfile::send_some(&socket, &mut range).expect("a partial write is no error");
        }
        let _ = client.read_to_end(&mut received);
    }
    assert!(received == fs::read(SERVER).unwrap()[100..600_000], "those are not the range's bytes");
    assert_eq!(file.stream_position().unwrap(), 0);

    let bottomless = OwnedFd::from(File::create("/dev/null").unwrap()).into();
    let mut range = FileRange::new(file, 0..2 << 20);
    sendfile::send_some(&bottomless, &mut range).unwrap();
    assert!(range.len() >= 1 << 20, "one call should send no more than `LARGEST_CALL`");
}

#[test]
fn sendfile_fails_on_a_file_that_has_shrunk_or_cannot_be_sent() {
    let (_client, socket) = socket_pair();
    let error = |file, start| {
        let mut range = FileRange::new(File::open(file).unwrap(), start..start + 10);
        sendfile::send_some(&socket, &mut range).map_err(|error| error.kind())
    };
    assert_eq!(error(SERVER, fs::metadata(SERVER).unwrap().len()), Err(ErrorKind::UnexpectedEof));
    assert_eq!(error("/", 0), Err(ErrorKind::Unsupported));
}

/// Spawns a task that finishes at its third poll. Returns the waker of each poll so far.
fn three_polls(executor: &mut Executor, wakes_itself: bool) -> Rc<RefCell<Vec<Waker>>> {
    let wakers = Rc::new(RefCell::new(Vec::new()));
    let theirs = Rc::clone(&wakers);
    executor.spawn(poll_fn(move |context| {
        theirs.borrow_mut().push(context.waker().clone());
        if wakes_itself {
            context.waker().wake_by_ref();
        }
        if theirs.borrow().len() < 3 { Poll::Pending } else { Poll::Ready(()) }
    }));
    wakers
}

#[test]
fn a_task_is_polled_once_for_any_number_of_wakes_and_dropped_when_done() {
    let mut executor = Executor::new(|_| panic!("it was woken at home"));
    let wakers = three_polls(&mut executor, false);
    for (wakes, polls) in [(0, 1), (0, 1), (5, 2), (1, 3), (1, 3)] {
        (0..wakes).for_each(|_| wakers.borrow()[0].wake_by_ref());
        executor.run_ready();
        assert_eq!((wakers.borrow().len(), executor.has_ready()), (polls, false));
    }
    assert_eq!(Rc::strong_count(&wakers), 1, "the finished future has not been dropped");
}

#[test]
fn a_task_that_wakes_itself_waits_for_the_next_turn() {
    let mut executor = Executor::new(|_| panic!("it was woken at home"));
    let wakers = three_polls(&mut executor, true);
    for polls in [1, 2, 3, 3] {
        executor.run_ready();
        assert_eq!(wakers.borrow().len(), polls);
    }
}

#[test]
fn a_wake_from_another_thread_is_sent_home() {
    let (post, posted) = mpsc::channel();
    let mut executor = Executor::new(move |waker| post.send(waker).unwrap());
    let wakers = three_polls(&mut executor, false);
    executor.run_ready();
    let waker = wakers.borrow()[0].clone();
    thread::spawn(|| waker.wake()).join().unwrap();
    posted.try_recv().expect("`wake_at_home` was not called").wake();
    executor.run_ready();
    assert_eq!(wakers.borrow().len(), 2);
}
