//! The scheduler and the waits, taken one turn at a time from the test's own loop.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::time::{Duration, Instant};

use step04_coroutines::{
    BUDGET, Direction, Scheduler, poll_descriptors, retry_until_ready, run, run_ready, sleep,
    spawn, spend_budget, start, wait, wake_all, yield_now,
};

const HOUR: Duration = Duration::from_secs(3600);

thread_local! {
    static NOTES: RefCell<Vec<String>> = RefCell::default();
    /// The bytes that this thread has allocated, and not freed.
    static HELD: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: `System` does the work.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get() + layout.size() as isize);
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        // SAFETY: the caller's promise is the same.
        unsafe { System.dealloc(block, layout) }
    }
}

fn note(text: impl ToString) {
    NOTES.with_borrow_mut(|notes| notes.push(text.to_string()));
}

/// What has been noted since the last call.
fn notes() -> String {
    NOTES.take().join(" ")
}

fn notes_of_a_turn() -> String {
    poll_descriptors().unwrap();
    run_ready();
    notes()
}

fn with_own_loop(test: impl FnOnce()) {
    Scheduler::new().unwrap().with_own_loop(test);
}

#[test]
fn a_turn_resumes_all_that_were_queued_and_none_that_joined_them() {
    with_own_loop(|| {
        for name in ["a", "b", "c"] {
            let body = move || {
                yield_now()?;
                note(format!("{name}1"));
                if name == "a" {
                    spawn(|| note("spawned"))?;
                }
                yield_now().map(|()| note(format!("{name}2")))
            };
            start(move || drop(body())).unwrap();
        }
        assert_eq!(
            notes_of_a_turn(),
            "a1 b1 c1",
            "three were queued, and each yields again. One `run_ready` should resume each once, \
             and leave the one that `a` spawns"
        );
        assert_eq!(notes_of_a_turn(), "spawned a2 b2 c2", "the next turn should run all four");
    });
}

#[test]
fn every_timer_that_is_due_is_woken_and_the_next_one_ends_the_sleep() {
    with_own_loop(|| {
        assert_eq!(run_ready(), None, "with no coroutines, `sleep_deadline` should be `None`");
        let now = Instant::now();
        let (soon, late) = (now + HOUR, now + 2 * HOUR);
        for (name, deadline) in [("late", late), ("due", now), ("soon", soon), ("due", now)] {
            start(move || _ = wait(Some(deadline), |_| Ok(())).map(|()| note(name))).unwrap();
        }
        let deadline = run_ready();
        assert_eq!(notes(), "due due", "of four timers, the two that are due should be woken");
        assert_eq!(deadline, Some(soon), "`sleep_deadline` should be that of the next timer");

        start(|| _ = yield_now().and_then(|()| yield_now())).unwrap();
        assert!(
            run_ready().is_some_and(|deadline| deadline <= Instant::now()),
            "a coroutine is ready, so `sleep_deadline` should be the present, whatever the timers"
        );
    });
}

#[test]
fn one_that_waits_is_not_queued_whatever_the_one_that_started_it_does() {
    with_own_loop(|| {
        start(|| {
            start(|| _ = wait(None, |_| Ok(())).map(|()| note("waiter"))).unwrap();
            let _ = yield_now().map(|()| note("yielder"));
        })
        .unwrap();
        assert_eq!(
            [(); 2].map(|()| notes_of_a_turn()),
            ["yielder", ""],
            "a coroutine started one that waits, and then yielded. Only it should be queued again"
        );
        wake_all();
        assert_eq!(notes_of_a_turn(), "waiter", "the waiter should be kept, and run when woken");
    });
}

#[test]
fn a_finished_coroutine_leaves_no_task_behind() {
    with_own_loop(|| {
        start(|| ()).unwrap();
        let before = HELD.get();
        for _ in 0..1000 {
            start(|| ()).unwrap();
        }
        let growth = HELD.get() - before;
        assert!(
            growth < 8000,
            "1000 coroutines finished, one after another, and the heap grew by {growth} bytes. \
             Each should be removed from `tasks`"
        );
    });
}

/// Spends the whole of a new budget.
fn spend_all() -> io::Result<()> {
    (0..BUDGET).try_for_each(|_| spend_budget())
}

#[test]
fn each_resume_brings_a_full_budget_which_is_the_coroutines_own() {
    with_own_loop(|| {
        let body = || {
            spend_all().map(|()| note("spent"))?;
            start(|| _ = spend_all().map(|()| note("child")))?;
            spend_budget().map(|()| note("yielded"))?;
            spend_budget()?;
            yield_now()?;
            spend_all().map(|()| note("spent"))?;
            spend_budget().map(|()| note("yielded"))
        };
        start(move || drop(body())).unwrap();
        assert_eq!(
            notes(),
            "spent child",
            "a coroutine spent {BUDGET}, started a child that did the same, and spent one more. \
             That last call should yield, and no other"
        );
        assert_eq!(
            [(); 3].map(|()| notes_of_a_turn()),
            ["yielded", "spent", "yielded"],
            "it then yielded with some budget left. The next turn should allow exactly {BUDGET}"
        );
    });
}

