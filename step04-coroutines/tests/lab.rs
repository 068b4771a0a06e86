//! The parts of the runtime one at a time, so that a lab's task can be tested before the next is done.

use std::cell::{Cell, RefCell};
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{fs, panic};

use step04_coroutines::{
    Direction, Scheduler, Stack, StackSource, retry_until_ready, run, sleep, spawn, spend_budget,
    wait, wake_all, yield_now,
};

/// A size that nothing else in this program maps.
const SIZE: usize = 7 * 64 * 1024;

/// The start, the end and the permissions of each of this process's mappings.
fn mappings() -> Vec<(usize, usize, String)> {
    let parse = |line: &str| {
        let words = Vec::from_iter(line.split(['-', ' ']).take(2));
        let [start, end] = [0, 1].map(|index| usize::from_str_radix(words[index], 16).unwrap());
        (start, end, line.split(' ').nth(1).unwrap().to_owned())
    };
    fs::read_to_string("/proc/self/maps").unwrap().lines().map(parse).collect()
}

#[test]
#[allow(unsafe_code)]
fn the_guard_is_the_lowest_page_and_a_failure_to_make_it_unmaps_the_stack() {
    let guard = Cell::new(0);
    let look_and_fail = |page: std::ptr::NonNull<libc::c_void>, length: usize| {
        guard.set(page.addr().get());
        assert!(
            length.is_power_of_two() && (4096..=65536).contains(&length),
            "`make_guard` should be given one page, but was given {length} bytes"
        );
        let holds_it_all = |(start, end, access): &(usize, usize, String)| {
            *start <= guard.get() && guard.get() + length + SIZE <= *end && access == "rw-p"
        };
        assert!(
            mappings().iter().any(holds_it_all),
            "the stack should lie above the page that `make_guard` is given, all of it private, \
             readable and writable"
        );
        // Permissions that nothing else has, by which to know the page again.
        // SAFETY: nothing uses the page, and nothing will.
        let status = unsafe { libc::mprotect(page.as_ptr(), length, libc::PROT_WRITE) };
        assert_eq!(status, 0, "`make_guard` should be given a page that can be protected");
        Err(io::Error::other("no guard today"))
    };
    // SAFETY: it promises nothing, since it fails.
    let stack = unsafe { Stack::with_guard(SIZE, look_and_fail) };
    let error = stack.expect_err("`make_guard` failed, so `with_guard` should");
    assert_eq!(error.to_string(), "no guard today", "the error should be that of `make_guard`");
    let is_left =
        mappings().iter().any(|(start, _, access)| *start == guard.get() && access == "-w-p");
    assert!(!is_left, "`make_guard` failed, but the stack is still mapped");
}

#[test]
fn a_new_stack_has_a_page_that_cannot_be_touched() {
    // All but the highest have another's guard above them, which keeps their mappings apart.
    let _stacks = [(); 16].map(|()| Stack::new(SIZE).unwrap());
    let is_guarded = |pair: &[(usize, usize, String)]| {
        let [(_, guard_end, guard), (start, end, _)] = pair else { return false };
        guard == "---p" && guard_end == start && end - start == SIZE
    };
    assert!(
        mappings().windows(2).any(is_guarded),
        "`Stack::new` should leave a page with no access just below the stack"
    );
}

#[test]
fn the_scheduler_polls_between_turns_and_sleeps_only_when_nothing_is_ready() {
    let (log, alarm) =
        (Rc::new(RefCell::new(Vec::new())), Instant::now() + Duration::from_secs(3600));
    let ours = Rc::clone(&log);
    let scheduler = Scheduler::new().unwrap().sleep_with(move |_, deadline| {
        let mut log = ours.borrow_mut();
        log.push(match deadline {
            None => "sleep for ever",
            Some(deadline) if deadline == alarm => "sleep until the alarm",
            Some(deadline) if deadline <= Instant::now() => "poll",
            Some(_) => "sleep until some other time",
        });
        assert!(log.len() < 20, "it goes round and round: {log:?}");
        if log.last() != Some(&"poll") {
            wake_all();
        }
        Ok(())
    });
    let main = move || {
        yield_now()?;
        yield_now()?;
        wait(Some(alarm), |_| Ok(()))?;
        wait(None, |_| Ok(()))?;
        // Nothing but its timer will end this one.
        wait(Some(Instant::now()), |_| Ok(()))
    };
    scheduler.run(main).unwrap().unwrap();
    assert_eq!(
        *log.borrow(),
        ["poll", "poll", "sleep until the alarm", "sleep for ever", "poll"],
        "a coroutine yielded twice, and waited for an alarm, for ever, and until now. This is what \
         `sleep_deadline` should ask for after each"
    );
}

