//! Spawning, waiting and locals.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::panic;
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use five_servers_examples::{Log, OnDrop};
use step03_multi_reactor::JobPool;
use step04_coroutines::*;

const FOR_EVER: Duration = Duration::MAX;

fn log_of(main: impl FnOnce(Log) -> io::Result<()> + 'static) -> String {
    let log = Log::default();
    let inside = log.clone();
    run(|| main(inside)).unwrap().unwrap();
    log.text()
}

#[test]
fn coroutines_take_turns_and_a_join_gives_the_result() {
    let log = log_of(|log| {
        let handles = ["a", "b"].map(|name| {
            let log = log.clone();
            spawn(move || {
                log.add(format!("{name}1"));
                yield_now().unwrap();
                log.add(format!("{name}2"));
                name.to_uppercase()
            })
        });
        log.add("spawned");
        for handle in handles {
            let result = handle?.join()?;
            log.add(result);
        }
        Ok(())
    });
    assert_eq!(
        log, "spawned a1 b1 a2 b2 A B",
        "two coroutines that yield once should take turns in the order of the queue, and be joined"
    );
}

#[test]
fn start_runs_its_coroutine_until_the_first_wait() {
    let log = log_of(|log| {
        let inside = log.clone();
        start(move || {
            inside.add("child");
            Coroutine::suspend().unwrap();
            inside.add("again");
        })?;
        log.add("parent");
        yield_now()
    });
    assert_eq!(
        log, "child parent again",
        "a started child should run at once, suspend to its parent, and be queued again"
    );
}

#[test]
fn a_join_reports_a_panic_and_the_others_go_on() {
    let log = log_of(|log| {
        log.add(spawn(|| panic!("number {}", 7))?.join().unwrap_err());
        log.add(spawn(|| "alive")?.join()?);
        Ok(())
    });
    assert_eq!(log, "the coroutine panicked: number 7 alive");
}

#[test]
fn sleepers_wake_in_order_and_never_early() {
    let log = log_of(|log| {
        let begun = Instant::now();
        let sleepers = [30, 10, 20].map(|ms| {
            let (log, until) = (log.clone(), begun + Duration::from_millis(ms));
            spawn(move || {
                wait(Some(until), |_| Ok(())).map(|()| {
                    log.add(
                        (Instant::now() >= until)
                            .then_some(ms)
                            .expect("a timer was woken before it was due"),
                    )
                })
            })
        });
        sleepers.into_iter().try_for_each(|sleeper| sleeper?.join()?)
    });
    assert_eq!(log, "10 20 30", "waits of 30, 10 and 20 ms should end soonest first");
}

/// A scheduler that counts the times that it has asked the kernel.
fn counting_scheduler() -> (Scheduler, Rc<Cell<u32>>) {
    let polls = Rc::new(Cell::new(0));
    let counter = Rc::clone(&polls);
    let scheduler = Scheduler::new().unwrap().sleep_with(move |readiness, deadline| {
        counter.set(counter.get() + 1);
        readiness.wait(deadline)
    });
    (scheduler, polls)
}

#[test]
fn a_short_sleep_blocks_once_and_does_not_spin() {
    let ((scheduler, polls), begun) = (counting_scheduler(), Instant::now());
    scheduler.run(|| sleep(Duration::from_micros(900))).unwrap().unwrap();
    assert!(begun.elapsed() >= Duration::from_micros(900), "a sleep of 900 µs ended early");
    assert_eq!(polls.get(), 1, "a short sleep should ask the kernel once, and not spin");
}

#[test]
fn a_timeout_and_readiness_together_wake_once_and_the_next_wait_lasts_in_full() {
    log_of(|_| {
        let (mut writer, reader) = UnixStream::pair()?;
        writer.write_all(b"ready")?;
        wait_until_ready(&reader, Direction::Read, Some(Instant::now()))?;

        // A bare `wait`, because `sleep` would cover up a second wake-up by waiting again.
        let deadline = Instant::now() + Duration::from_millis(50);
        wait(Some(deadline), |_| Ok(()))?;
        assert!(
            Instant::now() >= deadline,
            "a wait was both ready and timed out. That should not cut the next wait short"
        );
        Ok(())
    });
}

#[test]
fn a_waker_whose_wait_is_over_does_nothing() {
    log_of(|_| {
        let mut spent = None;
        wait(None, |waker| {
            spent.insert(waker).wake();
            Ok(())
        })?;
        let deadline = Instant::now() + Duration::from_millis(20);
        wait(Some(deadline), |_| {
            spent.unwrap().wake();
            Ok(())
        })?;
        assert!(Instant::now() >= deadline);
        Ok(())
    });
}

#[test]
fn a_coroutine_that_is_always_ready_starves_no_timer() {
    log_of(|_| {
        let (_writer, reader) = UnixStream::pair()?;
        spawn(
            move || while retry_until_ready(&reader, Direction::Read, None, || Ok(())).is_ok() {},
        )?;
        sleep(Duration::from_millis(5))
    });
}

#[test]
fn waits_fail_while_unwinding_so_no_other_coroutine_sees_the_panic() {
    let log = log_of(|log| {
        let (inside, other) = (log.clone(), log.clone());
        let failing = spawn(move || {
            let _guard = OnDrop::new(move || inside.add(sleep(FOR_EVER).unwrap_err()));
            panic!("on purpose");
        })?;
        spawn(move || other.add(thread::panicking()))?;
        assert!(failing.join().is_err());
        Ok(())
    });
    assert_eq!(log, "a coroutine cannot wait while it is unwinding false");
}

