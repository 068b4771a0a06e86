//! However a scheduler ends, its coroutines finish first.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::{Arc, RwLock, mpsc};
use std::time::Duration;
use std::{io, panic};

use five_servers_examples::{Log, OnDrop};
use step04_coroutines::*;

const FOR_EVER: Duration = Duration::MAX;

#[test]
fn when_main_ends_the_waiters_get_an_error_and_return() {
    let log = Log::default();
    let (first, second, third) = (log.clone(), log.clone(), log.clone());
    let main = move || {
        let sleeper = spawn(move || {
            first.add(sleep(FOR_EVER).unwrap_err());
            first.add(sleep(FOR_EVER).is_err());
            first.add(ShuttingDown::caused(&spawn_blocking(|| unreachable!()).unwrap_err()));
        })?;
        spawn(move || second.add(matches!(sleeper.join(), Err(JoinError::CannotWait(_)))))?;
        yield_now()?;
        spawn(move || third.add("late")).map(drop)
    };
    run(main).unwrap().unwrap();
    assert_eq!(log.text(), "late the scheduler is shutting down true true true");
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
                    let _guard = OnDrop::new(move || {
                        inside.add(yield_now().is_err() && LOCAL.with(|local| *local))
                    });
                    let _ = sleep(FOR_EVER);
                });
            })
        }));
        assert_eq!(outcome.ok().map(|result| result.is_err()), (!panics).then_some(true));
        assert_eq!(log.text(), "true");
    }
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
