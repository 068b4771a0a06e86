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
    assert_eq!(
        passed_on.get(),
        3,
        "three stacks came back to a pool that keeps two, so the third should go to the source"
    );
    assert_eq!(
        take_three(&mut pool).map(|stack| stack.size() >> 16),
        [2, 1, 4],
        "stacks 1 and 2 were kept, in that order. They should come newest first, and then a new one"
    );
    let mut keeps_none = StackPool::new(Growing(0, Rc::clone(&passed_on)), 0);
    let stack = keeps_none.take().unwrap();
    keeps_none.give_back(stack);
    assert_eq!(passed_on.get(), 1, "a pool that keeps none should pass on every stack");
}

#[test]
fn a_buffer_comes_back_empty_and_only_an_empty_one_is_reclaimed() {
    let (pool, mut used) = (BufferPool::new(4096, true), Buffer::with_capacity(5000));
    used.append(b"secret");
    pool.reclaim(&mut used);
    assert_eq!(&used[..], b"secret", "`reclaim` should leave a buffer that holds bytes alone");
    pool.give_back(used);

    let mut empty = Buffer::with_capacity(6000);
    pool.reclaim(&mut empty);
    assert_eq!(empty.capacity(), 0, "`reclaim` should take all the memory of an empty buffer");
    let taken = [(); 3].map(|()| pool.take()).map(|buffer| (buffer.capacity(), buffer.len()));
    assert_eq!(
        taken,
        [(6000, 0), (5000, 0), (4096, 0)],
        "the pool was given 5000 bytes and then 6000. As (capacity, length), they should come back \
         empty and newest first, and then a new buffer"
    );
}

#[test]
fn the_buffer_pool_is_bounded() {
    let kept = |pool: &BufferPool, capacity| {
        (0..100).for_each(|_| pool.give_back(Buffer::with_capacity(capacity)));
        (0..100).filter(|_| pool.take().capacity() == capacity).count()
    };
    let pool = BufferPool::new(4096, true);
    assert_eq!(
        [kept(&pool, 1024), kept(&pool, LARGEST_KEPT + 1)],
        [0, 0],
        "it should keep no buffer that is under `size`, and none over `LARGEST_KEPT`"
    );
    assert_eq!(
        [kept(&pool, LARGEST_KEPT), kept(&pool, LARGEST_KEPT)],
        [16, 16],
        "it was filled and emptied twice, and should have kept 2 MiB of buffers each time"
    );
    assert_eq!(
        kept(&BufferPool::new(4096, false), 8192),
        0,
        "a pool with no room should keep nothing"
    );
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
    received
        .inspect_err(|error| {
            assert_eq!(error.kind(), ErrorKind::WouldBlock, "a read of a sound socket failed")
        })
        .ok()
}

#[test]
fn after_a_short_read_nothing_is_read_until_an_event() {
    let ((mut client, socket), mut known) = (socket_pair(), Input::new(true));
    for _ in 0..2 {
        client.write_all(b"hello").unwrap();
        known.on_event(EpollFlags::EPOLLOUT);
        assert_eq!(
            read(&mut known, &socket),
            None,
            "with only EPOLLOUT since the input was last empty, it should not ask the kernel"
        );
        known.on_event(EpollFlags::EPOLLIN | EpollFlags::EPOLLOUT);
        assert_eq!(read(&mut known, &socket), Some(5), "after EPOLLIN, it should read the 5 bytes");
    }
    let mut switched_off = Input::new(false);
    for _ in 0..2 {
        client.write_all(b"hello").unwrap();
        assert_eq!(
            read(&mut switched_off, &socket),
            Some(5),
            "`AlwaysAsk` should read with no event"
        );
        switched_off.on_event(EpollFlags::EPOLLIN);
    }
    assert_eq!(switched_off, Input::AlwaysAsk, "no read or event should end `AlwaysAsk`");
}

