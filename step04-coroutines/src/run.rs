//! Setting a scheduler up, and running it until its main coroutine ends.

use std::time::Instant;
use std::{io, panic};

use step03_multi_reactor::JobPool;

use crate::deadlock::sleep_unless_deadlocked;
use crate::port::Attach;
use crate::scheduler::{Core, Installed, Sleep, Waker};
use crate::spawn::{JoinError, spawn_on};
use crate::{FreshStacks, Readiness, StackSource};

/// In a debug build, serde_json takes some 350 KiB before it refuses to go deeper.
const DEFAULT_STACK_SIZE: usize = 512 * 1024;

/// Runs `main` on a [`Scheduler`] with the default settings.
pub fn run<T: 'static>(main: impl FnOnce() -> T + 'static) -> io::Result<T> {
    Scheduler::new()?.run(main)
}

/// A scheduler that has yet to run.
#[must_use]
pub struct Scheduler {
    pub(crate) core: Core,
    sleep: Sleep,
}

impl Scheduler {
    /// A scheduler with stacks of 512 KiB.
    pub fn new() -> io::Result<Self> {
        let core = Core::new(FreshStacks(DEFAULT_STACK_SIZE))?;
        Ok(Self { core, sleep: Box::new(sleep_unless_deadlocked) })
    }

    /// Sets the size of each coroutine's stack, in bytes.
    pub fn stack_size(self, size: usize) -> Self {
        self.stacks(FreshStacks(size))
    }

    /// Sets where stacks come from.
    pub fn stacks(mut self, source: impl StackSource + 'static) -> Self {
        *self.core.stacks.get_mut() = Box::new(source);
        self
    }

    /// Sets the pool behind [`spawn_blocking`](crate::spawn_blocking).
    pub fn jobs(mut self, jobs: JobPool) -> Self {
        self.core.jobs = jobs;
        self
    }

    /// Has `attach` take over the sockets of its [`Stream`](crate::Stream)s. Step 5 does this.
    pub fn attach_streams_with(mut self, attach: Attach<Waker>) -> Self {
        self.core.attach = Some(attach);
        self
    }

    /// The epoll instance that its coroutines wait on.
    pub fn readiness(&self) -> &Readiness {
        &self.core.readiness
    }

    /// Sets what the scheduler calls between turns, in place of [`Readiness::wait`]. It must call
    /// that too, at least whenever the [`Readiness`] is readable. It may wake coroutines too, so no
    /// deadlock is then reported.
    pub fn sleep_with(
        self,
        sleep: impl FnMut(&Readiness, Option<Instant>) -> io::Result<()> + 'static,
    ) -> Self {
        Self { sleep: Box::new(sleep), ..self }
    }

    /// Runs `main` as a coroutine, with all that it spawns, and returns its result.
    ///
    /// When `main` ends the scheduler shuts down: from then on every wait returns an error, and
    /// the other coroutines run until they have returned too. If the thread is already panicking,
    /// every wait fails from the start.
    ///
    /// # Errors
    ///
    /// Besides the kernel's errors, `Deadlock`: every coroutine waits, and none for a timer, a
    /// descriptor or another thread. The message names each, and where it waits. To wait for ever
    /// on purpose, [`sleep`](crate::sleep) for `Duration::MAX`.
    ///
    /// # Panics
    ///
    /// If `main` does, or if this thread is already running a scheduler.
    pub fn run<T: 'static>(self, main: impl FnOnce() -> T + 'static) -> io::Result<T> {
        let Self { core, mut sleep } = self;
        let core = Installed::new(core);
        let main = spawn_on(&core.0, main)?;

        let mut slept = Ok(());
        while slept.is_ok() {
            core.0.run_ready();
            core.0.run_handovers();
            if main.is_finished() {
                break;
            }
            slept = core.0.collect_wakeups(&mut sleep);
        }
        core.0.shut_down();
        slept?;
        main.join().map_err(|error| match error {
            JoinError::Panicked(payload) => panic::resume_unwind(payload),
            JoinError::CannotWait(error) => error,
        })
    }
}
