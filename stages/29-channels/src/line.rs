use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;

use crate::runtime::{self, Id};

/// Coroutines that wait for one thing, in the order in which they came.
#[derive(Default)]
pub struct Line(RefCell<VecDeque<Id>>);

impl Line {
    /// Waits until the caller is first in line, and `is_ready` says so.
    pub fn wait_until(&self, is_ready: impl Fn() -> bool) -> io::Result<()> {
        let me = runtime::current();
        self.0.borrow_mut().push_back(me);
        while self.first() != Some(me) || !is_ready() {
            runtime::wait()?;
        }
        self.leave(me);
        Ok(())
    }

    pub fn wake_first(&self) {
        if let Some(first) = self.first() {
            runtime::wake(first);
        }
    }

    fn leave(&self, me: Id) {
        self.0.borrow_mut().retain(|&other| other != me);
        self.wake_first();
    }

    fn first(&self) -> Option<Id> {
        self.0.borrow().front().copied()
    }
}
