//! The lab's tests that measure, limit or end their process, so each gets one of its own.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::process::ExitStatusExt;
use std::{env, panic, process, thread};

use five_servers_examples::{Output, command};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::{SysconfVar, sysconf};
use step04_coroutines::{Coroutine, Stack};

/// Runs the calling test again in a new process, where this call runs `scenario` and exits.
fn in_own_process(scenario: impl FnOnce()) -> Output {
    const MARK: &str = "FIVE_SERVERS_OWN_PROCESS";
    if env::var_os(MARK).is_some() {
        scenario();
        process::exit(0);
    }
    let test = thread::current().name().expect("a test's thread has its name").to_owned();
    let mut again = command(env::current_exe().unwrap());
    five_servers_examples::run(again.args(["--exact", &test, "--nocapture"]).env(MARK, "1"))
}

#[track_caller]
fn assert_passed(Output { status, stderr, .. }: &Output) {
    assert!(status.success(), "in a process of its own, the test ended with {status}:\n{stderr}");
}

/// The bytes that `action` leaves mapped while its result lives.
fn mapped_by<T>(action: impl Fn() -> T) -> isize {
    let mut maps = String::with_capacity(1 << 20);
    let mut total = || {
        maps.clear();
        File::open("/proc/self/maps").unwrap().read_to_string(&mut maps).unwrap();
        let length = |line: &str| {
            let mut words = line.split(['-', ' ']);
            let mut address = || usize::from_str_radix(words.next().unwrap(), 16).unwrap();
            let (start, end) = (address(), address());
            (end - start) as isize
        };
        maps.lines().map(length).sum::<isize>()
    };
    // The middle of several tries, since the heap may grow during one.
    let mut tries = [(); 5].map(|()| {
        let before = total();
        let _kept = action();
        total() - before
    });
    tries.sort();
    tries[2]
}

#[test]
fn a_stack_maps_its_pages_and_one_more_or_else_nothing() {
    assert_passed(&in_own_process(|| {
        const SIZE: usize = 256 * 1024;
        let page = sysconf(SysconfVar::PAGE_SIZE).unwrap().unwrap() as usize;
        for (asked, expected) in [(SIZE, SIZE + page), (SIZE + 1, SIZE + 2 * page)] {
            assert_eq!(
                mapped_by(|| Stack::new(asked).unwrap()),
                expected as isize,
                "`Stack::new({asked})` should map that in whole pages of {page}, and one page more"
            );
        }
        let dropped = mapped_by(|| drop(Stack::new(SIZE + 1).unwrap()));
        assert_eq!(dropped, 0, "a dropped stack left bytes mapped. Do its fields suit `Drop`?");
        // SAFETY: it promises nothing, since it fails.
        let fail = || unsafe { Stack::with_guard(SIZE, |_, _| Err(ErrorKind::Other.into())) };
        assert_eq!(mapped_by(fail), 0, "`make_guard` failed, so no bytes should be left mapped");
    }));
}

#[test]
fn running_out_of_mappings_or_address_space_is_explained() {
    fn assert_explained(what: &str, stack: io::Result<Stack>) {
        let error = stack.expect_err(what);
        assert!(
            error.to_string().contains("vm.max_map_count"),
            "{what}, so the error should have been through `explain`, but it is \"{error}\""
        );
    }
    assert_passed(&in_own_process(|| {
        let no_mappings = |_, _| Err(io::Error::from_raw_os_error(libc::ENOMEM));
        // SAFETY: it promises nothing, since it fails.
        let stack = unsafe { Stack::with_guard(Stack::SMALLEST, no_mappings) };
        assert_explained("`make_guard` failed with ENOMEM", stack);

        let limit = Stack::LARGEST as u64;
        let _ = setrlimit(Resource::RLIMIT_AS, limit, limit);
        // qemu-user ignores this limit.
        if getrlimit(Resource::RLIMIT_AS).unwrap().0 <= limit {
            assert_explained("`ulimit -v` left no room for `mmap`", Stack::new(Stack::LARGEST));
        }
    }));
}

fn drop_while_suspended(body: fn()) {
    // SAFETY: it is dropped here.
    let mut coroutine = unsafe { Coroutine::new(Stack::new(256 * 1024).unwrap(), body) };
    coroutine.resume().expect("the coroutine should suspend, and not panic");
}

#[test]
fn dropping_a_suspended_coroutine_prints_nothing() {
    let output = in_own_process(|| drop_while_suspended(|| _ = Coroutine::suspend()));
    assert_passed(&output);
    assert!(
        !output.stderr.contains("panicked"),
        "a suspended coroutine was dropped. It should unwind in silence, but printed:\n{}",
        output.stderr
    );
}

#[test]
fn one_that_catches_its_unwinding_and_suspends_again_ends_the_process() {
    let Output { status, stderr, .. } = in_own_process(|| {
        setrlimit(Resource::RLIMIT_CORE, 0, 0).unwrap();
        drop_while_suspended(|| {
            let _ = panic::catch_unwind(Coroutine::suspend);
            let _ = Coroutine::suspend();
        });
    });
    assert!(
        status.signal() == Some(libc::SIGABRT) && stderr.contains("caught the unwinding"),
        "a dropped coroutine caught its unwinding and suspended again. `suspend` should have set \
         `Dropping::Unwinding`, and then called `refuse_to_suspend`, which aborts. The process \
         ended with {status}:\n{stderr}"
    );
}
