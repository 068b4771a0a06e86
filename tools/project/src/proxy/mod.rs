//! The checks of the proxy, in a file for each milestone. They play its back ends too.

mod back_ends;
mod failures;
mod forwarding;
mod framing;
mod sharing;
mod streaming;

use five_servers_check::Check;
use five_servers_check::drive::http::get;
use five_servers_check::drive::{Client, Server, Session};

pub use self::back_ends::{BackEnds, Visit};
use crate::Outcome;

pub(crate) fn checks() -> Vec<Check> {
    [
        forwarding::checks(),
        framing::checks(),
        sharing::checks(),
        streaming::checks(),
        failures::checks(),
    ]
    .concat()
}

/// Starts the proxy in front of `count` back ends, with a timeout that no check will reach.
pub fn start(session: &Session, count: usize) -> Outcome<(Server<'_>, BackEnds)> {
    let back = BackEnds::listening(session, count)?;
    Ok((start_before(session, &back, 120)?, back))
}

/// Starts the proxy in front of these back ends, with a timeout of so many seconds.
pub fn start_before<'s>(
    session: &'s Session,
    back: &BackEnds,
    timeout: u32,
) -> Outcome<Server<'s>> {
    let mut launch = crate::launch(session)?.flag("--timeout", timeout.to_string());
    for address in back.addresses()? {
        launch = launch.argument("--backend").argument(address.to_string());
    }
    launch.start()
}

/// Sends an ordinary request through the proxy. Returns the index of the back end that it came to.
pub fn round_trip(client: &mut Client, back: &mut BackEnds) -> Outcome<usize> {
    client.send(get("/ordinary"))?;
    let visit = back.expect("GET /ordinary")?;
    let index = visit.back_end;
    back.answer(visit, "fine")?;
    client.expect_ok("fine")?;
    Ok(index)
}

/// The head of a 200 whose body has `length` bytes.
fn head_for(length: usize) -> String {
    format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n")
}

const CHUNKED_HEAD: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
