//! Know where each message ends.

use five_servers_check::Check;

use super::{CHUNKED_HEAD, round_trip, start};
use crate::drive::Session;
use crate::drive::http::{get, post, post_chunked, request};
use crate::{A_WHILE, Outcome, ensure};

pub(super) fn checks() -> Vec<Check> {
    checks! {
        a_clients_connection_is_kept:
            "The connection is closed after one response.",
        pipelined_requests_are_answered_in_order:
            "What was read beyond the first request is thrown away, or is taken for its body.",
        a_response_may_be_chunked:
            "The proxy waits for the back end to close, or does not read the last CRLF.",
        a_request_may_be_chunked:
            "A request with no Content-Length is taken to have no body.",
        a_response_may_end_with_a_close:
            "A missing Content-Length is taken for zero, or the client is left waiting.",
        some_responses_have_no_body:
            "The proxy waits for a body that will never come.",
        headers_about_the_connection_stop_at_the_proxy:
            "Every header is copied.",
    }
}

fn a_clients_connection_is_kept(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let mut client = server.connect()?;
    (0..5).try_for_each(|_| round_trip(&mut client, &mut back).map(drop))
}

fn pipelined_requests_are_answered_in_order(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let mut client = server.ask(get("/first") + &post("body") + &get("/third"))?;
    for (line, body) in [("GET /first", ""), ("POST /echo", "body"), ("GET /third", "")] {
        let mut visit = back.expect(line)?;
        visit.link.expect(body)?;
        visit.link.expect_silence(A_WHILE, "the request before has had no answer")?;
        ensure(back.look()?.is_none(), "one request at a time", "the next came early")?;
        back.answer(visit, line)?;
        client.expect_ok(line)?;
    }
    Ok(())
}

fn a_response_may_be_chunked(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let mut client = server.ask(get("/"))?;
    let mut visit = back.expect("GET /")?;
    visit.link.send(format!("{CHUNKED_HEAD}5\r\n0\r\n\r\n\r\nA\r\n0123456789\r\n0\r\n\r\n"))?;
    back.keep(visit);
    client.expect_ok("0\r\n\r\n0123456789")?;
    round_trip(&mut client, &mut back).map(drop)
}

fn a_request_may_be_chunked(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let mut client = server.ask(post_chunked("3\r\none\r\nb\r\n, two, four\r\n0\r\n\r\n"))?;
    let mut visit = back.expect("POST /echo")?;
    visit.expect_body("one, two, four")?;
    back.answer(visit, "thanks")?;
    client.expect_ok("thanks")?;
    round_trip(&mut client, &mut back).map(drop)
}

fn a_response_may_end_with_a_close(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let mut client = server.ask(get("/"))?;
    let mut visit = back.expect("GET /")?;
    visit.link.send("HTTP/1.1 200 OK\r\n\r\nall that there is")?;
    visit.link.half_close();
    client.expect_ok("all that there is").map(drop)
}

fn some_responses_have_no_body(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let mut client = server.connect()?;
    for (method, status, length) in [
        ("HEAD", 200, "Content-Length: 50\r\n"),
        ("GET", 204, ""),
        ("GET", 304, "Content-Length: 50\r\n"),
    ] {
        client.send(request(method, "/", ""))?;
        let mut visit = back.expect(&format!("{method} /"))?;
        visit.link.send(format!("HTTP/1.1 {status} Fine\r\n{length}\r\n"))?;
        server.note(format!("the back end answered {method} with {status}, and no body"));
        back.keep(visit);
        let reply = client.reply_head()?;
        if reply.status != status {
            return Err(client.wrong(format!("status {status}"), &reply));
        }
    }
    round_trip(&mut client, &mut back).map(drop)
}

fn headers_about_the_connection_stop_at_the_proxy(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let mut client = server.ask(request(
        "GET",
        "/",
        "Connection: x-mine, close\r\nKeep-Alive: timeout=5\r\n",
    ))?;
    let visit = back.expect("GET /")?;
    // The proxy may send one of its own.
    if visit.header("Connection").concat().contains("x-mine") {
        visit.expect_header("Connection", None)?;
    }
    visit.expect_header("Keep-Alive", None)?;
    back.answer(visit, "goodbye")?;
    client.expect_ok("goodbye")?;
    client.expect_end()
}
