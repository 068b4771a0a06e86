use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};
use server::coroutine::{Coroutine, suspend};

use crate::timers::Timers;

thread_local! {
    static EPOLL: Epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC).expect("no epoll");
    static READY: RefCell<VecDeque<Coroutine>> = RefCell::default();
    static TIMERS: RefCell<Timers> = RefCell::default();
    static LAST_KEY: Cell<u64> = const { Cell::new(0) };
    /// The key for which the coroutine that has just suspended is waiting.
    static AWAITED: Cell<u64> = const { Cell::new(0) };
}

pub fn spawn(body: impl FnOnce() + 'static) -> io::Result<()> {
    let coroutine = Coroutine::new(body)?;
    READY.with_borrow_mut(|ready| ready.push_back(coroutine));
    Ok(())
}

/// Runs this thread's coroutines, for ever.
pub fn run() -> io::Result<()> {
    let mut waiting = HashMap::new();
    loop {
        while let Some(coroutine) = READY.with_borrow_mut(VecDeque::pop_front) {
            if let Some(unfinished) = coroutine.resume() {
                waiting.insert(AWAITED.get(), unfinished);
            }
        }
        for key in next_keys()? {
            if let Some(coroutine) = waiting.remove(&key) {
                READY.with_borrow_mut(|ready| ready.push_back(coroutine));
            }
        }
    }
}

/// Sleeps until something has happened, and returns the keys of what has.
fn next_keys() -> io::Result<Vec<u64>> {
    let mut events = [EpollEvent::empty(); 64];
    let timeout = TIMERS.with_borrow(Timers::timeout);
    let count = match EPOLL.with(|epoll| epoll.wait(&mut events, timeout)) {
        Err(Errno::EINTR) => 0,
        result => result?,
    };
    let mut keys: Vec<u64> = events[..count].iter().map(EpollEvent::data).collect();
    let now = Instant::now();
    while let Some(key) = TIMERS.with_borrow_mut(|timers| timers.pop_due(now)) {
        keys.push(key);
    }
    Ok(keys)
}

/// Has epoll report every change to `file` for as long as it is open. Returns their key.
pub fn register(file: impl AsFd) -> io::Result<u64> {
    let key = new_key();
    let interest = EpollFlags::EPOLLIN | EpollFlags::EPOLLOUT | EpollFlags::EPOLLET;
    EPOLL.with(|epoll| epoll.add(&file, EpollEvent::new(interest, key)))?;
    Ok(key)
}

pub fn sleep(duration: Duration) {
    wait(new_key(), Some(Instant::now() + duration));
}

/// Suspends the running coroutine until something happens to `key`, or `deadline` has come.
pub fn wait(key: u64, deadline: Option<Instant>) {
    if let Some(deadline) = deadline {
        TIMERS.with_borrow_mut(|timers| timers.add(deadline, key));
    }
    AWAITED.set(key);
    suspend();
    if let Some(deadline) = deadline {
        TIMERS.with_borrow_mut(|timers| timers.cancel(deadline, key));
    }
}

fn new_key() -> u64 {
    LAST_KEY.set(LAST_KEY.get() + 1);
    LAST_KEY.get()
}
