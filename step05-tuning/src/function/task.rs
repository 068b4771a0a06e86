//! What the function of [`Server::start_async`](crate::Server::start_async) can use: streams,
//! tasks, timers and the job pool.
//!
//! A task stays on its worker, so it need not be `Send`. Any future that needs no runtime of its
//! own works here, such as another crate's channel, and may be woken from any thread. Tasks that
//! are left when the server ends are dropped. These functions all panic outside a task.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::panic::{self, AssertUnwindSafe};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use step02_single_reactor::{TimerId, deadline_after};
use step04_coroutines::JoinError;
use step04_coroutines::driving::discard;

pub use super::async_stream::{AsyncReader, AsyncStream, AsyncWriter};
use super::contained::Contained;
use super::stackless::Shared;

/// Queues `future` to run as a task on this worker.
#[track_caller]
pub fn spawn<T: 'static>(future: impl Future<Output = T> + 'static) -> JoinHandle<T> {
    let ours = Rc::new(Slot { result: RefCell::new(None), joiner: Cell::new(None) });
    let theirs = Rc::clone(&ours);
    let future = Contained::new(Box::pin(future));
    Shared::current().spawned.borrow_mut().push(Box::pin(async move {
        theirs.result.replace(Some(future.await));
        if let Some(joiner) = theirs.joiner.take() {
            joiner.wake();
        }
        discard(theirs);
    }));
    JoinHandle(ours)
}

/// Await it for a task's result. Dropping it lets the task run on.
pub struct JoinHandle<T>(Rc<Slot<T>>);

struct Slot<T> {
    result: RefCell<Option<thread::Result<T>>>,
    joiner: Cell<Option<Waker>>,
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        if let Some(result) = self.0.result.take() {
            return Poll::Ready(result.map_err(JoinError::Panicked));
        }
        self.0.joiner.set(Some(context.waker().clone()));
        Poll::Pending
    }
}

/// Waits for at least `duration`. Zero only lets the other tasks have a turn.
pub async fn sleep(duration: Duration) {
    let deadline = deadline_after(duration);
    loop {
        let _ = wait(deadline, |_| Ok(())).await;
        if Instant::now() >= deadline {
            return;
        }
    }
}

/// Awaits `future`. If `limit` passes first, it drops the future and fails with `TimedOut`.
pub async fn timeout<T>(
    limit: Duration,
    future: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    let (mut future, mut timer) = (pin!(future), pin!(sleep(limit)));
    poll_fn(|context| match future.as_mut().poll(context) {
        Poll::Pending => timer.as_mut().poll(context).map(|()| Err(ErrorKind::TimedOut.into())),
        done => done,
    })
    .await
}

/// Runs `work` on the job pool, and fails with `ResourceBusy` if the pool's queue is full. If this
/// is dropped before the work has started, that never runs. If `work` panics, so does this.
pub async fn spawn_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    let ours = Arc::new(Mutex::new((None, None::<Waker>)));
    let (theirs, lifeline) = (Arc::clone(&ours), Arc::new(()));
    let jobs = Shared::current().ports.reactor.setup.jobs.clone();
    let submitted = jobs.submit_for(Arc::downgrade(&lifeline), move || {
        let outcome = panic::catch_unwind(AssertUnwindSafe(work));
        let (result, waker) = &mut *theirs.lock().unwrap();
        *result = Some(outcome);
        if let Some(waker) = waker.take() {
            waker.wake();
        }
    });
    submitted.map_err(|full| io::Error::new(ErrorKind::ResourceBusy, full))?;
    let outcome = poll_fn(|context| {
        let (result, waker) = &mut *ours.lock().unwrap();
        *waker = Some(context.waker().clone());
        result.take().map_or(Poll::Pending, Poll::Ready)
    });
    Ok(outcome.await.unwrap_or_else(|payload| panic::resume_unwind(payload)))
}

/// Gives up the thread once, until this task is woken or `deadline` has passed.
pub(super) async fn wait(
    deadline: Instant,
    register: impl FnOnce(Waker) -> io::Result<()>,
) -> io::Result<()> {
    let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
    let shared = Shared::current();
    let timer = shared.timers.borrow_mut().add(deadline, waker.clone());
    let _timer = CancelOnDrop { shared, timer };
    register(waker)?;
    crate::stackless::until_woken().await;
    Ok(())
}

/// A future can be dropped at any `await`, so code that follows one cannot be relied on to tidy up.
struct CancelOnDrop {
    shared: Rc<Shared>,
    timer: TimerId,
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.shared.timers.borrow_mut().cancel(self.timer);
    }
}
