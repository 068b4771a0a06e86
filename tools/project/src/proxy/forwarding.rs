//! Pass a request on, and its response back.

use five_servers_check::Check;

use super::{head_for, round_trip, start};
use crate::Outcome;
use crate::drive::Session;
use crate::drive::http::{get, post, request};

pub(super) fn checks() -> Vec<Check> {
    checks! {
        the_method_and_the_target_are_passed_on:
            "The target is decoded or tidied, or only GET is known.",
        the_headers_are_passed_on:
            "Host is replaced by the back end's address, or unknown headers are dropped.",
        the_clients_address_is_added:
            "The header is replaced, or has the proxy's own address, or a port.",
        the_response_is_passed_back:
            "Headers are kept in a map, which holds one for each name.",
        a_body_keeps_its_length:
            "The bytes that came in the same read as the head are lost.",
        a_message_may_come_in_pieces:
            "One read is taken for a whole head.",
        a_malformed_request_goes_no_further:
            "Bytes are passed on before they are understood. Two servers that disagree about \
             where a request ends can be made to smuggle one.",
    }
}

fn the_method_and_the_target_are_passed_on(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    for (method, target) in [("GET", "/"), ("DELETE", "/a%20b//c?d=%2F&e"), ("OPTIONS", "/x")] {
        let mut client = server.ask(request(method, target, ""))?;
        let visit = back.expect(&format!("{method} {target}"))?;
        back.answer(visit, target)?;
        client.expect_ok(target)?;
    }
    Ok(())
}

fn the_headers_are_passed_on(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let _client = server.ask(request("GET", "/", "X-Colour: Deep Blue\r\naccept: text/*\r\n"))?;
    let visit = back.expect("GET /")?;
    visit.expect_header("Host", Some("localhost"))?;
    visit.expect_header("X-Colour", Some("Deep Blue"))?;
    visit.expect_header("Accept", Some("text/*"))
}

fn the_clients_address_is_added(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    for (sent, expected) in
        [("", "127.0.0.9"), ("x-forwarded-for: 192.0.2.1\r\n", "192.0.2.1, 127.0.0.9")]
    {
        let mut client = server.connect_from(9)?;
        client.send(request("GET", "/", sent))?;
        let visit = back.expect("GET /")?;
        visit.expect_header("X-Forwarded-For", Some(expected))?;
        back.answer(visit, "")?;
        client.expect_ok("")?;
    }
    Ok(())
}

fn the_response_is_passed_back(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let mut client = server.ask(get("/"))?;
    let mut visit = back.expect("GET /")?;
    visit.link.send("HTTP/1.1 404 Not Found\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\nContent-Length: 4\r\n\r\ngone")?;
    let reply = client.expect_status(&[404])?;
    let has = |cookie| reply.head.to_lowercase().contains(&format!("\nset-cookie: {cookie}\r"));
    if has("a=1") && has("b=2") && reply.body == b"gone" {
        return Ok(());
    }
    Err(client.wrong("Set-Cookie: a=1, Set-Cookie: b=2, and the body \"gone\"", &reply))
}

fn a_body_keeps_its_length(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    // With `Host` and the length, that is as many headers as must be taken, and nearly as many bytes.
    let padding = String::from_iter((0..22).map(|n| format!("X-{n}: {}\r\n", "a".repeat(300))));
    let head = request("POST", "/echo", &format!("{padding}content-LENGTH: 10\r\n"));
    let mut client = server.ask(head + "one\r\n\r\ntwo")?;
    let mut visit = back.expect("POST /echo")?;
    visit.expect_header("Content-Length", Some("10"))?;
    visit.link.expect("one\r\n\r\ntwo")?;
    back.answer(visit, "three")?;
    let reply = client.expect_ok("three")?;
    client.expect_header(&reply, "Content-Length", "5")
}

fn a_message_may_come_in_pieces(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let mut client = server.connect()?;
    client.send_bytewise(post("question"))?;
    let mut visit = back.expect("POST /echo")?;
    visit.link.expect("question")?;
    visit.link.send_bytewise(head_for(6) + "answer")?;
    client.expect_ok("answer").map(drop)
}

fn a_malformed_request_goes_no_further(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    let both = "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n";
    for bad in [
        "what is this?\r\n\r\n".to_owned(),
        request("POST", "/", "Content-Length: five\r\n"),
        "GET / HTTP/1.1\r\n\r\n".to_owned(),
        request("POST", "/", "Content-Length: +1\r\n") + "a",
        request("POST", "/", "Content-Length: 1\r\nContent-Length: 2\r\n") + "ab",
        request("POST", "/", both) + "0\r\n\r\n",
    ] {
        let mut client = server.ask(bad)?;
        client.expect_status(&[400])?;
        client.read_until_closed()?;
    }
    round_trip(&mut server.connect()?, &mut back).map(drop)
}
