//! Waiting and waking across threads, whether they run coroutines or not.

use std::cell::Cell;
use std::io;
use std::sync::Mutex;
use std::thread::{self, Thread};
use std::time::Instant;

use step02_single_reactor::Token;

use super::reach::{HandOver, OneThread, Reach, Sharing};
use crate::remote::Remote;
use crate::scheduler::{Core, Waker, is_in_coroutine};
use crate::wait::spend_budget;

/// A send or a receive is far cheaper than a socket call, so this many count as one.
const CALLS_PER_UNIT_OF_BUDGET: u32 = 32;

/// For coroutines on any scheduler, and for plain threads.
///
/// A caller that is not a coroutine is blocked. So on the thread of an event loop, or in an `async`
/// task, use only the calls whose names begin with `try_`.
#[derive(Debug)]
pub enum AnyThread {}

#[allow(unreachable_pub)]
pub struct AnyWaker(Waiter);

enum Waiter {
    Coroutine { home: Remote, wait: Token },
    Thread(Thread),
}

impl Reach for AnyThread {}

impl Sharing for AnyThread {
    type Guarded<S> = Mutex<S>;
    type Waker = AnyWaker;

    fn guard<S>(state: S) -> Mutex<S> {
        Mutex::new(state)
    }

    #[inline]
    fn change<S, T>(guarded: &Mutex<S>, change: impl FnOnce(&mut S) -> T) -> T {
        change(&mut guarded.lock().unwrap())
    }

    fn wait(deadline: Option<Instant>, register: impl FnOnce(AnyWaker)) -> io::Result<()> {
        if is_in_coroutine() {
            return OneThread::wait(deadline, |waker| register(waker.into()));
        }
        // An `unpark` that comes before the `park` makes that return at once.
        register(AnyWaker(Waiter::Thread(thread::current())));
        match deadline {
            Some(deadline) => {
                thread::park_timeout(deadline.saturating_duration_since(Instant::now()))
            }
            None => thread::park(),
        }
        Ok(())
    }

    /// Another thread can keep a channel ready for ever, just as a client can a socket.
    #[inline]
    fn take_turns() -> io::Result<()> {
        thread_local!(static CALLS: Cell<u32> = const { Cell::new(0) });
        CALLS.set(CALLS.get().wrapping_add(1));
        if CALLS.get().is_multiple_of(CALLS_PER_UNIT_OF_BUDGET) && is_in_coroutine() {
            spend_budget()?;
        }
        Ok(())
    }
}

impl From<Waker> for AnyWaker {
    fn from(waker: Waker) -> Self {
        let home = Core::current().0.readiness.remote().clone();
        Self(Waiter::Coroutine { home, wait: waker.0 })
    }
}

impl HandOver for AnyWaker {
    fn hand_over(self) {
        match self.0 {
            Waiter::Thread(thread) => thread.unpark(),
            Waiter::Coroutine { home, wait } => {
                if Core::find().is_some_and(|core| *core.readiness.remote() == home) {
                    Waker::new(wait).hand_over();
                } else {
                    home.wake(wait);
                }
            }
        }
    }
}
