//! Calls that look as if they block. Each suspends only the coroutine that makes it.
//!
//! They all fail once the scheduler is [`ShuttingDown`], or while the coroutine is unwinding, and
//! they all panic outside a coroutine.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};
use std::{error, fmt, thread};

use step02_single_reactor::{TimerId, deadline_after};

use crate::scheduler::{Core, Running};
use crate::{Coroutine, Direction, Waker};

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
    if core.is_shutting_down.get() || thread::panicking() {
        // No wait is allowed now, and this fails with the error that says why.
        return yield_now();
    }
    let waker = Waker::new(core.waits.borrow_mut().insert(running.task));
    let timer = deadline.map(|deadline| core.timers.borrow_mut().add(deadline, waker));
    let _wait = InProgress { core: &core, waker, timer };

    register(waker)?;
    // If it has been woken already, no waker is left to queue it, and this is just a yield.
    let is_waiting = core.waits.borrow().get(waker.0).is_some();
    core.running.set(Some(Running { is_waiting, ..running }));
    Coroutine::suspend()?;
    check_running(&core)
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
    let (core, _) = Core::current();
    Coroutine::suspend()?;
    check_running(&core)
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

/// Fails once the scheduler is shutting down. The error's kind must not be `Interrupted`, which
/// `read_exact` and `write_all` would retry for ever.
pub(crate) fn check_running(core: &Core) -> io::Result<()> {
    if core.is_shutting_down.get() { Err(io::Error::other(ShuttingDown)) } else { Ok(()) }
}

/// The error of every wait once the scheduler's main coroutine has ended. Return when you meet it:
/// the scheduler cannot finish until you do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShuttingDown;

impl ShuttingDown {
    /// Whether this is what `error` is, for a loop that carries on after other errors.
    pub fn caused(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

impl fmt::Display for ShuttingDown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the scheduler is shutting down")
    }
}

impl error::Error for ShuttingDown {}
