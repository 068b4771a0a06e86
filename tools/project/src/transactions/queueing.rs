//! Queue commands, and run them as one.

use five_servers_check::Check;

use super::{expect, reply, send, start, talk};
use crate::drive::Session;
use crate::{Outcome, ensure, together};

pub(super) fn checks() -> Vec<Check> {
    checks! {
        exec_runs_what_was_queued:
            "The array's length is wrong, or the queue is not emptied.",
        nothing_happens_before_exec:
            "Commands are run as they come, and only their replies are kept back. Or MULTI takes \
             the lock.",
        discard_drops_the_queue:
            "The queue is kept for the next transaction.",
        misplaced_commands_are_refused:
            "A second MULTI is queued, or empties the queue.",
        a_client_that_leaves_runs_nothing:
            "The queue is run when the connection ends.",
        nobody_sees_half_of_a_transaction:
            "The lock is let go between commands, or the connection's turn ends in the middle.",
    }
}

fn exec_runs_what_was_queued(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    let mut listener = server.connect()?;
    talk(&mut listener, &[("SUBSCRIBE c", "*3 $9 subscribe $1 c :1")])?;
    talk(&mut client, &[("MULTI", "+OK"), ("PUBLISH c m", "+QUEUED"), ("EXEC", "*1 :1")])?;
    expect(&mut listener, "*3 $7 message $1 c $1 m")?;
    talk(
        &mut client,
        &[
            ("MULTI", "+OK"),
            ("SET k 1", "+QUEUED"),
            ("INCR k", "+QUEUED"),
            ("MGET k none", "+QUEUED"),
            ("PING", "+QUEUED"),
            ("EXEC", "*4 +OK :2 *2 $1 2 $-1 +PONG"),
            ("GET k", "$1 2"),
            ("MULTI", "+OK"),
            ("EXEC", "*0"),
        ],
    )
}

fn nothing_happens_before_exec(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    talk(&mut client, &[("MULTI", "+OK"), ("INCR k", "+QUEUED")])?;
    server.note("one client has queued INCR k");
    talk(&mut server.connect()?, &[("GET k", "$-1"), ("SET k 10", "+OK")])?;
    talk(&mut client, &[("EXEC", "*1 :11")])
}

fn discard_drops_the_queue(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    talk(
        &mut client,
        &[
            ("MULTI", "+OK"),
            ("SET k 1", "+QUEUED"),
            ("DISCARD", "+OK"),
            ("MULTI", "+OK"),
            ("EXEC", "*0"),
            ("GET k", "$-1"),
        ],
    )
}

fn misplaced_commands_are_refused(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    talk(
        &mut client,
        &[
            ("EXEC", "-ERR"),
            ("DISCARD", "-ERR"),
            ("MULTI", "+OK"),
            ("INCR k", "+QUEUED"),
            ("MULTI", "-ERR"),
            ("EXEC", "*1 :1"),
        ],
    )
}

fn a_client_that_leaves_runs_nothing(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    talk(&mut client, &[("MULTI", "+OK"), ("SET k 1", "+QUEUED")])?;
    client.half_close();
    client.read_until_closed()?;
    server.note("a client queued SET k 1, and left");
    talk(&mut server.connect()?, &[("GET k", "$-1")])
}

fn nobody_sees_half_of_a_transaction(session: &Session) -> Outcome {
    // More than the store runs in one turn.
    const LENGTH: usize = 3000;
    let (server, _client) = start(session)?;
    server.note(format!("four clients each ran transactions of {LENGTH} times INCR k"));
    let transaction = format!("MULTI|{}EXEC", "INCR k|".repeat(LENGTH));
    let run = |_| {
        let mut client = server.connect()?;
        for _ in 0..4 {
            send(&mut client, &transaction)?;
            expect(&mut client, "+OK")?;
            (0..LENGTH).try_for_each(|_| expect(&mut client, "+QUEUED"))?;
            let replies = reply(&mut client)?;
            let numbers = Vec::from_iter(replies.split(" :").flat_map(str::parse::<usize>));
            let is_a_run = numbers.len() == LENGTH && numbers.is_sorted_by(|a, b| a + 1 == *b);
            let happened = format!(
                "{} numbers, from {:?} to {:?}",
                numbers.len(),
                numbers.first(),
                numbers.last()
            );
            ensure(is_a_run, format!("{LENGTH} numbers in a row"), happened)?;
        }
        Ok(())
    };
    together(4, run).map(drop)
}
