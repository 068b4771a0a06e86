//! A coroutine by itself, and the switch under it.
#![allow(unsafe_code)]

use std::arch::asm;
use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::hint::black_box;
use std::rc::Rc;
use std::thread;

use step04_coroutines::{Coroutine, Stack, State, Unwinding};

fn stack() -> Stack {
    Stack::new(64 * 1024).unwrap()
}

fn on(stack: Stack, body: impl FnOnce() + 'static) -> Coroutine {
    // SAFETY: no test leaks a coroutine, or keeps one in a thread-local.
    unsafe { Coroutine::new(stack, body) }
}

fn coroutine(body: impl FnOnce() + 'static) -> Coroutine {
    on(stack(), body)
}

fn suspend() {
    Coroutine::suspend().unwrap();
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

#[test]
fn it_runs_only_while_resumed_and_goes_through_its_states() {
    let progress = Rc::new(Cell::new(0));
    let inside = Rc::clone(&progress);
    let mut counter = coroutine(move || {
        inside.set(1);
        suspend();
        inside.set(2);
    });
    assert_eq!(
        (counter.state(), progress.get()),
        (State::New, 0),
        "a new coroutine should not have run"
    );
    assert_eq!(
        (counter.resume().unwrap(), progress.get()),
        (State::Suspended, 1),
        "the first resume should run it as far as its `suspend`"
    );
    assert_eq!(
        (counter.resume().unwrap(), progress.get()),
        (State::Finished, 2),
        "the second resume should go on from its `suspend` to its end"
    );
    assert_eq!(counter.state(), State::Finished, "it has returned, so it should stay finished");
}

#[test]
#[should_panic = "resumed a coroutine that has finished"]
fn a_finished_coroutine_cannot_be_resumed() {
    let mut finished = coroutine(|| ());
    finished.resume().unwrap();
    let _ = finished.resume();
}

#[test]
#[should_panic = "outside a coroutine"]
fn suspending_outside_a_coroutine_says_so() {
    suspend();
}

#[test]
fn a_nested_coroutine_suspends_to_its_resumer_and_each_knows_its_id() {
    let seen = Rc::new(Cell::new(None));
    let inside = Rc::clone(&seen);
    let mut outer = coroutine(move || {
        let mut inner = coroutine(suspend);
        assert_eq!(
            inner.resume().unwrap(),
            State::Suspended,
            "an inner coroutine should suspend to the outer one, which resumed it"
        );
        inside.set(Coroutine::current_id());
        suspend();
        assert_eq!(
            inner.resume().unwrap(),
            State::Finished,
            "the inner coroutine should finish at its second resume"
        );
    });
    outer.resume().unwrap();
    assert_eq!(
        seen.get(),
        Some(outer.id()),
        "the outer coroutine should be `CURRENT` again once the inner one has suspended"
    );
    assert_eq!(Coroutine::current_id(), None, "none is current once `resume` has returned");
    assert_eq!(
        outer.resume().unwrap(),
        State::Finished,
        "the outer coroutine should finish at its second resume"
    );
}

#[test]
fn ids_differ_across_threads_and_when_a_stack_is_reused() {
    let many_ids = || {
        let mut last = coroutine(|| ());
        let mut ids = Vec::new();
        for _ in 0..70_000 {
            last = on(last.into_stack(), || ());
            ids.push(last.id());
        }
        ids
    };
    let threads = [thread::spawn(many_ids), thread::spawn(many_ids)];
    let ids: HashSet<_> = threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect();
    assert_eq!(ids.len(), 140_000);
}

#[test]
fn a_panic_stops_at_the_root_and_is_handed_to_the_resumer() {
    let mut failing = coroutine(|| std::panic::panic_any(7u8));
    assert_eq!(failing.resume().unwrap_err().downcast_ref(), Some(&7u8));
    assert_eq!(failing.state(), State::Finished);
    assert!(!thread::panicking());
}

#[test]
fn it_cannot_suspend_while_it_unwinds() {
    let refusal = Rc::new(Cell::new(None));
    let inside = Rc::clone(&refusal);
    let mut failing = coroutine(move || {
        let _guard = OnDrop(|| inside.set(Some(Coroutine::suspend())));
        panic!("on purpose");
    });
    assert!(
        failing.resume().is_err(),
        "a destructor called `suspend` during a panic. It should be refused, and the panic go on"
    );
    assert_eq!(refusal.get(), Some(Err(Unwinding)), "`suspend` should fail during a panic");
}

#[test]
fn destructors_run_before_a_suspended_stack_is_freed_or_reused() {
    let endings: [fn(Coroutine); 3] = [
        drop,
        |suspended| drop(suspended.into_stack()),
        |suspended| {
            let owner = std::panic::AssertUnwindSafe(suspended);
            let _ = std::panic::catch_unwind(move || {
                let _dropped_while_panicking = owner;
                panic!("on purpose");
            });
        },
    ];
    for end in endings {
        let log = Rc::new(RefCell::new(Vec::new()));
        let inside = Rc::clone(&log);
        let mut suspended = coroutine(move || {
            let _outer = OnDrop(|| inside.borrow_mut().push("outer"));
            let _inner = OnDrop(|| inside.borrow_mut().push("inner"));
            suspend();
            inside.borrow_mut().push("carried on");
        });
        suspended.resume().unwrap();
        end(suspended);
        assert_eq!(
            *log.borrow(),
            ["inner", "outer"],
            "a suspended coroutine was dropped. Its `suspend` should unwind, and not return"
        );
    }
}

#[test]
fn one_that_never_started_drops_its_closure_without_calling_it() {
    let log = Rc::new(RefCell::new(Vec::new()));
    let (for_body, for_guard) = (Rc::clone(&log), Rc::clone(&log));
    let guard = OnDrop(move || for_guard.borrow_mut().push(Coroutine::suspend()));
    drop(coroutine(move || {
        let _captured = &guard;
        for_body.borrow_mut().push(Ok(()));
    }));
    assert_eq!(
        *log.borrow(),
        [Err(Unwinding)],
        "a new coroutine was dropped, and a destructor in its closure called `suspend`. That should \
         fail, since `dropping` is not `No`"
    );
}

/// Holds eight floats and twelve integers across `pause`. In a release build that is more than
/// there are callee-saved registers, so every one of those is in use.
#[inline(always)]
fn hold_values(seed: u64, mut pause: impl FnMut()) {
    let floats = [0, 1, 2, 3, 4, 5, 6, 7].map(|n| black_box((seed + n) as f64));
    let integers = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11].map(|n| black_box(seed + n));
    for _ in 0..black_box(3) {
        pause();
        (0..).zip(floats).for_each(|(n, held)| assert!(held == (seed + n) as f64));
        (0..).zip(integers).for_each(|(n, held)| assert!(held == seed + n));
    }
}

