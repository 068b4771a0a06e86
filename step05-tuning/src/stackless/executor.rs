//! Polls the tasks that have been woken. It knows nothing of sockets or time.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Wake, Waker};
use std::thread::{self, ThreadId};

use step02_single_reactor::{Slab, Token};

type WakeAtHome = Arc<dyn Fn(Waker) + Send + Sync>;

thread_local! {
    /// A thread-local, because a waker must be `Send` and so cannot hold an `Rc` to it.
    static READY: RefCell<VecDeque<Token>> = const { RefCell::new(VecDeque::new()) };
    static THIS_THREAD: ThreadId = thread::current().id();
}

/// One thread's tasks. A thread may have only one executor at a time.
pub(crate) struct Executor {
    tasks: Slab<Task>,
    wake_at_home: WakeAtHome,
}

struct Task {
    future: Pin<Box<dyn Future<Output = ()>>>,
    state: Arc<TaskWaker>,
    waker: Waker,
}

struct TaskWaker {
    task: Token,
    home: ThreadId,
    /// Keeps a task that is woken twice from being queued twice. Only its own thread uses this.
    is_queued: AtomicBool,
    wake_at_home: WakeAtHome,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        if THIS_THREAD.with(|this| *this != self.home) {
            (self.wake_at_home)(Waker::from(Arc::clone(&self)));
        } else if !self.is_queued.load(Ordering::Relaxed) {
            self.is_queued.store(true, Ordering::Relaxed);
            READY.with_borrow_mut(|ready| ready.push_back(self.task));
        }
    }
}

impl Executor {
    /// `wake_at_home` is called on other threads. It must get this thread to wake the waker.
    pub(crate) fn new(wake_at_home: impl Fn(Waker) + Send + Sync + 'static) -> Self {
        Self { tasks: Slab::new(), wake_at_home: Arc::new(wake_at_home) }
    }

    pub(crate) fn spawn(&mut self, future: impl Future<Output = ()> + 'static) {
        let (home, wake_at_home) = (THIS_THREAD.with(|this| *this), Arc::clone(&self.wake_at_home));
        let token = self.tasks.insert_with(|task| {
            let state = Arc::new(TaskWaker { task, home, is_queued: false.into(), wake_at_home });
            Task { future: Box::pin(future), waker: Waker::from(Arc::clone(&state)), state }
        });
        self.tasks[token].waker.wake_by_ref();
    }

    pub(crate) fn has_ready(&self) -> bool {
        READY.with_borrow(|ready| !ready.is_empty())
    }

    /// Polls each task that is ready now. One that wakes itself waits for the next turn.
    pub(crate) fn run_ready(&mut self) {
        for _ in 0..READY.with_borrow(VecDeque::len) {
            let Some(token) = READY.with_borrow_mut(VecDeque::pop_front) else { break };
            let Some(task) = self.tasks.get_mut(token) else { continue };
            log::trace!("polling task {}", token.index());
            task.state.is_queued.store(false, Ordering::Relaxed);
            if task.future.as_mut().poll(&mut Context::from_waker(&task.waker)).is_ready() {
                self.tasks.remove(token);
            }
        }
    }
}
