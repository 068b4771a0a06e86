//! Timeouts and cancellation.

use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::panic;
use std::sync::mpsc;
use std::time::Instant;

use five_servers_examples::OnDrop;
use step04_coroutines::*;

use crate::{FOR_EVER, MOMENT, log_of, settle};

fn kind<T>(result: io::Result<T>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}

#[test]
fn a_read_that_has_timed_out_does_not_swallow_the_next_message() {
    log_of(|_| {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let mut near = TcpStream::connect(listener.local_addr()?)?;
        let (mut far, mut byte) = (listener.accept()?.0, [0]);
        assert_eq!(kind(timeout(MOMENT, || near.read(&mut byte))), Some(ErrorKind::TimedOut));
        far.write_all(b"x")?;
        sleep(MOMENT)?;
        drop(far);
        assert_eq!(io::read_to_string(near)?, "x");
        Ok(())
    });
}

#[test]
fn a_timeout_in_the_middle_of_a_line_loses_none_of_it() {
    log_of(|_| {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let mut near = Stream::connect(format!("localhost:{}", listener.local_addr()?.port()))?;
        let mut far = listener.accept()?.0;
        far.write_all(b"hel")?;
        assert!(near.wait_for_message()?);
        assert_eq!(kind(timeout(MOMENT, || near.peek_until(b'\n', 99))), Some(ErrorKind::TimedOut));
        far.write_all(b"lo\n")?;
        assert_eq!(near.lines().next().unwrap()?, "hello");
        Ok(())
    });
}

#[test]
fn the_soonest_timeout_counts_is_never_early_and_ends_with_its_body() {
    log_of(|_| {
        for [outer, inner] in [[MOMENT, FOR_EVER], [FOR_EVER, MOMENT]] {
            let begun = Instant::now();
            let slept = timeout(outer, || timeout(inner, || sleep(FOR_EVER)));
            assert_eq!(kind(slept), Some(ErrorKind::TimedOut));
            assert!(begun.elapsed() >= MOMENT);
        }
        assert!(panic::catch_unwind(|| timeout(MOMENT, || panic!("on purpose"))).is_err());
        sleep(3 * MOMENT)
    });
}

#[test]
fn a_timeout_ends_a_loop_that_never_has_to_wait() {
    log_of(|_| {
        let spin = || -> io::Result<()> {
            loop {
                spend_budget()?;
            }
        };
        assert_eq!(kind(timeout(MOMENT, spin)), Some(ErrorKind::TimedOut));
        Ok(())
    });
}

#[test]
fn a_timeout_on_a_handle_keeps_the_result_of_a_job() {
    log_of(|_| {
        let (unblock, blocked) = mpsc::channel();
        let job = spawn(|| spawn_blocking(move || blocked.recv().unwrap()))?;
        assert_eq!(kind(timeout(MOMENT, || job.wait())), Some(ErrorKind::TimedOut));
        unblock.send(7).unwrap();
        assert_eq!(job.join()??, 7);
        Ok(())
    });
}

#[test]
fn a_cancelled_coroutine_gets_errors_runs_its_destructors_and_can_be_joined() {
    for has_started in [true, false] {
        let log = log_of(move |log| {
            let (inside, dropped) = (log.clone(), log.clone());
            let sleeper = spawn(move || {
                let _guard = OnDrop::new(move || dropped.add("dropped"));
                inside.add(Cancelled::caused(&sleep(FOR_EVER).unwrap_err()));
                inside.add(Cancelled::caused(&spawn_blocking(|| unreachable!()).unwrap_err()));
                "result"
            })?;
            if has_started {
                settle();
            }
            sleeper.cancel();
            log.add(sleeper.join()?);
            sleep(MOMENT)
        });
        assert_eq!(log, "true true dropped result");
    }
}

#[test]
fn a_cancellation_that_comes_while_a_wait_is_being_registered_is_not_lost() {
    log_of(|_| {
        let register = |_| {
            let _ = sleep(FOR_EVER);
            Ok(())
        };
        let waiter = spawn(move || wait(None, register))?;
        settle();
        waiter.cancel();
        assert!(Cancelled::caused(&waiter.join()?.unwrap_err()));
        Ok(())
    });
}

#[test]
fn cancelling_one_that_has_finished_does_nothing_to_the_next() {
    log_of(|_| {
        let old = spawn(|| ())?;
        old.wait()?;
        let new = spawn(|| sleep(MOMENT))?;
        old.cancel();
        new.join()?
    });
}

#[test]
fn a_shield_keeps_out_a_cancellation_and_outer_timeouts_until_it_ends() {
    let log = log_of(|log| {
        let inside = log.clone();
        let child = spawn(move || {
            inside.add(timeout(MOMENT, || shielded(|| sleep(4 * MOMENT))).is_ok());
            inside.add(shielded(|| timeout(MOMENT, || sleep(FOR_EVER))).unwrap_err());
            inside.add(yield_now().unwrap_err());
        })?;
        yield_now()?;
        child.cancel();
        Ok(child.join()?)
    });
    assert_eq!(log, "true timed out the coroutine was cancelled");
}
