//! The bell of a coroutine, for a connection that waits for more than its client.
//!
//! A [`Waker`](crate::Waker) names one wait, and cannot leave its thread. So the bell keeps the
//! name of the wait under way, and whoever rings it posts that to the scheduler's mailbox.

use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::task::{self, Wake};
use std::time::Instant;
use std::{io, mem};

use nix::poll::PollFlags;
use step01_blocking::{Bell, Socket};
use step02_single_reactor::Token;

use crate::remote::Remote;
use crate::scheduler::Core;
use crate::{Direction, spend_budget, wait};

pub(crate) struct CoroutineBell(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    scheduler: Remote,
}

#[derive(Default)]
struct State {
    has_rung: bool,
    wait: Option<Token>,
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        let mut state = self.state.lock().unwrap();
        state.has_rung = true;
        if let Some(wait) = state.wait.take() {
            self.scheduler.wake(wait);
        }
    }
}

impl Bell for CoroutineBell {
    fn new() -> io::Result<Self> {
        let scheduler = Core::current().0.readiness.remote().clone();
        Ok(Self(Arc::new(Shared { state: Mutex::default(), scheduler })))
    }

    fn ringer(&self) -> task::Waker {
        task::Waker::from(Arc::clone(&self.0))
    }

    fn wait(
        &self,
        socket: &Socket,
        interest: Option<PollFlags>,
        deadline: Instant,
    ) -> io::Result<()> {
        let ((core, _), socket, mut watching) = (Core::current(), socket.as_fd(), None);
        let waited = wait(Some(deadline), |waker| {
            // A ring takes the same lock, so either we see that it has come, or it sees our wait.
            let mut state = self.0.state.lock().unwrap();
            if mem::take(&mut state.has_rung) {
                waker.wake();
            } else {
                state.wait = Some(waker.0);
            }
            drop(state);
            let Some(interest) = interest else { return Ok(()) };
            watching = Some(waker);
            if interest.contains(PollFlags::POLLIN) {
                core.readiness.watch(socket, Direction::Read, waker)?;
            }
            if interest.contains(PollFlags::POLLOUT) {
                core.readiness.watch(socket, Direction::Write, waker)?;
            }
            if interest.is_empty() {
                core.readiness.watch_for_errors(socket, waker)
            } else {
                Ok(())
            }
        });
        if let Some(waker) = watching {
            core.readiness.unwatch(socket, waker);
        }
        // Our caller now looks for itself, and will see whatever the bell was rung for.
        *self.0.state.lock().unwrap() = State::default();
        waited
    }

    fn take_turns() -> io::Result<()> {
        spend_budget()
    }
}