#[test]
fn floats_and_integers_held_across_switches_are_unchanged() {
    let mut other = coroutine(|| hold_values(1000, suspend));
    hold_values(2000, || assert_eq!(other.resume().unwrap(), State::Suspended));
    assert_eq!(other.resume().unwrap(), State::Finished);
}

/// Calls `pause` with `seed` in every callee-saved register that assembly may name, and returns
/// what they hold afterwards. This does not depend on what the compiler chooses to keep there.
fn registers_after(
    seed: u64,
    pause: extern "C" fn(*mut Coroutine),
    other: *mut Coroutine,
) -> Vec<u64> {
    #[cfg(target_arch = "x86_64")]
    let mut held = [seed; 4];
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is an ordinary call, and all that a call may change is declared.
    unsafe {
        asm!(
            "call rax", in("rax") pause, in("rdi") other, clobber_abi("C"),
            inout("r12") held[0], inout("r13") held[1], inout("r14") held[2], inout("r15") held[3],
        );
    }
    #[cfg(target_arch = "aarch64")]
    let mut held = [seed; 17];
    #[cfg(target_arch = "aarch64")]
    // SAFETY: it is an ordinary call, and all that a call may change is declared.
    unsafe {
        asm!(
            "blr x9", in("x9") pause, in("x0") other, clobber_abi("C"),
            inout("x20") held[0], inout("x21") held[1], inout("x22") held[2], inout("x23") held[3],
            inout("x24") held[4], inout("x25") held[5], inout("x26") held[6], inout("x27") held[7],
            inout("x28") held[8], inout("d8") held[9], inout("d9") held[10], inout("d10") held[11],
            inout("d11") held[12], inout("d12") held[13], inout("d13") held[14],
            inout("d14") held[15], inout("d15") held[16],
        );
    }
    held.to_vec()
}

