//! Go wrong as Redis does.

use five_servers_check::Check;

use super::{blocked, expect, start, talk};
use crate::drive::Session;
use crate::{A_WHILE, Outcome};

pub(super) fn checks() -> Vec<Check> {
    checks! {
        a_mistake_while_queueing_aborts:
            "The mistake is not remembered, or is remembered for too long.",
        an_error_while_running_stops_nothing:
            "The first error ends the transaction, or leaves the array short.",
        a_blocking_pop_does_not_block:
            "The connection waits in the middle of its array.",
        a_waiter_is_served_only_after_exec:
            "The push hands its item over at once.",
    }
}

fn a_mistake_while_queueing_aborts(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    for mistake in ["FETCH k", "GET"] {
        talk(
            &mut client,
            &[
                ("MULTI", "+OK"),
                ("SET k 1", "+QUEUED"),
                (mistake, "-ERR"),
                ("SET k 2", "+QUEUED"),
                ("EXEC", "-EXECABORT"),
                ("GET k", "$-1"),
                ("MULTI", "+OK"),
                ("EXEC", "*0"),
            ],
        )?;
    }
    Ok(())
}

fn an_error_while_running_stops_nothing(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    talk(
        &mut client,
        &[
            ("MULTI", "+OK"),
            ("SET k word", "+QUEUED"),
            ("INCR k", "+QUEUED"),
            ("LPUSH k a", "+QUEUED"),
            ("APPEND k s", "+QUEUED"),
            ("EXEC", "*4 +OK -ERR -WRONGTYPE :5"),
            ("GET k", "$5 words"),
        ],
    )
}

fn a_blocking_pop_does_not_block(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    talk(
        &mut client,
        &[
            ("MULTI", "+OK"),
            ("BLPOP jobs 0", "+QUEUED"),
            ("RPUSH jobs a", "+QUEUED"),
            ("BRPOP jobs 0", "+QUEUED"),
            ("EXEC", "*3 *-1 :1 *2 $4 jobs $1 a"),
            ("PING", "+PONG"),
        ],
    )
}

fn a_waiter_is_served_only_after_exec(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    let mut waiter = blocked(&server, "BLPOP jobs 0")?;
    talk(
        &mut client,
        &[
            ("MULTI", "+OK"),
            ("RPUSH jobs a", "+QUEUED"),
            ("LPOP jobs", "+QUEUED"),
            ("EXEC", "*2 :1 $1 a"),
        ],
    )?;
    waiter.expect_silence(A_WHILE, "the transaction left the list empty")?;
    talk(
        &mut client,
        &[
            ("MULTI", "+OK"),
            ("LPUSH jobs b", "+QUEUED"),
            ("LPUSH jobs c", "+QUEUED"),
            ("EXEC", "*2 :1 :2"),
        ],
    )?;
    expect(&mut waiter, "*2 $4 jobs $1 c")
}
