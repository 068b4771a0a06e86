//! Finds where each request ends, asks the handler, and has `service/respond.rs` write the
//! response.
//!
//! A request stays in the input until all of it is there, so the handler borrows it uncopied.

mod respond;

use std::mem::{self, MaybeUninit};
use std::sync::Arc;
use std::time::Duration;

use super::body::Incoming;
use super::head::{Framing, Head, Persistence};
use super::refusal::{LONGEST_HEAD, MOST_HEADERS, Refusal};
use super::response::MakeService;
use super::{Handler, Request, Response};
use crate::{Buffer, ConnectionInfo, JobOutcome, Next, Service, Status};

/// For a server that has not said what its own is.
const USUAL_IDLE_TIMEOUT: Duration = Duration::from_secs(60);

/// The HTTP service of one connection.
pub struct Http<H> {
    handler: Arc<H>,
    server: Option<Status>,
    state: State,
    is_stopping: bool,
}

/// The rare states are boxed, to keep an idle connection small.
enum State {
    /// The first `searched` bytes of the input do not hold a whole head.
    Head {
        searched: usize,
    },
    /// The head is whole, and the body is not.
    Body(Box<Incoming>),
    /// The request is still in the input, while the job that `try_handle` asked for is run.
    Preparing,
    /// Waiting for a job, whose result is the response.
    Job(Reply),
    /// This response is to be written next.
    Due(Reply, Box<Response>),
    Closing,
    /// The connection is about to pass to the service that this makes.
    Leaving(Box<MakeService>),
    /// The input ended inside a request.
    CutShort,
}

const NEXT_REQUEST: State = State::Head { searched: 0 };

/// What a request decides about the form of its response.
#[derive(Clone, Copy)]
struct Reply {
    head_only: bool,
    is_1_1: bool,
    persistence: Persistence,
}

impl Reply {
    fn to(head: &Head) -> Self {
        let Head { method, is_1_1, persistence, .. } = *head;
        Self { head_only: method == "HEAD", is_1_1, persistence }
    }
}

impl<H: Handler> Http<H> {
    /// The service for a new connection.
    pub fn new(handler: Arc<H>) -> Self {
        Self { handler, server: None, state: NEXT_REQUEST, is_stopping: false }
    }

    fn read_head(
        &mut self,
        searched: usize,
        input: &mut Buffer,
        output: &mut Buffer,
    ) -> Result<Next, Refusal> {
        let searched = if skip_blank_lines(input) { 0 } else { searched };
        if input.is_empty() {
            return Ok(Next::Read);
        }
        // Parsing starts from the top each time. Doing it once per line, not once per read, keeps
        // a head that trickles in from costing quadratic time.
        if searched > 0 && input.len() < LONGEST_HEAD && !input[searched..].contains(&b'\n') {
            self.state = State::Head { searched: input.len() };
            return Ok(Next::ReadRest);
        }
        let mut slots = [const { MaybeUninit::uninit() }; MOST_HEADERS];
        let Some(head) = Head::parse(input, &mut slots)? else {
            self.state = State::Head { searched: input.len() };
            // Only the first piece of a head restarts the idle clock, so the whole head must arrive
            // within one timeout.
            return Ok(if searched == 0 { Next::Read } else { Next::ReadRest });
        };
        if head.expects_continue && !matches!(head.framing, Framing::Length(0)) {
            output.append(b"HTTP/1.1 100 Continue\r\n\r\n");
        }
        match head.framing {
            Framing::Length(0) => {
                match self.handler.try_handle(&Request::new(&head, &[], self.server.as_ref())) {
                    Ok(response) => {
                        let end = head.length;
                        let next = self.respond(Reply::to(&head), response, &input[end..], output);
                        input.consume(end);
                        Ok(next)
                    }
                    Err(job) => {
                        self.state = State::Preparing;
                        Ok(Next::Run(job))
                    }
                }
            }
            Framing::Length(length) if head.length + length <= input.len() => {
                let end = head.length + length;
                let next = self.answer(&head, &input[head.length..end], &input[end..], output);
                input.consume(end);
                Ok(next)
            }
            _ => {
                self.state = State::Body(Box::new(Incoming::new(&head)));
                Ok(Next::Again)
            }
        }
    }

    fn read_body(
        &mut self,
        mut body: Box<Incoming>,
        input: &mut Buffer,
        output: &mut Buffer,
    ) -> Result<Next, Refusal> {
        let idle_timeout = self.server.as_ref().and_then(Status::idle_timeout);
        let Some(end) = body.gather(input, idle_timeout.unwrap_or(USUAL_IDLE_TIMEOUT))? else {
            self.state = State::Body(body);
            return Ok(Next::Read);
        };
        let next = with_head(input, |head| {
            self.answer(head, &input[head.length..end], &input[end..], output)
        });
        input.consume(end);
        Ok(next)
    }