/// Whether `work` fails in a coroutine that has been cancelled, where each yield or wait does.
fn fails_once_cancelled(work: fn() -> io::Result<()>) -> bool {
    let main = move || {
        let worker = spawn(move || work().is_err()).unwrap();
        yield_now().unwrap();
        worker.cancel();
        (0..1000).any(|_| yield_now().is_ok() && worker.is_finished()) && worker.join().unwrap()
    };
    run(main).unwrap()
}

#[test]
fn spending_passes_on_the_error_of_its_yield() {
    assert!(
        fails_once_cancelled(|| (0..100).try_for_each(|_| spend_budget())),
        "a busy coroutine was cancelled, so `yield_now` failed. `spend_budget` should fail too"
    );
}

#[test]
fn a_sleep_and_a_retry_pass_on_the_error_of_their_wait() {
    assert!(
        fails_once_cancelled(|| sleep(Duration::from_secs(10))),
        "a sleeper was cancelled, so `wait` failed. `sleep` should fail too"
    );
    let retry = || {
        let (_peer, socket) = UnixStream::pair().unwrap();
        let mut results = (0..100).map(|_| Err(ErrorKind::WouldBlock.into()));
        retry_until_ready(&socket, Direction::Read, None, || results.next().unwrap_or(Ok(())))
    };
    assert!(
        fails_once_cancelled(retry),
        "a coroutine was cancelled, so its wait failed. `retry_until_ready` should fail too"
    );
}

#[test]
fn a_sleep_that_is_woken_early_waits_again_for_the_same_deadline() {
    with_own_loop(|| {
        let before = Instant::now();
        start(|| _ = sleep(HOUR).map(|()| note("returned"))).unwrap();
        let (first, after) = (run_ready(), Instant::now());
        assert!(
            first.is_some_and(|deadline| (before + HOUR..=after + HOUR).contains(&deadline)),
            "`sleep` for an hour should wait with a deadline an hour away"
        );
        for _ in 0..3 {
            wake_all();
            let next = run_ready();
            assert_eq!(notes(), "", "an hour's sleep was woken early, and should not return");
            assert_eq!(next, first, "it was woken early, and should wait for the same deadline");
        }
    });
}

#[test]
fn a_retry_waits_for_its_own_direction_and_outlasts_a_needless_waking() {
    for direction in [Direction::Read, Direction::Write] {
        let (mut peer, socket) = UnixStream::pair().unwrap();
        let (socket, is_read) = (Rc::new(socket), matches!(direction, Direction::Read));
        socket.set_nonblocking(true).unwrap();
        peer.set_nonblocking(true).unwrap();
        // Either way, the socket is ready in the other direction alone.
        if !is_read {
            peer.write_all(b"x").unwrap();
            while (&*socket).write(&[0; 4096]).is_ok() {}
        }
        let (theirs, what) = (Rc::clone(&socket), if is_read { "read" } else { "write" });
        let mut tries = 0;
        let call = move || {
            tries += 1;
            assert!(tries < 100, "a {what} that blocks was tried 100 times, and never waited for");
            note("call");
            if is_read { (&*theirs).read(&mut [0]) } else { (&*theirs).write(b"x") }
        };
        with_own_loop(|| {
            let deadline = Some(Instant::now() + HOUR);
            let retry = move || retry_until_ready(&*socket, direction, deadline, call);
            start(|| note(format!("{:?}", retry()))).unwrap();
            assert_eq!(notes(), "call", "a {what} that blocks should be tried once, and then wait");
            assert_eq!(notes_of_a_turn(), "", "it should wait until the socket can {what}");
            assert_eq!(run_ready(), deadline, "its wait should have the deadline it was given");
            wake_all();
            assert_eq!(notes_of_a_turn(), "call", "woken early, it should try and wait again");
            if is_read {
                peer.write_all(b"x").unwrap();
            } else {
                let _ = peer.read_to_end(&mut Vec::new());
            }
            assert_eq!(notes_of_a_turn(), "call Ok(1)", "the socket can {what}, so it should end");
        });
    }
}

#[test]
fn a_retry_spends_before_it_calls_and_repeats_only_what_would_block_in_time() {
    use ErrorKind::{BrokenPipe, Interrupted, TimedOut, WouldBlock};
    for (error, expected) in
        [(BrokenPipe, BrokenPipe), (Interrupted, Interrupted), (WouldBlock, TimedOut)]
    {
        let (_peer, socket) = UnixStream::pair().unwrap();
        let body = move || {
            let mut results = [Err(error.into())].into_iter();
            let call = || {
                note("call");
                results.next().unwrap_or(Ok(()))
            };
            let result = spend_all().and_then(|()| {
                retry_until_ready(&socket, Direction::Read, Some(Instant::now()), call)
            });
            note(format!("{:?}", result.map_err(|error| error.kind())));
        };
        with_own_loop(|| {
            start(body).unwrap();
            assert_eq!(notes(), "", "with no budget left, it should yield before the first call");
            assert_eq!(
                notes_of_a_turn(),
                format!("call Err({expected:?})"),
                "a call failed with {error:?} after the deadline. That should be the only call"
            );
        });
    }
}
