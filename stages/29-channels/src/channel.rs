use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;

use crate::line::Line;

pub struct Channel<T> {
    messages: RefCell<VecDeque<T>>,
    capacity: usize,
    is_closed: Cell<bool>,
    senders: Line,
    receivers: Line,
}

impl<T> Channel<T> {
    pub fn new(capacity: usize) -> Rc<Self> {
        Rc::new(Self {
            messages: RefCell::default(),
            capacity,
            is_closed: Cell::new(false),
            senders: Line::default(),
            receivers: Line::default(),
        })
    }

    pub fn send(&self, message: T) -> io::Result<()> {
        let has_room = || self.messages.borrow().len() < self.capacity;
        self.senders.wait_until(has_room)?;
        self.messages.borrow_mut().push_back(message);
        self.receivers.wake_first();
        Ok(())
    }

    /// `None` means that there will be no more.
    pub fn recv(&self) -> io::Result<Option<T>> {
        let has_news = || !self.messages.borrow().is_empty() || self.is_closed.get();
        self.receivers.wait_until(has_news)?;
        self.senders.wake_first();
        Ok(self.messages.borrow_mut().pop_front())
    }

    /// Says that nothing more will be sent.
    pub fn close(&self) {
        self.is_closed.set(true);
        self.receivers.wake_first();
    }
}
