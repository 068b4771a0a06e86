//! What a handler answers.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use super::Request;
use crate::{Feed, FileRange, Service};

const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
/// The server writes these itself, and a second copy could change where the response ends.
const RESERVED_HEADERS: [&str; 5] =
    ["connection", "content-length", "content-type", "date", "transfer-encoding"];

/// A response, with status 200 until told otherwise.
#[must_use]
pub struct Response {
    pub(super) status: u16,
    pub(super) media_type: Cow<'static, str>,
    /// Whole lines, already checked.
    pub(super) headers: String,
    pub(super) body: Body,
    /// Whether the handler wants the connection closed afterwards.
    pub(super) closes: bool,
}

pub(super) type MakeService = Box<dyn FnOnce() -> Box<dyn Service> + Send>;

pub(super) enum Body {
    Bytes(Cow<'static, [u8]>),
    /// A small file, which other responses may be sending too.
    Shared(Arc<[u8]>),
    File(FileRange),
    Stream(Feed),
    /// There is no body. The connection passes to this service.
    Upgrade(MakeService),
    /// The real response is the job's result.
    Job(Box<dyn FnOnce() -> Response + Send>),
    /// The real response is this one, later.
    Delayed(Duration, Box<Response>),
    /// The handler made this mistake, and the real response is a 500.
    Mistake(&'static str),
}

impl Response {
    #[inline]
    fn new(media_type: Cow<'static, str>, body: Body) -> Self {
        Self { status: 200, media_type, headers: String::new(), body, closes: false }
    }

    /// Plain text.
    #[inline]
    pub fn text(text: impl Into<Cow<'static, str>>) -> Self {
        let bytes = match text.into() {
            Cow::Borrowed(text) => Cow::Borrowed(text.as_bytes()),
            Cow::Owned(text) => Cow::Owned(text.into_bytes()),
        };
        Self::new(PLAIN_TEXT.into(), Body::Bytes(bytes))
    }

    /// Bytes of the given media type.
    pub fn bytes(
        media_type: impl Into<Cow<'static, str>>,
        bytes: impl Into<Cow<'static, [u8]>>,
    ) -> Self {
        Self::typed(media_type.into(), Body::Bytes(bytes.into()))
    }

    pub(super) fn shared(media_type: Cow<'static, str>, bytes: Arc<[u8]>) -> Self {
        Self::new(media_type, Body::Shared(bytes))
    }

    /// Part of a file, of the given media type.
    pub fn file(media_type: impl Into<Cow<'static, str>>, file: FileRange) -> Self {
        Self::typed(media_type.into(), Body::File(file))
    }

    /// A body that is sent as it is made, by any thread. It ends when the feed's
    /// [`Feeder`](crate::Feeder) is dropped.
    ///
    /// HTTP/1.1 gets it in chunks. HTTP/1.0 gets the bare bytes, and then the connection closes.
    /// For `HEAD`, the feeder finds that its client has gone. The connection is not idle while it
    /// waits for the feeder, unless the client has sent end of file, and so may have gone. A server
    /// that is stopping gives it the grace period, and then resets it.
    ///
    /// ```
    /// use std::{thread, time::Duration};
    /// use five_servers_common::{feed, http::Response};
    ///
    /// let (feeder, feed) = feed();
    /// thread::spawn(move || {
    ///     while feeder.send(b"data: tick\n\n").is_ok() && feeder.rest(Duration::from_secs(1)) {}
    /// });
    /// let response = Response::stream("text/event-stream", feed);
    /// ```
    pub fn stream(media_type: impl Into<Cow<'static, str>>, feed: Feed) -> Self {
        Self::typed(media_type.into(), Body::Stream(feed))
    }

    /// 101, after which the connection belongs to the service that `make` returns. That is made on
    /// the connection's own thread, and its input begins with whatever came behind the request.
    ///
    /// Unless `request` has asked to upgrade to `protocol`, such as `websocket`, this is a 426.
    pub fn upgrade<S: Service + 'static>(
        request: &Request,
        protocol: &str,
        make: impl FnOnce() -> S + Send + 'static,
    ) -> Self {
        let response = if request.asks_to_upgrade(protocol) {
            let make: MakeService = Box::new(|| Box::new(make()));
            Self { status: 101, ..Self::new(PLAIN_TEXT.into(), Body::Upgrade(make)) }
        } else {
            Self::error(426, "this address needs an upgrade; see the Upgrade header")
        };
        let response = response.with_header("Upgrade", protocol);
        response.adjust(|response| response.headers.push_str("Connection: upgrade\r\n"))
    }

    /// An error, with a line of plain text that names its cause.
    pub fn error(status: u16, cause: impl Display) -> Self {
        Self::text(format!("{cause}\n")).with_status(status)
    }

    /// Whatever `work` returns. It may block: the server runs it as a job, and answers 503 if
    /// too many are waiting.
    pub fn from_job(work: impl FnOnce() -> Self + Send + 'static) -> Self {
        Self::new(PLAIN_TEXT.into(), Body::Job(Box::new(work)))
    }

    /// `response`, after a wait that holds up no other client.
    pub fn after(delay: Duration, response: Self) -> Self {
        Self::new(PLAIN_TEXT.into(), Body::Delayed(delay, Box::new(response)))
    }

    /// Its status. That of a response which waits for a timer or a job is not known yet, and is
    /// 200.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// Sets the status. One outside 200 to 599 turns the response into a 500.
    pub fn with_status(self, status: u16) -> Self {
        match status {
            200..=599 => self.adjust(move |response| response.status = status),
            101 => Self::mistake("the handler gave the status 101 without Response::upgrade"),
            _ => Self::mistake("the handler gave a status outside 200 to 599"),
        }
    }

    /// Closes the connection after this response, and says so in its head.
    pub fn then_close(self) -> Self {
        self.adjust(|response| response.closes = true)
    }

    /// Adds a header. The response becomes a 500 if the name or the value has a forbidden
    /// character, such as a line break, or if the server writes that header itself.
    ///
    /// `Connection: close` is [`then_close`](Self::then_close). `Transfer-Encoding: chunked` is
    /// allowed on a [`stream`](Self::stream), and makes no difference.
    pub fn with_header(self, name: &str, value: &str) -> Self {
        let is_token =
            |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
        if name.is_empty() || !name.bytes().all(is_token) || !is_one_line(value) {
            return Self::mistake("the handler gave a header with a forbidden character");
        }
        let is = |header: [&str; 2]| {
            name.eq_ignore_ascii_case(header[0]) && value.trim().eq_ignore_ascii_case(header[1])
        };
        if is(["connection", "close"]) {
            return self.then_close();
        }
        if is(["transfer-encoding", "chunked"]) {
            return self.adjust(|response| {
                if !matches!(response.body, Body::Stream(_)) {
                    *response =
                        Self::mistake("the handler asked for chunks without Response::stream");
                }
            });
        }
        if RESERVED_HEADERS.iter().any(|reserved| reserved.eq_ignore_ascii_case(name)) {
            return Self::mistake("the handler gave a header that the server writes itself");
        }
        let line = format!("{name}: {value}\r\n");
        self.adjust(move |response| response.headers.push_str(&line))
    }

    /// Applies `change` to the real response, which may not exist yet.
    fn adjust(mut self, change: impl FnOnce(&mut Self) + Send + 'static) -> Self {
        match self.body {
            Body::Job(work) => Self::from_job(|| work().adjust(change)),
            Body::Delayed(delay, response) => Self::after(delay, response.adjust(change)),
            _ => {
                change(&mut self);
                self
            }
        }
    }

    fn mistake(cause: &'static str) -> Self {
        Self::new(PLAIN_TEXT.into(), Body::Mistake(cause))
    }

    fn typed(media_type: Cow<'static, str>, body: Body) -> Self {
        if !is_one_line(&media_type) {
            return Self::mistake("the handler gave a media type with a forbidden character");
        }
        Self::new(media_type, body)
    }
}

fn is_one_line(value: &str) -> bool {
    value.bytes().all(|byte| !byte.is_ascii_control() || byte == b'\t')
}
