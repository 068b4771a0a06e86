//! Store on a condition.

use five_servers_check::Check;

use super::{ask, set, start, version};
use crate::drive::Session;
use crate::{Outcome, ensure};

pub(super) fn checks() -> Vec<Check> {
    checks! {
        add_and_replace_look_first:
            "One of them acts as `set` does.",
        append_and_prepend_extend_a_value:
            "The item is made afresh, with the new flags or expiry.",
        cas_stores_only_over_the_version_that_was_read:
            "The version is not compared, or a `cas` does not change it.",
        a_version_is_never_used_again:
            "The version is a hash of the value, or a count that begins again with each item.",
    }
}

fn add_and_replace_look_first(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    ask(&mut client, "replace k 0 0 1|a", "NOT_STORED")?;
    ask(&mut client, "add k 0 0 1|b", "STORED")?;
    ask(&mut client, "add k 0 0 1|c", "NOT_STORED")?;
    ask(&mut client, "get k", "VALUE k 0 1|b|END")?;
    ask(&mut client, "replace k 3 0 1|d", "STORED")?;
    ask(&mut client, "get k", "VALUE k 3 1|d|END")
}

fn append_and_prepend_extend_a_value(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    ask(&mut client, "append k 0 0 1|a", "NOT_STORED")?;
    ask(&mut client, "prepend k 0 0 1|a", "NOT_STORED")?;
    ask(&mut client, "set k 5 0 1|b", "STORED")?;
    ask(&mut client, "append k 9 -1 1|c", "STORED")?;
    ask(&mut client, "prepend k 9 -1 1|a", "STORED")?;
    ask(&mut client, "get k", "VALUE k 5 3|abc|END")
}

fn cas_stores_only_over_the_version_that_was_read(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    ask(&mut client, "cas k 0 0 1 1|a", "NOT_FOUND")?;
    set(&mut client, "k", "a")?;
    let read = version(&mut client, "a")?;
    ask(&mut client, &format!("cas k 0 0 1 {read}|b"), "STORED")?;
    ask(&mut client, &format!("cas k 0 0 1 {read}|c"), "EXISTS")?;
    ask(&mut client, "get k", "VALUE k 0 1|b|END")
}

fn a_version_is_never_used_again(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    let mut seen = Vec::new();
    for (request, reply, value) in [
        ("set k 0 0 1|a", "STORED", "a"),
        ("set k 0 0 1|a", "STORED", "a"),
        ("delete k|add k 0 0 1|a", "DELETED|STORED", "a"),
        ("append k 0 0 1|b", "STORED", "ab"),
        ("prepend k 0 0 1|c", "STORED", "cab"),
        ("replace k 0 0 1|a", "STORED", "a"),
    ] {
        ask(&mut client, request, reply)?;
        let [now, again] = [version(&mut client, value)?, version(&mut client, value)?];
        server.note(format!("after {request:?}, the version was {now}"));
        ensure(again == now, "a second `gets` to give the same", again)?;
        ensure(!seen.contains(&now), "a new version", "it has had that one before")?;
        seen.push(now);
    }
    Ok(())
}
