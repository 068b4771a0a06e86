//! Seeing in what order things happen on one thread.

use std::cell::RefCell;
use std::rc::Rc;

/// A list of what has happened. Clones share it.
#[derive(Clone, Default)]
pub struct Log(Rc<RefCell<Vec<String>>>);

impl Log {
    /// Adds an entry.
    pub fn add(&self, entry: impl ToString) {
        self.0.borrow_mut().push(entry.to_string());
    }

    /// The entries, with spaces between them.
    pub fn text(&self) -> String {
        self.0.borrow().join(" ")
    }
}

/// Calls a function when it is dropped.
pub struct OnDrop(Box<dyn FnMut()>);

impl OnDrop {
    /// One that will call `action`.
    pub fn new(action: impl FnMut() + 'static) -> Self {
        Self(Box::new(action))
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        (self.0)();
    }
}
