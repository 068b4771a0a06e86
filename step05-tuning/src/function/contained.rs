//! Keeping a task's panics to itself, those of its destructors too.

use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::thread;

use step04_coroutines::driving::discard;

/// Gives the future's output, or the payload of its panic.
pub(super) struct Contained<T>(Option<Pin<Box<dyn Future<Output = T>>>>);

impl<T> Contained<T> {
    pub(super) fn new(future: Pin<Box<dyn Future<Output = T>>>) -> Self {
        Self(Some(future))
    }
}

impl<T> Future for Contained<T> {
    type Output = thread::Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        let future = self.0.as_mut().expect("only `drop` takes it");
        match panic::catch_unwind(AssertUnwindSafe(|| future.as_mut().poll(context))) {
            Ok(poll) => poll.map(Ok),
            Err(payload) => Poll::Ready(Err(payload)),
        }
    }
}

impl<T> Drop for Contained<T> {
    fn drop(&mut self) {
        discard(self.0.take());
    }
}
