//! Watch keys.

use std::thread;
use std::time::Duration;

use five_servers_check::Check;

use super::{expect, reply, send, start, talk};
use crate::drive::{Client, Session};
use crate::{Outcome, ensure, together};

pub(super) fn checks() -> Vec<Check> {
    checks! {
        a_change_to_a_watched_key_stops_exec:
            "Only one key is watched, the watcher's own writes are overlooked, or a second \
             WATCH begins afresh.",
        every_kind_of_write_counts:
            "Values are compared, or one command changes the keys by a way of its own.",
        what_changes_nothing_does_not_count:
            "A key is marked before the command is known to change it.",
        expiring_counts:
            "Only commands mark a key, and the reaper does not.",
        watches_end:
            "The watches, or the mark that one was broken, outlive the transaction.",
        watch_is_refused_in_a_transaction:
            "It is queued like any other command.",
        an_optimistic_counter_loses_nothing:
            "Another thread can write between the look and the first command.",
    }
}

/// `client` sets the scene and watches `k`. Then `other` sends its commands, whatever their replies.
fn try_watching(
    client: &mut Client,
    other: &mut Client,
    scene: &str,
    commands: &str,
    result: &str,
) -> Outcome {
    talk(client, &[("FLUSHALL", "+OK")])?;
    send(client, scene)?;
    reply(client)?;
    talk(client, &[("WATCH k", "+OK"), ("MULTI", "+OK")])?;
    send(other, commands)?;
    commands.split('|').try_for_each(|_| reply(other).map(drop))?;
    send(client, "EXEC")?;
    let got = reply(client)?;
    let expected =
        format!("{result}, after {scene} and WATCH k, and {commands} from another client");
    ensure(got == result, expected, format!("EXEC gave {got:?}"))
}

fn a_change_to_a_watched_key_stops_exec(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    let mut other = server.connect()?;
    for key in ["a", "b", "c"] {
        talk(
            &mut client,
            &[
                ("WATCH a b", "+OK"),
                ("WATCH c", "+OK"),
                ("MULTI", "+OK"),
                ("SET done 1", "+QUEUED"),
            ],
        )?;
        server.note(format!("a client watched a, b and c, and then another set {key}"));
        talk(&mut other, &[(&format!("SET {key} 1"), "+OK")])?;
        talk(&mut client, &[("EXEC", "*-1"), ("GET done", "$-1")])?;
    }
    let again = [
        ("WATCH a", "+OK"),
        ("SET a 2", "+OK"),
        ("WATCH a", "+OK"),
        ("MULTI", "+OK"),
        ("EXEC", "*-1"),
    ];
    talk(&mut client, &again)
}

fn every_kind_of_write_counts(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    for (before, write) in [
        ("SET k 1", "SET k 1"),
        ("SET k 1", "INCR k|DECR k"),
        ("SET k 1", "APPEND k 0"),
        ("SET k 1", "MSET j 1 k 1"),
        ("SET k 1", "DEL k"),
        ("DEL k", "SET k 1|DEL k"),
        ("DEL k", "APPEND k a"),
        ("SET k 1", "SETEX k 100 1"),
        ("SET k 1", "EXPIRE k 100"),
        ("SET k 1", "EXPIRE k 0"),
        ("SET k 1 EX 100", "PERSIST k"),
        ("DEL k", "RPUSH k a"),
        ("RPUSH k a", "LPUSH k b"),
        ("RPUSH k a", "LPOP k"),
        ("RPUSH k a b", "RPOP k"),
        ("RPUSH k a b", "BLPOP k 0"),
        ("SET k 1", "FLUSHALL"),
    ] {
        try_watching(&mut client, &mut server.connect()?, before, write, "*-1")?;
    }
    Ok(())
}

fn what_changes_nothing_does_not_count(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    for (before, harmless) in [
        ("SET k 1 EX 100", "GET k|TTL k"),
        ("SET k 1", "SET other 1"),
        ("SET k word", "INCR k|LPUSH k a"),
        ("SET k 1", "SET k 2 NX"),
        ("DEL k", "DEL k"),
        ("SET other 1", "FLUSHALL"),
    ] {
        try_watching(&mut client, &mut server.connect()?, before, harmless, "*0")?;
    }
    Ok(())
}

fn expiring_counts(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    send(&mut client, "SET k 1 PX 1000|WATCH k")?;
    expect(&mut client, "+OK")?;
    expect(&mut client, "+OK")?;
    thread::sleep(Duration::from_millis(1100));
    server.note("set k to expire in 1 s, watched it, and waited for 1.1 s");
    talk(&mut client, &[("MULTI", "+OK"), ("EXEC", "*-1")])
}

fn watches_end(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    let (broken, multi) = (("SET k 1", "+OK"), ("MULTI", "+OK"));
    let endings: [&[_]; 5] = [
        &[broken, ("UNWATCH", "+OK")],
        &[broken, multi, ("DISCARD", "+OK")],
        &[broken, multi, ("EXEC", "*-1")],
        &[multi, ("EXEC", "*0")],
        &[multi, ("GET", "-ERR"), ("EXEC", "-EXECABORT")],
    ];
    for ending in endings {
        let before = [("WATCH k", "+OK")];
        let after = [("SET k 2", "+OK"), ("MULTI", "+OK"), ("EXEC", "*0")];
        talk(&mut client, &[&before, ending, &after].concat())?;
    }
    Ok(())
}

fn watch_is_refused_in_a_transaction(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    talk(
        &mut client,
        &[("MULTI", "+OK"), ("WATCH k", "-ERR"), ("INCR k", "+QUEUED"), ("EXEC", "*1 :1")],
    )
}

fn an_optimistic_counter_loses_nothing(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    talk(&mut client, &[("SET k 0", "+OK")])?;
    together(4, |_| {
        let mut client = server.connect()?;
        let (mut successes, mut attempts) = (0, 0);
        while successes < 100 {
            // Each failure needs another client's success.
            attempts += 1;
            ensure(attempts <= 400, "EXEC to work when nobody has written", "it kept giving nil")?;
            send(&mut client, "WATCH k|GET k")?;
            expect(&mut client, "+OK")?;
            let value = reply(&mut client)?;
            let number = value.split(' ').nth(1).and_then(|it| it.parse::<u32>().ok());
            let number = number.ok_or_else(|| client.failure("a number", format!("{value:?}")))?;
            send(&mut client, &format!("MULTI|SET k {}|EXEC", number + 1))?;
            expect(&mut client, "+OK")?;
            expect(&mut client, "+QUEUED")?;
            successes += u32::from(reply(&mut client)? != "*-1");
        }
        Ok(())
    })?;
    server.note("four clients each added one to k 100 times, with WATCH");
    talk(&mut client, &[("GET k", "$3 400")])
}