#[test]
fn a_read_that_fills_its_room_is_followed_by_another() {
    let ((mut client, socket), mut known) = (socket_pair(), Input::new(true));
    client.write_all(&[0; 8192]).unwrap();
    known.on_event(EpollFlags::EPOLLIN);
    let counts = [(); 3].map(|()| read(&mut known, &socket));
    assert_eq!(
        counts,
        [Some(4096), Some(4096), None],
        "8192 bytes came with one event. Two reads should fill their room, and a third block"
    );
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
    assert_eq!(
        [(); 2].map(|()| read(&mut known, &socket)),
        [Some(5), Some(0)],
        "5 bytes came with EPOLLRDHUP, so the short read should be followed by one for end of file"
    );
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

/// The events for which each descriptor is registered with any of the server's epoll instances.
fn registrations(server: &Server) -> Vec<(String, EpollFlags)> {
    let parse = |line: &str| {
        let words = Vec::from_iter(line.strip_prefix("tfd:")?.split_whitespace());
        let events = u32::from_str_radix(words[2], 16).unwrap();
        Some((words[0].to_owned(), EpollFlags::from_bits_retain(events as i32)))
    };
    let files = fs::read_dir(format!("/proc/{}/fdinfo", server.pid())).unwrap();
    let text = String::from_iter(files.flat_map(|file| fs::read_to_string(file?.path())));
    text.lines().filter_map(parse).collect()
}

#[test]
fn on_edges_each_socket_is_registered_for_everything_under_its_own_token() {
    let flags = "--listen 127.0.0.1:0 --service echo --workers 0 --io edge --park-idle off";
    let server = Server::start(command(SERVER).args(flags.split(' ')));
    let clients = [(); 3].map(|()| server.connect());
    for mut client in clients.iter().rev().cycle().take(6) {
        client.write_all(b"x").unwrap();
        let why = "one of three clients should have an echo. Has each socket its own token?";
        client.read_exact(&mut [0]).expect(why);
    }
    let wanted = EpollFlags::EPOLLIN
        | EpollFlags::EPOLLOUT
        | EpollFlags::EPOLLET
        | skip_reads::MORE_THAN_DATA;
    let all = registrations(&server);
    assert_eq!(
        all.iter().filter(|(_, events)| events.contains(wanted)).count(),
        clients.len(),
        "each client should be registered for {wanted:?}. The descriptors have {all:#?}"
    );
}

#[test]
fn a_parked_connection_gets_a_whole_timeout_after_each_reply() {
    assert_checks_pass("--io level", &["idle::the_timeout_runs_from_the_last_byte"]);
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
    assert!(
        mappings < 200,
        "200 idle clients should hold no stacks, but have left it with {mappings} mappings"
    );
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
    assert!(
        received == fs::read(SERVER).unwrap()[100..600_000],
        "a range was sent in pieces, and exactly its bytes should have arrived"
    );
    assert_eq!(file.stream_position().unwrap(), 0, "the file's own position should not move");

    let bottomless = OwnedFd::from(File::create("/dev/null").unwrap()).into();
    let mut range = FileRange::new(file, 0..2 << 20);
    sendfile::send_some(&bottomless, &mut range).unwrap();
    assert!(range.len() >= 1 << 20, "one call should send no more than `LARGEST_CALL`");
}

/// How many calls that write this thread has made, if the kernel counts them.
fn writes_so_far() -> Option<u64> {
    let counts = fs::read_to_string("/proc/thread-self/io").ok()?;
    counts.lines().find_map(|line| line.strip_prefix("syscw: "))?.parse().ok()
}

#[test]
fn sendfile_is_called_once_and_its_other_errors_are_passed_on() {
    let ((client, socket), length) = (socket_pair(), fs::metadata(SERVER).unwrap().len());
    let mut range = FileRange::new(File::open(SERVER).unwrap(), length - 10..length + 5);
    let before = writes_so_far();
    let sent = sendfile::send_some(&socket, &mut range);
    let calls = writes_so_far().zip(before).map_or(0, |(after, before)| after - before);
    assert!(calls <= 1, "`send_some` should make one call, but made {calls}");
    sent.expect("the file has 10 of the range's 15 bytes, so the first call should succeed");
    assert_eq!(range.len(), 5, "10 of 15 bytes were sent, and the range should move on by those");

    let mut range = FileRange::new(File::open(SERVER).unwrap(), 0..length);
    let mut next_error = || {
        (0..1000).find_map(|_| {
            let before = range.len();
            let error = sendfile::send_some(&socket, &mut range).err()?;
            assert_eq!(range.len(), before, "a call that fails should not move the range");
            Some(error.kind())
        })
    };
    assert_eq!(next_error(), Some(ErrorKind::WouldBlock), "a full socket should give EAGAIN");
    client.shutdown(Shutdown::Both).unwrap();
    assert_eq!(next_error(), Some(ErrorKind::BrokenPipe), "a closed socket should give EPIPE");
}

#[test]
fn sendfile_fails_on_a_file_that_has_shrunk_or_cannot_be_sent() {
    let (_client, socket) = socket_pair();
    let error = |file, start| {
        let mut range = FileRange::new(File::open(file).unwrap(), start..start + 10);
        sendfile::send_some(&socket, &mut range).map_err(|error| error.kind())
    };
    assert_eq!(
        error(SERVER, fs::metadata(SERVER).unwrap().len()),
        Err(ErrorKind::UnexpectedEof),
        "a range past the end of its file sends nothing, which `take_with` should make an error"
    );
    assert_eq!(
        error("/", 0),
        Err(ErrorKind::Unsupported),
        "`sendfile` gives EINVAL for a folder, which should become `Unsupported`"
    );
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
    let mut executor = Executor::new(|_| panic!("a wake at home should not be sent home"));
    let wakers = three_polls(&mut executor, false);
    for (wakes, polls) in [(0, 1), (0, 1), (5, 2), (1, 3), (1, 3)] {
        (0..wakes).for_each(|_| wakers.borrow()[0].wake_by_ref());
        executor.run_ready();
        assert_eq!(
            (wakers.borrow().len(), executor.has_ready()),
            (polls, false),
            "a task that finishes at its third poll had {wakes} more wakes and a turn. It should have \
             had {polls} polls in all, and left nothing ready"
        );
    }
    assert_eq!(Rc::strong_count(&wakers), 1, "a future that has finished should be dropped");
}

#[test]
fn a_task_that_wakes_itself_waits_for_the_next_turn() {
    let mut executor = Executor::new(|_| panic!("a wake at home should not be sent home"));
    let wakers = three_polls(&mut executor, true);
    for polls in [1, 2, 3, 3] {
        executor.run_ready();
        assert_eq!(
            wakers.borrow().len(),
            polls,
            "a task that wakes itself should be polled once in each turn, until it finishes at its third"
        );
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
    posted.try_recv().expect("a wake on another thread should call `wake_at_home`").wake();
    executor.run_ready();
    assert_eq!(wakers.borrow().len(), 2, "the waker that was sent home should bring a second poll");
}
