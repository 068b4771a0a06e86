//! Writes HTTP requests and reads the replies strictly.

use std::fmt::Display;

use super::{Client, KIB, MIB, Server};
use crate::{Outcome, Stop, show};

/// The body of `/plaintext`.
pub const HELLO: &str = "Hello, World!";

/// A server that sends more than these is babbling.
const LONGEST_HEAD: usize = 128 * KIB;
const LONGEST_BODY: usize = 64 * MIB;

/// An HTTP/1.1 request head. Each of `headers` ends with CRLF.
pub fn request(method: &str, target: &str, headers: &str) -> String {
    format!("{method} {target} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n")
}

/// A plain `GET`.
pub fn get(target: &str) -> String {
    request("GET", target, "")
}

/// The head of a `POST /echo` with a body of `length` bytes.
pub fn post_head(length: impl Display) -> String {
    request("POST", "/echo", &format!("Content-Length: {length}\r\n"))
}

/// A whole `POST /echo`.
pub fn post(body: &str) -> String {
    post_head(body.len()) + body
}

/// A `POST /echo` with `chunks`, already framed, as its body.
pub fn post_chunked(chunks: &str) -> String {
    request("POST", "/echo", "Transfer-Encoding: chunked\r\n") + chunks
}

/// A response.
#[derive(Debug)]
pub struct Reply {
    /// The status code.
    pub status: u16,
    /// The status line and the headers, as they came.
    pub head: String,
    /// The body, without its framing.
    pub body: Vec<u8>,
}

impl Reply {
    /// The value of the first header with this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.split_terminator('\n').find_map(|line| {
            let (found, value) = line.split_at_checked(name.len())?;
            let value = value.strip_prefix(':')?;
            found.eq_ignore_ascii_case(name).then(|| value.trim())
        })
    }

    /// The head and the start of the body, escaped.
    pub fn shown(&self) -> String {
        let head = show(self.head.as_bytes());
        if self.body.is_empty() {
            format!("received {head}")
        } else {
            format!("received {head}\nwith the body {}", show(&self.body))
        }
    }
}

impl Client {
    /// Reads a status line and headers, and leaves the body unread.
    pub fn reply_head(&mut self) -> Outcome<Reply> {
        const EXPECTED: &str = "an HTTP response";
        loop {
            let mut headers = [httparse::EMPTY_HEADER; 32];
            let mut response = httparse::Response::new(&mut headers);
            // httparse forgives blank lines here, which would hide a body that is too long.
            let begins_well = self.unread().first().is_none_or(|&byte| byte == b'H');
            match response.parse(self.unread()) {
                Ok(httparse::Status::Complete(length)) if begins_well => {
                    let status = response.code.unwrap_or_default();
                    let head = String::from_utf8_lossy(&self.unread()[..length]).into_owned();
                    self.consume(length);
                    let body = Vec::new();
                    return Ok(Reply { status, head, body });
                }
                Ok(_) if begins_well && self.unread().len() < LONGEST_HEAD => {
                    self.receive_more(|| EXPECTED.to_owned())?;
                }
                _ => {
                    return Err(self.failure(EXPECTED, format!("received {}", show(self.unread()))));
                }
            }
        }
    }

    /// Reads a whole response.
    pub fn reply(&mut self) -> Outcome<Reply> {
        let mut reply = self.reply_head()?;
        reply.body = match reply.header("content-length").map(str::parse) {
            _ if matches!(reply.status, 100..200 | 204 | 304) => Vec::new(),
            Some(Ok(length @ ..LONGEST_BODY)) => self.read_exactly(length)?,
            Some(_) => return Err(self.wrong("a sensible Content-Length", &reply)),
            None if reply.header("transfer-encoding").is_some() => self.chunked_body()?,
            None => self.read_until_closed()?,
        };
        Ok(reply)
    }

    /// Expects a response with one of these statuses.
    pub fn expect_status(&mut self, statuses: &[u16]) -> Outcome<Reply> {
        let reply = self.reply()?;
        if statuses.contains(&reply.status) {
            return Ok(reply);
        }
        let statuses: Vec<_> = statuses.iter().map(u16::to_string).collect();
        Err(self.wrong(format!("status {}", statuses.join(" or ")), &reply))
    }

    /// Expects status 200 with exactly this body.
    pub fn expect_ok(&mut self, body: impl AsRef<[u8]>) -> Outcome<Reply> {
        let reply = self.expect_status(&[200])?;
        if reply.body == body.as_ref() {
            Ok(reply)
        } else {
            Err(self.mismatch(body.as_ref(), &reply.body))
        }
    }

    /// Expects `count` such responses. One that repeats the last byte for byte is not parsed again.
    pub fn expect_ok_repeatedly(&mut self, body: &[u8], count: usize) -> Outcome {
        let mut known = Vec::new();
        for _ in 0..count {
            if !known.is_empty() && self.unread().starts_with(&known) {
                self.consume(known.len());
            } else {
                known = [self.expect_ok(body)?.head.as_bytes(), body].concat();
            }
        }
        Ok(())
    }

