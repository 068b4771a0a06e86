//! Share the work, and reuse connections.

use std::thread;

use five_servers_check::Check;

use super::{round_trip, start};
use crate::drive::Session;
use crate::drive::http::{get, post};
use crate::{A_WHILE, Outcome, ensure};

pub(super) fn checks() -> Vec<Check> {
    checks! {
        the_back_ends_take_turns:
            "A client keeps its back end, or each client or worker has a turn of its own.",
        connections_to_a_back_end_are_reused:
            "Each request, or each client, gets a new connection.",
        a_back_end_may_ask_for_a_close:
            "The header is passed to the client, or the connection goes back in the pool.",
        an_idle_connection_that_was_closed_is_not_used:
            "A connection is taken from the pool with no look at whether it has ended.",
        requests_do_not_wait_for_each_other:
            "The proxy serves one client at a time, or holds the pool's lock while it waits.",
    }
}

fn the_back_ends_take_turns(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 3)?;
    let (mut clients, mut order) = (server.crowd(2)?, Vec::new());
    for asker in [0, 0, 0, 1, 0, 1, 1, 0, 1] {
        order.push(round_trip(&mut clients[asker], &mut back)?);
    }
    let are_turns = order.windows(3).all(|it| it[0] != it[1] && it[1] != it[2] && it[0] != it[2]);
    ensure(
        are_turns,
        "nine requests to go round three back ends",
        format!("they went to {order:?}"),
    )
}

fn connections_to_a_back_end_are_reused(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    for _ in 0..40 {
        round_trip(&mut server.connect()?, &mut back)?;
    }
    let made = back.connections();
    ensure(made <= 10, "at most 10 connections for 40 clients", format!("it made {made}"))
}

fn a_back_end_may_ask_for_a_close(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let mut client = server.ask(get("/"))?;
    let mut visit = back.expect("GET /")?;
    visit.link.send("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 4\r\n\r\nlast")?;
    let reply = client.expect_ok("last")?;
    if reply.header("Connection").is_some_and(|it| it.eq_ignore_ascii_case("close")) {
        return Err(client.wrong("no Connection: close", &reply));
    }
    server.note("the back end has answered with Connection: close, and waits for the close");
    visit.link.read_until_closed()?;
    round_trip(&mut client, &mut back).map(drop)
}

fn an_idle_connection_that_was_closed_is_not_used(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let mut client = server.connect()?;
    round_trip(&mut client, &mut back)?;
    back.close_idle();
    server.note("the back end closed its idle connection");
    thread::sleep(A_WHILE);
    server.settle()?;
    client.send(post("once"))?;
    let mut visit = back.expect("POST /echo")?;
    visit.expect_body("once")?;
    back.answer(visit, "done")?;
    client.expect_ok("done").map(drop)
}

fn requests_do_not_wait_for_each_other(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let clients = (0..90).map(|number| server.ask(get(&format!("/{number}"))));
    let mut clients = clients.collect::<Outcome<Vec<_>>>()?;
    server.note("90 clients have asked, and the back end answers none until it has heard them all");
    let visits = (0..clients.len()).map(|_| back.next_visit()).collect::<Outcome<Vec<_>>>()?;
    for visit in visits.into_iter().rev() {
        let line = visit.line.clone();
        back.answer(visit, &line)?;
    }
    for (number, client) in clients.iter_mut().enumerate() {
        client.expect_ok(format!("GET /{number} HTTP/1.1"))?;
    }
    Ok(())
}
