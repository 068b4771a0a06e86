//! The executor with several tasks. The file is compiled here a second time.

#![allow(dead_code)]

#[path = "../src/stackless/executor.rs"]
mod executor;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::mpsc;
use std::task::{Poll, Waker};
use std::thread;

use executor::Executor;

thread_local! {
    static POLLED: RefCell<String> = RefCell::default();
    static WAKERS: RefCell<BTreeMap<char, Waker>> = RefCell::default();
}

fn spawn(executor: &mut Executor, name: char, mut poll: impl FnMut() -> Poll<()> + 'static) {
    executor.spawn(poll_fn(move |context| {
        POLLED.with_borrow_mut(|polled| polled.push(name));
        WAKERS.with_borrow_mut(|wakers| wakers.insert(name, context.waker().clone()));
        poll()
    }));
}

fn waker(name: char) -> Waker {
    WAKERS.with_borrow(|wakers| wakers[&name].clone())
}

/// The names of the tasks that one `run_ready` polls. Their order is not specified.
fn turn(executor: &mut Executor) -> String {
    executor.run_ready();
    let mut names = Vec::from_iter(POLLED.take().chars());
    names.sort();
    String::from_iter(names)
}

#[test]
fn a_turn_polls_all_that_were_ready_and_none_that_they_wake() {
    let mut executor = Executor::new(|_| panic!("a wake at home should not be sent home"));
    spawn(&mut executor, 'a', || Poll::Pending);
    assert_eq!(turn(&mut executor), "a", "a new task should be polled");
    spawn(&mut executor, 'b', || Poll::Ready(()));
    spawn(&mut executor, 'c', || {
        waker('a').wake();
        Poll::Pending
    });
    spawn(&mut executor, 'd', || Poll::Pending);
    assert_eq!(turn(&mut executor), "bcd", "b, c and d were ready, and c woke a during the turn");
    assert_eq!(turn(&mut executor), "a", "c woke a in the last turn, and nothing else is ready");
}

#[test]
fn waking_a_finished_task_disturbs_no_other() {
    let mut executor = Executor::new(|_| panic!("a wake at home should not be sent home"));
    spawn(&mut executor, 'a', || Poll::Ready(()));
    assert_eq!(turn(&mut executor), "a", "a new task should be polled");
    waker('a').wake();
    spawn(&mut executor, 'b', || Poll::Pending);
    assert_eq!(
        turn(&mut executor),
        "b",
        "a was woken after it had finished, and b was queued behind it. Only b should be polled"
    );
}

#[test]
fn every_wake_from_another_thread_is_sent_home_and_queued_nowhere_else() {
    let (post, posted) = mpsc::channel();
    let mut executor = Executor::new(move |waker| post.send(waker).unwrap());
    spawn(&mut executor, 'a', || Poll::Pending);
    assert_eq!(turn(&mut executor), "a", "a new task should be polled");
    for state in ["waiting", "already queued"] {
        let waker = waker('a');
        let abroad = thread::spawn(move || {
            let theirs = Executor::new(drop);
            waker.wake();
            theirs.has_ready()
        });
        assert!(!abroad.join().unwrap(), "a task was put in the `READY` of another thread");
        let sent = Vec::from_iter(posted.try_iter());
        assert_eq!(
            sent.len(),
            1,
            "another thread woke a task that was {state}. `wake_at_home` should be called once"
        );
        sent[0].wake_by_ref();
    }
    assert_eq!(turn(&mut executor), "a", "the waker that was sent home should wake its task");
}