    /// `behind` is the input that follows this request.
    fn answer(&mut self, head: &Head, body: &[u8], behind: &[u8], output: &mut Buffer) -> Next {
        let response = self.handler.handle(&Request::new(head, body, self.server.as_ref()));
        self.respond(Reply::to(head), response, behind, output)
    }

    fn answer_prepared(&mut self, input: &mut Buffer, output: &mut Buffer) -> Next {
        let (next, end) = with_head(input, |head| {
            (self.answer(head, &[], &input[head.length..], output), head.length)
        });
        input.consume(end);
        next
    }

    fn refuse(&mut self, refusal: Refusal, input: &mut Buffer, output: &mut Buffer) -> Next {
        log::debug!("refusing a request: {}", refusal.cause);
        let head_only = input.starts_with(b"HEAD ");
        let reply = Reply { head_only, is_1_1: true, persistence: Persistence::Close };
        input.clear();
        self.respond(reply, refusal.into(), input, output)
    }
}

impl<H: Handler> Service for Http<H> {
    fn advance(&mut self, input: &mut Buffer, output: &mut Buffer) -> Next {
        let next = match mem::replace(&mut self.state, NEXT_REQUEST) {
            State::Head { searched } => self.read_head(searched, input, output),
            State::Body(body) => self.read_body(body, input, output),
            State::Preparing => Ok(self.answer_prepared(input, output)),
            State::Due(reply, response) => Ok(self.respond(reply, *response, input, output)),
            State::CutShort => Err(why_cut_short(input)),
            State::Closing | State::Leaving(_) => Ok(Next::Close),
            State::Job(_) => panic!("advanced before its job finished"),
        };
        next.unwrap_or_else(|refusal| self.refuse(refusal, input, output))
    }

    fn opened(&mut self, connection: &ConnectionInfo, _output: &mut Buffer) {
        self.server = Some(connection.status.clone());
    }

    fn input_ended(&mut self, input: &mut Buffer, _output: &mut Buffer) {
        if !input.is_empty() {
            self.state = State::CutShort;
        }
    }

    fn server_stopping(&mut self) {
        self.is_stopping = true;
    }

    fn out_of_memory(&mut self, input: &mut Buffer, output: &mut Buffer) {
        self.refuse(Refusal::NO_MEMORY, input, output);
    }

    fn successor(&mut self) -> Option<Box<dyn Service>> {
        match mem::replace(&mut self.state, State::Closing) {
            State::Leaving(make) => Some(make()),
            _ => None,
        }
    }

    fn job_finished(&mut self, outcome: JobOutcome, _output: &mut Buffer) {
        let reply = match self.state {
            State::Job(reply) => reply,
            // However it ended, `handle` can answer.
            State::Preparing => return,
            _ => panic!("no job was asked for"),
        };
        let response = match outcome {
            JobOutcome::Done(result) => result.downcast().expect("the job returns a response"),
            JobOutcome::Refused => Response::error(503, "the job queue is full").into(),
            JobOutcome::Panicked => Response::error(500, "the job panicked").into(),
        };
        self.state = State::Due(reply, response);
    }
}

/// Some clients put a line ending after a body (RFC 9112, section 2.2). Returns whether any went.
fn skip_blank_lines(input: &mut Buffer) -> bool {
    let before = input.len();
    loop {
        match input[..] {
            [b'\n', ..] => input.consume(1),
            [b'\r', b'\n', ..] => input.consume(2),
            _ => return input.len() < before,
        }
    }
}

/// Parses once more a head that was kept while its body arrived.
fn with_head<T>(input: &[u8], use_head: impl FnOnce(&Head) -> T) -> T {
    let mut slots = [const { MaybeUninit::uninit() }; MOST_HEADERS];
    use_head(&Head::parse(input, &mut slots).ok().flatten().expect("this head has parsed before"))
}

/// The input has ended inside a request. Its last line has not been parsed yet, and if that is
/// malformed, saying so helps the client more.
fn why_cut_short(input: &[u8]) -> Refusal {
    let mut slots = [const { MaybeUninit::uninit() }; MOST_HEADERS];
    let earlier_fault = Head::parse(input, &mut slots).err();
    earlier_fault.unwrap_or(Refusal::malformed("the input ended inside a request"))
}
