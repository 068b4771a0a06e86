//! Connections that wait for more than their own client.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use five_servers_check::drive::{Client, KIB, MIB, Server, Session, eventually};
use five_servers_check::{Outcome, Stop, ensure};
use nix::sys::socket::{Backlog, listen};

use super::{bare, launch, start};

pub(super) fn what_one_client_says_reaches_the_others(session: &Session) -> Outcome {
    let server = launch(session, 2)?.start()?;
    let mut clients = server.served_crowd(3)?;
    for speaker in 0..3 {
        clients[speaker].send(format!("say I am {speaker}\n"))?;
        for listener in (0..3).filter(|&it| it != speaker) {
            clients[listener].expect(format!("I am {speaker}\n"))?;
        }
    }
    clients[2].ping()?;
    server.expect_no_cpu_use()
}

pub(super) fn news_neither_ends_a_sleep_nor_is_lost_in_one(session: &Session) -> Outcome {
    let server = start(session)?;
    let mut speaker = server.served_client()?;
    let mut sleeper = server.ask("ping\nsleep 1000\nafter\n")?;
    sleeper.expect("Echo: ping\n")?;
    speaker.send("say news\n")?;
    expect_news_and_replies(&mut sleeper)
}

/// Where the news goes among the replies is up to the server.
fn expect_news_and_replies(sleeper: &mut Client) -> Outcome {
    let heard = sleeper.read_exactly("slept\nEcho: after\nnews\n".len())?;
    let heard = String::from_utf8_lossy(&heard);
    let expected = "\"slept\", then \"Echo: after\", and \"news\" at some point";
    ensure(
        heard.replacen("news\n", "", 1) == "slept\nEcho: after\n",
        expected,
        format!("{heard:?}"),
    )
}

/// A crowd keeps the loop busy after the speaker's turn, so that the wake-up and the request are both
/// there when it next looks.
pub(super) fn news_that_comes_with_a_request_does_not_end_its_sleep(session: &Session) -> Outcome {
    let server = start(session)?;
    let (mut speaker, mut sleeper) = (server.served_client()?, server.served_client()?);
    let mut crowd = server.served_crowd(50)?;
    server.while_stopped(|| {
        speaker.send("say news\nping\n")?;
        crowd.iter_mut().try_for_each(|client| client.send("\n".repeat(4000)))
    })?;
    speaker.expect("Echo: ping\n")?;
    sleeper.send("sleep 300\nafter\n")?;
    expect_news_and_replies(&mut sleeper)
}

pub(super) fn a_client_that_falls_behind_is_closed(session: &Session) -> Outcome {
    let server = start(session)?;
    let mut speaker = server.served_client()?;
    let (mut listener, mut deaf) = (server.served_client()?, server.served_client()?);
    let (before, line) = (server.usage()?, "x".repeat(99) + "\n");
    let (speech, heard) = (format!("say {line}").repeat(1000), line.repeat(1000));
    server.note("one client reads nothing, while another says 16 MB to a third");
    for _ in 0..160 {
        speaker.send(&speech)?;
        listener.expect(&heard)?;
    }
    server.expect_memory_within(before, 8)?;
    deaf.read_until_closed().map(drop)
}

pub(super) fn it_counts_and_then_answers_the_next_line(session: &Session) -> Outcome {
    let numbers = String::from_iter((1..=12_345).map(|number| format!("{number}\n")));
    let server = start(session)?;
    server.ask("count 0\ncount 12345\nnext\n")?.expect(numbers + "Echo: next\n")?;
    server.ask("count 1\n".repeat(1000))?.expect("1\n".repeat(1000))
}

