//! Read a stream, and survive mistakes.

use five_servers_check::Check;

use super::{ask, expect_beginning, expect_error, expect_value, lines, set, setting, start};
use crate::Outcome;
use crate::drive::{MIB, Session, pattern};

pub(super) fn checks() -> Vec<Check> {
    checks! {
        a_command_may_come_in_pieces:
            "One read is taken for one command.",
        commands_may_be_pipelined:
            "Only the first command of each read is run.",
        noreply_silences_a_command:
            "The word is ignored, or taken for a mistake.",
        an_unknown_command_is_an_error:
            "The connection is closed at the first mistake.",
        a_key_has_at_most_250_bytes:
            "Keys have no limit, or it is out by one.",
        a_value_of_the_wrong_length_is_not_stored:
            "The two bytes are skipped, and not looked at.",
        a_value_that_is_too_large_is_skipped:
            "The bytes of a refused value are taken for commands.",
        half_a_value_is_not_stored:
            "The item is put in the table before its bytes have all come.",
        quit_closes_after_the_earlier_replies:
            "Output that is waiting is dropped, or the command is not known.",
    }
}

fn a_command_may_come_in_pieces(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    client.send_bytewise(lines("set k 0 0 5|hello|get k"))?;
    client.expect(lines("STORED|VALUE k 0 5|hello|END"))
}

fn commands_may_be_pipelined(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    let each = |line: fn(usize) -> String| String::from_iter((1000..3000).map(|n| lines(&line(n))));
    let requests = each(|n| format!("set k 0 0 4|{n}|get k"));
    let replies = each(|n| format!("STORED|VALUE k 0 4|{n}|END"));
    client.duplex(|it| it.send(requests), |it| it.expect(replies))
}

fn noreply_silences_a_command(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    ask(&mut client, "set k 0 0 1 noreply|v|get k", "VALUE k 0 1|v|END")?;
    ask(&mut client, "delete k noreply|get k", "END")
}

fn an_unknown_command_is_an_error(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    ask(&mut client, "fetch k", "ERROR")?;
    ask(&mut client, "get", "ERROR")?;
    set(&mut client, "k", "v")
}

fn a_key_has_at_most_250_bytes(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    let key = "k".repeat(250);
    set(&mut client, &key, "v")?;
    ask(&mut client, &format!("get {key}"), &format!("VALUE {key} 0 1|v|END"))?;
    expect_error(&mut client, &format!("get {key}k"), "CLIENT_ERROR")
}

fn a_value_of_the_wrong_length_is_not_stored(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    expect_error(&mut client, "set k 0 0 2|long", "CLIENT_ERROR")?;
    ask(&mut server.connect()?, "get k", "END")
}

fn a_value_that_is_too_large_is_skipped(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    let value = pattern::bytes(1_000_000);
    set(&mut client, "large", &value)?;
    client.send(setting("huge", &b"get large\r\n".repeat(2 * MIB / 11)))?;
    expect_beginning(&mut client, "SERVER_ERROR")?;
    client.send(setting("huge", &pattern::bytes(MIB + 1)))?;
    expect_beginning(&mut client, "SERVER_ERROR")?;
    ask(&mut client, "get huge", "END")?;
    client.send("get large\r\n")?;
    expect_value(&mut client, "large", &value)
}

fn half_a_value_is_not_stored(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    client.send("set k 0 0 10\r\nhalf")?;
    client.half_close();
    client.read_until_closed()?;
    ask(&mut server.connect()?, "get k", "END")
}

fn quit_closes_after_the_earlier_replies(session: &Session) -> Outcome {
    let (server, mut client) = start(session)?;
    // More than the kernel will hold.
    let value = pattern::bytes(1_000_000);
    set(&mut client, "k", &value)?;
    client.send(lines(&("get k|".repeat(12) + "quit")))?;
    server.settle()?;
    (0..12).try_for_each(|_| expect_value(&mut client, "k", &value))?;
    client.expect_end()
}