#[test]
fn a_finished_coroutine_gives_its_stack_back() {
    struct Counted(Rc<Cell<i32>>);
    impl StackSource for Counted {
        fn take(&mut self) -> io::Result<Stack> {
            self.0.set(self.0.get() + 1);
            Stack::new(64 * 1024)
        }
        fn give_back(&mut self, _: Stack) {
            self.0.set(self.0.get() - 1);
        }
    }
    let in_use = Rc::new(Cell::new(0));
    let scheduler = Scheduler::new().unwrap().stacks(Counted(Rc::clone(&in_use)));
    let main = move || {
        (0..10).for_each(|_| spawn(|| ()).unwrap().join().unwrap());
        in_use.get()
    };
    assert_eq!(scheduler.run(main).unwrap(), 1, "only the main coroutine should have a stack");
}

/// How many times `work` is called before another coroutine gets a turn, twice over.
fn calls_in_a_turn(mut work: impl FnMut() + 'static) -> [usize; 2] {
    let count = move |_| {
        let other = spawn(|| ()).unwrap();
        (1..1000)
            .find(|_| (work(), other.is_finished()).1)
            .expect("in 1000 calls, it should have let another coroutine run")
    };
    run(|| [0, 1].map(count)).unwrap()
}

#[test]
fn a_coroutine_yields_when_its_budget_is_spent_and_not_before() {
    let turns = calls_in_a_turn(|| spend_budget().unwrap());
    assert!(
        turns.iter().all(|calls| (8..=9).contains(calls)),
        "with a budget of 8, `spend_budget` should yield once that is spent, but did at calls {turns:?}"
    );
}

#[test]
fn a_destructor_can_spend_past_the_budget_during_a_panic() {
    struct Spends(Rc<Cell<usize>>);
    impl Drop for Spends {
        fn drop(&mut self) {
            self.0.set((0..100).filter(|_| spend_budget().is_ok()).count());
        }
    }
    let successes = Rc::new(Cell::new(0));
    let spends = Spends(Rc::clone(&successes));
    let main = move || {
        // Not first met in the destructor, where a panic of its own would abort every test.
        spend_budget().unwrap();
        let doomed = spawn(move || {
            let _spends = spends;
            panic::resume_unwind(Box::new(()))
        });
        doomed.unwrap().join().is_err()
    };
    assert!(run(main).unwrap(), "a coroutine panicked, and its join should say so");
    assert_eq!(
        successes.get(),
        100,
        "a destructor called `spend_budget` 100 times during a panic, and each should succeed"
    );
}

#[test]
fn a_sleep_outlasts_a_needless_waking_and_a_sleep_of_zero_yields() {
    assert_eq!(
        calls_in_a_turn(|| sleep(Duration::ZERO).unwrap()),
        [1, 1],
        "a sleep of zero should wait once, so that another coroutine runs during the first call"
    );
    let (start, duration) = (Instant::now(), Duration::from_millis(100));
    run(move || spawn(wake_all).and_then(|_| sleep(duration))).unwrap().unwrap();
    assert!(start.elapsed() >= duration, "it was woken early, and did not go back to sleep");
}

#[test]
fn a_call_that_never_blocks_still_gives_way() {
    let pair = UnixStream::pair().unwrap();
    let long_ago = Some(Instant::now());
    let turns = calls_in_a_turn(move || {
        let written =
            retry_until_ready(&pair.0, Direction::Write, long_ago, || (&pair.1).write(b""));
        written.expect("a call that succeeds is not too late");
    });
    assert!(turns.iter().all(|&calls| calls > 1), "it should not wait if the call succeeds");
}
