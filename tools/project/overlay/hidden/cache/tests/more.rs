//! Checks that only the grader has.

use five_servers_project::assert_passes;
use five_servers_project::cache::{ask, set, start};

#[test]
fn a_counter_that_was_deleted_is_not_found() {
    assert_passes(env!("CARGO_BIN_EXE_cache"), |session| {
        let (_server, mut client) = start(session)?;
        set(&mut client, "k", "1")?;
        ask(&mut client, "incr k 1|delete k", "2|DELETED")?;
        ask(&mut client, "incr k 1", "NOT_FOUND")
    });
}
