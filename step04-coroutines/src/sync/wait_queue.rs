//! Those who wait for one thing, in the order in which they came.

use std::collections::{BTreeMap, VecDeque};

use super::reach::HandOver;
use crate::{Coroutine, CoroutineId};

/// A place in a [`WaitQueue`]. A waiter keeps it if it is woken and has to wait again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place(u64);

/// A waiter must [`leave`](Self::leave) when its wait ends, for whatever reason.
pub(super) struct WaitQueue<W> {
    /// In order of place. One that leaves is replaced by a gap, so that the crowd need not move up.
    waiters: VecDeque<(Place, Option<W>)>,
    gaps: usize,
    places_given: u64,
    /// Callers of `first_of`. They may take nothing, so they are all woken, besides a waiter.
    observers: BTreeMap<Option<CoroutineId>, W>,
}

impl<W: HandOver> WaitQueue<W> {
    pub(super) fn new() -> Self {
        Self { waiters: VecDeque::new(), gaps: 0, places_given: 0, observers: BTreeMap::new() }
    }

    /// Queues `waker` at `place`. If there is none yet, it gets one at the back.
    #[inline]
    pub(super) fn enter(&mut self, place: &mut Option<Place>, waker: W) {
        if let Some(place) = *place {
            return self.come_back(place, waker);
        }
        self.places_given += 1;
        *place = Some(Place(self.places_given));
        self.waiters.push_back((Place(self.places_given), Some(waker)));
    }

    fn come_back(&mut self, place: Place, waker: W) {
        match self.find(place) {
            Ok(index) => {
                if self.waiters[index].1.replace(waker).is_none() {
                    self.gaps -= 1;
                }
            }
            Err(index) => self.waiters.insert(index, (place, Some(waker))),
        }
    }

    #[inline]
    pub(super) fn leave(&mut self, place: Option<Place>) {
        if !self.waiters.is_empty()
            && let Some(place) = place
            && let Ok(index) = self.find(place)
            && self.waiters[index].1.take().is_some()
        {
            self.gaps += 1;
            // Otherwise waits that keep timing out would lengthen the queue for ever.
            if self.gaps > self.waiters.len() / 2 {
                self.waiters.retain(|(_, waiter)| waiter.is_some());
                self.gaps = 0;
            }
        }
    }

    /// Where `place` is, or else where it belongs.
    fn find(&self, place: Place) -> Result<usize, usize> {
        self.waiters.binary_search_by_key(&place, |&(place, _)| place)
    }

    pub(super) fn observe(&mut self, waker: W) {
        self.observers.insert(Coroutine::current_id(), waker);
    }

    pub(super) fn stop_observing(&mut self) {
        self.observers.remove(&Coroutine::current_id());
    }

    /// Wakes the one who has waited longest, and says which that was. Its wait may have ended
    /// already, by a timeout or a cancellation. It must then pass the wake-up on.
    #[inline]
    pub(super) fn wake_one(&mut self) -> Option<Place> {
        if !self.observers.is_empty() {
            self.wake_observers();
        }
        while let Some((place, waiter)) = self.waiters.pop_front() {
            if let Some(waiter) = waiter {
                waiter.hand_over();
                return Some(place);
            }
            self.gaps -= 1;
        }
        None
    }

    fn wake_observers(&mut self) {
        while let Some((_, observer)) = self.observers.pop_first() {
            observer.hand_over();
        }
    }

    pub(super) fn wake_all(&mut self) {
        while self.wake_one().is_some() {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl HandOver for () {
        fn hand_over(self) {}
    }

    #[test]
    fn waiters_keep_their_places_and_those_who_leave_take_no_room() {
        let (mut queue, mut places) = (WaitQueue::new(), [None; 4]);
        for place in &mut places {
            queue.enter(place, ());
        }
        for _ in 0..100 {
            let mut passer_by = None;
            queue.enter(&mut passer_by, ());
            queue.leave(passer_by);
            assert!(queue.waiters.len() <= 2 * places.len() + 1);
        }
        assert!(queue.wake_one() == places[0]);
        queue.leave(places[1]);
        queue.leave(places[2]);
        queue.enter(&mut places[2], ());
        queue.enter(&mut places[0], ());
        let woken = [(); 4].map(|()| queue.wake_one());
        assert!(woken == [places[0], places[2], places[3], None]);
    }
}
