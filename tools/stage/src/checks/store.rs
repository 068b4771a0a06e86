//! A store that speaks Redis's protocol.

use std::thread;
use std::time::{Duration, Instant};

use five_servers_check::drive::{Client, Server, Session, eventually};
use five_servers_check::{Outcome, Stop, ensure};

use super::{launch, start};

/// The words of `command` as an array. Some replies have the same form.
fn array(command: &str) -> String {
    let words = Vec::from_iter(command.split(' ').map(|it| format!("${}\r\n{it}\r\n", it.len())));
    format!("*{}\r\n{}", words.len(), words.concat())
}

fn ask(client: &mut Client, command: &str, reply: &str) -> Outcome {
    client.send(array(command))?;
    client.expect(format!("{reply}\r\n"))
}

/// The reply to a command that gets one line.
fn line_for(client: &mut Client, command: &str) -> Outcome<String> {
    client.send(array(command))?;
    line(client)
}

fn line(client: &mut Client) -> Outcome<String> {
    let mut line = Vec::new();
    while !line.ends_with(b"\r\n") && line.len() < 1000 {
        line.extend(client.read_exactly(1)?);
    }
    Ok(String::from_utf8_lossy(&line).trim_end().to_owned())
}

fn expect_eventually(
    session: &Session,
    client: &mut Client,
    command: &str,
    reply: &str,
) -> Outcome {
    let mut last = String::new();
    let has_come = eventually(session.patience(), || {
        last = line_for(client, command)?;
        Ok(last == reply)
    })?;
    ensure(has_come, format!("{command} to reach {reply}"), format!("it gives {last}"))
}

/// A client that the server has accepted.
fn connect(server: &Server) -> Outcome<Client> {
    let mut client = server.connect()?;
    ask(&mut client, "PING", "+PONG")?;
    Ok(client)
}

/// A client that is blocked in `command`.
fn block(server: &Server, command: &str) -> Outcome<Client> {
    let mut client = server.ask(array("PING") + &array(command))?;
    client.expect("+PONG\r\n")?;
    server.settle()?;
    Ok(client)
}

pub(super) fn each_request_gets_one_reply_however_it_arrives(session: &Session) -> Outcome {
    let (server, long) = (start(session)?, "x".repeat(20_000));
    let mut client = connect(&server)?;
    client.send_bytewise(array("echo a\r\n*1"))?;
    client.expect("$5\r\na\r\n*1\r\n")?;
    client.send(array("ECHO ") + &array(&format!("ECHO {long}")) + &array("PING"))?;
    client.expect(format!("$0\r\n\r\n$20000\r\n{long}\r\n+PONG\r\n"))
}

pub(super) fn a_bad_request_gets_an_error(session: &Session) -> Outcome {
    let server = start(session)?;
    let mut client = connect(&server)?;
    let reply = line_for(&mut client, "NONSENSE")?;
    ensure(reply.starts_with("-ERR"), "a line that begins -ERR", reply)?;
    ask(&mut client, "PING", "+PONG")?;
    for malformed in ["*x\r\n", "*1\r\n:4\r\nPING\r\n", "*1\r\n$1000000000\r\n"] {
        let mut client = server.ask(malformed)?;
        client.expect("-ERR")?;
        client.read_until_closed()?;
    }
    Ok(())
}

pub(super) fn what_one_client_sets_another_gets(session: &Session) -> Outcome {
    let server = start(session)?;
    let (mut one, mut other) = (connect(&server)?, connect(&server)?);
    ask(&mut one, "GET a", "$-1")?;
    ask(&mut one, "SET a 41", "+OK")?;
    ask(&mut other, "INCR a", ":42")?;
    ask(&mut one, "GET a", "$2\r\n42")?;
    ask(&mut one, "INCR b", ":1")?;
    ask(&mut other, "DBSIZE", ":2")?;
    ask(&mut other, "DEL a", ":1")?;
    ask(&mut other, "DEL a", ":0")?;
    ask(&mut one, "SET b 9223372036854775807", "+OK")?;
    one.send(array("INCR b"))?;
    one.expect("-ERR")
}

pub(super) fn a_key_lasts_as_long_as_it_is_told_to(session: &Session) -> Outcome {
    let server = start(session)?;
    let mut client = connect(&server)?;
    let commands = ["SET a 1 PX 300", "INCR a", "SET b 1 PX 300", "SET b 2", "SET c 3 PX 900000"];
    client.send(commands.map(array).concat())?;
    client.expect("+OK\r\n:2\r\n+OK\r\n+OK\r\n+OK\r\n")?;
    thread::sleep(Duration::from_millis(400));
    ask(&mut client, "GET a", "$-1")?;
    ask(&mut client, "GET b", "$1\r\n2")?;
    ask(&mut client, "GET c", "$1\r\n3")
}

