//! Runs the coroutines that are ready, and sleeps in epoll when none is.
//!
//! A coroutine is always in exactly one place: running, in the ready queue, or behind a [`Waker`].
//! All of this belongs to one thread, so it needs no lock. No borrow is held across a switch.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::panic::Location;
use std::rc::Rc;
use std::time::Instant;
use std::{io, panic, thread};

use step02_single_reactor::{Slab, Timers, Token};
use step03_multi_reactor::JobPool;

use crate::port::Attach;
use crate::remote::Workers;
use crate::task_state::{Limits, Locals};
use crate::{Coroutine, CoroutineId, Readiness, StackSource, State};

/// Socket calls that a coroutine may make before it must let the others run.
pub const BUDGET: u32 = 8;
/// Coroutines that may be resumed after a turn, before sockets and timers are looked at.
const MOST_HANDOVERS: usize = 64;

pub(crate) const OUTSIDE_A_COROUTINE: &str = "this call works only in a coroutine that a scheduler \
    runs: put it inside `step04_coroutines::run(|| ...)`, on the same thread";

pub(crate) type Sleep = Box<dyn FnMut(&Readiness, Option<Instant>) -> io::Result<()>>;

thread_local! {
    /// With no destructor, it can still be used from the destructor of another thread-local.
    static CORE: ManuallyDrop<RefCell<Option<Rc<Core>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

/// The part of a running scheduler that its coroutines reach through a thread-local.
pub(crate) struct Core {
    pub(crate) tasks: RefCell<Slab<Task>>,
    ready: RefCell<VecDeque<Token>>,
    /// One entry for each wait in progress, naming the task that waits.
    pub(crate) waits: RefCell<Slab<Token>>,
    pub(crate) timers: RefCell<Timers<Waker>>,
    pub(crate) readiness: Readiness,
    pub(crate) stacks: RefCell<Box<dyn StackSource>>,
    pub(crate) jobs: JobPool,
    pub(crate) running: Cell<Option<Running>>,
    pub(crate) is_shutting_down: Cell<bool>,
    /// What has happened in this turn, for `run_handovers`.
    pub(crate) has_handover: Cell<bool>,
    pub(crate) has_spent_budget: Cell<bool>,
    pub(crate) workers: Workers,
    pub(crate) attach: Option<Attach<Waker>>,
}

pub(crate) struct Task {
    /// Taken out while it runs.
    pub(crate) coroutine: Option<Coroutine>,
    is_queued: bool,
    pub(crate) locals: Locals,
    pub(crate) limits: Limits,
    /// Its latest wait, and the call that made it.
    pub(crate) wait: Option<(Waker, &'static Location<'static>)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Running {
    pub(crate) task: Token,
    pub(crate) coroutine: CoroutineId,
    pub(crate) budget: u32,
    /// Whether a waker will queue it again. If not, it has only yielded.
    pub(crate) is_waiting: bool,
}

impl Core {
    pub(crate) fn new(stacks: impl StackSource + 'static) -> io::Result<Self> {
        Ok(Self {
            tasks: RefCell::default(),
            ready: RefCell::default(),
            waits: RefCell::default(),
            timers: RefCell::default(),
            readiness: Readiness::new()?,
            stacks: RefCell::new(Box::new(stacks)),
            jobs: JobPool::default(),
            running: Cell::new(None),
            is_shutting_down: Cell::new(false),
            has_handover: Cell::new(false),
            has_spent_budget: Cell::new(false),
            workers: Workers::default(),
            attach: None,
        })
    }

    /// Runs each coroutine that is ready now. One that yields waits for the next turn, so that
    /// busy coroutines cannot keep sockets and timers from being looked at.
    #[inline(always)]
    pub(crate) fn run_ready(&self) {
        let count = self.ready.borrow().len();
        for _ in 0..count {
            let Some(task) = self.ready.borrow_mut().pop_front() else { break };
            self.resume(task);
        }
    }

    /// Runs a few more short turns, for coroutines that pass things to each other. Asking the
    /// kernel after each would cost several times what the passing does.
    pub(crate) fn run_handovers(&self) {
        let mut allowance = MOST_HANDOVERS;
        while self.has_handover.get() && !self.has_spent_budget.get() {
            let count = self.ready.borrow().len();
            if count == 0 || count > allowance {
                break;
            }
            allowance -= count;
            self.run_ready();
        }
        self.has_handover.set(false);
        self.has_spent_budget.set(false);
    }

    /// Asks the kernel what is ready, and wakes the coroutines that were waiting for it.
    pub(crate) fn collect_wakeups(&self, sleep: &mut Sleep) -> io::Result<()> {
        sleep(&self.readiness, self.sleep_deadline())?;
        self.wake_due_timers();
        Ok(())
    }

    /// How long the thread may sleep, which is not at all if a coroutine is ready.
    pub(crate) fn sleep_deadline(&self) -> Option<Instant> {
        if self.ready.borrow().is_empty() {
            self.timers.borrow_mut().next_deadline()
        } else {
            Some(Instant::now())
        }
    }

    pub(crate) fn wake_due_timers(&self) {
        let now = Instant::now();
        while let Some(waker) = self.timers.borrow_mut().pop_due(now) {
            self.wake(waker);
        }
    }

    /// Runs one coroutine until it yields, waits or finishes.
    // Inlined, as `run_ready` is: the processor mispredicts each return that follows a switch.
    #[inline(always)]
    pub(crate) fn resume(&self, task: Token) {
        let Some(mut coroutine) = self.take_to_run(task) else { return };

        let running =
            Running { task, coroutine: coroutine.id(), budget: BUDGET, is_waiting: false };
        let outer = self.running.replace(Some(running));
        let outcome = coroutine.resume();
        // `wait` sets this just before it suspends.
        let is_waiting = self.running.get().is_some_and(|running| running.is_waiting);
        self.running.set(outer);

        if let Ok(State::Suspended) = outcome {
            self.tasks.borrow_mut()[task].coroutine = Some(coroutine);
            if !is_waiting {
                self.make_ready(task);
            }
        } else {
            let _finished = self.tasks.borrow_mut().remove(task);
            self.stacks.borrow_mut().give_back(coroutine.into_stack());
        }
    }

    /// Takes a task's coroutine out of the slab, which must not stay borrowed while that runs.
    fn take_to_run(&self, task: Token) -> Option<Coroutine> {
        if log::max_level() == log::LevelFilter::Trace && !thread::panicking() {
            self.log_resuming(task);
        }
        let mut tasks = self.tasks.borrow_mut();
        let entry = tasks.get_mut(task)?;
        entry.is_queued = false;
        entry.coroutine.take()
    }

    /// A logger may panic. The coroutine then goes back in the queue, for `shut_down` to finish.
    fn log_resuming(&self, task: Token) {
        let id_of = |entry: &Task| entry.coroutine.as_ref().map(Coroutine::id);
        let Some(id) = self.tasks.borrow().get(task).and_then(id_of) else { return };
        if let Err(payload) = panic::catch_unwind(|| log::trace!("resuming {id}")) {
            self.ready.borrow_mut().push_back(task);
            panic::resume_unwind(payload);
        }
    }

    /// Makes a coroutine, which the caller must queue or resume.
    #[allow(unsafe_code)]
    pub(crate) fn add(&self, body: impl FnOnce() + 'static) -> io::Result<Token> {
        let stack = self.stacks.borrow_mut().take()?;
        // SAFETY: however `run` or `with_own_loop` ends, `Installed` first finishes every
        // coroutine. Until then this thread destroys no thread-local, within the limits that the
        // crate's documentation gives.
        let coroutine = Some(unsafe { Coroutine::new(stack, body) });
        Ok(self.tasks.borrow_mut().insert(Task {
            coroutine,
            is_queued: false,
            locals: Locals::default(),
            limits: Limits::default(),
            wait: None,
        }))
    }

    #[inline]
    pub(crate) fn make_ready(&self, task: Token) {
        if let Some(entry) = self.tasks.borrow_mut().get_mut(task)
            && !entry.is_queued
        {
            entry.is_queued = true;
            self.ready.borrow_mut().push_back(task);
        }
    }

    /// The first wake-up removes the wait, so that a second finds nothing.
    #[inline]
    pub(crate) fn wake(&self, waker: Waker) {
        if let Some(task) = self.waits.borrow_mut().remove(waker.0) {
            self.make_ready(task);
        }
    }

    /// Ends the wait of `task`, if it is in one.
    pub(crate) fn interrupt(&self, task: Token) {
        let wait = self.tasks.borrow().get(task).and_then(|entry| entry.wait);
        if let Some((waker, _)) = wait {
            self.wake(waker);
        }
    }

    pub(crate) fn cancel(&self, task: Token) {
        if let Some(entry) = self.tasks.borrow_mut().get_mut(task) {
            entry.limits.is_cancelled = true;
        }
        self.interrupt(task);
    }

    fn wake_all(&self) {
        let waits = self.waits.borrow().tokens();
        for wait in waits {
            self.wake(Waker::new(wait));
        }
    }

    pub(crate) fn shut_down(&self) {
        self.is_shutting_down.set(true);
        self.wake_all();
        while !self.ready.borrow().is_empty() {
            self.run_ready();
        }
    }

    /// This thread's scheduler, if it is running one.
    #[inline]
    pub(crate) fn find() -> Option<Rc<Self>> {
        CORE.with(|core| core.borrow().clone())
    }

    /// This thread's scheduler, and its record of the calling coroutine.
    #[inline]
    #[track_caller]
    pub(crate) fn current() -> (Rc<Self>, Running) {
        match Self::try_current() {
            Some(current) => current,
            None => panic::panic_any(OUTSIDE_A_COROUTINE),
        }
    }

    #[inline]
    pub(crate) fn try_current() -> Option<(Rc<Self>, Running)> {
        let core = Self::find()?;
        let running = core.running.get()?;
        // A coroutine may make a `Coroutine` of its own and resume it. The scheduler does not know
        // that inner one, so it must not wait. Comparing the ids detects this.
        (Coroutine::current_id() == Some(running.coroutine)).then_some((core, running))
    }
}

/// Makes a [`Core`] this thread's, for as long as it lives.
pub(crate) struct Installed(pub(crate) Rc<Core>);

impl Installed {
    pub(crate) fn new(core: Core) -> Self {
        assert!(Core::find().is_none(), "this thread is already running a scheduler");
        let core = Rc::new(core);
        CORE.with(|installed| installed.replace(Some(Rc::clone(&core))));
        Self(core)
    }
}

impl Drop for Installed {
    /// Coroutines are left only if the thread is panicking. A second panic here aborts.
    fn drop(&mut self) {
        self.0.running.set(None);
        self.0.shut_down();
        CORE.with(|installed| installed.take());
    }
}

/// Ends one [`wait`](crate::wait()). Once that wait is over, for whatever reason, it does nothing.
///
/// It means something only to its own scheduler, so it stays on that thread:
///
/// ```compile_fail,E0277
/// fn migrate(waker: step04_coroutines::Waker) {
///     std::thread::spawn(move || waker.wake());
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waker(pub(crate) Token, PhantomData<*const ()>);

impl Waker {
    pub(crate) fn new(wait: Token) -> Self {
        Self(wait, PhantomData)
    }

    /// Puts the waiting coroutine in the ready queue.
    #[inline]
    pub fn wake(self) {
        if let Some(core) = Core::find() {
            core.wake(self);
        }
    }
}

/// Ends every wait on this thread, so that each coroutine looks again at what it is waiting for.
pub fn wake_all() {
    if let Some(core) = Core::find() {
        core.wake_all();
    }
}

/// Whether the caller is a coroutine that a scheduler runs, and so may wait.
pub fn is_in_coroutine() -> bool {
    Core::try_current().is_some()
}