#[test]
fn every_callee_saved_register_survives_on_both_sides() {
    extern "C" fn call_suspend(_: *mut Coroutine) {
        suspend();
    }
    extern "C" fn call_resume(other: *mut Coroutine) {
        // SAFETY: the test passes a coroutine that it owns, and is not otherwise using.
        unsafe { &mut *other }.resume().unwrap();
    }
    let mut other = coroutine(|| {
        let held = registers_after(1, call_suspend, std::ptr::null_mut());
        assert!(held.iter().all(|&value| value == 1), "{held:?}");
    });
    for seed in [2, 3] {
        let held = registers_after(seed, call_resume, &raw mut other);
        assert!(held.iter().all(|&value| value == seed), "{held:?}");
    }
    assert_eq!(other.state(), State::Finished);
}

/// The compiler trusts the stack to be aligned to 16, so a misaligned stack misplaces this.
#[inline(never)]
fn assert_stack_is_aligned() {
    #[repr(align(16))]
    struct Aligned(#[allow(dead_code)] u8);
    let local = Aligned(0);
    assert_eq!(black_box(&raw const local).addr() % 16, 0);
}

fn check_with_closure_of<const SIZE: usize>() {
    let captured = [7u8; SIZE];
    let mut aligned = coroutine(move || {
        assert_stack_is_aligned();
        suspend();
        assert_stack_is_aligned();
        assert_eq!(black_box(captured), [7; SIZE]);
    });
    while aligned.resume().unwrap() != State::Finished {
        assert_stack_is_aligned();
    }
    assert_stack_is_aligned();
}

#[test]
fn the_stack_is_aligned_whatever_the_size_of_the_closure() {
    check_with_closure_of::<0>();
    check_with_closure_of::<1>();
    check_with_closure_of::<8>();
    check_with_closure_of::<511>();
    check_with_closure_of::<3000>();
}

#[test]
fn a_closure_keeps_its_own_alignment() {
    #[repr(align(1024))]
    struct Wide(u8);
    let wide = Wide(7);
    let mut holder = coroutine(move || {
        let wide = black_box(&wide);
        assert_eq!((std::ptr::from_ref(wide).addr() % 1024, wide.0), (0, 7));
    });
    holder.resume().unwrap();
}

#[test]
fn the_high_water_mark_follows_the_deepest_call() {
    #[inline(never)]
    fn use_256k() {
        black_box(&mut [1u8; 256 * 1024]);
    }
    let mut diver = on(Stack::new(1024 * 1024).unwrap(), || {
        suspend();
        use_256k();
        suspend();
    });
    diver.resume().unwrap();
    assert!(diver.stack().high_water_mark().unwrap() <= 64 * 1024);
    diver.resume().unwrap();
    let mark = diver.stack().high_water_mark().unwrap();
    assert!((256 * 1024..=384 * 1024).contains(&mark), "{mark}");
}

#[test]
fn a_stack_is_whole_pages_and_is_refused_when_too_small_or_large() {
    let page = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE).unwrap().unwrap() as usize;
    assert_eq!(
        Stack::new(4 * 65536 + 1).unwrap().size(),
        4 * 65536 + page,
        "a size one byte over whole pages should be rounded up, and not include the guard"
    );
    let small = Stack::new(Stack::SMALLEST - 1).expect_err("less than `SMALLEST` should fail");
    assert!(small.to_string().contains("backtrace"), "\"{small}\" is not `check_size`'s error");
    for size in [Stack::LARGEST + 1, usize::MAX] {
        assert!(Stack::new(size).is_err(), "{size} is more than `LARGEST`, and should fail");
    }
}
