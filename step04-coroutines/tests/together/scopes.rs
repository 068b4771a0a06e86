//! Scopes.

use std::io::{self, ErrorKind};
use std::panic::{self, AssertUnwindSafe};

use five_servers_examples::Log;
use step04_coroutines::*;

use crate::{FOR_EVER, MOMENT, log_of, settle};

/// A child that sleeps until it is stopped, and then takes a while to tidy up.
fn spawn_sleeper(scope: &Scope, log: &Log) -> io::Result<JoinHandle<()>> {
    let log = log.clone();
    scope.spawn(move || {
        let slept = sleep(FOR_EVER);
        let _ = shielded(|| sleep(MOMENT));
        log.add("tidied");
        slept
    })
}

#[test]
fn it_ends_only_when_its_children_have() {
    let log = log_of(|log| {
        let inside = log.clone();
        let sum = scope(|scope| {
            scope.spawn(move || sleep(MOMENT).map(|()| inside.add("slow")))?;
            Ok(scope.spawn(|| Ok(2))?.join()? + 1)
        })?;
        log.add(sum);
        Ok(())
    });
    assert_eq!(log, "slow 3");
}

#[test]
fn a_childs_error_cancels_the_others_and_the_body_but_not_what_follows() {
    let log = log_of(|log| {
        let outcome = scope(|scope| {
            spawn_sleeper(scope, &log)?;
            scope.spawn(|| io::Result::<()>::Err(io::Error::other("broken")))?;
            let slept = sleep(FOR_EVER);
            spawn_sleeper(scope, &log)?;
            slept
        });
        log.add(outcome.unwrap_err());
        sleep(MOMENT)
    });
    assert_eq!(log, "tidied tidied broken");
}

#[test]
fn a_panic_of_a_child_or_of_the_body_comes_after_the_others_have_ended() {
    for is_the_childs in [true, false] {
        let log = log_of(move |log| {
            let body = |scope: &Scope| {
                spawn_sleeper(scope, &log)?;
                if !is_the_childs {
                    panic::panic_any(7u8);
                }
                scope.spawn::<()>(|| panic::panic_any(7u8)).map(drop)
            };
            let payload = panic::catch_unwind(AssertUnwindSafe(|| scope(body))).unwrap_err();
            log.add(payload.downcast_ref::<u8>().unwrap());
            Ok(())
        });
        assert_eq!(log, "tidied 7");
    }
}

#[test]
fn a_timeout_around_it_reaches_the_grandchildren() {
    let log = log_of(|log| {
        let inside = log.clone();
        let child = move || scope(|inner| spawn_sleeper(inner, &inside).map(drop));
        let outcome = timeout(MOMENT, || scope(|outer| outer.spawn(child).map(drop)));
        log.add(outcome.unwrap_err().kind() == ErrorKind::TimedOut);
        Ok(())
    });
    assert_eq!(log, "tidied true");
}

#[test]
fn cancelling_the_losers_of_a_race_is_no_failure() {
    let log = log_of(|log| {
        let winner = scope(|scope| {
            let (slow, fast) = (spawn_sleeper(scope, &log)?, scope.spawn(|| sleep(MOMENT))?);
            let winner = first_of(&[&slow, &fast])?;
            scope.cancel();
            Ok(winner)
        })?;
        log.add(winner);
        Ok(())
    });
    assert_eq!(log, "tidied 1");
}

#[test]
fn even_at_a_shutdown_it_outlasts_its_children() {
    let log = log_of(|log| {
        spawn(move || {
            let outcome = scope(|scope| spawn_sleeper(scope, &log).map(drop));
            log.add(ShuttingDown::caused(&outcome.unwrap_err()));
        })?;
        settle();
        Ok(())
    });
    assert_eq!(log, "tidied true");
}
