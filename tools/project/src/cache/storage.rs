//! Store and fetch.

use five_servers_check::Check;

use super::{ask, expect_value, set, start};
use crate::Outcome;
use crate::drive::Session;

pub(super) fn checks() -> Vec<Check> {
    checks! {
        a_value_that_is_set_can_be_got:
            "Each line ends with CRLF, and so does the value.",
        a_get_of_several_keys_skips_the_missing:
            "Only the first key is looked at, or END comes after each value.",
        a_set_replaces_the_value_and_the_flags:
            "The flags are kept in too small a type, or an old item is only partly replaced.",
        a_value_may_hold_any_bytes:
            "The value is read as a line, or as text. Its length alone says where it ends.",
        a_delete_says_whether_there_was_a_value:
            "The reply does not depend on what was removed.",
        clients_share_one_table:
            "Each connection, or each worker, has a table of its own.",
    }
}

fn a_value_that_is_set_can_be_got(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    ask(&mut client, "set colour 0 0 4|blue", "STORED")?;
    ask(&mut client, "get colour", "VALUE colour 0 4|blue|END")
}

fn a_get_of_several_keys_skips_the_missing(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    ask(&mut client, "get nothing", "END")?;
    set(&mut client, "a", "1")?;
    set(&mut client, "b", "22")?;
    ask(&mut client, "get b nothing a", "VALUE b 0 2|22|VALUE a 0 1|1|END")?;
    let missing = String::from_iter((0..100).map(|number| format!("{number:0200} ")));
    ask(&mut client, &format!("get {missing}a"), "VALUE a 0 1|1|END")
}

fn a_set_replaces_the_value_and_the_flags(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    ask(&mut client, "set k 7 0 5|first", "STORED")?;
    ask(&mut client, "set k 4294967295 0 3|new", "STORED")?;
    ask(&mut client, "get k", "VALUE k 4294967295 3|new|END")
}

fn a_value_may_hold_any_bytes(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    for value in [&b"one\r\nEND\r\ntwo"[..], b"", &Vec::from_iter(0..=255)] {
        set(&mut client, "k", value)?;
        client.send("get k\r\n")?;
        expect_value(&mut client, "k", value)?;
    }
    Ok(())
}

fn a_delete_says_whether_there_was_a_value(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    set(&mut client, "k", "v")?;
    ask(&mut client, "delete k", "DELETED")?;
    ask(&mut client, "get k", "END")?;
    ask(&mut client, "delete k", "NOT_FOUND")
}

fn clients_share_one_table(session: &Session) -> Outcome {
    let (server, mut writer) = start(session)?;
    set(&mut writer, "k", "v")?;
    writer.reset();
    server.note("one client set k to v, and left");
    server.crowd(8)?.iter_mut().try_for_each(|reader| ask(reader, "get k", "VALUE k 0 1|v|END"))
}
