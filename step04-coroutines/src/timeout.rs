//! A deadline for all the waits of a piece of code, and a shelter from deadlines and cancellation.

use std::mem;
use std::time::Duration;

use step02_single_reactor::{Token, deadline_after};

use crate::scheduler::Core;
use crate::task_state::Limits;

/// Calls `body`. Once `limit` has passed, every wait in it fails with `TimedOut`.
///
/// `body` runs on the caller's own stack, so it can borrow, and nothing is left running afterwards.
/// It is not stopped between waits. If timeouts are nested, the soonest counts.
///
/// ```
/// use std::{io::ErrorKind, time::Duration};
/// use step04_coroutines::{run, sync::channel, timeout};
///
/// run(|| {
///     let (sender, receiver) = channel(1);
///     let late = timeout(Duration::from_millis(5), || receiver.recv());
///     assert_eq!(late.unwrap_err().kind(), ErrorKind::TimedOut);
///
///     sender.send("next").unwrap();
///     assert_eq!(receiver.recv().unwrap(), Some("next"));
/// })?;
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// A read, a write, a send, a receive or a lock that fails in this way has done nothing. A call
/// that is made of several, such as `read_exact` or `write_all`, may have done some of them.
///
/// # Panics
///
/// Outside a coroutine.
#[track_caller]
pub fn timeout<T>(limit: Duration, body: impl FnOnce() -> T) -> T {
    let deadline = Some(deadline_after(limit));
    within(|limits| limits.deadline = limits.shorten(deadline), body)
}

/// Calls `body`, whose waits ignore cancellation and the timeouts outside it. It is for cleaning
/// up, so put a [`timeout`] inside. The scheduler's shutdown still ends its waits.
///
/// # Panics
///
/// Outside a coroutine.
#[track_caller]
pub fn shielded<T>(body: impl FnOnce() -> T) -> T {
    let shield = |limits: &mut Limits| {
        (limits.is_shielded, limits.deadline) = (true, None);
        limits.scopes.clear();
    };
    within(shield, body)
}

/// Changes the calling coroutine's limits for as long as `body` runs.
#[track_caller]
pub(crate) fn within<T>(change: impl FnOnce(&mut Limits), body: impl FnOnce() -> T) -> T {
    let (core, running) = Core::current();
    let outer = core.tasks.borrow()[running.task].limits.clone();
    let _restore = Restore { core: &core, task: running.task, outer };
    change(&mut core.tasks.borrow_mut()[running.task].limits);
    body()
}

struct Restore<'a> {
    core: &'a Core,
    task: Token,
    outer: Limits,
}

impl Drop for Restore<'_> {
    fn drop(&mut self) {
        let limits = &mut self.core.tasks.borrow_mut()[self.task].limits;
        // A cancellation that came meanwhile still holds.
        *limits = Limits { is_cancelled: limits.is_cancelled, ..mem::take(&mut self.outer) };
    }
}
