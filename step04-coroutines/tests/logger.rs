//! A logger is somebody else's code, called from inside the scheduler. A process has only one, so
//! this test has a process to itself.

use std::cell::Cell;
use std::sync::mpsc;
use std::time::Duration;
use std::{panic, thread};

use log::{LevelFilter, Log, Metadata, Record};
use step04_coroutines::{run, sleep, spawn, start, yield_now};

thread_local! {
    static LINES_UNTIL_PANIC: Cell<u32> = const { Cell::new(u32::MAX) };
}

struct Failing;

impl Log for Failing {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, _: &Record) {
        match LINES_UNTIL_PANIC.get() {
            0 => panic::resume_unwind(Box::new("the logger")),
            left => LINES_UNTIL_PANIC.set(left - 1),
        }
    }

    fn flush(&self) {}
}

fn busy_for_ever() {
    while yield_now().is_ok() {}
}

#[test]
fn a_logger_that_panics_ends_the_scheduler_with_its_panic() {
    log::set_logger(&Failing).unwrap();
    log::set_max_level(LevelFilter::Trace);
    for lines in 0..12 {
        let (report, ending) = mpsc::channel();
        thread::spawn(move || {
            LINES_UNTIL_PANIC.set(lines);
            let main = || {
                spawn(busy_for_ever).unwrap();
                start(|| drop(sleep(Duration::MAX))).unwrap();
                busy_for_ever();
            };
            report.send(panic::catch_unwind(|| run(main))).unwrap();
        });
        let ending = ending.recv_timeout(Duration::from_secs(20)).expect("the scheduler ends");
        assert_eq!(ending.unwrap_err().downcast_ref(), Some(&"the logger"), "after {lines} lines");
    }
}
