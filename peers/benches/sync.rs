//! Step 4's channel and mutex, beside may's and tokio's, all on one thread.
//!
//! Run `cargo bench --manifest-path peers/Cargo.toml --target-dir target/peers --bench sync`.
//!
//! - `stream`: one coroutine sends to another, through room for 64. Figures are per message. may has
//!   no bounded channel, so its sender yields after each 64, and needs no waking.
//! - `ping-pong`: a message goes there and back, so every receive waits. Per round trip.
//! - `free lock`: locking and unlocking, with nobody waiting.
//! - `contended lock`: four coroutines each yield while they hold it. Per turn with the lock.
//!
//! `ours` is the kind for one thread. `ours, any thread` can be shared, as may's and tokio's can.
#![allow(unsafe_code)]

use std::hint::black_box;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use criterion::Criterion;
use step04_coroutines::sync::{Mutex, Reach, Receiver, Sender, channel, thread_channel};

const ROOM: usize = 64;
const CONTENDERS: u64 = 4;

type Ends<R> = (Sender<u64, R>, Receiver<u64, R>);
type Timed = fn(u64) -> Duration;

mod ours {
    use step04_coroutines::{run, spawn, yield_now};

    use super::*;

    fn timed(body: impl FnOnce() + 'static) -> Duration {
        let main = || {
            let start = Instant::now();
            body();
            start.elapsed()
        };
        run(main).unwrap()
    }

    pub(super) fn stream<R: Reach>(count: u64, (sender, receiver): Ends<R>) -> Duration {
        timed(move || {
            spawn(move || (0..count).try_for_each(|number| sender.send(number))).unwrap();
            while black_box(receiver.recv().unwrap()).is_some() {}
        })
    }

    pub(super) fn ping_pong<R: Reach>(count: u64, ends: fn(usize) -> Ends<R>) -> Duration {
        let ((ping, pings), (pong, pongs)) = (ends(1), ends(1));
        timed(move || {
            let echo = move || {
                while let Ok(Some(number)) = pings.recv() {
                    pong.send(number).unwrap();
                }
            };
            spawn(echo).unwrap();
            for number in 0..count {
                ping.send(number).unwrap();
                assert_eq!(pongs.recv().unwrap(), Some(number));
            }
        })
    }

    pub(super) fn free_lock<R: Reach>(count: u64, mutex: Mutex<u64, R>) -> Duration {
        timed(move || {
            for _ in 0..count {
                *black_box(&mutex).lock().unwrap() += 1;
            }
        })
    }

    pub(super) fn contended_lock<R: Reach>(count: u64, mutex: Mutex<u64, R>) -> Duration {
        let mutex = Rc::new(mutex);
        timed(move || {
            let contenders = [(); CONTENDERS as usize].map(|()| {
                let mutex = Rc::clone(&mutex);
                spawn(move || {
                    for _ in 0..count.div_ceil(CONTENDERS) {
                        let mut value = mutex.lock().unwrap();
                        yield_now().unwrap();
                        *value += 1;
                    }
                })
            });
            for contender in contenders {
                contender.unwrap().join().unwrap();
            }
        })
    }
}

mod on_tokio {
    use tokio::sync::{Mutex, mpsc};
    use tokio::task::{spawn, yield_now};

    use super::*;

    /// With sockets enabled, since the other two look at theirs between turns.
    fn timed(body: impl Future<Output = ()> + Send + 'static) -> Duration {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let start = Instant::now();
        runtime.block_on(async { spawn(body).await }).unwrap();
        start.elapsed()
    }

    pub(super) fn stream(count: u64) -> Duration {
        let (sender, mut receiver) = mpsc::channel(ROOM);
        timed(async move {
            spawn(async move {
                for number in 0..count {
                    sender.send(number).await.unwrap();
                }
            });
            while black_box(receiver.recv().await).is_some() {}
        })
    }

    pub(super) fn ping_pong(count: u64) -> Duration {
        let ((ping, mut pings), (pong, mut pongs)) = (mpsc::channel(1), mpsc::channel(1));
        timed(async move {
            spawn(async move {
                while let Some(number) = pings.recv().await {
                    pong.send(number).await.unwrap();
                }
            });
            for number in 0..count {
                ping.send(number).await.unwrap();
                assert_eq!(pongs.recv().await, Some(number));
            }
        })
    }

