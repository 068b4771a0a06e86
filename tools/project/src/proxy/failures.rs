//! Outlive the back ends.

use std::time::Instant;

use five_servers_check::{Check, show};

use super::{BackEnds, CHUNKED_HEAD, head_for, round_trip, start, start_before};
use crate::drive::http::{get, post};
use crate::drive::{Pace, Session};
use crate::{A_WHILE, Outcome, ensure};

pub(super) fn checks() -> Vec<Check> {
    checks! {
        a_back_end_that_refuses_is_passed_over:
            "The first failure to connect is reported to the client.",
        with_no_back_end_the_answer_is_502:
            "The proxy tries for ever, or gives a back end up for good.",
        a_post_is_never_sent_twice:
            "Every failure is tried again on another back end.",
        a_broken_response_does_not_look_whole:
            "End of file is taken for the end of the body, and a last chunk is sent.",
        a_silent_back_end_gets_a_504:
            "The timeout is not that of the flag, or the connection is kept, and its late response \
             goes to someone else.",
        a_slow_response_is_not_cut_off:
            "One deadline covers the whole exchange, or there is none once the head has come.",
        a_silent_client_is_closed:
            "Only the back ends have a timeout.",
    }
}

fn a_back_end_that_refuses_is_passed_over(session: &Session) -> Outcome {
    let mut back = BackEnds::refusing(session, 3)?;
    back.listen(1)?;
    let server = start_before(session, &back, 120)?;
    server.note("of three back ends, only the second is listening");
    (0..6).try_for_each(|_| round_trip(&mut server.connect()?, &mut back).map(drop))
}

fn with_no_back_end_the_answer_is_502(session: &Session) -> Outcome {
    let mut back = BackEnds::refusing(session, 2)?;
    let server = start_before(session, &back, 120)?;
    for _ in 0..3 {
        server.ask(get("/"))?.expect_status(&[502])?;
    }
    back.listen(0)?;
    server.note("no back end was listening, and now the first is");
    round_trip(&mut server.connect()?, &mut back)?;
    back.listen(1)?;
    server.note("now the second is too");
    let went = (0..6).map(|_| round_trip(&mut server.connect()?, &mut back));
    let went = went.collect::<Outcome<Vec<_>>>()?;
    ensure(went.contains(&1), "the second to be used again", "six requests all went to the first")
}

fn a_post_is_never_sent_twice(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 2)?;
    // If the proxy keeps its connections, the POST goes on one that it has used before.
    (0..2).try_for_each(|_| round_trip(&mut server.connect()?, &mut back).map(drop))?;
    let mut client = server.ask(post("pay"))?;
    let mut visit = back.expect("POST /echo")?;
    visit.expect_body("pay")?;
    visit.link.half_close();
    server.note("a back end read the request, and closed; the other will not answer it");
    client.expect_status(&[502])?;
    round_trip(&mut server.connect()?, &mut back).map(drop)
}

fn a_broken_response_does_not_look_whole(session: &Session) -> Outcome {
    let (server, mut back) = start(session, 1)?;
    for beginning in [head_for(100) + "part", format!("{CHUNKED_HEAD}4\r\npart\r\n")] {
        let mut client = server.ask(get("/"))?;
        let mut visit = back.expect("GET /")?;
        visit.link.send(&beginning)?;
        let reply = client.reply_head()?;
        visit.link.half_close();
        server.note(format!("the back end sent {beginning:?}, and closed"));
        let rest = client.read_until_closed()?;
        let is_cut = match reply.header("Content-Length") {
            Some(length) => length == "100" && rest.len() < 100,
            None => reply.header("Transfer-Encoding").is_some() && !rest.ends_with(b"0\r\n\r\n"),
        };
        let happened = format!("{}\nand then {}", reply.shown(), show(&rest));
        ensure(is_cut, "a response that is plainly unfinished", happened)?;
    }
    Ok(())
}

fn a_silent_back_end_gets_a_504(session: &Session) -> Outcome {
    let (patient, mut other_back) = start(session, 1)?;
    let (mut waiting, _unanswered) = (patient.ask(get("/"))?, other_back.expect("GET /")?);
    let mut back = BackEnds::listening(session, 2)?;
    let server = start_before(session, &back, 1)?;
    let began = Instant::now();
    let mut client = server.ask(get("/"))?;
    let mut visit = back.expect("GET /")?;
    client.expect_status(&[504])?;
    let waited = began.elapsed();
    ensure(waited.as_millis() >= 900, "a wait of 1 s", format!("the 504 came after {waited:?}"))?;
    visit.link.read_until_closed()?;
    waiting.expect_silence(A_WHILE, "this one is a client of a proxy with --timeout 120")?;
    ensure(back.look()?.is_none(), "no second attempt", "another back end got the request")
}

fn a_slow_response_is_not_cut_off(session: &Session) -> Outcome {
    let mut back = BackEnds::listening(session, 1)?;
    let server = start_before(session, &back, 1)?;
    Pace::keep(|pace| {
        let mut client = server.ask(get("/"))?;
        let mut visit = back.expect("GET /")?;
        visit.link.send(head_for(50))?;
        server.note("the timeout is 1 s, and the back end sends a byte every 50 ms");
        for _ in 0..50 {
            pace.beat();
            visit.link.send("!")?;
        }
        back.keep(visit);
        client.expect_ok("!".repeat(50)).map(drop)
    })?;
    let mut client = server.ask(get("/"))?;
    let mut visit = back.expect("GET /")?;
    visit.link.send(head_for(50) + "part")?;
    server.note("then a back end sent 4 bytes of 50, and no more");
    client.read_until_closed().map(drop)
}

fn a_silent_client_is_closed(session: &Session) -> Outcome {
    let mut back = BackEnds::listening(session, 1)?;
    let server = start_before(session, &back, 1)?;
    let mut served = server.connect()?;
    round_trip(&mut served, &mut back)?;
    let mut clients = [served, server.connect()?, server.ask("GET / HTTP/1.1\r\nHo")?];
    clients.iter_mut().try_for_each(|client| client.expect_close_or_status(408))
}