#[test]
fn locals_are_dropped_newest_first_before_the_join_even_after_a_panic() {
    coroutine_local! {
        static FIRST: RefCell<Option<OnDrop>> = RefCell::new(None);
        static SECOND: RefCell<Option<OnDrop>> = RefCell::new(None);
    }
    let log = log_of(|log| {
        let inside = log.clone();
        let child = spawn(move || {
            for (key, name) in [(&FIRST, "first"), (&SECOND, "second")] {
                let log = inside.clone();
                let waits_then_logs = move || yield_now().map(|()| log.add(name)).unwrap();
                key.with(|local| local.replace(Some(OnDrop::new(waits_then_logs))));
            }
            panic!("on purpose");
        })?;
        assert!(child.join().is_err());
        log.add(FIRST.with(|local| local.borrow().is_none()));
        Ok(())
    });
    assert_eq!(log, "second first true");
}

#[test]
fn destructors_that_panic_or_use_their_own_local_harm_only_their_coroutine() {
    coroutine_local! {
        static WAITS: OnDrop = OnDrop::new(|| yield_now().unwrap());
        static PANICS: OnDrop = OnDrop::new(|| panic!("on purpose"));
        static USES_ITSELF: OnDrop = OnDrop::new(|| USES_ITSELF.with(|_| ()));
    }
    log_of(|_| {
        let failing = spawn(|| {
            for key in [&WAITS, &PANICS, &USES_ITSELF] {
                key.with(|_| ());
            }
            OnDrop::new(|| panic!("the result's destructor too"))
        })?;
        assert!(matches!(failing.join(), Err(JoinError::Panicked(_))));

        drop(spawn(|| OnDrop::new(|| WAITS.with(|_| ())))?);
        (0..3).try_for_each(|_| yield_now())
    });
}

#[test]
fn a_registration_that_waits_or_panics_loses_no_wakeup_and_leaves_none_behind() {
    log_of(|_| {
        wait(None, |waker| {
            waker.wake();
            yield_now()
        })?;
        assert!(
            panic::catch_unwind(|| wait(Some(Instant::now()), |_| panic!("on purpose"))).is_err()
        );
        let deadline = Instant::now() + Duration::from_millis(20);
        wait(Some(deadline), |_| Ok(()))?;
        assert!(Instant::now() >= deadline);
        Ok(())
    });
}

#[test]
fn a_scheduler_can_run_in_the_destructor_of_a_thread_local() {
    thread_local!(static LAST: RefCell<Option<OnDrop>> = const { RefCell::new(None) });
    let (report, reports) = mpsc::channel();
    thread::spawn(move || {
        LAST.set(Some(OnDrop::new(move || report.send(run(|| 7).unwrap()).unwrap())));
        run(|| ()).unwrap();
    });
    assert_eq!(reports.recv(), Ok(7));
}

#[test]
fn blocking_work_leaves_the_thread_free_and_survives_early_wakeups() {
    log_of(|_| {
        let (unblock, blocked) = mpsc::channel();
        let worker = spawn(|| spawn_blocking(move || blocked.recv().unwrap()))?;
        for _ in 0..3 {
            yield_now()?;
            wake_all();
        }
        unblock.send(7).unwrap();
        assert_eq!(worker.join()??, 7);
        Ok(())
    });
}

#[test]
fn blocking_work_passes_on_a_panic_and_is_refused_by_a_full_pool() {
    let main = || -> io::Result<()> {
        let (unblock, blocked) = mpsc::channel::<()>();
        let failing = spawn(|| spawn_blocking(move || blocked.recv().expect("on purpose")))?;
        yield_now()?;
        assert_eq!(spawn_blocking(|| ()).unwrap_err().kind(), ErrorKind::ResourceBusy);
        drop(unblock);
        assert!(matches!(failing.join(), Err(JoinError::Panicked(_))));
        Ok(())
    };
    Scheduler::new().unwrap().jobs(JobPool::new(1, 0)).run(main).unwrap().unwrap();
}

#[test]
fn calls_outside_a_coroutine_say_where_they_belong() {
    coroutine_local!(static LOCAL: u8 = 0);
    let calls: [fn(); 7] = [
        || drop(yield_now()),
        || drop(sleep(Duration::ZERO)),
        || drop(spawn(|| ())),
        || drop(spawn_blocking(|| ())),
        || LOCAL.with(|_| ()),
        || drop(TcpListener::bind("127.0.0.1:0").unwrap().accept()),
        || {
            drop(TcpStream::connect(
                TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap(),
            ))
        },
    ];
    for call in calls {
        let message = *panic::catch_unwind(call).unwrap_err().downcast::<&str>().unwrap();
        assert!(message.contains("step04_coroutines::run("), "{message}");
    }
}

#[test]
#[should_panic = "only in a coroutine that a scheduler runs"]
#[allow(unsafe_code)]
fn a_bare_coroutine_inside_a_scheduled_one_cannot_wait_in_its_place() {
    let _ = run(|| {
        // SAFETY: it is dropped before this thread ends.
        let mut bare =
            unsafe { Coroutine::new(Stack::new(64 * 1024).unwrap(), || drop(yield_now())) };
        bare.resume().unwrap_or_else(|payload| panic::resume_unwind(payload));
    });
}

#[test]
#[should_panic = "already running a scheduler"]
fn schedulers_do_not_nest() {
    let _ = run(|| run(|| ()));
}

#[test]
#[should_panic = "belongs in the loop"]
fn a_coroutine_cannot_run_the_others() {
    run(run_ready).unwrap();
}
