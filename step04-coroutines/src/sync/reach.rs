//! What differs between a channel or a mutex for one thread, and one for many.

use std::cell::RefCell;
use std::io;
use std::time::Instant;

use crate::scheduler::{Core, Waker};
use crate::wait::wait;

/// Who can share a channel or a mutex: [`OneThread`] or [`AnyThread`](super::AnyThread).
pub trait Reach: Sharing {}

/// Nobody outside the crate can name this, so it is free to change.
#[allow(unreachable_pub)]
pub trait Sharing: 'static {
    type Guarded<S>;
    type Waker: HandOver + From<Waker>;

    fn guard<S>(state: S) -> Self::Guarded<S>;

    /// `change` must not wait, or run any of the user's code.
    fn change<S, T>(guarded: &Self::Guarded<S>, change: impl FnOnce(&mut S) -> T) -> T;

    /// As [`wait`] does.
    #[track_caller]
    fn wait(deadline: Option<Instant>, register: impl FnOnce(Self::Waker)) -> io::Result<()>;

    /// Comes before each send and receive.
    fn take_turns() -> io::Result<()> {
        Ok(())
    }
}

/// Wakes a waiter, and asks for the extra turns of `run_handovers`.
#[allow(unreachable_pub)]
pub trait HandOver {
    fn hand_over(self);
}

/// For the coroutines of one scheduler.
#[derive(Debug)]
pub enum OneThread {}

impl Reach for OneThread {}

impl Sharing for OneThread {
    type Guarded<S> = RefCell<S>;
    type Waker = Waker;

    fn guard<S>(state: S) -> RefCell<S> {
        RefCell::new(state)
    }

    #[inline]
    fn change<S, T>(guarded: &RefCell<S>, change: impl FnOnce(&mut S) -> T) -> T {
        change(&mut guarded.borrow_mut())
    }

    fn wait(deadline: Option<Instant>, register: impl FnOnce(Waker)) -> io::Result<()> {
        wait(deadline, |waker| {
            register(waker);
            Ok(())
        })
    }
}

impl HandOver for Waker {
    #[inline]
    fn hand_over(self) {
        if let Some(core) = Core::find() {
            core.has_handover.set(true);
            core.wake(self);
        }
    }
}
