//! The checks of transactions and streams, in a file for each milestone.

mod errors;
mod queueing;
mod reading;
mod streams;
mod watching;

use five_servers_check::drive::{Client, Server, Session};
use five_servers_check::{Check, Stop, show};

use crate::{A_WHILE, Outcome};

pub(crate) fn checks() -> Vec<Check> {
    [queueing::checks(), errors::checks(), watching::checks(), streams::checks(), reading::checks()]
        .concat()
}

/// Starts the store, and connects to it.
pub fn start(session: &Session) -> Outcome<(Server<'_>, Client)> {
    let server = crate::launch(session)?.start()?;
    let client = server.connect()?;
    Ok((server, client))
}

/// Sends each command in turn, and [expects](expect) its reply.
pub fn talk(client: &mut Client, exchanges: &[(&str, &str)]) -> Outcome {
    for (place, (command, expected)) in exchanges.iter().enumerate() {
        let mut outcome = send(client, command).and_then(|()| expect(client, expected));
        if let Err(Stop::Failed(remark)) = &mut outcome {
            let so_far = exchanges[..=place].iter().map(|(command, _)| *command);
            remark.sent = Vec::from_iter(so_far).join("\n");
        }
        outcome?;
    }
    Ok(())
}

/// Sends [commands](encode) in one write.
pub fn send(client: &mut Client, commands: &str) -> Outcome {
    client.send(encode(commands))
}

/// Commands in RESP. Spaces part their words, and `|` parts them from each other.
pub fn encode(commands: &str) -> String {
    let mut bytes = String::new();
    for command in commands.split('|') {
        bytes += &format!("*{}\r\n", command.split(' ').count());
        bytes.extend(command.split(' ').map(|word| format!("${}\r\n{word}\r\n", word.len())));
    }
    bytes
}

/// Expects a reply, in the form that [`reply`] gives.
pub fn expect(client: &mut Client, expected: &str) -> Outcome {
    let got = reply(client)?;
    if got == expected {
        return Ok(());
    }
    Err(client.failure(expected, format!("received {}", show(got.as_bytes()))))
}

/// The lines of the next reply, with spaces between them. An error is cut to its first word.
pub fn reply(client: &mut Client) -> Outcome<String> {
    let (mut parts, mut unread) = (Vec::new(), 1_usize);
    while unread > 0 {
        unread -= 1;
        let line = client.line("a reply in RESP2")?;
        match line.split_at_checked(1).map(|(kind, rest)| (kind, rest.parse::<usize>())) {
            Some(("$", Ok(length))) => {
                let bytes = client.read_exactly(length)?;
                client.expect("\r\n")?;
                parts.push(format!("{line} {}", String::from_utf8_lossy(&bytes)));
            }
            Some(("*", Ok(count))) => {
                unread = unread.saturating_add(count);
                parts.push(line);
            }
            Some(("-", _)) => parts.extend(line.split(' ').next().map(str::to_owned)),
            _ => parts.push(line),
        }
    }
    Ok(parts.join(" "))
}

/// A new client, which has sent `commands` and is waiting in the first.
pub fn blocked(server: &Server, commands: &str) -> Outcome<Client> {
    let mut client = server.connect()?;
    talk(&mut client, &[("PING", "+PONG")])?;
    send(&mut client, commands)?;
    server.note(format!("another client sent {commands}"));
    server.settle()?;
    client.expect_silence(A_WHILE, "there is nothing for it")?;
    Ok(client)
}
