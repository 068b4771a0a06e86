//! The checks of the cache, in a file for each milestone.

mod conditions;
mod counters;
mod expiry;
mod limits;
mod storage;
mod stream;

use five_servers_check::drive::{Client, Server, Session};
use five_servers_check::{Check, Stop, show};

use crate::Outcome;

pub(crate) fn checks() -> Vec<Check> {
    [
        storage::checks(),
        stream::checks(),
        conditions::checks(),
        counters::checks(),
        expiry::checks(),
        limits::checks(),
    ]
    .concat()
}

/// The limit that the cache is started with, in MiB.
pub const MEMORY: usize = 16;

/// Starts the cache, and connects to it.
pub fn start(session: &Session) -> Outcome<(Server<'_>, Client)> {
    let server = crate::launch(session)?.flag("--memory", MEMORY.to_string()).start()?;
    let client = server.connect()?;
    Ok((server, client))
}

/// Sends lines, and expects these in reply. In both, `|` parts one line from the next.
pub fn ask(client: &mut Client, request: &str, reply: &str) -> Outcome {
    client.send(lines(request))?;
    client.expect(lines(reply))
}

/// Sends lines as [`ask`] does, and expects one that begins with `word`.
pub fn expect_error(client: &mut Client, request: &str, word: &str) -> Outcome {
    client.send(lines(request))?;
    expect_beginning(client, word).map(drop)
}

/// Stores a value that never expires.
pub fn set(client: &mut Client, key: &str, value: impl AsRef<[u8]>) -> Outcome {
    client.send(setting(key, value.as_ref()))?;
    client.expect("STORED\r\n")
}

/// The value of a key, if it has one.
pub fn get(client: &mut Client, key: &str) -> Outcome<Option<Vec<u8>>> {
    const EXPECTED: &str = "END, or VALUE with the key, the flags and the length";
    client.send(lines(&format!("get {key}")))?;
    let line = client.line(EXPECTED)?;
    let length = match Vec::from_iter(line.split(' '))[..] {
        ["END"] => return Ok(None),
        ["VALUE", found, _, length] if found == key => length.parse().ok(),
        _ => None,
    };
    let value = client.read_exactly(length.ok_or_else(|| wrong(client, EXPECTED, &line))?)?;
    client.expect("\r\nEND\r\n")?;
    Ok(Some(value))
}

/// The version of the key `k`, which must have this value.
fn version(client: &mut Client, value: &str) -> Outcome<u64> {
    client.send("gets k\r\n")?;
    let word = expect_beginning(client, &format!("VALUE k 0 {} ", value.len()))?;
    client.expect(format!("{value}\r\nEND\r\n"))?;
    word.parse().map_err(|_| client.failure("a number for the version", format!("{word:?}")))
}

fn setting(key: &str, value: &[u8]) -> Vec<u8> {
    [format!("set {key} 0 0 {}\r\n", value.len()).as_bytes(), value, b"\r\n"].concat()
}

/// Expects the reply to a `get` of a value with no flags.
fn expect_value(client: &mut Client, key: &str, value: &[u8]) -> Outcome {
    client.expect(
        [format!("VALUE {key} 0 {}\r\n", value.len()).as_bytes(), value, b"\r\nEND\r\n"].concat(),
    )
}

/// Returns the rest of the line.
fn expect_beginning(client: &mut Client, beginning: &str) -> Outcome<String> {
    let expected = format!("a line that begins with {beginning:?}");
    let line = client.line(&expected)?;
    Ok(line.strip_prefix(beginning).ok_or_else(|| wrong(client, &expected, &line))?.to_owned())
}

fn wrong(client: &Client, expected: &str, line: &str) -> Stop {
    client.failure(expected, format!("received {}", show(line.as_bytes())))
}

fn lines(text: &str) -> String {
    text.replace('|', "\r\n") + "\r\n"
}