    /// Expects the connection to end, either with no reply or after one with `status`.
    pub fn expect_close_or_status(&mut self, status: u16) -> Outcome {
        let received = self.read_until_closed()?;
        let code = received.get("HTTP/1.1 ".len()..).unwrap_or_default();
        if received.is_empty() || code.starts_with(status.to_string().as_bytes()) {
            return Ok(());
        }
        Err(self.failure(format!("{status} or a close"), format!("received {}", show(&received))))
    }

    /// Expects a header whose value contains `part`, in any letter case.
    pub fn expect_header(&self, reply: &Reply, name: &str, part: &str) -> Outcome {
        let value = reply.header(name).unwrap_or_default();
        if value.to_ascii_lowercase().contains(part) {
            Ok(())
        } else {
            Err(self.wrong(format!("a {name} header with \"{part}\""), reply))
        }
    }

    /// Expects an error with one of these statuses, explained in plain text, then end of file.
    pub fn expect_refusal(&mut self, statuses: &[u16]) -> Outcome {
        let reply = self.expect_status(statuses)?;
        self.expect_header(&reply, "Content-Type", "text/plain")?;
        if reply.body.is_empty() {
            return Err(self.wrong("a body that names the cause", &reply));
        }
        self.expect_end()
    }

    /// Requests a file, and reads the head of a 200 with a body of `length` bytes.
    pub fn start_download(&mut self, target: &str, length: usize) -> Outcome {
        self.send(get(target))?;
        let reply = self.reply_head()?;
        if reply.status == 200 && reply.header("content-length") == Some(&length.to_string()) {
            Ok(())
        } else {
            Err(self.wrong(format!("200, with Content-Length: {length}"), &reply))
        }
    }

    /// Requests `/stats`.
    pub fn stats(&mut self) -> Outcome<Stats> {
        self.send(get("/stats"))?;
        self.expect_stats()
    }

    /// Expects the answer to `/stats` next.
    pub fn expect_stats(&mut self) -> Outcome<Stats> {
        let reply = self.expect_status(&[200])?;
        let expected = r#"JSON like {"connections":1,"accepted":1,"workers":[{"connections":1}]}"#;
        Stats::parse(&reply.body).ok_or_else(|| self.wrong(expected, &reply))
    }

    /// A failure that quotes `reply`.
    pub fn wrong(&self, expected: impl Display, reply: &Reply) -> Stop {
        self.failure(expected, reply.shown())
    }

    /// Reads a body that comes in chunks, and returns it without their framing.
    pub fn chunked_body(&mut self) -> Outcome<Vec<u8>> {
        const EXPECTED: &str = "the size of a chunk";
        let mut body = Vec::new();
        loop {
            match httparse::parse_chunk_size(self.unread()) {
                Ok(httparse::Status::Partial) => self.receive_more(|| EXPECTED.to_owned())?,
                Ok(httparse::Status::Complete((line, size)))
                    if size < (LONGEST_BODY - body.len()) as u64 =>
                {
                    self.consume(line);
                    body.extend(self.read_exactly(size as usize)?);
                    self.expect("\r\n")?;
                    if size == 0 {
                        return Ok(body);
                    }
                }
                _ => {
                    return Err(self.failure(EXPECTED, format!("received {}", show(self.unread()))));
                }
            }
        }
    }
}

impl Server<'_> {
    /// A new connection that has sent `request`.
    pub fn ask(&self, request: impl AsRef<[u8]>) -> Outcome<Client> {
        let mut client = self.connect()?;
        client.send(request)?;
        Ok(client)
    }

    /// A new connection whose `request` the server has read and begun to serve.
    pub fn occupy(&self, request: impl AsRef<[u8]>) -> Outcome<Client> {
        let mut client = self.served_client()?;
        client.send(request)?;
        self.settle()?;
        Ok(client)
    }

    /// A new connection that has sent all but the last byte of a body of `length` bytes, or as much
    /// as the server would take.
    pub fn withhold_last_byte(&self, length: usize) -> Outcome<Client> {
        let mut client = self.ask(post_head(length))?;
        // A server that has refused it may close before the rest has gone.
        let _ = client.send_pattern(0..length - 1);
        Ok(client)
    }
}

/// What `/stats` says.
#[derive(Debug, PartialEq, Eq)]
pub struct Stats {
    /// Connections open now.
    pub connections: u64,
    /// Connections accepted since the start.
    pub accepted: u64,
    /// Each worker's open connections.
    pub workers: Vec<u64>,
}

impl Stats {
    fn parse(json: &[u8]) -> Option<Self> {
        let json: serde_json::Value = serde_json::from_slice(json).ok()?;
        let workers = json["workers"].as_array()?.iter();
        let workers = workers.map(|worker| worker["connections"].as_u64());
        Some(Self {
            connections: json["connections"].as_u64()?,
            accepted: json["accepted"].as_u64()?,
            workers: workers.collect::<Option<_>>()?,
        })
    }
}
