//! The chat example, as its members meet it.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;

use five_servers_examples::{Server, exchange, expect, finish, send};

fn join(room: &Server, greeting: &str) -> TcpStream {
    let member = room.connect();
    expect(&member, greeting);
    member
}

fn resident_kib(room: &Server) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", room.pid())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmRSS:")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

#[test]
fn members_on_different_loops_hear_each_other_come_speak_and_go() {
    let room = Server::example("chat");
    let first = join(&room, "* you are connection-1, on chat-0\n");
    let second = join(&room, "* you are connection-2, on chat-1\n");
    expect(&first, "* connection-2 joined\n");

    send(&first, "hello\x1b[2J\r\n");
    expect(&second, "connection-1: hello[2J\n");
    send(&second, "bye\n/quit\nunheard\n");
    assert_eq!(finish(&second), "");
    expect(&first, "connection-2: bye\n* connection-2 left\n");
    exchange(&first, &"x".repeat(5000), "* that line is too long\n");
}

#[test]
fn a_member_who_does_not_read_costs_no_memory_and_is_told_what_was_missed() {
    const MESSAGES: usize = 12_000;
    let room = Server::example("chat");
    let deaf = join(&room, "* you are connection-1, on chat-0\n");
    let talker = join(&room, "* you are connection-2, on chat-1\n");
    // Four bytes to a character, because a debug build is slow to go through characters.
    let (before, line) = (resident_kib(&room), "🦀".repeat(1000) + "\n");
    for _ in 0..MESSAGES {
        send(&talker, &line);
    }
    finish(&talker);
    room.wait_until_asleep();
    let grown = resident_kib(&room).saturating_sub(before);
    assert!(grown < 16 * 1024, "48 MB of talk grew the server by {grown} KiB");

    // Every message is either heard or counted, as are the talker's joining and leaving.
    let (mut lines, mut accounted_for) = (BufReader::new(&deaf).lines(), 0);
    while accounted_for < MESSAGES + 2 {
        let line = lines.next().unwrap().unwrap();
        let missed =
            line.strip_prefix("* you missed ").and_then(|rest| rest.strip_suffix(" messages"));
        accounted_for += missed.map_or(1, |count| count.parse().unwrap());
    }
    assert_eq!(accounted_for, MESSAGES + 2);
}
