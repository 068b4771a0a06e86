//! Count.

use std::collections::HashSet;

use five_servers_check::Check;

use super::{ask, expect_error, set, start, version};
use crate::drive::Session;
use crate::{Outcome, ensure, together};

pub(super) fn checks() -> Vec<Check> {
    checks! {
        incr_and_decr_answer_with_the_new_number:
            "A missing counter is made, or the new number is not stored.",
        a_counter_wraps_upwards_and_stops_at_zero:
            "The arithmetic is signed, or overflows.",
        only_numbers_are_counted:
            "What cannot be parsed is taken for zero, or is unwrapped.",
        no_increment_is_lost:
            "Another thread can come between the read and the write.",
    }
}

fn incr_and_decr_answer_with_the_new_number(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    ask(&mut client, "incr k 1", "NOT_FOUND")?;
    ask(&mut client, "decr k 1", "NOT_FOUND")?;
    ask(&mut client, "set k 5 0 2|98", "STORED")?;
    ask(&mut client, "incr k 7", "105")?;
    ask(&mut client, "decr k 2", "103")?;
    ask(&mut client, "get k", "VALUE k 5 3|103|END")?;
    set(&mut client, "k", "1")?;
    let before = version(&mut client, "1")?;
    ask(&mut client, "incr k 1", "2")?;
    ensure(version(&mut client, "2")? != before, "a new version after `incr`", "it is the same")
}

fn a_counter_wraps_upwards_and_stops_at_zero(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    set(&mut client, "k", (u64::MAX - 1).to_string())?;
    ask(&mut client, "incr k 1", &u64::MAX.to_string())?;
    ask(&mut client, "incr k 3", "2")?;
    ask(&mut client, "decr k 5", "0")
}

fn only_numbers_are_counted(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    set(&mut client, "word", "ten")?;
    set(&mut client, "number", "10")?;
    expect_error(&mut client, "incr word 1", "CLIENT_ERROR")?;
    expect_error(&mut client, "incr number one", "CLIENT_ERROR")?;
    expect_error(&mut client, "incr number -1", "CLIENT_ERROR")?;
    ask(&mut client, "get word number", "VALUE word 0 3|ten|VALUE number 0 2|10|END")
}

fn no_increment_is_lost(session: &Session) -> Outcome {
    const CLIENTS: usize = 8;
    const EACH: usize = 500;
    let (server, mut client) = start(session)?;
    set(&mut client, "k", "0")?;
    let replies = together(CLIENTS, |_| {
        let mut client = server.connect()?;
        client.send("incr k 1\r\n".repeat(EACH))?;
        (0..EACH).map(|_| client.line("a number")).collect::<Outcome<Vec<_>>>()
    })?;
    server.note(format!("{CLIENTS} clients each sent `incr k 1` {EACH} times"));
    let given = HashSet::<String>::from_iter(replies.concat());
    let missing = (1..=CLIENTS * EACH).find(|number| !given.contains(&number.to_string()));
    ensure(missing.is_none(), "each number once", format!("nobody got {}", missing.unwrap_or(0)))
}
