//! Running coroutines from a loop of your own, which does the sleeping. Step 5 does this.

use std::io;
use std::rc::Rc;
use std::time::Instant;

use crate::run::Scheduler;
use crate::scheduler::{Core, Installed};

impl Scheduler {
    /// Makes this the thread's scheduler while `own_loop` runs, and then shuts it down as
    /// [`run`](Self::run) does. Whatever was given to [`sleep_with`](Self::sleep_with) is not used.
    ///
    /// The loop makes coroutines with [`start`](crate::start), and calls [`run_ready`] in each
    /// turn. It calls [`poll_descriptors`] whenever the scheduler's [`Readiness`] is readable.
    ///
    /// ```
    /// use std::time::{Duration, Instant};
    /// use step04_coroutines::{Scheduler, run_ready, sleep, start};
    ///
    /// Scheduler::new()?.with_own_loop(|| {
    ///     start(|| sleep(Duration::from_millis(5)).unwrap())?;
    ///     while let Some(deadline) = run_ready() {
    ///         std::thread::sleep(deadline.saturating_duration_since(Instant::now()));
    ///     }
    ///     std::io::Result::Ok(())
    /// })?;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If this thread is already running a scheduler.
    ///
    /// [`Readiness`]: crate::Readiness
    pub fn with_own_loop<T>(self, own_loop: impl FnOnce() -> T) -> T {
        let core = Installed::new(self.core);
        let result = own_loop();
        // Not left to the destructor, which is our second chance if this panics.
        core.0.shut_down();
        result
    }
}

/// Runs the coroutines that are ready, or whose timers are due. Returns when to call it again at
/// the latest, if anything is ready or has a timer.
///
/// # Panics
///
/// If this thread has no scheduler, or in a coroutine.
#[track_caller]
pub fn run_ready() -> Option<Instant> {
    let core = core_between_coroutines();
    core.wake_due_timers();
    core.run_ready();
    core.run_handovers();
    core.sleep_deadline()
}

/// Wakes the coroutines whose descriptors are ready, or whose jobs are done. It does not sleep.
///
/// # Panics
///
/// As [`run_ready`] does.
#[track_caller]
pub fn poll_descriptors() -> io::Result<()> {
    core_between_coroutines().readiness.wait(Some(Instant::now()))
}

#[track_caller]
fn core_between_coroutines() -> Rc<Core> {
    match Core::find() {
        Some(core) if core.running.get().is_none() => core,
        _ => panic!("this call belongs in the loop of `Scheduler::with_own_loop`"),
    }
}
