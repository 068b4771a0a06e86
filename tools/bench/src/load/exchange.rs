//! A request, and the reply that it must get.

use std::sync::Arc;

/// The body of `/plaintext`.
pub const PLAINTEXT: &[u8] = b"Hello, World!";

/// Small requests are laid end to end up to this size, so that a batch takes one write.
const BATCH_BYTES: usize = 64 * 1024;

/// A request, and the reply that it must get.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// Whole rounds of the requests. A round is usually one request.
    requests: Arc<[u8]>,
    round_length: usize,
    pub(super) request_length: usize,
    pub(super) expected: Expected,
}

#[derive(Clone, Debug)]
pub(super) enum Expected {
    Bytes(Arc<[u8]>),
    /// Status 200 with this body, or with any body.
    Http(Option<Arc<[u8]>>),
}

impl Exchange {
    /// A `GET` that must be answered with 200, and with `body` if that is known.
    pub fn get(path: &str, body: Option<&[u8]>) -> Self {
        Self::http(path, "", body)
    }

    /// Like [`get`](Self::get), asking the server to close afterwards.
    pub fn get_and_close(path: &str, body: Option<&[u8]>) -> Self {
        Self::http(path, "Connection: close\r\n", body)
    }

    /// A `GET` of each of these paths in turn. They must have one length, and one body.
    pub(crate) fn get_each(paths: impl Iterator<Item = String>, body: &[u8]) -> Self {
        let requests = Vec::from_iter(paths.map(|path| request(&path, "")));
        Self::taking_turns(&requests, Expected::Http(Some(body.into())))
    }

    /// Bytes that must come back as they are.
    pub fn echo(length: usize) -> Self {
        let bytes = pattern(length);
        Self::new(&bytes, Expected::Bytes(bytes.as_slice().into()))
    }

    /// A line for the `lines` service.
    pub fn line(text: &str) -> Self {
        let reply = format!("Echo: {text}\n");
        Self::new(format!("{text}\n").as_bytes(), Expected::Bytes(reply.as_bytes().into()))
    }

    fn http(path: &str, headers: &str, body: Option<&[u8]>) -> Self {
        Self::new(&request(path, headers), Expected::Http(body.map(Arc::from)))
    }

    /// Requests of one length, which are sent in turn, and all get the same reply.
    pub(super) fn in_turn(requests: &[Vec<u8>], reply: &[u8]) -> Self {
        Self::taking_turns(requests, Expected::Bytes(reply.into()))
    }

    fn taking_turns(requests: &[Vec<u8>], expected: Expected) -> Self {
        let (round, request_length) = (requests.concat(), requests[0].len());
        assert!(requests.iter().all(|request| request.len() == request_length));
        Self { request_length, ..Self::new(&round, expected) }
    }

    fn new(round: &[u8], expected: Expected) -> Self {
        let requests = round.repeat(BATCH_BYTES.div_ceil(round.len())).into();
        Self { requests, round_length: round.len(), request_length: round.len(), expected }
    }

    /// What to write next, for a client that began at request `first`, and has sent so many bytes.
    pub(super) fn next_bytes(&self, first: usize, sent: usize, unsent: usize) -> &[u8] {
        let rest = &self.requests[(first * self.request_length + sent) % self.round_length..];
        &rest[..unsent.min(rest.len())]
    }
}

fn request(path: &str, headers: &str) -> Vec<u8> {
    format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n").into_bytes()
}

/// Bytes that are the same on every call and have no period, so that a misplaced piece shows.
pub fn pattern(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}
