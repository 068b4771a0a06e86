//! Starting coroutines, and waiting for their results.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::{error, fmt, io, mem, thread};

use step02_single_reactor::Token;

use crate::first_of::Waitable;
use crate::local::drop_locals;
use crate::scheduler::{Core, OUTSIDE_A_COROUTINE, Waker};
use crate::wait::wait;

/// Queues `body` to run as a coroutine on this thread. It fails if no stack can be had.
///
/// `body` need not be `Send`, but it cannot borrow, because it may outlive its caller:
///
/// ```compile_fail,E0373
/// let text = String::new();
/// step04_coroutines::spawn(|| text.len());
/// ```
///
/// # Panics
///
/// Outside a coroutine.
#[track_caller]
pub fn spawn<T: 'static>(body: impl FnOnce() -> T + 'static) -> io::Result<JoinHandle<T>> {
    spawn_on(&Core::current().0, body)
}

/// Like [`spawn`], but runs `body` at once, until it first waits, and keeps no result. It
/// allocates nothing but the stack, and can also be called from [`Scheduler::sleep_with`] and
/// [`Scheduler::with_own_loop`].
///
/// [`Scheduler::sleep_with`]: crate::Scheduler::sleep_with
/// [`Scheduler::with_own_loop`]: crate::Scheduler::with_own_loop
#[track_caller]
pub fn start(body: impl FnOnce() + 'static) -> io::Result<()> {
    let core = Core::find().expect(OUTSIDE_A_COROUTINE);
    core.resume(core.add(|| run_to_the_end(body, |_result| {}))?);
    Ok(())
}

pub(crate) fn spawn_on<T: 'static>(
    core: &Core,
    body: impl FnOnce() -> T + 'static,
) -> io::Result<JoinHandle<T>> {
    spawn_and_report(core, body, |result| result.map_err(JoinError::Panicked))
}

/// `report` is called in the coroutine when that has ended, and makes what a join returns.
pub(crate) fn spawn_and_report<T: 'static, U: 'static>(
    core: &Core,
    body: impl FnOnce() -> T + 'static,
    report: impl FnOnce(thread::Result<T>) -> Result<U, JoinError> + 'static,
) -> io::Result<JoinHandle<U>> {
    let ours = Rc::new(Shared { result: RefCell::new(None), joiners: RefCell::default() });
    let theirs = Rc::clone(&ours);
    // Boxed, so that a large closure is not copied from frame to frame of the new stack.
    let body = Box::new(body);
    let deliver = move |result| {
        theirs.result.replace(Some(report(result)));
        for joiner in theirs.joiners.take() {
            joiner.wake();
        }
    };
    let task = core.add(|| run_to_the_end(body, deliver))?;
    core.make_ready(task);
    Ok(JoinHandle { shared: ours, task })
}

/// Runs `body`, drops its locals and delivers its result. All of that happens inside the coroutine,
/// so a destructor can still wait, and one that panics harms no other coroutine.
fn run_to_the_end<T>(body: impl FnOnce() -> T, deliver: impl FnOnce(thread::Result<T>)) {
    let mut result = panic::catch_unwind(AssertUnwindSafe(body));
    while let Err(payload) = panic::catch_unwind(drop_locals) {
        discard(mem::replace(&mut result, Err(payload)));
    }
    discard(panic::catch_unwind(AssertUnwindSafe(|| deliver(result))));
    // A result that nobody wanted has just been dropped, and may have made a new local.
    while let Err(payload) = panic::catch_unwind(drop_locals) {
        discard(payload);
    }
}

/// Drops `value`, and swallows the panic of its destructor, if there is one.
pub fn discard<T>(value: T) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| drop(value))) {
        // Dropping the payload can panic too. We leak that second payload, which could do the same.
        mem::forget(panic::catch_unwind(AssertUnwindSafe(|| drop(payload))));
    }
}

/// The right to a coroutine's result. Dropping it lets the coroutine run on.
///
/// It stays on the coroutine's thread:
///
/// ```compile_fail,E0277
/// fn migrate(handle: step04_coroutines::JoinHandle<()>) {
///     std::thread::spawn(move || handle.join().is_ok());
/// }
/// ```
pub struct JoinHandle<T> {
    shared: Rc<Shared<T>>,
    pub(crate) task: Token,
}

struct Shared<T> {
    result: RefCell<Option<Result<T, JoinError>>>,
    joiners: RefCell<Vec<Waker>>,
}

impl<T> JoinHandle<T> {
    /// Waits for the coroutine to finish, and returns what it returned.
    #[track_caller]
    pub fn join(self) -> Result<T, JoinError> {
        self.wait().map_err(JoinError::CannotWait)?;
        self.shared.result.take().expect("it has finished")
    }

    /// Waits for the coroutine to finish, and keeps the handle. Put a timeout around this, since a
    /// [`join`](Self::join) that fails has used the handle up.
    #[track_caller]
    pub fn wait(&self) -> io::Result<()> {
        while !self.is_finished() {
            let mut watching = None;
            let waited = wait(None, |waker| self.watch(*watching.insert(waker)));
            if let Some(waker) = watching {
                self.unwatch(waker);
            }
            if !self.is_finished() {
                waited?;
            }
        }
        Ok(())
    }

    /// Makes the coroutine's wait fail with [`Cancelled`](crate::Cancelled), and every later one.
    /// It then returns in the ordinary way, which runs its destructors, and can be joined. One that
    /// has not started runs up to its first wait.
    pub fn cancel(&self) {
        if !self.is_finished()
            && let Some(core) = Core::find()
        {
            core.cancel(self.task);
        }
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.shared.result.borrow().is_some()
    }
}

/// Ready when the coroutine has finished.
impl<T> Waitable for JoinHandle<T> {
    fn is_ready(&self) -> bool {
        self.is_finished()
    }

    fn watch(&self, waker: Waker) -> io::Result<()> {
        self.shared.joiners.borrow_mut().push(waker);
        Ok(())
    }

    fn unwatch(&self, waker: Waker) {
        self.shared.joiners.borrow_mut().retain(|&other| other != waker);
    }
}

/// Why [`JoinHandle::join`] has no result.
#[derive(Debug)]
pub enum JoinError {
    /// The coroutine panicked, with this payload.
    Panicked(Box<dyn Any + Send>),
    /// The caller's wait failed: it is cancelled, past a timeout or unwinding, or the scheduler is
    /// shutting down. Or there will never be a result, and this says why.
    CannotWait(io::Error),
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CannotWait(error) => error.fmt(f),
            Self::Panicked(payload) => {
                let literal = payload.downcast_ref::<&str>().copied();
                let message = literal.or(payload.downcast_ref::<String>().map(String::as_str));
                write!(f, "the coroutine panicked: {}", message.unwrap_or("no message"))
            }
        }
    }
}

impl error::Error for JoinError {}

impl From<JoinError> for io::Error {
    fn from(error: JoinError) -> Self {
        match error {
            JoinError::CannotWait(error) => error,
            panicked => Self::other(panicked.to_string()),
        }
    }
}
