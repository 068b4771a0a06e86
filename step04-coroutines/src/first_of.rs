//! Waiting for whichever of several things comes first.

use std::io;
use std::time::Instant;

use crate::scheduler::Waker;
use crate::wait::{spend_budget, wait};

/// Something that [`first_of`] can wait for.
pub trait Waitable {
    /// Whether its own call, such as `recv` or `read`, would return without waiting.
    fn is_ready(&self) -> bool;

    /// Has `waker` woken when it may have become ready, since `is_ready` last said that it was not.
    fn watch(&self, waker: Waker) -> io::Result<()>;

    /// Forgets `waker`. This follows every `watch`, even one that failed.
    fn unwatch(&self, waker: Waker);

    /// When to ask `is_ready` again, if nothing wakes us before.
    fn deadline(&self) -> Option<Instant> {
        None
    }
}

/// Waits until one of `things` is ready, and returns its index. If several are, the first wins, so
/// put the busiest last.
///
/// It takes nothing from any of them. Make the call yourself afterwards. If another thread shares
/// the thing, that may get there first, so use a call that does not wait, such as `try_recv`.
///
/// ```
/// use step04_coroutines::{first_of, run, spawn, sync::channel};
///
/// run(|| {
///     let ((_quit, quitting), (order, orders)) = (channel::<()>(1), channel(1));
///     spawn(move || order.send("tea")).unwrap();
///     match first_of(&[&quitting, &orders]).unwrap() {
///         0 => unreachable!("nobody has said so"),
///         _ => assert_eq!(orders.recv().unwrap(), Some("tea")),
///     }
/// })?;
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Panics
///
/// Outside a coroutine.
#[track_caller]
pub fn first_of(things: &[&dyn Waitable]) -> io::Result<usize> {
    spend_budget()?;
    loop {
        if let Some(index) = things.iter().position(|thing| thing.is_ready()) {
            return Ok(index);
        }
        let deadline = things.iter().filter_map(|thing| thing.deadline()).min();
        let mut watched = Vec::new();
        let waited = wait(deadline, |waker| {
            for thing in things {
                watched.push((thing, waker));
                thing.watch(waker)?;
            }
            Ok(())
        });
        for (thing, waker) in watched {
            thing.unwatch(waker);
        }
        waited?;
    }
}

/// Ready once that moment has come.
impl Waitable for Instant {
    fn is_ready(&self) -> bool {
        Instant::now() >= *self
    }

    fn watch(&self, _waker: Waker) -> io::Result<()> {
        Ok(())
    }

    fn unwatch(&self, _waker: Waker) {}

    fn deadline(&self) -> Option<Instant> {
        Some(*self)
    }
}
