//! Append to streams.

use std::time::{SystemTime, UNIX_EPOCH};

use five_servers_check::Check;

use super::{reply, send, start, talk};
use crate::drive::Session;
use crate::{Outcome, ensure};

pub(super) fn checks() -> Vec<Check> {
    checks! {
        xadd_appends_an_entry:
            "The id is sent as a status, and not as a string.",
        a_bad_xadd_changes_nothing:
            "Ids are compared as text, or the stream is made before the command is known to be \
             good.",
        a_star_makes_the_next_id:
            "Two entries in one millisecond get the same id, or the clock is trusted.",
        xrange_gives_the_entries_between_two_ids:
            "A bound is left out, or must be the id of an entry.",
        a_stream_is_a_key_like_any_other:
            "Streams are kept in a table of their own.",
    }
}

fn xadd_appends_an_entry(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    talk(
        &mut client,
        &[
            ("XLEN s", ":0"),
            ("XADD s 1-1 f v", "$3 1-1"),
            ("XADD s 1-2 f v g w", "$3 1-2"),
            ("XLEN s", ":2"),
            ("XADD s 18446744073709551615-1 f v", "$22 18446744073709551615-1"),
        ],
    )
}

fn a_bad_xadd_changes_nothing(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    talk(
        &mut client,
        &[
            ("XADD s 0-0 f v", "-ERR"),
            ("XADD s one f v", "-ERR"),
            ("XADD s 1-1 f v g", "-ERR"),
            ("EXISTS s", ":0"),
            ("XADD s 9-9 f v", "$3 9-9"),
            ("XADD s 10-0 f v", "$4 10-0"),
            ("XADD s 10-0 f v", "-ERR"),
            ("XADD s 9-10 f v", "-ERR"),
            ("XLEN s", ":2"),
        ],
    )
}

fn a_star_makes_the_next_id(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    let before = now();
    send(&mut client, "XADD s * f v")?;
    let id = reply(&mut client)?;
    // A server may read its clock only now and then.
    let is_now = (before - 1000..=now() + 1000).any(|time| id.ends_with(&format!(" {time}-0")));
    ensure(is_now, format!("about {before}-0, from XADD s * f v"), format!("{id:?}"))?;
    talk(
        &mut client,
        &[
            ("XADD s 99999999999999-7 f v", "$16 99999999999999-7"),
            ("XADD s * f v", "$16 99999999999999-8"),
        ],
    )
}

fn xrange_gives_the_entries_between_two_ids(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    talk(
        &mut client,
        &[
            ("XRANGE s - +", "*0"),
            ("XADD s 1-1 z 1 a 2", "$3 1-1"),
            ("XADD s 2-0 b 3", "$3 2-0"),
            ("XADD s 10-0 c 4", "$4 10-0"),
            ("XRANGE s - + COUNT 1", "*1 *2 $3 1-1 *4 $1 z $1 1 $1 a $1 2"),
            ("XRANGE s 2-0 10-0", "*2 *2 $3 2-0 *2 $1 b $1 3 *2 $4 10-0 *2 $1 c $1 4"),
            ("XRANGE s 2-1 +", "*1 *2 $4 10-0 *2 $1 c $1 4"),
            ("XRANGE s 10-0 2-0", "*0"),
        ],
    )
}

fn a_stream_is_a_key_like_any_other(session: &Session) -> Outcome {
    let (_server, mut client) = start(session)?;
    talk(
        &mut client,
        &[
            ("XADD s 5-0 f v", "$3 5-0"),
            ("TYPE s", "+stream"),
            ("GET s", "-WRONGTYPE"),
            ("LPUSH s a", "-WRONGTYPE"),
            ("SET k v", "+OK"),
            ("XADD k 1-0 f v", "-WRONGTYPE"),
            ("XLEN k", "-WRONGTYPE"),
            ("XRANGE k - +", "-WRONGTYPE"),
            ("WATCH s", "+OK"),
            ("XADD s 6-0 f v", "$3 6-0"),
            ("MULTI", "+OK"),
            ("EXEC", "*-1"),
            ("DEL s", ":1"),
            ("XADD s 1-0 f v", "$3 1-0"),
        ],
    )
}
