//! Forget in time.

use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use five_servers_check::Check;

use super::{ask, set, start, version};
use crate::drive::{Server, Session};
use crate::{Outcome, ensure};

pub(super) fn checks() -> Vec<Check> {
    checks! {
        an_item_expires_after_its_seconds:
            "The expiry is ignored, or is taken for milliseconds.",
        a_large_expiry_is_a_date:
            "Every expiry is counted from now.",
        an_expired_item_is_absent_to_every_command:
            "Only `get` looks at the deadline.",
        touch_and_set_replace_the_expiry:
            "A timer for the old deadline still removes the item.",
        flush_all_forgets_everything:
            "Items that are stored afterwards are lost too, or some that came before remain.",
    }
}

/// With a second for the cache's clock, and one to spare.
fn outlast_two_seconds(server: &Server) {
    thread::sleep(Duration::from_secs(4));
    server.note("waited for 4 seconds");
}

fn an_item_expires_after_its_seconds(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    ask(&mut client, "set brief 0 2 1|a", "STORED")?;
    ask(&mut client, "set longer 0 60 1|b", "STORED")?;
    ask(&mut client, "set month 0 2592000 1|c", "STORED")?;
    set(&mut client, "always", "d")?;
    outlast_two_seconds(&server);
    ask(&mut client, "get brief", "END")?;
    ask(
        &mut client,
        "get longer month always",
        "VALUE longer 0 1|b|VALUE month 0 1|c|VALUE always 0 1|d|END",
    )
}

fn a_large_expiry_is_a_date(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    ask(&mut client, &format!("set past 0 {} 1|a", now - 3600), "STORED")?;
    ask(&mut client, &format!("set future 0 {} 1|b", now + 3600), "STORED")?;
    ask(&mut client, &format!("set soon 0 {} 1|c", now + 2), "STORED")?;
    ask(&mut client, "set in1970 0 2592001 1|d", "STORED")?;
    outlast_two_seconds(&server);
    ask(&mut client, "get past future soon in1970", "VALUE future 0 1|b|END")
}

fn an_expired_item_is_absent_to_every_command(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    for (request, reply) in [
        ("get k", "END"),
        ("gets k", "END"),
        ("delete k", "NOT_FOUND"),
        ("touch k 0", "NOT_FOUND"),
        ("cas k 0 0 1 1|2", "NOT_FOUND"),
        ("decr k 1", "NOT_FOUND"),
        ("prepend k 0 0 1|2", "NOT_STORED"),
        ("incr k 1", "NOT_FOUND"),
        ("append k 0 0 1|2", "NOT_STORED"),
        ("replace k 0 0 1|2", "NOT_STORED"),
        ("add k 0 0 1|2", "STORED"),
    ] {
        ask(&mut client, &format!("set k 0 -1 1|1|{request}"), &format!("STORED|{reply}"))?;
    }
    Ok(())
}

fn touch_and_set_replace_the_expiry(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    ask(&mut client, "touch nothing 0", "NOT_FOUND")?;
    ask(&mut client, "set cut 0 0 1|1|touch cut 2", "STORED|TOUCHED")?;
    // Each pair is sent together, so that the first cannot run out in between.
    ask(&mut client, "set kept 0 2 1|1|touch kept 0", "STORED|TOUCHED")?;
    ask(&mut client, "set again 0 2 1|1|set again 0 0 1|2", "STORED|STORED")?;
    ask(&mut client, "set count 0 2 1|1|incr count 1", "STORED|2")?;
    ask(&mut client, "set more 0 2 1|1|append more 0 0 1|2", "STORED|STORED")?;
    outlast_two_seconds(&server);
    ask(&mut client, "get cut kept again count more", "VALUE kept 0 1|1|VALUE again 0 1|2|END")
}

fn flush_all_forgets_everything(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    set(&mut client, "k", "a")?;
    set(&mut client, "old", "a")?;
    let before = version(&mut client, "a")?;
    ask(&mut client, "flush_all", "OK")?;
    set(&mut client, "k", "b")?;
    ask(&mut client, "get old k", "VALUE k 0 1|b|END")?;
    ensure(version(&mut client, "b")? != before, "a new version", "it had that before the flush")
}
