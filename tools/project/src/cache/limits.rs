//! Stay within bounds.

use five_servers_check::Check;

use super::{MEMORY, ask, expect_value, get, set, start};
use crate::drive::{Client, MIB, Session, pattern};
use crate::{MOST_CLIENTS, Outcome, ensure};

pub(super) fn checks() -> Vec<Check> {
    checks! {
        memory_stays_within_the_limit:
            "Nothing is evicted, or something keeps a copy of what was.",
        the_oldest_items_make_room:
            "Too much is evicted at once, or the wrong end is.",
        an_item_that_is_read_is_kept:
            "Items leave in the order in which they were stored.",
        a_crowd_is_served_and_costs_nothing_while_idle:
            "It serves one client at a time, or polls.",
        a_client_that_does_not_read_harms_nobody:
            "Replies are gathered without bound, or a lock is held during a write.",
    }
}

const SIZE: usize = 10_000;
const TOO_MANY: usize = 4 * MEMORY * MIB / SIZE;

fn value(number: usize) -> Vec<u8> {
    pattern::piece(number, number + SIZE).to_vec()
}

/// Stores four times the limit, and calls `meanwhile` after every ten items.
fn overfill(client: &mut Client, meanwhile: impl Fn(&mut Client) -> Outcome) -> Outcome {
    for number in 0..TOO_MANY {
        set(client, &number.to_string(), value(number))?;
        if number % 10 == 0 {
            meanwhile(client)?;
        }
    }
    Ok(())
}

fn memory_stays_within_the_limit(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    let before = server.usage()?;
    overfill(&mut client, |_| Ok(()))?;
    server.expect_memory_within(before, 2 * MEMORY)
}

fn the_oldest_items_make_room(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    overfill(&mut client, |_| Ok(()))?;
    server.note(format!("stored the keys 0 to {}, in order", TOO_MANY - 1));
    let (oldest, newest) = (0..100, TOO_MANY - MEMORY * MIB / 2 / SIZE..TOO_MANY);
    for number in oldest.chain(newest.clone()) {
        let found = get(&mut client, &number.to_string())?;
        if newest.contains(&number) {
            ensure(
                found == Some(value(number)),
                format!("key {number} to have its value"),
                "it has not",
            )?;
        } else {
            ensure(found.is_none(), format!("key {number} to have gone"), "it is there")?;
        }
    }
    Ok(())
}

fn an_item_that_is_read_is_kept(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    set(&mut client, "favourite", value(0))?;
    overfill(&mut client, |client| {
        let is_there = get(client, "favourite")?.is_some();
        ensure(is_there, "a key that is read after every 10 sets to stay", "it was evicted")
    })
}

fn a_crowd_is_served_and_costs_nothing_while_idle(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    set(&mut client, "k", "v")?;
    let mut crowd = server.crowd(MOST_CLIENTS as usize - 1)?;
    crowd.iter_mut().rev().try_for_each(|it| ask(it, "get k", "VALUE k 0 1|v|END"))?;
    server.expect_no_cpu_use()
}

fn a_client_that_does_not_read_harms_nobody(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    let (mut greedy, large) = (server.connect()?, pattern::bytes(1_000_000));
    set(&mut client, "k", value(0))?;
    set(&mut greedy, "large", &large)?;
    let before = server.usage()?;
    client.send("get k\r\n".repeat(20_000))?;
    server.note("one client asked 20,000 times for 10,000 bytes, and reads nothing");
    greedy.send(format!("get{}\r\n", " large".repeat(200)))?;
    server.note("another named a key of 1,000,000 bytes 200 times in one `get`, and reads nothing");
    server.settle()?;
    set(&mut server.connect()?, "other", "v")?;
    server.expect_memory_within(before, MEMORY)?;

    let (small, large) = (value(0), [b"VALUE large 0 1000000\r\n", &large[..], b"\r\n"].concat());
    (0..20_000).try_for_each(|_| expect_value(&mut client, "k", &small))?;
    (0..200).try_for_each(|_| greedy.expect(&large))?;
    greedy.expect("END\r\n")
}