    pub(super) fn free_lock(count: u64) -> Duration {
        let mutex = Mutex::new(0u64);
        timed(async move {
            for _ in 0..count {
                *black_box(&mutex).lock().await += 1;
            }
        })
    }

    pub(super) fn contended_lock(count: u64) -> Duration {
        let mutex = Arc::new(Mutex::new(0u64));
        timed(async move {
            let contenders = [(); CONTENDERS as usize].map(|()| {
                let mutex = Arc::clone(&mutex);
                spawn(async move {
                    for _ in 0..count.div_ceil(CONTENDERS) {
                        let mut value = mutex.lock().await;
                        yield_now().await;
                        *value += 1;
                    }
                })
            });
            for contender in contenders {
                contender.await.unwrap();
            }
        })
    }
}

mod on_may {
    use may::coroutine::{self, JoinHandle, yield_now};
    use may::sync::{Mutex, mpsc};

    use super::*;

    fn spawn<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
        // SAFETY: no body here uses a thread-local, and each has a few small frames.
        unsafe { coroutine::spawn(body) }
    }

    fn timed(body: impl FnOnce() + Send + 'static) -> Duration {
        let main = || {
            let start = Instant::now();
            body();
            start.elapsed()
        };
        spawn(main).join().unwrap()
    }

    pub(super) fn stream(count: u64) -> Duration {
        let (sender, receiver) = mpsc::channel();
        timed(move || {
            spawn(move || {
                for number in 1..=count {
                    sender.send(number).unwrap();
                    if number.is_multiple_of(ROOM as u64) {
                        yield_now();
                    }
                }
            });
            while black_box(receiver.recv()).is_ok() {}
        })
    }

    pub(super) fn ping_pong(count: u64) -> Duration {
        let ((ping, pings), (pong, pongs)) = (mpsc::channel(), mpsc::channel());
        timed(move || {
            spawn(move || {
                while let Ok(number) = pings.recv() {
                    pong.send(number).unwrap();
                }
            });
            for number in 0..count {
                ping.send(number).unwrap();
                assert_eq!(pongs.recv(), Ok(number));
            }
        })
    }

    pub(super) fn free_lock(count: u64) -> Duration {
        let mutex = Mutex::new(0u64);
        timed(move || {
            for _ in 0..count {
                *black_box(&mutex).lock().unwrap() += 1;
            }
        })
    }

    pub(super) fn contended_lock(count: u64) -> Duration {
        let mutex = Arc::new(Mutex::new(0u64));
        timed(move || {
            let contenders = [(); CONTENDERS as usize].map(|()| {
                let mutex = Arc::clone(&mutex);
                spawn(move || {
                    for _ in 0..count.div_ceil(CONTENDERS) {
                        let mut value = mutex.lock().unwrap();
                        yield_now();
                        *value += 1;
                    }
                })
            });
            for contender in contenders {
                contender.join().unwrap();
            }
        })
    }
}

#[rustfmt::skip]
const CASES: [(&str, [Timed; 4]); 4] = [
    ("stream", [
        |count| ours::stream(count, channel(ROOM)),
        |count| ours::stream(count, thread_channel(ROOM)),
        on_may::stream,
        on_tokio::stream,
    ]),
    ("ping-pong", [
        |count| ours::ping_pong(count, channel),
        |count| ours::ping_pong(count, thread_channel),
        on_may::ping_pong,
        on_tokio::ping_pong,
    ]),
    ("free lock", [
        |count| ours::free_lock(count, Mutex::new(0)),
        |count| ours::free_lock(count, Mutex::across_threads(0)),
        on_may::free_lock,
        on_tokio::free_lock,
    ]),
    ("contended lock", [
        |count| ours::contended_lock(count, Mutex::new(0)),
        |count| ours::contended_lock(count, Mutex::across_threads(0)),
        on_may::contended_lock,
        on_tokio::contended_lock,
    ]),
];

fn main() {
    may::config().set_worker_pin(false);
    may::config().set_workers(1);
    let mut criterion = Criterion::default().configure_from_args();
    for (case, functions) in CASES {
        let mut group = criterion.benchmark_group(case);
        for (name, function) in
            ["ours", "ours, any thread", "may", "tokio"].into_iter().zip(functions)
        {
            group.bench_function(name, |bencher| bencher.iter_custom(function));
        }
    }
}