pub(super) fn keys_that_nobody_asks_for_expire_too(session: &Session) -> Outcome {
    let server = start(session)?;
    let mut client = connect(&server)?;
    ask(&mut client, "SET lasting x PX 900000", "+OK")?;
    client.send(String::from_iter((0..1000).map(|key| array(&format!("SET {key} x PX 200")))))?;
    client.expect("+OK\r\n".repeat(1000))?;
    expect_eventually(session, &mut client, "DBSIZE", ":1")?;
    server.expect_no_cpu_use()
}

pub(super) fn waiters_are_served_in_order(session: &Session) -> Outcome {
    let server = start(session)?;
    let mut pusher = connect(&server)?;
    ask(&mut pusher, "RPUSH jobs ready", ":1")?;
    server.ask(array("BLPOP jobs 0"))?.expect(array("jobs ready"))?;
    let (mut first, mut second) =
        (block(&server, "BLPOP jobs 0")?, block(&server, "BLPOP jobs 0")?);
    server.expect_no_cpu_use()?;
    ask(&mut pusher, "RPUSH jobs a", ":1")?;
    first.expect(array("jobs a"))?;
    ask(&mut pusher, "RPUSH jobs b", ":1")?;
    second.expect(array("jobs b"))
}

pub(super) fn a_waiter_that_times_out_takes_nothing(session: &Session) -> Outcome {
    let server = start(session)?;
    let (mut client, start) = (connect(&server)?, Instant::now());
    ask(&mut client, "BLPOP jobs 0.2", "*-1")?;
    let waited = start.elapsed();
    ensure(waited.as_millis() >= 199, "a wait of 0.2 seconds", format!("it took {waited:?}"))?;
    ask(&mut client, "RPUSH jobs a", ":1")?;
    ask(&mut client, "LLEN jobs", ":1")
}

pub(super) fn a_waiter_that_has_left_takes_nothing(session: &Session) -> Outcome {
    let server = start(session)?;
    let mut pusher = connect(&server)?;
    drop(block(&server, "BLPOP jobs 0")?);
    let mut leaver = block(&server, "BLPOP jobs 0")?;
    let mut stayer = block(&server, "BLPOP jobs 0")?;
    server.note("of three waiters, one left before a push, and one just after it was sent");
    server.while_stopped(|| pusher.send(array("RPUSH jobs a")).map(|()| leaver.half_close()))?;
    stayer.expect(array("jobs a"))
}

fn subscribe(server: &Server) -> Outcome<Client> {
    let mut client = server.connect()?;
    ask(&mut client, "SUBSCRIBE news", "*3\r\n$9\r\nsubscribe\r\n$4\r\nnews\r\n:1")?;
    Ok(client)
}

pub(super) fn subscribers_hear_until_they_leave(session: &Session) -> Outcome {
    let server = start(session)?;
    let (mut publisher, mut subscribers) =
        (connect(&server)?, [subscribe(&server)?, subscribe(&server)?]);
    ask(&mut publisher, "PUBLISH other x", ":0")?;
    for text in ["first", "second"] {
        ask(&mut publisher, &format!("PUBLISH news {text}"), ":2")?;
        for subscriber in &mut subscribers {
            subscriber.expect(array(&format!("message news {text}")))?;
        }
    }
    server.expect_no_cpu_use()?;
    drop(subscribers);
    expect_eventually(session, &mut publisher, "PUBLISH news x", ":0")
}

pub(super) fn a_subscriber_that_falls_behind_is_closed(session: &Session) -> Outcome {
    let server = start(session)?;
    let (mut publisher, mut deaf) = (connect(&server)?, subscribe(&server)?);
    let command = format!("PUBLISH news {}", "x".repeat(60_000));
    server.note("a subscriber reads nothing, while 48 MB are published");
    for _ in 0..800 {
        line_for(&mut publisher, &command)?;
    }
    deaf.read_until_closed().map(drop)
}

pub(super) fn every_worker_has_the_same_keys(session: &Session) -> Outcome {
    let server = launch(session, 2)?.start()?;
    let mut clients = [connect(&server)?, connect(&server)?];
    ask(&mut clients[0], "SET n 0", "+OK")?;
    ask(&mut clients[1], "GET n", "$1\r\n0")?;
    for client in &mut clients {
        client.send(array("INCR n").repeat(2000))?;
    }
    for client in &mut clients {
        (0..2000).try_for_each(|_| line(client).map(drop))?;
    }
    ask(&mut clients[0], "GET n", "$4\r\n4000")
}

/// The two keys may share a shard by chance, so it tries a few.
pub(super) fn a_busy_key_does_not_hold_up_the_others(session: &Session) -> Outcome {
    let server = launch(session, 2)?.start()?;
    let (mut holder, mut other) = (connect(&server)?, connect(&server)?);
    for attempt in 0..5 {
        holder.send(array("HOLD busy"))?;
        thread::sleep(Duration::from_millis(100));
        ask(&mut other, &format!("GET {attempt}"), "$-1")?;
        let is_still_held = !holder.hears_within(Duration::from_millis(300))?;
        holder.expect("+OK\r\n")?;
        if is_still_held {
            return Ok(());
        }
    }
    Err(Stop::failed("another key to be read during a HOLD", "five in a row waited for it"))
}
