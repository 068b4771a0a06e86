//! What a channel's two ends share, and how either waits.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Instant;

use crate::scheduler::Waker;
use crate::sync::SendError;
use crate::sync::reach::{HandOver, Reach};
use crate::sync::wait_queue::{Place, WaitQueue};

pub(super) struct Queue<T, R: Reach>(Arc<R::Guarded<State<T, R::Waker>>>);

struct State<T, W> {
    messages: VecDeque<T>,
    capacity: usize,
    is_closed: bool,
    senders: Handles<W>,
    receivers: Handles<W>,
}

struct Handles<W> {
    count: usize,
    waiting: WaitQueue<W>,
}

#[derive(Clone, Copy)]
pub(super) enum End {
    Sending,
    Receiving,
}

impl<T, W: HandOver> State<T, W> {
    fn is_ready(&self, end: End) -> bool {
        match end {
            End::Sending => self.is_closed || self.messages.len() < self.capacity,
            End::Receiving => self.is_closed || !self.messages.is_empty(),
        }
    }

    fn handles(&mut self, end: End) -> &mut Handles<W> {
        match end {
            End::Sending => &mut self.senders,
            End::Receiving => &mut self.receivers,
        }
    }

    fn close(&mut self) {
        self.is_closed = true;
        self.senders.waiting.wake_all();
        self.receivers.waiting.wake_all();
    }
}

impl<T, R: Reach> Queue<T, R> {
    pub(super) fn new(capacity: usize) -> Self {
        let none = || Handles { count: 0, waiting: WaitQueue::new() };
        let (messages, senders, receivers) = (VecDeque::new(), none(), none());
        Self(Arc::new(R::guard(State { messages, capacity, is_closed: false, senders, receivers })))
    }

    #[inline]
    pub(super) fn push(&self, message: T) -> Result<(), SendError<T>> {
        R::change(&self.0, |state| {
            if state.is_closed {
                return Err(SendError { message, cause: ErrorKind::BrokenPipe.into() });
            }
            if !state.is_ready(End::Sending) {
                return Err(SendError { message, cause: ErrorKind::WouldBlock.into() });
            }
            state.messages.push_back(message);
            state.receivers.waiting.wake_one();
            Ok(())
        })
    }

    #[inline]
    pub(super) fn pop(&self) -> io::Result<Option<T>> {
        R::change(&self.0, |state| {
            if !state.is_ready(End::Receiving) {
                return Err(ErrorKind::WouldBlock.into());
            }
            state.senders.waiting.wake_one();
            Ok(state.messages.pop_front())
        })
    }

    /// Waits until `end` may be ready. It moves no message, so a wait that fails loses none.
    #[track_caller]
    pub(super) fn wait(
        &self,
        end: End,
        place: &mut Option<Place>,
        deadline: Option<Instant>,
    ) -> io::Result<()> {
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(ErrorKind::TimedOut.into());
        }
        let waited = R::wait(deadline, |waker| {
            R::change(&self.0, |state| {
                // Another thread may have been here since our caller looked.
                if state.is_ready(end) {
                    waker.hand_over();
                } else {
                    state.handles(end).waiting.enter(place, waker);
                }
            });
        });
        R::change(&self.0, |state| {
            state.handles(end).waiting.leave(*place);
            // We are giving up, and may have used up the one wake-up that a message brings.
            if waited.is_err() && state.is_ready(end) {
                state.handles(end).waiting.wake_one();
            }
        });
        waited
    }

    pub(super) fn is_ready(&self, end: End) -> bool {
        R::change(&self.0, |state| state.is_ready(end))
    }

    pub(super) fn observe(&self, end: End, waker: Waker) {
        let waker = R::Waker::from(waker);
        R::change(&self.0, |state| {
            if state.is_ready(end) {
                waker.hand_over();
            } else {
                state.handles(end).waiting.observe(waker);
            }
        });
    }

    pub(super) fn stop_observing(&self, end: End) {
        R::change(&self.0, |state| state.handles(end).waiting.stop_observing());
    }

    pub(super) fn close(&self) {
        R::change(&self.0, State::close);
    }

    pub(super) fn add_handle(&self, end: End) -> Self {
        R::change(&self.0, |state| state.handles(end).count += 1);
        Self(Arc::clone(&self.0))
    }

    pub(super) fn remove_handle(&self, end: End) {
        // They are dropped outside `change`, since one may hold an end of this very channel.
        let _unwanted = R::change(&self.0, |state| {
            state.handles(end).count -= 1;
            if state.handles(end).count == 0 {
                state.close();
            }
            (state.receivers.count == 0).then(|| std::mem::take(&mut state.messages))
        });
    }
}
