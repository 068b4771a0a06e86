//! Deadlines, soonest first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::{Duration, Instant};

use crate::{Slab, Token};

/// The moment `delay` from now. `Duration::MAX` would overflow, so a century stands for "never".
pub fn deadline_after(delay: Duration) -> Instant {
    Instant::now() + delay.min(Duration::from_secs(100 * 365 * 24 * 60 * 60))
}

/// Names a timer, to cancel it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimerId(Token);

/// Timers on a min-heap, each carrying a `T`.
///
/// A heap cannot cheaply remove from its middle. So cancelling only takes the value out of the
/// slab, and the entry left in the heap is skipped when it reaches the top.
#[derive(Debug)]
pub struct Timers<T> {
    heap: BinaryHeap<Reverse<Entry>>,
    values: Slab<T>,
    added: u64,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    deadline: Instant,
    /// Timers with equal deadlines fire in the order in which they were added.
    order: u64,
    value: Token,
}

impl<T> Timers<T> {
    /// No timers.
    pub fn new() -> Self {
        Self { heap: BinaryHeap::new(), values: Slab::new(), added: 0 }
    }

    /// Adds a timer that falls due at `deadline`.
    pub fn add(&mut self, deadline: Instant, value: T) -> TimerId {
        let value = self.values.insert(value);
        self.added += 1;
        self.heap.push(Reverse(Entry { deadline, order: self.added, value }));
        TimerId(value)
    }

    /// Cancels a timer, and returns its value if it had not yet fired.
    pub fn cancel(&mut self, timer: TimerId) -> Option<T> {
        let value = self.values.remove(timer.0)?;
        // Most timeouts are cancelled. Their entries would stay in the heap until they fell due, so
        // we clear them out once they outnumber the live ones.
        if self.heap.len() > 2 * self.values.len() {
            self.heap.retain(|Reverse(entry)| self.values.get(entry.value).is_some());
        }
        Some(value)
    }

    /// When the next timer falls due.
    pub fn next_deadline(&mut self) -> Option<Instant> {
        loop {
            let Reverse(entry) = self.heap.peek()?;
            if self.values.get(entry.value).is_some() {
                return Some(entry.deadline);
            }
            self.heap.pop();
        }
    }

    /// Takes one timer that is due at `now`. Only one, because acting on it may cancel the next.
    pub fn pop_due(&mut self, now: Instant) -> Option<T> {
        if self.next_deadline()? > now {
            return None;
        }
        let Reverse(entry) = self.heap.pop()?;
        self.values.remove(entry.value)
    }
}

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cancelled_timers_do_not_pile_up_behind_a_live_one() {
        let (mut timers, now) = (Timers::new(), Instant::now());
        timers.add(now, ());
        for _ in 0..1000 {
            let timer = timers.add(now, ());
            timers.cancel(timer);
        }
        assert!(timers.heap.len() <= 10, "the heap holds {} entries", timers.heap.len());
    }
}
