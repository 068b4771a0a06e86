//! Coroutines that pass messages, share a lock and give up.

use five_servers_check::drive::Session;
use five_servers_check::{Outcome, ensure};

use super::examples::{expect_text, output};

fn lines_with(printed: &str, word: &str) -> String {
    String::from_iter(printed.split_inclusive('\n').filter(|line| line.contains(word)))
}

pub(super) fn the_sender_is_held_back_and_every_number_arrives(session: &Session) -> Outcome {
    let printed = output(session, &[])?;
    expect_text(&lines_with(&printed, "got"), "got 1\ngot 2\ngot 3\ngot 4\ngot 5\n")?;
    let is_held_back = printed.find("got 1") < printed.find("sent 4");
    ensure(
        is_held_back,
        "the sender to wait while two are queued",
        format!("it printed {printed:?}"),
    )
}

pub(super) fn the_lock_goes_to_each_in_turn(session: &Session) -> Outcome {
    let expected = "a leaves 60\nb leaves 20\nc is refused\na is refused\nall finished\n";
    expect_text(&output(session, &[])?, expected)
}

pub(super) fn a_timeout_takes_no_message(session: &Session) -> Outcome {
    expect_text(&output(session, &[])?, "at first: Err(TimedOut)\ngot 1\ngot 2\nall finished\n")
}

pub(super) fn a_cancelled_waiter_tidies_up_and_holds_up_nobody(session: &Session) -> Outcome {
    let printed = output(session, &[])?;
    expect_text(&lines_with(&printed, "has the room"), "a has the room\nc has the room\n")?;
    expect_text(&lines_with(&printed, "leaves"), "b leaves\na leaves\nc leaves\n")
}
