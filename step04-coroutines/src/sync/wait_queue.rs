//! Those who wait for one thing, in the order in which they came.

use std::collections::BTreeMap;

use super::reach::HandOver;
use crate::{Coroutine, CoroutineId};

/// A place in a [`WaitQueue`]. A waiter keeps it if it is woken and has to wait again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place(u64);

/// A waiter must [`leave`](Self::leave) when its wait ends, for whatever reason.
pub(super) struct WaitQueue<W> {
    /// A map, so that leaving from the middle does not cost a search of the crowd.
    waiters: BTreeMap<Place, W>,
    places_given: u64,
    /// Callers of `first_of`. They may take nothing, so they are all woken, besides a waiter.
    observers: BTreeMap<Option<CoroutineId>, W>,
}

impl<W: HandOver> WaitQueue<W> {
    pub(super) fn new() -> Self {
        Self { waiters: BTreeMap::new(), places_given: 0, observers: BTreeMap::new() }
    }

    /// Queues `waker` at `place`. If there is none yet, it gets one at the back.
    pub(super) fn enter(&mut self, place: &mut Option<Place>, waker: W) {
        self.places_given += 1;
        self.waiters.insert(*place.get_or_insert(Place(self.places_given)), waker);
    }

    pub(super) fn leave(&mut self, place: Option<Place>) {
        if let Some(place) = place {
            self.waiters.remove(&place);
        }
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
        if self.waiters.is_empty() && self.observers.is_empty() {
            return None;
        }
        while let Some((_, observer)) = self.observers.pop_first() {
            observer.hand_over();
        }
        let (place, waiter) = self.waiters.pop_first()?;
        waiter.hand_over();
        Some(place)
    }

    pub(super) fn wake_all(&mut self) {
        while self.wake_one().is_some() {}
    }
}
