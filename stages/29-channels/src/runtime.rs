use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::io;

use crate::coroutine::{Coroutine, suspend};

/// Names a coroutine.
pub type Id = u64;

thread_local! {
    /// Every unfinished coroutine but the one that is running.
    static SUSPENDED: RefCell<BTreeMap<Id, Coroutine>> = RefCell::default();
    static READY: RefCell<VecDeque<Id>> = RefCell::default();
    static CURRENT: Cell<Id> = const { Cell::new(0) };
    static LAST_ID: Cell<Id> = const { Cell::new(0) };
}

pub fn spawn(body: impl FnOnce() -> io::Result<()> + 'static) -> io::Result<Id> {
    let id = LAST_ID.get() + 1;
    LAST_ID.set(id);
    let coroutine = Coroutine::new(move || {
        if let Err(error) = body() {
            println!("coroutine {id}: {error}");
        }
    })?;
    SUSPENDED.with_borrow_mut(|all| all.insert(id, coroutine));
    wake(id);
    Ok(id)
}

pub fn current() -> Id {
    CURRENT.get()
}

pub fn wake(id: Id) {
    READY.with_borrow_mut(|ready| {
        if !ready.contains(&id) {
            ready.push_back(id);
        }
    });
}

/// Suspends the running coroutine until it is woken, perhaps for no reason.
pub fn wait() -> io::Result<()> {
    suspend();
    Ok(())
}

pub fn yield_now() -> io::Result<()> {
    wake(current());
    wait()
}

/// Runs the coroutines until none can go on.
pub fn run() -> io::Result<()> {
    while let Some(id) = next() {
        CURRENT.set(id);
        let coroutine = SUSPENDED.with_borrow_mut(|all| all.remove(&id));
        if let Some(unfinished) = coroutine.and_then(Coroutine::resume) {
            SUSPENDED.with_borrow_mut(|all| all.insert(id, unfinished));
        }
    }
    let stuck = Vec::from_iter(SUSPENDED.take().into_keys());
    if !stuck.is_empty() {
        return Err(io::Error::other(format!("nothing can wake {stuck:?}")));
    }
    println!("all finished");
    Ok(())
}

fn next() -> Option<Id> {
    READY.with_borrow_mut(VecDeque::pop_front)
}
