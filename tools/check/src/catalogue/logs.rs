//! What a server writes on standard error.

use crate::Ability::CourseChoices;
use crate::drive::http::{get, request};
use crate::drive::{Client, Server, Session, Stderr, eventually};
use crate::{Check, Outcome, Stop, ensure, show};

pub(super) fn checks() -> Vec<Check> {
    vec![
        check!(Http, CommandLine, Starting, it_suggests_a_command_to_try)
            .cause("At the start, log a curl or nc command with the real port."),
        check!(Http, CommandLine, clients_cannot_flood_the_log)
            .cause("Each connection or each error is logged at the default level."),
        check!(Http, CommandLine, Starting, rust_log_off_says_nothing)
            .cause("Something is printed directly, and not through the logger."),
        check!(Http, CommandLine, Starting, rust_log_debug_names_each_peer)
            .cause("At debug, the log should follow each connection's life."),
        check!(Http, CommandLine, Starting, rust_log_trace_says_more_than_debug)
            .cause("At trace, the log should show the mechanism: waits, hand-offs, yields."),
        check!(Http, CommandLine, Starting, lines_are_written_whole)
            .cause("A line takes several writes, so threads interleave. Format it first."),
        check!(Http, Limits, Starting, a_client_cannot_forge_a_line)
            .with_site()
            .cause("Text from a request is logged without being escaped."),
        check!(Http, CommandLine, Starting, a_closed_log_does_not_end_the_server)
            .cause("A failed write to standard error panics (eprintln! does) or raises SIGPIPE."),
        check!(Http, CommandLine, Starting, an_unread_log_does_not_hold_up_the_server)
            .needs(CourseChoices)
            .cause("A write to a full pipe blocks. Poll first, and count what has to be dropped."),
    ]
}

fn it_suggests_a_command_to_try(session: &Session) -> Outcome {
    [("http", "curl "), ("lines", "nc "), ("echo", "nc ")].into_iter().try_for_each(
        |(service, tool)| {
            let server = session.launch()?.flag("--service", service).start()?;
            let port = server.address.port().to_string();
            let suggests =
                |log: &str| log.lines().any(|line| line.contains(tool) && line.contains(&port));
            let found = server.process.stderr.wait_for(session.patience(), suggests);
            ensure(found, format!("a line with {tool}and port {port}"), "there is none")
        },
    )
}

fn clients_cannot_flood_the_log(server: &Server) -> Outcome {
    for _ in 0..50 {
        server.served_client()?.reset();
        server.ask("not http\r\n\r\n")?.reply()?;
    }
    server.note("50 clients reset, and 50 sent a bad request");
    let lines = server.stop()?.lines().count();
    ensure(lines < 40, "a few lines at most", format!("it wrote {lines}"))
}

/// All that is logged at `level` about one client, and that client's address.
fn log_of_one_client(session: &Session, level: &'static str) -> Outcome<(String, String)> {
    let server = session.launch()?.log_level(level).start()?;
    let mut client = server.served_client()?;
    let peer = client.socket().local_addr()?.to_string();
    client.send(get("/sleep?ms=1"))?;
    client.half_close();
    client.read_until_closed()?;
    Ok((server.stop()?, peer))
}

fn rust_log_off_says_nothing(session: &Session) -> Outcome {
    let (log, _) = log_of_one_client(session, "off")?;
    ensure(log.is_empty(), "nothing on standard error", show(log.as_bytes()))
}

fn rust_log_debug_names_each_peer(session: &Session) -> Outcome {
    let (log, peer) = log_of_one_client(session, "debug")?;
    ensure(log.contains(&peer), format!("a line that names {peer}"), "there is none")
}

fn rust_log_trace_says_more_than_debug(session: &Session) -> Outcome {
    let lines = |level| log_of_one_client(session, level).map(|(log, _)| log.lines().count());
    let (debug, trace) = (lines("debug")?, lines("trace")?);
    ensure(trace > debug, format!("more than debug's {debug} lines"), format!("it wrote {trace}"))
}

fn lines_are_written_whole(session: &Session) -> Outcome {
    let server = session.launch()?.log_level("trace").stderr(Stderr::WriteByWrite).start()?;
    server.served_crowd(8)?.into_iter().for_each(Client::reset);
    server.stop()?;
    match server.process.stderr.torn_line() {
        Some(piece) => {
            Err(Stop::failed("each write to end a line", format!("it wrote {}", show(&piece))))
        }
        None => Ok(()),
    }
}

fn a_client_cannot_forge_a_line(session: &Session) -> Outcome {
    let server = session.launch()?.log_level("trace").start()?;
    let requests = [
        get("/%0aFORGED%0dFORGED%1b[FORGED"),
        get("/sleep?ms=%0aFORGED"),
        get("/\x1b[FORGED"),
        request("GET", "/", "User-Agent: x\rFORGED\r\n"),
        "x\nFORGED\n\n".to_owned(),
    ];
    requests.iter().try_for_each(|request| server.ask(request)?.reply().map(drop))?;
    let log = server.stop()?;
    ["\nFORGED", "\rFORGED", "\x1b[FORGED"].into_iter().try_for_each(|forgery| {
        let happened = format!("the log contains {}", show(forgery.as_bytes()));
        ensure(!log.contains(forgery), "a client's control characters to be escaped", happened)
    })
}

fn a_closed_log_does_not_end_the_server(session: &Session) -> Outcome {
    let server = session.launch()?.log_level("debug").stderr(Stderr::Broken).start()?;
    server.note("standard error is a pipe whose reader has gone");
    (0..3).try_for_each(|_| server.expect_service())
}

fn an_unread_log_does_not_hold_up_the_server(session: &Session) -> Outcome {
    let server = session.launch()?.log_level("trace").start()?;
    server.note("stopped reading standard error, while 600 clients came and went");
    let serve_many = || (0..600).try_for_each(|_| server.served_client().map(Client::reset));
    let lines_before = server.process.stderr.lines();
    server.process.stderr.while_unread(serve_many)?;
    let drained = || Ok(server.process.stderr.lines() > lines_before + 400);
    eventually(session.patience(), drained)?;
    let says_so = server.stop()?.contains("messages dropped: ");
    ensure(says_so, "a count of the messages that were dropped", "there is none")
}
