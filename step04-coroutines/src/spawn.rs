//! Starting coroutines, and waiting for their results.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::{error, fmt, io, mem, thread};

use crate::local::drop_locals;
use crate::scheduler::{Core, OUTSIDE_A_COROUTINE};
use crate::{Waker, wait};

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
    let shared = Rc::new(Shared { result: RefCell::new(None), joiner: Cell::new(None) });
    let handle = JoinHandle(Rc::clone(&shared));
    // Boxed, so that a large closure is not copied from frame to frame of the new stack.
    let body = Box::new(body);
    let deliver = move |result| {
        shared.result.replace(Some(result));
        if let Some(joiner) = shared.joiner.take() {
            joiner.wake();
        }
    };
    core.make_ready(core.add(|| run_to_the_end(body, deliver))?);
    Ok(handle)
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

fn discard<T>(value: T) {
    // If dropping `value` panics, we leak the panic's payload. Dropping that could panic too.
    mem::forget(panic::catch_unwind(AssertUnwindSafe(|| drop(value))));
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
pub struct JoinHandle<T>(Rc<Shared<T>>);

struct Shared<T> {
    result: RefCell<Option<thread::Result<T>>>,
    joiner: Cell<Option<Waker>>,
}

impl<T> JoinHandle<T> {
    /// Waits for the coroutine to finish, and returns what it returned.
    #[track_caller]
    pub fn join(self) -> Result<T, JoinError> {
        loop {
            if let Some(result) = self.0.result.take() {
                return result.map_err(JoinError::Panicked);
            }
            let waited = wait(None, |waker| {
                self.0.joiner.set(Some(waker));
                Ok(())
            });
            if !self.is_finished() {
                waited.map_err(JoinError::CannotWait)?;
            }
        }
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.0.result.borrow().is_some()
    }
}

/// Why [`JoinHandle::join`] has no result.
#[derive(Debug)]
pub enum JoinError {
    /// The coroutine panicked, with this payload.
    Panicked(Box<dyn Any + Send>),
    /// The scheduler is shutting down, or the caller is unwinding.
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
