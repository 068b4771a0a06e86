//! Spawning, waiting, locals and shutdown.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::panic;
use std::rc::Rc;
use std::sync::{Arc, RwLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use step03_multi_reactor::JobPool;
use step04_coroutines::*;

const FOR_EVER: Duration = Duration::MAX;

#[derive(Clone, Default)]
struct Log(Rc<RefCell<Vec<String>>>);

impl Log {
    fn add(&self, entry: impl ToString) {
        self.0.borrow_mut().push(entry.to_string());
    }

    fn text(&self) -> String {
        self.0.borrow().join(" ")
    }
}

struct OnDrop(Box<dyn Fn()>);

impl Drop for OnDrop {
    fn drop(&mut self) {
        (self.0)();
    }
}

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
    assert_eq!(log, "spawned a1 b1 a2 b2 A B");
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
    assert_eq!(log, "child parent again");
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
                wait(Some(until), |_| Ok(()))
                    .map(|()| log.add((Instant::now() >= until).then_some(ms).unwrap()))
            })
        });
        sleepers.into_iter().try_for_each(|sleeper| sleeper?.join()?)
    });
    assert_eq!(log, "10 20 30");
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
    assert!(begun.elapsed() >= Duration::from_micros(900));
    assert_eq!(polls.get(), 1);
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
        assert!(Instant::now() >= deadline);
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
fn when_main_ends_the_waiters_get_an_error_and_return() {
    let log = log_of(|log| {
        let (first, second, third) = (log.clone(), log.clone(), log);
        let sleeper = spawn(move || {
            first.add(sleep(FOR_EVER).unwrap_err());
            first.add(sleep(FOR_EVER).is_err());
            first.add(ShuttingDown::caused(&spawn_blocking(|| unreachable!()).unwrap_err()));
        })?;
        spawn(move || second.add(matches!(sleeper.join(), Err(JoinError::CannotWait(_)))))?;
        yield_now()?;
        spawn(move || third.add("late")).map(drop)
    });
    assert_eq!(log, "late the scheduler is shutting down true true true");
}

#[test]
fn a_panic_in_main_reaches_the_caller_after_the_others_have_finished() {
    let log = Log::default();
    let inside = log.clone();
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| {
        run(move || {
            start(move || inside.add(sleep(FOR_EVER).is_err())).unwrap();
            panic::panic_any(7u8)
        })
    }));
    assert_eq!(outcome.map(drop).unwrap_err().downcast_ref(), Some(&7u8));
    assert_eq!(log.text(), "true");
    assert_eq!(run(|| "usable again").unwrap(), "usable again");
}

#[test]
fn no_coroutine_outlives_a_scheduler_that_fails_or_panics() {
    coroutine_local!(static LOCAL: bool = true);
    thread_local!(static BORROWED: String = "borrowed".to_owned());
    for panics in [false, true] {
        let log = Log::default();
        let inside = log.clone();
        let scheduler = Scheduler::new().unwrap().sleep_with(move |_, _| {
            assert!(!panics, "on purpose");
            Err(io::Error::other("broken"))
        });
        let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| {
            scheduler.run(move || {
                BORROWED.with(|_| {
                    let _guard = OnDrop(Box::new(move || {
                        inside.add(yield_now().is_err() && LOCAL.with(|local| *local))
                    }));
                    let _ = sleep(FOR_EVER);
                });
            })
        }));
        assert_eq!(outcome.ok().map(|result| result.is_err()), (!panics).then_some(true));
        assert_eq!(log.text(), "true");
    }
}

#[test]
fn waits_fail_while_unwinding_so_no_other_coroutine_sees_the_panic() {
    let log = log_of(|log| {
        let (inside, other) = (log.clone(), log.clone());
        let failing = spawn(move || {
            let _guard = OnDrop(Box::new(move || inside.add(sleep(FOR_EVER).unwrap_err())));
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
                key.with(|local| local.replace(Some(OnDrop(Box::new(waits_then_logs)))));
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
        static WAITS: OnDrop = OnDrop(Box::new(|| yield_now().unwrap()));
        static PANICS: OnDrop = OnDrop(Box::new(|| panic!("on purpose")));
        static USES_ITSELF: OnDrop = OnDrop(Box::new(|| USES_ITSELF.with(|_| ())));
    }
    log_of(|_| {
        let failing = spawn(|| {
            for key in [&WAITS, &PANICS, &USES_ITSELF] {
                key.with(|_| ());
            }
            OnDrop(Box::new(|| panic!("the result's destructor too")))
        })?;
        assert!(matches!(failing.join(), Err(JoinError::Panicked(_))));

        drop(spawn(|| OnDrop(Box::new(|| WAITS.with(|_| ()))))?);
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
        LAST.set(Some(OnDrop(Box::new(move || report.send(run(|| 7).unwrap()).unwrap()))));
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
fn a_loop_of_your_own_runs_coroutines_and_finishes_those_that_are_left() {
    let (result, ended) = (Rc::new(Cell::new(0)), Rc::new(Cell::new(false)));
    let (their_result, their_end) = (Rc::clone(&result), Rc::clone(&ended));
    Scheduler::new().unwrap().with_own_loop(|| {
        start(move || their_result.set(spawn_blocking(|| 7).unwrap())).unwrap();
        start(move || their_end.set(wait(None, |_| Ok(())).is_err())).unwrap();
        five_servers_examples::wait_until("the job's result arrives", || {
            poll_descriptors().unwrap();
            run_ready();
            result.get() == 7
        });
        assert_eq!((run_ready(), ended.get()), (None, false));
    });
    assert!(ended.get());
}

#[test]
#[should_panic = "belongs in the loop"]
fn a_coroutine_cannot_run_the_others() {
    run(run_ready).unwrap();
}

#[test]
fn a_panic_while_an_own_loop_shuts_down_leaves_no_coroutine_unfinished() {
    struct PanicsOnce(bool);
    impl StackSource for PanicsOnce {
        fn take(&mut self) -> io::Result<Stack> {
            Stack::new(256 * 1024)
        }
        fn give_back(&mut self, _: Stack) {
            assert!(std::mem::replace(&mut self.0, true), "the first stack");
        }
    }
    let finished = Rc::new(Cell::new(0));
    let start_two = || {
        for finished in [Rc::clone(&finished), Rc::clone(&finished)] {
            start(move || {
                let _ = wait(None, |_| Ok(()));
                finished.set(finished.get() + 1);
            })
            .unwrap();
        }
    };
    let scheduler = Scheduler::new().unwrap().stacks(PanicsOnce(false));
    assert!(
        panic::catch_unwind(panic::AssertUnwindSafe(|| scheduler.with_own_loop(start_two)))
            .is_err()
    );
    assert_eq!(finished.get(), 2);
    run(|| ()).expect("the thread is free for another scheduler");
}

#[test]
fn blocking_work_that_is_queued_runs_after_a_shutdown() {
    let gate = Arc::new(RwLock::new(()));
    let (report, reports) = mpsc::channel();
    let closed = gate.write().unwrap();
    let theirs = Arc::clone(&gate);
    run(move || {
        for _ in 0..40 {
            let (gate, report) = (Arc::clone(&theirs), report.clone());
            let work = move || {
                let _open = gate.read().unwrap();
                report.send(()).unwrap();
            };
            start(|| drop(spawn_blocking(work))).unwrap();
        }
    })
    .unwrap();
    drop(closed);
    assert_eq!(reports.iter().count(), 40);
}
