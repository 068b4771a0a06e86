//! The mutex.

use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::sync::Arc;
use std::thread;

use five_servers_examples::Log;
use step04_coroutines::sync::Mutex;
use step04_coroutines::*;

use crate::{MOMENT, log_of, settle};

fn contend(mutex: &Rc<Mutex<Log>>, name: &'static str) -> JoinHandle<io::Result<()>> {
    let mutex = Rc::clone(mutex);
    let contender = spawn(move || {
        mutex.lock()?.add(name);
        Ok(())
    });
    contender.unwrap()
}

#[test]
fn it_goes_to_each_in_turn_and_one_who_asks_again_goes_to_the_back() {
    let log = log_of(|log| {
        let mutex = Rc::new(Mutex::new(log));
        let guard = mutex.lock()?;
        let _waiters = ["a", "b", "c"].map(|name| contend(&mutex, name));
        settle();
        wake_all();
        settle();
        drop(guard);
        assert!(mutex.try_lock().is_none());
        mutex.lock()?.add("main");
        Ok(())
    });
    assert_eq!(log, "a b c main");
}

#[test]
fn a_waiter_that_has_given_up_does_not_use_up_the_wake_up() {
    let log = log_of(|log| {
        let mutex = Rc::new(Mutex::new(log));
        let guard = mutex.lock()?;
        assert_eq!(timeout(MOMENT, || mutex.lock()).err().unwrap().kind(), ErrorKind::TimedOut);
        let patient = contend(&mutex, "patient");
        settle();
        drop(guard);
        patient.join()?
    });
    assert_eq!(log, "patient");
}

#[test]
fn a_waiter_that_is_cancelled_just_as_its_turn_comes_does_not_lose_the_lock() {
    let log = log_of(|log| {
        let mutex = Rc::new(Mutex::new(log));
        let guard = mutex.lock()?;
        let [first, second] = ["first", "second"].map(|name| contend(&mutex, name));
        settle();
        first.cancel();
        drop(guard);
        second.join()?
    });
    assert_eq!(log, "first second");
}

#[test]
fn a_holder_that_panics_unlocks_it() {
    log_of(|_| {
        let mutex = Rc::new(Mutex::new(1));
        let theirs = Rc::clone(&mutex);
        let failing = spawn(move || {
            let mut value = theirs.lock().unwrap();
            *value = 2;
            panic!("on purpose");
        })?;
        assert!(failing.join().is_err());
        assert_eq!(*mutex.lock()?, 2);
        Ok(())
    });
}

#[test]
fn schedulers_and_a_plain_thread_exclude_each_other() {
    let mutex = Arc::new(Mutex::across_threads(0));
    let add = |mutex: Arc<Mutex<u32, _>>| {
        for _ in 0..300 {
            let mut value = mutex.lock()?;
            let before = *value;
            if is_in_coroutine() {
                yield_now()?;
            }
            *value = before + 1;
        }
        io::Result::Ok(())
    };
    let threads = [(); 2].map(|()| {
        let clones = [Arc::clone(&mutex), Arc::clone(&mutex)];
        let main = move || {
            scope(|scope| {
                clones.into_iter().try_for_each(|it| scope.spawn(move || add(it)).map(drop))
            })
        };
        thread::spawn(move || run(main))
    });
    add(Arc::clone(&mutex)).unwrap();
    for thread in threads {
        thread.join().unwrap().unwrap().unwrap();
    }
    assert_eq!(*mutex.lock().unwrap(), 1500);
}
