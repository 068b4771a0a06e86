use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};
use std::{io, thread};

use crate::coroutine::{Coroutine, suspend};

/// Names a coroutine.
pub type Id = u64;

thread_local! {
    /// Every unfinished coroutine but the one that is running.
    static SUSPENDED: RefCell<BTreeMap<Id, Coroutine>> = RefCell::default();
    static READY: RefCell<VecDeque<Id>> = RefCell::default();
    static CURRENT: Cell<Id> = const { Cell::new(0) };
    static LAST_ID: Cell<Id> = const { Cell::new(0) };
    static ALARMS: RefCell<BTreeSet<(Instant, Id)>> = RefCell::default();
    /// The deadlines of the timeouts that each coroutine is inside.
    static DEADLINES: RefCell<BTreeMap<Id, Vec<Instant>>> = RefCell::default();
    static CANCELLED: RefCell<BTreeSet<Id>> = RefCell::default();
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
    wait_by(None)
}

/// Like `wait`, and it is woken at `alarm` too.
fn wait_by(alarm: Option<Instant>) -> io::Result<()> {
    check()?;
    let alarms = [alarm, deadline()].into_iter().flatten();
    let alarms = Vec::from_iter(alarms.map(|moment| (moment, current())));
    ALARMS.with_borrow_mut(|all| all.extend(&alarms));
    suspend();
    ALARMS.with_borrow_mut(|all| all.retain(|it| !alarms.contains(it)));
    check()
}

pub fn sleep(duration: Duration) -> io::Result<()> {
    let end = Instant::now() + duration;
    while Instant::now() < end {
        wait_by(Some(end))?;
    }
    Ok(())
}

/// Calls `body`. Once `limit` has passed, every wait in it fails.
pub fn timeout<T>(limit: Duration, body: impl FnOnce() -> T) -> T {
    let end = Instant::now() + limit;
    DEADLINES.with_borrow_mut(|all| all.entry(current()).or_default().push(end));
    let result = body();
    DEADLINES.with_borrow_mut(|all| all.entry(current()).or_default().pop());
    result
}

fn deadline() -> Option<Instant> {
    DEADLINES.with_borrow(|all| all.get(&current())?.iter().min().copied())
}

/// Makes its wait fail, and every later one.
pub fn cancel(id: Id) {
    CANCELLED.with_borrow_mut(|cancelled| cancelled.insert(id));
    wake(id);
}

/// Fails if the running coroutine may wait no longer.
fn check() -> io::Result<()> {
    if CANCELLED.with_borrow(|cancelled| cancelled.contains(&current())) {
        return Err(io::Error::other("cancelled"));
    }
    if deadline().is_some_and(|deadline| Instant::now() >= deadline) {
        return Err(io::ErrorKind::TimedOut.into());
    }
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
    READY.with_borrow_mut(VecDeque::pop_front).or_else(|| {
        let (moment, id) = ALARMS.with_borrow_mut(BTreeSet::pop_first)?;
        thread::sleep(moment.saturating_duration_since(Instant::now()));
        Some(id)
    })
}
