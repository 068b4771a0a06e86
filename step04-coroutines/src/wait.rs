//! Calls that look as if they block. Each suspends only the coroutine that makes it.
//!
//! They all fail once the scheduler is [`ShuttingDown`], once the coroutine is [`Cancelled`] or
//! past a timeout, and while it is unwinding. They all panic outside a coroutine.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::panic::Location;
use std::thread;
use std::time::{Duration, Instant};

use step02_single_reactor::{TimerId, Token, deadline_after};

use crate::errors::{Cancelled, ShuttingDown};
use crate::scheduler::{Core, Running, Waker};
use crate::{Coroutine, Direction};

/// Suspends this coroutine until it is woken or `deadline` has passed. Every other wait is built
/// on this one.
///
/// `register` leaves the [`Waker`] with whoever will wake it. The call may return early, so check
/// again what was waited for.
#[track_caller]
pub fn wait(
    deadline: Option<Instant>,
    register: impl FnOnce(Waker) -> io::Result<()>,
) -> io::Result<()> {
    let (core, running) = Core::current();
    if check_running(&core, running.task).is_err() || thread::panicking() {
        // No wait is allowed now, and this fails with the error that says why.
        return yield_now();
    }
    let deadline = core.tasks.borrow()[running.task].limits.shorten(deadline);
    let waker = Waker::new(core.waits.borrow_mut().insert(running.task));
    let timer = deadline.map(|deadline| core.timers.borrow_mut().add(deadline, waker));
    let _wait = InProgress { core: &core, waker, timer };

    register(waker)?;
    record_wait(&core, running.task, waker);
    // If it has been woken already, no waker is left to queue it, and this is just a yield.
    let is_waiting = core.waits.borrow().get(waker.0).is_some();
    core.running.set(Some(Running { is_waiting, ..running }));
    Coroutine::suspend()?;
    check_running(&core, running.task)
}

/// Lets a cancellation find this wait. One may have come already, if `register` yielded.
#[track_caller]
fn record_wait(core: &Core, task: Token, waker: Waker) {
    let mut tasks = core.tasks.borrow_mut();
    tasks[task].wait = Some((waker, Location::caller()));
    if tasks[task].limits.must_stop() {
        core.waits.borrow_mut().remove(waker.0);
    }
}

struct InProgress<'a> {
    core: &'a Core,
    waker: Waker,
    timer: Option<TimerId>,
}

impl Drop for InProgress<'_> {
    /// The waker or the timer has ended the wait. The other must not cut a later wait short.
    fn drop(&mut self) {
        self.core.waits.borrow_mut().remove(self.waker.0);
        if let Some(timer) = self.timer {
            self.core.timers.borrow_mut().cancel(timer);
        }
    }
}

/// Lets every other coroutine that is ready run first.
#[track_caller]
pub fn yield_now() -> io::Result<()> {
    let (core, running) = Core::current();
    if running.budget == 0 {
        core.has_spent_budget.set(true);
    }
    Coroutine::suspend()?;
    check_running(&core, running.task)
}

/// Suspends this coroutine for at least `duration`. Zero only yields.
#[track_caller]
pub fn sleep(duration: Duration) -> io::Result<()> {
    let deadline = deadline_after(duration);
    loop {
        wait(Some(deadline), |_| Ok(()))?;
        if Instant::now() >= deadline {
            return Ok(());
        }
    }
}

/// Suspends this coroutine until `descriptor` may be ready, or `deadline` has passed.
#[track_caller]
pub fn wait_until_ready(
    descriptor: impl AsFd,
    direction: Direction,
    deadline: Option<Instant>,
) -> io::Result<()> {
    let (core, _) = Core::current();
    let mut watching = None;
    let waited = wait(deadline, |waker| {
        watching = Some(waker);
        core.readiness.watch(descriptor.as_fd(), direction, waker)
    });
    if let Some(waker) = watching {
        core.readiness.unwatch(descriptor.as_fd(), waker);
    }
    waited
}

/// Makes a non-blocking `call` look like a blocking one: try it, and if it would block, wait and
/// try again. Past `deadline` it fails with `TimedOut`.
#[track_caller]
pub fn retry_until_ready<T>(
    descriptor: impl AsFd,
    direction: Direction,
    deadline: Option<Instant>,
    mut call: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    spend_budget()?;
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            result => return result,
        }
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(ErrorKind::TimedOut.into());
        }
        wait_until_ready(&descriptor, direction, deadline)?;
    }
}

/// Yields if this coroutine has done a lot since it last did. A socket that is always ready never
/// makes its coroutine wait, and nothing else can take the thread away. Yielding is
/// also how such a coroutine learns of a shutdown.
#[inline]
#[track_caller]
pub fn spend_budget() -> io::Result<()> {
    let (core, running) = Core::current();
    match running.budget.checked_sub(1) {
        Some(budget) => core.running.set(Some(Running { budget, ..running })),
        // Yielding fails during a panic. We skip it, so that a destructor can still read and write.
        None if thread::panicking() => {}
        None => yield_now()?,
    }
    Ok(())
}

/// Fails if `task` may wait no longer. The error's kind must not be `Interrupted`, which
/// `read_exact` and `write_all` would retry for ever.
#[inline(always)]
pub(crate) fn check_running(core: &Core, task: Token) -> io::Result<()> {
    let limits = &core.tasks.borrow()[task].limits;
    if core.is_shutting_down.get() {
        Err(io::Error::other(ShuttingDown))
    } else if limits.must_stop() {
        Err(io::Error::other(Cancelled))
    } else if limits.is_late() {
        Err(ErrorKind::TimedOut.into())
    } else {
        Ok(())
    }
}
