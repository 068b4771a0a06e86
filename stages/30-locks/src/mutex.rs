use std::cell::{RefCell, RefMut};
use std::io;

use crate::line::Line;

pub struct Mutex<T> {
    value: RefCell<T>,
    line: Line,
}

pub struct Guard<'a, T> {
    pub value: RefMut<'a, T>,
    line: &'a Line,
}

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self {
            value: RefCell::new(value),
            line: Line::default(),
        }
    }

    pub fn lock(&self) -> io::Result<Guard<'_, T>> {
        let is_free = || self.value.try_borrow_mut().is_ok();
        self.line.wait_until(is_free)?;
        Ok(Guard {
            value: self.value.borrow_mut(),
            line: &self.line,
        })
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.line.wake_first();
    }
}
