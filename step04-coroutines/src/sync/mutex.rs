//! A lock that may be held across a wait.

use std::io;
use std::ops::{Deref, DerefMut};

use super::reach::HandOver;
use super::wait_queue::{Place, WaitQueue};
use super::{AnyThread, OneThread, Reach};

/// A value that one coroutine at a time may use. The others wait, and get it in the order in which
/// they asked.
///
/// ```
/// use std::rc::Rc;
/// use step04_coroutines::{run, scope, sync::Mutex, yield_now};
///
/// let text = Rc::new(Mutex::new(String::new()));
/// let shared = Rc::clone(&text);
/// run(move || {
///     scope(|scope| {
///         for letter in ['a', 'b'] {
///             let text = Rc::clone(&shared);
///             scope.spawn(move || {
///                 let mut text = text.lock()?;
///                 text.push(letter);
///                 yield_now()?;
///                 text.push(letter);
///                 Ok(())
///             })?;
///         }
///         Ok(())
///     })
/// })??;
/// assert_eq!(*text.try_lock().unwrap(), "aabb");
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// It is never poisoned. A holder that panics, or returns early because it was cancelled, leaves
/// the value as it is. If nothing waits while it is held, a `RefCell` or the standard library's
/// mutex does as well.
pub struct Mutex<T, R: Reach = OneThread>(R::Guarded<State<T, R::Waker>>);

struct State<T, W> {
    /// The guard takes this away and brings it back, which needs no `unsafe`.
    value: Option<Box<T>>,
    /// The waiter whose turn it is. Nobody else may take the value, however soon they ask.
    heir: Option<Place>,
    queue: WaitQueue<W>,
}

impl<T, W> State<T, W> {
    fn is_free_for(&self, place: Option<Place>) -> bool {
        self.value.is_some() && (self.heir.is_none() || self.heir == place)
    }
}

impl<T> Mutex<T> {
    /// A mutex for the coroutines of one thread. Share it with an `Rc`.
    pub fn new(value: T) -> Self {
        Self::holding(value)
    }
}

impl<T: Send> Mutex<T, AnyThread> {
    /// A mutex for any scheduler, and for plain threads. Share it with an `Arc`.
    pub fn across_threads(value: T) -> Self {
        Self::holding(value)
    }
}

impl<T, R: Reach> Mutex<T, R> {
    fn holding(value: T) -> Self {
        Self(R::guard(State { value: Some(Box::new(value)), heir: None, queue: WaitQueue::new() }))
    }

    /// Waits for the value. It fails only if the wait does.
    #[track_caller]
    pub fn lock(&self) -> io::Result<MutexGuard<'_, T, R>> {
        match self.try_lock() {
            Some(guard) => Ok(guard),
            None => self.wait_for_turn(),
        }
    }

    /// The value, unless someone has it or is waiting for it.
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T, R>> {
        R::change(&self.0, |state| self.take(state, None))
    }

    #[track_caller]
    fn wait_for_turn(&self) -> io::Result<MutexGuard<'_, T, R>> {
        let mut place = None;
        loop {
            let waited = R::wait(None, |waker| {
                R::change(&self.0, |state| {
                    if state.is_free_for(place) {
                        waker.hand_over();
                    } else {
                        state.queue.enter(&mut place, waker);
                    }
                });
            });
            // If our turn has come we take it, even if the wait failed. Nobody else would be woken.
            let guard = R::change(&self.0, |state| {
                if waited.is_err() {
                    state.queue.leave(place);
                }
                self.take(state, place)
            });
            if let Some(guard) = guard {
                return Ok(guard);
            }
            waited?;
        }
    }

    #[inline]
    fn take(
        &self,
        state: &mut State<T, R::Waker>,
        place: Option<Place>,
    ) -> Option<MutexGuard<'_, T, R>> {
        if !state.is_free_for(place) {
            return None;
        }
        state.heir = None;
        Some(MutexGuard { mutex: self, value: state.value.take() })
    }
}

/// The use of a [`Mutex`]'s value, until this is dropped.
#[must_use = "the mutex is unlocked at once"]
pub struct MutexGuard<'a, T, R: Reach = OneThread> {
    mutex: &'a Mutex<T, R>,
    value: Option<Box<T>>,
}

impl<T, R: Reach> Drop for MutexGuard<'_, T, R> {
    fn drop(&mut self) {
        R::change(&self.mutex.0, |state| {
            state.value = self.value.take();
            state.heir = state.queue.wake_one();
        });
    }
}

impl<T, R: Reach> Deref for MutexGuard<'_, T, R> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("only `drop` takes it")
    }
}

impl<T, R: Reach> DerefMut for MutexGuard<'_, T, R> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("only `drop` takes it")
    }
}
