//! There and back: one resume and one yield, by each of the ways of doing it.
//!
//! Run `cargo bench -p step04-coroutines --bench switch`. After criterion's figures comes a table
//! of ratios, from rounds in which the contenders take turns, so that a drifting machine affects
//! them all alike.
#![allow(unsafe_code)]

#[path = "../examples/textbook/mod.rs"]
mod textbook;

use std::cell::Cell;
use std::hint::black_box;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{future, ptr, thread};

use criterion::Criterion;
use step04_coroutines::{Coroutine, Stack};

/// Makes this many round trips, and returns how long they took.
type Contender = fn(u64) -> Duration;

const CONTENDERS: [(&str, Contender); 7] = [
    ("corosensei", corosensei),
    ("step04", step04),
    ("generator", generator),
    ("textbook", textbook),
    ("swapcontext", swapcontext),
    ("thread hand-off", thread_hand_off),
    ("polled future", polled_future),
];

fn time(trips: u64, mut trip: impl FnMut()) -> Duration {
    trip();
    let start = Instant::now();
    for _ in 0..trips {
        trip();
    }
    start.elapsed()
}

fn step04(trips: u64) -> Duration {
    let body = || while Coroutine::suspend().is_ok() {};
    // SAFETY: it is dropped at the end of this function.
    let mut coroutine = unsafe { Coroutine::new(Stack::new(64 * 1024).unwrap(), body) };
    time(trips, || assert!(black_box(&mut coroutine).resume().is_ok()))
}

fn corosensei(trips: u64) -> Duration {
    let mut coroutine = corosensei::Coroutine::<(), (), ()>::new(|yielder, ()| {
        loop {
            yielder.suspend(());
        }
    });
    time(trips, || assert!(black_box(&mut coroutine).resume(()).as_yield().is_some()))
}

fn generator(trips: u64) -> Duration {
    let mut generator = generator::Gn::<()>::new_scoped(move |mut scope| {
        (0..=trips).for_each(|_| scope.yield_with(()));
    });
    let elapsed = time(trips, || assert!(black_box(&mut generator).resume().is_some()));
    generator.resume();
    elapsed
}

fn textbook(trips: u64) -> Duration {
    thread_local! {
        static MAIN: Cell<*mut usize> = const { Cell::new(ptr::null_mut()) };
        static OTHER: Cell<*mut usize> = const { Cell::new(ptr::null_mut()) };
    }
    extern "C" fn other() -> ! {
        loop {
            // SAFETY: the main stack has just switched here, and left its pointer in `MAIN`.
            unsafe { textbook::switch(OTHER.with(Cell::as_ptr), MAIN.get()) };
        }
    }
    let stack = textbook::Stack::new(other);
    OTHER.set(stack.pointer);
    // SAFETY: `OTHER` is the first frame, or where `other` last left. `stack` is still alive.
    time(trips, || unsafe { textbook::switch(MAIN.with(Cell::as_ptr), OTHER.get()) })
}

fn swapcontext(trips: u64) -> Duration {
    thread_local!(static PAIR: Cell<*mut libc::ucontext_t> = const { Cell::new(ptr::null_mut()) });
    extern "C" fn other() {
        loop {
            // SAFETY: both contexts are alive, and the first was saved by the swap that ran us.
            unsafe { libc::swapcontext(PAIR.get().wrapping_add(1), PAIR.get()) };
        }
    }
    let (mut pair, mut stack) =
        ([MaybeUninit::<libc::ucontext_t>::zeroed(); 2], vec![0u8; 1 << 16]);
    let main = pair.as_mut_ptr().cast::<libc::ucontext_t>();
    let second = main.wrapping_add(1);
    PAIR.set(main);
    let ss_sp = stack.as_mut_ptr().cast();
    // SAFETY: it points at room for a context, and nothing ever returns to this one as it is.
    unsafe { libc::getcontext(second) };
    // SAFETY: `getcontext` has filled it in.
    unsafe { (*second).uc_stack = libc::stack_t { ss_sp, ss_flags: 0, ss_size: stack.len() } };
    // SAFETY: the context has a stack, and `other` takes no arguments and never returns.
    unsafe { libc::makecontext(second, other, 0) };
    // SAFETY: both contexts and the stack outlive the loop.
    time(trips, || assert_eq!(unsafe { libc::swapcontext(main, second) }, 0))
}

fn thread_hand_off(trips: u64) -> Duration {
    let ((ping, pinged), (pong, ponged)) = (mpsc::channel(), mpsc::channel());
    thread::spawn(move || pinged.into_iter().try_for_each(|()| pong.send(())));
    time(trips, || ping.send(()).ok().and(ponged.recv().ok()).unwrap())
}

fn polled_future(trips: u64) -> Duration {
    let mut task: Pin<Box<dyn Future<Output = ()>>> = Box::pin(async {
        loop {
            let mut has_yielded = false;
            let once = |_: &mut Context| {
                let poll = if has_yielded { Poll::Ready(()) } else { Poll::Pending };
                has_yielded = true;
                poll
            };
            future::poll_fn(once).await;
        }
    });
    let mut context = Context::from_waker(Waker::noop());
    time(trips, || assert!(black_box(&mut task).as_mut().poll(&mut context).is_pending()))
}

fn print_ratios() {
    const ROUNDS: usize = 41;
    let nanoseconds = |run: Contender, trips: u64| run(trips).as_nanos() as f64 / trips as f64;
    let trips = CONTENDERS.map(|(_, run)| (1e7 / nanoseconds(run, 1000)) as u64 + 1);
    let round = |_| Vec::from_iter(CONTENDERS.iter().zip(trips).map(|(c, n)| nanoseconds(c.1, n)));
    let rounds = Vec::from_iter((0..ROUNDS).map(round));
    let quartiles = |figure: &dyn Fn(&Vec<f64>) -> f64| {
        let mut figures = Vec::from_iter(rounds.iter().map(figure));
        figures.sort_by(f64::total_cmp);
        [1, 2, 3].map(|quarter| figures[ROUNDS * quarter / 4])
    };
    println!("Medians of {ROUNDS} rounds; the ratio is to corosensei, with its quartiles.");
    for (index, (name, _)) in CONTENDERS.iter().enumerate() {
        let [_, time, _] = quartiles(&|round| round[index]);
        let [low, ratio, high] = quartiles(&|round| round[index] / round[0]);
        println!("{name:16} {time:9.1} ns {ratio:9.2} ({low:.2} to {high:.2})");
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("resume and yield");
    for (name, run) in CONTENDERS {
        group.bench_function(name, |bencher| bencher.iter_custom(run));
    }
    group.finish();
    print_ratios();
}
