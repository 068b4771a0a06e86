//! Wait for entries.

use std::time::{Duration, Instant};

use five_servers_check::Check;

use super::{blocked, expect, send, start, talk};
use crate::drive::Session;
use crate::{A_WHILE, Outcome, ensure};

pub(super) fn checks() -> Vec<Check> {
    checks! {
        xread_gives_what_comes_after_each_id:
            "The given id is included, or a stream with nothing new is.",
        a_blocked_read_waits_for_a_later_entry:
            "Any XADD ends the wait, or `$` is worked out again at each wake-up.",
        every_reader_gets_the_entry:
            "Only the first waiter is woken, as for a list.",
        a_blocked_read_times_out:
            "The time is taken for seconds, as BLPOP's is, or no deadline is set.",
        later_commands_wait_their_turn:
            "The connection goes on reading and answering while it is blocked.",
        waiting_is_free_and_leaves_nothing_behind:
            "The waiters poll, or a blocked connection is never looked at.",
        a_read_and_a_transaction_go_together:
            "A reader is answered at the first XADD.",
    }
}

/// What a reader of `s` gets after `XADD s 2-0 f v`.
const ENTRY: &str = "*1 *2 $1 s *1 *2 $3 2-0 *2 $1 f $1 v";

fn xread_gives_what_comes_after_each_id(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    talk(
        &mut client,
        &[
            ("XADD s 1-0 a 1", "$3 1-0"),
            ("XADD s 2-0 b 2", "$3 2-0"),
            ("XADD t 1-0 c 3", "$3 1-0"),
            ("XREAD STREAMS s none t 1-0 0-0 1-0", "*1 *2 $1 s *1 *2 $3 2-0 *2 $1 b $1 2"),
            (
                "XREAD COUNT 1 BLOCK 0 STREAMS t s 0-0 0-0",
                "*2 *2 $1 t *1 *2 $3 1-0 *2 $1 c $1 3 *2 $1 s *1 *2 $3 1-0 *2 $1 a $1 1",
            ),
            ("XREAD STREAMS s 2-0", "*-1"),
            ("SET k v", "+OK"),
            ("XREAD STREAMS k 0-0", "-WRONGTYPE"),
        ],
    )
}

fn a_blocked_read_waits_for_a_later_entry(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    talk(&mut client, &[("XADD s 1-0 old 0", "$3 1-0")])?;
    let mut reader = blocked(&server, "XREAD BLOCK 0 STREAMS t s 5-0 $")?;
    talk(&mut client, &[("XADD t 4-0 early 0", "$3 4-0")])?;
    reader.expect_silence(A_WHILE, "4-0 is not above 5-0")?;
    talk(&mut client, &[("XADD s 2-0 f v", "$3 2-0")])?;
    expect(&mut reader, ENTRY)?;

    let mut reader = blocked(&server, "XREAD COUNT 1 BLOCK 0 STREAMS t s $ $")?;
    send(&mut client, "MULTI|XADD t 6-0 f v|XADD t 7-0 f v|EXEC")?;
    expect(&mut reader, "*1 *2 $1 t *1 *2 $3 6-0 *2 $1 f $1 v")
}

fn every_reader_gets_the_entry(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    let readers = (0..3).map(|_| blocked(&server, "XREAD BLOCK 0 STREAMS s $"));
    let mut readers = readers.collect::<Outcome<Vec<_>>>()?;
    talk(&mut client, &[("XADD s 2-0 f v", "$3 2-0"), ("XLEN s", ":1")])?;
    readers.iter_mut().try_for_each(|reader| expect(reader, ENTRY))
}

fn a_blocked_read_times_out(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    let began = Instant::now();
    talk(&mut client, &[("XREAD BLOCK 400 STREAMS s $", "*-1")])?;
    let waited = began.elapsed();
    // The server may round its clock to a millisecond.
    ensure(waited.as_millis() >= 398, "a wait of 400 ms", format!("it took {waited:?}"))
}

fn later_commands_wait_their_turn(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    let mut reader = blocked(&server, "XREAD BLOCK 0 STREAMS s $|INCR k")?;
    talk(&mut client, &[("GET k", "$-1"), ("XADD s 2-0 f v", "$3 2-0")])?;
    expect(&mut reader, ENTRY)?;
    expect(&mut reader, ":1")
}

fn waiting_is_free_and_leaves_nothing_behind(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    talk(&mut client, &[("XLEN s", ":0")])?;
    let before = server.usage()?;
    let mut readers = server.crowd(50)?;
    readers.iter_mut().try_for_each(|it| send(it, "XREAD BLOCK 0 STREAMS s $"))?;
    server.note("50 clients are waiting in XREAD");
    server.expect_no_cpu_use()?;
    readers.iter_mut().try_for_each(|it| it.expect_silence(Duration::ZERO, "it is waiting"))?;
    drop(readers);
    server.note("they have left");
    server.expect_descriptors_back_to(before)?;
    talk(&mut client, &[("XADD s 2-0 f v", "$3 2-0")])
}

fn a_read_and_a_transaction_go_together(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    let mut reader = blocked(&server, "XREAD BLOCK 0 STREAMS s $")?;
    talk(
        &mut client,
        &[
            ("MULTI", "+OK"),
            ("XREAD BLOCK 0 STREAMS s $", "+QUEUED"),
            ("XADD s 1-0 a 1", "+QUEUED"),
            ("XADD s 2-0 b 2", "+QUEUED"),
            ("EXEC", "*3 *-1 $3 1-0 $3 2-0"),
        ],
    )?;
    expect(&mut reader, "*1 *2 $1 s *2 *2 $3 1-0 *2 $1 a $1 1 *2 $3 2-0 *2 $1 b $1 2")
}
