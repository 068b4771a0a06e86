//! Starting a coroutine on another thread's scheduler. Only the closure travels, never a stack.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock};

use step02_single_reactor::Token;
use step03_multi_reactor::LoopGone;

use crate::first_of::Waitable;
use crate::remote::{self, Remote};
use crate::run::Scheduler;
use crate::scheduler::{Core, Waker};
use crate::spawn::{JoinError, discard, spawn_and_report};
use crate::sync::{AnyThread, Receiver, Sender, thread_channel};

/// A way for any thread to start coroutines on one scheduler.
///
/// ```
/// use std::thread;
/// use step04_coroutines::{Spawner, run, spawn_blocking};
///
/// run(|| {
///     let (here, home) = (Spawner::current(), thread::current().id());
///     let on_a_plain_thread = move || here.spawn(|| thread::current().id()).unwrap().join();
///     assert_eq!(spawn_blocking(on_a_plain_thread).unwrap().unwrap(), home);
/// })?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Spawner(Remote);

/// The right to the result of a coroutine on another thread. Dropping it lets that run on.
pub struct RemoteHandle<T> {
    result: Receiver<Result<T, JoinError>, AnyThread>,
    home: Remote,
    task: Arc<OnceLock<Token>>,
}

/// The schedulers that share a server's clients. Clones share the list.
#[derive(Clone, Default)]
pub struct Workers(remote::Workers);

impl Spawner {
    /// The calling coroutine's scheduler.
    #[track_caller]
    pub fn current() -> Self {
        Self(Core::current().0.readiness.remote().clone())
    }

    /// The workers of the calling coroutine's server, in order, or else its own scheduler alone.
    #[track_caller]
    pub fn workers() -> Vec<Self> {
        let workers = Workers(Arc::clone(&Core::current().0.workers)).spawners();
        if workers.is_empty() { vec![Self::current()] } else { workers }
    }

    /// Queues `body` to run there. It fails if that scheduler has ended.
    pub fn spawn<T: Send + 'static>(
        &self,
        body: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<RemoteHandle<T>> {
        let (sender, result) = thread_channel(1);
        let handle = RemoteHandle { result, home: self.0.clone(), task: Arc::default() };
        let task = Arc::clone(&handle.task);
        self.0.run(move || {
            // With no stack to be had, `body` is dropped here, and its destructors may panic.
            discard(panic::catch_unwind(AssertUnwindSafe(|| spawn_here(body, sender, &task))));
        })?;
        Ok(handle)
    }
}

fn spawn_here<T: 'static>(
    body: impl FnOnce() -> T + 'static,
    sender: Sender<Result<T, JoinError>, AnyThread>,
    task: &OnceLock<Token>,
) {
    let Some(core) = Core::find() else { return };
    let theirs = sender.clone();
    let spawned = spawn_and_report(&core, body, move |result| {
        let _ = theirs.try_send(result.map_err(JoinError::Panicked));
        Ok(())
    });
    match spawned {
        Ok(local) => task.set(local.task).expect("it is spawned once"),
        Err(error) => drop(sender.try_send(Err(JoinError::CannotWait(error)))),
    }
}

impl<T> RemoteHandle<T> {
    /// Waits for the result, in a coroutine or on a plain thread. To keep the handle past a
    /// timeout, wait with [`first_of`](crate::first_of()) first.
    #[track_caller]
    pub fn join(self) -> Result<T, JoinError> {
        // `recv` may yield first, and so fail though the result is there.
        let result = self.result.recv().or_else(|error| self.result.try_recv().or(Err(error)));
        let result = result.map_err(JoinError::CannotWait)?;
        result.unwrap_or(Err(JoinError::CannotWait(LoopGone.into())))
    }

    /// As [`JoinHandle::cancel`](crate::JoinHandle::cancel), once its scheduler has had the
    /// message.
    pub fn cancel(&self) {
        let task = Arc::clone(&self.task);
        let _ = self.home.run(move || {
            if let (Some(core), Some(&task)) = (Core::find(), task.get()) {
                core.cancel(task);
            }
        });
    }
}

/// Ready when the coroutine has finished.
impl<T> Waitable for RemoteHandle<T> {
    fn is_ready(&self) -> bool {
        self.result.is_ready()
    }

    fn watch(&self, waker: Waker) -> io::Result<()> {
        self.result.watch(waker)
    }

    fn unwatch(&self, waker: Waker) {
        self.result.unwatch(waker);
    }
}

impl Workers {
    /// One for each worker, in order.
    pub fn spawners(&self) -> Vec<Spawner> {
        self.0.lock().unwrap().values().cloned().map(Spawner).collect()
    }
}

impl Scheduler {
    /// A way to start coroutines on it from other threads. They run once it does.
    pub fn spawner(&self) -> Spawner {
        Spawner(self.core.readiness.remote().clone())
    }

    /// Makes it number `index` of `workers`, which its coroutines get from [`Spawner::workers`].
    pub fn among(mut self, workers: &Workers, index: usize) -> Self {
        workers.0.lock().unwrap().insert(index, self.spawner().0);
        self.core.workers = Arc::clone(&workers.0);
        self
    }
}