pub(super) fn a_long_reply_is_made_only_as_fast_as_it_is_read(session: &Session) -> Outcome {
    let server = start(session)?;
    server.expect_service()?;
    let (before, mut client) = (server.usage()?, server.ask("count 4000000\n")?);
    client.expect("1\n2\n3\n")?;
    server.note("the client has read three lines of four million, and stopped");
    server.settle()?;
    server.expect_memory_within(before, 8)?;
    server.expect_no_cpu_use()?;
    client.half_close();
    let stalls = "After a piece, wait for room. The producer may be asleep, and will wake nobody.";
    let rest = client.read_until_closed().map_err(|stop| stop.because(stalls))?;
    ensure(rest.ends_with(b"\n4000000\n"), "the rest", format!("{} bytes came", rest.len()))?;

    let mut client = server.ask("count 4000000\n")?;
    client.expect("1\n")?;
    client.reset();
    let has_ended =
        eventually(session.patience(), || Ok(server.usage()?.threads <= before.threads))?;
    ensure(has_ended, "the producer to end when its client has gone", "its thread is still there")
}

/// The relay, and the listener that it relays to.
fn start_relay(session: &Session) -> Outcome<(Server<'_>, TcpListener)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    listener.set_nonblocking(true)?;
    let target = listener.local_addr()?.to_string();
    Ok((bare(session)?.argument("127.0.0.1:0").argument(target).start()?, listener))
}

fn accept(session: &Session, listener: &TcpListener) -> Outcome<TcpStream> {
    let mut far = None;
    eventually(session.patience(), || {
        far = listener.accept().ok();
        Ok(far.is_some())
    })?;
    let (far, _) = far.ok_or_else(|| Stop::failed("the relay to connect", "it did not"))?;
    far.set_read_timeout(Some(session.patience()))?;
    Ok(far)
}

pub(super) fn the_relay_passes_on_bytes_and_half_closes(session: &Session) -> Outcome {
    let (relay, listener) = start_relay(session)?;
    let mut near = relay.ask("question")?;
    near.half_close();
    let (mut far, mut heard) = (accept(session, &listener)?, String::new());
    let ending = far.read_to_string(&mut heard);
    let happened = format!("it got {heard:?}, and then {ending:?}");
    ensure(
        heard == "question" && ending.is_ok(),
        "the server to get it, and end of file",
        happened,
    )?;
    relay.expect_no_cpu_use()?;
    far.write_all(b"answer")?;
    drop(far);
    near.expect("answer")?;
    near.expect_end()
}

pub(super) fn the_relay_holds_back_a_client_whose_server_has_stalled(session: &Session) -> Outcome {
    let (relay, listener) = start_relay(session)?;
    let (before, mut near) = (relay.usage()?, relay.connect()?);
    let far = accept(session, &listener)?;
    far.shutdown(Shutdown::Write)?;
    let sent = near.send_until_blocked(&relay, &[0; KIB])?;
    near.half_close();
    relay.expect_memory_within(before, 4)?;
    relay.expect_no_cpu_use()?;
    let arrived = io::copy(&mut far.take(512 * MIB as u64), &mut io::sink()).unwrap_or(0);
    ensure(arrived == sent as u64, format!("all {sent} bytes to arrive"), format!("{arrived} did"))
}

pub(super) fn a_connect_that_hangs_holds_up_nobody(session: &Session) -> Outcome {
    let (relay, listener) = start_relay(session)?;
    let (mut near, mut far) = (relay.connect()?, accept(session, &listener)?);
    // Once a listen queue is full, the kernel ignores newcomers.
    listen(&listener, Backlog::new(0).map_err(io::Error::from)?).map_err(io::Error::from)?;
    let _queued = TcpStream::connect(listener.local_addr()?)?;
    let _unlucky = relay.connect()?;
    relay.note("the server behind it stopped answering, and another client came");
    relay.settle()?;
    far.write_all(b"still here")?;
    near.expect("still here")
}

pub(super) fn the_relay_closes_a_client_whose_server_refuses(session: &Session) -> Outcome {
    let (relay, listener) = start_relay(session)?;
    // A connection that stays open keeps anyone else from being given the port.
    let _first = (relay.connect()?, accept(session, &listener)?);
    drop(listener);
    (0..2).try_for_each(|_| relay.connect()?.read_until_closed().map(drop))
}
