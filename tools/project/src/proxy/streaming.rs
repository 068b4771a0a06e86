//! Stream, and push back.

use five_servers_check::Check;

use super::{CHUNKED_HEAD, head_for, start};
use crate::drive::http::{get, post_head};
use crate::drive::{Client, MIB, Server, Session, eventually, pattern};
use crate::{Outcome, ensure};

pub(super) fn checks() -> Vec<Check> {
    checks! {
        a_response_is_passed_on_as_it_comes:
            "The body is gathered first, or sits in a buffer that is not flushed.",
        a_request_is_passed_on_as_it_comes:
            "The body is gathered first.",
        a_slow_client_slows_the_back_end:
            "What cannot be written yet is kept, without bound.",
        a_slow_back_end_slows_the_client:
            "What cannot be written yet is kept, without bound.",
        a_client_that_leaves_frees_its_back_end:
            "The rest of the response is read and thrown away, or the connection goes back in the \
             pool.",
    }
}

/// A length that no check will reach.
const ENDLESS: usize = 1024 * MIB;

fn expect_to_push_back(server: &Server, sender: &mut Client, receiver: &mut Client) -> Outcome {
    let (before, unit) = (server.usage()?, pattern::bytes(65_521));
    let sent = sender.send_until_blocked(server, &unit)?;
    server.expect_memory_within(before, 16)?;
    server.expect_no_cpu_use()?;
    let mut starts = (0..sent).step_by(unit.len());
    starts.try_for_each(|start| receiver.expect(&unit[..unit.len().min(sent - start)]))
}

fn a_response_is_passed_on_as_it_comes(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let mut client = server.ask(get("/"))?;
    let mut visit = back.expect("GET /")?;
    visit.link.send(head_for(11) + "first")?;
    server.note("the back end has sent 5 bytes of 11, and waits for the client to have them");
    client.reply_head()?;
    client.expect("first")?;
    visit.link.send("second")?;
    client.expect("second")?;
    back.keep(visit);
    for beginning in [format!("{CHUNKED_HEAD}1\r\n!\r\n"), "HTTP/1.1 200 OK\r\n\r\n!".to_owned()] {
        let mut client = server.ask(get("/"))?;
        let mut visit = back.expect("GET /")?;
        visit.link.send(&beginning)?;
        server.note(format!("the back end has sent {beginning:?}, and waits likewise"));
        client.reply_head()?;
        // It may be in a chunk, or not.
        while client.read_exactly(1)? != b"!" {}
    }
    Ok(())
}

fn a_request_is_passed_on_as_it_comes(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let mut client = server.ask(post_head(11) + "first")?;
    server.note("the client has sent 5 bytes of 11, and waits for the back end to have them");
    let mut visit = back.expect("POST /echo")?;
    visit.link.expect("first")?;
    client.send("second")?;
    visit.link.expect("second")
}

fn a_slow_client_slows_the_back_end(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let mut client = server.ask(get("/"))?;
    let mut visit = back.expect("GET /")?;
    visit.link.send(head_for(ENDLESS) + "!")?;
    client.reply_head()?;
    client.expect("!")?;
    server.note("the back end sends all that it can, and the client stops reading");
    expect_to_push_back(&server, &mut visit.link, &mut client)
}

fn a_slow_back_end_slows_the_client(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let mut client = server.ask(post_head(ENDLESS) + "!")?;
    let mut visit = back.expect("POST /echo")?;
    visit.link.expect("!")?;
    server.note("the client sends all that it can, and the back end stops reading");
    expect_to_push_back(&server, &mut client, &mut visit.link)
}

fn a_client_that_leaves_frees_its_back_end(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let mut client = server.ask(get("/"))?;
    let mut visit = back.expect("GET /")?;
    visit.link.send(head_for(ENDLESS) + "!")?;
    client.reply_head()?;
    client.reset();
    server.note("the client has left, and the back end goes on sending a byte at a time");
    let is_closed = eventually(session.patience(), || Ok(visit.link.send("!").is_err()))?;
    ensure(is_closed, "the proxy to close the back end's connection", "it is still open")
}
