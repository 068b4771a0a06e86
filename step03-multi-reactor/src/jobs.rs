//! Threads for work that blocks, so that no loop has to.

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::{error, fmt, mem};

use five_servers_common::warn_rarely;

type Work = Box<dyn FnOnce() + Send>;

/// A bounded pool of threads, started as they are needed. Clones share it.
///
/// When the last clone goes, work that has not started is dropped. Work that is running is left to
/// finish without being waited for: a shutdown must not hang on it.
#[derive(Clone)]
pub struct JobPool(Arc<Owner>);

/// Closes the pool when the last clone goes. The pool's own threads hold only [`Shared`], so they
/// do not count.
struct Owner(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    most_threads: usize,
    most_waiting: usize,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Work>,
    threads: Vec<JobThread>,
    closed: bool,
}

struct JobThread {
    handle: JoinHandle<()>,
    is_busy: bool,
}

impl JobPool {
    /// A pool that runs up to `threads` jobs at once, while up to `queue` more wait.
    pub fn new(threads: usize, queue: usize) -> Self {
        let shared = Shared {
            state: Mutex::default(),
            changed: Condvar::new(),
            most_threads: threads,
            most_waiting: queue,
        };
        Self(Arc::new(Owner(Arc::new(shared))))
    }

    /// Has some thread run `work`. Refusing is better than a queue that grows for as long as the
    /// overload lasts, and whose every job finishes after its client has given up.
    pub fn submit(&self, work: impl FnOnce() + Send + 'static) -> Result<(), QueueFull> {
        let shared = &self.0.0;
        let mut state = shared.state.lock().unwrap();
        let running = state.threads.iter().filter(|thread| thread.is_busy).count();
        let unfinished = running + state.queue.len();
        if unfinished >= state.threads.len() && state.threads.len() < shared.most_threads {
            add_thread(shared, &mut state);
        }
        if state.threads.is_empty() || unfinished >= state.threads.len() + shared.most_waiting {
            return Err(QueueFull);
        }
        state.queue.push_back(Box::new(work));
        shared.changed.notify_one();
        Ok(())
    }
}

impl Default for JobPool {
    /// 16 threads, and a queue of 256.
    fn default() -> Self {
        Self::new(16, 256)
    }
}

fn add_thread(shared: &Arc<Shared>, state: &mut State) {
    let (shared, index) = (Arc::clone(shared), state.threads.len());
    match thread::Builder::new().name(format!("job-{index}")).spawn(move || shared.work(index)) {
        Ok(handle) => state.threads.push(JobThread { handle, is_busy: false }),
        Err(error) => warn_rarely!("cannot start a thread for jobs: {error}"),
    }
}

impl Shared {
    fn work(&self, index: usize) {
        while let Some(work) = self.next_work(index) {
            // The panic hook has reported it, and the thread is still good.
            let _ = panic::catch_unwind(AssertUnwindSafe(work));
        }
    }

    fn next_work(&self, index: usize) -> Option<Work> {
        let mut state = self.state.lock().unwrap();
        while !state.closed {
            let work = state.queue.pop_front();
            state.threads[index].is_busy = work.is_some();
            if work.is_some() {
                return work;
            }
            state = self.changed.wait(state).unwrap();
        }
        None
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let closed = State { closed: true, ..State::default() };
        let last = mem::replace(&mut *self.0.state.lock().unwrap(), closed);
        self.0.changed.notify_all();
        for thread in last.threads {
            if !thread.is_busy {
                let _ = thread.handle.join();
            }
        }
    }
}

/// A [`JobPool`] has as much work as it will hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueueFull;

impl fmt::Display for QueueFull {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the job queue is full")
    }
}

impl error::Error for QueueFull {}
