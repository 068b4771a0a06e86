//! `--stack-pool`: keep the stacks of finished coroutines for new ones.
//!
//! A fresh stack costs `mmap`, a guard page, a fault for each page touched, and `munmap`. A used
//! one costs none of these, and the most recently used is probably still in the cache.

use std::io;

use step04_coroutines::{Stack, StackSource};

/// A [`StackSource`] that keeps some of what it is given back.
pub struct StackPool<S> {
    source: S,
    spare: Vec<Stack>,
    most_spare: usize,
}

impl<S> StackPool<S> {
    /// A pool in front of `source`. Without the limit, the server would keep for ever all
    /// the stacks that its largest burst of clients had needed.
    pub fn new(source: S, most_spare: usize) -> Self {
        Self { source, spare: Vec::new(), most_spare }
    }
}

impl<S: StackSource> StackSource for StackPool<S> {
    fn take(&mut self) -> io::Result<Stack> {
        match self.spare.pop() {
            Some(stack) => Ok(stack),
            None => self.source.take(),
        }
    }

    fn give_back(&mut self, stack: Stack) {
        if self.spare.len() < self.most_spare {
            self.spare.push(stack);
        } else {
            self.source.give_back(stack);
        }
    }
}
