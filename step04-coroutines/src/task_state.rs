//! What the scheduler keeps for each coroutine, on behalf of the files that are built on it.

use std::any::Any;
use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

/// One coroutine's values. There are few, so a list will do.
pub(crate) type Locals = Vec<Local>;

pub(crate) struct Local {
    /// The address of its [`LocalKey`](crate::LocalKey).
    pub(crate) key: *const (),
    /// `None` once it has been dropped. The entry stays, so that a destructor which uses the key
    /// panics. Otherwise it would make a new value, to be dropped in its turn, for ever.
    pub(crate) value: Option<Rc<dyn Any>>,
}

/// What makes a coroutine's waits fail.
#[derive(Clone, Default)]
pub(crate) struct Limits {
    pub(crate) is_cancelled: bool,
    pub(crate) is_shielded: bool,
    /// The soonest of the timeouts that it is inside.
    pub(crate) deadline: Option<Instant>,
    /// For each scope that it is inside, whether that has failed.
    pub(crate) scopes: Vec<Rc<Cell<bool>>>,
}

impl Limits {
    #[inline]
    pub(crate) fn must_stop(&self) -> bool {
        (self.is_cancelled && !self.is_shielded) || self.scopes.iter().any(|failed| failed.get())
    }

    #[inline]
    pub(crate) fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// The sooner of `deadline` and its own, where `None` is never.
    #[inline]
    pub(crate) fn shorten(&self, deadline: Option<Instant>) -> Option<Instant> {
        match (self.deadline, deadline) {
            (Some(own), Some(other)) => Some(own.min(other)),
            (own, other) => own.or(other),
        }
    }
}
