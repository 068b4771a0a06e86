//! Coroutines that end together.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::{io, thread};

use step02_single_reactor::Token;

use crate::errors::Cancelled;
use crate::scheduler::Core;
use crate::spawn::{JoinError, JoinHandle, discard, spawn_and_report};
use crate::timeout::{shielded, within};
use crate::wait::wait;

/// Calls `body`, and returns only when all the coroutines that it has spawned in the scope have
/// ended too.
///
/// If `body` or a child fails, the rest are cancelled, and the scope returns that first error. If
/// one panics, so does the scope, once all have ended. A cancellation or a timeout of the caller is
/// passed on to the children.
///
/// ```
/// use std::{io, time::Duration};
/// use step04_coroutines::{run, scope, sleep};
///
/// let outcome = run(|| {
///     scope(|scope| {
///         scope.spawn(|| sleep(Duration::MAX))?;
///         scope.spawn(|| io::Result::<()>::Err(io::Error::other("no route")))?;
///         Ok(())
///     })
/// })?;
/// assert_eq!(outcome.unwrap_err().to_string(), "no route");
/// # Ok::<(), io::Error>(())
/// ```
///
/// A child cannot borrow. While the thread is panicking nothing can wait, so the scope may then end
/// before its children do:
///
/// ```compile_fail,E0373
/// let text = String::new();
/// step04_coroutines::scope(|scope| {
///     let own = String::new();
///     scope.spawn(|| Ok(text.len() + own.len())).map(drop)
/// });
/// ```
///
/// # Panics
///
/// If `body` or a child does, or outside a coroutine.
#[track_caller]
pub fn scope<T>(body: impl FnOnce(&Scope) -> io::Result<T>) -> io::Result<T> {
    let (core, running) = Core::current();
    let scope = Scope(Rc::new(Shared {
        core,
        parent: running.task,
        children: RefCell::default(),
        is_cancelled: Cell::new(false),
        has_failed: Rc::default(),
        error: Cell::new(None),
        panic: Cell::new(None),
    }));
    let outcome = within(
        |limits| limits.scopes.push(Rc::clone(&scope.0.has_failed)),
        || panic::catch_unwind(AssertUnwindSafe(|| body(&scope))),
    );
    let value = scope.0.note(outcome);
    if let Err(error) = scope.0.wait_for_children() {
        scope.0.note::<()>(Ok(Err(error)));
        // A shutdown fails even these waits, but each lets the children run.
        while shielded(|| scope.0.wait_for_children()).is_err() && !thread::panicking() {}
    }
    if let Some(payload) = scope.0.panic.take() {
        panic::resume_unwind(payload);
    }
    match scope.0.error.take() {
        Some(error) => Err(error),
        None => Ok(value.expect("the body did not fail")),
    }
}

/// The children of one call of [`scope`].
pub struct Scope(Rc<Shared>);

struct Shared {
    core: Rc<Core>,
    parent: Token,
    children: RefCell<BTreeSet<Token>>,
    is_cancelled: Cell<bool>,
    /// The parent's waits look at this.
    has_failed: Rc<Cell<bool>>,
    error: Cell<Option<io::Error>>,
    panic: Cell<Option<Box<dyn Any + Send>>>,
}

impl Scope {
    /// Queues `body` to run as a child. Its error or panic goes to the scope, and a join then gives
    /// [`Cancelled`]. The error of a child that has been cancelled is expected, and is dropped. A
    /// result that nobody has a handle for is dropped last, and the scope does not wait for that.
    pub fn spawn<T: 'static>(
        &self,
        body: impl FnOnce() -> io::Result<T> + 'static,
    ) -> io::Result<JoinHandle<T>> {
        let shared = Rc::clone(&self.0);
        let child = spawn_and_report(&self.0.core, body, move |outcome| {
            shared
                .child_ended(outcome)
                .ok_or_else(|| JoinError::CannotWait(io::Error::other(Cancelled)))
        })?;
        self.0.children.borrow_mut().insert(child.task);
        if self.0.is_cancelled.get() {
            child.cancel();
        }
        Ok(child)
    }

    /// Cancels every child, and any that is spawned later. That is not a failure.
    pub fn cancel(&self) {
        self.0.cancel_children();
    }
}

impl Shared {
    fn child_ended<T>(&self, outcome: thread::Result<io::Result<T>>) -> Option<T> {
        let child = Core::current().1.task;
        self.children.borrow_mut().remove(&child);
        if self.children.borrow().is_empty() {
            self.core.interrupt(self.parent);
        }
        let is_cancelled = self.core.tasks.borrow()[child].limits.is_cancelled;
        match outcome {
            Ok(Err(error)) if is_cancelled => {
                discard(error);
                None
            }
            outcome => self.note(outcome),
        }
    }

    /// Returns the value, or else fails the scope.
    fn note<T>(&self, outcome: thread::Result<io::Result<T>>) -> Option<T> {
        match outcome {
            Ok(Ok(value)) => return Some(value),
            Ok(Err(error)) => keep_first(&self.error, error),
            Err(payload) => keep_first(&self.panic, payload),
        }
        self.has_failed.set(true);
        self.core.interrupt(self.parent);
        self.cancel_children();
        None
    }

    fn cancel_children(&self) {
        if !self.is_cancelled.replace(true) {
            for &child in self.children.borrow().iter() {
                self.core.cancel(child);
            }
        }
    }

    #[track_caller]
    fn wait_for_children(&self) -> io::Result<()> {
        while !self.children.borrow().is_empty() {
            let waited = wait(None, |_| Ok(()));
            if !self.children.borrow().is_empty() {
                waited?;
            }
        }
        Ok(())
    }
}

fn keep_first<T>(kept: &Cell<Option<T>>, value: T) {
    match kept.take() {
        Some(first) => {
            kept.set(Some(first));
            discard(value);
        }
        None => kept.set(Some(value)),
    }
}
