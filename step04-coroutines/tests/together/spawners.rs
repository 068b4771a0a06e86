//! Spawning on another thread's scheduler.

use std::sync::mpsc;
use std::thread::{self, ThreadId};

use step04_coroutines::sync::{AnyThread, Sender, thread_channel};
use step04_coroutines::*;

use crate::{FOR_EVER, MOMENT, log_of};

/// A scheduler on a thread of its own, which runs until the sender is dropped.
fn another() -> (Spawner, ThreadId, Sender<(), AnyThread>) {
    let ((report, spawner), (keep, kept)) = (mpsc::channel(), thread_channel(1));
    let main = move || report.send(Spawner::current()).map(|()| kept.recv());
    let thread = thread::spawn(|| run(main).is_ok());
    (spawner.recv().unwrap(), thread.thread().id(), keep)
}

#[test]
fn it_runs_there_and_its_result_or_panic_comes_back() {
    let (there, thread, _keep) = another();
    log_of(move |_| {
        let id = there.spawn(|| sleep(MOMENT).map(|()| thread::current().id()))?;
        first_of(&[&id])?;
        assert_eq!(id.join()??, thread);
        assert!(matches!(
            there.spawn(|| panic!("on purpose"))?.join(),
            Err(JoinError::Panicked(_))
        ));
        assert_eq!(there.spawn(|| Spawner::workers().len())?.join()?, 1);
        Ok(())
    });
}

#[test]
fn a_plain_thread_can_cancel_it_and_join_it() {
    let (there, _, _keep) = another();
    let sleeper = there.spawn(|| sleep(FOR_EVER)).unwrap();
    sleeper.cancel();
    assert!(Cancelled::caused(&sleeper.join().unwrap().unwrap_err()));
}

#[test]
fn a_scheduler_that_ends_leaves_nobody_waiting() {
    let scheduler = Scheduler::new().unwrap();
    let there = scheduler.spawner();
    let never_started = there.spawn(|| ()).unwrap();
    drop(scheduler);
    assert!(matches!(never_started.join(), Err(JoinError::CannotWait(_))));
    assert!(there.spawn(|| ()).is_err());
}

#[test]
fn the_want_of_a_stack_is_reported_to_the_joiner() {
    struct OnlyOne(Option<Stack>);
    impl StackSource for OnlyOne {
        fn take(&mut self) -> std::io::Result<Stack> {
            self.0.take().ok_or(std::io::Error::other("no stack"))
        }
        fn give_back(&mut self, _: Stack) {}
    }
    let scheduler = Scheduler::new().unwrap().stacks(OnlyOne(Stack::new(512 * 1024).ok()));
    let joined = scheduler.run(|| Spawner::current().spawn(|| ()).unwrap().join()).unwrap();
    assert_eq!(joined.unwrap_err().to_string(), "no stack");
}

#[test]
fn a_result_that_is_there_is_not_lost_to_a_timeout() {
    log_of(|_| {
        for number in 0..300 {
            let handle = Spawner::current().spawn(move || number)?;
            first_of(&[&handle])?;
            (0..BUDGET).try_for_each(|_| spend_budget())?;
            assert_eq!(timeout(std::time::Duration::ZERO, || handle.join())?, number);
        }
        Ok(())
    });
}
